"""Stages 1 and 2 together: the value in a text that is not strict JSON, and places in it."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from argguard._pipeline.errors import Problem
from argguard._pipeline.errors.explanation import offset_at
from argguard._pipeline.errors.wording import unescaped
from argguard._pipeline.extract.answer import ValueReader, find_answer
from argguard._pipeline.extract.candidates import takes_no_arguments
from argguard._pipeline.extract.markers import without_reasoning
from argguard._pipeline.options import Options
from argguard._pipeline.repair import BLANK, MemberOffsets, Refusal, read_value, skip_blank
from argguard._pipeline.result import Parsed, Repair, as_repairs
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.parsing import parse_if_strict, parse_strictly
from argguard._pipeline.values import Path, children

_ALL_BLANK = re.compile(BLANK)
_MAX_ENCODINGS = 3  # How often JSON may have been put into a string.
_MAX_SALVAGE = 128 * 1024  # json-repair takes seconds on some longer texts.
_NEVER_SALVAGED = (
    "repeated_key",
    "lone_surrogate",
    "competing_values",
    "possible_draft",
    "retracted",
    "value_in_passing",
)


def extract_and_repair(raw: str | bytes, shape: Shape, options: Options) -> Parsed:
    """Raises GuardError. With `repair="off"`, the reading only serves to say what is wrong."""
    text = as_text(raw)
    try:
        parsed = _answer_in(text, shape, options)
        if options.repair == "off":
            first_repair = parsed.repairs[0].offset if parsed.repairs else 0
            raise Refusal("not_strict", first_repair)
    except Refusal as refusal:
        if options.repair == "salvage" and (salvaged := _salvage(text, refusal)):
            return salvaged
        raise refusal.to_error(text) from None
    return parsed


def _answer_in(text: str, shape: Shape, options: Options) -> Parsed:
    if takes_no_arguments(shape) and _ALL_BLANK.fullmatch(text):
        return Parsed(b"{}", {}, (Repair("empty_text", 0),))
    answer = find_answer(text, shape, options, read=_reader_for(shape, options))
    return Parsed(answer.encoded, answer.data, as_repairs(answer.repairs))


def _reader_for(shape: Shape, options: Options) -> ValueReader:
    """With `coerce`, JSON Lines are read as the list that the target asks for."""
    if not options.coerce:
        return read_value
    takes_only_lists = "array" in shape.types and "object" not in shape.types
    if takes_only_lists and not shape.tuple_size:
        from argguard._pipeline.extract.list_answer import read_lines_as_list

        return read_lines_as_list
    return read_value


def as_text(raw: str | bytes) -> str:
    """Raises GuardError for bytes that are no UTF-8, and for text that could not become it."""
    try:
        if isinstance(raw, bytes):
            return raw.decode()
        if not raw.isascii():
            raw.encode()
    except UnicodeDecodeError as error:
        text = error.object[: error.start].decode()
        raise Refusal("bad_encoding", len(text)).to_error(text) from None
    except UnicodeEncodeError as error:
        raise Refusal("lone_surrogate", error.start).to_error(error.object) from None
    return raw


def _salvage(text: str, refusal: Refusal) -> Parsed | None:
    import json_repair

    is_about_syntax = refusal.code in ("syntax", "truncated", "ambiguous")
    may_guess = is_about_syntax and refusal.rule not in _NEVER_SALVAGED
    if not may_guess or len(text) > _MAX_SALVAGE:
        return None
    try:
        guess = json_repair.loads(without_reasoning(text, refusal.offset))
        encoded = json.dumps(guess, ensure_ascii=False).encode()
        data = parse_strictly(encoded)
    except Exception:  # json-repair raises on some texts, although it promises not to.
        return None
    if data == "":  # This is its answer where it finds nothing.
        return None
    return Parsed(encoded, data, (Repair("salvage", refusal.offset, lossy=True),))


def as_container(parsed: Parsed, shape: Shape, options: Options) -> Parsed:
    """For a string or null that the target cannot be: the container that it stands for, if any."""
    if parsed.data is None:
        if takes_no_arguments(shape):
            return Parsed(b"{}", {}, (*parsed.repairs, Repair("empty_text", 0)))
        return parsed
    inner = container_in(parsed.data, shape, options)
    if inner is None:
        return parsed
    return Parsed(inner.encoded, inner.data, (*parsed.repairs, Repair("double_encoded", 0)))


def container_in(text: str, shape: Shape, options: Options) -> Parsed | None:
    """The object or array that is all of a string's content, if there is one."""
    for _ in range(_MAX_ENCODINGS):
        inner = _only_value_in(text, shape, options)
        if inner is None or not isinstance(inner.data, str):
            return inner
        text = inner.data
    return None


def _only_value_in(text: str, shape: Shape, options: Options) -> Parsed | None:
    start = skip_blank(text, 0)
    if not text.startswith(("{", "[", '"'), start):
        return None
    parsed = parse_if_strict(text)
    if parsed is not None or options.repair == "off":
        return parsed
    try:
        found = read_value(text, start, shape, replace(options, finished=False))
    except Refusal:
        return None
    if skip_blank(text, found.end) < len(text):
        return None
    return Parsed(found.encoded, found.data, ())


def offsets_of(
    problems: Sequence[Problem], data: Any, text: str, shape: Shape, options: Options
) -> list[int]:
    """Where each problem stands in `text`, from which `data` was read."""
    paths = {problem: _path_in(data, problem.path) for problem in problems if not problem.line}
    places = locate(text, paths.values(), shape, options) if paths else {}
    offsets = []
    for problem in problems:
        if problem.line and problem.column:
            offsets.append(offset_at(text, problem.line, problem.column))
        elif problem.code == "unknown_key":
            offsets.append(places[paths[problem]].key)
        else:
            offsets.append(places[paths[problem]].value)
    return offsets


def _path_in(data: Any, pointer: str) -> Path:
    """A pointer does not say whether "0" is an index or a key; the data does."""
    path: list[str | int] = []
    for step in map(unescaped, pointer.split("/")[1:]):
        is_index = step.isdecimal() and len(step) < 10 and not isinstance(data, dict)
        path.append(int(step) if is_index else step)
        data = dict(children(data)).get(path[-1])
    return tuple(path)


def locate(
    raw: str | bytes, paths: Iterable[Path], shape: Shape, options: Options
) -> dict[Path, MemberOffsets]:
    """Where each path is in the raw text; a path that is not there gets its nearest parent's."""
    nowhere = MemberOffsets(-1, -1)
    paths = list(paths)
    places = {path[:length]: nowhere for path in paths for length in range(len(path) + 1)}
    try:
        find_answer(as_text(raw), shape, options, places)
    except (Refusal, ValueError):
        places = dict.fromkeys(places, nowhere)

    def nearest(path: Path) -> MemberOffsets:
        known = (places[path[:length]] for length in range(len(path), -1, -1))
        return next((place for place in known if place is not nowhere), MemberOffsets(0, 0))

    return {path: nearest(path) for path in paths}
