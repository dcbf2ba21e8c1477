"""The two schemas of a Python type: the one that is shown, and the one that is checked.

The checked one differs where pydantic's own is too loose (a `datetime` takes "2024") or too tight
(it lists one name for a field that has several).
"""

from collections.abc import Iterator
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from argguard._pipeline.numbers import DECIMAL_KEYWORD
from argguard._pipeline.python import exactness
from argguard._pipeline.schema.nodes import Node, subschemas
from argguard._pipeline.schema.validator import CHECK_KEYWORD, Check, Fault, Validator
from argguard._pipeline.strict import is_strict_json, parse_strictly

_FLOAT_SAFE = {"minimum": -(2**53), "maximum": 2**53}
_SCALARS = {"int": "integer", "float": "number", "bool": "boolean"}
_MAPPINGS = ("dict", "ordered-dict", "counter", "frozendict")
_PATH_FORMATS = ("path", "file-path", "directory-path")
_WRAPPERS = ("function-after", "function-before", "function-wrap", "nullable", "default")


class ShownSchema(GenerateJsonSchema):
    """pydantic's schema, with each model, dataclass and TypedDict closed unless it allows more."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def generate_inner(self, schema: Any) -> Node:
        node = super().generate_inner(schema)
        if schema["type"] in ("model", "dataclass", "typed-dict"):
            described = self.definitions.get(node.get("$ref", "").rpartition("/")[2], node)
            if "properties" in described:
                described.setdefault("additionalProperties", False)
        return node

    def dataclass_args_schema(self, schema: Any) -> Node:
        """A field with `init=False` would be accepted, and then dropped."""
        settable = [field for field in schema["fields"] if field.get("init") is not False]
        trimmed: Any = {**schema, "fields": settable}
        return super().dataclass_args_schema(trimmed)


class CheckedSchema(ShownSchema):
    """Also notes, in `traits`, what the type holds that bears on how its value is built."""

    def __init__(self) -> None:
        super().__init__()
        self.checks: list[Check] = []
        self.traits: set[str] = set()
        self._document: Node = {}

    def generate(self, schema: Any, mode: Any = "validation") -> Node:
        self._document = super().generate(schema, mode)
        return self._document

    def generate_inner(self, schema: Any) -> Node:
        node = super().generate_inner(schema)
        kind = schema["type"]
        if schema.get("custom_error_type") == "byte_size":  # Text becomes a number on purpose.
            return {"type": ["string", "integer"], "minimum": 0}
        self.traits.update(_traits_of(schema))
        if kind == "str" and (
            schema.get("coerce_numbers_to_str") or self._config.coerce_numbers_to_str
        ):
            self.traits.add("lax")
            return {**node, "type": ["string", "number"]}
        if kind in _SCALARS:
            return self._scalar(schema, node)
        if kind in exactness.SPELLINGS:
            node = {keyword: value for keyword, value in node.items() if keyword != "format"}
            if kind == "decimal":
                node[DECIMAL_KEYWORD] = True
            elif kind == "fraction":
                node = self._with(node, exactness.is_exact_in_binary)
            return self._with(node, exactness.SPELLINGS[kind])
        if kind in _MAPPINGS and "$ref" not in node:
            return self._mapping(schema.get("keys_schema"), node)
        if kind == "json":
            return self._json_text(node)
        if node.get("format") in _PATH_FORMATS and "allOf" not in node:
            return self._with(node, exactness.PATH)
        return node

    def _with(self, node: Node, check: Check) -> Node:
        self.checks.append(check)
        return {**node, "allOf": [*node.get("allOf", ()), {CHECK_KEYWORD: len(self.checks) - 1}]}

    def _scalar(self, schema: Any, node: Node) -> Node:
        kind = schema["type"]
        if schema.get("strict", self._config.config_dict.get("strict")) is False:
            self.traits.add("lax")  # Asked for in so many words.
            node = {**node, "type": [_SCALARS[kind], "string"]}
            node = node if kind == "bool" else self._with(node, exactness.SPELLINGS[kind])
        if kind == "float" and "$ref" not in node:
            # The condition keeps ordinary numbers from paying for a call into Python.
            node = {**node, "if": _FLOAT_SAFE, "else": self._with({}, exactness.fits_a_float)}
        return node

    def _mapping(self, keys: Any, node: Node) -> Node:
        while keys and keys["type"] in _WRAPPERS:
            keys = keys["schema"]
        kind = keys["type"] if keys else "any"
        names = node.get("propertyNames", {})
        if "$ref" in names:
            names = self.definitions.get(names["$ref"].rpartition("/")[2], names)
        if "enum" in names:  # The members of an IntEnum arrive as text.
            node = {**node, "propertyNames": {"enum": [str(choice) for choice in names["enum"]]}}
        elif kind in exactness.SPELLINGS:
            node = {**node, "propertyNames": self._with({}, exactness.SPELLINGS[kind])}
        if kind in ("float", "decimal", "uuid", "datetime", "time", "timedelta"):
            return self._with(node, exactness.distinct_keys(kind))
        return node

    def _json_text(self, node: Node) -> Node:
        compiled: list[Validator] = []

        def check(text: Any) -> Fault | None:
            if not isinstance(text, str):
                return None
            if not compiled:  # The definitions are complete only once generation has ended.
                content = {"$defs": self._document.get("$defs", {}), **self._content(marker)}
                compiled.append(Validator(content, True, self.checks))
            if is_strict_json(text) and compiled[0].is_valid(parse_strictly(text.encode())):
                return None
            return Fault("format", "must be a string of strict JSON that fits its content schema")

        node = self._with(node, check)
        marker = node["allOf"][-1]
        return node

    def _content(self, marker: Node) -> Node:
        holders = (n for _, n in subschemas(self._document) if marker in n.get("allOf", ()))
        content: Node = next(holders).get("contentSchema", {})
        return content

    def _named_required_fields_schema(self, named_required_fields: Any) -> Node:
        node = super()._named_required_fields_schema(named_required_fields)
        properties = node["properties"]
        for name, required, field in named_required_fields:
            listed = self._get_alias_name(field, name)
            paths = self._paths_of(name, field.get("validation_alias"))
            if paths == [[listed]] or listed not in properties:
                continue
            described = properties.pop(listed)
            for first, *rest in paths:
                nested = _nested(rest, described)
                earlier = properties.get(first)
                properties[first] = nested if earlier is None else {"allOf": [earlier, nested]}
            if required:
                node["required"].remove(listed)
            names = list(dict.fromkeys(path[0] for path in paths))
            node = self._with(node, exactness.one_name(names, required))
        return node

    def _paths_of(self, name: str, alias: Any) -> list[list[Any]]:
        if alias is None or self._config.validate_by_alias is False:
            return [[name]]
        if isinstance(alias, str):
            paths = [[alias]]
        else:
            paths = list(alias) if isinstance(alias[0], list) else [alias]
        by_name = self._config.validate_by_name or self._config.populate_by_name
        return [*paths, [name]] if by_name and [name] not in paths else paths


def _traits_of(schema: Any) -> Iterator[str]:
    yield schema["type"]
    if schema.get("strict") or schema.get("config", {}).get("strict"):
        yield "strict"
    if schema.get("custom_init"):
        yield "function-before"
    if "json_schema_input_schema" in schema:
        yield "declared-input"
    if schema["type"] == "union" and not all(map(_is_plain_scalar, schema["choices"])):
        yield "mixed-union"


def _is_plain_scalar(choice: Any) -> bool:
    schema = choice[0] if isinstance(choice, tuple) else choice
    return schema["type"] in ("str", "int", "float", "bool", "none") and len(schema) == 1


def _nested(steps: list[Any], node: Node) -> Node:
    """A schema that holds `node` at the end of an AliasPath's `steps`."""
    for step in reversed(steps):
        if isinstance(step, str):
            node = {"type": "object", "properties": {step: node}, "additionalProperties": True}
        elif step >= 0:
            node = {"type": "array", "prefixItems": [*[True] * step, node]}
        else:
            raise TypeError("JSON Schema cannot describe an AliasPath with a negative index")
    return node
