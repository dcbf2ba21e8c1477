"""Helpers for decoded JSON data."""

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


def same(a: Any, b: Any) -> bool:
    """Equality as JSON has it: 1 equals 1.0, and true is not 1."""
    if type(a) is dict and type(b) is dict:
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    if type(a) is list and type(b) is list:
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b) and (type(a) is bool) == (type(b) is bool)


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
