"""Pointing at repairs and problems in the raw text, as a compiler does."""

import unicodedata

from argguard._pipeline.errors import Problem
from argguard._pipeline.errors.wording import printable
from argguard._pipeline.pipeline import Pipeline, Reading
from argguard._pipeline.recovery import locate
from argguard._pipeline.values import Path, children

_CONTEXT = 50  # Characters shown on each side of the place.


def explain(raw: bytes, reading: Reading, pipeline: Pipeline, name: str, line: int = 1) -> str:
    """Each repair and problem, with a caret under its place. `raw` starts on `line` of the file."""
    data, _, repairs, error = reading
    text = raw.decode(errors="replace")
    notes = [(r.offset, f"{'lossy repair' if r.lossy else 'repaired'}: {r.kind}") for r in repairs]
    if error is not None:
        paths = [_path_in(data, problem.path) for problem in error.problems]
        places = locate(text, paths, pipeline.shape, pipeline.options) if paths else {}
        for problem, path in zip(error.problems, paths, strict=True):
            place = places[path].key if problem.code == "unknown_key" else places[path].value
            where = f"{problem.path}: " if problem.path else ""
            notes.append((_offset(text, problem, place), f"error: {where}{problem.message}"))
        if not error.problems:
            notes.append((0, f"error: {error.message}"))
    return "".join(_pointed(text, offset, note, name, line) for offset, note in notes)


def _path_in(data: object, pointer: str) -> Path:
    """A pointer does not say whether "0" is an index or a key; the data does."""
    path: list[str | int] = []
    for escaped in pointer.split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        is_index = step.isdecimal() and not isinstance(data, dict)
        path.append(int(step) if is_index else step)
        data = next((child for key, child in children(data) if key == path[-1]), None)
    return tuple(path)


def _offset(text: str, problem: Problem, otherwise: int) -> int:
    if problem.line is None or problem.column is None:
        return otherwise
    earlier_lines = text.split("\n", problem.line - 1)[: problem.line - 1]
    return sum(len(line) + 1 for line in earlier_lines) + problem.column - 1


def _pointed(text: str, offset: int, note: str, name: str, first_line: int) -> str:
    start = text.rfind("\n", 0, offset) + 1
    line = first_line + text.count("\n", 0, offset)
    before = printable(text[max(start, offset - _CONTEXT) : offset])
    after = printable(text[offset : offset + _CONTEXT].partition("\n")[0].rstrip("\r"))
    width = sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in before)
    heading = printable(f"{name}:{line}:{offset - start + 1}: {note}")
    return f"{heading}\n  {before}{after}\n  {' ' * width}^\n"
