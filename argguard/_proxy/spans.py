"""Finding a value's own text inside a JSON document. Decoding it would hide repeated keys."""

import json
import re
from collections.abc import Iterator
from typing import Any

from argguard._providers.json_data import Json, text_of_body
from argguard._providers.turn import CallPart

_GAP = re.compile(r"[\s,:]*")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.S)
MAX_DEPTH = 400  # Twice what any target may allow, and well within what Python can decode.


def _integer(digits: str) -> int | None:
    """None where there are more digits than Python converts."""
    try:
        return int(digits)
    except ValueError:
        return None


_DECODER = json.JSONDecoder(parse_int=_integer)
_decode = _DECODER.raw_decode


def outline(text: str) -> tuple[Any, bool]:
    """The document, with null for a huge integer and for what lies below `MAX_DEPTH`, and whether
    anything lay that deep. Raises ValueError unless it is JSON.
    """
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return _DECODER.decode(text), False
    kept, depth, start = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
            if depth == MAX_DEPTH + 1:
                kept.append(text[start : token.start()] + "null")
                start = len(text)  # Nothing is kept until this bracket closes.
        elif token[0] in ("]", "}"):
            depth -= 1
            if depth == MAX_DEPTH:
                start = token.end()
    return _DECODER.decode("".join(kept) + text[start:]), bool(kept)


def members(text: str, start: int = 0) -> Iterator[tuple[str | None, slice]]:
    """The key and place of each member of the valid object or array at `start`."""
    start = _skip(text, start)
    at = _skip(text, start + 1)
    while text[at] not in "]}":
        key = None
        if text[start] == "{":
            key, at = _decode(text, at)
            at = _skip(text, at)
        end = _decode(text, at)[1]
        yield key, slice(at, end)
        at = _skip(text, end)


def restore_arguments(calls: list[CallPart], payload: Json, content: bytes) -> None:
    """Give each call whose arguments came as an object in `payload` its own text from `content`.

    That text still shows a repeated key, and every digit of a number.
    """
    decoded = [call for call in calls if call.data and isinstance(call.data, dict)]
    if decoded:
        texts = _texts_of([call.data for call in decoded], payload, text_of_body(content))
        for call in decoded:
            call.data = texts.get(id(call.data), call.data)


def _texts_of(wanted: list[Any], document: Any, text: str) -> dict[int, str]:
    """The text of each wanted object, by its id. `document` holds them, and is `text` decoded."""
    ids, found = set(map(id, wanted)), {}

    def holds_one(node: Any) -> bool:
        if isinstance(node, dict):
            return id(node) in ids or any(map(holds_one, node.values()))
        return isinstance(node, list) and any(map(holds_one, node))

    def visit(node: Any, place: slice) -> None:
        if id(node) in ids:
            found[id(node)] = text[place]
        elif holds_one(node):
            places: dict[Any, slice] = {}  # Of a repeated key, decoding has kept the last.
            for number, (key, inner) in enumerate(members(text, place.start)):
                places[number if key is None else key] = inner
            for key, inner in places.items():
                visit(node[key], inner)

    visit(document, slice(0, len(text)))
    return found


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    assert gap is not None
    return gap.end()
