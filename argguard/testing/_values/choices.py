"""The one source of randomness: `choose(n)` is below `n`, and 0 is the simplest answer.

Hypothesis, a seeded generator or a recorded list can stand behind it, so the same code serves
strategies and commands, and smaller choices make a smaller example.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import NamedTuple, TypeVar

T = TypeVar("T")
Choose = Callable[[int], int]


class DeadEnd(Exception):
    """The choices made so far lead to no valid example."""


def pick(choose: Choose, options: Sequence[T]) -> T:
    if not options:
        raise DeadEnd
    return options[choose(len(options)) if len(options) > 1 else 0]


def retrying(choose: Choose, make: Callable[[Choose], T], attempts: int) -> T:
    """Each attempt shifts the choices, so that a run of zeros does not meet one dead end again."""
    for shift in range(attempts):
        with suppress(DeadEnd):
            return make(_shifted(choose, shift) if shift else choose)
    raise DeadEnd


def _shifted(choose: Choose, shift: int) -> Choose:
    offsets = Random(shift)
    return lambda n: (choose(n) + offsets.randrange(n)) % n


def seeded(seed: object) -> Choose:
    return Random(str(seed)).randrange


def recording(choose: Choose, record: list[int]) -> Choose:
    def recorded(n: int) -> int:
        record.append(choose(n))
        return record[-1]

    return recorded


def replaying(choices: Sequence[int]) -> Choose:
    rest = iter(choices)
    return lambda n: min(next(rest, 0), n - 1)


class _Failure(NamedTuple):
    """Choices that lead to a failure. Of two, the smaller is the better example."""

    size: int
    number_of_choices: int
    choices: list[int]


def shrink(
    choices: list[int], size_if_failing: Callable[[Choose], int | None], tries: int
) -> list[int]:
    """Choices that still fail, and give the smallest example found in so many tries.

    It simplifies one position after another, and starts again for as long as that helps.
    """
    size = size_if_failing(replaying(choices))
    if size is None:
        return choices
    best = _Failure(size, len(choices), choices)
    position = 0
    has_improved = False
    while tries > 0:
        if position >= len(best.choices):
            if not has_improved:
                break
            position, has_improved = 0, False
        for simpler in _simpler_at(best.choices, position):
            tries -= 1
            failure = _failure_of(simpler, size_if_failing)
            if failure is not None and failure < best:
                best, has_improved = failure, True
                break
        else:
            position += 1
    return best.choices


def _failure_of(
    choices: list[int], size_if_failing: Callable[[Choose], int | None]
) -> _Failure | None:
    used: list[int] = []
    try:
        size = size_if_failing(recording(replaying(choices), used))
    except DeadEnd:
        return None
    return None if size is None else _Failure(size, len(used), used)


def _simpler_at(choices: list[int], position: int) -> Iterator[list[int]]:
    before, choice = choices[:position], choices[position]
    for dropped in (16, 8, 4, 3, 2, 1):
        yield before + choices[position + dropped :]
    if choice:
        for dropped in range(7):  # A choice that ends a list frees those that filled it.
            yield [*before, 0, *choices[position + 1 + dropped :]]
        for halvings in range(1, choice.bit_length()):
            yield [*before, choice - (choice >> halvings), *choices[position + 1 :]]
