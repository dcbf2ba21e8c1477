"""Calls whose arguments are JSON: after a header that names the tool, or beside the name."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from argguard._calls.call import Call
from argguard._calls.declarations import checked_call
from argguard._calls.text import python_calls
from argguard._calls.text.dialects import Headed
from argguard._calls.text.source import CallSpan, Source
from argguard._pipeline.repair import Refusal, ScannedValue, end_of, read_value
from argguard._pipeline.schema.shape import Shape, envelope_around
from argguard._pipeline.values import descendants

_NAME_KEYS = ("name", "function", "function_name", "func", "tool", "tool_name", "action")
_USUAL_ARGUMENT_KEYS = ("arguments", "parameters")
_ARGUMENT_KEYS = (*_USUAL_ARGUMENT_KEYS, "args", "params", "input", "tool_input", "action_input")
_NESTING_KEYS = (
    "tool_calls",
    "function_calls",
    "tool_call",
    "function_call",
    "functionCall",
    "function",
)
# Cohere's `tool_call_id` counts from 0 in every turn, so it is not kept as an id.
_ID_KEYS = ("id", "call_id", "tool_call_id")
_HARMLESS_KEYS = (*_ID_KEYS, "type", "index", "description", "thought", "reasoning")
_ALL_KEYS = (*_NAME_KEYS, *_ARGUMENT_KEYS, *_NESTING_KEYS, *_HARMLESS_KEYS)
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")

# A key under which a tool's name belongs, in a format that no row knows: `toolName`, `method`.
_NAMES_A_TOOL = re.compile(r"name|tool|func|action|call|command|method|recipient|\Aop", re.I)
# In broken JSON: `"name": "get_tide`, `"arguments":`, and any short quoted word.
_NAMED = re.compile(rf"""["'](?:{"|".join(_NAME_KEYS)})["']\s*+:\s*+["']([^"'\n]{{1,200}})""")
_USUAL_KEY = re.compile(r"""["'](?:arguments|parameters|tool_calls)["']\s*+:""")
_QUOTED_WORD = re.compile(r"""["']([\w.-]{1,200})(?=["'(<])""")
# A string that is a Python call: `"note(count=1)"`.
_QUOTED_CALL = re.compile(rf"\s*+\[?({python_calls.NAME})\(")
# Blanks, and a fence if the arguments stand in one.
_BEFORE_ARGUMENTS = re.compile(r"\s*+(```[a-z]*+\s*+)?")
_FENCE_END = r"```(?!\w)"
_PUNCTUATION = re.compile(r"[\s,:]*+")
_LOOKAHEAD = 1000
_decode_at = json.JSONDecoder().raw_decode


def read_headed(source: Source, row: Headed, header: re.Match[str]) -> CallSpan:
    id = header.groupdict().get("id")
    return read_arguments(source, header["name"], header.end(), row, id)


def read_arguments(
    source: Source, name: str, offset: int, row: Headed, id: str | None = None
) -> CallSpan:
    """The call of `name` whose arguments follow `offset`."""
    text, options = source.text, source.options(name)
    gap = _BEFORE_ARGUMENTS.match(text, offset)
    assert gap is not None  # It matches the empty string.
    start = gap.end()
    endings = [ending for ending in (row.closer, gap[1] and _FENCE_END) if ending]
    ending = re.compile("|".join(endings)) if endings else None
    if ending and ending.match(text, start):
        return CallSpan([source.call(name, offset, "{}", {}, id)], start + 3 * bool(gap[1]))
    if not text.startswith(("{", "[", '"'), start):
        return source.lost(name, Refusal("cut_off" if start == len(text) else "no_json", start), id)
    try:
        found = read_value(text, start, source.shape(name), options, ending)
        end = end_of(found, text)
    except Refusal as refusal:
        call_span = source.broken(name, refusal, start, id)
        if options.repair != "salvage":
            return call_span
        guess = checked_call(name, text[start : call_span.end], source.declarations, id=id)
        is_guess = any(repair.lossy for repair in guess.repairs)
        return call_span._replace(calls=[guess]) if is_guess else call_span
    if gap[1] and (closed := re.compile(rf"\s*+{_FENCE_END}").match(text, end)):
        end = closed.end()
    repairs = {kind: at for kind, at in found.repairs.items() if kind not in row.own_spelling}
    return CallSpan([source.call(name, offset, found.encoded, repairs, id)], end)


def read_envelope(
    source: Source, start: int, is_marked: bool, ending: re.Pattern[str] | None
) -> CallSpan:
    """JSON that holds the name too: `{"name": ..., "arguments": ...}` and its kin.

    `is_marked` says that a marker announced a call here, so anything else is an error.
    """
    text = source.text
    name = _declared_name_in(source, start, start + _LOOKAHEAD)
    try:
        shape = _envelope_shape(source.shape(name))
        found = read_value(text, start, shape, source.options(name), ending)
    except Refusal as refusal:
        return _broken(source, start, refusal, is_marked)
    calls = list(_Envelope(source, found, is_marked).calls(found.data, found.encoded.decode()))
    if not calls:
        name = _named_tool(source, found.data)
        is_error = bool(name) or (is_marked and found.data != [])
        return CallSpan([source.refused(name, Refusal("not_a_call", start))] * is_error, found.end)
    try:
        return CallSpan(calls, end_of(found, text))
    except Refusal as refusal:
        return CallSpan([source.refused(call.name, refusal) for call in calls], None, refusal)


@lru_cache(maxsize=256)
def _envelope_shape(arguments: Shape) -> Shape:
    return envelope_around(arguments, _ALL_KEYS, _ARGUMENT_KEYS)


def _declared_name_in(source: Source, start: int, end: int) -> str:
    """Which tool's keys should guide the repair. A wrong guess only makes it refuse more."""
    words = (quoted[1] for quoted in _QUOTED_WORD.finditer(source.text, start, end))
    return next(filter(source.declared, words), "")


def _broken(source: Source, start: int, refusal: Refusal, is_marked: bool) -> CallSpan:
    call_span = source.broken("", refusal, start)
    end = call_span.end or len(source.text)
    named = _NAMED.search(source.text, start, end)
    name = _declared_name_in(source, start, end) or (named[1] if named else "")
    if is_marked or source.declared(name) or _USUAL_KEY.search(source.text, start, end):
        return call_span._replace(calls=[source.refused(name, refusal)])
    return call_span._replace(calls=[])


def _named_tool(source: Source, data: Any) -> str:
    """A declared tool that data names where a name belongs, outside an echoed declaration."""
    for _, value in descendants(data):
        if isinstance(value, dict):
            if _is_declaration(value):
                return ""
            names = [word for key, word in value.items() if _NAMES_A_TOOL.search(key)]
            names += [key for key, held in value.items() if type(held) is dict and held != {}]
        else:  # `["note", {"count": 1}]`
            is_pair = isinstance(value, list) and any(type(item) is dict for item in value[1:2])
            names = value[:1] if is_pair else []
        if name := next((n for n in names if isinstance(n, str) and source.declared(n)), ""):
            return name
    return ""


def _is_declaration(data: dict[str, Any]) -> bool:
    schema = next((data[key] for key in _SCHEMA_KEYS if key in data), None)
    if isinstance(schema, dict) and schema:
        return isinstance(schema.get("properties"), dict) and "type" in schema
    return "description" in data and data.keys() <= {"name", "type", "description", *_SCHEMA_KEYS}


class _Envelope:
    def __init__(self, source: Source, found: ScannedValue, is_marked: bool) -> None:
        self._source = source
        self._found = found
        self._is_marked = is_marked

    def calls(self, data: Any, text: str, id: Any = None) -> Iterator[Call]:
        """`text` is the JSON of `data`. Arguments are passed on as text, to keep their digits."""
        if isinstance(data, list):
            yield from self._in_list(data, text)
        elif isinstance(data, str):
            yield from self._in_string(data)
        elif isinstance(data, dict):
            yield from self._in_object(data, text, data.get("call_id", data.get("id", id)))

    def _in_list(self, items: list[Any], text: str) -> Iterator[Call]:
        each = [list(self.calls(*pair)) for pair in zip(items, _parts(text), strict=True)]
        for calls in each if any(each) else ():
            yield from calls or [self._refused("", "not_a_call")]

    def _in_string(self, text: str) -> Iterator[Call]:
        head = _QUOTED_CALL.match(text)
        if head and self._source.declared(head[1].replace("\\_", "_")):
            listed = f"[{text.strip().removeprefix('[').removesuffix(']')}]"
            yield from python_calls.read_list(Source(listed, self._source.declarations), 0).calls

    def _in_object(self, data: dict[str, Any], text: str, id: Any) -> Iterator[Call]:
        name_key = next((key for key in _NAME_KEYS if isinstance(data.get(key), str)), None)
        nest = next((key for key in _NESTING_KEYS if isinstance(data.get(key), dict | list)), None)
        if not name_key and not nest and not (data and all(map(self._source.declared, data))):
            return
        texts = dict(zip(data, list(_parts(text))[1::2], strict=True))
        if name_key:
            yield from self._named(data, texts, name_key, id if isinstance(id, str) else None)
        elif nest:
            calls = list(self.calls(data[nest], texts[nest], id))
            if nest == "function" and data.keys() - {nest, *_HARMLESS_KEYS}:
                calls = [self._refused(call.name, "stray_key") for call in calls]
            yield from calls
        elif all(isinstance(arguments, dict) for arguments in data.values()):
            yield from (self._call(name, texts[name]) for name in data)

    def _named(
        self, data: dict[str, Any], texts: dict[str, str], name_key: str, id: str | None
    ) -> Iterator[Call]:
        name, keys = data[name_key], self._source.shape(data[name_key]).keys
        holder = next((key for key in _ARGUMENT_KEYS if key in data), None)
        is_usual = name_key == "name" and holder in _USUAL_ARGUMENT_KEYS
        if not (self._is_marked or is_usual or (holder and self._source.declared(name))):
            return
        takes_a_schema = "properties" in keys and "description" not in data
        is_bare_call = self._is_marked and not data.get(holder or "")
        if _is_declaration(data) and not takes_a_schema and not is_bare_call:
            return
        arguments = data[holder] if holder else None
        stray = data.keys() - {name_key, holder}
        inside = arguments if isinstance(arguments, dict) else {}
        if stray - set(_HARMLESS_KEYS) or any(
            key in keys and key not in inside for key in stray - {"id", "type"}
        ):
            yield self._refused(name, "stray_key", id)
        elif holder is None or arguments in (None, ""):
            yield self._call(name, "{}", id)
        else:  # Arguments as a string are the usual form on the wire, and so no repair.
            yield self._call(name, arguments if isinstance(arguments, str) else texts[holder], id)

    def _call(self, name: str, arguments: str, id: str | None = None) -> Call:
        return self._source.call(name, self._found.start, arguments, self._found.repairs, id)

    def _refused(self, name: str, rule: str, id: str | None = None) -> Call:
        return self._source.refused(name, Refusal(rule, self._found.start), id)


def _parts(text: str) -> Iterator[str]:
    """The text of each item of a strict JSON array, or of each key and value of an object."""
    offset = 1
    while (gap := _PUNCTUATION.match(text, offset)) and text[gap.end()] not in "]}":
        _, offset = _decode_at(text, gap.end())
        yield text[gap.end() : offset]
