"""The 125 cm cycle with a real model on a real server. To opt in, set ARGGUARD_MODELS."""

import runpy

import openai
import pytest

import argguard
from tests.support.case_files import ROOT
from tests.support.local_server import GRANITE, llama_server, needs_real_model

pytestmark = needs_real_model


@pytest.fixture(scope="module")
def client():
    with llama_server(GRANITE) as url:
        yield openai.OpenAI(base_url=url, api_key="unused", max_retries=0)


def ask(client, **options):
    example = runpy.run_path(str(ROOT / "docs" / "examples" / "convert_length.py"))
    options = {"model": "granite", "parallel": False, "budget": example["BUDGET"], **options}
    result = argguard.run(
        client, example["box"], "Convert 125 cm to m", require_tool=True, **options
    )
    print(result.status, result.usage, *result.messages, sep="\n")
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
