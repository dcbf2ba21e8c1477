"""The structure of a schema document: its subschemas and its local references."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from argguard._pipeline.errors.wording import unescaped
from argguard._pipeline.values import Path, children

Node = dict[str, Any]

REFERENCE_KEYWORDS = ("$ref", "$dynamicRef", "$recursiveRef")
CHECK_KEYWORD = "x-argguard-check"  # Names a rule that JSON Schema cannot state, by its index.
# Beside an `anyOf`: its first branch is the usual form, which guides repair and words errors. The
# others only let in what a Python type also takes.
FALLBACK_KEYWORD = "x-argguard-fallback"
DATE_KEYWORD = "x-argguard-date"  # Marks a Python `date`, whose format is checked in our own way.
DROPS_KEYS_KEYWORD = "x-argguard-drops-keys"  # Marks a model that drops the keys it does not know.

_HOLDS_SCHEMAS = frozenset(
    {"additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema"}
    | {"else", "if", "items", "not", "oneOf", "prefixItems", "propertyNames", "then"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)
_NAMES_SCHEMAS = frozenset(
    {"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}
)
_HAS_SUBSCHEMAS = _HOLDS_SCHEMAS | _NAMES_SCHEMAS


def own_copy(schema: Any) -> Node | bool:
    """A plain copy that later changes to the caller's schema cannot reach."""

    def plain(value: object) -> Node:
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError(f"it holds a {type(value).__name__}")

    try:
        copy: Node | bool = json.loads(json.dumps(schema, default=plain, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"the schema is not JSON data: {error}") from None
    return copy


def types_of(node: Node) -> list[str]:
    """The names under `type`, which may be one or a list."""
    named = node.get("type", [])
    return [named] if isinstance(named, str) else list(named)


def subschemas(schema: Any) -> Iterator[tuple[Path, Node]]:
    """Every schema object in the document, with its place. A node comes before those inside it.

    What stands under an unknown keyword, such as OpenAPI's `components`, is a schema only if a
    `$ref` points at it.
    """
    seen: set[int] = set()
    starts: list[tuple[Path, Any]] = [((), schema)]
    for start in starts:  # The loop appends to the list that it walks.
        stack = [start]
        while stack:
            path, node = stack.pop()
            if not isinstance(node, dict) or id(node) in seen:
                continue
            seen.add(id(node))
            yield path, node
            if not _HAS_SUBSCHEMAS.isdisjoint(node):
                stack += reversed(_inside(node, path))
            reference = node.get("$ref")
            if isinstance(reference, str) and reference.startswith("#/"):
                starts.append(_at_pointer(schema, reference[1:]))


def _inside(node: Node, path: Path) -> list[tuple[Path, Any]]:
    found: list[tuple[Path, Any]] = []
    for keyword, value in node.items():
        if keyword in _HOLDS_SCHEMAS and isinstance(value, dict):
            found.append(((*path, keyword), value))
        elif keyword in _HAS_SUBSCHEMAS:
            found += [((*path, keyword, step), child) for step, child in children(value)]
    return found


def _at_pointer(node: Any, fragment: str) -> tuple[Path, Any]:
    """The steps of a JSON Pointer and what it points at: True, if that is not in `node`."""
    steps = [unescaped(step) for step in unquote(fragment).split("/")[1:]]
    try:
        for step in steps:
            node = node[int(step) if isinstance(node, list) else step]
    except (LookupError, TypeError, ValueError):
        node = True
    return tuple(steps), node


class References:
    """Follows `$ref` and `allOf` inside one document. A `$ref` is a pointer, `$id` or anchor."""

    def __init__(self, root: Node | bool) -> None:
        self._root = root
        draft = root.get("$schema", "") if isinstance(root, dict) else ""
        self._hides_siblings = "draft-0" in draft

    def parts(self, node: Node) -> list[Any]:
        """The schemas that always apply with `node`: its references' targets and its `allOf`."""
        targets = [self.target(node[keyword]) for keyword in REFERENCE_KEYWORDS if keyword in node]
        if self.is_only_a_reference(node):
            return targets
        return [*targets, *node.get("allOf", ())]

    def is_only_a_reference(self, node: Node) -> bool:
        """Up to draft 7, every keyword beside a `$ref` is ignored."""
        return self._hides_siblings and "$ref" in node

    def target(self, reference: str) -> Any:
        """The schema referred to; True, which allows anything, if it is not in the document."""
        document, _, fragment = reference.partition("#")
        is_anchor = bool(fragment) and not fragment.startswith("/")
        if is_anchor:
            return self._named.get("#" + fragment, True)
        name = document.rpartition("/")[2]
        base = self._named.get(name, True) if name else self._root
        _, target = _at_pointer(base, fragment)
        return target

    @cached_property
    def _named(self) -> dict[str, Any]:
        """The nodes that have an anchor, or an `$id`, of which only the last segment counts."""
        named: dict[str, Any] = {}
        for _, node in subschemas(self._root):
            for keyword in ("$anchor", "$dynamicAnchor"):
                if isinstance(node.get(keyword), str):
                    named.setdefault("#" + node[keyword], node)
            name = node.get("$id", node.get("id"))
            if isinstance(name, str):
                named.setdefault(name.rstrip("#").rpartition("/")[2], node)
        return named
