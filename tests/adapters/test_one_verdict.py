"""The same turns get the same verdict through every way in."""

import json
from contextlib import suppress

import pytest

import argguard
from argguard._calls.endings import ending_of
from argguard.testing import Reply, ScriptedModel, audit
from argguard.testing._scripted import openai as scripted_chat
from tests.support.rigs import MODES, rig_for

WHOLE, BROKEN = '{"amount": 5}', "{'amount': 5,}"
# The name, the arguments and the stop reason, then the amount that runs.
TURNS = {
    "strict": ("pay", WHOLE, "tool_calls", 5),
    "repaired": ("pay", BROKEN, "stop", 5),
    "blank is an empty object": ("pay", "", "tool_calls", 0),
    "a lost brace": ("pay", '{"amount": 5', "tool_calls", None),
    "a wrong type": ("pay", '{"amount": true}', "tool_calls", None),
    "a leaked token": ("pay<|channel|>commentary", WHOLE, "tool_calls", 5),
    "a namespace": ("functions.pay", BROKEN, "tool_calls", 5),
    "a namespace before an unknown name": ("functions.paying", WHOLE, "tool_calls", None),
    "joined normal reasons": ("pay", WHOLE, "stopstop", 5),
    "cut off": ("pay", WHOLE, "length", None),
    "joined cuts": ("pay", WHOLE, "lengthlength", None),
    "filtered": ("pay", WHOLE, "content_filter", None),
    "paused": ("pay", WHOLE, "pause_turn", None),
    "failed": ("pay", WHOLE, "error", None),
    "an unknown reason": ("pay", WHOLE, "gpu_on_fire", None),
}
WITHOUT_A_REASON = {"strict": ("pay", WHOLE, None, 5), "repaired": ("pay", BROKEN, None, None)}


def tools(runs):
    def pay(amount: int = 0) -> str:
        """Pay."""
        runs.append(amount)
        return "sent"

    return [pay]


def toolbox(runs):
    box = argguard.Toolbox()
    box.tool(tools(runs)[0])
    return box


@pytest.fixture
def scripted(monkeypatch):
    """Makes a reply with one call, and has the server end it with any reason."""

    def reply(name, arguments, reason):
        monkeypatch.setattr(scripted_chat, "_reason", lambda t: reason if t.calls else "stop")
        return Reply(calls=[(name, arguments)])

    return reply


def amounts(way, turns, scripted):
    return {label: way(scripted(*turn[:3])) or [None] for label, turn in turns.items()}


def expected(turns):
    return {label: [turn[3]] for label, turn in turns.items()}


def by_loop(stream):
    def way(reply):
        runs = []
        with ScriptedModel([reply, "Done."]) as model, model.client() as client:
            argguard.run(client, toolbox(runs), "Pay.", model="m", stream=stream)
        return runs

    return way


def by_accumulator(reply):
    box = toolbox(runs := [])
    stream = argguard.StreamAccumulator("openai", box)
    with ScriptedModel([reply]) as model, model.client() as client:
        for chunk in client.chat.completions.create(model="m", messages=[], stream=True):
            stream.feed(chunk)
    box.execute([event.call for event in stream.close()])
    return runs


@pytest.mark.parametrize("way", [by_loop(False), by_loop(True), by_accumulator])
def test_the_loop_and_the_accumulator(way, scripted):
    assert amounts(way, TURNS, scripted) == expected(TURNS)


@pytest.mark.parametrize("mode", [m for m in MODES if m.api == "openai" and not m.sync], ids=str)
def test_each_adapter(mode, scripted):
    with rig_for(mode, {}, tools) as rig:

        def way(reply):
            with suppress(Exception):  # A framework may also raise. Only what ran counts here.
                rig.play(reply)
            return list(rig.runs)

        turns = TURNS | ({} if mode.stream else {f"{k}!": v for k, v in WITHOUT_A_REASON.items()})
        assert amounts(way, turns, scripted) == expected(turns)


@pytest.mark.parametrize("turn", [*TURNS.values(), *WITHOUT_A_REASON.values()], ids=str)
def test_audit(turn, tmp_path):
    name, arguments, reason, amount = turn
    message = {"tool_calls": [{"id": "1", "function": {"name": name, "arguments": arguments}}]}
    line = {"choices": [{"message": message, "finish_reason": reason}]}
    (log := tmp_path / "log.jsonl").write_text(json.dumps(line))

    report = audit([log], toolbox([]))

    assert (report.calls, report.refused) == (1, int(amount is None))


@pytest.mark.parametrize(
    "turn", [t for t in TURNS.values() if ending_of(t[2]) == "normal"], ids=str
)
def test_execute(turn):
    name, arguments, _, amount = turn

    toolbox(runs := []).execute([argguard.Call("1", name, arguments)])

    assert (runs or [None]) == [amount]


def test_without_a_reason_only_strict_json_runs_and_nothing_in_a_stream(scripted):
    assert amounts(by_loop(False), WITHOUT_A_REASON, scripted) == expected(WITHOUT_A_REASON)
    for way in (by_loop(True), by_accumulator):
        assert amounts(way, WITHOUT_A_REASON, scripted) == {"strict": [None], "repaired": [None]}


def test_a_closing_tag_vouches_for_a_lost_brace_everywhere(tmp_path):
    text = '<tool_call>{"name": "pay", "arguments": {"amount": 5}</tool_call>'
    box, replies = toolbox(runs := []), iter([text, "Done."])
    (log := tmp_path / "log.jsonl").write_text(json.dumps({"text": text}))

    box.execute(argguard.read_calls(text, box))
    argguard.run(lambda **_: next(replies), box, "Pay.", model="m", text_calls=True)

    assert (runs, audit([log], box).repaired) == ([5, 5], 1)


def test_a_cleaned_name_is_reported_and_a_declared_one_is_left_alone():
    box = toolbox([])
    [cleaned] = box.execute([argguard.Call("1", "functions.pay", {})])
    box.tool(name="functions.pay")(tools([])[0])
    [own] = box.execute([argguard.Call("2", "functions.pay", {})])

    assert (cleaned.call.name, [r.kind for r in cleaned.call.repairs]) == ("pay", ["tool_name"])
    assert (own.call.name, own.call.repairs) == ("functions.pay", ())


@pytest.mark.parametrize(
    ("reasons", "ending"),
    [
        (["STOP"], "normal"),
        (["tool_callsstop"], "normal"),
        (["stoplength"], "cut_off"),
        (["stop", "refusal"], "refused"),
        (["stopped"], "failed"),
        (["stop" * 1000], "failed"),
        ([None, ""], "unstated"),
    ],
)
def test_the_worst_reason_decides(reasons, ending):
    assert ending_of(*reasons) == ending
