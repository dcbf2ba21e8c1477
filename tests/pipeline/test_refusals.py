"""Each row: text that has no single reading, and the rule that refuses it."""

import json

import pytest

import argguard
from argguard._pipeline.repair import RULES
from tests.support.schemas import NOTE, array

CASES = {
    "words only": ("I cannot.", "no_json"),
    "draft only": ('<think>{"count": 1}</think>', "no_json"),
    "empty amid words": ("Send {} if unsure.", "no_json"),
    "a quoted result": ('It returned {"error": "busy"}.', "no_json"),
    "cut in a number": ('{"count": 12', "cut_off"),
    "cut in a constant": ('{"open": tr', "cut_off"),
    "cut in an exponent": ('{"count": 1e', "cut_off"),
    "closing tag without opener": ('{"count": 1</tool_call>', "expected_comma"),
    "fence after a comma": ('```\n{"count": 1,\n```', "cut_off"),
    "restarted fence": ('```json\n{"count": 1\n```json\n{"count": 12}\n```', "expected_comma"),
    "cut in a string": ('{"title": "a', "open_string"),
    "curly quote at the end": ('{"title": "a”}', "curly_end"),
    "answer inside a cut string": ('{"title": "</think>\n{\'count\': 1}', "open_string"),
    "empty string, then a bare key": ("{title:'' unit:'cm'}", "unclear_quote"),
    "comma lost before an odd key": (r'{"title": "a, " "\\d": ""}', "unclear_quote"),
    "inner quote, then a comment": ('{"tags": ["5" nail", /* ok */ "x"]}', "unclear_quote"),
    "inner quotes, then a lost comma": ('{"tags": ["a "b" c" "d "e" f"]}', "unclear_quote"),
    "inner quotes, then a constant": ('{"tags": ["a "b" c", null, "d"]}', "unclear_quote"),
    "inner quotes, repeated": ('{"title": "a "b"c"}{"title": "a "b"c"}', "unclear_quote"),
    "inner quotes, then equals": ('{"title" = "a "b" c", "body" = "d"}', "unclear_quote"),
    "escapes inside outer quotes": ("Use \"{'title': 'a\\\\nb'}\" now", "unclear_backslash"),
    "reasoning's closer in a broken value": (
        '{"count": 1, "count": 2, "title": "</think>"} or {"count": 3}',
        "repeated_key",
    ),
    "reasoning's closer in a later string": (
        '{"rows": [..., {"title": "</think>{a"}, {"count": 3}]}',
        "placeholder",
    ),
    "the same in single quotes": (
        "{'rows': [..., {'a': '</think>{a'}, {'count': 3}",
        "placeholder",
    ),
    "missing value": ('{"count": , "title": "a"}', "expected_value"),
    "lone comma": ('{"ids": [,]}', "expected_value"),
    "missing key": ('{"count": 1, : 2}', "expected_key"),
    "missing colon": ('{"size" 1}', "expected_colon"),
    "unquoted key without colon": ("{count 1}", "expected_colon"),
    "variable": ('{"title": name}', "bare_word"),
    "not in the enum": ('{"unit": km}', "bare_word"),
    "closed early": ('{"count": 1}, "title": "a"}', "broken_outer"),
    "closed early, then cut": ('{"count": 1}, "tit', "broken_outer"),
    "opener missing": ('"where": {"count": 1}, "a": 2}', "broken_outer"),
    "inside a block": ('function f() { return {"count": 1} }', "broken_outer"),
    "one argument of several": ('note({"count": 1}, dry_run=True)', "broken_outer"),
    "merged with more": ('{"count": 1} | extra', "broken_outer"),
    "two objects in braces": ('{{"count": 1}, {"count": 2}}', "broken_outer"),
    "short unicode escape": (r'{"title": "\u12"}', "bad_escape"),
    "lone surrogate": (r'{"title": "\ud83d"}', "lone_surrogate"),
    "raw lone surrogate": ('{"title": "\ud83d"}', "lone_surrogate"),
    "bad bytes": (b'{"title": "\xff"}', "bad_encoding"),
    "dots in a comment": ('{"ids": [1 /* ... */]}', "placeholder"),
    "rest in a comment": ('{"count": 1,\n// rest of the fields\n}', "placeholder"),
    "arithmetic": ('{"count": 10*5}', "expression"),
    "floor division": ('{"count": 10 // 3,\n"title": "a"}', "expression"),
    "concatenation": ('{"title": "a " . b . "c"}', "expression"),
    "method": ('{"title": "a".strip("b")}', "expression"),
    "parenthesised": ('{"ids": (5)}', "expression"),
    "octal": ('{"count": 0755}', "leading_zero"),
    "thousands": ('{"count": 1,500}', "digit_groups"),
    "spaced thousands": ('{"ids": [1 500]}', "digit_groups"),
    "date with underscores": ('{"count": 2024_01_15}', "digit_groups"),
    "unit": ('{"count": 5 kg}', "number_suffix"),
    "repeated key": ('{"count": 1, "count": 2}', "repeated_key"),
    "correction": ('{"count": 1} Sorry: {"count": "two"}', "competing_values"),
    "second is cut off": ('{"count": 1} or {', "competing_values"),
    "adjacent with other keys": ('{"count": 1}{"preview": true}', "competing_values"),
    "key and colon lost": ('{"title": "a." "b"}', "unclear_quote"),
    "closing quote lost": ('{"title": "a, "body": "b"}', "unclear_quote"),
    "undeclared key follows": ('{"title": "a "b" c", "other": "d"}', "unclear_quote"),
    "declared key inside": ('{"title": "{"body": "x"}"}', "unclear_quote"),
    "doubled closing quote": ('{"title": "a""}', "unclear_quote"),
    "quoted comment sign": ('{\n"title": "a = ", # b""\n}', "unclear_quote"),
    "call in an array": ('{"tags": ["f("a", "b")"]}', "unclear_quote"),
    "some quotes escaped": (r'{"title": "f("a \"b\" c")"}', "unclear_quote"),
    "newline in pasted code": (r'{"title": "f("a\n")"}', "unclear_backslash"),
    "newline or letter": (r'{"title": "\d+\n"}', "unclear_backslash"),
    "path beside a path": (r'{"title": "D:\Media", "body": "out\new.txt"}', "unclear_backslash"),
    "hashtag in an array": ('{"tags": ["a", #b,\n"c"]}', "expected_value"),
    "quoted comma in an array": ('{"tags": ["a = ", ".join(f"b")"]}', "unclear_quote"),
    "colon and value lost": ('{"title": "a: " "b"}', "unclear_quote"),
    "quoted separators": ('{"title": "f(",", ":") + g("a")"}', "unclear_quote"),
    "hex or character": (r'{"title": "caf\xe9"}', "unclear_backslash"),
    "python octal": (r"{'title': '\033[0m'}", "unclear_backslash"),
    "comment after the last item": ('{"ids": [1, // and so forth\n]}', "unclear_comment"),
    "comment swallows a key": ('{"count": 1, // one "title": "a"\n}', "unclear_comment"),
    "closer lost mid-way": ('```\n{"where": {"year": 1, "count": 2}\n```', "unclear_closer"),
    "closer lost two levels down": (
        '```\n{"where": {"at": {"x": 1, "count": 2}}\n```',
        "unclear_closer",
    ),
    "closers lost in a list": ('```\n{"rows": [{"x": 1, "count": 2}\n```', "unclear_closer"),
    "misnamed after a draft": ('I could send {"count": 1}\n```\n{"n": 2}\n```', "competing_values"),
    "broken correction": ('{"count": 1}\nFinal:\n```\n{count": 2}\n```', "competing_values"),
    "correction without braces": ('{"count": 1} Oops.\n```\n"count": 2\n```', "competing_values"),
    "correction cut off": ('{"count": 1}\n**Correction:**\n```json\n', "competing_values"),
    "whole call after a template": (
        r'Like {"count": 0}, so {"name": "note", "arguments": "{\"count\": 2}"}',
        "competing_values",
    ),
    "correction in words": ('{"count": 1}\nWait, I meant count = 2.', "competing_values"),
    "member without braces": ('count: 2, where: {"title": "a"}', "broken_outer"),
    "draft in a terminal": ('Thinking...\n{"count": 1}\n...done thinking.\nWhich?', "no_json"),
    "keyword argument": ('note(title="a", where={"count": 1})', "broken_outer"),
    "member of YAML": ('title: a\nwhere: {"count": 1}', "broken_outer"),
    "tagged argument": ('<parameter name="where">{"count": 1}</parameter>', "broken_outer"),
    "escaped apostrophe in code": (r"""{"title": "s = 'it\'s';"}""", "unclear_backslash"),
    "folder or hex": (r"{'title': 'bin\x64'}", "unclear_backslash"),
    "path, then a line": (r'{"title": "C:\\work\nis it \& more"}', "unclear_backslash"),
    "two quotes lost": ('{"rows": [{"a": "x, "n: 1}, {"a": "y"}]}', "unclear_quote"),
    "draft between tokens": ('<|START_THINKING|>{"count": 1}<|END_THINKING|>', "no_json"),
    "draft without tokens": ('analysisTry {"count": 1}.assistantfinalNo.', "no_json"),
    "draft in a fence": ('```thinking\n{"count": 1}\n```', "no_json"),
    "infinity": ('{"count": -Infinity}', "not_finite"),
    "long number": ('{"count": ' + "1" * 5000 + "}", "long_number"),
    "deep": ('{"a":' * 300, "deep_nesting"),
    "many values": ('{"count": 1}' * 1001, "too_many_values"),
}


@pytest.mark.parametrize(("raw", "rule"), CASES.values(), ids=list(CASES))
def test_refuses(raw, rule):
    error = argguard.check(raw, NOTE).error

    assert (error.code, error.problems[0].code) == (RULES[rule][0], rule)
    assert error.problems[0].line >= 1


ARRAYS = {
    "citation": "As shown in [1].",
    "list of citations": "As shown in [1, 2] and elsewhere.",
    "subscript": "x = rows[0]",
    "correction in a sentence": "[1, 2]\nNo, use [3, 4] instead.",
    "one number picked": "Candidates: [3, 7]. I pick: [7]",
    "none picked": "Candidates: [3, 7]. Final answer: []",
    "corrected to one number": "```\n[1, 2]\n```\nCorrection: it should be [3] instead.",
    "empty answer": "Example:\n[1, 2]\nNothing matched, so the answer is []",
    "broken answer": "Example: [1, 2]\nAnswer: [b, c]",
    "closed early": "[1, 2], 3]",
    "opened late": "1, 2, [3, 4]]",
    "multiplied": "[1, 2] * 3",
    "fenced number that may be cut": "```json\n12",
}


@pytest.mark.parametrize("raw", ARRAYS.values(), ids=list(ARRAYS))
@pytest.mark.parametrize("target", [array("integer"), None], ids=["array", "any"])
def test_refuses_what_only_resembles_a_value(raw, target):
    assert not argguard.check(raw, target).ok


NOT_MEANT = {
    "form feed": (r'{"title": "\frac{1}{2}"}', "ambiguous", "/title"),
    "backspace": (r'{"tags": ["a", "\bfox"]}', "ambiguous", "/tags/1"),
    "tab": (r'{"title": "2 \times 3"}', "ambiguous", "/title"),
    "drive": (r'{"title": "C:\temp"}', "ambiguous", "/title"),
    "later folder": (r'{"title": "C:\\Users\notes.txt"}', "ambiguous", "/title"),
    "negation": (r'{"title": "\neg p"}', "ambiguous", "/title"),
    "folder here": (r'{"title": ".\node_modules"}', "ambiguous", "/title"),
    "folder at home": (r'{"title": "~\repos"}', "ambiguous", "/title"),
    "drive in a command": (r'{"title": "rmdir /s C:\temp"}', "ambiguous", "/title"),
    "drive and line break": (r'{"title": "cd D:\new"}', "ambiguous", "/title"),
    "carriage return": (r'{"title": "x \rightarrow y"}', "ambiguous", "/title"),
    "line break": (r'{"title": "\nabla f"}', "ambiguous", "/title"),
    "boundary at a group": (r'{"title": "\b(cat|dog)\b"}', "ambiguous", "/title"),
    "any folder with r": (r'{"title": "rmdir /s D:\renders"}', "ambiguous", "/title"),
    "relative path": (r'{"title": "..\tests\run.py"}', "ambiguous", "/title"),
    "file in a folder": (r'{"title": "docs\readme.md"}', "ambiguous", "/title"),
    "file in two folders": (r'{"title": "src\tests\new.py"}', "ambiguous", "/title"),
    "share": (r'{"title": "\\files\reports"}', "ambiguous", "/title"),
    "variable path": (r'{"title": "%APPDATA%\npm"}', "ambiguous", "/title"),
    "not equal": (r'{"title": "$x \neq y$"}', "ambiguous", "/title"),
    "maps to": (r'{"title": "$a \to b$"}', "ambiguous", "/title"),
    "other case": ('{"where": {"Region": "x"}}', "invalid", "/where/Region"),
    "wrapper": ('{"input": {"count": 1}}', "invalid", "/input"),
    "wrapper of text": (r'{"input": "{\"count\": 1}"}', "invalid", "/input"),
    "whole call": ('{"name": "note", "arguments": {"count": 1}}', "invalid", "/arguments"),
}


@pytest.mark.parametrize(("raw", "code", "path"), NOT_MEANT.values(), ids=list(NOT_MEANT))
def test_valid_json_that_is_almost_never_meant(raw, code, path):
    error = argguard.check(raw, NOTE).error

    assert (error.code, error.problems[0].path) == (code, path)
    assert argguard.check(raw, NOTE, repair="off").ok


@pytest.mark.parametrize(
    "title",
    [
        "Q:\nWhy",
        "Makefile\nsetup.py",
        "old.py\tnew.py",
        "M\tapp.py",
        "version\tv1.2",
        "Plan C:\nnew roof",
        "Option A:\temail",
        "C:\\logs\n",
        "C:\\a is gone\nretry later",
    ],
)
def test_line_breaks_and_tabs_near_a_drive_letter_that_are_meant(title):
    assert argguard.parse(json.dumps({"title": title}), NOTE) == {"title": title}


def test_repair_keeps_the_spelling_that_shows_a_control_was_meant():
    raw = r'{"title": "\u000aabla", "count": "1"}'

    assert argguard.parse(argguard.repair(raw, NOTE, coerce=True), NOTE)["title"] == "\nabla"
