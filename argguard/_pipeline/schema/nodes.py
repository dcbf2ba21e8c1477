"""The structure of a schema document: its subschemas and its local references."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from argguard._pipeline.values import Path, children

Node = dict[str, Any]

_HOLDS_SCHEMAS = frozenset(
    {"additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema"}
    | {"else", "if", "items", "not", "oneOf", "prefixItems", "propertyNames", "then"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)
_HOLDS_DATA = frozenset({"const", "default", "enum", "examples", "example"})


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


def subschemas(schema: Any, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    """Every schema object in the document, with its place."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for keyword, value in schema.items():
        if keyword in _HOLDS_SCHEMAS and isinstance(value, dict):
            yield from subschemas(value, (*path, keyword))
        elif keyword not in _HOLDS_DATA:  # A list or map of schemas, such as `$defs`.
            for step, child in children(value):
                yield from subschemas(child, (*path, keyword, step))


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
        node = self._named.get(document.rpartition("/")[2], True)
        try:
            for step in unquote(fragment).split("/")[1:]:
                step = step.replace("~1", "/").replace("~0", "~")
                node = node[int(step) if isinstance(node, list) else step]
        except (LookupError, TypeError, ValueError):
            return True
        return node
