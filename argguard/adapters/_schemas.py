"""Schemas as frameworks send them."""

from typing import Any

from argguard._pipeline.schema.nodes import own_copy, subschemas

NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}


def with_optional_defaults(schema: Any, *, nullable_too: bool = False) -> Any:
    """Undo OpenAI's strict mode, which lists even a field with a default as required.

    It also drops `default: null`, so such a field can be told only by being nullable.
    """
    relaxed = own_copy(schema)
    for _, node in subschemas(relaxed):
        if "required" in node and "properties" in node:
            optional = {
                key
                for key, field in node["properties"].items()
                if isinstance(field, dict)
                and ("default" in field or (nullable_too and _is_nullable(field)))
            }
            node["required"] = [key for key in node["required"] if key not in optional]
    return relaxed


def _is_nullable(field: dict[str, Any]) -> bool:
    return {"type": "null"} in field.get("anyOf", ())
