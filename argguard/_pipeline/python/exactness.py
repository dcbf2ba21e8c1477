"""Checks for input that pydantic would accept, but turn into a different value."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from fractions import Fraction
from typing import Any

from pydantic_core import SchemaValidator

from argguard._pipeline.schema.formats import ASSERTED
from argguard._pipeline.schema.validator import Check, Fault
from argguard._pipeline.wording import listing

_DATE = r"\d{4}-\d\d-\d\d"
_FRACTION = r"(\.\d{1,6}0*)?"  # Python keeps microseconds.
_TIME = rf"\d\d:\d\d(:\d\d{_FRACTION})?([Zz]|[+-]\d\d:?\d\d)?"
_UNSIGNED = r"(\d++(\.\d*+)?|\.\d++)([eE][+-]?\d{1,4})?"
# No years or months: they have no fixed length.
_DURATION = (
    r"[+-]?(P(?=.)(\d+W)?(\d+(\.\d{1,5})?D)?"
    rf"(T(?=.)(\d+(\.\d{{1,6}})?H)?(\d+(\.\d{{1,6}})?M)?(\d+{_FRACTION}S)?)?"
    rf"|\d\d:\d\d:\d\d{_FRACTION})"
)


def _spelled(pattern: str, expected: str, read: Callable[[str], object] = str) -> Check:
    matches = re.compile(pattern, re.ASCII | re.S).fullmatch
    fault = Fault("format", f"must be {expected}")

    def check(value: Any) -> Fault | None:
        if not isinstance(value, str):
            return None
        try:
            return None if matches(value) and read(value.upper()) is not False else fault
        except ValueError:
            return fault

    return check


def _is_finite(text: str) -> bool:
    number = complex(text)
    return math.isfinite(number.real) and math.isfinite(number.imag)


# By pydantic-core type: the strings that mean one such value, and only that.
SPELLINGS: dict[str, Check] = {
    "datetime": _spelled(f"{_DATE}[Tt ]{_TIME}", ASSERTED["date-time"], datetime.fromisoformat),
    "date": _spelled(_DATE, ASSERTED["date"], date.fromisoformat),
    "time": _spelled(_TIME, ASSERTED["time"], time.fromisoformat),
    "timedelta": _spelled(_DURATION, 'a duration such as "P2DT3H", without months or years'),
    "decimal": _spelled(f"[+-]?{_UNSIGNED}", 'a decimal number such as "12.50"'),
    "fraction": _spelled(rf"[+-]?(\d+/0*[1-9]\d*|{_UNSIGNED})", 'a fraction such as "3/4"'),
    "complex": _spelled(r"[-+\d.eEjJ()]+", 'a finite complex number such as "1+2j"', _is_finite),
    "int": _spelled(r"0|-?[1-9]\d*", "an integer without leading zeros"),
    "float": _spelled(f"-?{_UNSIGNED}", "a finite number", _is_finite),
    "bool": _spelled("true|false", '"true" or "false"'),
}
PATH = _spelled(".+", "a path that is not empty")


def fits_a_float(value: Any) -> Fault | None:
    if type(value) is int and (value.bit_length() > 1023 or float(value) != value):
        return Fault("precision", "has more digits than a floating-point number keeps")
    return None


def is_exact_in_binary(value: Any) -> Fault | None:
    """A Fraction made of the float 0.1 is not one tenth."""
    if type(value) is float and Fraction(value) != Fraction(repr(value)):
        return Fault("precision", 'must be a string, such as "0.1" or "1/10"')
    return None


def distinct_keys(core_type: str) -> Check:
    """Keys such as "1" and "1.0" would become one, and an entry would be lost."""
    read = SchemaValidator({"type": core_type}).validate_python

    def check(value: Any) -> Fault | None:
        seen = set()
        for key in value if isinstance(value, dict) else ():
            try:
                typed = read(key)
            except ValueError:
                continue  # Reported by the check of its spelling.
            if typed in seen:
                return Fault("repeated_key", "means the same as an earlier key", key)
            seen.add(typed)
        return None

    return check


def one_name(names: Sequence[str], required: bool) -> Check:
    """A field with several names is sent under one of them."""

    def check(value: Any) -> Fault | None:
        if not isinstance(value, dict):
            return None
        sent = [name for name in names if name in value]
        if len(sent) > 1:
            return Fault("repeated_key", f"send only one of {listing(sent)}", sent[1])
        return Fault("required", "is required; add it", names[0]) if required and not sent else None

    return check
