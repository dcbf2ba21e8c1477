"""The one error type, and the JSON in which a model reads it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from argguard._pipeline.wording import clip

_MAX_JSON_BYTES = 1950
_STAGES = {
    "limit": "limits",
    "no_json": "extract",
    "syntax": "parse",
    "truncated": "parse",
    "ambiguous": "parse",
    "invalid": "validate",
    "unknown_tool": "call",
    "duplicate_call": "call",
    "denied": "authorize",
}


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing to fix. `path` is a JSON Pointer; `line` and `column` count from 1."""

    path: str
    code: str
    message: str
    line: int | None = None
    column: int | None = None
    _offset: int | None = field(default=None, repr=False, compare=False)

    def _to_dict(self) -> dict[str, Any]:
        entry: dict[str, Any] = {
            "path": _fit(self.path, 300),
            "code": self.code,
            "message": _fit(self.message, 500),
        }
        if self.line is not None:
            entry.update(line=self.line, column=self.column)
        return entry


class GuardError(ValueError):
    """A refusal, worded so that the model can fix its call in one retry."""

    def __init__(
        self,
        code: str,
        message: str,
        problems: Iterable[Problem] = (),
        *,
        stage: str | None = None,
        retryable: bool = True,
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.problems = tuple(problems)
        self.stage = stage or _STAGES.get(code, "execute")
        self.retryable = retryable

    def __str__(self) -> str:
        error = self.to_dict()
        details = (f"  {p['path'] or '(root)'}: {p['message']}" for p in error["problems"])
        return "\n".join([error["message"], *details])

    def to_dict(self) -> dict[str, Any]:
        """The error as JSON data. Problems that would take it past 2 kB are left out."""
        listed: list[dict[str, Any]] = []
        error = {
            "status": "ERROR",
            "code": self.code,
            "stage": self.stage,
            "retryable": self.retryable,
            "message": _fit(self.message, 700 if self.problems else 1750),
            "problems": listed,
        }
        room = _MAX_JSON_BYTES - len(json.dumps(error))
        for problem in self.problems:
            entry = problem._to_dict()
            room -= len(json.dumps(entry)) + 2
            if room < 0:
                break
            listed.append(entry)
        return error

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False)


def _fit(text: str, size: int) -> str:
    """Shorten `text` until its longest JSON spelling takes at most `size` bytes."""
    text = clip(text, size).encode(errors="backslashreplace").decode()
    while len(json.dumps(text)) > size:
        text = clip(text, len(text) * 3 // 4)
    return text
