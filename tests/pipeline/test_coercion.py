"""Each row: a target, what was sent, and the value with its repair, or None for a refusal."""

from datetime import date, datetime

import pytest

import argguard
from tests.support.schemas import NOTE, array, obj

EDITS = obj("edits", edits=array(obj(old="string")))
NULLABLE = obj(n={"type": ["integer", "null"]}, text={"type": ["string", "null"]})
TWO_LISTS = obj(keep=array("string"), delete=array("string"))
ALIKE = obj(user_id="integer", userId="integer") | {"additionalProperties": False}
TEXT_OR_LIST = obj(v={"type": ["string", "array"]})
DAY = obj(on={"type": "string", "format": "date"})
BOOK = obj("city", city="string") | {"title": "book"}
OSLO = {"city": "Oslo"}

CASES = {
    "midnight": (DAY, '{"on": "2031-01-05T00:00:00Z"}', {"on": "2031-01-05"}, "coerced_date"),
    "a second later": (DAY, '{"on": "2031-01-05T00:00:01"}', None, None),
    "a list of one": (BOOK, '[{"city": "Oslo"}]', OSLO, "unwrapped_item"),
    "a list of two": (BOOK, '[{"city": "Oslo"}, {"city": "Rome"}]', None, None),
    "a list of the whole": (EDITS, '[{"edits": []}]', {"edits": []}, "unwrapped_item"),
    "neutral words": (BOOK, '{"json_output": {"city": "Oslo"}}', OSLO, "unwrapped"),
    "a telling word": (BOOK, '{"example_json": {"city": "Oslo"}}', None, None),
    "its own call": (BOOK, '{"name": "book", "arguments": {"city": "Oslo"}}', OSLO, "unwrapped"),
    "another call": (BOOK, '{"name": "cancel", "arguments": {"city": "Oslo"}}', None, None),
    "a call with more": (BOOK, '{"name": "book", "input": {"city": "A"}, "dry": 1}', None, None),
    "null for an optional key": (NOTE, '{"where": {"year": null}}', {"where": {}}, "dropped_null"),
    "null for a required key": (EDITS, '{"edits": null}', None, None),
    "null as text": (NULLABLE, '{"n": "null"}', {"n": None}, "coerced_scalar"),
    "null where text fits": (NULLABLE, '{"text": "null"}', {"text": "null"}, None),
    "one item": (NOTE, '{"tags": "oak"}', {"tags": ["oak"]}, "wrapped_item"),
    "one number": (NOTE, '{"ids": 5}', {"ids": [5]}, "wrapped_item"),
    "one object": (EDITS, '{"edits": {"old": "a"}}', {"edits": [{"old": "a"}]}, "wrapped_item"),
    "an object that is no item": (EDITS, '{"edits": {"item": {"old": "a"}}}', None, None),
    "several items": (NOTE, '{"tags": "oak, elm"}', None, None),
    "no item": (NOTE, '{"tags": ""}', None, None),
    "None for a list": (NOTE, '{"tags": "None"}', None, None),
    "broken list": (NOTE, '{"tags": "[oak"}', None, None),
    "bare list": (EDITS, '[{"old": "a"}]', {"edits": [{"old": "a"}]}, "wrapped_list"),
    "bare list for either key": (TWO_LISTS, '["a"]', None, None),
    "other case": (NOTE, '{"TITLE": "a"}', {"title": "a"}, "renamed_key"),
    "two keys sent": (NOTE, '{"TITLE": "a", "Title": "b"}', None, None),
    "two keys declared": (ALIKE, '{"user-id": 4}', None, None),
    "a sign in the key": (NOTE, '{"!title": "a"}', None, None),
    "integer for a string": (NOTE, '{"title": 1984}', {"title": "1984"}, "coerced_scalar"),
    "boolean for a string": (NOTE, '{"title": true}', None, None),
    "fraction for a string": (NOTE, '{"title": 1.10}', None, None),
    "minus zero for a string": (NOTE, '{"title": -0}', None, None),
    "digits or a list of one": (TEXT_OR_LIST, '{"v": 5}', None, None),
}


@pytest.mark.parametrize(("target", "raw", "value", "kind"), CASES.values(), ids=list(CASES))
def test_coerces(target, raw, value, kind):
    result = argguard.check(raw, target, coerce=True)

    assert result.value == value
    if kind:
        assert [repair.kind for repair in result.repairs] == [kind]
        assert not argguard.check(raw, target).ok


def test_null_is_no_arguments_only_for_a_tool_without_parameters():
    assert argguard.parse("null", obj()) == {}
    assert not argguard.check("null", NOTE).ok
    assert not argguard.check("null", dict[str, int]).ok


def test_a_flat_list_may_be_one_row_or_several():
    assert not argguard.check("[59.9, 10.7]", array(array("number")), coerce=True).ok


@pytest.mark.parametrize(
    ("target", "sent", "value"),
    [
        (EDITS, {"edits": '{"old": "a"}'}, {"edits": [{"old": "a"}]}),
        (NOTE, {"ids": "5"}, {"ids": [5]}),
        (NOTE, {"ids": "5, 6"}, None),
        (NOTE, {"ids": "null"}, None),
        (date, '"2031-01-05 00:00"', date(2031, 1, 5)),
        (list[date | datetime], ["2031-01-05T00:00:00"], [datetime(2031, 1, 5)]),
    ],
)
def test_conversions_combine(target, sent, value):
    assert argguard.check(sent, target, coerce=True).value == value


@pytest.mark.parametrize("options", [{}, {"extra": "ignore"}, {"coerce": True}], ids=str)
def test_a_wrapper_is_refused_at_any_depth(options):
    target = obj(filter=obj(status="string", owner="string"))
    error = argguard.check('{"filter": {"filter": {"status": "open"}}}', target, **options).error

    assert [(p.path, p.code) for p in error.problems] == [("/filter/filter", "unknown_key")]
