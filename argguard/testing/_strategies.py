"""Hypothesis strategies over the generators."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any, TypeVar

try:
    from hypothesis import reject
    from hypothesis import strategies as st
except ImportError as error:
    raise ImportError(
        'the strategies need hypothesis: run pip install ".[testing]" in a clone of argguard'
    ) from error

from argguard._pipeline.cache import pipeline_for
from argguard.testing._damage import samples
from argguard.testing._damage.samples import FAULTS, Sample
from argguard.testing._values import violations
from argguard.testing._values.choices import Choose, DeadEnd, retrying, seeded
from argguard.testing._values.generator import Generator

T = TypeVar("T")


def valid(target: Any) -> st.SearchStrategy[Any]:
    """JSON values that `target`, a Python type or a JSON Schema, accepts.

    Like the other strategies, it raises TypeError or ValueError for a target that cannot be used.
    """
    generator = Generator(pipeline_for(target, {}))
    return _strategy(lambda choose: generator.valid(choose).value, "value that the target accepts")


def invalid(target: Any) -> st.SearchStrategy[Any]:
    """JSON values that break exactly one of the target's constraints."""
    make = partial(violations.invalid, Generator(pipeline_for(target, {})))
    return _strategy(make, "value that breaks just one of the target's constraints")


def damaged(target: Any, *, faults: Iterable[str] | None = None) -> st.SearchStrategy[Sample]:
    """Valid values as a model might write them, with one to three of `faults`, or of all."""
    if isinstance(faults, str):
        raise TypeError(f"faults must be a list of names, got {faults!r}")
    names = FAULTS if faults is None else tuple(faults)
    if not names or any(name not in FAULTS for name in names):
        raise ValueError(f"faults must be some of {', '.join(FAULTS)}; got {list(names)}")
    make = partial(samples.damaged, Generator(pipeline_for(target, {})), names)
    return _strategy(make, "valid value with a place for these faults")


def _strategy(make: Callable[[Choose], T], wanted: str) -> st.SearchStrategy[T]:
    try:
        retrying(seeded(0), make, 500)
    except DeadEnd:
        raise ValueError(f"found no {wanted}") from None

    @st.composite
    def examples(draw: st.DrawFn, retries: int) -> T:
        try:
            return make(lambda n: draw(_below(n)))
        except DeadEnd:
            if not retries:
                reject()
        return draw(examples(retries - 1))  # Nested, so that shrinking can drop the failed tries.

    return examples(15)


@lru_cache(maxsize=1024)
def _below(n: int) -> st.SearchStrategy[int]:
    return st.integers(0, n - 1)
