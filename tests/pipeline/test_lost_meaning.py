"""Corners of pydantic in which a part of what the model wrote could go missing."""

import datetime as dt
from typing import Annotated, Any, Literal

import pytest
from pydantic import (
    Base64Bytes,
    Base64Str,
    Base64UrlBytes,
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    Secret,
    StringConstraints,
    WithJsonSchema,
)

import argguard


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    barks: bool = False


class Lenient(BaseModel):
    model_config = ConfigDict(extra="ignore")


class Look(Lenient):
    account: str


class Pay(Lenient):
    account: str
    cents: int


class Refund(Lenient):
    account: Literal["shop", "bank"]
    cents: int


class Plan(Lenient):
    dry_run: bool = Field(False, alias="preview")


class Stripped(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)
    counts: dict[str, int]


def described(kind, **schema):
    return Annotated[kind, WithJsonSchema({"description": "Anything.", **schema})]


def in_order(union):
    return Annotated[union, Field(union_mode="left_to_right")]


LowerKeys = dict[Annotated[str, StringConstraints(to_lower=True)], int]
Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


@pytest.mark.parametrize(
    ("target", "raw", "path", "code"),
    [
        (Look | Pay, '{"account": "a", "cents": "5"}', "/cents", "type"),
        (list[Look | Pay], '[{"account": "a", "cents": true}]', "/0/cents", "type"),
        (Plan, '{"dry_run": true}', "/dry_run", "unknown_key"),
        (described(int), "true", "", "type"),
        (described(dt.datetime), "2024", "", "type"),
        (described(list[int], type="array"), "[true]", "/0", "type"),
        (list[described(Cat, type="object")], '[{"live": 1}]', "/0/live", "unknown_key"),
        (described(int, enum=[1, 2]), "3", "", "enum"),
        (ByteSize, '"1,500 KB"', "", "format"),
        (ByteSize, '"1 GB 500 MB"', "", "format"),
        (Base64Str, '"aGk=aGk="', "", "format"),
        (Base64Bytes, '"----aGk="', "", "format"),
        (Base64UrlBytes, '"aG...k="', "", "format"),
        (Stripped, '{"counts": {"a": 1, "a ": 2}}', "/counts/a ", "repeated_key"),
        (LowerKeys, '{"a": 1, "A": 2}', "/A", "repeated_key"),
        (Pet, '{"barks": true}', "/kind", "required"),
    ],
)
def test_what_would_be_lost_is_refused(target, raw, path, code):
    problems = argguard.check(raw, target).error.problems

    assert [(problem.path, problem.code) for problem in problems] == [(path, code)]


@pytest.mark.parametrize(
    ("target", "raw", "expected"),
    [
        (Look | Pay, '{"account": "a", "cents": 5}', Pay(account="a", cents=5)),
        (Look | Pay, '{"account": "a", "note": 5}', Look(account="a")),
        (Look | Refund, '{"account": "a", "cents": 5}', Look(account="a")),
        (Pay | dict[str, Any], '{"account": "a", "cents": "x"}', {"account": "a", "cents": "x"}),
        (Plan, '{"preview": true, "dry_run": 1}', Plan(preview=True)),
        (in_order(int | str), '"007"', "007"),
        (in_order(int | bool), "true", True),
        (described(int, type="string"), '"5"', 5),
        (described(dt.datetime, type="string"), '"2024-01-02T03:00"', dt.datetime(2024, 1, 2, 3)),
        (ByteSize, '"1.5 KB"', ByteSize(1500)),
        (Base64Str, '"aGVs\\nbG8=\\n"', "hello"),
        (Base64UrlBytes, '"-_8="', b"\xfb\xff"),
        (LowerKeys, '{"A": 1, "b": 2}', {"a": 1, "b": 2}),
    ],
)
def test_what_loses_nothing_is_taken(target, raw, expected):
    assert repr(argguard.parse(raw, target)) == repr(expected)


def test_coercion_reaches_the_branch_that_was_meant():
    value = argguard.parse('{"account": "a", "cents": "5"}', Look | Pay, coerce=True)

    assert value == Pay(account="a", cents=5)


def test_a_strict_mode_offers_no_null_for_a_tag():
    properties = argguard.Guard(Dog).schema_for("openai")["properties"]

    assert properties["kind"]["const"] == "dog"
    assert {"type": "null"} in properties["barks"]["anyOf"]


def test_a_discriminator_is_never_said_to_be_optional():
    [problem] = argguard.check('{"kind": "cow"}', Pet).error.problems

    assert problem.path == "/kind" and "leave" not in problem.message


def test_keys_of_two_branches_are_said_to_exclude_each_other():
    [problem] = argguard.check('{"lives": 1, "barks": true}', Cat | Dog).error.problems

    assert (problem.path, problem.message) == ("/barks", 'cannot be sent together with "lives"')


def test_a_secret_of_any_type_is_not_echoed():
    class Login(BaseModel):
        pin: Secret[int]

    assert "4711" not in argguard.check('{"pin": "4711"}', Login).error.to_json()
