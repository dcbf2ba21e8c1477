"""What the strict parser lets through: deep nesting, suspect strings and rounded numbers."""

from collections.abc import Sequence
from functools import cache
from types import ModuleType
from typing import Any

from argguard._pipeline.errors import error_listing
from argguard._pipeline.options import Options
from argguard._pipeline.result import Parsed
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict import numbers
from argguard._pipeline.strict.parsing import too_deep

_BACKSLASH, _ANGLE_BRACKET = b"\\<"  # Every suspect string has one of these two in its JSON.
_NEVER_DOUBTFUL = frozenset({str, int, bool, type(None)})


class Inspection:
    """The checks of stage 3 under one set of options. Each method raises GuardError."""

    def __init__(self, options: Options, has_decimals: bool) -> None:
        self._checks_strings = options.checks_suspects
        self._restores_latex = options.suspect == "restore"
        self._has_decimals = has_decimals
        self._max_depth = options.limits.max_depth
        self._max_problems = options.limits.max_problems

    def of(self, parsed: Parsed, shape: Shape, raw: str | bytes, depth: int = 0) -> Parsed:
        """Check `parsed`, and give it back with 5.0 made 5 where an integer is wanted.

        `raw` is the text that it was read from, for the offset of a repair. `depth` counts the
        containers around it, if it stood in a string of another value.
        """
        floats = _doubtful_floats(parsed.data, self._max_depth - depth)
        may_be_suspect = _BACKSLASH in parsed.encoded or _ANGLE_BRACKET in parsed.encoded
        if may_be_suspect and self._checks_strings and _strings().has_any(parsed.data):
            parsed = self._of_strings(parsed, raw)
        if floats or self._has_decimals:
            parsed = self._of_numbers(parsed, shape, floats)
        return parsed

    def without_strings(self, parsed: Parsed, shape: Shape) -> Parsed:
        """As `of`, for data whose strings have passed once. Their spelling is lost by now."""
        return self._of_numbers(parsed, shape, _doubtful_floats(parsed.data, self._max_depth))

    def _of_strings(self, parsed: Parsed, raw: str | bytes) -> Parsed:
        if self._restores_latex:
            parsed = _strings().with_latex_restored(parsed, raw)
        problems = _strings().problems_in(parsed)
        error = error_listing(problems, self._max_problems, "ambiguous")
        if error.problems:
            raise error
        return parsed

    def _of_numbers(self, parsed: Parsed, shape: Shape, floats: list[float]) -> Parsed:
        """Refuse numbers that the parser rounded, and make 5.0 an integer where one is wanted."""
        data = parsed.data
        has_float_for_integer = bool(floats) and numbers.has_float_for_integer([data], shape)
        has_extreme_float = not numbers.EXTREME_FLOATS.isdisjoint(floats)
        digits_matter = has_float_for_integer or has_extreme_float or self._has_decimals
        if digits_matter and numbers.may_have_rounded(parsed.encoded):
            data, problems = numbers.exact_numbers(data, parsed.encoded, shape)
            if problems:
                raise error_listing(problems, self._max_problems)
        if has_float_for_integer:
            data = numbers.whole_floats_as_integers(data, shape)
        return Parsed(parsed.encoded, data, parsed.repairs)


@cache
def _strings() -> ModuleType:
    """The checks of strings need the rules of repair, which most clean input never imports."""
    from argguard._pipeline.strict import suspect_strings

    return suspect_strings


def _doubtful_floats(data: Any, max_depth: int) -> list[float]:
    """The floats that are whole or infinite. It also refuses deep nesting.

    This is the one pass over all of the data that every input pays for, a level at a time.
    """
    floats = []
    level: Sequence[Any] = (data,)
    depth = 0
    while depth <= max_depth:
        below: list[Any] | None = None  # The members of this level's containers, if any.
        for value in level:
            if type(value) in _NEVER_DOUBTFUL:
                continue
            if type(value) is float:
                has_fraction = value % 1.0 > 0.0  # For infinity, the remainder is NaN.
                if not has_fraction:
                    floats.append(value)
                continue
            if below is None:
                below = []
            below += value.values() if type(value) is dict else value
        if below is None:
            return floats
        level = below
        depth += 1
    raise too_deep(max_depth)
