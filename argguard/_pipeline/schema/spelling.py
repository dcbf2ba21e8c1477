"""Schemas as OpenAPI and Gemini spell them, rewritten as the JSON Schema that their authors meant.

Only what JSON Schema would ignore or reject is touched, so a standard schema keeps its meaning.
"""

from contextlib import suppress
from typing import Any

from argguard._pipeline.schema.nodes import Node, own_copy, subschemas

_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
# Gemini's Python SDK sends its own field names, such as `min_items`.
_FROM_SNAKE_CASE = {
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    **{f"{keyword[:3]}_{keyword[3:].lower()}": keyword for keyword in _COUNTS},
}
_ANY_TYPE = ("any", "type_unspecified")  # smolagents writes the first, and Gemini the second.
# With one of these, adding "null" to `type` would not be enough to let null in.
_ALSO_REFUSE_NULL = ("$ref", "allOf", "anyOf", "oneOf", "const", "not", "if")
_OF_THE_WHOLE = ("$schema", "$id", "$defs", "definitions", "defs", "components")
_ANNOTATIONS = ("title", "description", "default", "writeOnly")


def standard_copy(schema: Any) -> Node | bool:
    """A copy of `schema` in standard spelling. Raises ValueError unless it is JSON data."""
    copy = own_copy(schema)
    if not isinstance(copy, dict):
        return copy
    if "spec.openapis.org" in str(copy.get("$schema")):  # OpenAPI 3.1 builds on draft 2020-12.
        del copy["$schema"]
    draft = str(copy.get("$schema"))
    has_exclusive_flags = "draft-04" in draft
    has_tuples_under_items = "draft-0" in draft or "2019-09" in draft
    # The walk reads a node's keywords after this loop has rewritten them.
    for _, node in subschemas(copy):
        _rename_keywords(node)
        _lower_types(node)
        _read_numbers(node)
        _lift_required(node)
        if not has_exclusive_flags:
            _exclusive_bounds(node)
        if not has_tuples_under_items:
            _tuple_items(node)
        _admit_null(node)
    return copy


def _rename_keywords(node: Node) -> None:
    for spelled in [keyword for keyword in node if keyword in _FROM_SNAKE_CASE]:
        if (value := node.pop(spelled)) is not None:
            node.setdefault(_FROM_SNAKE_CASE[spelled], value)
    if str(node.get("ref")).startswith("#/defs/"):
        node.setdefault("$ref", node.pop("ref"))


def _lower_types(node: Node) -> None:
    """Put type names in lower case: Gemini writes "STRING"."""
    named = node.get("type")
    if isinstance(named, list):
        node["type"] = [name.lower() if isinstance(name, str) else name for name in named]
    elif isinstance(named, str):
        node["type"] = named.lower()
        if node["type"] in _ANY_TYPE:
            del node["type"]


def _read_numbers(node: Node) -> None:
    """Gemini writes a count, and the choices of an integer, as text: `"maxItems": "3"`."""
    for keyword in _COUNTS:
        if isinstance(node.get(keyword), str) and node[keyword].isdecimal():
            node[keyword] = int(node[keyword])
    choices = node.get("enum")
    is_text = isinstance(choices, list) and all(isinstance(choice, str) for choice in choices)
    if is_text and node.get("type") == "integer":
        with suppress(ValueError):
            node["enum"] = [int(choice) for choice in node["enum"]]


def _lift_required(node: Node) -> None:
    """`"required": true` on a property belongs in its object's list."""
    properties = node.get("properties")
    if isinstance(node.get("required"), bool):
        del node["required"]
    if not isinstance(properties, dict):
        return
    for key, member in properties.items():
        if isinstance(member, dict) and member.get("required") is True:
            listed = node.setdefault("required", [])
            if isinstance(listed, list) and key not in listed:
                listed.append(key)


def _exclusive_bounds(node: Node) -> None:
    """Make a number of OpenAPI 3.0's flag, as in `"minimum": 0, "exclusiveMinimum": true`."""
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if not isinstance(node.get(flag), bool):
            continue
        is_exclusive = node.pop(flag)
        if is_exclusive and bound in node:
            node[flag] = node.pop(bound)


def _tuple_items(node: Node) -> None:
    """Move a list under `items`, which older drafts use for a tuple, to `prefixItems`."""
    if isinstance(node.get("items"), list) and "prefixItems" not in node:
        if members := node.pop("items"):
            node["prefixItems"] = members
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")


def _admit_null(node: Node) -> None:
    """Rewrite OpenAPI 3.0's `"nullable": true`."""
    if not isinstance(node.get("nullable"), bool):
        return
    if not node.pop("nullable"):
        return
    if any(keyword in node for keyword in _ALSO_REFUSE_NULL):
        moved = [keyword for keyword in node if keyword not in (*_OF_THE_WHOLE, *_ANNOTATIONS)]
        node["anyOf"] = [{keyword: node.pop(keyword) for keyword in moved}, {"type": "null"}]
        return
    named = node.get("type", "null")
    names = named if isinstance(named, list) else [named]
    if "null" not in names:
        node["type"] = [*names, "null"]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"].append(None)
