"""Helpers for decoded JSON data."""

import json
from collections.abc import Iterator
from typing import Any

Path = tuple[str | int, ...]

TYPE_NAMES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}

_encode_sorted = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def same(a: Any, b: Any) -> bool:
    """Equality as JSON has it: 1 equals 1.0, and true is not 1."""
    if type(a) is dict and type(b) is dict:
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    if type(a) is list and type(b) is list:
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b) and (type(a) is bool) == (type(b) is bool)


def canonical(data: Any) -> str:
    """JSON text in which key order, and 5 against 5.0, make no difference."""
    return _encode_sorted(_whole_numbers(data))


def _whole_numbers(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _whole_numbers(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_whole_numbers(item) for item in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data


def has_unique_items(value: Any) -> bool:
    """Items are compared as text, since integers can be chosen to share one hash."""
    if not isinstance(value, list):
        return True
    spell = str if set(map(type, value)) == {int} else canonical
    return len(set(map(spell, value))) == len(value)


def copied(data: Any) -> Any:
    """A copy of JSON data that shares no container with it."""
    if type(data) is dict:
        return {key: copied(value) for key, value in data.items()}
    return [copied(item) for item in data] if type(data) is list else data


def children(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each key or index of a container with what it holds; nothing for a scalar."""
    if isinstance(value, dict):
        return iter(value.items())
    return enumerate(value if isinstance(value, list | tuple) else ())


def descendants(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """`value` and everything inside it, in document order."""
    yield path, value
    stack = [(path, children(value))]
    while stack:
        path, rest = stack[-1]
        for step, child in rest:
            yield (*path, step), child
            if isinstance(child, dict | list | tuple):
                stack.append(((*path, step), children(child)))
                break
        else:
            stack.pop()
