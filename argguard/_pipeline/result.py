"""What the pipeline hands back."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from argguard._pipeline.errors import GuardError

T = TypeVar("T")


class Repair(NamedTuple):
    """One kind of change, at its first offset in the raw text. A lossy one guessed or dropped."""

    kind: str
    offset: int
    lossy: bool = False


@dataclass(slots=True)
class Result(Generic[T]):
    """The value and the repairs that it took, or the error. A refusal's `value` is None."""

    ok: bool
    value: T
    repairs: tuple[Repair, ...] = ()
    error: GuardError | None = None
