"""Inputs whose cost comes from the target. The tests check verdicts, and a benchmark times them."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, model_validator

TOOLS = [{"name": "note", "parameters": {"properties": {"text": {"type": "string"}}}}]
SLUG = "^([a-z0-9]+[-_]?)+$"
SAME_HASH = 2**61 - 1
WORDS = [f"word{n}" for n in range(5000)]


class Hostile(NamedTuple):
    target: Any
    text: Callable[[int], str]
    sizes: tuple[int, int]
    unit: str
    code: str | None  # Of the refusal.
    options: dict[str, Any] = {}  # noqa: RUF012


class Sum(BaseModel):
    left: "Sum | Product | int"
    op: Literal["+"]


class Product(BaseModel):
    left: "Sum | Product | int"
    op: Literal["*"]


class Plain(BaseModel):
    a: "Plain | Noted | int"


class Noted(BaseModel):
    a: "Plain | Noted | int"
    note: str = ""


class Wrapping(BaseModel):
    @model_validator(mode="wrap")
    @classmethod
    def unchanged(cls, data, handler):
        return handler(data)


class Left(Wrapping):
    left: "Left | Right | int"
    op: Literal["+"]


class Right(Wrapping):
    left: "Left | Right | int"
    op: Literal["*"]


def nested(before, inner, after):
    return lambda levels: before * levels + inner + after * levels


def listed(item):
    return lambda count: json.dumps([item(n) for n in range(count)])


def keyed(key):
    return lambda count: json.dumps({key(n): 1 for n in range(count)})


def by_depth(target, text, code):
    return Hostile(target, text, (20, 40), "levels", code)


TO_ROOT = {"properties": {"a": {"$ref": "#"}}}
LISTS = {"type": "array", "items": {"$ref": "#"}}
DYNAMIC_LIST = {"type": "array", "items": {"$dynamicRef": "#node"}}
DYNAMIC = {"$dynamicAnchor": "node", "anyOf": [DYNAMIC_LIST, {**DYNAMIC_LIST, "minItems": 1}]}
BAD_OBJECTS, BAD_ARRAYS = nested('{"a":', "1", "}"), nested("[", "1", "]")
TERMS = nested('{"left":', "1", ',"op":"*"}')

HOSTILE = {
    "refusal under a recursive allOf": by_depth(
        {"type": "object", "allOf": [TO_ROOT, TO_ROOT]}, BAD_OBJECTS, "invalid"
    ),
    "valid under a recursive allOf": by_depth({"allOf": [TO_ROOT, TO_ROOT]}, BAD_OBJECTS, None),
    "refusal under $dynamicRef": by_depth(DYNAMIC, BAD_ARRAYS, "invalid"),
    "the same, in nested documents": by_depth(
        {"$id": "urn:outer", "$ref": "urn:inner", "$defs": {"it": {"$id": "urn:inner", **DYNAMIC}}},
        BAD_ARRAYS,
        "invalid",
    ),
    "recursion with a lookahead for keys": by_depth(
        {"type": "object", "allOf": [TO_ROOT, TO_ROOT], "patternProperties": {"^(?!a)": False}},
        nested('{"a":', "{}", "}"),
        None,
    ),
    "recursive pydantic union": by_depth(Sum | Product, TERMS, None),
    "the same, refused": by_depth(
        Sum | Product, nested('{"left":', "true", ',"op":"*"}'), "invalid"
    ),
    "the same, where both branches fit": by_depth(Plain | Noted, BAD_OBJECTS, None),
    "the same, with wrap validators": by_depth(Left | Right, TERMS, None),
    "key pattern with unevaluatedProperties": Hostile(
        {"patternProperties": {SLUG: True}, "unevaluatedProperties": False},
        lambda size: json.dumps({"a" * size + "!": 1}),
        (25, 250),
        "characters",
        "invalid",
    ),
    "compiled pattern in a union": Hostile(
        Annotated[str, Field(pattern=re.compile(SLUG))] | Annotated[str, Field(min_length=1)],
        lambda size: json.dumps("a" * size + "!"),
        (25, 250),
        "characters",
        None,
    ),
    "compiled pattern that backtracks": Hostile(
        Annotated[str, Field(pattern=re.compile("^(a|aa)+$"))]
        | Annotated[str, Field(min_length=1)],
        lambda size: json.dumps("a" * size + "!"),
        (60, 600),
        "characters",
        "limit",
    ),
    "uniqueItems over long integers": Hostile(
        {"uniqueItems": True}, listed(lambda n: 10**30 + n), (2_000, 20_000), "items", None
    ),
    "set of integers with one hash": Hostile(
        set[int], listed(lambda n: n * SAME_HASH), (16_000, 160_000), "items", "invalid"
    ),
    "keys with one hash": Hostile(
        dict[int, int], keyed(lambda n: str(n * SAME_HASH)), (10_000, 100_000), "keys", "invalid"
    ),
    "refusal by unevaluatedItems": Hostile(
        {"contains": {"const": 1}, "unevaluatedItems": False},
        listed(lambda n: 1 if n else 0),
        (16_000, 160_000),
        "items",
        "invalid",
    ),
    "refusal by unevaluatedProperties": Hostile(
        {"patternProperties": {"^k": True}, "unevaluatedProperties": False},
        keyed(lambda n: f"k{n}" if n else "x"),
        (15_000, 150_000),
        "keys",
        "invalid",
    ),
    "coerce against 5,000 words": Hostile(
        {"type": "array", "items": {"enum": WORDS}},
        listed(lambda n: WORDS[n % 5000].upper()),
        (2_000, 20_000),
        "items",
        None,
        {"coerce": True},
    ),
    "unknown keys beside a missing one": Hostile(
        Sum, keyed(lambda n: f"left{n}"), (10_000, 100_000), "keys", "invalid"
    ),
}
