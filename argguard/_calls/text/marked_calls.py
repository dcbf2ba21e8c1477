"""A call that markup opens: passing over that markup to whatever a grammar can read."""

import re
from dataclasses import dataclass

from argguard._calls.text import dialects, json_calls, python_calls, signs, tagged_calls
from argguard._calls.text.dialects import Headed, Tagged
from argguard._calls.text.source import CallSpan, Source
from argguard._pipeline.extract.layout import FENCE_END
from argguard._pipeline.extract.markers import Role, marker_at, marker_of
from argguard._pipeline.repair import Refusal, skip_blank

_MAX_MARKERS = 8  # So many may stand before one call.
_NEARBY = 100  # Characters.
_CALL_LIST = re.compile(signs.CALL_LIST)
# `name(`, Gemma's `call:name(`, or `name⏎{`.
_NAME_THEN_BRACKET = re.compile(
    rf"(?:call:)?(?P<name>{python_calls.NAME})(?:(?P<parenthesis>\()|\s*+(?=\{{))"
)
# After a marked Python call: more markup or another call, as in `, ping(`, and so no program.
_ENDS_OR_CALLS = re.compile(r"[\s,;]*+(?:<|```|\Z|\w++\((?:\)|\w++=))")
# One word between two markers: the `function` of `<｜tool_call_begin｜>function<｜tool_sep｜>`.
_WORD_BEFORE_MARKER = re.compile(r"(?:to=)?([\w.:-]{1,200}+)(?=<)")
# The marks of a fence: ```json.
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
        if span := _read_at(source, offset, opening):
            if is_named(source, span, opening.name):
                return span
            break
        mark = marker_at(text, offset)
        if mark is None:
            after = _pass_word(text, offset, opening)
        elif not marker_of(mark[0]).closes:
            after = _pass_marker(source, mark, opening)
        elif opening.is_announced and not opening.name:
            return CallSpan([], mark.end())  # The section holds no call.
        else:
            after = None
        if after is None:
            break
        offset = after
    name = opening.name or signs.tool_between(source, start, offset + _NEARBY)
    rule = "cut_off" if _stops_in_markup(text, start, offset) else "not_a_call"
    return source.lost(name, Refusal(rule, start))


def _stops_in_markup(text: str, start: int, offset: int) -> bool:
    """Whether the text ends in the markup that opens at `start` and is read up to `offset`."""
    has_markup = offset > start or text[start] in "<["
    is_empty_element = text.endswith("/>", 0, offset)
    return has_markup and not is_empty_element and _STOPS_EARLY.match(text, offset) is not None


def is_named(source: Source, span: CallSpan, name: str) -> bool:
    """Whether the call is the one that the markup before it named, and not one quoted in it."""
    if not name:
        return True
    return bool(span.calls) and span.calls[0].name == (source.declared(name) or name)


def _pass_marker(source: Source, mark: re.Match[str], opening: _Opening) -> int | None:
    """Add what a marker says to `opening`. Give the offset after it; None if no call follows."""
    marker = marker_of(mark[0])
    if marker.role is Role.REASONING:
        return None
    if signs.announces_calls(mark[0]):
        opening.is_announced = True
    elif opening.name:
        opening.is_announced = False  # What follows a name and a marker is that tool's arguments.
    opening.closer = f"</{re.escape(marker.element)}>" if marker.element else _CLOSING_TOKEN
    opening.name = opening.name or signs.tool_between(source, mark.start(), mark.end())
    return skip_blank(source.text, mark.end())


def _pass_word(text: str, offset: int, opening: _Opening) -> int | None:
    """The offset after one word between two markers, which may be the name; None if none is."""
    word = _WORD_BEFORE_MARKER.match(text, offset)
    if word is None:
        return None
    if not opening.name and word[1] != "function":
        opening.name = word[1]
    return word.end()


def _read_at(source: Source, start: int, opening: _Opening) -> CallSpan | None:
    """The call that a grammar can read at `start`; None if none can."""
    if found := dialects.header_at(source.text, start):
        row, header = found
        if isinstance(row, Headed):
            span = json_calls.read_headed(source, row, header)
        elif isinstance(row, Tagged):
            span = tagged_calls.read_tagged(source, row, header)
        else:
            span = tagged_calls.read_nested(source, row, header)
        return span._replace(dialect=row)
    if not opening.is_announced:
        return None
    if fence := _FENCE.match(source.text, start):
        return _read_fenced(source, skip_blank(source.text, fence.end()))
    return _read_announced(source, start, opening.closer)


def _read_fenced(source: Source, start: int) -> CallSpan | None:
    """Read a call that has a fence inside its markers. The closing marks belong to it."""
    span = _read_announced(source, start, FENCE_END.pattern)
    if span is None or span.end is None:
        return span
    closing_marks = _FENCE.match(source.text, skip_blank(source.text, span.end))
    return span._replace(end=closing_marks.end()) if closing_marks else span


def _read_announced(source: Source, start: int, closer: str | None) -> CallSpan | None:
    """Read the JSON or Python after a marker of calls. It holds the tool's name itself."""
    text = source.text
    if _CALL_LIST.match(text, start):
        return python_calls.read_list(source, start)
    if text.startswith(("{", "["), start) and not marker_at(text, start):
        ending = re.compile(closer) if closer else None
        return json_calls.read_envelope(source, start, is_marked=True, ending=ending)
    head = _NAME_THEN_BRACKET.match(text, start)
    if head is None:
        return None
    if not head["parenthesis"]:
        return json_calls.read_arguments(source, head["name"], head.end(), Headed("", closer))
    span = python_calls.read_call(source, head.start("name"), head.start("parenthesis"))
    if span.end is None or _ENDS_OR_CALLS.match(text, span.end):
        return span
    return source.lost(span.calls[0].name, Refusal("call_in_passing", start))
