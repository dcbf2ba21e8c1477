"""A short piece of a model's text, split at the place of a repair or a refusal."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.wording import clip
from argguard._pipeline.result import Repair

_CONTEXT = 150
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
    before = "..." * (offset > _CONTEXT) + text[max(offset - _CONTEXT, 0) : offset]
    after = clip(text[token.end() :], _CONTEXT)
    return Excerpt(before, token[0], after, clip(outcome, 2 * _CONTEXT))


def _refusal(text: str, fault: str, error: GuardError) -> tuple[int | None, str]:
    problem = min(error.problems, key=lambda problem: problem.code != fault, default=None)
    if problem is None:
        return None, f"{error.code}: {error.message}"
    outcome = f"{error.code}: {problem.path} {problem.message}".replace(":  ", ": ", 1)
    if problem.line is None or problem.column is None:
        return None, outcome
    earlier = text.split("\n", problem.line - 1)[: problem.line - 1]
    return sum(len(line) + 1 for line in earlier) + problem.column - 1, outcome
