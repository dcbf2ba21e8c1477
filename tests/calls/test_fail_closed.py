"""Markup that no dialect knows gives no call and no silence, and what is only shown is nothing."""

import json
import random

import pytest

import argguard
from tests.calls.test_read_calls import ONE, TOOLS, TWO, hermes, qwen, summary
from tests.support.invented_markup import check_invented_markup


@pytest.mark.parametrize("seed", range(10))
def test_invented_markup(seed):
    source = random.Random(seed)
    for _ in range(150):
        check_invented_markup(source)


INNER = "\nping(unit='ms')\n"
OPENS_A_CALL = {
    "tag": (f"<note>{INNER}</note>", "not_a_call"),
    "attribute": (f'<use it="note">{INNER}</use>', "not_a_call"),
    "attribute in a tag with braces": (f'<use it="note" with="{{}}">{INNER}', "not_a_call"),
    "word after a token": (f"<|go|>note<|with|>{INNER}", "not_a_call"),
    "word before a token": (f"note<|with|>{INNER}", "not_a_call"),
    "other brackets": (f"⟦call note⟧{INNER}", "not_a_call"),
    "before a brace": (f"note>{{text: a}}{INNER}", "not_a_call"),
    "own key": (f"tool: note\nargs:\n  text: |{INNER}", "not_a_call"),
    "label": (f"Tool: note\nBody:\n{hermes({}, 'ping')}", "not_a_call"),
    "ReAct's brackets": (f"Action: note[a, {hermes({}, 'ping')}]", "not_a_call"),
    "label on the line above": ("[[ ## next_tool_name ## ]]\nnote\n", "not_a_call"),
    "element with only text": ("<note>milk</note>", "not_a_call"),
    "argument after the closer": (
        qwen("count", 1) + "<parameter=text>a</parameter>",
        "unclear_tag",
    ),
    "key after the object": ('[TOOL_CALLS]note[ARGS]{"count": 1} text="a"', "stray_key"),
    "swallowed argument": (qwen("text", 'a\n<parameter name="count">1'), "unclear_tag"),
    "swallowed key": (
        "<tool_call>note<arg_key>text</arg_key><arg_value>a b</arg_key></arg_value></tool_call>",
        "unclear_tag",
    ),
    "indented tags": (
        "<function=note>\n  <parameter=text>\n    a\n  </parameter>\n</function>",
        "unclear_tag",
    ),
    "taken back": (f"{hermes(ONE)}\nWait, no, I should not.", "retracted"),
    "in an element with an attribute": (f'<file to="a">{hermes(ONE)}</file>', "possible_draft"),
    "in an element with children": (f"<save><to>a</to>{hermes(ONE)}</save>", "possible_draft"),
    "set aside": (f"<zork>{hermes(ONE)}</zork>I will not.", "possible_draft"),
    "in a fenced file": (f"The file:\n```\n# Usage\n{hermes(ONE)}\n```", "call_in_passing"),
    "in a patch": (f"*** Add File: a\n+{hermes(ONE)}", "call_in_passing"),
    "under a tool's key": (f"### Save\n**text**:\n{hermes(ONE)}", "call_in_passing"),
    "in quotation marks": (f'Write "{hermes(ONE)}" to do so.', "call_in_passing"),
    "an example": (f"For example:\n{hermes(ONE)}", "call_in_passing"),
    "words in the wrapper": (f"<tool_call>Let me see.\n{qwen('count', 1)}", "not_a_call"),
    "flag": (f"note --text{INNER}", "not_a_call"),
    "name in a list": ('["note", {"count": 1}]', "not_a_call"),
    "flat arguments": ('{"toolName": "note", "count": 1}', "not_a_call"),
    "nested name": ('{"plan": {"note": {"count": 1}}}', "not_a_call"),
    "another call inside": (f"<|tool_call_start|>note<|x|>{hermes({}, 'ping')}", "not_a_call"),
    "lost opener": ("note it\n</parameter>\n</invoke>", "unclear_tag"),
    "lost opener of a call": ("note it down\n</function>", "unclear_tag"),
    "cut in a tag": ("<function=note", "cut_off"),
    "in reasoning that never closes": (f"<think>Well. {hermes(ONE)}", "call_in_reasoning"),
    "draft in an unknown element": (f"<plan>Maybe\n{hermes(ONE)}</plan>No.", "possible_draft"),
    "extra brace": ('<tool_call>{{"name": "note", "arguments": {}}</tool_call>', "broken_outer"),
    "lost tag": ("<tool_call>note<arg_key>text</arg_key><arg_value>a</tool_call>", "unclear_tag"),
    "broken GLM": ("<tool_call>note<tool_call>text</arg_key><arg_value>a", "not_a_call"),
    "misspelled closer": (
        "<function=note>\n<parameter=text>\na</text>\n</function>",
        "unclear_tag",
    ),
    "broken, with no marker": ('{"name": "note", "arguments": {"count": ?}}', "placeholder"),
}


@pytest.mark.parametrize(("raw", "rule"), OPENS_A_CALL.values(), ids=list(OPENS_A_CALL))
def test_one_refusal_under_the_tools_name(raw, rule):
    (call,) = argguard.read_calls(raw, TOOLS)

    assert (call.name, call.error.problems[0].code) == ("note", rule)


NO_CALL = {
    "empty element": "<note/>",
    "styled name": "Use <b>note</b> or <code>ping</code>.",
    "name in a link": 'See <x-ref href="/docs/note">the page</x-ref>.',
    "name after reasoning": "<think>Hm.</think>note is the tool for that.",
    "described": "note\n- text: what to say\n- count: how often",
    "listed with a label": "Tool: note\nDescription: Takes a note.",
    "marker in a sentence": "Models write <tool_call> and then </tool_call> at the end.",
    "closed XML": "<config><parameter>1</parameter></config>",
    "tag in a sentence": "It starts with <function=NAME and so on",
    "declaration": '{"name": "note", "description": "Take a note."}',
    "declarations": '[{"name": "note", "input_schema": {"type": "object", "properties": {}}}]',
    "fenced example": f"Like so:\n```xml\n{qwen('count', 1)}\n```\nThat is the syntax.",
    "fenced sketch": "Like so:\n```\n<tool_call>\nYOUR CALL\n</tool_call>\n```\nThat is all.",
    "loop in tildes": "~~~\nfor _ in range(3):\n    note(count=1)\n    note(count=2)\n~~~",
    "indented code": "Example:\n\n    total = 0\n    note(count=1)\n",
    "assigned list": "```python\nsteps = [note(count=1)]\n```",
    "code without a tool": "```python\nimport db\n[db.Add(name='a')]\n```",
    "sentence over lines": "You would write:\nnote(count=1)\nand then read the result.",
    "message to the user": " to=user<|message|>Hello.<|eot|>",
    "empty section": "<tool_calls>\n</tool_calls>",
}


@pytest.mark.parametrize("raw", NO_CALL.values(), ids=list(NO_CALL))
def test_text_that_is_no_call_gets_no_error(raw):
    assert summary(raw) == []


def fenced(text):
    return f"```\n{text}\n```\n"


BESIDE_OTHERS = {
    "frame of any name": (f"Here.<zork>{hermes(ONE)}</zork>", [ONE]),
    "frame of an unmarked call": ("Here.<zork>\nnote(count=1)\n</zork>", [ONE]),
    "lost bracket of the tag": ('<function=note{"count": 1}</function>', [ONE]),
    "lone tag": (f"A List<T> or <div> it is.\n{hermes(ONE)}", [ONE]),
    "name at the end of a sentence": (f"I will note {hermes(ONE)}", [ONE]),
    "name, then its whole call": ('note: {"name": "note", "arguments": {"count": 1}}', [ONE]),
    "draft, then the call": (f"<p1>Or\n{hermes(ONE)}</p1>{hermes(TWO)}", ["possible_draft", TWO]),
    "example, then the call": (f"Like:\n{fenced(hermes(ONE))}Now:\n{hermes(TWO)}", [TWO]),
    "series in fences": (
        f"First:\n{fenced(hermes(ONE))}Then:\n{fenced(hermes(TWO))}",
        ["call_in_passing"],
    ),
    "corrected": (f"{hermes(ONE)}Actually, use this:{hermes(TWO)}", ["alternative_calls"] * 2),
    "no correction": (f"{hermes(ONE)}That should be enough for Ann. Bob:{hermes(TWO)}", [ONE, TWO]),
    "quoted after its own closers": (
        qwen("text", f"a</parameter></function>{hermes(TWO)}"),
        ["unclear_tag"] * 2,
    ),
    "broken draft in reasoning": ("Try <tool_call>note?\n</think>\n" + hermes(ONE), [ONE]),
    "started over": ('<tool_call>note\n{"count": 1}\n' * 2 + "</tool_call>", [ONE]),
    "cleared afterwards": (
        "note(count=1)\nThen clear them:\nnote(count=1, tags=[])",
        [ONE, {"count": 1, "tags": []}],
    ),
    "part of an expression": ("note(count=1).json()", ["call_in_passing"]),
    "result of a program": ("```python\nx = note(count=1)\nprint(x)\n```", ["call_in_passing"]),
    "joined by and": ("note(count=1) and note(count=2)", [ONE, TWO]),
}


@pytest.mark.parametrize(("raw", "expected"), BESIDE_OTHERS.values(), ids=list(BESIDE_OTHERS))
def test_calls_by_their_place(raw, expected):
    assert summary(raw) == expected


def minimax(text):
    return text.replace("<", "]<]minimax[>[<")


DRIFT = {
    "namespace": (hermes(ONE, "functions.note"), ONE),
    "leaked token": ('<invoke name="note<|message|>"></invoke>', {}),
    "doubled name": ('<a:invoke name="note.note"></a:invoke>', {}),
    "last closer lost": ("<function=note>\n<parameter=count>\n1\n</function>\n</tool_call>", ONE),
    "call's closer lost": ("<function=note><parameter=count>1</parameter></tool_call>", ONE),
    "bars": ('<‖DSML‖invoke name="note"></|DSML|invoke>', {}),
    "no marker": ('note[ARGS]{"count": 1}', ONE),
    "Gemini's Python": ("print(default_api.note(count=1))", ONE),
    "Gemini's braces": ("default_api:note{count:1}", ONE),
    "fenced in a tag": ('<tool_call>\n```json\n{"note": {"count": 1}}\n```\n</tool_call>', ONE),
    "no layout": ("<function=note><parameter=text>a\n</parameter></function>", {"text": "a\n"}),
    "entities": (
        '<function name="note"><param name="text">a &amp; b</param></function>',
        {"text": "a & b"},
    ),
    "CDATA": (
        '<function name="note"><param name="text"><![CDATA[&lt;</param>]]></param></function>',
        {"text": "&lt;</param>"},
    ),
    "nested": (
        minimax('<invoke name="note"><tags><item>5</item></tags><text></text></invoke>'),
        {"tags": ["5"], "text": ""},
    ),
    "raw Gemma string": (
        '<|tool_call>call:note{text:<|"|>\\n"}<|"|>}<tool_call|>',
        {"text": '\\n"}'},
    ),
    "word between markers": (
        '<｜tool_call_begin｜>function<|sep|><invoke name="note"></invoke>',
        {},
    ),
    "closer before a token": ('<|python_tag|>{"note": {"count": 1}<|eom_id|>', ONE),
}


@pytest.mark.parametrize(("raw", "arguments"), DRIFT.values(), ids=list(DRIFT))
def test_drift(raw, arguments):
    (call,) = argguard.read_calls(raw, TOOLS)

    assert (call.name, call.arguments, call.error) == ("note", arguments, None)


def test_a_dialects_own_spelling_is_no_repair_but_a_cleaned_name_is():
    gemma, prefixed = "<|tool_call>call:note{count:1}<tool_call|>", hermes({}, "functions.note")

    assert summary(gemma, repair="off") == [ONE]
    assert summary(prefixed, repair="off") == ["not_strict"]
    assert [r.kind for r in argguard.read_calls(prefixed, TOOLS)[0].repairs] == ["tool_name"]


def test_options_take_the_place_of_a_toolboxs_own():
    box = argguard.Toolbox()
    box.register("note", TOOLS[0]["parameters"], lambda **_: None)

    assert argguard.read_calls(hermes("{count: 1}"), box)[0].error is None
    assert argguard.read_calls(hermes("{count: 1}"), box, repair="off")[0].error.code == "syntax"
    with pytest.raises(TypeError, match="repar"):
        argguard.read_calls("", box, repar="off")


def test_a_broken_call_to_an_undeclared_tool_is_refused_under_its_name():
    (call,) = argguard.read_calls('{"name": "other", "arguments": {"count": 1 +}}', TOOLS)

    assert (call.name, call.error.code) == ("other", "unknown_tool")


def test_python_calls_in_json_strings():
    (call,) = argguard.read_calls('["note(count=1)"]', TOOLS)

    assert (call.name, call.arguments, call.error) == ("note", {"count": 1}, None)


def test_with_coerce_a_name_in_another_letter_case_is_the_one_tool_that_it_matches():
    written = hermes('{"count": 1}', "Note")
    twins = [{"name": name, "parameters": {"type": "object"}} for name in ("note", "NOTE")]

    (call,) = argguard.read_calls(written, TOOLS, coerce=True)

    assert (call.name, call.arguments, call.error) == ("note", {"count": 1}, None)
    assert [repair.kind for repair in call.repairs] == ["tool_name"]
    assert argguard.read_calls(written, TOOLS)[0].error.code == "unknown_tool"
    assert argguard.read_calls(written, twins, coerce=True)[0].error.code == "unknown_tool"
    assert argguard.read_calls('Her row is {"Note": {"count": 1}}', TOOLS, coerce=True) == []


@pytest.mark.parametrize("name", ["tool_call", "function_calls", "invoke"])
def test_markup_stays_markup_beside_a_tool_of_its_name(name):
    fields = {"name": {"type": "string"}, "arguments": {"type": "object"}}
    tools = [*TOOLS, {"name": name, "parameters": {"type": "object", "properties": fields}}]
    invoked = '<invoke name="note"><parameter name="count">1</parameter></invoke>'
    deferred = {"name": "note", "arguments": {"count": 1}}

    def read(text):
        return [(call.name, call.arguments) for call in argguard.read_calls(text, tools)]

    assert read(hermes('{"count": 1}')) == [("note", {"count": 1})]
    assert read(f"<function_calls>{invoked}</function_calls>") == [("note", {"count": 1})]
    assert read(hermes(json.dumps(deferred), name)) == [(name, deferred)]
