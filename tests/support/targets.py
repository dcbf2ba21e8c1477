"""Targets that generators find hard, and some that look like real tools."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from ipaddress import IPv4Address
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AnyUrl, BaseModel, Field, create_model


class Flat(BaseModel):
    account: str
    amount: int
    dry_run: bool


class Address(BaseModel):
    street: str
    floor: Annotated[int, Field(ge=0, le=200)]


class Customer(BaseModel):
    name: str
    home: Address
    others: list[Address] = []


class Tree(BaseModel):
    label: str
    children: list["Tree"] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    name: str


class Circle(BaseModel):
    kind: Literal["circle"] = "circle"
    radius: float


class Square(BaseModel):
    kind: Literal["square"] = "square"
    side: float


class Note(BaseModel):
    text: str
    unit: Literal["cm", "inch", "px"] = "cm"
    ids: list[int] = []
    tags: list[str] = []
    ratio: float | None = None
    labels: dict[str, str] = {}


def holding(annotation):
    return create_model("Holder", value=(annotation, ...))


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]
_KINDS = (str, int, float, bool)

HARD = {
    "three flat fields": Flat,
    "nested $defs": Customer,
    "recursive model": Tree,
    "tuple": holding(tuple[int, str, bool]),
    "discriminated union": holding(Pet),
    "list of those": holding(list[Pet]),
    "union with defaulted tag": holding(Annotated[Circle | Square, Field(discriminator="kind")]),
    "datetime": holding(datetime),
    "date": holding(date),
    "URL": holding(AnyUrl),
    "IPv4": holding(IPv4Address),
    "ASCII pattern": holding(Annotated[str, Field(pattern=r"^[A-Z]{3}-[0-9]{4}$")]),
    "UUID": holding(UUID),
    "timedelta": holding(timedelta),
    "Decimal": holding(Decimal),
    "dict[int, str]": holding(dict[int, str]),
    r"pattern with \p{L}": holding(Annotated[str, Field(pattern=r"^\p{L}+$")]),
    "20 optional fields": create_model(
        "Wide", **{f"field_{n}": (_KINDS[n % 4] | None, None) for n in range(20)}
    ),
}
FOR_DAMAGE = {
    "flat": Flat,
    "note": Note,
    "nested": Customer,
    "recursive": Tree,
    "unions": HARD["list of those"],
    "optional": HARD["20 optional fields"],
    "open schema": {"type": "object", "properties": {"q": {"type": "string"}, "n": {}}},
    "free object": {"type": "object"},
    "strings": list[str],
    "any JSON": None,
}
