"""Calls written as JSON that holds the name too: `{"name": ..., "arguments": ...}` and its kin."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from argguard._calls import pythonic
from argguard._calls.call import Call
from argguard._calls.source import Read, Source
from argguard._pipeline.schema.shape import Shape, envelope_around
from argguard._pipeline.syntax.found import Found, end_of, scan_at
from argguard._pipeline.syntax.refusals import Refusal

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
_HARMLESS_KEYS = ("id", "call_id", "type", "index", "description", "thought", "reasoning")
_ALL_KEYS = (*_NAME_KEYS, *_ARGUMENT_KEYS, *_NESTING_KEYS, *_HARMLESS_KEYS)

_NAMED = re.compile(rf"""["'](?:{"|".join(_NAME_KEYS)})["']\s*+:\s*+["']([^"'\n]{{1,200}})""")
_USUAL_KEY = re.compile(r"""["'](?:arguments|parameters|tool_calls)["']\s*+:""")
_QUOTED = re.compile(r"""["']([\w.-]{1,200})["'(]""")
_QUOTED_CALL = re.compile(rf"\s*+\[?({pythonic.NAME})\(")
_PUNCTUATION = re.compile(r"[\s,:]*+")
_LOOKAHEAD = 1000
_decode_at = json.JSONDecoder().raw_decode


def read_json(source: Source, start: int, is_marked: bool, closer: str | None) -> Read:
    """`is_marked` says that a marker announced a call here, so anything else is an error."""
    text = source.text
    name = _declared_name_near(source, start)
    shape = _envelope_shape(source.shape(name))
    try:
        ending = re.compile(closer) if closer else None
        found = scan_at(text, start, shape, source.options(name), ending)
    except Refusal as refusal:
        return _broken(source, start, refusal, is_marked)
    calls = list(_Envelope(source, found, is_marked).calls(found.data, found.encoded.decode()))
    if not calls:
        is_error = is_marked and found.data != []
        return Read([source.refused("", Refusal("not_a_call", start))] * is_error, found.end)
    try:
        return Read(calls, end_of(found, text))
    except Refusal as refusal:
        return Read([source.refused(call.name, refusal) for call in calls], None, refusal)


@lru_cache(maxsize=256)
def _envelope_shape(arguments: Shape) -> Shape:
    return envelope_around(arguments, _ALL_KEYS, _ARGUMENT_KEYS)


def _declared_name_near(source: Source, start: int) -> str:
    """Which tool's keys should guide the repair. A wrong guess only makes it refuse more."""
    for quoted in _QUOTED.finditer(source.text, start, start + _LOOKAHEAD):
        if quoted[1] in source.declarations:
            return quoted[1]
    return ""


def _broken(source: Source, start: int, refusal: Refusal, is_marked: bool) -> Read:
    read = source.broken("", refusal, start)
    written = source.text[start : read.end]
    named = _NAMED.search(written)
    declared = (quoted[1] for quoted in _QUOTED.finditer(written))
    name = next(filter(source.declarations.__contains__, declared), named[1] if named else "")
    if is_marked or name in source.declarations or _USUAL_KEY.search(written):
        return read._replace(calls=[source.refused(name, refusal)])
    return read._replace(calls=[])


class _Envelope:
    def __init__(self, source: Source, found: Found, is_marked: bool) -> None:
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
        if head and head[1].replace("\\_", "_") in self._source.declarations:
            inner = Source(
                f"[{text.strip().removeprefix('[').removesuffix(']')}]", self._source.declarations
            )
            yield from pythonic.read_list(inner, 0).calls

    def _in_object(self, data: dict[str, Any], text: str, id: Any) -> Iterator[Call]:
        declared = self._source.declarations
        name_key = next((key for key in _NAME_KEYS if isinstance(data.get(key), str)), None)
        nest = next((key for key in _NESTING_KEYS if isinstance(data.get(key), dict | list)), None)
        if not name_key and not nest and not (data and all(key in declared for key in data)):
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
            yield from (self._source.call(name, texts[name], self._found.repairs) for name in data)

    def _named(
        self, data: dict[str, Any], texts: dict[str, str], name_key: str, id: str | None
    ) -> Iterator[Call]:
        name = data[name_key]
        holder = next((key for key in _ARGUMENT_KEYS if key in data), None)
        is_usual = name_key == "name" and holder in _USUAL_ARGUMENT_KEYS
        if not (self._is_marked or is_usual or (holder and name in self._source.declarations)):
            return
        if holder and self._is_declaration(name, data, data[holder]):
            return
        stray = data.keys() - {name_key, holder}
        if stray - set(_HARMLESS_KEYS) or any(
            key in self._source.shape(name).keys and key not in _as_dict(data.get(holder or ""))
            for key in stray - {"id", "type"}
        ):
            yield self._refused(name, "stray_key", id)
            return
        is_empty = holder is None or data[holder] in (None, "")
        arguments = "{}" if is_empty else texts[holder or ""]
        if holder and isinstance(data[holder], str) and not is_empty:
            arguments = data[holder]  # The usual wire form, and so no repair.
        yield self._source.call(name, arguments, self._found.repairs, id)

    def _is_declaration(self, name: str, data: dict[str, Any], parameters: Any) -> bool:
        is_schema = (
            isinstance(_as_dict(parameters).get("properties"), dict) and "type" in parameters
        )
        is_described = "description" in data and parameters == {}
        takes_a_schema = "properties" in self._source.shape(name).keys and "description" not in data
        return (is_schema and not takes_a_schema) or (is_described and not self._is_marked)

    def _refused(self, name: str, rule: str, id: str | None = None) -> Call:
        return self._source.refused(name, Refusal(rule, self._found.start), id)


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _parts(text: str) -> Iterator[str]:
    """The text of each item of a strict JSON array, or of each key and value of an object."""
    offset = 1
    while text[(offset := _PUNCTUATION.match(text, offset).end())] not in "]}":  # type: ignore[union-attr]
        _, end = _decode_at(text, offset)
        yield text[offset:end]
        offset = end
