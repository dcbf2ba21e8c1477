import json
import subprocess
import sys
from collections import Counter
from datetime import time
from decimal import Decimal
from enum import Enum, IntEnum
from fractions import Fraction
from ipaddress import IPv4Network, IPv6Address
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

import jsonschema
import pydantic
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field, TypeAdapter

import argguard
from argguard.testing import Reply, damaged, invalid, valid
from tests.support.targets import HARD, Customer, Flat, Note, Tree


class Level(IntEnum):
    LOW = 1
    HIGH = 2


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


class Sum(BaseModel):
    left: "Sum | int"
    right: "Sum | int"


class Aliased(BaseModel):
    from_: int = Field(alias="from")


def even(number):
    if number % 2:
        raise ValueError("must be even")
    return number


TYPES = {
    **HARD,
    "required recursion": Sum,
    "alias": Aliased,
    "own validator": Annotated[int, AfterValidator(even)],
    "set": Annotated[set[Literal[1, 2, 3]], Field(min_length=3)],
    "enum keys": dict[Colour, Level],
    "UUID keys": dict[UUID, bool],
    "bounded decimal": Annotated[Decimal, Field(gt=0, max_digits=5, decimal_places=2)],
    "narrow float": Annotated[float, Field(gt=0.0001, lt=0.0002)],
    "long pattern": Annotated[str, Field(pattern="^[a-f0-9]+$", min_length=40, max_length=40)],
    "spelled as strings": tuple[time, Path, Fraction, complex, IPv6Address, IPv4Network, bytes],
    "moments": tuple[pydantic.NaiveDatetime, pydantic.PastDate, pydantic.FutureDatetime],
    "URLs": tuple[pydantic.HttpUrl, pydantic.PostgresDsn, pydantic.UUID4],
    "JSON text": pydantic.Json[list[int]],
}
DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
SCHEMAS = {
    "allOf": {"allOf": [{"type": "number", "minimum": 3}, {"type": "integer", "maximum": 5}]},
    "oneOf": {"type": "integer", "oneOf": [{"multipleOf": 2}, {"multipleOf": 3}]},
    "not": {"type": "string", "not": {"maxLength": 1}},
    "open bounds": {"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": True, "maximum": 2},
    "old tuple": {"$schema": DRAFT_7, "items": [{"type": "null"}], "additionalItems": False},
    "lookahead": {"type": "string", "pattern": r"^(?=.*[A-Z])(?=.*\d)\w{8,}$"},
    "backreference": {"type": "string", "pattern": r"^([ab]{2})-\1$"},
    "contains": {"type": "array", "contains": {"const": 7}, "maxItems": 3},
    "key patterns": {"patternProperties": {"^x-": {"type": "boolean"}}, "minProperties": 2},
    "dependent": {"properties": {"a": {}, "b": {}}, "dependentRequired": {"a": ["b"]}},
    "conditional": {
        "properties": {"kind": {"enum": ["a", "b"]}, "n": {"type": "integer"}},
        "required": ["kind"],
        "if": {"properties": {"kind": {"const": "a"}}},
        "then": {"required": ["n"]},
    },
    "own root": {"type": "array", "items": {"$ref": "#"}},
}
few = settings(max_examples=20)


@pytest.mark.parametrize("target", TYPES.values(), ids=list(TYPES))
@few
@given(data=st.data())
def test_pydantic_accepts_valid_values_of_a_type(target, data):
    text = json.dumps(data.draw(valid(target)))

    assert argguard.parse(text, target) == TypeAdapter(target).validate_json(text)


@pytest.mark.parametrize("schema", SCHEMAS.values(), ids=list(SCHEMAS))
@few
@given(data=st.data())
def test_jsonschema_agrees_on_valid_and_invalid(schema, data):
    validator = jsonschema.validators.validator_for(schema)(schema)

    assert validator.is_valid(data.draw(valid(schema)))
    assert not validator.is_valid(data.draw(invalid(schema)))


@pytest.mark.parametrize("target", HARD.values(), ids=list(HARD))
@few
@given(data=st.data())
def test_an_invalid_value_has_one_problem(target, data):
    error = argguard.check(data.draw(invalid(target)), target).error

    assert (error.code, len(error.problems)) == ("invalid", 1)


def test_invalid_values_break_every_kind_of_constraint():
    seen = Counter()

    @settings(max_examples=400)
    @given(invalid(Customer))
    def count(value):
        seen[argguard.check(value, Customer).error.problems[0].code] += 1

    count()

    assert seen.keys() == {"type", "required", "unknown_key", "minimum", "maximum"}


def test_values_shrink():
    leaf = {"label": ""}

    assert find(valid(Flat), lambda v: v["amount"] > 10) == {
        "account": "",
        "amount": 11,
        "dry_run": False,
    }
    assert find(valid(Tree), lambda v: v.get("children")) == {**leaf, "children": [leaf]}
    assert find(damaged(Note), lambda s: "single_quotes" in s.faults).raw == "{'text': ''}"


def test_a_drawn_value_may_be_changed():
    strategy = valid({"const": {"a": []}})
    find(strategy, bool)["a"].append(1)

    assert find(strategy, bool) == {"a": []}


MISUSE = {
    "nothing is valid": (lambda: valid({"minimum": 2, "maximum": 1}), "found no value"),
    "endless": (lambda: valid({"required": ["a"], "properties": {"a": {"$ref": "#"}}}), "found no"),
    "nothing is invalid": (lambda: invalid(None), "found no value that breaks"),
    "unknown fault": (lambda: damaged(Flat, faults=["typo"]), "must be some of fence"),
    "no place": (lambda: damaged(Flat, faults=["bare_enum"]), "place for these faults"),
    "broken schema": (lambda: valid({"type": "text"}), "invalid JSON Schema"),
}


@pytest.mark.parametrize(("make", "message"), MISUSE.values(), ids=list(MISUSE))
def test_misuse_is_named_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_the_fixture_serves_a_real_client(scripted_model):
    model = scripted_model([Reply(calls=[("pay", "{amount: 1")])])

    reply = model.client().chat.completions.create(model="m", messages=[])

    assert reply.choices[0].message.tool_calls[0].function.arguments == "{amount: 1"
    assert len(model.requests) == 1


def test_the_plugin_loads_next_to_nothing():
    code = "import sys, argguard.testing._plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert "argguard.testing._plugin" in loaded
    assert not {"hypothesis", "pydantic", "jiter", "argguard._pipeline"} & set(loaded)
