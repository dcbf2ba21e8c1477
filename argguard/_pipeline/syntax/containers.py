"""The grammar: reading one value, however it is spelled, and writing it as strict JSON.

Each reader takes an offset and returns JSON text and the offset after it. Nothing is read twice.
"""

import json
import re

from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict import parse_strictly
from argguard._pipeline.syntax.gaps import skip_gap
from argguard._pipeline.syntax.scalars import read_scalar
from argguard._pipeline.syntax.scan import CLOSERS, COLONS, COMMAS, Frame, Place, Scan
from argguard._pipeline.syntax.strings import STRING_START, read_key, read_string
from argguard._pipeline.values import same

_OPENERS = {"{": "}", "｛": "}", "[": "]", "［": "]", "(": ")"}
_KEY_AHEAD = re.compile(
    r"""(?:["“][^"“”\n]*+["”]|["'“”‘][^"'“”‘’\n]*+["'“”’]|[^\W\d]\w*+)\s*+(?:[:：=]|\Z)"""
    r"""|["'][^"']*+\Z"""
)
_PLAUSIBLE_KEY = re.compile(r"[\w$@][\w .:/-]*+")
_SECOND_BRACE = re.compile(r"\s*+\{")
_OPERATOR = re.compile(r"[-+*/%&|^]|\.\w|(?:if|for|or|and)\b")
_ITEMS_IN_A_CHUNK = 256  # Items are joined as they come: a list of short strings is costly.
_quoted = json.JSONEncoder(ensure_ascii=False).encode


def read_value(
    scan: Scan, start: int, shape: Shape, key_start: int | None = None
) -> tuple[str, int]:
    if scan.places is not None and (path := scan.path) in scan.places:
        scan.places[path] = Place(start if key_start is None else key_start, start)
    first = scan.text[start : start + 1]
    if first not in _OPENERS:
        if STRING_START.match(scan.text, start):
            return read_string(scan, start)
        return read_scalar(scan, start, shape)
    if len(scan.frames) >= scan.max_depth:
        raise scan.refuse("deep_nesting", start)
    if first not in "{[":
        scan.note("python_literal" if first == "(" else "wide_punctuation", start)
    frame = Frame(_OPENERS[first], shape)
    scan.frames.append(frame)
    value = (_read_object if frame.closer == "}" else _read_array)(scan, start, frame)
    scan.frames.pop()
    return value


def _read_object(scan: Scan, start: int, frame: Frame) -> tuple[str, int]:
    doubled = _SECOND_BRACE.match(scan.text, start + 1)
    if doubled:
        scan.note("doubled_braces", start)
    offset, closed = _after_opener(scan, doubled.end() if doubled else start + 1, frame)
    while not closed:
        offset = _read_member(scan, offset, frame)
        offset, closed = _after_item(scan, offset, frame)
    if doubled:
        offset, _ = skip_gap(scan, offset)
        if not scan.text.startswith("}", offset):
            raise scan.unexpected("broken_outer", offset)
        offset += 1
    members = [f"{_quoted(key)}: {value}" for key, value in frame.members.items()]
    frame.members.clear()
    return "{" + ", ".join(members) + "}", offset


def _read_member(scan: Scan, start: int, frame: Frame) -> int:
    text = scan.text
    key, offset = read_key(scan, start)
    frame.step = key
    if not text.startswith(":", offset):
        offset, _ = skip_gap(scan, offset)
        if offset == len(text) or text[offset] not in COLONS + "=":
            frame.step = None  # It may be no key at all, but part of a secret.
            raise scan.unexpected("expected_colon", offset)
        if text[offset] != ":":
            scan.note("equals_sign" if text[offset] == "=" else "wide_punctuation", offset)
    if frame.members and key not in frame.shape.keys and not _PLAUSIBLE_KEY.fullmatch(key):
        scan.odd_key = start
    if frame.members and len(scan.frames) > 1:
        for outer in scan.frames[-2:-1] if key in frame.shape.keys else scan.frames[:-1]:
            if key in outer.shape.keys and key not in outer.members and key != outer.step:
                scan.adoptable_key = start
    offset, _ = skip_gap(scan, offset + 1)
    value, offset = read_value(scan, offset, frame.shape.child(key), start)
    if key in frame.members:
        if not same_text(frame.members[key], value):
            raise scan.refuse("repeated_key", start)
        scan.note("repeated_key", start)
    frame.members[key] = value
    return offset


def _read_array(scan: Scan, start: int, frame: Frame) -> tuple[str, int]:
    chunks: list[str] = []
    items: list[str] = []
    count = 0
    offset, closed = _after_opener(scan, start + 1, frame)
    while not closed:
        frame.step = count
        item, item_end = read_value(scan, offset, frame.shape.child(count))
        if len(items) == _ITEMS_IN_A_CHUNK:
            chunks.append(", ".join(items))
            items.clear()
        items.append(item)
        count += 1
        offset, closed = _after_item(scan, item_end, frame)
    if frame.closer == ")" and count == 1 and "," not in scan.text[item_end:offset]:
        raise scan.refuse("expression", start)  # (5) is five, and (5,) is a tuple.
    return "[" + ", ".join(chunks + items) + "]", offset


def _after_opener(scan: Scan, offset: int, frame: Frame) -> tuple[int, bool]:
    offset, comment = skip_gap(scan, offset)
    if not _closes(scan, offset, frame):
        return offset, False
    if comment is not None:  # It is all that the container holds.
        raise scan.refuse("placeholder", comment)
    return offset + 1, True


def _after_item(scan: Scan, item_end: int, frame: Frame) -> tuple[int, bool]:
    """The offset of the next item, or that after the container, and whether it was closed."""
    text = scan.text
    offset = item_end if text.startswith(",", item_end) else skip_gap(scan, item_end)[0]
    if offset < len(text) and text[offset] in COMMAS:
        frame.step = None
        return _after_comma(scan, offset, frame)
    if _closes(scan, offset, frame):
        frame.step = None
        return offset + 1, True
    if scan.ends_at(offset) and frame.closer != ")":
        if scan.adoptable_key is not None:
            raise scan.refuse("unclear_closer", scan.adoptable_key)
        scan.note("missing_closer", offset)
        return offset, True
    if not _comma_is_missing(text, item_end, offset, frame):
        is_expression = _OPERATOR.match(text, offset) and offset + 1 < len(text)
        stands_for_more = text.startswith(("..", "…"), offset)
        rule = "placeholder" if stands_for_more else "expression" if is_expression else None
        raise scan.unexpected(rule or "expected_comma", offset)
    frame.step = None
    scan.note("missing_comma", offset)
    return offset, False


def _after_comma(scan: Scan, comma: int, frame: Frame) -> tuple[int, bool]:
    if scan.text[comma] != ",":
        scan.note("wide_punctuation", comma)
    offset, comment = skip_gap(scan, comma + 1)
    if not _closes(scan, offset, frame):
        return offset, False
    if comment is not None and frame.closer != "}":  # As in `[1, 2, // and 40 more`.
        raise scan.refuse("unclear_comment", comment)
    if frame.closer != ")":
        scan.note("trailing_comma", comma)
    return offset + 1, True


def _closes(scan: Scan, offset: int, frame: Frame) -> bool:
    found = scan.text[offset : offset + 1]
    if found == frame.closer:
        return True
    if found and found in CLOSERS[frame.closer]:
        scan.note("wide_punctuation", offset)
        return True
    return False


def _comma_is_missing(text: str, item_end: int, offset: int, frame: Frame) -> bool:
    """Whether the next token can only be a new item, and not more of the last one."""
    if frame.closer == "}":
        return _KEY_AHEAD.match(text, offset) is not None
    following = text[offset : offset + 1]
    if frame.closer == ")" or not following:  # Python joins ("a" "b") into one string.
        return False
    if following == "{" or offset == item_end:  # But [1][0] indexes.
        return following == "{"
    if following.isdigit():  # 1 200 is one number in much of the world.
        return "\n" in text[item_end:offset]
    return following in "[\"'“‘" or text.startswith(("true", "false", "null"), offset)


def same_text(a: str, b: str) -> bool:
    """Whether two strict JSON texts hold the same value."""
    return a == b or same(parse_strictly(a.encode()), parse_strictly(b.encode()))
