"""The loop with a server that leaves calls in the text, or rejects them itself."""

import json

import pytest

import argguard
from argguard.testing import Reply
from tests.support.loop import APIS, Way, bank, calling, codes, pay

WAYS = [Way(api, stream, stream) for api in APIS for stream in (False, True)]
each_way = pytest.mark.parametrize("way", WAYS, ids=str)


def leaked(name="transfer", **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


@each_way
def test_a_leaked_call_runs_and_enters_the_history_as_a_native_one(way):
    (box, ran), texts = bank(), []
    script = [f"If 1 <2, I pay. {leaked(amount=5)}\n{leaked(amount=6)}", "Paid <b"]
    result = way.play(script, box, leaked_calls=True, on_event=lambda e: texts.append(e.text))
    assert (ran, result.text) == ([5, 6], "Paid <b")
    assert "".join(texts) == "If 1 <2, I pay. Paid <b"
    assert [arguments for arguments, _ in way.exchanges()] == [{"amount": 5}, {"amount": 6}]
    assert "<tool_call>" not in json.dumps(result.messages)


def test_without_the_option_the_markup_is_the_answer():
    box, ran = bank()
    assert Way().play([leaked(amount=5)], box).text == leaked(amount=5) and not ran


@each_way
def test_a_refused_leak_and_a_call_in_reasoning_are_asked_for_again(way):
    box, ran = bank()
    script = [leaked(amount="x"), Reply(reasoning=leaked(amount=4)), leaked(amount=5), "Paid."]
    result = way.play(script, box, leaked_calls=True)
    assert (codes(result), ran) == (["invalid", "ambiguous", "ok"], [5])


@each_way
def test_no_leak_runs_beside_a_native_call_or_before_a_cut(way):
    box, ran = bank()
    both = calling(pay(1), text=leaked(amount=2))
    cut = Reply(leaked("balance", account="a") + leaked(amount=3), ending="cut_off")
    result = way.play([both, cut, "Done."], box, leaked_calls=True)
    assert (codes(result), ran) == (["ok", "truncated", "truncated"], [1])


def test_held_text_counts_against_the_budget():
    way, budget = Way(stream=True), argguard.Budget(max_response_bytes=100)
    result = way.play([leaked(amount="x" * 200)], bank()[0], leaked_calls=True, budget=budget)
    assert result.status == "handoff" and "max_response_bytes" in result.error.message


@pytest.mark.parametrize("way", [Way(), Way(stream=True), Way("anthropic"), Way("ollama")], ids=str)
def test_a_call_that_the_server_rejects_is_asked_for_again(way):
    box, ran = bank()
    rejected = Reply("Failed to parse input at pos 0: <tool_call>{oops", status=500)
    result = way.play([rejected, calling(pay(5)), "Paid."], box)
    assert (result.text, ran) == ("Paid.", [5])
    said, told = way.requests[1]["messages"][1:]
    assert said["content"] == "<tool_call>{oops" and "malformed" in told["content"]


def test_a_rejection_in_a_stream_counts_as_a_failed_turn():
    error = {"error": {"code": "tool_use_failed", "message": "No.", "failed_generation": "x("}}
    result = argguard.run(lambda **_: [error], bank()[0], "Go.", model="m", stream=True)
    assert result.turns == 3 and "max_failed_turns" in result.error.message
