"""The one error type, and the JSON or text in which a model reads it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from argguard._pipeline.errors.feedback import error_text, for_answer
from argguard._pipeline.errors.wording import clip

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
    # Whether leaving the key out would fix it too. Only the text form says so.
    _is_optional: bool = field(default=False, kw_only=True, repr=False, compare=False)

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
    """A refusal, worded for the model that has to fix its call or answer.

    `code` says what kind it is, `stage` where it was found, and `problems` what to change.
    `retryable` is false where sending it again cannot help.
    """

    __module__ = "argguard"  # A traceback shows the name that can be imported.
    _tool: str | None = None  # Set by the first Call or Outcome that holds this error.
    _is_answer = False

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
        """`to_dict()` as JSON text."""
        return json.dumps(self.to_dict(), ensure_ascii=False)

    def to_text(self, tool: str | None = None) -> str:
        """What `to_json()` says, as plain lines that end with what the model should do.

        They name `tool`, which the error of a Call or an Outcome already knows.
        """
        return text_of(self, self._tool if tool is None else tool)


def text_of(error: GuardError, tool: str | None, received: str = "") -> str:
    data = error.to_dict()
    for entry, problem in zip(data["problems"], error.problems, strict=False):
        entry["is_optional"] = problem._is_optional
    return error_text(data, tool, is_answer=error._is_answer, received=received)


def note_tool(error: GuardError, tool: object) -> None:
    """Let `to_text()` name the tool whose call was refused."""
    if isinstance(error, GuardError) and error._tool is None and isinstance(tool, str):
        error._tool = tool


def about_answer(error: GuardError) -> GuardError:
    """The same refusal, for a model that was asked for an answer."""
    problems = [
        replace(p, message=for_answer(p.message)) if p.code == "unknown_key" else p
        for p in error.problems
    ]
    message, stage = for_answer(error.message), error.stage
    reworded = GuardError(error.code, message, problems, stage=stage, retryable=error.retryable)
    reworded.__cause__, reworded._is_answer = error.__cause__, True
    return reworded


def error_listing(problems: Iterable[Problem], most: int, code: str = "invalid") -> GuardError:
    """The error for well-formed arguments with these problems, drawing no more than it lists."""
    drawn = list(islice(problems, most + 1))
    if len(drawn) == 1:
        message = "1 problem in the arguments. Fix it and call again."
    else:
        count = f"More than {most}" if len(drawn) > most else len(drawn)
        message = f"{count} problems in the arguments. Fix them and call again."
    return GuardError(code, message, drawn[:most])


def _fit(text: str, size: int) -> str:
    """Shorten `text` until its longest JSON spelling takes at most `size` bytes."""
    text = clip(text, size).encode(errors="backslashreplace").decode()
    while len(json.dumps(text)) > size:
        text = clip(text, len(text) * 3 // 4)
    return text
