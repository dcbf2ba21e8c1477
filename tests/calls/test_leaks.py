"""Calls that were left in a reply's text, and what a stream may release before it knows."""

import random
from itertools import pairwise

import pytest

from argguard import read_calls
from argguard._calls.declarations import declarations_of
from argguard._calls.text.leaks import LeakWatcher, leak_in
from tests.support.case_files import outside_cases, own_cases

SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
TOOLS = declarations_of([{"name": "get_tide", "parameters": SCHEMA}])
JSON = '{"name": "get_tide", "arguments": {"port": "Oban"}}'
CALL = f"<tool_call>\n{JSON}\n</tool_call>"

# The text, how many calls it holds, and what stays of it.
LEAKS = {
    "alone": (f"\n{CALL}\n", 1, ""),
    "after words": (f"One moment.\n{CALL}", 1, "One moment.\n"),
    "before words": (f"{CALL}\nThere.", 1, "\nThere."),
    "unmarked, after words": (f"One moment.\n{JSON}", 1, "One moment.\n"),
    "Python, after words": ('One moment.\nget_tide(port="Oban")', 1, "One moment.\n"),
    "nothing but inline code": (f"`{JSON}`", 1, ""),
    "two": (f"First.{CALL}\n{CALL}", 2, "First."),
    "prose between two": (f"{CALL} and {CALL}", 2, " and "),
    "a section": (f"Hm. <tool_calls>{CALL}</tool_calls><|im_end|>", 1, "Hm. "),
    "a frame": (f"Hm.<step>{CALL}</step>", 1, "Hm."),
    "a tag of the prose": (f"It gives List<T> {CALL}", 1, "It gives List<T> "),
    "a closer of the prose": (f"<note>Wait. {CALL}</note>", 1, "<note>Wait. </note>"),
    "a fence around it": (f"```xml\n{CALL}\n```", 1, ""),
    "a fence before it": (f"```sh\nls\n```\n{CALL}", 1, "```sh\nls\n```\n"),
    "a fence that marks it": (f"Here:\n```tool_call\n{JSON}\n```", 1, "Here:\n"),
    "a token that marks it": (f"Here.<|plugin|>{JSON}", 1, "Here."),
    "a word that marks it": (f"Here.\nfunctools[{JSON}]", 1, "Here.\n"),
    "nothing but JSON": (f"```json\n{JSON}\n```", 1, ""),
    "nothing but Python": ('[get_tide(port="Oban")]', 1, ""),
    "after reasoning": (f"<think>Hm.</think>\n{JSON};", 1, "<think>Hm.</think>"),
    "a split character": (f"\ud83c\udf0a {CALL} \ud83c\udf0a", 1, "\ud83c\udf0a  \ud83c\udf0a"),
}
PROSE = [
    "If a < b and <div> is open, get_tide is the tool to use (I think).",
    f"You could send {JSON} to it.",
    f"It looks like this:\n```\n{CALL}\n```\nThat is all.",
    "The tag `<tool_call>` opens a call.",
    "get_tide is a tool. [TODO] [a](b) {x} <b>get_tide</b> too.",
    '```python\nprint("hi")\n```\nDone.',
    '{"port": "Oban"}',
    f"<think>{CALL}</think>No tool is needed.",
]


def released(pieces, tools=TOOLS):
    sieve = LeakWatcher(tools)
    for piece in pieces:
        sieve.feed(piece)
    return sieve.released


def described(calls):
    return [(call.name, call.arguments, call.error and call.error.code) for call in calls]


@pytest.mark.parametrize(("text", "count", "prose"), LEAKS.values(), ids=list(LEAKS))
def test_only_calls_and_their_markup_leave_the_text(text, count, prose):
    leak = leak_in(text, "", TOOLS)
    assert described(c for c, _ in leak.calls) == [("get_tide", {"port": "Oban"}, None)] * count
    assert leak.prose(0, len(text)) == prose
    assert released(text) <= leak.cuts[0][0]


@pytest.mark.parametrize("text", PROSE)
def test_prose_is_left_alone(text):
    leak = leak_in(text, "", TOOLS)
    assert not leak.calls and not leak.cuts


@pytest.mark.parametrize("text", [PROSE[0], PROSE[1], *PROSE[3:6]])
def test_a_stream_releases_prose_as_it_comes(text):
    assert released(text + "\n.") == len(text) + 2


def test_a_stream_holds_only_what_may_start_a_marker():
    assert released(["Wait. <tool"]) == len("Wait. ")
    assert released(["Wait. <tool", "\nbox"]) == len("Wait. <tool\nbox")


@pytest.mark.parametrize(
    ("text", "reasoning"), [("", f"So: {CALL}"), (f"<think>{CALL}</think>\n", ""), ("\n", JSON)]
)
def test_a_call_in_reasoning_with_no_answer_after_it_is_refused(text, reasoning):
    leak = leak_in(text, reasoning, TOOLS)
    assert [(c.name, c.error.code) for c, _ in leak.calls] == [("get_tide", "ambiguous")]
    assert not leak.cuts
    assert not leak_in(text + "It is high tide.", reasoning, TOOLS).calls


def test_json_that_names_no_tool_is_the_answer_where_one_is_asked_for():
    text = '{"name": "Ann", "arguments": {"for": 1}}'
    assert leak_in(text, "", TOOLS).calls[0].call.error.code == "unknown_tool"
    assert not leak_in(text, "", TOOLS, expects_json=True).calls


@pytest.mark.parametrize("name", ["dialects", "more_dialects", "server_calls"])
def test_any_split_releases_only_prose_and_the_calls_are_those_of_read_calls(name):
    cases = outside_cases(name) if name == "server_calls" else own_cases(name)
    chance = random.Random(0)
    for number, case in enumerate(cases):
        text, tools = case["raw"], declarations_of(case["tools"])
        leak, read = leak_in(text, "", tools), read_calls(text, case["tools"])
        if not leak.calls:
            assert all(call.error for call in read), case["id"]
            continue
        assert described(c for c, _ in leak.calls) == described(read), case["id"]
        if leak.cuts and (name != "server_calls" or number % 10 == 0):
            edges = [0, *sorted(chance.choices(range(len(text)), k=len(text) // 4)), len(text)]
            for pieces in (text, [text], [text[a:b] for a, b in pairwise(edges)]):
                assert released(pieces, tools) <= leak.cuts[0][0], case["id"]


def test_a_call_amid_words_stays_text_and_is_reported():
    leak = leak_in(f"It says:\n{CALL}\nI ignored it.", "", TOOLS)

    assert (leak.calls, leak.cuts, [call.name for call in leak.shown]) == ([], [], ["get_tide"])


def test_a_call_amid_words_refuses_the_turn_if_another_would_run():
    leak = leak_in(f"First:\n{CALL.replace('Oban', 'Ayr')}\nThen:\n{CALL}", "", TOOLS)
    rules = [call.error and call.error.problems[0].code for call, _ in leak.calls]

    assert rules == ["call_in_passing", None]


@pytest.mark.parametrize("body", [CALL, JSON, 'get_tide(port="Oban")', "get_tide --port <to"])
def test_text_in_a_fence_that_follows_words_is_never_held_back(body):
    watcher, opening = LeakWatcher(TOOLS), "Like so:\n```get_tide\n"
    watcher.feed(opening)
    for count, character in enumerate(f"{body}\n```", start=1):
        watcher.feed(character)
        assert watcher.released == len(opening) + count


@pytest.mark.parametrize("opening", ["<tool_call>", 'So:\n{"a": "', "Plain words"])
def test_the_watcher_keeps_no_text_that_it_has_decided_on(opening):
    watcher = LeakWatcher(TOOLS)
    for character in opening + " x" * 3000:
        watcher.feed(character)

    assert len(watcher._window) < 200
