"""A tool's schema in the form that providers take outside their strict modes.

The result only steers the model, and may allow more than the schema does: calls are still checked
against the whole schema. A schema that needs no change gets none.
"""

import json
import re
from typing import Any

from argguard._pipeline.schema.nodes import Node, References, own_copy, subschemas, types_of
from argguard._pipeline.schema.spelling import standard_copy

_NOT_AT_THE_ROOT = ("$ref", "allOf", "anyOf", "oneOf", "enum", "const", "not")
_CONTAINERS = ("$defs", "definitions", "defs", "components")
# `#` or `#/anyOf/0`: a reference whose target moves when the root is flattened.
_INTO_THE_ROOT = re.compile(rf"#(?:\Z|/(?!(?:{'|'.join(map(re.escape, _CONTAINERS))})/))")
_WHOLE = "WholeArguments"
UNICODE_PROPERTY = r"\\[pP]\{"  # As in `\p{L}`. OpenAI cannot compile such a pattern.


def with_object_root(schema: Node) -> Node:
    """A copy in draft 2020-12 whose root is one plain object. Raises ValueError if none fits it."""
    unversioned = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
    newest = standard_copy(unversioned)
    root = own_copy(schema) if newest == unversioned else newest
    assert isinstance(root, dict)
    if root.keys() & _NOT_AT_THE_ROOT:
        return _flattened(root)
    return {**root, "type": "object"}


def adapt_for_openai(root: Node) -> None:
    """Change what OpenAI refuses in a tool's schema."""
    if "properties" not in root:
        root["properties"] = {}
        root.setdefault("additionalProperties", True)  # Some servers take its absence for false.
    for node in [node for _, node in subschemas(root)]:
        if "array" in types_of(node):
            _give_items_a_schema(node)
        if re.search(UNICODE_PROPERTY, str(node.get("pattern"))):
            said = json.dumps({"pattern": node.pop("pattern")}, ensure_ascii=False)
            _add_to_description(node, said)


def _give_items_a_schema(array: Node) -> None:
    members = array.get("prefixItems", [])
    if array.get("items") is False:
        array["maxItems"] = min(len(members), array.get("maxItems", len(members)))
    if not isinstance(array.get("items"), dict):
        is_tuple = members and array.get("maxItems", float("inf")) <= len(members)
        array["items"] = _joined("anyOf", members) if is_tuple else {}


def _add_to_description(node: Node, paragraph: str) -> None:
    node["description"] = "\n\n".join(filter(None, [node.get("description"), paragraph]))


def _flattened(root: Node) -> Node:
    """One object with the keys of all branches. What that leaves unsaid goes into words."""
    moved = [n for _, n in subschemas(root) if _INTO_THE_ROOT.match(str(n.get("$ref")))]
    for node in moved:
        node["$ref"] = f"#/$defs/{_WHOLE}{node['$ref'][1:]}"
    if moved:
        whole = {k: v for k, v in root.items() if k not in (*_CONTAINERS, "$id", "$schema")}
        root["$defs"] = {**root.get("$defs", {}), _WHOLE: whole}
    if (flat := _Flattener(root).object_of(root)) is None:
        raise ValueError("no JSON object fits its schema")
    flat.pop("discriminator", None)  # It belongs to the `oneOf` that is gone.
    if unsaid := flat.pop("unsaid", None):
        note = f"The arguments must also fit: {json.dumps(unsaid, ensure_ascii=False)}"
        _add_to_description(flat, note)
    return {**flat, "type": "object"}


class _Flattener:
    def __init__(self, root: Node) -> None:
        self._references = References(root)
        self._known: dict[int, Node | None] = {}

    def object_of(self, schema: Any) -> Node | None:
        """`schema` without combinators, which are under "unsaid". None if it takes no object."""
        if isinstance(schema, bool):
            return {} if schema else None
        if id(schema) not in self._known:
            self._known[id(schema)] = {}  # A reference back to here adds nothing.
            self._known[id(schema)] = self._object_of(schema)
        known = self._known[id(schema)]
        return None if known is None else dict(known)

    def _object_of(self, node: Node) -> Node | None:
        if "type" in node and "object" not in types_of(node):
            return None
        parts = list(map(self.object_of, self._references.parts(node)))
        parts += [self._either(node[key]) for key in ("anyOf", "oneOf") if key in node]
        flat = {k: v for k, v in node.items() if k not in _NOT_AT_THE_ROOT}
        for part in parts:
            if part is None:
                return None
            flat = _both(flat, part)
        if unsaid := {k: node[k] for k in ("anyOf", "oneOf", "enum", "const", "not") if k in node}:
            flat = _both(flat, {"unsaid": [unsaid]})
        return flat

    def _either(self, branches: list[Any]) -> Node | None:
        objects = [flat for flat in map(self.object_of, branches) if flat is not None]
        if not objects:
            return None
        either = {"properties": _members("anyOf", objects)}
        shared = set.intersection(*(set(flat.get("required", ())) for flat in objects))
        required = [key for key in objects[0].get("required", ()) if key in shared]
        return {**either, "required": required} if required else either


def _both(first: Node, second: Node) -> Node:
    both = {**second, **first}
    if "properties" in both:
        both["properties"] = _members("allOf", [first, second])
    for keyword in ("required", "unsaid"):
        if keyword in both:
            both[keyword] = _distinct([*first.get(keyword, ()), *second.get(keyword, ())])
    return both


def _members(combinator: str, objects: list[Node]) -> Node:
    members: dict[str, list[Any]] = {}
    for flat in objects:
        for key, member in flat.get("properties", {}).items():
            members.setdefault(key, []).append(member)
    return {key: _joined(combinator, schemas) for key, schemas in members.items()}


def _joined(combinator: str, schemas: list[Any]) -> Any:
    distinct = _distinct(schemas)
    return distinct[0] if len(distinct) == 1 else {combinator: distinct}


def _distinct(values: list[Any]) -> list[Any]:
    return list({json.dumps(value): value for value in values}.values())
