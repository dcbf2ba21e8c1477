"""What the pipeline hands back."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Generic, NamedTuple, TypeVar

from argguard._pipeline.errors import GuardError

T = TypeVar("T")
_OFFSET = itemgetter(1)


class Repair(NamedTuple):
    """One kind of change, at its first offset in the raw text. A lossy one guessed or dropped."""

    kind: str
    offset: int
    lossy: bool = False


def as_repairs(offsets: dict[str, int]) -> tuple[Repair, ...]:
    """Lossless repairs, from the first offset of each kind, in the order of the text."""
    repairs = []
    for kind, offset in offsets.items():  # On this path a comprehension and `Repair()` cost more.
        repairs.append(tuple.__new__(Repair, (kind, offset, False)))
    if len(repairs) > 1:
        repairs.sort(key=_OFFSET)
    return tuple(repairs)


@dataclass(slots=True)
class Result(Generic[T]):
    """The value and the repairs that it took, or the error. A refusal's `value` is None."""

    ok: bool
    value: T
    repairs: tuple[Repair, ...] = ()
    error: GuardError | None = None
