"""A call that markup opens: passing over that markup to whatever a grammar can read."""

import re
from dataclasses import dataclass

from argguard._calls.text import dialects, json_calls, openers, python_calls, tagged_calls
from argguard._calls.text.dialects import Headed, Tagged
from argguard._calls.text.source import CallSpan, Source
from argguard._pipeline.extract.markers import Role, marker_at, marker_of
from argguard._pipeline.repair import Refusal, skip_blank

_MAX_MARKERS = 8  # Before one call.
_CALL_LIST = re.compile(openers.CALL_LIST)
# `name(`, or `name⏎{`.
NAME_THEN_BRACKET = re.compile(rf"({python_calls.NAME})(?:(\()|\s*+(?=\{{))")
# After a marked Python call: more markup or another call, and so no program.
_ENDS_OR_CALLS = re.compile(r"[\s,;]*+(?:<|```|\Z|\w++\((?:\)|\w++=))")
# One word between two markers: the `function` of `<｜tool_call_begin｜>function<｜tool_sep｜>`.
_WORD_BEFORE_MARKER = re.compile(r"(?:to=)?([\w.:-]{1,200}+)(?=<)")
# Words in `<tool_call>` before the real call, with nothing in them that could open a string.
_WORDS_BEFORE_FUNCTION = re.compile(r"([^\W\d]++)[ '][^<>{}\[\]=\"]{1,1000}+(?=<function=)")
_FENCE = re.compile(r"```[a-z_]*+")
# What closes a control token that announces calls: `<|eom_id|>`, `<|END_ACTION|>`, `[/TOOL_CALL]`.
_CLOSING_TOKEN = r"<\|(?:eo[mt]_id|\w++_(?:end|suffix)|(?i:end)_\w++)\|>|\[/\w++\]"
# The rest of a text that stops in the middle of a call's markup: `get_ti`, `<inv`.
_STOPS_EARLY = re.compile(r"[^\n>({]{0,250}+\s*+\Z")


@dataclass
class _Opening:
    """What the markup so far has said."""

    name: str
    is_announced: bool = False  # A call must follow.
    closer: str | None = None


def read_marked(source: Source, start: int, name: str) -> CallSpan:
    """The call that opens at `start`, or one refusal there. `name` is what the markup holds."""
    text, opening = source.text, _Opening(name)
    offset = start
    for _ in range(_MAX_MARKERS):
        if call_span := _read_at(source, offset, opening):
            if is_named(source, call_span, opening.name):
                return call_span
            break
        mark = marker_at(text, offset)
        if mark and marker_of(mark[0]).closes and opening.is_announced and not opening.name:
            return CallSpan([], mark.end())  # A section with no call in it.
        if (after := _pass_markup(source, offset, mark, opening)) is None:
            break
        offset = after
    name = opening.name or openers.name_in(source, start, offset + 100)
    is_in_markup = (offset > start or text[start] in "<[") and not text.endswith("/>", 0, offset)
    rule = "cut_off" if is_in_markup and _STOPS_EARLY.match(text, offset) else "not_a_call"
    return source.lost(name, Refusal(rule, start))


def is_named(source: Source, call_span: CallSpan, name: str) -> bool:
    """Whether the call is the one that the markup before it named, and not one quoted in it."""
    declared = source.declared(name) or name
    return not name or (bool(call_span.calls) and call_span.calls[0].name == declared)


def _pass_markup(
    source: Source, offset: int, mark: re.Match[str] | None, opening: _Opening
) -> int | None:
    """The offset after one marker or word that may stand before a call; None if there is none."""
    text = source.text
    if mark:
        marker = marker_of(mark[0])
        if marker.closes or marker.role is Role.REASONING:
            return None
        if openers.announces_calls(mark[0]) or opening.name:
            opening.is_announced = openers.announces_calls(mark[0])
        opening.closer = f"</{re.escape(marker.element)}>" if marker.element else _CLOSING_TOKEN
        opening.name = opening.name or openers.name_in(source, offset, mark.end())
        return skip_blank(text, mark.end())
    if word := _WORD_BEFORE_MARKER.match(text, offset):
        opening.name = opening.name or (word[1] if word[1] != "function" else "")
        return word.end()
    words = _WORDS_BEFORE_FUNCTION.match(text, offset)
    if words and opening.is_announced and not opening.name and not source.declared(words[1]):
        return words.end()
    return None


def _read_at(source: Source, start: int, opening: _Opening) -> CallSpan | None:
    if found := dialects.header_at(source.text, start):
        row, header = found
        if isinstance(row, Headed):
            call_span = json_calls.read_headed(source, row, header)
        elif isinstance(row, Tagged):
            call_span = tagged_calls.read_tagged(source, row, header)
        else:
            call_span = tagged_calls.read_nested(source, row, header)
        return call_span._replace(dialect=row)
    if not opening.is_announced:
        return None
    if (fence := _FENCE.match(source.text, start)) is None:
        return _read_announced(source, start, opening.closer)
    fenced = _read_announced(source, skip_blank(source.text, fence.end()), r"```(?!\w)")
    if fenced and fenced.end is not None:
        closed = _FENCE.match(source.text, skip_blank(source.text, fenced.end))
        return fenced._replace(end=closed.end() if closed else fenced.end)
    return fenced


def _read_announced(source: Source, start: int, closer: str | None) -> CallSpan | None:
    """Read the JSON or Python after a marker of calls. It holds the tool's name itself."""
    text = source.text
    if _CALL_LIST.match(text, start):
        return python_calls.read_list(source, start)
    if text.startswith(("{", "["), start) and not marker_at(text, start):
        return json_calls.read_envelope(source, start, True, re.compile(closer) if closer else None)
    if (head := NAME_THEN_BRACKET.match(text, start)) is None:
        return None
    if not head[2]:
        return json_calls.read_arguments(source, head[1], head.end(), Headed("", closer))
    call_span = python_calls.read_call(source, start, head.end() - 1)
    if call_span.end is None or _ENDS_OR_CALLS.match(text, call_span.end):
        return call_span
    return source.lost(call_span.calls[0].name, Refusal("call_in_passing", start))
