"""Values that a target accepts."""

import json
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.schema.nodes import Node, types_of
from argguard._pipeline.schema.patterns import compile_pattern
from argguard._pipeline.values import Path, same
from argguard.testing._values import scalars
from argguard.testing._values.choices import Choose, DeadEnd, pick, retrying
from argguard.testing._values.merging import Document

_ANY_TYPE = ("integer", "string", "object", "array", "boolean", "null", "number")
_KEYWORDS_OF_TYPE = {
    "object": {"properties", "required", "additionalProperties", "patternProperties"},
    "array": {"items", "prefixItems", "minItems", "maxItems", "contains", "uniqueItems"},
    "string": {"pattern", "format", "minLength", "maxLength"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
}
_SCALARS = {"string": scalars.text, "integer": scalars.integer, "number": scalars.number}
_NAMES = ("a", "b", "key", "x_1", "two words", "é", "0", "a/b", "it's", "")
# Past this depth or this many values, only what is required gets added.
_FREE_DEPTH = 5
_FREE_VALUES = 60
_MOST_DEPTH = 40
_MOST_VALUES = 20_000


class GeneratedValue(NamedTuple):
    """A value, and the plain schema that each place in it was made for."""

    value: Any
    nodes: dict[Path, Node]


class Generator:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._schema: Any = pipeline.schema
        if not isinstance(pipeline.target, dict | bool | None):
            from argguard.testing._values.hints import schema_of

            self._schema = schema_of(pipeline.target)
        self._document = Document(self._schema)

    def valid(self, choose: Choose) -> GeneratedValue:
        return retrying(choose, self._attempt, 6)

    def _attempt(self, choose: Choose) -> GeneratedValue:
        builder = _Builder(self._document)
        value = builder.value(self._schema, (), choose)
        # The last word is the target's: it may have validators, `not`, or overlapping branches.
        reading = self.pipeline.read(json.dumps(value))
        if reading.error or reading.repairs:
            raise DeadEnd
        return GeneratedValue(value, builder.nodes)


class _Builder:
    def __init__(self, document: Document) -> None:
        self.nodes: dict[Path, Node] = {}
        self._document = document
        self._count = 0

    def value(self, schema: Any, path: Path, choose: Choose) -> Any:
        self._count += 1
        if len(path) > _MOST_DEPTH or self._count > _MOST_VALUES:
            raise DeadEnd
        node = self.nodes[path] = self._document.merged(choose, schema, shallow=self._is_full(path))
        if "const" in node:
            return deepcopy(node["const"])
        if "enum" in node:
            return deepcopy(pick(choose, node["enum"]))
        if "contentSchema" in node:
            return json.dumps(_Builder(self._document).value(node["contentSchema"], path, choose))
        match kind := pick(choose, _possible_types(node)):
            case "object":
                return self._object(node, path, choose)
            case "array":
                return self._array(node, path, choose)
            case "boolean":
                return bool(choose(2))
            case "null":
                return None
        return _SCALARS[kind](choose, node)

    def _is_full(self, path: Path) -> bool:
        return len(path) >= _FREE_DEPTH or self._count > _FREE_VALUES

    def _wants_more(self, size: int, path: Path, choose: Choose) -> bool:
        return size < 6 and not self._is_full(path) and choose(5) > 1

    def _array(self, node: Node, path: Path, choose: Choose) -> list[Any]:
        first = node.get("prefixItems", [])
        rest = node.get("items", node.get("unevaluatedItems", True))
        if isinstance(rest, list):  # A tuple, before draft 2020-12.
            first, rest = rest, node.get("additionalItems", True)
        contained = node.get("minContains", 1) if "contains" in node else 0
        least, most = max(node.get("minItems", 0), contained), node.get("maxItems", _MOST_VALUES)
        items: list[Any] = []

        def new_item(schema: Any, choose: Choose) -> Any:
            item = self.value(schema, (*path, len(items)), choose)
            if node.get("uniqueItems") and any(same(item, other) for other in items):
                raise DeadEnd
            return item

        def wants_another() -> bool:
            return len(items) < most and self._wants_more(len(items), path, choose)

        while len(items) < least or wants_another():
            schema = first[len(items)] if len(items) < len(first) else rest
            if len(items) < contained:
                schema = {"allOf": [schema, node["contains"]]}
            try:
                attempts = 3 + 2 * len(items) if node.get("uniqueItems") else 1
                items.append(retrying(choose, partial(new_item, schema), attempts))
            except DeadEnd:
                if len(items) < least:
                    raise
                break
        return items

    def _object(self, node: Node, path: Path, choose: Choose) -> dict[str, Any]:
        declared, required = node.get("properties", {}), node.get("required", ())
        least, most = node.get("minProperties", 0), node.get("maxProperties", _MOST_VALUES)
        room = most - len(set(required))
        members: dict[str, Any] = {}

        def add(key: str) -> None:
            members[key] = self.value(_schema_at(node, key), (*path, key), choose)
            needed = (node.get("dependentRequired") or node.get("dependencies", {})).get(key)
            for other in _as_keys(needed):
                if other not in members:
                    add(other)

        def wants_optional_key() -> bool:
            if len(members) < least:
                return True
            return not self._is_full(path) and choose(2) == 1

        for key in dict.fromkeys([*declared, *required]):
            if key in required:
                add(key)
            elif room > 0 and wants_optional_key():
                room -= 1
                with suppress(DeadEnd):
                    add(key)
        while len(members) < least or self._wants_free_key(node, members, room, path, choose):
            try:
                add(retrying(choose, partial(self._new_name, node, members), 3 + len(members)))
            except DeadEnd:
                if len(members) < least:
                    raise
                break
            room -= 1
        return members

    def _wants_free_key(
        self, node: Node, members: dict[str, Any], room: int, path: Path, choose: Choose
    ) -> bool:
        has_room = _is_map(node) and room > 0
        return has_room and self._wants_more(len(members), path, choose)

    def _new_name(self, node: Node, members: dict[str, Any], choose: Choose) -> str:
        schemas = [{"pattern": pattern} for pattern in node.get("patternProperties", ())]
        if schemas or "propertyNames" in node:
            parts = [
                {"type": "string"},
                pick(choose, schemas or [{}]),
                node.get("propertyNames", True),
            ]
            name = _Builder(self._document).value({"allOf": parts}, (), choose)
        else:
            name = pick(choose, _NAMES) + (str(len(members)) if len(members) > 5 else "")
        if not isinstance(name, str) or name in members or name in node.get("properties", ()):
            raise DeadEnd
        return name


def _possible_types(node: Node) -> Sequence[str]:
    """The types that `node` names, or else those that its keywords are about, or else all."""
    if named := types_of(node):
        return named
    implied = [name for name, own in _KEYWORDS_OF_TYPE.items() if not own.isdisjoint(node)]
    return implied or _ANY_TYPE


def _as_keys(dependency: Any) -> list[str]:
    """A dependency is a list of keys or, in older drafts, may be a schema."""
    return dependency if isinstance(dependency, list) else []


def _is_map(node: Node) -> bool:
    """Whether keys beyond the declared ones are asked for, rather than merely not forbidden."""
    asked = node.get("additionalProperties", "properties" not in node)
    return "patternProperties" in node or asked is not False


def _schema_at(node: Node, key: str) -> Any:
    schemas = [s for p, s in node.get("patternProperties", {}).items() if compile_pattern(p)(key)]
    if key in node.get("properties", ()):
        schemas.append(node["properties"][key])
    if len(schemas) > 1:
        return {"allOf": schemas}
    return schemas[0] if schemas else node.get("additionalProperties", True)
