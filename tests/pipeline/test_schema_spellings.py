import json

import pytest
from google.genai import types

import argguard

PET = {"type": "object", "properties": {"age": {"type": "integer", "nullable": True}}}
GEMINI = types.Schema(
    type="ARRAY", max_items=1, items=types.Schema(any_of=[types.Schema(type="STRING")])
)
# A schema, a value that it takes, and one that it refuses.
SPELLINGS = {
    "nullable": ({"type": "string", "nullable": True}, None, 1),
    "not nullable": ({"type": "string", "nullable": False}, "a", None),
    "nullable enum": ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
    "nullable reference": (
        {
            "$ref": "#/components/schemas/Pet",
            "nullable": True,
            "components": {"schemas": {"Pet": PET}},
        },
        None,
        {"age": "1"},
    ),
    "nullable in components": (
        {"$ref": "#/components/schemas/Pet", "components": {"schemas": {"Pet": PET}}},
        {"age": None},
        None,
    ),
    "a key named nullable": (
        {"properties": {"nullable": {"type": "boolean"}}},
        {},
        {"nullable": 1},
    ),
    "data is left alone": ({"const": {"type": "STRING"}}, {"type": "STRING"}, {"type": "string"}),
    "exclusive minimum": ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
    "inclusive maximum": ({"maximum": 0, "exclusiveMaximum": False}, 0, 1),
    "tuple": ({"items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", "b"]),
    "required property": ({"properties": {"a": {"required": True}}}, {"a": 1}, {}),
    "OpenAPI 3.1": (
        {"$schema": "https://spec.openapis.org/oas/3.1/dialect/base", "type": "integer"},
        1,
        "1",
    ),
    "upper case": ({"type": "OBJECT", "properties": {"a": {"type": "NUMBER"}}}, {}, {"a": "1"}),
    "any type": ({"type": "array", "items": {"type": "any"}}, [1], 1),
    "count as text": ({"type": "ARRAY", "maxItems": "1"}, [1], [1, 2]),
    "integer choices as text": ({"type": "INTEGER", "enum": ["101"]}, 101, 102),
    "snake case count": (GEMINI.model_dump(exclude_none=True), ["a"], ["a", "b"]),
    "snake case union": (GEMINI.model_dump(exclude_none=True), ["a"], [1]),
    "ref and defs": ({"ref": "#/defs/N", "defs": {"N": {"type": "INTEGER"}}}, 1, "1"),
}


@pytest.mark.parametrize(("schema", "good", "bad"), SPELLINGS.values(), ids=list(SPELLINGS))
def test_means_what_its_author_meant(schema, good, bad):
    guard = argguard.Guard(schema)

    assert guard.parse(json.dumps(good)) == good
    assert guard.check(json.dumps(bad)).error.code == "invalid"
