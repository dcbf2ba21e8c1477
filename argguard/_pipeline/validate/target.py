"""A target, compiled: whether data fits it, and the value that the data stands for."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from types import NoneType
from typing import TYPE_CHECKING, Any

from argguard._pipeline import unknown_keys
from argguard._pipeline.errors import Problem, error_listing
from argguard._pipeline.errors.wording import clip
from argguard._pipeline.options import Options
from argguard._pipeline.schema import patterns
from argguard._pipeline.schema.nodes import Node
from argguard._pipeline.schema.spelling import standard_copy
from argguard._pipeline.validate.json_schema.closed_objects import close_objects
from argguard._pipeline.validate.json_schema.secrets import at_public_place
from argguard._pipeline.validate.json_schema.validator import Validator
from argguard._pipeline.values import TYPE_NAMES

if TYPE_CHECKING:
    from argguard._pipeline.validate.python_types.target import PythonTarget


class Target:
    """A JSON Schema or a Python type, with the second schema that the options may name.

    A Python type is checked against its own JSON Schema first, so both kinds refuse the same
    things in the same words. Only then does pydantic build the value.
    """

    def __init__(self, target: Any, options: Options) -> None:
        second_schema = options.schema
        if target is None:
            target = True if second_schema is None else second_schema
            second_schema = None
        self._given = target
        self._max_problems = options.limits.max_problems
        self._python: PythonTarget | None = None
        if isinstance(target, Mapping | bool):
            self._main = _schema_validator(target, options)
        else:
            self._python = _python_target(target, options)
            self._main = self._python.validator
        self._validators = [self._main]
        if second_schema is not None:
            self._validators.append(Validator(standard_copy(second_schema), options.formats))

        self.shape = self._main.shape
        self.root_keys = {key for each in self._validators for key in each.shape.keys}
        self.has_secrets = any(validator.has_secrets for validator in self._validators)
        self.is_timed = any(validator.backtracks for validator in self._validators)
        self.has_decimals = self._python is not None and self._python.has_decimals
        self.has_input_validators = self._python is not None and self._python.has_input_validators
        # Where the target is no string, a string may hold its JSON. Likewise null may mean `{}`.
        self.may_stand_for_container = [
            kind
            for kind in (str, NoneType)
            if options.repair != "off" and TYPE_NAMES[kind] not in self.shape.types
        ]

        # A Python type's own schema closes it, except before a validator that takes other keys.
        self._refuses_unknown_keys = options.extra is not None and self._python is None
        self._refuses_near_misses = options.checks_suspects
        judges_keys = self._refuses_unknown_keys or self._refuses_near_misses
        self._walks_keys = judges_keys and self._main.has_open_objects

    @property
    def shown_schema(self) -> Node | bool:
        return self._main.schema if self._python is None else self._python.shown_schema

    @cached_property
    def name(self) -> str:
        """What a person calls this target, such as `Person` or `list[int]`."""
        if isinstance(self._given, bool):
            return "JSON"
        if isinstance(self._given, Mapping):
            return clip(str(self._given.get("title") or "the schema's value"), 80)
        if isinstance(self._given, type):
            return self._given.__name__
        return clip(repr(self._given), 80)

    def accepts(self, data: Any) -> bool:
        """Whether `data` passes every check but a Python type's own validators."""
        for validator in self._validators:
            if not validator.is_valid(data):
                return False
        if self._walks_keys:
            return next(self._key_problems(data), None) is None
        return True

    def value_of(self, data: Any, context: Any) -> Any:
        """The data itself for a JSON Schema, or an instance of the type. Raises GuardError."""
        is_accepted = self.accepts(data)
        if self.is_timed:
            patterns.refuse_if_timed_out()
        if not is_accepted:
            raise error_listing(_each_once(self._problems(data)), self._max_problems)
        if self._python is None:
            return data
        try:
            value = self._python.build(data, context=context)
        except Exception as cause:  # A user's validator may raise anything.
            refusal = self._python.refusal(cause, data, self._max_problems)
        else:
            if self.is_timed:
                patterns.refuse_if_timed_out()
            return value
        # Raised inside `except`, it would keep pydantic's error, which prints the input.
        raise refusal

    def dump(self, value: Any) -> str:
        assert self._python is not None
        return self._python.dump(value)

    def without_secret_keys(self, problems: tuple[Problem, ...]) -> tuple[Problem, ...]:
        """Any stage may find a problem inside a secret, whose keys are secret too."""
        for validator in self._validators:
            if validator.has_secrets:
                problems = tuple(at_public_place(each, validator.shape) for each in problems)
        return problems

    def _problems(self, data: Any) -> Iterator[Problem]:
        # Only a refusal needs jsonschema, which is slow to import.
        from argguard._pipeline.validate.json_schema.problems import problems_in

        # A wrapper explains all the other problems, so it comes first.
        if self._refuses_near_misses and unknown_keys.wrapper_key(data, self.shape) is not None:
            yield from self._key_problems(data)
        for validator in self._validators:
            if not validator.is_valid(data):
                yield from problems_in(data, validator, self._refuses_unknown_keys)
        if self._walks_keys:
            yield from self._key_problems(data)

    def _key_problems(self, data: Any) -> Iterator[Problem]:
        return unknown_keys.key_problems(
            data,
            self.shape,
            refuses_unknown=self._refuses_unknown_keys,
            refuses_near_misses=self._refuses_near_misses,
        )


def _schema_validator(schema: Mapping[str, Any] | bool, options: Options) -> Validator:
    standard = standard_copy(schema)
    validator = Validator(standard, options.formats)
    if options.extra is None:
        return validator
    close_objects(standard)  # This needs a valid schema, which the first Validator has proven.
    return Validator(standard, options.formats)


def _python_target(target: Any, options: Options) -> "PythonTarget":
    """A program that uses only JSON Schemas never imports pydantic."""
    from argguard._pipeline.validate.python_types.target import PythonTarget

    return PythonTarget(target, options.formats)


def _each_once(problems: Iterator[Problem]) -> Iterator[Problem]:
    seen = set()
    for problem in problems:
        if (problem.path, problem.code) not in seen:
            seen.add((problem.path, problem.code))
            yield problem
