"""The pydantic validator that builds a target's value from checked data.

Most types are built by their own validator. A type with unions, input validators, iterables or
backtracking patterns is built by a changed copy of it, and the class itself stays as it is.
"""

import re
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import PydanticKnownError, SchemaValidator, core_schema, to_json

from argguard._pipeline.schema.patterns import compile_python_pattern
from argguard._pipeline.validate.json_schema.validator import Validator
from argguard._pipeline.validate.python_types.checked_schema import CheckedSchema, ValidatorNodes
from argguard._pipeline.validate.python_types.core import (
    Core,
    all_within,
    choices_of,
    compile_changed,
    identity,
    is_pydantics_own,
    with_inner,
)
from argguard._pipeline.validate.python_types.input_validators import (
    InputValidator,
    refusal_unless_fit,
)
from argguard._pipeline.validate.python_types.unions import BranchFilter, start_allowance

# These kinds of core schema have two sides, of which the JSON Schema describes only one.
_TWO_SIDES = {
    "json-or-python": ("json_schema", "python_schema"),
    "lax-or-strict": ("lax_schema", "strict_schema"),
}


def builder_for(
    adapter: TypeAdapter[Any], checked: CheckedSchema, validator: Validator
) -> Callable[..., Any]:
    """A function of the data and, by keyword, `context`.

    The schema has checked every type, so pydantic's lax mode only has to construct.
    """
    strict = False if checked.traits.is_strict else None
    changed = _ChangedCopy(adapter, checked, validator)
    core: Any = changed.compile(changed.root) if changed.is_needed else adapter.validator
    if not changed.has_branch_filters:
        if strict is None:
            validate: Callable[..., Any] = core.validate_python
            return validate
        return partial(core.validate_python, strict=strict)

    def build(data: Any, context: Any = None) -> Any:
        # JSON mode ranks a union's branches by their JSON spelling; Python mode prefers `str`.
        encoded = to_json(data)
        start_allowance(len(encoded))
        return core.validate_json(encoded, strict=strict, context=context)

    return build


class _ChangedCopy:
    """A type's core schema, with our checks put in where pydantic alone would go wrong."""

    def __init__(
        self, adapter: TypeAdapter[Any], checked: CheckedSchema, validator: Validator
    ) -> None:
        self._checked = checked
        self._validator = validator
        self._config = checked.core_config
        self.is_needed = False  # Whether it differs from the type's own in a way that matters.
        self.has_branch_filters = False
        original: Any = adapter.core_schema
        self.root = self._changed(original, self._config)
        self._definitions = self.root.get("definitions", [])
        if self.root["type"] == "definitions":
            self.root = self.root["schema"]

    def compile(self, schema: Core) -> SchemaValidator:
        whole = {"type": "definitions", "schema": schema, "definitions": self._definitions}
        return compile_changed(whole, self._config)

    def _changed(self, original: Core, config: Any) -> Core:
        config = original.get("config", config)
        schema = with_inner(_with_shared_parts(original), partial(self._changed, config=config))
        kind, key = schema.get("type", ""), identity(original)
        if self._checked.unions and kind.startswith("function-"):
            schema = _in_python_mode(schema)
        if kind == "str":
            changed = _with_timed_pattern(schema, config)
        elif kind == "generator":
            changed = _eager(schema)
        elif kind == "model" and schema.get("custom_init"):
            changed = self._with_custom_init(schema)
        elif key in self._checked.validators and kind.startswith("function-"):
            changed = self._with_checked_output(schema, self._checked.validators[key])
        elif key in self._checked.unions and kind == "union":
            changed = self._with_branch_filters(schema, self._checked.unions[key])
        elif key in self._checked.unions and kind == "tagged-union":
            changed = self._with_checked_choices(schema, self._checked.unions[key])
        else:
            return schema
        # A custom `__init__` is changed only so that it reaches the other changes.
        if changed is not schema and kind != "model":
            self.is_needed = True
        if "ref" in schema:
            return {**changed, "ref": schema["ref"]}
        return changed

    def _with_checked_output(self, schema: Core, nodes: ValidatorNodes) -> Core:
        checks = InputValidator(self._validator, nodes, self._checked.traits.is_strict)
        wrappers = {
            "function-before": checks.before,
            "function-wrap": checks.wrap,
            "function-plain": checks.plain,
        }
        described = schema["function"]
        checked = wrappers[schema["type"]](described["function"])
        return {**schema, "function": {**described, "function": checked}}

    def _with_branch_filters(self, schema: Core, branches: dict[Any, Any]) -> Core:
        self.has_branch_filters = True
        is_recursive = any(inner.get("type") == "definition-ref" for inner in all_within(schema))
        filters = BranchFilter(
            self._validator, [*branches.values()], self._checked.traits, is_recursive=is_recursive
        )
        choices = choices_of(schema)
        for position, branch in branches.items():
            choices[position] = filters.before(choices[position], branch)
        return {**schema, "choices": choices}

    def _with_checked_choices(self, schema: Core, branches: dict[Any, Any]) -> Core:
        """The schema has shown only that some branch fits, and the tag may pick another."""

        def checked(branch: Any, value: Any) -> Any:
            if refusal := refusal_unless_fit(self._validator, branch, value):
                raise refusal
            return value

        choices = dict(schema["choices"])
        for tag, branch in branches.items():
            check = partial(checked, branch)
            choices[tag] = core_schema.no_info_before_validator_function(check, choices[tag])
        return {**schema, "choices": choices}

    def _with_custom_init(self, schema: Core) -> Core:
        """`BaseModel.__init__` asks the instance for its validator, so that holds the copy."""
        cls = schema["cls"]
        changed = cache(lambda: self.compile({k: v for k, v in schema.items() if k != "ref"}))

        def build(value: Any) -> Any:
            if not isinstance(value, dict):
                return changed().validate_python(value)
            instance = cls.__new__(cls)
            instance.__dict__["__pydantic_validator__"] = changed()
            instance.__init__(**value)
            instance.__dict__.pop("__pydantic_validator__", None)
            return instance

        return dict(core_schema.no_info_plain_validator_function(build))


class _PythonModeInfo:
    """A validator's `info`, whose mode does not give away that a union is built from JSON."""

    mode = "python"

    def __init__(self, info: Any) -> None:
        self._info = info

    def __getattr__(self, name: str) -> Any:
        return getattr(self._info, name)


def _in_python_mode(schema: Core) -> Core:
    described = schema["function"]
    if described["type"] != "with-info" or is_pydantics_own(schema):
        return schema

    @wraps(described["function"])
    def function(*arguments: Any) -> Any:
        *values, info = arguments
        return described["function"](*values, _PythonModeInfo(info))

    return {**schema, "function": {**described, "function": function}}


def _with_shared_parts(schema: Core) -> Core:
    """Make both sides of `schema` share their equal parts, so that a change reaches both.

    A `Sequence` holds its items' schema twice, and only one of the two has a node.
    """
    sides = _TWO_SIDES.get(schema.get("type", ""))
    if sides is None:
        return schema
    described, other = sides[::-1] if schema.get("strict") else sides
    parts = {repr(part): part for part in all_within(schema[described])}

    def shared(part: Core) -> Core:
        return parts.get(repr(part)) or with_inner(part, shared)

    return {**schema, other: shared(schema[other])}


def _eager(schema: Core) -> Core:
    """pydantic would validate an `Iterable`'s items only when the caller iterates."""
    items: Any = {k: v for k, v in schema.items() if k not in ("ref", "serialization")}
    as_list: Any = {**items, "type": "list"}
    return dict(core_schema.no_info_after_validator_function(iter, as_list))


def _with_timed_pattern(schema: Core, config: Any) -> Core:
    """pydantic would give such a pattern to `re`, which has no time limit."""
    pattern = schema.get("pattern")
    engine = schema.get("regex_engine", config.get("regex_engine"))
    runs_on_re = isinstance(pattern, re.Pattern) or engine == "python-re"
    if pattern is None or not runs_on_re:
        return schema
    compiled = re.compile(pattern)
    matches = compile_python_pattern(compiled)
    strips = schema.get("strip_whitespace", config.get("str_strip_whitespace"))

    def check(value: Any) -> Any:
        if isinstance(value, str | int | float):  # `coerce_numbers_to_str` takes numbers.
            text = value if isinstance(value, str) else str(value)
            if not matches(text.strip() if strips else text):
                raise PydanticKnownError("string_pattern_mismatch", {"pattern": compiled.pattern})
        return value

    rest: Any = {key: value for key, value in schema.items() if key not in ("pattern", "ref")}
    return dict(core_schema.no_info_before_validator_function(check, rest))
