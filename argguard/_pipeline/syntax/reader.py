"""What the pipeline asks of this package, for text that the strict parser refused."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from operator import itemgetter
from typing import Any

from argguard._pipeline.options import Options
from argguard._pipeline.result import Repair
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict import has_suspect_escape, parse_strictly
from argguard._pipeline.syntax import bulk
from argguard._pipeline.syntax.refusals import RULES, Refusal
from argguard._pipeline.syntax.scan import Place, skip_blank
from argguard._pipeline.values import Path, descendants

Parsed = tuple[bytes, Any, tuple[Repair, ...]]  # Strict JSON, its data, and what that took.

_FENCED_OBJECT = re.compile(r"(?:```(?:json5?|python)?\n)?(?=\{|\[[{\"'])")
_SHORT_CONTROL_ESCAPE = re.compile(r"\\(.)")
_LONG_SPELLINGS = {"b": r"\u0008", "t": r"\u0009", "n": r"\u000a", "f": r"\u000c", "r": r"\u000d"}
_MAX_ENCODINGS = 3
_MAX_SALVAGE = 128 * 1024  # json-repair takes seconds on some longer texts.
_NEVER_SALVAGED = ("repeated_key", "lone_surrogate", "competing_values")


def repaired(raw: str | bytes, shape: Shape, options: Options) -> Parsed:
    """Raises GuardError. With `repair="off"` the scan only serves to say what is wrong."""
    text = as_text(raw)
    try:
        encoded, data, repairs = _whole_value(text) or _extract(text, shape, options)
        if options.repair == "off":
            raise Refusal("not_strict", min(repairs.values(), default=0))
    except Refusal as refusal:
        if options.repair == "salvage" and (salvaged := _salvage(text, refusal)):
            return salvaged
        raise refusal.to_error(text) from None
    return encoded, data, as_repairs(repairs)


def as_repairs(offsets: dict[str, int]) -> tuple[Repair, ...]:
    in_order = sorted(offsets.items(), key=itemgetter(1))
    return tuple([tuple.__new__(Repair, (kind, offset, False)) for kind, offset in in_order])


def as_text(raw: str | bytes) -> str:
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


def _whole_value(text: str) -> bulk.Rewritten | None:
    """The commonest damaged reply, one value bare or in one fence, without the general search."""
    if (opening := _FENCED_OBJECT.match(text)) is None:
        return None
    start = opening.end()
    if not start:
        return bulk.rewrite(text, 0, len(text))
    if text.endswith("```") and (rewritten := bulk.rewrite(text, start, len(text) - 3)):
        rewritten[2]["fence"] = 0
        return rewritten
    return None


def _extract(text: str, shape: Shape, options: Options) -> bulk.Rewritten:
    from argguard._pipeline.syntax.choice import takes_no_arguments
    from argguard._pipeline.syntax.extract import extract

    if takes_no_arguments(shape) and skip_blank(text, 0) == len(text):
        return b"{}", {}, {"empty_text": 0}
    return extract(text, shape, options)[:3]


def _salvage(text: str, refusal: Refusal) -> Parsed | None:
    import json_repair

    from argguard._pipeline.syntax.reasoning import without_reasoning

    is_about_syntax = RULES[refusal.rule][0] in ("syntax", "truncated", "ambiguous")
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
    from argguard._pipeline.syntax.found import scan_at

    for _ in range(_MAX_ENCODINGS):
        start = skip_blank(text, 0)
        if not text.startswith(("{", "[", '"'), start):
            return None
        try:
            encoded = text.encode()
            data = parse_strictly(encoded)
        except ValueError:
            try:
                found = scan_at(text, start, shape, replace(options, finished=False))
            except Refusal:
                return None
            if options.repair == "off" or skip_blank(text, found.end) < len(text):
                return None
            encoded, data = found.encoded, found.data
        if not isinstance(data, str):
            return encoded, data
        text = data
    return None


def decoded_again(parsed: Parsed, shape: Shape, options: Options) -> Parsed:
    """For a JSON string where the target cannot be one: the value that it holds, if any."""
    _, text, repairs = parsed
    if (inner := container_in(text, shape, options)) is None:
        return parsed
    return *inner, (*repairs, Repair("double_encoded", 0))


def locate(raw: Any, paths: Iterable[Path], shape: Shape, options: Options) -> dict[Path, Place]:
    """Where each path is in the raw text; a path that is not there gets its nearest parent's."""
    from argguard._pipeline.syntax.extract import extract

    nowhere = Place(-1, -1)
    paths = list(paths)
    places = {path[:length]: nowhere for path in paths for length in range(len(path) + 1)}
    if isinstance(raw, str | bytes):
        try:
            extract(as_text(raw), shape, options, places)
        except (Refusal, ValueError):
            places = dict.fromkeys(places, nowhere)

    def nearest(path: Path) -> Place:
        known = (places[path[:length]] for length in range(len(path), -1, -1))
        return next((place for place in known if place is not nowhere), Place(0, 0))

    return {path: nearest(path) for path in paths}


def spell(data: Any) -> str:
    r"""`data` as JSON text that reads back the same: `\f` before a letter would be refused."""
    text = json.dumps(data, ensure_ascii=False)
    if not any(type(value) is str and has_suspect_escape(value) for _, value in descendants(data)):
        return text
    return _SHORT_CONTROL_ESCAPE.sub(lambda escape: _LONG_SPELLINGS.get(escape[1], escape[0]), text)
