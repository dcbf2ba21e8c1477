"""Schemas as frameworks send them."""

from collections.abc import Collection
from typing import Any

from argguard._pipeline.schema.nodes import own_copy, subschemas

_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
_MAY_BE_NULL = ("const", "default")
_LOCAL = {"date-time": f"^{_DATE}[T ]{_TIME}$", "time": f"^{_TIME}$"}


def with_local_times(schema: Any) -> Any:
    """The schema, with times allowed to lack their offset.

    JSON Schema demands one, but pydantic uses the same format for local times. A model that is told
    to add an offset wrongly marks a local time as UTC.
    """
    relaxed = own_copy(schema)
    for _, node in list(subschemas(relaxed)):
        name = node.get("format")
        if isinstance(name, str) and name in _LOCAL and "if" not in node:
            node |= {"if": {"pattern": _LOCAL[name]}, "else": {"format": node.pop("format")}}
    return relaxed


def without_empty_keywords(schema: Any) -> Any:
    """The schema without `"required": null` from Go, or `"properties": []` from PHP."""
    cleaned = own_copy(schema)
    for _, node in subschemas(cleaned):
        for keyword, value in list(node.items()):
            is_unset = value is None and keyword not in _MAY_BE_NULL
            if is_unset or (keyword == "properties" and value == []):
                del node[keyword]
    return cleaned


def with_optional_defaults(schema: Any, *, nullable_too: bool = False) -> Any:
    """Undo OpenAI's strict mode, which lists even a field with a default as required.

    It also drops `default: null`, so such a field can be told only by being nullable.
    """
    relaxed = own_copy(schema)
    for _, node in subschemas(relaxed):
        if "required" in node and "properties" in node:
            fields = node["properties"].items()
            optional = {key for key, field in fields if _was_optional(field, nullable_too)}
            node["required"] = [key for key in node["required"] if key not in optional]
    return relaxed


def with_keys_declared(schema: Any, keys: Collection[str]) -> Any:
    """The schema, which now lists these keys in every object that allowed them without saying so.

    It accepts the same values as before, but closing it no longer refuses those keys.
    """
    widened = own_copy(schema() if callable(schema) else schema)
    nodes = [node for _, node in subschemas(widened)]
    if any("unevaluatedProperties" in node for node in nodes):
        return widened  # A key that one part lists would count as evaluated in the others.
    for node in nodes:
        properties = node.get("properties")
        if not isinstance(properties, dict) or "additionalProperties" in node:
            continue
        if properties or node is widened:  # Below the root, an empty one is a free map.
            node["properties"] = properties | {key: {} for key in keys if key not in properties}
    return widened


def _was_optional(field: Any, nullable_too: bool) -> bool:
    if not isinstance(field, dict):
        return False
    is_nullable = {"type": "null"} in field.get("anyOf", ())
    return "default" in field or (nullable_too and is_nullable)
