"""The parts of a report. All their text is plain: whoever draws it makes it safe."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from argguard._pipeline.errors.wording import printable
from argguard.testing._excerpts import Excerpt


class Row(NamedTuple):
    """Each count is drawn as its share of `whole`. `extra` cells follow the counts."""

    labels: Sequence[str]
    counts: Mapping[str, int]
    whole: int
    extra: Sequence[str] = ()


class Table(NamedTuple):
    title: str
    labels: Sequence[str]
    verdicts: Sequence[str]
    rows: Sequence[Row]
    extra: Sequence[str] = ()
    caption: str = ""


class Card(NamedTuple):
    """A finding or an example: named lines of text."""

    title: str
    lines: Sequence[tuple[str, str | Excerpt]]


class Report(NamedTuple):
    title: str
    summary: str
    totals: Mapping[str, int]
    notes: Sequence[str]
    tables: Sequence[Table]
    cards: Mapping[str, Sequence[Card]]


def visible(text: str) -> str:
    """One inert line, on which a real line break or tab differs from its escape."""
    return printable(text.replace("\n", "⏎").replace("\t", "⇥"))


def percent(count: float, whole: float = 1) -> str:
    """The share as a percentage, which is 0% or 100% only if it is exactly that."""
    share = 100 * count / (whole or 1)
    if 0 < share < 0.1:
        return "<0.1%"
    if 99.9 < share < 100:
        return ">99.9%"
    return f"{share:.1f}%"


def counted(count: int, noun: str, plural: str = "") -> str:
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"
