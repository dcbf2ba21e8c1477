"""A Python type as a target: its schemas, and pydantic building the value of checked data."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.errors import PydanticUndefinedAnnotation
from pydantic_core import SchemaError

from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.python.derive import CheckedSchema, ShownSchema
from argguard._pipeline.python.unions import UnionBuilder
from argguard._pipeline.schema.nodes import Node, own_copy, subschemas
from argguard._pipeline.schema.secrets import public_part, without_secrets
from argguard._pipeline.schema.validator import Validator
from argguard._pipeline.values import Path
from argguard._pipeline.wording import clip, pointer, printable


class PythonTarget:
    def __init__(self, target: Any, formats: bool) -> None:
        if isinstance(target, str | bytes | int | float | list | tuple):
            raise TypeError(f"the target must be a type or a JSON Schema, got {target!r:.80}")
        generator = CheckedSchema()
        try:
            self._adapter = target if isinstance(target, TypeAdapter) else TypeAdapter(target)
            self.schema = self._adapter.json_schema(schema_generator=ShownSchema)
            checked = generator.generate(self._adapter.core_schema)
        except (PydanticUserError, PydanticUndefinedAnnotation, SchemaError) as error:
            reason = str(error).partition("\n")[0]
            raise TypeError(f"cannot use {target!r:.80} as a target: {reason}") from error
        self.validator = Validator(_without_annotations(checked), formats, generator.checks)
        if (self._adapter._config or {}).get("strict"):
            generator.traits.add("strict")
        self.has_decimals = "decimal" in generator.traits
        self.build = self._builder(generator.traits)

    def _builder(self, traits: set[str]) -> Callable[..., Any]:
        """The schema has checked every type, so pydantic's lax mode only has to construct."""
        if "mixed-union" in traits:
            return UnionBuilder(self._adapter, self.validator, traits)
        validate = self._adapter.validator.validate_python
        return partial(validate, strict=False) if "strict" in traits else validate

    def dump(self, value: Any) -> str:
        data = self._adapter.dump_python(
            value, mode="json", by_alias=True, warnings=False, fallback=str
        )
        return json.dumps(data, ensure_ascii=False)

    def problems(self, error: Exception, data: Any) -> Iterator[Problem]:
        """What `build` raised: nearly always the verdict of a user's own validator."""
        if isinstance(error, GuardError):
            yield from error.problems
            return
        if not isinstance(error, ValidationError):
            # Its text was not written for the model. The developer finds it in `__cause__`.
            yield Problem("", "validator", "could not be checked; try other values")
            return
        shape = self.validator.shape
        for entry in _most_telling(error):
            path = _path_in(data, entry["loc"], entry["type"] == "missing")
            message = entry["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
            if self.validator.has_secrets:
                path, message = public_part(path, shape), without_secrets(message, data, shape)
            yield Problem(pointer(path), entry["type"], printable(clip(message, 400)))


def _most_telling(error: ValidationError) -> list[Any]:
    """The schema has passed, so errors about types and keys come from a union's other branches."""
    entries = error.errors(include_url=False, include_context=False, include_input=False)
    structural = ("_type", "_parsing", "missing", "extra_forbidden", "literal_error")
    return [entry for entry in entries if not entry["type"].endswith(structural)] or entries


def _path_in(data: Any, location: Path, missing: bool) -> Path:
    """`location` without the names of union branches, which are not in the data."""
    path = []
    for step in location:
        in_list = isinstance(data, list) and isinstance(step, int) and step < len(data)
        if in_list or (isinstance(data, dict) and step in data):
            path.append(step)
            data = data[step]
    return (*path, location[-1]) if missing and location else tuple(path)


def _without_annotations(schema: Node) -> Node | bool:
    """A default such as infinity is not JSON, and the check has no use for it."""
    for _, node in list(subschemas(schema)):
        node.pop("default", None)
        node.pop("examples", None)
    return own_copy(schema)
