import json

import pytest

import argguard
from tests.support.case_files import same
from tests.support.schemas import array, obj


def problems(raw, schema, **options):
    error = argguard.check(raw, schema, **options).error
    return [(problem.path, problem.code) for problem in error.problems] if error else []


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        ("^abc$", "abc\n", False),
        (r"^\d$", "٣", False),
        (r"^\p{L}$", "é", True),
        (r"^(?=a)abc$", "abc\n", False),
        (r"^(?!x)\d$", "٣", False),
        (r"^(?!x)[\w-]+$", "é", False),
        (r"^(?!x)[^\D]\p{L}$", "1é", True),
        (r"^(?<q>a)\k<q>$", "aa", True),
    ],
)
def test_patterns_have_ecma_meaning(pattern, text, matches):
    assert argguard.check(json.dumps(text), {"pattern": pattern}).ok is matches
    keyed = {"patternProperties": {pattern: True}, "additionalProperties": False}
    assert argguard.check({text: 1}, keyed).ok is matches


SLOW = {"pattern": r"^(?=a)(a|aa)+\1$"}


@pytest.mark.parametrize("schema", [SLOW, {"not": SLOW}])
def test_a_pattern_that_times_out_refuses(schema):
    guard = argguard.Guard(array(schema))

    assert guard.check(["a" * 80 + "!"] * 50).error.code == "limit"
    assert guard.check([]).ok


def test_a_reference_never_reads_a_file(tmp_path):
    (file := tmp_path / "other.json").write_text("true")

    with pytest.raises(ValueError, match="invalid JSON Schema"):
        argguard.Guard({"$ref": file.as_uri()})


@pytest.mark.parametrize("draft", ["draft-04", "draft-07"])
def test_only_the_listed_formats_are_asserted(draft):
    def ok(name, **options):
        schema = {"$schema": f"http://json-schema.org/{draft}/schema#", "format": name}
        return argguard.check('"no way!"', schema, **options).ok

    asserted = ["date-time", "date", "time", "uuid", "email", "uri", "ipv4", "ipv6"]
    assert not any(map(ok, asserted))
    assert all(ok(name, formats=False) for name in asserted)
    assert all(map(ok, ["hostname", "duration", "json-pointer", "made-up"]))


COMPOSED = {
    "$defs": {"base": obj(a="integer")},
    "allOf": [{"$ref": "#/$defs/base"}, obj(b=obj(c="integer"), free={"type": "object"})],
}
OPEN = obj(a="integer") | {"additionalProperties": True}
UNION = {"anyOf": [obj("a", a="integer"), obj("b", b="integer")]}
CLOSING = {
    "nested": (obj(a=array(obj(b="integer"))), {"a": [{"b": 1, "z": 1}]}, ["/a/0/z"]),
    "explicitly open": (OPEN, {"z": 1}, []),
    "no properties": ({"type": "object"}, {"z": 1}, []),
    "no parameters": (obj(), {"z": 1}, ["/z"]),
    "composed": (COMPOSED, {"a": 1, "b": {"c": 1}, "free": {"z": 1}}, []),
    "composed, unknown": (COMPOSED, {"a": 1, "z": 1, "b": {"y": 1}}, ["/z", "/b/y"]),
    "across branches": (UNION, {"a": 1, "b": 2}, ["/b"]),
    "conditional": (
        obj(a="integer") | {"if": obj("a"), "then": obj(b="integer")},
        {"a": 1, "b": 1},
        [],
    ),
}


@pytest.mark.parametrize(("schema", "data", "unknown"), CLOSING.values(), ids=list(CLOSING))
def test_closed_refuses_unknown_keys(schema, data, unknown):
    assert problems(data, schema, extra="closed") == [(path, "unknown_key") for path in unknown]
    assert problems(data, schema) == []


def test_ignore_drops_unknown_keys_as_a_lossy_repair():
    raw = '{"a": [{"b": 1, "z": 1}]}'
    result = argguard.check(raw, obj(a=array(obj(b="integer"))), extra="ignore")

    assert result.value == {"a": [{"b": 1}]}
    assert [tuple(repair) for repair in result.repairs] == [("dropped_key", raw.index('"z"'), True)]


@pytest.mark.parametrize("raw", ['{"dryRun": true}', '{"input": {"dry_run": true}}'])
def test_ignore_does_not_drop_what_was_meant(raw):
    assert not argguard.check(raw, obj(dry_run="boolean"), extra="ignore").ok


TREE = {
    "anyOf": [obj("a", a={"$ref": "#"}), obj("a", a={"$ref": "#"}, b="string"), {"type": "null"}]
}


def test_a_deep_failure_in_a_recursive_union_is_found():
    assert problems('{"a":' * 40 + "1" + "}" * 40, TREE) == [("/a" * 40, "type")]


def test_a_union_reports_the_branch_that_was_meant():
    def tagged(tag, **fields):
        return obj("kind", kind={"const": tag}, **fields)

    pets = {"oneOf": [tagged("cat", lives={"maximum": 9}), tagged("dog"), {"type": "null"}]}

    assert problems({"kind": "cat", "lives": 10}, pets) == [("/lives", "maximum")]
    assert problems({"kind": "eel"}, pets) == [("/kind", "enum")]
    assert problems("1", pets) == [("", "type")]


def test_multiple_of_is_decimal():
    guard = argguard.Guard({"multipleOf": 0.01})

    assert all(guard.check(f"{cents / 100:.2f}").ok for cents in range(1, 2000))
    assert problems("0.015", {"multipleOf": 0.01}) == [("", "multipleOf")]


NUMBER_OR_ALL = {"anyOf": [{"type": "integer"}, {"enum": ["all"]}]}
COERCED = {
    "integer": ({"type": "integer"}, "5", 5),
    "whole float": ({"type": "integer"}, "5.0", 5),
    "number": ({"type": "number"}, "-1.5", -1.5),
    "boolean": ({"type": "boolean"}, "False", False),
    "beside an enum": (NUMBER_OR_ALL, "5", 5),
    "enum case": (NUMBER_OR_ALL, "ALL", "all"),
    "numeric enum": ({"enum": [1, 2]}, "2", 2),
    "text stays text": ({"type": ["string", "integer"]}, "5", "5"),
    "nested text": (array(obj(n="integer")), '[{"n": "5"}]', [{"n": 5}]),
    "through a reference": ({"$ref": "#/$defs/n"}, "5", 5),
    "tuple": ({"prefixItems": [{"type": "string"}, {"type": "integer"}]}, ["1", "2"], ["1", 2]),
    "map": ({"additionalProperties": {"type": "integer"}}, {"k": "1"}, {"k": 1}),
}


def around(schema):
    return obj(v=schema, also="integer") | {"$defs": {"n": {"type": "integer"}}}


@pytest.mark.parametrize(("schema", "sent", "value"), COERCED.values(), ids=list(COERCED))
def test_coerces(schema, sent, value):
    parsed = argguard.parse({"v": sent, "also": "1"}, around(schema), coerce=True)

    assert same(parsed, {"v": value, "also": 1})


NOT_COERCED = {
    "fraction": ({"type": "integer"}, 2.7),
    "fraction as text": ({"type": "integer"}, "2.7"),
    "true": ({"type": "integer"}, True),
    "one": ({"type": "boolean"}, "1"),
    "zeros": ({"type": "integer"}, "007"),
    "other digits": ({"type": "integer"}, "٣"),
    "too many digits": ({"type": "number"}, "0.12345678901234567890123"),
    "overflow": ({"type": "number"}, "1e999"),
    "overflow inside": (array("number"), "[1e-999]"),
    "repeated key inside": ({"type": "object"}, '{"a": 1, "a": 2}'),
    "prose around": (array("integer"), "[1] and more"),
    "another unit": ({"enum": ["mPa", "kPa"]}, "MPa"),
    "items as tags": (array("string"), "<item>a</item>"),
    "two enum words": ({"enum": ["Mbit", "MBit"]}, "mbit"),
}


@pytest.mark.parametrize(("schema", "sent"), NOT_COERCED.values(), ids=list(NOT_COERCED))
def test_does_not_coerce(schema, sent):
    assert [path for path, _ in problems({"v": sent}, around(schema), coerce=True)] == ["/v"]


def test_coerce_unwraps_unless_the_key_has_a_meaning():
    schema = obj(status="string", limit="integer")
    raw = '{"input": {"limit": "5"}}'
    result = argguard.check(raw, schema, coerce=True)

    assert result.value == {"limit": 5}
    assert [repair[:2] for repair in result.repairs] == [("unwrapped", 1), ("coerced_scalar", 20)]
    for key, is_unwrapped in {"tool_input": True, "exclude": False, "dry_run": False}.items():
        assert argguard.check({key: {"status": "paid"}}, schema, coerce=True).ok is is_unwrapped
    titled = schema | {"title": "FindOrders"}
    assert argguard.check({"find_orders": {"status": "paid"}}, titled, coerce=True).ok
