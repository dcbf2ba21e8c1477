"""The 125 cm cycle with a real model on a real server. To opt in, get llama.cpp, then:

    pip install huggingface_hub gguf numpy
    hf download HuggingFaceTB/SmolLM2-360M-Instruct --include '*.json' \\
        --include model.safetensors --local-dir smollm2
    python tests/loop/local_model/to_gguf.py smollm2 smollm2.gguf
    ARGGUARD_GGUF=smollm2.gguf pytest -s tests/loop/test_real_model.py

`llama-server` must be on the PATH.
"""

import os
import runpy
from pathlib import Path

import openai
import pytest

import argguard
from tests.loop.local_server import llama_server
from tests.shared_data import ROOT

pytestmark = pytest.mark.skipif(
    not os.environ.get("ARGGUARD_GGUF"), reason="ARGGUARD_GGUF is unset"
)

EXAMPLE = {"name": "convert_length", "arguments": '{"value": 3, "from_unit": "km", "to_unit": "m"}'}
MESSAGES = [  # A model this small needs one worked example.
    {"role": "user", "content": "Convert 3 km to m"},
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": "call_1", "type": "function", "function": EXAMPLE}],
    },
    {"role": "tool", "tool_call_id": "call_1", "content": '{"status":"SUCCESS","result":3000.0}'},
    {"role": "assistant", "content": "3 km is 3000 m."},
    {"role": "user", "content": "Convert 125 cm to m"},
]


@pytest.fixture(scope="module")
def client():
    template = Path(__file__).parent / "local_model" / "chatml_tools.jinja"
    with llama_server(os.environ["ARGGUARD_GGUF"], "--chat-template-file", template) as url:
        yield openai.OpenAI(base_url=url, api_key="unused", max_retries=0)


def ask(client, **options):
    example = runpy.run_path(str(ROOT / "docs" / "examples" / "convert_length.py"))
    options = {"model": "smollm2", "parallel": False, "budget": example["BUDGET"], **options}
    result = argguard.run(client, example["box"], MESSAGES, require_tool=True, **options)
    print(result.status, result.usage, *result.messages[len(MESSAGES) :], sep="\n")
    return result


@pytest.mark.parametrize("stream", [False, True])
def test_125_cm(client, stream):
    result = ask(client, stream=stream, request={"temperature": 0, "max_tokens": 80})

    assert result.outcomes[0].call.arguments == {"value": 125, "from_unit": "cm", "to_unit": "m"}
    assert (result.status, result.outcomes[0].result) == ("answered", 1.25)
    assert "1.25" in result.text


def test_a_call_cut_off_by_the_server_does_not_run_and_its_history_is_accepted(client):
    options = {"budget": argguard.Budget(max_turns=2), "stream": True}

    result = ask(client, request={"temperature": 0, "max_tokens": 27}, **options)

    assert result.outcomes[0].error.code == "truncated"
    assert result.turns == 2 and result.error.code != "provider_failed"
