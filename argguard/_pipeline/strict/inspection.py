"""What the strict parser lets through: deep nesting, rounded numbers and suspect strings."""

from collections.abc import Callable
from functools import cached_property
from itertools import chain
from typing import Any

from argguard._pipeline.errors import Problem, error_listing
from argguard._pipeline.options import Options
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict import numbers, parsing, suspect_escapes
from argguard._pipeline.strict.parsing import parse_strictly, survey

_BACKSLASH, _ANGLE = b"\\<"


class Inspection:
    def __init__(self, options: Options, has_decimals: bool) -> None:
        self.checks_strings = options.repair != "off" and options.suspect != "allow"
        self._restores = options.suspect == "restore"
        self._has_decimals = has_decimals
        self._max_depth = options.limits.max_depth
        self._max_problems = options.limits.max_problems

    def of(self, encoded: bytes, data: Any, shape: Shape, depth: int = 0) -> tuple[bytes, Any]:
        """Strict JSON and its data as they may go on. Raises GuardError.

        The text is another object only where LaTeX was restored.
        """
        floats = survey(data, self._max_depth - depth)
        if (_BACKSLASH in encoded or _ANGLE in encoded) and not self._plainly_meant(data):
            encoded, data = self._of_strings(encoded, data)
        if floats or self._has_decimals:
            data = self.of_numbers(encoded, data, shape, floats)
        return encoded, data

    @cached_property
    def _plainly_meant(self) -> Callable[[Any], bool]:
        return suspect_escapes.plainly_meant() if self.checks_strings else lambda data: True

    def _of_strings(self, encoded: bytes, data: Any) -> tuple[bytes, Any]:
        if self._restores:
            restored = suspect_escapes.with_latex_restored(encoded.decode()).encode()
            if restored != encoded:
                encoded, data = restored, parse_strictly(restored)
        problems = chain(
            suspect_escapes.suspect_escapes(encoded, data),
            suspect_escapes.leaked_markup(encoded, data),
        )
        if (error := error_listing(problems, self._max_problems, "ambiguous")).problems:
            raise error
        return encoded, data

    def of_numbers(self, encoded: bytes, data: Any, shape: Shape, floats: int) -> Any:
        """Refuse rounded numbers, and make whole floats integers. `floats` is from `survey`."""
        for_integer = floats and numbers.has_float_for_integer([data], shape)
        doubtful = for_integer or floats & parsing.EXTREME_FLOAT or self._has_decimals
        if doubtful and numbers.may_have_rounded(encoded):
            problems: list[Problem] = []
            data = numbers.exact_numbers(data, encoded, shape, problems)
            if problems:
                raise error_listing(problems, self._max_problems)
        return numbers.whole_floats_as_integers(data, shape) if for_integer else data
