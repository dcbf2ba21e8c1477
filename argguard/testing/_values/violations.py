"""Values that break one constraint: a valid value, changed in one place."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from argguard._pipeline.schema.nodes import Node
from argguard._pipeline.values import Path, descendants
from argguard.testing._values.choices import Choose, DeadEnd, pick, retrying
from argguard.testing._values.generator import GeneratedValue, Generator

_OF_EACH_TYPE: tuple[Any, ...] = (None, True, 1, "5", 2.5, [], {})
_LONGEST = 10_000


def invalid(generator: Generator, choose: Choose) -> Any:
    return retrying(choose, partial(_broken, generator, generator.valid(choose)), 12)


def _broken(generator: Generator, made: GeneratedValue, choose: Choose) -> Any:
    path, old = pick(choose, list(descendants(made.value)))
    near_misses = list(_near_misses(old, made.nodes.get(path, {})))
    new = pick(choose, near_misses if near_misses and choose(3) < 2 else _OF_EACH_TYPE)
    text = json.dumps(_replaced(made.value, path, new))
    error = generator.pipeline.read(text).error
    if error is None or error.code != "invalid" or len(error.problems) != 1:
        raise DeadEnd
    return json.loads(text)


def _near_misses(value: Any, node: Node) -> Iterator[Any]:
    """Values of the same type that are just outside one of the node's constraints."""
    if isinstance(value, dict):
        needs_others = node.keys() & {"minProperties", "dependentRequired", "dependencies"}
        for key in value if needs_others else node.get("required", ()):
            yield {name: member for name, member in value.items() if name != key}
        yield {**value, "unexpected": next(iter(value.values()), 0)}
    elif isinstance(value, list | str):
        yield from _wrong_sizes_and_spellings(value, node)
    elif type(value) in (int, float):
        for keyword, step in (("minimum", -1), ("maximum", 1)):
            if keyword in node:
                yield node[keyword] + step
            if type(bound := node.get("exclusive" + keyword.title())) in (int, float):
                yield bound
        if node.keys() & {"multipleOf", "enum", "const"} and abs(value) < 10**12:
            yield from (value + 1, value + node.get("multipleOf", 1) / 2)


def _wrong_sizes_and_spellings(value: Any, node: Node) -> Iterator[Any]:
    noun, filler = ("Length", "a") if isinstance(value, str) else ("Items", [0])
    if node.get("min" + noun):
        yield value[: int(node["min" + noun]) - 1]
    if (most := int(node.get("max" + noun, _LONGEST))) < _LONGEST:
        yield value + (value[-1:] or filler) * (most + 1 - len(value))
    if node.get("uniqueItems") and isinstance(value, list):
        yield value + value[:1]
    if isinstance(value, str) and node.keys() & {"pattern", "format", "enum", "const"}:
        yield from (value + "?", value.swapcase(), " " + value[1:], "")


def _replaced(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:], new)
    return copy
