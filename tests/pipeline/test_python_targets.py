import dataclasses
import datetime as dt
import enum
import ipaddress
import json
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    Json,
    NaiveDatetime,
    SecretStr,
    TypeAdapter,
    WrapValidator,
    field_validator,
    model_validator,
)
from typing_extensions import TypedDict

import argguard


class Level(enum.IntEnum):
    LOW = 1


class Switch(enum.Enum):
    ON = "on"


@dataclasses.dataclass
class Point:
    x: int


@dataclasses.dataclass
class Counted:
    total: int = dataclasses.field(default=0, init=False)


class Movie(TypedDict):
    year: int


class CustomInit(BaseModel):
    x: int

    def __init__(self, **data):
        super().__init__(**data)


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    x: int


class Outer(BaseModel):
    inner: Open
    point: Point | None = None


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)
    day: dt.date
    pair: tuple[int, int]


class Aliased(BaseModel):
    x: int = Field(0, alias="X")


class ManyNames(BaseModel):
    model_config = ConfigDict(populate_by_name=True)
    x: int = Field(validation_alias=AliasChoices("a", "b", AliasPath("deep", 0)))


class Reshaped(BaseModel):
    day: Annotated[dt.date, BeforeValidator(lambda v: v), WrapValidator(lambda v, f: f(v))]
    pair: tuple[int, int]

    @model_validator(mode="before")
    @classmethod
    def unchanged(cls, data):
        return data


class Empty(BaseModel):
    pass


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    good: bool


def never(value):
    raise ValueError("not this one")


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]
Split = Annotated[list[str], BeforeValidator(str.split, json_schema_input_type=str)]
ID = "123e4567-e89b-42d3-a456-426614174000"
DAY_AND_PAIR = '{"day": "2024-01-02", "pair": [1, 2]}'
TEN_O_CLOCK = dt.datetime(2024, 1, 2, 10)

ACCEPTED = {
    "datetime": (dt.datetime, '"2024-01-02T10:00:00Z"', TEN_O_CLOCK.replace(tzinfo=dt.UTC)),
    "naive datetime": (NaiveDatetime, '"2024-01-02T10:00:00"', TEN_O_CLOCK),
    "time": (dt.time, '"14:30"', dt.time(14, 30)),
    "timedelta": (dt.timedelta, '"P1DT30M"', dt.timedelta(days=1, minutes=30)),
    "uuid": (UUID, f'"{ID}"', UUID(ID)),
    "enum": (Switch, '"on"', Switch.ON),
    "tuple": (tuple[int, str], '[1, "a"]', (1, "a")),
    "set": (set[int], "[1, 2]", {1, 2}),
    "path": (Path, '"a/b"', Path("a/b")),
    "bytes": (bytes, '"ab"', b"ab"),
    "address": (ipaddress.IPv4Address, '"192.0.2.1"', ipaddress.IPv4Address("192.0.2.1")),
    "complex": (complex, '"1+2j"', 1 + 2j),
    "dataclass": (Point, '{"x": 1}', Point(1)),
    "typed dict": (Movie, '{"year": 1}', {"year": 1}),
    "adapter": (TypeAdapter(list[int]), "[1]", [1]),
    "whole float": (int, "5.0", 5),
    "whole float in a union": (bool | int, "1.0", 1),
    "integer for float": (float, "5", 5.0),
    "big integer": (int | float, str(2**64 + 1), 2**64 + 1),
    "decimal number": (Decimal, "0.1", Decimal("0.1")),
    "long decimal": (Decimal, "0.12345678901234567890123", Decimal("0.12345678901234567890123")),
    "integer keys": (dict[int, str], '{"1": "a", "-2": "b"}', {1: "a", -2: "b"}),
    "enum keys": (dict[Level, int], '{"1": 2}', {Level.LOW: 2}),
    "json text": (Json[list[int]], '"[1]"', [1]),
    "explicitly lax": (Annotated[int, Field(strict=False)], '"5"', 5),
    "explicitly strict": (Strict, DAY_AND_PAIR, Strict(day=dt.date(2024, 1, 2), pair=(1, 2))),
    "explicitly open": (Outer, '{"inner": {"x": 1, "y": 2}}', Outer(inner=Open(x=1, y=2))),
    "before and wrap": (Reshaped, DAY_AND_PAIR, Reshaped(day=dt.date(2024, 1, 2), pair=(1, 2))),
    "declared input": (Split, '"a b"', ["a", "b"]),
    "alias": (Aliased, '{"X": 5}', Aliased(X=5)),
    "second alias": (ManyNames, '{"b": 5}', ManyNames(a=5)),
    "alias path": (ManyNames, '{"deep": [5]}', ManyNames(a=5)),
    "by name": (ManyNames, '{"x": 5}', ManyNames(a=5)),
    "union keeps text": (list[int] | tuple[str, ...], '["1"]', ("1",)),
    "union keeps the enum": (bool | Switch, '"on"', Switch.ON),
    "union keeps a year": (dt.datetime | str, '"2024"', "2024"),
    "union takes a date": (dt.date | str, '"2024-01-02"', dt.date(2024, 1, 2)),
    "union keeps digits": (dict[str, Decimal | str], '{"a": "1_0"}', {"a": "1_0"}),
    "union keeps a code": (Decimal | str, '"007"', "007"),
    "union keeps a nested code": (list[Decimal] | list[str], '["007"]', ["007"]),
    "union keeps true": (Literal[1] | bool, "true", True),
    "union keeps a repeat": (set[int] | tuple[int, ...], "[1, 1]", (1, 1)),
    "byte size": (ByteSize, '"1KiB"', ByteSize(1024)),
    "fraction": (Fraction, '"0.1"', Fraction(1, 10)),
    "tagged union": (Pet, '{"kind": "dog", "good": true}', Dog(kind="dog", good=True)),
}


@pytest.mark.parametrize(("target", "raw", "value"), ACCEPTED.values(), ids=list(ACCEPTED))
def test_builds(target, raw, value):
    built = argguard.parse(raw, target)

    assert (built, type(built)) == (value, type(value))


def test_a_fraction_takes_a_number_only_where_its_schema_offers_one():
    # pydantic 2.12 describes a Fraction as a string, 2.14 as a number too.
    if TypeAdapter(Fraction).json_schema().get("type") == "string":
        with pytest.raises(argguard.GuardError, match="must be a string"):
            argguard.parse("0.25", Fraction)
    else:
        assert argguard.parse("0.25", Fraction) == Fraction(1, 4)


REFUSED = {
    "year as datetime": (dt.datetime, '"2024"'),
    "number as datetime": (dt.datetime, "2024"),
    "nanoseconds": (dt.datetime, '"2024-01-02T10:00:00.123456789Z"'),
    "seconds as date": (dt.date, '"86400"'),
    "no such day": (dt.date, '"2023-02-30"'),
    "inexact fraction": (Fraction, "0.1"),
    "field that cannot be set": (Counted, '{"total": 5}'),
    "a month": (dt.timedelta, '"P1M"'),
    "true as literal 1": (Literal[1], "true"),
    "true as enum 1": (Level, "true"),
    "1 as literal true": (Literal[True], "1"),
    "true as integer": (int, "true"),
    "text as integer": (int, '"5"'),
    "1 as boolean": (bool, "1"),
    "rounded to whole": (int, "5.0000000000000000001"),
    "sixteen digits": (int, "1e15"),
    "text as float": (float, '"NaN"'),
    "rounded float": (float, "9007199254740993"),
    "overflowing float": (float, "1" + "0" * 400),
    "underflow": (float, "1e-999"),
    "decimal with underscore": (Decimal, '"1_0"'),
    "decimal nan": (Decimal, '"NaN"'),
    "repeat in a set": (set[int], "[1, 1]"),
    "colliding integer keys": (dict[int, str], '{"1": "a", "01": "b"}'),
    "colliding float keys": (dict[float, str], '{"1": "a", "1.0": "b"}'),
    "nan key": (dict[float, int], '{"NaN": 1}'),
    "complex nan": (complex, '"nan"'),
    "nan in json text": (Json, '"[NaN]"'),
    "true in json text": (Json[list[int]], '"[true]"'),
    "empty path": (Path, '""'),
    "lazy iterable": (Iterable[int], '["x"]'),
    "custom init, text": (CustomInit, '{"x": "1"}'),
    "custom init, extra": (CustomInit, '{"x": 1, "z": 2}'),
    "extra in a dataclass": (Outer, '{"inner": {"x": 1}, "point": {"x": 1, "z": 2}}'),
    "extra in a typed dict": (Movie, '{"year": 1, "z": 2}'),
    "extra in an empty model": (Empty, '{"z": 2}'),
    "infinity in any": (dict[str, Any], '{"a": [1e999]}'),
    "name of an aliased field": (Aliased, '{"x": 5}'),
    "name and alias": (ManyNames, '{"x": 5, "a": 6}'),
    "two aliases": (ManyNames, '{"a": 5, "b": 6}'),
    "no alias": (ManyNames, "{}"),
    "true at an alias path": (ManyNames, '{"deep": [true]}'),
    "lax, but not true": (Annotated[int, Field(strict=False)], "true"),
    "no escape to another branch": (Annotated[str, AfterValidator(never)] | int, '"5"'),
    "pattern's end": (Annotated[str, Field(pattern=r"^\d$")], '"1\\n"'),
}


@pytest.mark.parametrize("formats", [True, False])
@pytest.mark.parametrize(("target", "raw"), REFUSED.values(), ids=list(REFUSED))
def test_refuses(target, raw, formats):
    error = argguard.check(raw, target, formats=formats).error

    assert error.code == "invalid"
    assert error.problems[0].code != "schema"


@pytest.mark.parametrize("kind", [TypeError, KeyError])
def test_a_crashing_validator_is_a_refusal_that_keeps_its_cause(kind):
    def crash(value):
        raise kind("internal detail")

    error = argguard.check("1", Annotated[int, AfterValidator(crash)]).error

    assert isinstance(error.__cause__, kind)
    assert "internal detail" not in error.to_json()


def test_a_validators_verdict_has_a_path_without_branch_names():
    class Odd(BaseModel):
        n: Annotated[int, AfterValidator(never)]

    (problem,) = argguard.check('[{"n": 1}]', list[Cat | Odd]).error.problems

    assert (problem.path, problem.message) == ("/0/n", "not this one")


class Login(BaseModel):
    user: str
    password: SecretStr = Field(min_length=8)

    @field_validator("password")
    @classmethod
    def quotes_it(cls, value):
        raise ValueError(f"{value.get_secret_value()} is weak")


@pytest.mark.parametrize(
    "raw",
    [
        '{"password": "hunter2"}',
        '{"user": "a", "password": "hunter2hunter2"}',
        '{"user": "a", "password": ["hunter2"]}',
        '{"user": "a", "pasword": "hunter2"}',
        '{"user": "a", "password": hunter2}',
        '{"user": "a", "password": "x", "hunter2"}',
        json.dumps('say {"password": "hunter2"}'),
    ],
)
def test_a_secret_is_never_echoed(raw):
    error = argguard.check(raw, Login).error

    assert "hunter2" not in f"{error.to_json()} {error} {error!r} {error.problems}"
    assert error.__cause__ is None


@pytest.mark.parametrize(
    "raw", ['{"kind": "cat", "lives": 10, "x": 1}', '{"kind": "eel"}', '{"kind": "dog"}', "[]"]
)
def test_a_type_and_its_schema_read_the_same(raw):
    guard = argguard.Guard(Pet)

    assert guard.check(raw).error.to_dict() == argguard.check(raw, guard.schema).error.to_dict()
