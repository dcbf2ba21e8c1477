"""The five stages, in their order.

    raw ─► 1 extract ─► 2 repair ─► 3 parse strictly ─► 4 validate ─► value
               └────────────┴──────────────┴────────────────┴───────► 5 report

Text that is strict JSON as it stands goes straight to stage 3. A stage that refuses the input
raises GuardError.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from types import ModuleType
from typing import Any

from argguard._pipeline.errors import GuardError, Problem, note_origin
from argguard._pipeline.errors.explanation import Origin
from argguard._pipeline.options import Options
from argguard._pipeline.result import Parsed, Reading
from argguard._pipeline.schema import patterns
from argguard._pipeline.schema.nodes import Node, own_copy
from argguard._pipeline.strict.inspection import Inspection
from argguard._pipeline.strict.parsing import as_text, parse_if_strict
from argguard._pipeline.validate.target import Target


class Pipeline:
    """One target with one set of options, compiled. It keeps no state between inputs."""

    def __init__(self, target: Any, options: Options) -> None:
        # The caller may change a schema later, so we keep copies.
        self.target = own_copy(target) if isinstance(target, Mapping) else target
        if options.schema is not None:
            options = replace(options, schema=own_copy(options.schema))
        self.options = options
        self._target = Target(self.target, options)
        self.shape = self._target.shape
        self.has_secrets = self._target.has_secrets
        self.has_decimals = self._target.has_decimals
        self._inspection = Inspection(options, self.has_decimals)
        self._reshapes = options.coerce or options.extra == "ignore"

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self.target, self.options)

    @property
    def schema(self) -> Node | bool:
        """The target as the JSON Schema to show a model."""
        return self._target.shown_schema

    def read(self, raw: Any, context: Any = None) -> Reading:
        """The value in `raw`, or the reason to refuse it. It never raises on a model's input.

        `context` is what a Python target's validators get as `info.context`.
        """
        try:
            raw = as_text(raw, self.options.limits)
            parsed = self._parse(raw)
        except GuardError as error:
            return self.report(error, raw)
        if self._reshapes:
            return self._validate_reshaped(parsed, raw, context)
        return self._validate(parsed, raw, context)

    def read_item(self, parsed: Parsed, raw: str, context: Any) -> Reading:
        """As `read`, for one item of a list that has been through stages 1 and 2 as a whole."""
        patterns.start_clock(self.options.limits.pattern_timeout)
        try:
            parsed = self._inspection.of(parsed, self.shape, raw)
        except GuardError as error:
            return self.report(error, raw)
        # For a list of lists, `[1, 2]` may be one row or two, so such an item is never wrapped.
        would_be_wrapped = "array" in self.shape.types and not isinstance(parsed.data, list)
        if self._reshapes and not would_be_wrapped:
            return self._validate_reshaped(parsed, raw, context)
        return self._validate(parsed, raw, context)

    def revalidate(self, data: Any, context: Any = None) -> Reading:
        """Check again data that has been through `read`, and may have been changed since."""
        patterns.start_clock(self.options.limits.pattern_timeout)
        try:
            text = as_text(data, self.options.limits)
            parsed = parse_if_strict(text)
            if parsed is None:  # It holds NaN or a lone surrogate, which `read` puts into words.
                return self.read(data, context)
            parsed = self._inspection.without_strings(parsed, self.shape)
        except GuardError as error:
            return self.report(error, data)
        return self._validate(parsed, text, context)

    def to_text(self, raw: Any) -> str:
        """`raw` as strict JSON text that the target accepts, with its digits as written."""
        try:
            raw = as_text(raw, self.options.limits)
            parsed = self._parse(raw)
        except GuardError as error:
            self.report(error, raw)
            raise
        validate = self._validate_reshaped if self._reshapes else self._validate
        reading = validate(parsed, raw, None)
        if reading.error is not None:
            raise reading.error
        if reading.repairs != parsed.repairs:  # The data was reshaped, and has no text yet.
            from argguard._pipeline.repair import spell

            return spell(reading.data)
        text = parsed.encoded.decode()
        return text.strip() if parsed.repairs else text

    def dump(self, value: Any) -> str:
        """A value of a Python target as JSON text."""
        return self._target.dump(value)

    def _parse(self, raw: str | bytes) -> Parsed:
        """Stages 1 to 3."""
        if self._target.is_timed:
            patterns.start_clock(self.options.limits.pattern_timeout)
        parsed = parse_if_strict(raw)
        if parsed is None:
            parsed = _recovery().extract_and_repair(raw, self.shape, self.options)
        if type(parsed.data) in self._target.may_stand_for_container:
            parsed = _recovery().as_container(parsed, self.shape, self.options)
        return self._inspection.of(parsed, self.shape, raw)

    def _validate(self, parsed: Parsed, raw: str | bytes, context: Any) -> Reading:
        """Stage 4."""
        try:
            value = self._target.value_of(parsed.data, context)
        except GuardError as error:
            return self.report(error, raw, parsed)
        return Reading(parsed.data, value, parsed.repairs, None)

    def _validate_reshaped(self, parsed: Parsed, raw: str | bytes, context: Any) -> Reading:
        """Stage 4 where the options ask to coerce values, or to drop unknown keys."""
        from argguard._pipeline.validate.reshape import reshaped

        # A before or wrap validator gets the value as it was sent, unless that is refused.
        if self._target.has_input_validators:
            as_sent = self._validate(parsed, raw, context)
            if as_sent.error is None:
                return as_sent
        parsed = reshaped(parsed, raw, self._target, self.options, self._inspection)
        return self._validate(parsed, raw, context)

    def report(self, error: GuardError, raw: Any, parsed: Parsed | None = None) -> Reading:
        """Stage 5. `parsed` is None if an earlier stage than validation refused the input."""
        error.problems = self._target.without_secret_keys(error.problems)
        data = None if parsed is None else parsed.data
        if isinstance(raw, str | bytes):
            locate = partial(self._offsets_of, error.problems, data)
            note_origin(error, Origin(raw, self._target.name, locate))
        repairs = () if parsed is None else parsed.repairs
        return Reading(data, None, repairs, error.with_traceback(None))

    def _offsets_of(self, problems: tuple[Problem, ...], data: Any, text: str) -> list[int]:
        offsets: list[int] = _recovery().offsets_of(problems, data, text, self.shape, self.options)
        return offsets


@cache
def _recovery() -> ModuleType:
    """Stages 1 and 2. Compiling their patterns takes long, so clean input never imports them."""
    from argguard._pipeline import recovery

    return recovery
