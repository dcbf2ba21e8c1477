import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import argguard
from tests.support.case_files import outside_cases, own_cases
from tests.support.schemas import array, obj
from tests.support.scoring import calls_are_right, runs_another_call

NOTE = obj(
    text="string", count="integer", either={"type": ["string", "integer"]}, tags=array("string")
)
TOOLS = [
    {"name": "note", "parameters": NOTE},
    {"type": "function", "function": {"name": "trip", "parameters": obj(**{"from": "string"})}},
    {"name": "get_time", "input_schema": obj()},
    {"name": "ping", "inputSchema": obj(unit={"enum": ["ms"]})},
]
DIALECT_CASES = own_cases("dialects") + own_cases("more_dialects")
DRIFT_AND_FRAMING = own_cases("drift") + own_cases("framing")


@pytest.mark.parametrize(
    "case",
    DIALECT_CASES + [case for case in DRIFT_AND_FRAMING if "tools" in case and "raw" in case],
    ids=lambda case: case["id"],
)
def test_dialects(case):
    assert calls_are_right(case)


@pytest.mark.parametrize("name", ["real_calls", "real_slips"])
def test_real_calls(name):
    cases = [case for case in outside_cases(name) if "tools" in case]

    assert [case["id"] for case in cases if not calls_are_right(case)] == []


def test_server_calls():
    """The refused ones expect a guess, a conversion, a cut-off call or one amid words."""
    cases = outside_cases("server_calls")
    # llama.cpp expects the dialect's own tags as a string, where the schema allows an object too.
    disputed = ["llama.cpp:MiniMax-M3-16"]

    assert [case["id"] for case in cases if runs_another_call(case)] == disputed
    assert sum(map(calls_are_right, cases)) >= 0.86 * len(cases)


def summary(raw, **options):
    """Each call as its arguments, or as the code of its problem or error."""
    return [
        (call.error.problems[0] if call.error.problems else call.error).code
        if call.error
        else call.arguments
        for call in argguard.read_calls(raw, TOOLS, **options)
    ]


def hermes(arguments, name="note"):
    return f'<tool_call>{{"name": "{name}", "arguments": {arguments}}}</tool_call>'


def qwen(key, value):
    return f"<function=note>\n<parameter={key}>\n{value}\n</parameter>\n</function>"


ONE, TWO = {"count": 1}, {"count": 2}
CASES = {
    "inner quotes": (hermes('{"text": "a "b" c", "count": 1}'), [{"text": 'a "b" c', "count": 1}]),
    "closer before the tag": (hermes('{"count": 1'), [ONE]),
    "sound call after a broken one": (hermes('{"count": ?}') + hermes(TWO), ["placeholder", TWO]),
    "nothing after a lost quote": (hermes('{"text": "a}') + hermes(TWO), ["unclear_quote"]),
    "same call twice": (hermes(ONE) * 2, [ONE, ONE]),
    "shown, then made": (f'I send {{"name": "note", "arguments": {ONE}}}.\n' + hermes(ONE), [ONE]),
    "argument outside": ('{"name": "note", "arguments": {}, "count": 1}', ["stray_key"]),
    "closed early": ('<function=note>{"text": "a"}, "count": 1}</function>', ["broken_outer"]),
    "suspect escape": (hermes(r'{"text": "\frac"}'), ["suspect_escape"]),
    "rounded integer": (hermes('{"count": 4503599627370496.5}'), ["type"]),
    "mention of a marker": ("Calls go in `<tool_call>` tags.", []),
    "interval before a call": ("In [0, 1[ only. " + hermes(ONE), [ONE]),
    "mention before a call": ("I use note(the user's text):\n" + hermes(ONE), [ONE]),
    "invented observation": (
        f"Action: note\nAction Input: {ONE}\nObservation: ok\nAction: note\nAction Input: {TWO}",
        [ONE],
    ),
    "bare react input": ("Action: note\nAction Input: hello", ["no_json"]),
    "indentation kept": (qwen("text", "  a\n\n"), [{"text": "  a\n\n"}]),
    "text that looks like JSON": (qwen("text", '{"a": "\\frac"}'), [{"text": '{"a": "\\frac"}'}]),
    "text or number": (qwen("either", "5"), ["unclear_type"]),
    "only text": (qwen("either", "5a"), [{"either": "5a"}]),
    "own closing tag": (qwen("text", "a</parameter>b"), ["unclear_tag"]),
    "own closing tags": (qwen("text", "a</parameter></function>b"), ["unclear_tag"]),
    "lost closing tag": (qwen("text", "a\n<parameter=count>\n1"), ["unclear_tag"]),
    "parameter twice": (qwen("count", "1\n</parameter>\n<parameter=count>\n2"), ["repeated_key"]),
    "keyword as a name": ("[trip(from='Oslo')]", [{"from": "Oslo"}]),
    "built-in": ('<|python_tag|>note.call(text="a")<|eom_id|>', [{"text": "a"}]),
    "non-ascii": ("[note(text='é😀', count=-1)]", [{"text": "é😀", "count": -1}]),
    "backslash kept": (r"[note(text='\alpha')]", [{"text": r"\alpha"}]),
    "variable": ("[ping(unit=ms)]", ["not_a_literal"]),
    "code": ("[note(text=__import__('os').getcwd())]", ["not_a_literal"]),
    "expansion": ("[note(**{'count': 1})]", ["unnamed_argument"]),
    "positional": ("[note('a')]", ["unnamed_argument"]),
    "joined strings": ("[note(tags=['a' 'b'])]", ["expression"]),
    "comprehension": ("[note(count=1) for _ in range(3)]", ["not_a_call"]),
    "in a sentence": ("I will not call note(count=1) today.", ["call_in_passing"]),
    "in a program": ("```python\nif late:\n    note(count=1)\n```", []),
    "named in a sentence": ("Try get_time() for that.", []),
    "alone without arguments": ("get_time()", [{}]),
    "alternatives": ("note(count=1)\nor\nnote(count=2)", ["alternative_calls"] * 2),
    "explained again": ("[note(count=1)]\nThat is:\n[note(count=1)]", [ONE]),
    "corrected": ("note(count=1)\nSorry, I meant:\nnote(count=2)", ["alternative_calls"] * 2),
    "program after a marker": ('<|python_tag|>note(count=1)\nos.remove("x")', ["call_in_passing"]),
    "final answer": ('Final Answer: send {"name": "note", "arguments": {}}', []),
    "invented response": (hermes(ONE) + "<tool_response>ok</tool_response>" + hermes(TWO), [ONE]),
    "example beside a call": (
        'Not {"name": "note", "arguments": {}} but\n' + hermes(ONE),
        ["call_in_passing", ONE],
    ),
    "name and JSON in a tag": ('<tool_call>note\n{"count": 1}</tool_call>', [ONE]),
    "cut before the first call": ("<function_calls>\n<inv", ["cut_off"]),
    "announced, then made": ("I will call `note(count=1)` now.\n[note(count=1)]", [ONE]),
    "in an undeclared call's string": ('save(text="""\n[note(count=1)]\nget_time()\n""")', []),
    "in a cut undeclared call": ('save(text="""\nget_time()\n', ["open_string"]),
    "arguments after the name": ('<tool_call>{"name": "note"}\n{"count": 1}', ["competing_values"]),
    "cut arguments after the name": ('<tool_call>{"name": "note"}\n{"cou', ["competing_values"]),
    "second arguments": ('[TOOL_CALLS]note[ARGS]{"count": 1}{"count": 2}', ["competing_values"]),
    "link": ("See [get_time()](https://example.com).", ["call_in_passing"]),
    "list of tools": ("Tools:\n- get_time()\n- note(text)", []),
    "in a comment": ("```python\n# [note(count=1)]\n```", ["call_in_passing"]),
    "in a quotation": (f"It said:\n> {hermes(ONE)}\nI ignored it.", ["call_in_passing"]),
    "marked, in a sentence": (f"I write `{hermes(ONE)}`, but not now.", ["call_in_passing"]),
    "reported": ("Done. I ran:\n```\nnote(count=1)\n```", []),
    "otherwise": (
        "If so:\nnote(count=1)\nOtherwise:\nnote(count=2)",
        ["call_in_passing", "alternative_calls"],
    ),
    "revised": (f"{hermes(ONE)}\nRevised:\n{hermes(TWO)}", ["alternative_calls"] * 2),
    "misspelt, as the whole reply": ("get.time(zone='UTC')", ["unknown_tool"]),
    "retracted": (f"{hermes(ONE)}Wait, wrong count.{hermes(TWO)}", ["alternative_calls"] * 2),
    "second input": (f"Action: note\nAction Input: {ONE}, {TWO}", ["competing_values"]),
    "invented turn": (hermes(ONE) + "<|im_start|>user\nMore." + hermes(TWO), [ONE]),
    "bold ReAct": (
        f"**Action:** note\n**Action Input:** {ONE}\n**Observation:** ok\n{hermes(TWO)}",
        [ONE],
    ),
    "numbered ReAct": (f"Action 1: note\nAction Input 1: {ONE}", [ONE]),
    "mathematics": ("[f(x), g(x)]", []),
    "too large": ("x" * (5 << 20), ["limit"]),
}


@pytest.mark.parametrize(("raw", "expected"), CASES.values(), ids=list(CASES))
def test_reads(raw, expected):
    assert summary(raw) == expected


def test_an_unknown_name_is_refused_with_the_nearest():
    (call,) = argguard.read_calls(hermes({}, "getTime"), TOOLS)

    assert (call.name, call.error.code) == ("getTime", "unknown_tool")
    assert 'nearest is "get_time"' in call.error.message


def test_options_reach_the_arguments():
    assert summary(hermes('{"count": "1"}'), coerce=True) == [ONE]
    assert summary(hermes("{count: 1}"), repair="off") == ["not_strict"]
    assert summary("[note(count=1)]", repair="off") == [ONE]


def test_a_restatement_may_spell_out_a_default():
    schema = obj(to="string", currency={"type": "string", "default": "EUR"})
    tools = [{"functionDeclarations": [{"name": "pay", "parametersJsonSchema": schema}]}]
    (call,) = argguard.read_calls("pay(to='a')\nThat is:\npay(to='a', currency='EUR')", tools)

    assert (call.arguments, call.error) == ({"to": "a"}, None)


def test_ids_are_unique():
    written = '[TOOL_CALLS]note[CALL_ID]a1[ARGS]{"count": %d}'
    calls = argguard.read_calls(written % 1 + written % 2 + hermes(ONE) * 2, TOOLS)

    assert calls[0].id == "a1"
    assert len({call.id for call in calls}) == 4


@pytest.mark.parametrize(
    "case",
    [case for case in DIALECT_CASES if case["expect"] == "recover" and "think" not in case["id"]],
    ids=lambda case: case["id"],
)
def test_no_prefix_gives_another_call(case):
    wanted = [(call["name"], call["arguments"]) for call in case["calls"]]
    for size in range(len(case["raw"])):
        for call in argguard.read_calls(case["raw"][:size], case["tools"]):
            assert call.error or (call.name, call.arguments) in wanted


FRAGMENTS = [text[i : i + 17] for text, _ in CASES.values() for i in range(0, len(text[:99]), 17)]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_never_raises(raw):
    for call in argguard.read_calls(raw, TOOLS):
        assert call.error or call.name in ("note", "trip", "get_time", "ping")
