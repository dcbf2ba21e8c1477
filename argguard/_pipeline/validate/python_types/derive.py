"""The two schemas of a Python type: the one that is shown, and the one that is checked.

The checked one differs where pydantic's own is too loose (a `datetime` takes "2024") or too tight
(it lists one name for a field that has several, and knows nothing of what a validator takes).
"""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import PydanticInvalidForJsonSchema, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, SkipJsonSchema, WithJsonSchema
from pydantic_core import PydanticOmit, SchemaValidator

from argguard._pipeline.errors.wording import clip
from argguard._pipeline.schema.nodes import (
    CHECK_KEYWORD,
    DROPS_KEYS_KEYWORD,
    FALLBACK_KEYWORD,
    Node,
    subschemas,
)
from argguard._pipeline.schema.patterns import backtracks, compile_python_pattern
from argguard._pipeline.schema.shape import shape_of
from argguard._pipeline.schema.spelling import standard_copy
from argguard._pipeline.strict.numbers import DECIMAL_KEYWORD
from argguard._pipeline.strict.parsing import is_strict_json, parse_strictly
from argguard._pipeline.validate.json_schema.validator import Check, FailedCheck, Validator
from argguard._pipeline.validate.python_types import exactness
from argguard._pipeline.validate.python_types.core import (
    identity,
    is_input_validator,
    is_pydantics_own,
)

_FLOAT_SAFE = {"minimum": -(2**53), "maximum": 2**53}
_SCALARS = {"int": "integer", "float": "number", "bool": "boolean"}
_MAPPINGS = ("dict", "ordered-dict", "counter", "frozendict")
_PATH_FORMATS = ("path", "file-path", "directory-path")
_WRAPPERS = ("function-after", "function-before", "function-wrap", "nullable", "default")
_TRANSFORMS = ("strip_whitespace", "to_lower", "to_upper")
_COMBINES = frozenset({"anyOf", "oneOf", "allOf", "$ref"})
_FIELDS = ("model-field", "dataclass-field", "typed-dict-field", "arguments")
_OBJECTS = ("model", "dataclass", "typed-dict")
# While pydantic generates, nodes are only marked, as a type's own hooks expect its usual form.
_WIDENED = "x-argguard-widened"
_UNION = "x-argguard-union"


class SchemaToCheck(NamedTuple):
    """The schema to check, and its nodes for the parts of the type that are checked again."""

    schema: Node
    checks: list[Check]
    traits: set[str]  # What the type holds that bears on how its value is built.
    validators: dict[Hashable, tuple[Node, Node]]  # The input shown, and what pydantic expects.
    unions: dict[Hashable, dict[Any, Node]]  # Each branch, by its position or tag.
    core_config: Any


def shown_schema(adapter: TypeAdapter[Any]) -> Node:
    return adapter.json_schema(schema_generator=ShownSchema)


def checked_schema(adapter: TypeAdapter[Any]) -> SchemaToCheck:
    return _CheckedSchema().of(adapter)


class ShownSchema(GenerateJsonSchema):
    """pydantic's schema, with each model, dataclass and TypedDict closed unless it allows more."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def generate_inner(self, schema: Any) -> Node:
        node = super().generate_inner(schema)
        if isinstance(node.get("required"), bool):  # From `json_schema_extra`; the field decides.
            del node["required"]
        if schema["type"] in _OBJECTS and "properties" in (described := self._described(node)):
            self._close(described, schema)
        return node

    def _described(self, node: Node) -> Node:
        return self.definitions.get(node.get("$ref", "").rpartition("/")[2], node)

    def _close(self, node: Node, schema: Any) -> None:
        node.setdefault("additionalProperties", False)

    def dataclass_args_schema(self, schema: Any) -> Node:
        """A field with `init=False` would be accepted, and then dropped."""
        settable = [field for field in schema["fields"] if field.get("init") is not False]
        trimmed: Any = {**schema, "fields": settable}
        return super().dataclass_args_schema(trimmed)


class _CheckedSchema(ShownSchema):
    def __init__(self) -> None:
        super().__init__()
        self.checks: list[Check] = []
        self.traits: set[str] = set()
        self._document: Node = {}
        self._widened: list[tuple[Hashable, Node | None]] = []  # Each with the check that it has.
        self._unions: list[tuple[Any, list[Any]]] = []  # Each with the keys of its branches.
        self._generating: list[Any] = []
        self._exact_names: set[str] = set()
        self._optional_fields: set[int] = set()  # By the id of each field's schema.

    def of(self, adapter: TypeAdapter[Any]) -> SchemaToCheck:
        # The adapter's own configuration is not part of its core schema.
        with self._config_wrapper_stack.push(adapter._config):
            core_config = self._config.core_config(None)
            generated = self.generate(adapter.core_schema)
        document = standard_copy(_without_annotations(generated))
        assert isinstance(document, dict)
        self._document = document
        validators = self._widen_marked_nodes()
        return SchemaToCheck(
            document, self.checks, self.traits, validators, self._branches(), core_config
        )

    def generate_inner(self, schema: Any) -> Node:
        self._generating.append(schema)
        try:
            node = self._generate_even_if_hidden(schema)
        finally:
            self._generating.pop()
        if schema.get("custom_error_type") == "byte_size":  # Text becomes a number on purpose.
            return self._with({"type": ["string", "integer"], "minimum": 0}, exactness.BYTE_SIZE)
        self.traits.update(_traits_of(schema))
        if _is_secret(schema):
            node = {**node, "writeOnly": True}
        if is_input_validator(schema):
            return self._input_validator(schema, node)
        if schema["type"] == "enum" and (check := exactness.found_by_missing(schema)):
            return self._marked(schema, node, check)
        if "ref" not in schema or "$ref" not in node:
            return self._exact(schema, node)
        if schema["ref"] not in self._exact_names:  # A named alias, whose uses all refer to it.
            self._exact_names.add(schema["ref"])
            exact = dict(self._exact(schema, described := self._described(node)))
            described.clear()
            described.update(exact)
        return node

    def _exact(self, schema: Any, node: Node) -> Node:
        kind = schema["type"]
        if kind == "str":
            return self._string(schema, node)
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
        if kind in ("set", "frozenset"):
            return self._hashed(schema.get("items_schema"), node, "maxItems")
        if kind == "json":
            return self._json_text(node)
        return self._formatted(schema, node)

    def _close(self, node: Node, schema: Any) -> None:
        drops_keys = schema.get("config", {}).get("extra_fields_behavior") == "ignore"
        node.setdefault("additionalProperties", drops_keys)
        if drops_keys:
            node[DROPS_KEYS_KEYWORD] = True

    def _generate_even_if_hidden(self, schema: Any) -> Node:
        """What `SkipJsonSchema` hides is still taken if it is a branch or a required field."""
        shown = _without_hook(schema, SkipJsonSchema)
        if shown is schema or self._is_in_optional_field():
            return self._generate_even_if_replaced(schema)
        try:
            return self._generate_even_if_replaced(shown)
        except PydanticInvalidForJsonSchema:
            raise PydanticOmit from None

    def _is_in_optional_field(self) -> bool:
        """Whether hiding the present schema would hide a whole field that has a default."""
        for outer in reversed(self._generating[:-1]):
            if outer["type"] in _FIELDS:
                return id(outer) in self._optional_fields
            if outer["type"] in ("union", "tagged-union"):
                return False
        return False

    def _generate_even_if_replaced(self, schema: Any) -> Node:
        """What `WithJsonSchema` leaves unsaid is the type's own, unless it asks for other types."""
        written = super().generate_inner(schema)
        plain = _without_hook(schema, WithJsonSchema)
        if plain is schema or not _COMBINES.isdisjoint(written):
            return written
        try:
            own = super().generate_inner(plain)
        except (PydanticInvalidForJsonSchema, PydanticOmit):
            return written
        asked: dict[str, Any] = {k: written[k] for k in ("type", "enum", "const") if k in written}
        if asked and not shape_of(asked).types <= self._types_of(own):
            return written
        return {**own, **written}

    def _types_of(self, node: Node) -> frozenset[str]:
        node = self._described(node)
        if "anyOf" in node:
            branches = (branch for branch in node["anyOf"] if isinstance(branch, dict))
            return frozenset().union(*map(self._types_of, branches))
        return shape_of({k: node[k] for k in ("type", "enum", "const") if k in node}).types

    def _input_validator(self, schema: Any, node: Node) -> Node:
        self.traits.add("input-validator")
        expected = None
        if "json_schema_input_schema" in schema and "schema" in schema:
            with suppress(PydanticInvalidForJsonSchema, PydanticOmit):
                expected = self.generate_inner(schema["schema"])
        return self._marked(schema, node, None, expected)

    def _marked(
        self, schema: Any, node: Node, check: Check | None, expected: Node | None = None
    ) -> Node:
        """Mark `node` as one that takes more than it shows: what passes `check`, or anything."""
        key = identity(schema)
        is_named = "ref" in schema
        marked = self._described(node) if is_named else dict(node)
        marks = marked.get(_WIDENED, [])
        if all(self._widened[mark["index"]][0] != key for mark in marks):
            self._widened.append((key, None if check is None else self._check(check)))
            marked[_WIDENED] = [*marks, {"index": len(self._widened) - 1, "expected": expected}]
        return node if is_named else marked

    def _widen_marked_nodes(self) -> dict[Hashable, tuple[Node, Node]]:
        validators = {}
        for _, node in subschemas(self._document):
            for mark in node.pop(_WIDENED, ()):  # The innermost validator comes first.
                key, check = self._widened[mark["index"]]
                shown = {keyword: node.pop(keyword) for keyword in list(node) if keyword != "$defs"}
                if check is not None:
                    node |= _or_else(shown, check)
                    continue
                node |= _or_else(shown, True)
                if mark["expected"] is not None:
                    node["anyOf"].append(mark["expected"])
                validators[key] = shown, shown if mark["expected"] is None else mark["expected"]
        return validators

    def union_schema(self, schema: Any) -> Node:
        choices = [c[0] if isinstance(c, tuple) else c for c in schema["choices"]]
        is_pydantics = schema.get("custom_error_type") in ("path_type", "byte_size")
        # Only the smart mode prefers the scalar that needs no conversion.
        is_smart = schema.get("mode", "smart") == "smart"
        if is_pydantics or (is_smart and all(map(_is_plain_scalar, choices))):
            return super().union_schema(schema)
        return self._union(dict(enumerate(choices)))

    def tagged_union_schema(self, schema: Any) -> Node:
        node, key = self._union(schema["choices"]), schema["discriminator"]
        # pydantic needs the tag, even where it has a default.
        return {**node, "required": [key]} if isinstance(key, str) else node

    def _union(self, choices: dict[Any, Any]) -> Node:
        branches = {}
        for key, choice in choices.items():
            with suppress(PydanticInvalidForJsonSchema, PydanticOmit):
                branches[key] = self.generate_inner(choice)
        self._unions.append((self._generating[-1], list(branches)))
        return {"anyOf": list(branches.values()) or [False], _UNION: len(self._unions) - 1}

    def _branches(self) -> dict[Hashable, dict[Any, Node]]:
        found = {}
        for _, node in subschemas(self._document):
            if _UNION not in node or "anyOf" not in node:
                continue
            schema, keys = self._unions[node.pop(_UNION)]
            picks_by = schema.get("discriminator")
            # Where a key holds the tag, and no branch takes more than it shows, only one can fit.
            if picks_by is None or callable(picks_by) or self._widened:
                found[identity(schema)] = dict(zip(keys, node["anyOf"], strict=False))
        return found

    def _string(self, schema: Any, node: Node) -> Node:
        """A pattern has pydantic's meaning, and like a length it holds for the stripped text."""
        config = self._config
        if schema.get("coerce_numbers_to_str") or config.coerce_numbers_to_str:
            node = {**node, "type": ["string", "number"]}
        strips = schema.get("strip_whitespace", config.str_strip_whitespace)
        if strips and (most := node.get("maxLength")) is not None:
            node = self._or_accepted(node, "maxLength", lambda text: len(text.strip()) <= most)
        pattern = schema.get("pattern")
        if pattern is None or "pattern" not in node:
            return node
        matches: Callable[[str], bool]
        engine = schema.get("regex_engine", config.regex_engine)
        if is_timed := isinstance(pattern, re.Pattern) or engine == "python-re":
            self.traits.add("timed")
            matches = compile_python_pattern(re.compile(pattern))
        else:
            matches = SchemaValidator({"type": "str", "pattern": pattern}).isinstance_python

        def accepts(text: str) -> bool:
            return matches(text.strip() if strips else text)

        if not is_timed and not backtracks(node["pattern"]):
            return self._or_accepted(node, "pattern", accepts)
        rest = dict(node)
        fault = FailedCheck("pattern", f"must match the pattern {clip(rest.pop('pattern'), 200)}")
        return self._with(rest, _of_text(accepts, fault))

    def _formatted(self, schema: Any, node: Node) -> Node:
        named = node.get("format")
        if named in _PATH_FORMATS and "allOf" not in node:
            return self._with(node, exactness.PATH)
        if named in exactness.ENCODINGS and "function" in schema and is_pydantics_own(schema):
            return self._with(node, exactness.ENCODINGS[named])
        is_own = schema["type"] == "url" or ("function" in schema and is_pydantics_own(schema))
        if named in ("uri", "email") and is_own:
            return self._or_accepted(node, "format", SchemaValidator(schema).isinstance_python)
        return node

    def _or_accepted(self, node: Node, keyword: str, accepts: Callable[[str], bool]) -> Node:
        """`keyword` stays as the fast path and words the error, but `accepts` has the last word."""
        rest = dict(node)
        usual = {keyword: rest.pop(keyword)}
        either = _or_else(usual, self._check(_of_text(accepts, FailedCheck(keyword, ""))))
        return {**rest, "allOf": [*rest.get("allOf", ()), either]}

    def _hashed(self, members: Any, node: Node, size: str) -> Node:
        if (kind := _innermost(members)["type"]) in ("str", "enum", "literal"):
            return node
        few: Node = {size: exactness.MOST_WITH_ONE_HASH}
        if kind == "int":  # A small integer is its own hash.
            few = {"anyOf": [few, {"items": _FLOAT_SAFE, "propertyNames": {"maxLength": 18}}]}
        check = self._check(exactness.spread_hashes(kind))
        # Only a large one pays for a call into Python.
        either = {"if": few, "else": check}
        return {**node, "allOf": [*node.get("allOf", ()), either]}

    def _check(self, check: Check) -> Node:
        self.checks.append(check)
        return {CHECK_KEYWORD: len(self.checks) - 1}

    def _with(self, node: Node, check: Check) -> Node:
        return {**node, "allOf": [*node.get("allOf", ()), self._check(check)]}

    def _scalar(self, schema: Any, node: Node) -> Node:
        kind = schema["type"]
        if schema.get("strict", self._config.config_dict.get("strict")) is False:
            # Text is asked for in so many words.
            node = {**node, "type": [_SCALARS[kind], "string"]}
            node = node if kind == "bool" else self._with(node, exactness.SPELLINGS[kind])
        if kind == "float" and "$ref" not in node:
            # The condition keeps ordinary numbers from paying for a call into Python.
            node = {**node, "if": _FLOAT_SAFE, "else": self._check(exactness.fits_a_float)}
        return node

    def _mapping(self, keys: Any, node: Node) -> Node:
        kind = _innermost(keys)["type"]
        names = node.get("propertyNames", {})
        if "$ref" in names:
            names = self.definitions.get(names["$ref"].rpartition("/")[2], names)
        if "enum" in names:  # The members of an IntEnum arrive as text.
            node = {**node, "propertyNames": {"enum": [str(choice) for choice in names["enum"]]}}
        elif kind in exactness.SPELLINGS:
            node = {**node, "propertyNames": self._with({}, exactness.SPELLINGS[kind])}
        if kind in ("float", "decimal", "uuid", "datetime", "time", "timedelta"):
            return self._with(node, exactness.distinct_keys(kind))
        if kind == "str" and (transforms := self._transforms(_innermost(keys))):
            return self._with(node, exactness.distinct_keys("str", **transforms))
        return node if kind == "any" else self._hashed(keys, node, "maxProperties")

    def _transforms(self, schema: Any) -> dict[str, bool]:
        configured = self._config.config_dict
        wanted = (name for name in _TRANSFORMS if schema.get(name, configured.get(f"str_{name}")))
        return dict.fromkeys(wanted, True)

    def _json_text(self, node: Node) -> Node:
        compiled: list[Validator] = []

        def check(text: Any) -> FailedCheck | None:
            if not isinstance(text, str):
                return None
            if not compiled:  # The definitions are complete only once generation has ended.
                content = {"$defs": self._document.get("$defs", {}), **self._content(marker)}
                compiled.append(Validator(content, True, self.checks))
            if is_strict_json(text) and compiled[0].is_valid(parse_strictly(text.encode())):
                return None
            return FailedCheck(
                "format", "must be a string of strict JSON that fits its content schema"
            )

        node = self._with(node, check)
        marker = node["allOf"][-1]
        return node

    def _content(self, marker: Node) -> Node:
        holders = (n for _, n in subschemas(self._document) if marker in n.get("allOf", ()))
        content: Node = next(holders).get("contentSchema", {})
        return content

    def _named_required_fields_schema(self, named_required_fields: Any) -> Node:
        self._optional_fields.update(
            id(field) for _, required, field in named_required_fields if not required
        )
        node = super()._named_required_fields_schema(named_required_fields)
        properties = node["properties"]
        for name, required, field in named_required_fields:
            listed = self._get_alias_name(field, name)
            paths = self._paths_of(name, field.get("validation_alias"))
            if listed not in properties:
                node = self._with(node, exactness.hidden([name, *(path[0] for path in paths)]))
                continue
            if paths == [[listed]]:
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
        if self._config.extra in ("ignore", "allow"):
            for name, required, field in named_required_fields:
                aliases = [path[0] for path in self._paths_of(name, field.get("validation_alias"))]
                if not required and name not in properties and name not in aliases:
                    node = self._with(node, exactness.not_by_name(name, aliases))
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
    if schema.get("config", {}).get("extra_fields_behavior") == "ignore":
        yield "ignores-keys"


def _without_hook(schema: Any, annotation: type) -> Any:
    """`schema` as if it lacked this annotation. It is the same object if it does."""
    metadata = schema.get("metadata") or {}
    hooks = metadata.get("pydantic_js_annotation_functions", ())
    kept = [hook for hook in hooks if type(getattr(hook, "__self__", None)) is not annotation]
    if len(kept) == len(hooks):
        return schema
    return {**schema, "metadata": {**metadata, "pydantic_js_annotation_functions": kept}}


def _is_secret(schema: Any) -> bool:
    """pydantic marks `SecretStr` as `writeOnly`, but not `Secret[int]`."""
    serializer = schema.get("serialization", {}).get("function")
    return getattr(serializer, "__name__", "") == "_serialize_secret"


def _is_plain_scalar(schema: Any) -> bool:
    return schema["type"] in ("str", "int", "float", "bool", "none") and len(schema) == 1


def _innermost(schema: Any) -> Any:
    while schema and schema["type"] in _WRAPPERS:
        schema = schema["schema"]
    return schema or {"type": "any"}


def _of_text(accepts: Callable[[str], bool], fault: FailedCheck) -> Check:
    return lambda value: fault if isinstance(value, str) and not accepts(value) else None


def _or_else(usual: Node, fallback: Node | bool) -> Node:
    return {"anyOf": [usual, fallback], FALLBACK_KEYWORD: True}


def _without_annotations(schema: Node) -> Node:
    """A default such as infinity is not JSON, and the check has no use for it."""
    for _, node in subschemas(schema):
        node.pop("default", None)
        node.pop("examples", None)
    return schema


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
