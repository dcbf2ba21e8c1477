"""A Python type's schema, narrowed by what pydantic knows and does not write into it."""

import re
from typing import Any

from pydantic import TypeAdapter

from argguard._pipeline.schema.nodes import Node
from argguard._pipeline.validate.python_types.shown_schema import ShownSchema
from argguard.testing._values.scalars import FORMATS, URL_TAIL

_KEY_PATTERNS = {
    "int": r"^(0|-?[1-9]\d{0,3})$",
    "float": r"^-?\d\.[1-9]$",
    "decimal": r"^-?\d\.[1-9]$",
    "bool": "^(true|false)$",
}


def schema_of(target: Any) -> Node:
    adapter = target if isinstance(target, TypeAdapter) else TypeAdapter(target)
    return adapter.json_schema(schema_generator=_Hinted)


class _Hinted(ShownSchema):
    def generate_inner(self, schema: Any) -> Node:
        node = super().generate_inner(schema)
        match schema["type"]:
            case "decimal" if "anyOf" in node:
                return _decimal(schema, node["anyOf"][0])
            case "complex":
                return {"type": "string", "pattern": r"^\d[+-]\dj$"}
            case "datetime":
                return _moment(schema, node)
            case "date" if "now_op" in schema:
                return {**node, "pattern": _century(schema)}
        if node.get("type") == "object" and "keys_schema" in schema:
            return {**node, "propertyNames": self._names(schema["keys_schema"])}
        return node

    def url_schema(self, schema: Any) -> Node:
        if not (schemes := "|".join(map(re.escape, schema.get("allowed_schemes") or ()))):
            return super().url_schema(schema)
        return {"type": "string", "pattern": f"^({schemes}){URL_TAIL}$"}

    def multi_host_url_schema(self, schema: Any) -> Node:
        return self.url_schema(schema)

    def _names(self, keys: Any) -> Node:
        if keys["type"] in _KEY_PATTERNS:
            return {"pattern": _KEY_PATTERNS[keys["type"]]}
        if keys["type"] == "enum":
            return {"enum": [str(member.value) for member in keys["members"]]}
        return self.generate_inner(keys)


def _decimal(schema: Any, number: Node) -> Node:
    """A number within the bounds or, where there are none, also its spelling as a string."""
    digits = schema.get("max_digits")
    places = schema.get("decimal_places", 2 if digits is None else 0)
    narrowed = {"multipleOf": float(f"1e-{places}"), **number}
    if digits is not None:
        size = 10 ** (digits - places)
        narrowed = {"allOf": [narrowed, {"exclusiveMinimum": -size, "exclusiveMaximum": size}]}
    has_bounds = len(number) > 1 or digits is not None
    if has_bounds or not places:
        return narrowed
    spelled = rf"^-?(0|[1-9]\d{{0,5}})(\.\d{{1,{places}}})?$"
    return {"anyOf": [narrowed, {"type": "string", "pattern": spelled}]}


def _moment(schema: Any, node: Node) -> Node:
    format = "naive-date-time" if schema.get("tz_constraint") == "naive" else "date-time"
    if "now_op" not in schema:
        return {**node, "format": format}
    return {"type": "string", "pattern": f"{_century(schema)}T{FORMATS['time']}"}


def _century(schema: Any) -> str:
    return ("^19" if schema["now_op"] == "past" else "^29") + r"[7-9]\d-0[1-9]-1\d"
