"""What the pipeline does with text that the strict parser refused."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from argguard._pipeline.extract.answer import find_answer, takes_no_arguments
from argguard._pipeline.extract.markers import without_reasoning
from argguard._pipeline.options import Options
from argguard._pipeline.repair import BLANK, MemberOffsets, Refusal, read_value, skip_blank
from argguard._pipeline.result import Repair, as_repairs
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.parsing import parse_strictly
from argguard._pipeline.values import Path

Parsed = tuple[bytes, Any, tuple[Repair, ...]]  # Strict JSON, its data, and what that took.

_ALL_BLANK = re.compile(BLANK)
_MAX_ENCODINGS = 3
_MAX_SALVAGE = 128 * 1024  # json-repair takes seconds on some longer texts.
_NEVER_SALVAGED = (
    "repeated_key",
    "lone_surrogate",
    "competing_values",
    "possible_draft",
    "retracted",
)


def repaired(raw: str | bytes, shape: Shape, options: Options) -> Parsed:
    """Raises GuardError. With `repair="off"` the scan only serves to say what is wrong."""
    text = raw if type(raw) is str and raw.isascii() else as_text(raw)
    data: Any
    try:
        if takes_no_arguments(shape) and _ALL_BLANK.fullmatch(text):
            encoded, data, repairs = b"{}", {}, {"empty_text": 0}
        else:
            encoded, data, repairs, _, _ = find_answer(text, shape, options)
        if options.repair == "off":
            raise Refusal("not_strict", min(repairs.values(), default=0))
    except Refusal as refusal:
        if options.repair == "salvage" and (salvaged := _salvage(text, refusal)):
            return salvaged
        raise refusal.to_error(text) from None
    return encoded, data, as_repairs(repairs)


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
    if not is_about_syntax or refusal.rule in _NEVER_SALVAGED or len(text) > _MAX_SALVAGE:
        return None
    try:
        guess = json_repair.loads(without_reasoning(text, refusal.offset))
        encoded = json.dumps(guess, ensure_ascii=False).encode()
        data = parse_strictly(encoded)
    except Exception:  # It is documented to raise nothing, and does.
        return None
    # It answers "" where it finds nothing.
    return None if data == "" else (encoded, data, (Repair("salvage", refusal.offset, True),))


def container_in(text: str, shape: Shape, options: Options) -> tuple[bytes, Any] | None:
    """The object or array that is all of a string's content, if there is one."""
    for _ in range(_MAX_ENCODINGS):
        start = skip_blank(text, 0)
        if not text.startswith(("{", "[", '"'), start):
            return None
        try:
            encoded = text.encode()
            data = parse_strictly(encoded)
        except ValueError:
            try:
                found = read_value(text, start, shape, replace(options, finished=False))
            except Refusal:
                return None
            if options.repair == "off" or skip_blank(text, found.end) < len(text):
                return None
            encoded, data = found.encoded, found.data
        if not isinstance(data, str):
            return encoded, data
        text = data
    return None


def as_container(parsed: Parsed, shape: Shape, options: Options) -> Parsed:
    """For a string or null that the target cannot be: the container that it stands for, if any."""
    _, data, repairs = parsed
    if data is None:
        is_map = any(n.get("additionalProperties") for b in shape.branches for n in b.nodes)
        if takes_no_arguments(shape) and not is_map:
            return b"{}", {}, (*repairs, Repair("empty_text", 0))
    elif (inner := container_in(data, shape, options)) is not None:
        return *inner, (*repairs, Repair("double_encoded", 0))
    return parsed


def locate(
    raw: Any, paths: Iterable[Path], shape: Shape, options: Options
) -> dict[Path, MemberOffsets]:
    """Where each path is in the raw text; a path that is not there gets its nearest parent's."""
    nowhere = MemberOffsets(-1, -1)
    paths = list(paths)
    places = {path[:length]: nowhere for path in paths for length in range(len(path) + 1)}
    if isinstance(raw, str | bytes):
        try:
            find_answer(as_text(raw), shape, options, places)
        except (Refusal, ValueError):
            places = dict.fromkeys(places, nowhere)

    def nearest(path: Path) -> MemberOffsets:
        known = (places[path[:length]] for length in range(len(path), -1, -1))
        return next((place for place in known if place is not nowhere), MemberOffsets(0, 0))

    return {path: nearest(path) for path in paths}
