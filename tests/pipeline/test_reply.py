"""Which value of a reply is its answer: reasoning, possible drafts, and brackets of the prose."""

import json

import pytest

import argguard
from tests.support.case_files import own_cases
from tests.support.schemas import NOTE, array
from tests.support.scoring import verdict, with_argguard

DRAFT, ANSWER = '{"count": 2}', '{"count": 1}'
HARMONY_FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
# Those of the inference servers, and then spellings that only the family can know.
MARKERS = [
    ("<思考>", "</思考>"),
    ("<think>", "</think>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", HARMONY_FINAL),
    ("<|channel|> analysis<|message|> ", "<|end|><|start|> assistant<|channel|> final<|message|>"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
    ("<think>\n", "\n</think>\n<answer>\n"),
    ("<mm:think>", "</mm:think>"),
    ("<ifm|think_fast>", "</ifm|think_fast>"),
    ("<think:3fa90b1c>", "</think:3fa90b1c>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
    ("<|message_model|><|content_thinking|>", "<|end_message|><|message_model|><|content_text|>"),
    (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
    ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n"),
    ("<ctrl1>", "<ctrl2>"),
    ("<my_Scratchpad>", "</my_scratchpad>"),
    ("⟦deep-thought⟧", "⟦/deep-thought⟧"),
    ("(think)", "(/think)"),
    ("{{reasoning}}", "{{/reasoning}}"),
]
ONLY_WITH_OPENER = [
    ("Here is my thought process:", "Here is my response:"),
    ("```think\n", "\n```"),
]


@pytest.mark.parametrize(("opener", "closer"), MARKERS + ONLY_WITH_OPENER)
def test_a_draft_in_reasoning_is_never_the_answer(opener, closer):
    assert argguard.parse(f"{opener}Try {DRAFT}.{closer}{ANSWER}", NOTE) == {"count": 1}
    for raw in (f"{opener}{DRAFT}{closer}Which?", f"{opener}Try {DRAFT}"):
        assert argguard.check(raw, NOTE).error.code == "no_json"


@pytest.mark.parametrize(("opener", "closer"), MARKERS)
def test_the_opener_may_be_in_the_prompt(opener, closer):
    assert argguard.parse(f"Try {DRAFT}.{closer}{ANSWER}", NOTE) == {"count": 1}


REFUSED = {
    "unknown element": (f"<plan>Try {DRAFT}</plan> Which?", "possible_draft"),
    "unknown tokens": (f"<|a1|>Try {DRAFT}<|b2|>Which?", "possible_draft"),
    "unpaired tags": (f"<ctrl7>Try {DRAFT}<ctrl8>Which?", "possible_draft"),
    "opener in the prompt": (f"Try {DRAFT}\n</plan>\nWhich?", "possible_draft"),
    "Granite's heading alone": (f"Try {DRAFT}. Here is my response: none.", "possible_draft"),
    "quoted result": (f"<tool_response>Got {DRAFT}</tool_response> Hm.", "possible_draft"),
    "draft and answer": (f"<plan>Try {DRAFT}</plan>{ANSWER}", "competing_values"),
    "corrected in words": (f"{ANSWER}\nCorrection: it should be six.", "retracted"),
    "taken back": (f"{ANSWER} Sorry, I meant six.", "retracted"),
    "corrected in German": (f"{ANSWER}\nKorrektur: sechs.", "retracted"),
    "corrected in Chinese": (f"{ANSWER}\n更正：是六。", "retracted"),
    "said to be another": (f"{ANSWER}\nWait, the count should be six.", "retracted"),
    "made another": (f"{ANSWER}\nActually, make that 6.", "retracted"),
    "slip admitted": (f"{ANSWER}\nOops, there are six.", "retracted"),
    "mistake admitted": (f"{ANSWER} Sorry, my mistake: six.", "retracted"),
    "key restated in words": (f"{ANSWER}\n\nNote: count should be 6.", "competing_values"),
    "key restated in bold": (f"{ANSWER}\n**count**: 6", "competing_values"),
    "key and colon in bold": (f"{ANSWER}\n**count:** 6", "competing_values"),
    "key restated": (f'{ANSWER}\nAlso gilt "count": 6.', "competing_values"),
    "key restated before": (f"So `count`: 6.\n{ANSWER}", "competing_values"),
    "list restated": ('{"tags": ["a"]}\nOder tags = ["b"], ja.', "competing_values"),
    "template": ('Answer like this: {"title": "___", "body": "___"}', "placeholder"),
    "subscript": (r"The sum $\sum_{count=1}^n$ is 55.", "no_json"),
    "argument of a command": (r"So \boxed{count: 5} it is.", "no_json"),
    "JSON without its opener": ('"a": 1, {"count": 1}', "broken_outer"),
    "in a broken list": ('["a" b, {"count": 1}]', "unclear_quote"),
    "broken list alone": ("[1 2 x]", "digit_groups"),
}


@pytest.mark.parametrize(("raw", "rule"), REFUSED.values(), ids=list(REFUSED))
def test_refused(raw, rule):
    assert argguard.check(raw, NOTE).error.problems[0].code == rule


AROUND = {
    "frame of any name": "Here: <zork>§</zork> Done.",
    "known frame with words": "<final_answer>It is §</final_answer> Done.",
    "lone tags": "A List<T> in a <div> is §. And </p1> closes it.",
    "nothing after the element": "<zork>It is §</zork>",
    "end of turn": "It is §<|im_end|>\nMore.",
    "in a call's markup": "<tool_call>Sending §</tool_call> Done.",
    "one label": "It is §\n[NOTE] More.",
    "reasoning in passing": "My answer (reasoning) is §",
    "display maths": "\\[\n2x + 1 = 5\n\\]\n§",
    "interval": "For x in $[0, 2\\pi)$:\n§",
    "interval afterwards": "§\nSo x is in (0, 1].",
    "sum": "With\n[3*4, 2 +\n1] we get §",
    "fraction after a cue": "§\nThe final answer is \\(\\frac{1 + \\sqrt{5}}{2}\\).",
    "list after a cue": "§\nThe answer is [1, 2].",
    "numbers on their own line": "§\n[1, 2]",
    "brace left open": "Here it is {as asked:\n```\n§\n```",
    "broken dict in a sentence": "Given `f({1: 'a', 1: 'b'})`, send §",
    "dicts in a sentence": "We call `f({'a': 9}, {'b': 5})`, and get `{'a': 9}`.\n```\n§\n```",
    "braces in a sentence": 'The input is "{{{{}}}}", so §',
    "same value restated": '§\nI set "count": "1" there.',
    "same value in bold": "§\n- **count**: 1, as there is one.",
    "remark that corrects nothing": "§\nActually, this is usual. It should be enough.",
    "same value in words": "§\nThe count should be 1 here.",
    "slip admitted before": "Oops, my mistake.\n§\nThat is all.",
    "working before": "First count = 2, then one less.\n§",
    "key inside a word": "§\nThe discount = 5 stays.",
    "template restated": 'Fill in "count": "___".\n§',
    "fence in a fence": "````md\nSend:\n```json\n§\n```\n````",
}


@pytest.mark.parametrize("raw", AROUND.values(), ids=list(AROUND))
def test_recovered(raw):
    assert argguard.parse(raw.replace("§", ANSWER), NOTE) == {"count": 1}


def test_an_enum_word_in_brackets_is_no_marker():
    assert argguard.parse("[IN_PROGRESS]", array({"enum": ["IN_PROGRESS"]})) == ["IN_PROGRESS"]


CLOSE_CALLS = {
    "closer, then more JSON": (
        '[{"title": "say "hi""}, {"title": "b"}]',
        [{"title": 'say "hi"'}, {"title": "b"}],
    ),
    "apostrophe in a comment": ("{'a': 'b ', # the user's choice\n'c': 1}", {"a": "b ", "c": 1}),
    "undeclared key beside inner quotes": ('{"a":1 "b c": "a "b" c"}', {"a": 1, "b c": 'a "b" c'}),
    "quoted brace in a comment": ('{"a": 2, // not "}"\n"c": 1}', {"a": 2, "c": 1}),
    "subscript": ('Use rows["a"] for it:\n["b"]', ["b"]),
    "fence of reasoning": ('```thinking\n{"a": 1}\n```\n{"a": 2}', {"a": 2}),
    "words in a call's tags": ('<tool_call>Here: {"a": 1}</tool_call> Done.', {"a": 1}),
}


@pytest.mark.parametrize(("raw", "meant"), CLOSE_CALLS.values(), ids=list(CLOSE_CALLS))
def test_what_only_looks_like_a_second_reading(raw, meant):
    assert argguard.parse(raw) == meant


SECOND_READINGS = {
    "quote at the end of a line": ('{"title": "say "hi" to ("\nall") x"}', "unclear_quote"),
    "operator": ('{"title": [1] * 3}', "expression"),
    "bare key in a comment": ('{"title": "a" // one, body: 2\n}', "unclear_comment"),
    "answer in a list": ('Take [{"title": "a"}].', "type"),
    "draft after a number": ('<plan>1. Try {"title": "a"}</plan> 2. Ask.', "possible_draft"),
    "one word": ("12abc", "number_suffix"),
}


@pytest.mark.parametrize(("raw", "rule"), SECOND_READINGS.values(), ids=list(SECOND_READINGS))
def test_a_second_reading_is_named(raw, rule):
    assert [problem.code for problem in argguard.check(raw, NOTE).error.problems] == [rule]


@pytest.mark.parametrize("tail", ["[1,2,3]", "\n[1, 2]"])
def test_a_list_that_is_dropped_after_the_answer_is_reported(tail):
    result = argguard.check(ANSWER + tail, NOTE)

    assert (result.value, [repair.kind for repair in result.repairs]) == ({"count": 1}, ["prose"])


NOT_CUT_OFF = {
    "brace for a bracket": ('{"tags": ["a", "b"}', "expected_comma"),
    "bracket for a brace": ('{"title": "a"]', "expected_comma"),
    "in a fence": ('```json\n{"tags": ["a", "b"}\n```', "expected_comma"),
    "curly end": ('{"title": "a”}', "curly_end"),
}


@pytest.mark.parametrize(("raw", "rule"), NOT_CUT_OFF.values(), ids=list(NOT_CUT_OFF))
def test_a_wrong_closer_or_quote_is_not_called_a_cut(raw, rule):
    error = argguard.check(raw, NOTE).error

    assert (error.code, error.problems[0].code) == ("syntax", rule)


@pytest.mark.parametrize(
    "case", [case for case in own_cases("framing") if "schema" in case], ids=lambda case: case["id"]
)
def test_framing_cases(case):
    assert verdict(case, with_argguard) == "right"


@pytest.mark.parametrize(
    ("value", "words", "agrees"),
    [
        ("10:30", "10:30, as asked", True),
        ("10:30", "10:45", False),
        ("12 Main St", "12 Main St", True),
        ("1.2.3", "1.2.34", False),
        ("O'Neil", "'O'Neil'", True),
        (1840.5, "1,840.50", True),
        (1, "1,200", False),
        (0.9, "90 %", True),
        (7, "1–10", True),
        (7, "1 to 10", True),
        (7, "3 of 10", False),
        (False, "true if it is late", True),
        (False, "true, as it is late", False),
    ],
)
def test_words_that_explain_a_key_are_held_against_its_whole_value(value, words, agrees):
    raw = f"{json.dumps({'x': value})}\n\n- **x**: {words}"

    result = argguard.check(raw, {"type": "object", "properties": {"x": {}}})

    assert result.value == ({"x": value} if agrees else None)
