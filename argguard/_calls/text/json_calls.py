"""Calls whose arguments are JSON: after a header that names the tool, or beside the name."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from argguard._calls.call import Call
from argguard._calls.declarations import ARGUMENT_KEYS, SCHEMA_KEYS, checked_call
from argguard._calls.text import python_calls
from argguard._calls.text.dialects import Headed
from argguard._calls.text.source import CallSpan, Source
from argguard._pipeline.errors.hints import meant_name
from argguard._pipeline.extract.layout import FENCE_END
from argguard._pipeline.repair import (
    Refusal,
    ScannedValue,
    end_of,
    quoted,
    read_value,
    skip_blank,
    without_markdown,
)
from argguard._pipeline.schema.shape import Shape, envelope_around, once_per_shape
from argguard._pipeline.values import descendants

_NAME_KEYS = (
    "name",
    "function",
    "function_name",
    "func",
    "tool",
    "tool_name",
    "action",
    "recipient_name",
)
_USUAL_ARGUMENT_KEYS = ("arguments", "parameters")
# Under these keys stands a call, or a list of calls.
_NESTING_KEYS = (
    "tool_calls",
    "tool_uses",
    "function_calls",
    "tool_call",
    "function_call",
    "functionCall",
    "function",
)
# Cohere's `tool_call_id` counts from 0 in every turn, so it is not kept as an id.
_ID_KEYS = ("id", "call_id", "tool_call_id")
_HARMLESS_KEYS = (*_ID_KEYS, "type", "index", "description", "thought", "reasoning")
_ALL_KEYS = (*_NAME_KEYS, *ARGUMENT_KEYS, *_NESTING_KEYS, *_HARMLESS_KEYS)

# A key under which a tool's name belongs, in a format that no row knows: `toolName`, `method`.
_NAMES_A_TOOL = re.compile(r"name|tool|func|action|call|command|method|recipient|\Aop", re.I)
# In broken JSON, the name of a tool: `"name": "get_tide`.
_NAMED = re.compile(rf"""["'](?:{"|".join(_NAME_KEYS)})["']\s*+:\s*+["']([^"'\n]{{1,200}})""")
# In broken JSON, any short quoted word, and the colon that makes it a key: `"arguments":`.
_QUOTED_WORD = re.compile(r"""["'](?P<word>[\w.-]{1,200})(?=["'(<](?P<colon>\s*+:)?)""")
# A string that is a Python call: `"note(count=1)"`.
_QUOTED_CALL = re.compile(rf"\s*+\[?({python_calls.NAME})\(")
# Blanks, and a fence if the arguments stand in one: "⏎```json⏎".
_BEFORE_ARGUMENTS = re.compile(r"\s*+(?P<fence>```[a-z]*+\s*+)?")
# What stands between the parts of strict JSON: `, ` or `: `.
_PUNCTUATION = re.compile(r"[\s,:]*+")
_LOOKAHEAD = 1000  # The tool's name is looked for within so many characters.
_decode_at = json.JSONDecoder().raw_decode


def read_headed(source: Source, row: Headed, header: re.Match[str]) -> CallSpan:
    id = header.groupdict().get("id")
    return read_arguments(source, header["name"], header.end(), row, id)


def read_arguments(
    source: Source, name: str, offset: int, row: Headed, id: str | None = None
) -> CallSpan:
    """The call of `name` whose arguments follow `offset`."""
    text = source.text
    gap = _BEFORE_ARGUMENTS.match(text, offset)
    assert gap is not None  # The pattern matches the empty string too.
    start, is_fenced = gap.end(), gap["fence"] is not None
    ending = _ending(row.closer, is_fenced)
    if ending and ending.match(text, start):
        call, end = source.call(name, offset, "{}", {}, id), start
    elif text.startswith(("{", "[", '"'), start):
        try:
            shape, options = source.shape(name), source.options(name)
            found = read_value(text, start, shape, options, ending, as_markdown=source.is_markdown)
            end = end_of(found, text)
        except Refusal as refusal:
            return _refused_or_salvaged(source, name, start, refusal, id)
        repairs = {kind: at for kind, at in found.repairs.items() if kind not in row.own_spelling}
        call = source.call(name, offset, found.encoded, repairs, id)
    else:
        return source.lost(name, Refusal("cut_off" if start == len(text) else "no_json", start), id)
    if is_fenced and (closing_marks := FENCE_END.match(text, skip_blank(text, end))):
        end = closing_marks.end()
    return CallSpan([call], end)


def _ending(closer: str | None, is_fenced: bool) -> re.Pattern[str] | None:
    """A pattern for what would show that the model finished the arguments."""
    endings = [closer] if closer else []
    if is_fenced:
        endings.append(FENCE_END.pattern)
    return re.compile("|".join(endings)) if endings else None


def _refused_or_salvaged(
    source: Source, name: str, start: int, refusal: Refusal, id: str | None
) -> CallSpan:
    span = source.broken(name, refusal, start, id)
    if source.options(name).repair != "salvage":
        return span
    guess = checked_call(name, source.text[start : span.end], source.declarations, id=id)
    if any(repair.lossy for repair in guess.repairs):
        return span._replace(calls=[guess])
    return span


def read_envelope(
    source: Source, start: int, *, is_marked: bool, ending: re.Pattern[str] | None
) -> CallSpan:
    """JSON that holds the name too: `{"name": ..., "arguments": ...}` and its kin.

    `is_marked` says that a marker announced a call here, so anything else is an error.
    """
    text = source.text
    # This tool's keys guide the repair. A wrong guess only makes it refuse more.
    likely_tool = _first_quoted_tool(source, start, start + _LOOKAHEAD)
    shape = _envelope_shape(source.shape(likely_tool))
    try:
        options = source.options(likely_tool)
        found = read_value(text, start, shape, options, ending, as_markdown=source.is_markdown)
    except Refusal as refusal:
        return _broken(source, start, refusal, is_marked)
    calls = list(_Envelope(source, found, is_marked).calls(found.data, found.encoded.decode()))
    if calls:
        try:
            return CallSpan(calls, end_of(found, text))
        except Refusal as refusal:
            return CallSpan([source.refused(call.name, refusal) for call in calls], None, refusal)
    name = _tool_in_unknown_format(source, found.data)
    if is_marked and found.data != []:
        calls = [source.refused(name or likely_tool, Refusal("not_a_call", start))]
    elif name:
        calls = [source.refused(name, Refusal("not_a_call", start))]
    return CallSpan(calls, found.end)


@once_per_shape
def _envelope_shape(arguments: Shape) -> Shape:
    return envelope_around(arguments, _ALL_KEYS, ARGUMENT_KEYS)


def _first_quoted_tool(source: Source, start: int, end: int) -> str:
    words = (found["word"] for found in _QUOTED_WORD.finditer(source.text, start, end))
    return next(filter(source.is_tool, words), "")


def _broken(source: Source, start: int, refusal: Refusal, is_marked: bool) -> CallSpan:
    """Broken JSON is a refused call if it is marked, or has the signs of one."""
    text = source.text
    span = source.broken("", refusal, start)
    end = span.end or _end_of_block(text, start)
    named = _NAMED.search(text, start, end)
    name = _first_quoted_tool(source, start, end) or (named[1] if named else "")
    keys = {found["word"] for found in _QUOTED_WORD.finditer(text, start, end) if found["colon"]}
    has_usual_key = not keys.isdisjoint((*_USUAL_ARGUMENT_KEYS, "tool_calls"))
    if is_marked or has_usual_key:
        is_call = True
    elif source.is_tool(name):
        # A cut may have come before the second sign, and a quoted Python call is its own.
        may_lack_second_sign = refusal.code == "truncated" and len(keys) <= 1
        is_python = text.find(f"{name}(", start, end) >= 0
        is_call = may_lack_second_sign or is_python or _has_second_sign(source, name, keys)
    else:
        is_call = False
    return span._replace(calls=[source.refused(name, refusal)] if is_call else [])


def _end_of_block(text: str, start: int) -> int:
    """The next marks of a fence, or else the end of the text."""
    marks = text.find("\n```", start)
    return marks if marks >= 0 else len(text)


def _has_second_sign(source: Source, name: str, keys: Iterable[str]) -> bool:
    """Whether one of `keys` is a key such as `arguments`, or one of the tool's own."""
    return any(key in ARGUMENT_KEYS or key in source.shape(name).keys for key in keys)


def _tool_in_unknown_format(source: Source, data: Any) -> str:
    """A tool that data names where a name belongs, with a second sign; or else ""."""
    for _, value in descendants(data):
        if isinstance(value, dict) and _is_declaration(value):
            return ""
        for name, keys in _names_and_keys(value):
            if source.is_tool(name) and _has_second_sign(source, name, keys):
                return name
    return ""


def _names_and_keys(value: Any) -> Iterator[tuple[str, Iterable[str]]]:
    """Each string of a container that may name a tool, with the keys that would be its call's."""
    match value:
        case [str(name), dict(arguments), *_]:  # `["note", {"count": 1}]`
            yield name, arguments
        case dict():
            inner_keys = [key for held in value.values() if isinstance(held, dict) for key in held]
            for key, held in value.items():
                if isinstance(held, dict):  # `{"note": {"count": 1}}`
                    yield key, held
                elif isinstance(held, str) and _NAMES_A_TOOL.search(key):  # `{"op": "note", …}`
                    yield held, (other for other in chain(value, inner_keys) if other != key)


def _is_declaration(data: dict[str, Any]) -> bool:
    """Whether the model has echoed a tool's declaration."""
    schema = next((data[key] for key in SCHEMA_KEYS if key in data), None)
    if isinstance(schema, dict) and schema:
        return isinstance(schema.get("properties"), dict) and "type" in schema
    return "description" in data and data.keys() <= {"name", "type", "description", *SCHEMA_KEYS}


class _Envelope:
    """Finds the calls in one JSON value.

    Each method takes data together with its JSON text. Arguments are passed on as text, to keep
    their digits.
    """

    def __init__(self, source: Source, found: ScannedValue, is_marked: bool) -> None:
        self._source = source
        self._found = found
        self._is_marked = is_marked

    def calls(self, data: Any, text: str, id: Any = None) -> Iterator[Call]:
        """`id` is that of an object around `data`."""
        if isinstance(data, list):
            yield from self._in_list(data, text)
        elif isinstance(data, str):
            yield from self._in_string(data)
        elif isinstance(data, dict):
            yield from self._in_object(data, text, data.get("call_id", data.get("id", id)))

    def _in_list(self, items: list[Any], text: str) -> Iterator[Call]:
        """If one item is a call, each of the others is a call or an error."""
        by_item = [list(self.calls(*pair)) for pair in zip(items, _parts(text), strict=True)]
        if any(by_item):
            for calls in by_item:
                yield from calls or [self._refused("", "not_a_call")]

    def _in_string(self, text: str) -> Iterator[Call]:
        head = _QUOTED_CALL.match(text)
        if head and self._source.is_tool(without_markdown(head[1])):
            listed = f"[{text.strip().removeprefix('[').removesuffix(']')}]"
            yield from python_calls.read_list(Source(listed, self._source.declarations), 0).calls

    def _in_object(self, data: dict[str, Any], text: str, id: Any) -> Iterator[Call]:
        name_key = next((key for key in _NAME_KEYS if isinstance(data.get(key), str)), None)
        nest = next((key for key in _NESTING_KEYS if isinstance(data.get(key), dict | list)), None)
        if name_key:
            yield from self._named(data, text, name_key, id if isinstance(id, str) else None)
        elif nest:
            has_stray_key = nest == "function" and data.keys() - {nest, *_HARMLESS_KEYS}
            for call in self.calls(data[nest], _member_texts(data, text)[nest], id):
                yield self._refused(call.name, "stray_key") if has_stray_key else call
        elif all(self._are_arguments_of(name, held) for name, held in data.items()):
            for name, arguments in _member_texts(data, text).items():
                yield self._call(name, arguments)

    def _are_arguments_of(self, name: str, held: Any) -> bool:
        """Whether `{name: held}` is a call. Settings such as `{"bash": {"on": true}}` are none."""
        if not isinstance(held, dict) or not self._source.is_tool(name):
            return False
        if self._is_marked or not self._source.shape(name).keys:
            return True
        return _has_second_sign(self._source, name, held)

    def _named(
        self, data: dict[str, Any], text: str, name_key: str, id: str | None
    ) -> Iterator[Call]:
        """The call of an object that has a name, if it is one."""
        name = data[name_key]
        holder = next((key for key in ARGUMENT_KEYS if key in data), None)
        if not self._is_call(data, name_key, holder):
            return
        own_keys = self._source.shape(name).keys
        others = data.keys() - {name_key, holder}
        if holder is None and _are_flat_arguments(others, name_key, own_keys):
            texts = _member_texts(data, text)
            members = [f"{quoted(key)}: {texts[key]}" for key in data if key in others]
            yield self._call(name, "{" + ", ".join(members) + "}")
            return
        arguments = data[holder] if holder else None
        inside = arguments if isinstance(arguments, dict) else {}
        # A harmless key such as `description` may still be an argument that was left outside.
        left_outside = (others - {"id", "type"} - inside.keys()) & own_keys.keys()
        if left_outside or others.difference(_HARMLESS_KEYS):
            yield self._refused(name, "stray_key", id)
        elif holder is None or arguments in (None, ""):
            yield self._call(name, "{}", id)
        elif isinstance(arguments, str):  # This is the usual form on the wire, and so no repair.
            yield self._call(name, arguments, id)
        else:
            yield self._call(name, _member_texts(data, text)[holder], id)

    def _is_call(self, data: dict[str, Any], name_key: str, holder: str | None) -> bool:
        source, name = self._source, data[name_key]
        if _is_declaration(data):
            takes_a_schema = "properties" in source.shape(name).keys and "description" not in data
            is_marked_without_schema = self._is_marked and not (holder and data[holder])
            if not takes_a_schema and not is_marked_without_schema:
                return False
        has_usual_keys = name_key in ("name", "recipient_name") and holder in _USUAL_ARGUMENT_KEYS
        if self._is_marked:
            return True
        if holder and has_usual_keys:
            may_name_a_tool = source.is_tool(name) or meant_name(name, source.declarations)
            return bool(may_name_a_tool) or _may_be_arguments(data[holder])
        if not source.is_tool(name):
            return False
        # `{"name": "get_time"}` is all that there is to write for a tool without parameters.
        is_whole_without_arguments = len(data) == 1 and not source.shape(name).keys
        return holder is not None or is_whole_without_arguments

    def _call(self, name: str, arguments: str, id: str | None = None) -> Call:
        return self._source.call(name, self._found.start, arguments, self._found.repairs, id)

    def _refused(self, name: str, rule: str, id: str | None = None) -> Call:
        return self._source.refused(name, Refusal(rule, self._found.start), id)


def _may_be_arguments(held: Any) -> bool:
    """Arguments are an object, its text or nothing. `"parameters": "110M"` is a model's size."""
    if isinstance(held, str) and held.lstrip().startswith("{"):
        return True
    return isinstance(held, dict) or not held


def _are_flat_arguments(keys: set[str], name_key: str, own_keys: Mapping[str, Any]) -> bool:
    """Whether the keys beside a name are all the tool's own, and none could be the envelope's."""
    if not keys or name_key in own_keys:
        return False
    return keys <= own_keys.keys() and keys.isdisjoint(_HARMLESS_KEYS)


def _member_texts(data: dict[str, Any], text: str) -> dict[str, str]:
    """The JSON text of each value of an object, by its key."""
    keys_and_values = list(_parts(text))
    return dict(zip(data, keys_and_values[1::2], strict=True))


def _parts(text: str) -> Iterator[str]:
    """The text of each item of a strict JSON array, or of each key and value of an object."""
    offset = 1
    while (gap := _PUNCTUATION.match(text, offset)) and text[gap.end()] not in "]}":
        _, offset = _decode_at(text, gap.end())
        yield text[gap.end() : offset]
