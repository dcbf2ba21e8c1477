"""What a `key` function may return."""

import pytest
from pydantic import SecretStr

import argguard


@pytest.mark.parametrize("part", [{"ann", "bob"}, {"to": frozenset("ab")}, SecretStr("acme")])
def test_a_key_without_one_true_spelling_runs_nothing(part):
    box, sent = argguard.Toolbox(approve=lambda *_: True, ledger=":memory:"), []

    @box.tool(side_effect=True, key=lambda *_: ("mail", part))
    def send() -> None:
        sent.append(1)

    [outcome] = box.execute(argguard.Call("1", "send", {}))

    assert (outcome.error.code, sent) == ("tool_failed", [])
    assert "the key holds a" in str(outcome.exception)
