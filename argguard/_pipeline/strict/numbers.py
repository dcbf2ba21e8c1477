"""Numbers whose value the parser changed, and whole floats where an integer is wanted."""

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import reduce
from itertools import chain
from typing import Any

from jiter import from_json

from argguard._pipeline.errors import Problem
from argguard._pipeline.errors.wording import pointer
from argguard._pipeline.schema.shape import Branch, Shape
from argguard._pipeline.values import Path, children, descendants

DECIMAL_KEYWORD = "x-argguard-decimal"  # Marks the schema of a Decimal, which keeps every digit.

_MAX_WHOLE = 1e15  # A float keeps any 15 digits.
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789.E", b"0000000000e")
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*+"|(?P<number>\d[\d.e+-]*+)')
_NUMBER = re.compile(r"(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d{1,4})?")


def may_have_rounded(encoded: bytes) -> bool:
    """Only an exponent or more than 15 digits can make a float differ from its text."""
    digits = encoded.translate(_DIGITS_AS_ZERO)
    return b"0e" in digits or b"0" * 17 in digits


def exact_numbers(data: Any, encoded: bytes, shape: Shape, problems: list[Problem]) -> Any:
    """Compare each float with its text. A Decimal's digits are kept by passing them as text."""

    def visit(value: Any, spelled: Any, shape: Shape, path: Path) -> Any:
        if type(value) is not float:
            shape = shape.meant_by(value)
            for step, child in children(value):
                if type(child) in (float, dict, list):
                    value[step] = visit(child, spelled[step], shape.child(step), (*path, step))
            return value
        literal = bytes(spelled).decode()
        if fault := _fault_in(value, literal, shape):
            problems.append(Problem(pointer(path), *fault))
        elif any(map(_is_decimal, shape.branches)) and not is_exact(value, literal):
            if all(_is_decimal(b) for b in shape.branches if "string" in b.types):
                return literal
            problems.append(Problem(pointer(path), "precision", "has too many digits; round it"))
        return value

    return visit(data, from_json(encoded, float_mode="lossless-float"), shape, ())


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


def _fault_in(value: float, literal: str, shape: Shape) -> tuple[str, str] | None:
    if math.isinf(value):
        return "not_finite", "is too large to be a finite number"
    if value == 0 and literal.lower().partition("e")[0].strip("-0."):
        return "underflow", "is too close to zero to keep; send 0 or a larger number"
    whole = _wants_integer(shape) and value.is_integer()
    too_long = abs(value) >= _MAX_WHOLE and not all(branch.choices for branch in shape.branches)
    if whole and (too_long or not is_exact(value, literal)):
        return "type", "must be an integer, written without a point or an exponent"
    return None


def is_exact(value: float, literal: str) -> bool:
    try:
        return Decimal(repr(value)) == Decimal(literal)
    except ArithmeticError:  # An exponent beyond Decimal's range.
        return False


def has_float_for_integer(values: list[Any], shape: Shape) -> bool:
    """A quick screen, which takes all the values that share a shape at once."""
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
    objects = values if len(kinds) == 1 else [value for value in values if type(value) is dict]
    return shape.describes_other_keys or any(
        has_float_for_integer([each.get(key) for each in objects], shape.child(key))
        for key in shape.keys_toward_integers
    )


def whole_floats_as_integers(value: Any, shape: Shape) -> Any:
    """5.0 becomes 5 wherever the target takes an integer and no other number."""
    if type(value) is float:
        return int(value) if _wants_integer(shape) and value.is_integer() else value
    shape = shape.meant_by(value)
    for step, child in _floats_and_containers(value):
        value[step] = whole_floats_as_integers(child, shape.child(step))
    return value


def _floats_and_containers(value: Any) -> Iterator[tuple[Any, Any]]:
    return (
        (step, child)
        for step, child in children(value)
        if type(child) in (dict, list) or (type(child) is float and child.is_integer())
    )


def _wants_integer(shape: Shape) -> bool:
    return "integer" in shape.types and "number" not in shape.types


def _is_decimal(branch: Branch) -> bool:
    return any(DECIMAL_KEYWORD in node for node in branch.nodes)
