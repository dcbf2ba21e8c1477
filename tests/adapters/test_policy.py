"""What the adapters share, seen through one of them."""

import logging
import subprocess
import sys

import pytest
from prometheus_client import REGISTRY

from argguard import GuardError
from argguard.adapters.http import GuardTransport
from tests.support.adapter_cases import ELEVEN, WHOLE
from tests.support.sdks import (
    ASK,
    completion,
    through,
)

EXTRAS = {
    "langchain": "langchain",
    "pydantic_ai": "pydantic-ai",
    "openai_agents": "openai-agents",
    "mcp": "mcp",
    "http": "openai",
    "anthropic": "anthropic",
}


def send(text, name="transfer", **options):
    return through("/chat/completions", ASK["openai"], completion(text, name=name), **options)


def test_a_missing_framework_names_its_extra():
    script = f"""
import importlib, sys
sys.modules.update(dict.fromkeys("langchain pydantic_ai agents mcp httpx2 anthropic".split()))
import argguard._cli.mcp
for name in {list(EXTRAS)}:
    try:
        importlib.import_module("argguard.adapters." + name)
    except ImportError as error:
        print(error)
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()

    for line, extra in zip(lines, EXTRAS.values(), strict=True):
        assert f'pip install ".[{extra}]"' in line


@pytest.mark.parametrize(
    "options",
    [
        {"coerse": True},
        {"repair": "yes"},
        {"observe": "yes"},
        {"report": "log"},
        {"per_tool": ["transfer"]},
        {"per_tool": {"transfer": {"observe": True}}},
        {"reask": -1},
        {"reask": True},
    ],
    ids=str,
)
def test_a_broken_option_fails_at_once(options):
    with pytest.raises((TypeError, ValueError)):
        GuardTransport(**options)


def test_the_toolboxs_metrics_are_fed():
    def counts():
        return [
            REGISTRY.get_sample_value(f"function_call_proxy_{name}_total", labels) or 0
            for name, labels in [
                ("repair_success", {"tool": "transfer"}),
                ("errors", {"tool": "(unregistered)", "code": "unknown_tool"}),
                ("turns", {}),
            ]
        ]

    before = counts()
    send(ELEVEN["fenced"].text)
    with pytest.raises(GuardError):
        send(WHOLE, "wire_money")

    assert [new - old for new, old in zip(counts(), before, strict=True)] == [1, 1, 2]


def test_the_log_holds_nothing_that_the_model_wrote(caplog):
    with caplog.at_level(logging.DEBUG, "argguard"):
        send(ELEVEN["extra key"].text, observe=True)
        send(WHOLE, "ACC-1234", observe=True)

    assert [record.message for record in caplog.records if record.name == "argguard"] == [
        'would refuse a call to "transfer": invalid',
        "would refuse a call to an unknown tool: unknown_tool",
    ]


def test_a_report_that_raises_changes_nothing(caplog):
    assert send(WHOLE, report=lambda call: 1 / 0).content == completion(WHOLE)
    assert "ZeroDivisionError" in caplog.text
