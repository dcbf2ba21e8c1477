"""Whether a bracket in a reply starts a value, judged by what stands around it."""

import re
from enum import Enum, auto
from functools import lru_cache

from argguard._pipeline.errors.wording import folded
from argguard._pipeline.repair import BLANK
from argguard._pipeline.schema.shape import CONTAINERS, Shape

_STARTS_EITHER = r"""[ru]?["'“”„‘＂]|\\"|//|/\*|#\s|<\|"\|>|\Z"""
_CONSTANT = r"(?:true|false|null|True|False|None|NaN|Infinity)\b"
# `{"a`, `{}` or `{key:`, but not `{as asked`.
_OBJECT_START = re.compile(
    rf"[{{｛]{BLANK}\{{?{BLANK}(?:{_STARTS_EITHER}|[}}｝]"
    r"|(?P<bare>[\w$][\w$.-]{0,99}+)\s*+(?:[:：=]|\Z))"
)
# `["a`, `[1` or `[true,`, but not `[see above` or `[true story`.
_ARRAY_START = re.compile(
    rf"[\[［]{BLANK}(?:{_STARTS_EITHER}|[-+.\d\[\]{{(］｛,…]"
    rf"|{_CONSTANT}{BLANK}(?:{_STARTS_EITHER}|{_CONSTANT}|[,，\[\]［］{{｛`~]|</|-?\d)"
    r"|[A-Za-z]{1,5}\s*+\Z)"
)
# The `low` of `[low, high]`.
_FIRST_WORD = re.compile(r"\[\s*+([^,\[\]\n]{1,200}+)")
# What a brace of LaTeX follows: `\sum_`, `x^`, `\frac`, `\frac{a}`.
_LATEX_BEFORE = re.compile(r"(?:[\w})][_^]|\\[A-Za-z]{2,}+|[\w)]\}(?<!\"\}))\Z")
# `[1, 2]`, or the interval `[0, 1)`.
_FLAT_BRACKETS = re.compile(r"\[[^\[\]{}]{0,300}\]|\[[-\d., ]{1,40}\)")
# A citation, a time or a range: `[2]`, `[^1]`, `[12:30]`, `[3–5]`.
_NOTE_OR_RANGE = re.compile(r"\[\^?\d[\d:./TZ –-]{0,40}+\](?!\])")
# `[1, 2]`, which may be two citations.
_SMALL_NUMBERS = re.compile(r"\[\d{1,3}(?:, ?\d{1,3})++\]")
# `ids: ` or `the ids are `.
_INTRODUCED = re.compile(r"(?:[:=`]|\b(?:is|are|be))\s*\Z")
# Nothing more on the line, apart from a full stop or the end of a wrapper.
_LINE_END = re.compile(r"[\]}]*+[ \t.]*+(?:[\r\n]|\Z|`|<)")
# The `s` of `rows[0]`.
_SUBSCRIPTED = re.compile(r"[A-Za-z0-9_)]")
# `"where": ` or `1, `: JSON that has lost its opening bracket.
_MEMBER_BEFORE = re.compile(r"""(?:["'][\w -]+["']\s*:|["'\d]\s*,)\s*\Z""")
# A key as Python, YAML or a tag writes it: `where=`, `where:`, `<parameter name="where">`.
_NAME_BEFORE = re.compile(
    r"(?:\b(\w++)[ ]*+=|(?:^[ -]*+|, )(\w++):|(\w++)</arg_key>\s*+<arg_value>"
    r"""|<(?:parameter(?:=| name=["']?))?(\w++)[^<>]*+>)\s*+\Z""",
    re.M,
)
# The `(0, 1` of the interval `(0, 1]`.
_OPEN_INTERVAL = re.compile(r"\([^()\[\]\n\"',]{1,30}+,[^()\[\]\n\"',]{1,30}+\Z")
# A bracket or a line break, outside a quotation that ends on its line.
_BRACKET = re.compile(r""""[^"\n]*+"|'[^'\n]*+'|[][{}\n]""")
_WORDS = re.compile(r"\w++")


class Bracket(Enum):
    VALUE = auto()  # It is to be read.
    PROSE = auto()  # It is part of a sentence, and may stay open over what follows.
    MATHS = auto()  # The same, but it belongs to LaTeX, and so cannot be a broken answer.
    ASIDE = auto()  # It is complete, and not the answer: `[1]`, `{name: type}`.
    RIVAL = auto()  # `[1, 2]` in a sentence: two citations, or another answer.


def starts_value(text: str, start: int) -> bool:
    """Whether what follows this bracket could be JSON, whatever stands before it."""
    return (_OBJECT_START if text[start] in "{｛" else _ARRAY_START).match(text, start) is not None


def judge(text: str, start: int, shape: Shape, stands_alone: bool) -> tuple[Bracket, int]:
    """What the bracket at `start` is, and where to go on if it is not to be read.

    `stands_alone` says that no prose precedes it on its line.
    """
    if text[start] in "{｛":
        return _judge_brace(text, start, shape, stands_alone)
    if not _ARRAY_START.match(text, start) and not starts_with_enum_word(text, start, shape):
        return Bracket.PROSE, start + 1
    if not stands_alone and _SUBSCRIPTED.match(text, start - 1):
        return Bracket.PROSE, start + 1
    flat = _FLAT_BRACKETS.match(text, start)
    if flat is None or (stands_alone and _LINE_END.match(text, flat.end())):
        return Bracket.VALUE, start
    is_link = text.startswith("(", flat.end())
    if is_link or "array" not in shape.types:
        return Bracket.ASIDE, flat.end()
    introduced = _INTRODUCED.search(text[max(start - 12, 0) : start])
    if _NOTE_OR_RANGE.match(text, start):
        return Bracket.RIVAL if introduced and flat[0][
            1:-1
        ].isdigit() else Bracket.ASIDE, flat.end()
    if _SMALL_NUMBERS.match(text, start) and not introduced:
        return Bracket.RIVAL, flat.end()
    return Bracket.VALUE, start


def starts_with_enum_word(text: str, start: int, shape: Shape) -> bool:
    word = _FIRST_WORD.match(text, start) if "array" in shape.types else None
    return word is not None and word[1].rstrip() in shape.child(0).words


def _judge_brace(text: str, start: int, shape: Shape, stands_alone: bool) -> tuple[Bracket, int]:
    opening = _OBJECT_START.match(text, start)
    has_quotes = opening is not None and not opening["bare"] and opening[0][-1] not in "}｝"
    if not has_quotes and not stands_alone:
        if _LATEX_BEFORE.search(text, max(start - 30, 0), start):
            return Bracket.MATHS, start + 1
        if opening and opening["bare"] and (end := end_of_aside(text, start, shape)):
            return Bracket.ASIDE, end
    return (Bracket.VALUE, start) if opening else (Bracket.PROSE, start + 1)


def end_of_aside(text: str, start: int, shape: Shape) -> int | None:
    """The end of a bracket that closes on its line and names none of the target's keys."""
    keys = shape.folded_keys or shape.child(0).folded_keys
    depth = 0
    for token in _BRACKET.finditer(text, start, start + 400) if keys else ():
        if token[0] == "\n":
            return None
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            words = _WORDS.findall(text, start, token.end())
            return None if any(folded(word) in keys for word in words) else token.end()
    return None


def closes_interval(text: str, offset: int) -> bool:
    return text[offset] == "]" and bool(_OPEN_INTERVAL.search(text, max(offset - 64, 0), offset))


def follows_a_key(text: str, start: int, shape: Shape) -> bool:
    """Whether the value at `start` is one member of something, and not the whole."""
    before = text[start - 110 if start > 110 else 0 : start].rstrip()
    if not before.endswith((":", ",", "=", ">")):
        return False
    if not before[-2:-1].isalpha() and _MEMBER_BEFORE.search(before):
        return True
    keys = _keys_of_containers(shape)
    named = _NAME_BEFORE.search(before) if keys and any(map(before.__contains__, keys)) else None
    return named is not None and named[named.lastindex or 0] in keys


@lru_cache(maxsize=256)
def _keys_of_containers(shape: Shape) -> tuple[str, ...]:
    return tuple(key for key in shape.keys if shape.child(key).types & CONTAINERS)
