"""Two calls are the same exactly when the tool gets equal values."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import IPv6Address
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator, AliasChoices, BaseModel, Field, HttpUrl, SecretStr

from argguard import Call, Toolbox
from tests.tools.helpers import call, codes, yes

ID = "0f8fad5b-d9cb-469f-a165-70867728950e"
ticks = itertools.count()


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


class Size(Enum):
    SMALL = "s"


class Named(BaseModel):
    name: str = Field(validation_alias=AliasChoices("Name", "title"))


class Stamped(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    at: int = Field(default_factory=lambda: next(ticks) // 50)
    stay: timedelta


@dataclass
class Parcel:
    stay: timedelta
    id: UUID = field(default_factory=uuid4)


Salted = Annotated[str, AfterValidator(lambda text: text + os.urandom(8).hex())]
SAME = {
    "uuid": (UUID, ID, ID.upper()),
    "duration": (timedelta, "PT60M", "PT1H"),
    "path": (Path, "a//b", "a/b"),
    "instant": (datetime, "2030-01-01T00:00:00Z", "2030-01-01T01:00:00+01:00"),
    "time of day": (time, "09:00:00Z", "10:00:00+01:00"),
    "decimal": (Decimal, "5.50", 5.5),
    "long decimal": (Decimal, "0.12345678901234567890", "0.1234567890123456789"),
    "address": (IPv6Address, "::1", "0:0:0:0:0:0:0:1"),
    "url": (HttpUrl, "https://EXAMPLE.com", "https://example.com/"),
    "set": (set[int], [1001, 1009], [1009, 1001]),
    "typed keys": (dict[UUID, Size], {ID: "s"}, {ID.upper(): "s"}),
    "aliases": (Named, {"Name": "a"}, {"title": "a"}),
    "validator": (Annotated[str, AfterValidator(str.lower)], "Ada", "ADA"),
    "nested default": (Cat, {}, {"kind": "cat"}),
    "fresh id": (Stamped, {"stay": "PT60M"}, {"stay": "PT1H"}),
    "fresh id in a dataclass": (Parcel, {"stay": "PT60M"}, {"stay": "PT1H"}),
    "salt": (Salted, "a", "a"),
    "iterator": (Iterable[int], [1], [1]),
}
DIFFERENT = {
    "text and number": (tuple[Decimal, int | str], [1, "7"], [1, 7]),
    "list order": (list[int], [1, 2], [2, 1]),
    "tags": (Cat | Dog, {"kind": "cat"}, {"kind": "dog"}),
    "secrets": (SecretStr, "a", "b"),
    "salt": (Salted, "a", "b"),
    "iterator": (Iterable[int], [1], [2]),
    "true and one": (bool | int, True, 1),
}


def box_for(annotation, then=lambda: "done", **options):
    box, ran = Toolbox(approve=yes, ledger=":memory:"), []

    @box.tool(side_effect=True, **options)
    def act(value: annotation):
        ran.append(value)
        return then()

    return box, ran


def runs(annotation, first, second, ids, **options):
    box, ran = box_for(annotation, **options)
    for id, value in zip(ids, (first, second), strict=True):
        box.execute(Call(id, "act", {"value": value}), scope="s")
    return len(ran)


WAYS = {
    "delivered again": {"ids": "aa"},
    "retried after an unknown outcome": {"ids": "ab", "then": lambda: 1 / 0},
    "under a key of its arguments": {"ids": "ab", "key": lambda call, _: str(call.arguments)},
}


@pytest.mark.parametrize("way", WAYS.values(), ids=list(WAYS))
@pytest.mark.parametrize("case", SAME.values(), ids=list(SAME))
def test_equal_values_run_once(case, way):
    assert runs(*case, **way) == 1


@pytest.mark.parametrize("way", WAYS.values(), ids=list(WAYS))
@pytest.mark.parametrize("case", DIFFERENT.values(), ids=list(DIFFERENT))
def test_different_values_both_run(case, way):
    assert runs(*case, **way) == 2


def test_an_empty_list_is_not_the_list_that_a_factory_makes():
    class Mail(BaseModel):
        copy_to: list[str] = Field(default_factory=lambda: ["boss"])

    box, ran = box_for(Mail)
    for value in ({}, {"copy_to": []}, {"copy_to": ["boss"]}):
        box.execute(call("act", "a", value=value), scope="s")

    assert [mail.copy_to for mail in ran] == [["boss"], []]


def test_a_clock_that_has_moved_on_does_not_make_a_second_call():
    now = [1]

    @dataclass
    class Order:
        at: int = field(default_factory=lambda: now[0])

    box, ran = Toolbox(approve=yes, ledger=":memory:"), []

    @box.tool(side_effect=True)
    def ship(
        order: Order,
        sent: Annotated[datetime, Field(default_factory=lambda: datetime(2030, 1, now[0]))],
    ):
        ran.append((order.at, sent.day))

    for order in ({}, {}, {"at": 7}, {"at": 8}):
        box.execute(Call("a", "ship", {"order": order}), scope="s")
        now[0] += 1

    assert ran == [(1, 1), (7, 3), (8, 4)]


def test_a_retry_stays_blocked_when_a_default_has_changed_since():
    today = ["Monday"]

    class Booking(BaseModel):
        day: str = Field(default_factory=lambda: today[0])

    box, ran = box_for(Booking, then=lambda: 1 / 0)
    box.execute(call("act", value={}), scope="s")
    today[0] = "Tuesday"

    assert (codes(box.execute(call("act", value={}), scope="s")), len(ran)) == (
        ["outcome_unknown"],
        1,
    )


def test_a_key_function_sees_the_one_spelling_under_the_shown_names():
    box, seen = Toolbox(approve=yes, ledger=":memory:"), []

    @box.tool(side_effect=True, key=lambda call, _: seen.append(call.arguments) or "key")
    def move(id: UUID, source: Annotated[Path, Field(alias="from")], speed: float = 1.0): ...

    box.execute(Call("a", "move", {"id": ID.upper(), "from": "a//b"}))

    assert seen == [{"from": "a/b", "id": ID, "speed": 1}]


def test_a_set_in_a_key_has_one_order():
    key = lambda call, _: set(call.arguments["value"])  # noqa: E731

    assert runs(list[int], [1001, 1009], [1009, 1001], "ab", key=key) == 1


def test_without_a_key_or_a_scope_nothing_runs_and_nobody_is_asked():
    asked = []
    box = Toolbox(approve=lambda *_: asked.append(1) or True, ledger=":memory:")
    box.register("open_account", {"properties": {}}, lambda: "acme's", side_effect=True)
    [outcome] = box.execute(Call("call_0", "open_account", {}), context="acme")

    assert (outcome.error.code, outcome.error.retryable, asked) == ("tool_failed", False, [])
    assert "scope=" in str(outcome.exception)
    assert box.execute(Call("call_0", "open_account", {}), scope="")[0].ok


@pytest.mark.parametrize(
    "delivery",
    [
        '<tool_call>{"name": "act", "arguments": {"value": 1}}</tool_call>',
        {"functionCall": {"name": "act", "args": {"value": 1}}},
        Call("", "act", {"value": 1}),
    ],
)
def test_a_call_without_an_id_runs_once_in_a_scope(delivery):
    box, ran = box_for(int)
    first, again, elsewhere = (box.execute(delivery, scope=scope)[0] for scope in "aab")

    assert (first.replayed, again.replayed, elsewhere.replayed, ran) == (False, True, False, [1, 1])
    assert "Nothing ran again" in again.to_text()
    assert "Nothing ran again" in again.to_json()


@pytest.mark.parametrize(
    "result", [{1: "a", "1": "b"}, [{("a", "b"): 1, "a,b": 2}], {True: 1, "true": 2}]
)
def test_a_result_never_loses_an_entry(result):
    box = Toolbox()
    box.register("look", {"properties": {}}, lambda: result)
    [outcome] = box.execute(call("look"))

    assert outcome.error.code == "tool_failed"
    assert not outcome
    assert "two keys" in str(outcome.exception)
