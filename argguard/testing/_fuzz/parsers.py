"""Scoring a parser on damaged replies, fault by fault."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel

from argguard._pipeline.errors.wording import clip
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.values import same
from argguard.testing._damage.samples import FAULTS, Sample, with_faults
from argguard.testing._fuzz.campaign import Campaign, Trial, crash
from argguard.testing._values.choices import Choose, pick
from argguard.testing._values.generator import Generator

VERDICTS = ("right", "refused", "wrong", "crashed")
ROWS = ("none", *FAULTS, "combined")
PASSES_VALIDATION = "a wrong value that passes validation"
_FAILS_VALIDATION = "a wrong value that validation would stop"
_MOST_CUTS = 200


@dataclass(frozen=True, slots=True)
class Parser:
    """It refuses by raising one of `refusals`, or by returning None."""

    parse: Callable[[str], Any]
    refusals: tuple[type[BaseException], ...] = (ValueError,)


def campaigns(
    pipeline: Pipeline, parser: Parser | None, rows: Sequence[str], seed: object
) -> dict[str, Campaign[Sample]]:
    """A campaign for each of `rows` that has a place in the target's values."""
    generator = Generator(pipeline)
    every = {
        row: Campaign(
            partial(_sample, generator, row), partial(_worst, pipeline, parser), (seed, row)
        )
        for row in rows
    }
    return {row: campaign for row, campaign in every.items() if campaign.is_possible}


def _sample(generator: Generator, row: str, choose: Choose) -> Sample:
    if row == "combined":
        return with_faults(generator, [pick(choose, FAULTS) for _ in range(3)], 2, choose)
    faults = [] if row == "none" else [row]
    return with_faults(generator, faults, len(faults), choose)


def _worst(pipeline: Pipeline, parser: Parser | None, sample: Sample) -> Trial:
    """The sample's worst score. Text that is only cut off is also cut at each earlier place."""
    trial = score(pipeline, parser, sample.raw, sample.value)
    if sample.faults == ("truncated",):
        for size in range(len(sample.raw) - 1, 0, -1)[:_MOST_CUTS]:
            if trial.cause not in ("", _FAILS_VALIDATION):
                break
            shorter = score(pipeline, parser, sample.raw[:size], sample.value)
            trial = shorter if shorter.cause else trial
    return trial


def score(pipeline: Pipeline, parser: Parser | None, raw: str, intended: Any) -> Trial:
    """Score `parser` on one damaged reply. Without a parser, it scores the pipeline itself."""
    try:
        if parser is None:
            reading = pipeline.read(raw)
            got, is_refused = reading.data, reading.error is not None
        else:
            got = parser.parse(raw)
            is_refused = got is None and intended is not None
    except (Exception, SystemExit) as error:
        if parser is not None and isinstance(error, parser.refusals):
            return Trial("refused", raw, intended=intended)
        return crash(raw, error, intended)
    if is_refused:
        return Trial("refused", raw, intended=intended)
    if _is_same(got, intended) or _is_as_built(got, pipeline.read(json.dumps(intended)).value):
        return Trial("right", raw, intended=intended)
    got = _as_data(got)
    if _is_same(got, intended):
        return Trial("right", raw, intended=intended)
    cause = _FAILS_VALIDATION if pipeline.revalidate(got).error else PASSES_VALIDATION
    return Trial("wrong", raw, cause, clip(_spelled(got), 300), intended)


def _is_same(got: Any, intended: Any) -> bool:
    try:
        return same(got, intended)
    except Exception:  # A parser's own type may not compare.
        return False


def _is_as_built(got: Any, built: Any) -> bool:
    """Only the fields that were sent count: a default such as the time differs on each build."""
    if not isinstance(built, BaseModel):
        return _is_same(got, built)
    if isinstance(got, BaseModel):
        dumps = (each.model_dump(exclude_unset=True, warnings=False) for each in (got, built))
        return type(got) is type(built) and _is_same(*dumps)
    return any(_is_same(got, built.model_dump(mode=m, warnings=False)) for m in ("python", "json"))


def _as_data(got: Any) -> Any:
    if not hasattr(got, "model_dump"):
        return got
    return got.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)


def _spelled(got: Any) -> str:
    try:
        return json.dumps(got, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return repr(got)
