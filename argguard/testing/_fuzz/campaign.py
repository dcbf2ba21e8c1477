"""What the campaigns share: numbered examples, their scores, and shrinking what fails."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

from argguard._pipeline.errors.wording import clip
from argguard.testing._values.choices import Choose, DeadEnd, recording, seeded, shrink

T = TypeVar("T")

_ATTEMPTS = 200
# A fault that few values have a place for, such as LaTeX, still gets its share of the examples.
_ATTEMPTS_WHEN_POSSIBLE = 10_000
_SHRINK_TRIES = 300


class Trial(NamedTuple):
    """What came of one input. Only a failure has a `cause`, and those that share it are one."""

    verdict: str
    input: str
    cause: str = ""
    detail: str = ""
    intended: Any = None


class Finding(NamedTuple):
    """A shrunk failure. A campaign of so many `examples` with the same seed finds it again."""

    trial: Trial
    examples: int


class _Failure(NamedTuple):
    """A failed trial, the number of its example, and the choices that make it again."""

    trial: Trial
    number: int
    choices: list[int]


@dataclass
class Campaign(Generic[T]):
    """Example `n` depends only on `seed` and `n`, so any part of a run can be repeated alone."""

    make: Callable[[Choose], T]
    attempt: Callable[[T], Trial]
    seed: object
    counts: Counter[str] = field(default_factory=Counter)
    _smallest: dict[str, _Failure] = field(default_factory=dict)

    @cached_property
    def is_possible(self) -> bool:
        return _example(self.make, seeded("possible"), _ATTEMPTS) is not None

    def run(self, number: int) -> Trial | None:
        attempts = _ATTEMPTS_WHEN_POSSIBLE if self.is_possible else _ATTEMPTS
        if (example := _example(self.make, seeded((self.seed, number)), attempts)) is None:
            return None
        made, choices = example
        trial = self.attempt(made)
        self.counts[trial.verdict] += 1
        known = self._smallest.get(trial.cause)
        is_smallest = known is None or len(trial.input) < len(known.trial.input)
        if trial.cause and is_smallest:
            self._smallest[trial.cause] = _Failure(trial, number, choices)
        return trial

    def findings(self, can_shrink: Callable[[Trial], bool] = bool) -> Iterator[Finding]:
        for trial, number, choices in self._smallest.values():
            seen = [trial]  # A flaky failure may not come back, so keep what was really seen.
            if can_shrink(trial):
                shrink(choices, partial(self._size_if_failing, seen), _SHRINK_TRIES)
            yield Finding(min(reversed(seen), key=lambda trial: len(trial.input)), number + 1)

    def _size_if_failing(self, seen: list[Trial], choose: Choose) -> int | None:
        trial = self.attempt(self.make(choose))
        if trial.cause != seen[0].cause:
            return None
        seen.append(trial)
        return len(trial.input)


def _example(
    make: Callable[[Choose], T], choose: Choose, attempts: int
) -> tuple[T, list[int]] | None:
    for _ in range(attempts):
        choices: list[int] = []
        with suppress(DeadEnd):
            return make(recording(choose, choices)), choices
    return None


def crash(input: str, error: BaseException, intended: Any = None) -> Trial:
    """A crash is known by its type and the line that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    place = f" in {frames[-1].name}, line {frames[-1].lineno}" if len(frames) > 1 else ""
    return Trial("crashed", input, type(error).__name__ + place, clip(str(error), 300), intended)
