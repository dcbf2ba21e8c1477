"""Calls written as Python: `[name(key='value'), ...]`. Nothing is ever evaluated.

The scanner reads each value, and sees what Python's own parser would hide: a repeated key,
`1e-999`, or the backslash of `'\\alpha'`.
"""

import re
from typing import NamedTuple

from argguard._calls.call import Call
from argguard._calls.text.source import CallSpan, Source
from argguard._pipeline.repair import Refusal, ScannedValue, quoted, read_value, without_markdown

# A name, which Markdown may have escaped: `shop.add_item`, `get\_tide`.
NAME = r"[^\W\d](?:[\w.-]|\\_){0,200}+"
_GAP = r"(?:\s++|#[^\n]*+)*+"
# `name(`
_HEAD = re.compile(rf"{_GAP}({NAME})\(")
# What follows a call in a list: `, ` or `]`.
_AFTER_CALL = re.compile(rf"{_GAP},?{_GAP}(\]?)")
# `key=`, also written `key:`, or the parenthesis that ends the arguments.
_KEYWORD_OR_END = re.compile(rf"{_GAP}(?:(?P<key>{NAME})\s*+[=:](?!=){_GAP}|(?P<end>\)))?")
# What follows an argument: `,` or `)`.
_AFTER_VALUE = re.compile(rf"{_GAP}(?:,|(?=\)))")
# These are Python's normal form, and so no repair.
_OWN_SPELLING = ("single_quotes", "python_literal", "trailing_comma", "comment")
# What the scanner could mend in JSON means something else in Python: `['a' 'b']` is one string.
_NOT_REPAIRED = {
    "missing_comma": "expression",
    "inner_quote": "unclear_quote",
    **dict.fromkeys(("bare_key", "bare_enum", "equals_sign", "doubled_braces"), "not_a_literal"),
}
# Where the scanner refuses by one of these rules, it has met a variable or an expression.
_SIGNS_OF_CODE = ("bare_word", "expression", "expected_value", "expected_colon")


class _Arguments(NamedTuple):
    json: str  # All of them, as one object.
    repairs: dict[str, int]
    end: int  # The offset after their parenthesis.


def read_list(source: Source, start: int) -> CallSpan:
    """The calls in the brackets that open at `start`."""
    text = source.text
    calls: list[Call] = []
    offset = start + 1
    while head := _HEAD.match(text, offset):
        span = read_call(source, head.start(1), head.end() - 1)
        calls += span.calls
        if span.end is None:
            return span._replace(calls=calls)
        after = _AFTER_CALL.match(text, span.end)
        assert after is not None  # The pattern matches the empty string too.
        offset = after.end()
        if after[1]:
            return CallSpan(calls, offset)
    if text.startswith(("```", "<|"), offset):  # Only the bracket is missing.
        return CallSpan(calls, offset)
    if text.find("]", offset) < 0:
        refusal = Refusal("cut_off", offset)
        return CallSpan([*calls, source.refused("", refusal)], None, refusal)
    # As in `[f(x=1) for _ in range(3)]`, what follows changes what the calls mean.
    refusal = Refusal("not_a_call", offset)
    return CallSpan([source.refused(call.name, refusal) for call in calls], None, refusal)


def read_call(source: Source, start: int, parenthesis: int) -> CallSpan:
    """The call whose name starts at `start`."""
    name = without_markdown(source.text[start:parenthesis]).removesuffix(".call")
    try:
        arguments = _read_arguments(source, name, parenthesis + 1)
    except Refusal as refusal:
        span = source.broken(name, refusal, parenthesis)
        if span.end is not None or refusal.code == "limit":
            return span
        rule = "unclear_quote" if _seems_finished(source.text) else "cut_off"
        return source.lost(name, Refusal(rule, start))
    return CallSpan([source.call(name, start, arguments.json, arguments.repairs)], arguments.end)


def _seems_finished(text: str) -> bool:
    """Whether the reply ends in a parenthesis or a control token, and so was not cut off."""
    return text[-200:].rstrip(" \r\n`]").endswith(")") or "<|" in text[-40:]


def _read_arguments(source: Source, name: str, offset: int) -> _Arguments:
    """Keywords, or one dict in their place, as in `note({'count': 1})`."""
    text = source.text
    members: list[str] = []
    repairs: dict[str, int] = {}
    only_dict: str | None = None
    while True:
        head = _KEYWORD_OR_END.match(text, offset)
        assert head is not None  # The pattern matches the empty string too.
        if head["end"]:
            return _Arguments(only_dict or "{" + ", ".join(members) + "}", repairs, head.end())
        key = without_markdown(head["key"] or "")
        may_be_only_dict = not members and text.startswith("{", head.end())
        if only_dict or not (key or may_be_only_dict):
            raise Refusal("unnamed_argument", head.end())
        found = _read_literal(source, name, key, head.end())
        offset = _after_value(text, found)
        for kind, at in found.repairs.items():
            if kind not in _OWN_SPELLING:
                repairs.setdefault(kind, at)
        if key:
            members.append(f"{quoted(key)}: {found.encoded.decode()}")
        else:
            only_dict = found.encoded.decode()


def _after_value(text: str, found: ScannedValue) -> int:
    if after := _AFTER_VALUE.match(text, found.end):
        return after.end()
    word_touches_quote = isinstance(found.data, str) and text[found.end : found.end + 1].isalnum()
    raise Refusal("unclear_quote" if word_touches_quote else "not_a_literal", found.end)


def _read_literal(source: Source, name: str, key: str, start: int) -> ScannedValue:
    """The value of `key`, or without a key the dict of all arguments."""
    shape = source.shape(name).child(key) if key else source.shape(name)
    try:
        found = read_value(
            source.text,
            start,
            shape,
            source.options(name),
            as_python=True,
            as_markdown=source.is_markdown,
        )
    except Refusal as refusal:
        if refusal.rule in _SIGNS_OF_CODE or _HEAD.match(source.text, start):
            refusal.rule = "not_a_literal"
        if key:
            refusal.path = (key, *refusal.path)
        raise
    if "missing_closer" in found.repairs:
        raise Refusal("cut_off", found.end)
    for kind, offset in found.repairs.items():
        if kind in _NOT_REPAIRED:
            raise Refusal(_NOT_REPAIRED[kind], offset)
    return found
