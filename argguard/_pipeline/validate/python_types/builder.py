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
from argguard._pipeline.validate.python_types.core import (
    Core,
    all_within,
    compile_changed,
    identity,
    is_pydantics_own,
    with_inner,
)
from argguard._pipeline.validate.python_types.derive import SchemaToCheck
from argguard._pipeline.validate.python_types.handover import Handover, refusal_unless_fit
from argguard._pipeline.validate.python_types.unions import Gates, start_allowance

_TWO_SIDES = {
    "json-or-python": ("json_schema", "python_schema"),
    "lax-or-strict": ("lax_schema", "strict_schema"),
}


def builder_for(
    adapter: TypeAdapter[Any], checked: SchemaToCheck, validator: Validator
) -> Callable[..., Any]:
    """A function of the data and, by keyword, `context`.

    The schema has checked every type, so pydantic's lax mode only has to construct.
    """
    config: Any = adapter._config or {}
    strict = False if "strict" in checked.traits or config.get("strict") else None
    core: Any = adapter.validator
    changer = _Changer(adapter, checked, validator, is_strict=strict is False)
    if changer.has_changed:
        core = changer.compile(changer.root)
    if not changer.has_gates:
        return (
            partial(core.validate_python, strict=False) if strict is False else core.validate_python
        )

    def build(data: Any, context: Any = None) -> Any:
        # JSON mode ranks a union's branches by their JSON spelling; Python mode prefers `str`.
        encoded = to_json(data)
        start_allowance(len(encoded))
        return core.validate_json(encoded, strict=strict, context=context)

    return build


class _Changer:
    def __init__(
        self,
        adapter: TypeAdapter[Any],
        checked: SchemaToCheck,
        validator: Validator,
        is_strict: bool,
    ) -> None:
        self._checked = checked
        self._validator = validator
        self._is_strict = is_strict
        self._config = checked.core_config
        self.has_changed = self.has_gates = False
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
            changed = self._with_handover(schema, *self._checked.validators[key])
        elif key in self._checked.unions and kind == "union":
            changed = self._with_gates(schema, self._checked.unions[key])
        elif key in self._checked.unions and kind == "tagged-union":
            changed = self._with_checked_choices(schema, self._checked.unions[key])
        else:
            return schema
        # A custom `__init__` needs a change only for the sake of the others.
        self.has_changed |= changed is not schema and kind != "model"
        return {**changed, "ref": schema["ref"]} if "ref" in schema else changed

    def _with_handover(self, schema: Core, shown: Any, expected: Any) -> Core:
        handover = Handover(self._validator, shown, expected, self._is_strict)
        around = getattr(handover, schema["type"].removeprefix("function-"))
        described = schema["function"]
        return {**schema, "function": {**described, "function": around(described["function"])}}

    def _with_gates(self, schema: Core, branches: dict[Any, Any]) -> Core:
        self.has_gates = True
        recurs = any(inner.get("type") == "definition-ref" for inner in all_within(schema))
        traits = self._checked.traits
        gates = Gates(self._validator, list(branches.values()), recurs=recurs, traits=traits)
        choices = [c[0] if isinstance(c, tuple) else c for c in schema["choices"]]
        gated = [
            gates.around(c, branches[i]) if i in branches else c for i, c in enumerate(choices)
        ]
        return {**schema, "choices": gated}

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
    """A `Sequence` holds its items' schema twice, and only one of the two is in the JSON Schema."""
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
    if pattern is None or not (isinstance(pattern, re.Pattern) or engine == "python-re"):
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
