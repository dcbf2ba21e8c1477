"""A short piece of a model's text, split at the place of a repair or a refusal."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.explanation import offset_at
from argguard._pipeline.errors.wording import clip
from argguard._pipeline.result import Repair

_CONTEXT = 150
# What gets marked: a fence, a tag, a comment's start, an escape, a word or one character.
_TOKEN = re.compile(r"[`~]{3}\w{0,10}|<[^<>]{1,30}>|/[/*]|\\.|[\w.+-]{1,30}|.|", re.S)


class Excerpt(NamedTuple):
    """A piece of a model's text. `outcome` is the repaired value or the error."""

    before: str
    marked: str
    after: str
    outcome: str


def excerpt(
    raw: Any, fault: str, data: Any, repairs: Iterable[Repair], error: GuardError | None
) -> Excerpt:
    text = raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False)
    if error is None:
        offsets = (repair.offset for repair in repairs if repair.kind == fault)
        offset = next(offsets, None) if isinstance(raw, str) else None
        outcome = json.dumps(data, ensure_ascii=False)
    else:
        offset, outcome = _refusal(text, fault, error)
    if offset is None:
        return Excerpt(clip(text, 2 * _CONTEXT), "", "", clip(outcome, 2 * _CONTEXT))
    token = _TOKEN.match(text, offset)
    assert token is not None
    before = text[:offset]
    if offset > _CONTEXT:
        before = "..." + before[-_CONTEXT:]
    after = clip(text[token.end() :], _CONTEXT)
    return Excerpt(before, token[0], after, clip(outcome, 2 * _CONTEXT))


def _refusal(text: str, fault: str, error: GuardError) -> tuple[int | None, str]:
    """The offset of the problem that `fault` names, or else of the first, and its words."""
    if not error.problems:
        return None, f"{error.code}: {error.message}"
    problem = next((each for each in error.problems if each.code == fault), error.problems[0])
    outcome = " ".join(filter(None, [f"{error.code}:", problem.path, problem.message]))
    if problem.line is None or problem.column is None:
        return None, outcome
    return offset_at(text, problem.line, problem.column), outcome
