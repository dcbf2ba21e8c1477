"""What every framework's adapter promises, against the real framework."""

from contextlib import suppress
from datetime import datetime
from decimal import Decimal

import pytest

from argguard.testing import Reply
from tests.support.adapter_cases import (
    ELEVEN,
    MEANT,
    PREFIXES,
    WHOLE,
    amount,
    error_in,
    results,
    stored_arguments,
)
from tests.support.rigs import MODES, rig_for

# The SDKs warn about text where Anthropic's API has an object.
pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")

ARGUMENTS = {"account": "ACC-1234", "amount": 1250, "dry_run": True}
GOOD = Reply(calls=[("transfer", WHOLE)])
ASYNC = [mode for mode in MODES if not mode.sync]
HOOKS = [mode for mode in ASYNC if mode.framework != "transport"]
CHAT = [mode for mode in ASYNC if mode.api == "openai" and mode.stream]
# These hooks get arguments that the framework or the SDK has decoded.
DECODED = {("langchain", "openai"), ("langchain", "anthropic"), ("pydantic_ai", "anthropic")}


def is_decoded(mode):
    return mode[:2] in DECODED and not mode.stream


def told(rig):
    """The code of the last refusal that the model read."""
    if answers := results(rig.requests[-1]):
        return error_in([*answers.values()][-1])["code"]
    # The framework lost the call, so the error came as a message.
    last = (rig.requests[-1].get("messages") or rig.requests[-1]["input"])[-1]["content"]
    return error_in(last if isinstance(last, str) else last[-1]["text"])["code"]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_the_eleven_inputs(mode):
    with rig_for(mode, {}) as rig:
        for name, case in ELEVEN.items():
            if name == "duplicate key" and is_decoded(mode):
                continue
            if mode[:3] == ("langchain", "anthropic", False) and case.code is None:
                assert rig.play(case.reply, GOOD) == [MEANT], name  # Text in place of an object.
                continue

            assert rig.play(case.reply) == ([] if case.code else [MEANT]), name
            assert len(rig.requests) == 2, name
            stored = stored_arguments(rig.requests[1])
            if case.code is None:
                assert stored == [ARGUMENTS], name
            elif (mode.framework, case.code) == ("pydantic_ai", "unknown_tool"):
                assert "Unknown tool name" in str(results(rig.requests[1]))
            else:
                assert case.code in (told(rig), "any"), name


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_no_prefix_runs(mode):
    """Each mode takes a part. The benchmark runs them all."""
    with rig_for(mode, {}) as rig:
        for name, case in [*PREFIXES.items()][MODES.index(mode) % 17 :: 17]:
            assert rig.play(case.reply) == [], name
            assert told(rig) in ("truncated", "no_json", "invalid"), name
            stored_arguments(rig.requests[1])


def test_every_prefix_where_langchain_alone_runs_them():
    with rig_for(CHAT[0], None) as bare:
        assert bare.play(PREFIXES["33 characters, normal"].reply) == [("ACC-1234", 12, False)]
    with rig_for(CHAT[0], {}) as rig:
        assert [name for name, case in PREFIXES.items() if rig.play(case.reply)] == []


def purge_tool(runs):
    def purge(older_than_days: int = 0, folder: str | None = None) -> str:
        """Delete old files."""
        runs.append((older_than_days, folder))
        return "purged"

    def ping() -> str:
        """Answer."""
        runs.append("ping")
        return "pong"

    return [purge, ping]


@pytest.mark.parametrize("mode", ASYNC, ids=str)
def test_blank_arguments_are_an_empty_object_only_after_a_normal_ending(mode):
    with rig_for(mode, {}, purge_tool) as rig:
        assert rig.play(Reply(calls=[("purge", "")], ending="cut_off")) == []
        assert rig.play(Reply(calls=[("purge", "{}")])) == [(0, None)]
        assert rig.play(Reply(calls=[("ping", "")])) == ["ping"]
        assert rig.play(Reply(calls=[("purge", "")])) == [(0, None)]


@pytest.mark.parametrize("mode", [mode for mode in HOOKS if mode.stream], ids=str)
@pytest.mark.parametrize("ending", ["cut_off", "dropped"])
def test_blank_arguments_do_not_run_in_a_broken_stream(mode, ending):
    with rig_for(mode, {}, purge_tool) as rig, suppress(Exception):  # Some raise on a drop.
        rig.play(Reply("Tidying up.", calls=[("purge", "")], ending=ending))

    assert rig.requests and rig.runs == []


@pytest.mark.parametrize("mode", [mode for mode in HOOKS if mode.api == "openai"], ids=str)
def test_a_repairable_call_does_not_let_the_cut_one_after_it_run(mode):
    calls = [("transfer", ELEVEN["fenced"].text), ("transfer", amount("12"))]
    with rig_for(mode, {}) as rig:
        runs = rig.play(Reply(calls=calls, ending="cut_off"))

    assert ("ACC-1234", 12, True) not in runs


def book_tool(runs):
    def book(price: Decimal, at: datetime) -> str:
        """Book a slot."""
        runs.append((str(price), at.isoformat()))
        return "booked"

    return [book]


@pytest.mark.parametrize("mode", CHAT, ids=str)
def test_decimals_keep_their_digits_and_local_times_pass(mode):
    long, local = "12345678901234567.89", "2030-01-02T03:04:05"

    def booking(price, at):
        return Reply(calls=[("book", f'{{"price": {price}, "at": "{at}"}}')])

    with rig_for(mode, {}, book_tool) as rig:
        assert rig.play(booking(f'"{long}"', local)) == [(long, local)]
        assert rig.play(booking(1.5, f"{local}Z")) == [("1.5", f"{local}+00:00")]
        for refused in (booking(long, local), booking(1, "2024")):
            assert (rig.play(refused), told(rig)) == ([], "invalid")


@pytest.mark.parametrize("mode", HOOKS, ids=str)
def test_valid_siblings_run(mode):
    calls = [
        ("transfer", amount("true"), "bad"),
        ("transfer", WHOLE, "good"),
        ("wire_money", "{}", "unknown"),
    ]
    with rig_for(mode, {}) as rig:
        assert rig.play(Reply(calls=calls)) == [MEANT]
        answers = results(rig.requests[1])
        assert (answers.keys(), answers["good"]) == ({"bad", "good", "unknown"}, "sent")
        assert error_in(answers["bad"])["problems"][0]["path"] == "/amount"


@pytest.mark.parametrize(
    "mode", [m for m in HOOKS if m[:3] != ("agents", "responses", False)], ids=str
)
def test_a_whole_call_before_a_cut_one_runs(mode):
    calls = [("transfer", WHOLE, "good"), ("transfer", WHOLE[:33], "cut")]
    with rig_for(mode, {}) as rig:
        assert rig.play(Reply(calls=calls, ending="cut_off")) == [MEANT]
        assert error_in(results(rig.requests[1])["cut"])["code"] == "truncated"


@pytest.mark.parametrize("mode", HOOKS, ids=str)
def test_the_model_may_fail_several_times(mode):
    bad, cut = ELEVEN["true for a number"].reply, ELEVEN["cut after a digit"].reply
    with rig_for(mode, {}) as rig:
        assert rig.play(bad, cut, cut, bad, GOOD) == [MEANT]


@pytest.mark.parametrize("mode", CHAT, ids=str)
@pytest.mark.parametrize("options", [{"finished": True}, {"repair": "salvage"}], ids=str)
def test_no_option_completes_a_call(mode, options):
    with rig_for(mode, options) as rig:
        assert rig.play(PREFIXES["33 characters, normal"].reply) == []


@pytest.mark.parametrize("mode", CHAT, ids=str)
def test_options_for_all_tools_and_for_one(mode):
    five = ELEVEN["string for a number"]
    for options, runs in [
        ({"coerce": True}, [five.meant]),
        ({"per_tool": {"transfer": {"coerce": True}}}, [five.meant]),
        ({"per_tool": {"other": {"coerce": True}}}, []),
        ({"coerce": True, "per_tool": {"transfer": {"coerce": False}}}, []),
    ]:
        with rig_for(mode, options) as rig:
            assert rig.play(five.reply) == runs


@pytest.mark.parametrize("mode", [mode for mode in ASYNC if mode.api == "openai"], ids=str)
def test_observing_changes_nothing(mode):
    seen = []
    cases = [ELEVEN[name] for name in ("fenced", "true for a number", "extra key")]
    cases.append(PREFIXES["33 characters, normal"])
    with (
        rig_for(mode, None) as bare,
        rig_for(mode, {"observe": True, "report": seen.append}) as rig,
    ):
        for case in cases:
            assert rig.play(case.reply) == bare.play(case.reply)
            assert rig.requests == bare.requests

    assert [call.error and call.error.code for call in seen] == [
        None,
        *["invalid"] * 2,
        "truncated",
    ]
    assert seen[0].arguments == ARGUMENTS and seen[0].repairs
