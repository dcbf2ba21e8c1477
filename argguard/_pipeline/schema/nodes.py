"""The structure of a schema document: its subschemas and its local references."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from argguard._pipeline.values import Path, children

Node = dict[str, Any]

CHECK_KEYWORD = "x-argguard-check"  # Names a rule that JSON Schema cannot state, by its index.
# Beside an `anyOf`: its first branch is the usual form, which guides repair and words errors. The
# others only let in what a Python type also takes.
FALLBACK_KEYWORD = "x-argguard-fallback"
DROPS_KEYS_KEYWORD = "x-argguard-drops-keys"  # Marks a model that drops the keys it does not know.

_HOLDS_SCHEMAS = frozenset(
    {"additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema"}
    | {"else", "if", "items", "not", "oneOf", "prefixItems", "propertyNames", "then"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)
_NAMES_SCHEMAS = frozenset(
    {"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}
)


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
            stack += reversed(list(_inside(node, path)))
            if isinstance(reference := node.get("$ref"), str) and reference.startswith("#/"):
                starts.append(_at_pointer(schema, reference[1:]))


def _inside(node: Node, path: Path) -> Iterator[tuple[Path, Any]]:
    for keyword, value in node.items():
        if keyword in _HOLDS_SCHEMAS and isinstance(value, dict):
            yield (*path, keyword), value
        elif keyword in _HOLDS_SCHEMAS or keyword in _NAMES_SCHEMAS:
            yield from (((*path, keyword, step), child) for step, child in children(value))


def _at_pointer(node: Any, fragment: str) -> tuple[Path, Any]:
    """The steps of a JSON Pointer and what it points at: True, if that is not in `node`."""
    steps = [s.replace("~1", "/").replace("~0", "~") for s in unquote(fragment).split("/")[1:]]
    try:
        for step in steps:
            node = node[int(step) if isinstance(node, list) else step]
    except (LookupError, TypeError, ValueError):
        node = True
    return tuple(steps), node


class References:
    """Resolves a `$ref` inside one document, by JSON Pointer, `$id` or anchor."""

    def __init__(self, root: Node | bool) -> None:
        self._named: dict[str, Any] = {}
        for _, node in subschemas(root):
            for keyword in ("$anchor", "$dynamicAnchor"):
                if isinstance(node.get(keyword), str):
                    self._named.setdefault("#" + node[keyword], node)
            if isinstance(name := node.get("$id", node.get("id")), str):
                self._named.setdefault(name.rstrip("#").rpartition("/")[2], node)
        self._named[""] = root
        draft = root.get("$schema", "") if isinstance(root, dict) else ""
        self.hide_siblings = "draft-0" in draft  # Up to draft 7, `$ref` stands alone.

    def target(self, reference: str) -> Any:
        """The schema referred to; True, which allows anything, if it is not in the document."""
        document, _, fragment = reference.partition("#")
        if fragment and not fragment.startswith("/"):
            return self._named.get("#" + fragment, True)
        return _at_pointer(self._named.get(document.rpartition("/")[2], True), fragment)[1]
