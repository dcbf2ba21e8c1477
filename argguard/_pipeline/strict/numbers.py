"""Numbers whose value the parser changed, and whole floats where an integer is wanted."""

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

from jiter import from_json

from argguard._pipeline.errors import Problem
from argguard._pipeline.errors.wording import pointer
from argguard._pipeline.schema.shape import Branch, Shape
from argguard._pipeline.values import Path, children, descendants

DECIMAL_KEYWORD = "x-argguard-decimal"  # Marks the schema of a Decimal, which keeps every digit.

# The parser may have rounded a number that is too small or too large to one of these.
EXTREME_FLOATS = frozenset({0.0, math.inf, -math.inf})

MAX_WHOLE_FLOAT = 1e15  # A float keeps any 15 digits.
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789.E", b"0000000000e")
# In `{"a1": 2.5}` this passes over `"a1"`, and finds the number `2.5`.
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*+"|(?P<number>\d[\d.e+-]*+)')
_NUMBER = re.compile(r"(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d{1,4})?")  # As in `.5` or `1.e3`.


class ExactData(NamedTuple):
    data: Any
    problems: list[Problem]


def may_have_rounded(encoded: bytes) -> bool:
    """Only an exponent or more than 15 digits can make a float differ from its text."""
    digits = encoded.translate(_DIGITS_AS_ZERO)
    return b"0e" in digits or b"0" * 17 in digits


def exact_numbers(data: Any, encoded: bytes, shape: Shape) -> ExactData:
    """Compare each float with its text. A Decimal's digits are kept by passing them as text."""
    problems = []

    def visit(value: Any, spelled: Any, shape: Shape, path: Path) -> Any:
        if type(value) is not float:
            shape = shape.meant_by(value)
            for step, child in children(value):
                if type(child) in (float, dict, list):
                    value[step] = visit(child, spelled[step], shape.child(step), (*path, step))
            return value
        literal = bytes(spelled).decode()
        if problem := _rounding_problem(value, literal, shape, pointer(path)):
            problems.append(problem)
        elif any(map(_is_decimal, shape.branches)) and not is_exact(value, literal):
            if reads_text_as_decimal(shape):
                return literal
            problems.append(Problem(pointer(path), "precision", "has too many digits; round it"))
        return value

    data = visit(data, from_json(encoded, float_mode="lossless-float"), shape, ())
    return ExactData(data, problems)


def reads_text_as_decimal(shape: Shape) -> bool:
    """Whether every branch that takes a string makes a Decimal of it."""
    return all(_is_decimal(branch) for branch in shape.branches if "string" in branch.types)


def rounded_decimals(encoded: bytes, shape: Shape) -> Iterator[Problem]:
    """Numbers that someone else's parser would round, where a string could keep their digits."""
    if not may_have_rounded(encoded):
        return
    for path, value in descendants(from_json(encoded, float_mode="decimal")):
        if isinstance(value, Decimal) and not is_exact(float(value), str(value)):
            branches = reduce(Shape.child, path, shape).branches
            if len(branches) > 1 and any(branch.types == {"string"} for branch in branches):
                yield Problem(
                    pointer(path), "precision", "has too many digits; send it as a string"
                )


def respelled(data: Any, source: str) -> str:
    """`data` as JSON, with the digits that its floats lost when they were read from `source`.

    Floats are matched by value, so the text is fit for `rounded_decimals`, and not to be run.
    """
    text = json.dumps(data)
    if not may_have_rounded(source.encode(errors="replace")):
        return text
    literals = (found for found in _NUMBER.findall(source) if not found.isdigit())
    lost = {repr(float(n)): f"{Decimal(n):e}" for n in literals if not is_exact(float(n), n)}
    return _STRING_OR_NUMBER.sub(lambda found: lost.get(found["number"], found[0]), text)


def _rounding_problem(value: float, literal: str, shape: Shape, place: str) -> Problem | None:
    if math.isinf(value):
        return Problem(place, "not_finite", "is too large to be a finite number")
    significant_digits = literal.lower().partition("e")[0].strip("-0.")
    if value == 0 and significant_digits:
        advice = "is too close to zero to keep; send 0 or a larger number"
        return Problem(place, "underflow", advice)
    if not (_wants_integer(shape) and value.is_integer()):
        return None
    is_among_choices = all(branch.choices for branch in shape.branches)
    is_too_long = abs(value) >= MAX_WHOLE_FLOAT and not is_among_choices
    if is_too_long or not is_exact(value, literal):
        return Problem(place, "type", "must be an integer, written without a point or an exponent")
    return None


def is_exact(value: float, literal: str) -> bool:
    try:
        return Decimal(repr(value)) == Decimal(literal)
    except ArithmeticError:  # An exponent beyond Decimal's range.
        return False


def has_float_for_integer(values: list[Any], shape: Shape) -> bool:
    """Whether a float may stand where an integer is wanted. All `values` have this `shape`."""
    kinds = set(map(type, values))
    if float in kinds and shape.has_integer_branch:
        return True
    if list in kinds:
        arrays = [value for value in values if type(value) is list]
        if shape.tuple_size:
            return True
        if has_float_for_integer(list(chain.from_iterable(arrays)), shape.child(0)):
            return True
    if dict not in kinds:
        return False
    if shape.describes_other_keys:
        return True
    objects = [value for value in values if type(value) is dict]
    for key in shape.keys_toward_integers:
        if has_float_for_integer([each.get(key) for each in objects], shape.child(key)):
            return True
    return False


def whole_floats_as_integers(value: Any, shape: Shape) -> Any:
    """5.0 becomes 5 wherever the target takes an integer and no other number."""
    if type(value) is float:
        return int(value) if _wants_integer(shape) and value.is_integer() else value
    shape = shape.meant_by(value)
    for step, child in children(value):
        if type(child) in (float, dict, list):
            value[step] = whole_floats_as_integers(child, shape.child(step))
    return value


def _wants_integer(shape: Shape) -> bool:
    return "integer" in shape.types and "number" not in shape.types


def _is_decimal(branch: Branch) -> bool:
    return any(DECIMAL_KEYWORD in node for node in branch.nodes)
