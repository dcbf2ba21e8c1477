"""Calls written as Python: `[name(key='value'), ...]`. Nothing is ever evaluated.

The scanner reads each value, and sees what Python's own parser would hide: a repeated key,
`1e-999`, or the backslash of `'\\alpha'`.
"""

import re

from argguard._calls.call import Call
from argguard._calls.text.source import CallSpan, Source
from argguard._pipeline.repair import Refusal, ScannedValue, read_value
from argguard._pipeline.strict.suspect_escapes import spell

# A name, which Markdown may have escaped: `shop.add_item`, `get\_tide`.
NAME = r"[^\W\d](?:[\w.-]|\\_){0,200}+"
_GAP = r"(?:\s++|#[^\n]*+)*+"
# `name(`
_HEAD = re.compile(rf"{_GAP}({NAME})\(")
# What follows a call in a list: `, ` or `]`.
_AFTER_CALL = re.compile(rf"{_GAP},?{_GAP}(\]?)")
# `key=`, or the parenthesis that ends the arguments.
_KEYWORD_OR_END = re.compile(rf"{_GAP}(?:(?P<key>{NAME})\s*+=(?!=){_GAP}|(?P<end>\)))?")
# What follows an argument: `,` or `)`.
_AFTER_VALUE = re.compile(rf"{_GAP}(?:,|(?=\)))")
# Python's normal form, which is no repair.
_OWN_SPELLING = ("single_quotes", "python_literal", "trailing_comma", "comment")
# What the scanner could mend in JSON means something else in Python: `['a' 'b']` is one string.
_NOT_REPAIRED = {
    "missing_comma": "expression",
    "inner_quote": "unclear_quote",
    **dict.fromkeys(("bare_key", "bare_enum", "equals_sign", "doubled_braces"), "not_a_literal"),
}
_SIGNS_OF_CODE = ("bare_word", "expression", "expected_value", "expected_colon")


def read_list(source: Source, start: int) -> CallSpan:
    """The calls in the brackets that open at `start`."""
    text = source.text
    calls: list[Call] = []
    offset = start + 1
    while head := _HEAD.match(text, offset):
        call_span = read_call(source, head.start(1), head.end() - 1)
        calls += call_span.calls
        if call_span.end is None:
            return call_span._replace(calls=calls)
        after = _AFTER_CALL.match(text, call_span.end)
        assert after is not None  # It matches the empty string.
        offset = after.end()
        if after[1]:
            return CallSpan(calls, offset)
    if text.startswith(("```", "<|"), offset):  # Only the bracket is missing.
        return CallSpan(calls, offset)
    refusal = Refusal("cut_off" if text.find("]", offset) < 0 else "not_a_call", offset)
    if refusal.rule == "cut_off":
        return CallSpan([*calls, source.refused("", refusal)], None, refusal)
    # As in `[f(x=1) for _ in range(3)]`: what follows changes what the calls mean.
    return CallSpan([source.refused(call.name, refusal) for call in calls], None, refusal)


def read_call(source: Source, start: int, parenthesis: int) -> CallSpan:
    """The call whose name starts at `start`."""
    text = source.text
    name = text[start:parenthesis].replace("\\_", "_").removesuffix(".call")
    repairs: dict[str, int] = {}
    try:
        arguments, end = _read_arguments(source, name, parenthesis + 1, repairs)
    except Refusal as refusal:
        call_span = source.broken(name, refusal, parenthesis)
        if call_span.end is not None or refusal.code == "limit":
            return call_span
        looks_closed = text[-200:].rstrip(" \r\n`]").endswith(")") or "<|" in text[-40:]
        return source.lost(name, Refusal("unclear_quote" if looks_closed else "cut_off", start))
    return CallSpan([source.call(name, start, arguments, repairs)], end)


def _read_arguments(
    source: Source, name: str, offset: int, repairs: dict[str, int]
) -> tuple[str, int]:
    """The arguments as one JSON object, and the offset after their parenthesis."""
    text = source.text
    members: list[str] = []
    whole: str | None = None  # One dict in place of keywords: `note({'count': 1})`.
    while (head := _KEYWORD_OR_END.match(text, offset)) and not head["end"]:
        key = head["key"] and head["key"].replace("\\_", "_")
        if whole or not (key or (not members and text.startswith("{", head.end()))):
            raise Refusal("unnamed_argument", head.end())
        found = _read_literal(source, name, key, head.end())
        if (after := _AFTER_VALUE.match(text, found.end)) is None:
            quote_touches_word = (
                type(found.data) is str and text[found.end : found.end + 1].isalnum()
            )
            raise Refusal("unclear_quote" if quote_touches_word else "not_a_literal", found.end)
        for kind, at in found.repairs.items():
            if kind not in _OWN_SPELLING:
                repairs.setdefault(kind, at)
        if key:
            members.append(f"{spell(key)}: {found.encoded.decode()}")
        else:
            whole = found.encoded.decode()
        offset = after.end()
    return whole or "{" + ", ".join(members) + "}", head.end() if head else offset


def _read_literal(source: Source, name: str, key: str | None, start: int) -> ScannedValue:
    shape = source.shape(name).child(key) if key else source.shape(name)
    try:
        found = read_value(source.text, start, shape, source.options(name), as_python=True)
    except Refusal as refusal:
        is_code = refusal.rule in _SIGNS_OF_CODE or _HEAD.match(source.text, start)
        refusal.rule = "not_a_literal" if is_code else refusal.rule
        refusal.path = (key, *refusal.path) if key else refusal.path
        raise
    if "missing_closer" in found.repairs:
        raise Refusal("cut_off", found.end)
    for kind in _NOT_REPAIRED.keys() & found.repairs.keys():
        raise Refusal(_NOT_REPAIRED[kind], found.repairs[kind])
    return found
