import copy
import datetime as dt
import json
from decimal import Decimal
from typing import Annotated, Any, Literal

import jsonschema_rs
import pytest
from agents.strict_schema import ensure_strict_json_schema
from anthropic import transform_schema
from google.genai.types import GenerateContentConfig
from openai.lib._pydantic import _ensure_strict_json_schema
from pydantic import BaseModel, Field, create_model

import argguard
from argguard._pipeline.schema.nodes import subschemas
from argguard._providers.schemas.subsets import as_object


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(9, gt=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    good: Literal[True]


class Home(BaseModel):
    """A household."""

    name: str = Field(pattern="^[A-Z]", max_length=20)
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    guest: Cat = Field(description="Visits on Sundays.")
    place: tuple[float, str]
    tags: set[str] = Field(min_length=2)
    rent: Decimal
    since: dt.date | None = None
    size: Literal["s", "m", None] = "s"


class Tree(BaseModel):
    children: list["Tree"] = []


class Chain(BaseModel):
    next: "Chain | None"


CAT = {"kind": "cat", "lives": 3}
HOME = {"name": "A", "pet": CAT, "guest": CAT, "place": [1.5, "n"], "tags": ["a", "b"]}
COMBINED = {
    "definitions": {"base": {"properties": {"a": {"type": "integer"}}, "required": ["a"]}},
    "allOf": [{"$ref": "#/definitions/base"}, {"properties": {"b": {"enum": [1, 2]}}}],
    "anyOf": [{"required": ["a"]}, {"required": ["b"]}],
    "not": {"required": ["c"]},
}
TARGETS = {
    "model": (Home, {**HOME, "rent": "1.5", "since": None, "size": None}),
    "combined": (COMBINED, {"a": 1, "b": 2}),
    "no parameters": ({"type": "object", "properties": {}}, {}),
}
each_target = pytest.mark.parametrize(("target", "value"), TARGETS.values(), ids=list(TARGETS))


@each_target
@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
def test_the_subset_takes_a_valid_answer(target, value, provider):
    guard = argguard.Guard(target)
    schema = guard.schema_for(provider)

    assert guard.check(value).ok
    assert jsonschema_rs.is_valid(schema, value)
    assert not jsonschema_rs.is_valid(schema, {**value, "other": 1})


@pytest.mark.parametrize("target", [Home, COMBINED, Tree, Chain])
def test_openais_own_rules_change_nothing(target):
    schema = argguard.Guard(target).schema_for("openai")
    theirs = copy.deepcopy(schema)

    assert _ensure_strict_json_schema(theirs, path=(), root=theirs) == schema
    assert ensure_strict_json_schema(copy.deepcopy(schema)) == schema
    assert "(?!" not in json.dumps([node.get("pattern") for _, node in subschemas(schema)])


@each_target
def test_anthropics_own_rules_change_nothing_but_patterns(target, value):
    schema = argguard.Guard(target).schema_for("anthropic")
    for _, node in subschemas(schema):
        node.pop("pattern", None)  # The API documents it, but the SDK moves it all the same.

    assert transform_schema(schema) == schema


@each_target
def test_gemini_gets_only_the_keywords_that_its_sdk_lists(target, value):
    listed = GenerateContentConfig.model_fields["response_json_schema"].description
    for _, node in subschemas(argguard.Guard(target).schema_for("gemini")):
        assert [keyword for keyword in node if f"`{keyword}`" not in listed] == []
        assert "$ref" not in node or len(node) == 1
        assert all(type(choice) in (str, int, float) for choice in node.get("enum", ()))


def test_a_constraint_that_the_provider_lacks_is_described_and_still_checked():
    guard = argguard.Guard(Cat)
    lives = guard.schema_for("anthropic")["properties"]["lives"]

    assert "maximum" not in lives
    assert '"maximum": 9' in lives["description"]
    assert not guard.check({"kind": "cat", "lives": 10}).ok


def with_field(annotation):
    return create_model("Holder", it=(annotation, ...))


UNSAYABLE = {
    "map": ("openai", with_field(dict[str, int]), "free keys.*/it"),
    "any": ("anthropic", with_field(list[Any]), "any type.*/it"),
    "list at the root": ("openai", list[Cat], "root"),
    "union at the root": ("openai", Cat | Dog, "root"),
    "recursion": ("anthropic", Tree, "recursion of Tree"),
    "required recursion": ("gemini", Chain, "recursion of Chain"),
    "many choices": ("openai", with_field(Literal[tuple(range(1001))]), "1000 enum values"),
    "many optional keys": (
        "anthropic",
        {"properties": {f"k{n}": {"type": "string"} for n in range(25)}},
        "24 optional keys",
    ),
    "unknown provider": ("mistral", Cat, "provider must be"),
}


@pytest.mark.parametrize(("provider", "target", "named"), UNSAYABLE.values(), ids=list(UNSAYABLE))
def test_what_cannot_be_said_is_named(provider, target, named):
    with pytest.raises(ValueError, match=named):
        argguard.Guard(target).schema_for(provider)


def test_gemini_takes_maps_and_optional_recursion():
    assert argguard.Guard(dict[str, int]).schema_for("gemini")["additionalProperties"] == {
        "type": "integer"
    }
    assert "Tree" in argguard.Guard(Tree).schema_for("gemini")["$defs"]


@pytest.mark.parametrize("provider", ["openai", None])
@pytest.mark.parametrize(
    ("target", "value"),
    [(list[Cat], [CAT]), (Cat | Dog, CAT), ({"type": "array", "items": {"$ref": "#"}}, [[[]]])],
)
def test_another_root_is_wrapped(provider, target, value):
    schema, key = as_object(argguard.Guard(target).schema, provider)

    assert schema["type"] == "object"
    assert jsonschema_rs.is_valid(schema, {key: value})
    assert not jsonschema_rs.is_valid(schema, {key: [1]})


@pytest.mark.parametrize("provider", ["openai", None])
def test_a_recursive_model_is_an_object_as_it_is(provider):
    schema, key = as_object(argguard.Guard(Tree).schema, provider)

    assert (schema["type"], key) == ("object", None)
