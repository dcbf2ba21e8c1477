"""Each row: a target, what was sent, and the value with its repair, or None for a refusal."""

import pytest

import argguard
from tests.support.schemas import NOTE, array, obj

EDITS = obj("edits", edits=array(obj(old="string")))
NULLABLE = obj(n={"type": ["integer", "null"]}, text={"type": ["string", "null"]})
TWO_LISTS = obj(keep=array("string"), delete=array("string"))
ALIKE = obj(user_id="integer", userId="integer") | {"additionalProperties": False}
TEXT_OR_LIST = obj(v={"type": ["string", "array"]})

CASES = {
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
