"""What a `key` function may return."""

import os
import subprocess
import sys

import pytest
from pydantic import SecretStr

import argguard

SEND_ONCE = """
import sys
import argguard

box = argguard.Toolbox(approve=lambda *_: True, ledger=sys.argv[1])

@box.tool(side_effect=True, key=lambda *_: ("mail", {"to": {*"abcdefgh", frozenset("stuvwxyz")}}))
def send() -> None:
    print("sent")

assert box.execute(argguard.Call(sys.argv[2], "send", {}))[0].ok
"""


def test_a_key_that_holds_a_set_is_one_key_in_every_process(tmp_path):
    printed = [
        subprocess.check_output(
            [sys.executable, "-c", SEND_ONCE, tmp_path / "ledger.db", seed],
            env={**os.environ, "PYTHONHASHSEED": seed},
            text=True,
        )
        for seed in "12"
    ]

    assert printed == ["sent\n", ""]


@pytest.mark.parametrize("part", [SecretStr("acme"), {"tenant": [SecretStr("acme")]}])
def test_a_key_that_holds_a_secret_runs_nothing(part):
    box, sent = argguard.Toolbox(approve=lambda *_: True, ledger=":memory:"), []

    @box.tool(side_effect=True, key=lambda *_: ("mail", part))
    def send() -> None:
        sent.append(1)

    [outcome] = box.execute(argguard.Call("1", "send", {}))

    assert (outcome.error.code, sent) == ("tool_failed", [])
    assert "the key holds a secret" in str(outcome.exception)
