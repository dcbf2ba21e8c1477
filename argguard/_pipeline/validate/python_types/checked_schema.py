"""The JSON Schema of a Python type that its input is checked against.

It differs from the shown one where that is too loose (a `datetime` would take "2024") or too tight
(it lists one name for a field that has several, and knows nothing of what a validator takes).

It is made in two passes, since a type's own hooks must be handed the node that they expect.

1. pydantic walks the type's core schema, and calls `generate_inner` for each part of it. A node
   that must take more keeps its usual form, and only gets a mark. So does a union.
2. In the finished document, each marked node is widened, and each marked union's branches are
   noted. An `int` with a before validator goes from `{"type": "integer", <mark>}` to
   `{"anyOf": [{"type": "integer"}, true]}`.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import PydanticInvalidForJsonSchema, TypeAdapter
from pydantic.json_schema import SkipJsonSchema, WithJsonSchema
from pydantic_core import PydanticOmit

from argguard._pipeline.schema.nodes import DROPS_KEYS_KEYWORD, Node, subschemas
from argguard._pipeline.schema.shape import shape_of
from argguard._pipeline.schema.spelling import standard_copy
from argguard._pipeline.validate.json_schema.validator import Check
from argguard._pipeline.validate.python_types import exactness
from argguard._pipeline.validate.python_types.core import (
    Core,
    choices_of,
    identity,
    is_input_validator,
)
from argguard._pipeline.validate.python_types.narrowing import Narrowing, or_else
from argguard._pipeline.validate.python_types.private_names import SERIALIZE_SECRET, config_of
from argguard._pipeline.validate.python_types.shown_schema import ShownSchema

_HAS_NO_SCHEMA = (PydanticInvalidForJsonSchema, PydanticOmit)
_COMBINERS = frozenset({"anyOf", "oneOf", "allOf", "$ref"})
_FIELDS = ("model-field", "dataclass-field", "typed-dict-field", "arguments")
# Nodes are copied between the passes, so a mark is a keyword, which is copied with its node. It
# holds JSON only: an index into the generator's list of widenings or of unions.
_WIDENING_MARK = "x-argguard-widened"
_UNION_MARK = "x-argguard-union"


@dataclass
class Traits:
    """What a type holds, anywhere inside it, that bears on how its value is built."""

    has_decimals: bool = False
    has_input_validators: bool = False
    has_timed_patterns: bool = False
    drops_keys: bool = False  # Some model in it has `extra="ignore"`.
    is_strict: bool = False


class ValidatorNodes(NamedTuple):
    """The two sides of a before, wrap or plain validator."""

    shown: Node  # What the model is asked to send.
    expected: Node  # What pydantic wants back from the validator.


class CheckedSchema(NamedTuple):
    """The schema, and its nodes for the parts of the type that are checked again as it is built.

    Those are keyed by the `identity` of their core schema.
    """

    schema: Node
    checks: list[Check]
    traits: Traits
    validators: dict[Hashable, ValidatorNodes]
    unions: dict[Hashable, dict[Any, Node]]  # Each branch, by its position or its tag.
    core_config: Any


class _Widening(NamedTuple):
    """A part that takes more than its node shows: what passes `check`, or without one anything."""

    identity: Hashable
    check: Node | None


class _Union(NamedTuple):
    schema: Core
    keys: list[Any]  # The position or tag of each branch that has a node.


def checked_schema(adapter: TypeAdapter[Any], hidden_keys: list[str]) -> CheckedSchema:
    """`hidden_keys` are fields of the root that its author took out of the shown schema."""
    return _Generator(hidden_keys).checked_schema(adapter)


class _Generator(ShownSchema):
    def __init__(self, hidden_keys: list[str]) -> None:
        super().__init__()
        self._hidden_keys = hidden_keys
        self._narrowing = Narrowing(self.resolved)
        self._traits = Traits()
        self._widenings: list[_Widening] = []
        self._unions: list[_Union] = []
        self._enclosing: list[Core] = []  # The parts that are being generated, outermost first.
        self._narrowed_aliases: set[str] = set()
        self._optional_fields: set[int] = set()  # By the id of each field's core schema.

    def checked_schema(self, adapter: TypeAdapter[Any]) -> CheckedSchema:
        with self._config_wrapper_stack.push(config_of(adapter)):
            core_config = self._config.core_config(None)
            generated = self.generate(adapter.core_schema)
        document = standard_copy(_without_annotations(generated))
        assert isinstance(document, dict)
        self._narrowing.document = document
        self._traits.has_timed_patterns = self._narrowing.has_timed_patterns
        self._traits.is_strict |= bool(core_config.get("strict"))
        # The second pass.
        validators = self._widen_marked_nodes(document) if self._widenings else {}
        unions = self._branches_of_marked_unions(document) if self._unions else {}
        checks = self._narrowing.checks
        return CheckedSchema(document, checks, self._traits, validators, unions, core_config)

    # One part of the type.

    def generate_inner(self, schema: Any) -> Node:
        self._enclosing.append(schema)
        try:
            node = self._generate_even_if_hidden(schema)
        finally:
            self._enclosing.pop()
        if schema.get("custom_error_type") == "byte_size":  # It takes text such as "1 kB".
            size = {"type": ["string", "integer"], "minimum": 0}
            return self._narrowing.with_check(size, exactness.BYTE_SIZE)
        self._note_traits(schema)
        if _is_secret(schema):
            node = {**node, "writeOnly": True}
        if is_input_validator(schema):
            return self._input_validator(schema, node)
        if schema["type"] == "enum" and (check := exactness.found_by_missing(schema)):
            return self._mark_to_widen(schema, node, check=check)
        if "ref" in schema and "$ref" in node:
            self._narrow_definition(schema, node)
            return node
        return self._narrowing.narrowed(schema, node, self._config)

    def _note_traits(self, schema: Core) -> None:
        if schema["type"] == "decimal":
            self._traits.has_decimals = True
        if schema.get("strict") or schema.get("config", {}).get("strict"):
            self._traits.is_strict = True
        if _drops_keys(schema):
            self._traits.drops_keys = True

    def _narrow_definition(self, schema: Core, reference: Node) -> None:
        """All uses of a named alias refer to one definition, which is narrowed once."""
        if schema["ref"] in self._narrowed_aliases:
            return
        self._narrowed_aliases.add(schema["ref"])
        definition = self.resolved(reference)
        narrowed = dict(self._narrowing.narrowed(schema, definition, self._config))
        definition.clear()
        definition.update(narrowed)

    def _close(self, node: Node, schema: Any) -> None:
        node.setdefault("additionalProperties", _drops_keys(schema))
        if _drops_keys(schema):
            node[DROPS_KEYS_KEYWORD] = True

    def default_schema(self, schema: Any) -> Node:
        """The check has no use for a default, and encoding one takes long."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    # What an author has hidden or replaced.

    def _generate_even_if_hidden(self, schema: Core) -> Node:
        """What `SkipJsonSchema` hides is still taken if it is a branch or a required field."""
        unhidden = _without_annotation(schema, SkipJsonSchema)
        if unhidden is schema or self._is_in_optional_field():
            return self._generate_even_if_replaced(schema)
        try:
            return self._generate_even_if_replaced(unhidden)
        except PydanticInvalidForJsonSchema:
            raise PydanticOmit from None

    def _is_in_optional_field(self) -> bool:
        """Whether hiding the present part would hide a whole field that has a default."""
        for outer in reversed(self._enclosing[:-1]):
            if outer["type"] in _FIELDS:
                return id(outer) in self._optional_fields
            if outer["type"] in ("union", "tagged-union"):
                return False
        return False

    def _generate_even_if_replaced(self, schema: Any) -> Node:
        """`WithJsonSchema` adds to the type's own node, unless it asks for other JSON types."""
        written = super().generate_inner(schema)
        plain: Any = _without_annotation(schema, WithJsonSchema)
        if plain is schema or not _COMBINERS.isdisjoint(written):
            return written
        try:
            own = super().generate_inner(plain)
        except _HAS_NO_SCHEMA:
            return written
        names_types = not written.keys().isdisjoint(("type", "enum", "const"))
        if names_types and not self._json_types(written) <= self._json_types(own):
            return written
        return {**own, **written}

    def _json_types(self, node: Node) -> frozenset[str]:
        node = self.resolved(node)
        if "anyOf" in node:
            branches = (branch for branch in node["anyOf"] if isinstance(branch, dict))
            return frozenset().union(*map(self._json_types, branches))
        return shape_of({k: node[k] for k in ("type", "enum", "const") if k in node}).types

    # Validators, and an Enum's `_missing_`, which take more than their node shows.

    def _input_validator(self, schema: Core, node: Node) -> Node:
        self._traits.has_input_validators = True
        # If the author has described the input, `node` is that, and the type inside has no node.
        expected = None
        if "json_schema_input_schema" in schema and "schema" in schema:
            with suppress(*_HAS_NO_SCHEMA):
                expected = self.generate_inner(schema["schema"])
        return self._mark_to_widen(schema, node, expected=expected)

    def _mark_to_widen(
        self, schema: Core, node: Node, *, check: Check | None = None, expected: Node | None = None
    ) -> Node:
        """The first pass: `node` with one more mark. Each validator around a part adds its own.

        `check` is what an Enum takes besides its members. `expected` is what a validator must hand
        on, if `node` does not say so. It goes into the mark, where pydantic renames its `$ref`s.
        """
        is_definition = "ref" in schema
        if is_definition:  # `node` only refers to it, and all its uses share the one mark.
            marked = self.resolved(node)
        else:
            node = marked = dict(node)
        marks = marked.get(_WIDENING_MARK, [])
        if any(self._widenings[mark["index"]].identity == identity(schema) for mark in marks):
            return node  # This is another use of a definition that is marked already.
        check_node = None if check is None else self._narrowing.node_of(check)
        marked[_WIDENING_MARK] = [*marks, {"index": len(self._widenings), "expected": expected}]
        self._widenings.append(_Widening(identity(schema), check_node))
        return node

    def _widen_marked_nodes(self, document: Node) -> dict[Hashable, ValidatorNodes]:
        """The second pass: widen each marked node in place. Returns each validator's two sides."""
        validators = {}
        for _, node in subschemas(document):
            for mark in node.pop(_WIDENING_MARK, ()):  # The innermost validator comes first.
                widening = self._widenings[mark["index"]]
                if widening.check is None:
                    validators[widening.identity] = _widen_for_validator(node, mark["expected"])
                else:
                    _widen(node, widening.check)
        return validators

    # Unions, whose branches are checked one by one as the value is built.

    def union_schema(self, schema: Any) -> Node:
        choices = choices_of(schema)
        is_pydantics_own = schema.get("custom_error_type") in ("path_type", "byte_size")
        # Among plain scalars, the smart mode takes the one that needs no conversion.
        is_smart = schema.get("mode", "smart") == "smart"
        needs_no_help = is_smart and all(map(_is_plain_scalar, choices))
        if is_pydantics_own or needs_no_help:
            return super().union_schema(schema)
        return self._marked_union(dict(enumerate(choices)))

    def tagged_union_schema(self, schema: Any) -> Node:
        node = self._marked_union(schema["choices"])
        if isinstance(schema["discriminator"], str):  # pydantic needs the tag, despite a default.
            node["required"] = [schema["discriminator"]]
        return node

    def _marked_union(self, choices: dict[Any, Any]) -> Node:
        branches = {}
        for key, choice in choices.items():
            with suppress(*_HAS_NO_SCHEMA):
                branches[key] = self.generate_inner(choice)
        self._unions.append(_Union(self._enclosing[-1], list(branches)))
        return {"anyOf": list(branches.values()) or [False], _UNION_MARK: len(self._unions) - 1}

    def _branches_of_marked_unions(self, document: Node) -> dict[Hashable, dict[Any, Node]]:
        found = {}
        for _, node in subschemas(document):
            if _UNION_MARK not in node or "anyOf" not in node:
                continue
            union = self._unions[node.pop(_UNION_MARK)]
            discriminator = union.schema.get("discriminator")
            has_tag_key = discriminator is not None and not callable(discriminator)
            if has_tag_key and not self._widenings:
                continue  # Only the branch with that tag can fit, so the schema has checked it.
            found[identity(union.schema)] = dict(zip(union.keys, node["anyOf"], strict=False))
        return found

    # The fields of a model, a dataclass or a TypedDict.

    def _named_required_fields_schema(self, named_required_fields: Any) -> Node:
        is_root = not any(outer["type"] in _FIELDS for outer in self._enclosing)
        self._optional_fields.update(
            id(field) for _, is_required, field in named_required_fields if not is_required
        )
        node = super()._named_required_fields_schema(named_required_fields)
        for name, is_required, field in named_required_fields:
            listed = self._get_alias_name(field, name)
            paths = self._paths_of(name, field)
            if is_root and listed in self._hidden_keys and not is_required:
                node["properties"].pop(listed, None)
            if listed not in node["properties"]:
                keys = [name, *(path[0] for path in paths)]
                node = self._narrowing.with_check(node, exactness.hidden(keys))
            elif paths != [[listed]]:
                node = self._under_every_name(node, listed, paths, is_required)
        if self._config.extra in ("ignore", "allow"):
            node = self._refusing_names_of_aliased_fields(node, named_required_fields)
        return node

    def _under_every_name(
        self, node: Node, listed: str, paths: list[list[Any]], is_required: bool
    ) -> Node:
        """pydantic has `listed` one name of a field, which may be sent at any of `paths`."""
        properties = node["properties"]
        field_node = properties.pop(listed)
        for key, *steps in paths:
            nested = _nested(steps, field_node)
            if key in properties:  # Two AliasPaths start at one key.
                nested = {"allOf": [properties[key], nested]}
            properties[key] = nested
        if is_required:
            node["required"].remove(listed)
        keys = list(dict.fromkeys(path[0] for path in paths))
        return self._narrowing.with_check(node, exactness.one_name(keys, is_required))

    def _refusing_names_of_aliased_fields(self, node: Node, fields: Any) -> Node:
        for name, is_required, field in fields:
            aliases = [path[0] for path in self._paths_of(name, field)]
            is_a_key = name in node["properties"] or name in aliases
            if not is_required and not is_a_key:
                node = self._narrowing.with_check(node, exactness.not_by_name(name, aliases))
        return node

    def _paths_of(self, name: str, field: Core) -> list[list[Any]]:
        """Each place at which pydantic looks for a field, as a list of keys and indexes."""
        alias = field.get("validation_alias")
        if alias is None or self._config.validate_by_alias is False:
            return [[name]]
        if isinstance(alias, str):
            paths = [[alias]]
        elif isinstance(alias[0], list):  # These are AliasChoices.
            paths = list(alias)
        else:  # This is one AliasPath.
            paths = [alias]
        takes_its_name = self._config.validate_by_name or self._config.populate_by_name
        if takes_its_name and [name] not in paths:
            paths.append([name])
        return paths


def _widen(node: Node, also_takes: Node | bool) -> Node:
    """Make `node` take more, in place, since others refer to it. Returns what it was before."""
    usual = {keyword: node.pop(keyword) for keyword in list(node) if keyword != "$defs"}
    node |= or_else(usual, also_takes)
    return usual


def _widen_for_validator(node: Node, expected: Node | None) -> ValidatorNodes:
    """Make `node` take anything, since only the validator can judge its input."""
    shown = _widen(node, True)
    if expected is None:
        return ValidatorNodes(shown, expected=shown)
    # This branch admits nothing new. A node must be in the document to be checked.
    node["anyOf"].append(expected)
    return ValidatorNodes(shown, expected)


def _drops_keys(schema: Core) -> bool:
    return bool(schema.get("config", {}).get("extra_fields_behavior") == "ignore")


def _without_annotation(schema: Core, annotation: type) -> Core:
    """`schema` as if it lacked this annotation. It is the same object if it does."""
    metadata = schema.get("metadata") or {}
    hooks = metadata.get("pydantic_js_annotation_functions")
    if not hooks:
        return schema
    kept = [hook for hook in hooks if type(getattr(hook, "__self__", None)) is not annotation]
    if len(kept) == len(hooks):
        return schema
    return {**schema, "metadata": {**metadata, "pydantic_js_annotation_functions": kept}}


def _is_secret(schema: Core) -> bool:
    """pydantic marks `SecretStr` as `writeOnly`, but not `Secret[int]`."""
    return schema.get("serialization", {}).get("function") is SERIALIZE_SECRET


def _is_plain_scalar(schema: Core) -> bool:
    return schema["type"] in ("str", "int", "float", "bool", "none") and len(schema) == 1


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
