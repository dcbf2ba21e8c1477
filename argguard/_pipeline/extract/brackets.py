"""Whether a bracket in a reply starts a value, judged by what stands around it."""

import re
from enum import Enum, auto
from typing import NamedTuple

from argguard._pipeline.errors.wording import folded
from argguard._pipeline.extract.lines import follows_name
from argguard._pipeline.repair import BLANK
from argguard._pipeline.schema.shape import CONTAINERS, Shape, once_per_shape

# What may come first in an object or an array: a string, a comment, or the end of the text.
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
# Words that introduce a value: `ids: ` or `the ids are `.
_INTRODUCED = re.compile(r"(?:[:=`]|\b(?:is|are|be))\s*\Z")
# Nothing more on the line, apart from a full stop or the end of a wrapper: `.⏎`, `</a>`.
_LINE_END = re.compile(r"[\]}]*+[ \t.]*+(?:[\r\n]|\Z|`|<)")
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
# A bracket or a line break. A quotation such as `"a]"` is matched too, so that it is passed over.
_BRACKET = re.compile(r""""[^"\n]*+"|'[^'\n]*+'|[][{}\n]""")
_WORDS = re.compile(r"\w++")
# An array that may hold the answer even where the target is an object: `[{"a"`, `["a"`, `[["a"`.
_HOLDS_JSON = re.compile(rf"""(?:[\[［]{BLANK})++[{{｛"'“]""")
_BRACES = "{｛"
_LONGEST_ASIDE = 400


class Bracket(Enum):
    VALUE = auto()  # It is to be read.
    PROSE = auto()  # It is part of a sentence, and may stay open over what follows.
    MATHS = auto()  # The same, but it belongs to LaTeX, and so cannot be a broken answer.
    ASIDE = auto()  # It is complete, and not the answer: `[1]`, `{name: type}`.
    RIVAL = auto()  # `[1, 2]` in a sentence: two citations, or another answer.


class Judged(NamedTuple):
    bracket: Bracket
    resume_at: int  # Where the search goes on, unless the bracket is read as a value.


def starts_value(text: str, start: int) -> bool:
    """Whether what follows this bracket could be JSON, whatever stands before it."""
    pattern = _OBJECT_START if text[start] in _BRACES else _ARRAY_START
    return pattern.match(text, start) is not None


def judge(text: str, start: int, shape: Shape, stands_alone: bool) -> Judged:
    """What the bracket at `start` is. `stands_alone` says that no prose precedes it on its line."""
    if text.startswith('{"', start):
        return Judged(Bracket.VALUE, start)
    if text[start] in _BRACES:
        return _judge_brace(text, start, shape, stands_alone)
    return _judge_square_bracket(text, start, shape, stands_alone)


def _judge_brace(text: str, start: int, shape: Shape, stands_alone: bool) -> Judged:
    opening = _OBJECT_START.match(text, start)
    has_bare_key = opening is not None and opening["bare"] is not None
    is_empty = opening is not None and opening[0][-1] in "}｝"
    lacks_quoted_key = opening is None or has_bare_key or is_empty
    if lacks_quoted_key and not stands_alone:
        if _LATEX_BEFORE.search(text, max(start - 30, 0), start):
            return Judged(Bracket.MATHS, start + 1)
        if has_bare_key and (end := end_of_aside(text, start, shape)):
            return Judged(Bracket.ASIDE, end)
    if opening is None:
        return Judged(Bracket.PROSE, start + 1)
    return Judged(Bracket.VALUE, start)


def _judge_square_bracket(text: str, start: int, shape: Shape, stands_alone: bool) -> Judged:
    could_be_json = _ARRAY_START.match(text, start) or is_list_of_enum(text, start, shape)
    follows_operand = follows_name(text, start) or text.endswith(")", 0, start)
    is_subscript = follows_operand and not stands_alone  # As in `rows[0]`.
    if is_subscript or not could_be_json:
        return Judged(Bracket.PROSE, start + 1)
    flat = _FLAT_BRACKETS.match(text, start)
    if flat is None:
        return Judged(Bracket.VALUE, start)
    has_own_line = stands_alone and _LINE_END.match(text, flat.end())
    if has_own_line:
        return Judged(Bracket.VALUE, start)
    is_link = text.startswith("(", flat.end())
    is_other_list = _SMALL_NUMBERS.match(text, start) and not takes_numbers(shape)
    if is_link or is_other_list or "array" not in shape.types:
        return Judged(Bracket.ASIDE, flat.end())
    is_introduced = _INTRODUCED.search(text[max(start - 12, 0) : start]) is not None
    if _NOTE_OR_RANGE.match(text, start):
        is_one_number = flat[0][1:-1].isdigit()
        if is_introduced and is_one_number:
            return Judged(Bracket.RIVAL, flat.end())
        return Judged(Bracket.ASIDE, flat.end())
    if _SMALL_NUMBERS.match(text, start) and not is_introduced:
        return Judged(Bracket.RIVAL, flat.end())
    return Judged(Bracket.VALUE, start)


def takes_numbers(shape: Shape) -> bool:
    """Whether a list of numbers could be meant for this array, as it cannot be for objects."""
    return not shape.child(0).types <= {"object", "null"}


def is_list_of_enum(text: str, start: int, shape: Shape) -> bool:
    """Whether a list starts here with a bare member of its items' enum, as in `[low, high]`."""
    if "array" not in shape.types:
        return False
    word = _FIRST_WORD.match(text, start)
    return word is not None and word[1].rstrip() in shape.child(0).words


def holds_json(text: str, start: int) -> bool:
    """Whether the array at `start` begins with an object or a string."""
    return _HOLDS_JSON.match(text, start) is not None


def could_be_target(text: str, start: int, shape: Shape) -> bool:
    """An interval or a list of numbers could not be an object, and so does not compete with one."""
    if text[start] in _BRACES or "array" in shape.types:
        return True
    return holds_json(text, start) and "{" in text[start : start + 40]


def end_of_aside(text: str, start: int, shape: Shape) -> int | None:
    """The end of a bracket that closes on its line and names none of the target's keys."""
    keys = shape.folded_keys or shape.child(0).folded_keys
    if not keys:
        return None  # Nothing can show that the bracket is unrelated to such a target.
    end = _end_on_same_line(text, start)
    if end is None or any(folded(word) in keys for word in _WORDS.findall(text, start, end)):
        return None
    return end


def _end_on_same_line(text: str, start: int) -> int | None:
    """The offset after the closer of the bracket at `start`; None if its line has none nearby."""
    depth = 0
    for token in _BRACKET.finditer(text, start, start + _LONGEST_ASIDE):
        if token[0] == "\n":
            return None
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        if depth == 0:
            return token.end()
    return None


def closes_interval(text: str, offset: int) -> bool:
    """Whether the closer at `offset` is that of an interval such as `(0, 1]`."""
    return text[offset] == "]" and bool(_OPEN_INTERVAL.search(text, max(offset - 64, 0), offset))


def follows_a_key(text: str, start: int, shape: Shape) -> bool:
    """Whether the value at `start` is one member of something, and not the whole."""
    before = text[max(start - 110, 0) : start].rstrip()
    if not before.endswith((":", ",", "=", ">")):
        return False
    # The two searches are slow, so a quick look at the text comes before each.
    ends_in_word = before[-2:-1].isalpha()
    if not ends_in_word and _MEMBER_BEFORE.search(before):
        return True
    keys = _keys_of_containers(shape)
    if not any(key in before for key in keys):
        return False
    named = _NAME_BEFORE.search(before)
    return named is not None and any(name in keys for name in named.groups())


@once_per_shape
def _keys_of_containers(shape: Shape) -> tuple[str, ...]:
    """The target's keys whose value may be an object or an array."""
    return tuple(key for key in shape.keys if shape.child(key).types & CONTAINERS)
