"""pydantic's core schema: reading one, and compiling a changed copy."""

import threading
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from pydantic_core import SchemaValidator, __version__

Core = dict[str, Any]

_INPUT_VALIDATORS = ("function-before", "function-wrap", "function-plain")
_HOLDS_SCHEMAS = frozenset(
    {"schema", "items_schema", "keys_schema", "values_schema", "extras_schema", "definitions"}
    | {"extras_keys_schema", "lax_schema", "strict_schema", "json_schema", "python_schema"}
    | {"arguments_schema", "var_args_schema", "var_kwargs_schema", "steps", "choices", "fields"}
)
_CAN_SKIP_PREBUILT = tuple(map(int, __version__.split(".")[:2])) >= (2, 46)  # pydantic 2.13.
_hiding = threading.Lock()


def identity(schema: Core) -> Hashable:
    """A key that is equal wherever the same part of a type is used."""
    return schema.get("ref") or id(schema)


def choices_of(union: Core) -> list[Core]:
    """The branches of a union, without the labels that some have."""
    return [choice[0] if isinstance(choice, tuple) else choice for choice in union["choices"]]


def is_pydantics_own(schema: Core) -> bool:
    """Whether this function belongs to one of pydantic's types, such as `HttpUrl`."""
    function = schema["function"]["function"]
    while isinstance(function, partial):
        function = function.func
    module = getattr(function, "__module__", None) or ""
    # `@validator(pre=True)` is the author's, behind a wrapper of pydantic's.
    return module.startswith("pydantic.") and not module.endswith("_decorators_v1")


def is_input_validator(schema: Core) -> bool:
    """Whether this is a before, wrap or plain validator that the type's author wrote."""
    return schema["type"] in _INPUT_VALIDATORS and not is_pydantics_own(schema)


def with_inner(schema: Core, change: Callable[[Core], Core]) -> Core:
    """A copy of `schema` in which each schema right inside it has gone through `change`."""

    def changed(held: Any) -> Any:
        if isinstance(held, list | tuple):
            return type(held)(map(changed, held))
        return change(held) if isinstance(held, dict) else held

    copy = dict(schema)
    for key in schema.keys() & _HOLDS_SCHEMAS:
        if key in ("fields", "choices") and isinstance(schema[key], dict):
            copy[key] = {name: changed(held) for name, held in schema[key].items()}
        else:
            copy[key] = changed(schema[key])
    return copy


def all_within(schema: Core) -> list[Core]:
    """`schema` and every schema inside it. References are not followed."""
    found = [schema]

    def note(inner: Core) -> Core:
        found.append(inner)
        return inner

    for each in found:  # The loop appends to the list that it walks.
        with_inner(each, note)
    return found


def compile_changed(schema: Core, config: Any) -> SchemaValidator:
    """Left alone, pydantic would reuse each class's own validator, and ignore the changes."""
    if _CAN_SKIP_PREBUILT:
        return SchemaValidator(schema, config, _use_prebuilt=False)
    # Before 2.13 it reuses the validator of every class that is marked as complete.
    with _hiding:
        classes = {each["cls"] for each in all_within(schema) if isinstance(each.get("cls"), type)}
        complete = [cls for cls in classes if vars(cls).get("__pydantic_complete__")]
        try:
            for cls in complete:
                cls.__pydantic_complete__ = False
            return SchemaValidator(schema, config)
        finally:
            for cls in complete:
                cls.__pydantic_complete__ = True
