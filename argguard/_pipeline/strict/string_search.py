"""Searching every string of a value in compiled code.

jsonschema-rs does the search. Its patterns take the same short time whatever a string holds, where
Python's take many times as long as the parse. But they cannot look ahead or behind.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import jsonschema_rs


class StringSearch:
    """Finds a string that fits one of these JSON Schemas, or a key that has `key_pattern`."""

    def __init__(self, *schemas: dict[str, Any], key_pattern: str | None = None) -> None:
        self._schemas = schemas
        self._key_pattern = key_pattern

    def finds_in(self, data: Any) -> bool:
        return not self._has_none(data)

    @cached_property
    def _has_none(self) -> Callable[[Any], bool]:
        inside = {"$ref": "#"}
        schema: dict[str, Any] = {
            "not": {"type": "string", "anyOf": list(self._schemas)},
            "items": inside,
            "additionalProperties": inside,
        }
        if self._key_pattern is not None:
            schema["propertyNames"] = {"not": {"pattern": self._key_pattern}}
        engine = jsonschema_rs.RegexOptions()
        return jsonschema_rs.validator_for(schema, pattern_options=engine).is_valid
