"""Arguments that Vertex streams value by value, each addressed by a JSON path."""

import json
import re
from typing import Any

from argguard._providers.json_data import Json, joined

# One step of a path: `.name`, `[0]`, `['name']` or `["name"]`.
_STEP = re.compile(r"""\.([^.\[]+)|\[(\d{1,9})\]|\['((?:[^'\\]|\\.)*)'\]|\[("(?:[^"\\]|\\.)*")\]""")
_MAX_DEPTH = 200


class PartialArgs:
    """Builds one call's arguments. A path that fits nothing raises ValueError or the like."""

    def __init__(self, start: Json | None) -> None:
        self.data: Json = dict(start or {})
        self._strings: dict[str, list[str]] = {}
        self._open: set[str] = set()

    def add(self, piece: Json) -> None:
        path = piece["jsonPath"]
        if "stringValue" in piece or path in self._strings:
            if path not in self._strings:
                self._put(path, "")
            self._strings.setdefault(path, []).append(piece.get("stringValue", ""))
        elif "numberValue" in piece:
            number = piece["numberValue"]  # The SDK makes every number a float.
            is_integer = abs(number) < 2**53 and number % 1 == 0
            self._put(path, int(number) if is_integer else number)
        else:
            self._put(path, piece.get("boolValue"))
        if piece.get("willContinue"):
            self._open.add(path)
        else:
            self._open.discard(path)

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    def finish(self) -> Json:
        for path, pieces in self._strings.items():
            self._put(path, joined(pieces))
        return self.data

    def _put(self, path: str, value: Any) -> None:
        steps = _steps(path)
        node: Any = self.data
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            if isinstance(step, int) != isinstance(node, list):
                raise ValueError("the path does not fit the values before it")
            if following is None:
                fresh = value
            elif isinstance(following, int):
                fresh = []
            else:
                fresh = {}
            if isinstance(node, list) and step == len(node):
                node.append(fresh)
            elif following is None or (isinstance(node, dict) and step not in node):
                node[step] = fresh
            node = node[step]


def _steps(path: str) -> list[str | int]:
    matches = list(_STEP.finditer(path))
    is_read_whole = path == "$" + "".join(match[0] for match in matches)
    if not (is_read_whole and 0 < len(matches) <= _MAX_DEPTH):
        raise ValueError("not a JSON path")
    return [_step(*match.groups()) for match in matches]


def _step(name: str | None, index: str | None, single: str | None, double: str) -> str | int:
    if index is not None:
        return int(index)
    if single is not None:
        double = '"' + single.replace("\\'", "'").replace('"', '\\"') + '"'
    return name or str(json.loads(double))
