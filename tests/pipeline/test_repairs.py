"""Each row: the raw text, the value meant, and the kinds of repair that it takes."""

import pytest

import argguard
from tests.support.case_files import same
from tests.support.schemas import NOTE, array, obj

ONE = {"count": 1}


def title(text, **more):
    return {"title": text, **more}


EXTRACTION = {
    "fence": ('```json\n{"count": 1}\n```', ONE, "fence"),
    "fence on one line": ('```json{"count": 1}```', ONE, "fence"),
    "fence with CRLF": ('```JSON\r\n{"count": 1}\r\n```\r\n', ONE, "fence"),
    "inline code": ('Use `{"count": 1}`.', ONE, "prose"),
    "bold": ('**{"count": 1}**', ONE, "prose"),
    "inside a call": ('note({"count": 1})', ONE, "prose"),
    "inside prose brackets": ('[Calling note with {"count": 1}]', ONE, "prose"),
    "after an interval": ('For x in [0, 1) send {"count": 1}', ONE, "prose"),
    "after a template": ('The form is {key: value}, so {"count": 1}', ONE, "prose"),
    "after a checklist": ('- [ ] a\n- [x] b\n{"count": 1}', ONE, "prose"),
    "beside a quoted result": ('{"count": 1} should return {"ok": true}', ONE, "prose"),
    "after code": ('```js\nif (a) { b[0] = 1 }\n```\n{"count": 1}', ONE, "fence prose"),
    "after a broken draft": ('Try {"count": ?} no</think>{"count": 1}', ONE, "reasoning"),
    "after rival drafts": (
        '{"count": 2} or {"count": 3}\n</think>\n{"count": 1}',
        ONE,
        "reasoning",
    ),
    "before unclosed reasoning": ('{"count": 1}<think>{"count": 2}', ONE, "reasoning"),
    "harmony": (
        '<|channel|>analysis<|message|>{"count": 2}<|end|>{"count": 1}<|return|>',
        ONE,
        "reasoning special_token",
    ),
    "closer of reasoning in a string": (
        "{'title': '</think>'}",
        title("</think>"),
        "single_quotes",
    ),
    "key named in the prose": ('Here is the title: {"count": 1}', ONE, "prose"),
    "confirmed": ('{"count": 1}\nFinal answer: {"count": 1}', ONE, "prose repeated_value"),
    "think tag spoken of": ('I strip `<think>` tags: {"count": 1}', ONE, "prose special_token"),
    "terminal colours": ('\x1b[32m{"count": 1}\x1b[0m', ONE, "special_token"),
    "stream prefix": ('{}{"count": 1}', ONE, "empty_value"),
    "stream repeat": ('{"count": 1}{"count": 1.0}', ONE, "repeated_value"),
    "empty in a fence": ("No filters:\n```json\n{}\n```", {}, "prose fence"),
    "byte order mark": ('\ufeff{"count": 1}', ONE, "invisible_character"),
    "double encoded": ('"{\\"count\\": 1}"', ONE, "double_encoded"),
    "double encoded in a fence": ('```\n"{\\"count\\": 1}"\n```', ONE, "fence double_encoded"),
    "escaped without quotes": ('{\\"count\\": 1}', ONE, "double_encoded"),
    "quoted without escapes": ("'{\"count\": 1}'", ONE, "single_quotes double_encoded"),
}
PUNCTUATION = {
    "bare key": ("{count: 1}", ONE, "bare_key"),
    "equals sign": ("{count=1}", ONE, "bare_key equals_sign"),
    "full width": ('｛"count"：1，"ids"：［2］｝', {"count": 1, "ids": [2]}, "wide_punctuation"),
    "curly singles": ("{‘title’: ‘it’s’}", title("it’s"), "curly_quotes inner_quote"),
    "curly pair in curly": ("{“title”: “a “b” c”}", title("a “b” c"), "curly_quotes inner_quote"),
    "curly end": ('{\n"title": "a”\n}', title("a"), "curly_quotes"),
    "missing comma": ('{"title": "a" "body": "b"}', title("a", body="b"), "missing_comma"),
    "missing comma in array": ('{"tags": ["a" "b"]}', {"tags": ["a", "b"]}, "missing_comma"),
    "numbers on lines": ('{"ids": [1\n2]}', {"ids": [1, 2]}, "missing_comma"),
    "hash comment": ('{"count": 1 # one\n}', ONE, "comment"),
    "comment with quotes": (
        '{"title": "a", // not "b"\n"count": 1}',
        title("a", count=1),
        "comment",
    ),
    "tight hash comment": ('{"count": 1 #one\n}', ONE, "comment"),
    "example in a comment": ('{"title": "", // or "b"\n}', title(""), "comment trailing_comma"),
    "spaced double braces": ('{\n{"count": 1}\n}', ONE, "doubled_braces"),
    "comment first": ('{ // note\n"count": 1}', ONE, "comment"),
    "one-item tuple": ('{"ids": (1,)}', {"ids": [1]}, "python_literal"),
    "raw string": (r"{'title': r'\n\d'}", title(r"\n\d"), "single_quotes python_literal"),
    "bare enum": ('{"unit": light year }', {"unit": "light year"}, "bare_enum"),
    "plus sign": ('{"count": +1}', ONE, "number_format"),
    "same key twice": ('{"count": 1, "count": 1}', ONE, "repeated_key"),
    "closers after a fence": (
        '```\n{"where": {"year": 1\n```',
        {"where": {"year": 1}},
        "fence missing_closer",
    ),
    "doubled and python": ("{{'count': 1,}}", ONE, "doubled_braces single_quotes trailing_comma"),
}
STRINGS = {
    "apostrophe": (
        "{'title': 'it's', 'count': 1}",
        title("it's", count=1),
        "single_quotes inner_quote",
    ),
    "possessive": (
        "{'title': 'the dogs' bowls'}",
        title("the dogs' bowls"),
        "single_quotes inner_quote",
    ),
    "ends in a quotation": ('{"title": "say "hi""}', title('say "hi"'), "inner_quote"),
    "decade": ("{'title': 'the '90s hits'}", title("the '90s hits"), "single_quotes inner_quote"),
    "anchor": ('{"title": "a="#b" c",\n"count": 1}', title('a="#b" c', count=1), "inner_quote"),
    "later anchor": (
        '{"title": "a "b" "#c"",\n"count": 1}',
        title('a "b" "#c"', count=1),
        "inner_quote",
    ),
    "is a quotation": ('{"title": ""hi"", "count": 1}', title('"hi"', count=1), "inner_quote"),
    "list of quotations": ('{"title": "a "b", "c" d"}', title('a "b", "c" d'), "inner_quote"),
    "without spaces": ('{"title": "他说"好"了"}', title('他说"好"了'), "inner_quote"),
    "two inch marks": ('{"title": "2" x 4" plank"}', title('2" x 4" plank'), "inner_quote"),
    "in an array": ('{"tags": ["a "b" c", "d"]}', {"tags": ['a "b" c', "d"]}, "inner_quote"),
    "code on lines": ('{"title": "a\\nf("b")\\n"}', title('a\nf("b")\n'), "inner_quote"),
    "empty pair last": ('{"title": "x = """}', title('x = ""'), "inner_quote"),
    "docstring": ('{"title": " """Do it.""""}', title(' """Do it."""'), "inner_quote"),
    "regex with a boundary": (r'{"title": "\b\d+\b"}', title(r"\b\d+\b"), "invalid_escape"),
    "latex": (r'{"title": "\alpha \times \beta"}', title(r"\alpha \times \beta"), "invalid_escape"),
    "path": (r'{"title": "C:\Users\new"}', title(r"C:\Users\new"), "invalid_escape"),
    "half-escaped path": (r'{"title": "C:\\Users\Al"}', title(r"C:\Users\Al"), "invalid_escape"),
    "folder": (
        r'{"title": "C:\Data\", "count": 1}',
        title("C:\\Data\\", count=1),
        "invalid_escape",
    ),
    "python hex": (r"{'title': '\xe9\U0001f600'}", title("é😀"), "single_quotes invalid_escape"),
    "hex in a class": (r'{"title": "[\x00-\x1f]"}', title(r"[\x00-\x1f]"), "invalid_escape"),
    "shell quote": (r"""{"title": "'a'\''b'"}""", title(r"'a'\''b'"), "invalid_escape"),
    "line continuation": (
        '{"title": "a \\\nb"}',
        title("a \\\nb"),
        "control_character invalid_escape",
    ),
    "surrogate pair": (r'{"title": "\ud83d\ude00",}', title("😀"), "trailing_comma"),
    "spelled-out form feed": (r'{"title": "\u000crac"}', title("\frac"), ""),
}
CASES = EXTRACTION | PUNCTUATION | STRINGS


@pytest.mark.parametrize(("raw", "value", "kinds"), CASES.values(), ids=list(CASES))
def test_recovers(raw, value, kinds):
    result = argguard.check(raw, NOTE)

    assert result.error is None
    assert same(result.value, value)
    assert sorted(repair.kind for repair in result.repairs) == sorted(kinds.split())


OTHER_TARGETS = {
    "fenced number": ("```json\n42\n```", {"type": "integer"}, 42),
    "number after reasoning": ("<think>7?</think>\n42", {"type": "integer"}, 42),
    "python constant": ("True", {"type": "boolean"}, True),
    "single-quoted string": ("'a {b}'", {"type": "string"}, "a {b}"),
    "bare enum word": ("low\n", {"enum": ["low", "high"]}, "low"),
    "list of enum words": ("[low, high]", array({"enum": ["low", "high"]}), ["low", "high"]),
    "introduced list": ("By [1], the ids are [4, 8].", array("integer"), [4, 8]),
    "one number on its line": ("Here:\n[7]", array("integer"), [7]),
    "no arguments": ("", obj(), {}),
    "constant, then a wide comma": ("[false，[null]]", None, [False, [None]]),
    "constant, then a lost comma": ('[null {"a": 1}]', None, [None, {"a": 1}]),
    "constant, then a comment": ("[true /* checked */]", None, [True]),
    "list and a surplus closer": ("[45, 50]]", None, [45, 50]),
    "lost comma before an apostrophe": ('{"a": 1 "it\'s": 2}', None, {"a": 1, "it's": 2}),
    "lost comma before equals": ('{"a" = 0 "b" = ""}', None, {"a": 0, "b": ""}),
    "apostrophe in a comment": ("['a'  # the user's choice\n]", None, ["a"]),
    "enum word, then a written newline": (r'{\n"unit": cm\n}', NOTE, {"unit": "cm"}),
}


@pytest.mark.parametrize(
    ("raw", "target", "value"), OTHER_TARGETS.values(), ids=list(OTHER_TARGETS)
)
def test_recovers_other_targets(raw, target, value):
    assert same(argguard.parse(raw, target), value)


def test_repairs_give_their_first_offset_in_the_raw_text():
    raw = "```\n{\"a\": 'é', 'b': [None, True,],}\n```"

    assert [tuple(repair) for repair in argguard.check(raw).repairs] == [
        ("fence", 0, False),
        ("single_quotes", raw.index("'"), False),
        ("python_literal", raw.index("None"), False),
        ("trailing_comma", raw.index(",]"), False),
    ]


def test_finished_allows_closers_and_nothing_else():
    assert argguard.parse('{"ids": [1, 2', NOTE, finished=True) == {"ids": [1, 2]}
    for raw in ('{"ids": [1,', '{"ids": [', '{"ids":', '{"ids"', '{"title": "a', "{", '{"a": tr'):
        assert argguard.check(raw, NOTE, finished=True).error.code == "truncated"


def test_repair_keeps_digits_as_written():
    assert argguard.repair("{a: 1.10, b: 0.12345678901234567890123}") == (
        '{"a": 1.10, "b": 0.12345678901234567890123}'
    )


def test_salvage_guesses_and_says_so():
    result = argguard.check('<think>{"count": 2}</think>{"title": "cut', NOTE, repair="salvage")

    assert result.value == {"title": "cut"}
    assert [(repair.kind, repair.lossy) for repair in result.repairs] == [("salvage", True)]


@pytest.mark.parametrize(
    "raw", ['{"count": "x', '{"count": 1, "count": 2}', '{"count": NaN}', "no", '{"count": 1e999']
)
def test_salvage_is_still_strict(raw):
    assert not argguard.check(raw, NOTE, repair="salvage").ok


def test_repair_off_names_the_place():
    (problem,) = argguard.check('{\n"a": 1,}', repair="off").error.problems

    assert (problem.code, problem.line, problem.column) == ("not_strict", 2, 7)
