"""Which bracketed stretches of a reply look like the answer, judged before and after reading."""

import re
from enum import Enum, auto
from typing import Any

from argguard._pipeline.intent import wrapper_key
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.syntax.scan import BLANK
from argguard._pipeline.values import descendants
from argguard._pipeline.wording import folded

_STARTS_EITHER = r"""[ru]?["'“”„‘＂]|\\"|//|/\*|#\s|\Z"""
_CONSTANT = r"(?:true|false|null|True|False|None|NaN|Infinity)\b"
_OBJECT_START = re.compile(
    rf"[{{｛]{BLANK}\{{?{BLANK}(?:{_STARTS_EITHER}|[}}｝]"
    r"|(?P<bare>[\w$][\w$.-]{0,99}+)\s*+(?:[:：=]|\Z))"
)
_ARRAY_START = re.compile(
    rf"[\[［]{BLANK}(?:{_STARTS_EITHER}|<\|.\|>|[-+.\d\[\]{{(］｛,…]"
    rf"|{_CONSTANT}{BLANK}(?:{_STARTS_EITHER}|{_CONSTANT}|[,，\[\]［］{{｛`~]|</|-?\d)"
    r"|[A-Za-z]{1,5}\s*+\Z)"
)
_FIRST_WORD = re.compile(r"\[\s*+([^,\[\]\n]{1,200}+)")
_FLAT_BRACES = re.compile(r"""\{[^{}"'“]{0,300}+\}""")
_FLAT_BRACKETS = re.compile(r"\[[^\[\]{}]{0,300}\]|\[[-\d., ]{1,40}\)")
_NOTE_OR_RANGE = re.compile(r"\[\^?\d[\d:./TZ –-]{0,40}+\](?!\])")
_SMALL_NUMBERS = re.compile(r"\[\d{1,3}(?:, ?\d{1,3})++\]")
_INTRODUCED = re.compile(r"(?:[:=`]|\b(?:is|are|be))\s*\Z")
_LINE_END = re.compile(r"[\]}]*+[ \t.]*+(?:[\r\n]|\Z|`|<)")
_WORDS = re.compile(r"\w+")
_SUBSCRIPTED = re.compile(r"[A-Za-z0-9_)]")
_MEMBER_BEFORE = re.compile(r"""(?:["'][\w -]+["']\s*:|["'\d]\s*,)\s*\Z""")
# A key as Python, YAML or a tag writes it.
_NAME_BEFORE = re.compile(
    r"(?:\b(\w++)[ ]*+=|(?:^[ -]*+|, )(\w++):|(\w++)</arg_key>\s*+<arg_value>"
    r"""|<(?:parameter(?:=| name=["']?))?(\w++)[^<>]*+>)\s*+\Z""",
    re.M,
)


class Look(Enum):
    VALUE = auto()  # To be read. If it is broken, so is the reply.
    PROSE = auto()  # A bracket of the prose, which may stay open over what follows.
    ASIDE = auto()  # Complete, and not the answer: `[1]`, `{name: type}`.
    RIVAL = auto()  # `[1, 2]` in a sentence: a citation, or another answer.


def look_at(text: str, start: int, shape: Shape, stands_alone: bool) -> tuple[Look, int]:
    """Judge the bracket at `start`, and say where to go on if it is not to be read.

    `stands_alone` says that no prose precedes it on its line.
    """
    if text[start] in "{｛":
        return _look_at_brace(text, start, shape, stands_alone)
    word = _FIRST_WORD.match(text, start)
    if not _ARRAY_START.match(text, start) and not (
        word and word[1].rstrip() in shape.child(0).words
    ):
        return Look.PROSE, start + 1
    if not stands_alone and _SUBSCRIPTED.match(text, start - 1):
        return Look.PROSE, start + 1
    flat = _FLAT_BRACKETS.match(text, start)
    if flat is None or (stands_alone and _LINE_END.match(text, flat.end())):
        return Look.VALUE, start
    is_link = text.startswith("(", flat.end())
    if is_link or "array" not in shape.types:
        return Look.ASIDE, flat.end()
    introduced = _INTRODUCED.search(text[max(start - 12, 0) : start])
    if _NOTE_OR_RANGE.match(text, start):
        return Look.RIVAL if introduced and flat[0][1:-1].isdigit() else Look.ASIDE, flat.end()
    if _SMALL_NUMBERS.match(text, start) and not introduced:
        return Look.RIVAL, flat.end()
    return Look.VALUE, start


def _look_at_brace(text: str, start: int, shape: Shape, stands_alone: bool) -> tuple[Look, int]:
    opening = _OBJECT_START.match(text, start)
    if opening is None:
        return Look.PROSE, start + 1
    flat = _FLAT_BRACES.match(text, start) if opening["bare"] and not stands_alone else None
    if flat and shape.keys and not any(map(shape.folded_keys.get, _folded_words(flat[0]))):
        return Look.ASIDE, flat.end()
    return Look.VALUE, start


def _folded_words(text: str) -> list[str]:
    return [folded(word) for word in _WORDS.findall(text)]


def follows_a_key(before: str, shape: Shape) -> bool:
    """Whether the value after this text is one member of something, and not the whole."""
    if _MEMBER_BEFORE.search(before):
        return True
    named = _NAME_BEFORE.search(before) if shape.keys else None
    key = named[named.lastindex or 0] if named else ""
    return key in shape.keys and not shape.child(key).types.isdisjoint(("object", "array"))


def resembles_answer(data: Any, shape: Shape) -> bool:
    """Whether it has the target's type and, where the target names keys, one of them anywhere."""
    if isinstance(data, list) and "array" in shape.types:
        return True
    if not isinstance(data, dict | list):
        return True
    keys = shape.folded_keys or shape.child(0).folded_keys
    objects = (value for _, value in descendants(data) if isinstance(value, dict))
    if not keys:
        return "object" in shape.types and next(objects, None) is not None
    return any(
        any(key in shape.keys or folded(key) in keys for key in value)
        or wrapper_key(value, shape) is not None
        for value in objects
    )
