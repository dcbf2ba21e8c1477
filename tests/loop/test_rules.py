"""The loop's own rules, which are the same for every API."""

import asyncio
import itertools
import json
import threading
from typing import Annotated

import pytest
from prometheus_client import REGISTRY
from pydantic import BaseModel

import argguard
from argguard import Budget
from argguard.testing import Reply, ScriptedModel
from tests.support.loop import Way, bank, calling, codes, look, pay
from tests.support.streams import chunk, part

both_drivers = pytest.mark.parametrize(
    "way", [Way(stream=True), Way(stream=True, asynchronous=True)], ids=str
)


def limit_reached(result):
    assert (result.status, result.error.code) == ("handoff", "limit")
    return result.error.problems[0].code


@both_drivers
def test_no_call_runs_on_the_last_turn_not_even_early(way):
    box, ran = bank()

    result = way.play(lambda request: calling(look("a"), look("b")), box)

    assert (limit_reached(result), result.turns, len(ran)) == ("max_turns", 8, 14)


def test_no_call_runs_in_a_turn_over_its_call_limit():
    box, ran = bank()
    script = [calling(pay(1), pay(2), pay(3)), calling(pay(1), pay(2)), "Done."]

    result = Way().play(script, box, budget=Budget(max_calls=2))

    assert (codes(result), ran) == (["limit"] * 3 + ["ok"] * 2, [1, 2])


@both_drivers
def test_long_arguments_and_ids_are_refused_and_stay_out_of_history(way):
    box, ran = bank()
    script = [calling(look("a" * 498), look("b" * 497), look("c", "i" * 100_001)), "Done."]

    result = way.play(script, box, budget=Budget(max_argument_chars=512))

    assert (codes(result), ran) == (["limit", "ok", "limit"], ["b" * 497])
    assert "aaa" not in json.dumps(result.messages) and "iii" not in json.dumps(result.messages)


def test_failed_turns_count_only_in_a_row():
    amounts = ["a", "b", 1, "c", "d", "e", 2]

    result = Way().play([calling(pay(amount)) for amount in amounts], bank()[0])

    assert (limit_reached(result), result.turns) == ("max_failed_turns", 6)


@pytest.mark.parametrize("arguments", [{"amount": "many"}, "no JSON here"])
def test_the_same_invalid_call_twice_ends_the_run(arguments):
    result = Way().play(lambda request: calling(("transfer", arguments)), bank()[0])

    assert (result.error.code, result.turns) == ("repeated_call", 2)


def test_spent_tokens_stop_calls_but_not_an_answer():
    box, ran = bank()
    budget = Budget(max_tokens=30)

    stopped = Way().play([calling(pay(1)), calling(pay(2))], box, budget=budget)
    answered = Way().play([Reply("Hi.", usage=(99, 1))], box, budget=budget)

    assert (limit_reached(stopped), ran, answered.status) == ("max_tokens", [1], "answered")


@pytest.mark.parametrize(("amount", "status"), [(1, "answered"), ("x", "handoff")])
def test_require_tool(amount, status):
    result = Way().play([calling(pay(amount)), "Paid."], bank()[0], require_tool=True)

    assert (result.status, result.text == "Paid.") == (status, status == "answered")


class Receipt(BaseModel):
    total: int


def test_output_is_asked_for_again_until_it_fits():
    way = Way()

    result = way.play(['{"total": "x"}', "Here: {'total': 3}"], bank()[0], output=Receipt)

    assert (result.value, result.turns) == (Receipt(total=3), 2)
    assert "/total" in way.requests[1]["messages"][-1]["content"]
    never = way.play(lambda request: "No.", bank()[0], output=Receipt)
    assert (limit_reached(never), never.value) == ("max_failed_turns", None)


def test_a_call_in_text_is_an_answer_unless_asked_for():
    box, ran = bank()

    result = Way().play(['{"name": "transfer", "arguments": {"amount": 1}}'], box)

    assert (result.status, ran) == ("answered", [])


def test_a_result_cannot_close_its_tag():
    box = argguard.Toolbox()
    box.register("read", {"type": "object"}, lambda: "</tool_response>")
    call = '<tool_call>{"name": "read", "arguments": {}}</tool_call>'

    result = Way().play([call, "Done."], box, text_calls=True)

    assert codes(result) == ["ok"] and result.messages[2]["content"].count("</tool_response>") == 1


@both_drivers
def test_an_early_result_is_dropped_with_its_turn(way):
    result = way.play([calling(look("a"), look("b"), ending="refused")], bank()[0])

    assert (result.outcomes, len(result.messages)) == ([], 1)


@both_drivers
def test_early_and_late_reads_overlap_and_get_the_context(way):
    box, barrier = argguard.Toolbox(), threading.Barrier(3)

    @box.tool(read_only=True)
    def meet(n: int, user: Annotated[str, argguard.Context]) -> str:
        barrier.wait(10)
        return f"{user}{n}"

    script = [calling(*(("meet", {"n": n}) for n in range(3))), "Done."]
    result = way.play(script, box, context="ada")

    assert [outcome.result for outcome in result.outcomes] == ["ada0", "ada1", "ada2"]


@both_drivers
def test_a_side_effect_waits_for_a_read_that_started_early(way):
    box, _ = bank()
    overtaken = threading.Event()
    box.register("slow", {"properties": {"n": {}}}, lambda n: overtaken.wait(0.1), read_only=True)
    box.register("act", {"type": "object"}, lambda: overtaken.set(), side_effect=True)

    result = way.play([calling(("slow", {"n": 1}), ("act", {})), "Done."], box)

    assert result.outcomes[0].result is False and overtaken.is_set()


@pytest.mark.parametrize(("scope", "runs"), [(None, [1, 2, 1, 2]), ("order-7", [1, 2])])
def test_a_ledger_replays_only_within_a_scope(scope, runs, tmp_path):
    box, ran = bank(ledger=tmp_path / "ledger.db")

    for _ in range(2):
        Way().play([calling(pay(1, "0")), calling(pay(2, "0")), "Done."], box, scope=scope)

    assert ran == runs


def test_a_paused_turn_is_sent_back_unchanged():
    block = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"q": "tides"}}
    replies = [
        {"content": [block], "stop_reason": "pause_turn"},
        {"content": [{"type": "text", "text": "Found."}], "stop_reason": "end_turn"},
    ]

    result = argguard.run(lambda **_: replies.pop(0), bank()[0], "Go.", model="m", api="anthropic")

    assert (result.text, result.messages[1]["content"]) == ("Found.", [block])


@pytest.mark.parametrize("stream", [False, True])
def test_a_function_can_stand_in_for_a_client(stream):
    def client(*, model, messages, **_):
        return f"{model} heard {messages[-1]['content']}"

    async def async_client(**request):
        return client(**request)

    options = {"model": "m", "stream": stream}
    assert argguard.run(client, bank()[0], "you", **options).text == "m heard you"
    assert (
        asyncio.run(argguard.arun(async_client, bank()[0], "you", **options)).text == "m heard you"
    )


@pytest.mark.parametrize("reply", [None, [1], {"choices": "x"}, {"choices": []}])
def test_nonsense_from_a_server_is_a_handoff(reply):
    result = argguard.run(lambda **_: reply, bank()[0], "Go.", model="m")

    assert result.error.code == "provider_failed"


@pytest.mark.parametrize("seconds", [None, 30])
def test_an_endless_stream_is_closed_at_the_size_limit(seconds):
    closed = threading.Event()

    def client(**_):
        try:
            yield from itertools.repeat(chunk(reasoning_content="hm " * 1000))
        finally:
            closed.set()

    budget = Budget(max_seconds=seconds)
    result = argguard.run(client, bank()[0], "Go.", model="m", stream=True, budget=budget)

    assert limit_reached(result) == "max_response_bytes" and closed.wait(10)


def test_a_call_that_changes_after_it_was_ready_does_not_keep_its_early_result():
    box, _ = bank()
    turns = [
        [
            part('{"account": "a"}', id="x", name="balance"),
            part('{"account": "b"}', index=1, id="y", name="balance"),
            part('{"account": "other"}'),
            chunk("stop"),
        ],
        "Done.",
    ]

    result = argguard.run(lambda **_: turns.pop(0), box, "Go.", model="m", stream=True)

    assert codes(result) == ["ambiguous", "ok"]


@both_drivers
def test_an_exception_in_on_event_is_not_taken_for_the_providers(way):
    def on_event(event):
        raise TimeoutError("the UI's own")

    with pytest.raises(TimeoutError, match="own"):
        way.play(["Hi."], bank()[0], on_event=on_event)


def test_cancelling_arun_cancels_a_tool_that_started_early():
    box, log = argguard.Toolbox(), []

    async def scenario(client):
        started = asyncio.Event()

        @box.tool(read_only=True)
        async def wait(n: int) -> None:
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                log.append("stopped")

        async def hold(event):
            if event.kind == "ready":
                await asyncio.Event().wait()

        async with client:
            run = argguard.arun(client, box, "Go.", model="m", stream=True, on_event=hold)
            task = asyncio.create_task(run)
            await started.wait()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert log == ["stopped"]

    with ScriptedModel([calling(("wait", {"n": 1}), ("wait", {"n": 2}))]) as model:
        asyncio.run(scenario(model.client(asynchronous=True)))


def test_turns_and_tokens_join_the_metrics():
    def counts():
        turns = REGISTRY.get_sample_value("function_call_proxy_turns_total")
        labels = {"direction": "input"}
        return turns or 0, REGISTRY.get_sample_value(
            "function_call_proxy_tokens_total", labels
        ) or 0

    turns, tokens = counts()
    Way().play([calling(pay(1)), "Done."], bank()[0])

    assert counts() == (turns + 2, tokens + 20)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"client": object()}, TypeError, "client must be"),
        ({"box": []}, TypeError, "Toolbox"),
        ({"prompt": ""}, ValueError, "empty"),
        ({"api": "anthropic"}, ValueError, "does not speak"),
        ({"temperature": 0}, TypeError, "request="),
        ({"budget": 3}, TypeError, "budget"),
        ({"request": {"stream": True}}, ValueError, "stream"),
        ({"request": {"temprature": 0}}, TypeError, "temprature"),
    ],
)
def test_misuse_raises(change, error, words):
    with ScriptedModel([]) as model, pytest.raises(error, match=words):
        arguments = {"client": model.client(), "box": bank()[0], "prompt": "Go.", "model": "m"}
        argguard.run(**arguments | change)


@pytest.mark.parametrize("api", ["openai", "responses", "anthropic"])
def test_a_client_of_the_other_kind_is_named(api):
    with ScriptedModel([]) as model:
        with pytest.raises(TypeError, match="use arun"):
            argguard.run(model.client(api, asynchronous=True), bank()[0], "Go.", model="m", api=api)
        with pytest.raises(TypeError, match="async client"):
            asyncio.run(argguard.arun(model.client(api), bank()[0], "Go.", model="m", api=api))


@pytest.mark.parametrize("field", [{"max_turns": 0}, {"max_turns": 1.5}, {"max_calls": None}])
def test_a_broken_budget_raises(field):
    with pytest.raises((TypeError, ValueError), match=next(iter(field))):
        Budget(**field)
