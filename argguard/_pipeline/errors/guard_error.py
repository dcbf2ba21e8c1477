"""The one error type, and its JSON."""

import json
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from argguard._pipeline.errors import explanation
from argguard._pipeline.errors.explanation import Note, Origin
from argguard._pipeline.errors.feedback import ErrorReport, answer_text, call_text
from argguard._pipeline.errors.headlines import UNREADABLE, Headline, count_of_problems
from argguard._pipeline.errors.problem import Problem, Wrapper, key_problem
from argguard._pipeline.errors.wording import fit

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


class GuardError(ValueError):
    """A refusal. `to_text()` and `to_json()` are for the model, and `str()` is for a person.

    `code` says what kind it is, `stage` where it was found, and `problems` what to change.
    `retryable` is false where sending it again cannot help.
    """

    __module__ = "argguard"  # A traceback shows the name that can be imported.
    _tool: str | None = None  # The first Call or Outcome that holds this error sets it.
    _is_answer = False
    _headline: Headline | None = None  # Without one, every reader gets `message`.
    _origin: Origin | None = None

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
        report = self._report()
        headline = report.message if self._headline is None else self._headline.for_person
        return explanation.summary(headline, report.problems, self._origin)

    def __repr__(self) -> str:
        report = self._report()
        if not report.problems:
            return f"GuardError({self.code!r}, {report.message!r})"
        first, *others = report.problems
        problem = f"{first.path or '(root)'}: {first.message}"
        more = f", and {len(others)} more" if others else ""
        return f"GuardError({self.code!r}, {problem!r}{more})"

    @property
    def raw(self) -> str | None:
        """The refused text, or None for an error that is not about a text."""
        return None if self._origin is None else self._origin.text

    def explain(self) -> str:
        """Each problem with a caret under its place in `raw`. It shows secrets too."""
        if self._origin is None:
            return str(self)
        return explanation.pointed_at(self._origin.text, notes_on(self), "<reply>")

    def to_dict(self) -> dict[str, Any]:
        """The error as JSON data. Problems that would take it past 2 kB are left out."""
        report = self._report()
        return self._as_dict(report.message, report.problems)

    def to_json(self) -> str:
        """`to_dict()` as JSON text."""
        return json.dumps(self.to_dict(), ensure_ascii=False)

    def to_text(self, tool: str | None = None) -> str:
        """What `to_json()` says, as plain lines that end with what the model should do.

        They name `tool`, which the error of a Call or an Outcome already knows. Without a tool,
        an error of `parse` or `check` asks for the answer again.
        """
        if tool is None:
            tool = self._tool
        if tool is None and self._origin is not None:
            return text_of(about_answer(self), None)
        return text_of(self, tool)

    def _report(self) -> ErrorReport:
        """What fits into 2 kB of JSON. Every form of the error says this much."""
        message = fit(self.message, 700 if self.problems else 1750)
        room = _MAX_JSON_BYTES - len(json.dumps(self._as_dict(message, [])))
        listed = []
        for problem in self.problems:
            fitted = replace(
                problem, path=fit(problem.path, 300), message=fit(problem.message, 500)
            )
            room -= len(json.dumps(_problem_as_dict(fitted))) + len(", ")
            if room < 0:
                break
            listed.append(fitted)
        is_bare_count = self._headline is not None and self._headline.is_bare_count
        return ErrorReport(self.code, self.stage, self.retryable, message, listed, is_bare_count)

    def _as_dict(self, message: str, problems: list[Problem]) -> dict[str, Any]:
        return {
            "status": "ERROR",
            "code": self.code,
            "stage": self.stage,
            "retryable": self.retryable,
            "message": message,
            "problems": [_problem_as_dict(problem) for problem in problems],
        }


def error_listing(problems: Iterable[Problem], most: int, code: str = "invalid") -> GuardError:
    """The error for a well-formed value with these problems. It draws no more than it lists."""
    drawn = list(islice(problems, most + 1))
    listed = drawn[:most]
    return _headed(code, count_of_problems(len(listed), has_more=len(drawn) > most), listed)


def unreadable(code: str, problem: Problem) -> GuardError:
    """The error for a text that cannot be read as one value."""
    error = _headed(code, UNREADABLE[code], [problem])
    if code == "invalid":  # NaN is found while parsing, and not by the validator.
        error.stage = "parse"
    return error


def about_answer(error: GuardError) -> GuardError:
    """The same refusal, for a model that was asked for an answer and not for a call."""
    message = error.message if error._headline is None else error._headline.for_answer
    problems = map(_problem_in_answer, error.problems)
    reworded = GuardError(
        error.code, message, problems, stage=error.stage, retryable=error.retryable
    )
    reworded._is_answer = True
    reworded._headline = error._headline
    reworded._origin = error._origin
    reworded.__cause__ = error.__cause__
    return reworded


def text_of(error: GuardError, tool: str | None, received: str = "") -> str:
    """The text for the model. `received` is the start of arguments that could not be read."""
    if error._is_answer:
        return answer_text(error._report(), tool, received)
    return call_text(error._report(), tool, received)


def note_tool(error: GuardError, tool: object) -> None:
    """Let `to_text()` name the tool whose call was refused."""
    if isinstance(tool, str) and error._tool is None:
        error._tool = tool


def note_origin(error: GuardError, origin: Origin) -> None:
    """Let `str()`, `raw` and `explain()` speak of the text that was refused."""
    error._origin = origin


def notes_on(error: GuardError) -> list[Note]:
    """Each problem at its offset in `error.raw`."""
    if error._origin is None:
        return [Note(0, f"error: {error.message}")]
    return explanation.problem_notes(error.message, error.problems, error._origin)


def _headed(code: str, headline: Headline, problems: list[Problem]) -> GuardError:
    error = GuardError(code, headline.for_call, problems)
    error._headline = headline
    return error


def _problem_in_answer(problem: Problem) -> Problem:
    if isinstance(problem.facts, Wrapper) and problem.facts.around == "arguments":
        return key_problem(problem.path, Wrapper(around="answer"))
    return problem


def _problem_as_dict(problem: Problem) -> dict[str, Any]:
    entry: dict[str, Any] = {"path": problem.path, "code": problem.code, "message": problem.message}
    if problem.line is not None:
        entry.update(line=problem.line, column=problem.column)
    return entry
