"""Checks for input that pydantic would accept, but turn into a different value."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from enum import Enum
from fractions import Fraction
from functools import cache
from typing import Any

from pydantic_core import SchemaValidator

from argguard._pipeline.errors.problem import MissingKey, UnknownKey
from argguard._pipeline.errors.wording import listing
from argguard._pipeline.validate.json_schema.formats import ASSERTED
from argguard._pipeline.validate.json_schema.validator import Check, FailedCheck

MOST_WITH_ONE_HASH = 64

_HASHED_AS_NUMBERS = ("int", "float", "decimal", "fraction", "complex", "uuid")
_DATE = r"\d{4}-\d\d-\d\d"
_FRACTION = r"(\.\d{1,6}0*)?"  # Python keeps microseconds.
_TIME = rf"\d\d:\d\d(:\d\d{_FRACTION})?([Zz]|[+-]\d\d:?\d\d)?"
_UNSIGNED = r"(\d++(\.\d*+)?|\.\d++)([eE][+-]?\d{1,4})?"
# As in `P1DT2H` or `01:30:00`. It has no years or months, which have no fixed length.
_DURATION = (
    r"[+-]?(P(?=.)(\d+W)?(\d+(\.\d{1,5})?D)?"
    rf"(T(?=.)(\d+(\.\d{{1,6}})?H)?(\d+(\.\d{{1,6}})?M)?(\d+{_FRACTION}S)?)?"
    rf"|\d\d:\d\d:\d\d{_FRACTION})"
)


def _spelled(pattern: str, expected: str, read: Callable[[str], object] = str) -> Check:
    """A check that a string matches `pattern`, and that `read` neither raises nor says False."""
    compiled = cache(lambda: re.compile(pattern, re.ASCII | re.S))  # Most are never needed.
    fault = FailedCheck("format", f"must be {expected}")

    def check(value: Any) -> FailedCheck | None:
        if not isinstance(value, str):
            return None
        if not compiled().fullmatch(value):
            return fault
        try:
            return fault if read(value.upper()) is False else None
        except ValueError:
            return fault

    return check


def _is_finite(text: str) -> bool:
    number = complex(text)
    return math.isfinite(number.real) and math.isfinite(number.imag)


# By pydantic-core type: the strings that mean one such value, and only that.
SPELLINGS: dict[str, Check] = {
    "datetime": _spelled(
        f"{_DATE}[Tt ]{_TIME}",
        "a date and time in the form YYYY-MM-DDThh:mm:ss",
        datetime.fromisoformat,
    ),
    "date": _spelled(_DATE, ASSERTED["date"], date.fromisoformat),
    "time": _spelled(_TIME, "a time in the form hh:mm:ss", time.fromisoformat),
    "timedelta": _spelled(
        _DURATION, "a duration in the form P<days>DT<hours>H<minutes>M, without months or years"
    ),
    "decimal": _spelled(f"[+-]?{_UNSIGNED}", "a decimal number, in digits alone"),
    "fraction": _spelled(
        rf"[+-]?(\d+/0*[1-9]\d*|{_UNSIGNED})", "a fraction in the form <numerator>/<denominator>"
    ),
    "complex": _spelled(
        r"[-+\d.eEjJ()]+", "a finite complex number in the form <real>+<imaginary>j", _is_finite
    ),
    "int": _spelled(r"0|-?[1-9]\d*", "an integer without leading zeros"),
    "float": _spelled(f"-?{_UNSIGNED}", "a finite number", _is_finite),
    "bool": _spelled("true|false", '"true" or "false"'),
}
PATH = _spelled(".+", "a path that is not empty")
# pydantic reads only the start, and makes one byte of "1,500 KB".
BYTE_SIZE = _spelled(
    r"\s*+(\d++(\.\d++)?|\.\d++)\s*+[A-Za-z]*+\s*+", "a size in the form <number><unit>"
)
# By format. Python's decoder skips other characters, and may stop at the first padding.
ENCODINGS = {
    "base64": _spelled(r"[A-Za-z0-9+/\s]*+[=\s]*+", "base64 text"),
    "base64url": _spelled(r"[-\w+/\s]*+[=\s]*+", "base64url text"),
}


def fits_a_float(value: Any) -> FailedCheck | None:
    if type(value) is not int:
        return None
    if value.bit_length() > 1023 or float(value) != value:
        return FailedCheck("precision", "has more digits than a floating-point number keeps")
    return None


def is_exact_in_binary(value: Any) -> FailedCheck | None:
    """Refuse a number that a float holds inexactly: a Fraction made of 0.1 is not one tenth."""
    if type(value) is float and Fraction(value) != Fraction(repr(value)):
        return FailedCheck("precision", "must be a string; put the number in quotes")
    return None


def distinct_keys(core_type: str, **settings: Any) -> Check:
    """Keys such as "1" and "1.0" would become one, and an entry would be lost."""
    read = SchemaValidator({"type": core_type, **settings}).validate_python
    crowding = spread_hashes(core_type)

    def check(value: Any) -> FailedCheck | None:
        if fault := crowding(value):
            return fault
        if not isinstance(value, dict):
            return None
        seen = set()
        for key in value:
            try:
                typed = read(key)
            except ValueError:
                continue  # The check of its spelling reports it.
            if typed in seen:
                return FailedCheck("repeated_key", "means the same as an earlier key", key)
            seen.add(typed)
        return None

    return check


def spread_hashes(core_type: str) -> Check:
    """A set or dict takes quadratic time over members with one hash, as multiples of 2**61 - 1."""
    is_number = core_type in _HASHED_AS_NUMBERS
    read = SchemaValidator({"type": core_type}).validate_python if is_number else _hashable
    fault = FailedCheck("limit", "holds too many numbers that share one hash; send fewer")

    def hash_of(member: Any) -> int:
        try:
            return hash(read(member))
        except (ValueError, TypeError, ArithmeticError):  # The check of its type reports it.
            return hash(repr(member))

    def check(value: Any) -> FailedCheck | None:
        if not isinstance(value, dict | list) or len(value) <= MOST_WITH_ONE_HASH:
            return None
        counts: Counter[int] = Counter()
        for hashed in map(hash_of, value):
            counts[hashed] += 1
            if counts[hashed] > MOST_WITH_ONE_HASH:
                return fault
        return None

    return check


def _hashable(value: Any) -> Any:
    if isinstance(value, dict | list):
        return tuple(map(_hashable, value.values() if isinstance(value, dict) else value))
    return value


def found_by_missing(schema: Any) -> Check | None:
    """For an Enum with its own `_missing_`, a check that this method finds the member."""
    cls = schema["cls"]
    if getattr(cls._missing_, "__func__", None) is vars(Enum)["_missing_"].__func__:
        return None
    read = SchemaValidator(schema).validate_python
    fault = FailedCheck("enum", "is not one of the choices")

    def check(value: Any) -> FailedCheck | None:
        is_taken_for_a_number = isinstance(value, bool) and any(m.value == value for m in cls)
        if is_taken_for_a_number:
            return fault
        try:
            return None if read(value) == cls._missing_(value) else fault
        except Exception:  # The author's method may raise anything for a value that it rejects.
            return fault

    return check


def not_by_name(name: str, aliases: Sequence[str]) -> Check:
    """Where other keys are let in, a field's own name would lose against its default."""
    fault = FailedCheck.about_key(name, UnknownKey(meant=aliases[0]))

    def check(value: Any) -> FailedCheck | None:
        is_named = isinstance(value, dict) and name in value
        return fault if is_named and value.keys().isdisjoint(aliases) else None

    return check


def hidden(names: Sequence[str]) -> Check:
    """A field that the model is not shown cannot be set by a model that guesses its name."""

    def check(value: Any) -> FailedCheck | None:
        for name in names:
            if isinstance(value, dict) and name in value:
                return FailedCheck.about_key(name, UnknownKey())
        return None

    return check


def one_name(names: Sequence[str], required: bool) -> Check:
    """A check that a field with several names is sent under only one of them."""

    def check(value: Any) -> FailedCheck | None:
        if not isinstance(value, dict):
            return None
        sent = [name for name in names if name in value]
        if len(sent) > 1:
            return FailedCheck(
                "repeated_key",
                f"names the same field as another key; send only one of {listing(sent)}",
                sent[1],
            )
        if required and not sent:
            return FailedCheck.about_key(names[0], MissingKey())
        return None

    return check
