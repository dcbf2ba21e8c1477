"""An error for a person: each problem with its place in the refused text."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from argguard._pipeline.errors.problem import Problem
from argguard._pipeline.errors.wording import printable

_CONTEXT = 50  # How many characters are shown on each side of a place.


class Note(NamedTuple):
    """Something to say about one offset of a text."""

    offset: int
    text: str


class Origin:
    """The text that a pipeline refused, and the name of the target that it did not fit.

    Finding the problems in the text takes a second reading, so `locate` is called only when a
    person asks. It gives an offset for each problem.
    """

    def __init__(self, raw: str | bytes, target: str, locate: Callable[[str], list[int]]) -> None:
        self._raw = raw
        self.target = target
        self._locate = locate

    @cached_property
    def text(self) -> str:
        return self._raw.decode(errors="replace") if isinstance(self._raw, bytes) else self._raw

    @cached_property
    def offsets(self) -> list[int]:
        return self._locate(self.text)

    def __getstate__(self) -> dict[str, object]:
        # `locate` holds the target, which may be a class that cannot be pickled.
        return {"text": self.text, "target": self.target, "offsets": self.offsets}


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


def offset_at(text: str, line: int, column: int) -> int:
    earlier_lines = text.split("\n", line - 1)[: line - 1]
    return sum(len(earlier) + 1 for earlier in earlier_lines) + column - 1


def summary(headline: str, problems: Sequence[Problem], origin: Origin | None) -> str:
    """The headline, then a line for each problem. It quotes no more than their messages do."""
    if origin is None:
        lines = [headline]
        places = [(problem.line, problem.column) for problem in problems]
    else:
        lines = [f"Cannot read {origin.target}: {headline}"]
        places = [line_and_column(origin.text, offset) for offset in origin.offsets]
    for problem, (line, column) in zip(problems, places, strict=False):
        place = "" if line is None else f"line {line}, column {column}: "
        lines.append(f"  {place}{problem.path or '(root)'}: {problem.message}")
    return "\n".join(map(printable, lines))


def problem_notes(message: str, problems: Sequence[Problem], origin: Origin) -> list[Note]:
    if not problems:
        return [Note(0, f"error: {message}")]
    notes = []
    for problem, offset in zip(problems, origin.offsets, strict=False):
        where = f"{problem.path}: " if problem.path else ""
        notes.append(Note(offset, f"error: {where}{problem.message}"))
    return notes


def pointed_at(text: str, notes: Sequence[Note], name: str, first_line: int = 1) -> str:
    """Each note with a caret under its place, as a compiler prints it.

    `text` starts on `first_line` of the file that is called `name`.
    """
    blocks = []
    for offset, note in notes:
        line, column = line_and_column(text, offset)
        before = printable(text[offset - min(column - 1, _CONTEXT) : offset])
        after = printable(text[offset : offset + _CONTEXT].partition("\n")[0].rstrip("\r"))
        heading = printable(f"{name}:{first_line + line - 1}:{column}: {note}")
        blocks.append(f"{heading}\n  {before}{after}\n  {' ' * _width(before)}^\n")
    return "".join(blocks)


def _width(text: str) -> int:
    """The columns that `text` takes in a terminal, where a wide character takes two."""
    from unicodedata import east_asian_width

    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text)
