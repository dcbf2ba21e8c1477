"""Searching every string of a value in compiled code.

jsonschema-rs does the search, since Python's patterns take many times as long as the parse. Its
engine skips to a pattern's literal text and examines only those places. It cannot do so for
alternatives that start differently, so each of those is a pattern of its own. It has no lookahead
or lookbehind, so a pattern that asks what stands before it has the rest of itself as its sign.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import jsonschema_rs


class IfSign(NamedTuple):
    """Rules that are tried only on a string that has `sign`, which is cheaper to search for."""

    sign: str
    rules: Sequence["Rule"]


Rule = str | IfSign  # A string is a pattern.


class StringSearch:
    """Finds a string that fits one of these rules, or a key that has `key_pattern`."""

    def __init__(self, *rules: Rule, key_pattern: str | None = None) -> None:
        self._rules = rules
        self._key_pattern = key_pattern

    def finds_in(self, data: Any) -> bool:
        return not self._has_none(data)

    @cached_property
    def _has_none(self) -> Callable[[Any], bool]:
        inside = {"$ref": "#"}
        schema: dict[str, Any] = {
            "not": {"type": "string", "anyOf": list(map(_as_schema, self._rules))},
            "items": inside,
            "additionalProperties": inside,
        }
        if self._key_pattern is not None:
            schema["propertyNames"] = {"not": {"pattern": self._key_pattern}}
        engine = jsonschema_rs.RegexOptions()
        return jsonschema_rs.validator_for(schema, pattern_options=engine).is_valid


def _as_schema(rule: Rule) -> dict[str, Any]:
    if isinstance(rule, str):
        return {"pattern": rule}
    return {"allOf": [{"pattern": rule.sign}, {"anyOf": list(map(_as_schema, rule.rules))}]}
