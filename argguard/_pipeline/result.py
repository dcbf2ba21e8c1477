"""What the stages hand on, and what the pipeline hands back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from argguard._pipeline.errors import GuardError

T = TypeVar("T")


class Repair(NamedTuple):
    """One kind of change, at its first offset in the raw text. A lossy one guessed or dropped."""

    kind: str
    offset: int
    lossy: bool = False


def as_repairs(offsets: dict[str, int]) -> tuple[Repair, ...]:
    """Lossless repairs, from the first offset of each kind, in the order of the text."""
    kinds = sorted(offsets, key=offsets.__getitem__)
    return tuple([Repair(kind, offsets[kind]) for kind in kinds])


@dataclass(slots=True)
class Parsed:
    """Strict JSON text, its data, and the repairs that it took to get them."""

    encoded: bytes
    data: Any
    repairs: tuple[Repair, ...]


@dataclass(slots=True)
class Reading:
    """What a pipeline made of one input. `data` is kept where only validation refused it."""

    data: Any  # JSON data.
    value: Any  # The same as the target's type, or None if there is an error.
    repairs: tuple[Repair, ...]
    error: GuardError | None

    @classmethod
    def refused(cls, error: GuardError) -> "Reading":
        return cls(None, None, (), error)


if TYPE_CHECKING:
    # A type checker narrows only a union by its `ok`. At run time both are the one class below.

    @dataclass
    class _Accepted(Generic[T]):
        ok: Literal[True]
        value: T
        repairs: tuple[Repair, ...]
        error: None

        def __bool__(self) -> Literal[True]: ...

    @dataclass
    class _Refused:
        ok: Literal[False]
        value: None
        repairs: tuple[Repair, ...]
        error: GuardError

        def __bool__(self) -> Literal[False]: ...

    Result: TypeAlias = _Accepted[T] | _Refused

    def new_result(
        ok: bool, value: T, repairs: tuple[Repair, ...], error: GuardError | None
    ) -> Result[T]: ...

else:

    @dataclass(slots=True)
    class Result(Generic[T]):
        """What `check` found.

        If `ok`, `value` is the typed value and `repairs` lists what had to be changed. Otherwise
        `error` says why it was refused, and `value` is None. It is true only if `ok`.
        """

        ok: bool
        value: T
        repairs: tuple[Repair, ...] = ()
        error: GuardError | None = None

        def __bool__(self) -> bool:
            return self.ok

    new_result = Result
