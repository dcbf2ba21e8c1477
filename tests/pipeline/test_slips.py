"""Slips of real replies. Each rule has the texts that it recovers, and their near misses."""

import json

import pytest

import argguard
from tests.support.schemas import array, obj

ROW = array("string")
TARGET = obj(
    text="string",
    first_name="string",
    n="integer",
    ok="boolean",
    tags=ROW,
    rows=array(ROW),
    at=obj(ids=array("integer")),
)


def text(value, **more):
    return {"text": value, **more}


# The raw text, the value meant, and a kind of repair that it takes.
RECOVERED = {
    "Markdown in a key and a value": (
        r'{"text": "on\_call", "first\_name": "\_a\_b"}',
        text("on_call", first_name="_a_b"),
        "invalid_escape",
    ),
    "Markdown beside a line break": (
        r'{"first\_name": "a\_b\nc"}',
        {"first_name": "a_b\nc"},
        "invalid_escape",
    ),
    "underscore of a path": (r'{"text": "C:\Data\_old"}', text(r"C:\Data\_old"), "invalid_escape"),
    "underscore of LaTeX": (r'{"text": "\sqrt{a\_b}"}', text(r"\sqrt{a\_b}"), "invalid_escape"),
    "pasted code whose backslashes are kept": (
        '{"text": "m = find("\\d+")\nprint(m)"}',
        text('m = find("\\d+")\nprint(m)'),
        "inner_quote",
    ),
    "code of a control character": (r"{'text': '\x1b[0m'}", text("\x1b[0m"), "single_quotes"),
    "comment beside the last item": ('{"tags": ["a" // one\n]}', {"tags": ["a"]}, "comment"),
    "comment after the last member": ('{"n": 1\n// done\n}', {"n": 1}, "comment"),
    "comma between tuples": (
        '{"rows": [("a", "b")\n("c", "d")]}',
        {"rows": [["a", "b"], ["c", "d"]]},
        "missing_comma",
    ),
    "braces around items": ("{'tags': {'a', 'b'}}", {"tags": ["a", "b"]}, "wrong_brackets"),
    "braces around tuples": ('{"rows": {("a", "b")}}', {"rows": [["a", "b"]]}, "wrong_brackets"),
    "braces around braces": (
        '{"rows": {{"a"}, {"b"}}}',
        {"rows": [["a"], ["b"]]},
        "wrong_brackets",
    ),
    "lost colon in Python": ("{'text'\n'a'}", text("a"), "missing_colon"),
    "braces around one item": ('{"at": {"ids": {7}}}', {"at": {"ids": [7]}}, "wrong_brackets"),
    "inch mark in a tuple": (
        '{"rows": [("tall (6\'2") man", "b")]}',
        {"rows": [["tall (6'2\") man", "b"]]},
        "inner_quote",
    ),
    "inch mark before a comma": (
        '{"text": "a (15", grey) screen", "n": 1}',
        text('a (15", grey) screen', n=1),
        "inner_quote",
    ),
    "inch mark that ends its string": (
        '{"rows": [("size (5")", "b")]}',
        {"rows": [['size (5")', "b"]]},
        "inner_quote",
    ),
    "inner quotes before the next tuple on the line": (
        '{"rows": [("a", "the "x" one"), ("b", "c")]}',
        {"rows": [["a", 'the "x" one'], ["b", "c"]]},
        "inner_quote",
    ),
    "open parenthesis before a tuple's end": (
        '{"rows": [("a", "size (5"), ("b", "c")]}',
        {"rows": [["a", "size (5"], ["b", "c"]]},
        "python_literal",
    ),
    "empty pair": ('{"text": "空は""です", "n": 1}', text('空は""です', n=1), "inner_quote"),
    "empty pair before a full stop": ('{"text": "用""。"}', text('用""。'), "inner_quote"),
    "quotation between commas": (
        '{"tags": ["He said, "no," and left"]}',
        {"tags": ['He said, "no," and left']},
        "inner_quote",
    ),
    "doubled wide comma": ('{"n": 1，，"ok": true}', {"n": 1, "ok": True}, "doubled_comma"),
    "lost colon": ('{"n": 1, "text" "a"}', text("a", n=1), "missing_colon"),
    "lost colon before a list": ('{"tags" ["a"]}', {"tags": ["a"]}, "missing_colon"),
    "lost quote of a key": ('{"n: 4, "ok: true}', {"n": 4, "ok": True}, "missing_quote"),
    "key that holds a colon": ('{"n: 4, a": 1 /**/}', {"n: 4, a": 1}, "comment"),
    "swapped closers": (
        '{"at": {"ids": [1}], "text": "}]"}',
        text("}]", at={"ids": [1]}),
        "wrong_brackets",
    ),
    "swapped closers on two lines": ('{"tags": ["a"\n}\n]', {"tags": ["a"]}, "wrong_brackets"),
}


@pytest.mark.parametrize(("raw", "value", "kind"), RECOVERED.values(), ids=list(RECOVERED))
def test_recovered(raw, value, kind):
    result = argguard.check(raw, TARGET)

    assert result.value == value
    assert kind in [repair.kind for repair in result.repairs]


REFUSED = {
    "Markdown in a value alone": (r'{"text": "on\_call"}', "unclear_backslash"),
    "Markdown in a blank to fill": (r'{"text": "Name: \_\_\_"}', "unclear_backslash"),
    "Markdown in a key and a star": (r'{"first\_name": "2\*3"}', "unclear_backslash"),
    "small drive after any word": (r'{"text": "Open d:\tiles"}', "suspect_escape"),
    "comment that trails off": ('{"n": 1,\n// weitere Felder ...\n}', "placeholder"),
    "the same between items": ('{"tags": ["a", /* 中略… */ "z"]}', "placeholder"),
    "Markdown in a key and a path": (r'{"first\_name": "C:\my\_old"}', "unclear_backslash"),
    "doubled backslash in pasted code": ('{"text": "a = b \\\\\nf("c")"}', "unclear_backslash"),
    "the same in one of its literals": ('{"text": "s(\'\\\\\')\nf()"}', "unclear_backslash"),
    "code of a printable character": (r"{'text': 'lib\x41'}", "unclear_backslash"),
    "the same beside an invalid escape": (r'{"text": "[\u002d\p{L}]"}', "unclear_backslash"),
    "drive before a tab": (r'{"text": "cd D:\tiles && dir"}', "suspect_escape"),
    "small drive": (r'{"text": "open \"e:\reports\""}', "suspect_escape"),
    "drive before a line break": (r'{"text": "cd C:\nets\\a"}', "suspect_escape"),
    "comment alone at the end": ('{"tags": ["a"\n// 以下同様\n]}', "unclear_comment"),
    "the same after another": ('{"tags": ["a" // one\n# usw\n]}', "unclear_comment"),
    "the same before a comma": ('{"tags": ["a"\n/* usw */,]}', "unclear_comment"),
    "count of missing items": ('{"tags": ["a" /* 27 more */]}', "placeholder"),
    "remark in parentheses": ('{"tags": ["a"\n("b", "c")]}', "expected_comma"),
    "inner quotes and a lost comma between tuples": (
        '{"rows": [("a", "the "x" one") ("b", "c")]}',
        "unclear_quote",
    ),
    "braces where an object fits": ('{"at": {"a", "b"}}', "expected_colon"),
    "braces around an item and a member": ('{"tags": {"a", "b": 1}}', "expected_comma"),
    "two empty pairs": ('{"text": "say""hi""now"}', "unclear_quote"),
    "two items without their closing quote": ('{"tags": ["a, "b, "c"]}', "unclear_quote"),
    "the same on their own lines": ('{"tags": [\n "a,\n "b,\n "c"\n]}', "unclear_quote"),
    "the same in rows": ('{"rows": [["a], ["b], ["c"]]}', "unclear_quote"),
    "lost colon of an unknown key": ('{"size" 1}', "expected_colon"),
    "lost colon before another key": ('{"text" "n", "ok": true}', "expected_colon"),
    "lost quote before words": ('{"n": 1, "text: Hej"}', "expected_colon"),
    "colon inside the quote": ('{"text:" a"}', "expected_colon"),
    "closers swapped twice": ('{"a": [[{"b": [1}], {"b": [2}]]]}', "expected_comma"),
    "swapped closers and another fault": ('{"at": {"ids": [1}], n: 1}', "expected_comma"),
    "stray closer before the value": ('[}{"n": 1}]', "broken_outer"),
}


@pytest.mark.parametrize(("raw", "rule"), REFUSED.values(), ids=list(REFUSED))
def test_refused(raw, rule):
    assert argguard.check(raw, TARGET).error.problems[0].code == rule


SOUND = [
    "found = f(a)\nexists = found.exists()\n",
    "There\nexists a way.",
    "x = symbols('x')\neq1 = sin(x)\neq12=cos(x)",
    "x = 1\nabla(x)\nleq = 2",
    "switch {\ncase 1:\n\ttop := 1\n\tx:\tnil,\n}",
    'END = """</parameter>\n</function>"""\nprint(END)\n',
]


@pytest.mark.parametrize("source", SOUND)
def test_valid_source_is_accepted(source):
    assert argguard.parse(json.dumps(text(source)), TARGET) == text(source)


@pytest.mark.parametrize(
    "body", [r"$\nexists x$", r"\\alpha,\nexists x", r"x^{2}\nabla", r"x\notin A", r"x\neq0"]
)
def test_a_line_break_starts_a_command_beside_other_latex(body):
    assert argguard.check(f'{{"text": "{body}"}}').error.problems[0].code == "suspect_escape"


@pytest.mark.parametrize("raw", ["", " \n", "null"])
def test_only_a_tool_without_parameters_reads_nothing_as_an_object(raw):
    assert argguard.parse(raw, obj()) == {}
    assert not argguard.check(raw, dict[str, int]).ok
    assert not argguard.check(raw, {"type": "object", "patternProperties": {"a": {}}}).ok


def test_doubled_braces_at_the_top_are_no_list():
    assert not argguard.check('{{"rows": [{"n": 1}]}}', array("object")).ok


LISTS = {
    "alone on its line": ("Nichts gefunden.\n[]\nDanke.", []),
    "a checkbox": ("- [] look\nThere are two.", None),
    "in a listing": ("Run:\n```python\nimport a\n[]\n```", None),
    "taken back": ("None:\n[]\nSorry, I meant two.", None),
    "before the real list": ('Was:\n[]\nNow:\n[{"n": 1}]', [{"n": 1}]),
    "after numbers": ('Sizes: [3.5, 4]\nSee [1, 2] too.\n[{"n": 1}]', [{"n": 1}]),
}


@pytest.mark.parametrize(("raw", "value"), LISTS.values(), ids=list(LISTS))
def test_a_list_of_objects_amid_words(raw, value):
    assert argguard.check(raw, array(obj(n="integer"))).value == value


@pytest.mark.parametrize(
    "reply",
    [r"[set\_role(role='on\_call')]", r'{"name": "set\_role", "arguments": {"role": "on\_call"}}'],
)
def test_markdown_in_a_tools_name_is_undone_in_its_values(reply):
    tools = [{"name": "set_role", "parameters": obj(role="string")}]
    (call,) = argguard.read_calls(reply, tools)

    assert (call.name, call.arguments, call.error) == ("set_role", {"role": "on_call"}, None)
