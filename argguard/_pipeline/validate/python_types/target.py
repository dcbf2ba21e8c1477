"""A Python type as a target: its schemas, and pydantic building the value of checked data."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.errors import PydanticUndefinedAnnotation
from pydantic_core import SchemaError

from argguard._pipeline.errors import GuardError, Problem, error_listing
from argguard._pipeline.errors.wording import clip, pointer, printable
from argguard._pipeline.schema.nodes import Node
from argguard._pipeline.schema.patterns import timeout_error
from argguard._pipeline.schema.shape import shape_of
from argguard._pipeline.validate.json_schema.secrets import public_part, without_secrets
from argguard._pipeline.validate.json_schema.validator import Validator
from argguard._pipeline.validate.python_types.builder import builder_for
from argguard._pipeline.validate.python_types.checked_schema import checked_schema
from argguard._pipeline.validate.python_types.input_validators import REFUSAL_TYPE
from argguard._pipeline.validate.python_types.shown_schema import (
    shown_schema,
    writes_its_own_schema,
)
from argguard._pipeline.validate.python_types.unions import OTHER_BRANCH
from argguard._pipeline.values import Path

# An author's message that starts so reads on from the name of its field, as ours do.
_PREDICATE_STARTS = ("must ", "is ", "has ", "fits ", "does ", "wraps ", "cannot be sent ")


class PythonTarget:
    def __init__(self, target: Any, formats: bool) -> None:
        if isinstance(target, str | bytes | int | float | list | tuple):
            raise TypeError(f"the target must be a type or a JSON Schema, got {target!r:.80}")
        self._target = target
        try:
            self._adapter = target if isinstance(target, TypeAdapter) else TypeAdapter(target)
            checked = checked_schema(self._adapter, self._keys_hidden_by_its_own_schema())
        except (PydanticUserError, PydanticUndefinedAnnotation, SchemaError) as error:
            reason = str(error).partition("\n")[0]
            raise TypeError(f"cannot use {target!r:.80} as a target: {reason}") from error
        self.validator = Validator(checked.schema, formats, checked.checks)
        traits = checked.traits
        self.validator.backtracks |= traits.has_timed_patterns
        self.has_decimals = traits.has_decimals
        # With either of these, data that the schema lets through may be refused for its types.
        has_lenient_branches = bool(checked.unions) and traits.drops_keys
        self.has_input_validators = bool(checked.validators) or has_lenient_branches
        self.build = builder_for(self._adapter, checked, self.validator)

    @cached_property
    def shown_schema(self) -> Node:
        return shown_schema(self._target, self._adapter)

    def _keys_hidden_by_its_own_schema(self) -> list[str]:
        if not writes_its_own_schema(self._target):
            return []
        usual, own = shape_of(self._adapter.json_schema()), shape_of(self.shown_schema)
        return [key for key in usual.keys if key not in own.keys] if own.keys else []

    def dump(self, value: Any) -> str:
        data = self._adapter.dump_python(
            value, mode="json", by_alias=True, warnings=False, fallback=str
        )
        return json.dumps(data, ensure_ascii=False)

    def refusal(self, cause: Exception, data: Any, most_problems: int) -> GuardError:
        """The error for what `build` raised: nearly always the verdict of a user's validator."""
        if self.validator.backtracks and (timed_out := timeout_error()):
            return timed_out
        refusal = error_listing(self._problems(cause, data), most_problems)
        if not isinstance(cause, ValueError):  # pydantic's own error would print the input.
            refusal.__cause__ = cause
        return refusal

    def _problems(self, error: Exception, data: Any) -> Iterator[Problem]:
        if not isinstance(error, ValidationError):
            # Its text was not written for the model. The developer finds it in `__cause__`.
            yield Problem("", "validator", "could not be checked; try other values")
            return
        shape = self.validator.shape
        for entry in _most_telling(error):
            problem = _problem_of(entry)
            ends_in_a_key = problem.code in ("missing", "required", "unknown_key")
            path, message = _path_in(data, entry["loc"], ends_in_a_key), problem.message
            if self.validator.has_secrets:
                path, message = public_part(path, shape), without_secrets(message, data, shape)
            if message != problem.message:
                problem = Problem("", problem.code, message)
            yield replace(problem, path=pointer(path), message=printable(clip(message, 400)))


def _problem_of(entry: Any) -> Problem:
    """One entry of pydantic's error as a problem, still without its path."""
    if entry["type"] == REFUSAL_TYPE:
        own: Problem = entry["ctx"]["problem"]
        return own
    code = "anyOf" if entry["type"] == OTHER_BRANCH else entry["type"]
    message = entry["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
    return Problem("", code, message, is_predicate=message.startswith(_PREDICATE_STARTS))


def _most_telling(error: ValidationError) -> list[Any]:
    """The entries, without those that only say that a value is for another branch of its union."""
    entries = error.errors(include_url=False, include_input=False)
    return [entry for entry in entries if entry["type"] != OTHER_BRANCH] or entries[:1]


def _path_in(data: Any, location: Path, ends_in_a_key: bool) -> Path:
    """`location` without the names of union branches, which are not in the data.

    A key at its end is kept, also if it is missing, or if a validator has respelled it.
    """
    last = location[-1:] if ends_in_a_key else ()
    path = []
    for step in location[: len(location) - len(last)]:
        is_index = isinstance(data, list) and isinstance(step, int) and step < len(data)
        is_key = isinstance(data, dict) and step in data
        if is_index or is_key:
            path.append(step)
            data = data[step]
    return (*path, *last)
