"""The order of the stages: limits, extract, repair, strict parse, validate."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import chain
from types import ModuleType, NoneType
from typing import TYPE_CHECKING, Any

from argguard._pipeline import unknown_keys
from argguard._pipeline.errors import GuardError, Problem, error_listing
from argguard._pipeline.options import Options
from argguard._pipeline.result import Repair
from argguard._pipeline.schema import patterns
from argguard._pipeline.schema.nodes import Node, own_copy
from argguard._pipeline.schema.spelling import standard_copy
from argguard._pipeline.strict import parsing
from argguard._pipeline.strict.inspection import Inspection
from argguard._pipeline.strict.parsing import parse_strictly, survey
from argguard._pipeline.strict.suspect_escapes import spell
from argguard._pipeline.validate.json_schema.closed_objects import close_objects, has_open_objects
from argguard._pipeline.validate.json_schema.secrets import at_public_place
from argguard._pipeline.validate.json_schema.validator import Validator
from argguard._pipeline.values import TYPE_NAMES, Path

if TYPE_CHECKING:
    from argguard._pipeline.validate.python_types.target import PythonTarget

Repairs = tuple[Repair, ...]
# The JSON data, the typed value, the repairs and the error. A plain tuple is the cheapest to make.
Reading = tuple[Any, Any, Repairs, GuardError | None]

# The parser takes longer to fail than to read a short reply, so it gets only what may be JSON.
_JSON_STARTS = frozenset('{["-0123456789tfn \t\r\n')
_MAY_START_JSON = _JSON_STARTS | {ord(char) for char in _JSON_STARTS}
_AT_KEY = ("dropped_key", "dropped_null", "renamed_key", "unwrapped")
_LOSSY = ("dropped_key",)


@cache
def _recovery() -> ModuleType:
    """Imported at the first input that needs it: its patterns take longer than the first parse."""
    from argguard._pipeline import recovery

    return recovery


class Pipeline:
    """One target with one set of options, compiled. It keeps no state between inputs."""

    def __init__(self, target: Any, options: Options) -> None:
        self.target = own_copy(target) if isinstance(target, Mapping) else target
        if options.schema is not None:
            options = replace(options, schema=own_copy(options.schema))
        self.options = options
        self._python: PythonTarget | None = None
        self.schema: Node | bool
        second = options.schema
        if target is None:
            target, second = True if second is None else second, None
        if isinstance(target, Mapping | bool):
            self.schema = standard_copy(target)
            main = Validator(self.schema, options.formats)
            if options.extra is not None:  # Only now: closing presumes a valid schema.
                close_objects(self.schema)
                main = Validator(self.schema, options.formats)
        else:
            from argguard._pipeline.validate.python_types import target as python

            self._python = python.PythonTarget(target, options.formats)
            self.schema, main = self._python.schema, self._python.validator
        self.shape = main.shape
        self._validators = [main]
        self._is_valid: Callable[[Any], bool] = main.is_valid
        if second is not None:
            self._validators.append(other := Validator(standard_copy(second), options.formats))
            self._is_valid = lambda data: main.is_valid(data) and other.is_valid(data)
        self.has_secrets = any(validator.has_secrets for validator in self._validators)
        self._build = self._python.build if self._python else None
        self.has_decimals = bool(self._python and self._python.has_decimals)
        self._max_bytes = options.limits.max_bytes
        self._max_depth = options.limits.max_depth
        self._repairs = options.repair != "off"
        self._inspection = Inspection(options, self.has_decimals)
        self._suspects = self._inspection.checks_strings
        self._may_stand_for_container = [
            kind
            for kind in (str, NoneType)
            if self._repairs and TYPE_NAMES[kind] not in self.shape.types
        ]
        # A Python type's own schema closes it, except before a validator that takes old keys.
        self._closed = options.extra is not None and self._python is None
        self._is_timed = any(validator.backtracks for validator in self._validators)
        self._walks_keys = (self._closed or self._suspects) and has_open_objects(main.schema)
        self._reshapes = options.coerce or options.extra == "ignore"
        self._has_input_validators = bool(self._python and self._python.has_input_validators)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self.target, self.options)

    def read(self, raw: Any, context: Any = None) -> Reading:
        """Never raises on model input. The data is kept where only validation refused it.

        `context` is what a Python target's validators get as `info.context`.
        """
        if self._is_timed:
            patterns.start_clock(self.options.limits.pattern_timeout)
        try:
            encoded, data, repairs = self._parse(raw)
        except GuardError as error:
            return None, None, (), self._without_secret_keys(error).with_traceback(None)
        if self._reshapes:
            return self._validate_reshaped(encoded, data, repairs, raw, context)
        return self._validate(data, repairs, context)

    def _validate_reshaped(
        self, encoded: bytes, data: Any, repairs: Repairs, raw: Any, context: Any
    ) -> Reading:
        if self._has_input_validators:
            # A before or wrap validator gets the value as it was sent, unless that is refused.
            as_sent = self._validate(data, repairs, context)
            if as_sent[3] is None:
                return as_sent
        return self._validate(*self._reshape(encoded, data, repairs, raw), context)

    def revalidate(self, data: Any, context: Any = None) -> Reading:
        """Check again data that has been through `read`, and may have been changed since."""
        patterns.start_clock(self.options.limits.pattern_timeout)
        try:
            encoded = parsing.encode_decoded(data, self._max_depth).encode()
            data = parse_strictly(encoded)
            floats = survey(data, self._max_depth)
            data = self._inspection.of_numbers(encoded, data, self.shape, floats)
        except GuardError as error:
            return None, None, (), self._without_secret_keys(error)
        except ValueError:  # NaN or a lone surrogate, which `read` puts into words.
            return self.read(data, context)
        return self._validate(data, (), context)

    def to_text(self, raw: Any) -> str:
        """`raw` as strict JSON text that the target accepts, with its digits as written."""
        patterns.start_clock(self.options.limits.pattern_timeout)
        try:
            encoded, data, repairs = self._parse(raw)
        except GuardError as refusal:
            self._without_secret_keys(refusal)
            raise
        if self._reshapes:
            data, _, all_repairs, error = self._validate_reshaped(encoded, data, repairs, raw, None)
        else:
            data, _, all_repairs, error = self._validate(data, repairs, None)
        if error is not None:
            raise error
        if all_repairs != repairs:
            return spell(data)
        return (encoded.strip() if repairs else encoded).decode()

    def dump(self, value: Any) -> str:
        """A value of a Python target as JSON text."""
        assert self._python is not None
        return self._python.dump(value)

    def _parse(self, raw: Any) -> tuple[bytes, Any, Repairs]:
        repairs: Repairs = ()
        if type(raw) is not str and type(raw) is not bytes:
            raw = self._as_text(raw)
        if len(raw) > self._max_bytes:
            raise parsing.too_large(self._max_bytes)
        encoded = b""
        if raw and raw[0] in _MAY_START_JSON and not (raw[0] == "{" and raw[1:2] == "'"):
            try:
                encoded = raw.encode() if type(raw) is str else raw
                if len(encoded) <= self._max_bytes:
                    data = parse_strictly(encoded)
                else:
                    encoded = b""
            except ValueError:
                encoded = b""
        if not encoded:
            if len(raw) > self._max_bytes // 4 and parsing.size_of(raw) > self._max_bytes:
                raise parsing.too_large(self._max_bytes)
            encoded, data, repairs = _recovery().repaired(raw, self.shape, self.options)
        if type(data) in self._may_stand_for_container:
            parsed = (encoded, data, repairs)
            encoded, data, repairs = _recovery().as_container(parsed, self.shape, self.options)
        inspected, data = self._inspection.of(encoded, data, self.shape)
        if inspected is not encoded:
            repairs += (Repair("restored_latex", parsing.first_backslash(raw)),)
        return inspected, data, repairs

    def _as_text(self, raw: Any) -> str | bytes:
        if isinstance(raw, str):
            return str.__str__(raw)
        if isinstance(raw, bytes | bytearray | memoryview):
            return bytes(raw)
        return parsing.encode_decoded(raw, self._max_depth)

    def _validate(self, data: Any, repairs: Repairs, context: Any) -> Reading:
        try:
            valid = self._is_valid(data)
            if self._walks_keys and valid:
                valid = next(self._key_problems(data), None) is None
            if self._is_timed:
                patterns.refuse_if_timed_out()
            if not valid:
                raise error_listing(self._problems(data), self.options.limits.max_problems)
        except GuardError as error:
            return data, None, repairs, self._without_secret_keys(error).with_traceback(None)
        if self._build is None:
            return data, data, repairs, None
        try:
            # pydantic is faster without a keyword, even one that is None.
            value = self._build(data) if context is None else self._build(data, context=context)
            if self._is_timed:
                patterns.refuse_if_timed_out()
            return data, value, repairs, None
        except Exception as cause:  # A user's validator may raise anything.
            assert self._python is not None
            most = self.options.limits.max_problems
            return data, None, repairs, self._python.refusal(cause, data, most)

    def _without_secret_keys(self, error: GuardError) -> GuardError:
        """Any stage may find a problem inside a secret, whose keys are secret too."""
        for validator in self._validators:
            if validator.has_secrets:
                error.problems = tuple(at_public_place(p, validator.shape) for p in error.problems)
        return error

    def _key_problems(self, data: Any) -> Iterator[Problem]:
        return unknown_keys.key_problems(data, self.shape, self._closed, self._suspects)

    def _problems(self, data: Any) -> Iterator[Problem]:
        from argguard._pipeline.validate.json_schema.problems import problems_in

        refusing = (validator for validator in self._validators if not validator.is_valid(data))
        problems = chain.from_iterable(problems_in(data, v, self._closed) for v in refusing)
        if self._suspects and unknown_keys.wrapper_key(data, self.shape) is not None:
            problems = chain(self._key_problems(data), problems)
        elif self._walks_keys:
            problems = chain(problems, self._key_problems(data))
        seen = set()
        for problem in problems:
            if (problem.path, problem.code) not in seen:
                seen.add((problem.path, problem.code))
                yield problem

    def _reshape(
        self, encoded: bytes, data: Any, repairs: Repairs, raw: Any
    ) -> tuple[Any, Repairs]:
        """Coerce, and drop unknown keys, as far as the options ask."""
        changes: dict[str, Path] = {}
        if self.options.coerce and (
            self._has_input_validators
            or not self._is_valid(data)
            or (self._walks_keys and next(self._key_problems(data), None))
        ):
            from argguard._pipeline.validate.coerce import Coercion

            coercion = Coercion(encoded, self.options, self._inspection)
            data, changes = coercion.of_arguments(data, self.shape), coercion.changes
        if self.options.extra == "ignore" and unknown_keys.wrapper_key(data, self.shape) is None:
            for path, holder, shape, key in list(unknown_keys.undeclared_keys(data, self.shape)):
                if not path and key in self._validators[-1].shape.keys:
                    continue  # The second schema has something to say about it.
                if unknown_keys.is_unknown(shape) and not unknown_keys.misspelled(
                    holder, shape, key
                ):
                    changes.setdefault("dropped_key", (*changes.get("unwrapped", ()), *path, key))
                    del holder[key]
        if not changes:
            return data, repairs
        places = _recovery().locate(raw, changes.values(), self.shape, self.options)
        return data, repairs + tuple(
            Repair(
                kind, places[path].key if kind in _AT_KEY else places[path].value, kind in _LOSSY
            )
            for kind, path in changes.items()
        )
