"""What a model's author wrote decides, and only pydantic's own lax conversions are refused."""

import datetime as dt
import enum
import json
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    EmailStr,
    Field,
    HttpUrl,
    PlainValidator,
    SecretStr,
    StringConstraints,
    Tag,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    create_model,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType, TypedDict

import argguard
from argguard._pipeline.values import copied, descendants
from tests.support.hostile import Sum


def without_commas(value):
    return value.replace(",", "") if isinstance(value, str) else value


def or_zero(value, handler):
    try:
        return handler(value)
    except ValidationError:
        return 0


Amount = Annotated[int, BeforeValidator(without_commas)]
Forgiving = Annotated[int, WrapValidator(or_zero)]
Tags = Annotated[list[str], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)]
Moment = Annotated[dt.datetime, BeforeValidator(lambda v: v)]
Code = Annotated[str, StringConstraints(strip_whitespace=True, pattern="^[a-z]+$", max_length=3)]
AnyCase = Annotated[str, Field(pattern=re.compile("^abc$", re.I))]
Word = Annotated[str, Field(pattern=r"^\w+$")]
Day = TypeAliasType("Day", dt.date)


class Renamed(BaseModel):
    count: int
    note: str = ""

    @model_validator(mode="before")
    @classmethod
    def old_key(cls, data):
        if isinstance(data, dict) and "n" in data:
            data["count"] = data.pop("n")
        return data


class Split(BaseModel):
    first: str

    @model_validator(mode="before")
    @classmethod
    def leaves_the_old_key(cls, data):
        return {**data, "first": data["name"].split()[0]} if "name" in data else data


class Stamped(BaseModel):
    count: int = 0
    id: str = ""

    @model_validator(mode="wrap")
    @classmethod
    def with_a_fresh_id(cls, data, handler):
        data = dict(data)
        return handler({"count": data.get("n", 0), **data, "id": str(uuid4())})


class Wrapped(BaseModel):
    model_config = ConfigDict(extra="forbid")
    count: int
    inner: "Wrapped | None" = None

    @model_validator(mode="wrap")
    @classmethod
    def from_a_number(cls, data, handler):
        return handler({"count": data} if type(data) is int else data)


class Order(BaseModel):
    total: Amount
    items: int = 1
    note: str = "none"

    @field_validator("note", mode="before")
    @classmethod
    def null_is_empty(cls, value):
        return "" if value is None else value


class Ignoring(BaseModel):
    model_config = ConfigDict(extra="ignore")
    order: Order


class IgnoringDict(TypedDict):
    __pydantic_config__ = ConfigDict(extra="ignore")
    count: int


class Stripping(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, regex_engine="python-re")
    code: str = Field(pattern="^(?!x)[a-z]+$", max_length=3)
    either: list[str] | int = 0


class Colour(enum.Enum):
    RED = "red"

    @classmethod
    def _missing_(cls, value):
        return cls.RED if str(value).lower() in ("red", "rot") else None


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Circle(BaseModel):
    size: int


class Square(BaseModel):
    size: int | str


def by_size(value):
    size = value.get("size") if isinstance(value, dict) else getattr(value, "size", None)
    return "square" if size in (4, "4") else "circle"


Figure = Annotated[
    Annotated[Circle, Tag("circle")] | Annotated[Square, Tag("square")], Discriminator(by_size)
]


class Hidden(BaseModel):
    name: str | SkipJsonSchema[None] = None
    marked: int = Field(0, json_schema_extra={"required": True})


class OwnInit(BaseModel):
    total: Amount
    flag: Literal[2] | bool = False

    def __init__(self, **data):
        super().__init__(**data)


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(Renamed):
    kind: Literal["dog"]


class Made(BaseModel):
    when: Annotated[dt.date | list[int], BeforeValidator(lambda _: dt.date(2030, 1, 2))]
    count: Annotated[int | list[int], BeforeValidator(lambda _: "7")]


@pydantic.dataclasses.dataclass
class Line:
    total: Amount


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]

TAKEN = {
    "commas": (Order, {"total": "1,200"}),
    "no commas": (Order, {"total": "900"}),
    "null for a validator": (Order, {"total": 1, "note": None}),
    "in a sequence": (Sequence[Amount], ["1,200"]),
    "in a dataclass": (Line, {"total": "1,200"}),
    "behind an own __init__": (OwnInit, {"total": "1,200", "flag": False}),
    "split": (Tags, "a,b"),
    "fallback": (Forgiving, "many"),
    "plain": (Annotated[int, PlainValidator(len, json_schema_input_type=str)], [1, 2]),
    "old key": (Renamed, {"n": 1}),
    "old key that stays": (Split, {"name": "Jo Ek"}),
    "wrapped model": (Wrapped, {"count": 1, "inner": 2}),
    "made for a union": (Made, {"when": "today", "count": None}),
    "old key under a tag": (Pet, {"kind": "dog", "n": 1}),
    "ignore": (Ignoring, {"order": {"total": 1}, "other": 1}),
    "ignore in a typed dict": (IgnoringDict, {"count": 1, "other": 1}),
    "flags of a pattern": (AnyCase, "ABC"),
    "letters of a pattern": (Word, "Zoë"),
    "pattern on keys": (dict[Word, int], {"Zoë": 1}),
    "stripped": (Code, "  abc "),
    "stripped by the model": (Stripping, {"code": " abc  ", "either": [" a "]}),
    "configured adapter": (
        TypeAdapter(
            Annotated[str, Field(max_length=1)] | list[int], config={"str_strip_whitespace": True}
        ),
        " a ",
    ),
    "umlaut in a URL": (HttpUrl, "https://example.com/köln"),
    "brackets in a URL": (HttpUrl, "https://example.com/?a[b]=1"),
    "international address": (EmailStr, "jo@bücher.de"),
    "hidden null": (Hidden, {"name": None}),
    "missing member": (Colour, "Rot"),
    "combined flags": (Access, 3),
    "callable discriminator": (Figure, {"size": 4}),
    "recursive union": (Sum, {"left": {"left": 1, "op": "*"}, "op": "+"}),
}


def adapter_of(target):
    return target if isinstance(target, TypeAdapter) else TypeAdapter(target)


@pytest.mark.parametrize(("target", "data"), TAKEN.values(), ids=list(TAKEN))
def test_takes_what_the_author_takes(target, data):
    raw = json.dumps(data)

    assert repr(argguard.parse(raw, target)) == repr(adapter_of(target).validate_json(raw))


# pydantic takes each of these by a conversion of its own, or by dropping a key.
STILL_STRICT = {
    "a field beside a validator": (Order, {"total": "1,200", "items": "2"}, "/items", "type"),
    "true through a validator": (Order, {"total": True}, "/total", "type"),
    "true in a sequence": (Sequence[Amount], [True], "/0", "type"),
    "true in a dataclass": (Line, {"total": True}, "/total", "type"),
    "true behind an own __init__": (OwnInit, {"total": True}, "/total", "type"),
    "a year through a validator": (Moment, "2024", "", "format"),
    "true is no reason for a fallback": (Forgiving, True, "", "type"),
    "nor further in": (Annotated[list[Amount], WrapValidator(or_zero)], [True], "/0", "type"),
    "a field under a model validator": (Renamed, {"count": "1"}, "/count", "type"),
    "true under an old key": (Renamed, {"n": True}, "", "type"),
    "a key that no validator read": (Split, {"name": "Jo", "age": 1}, "/age", "unknown_key"),
    "a wrapped model's field": (
        Wrapped,
        {"count": 1, "inner": {"count": True}},
        "/inner/count",
        "type",
    ),
    "a branch beside one with a validator": (Pet, {"kind": "cat", "lives": "9"}, "/lives", "type"),
    "a model inside an ignoring one": (
        Ignoring,
        {"order": {"total": 1, "z": 1}},
        "/order/z",
        "unknown_key",
    ),
    "true as a flag": (Access, True, "", "enum"),
    "text as a flag": (Access, "1", "", "enum"),
    "the branch that a discriminator picks": (Figure, {"size": "5"}, "/size", "type"),
    "seconds for a named alias": (tuple[Day, Day], ["2030-01-02", "86400"], "/1", "format"),
}


@pytest.mark.parametrize(
    ("target", "data", "path", "code"), STILL_STRICT.values(), ids=list(STILL_STRICT)
)
def test_pydantics_own_conversions_stay_refused(target, data, path, code):
    raw = json.dumps(data)
    adapter_of(target).validate_json(raw)

    assert [(p.path, p.code) for p in argguard.check(raw, target).error.problems] == [(path, code)]


@pytest.mark.parametrize(
    ("target", "data", "code"),
    [
        (Word, "a b", "pattern"),
        (AnyCase, "abd", "pattern"),
        (Code, " abcd ", "maxLength"),
        (HttpUrl, "köln", "format"),
        (Colour, "blue", "enum"),
        (Renamed, {}, "required"),
        (Wrapped, {"count": "many"}, "type"),
        (Annotated[str, BeforeValidator(str.strip)], 1, "type"),
    ],
)
def test_a_refusal_keeps_its_code(target, data, code):
    assert [p.code for p in argguard.check(json.dumps(data), target).error.problems] == [code]


def test_a_validator_does_not_change_the_class_or_the_call():
    box = argguard.Toolbox()
    box.register("count", Renamed, lambda count, note: count)
    (outcome,) = box.execute("count(n=2)")

    assert (outcome.result, outcome.call.arguments) == (2, {"n": 2})
    assert Renamed.model_validate({"n": True}).count == 1


def test_coercion_comes_only_after_a_validator_has_had_the_value_as_sent():
    assert argguard.parse(
        '"a b"', Annotated[list[str], BeforeValidator(str.split)], coerce=True
    ) == ["a", "b"]
    assert argguard.parse('{"count": "1"}', Renamed, coerce=True).count == 1
    assert argguard.parse('{"n": 1}', Renamed, extra="ignore").count == 1
    assert argguard.parse('{"count": 1, "z": 1}', Renamed, extra="ignore").count == 1


def test_a_key_is_unknown_unless_the_validator_used_it():
    assert argguard.parse('{"n": 2}', Stamped).count == 2
    problems = argguard.check('{"n": 2, "z": 1}', Stamped).error.problems
    assert [(p.path, p.code) for p in problems] == [("/z", "unknown_key")]


def test_a_secret_behind_a_validator_is_not_echoed():
    class Login(Renamed):
        password: SecretStr = Field(min_length=8)

    assert "hunter2" not in argguard.check('{"n": 1, "password": "hunter2"}', Login).error.to_json()


def test_no_validator_waits_until_the_caller_iterates():
    seen = []
    target = Iterable[Annotated[int, AfterValidator(lambda n: seen.append(n) or 1 // n)]]
    built = argguard.parse("[1, 2]", target)

    assert seen == [1, 2]
    assert list(built) == [1, 0]
    assert not argguard.check("[1, 0]", target).ok


WORDS = st.text("abcë", min_size=1, max_size=3)
COUNTS = st.integers(-5, 2000)
# Each feature, with a strategy for input from which pydantic builds it.
FEATURES = [
    (int, COUNTS),
    (float, st.floats(-1e6, 1e6, allow_subnormal=False)),
    (bool, st.booleans()),
    (Decimal, st.decimals(0, 99, places=2)),
    (dt.datetime, st.datetimes()),
    (dt.timedelta, st.timedeltas(dt.timedelta(0), dt.timedelta(300))),
    (UUID, st.uuids()),
    (Path, WORDS),
    (set[int], st.sets(COUNTS, max_size=2)),
    (dict[int, bool], st.dictionaries(COUNTS, st.booleans(), max_size=2)),
    (dt.date | list[int] | None, st.dates() | st.lists(COUNTS, max_size=2) | st.none()),
    (Amount, COUNTS),
    (Forgiving, COUNTS),
    (Tags, st.lists(WORDS, max_size=2)),
    (Moment, st.datetimes()),
    (Word, WORDS),
    *[
        (target, st.just(data))
        for target, data in TAKEN.values()
        if target in (Code, AnyCase, HttpUrl, EmailStr, Colour, Access, Figure, Pet)
    ],
    *[
        (target, st.just(data))
        for target, data in TAKEN.values()
        if isinstance(target, type) and issubclass(target, BaseModel)
    ],
]
OTHER_VALUES = st.sampled_from(
    [
        None,
        True,
        0,
        1,
        2.5,
        "",
        "1",
        "1,200",
        "2024",
        "on",
        " abc ",
        "ROT",
        [],
        [1],
        ["1"],
        {},
        {"n": 1},
    ]
)


HOLDERS = [
    pytest.param(
        create_model("Holder", it=(feature, ...), more=(list[feature], [])),
        inputs,
        id=str(feature)[:30],
    )
    for feature, inputs in FEATURES
]


@pytest.mark.parametrize(("holder", "inputs"), HOLDERS)
@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_agrees_with_pydantic(holder, inputs, data):
    value = holder.model_validate(copied({"it": data.draw(inputs), "more": [data.draw(inputs)]}))
    dumped = value.model_dump(mode="json")

    assert argguard.parse(json.dumps(dumped), holder) == value

    *steps, last = data.draw(st.sampled_from([path for path, _ in descendants(dumped) if path]))
    container = dumped
    for step in steps:
        container = container[step]
    container[last] = data.draw(OTHER_VALUES)
    if (result := argguard.check(raw := json.dumps(dumped), holder)).ok:
        assert repr(result.value) == repr(holder.model_validate_json(raw))
