"""Values without quotes: numbers, constants, and a bare member of the target's enum."""

import re

from argguard._pipeline.repair.state import INVISIBLE, Scan, quoted
from argguard._pipeline.schema.shape import Shape

_MAX_DIGITS = 4300  # This is the parser's limit, and Python's.
# A number as Python or JavaScript may write it: `+1`, `.5`, `1.`, `1_000`, `1e3`.
_NUMBER = re.compile(r"([-+]?)(?=\.?[0-9])([0-9][0-9_]*+)?(\.(?!\.)[0-9]*+)?([eE][-+]?[0-9]++)?")
_UNFINISHED_EXPONENTS = ("e", "E", "e-", "E-", "e+", "E+")
# `3_400_000`, but not the date `2024_01_15`.
_GROUPED_IN_THREES = re.compile(r"[0-9]{1,3}(?:_[0-9]{3})++")
# What shows that a number goes on: `10*5`, `1..9`, `1 500`, `5 kg`. Each group is named after the
# rule that refuses it.
_AFTER_NUMBER = re.compile(
    r"(?P<expression>\s*+(?:[-+^×÷]|\*|/(?![/*])|%\s*+[\d(]))"
    r"|(?P<placeholder>\.\.|…)"
    r"|(?P<digit_groups>[.']\d|,0\d|[ \xa0\u202f]\d)"
    r"|(?P<number_suffix>[\w%°$€£]|[ ]++(?:%|[^\W\d]\w*+(?!\s*+[:=])))"
)
# The `,500` of `{"n": 1,500}`, but not the `,3` of `{1: 2,3: 4}`, which is a key.
_COMMA_IN_NUMBER = re.compile(r"[,，]\d++(?!\s*+:)")
# `true`, `name` or `-Infinity`.
_WORD = re.compile(r"[-+]?[^\W\d]\w*+")
# The `light year` of `{"unit": light year }`.
_UP_TO_DELIMITER = re.compile(
    rf"[^,，}}\]\r\n]{{1,200}}?(?=[\s{INVISIBLE}]*+(?:[,，}}\]\r\n]|\\[nrt]|//|/\*|#\s|\Z))"
)
# What stands for a value that was left out: `...`, `?`, `<name>`, `${name}`, `___`.
_PLACEHOLDER = re.compile(r"\.\.|…|\?|<[^\s/|]|\$\{|_{2,}")
_JSON_CONSTANTS = ("true", "false", "null")
_OTHER_CONSTANTS = {
    "True": "true",
    "TRUE": "true",
    "False": "false",
    "FALSE": "false",
    "None": "null",
    "Null": "null",
    "NULL": "null",
}
_NOT_FINITE = ("nan", "inf", "infinity")


def read_scalar(scan: Scan, start: int, shape: Shape) -> tuple[str, int]:
    """The value at `start` as JSON text, and the offset after it."""
    found = _WORD.match(scan.text, start)
    word = found[0] if found else ""
    if word in _JSON_CONSTANTS:
        return word, start + len(word)
    if word in _OTHER_CONSTANTS:
        scan.note("python_literal", start)
        return _OTHER_CONSTANTS[word], start + len(word)
    if choice := _enum_word_at(scan.text, start, shape):
        scan.note("bare_enum", start)
        return quoted(choice), start + len(choice)
    if number := _NUMBER.match(scan.text, start):
        _refuse_unless_whole(scan, number)
        return _as_json_number(scan, number), number.end()
    raise scan.unexpected(_why_no_value(scan, start, word), start)


def _enum_word_at(text: str, start: int, shape: Shape) -> str | None:
    """The member of the target's enum that stands here without quotes, unless it is a number."""
    if not shape.words:
        return None
    bare = _UP_TO_DELIMITER.match(text, start)
    if bare is None or bare[0] not in shape.words or _NUMBER.fullmatch(bare[0]):
        return None
    return bare[0]


def _why_no_value(scan: Scan, start: int, word: str) -> str:
    """The rule that refuses what stands at `start`. `word` is the word there, if any."""
    if _PLACEHOLDER.match(scan.text, start):
        return "placeholder"
    if not word:
        text_ends_in_sign = scan.text[start : start + 2] in ("-", "+", ".")
        return "cut_off" if text_ends_in_sign else "expected_value"
    if word.lstrip("+-").lower() in _NOT_FINITE:
        return "not_finite"
    text_ends_in_word = start + len(word) == len(scan.text)
    if scan.containers and text_ends_in_word:
        return "cut_off"
    return "bare_word"


def _refuse_unless_whole(scan: Scan, number: re.Match[str]) -> None:
    """Refuse a number that is only the start of what the model wrote."""
    start, end = number.span()
    if scan.containers and scan.text[end : end + 3] in _UNFINISHED_EXPONENTS:
        raise scan.refuse("cut_off", end)
    more = _AFTER_NUMBER.match(scan.text, end)
    if more and not scan.ends_at(end):
        raise scan.refuse(str(more.lastgroup), start)
    if scan.in_object and _COMMA_IN_NUMBER.match(scan.text, end):
        raise scan.refuse("digit_groups", start)


def _as_json_number(scan: Scan, number: re.Match[str]) -> str:
    sign, digits, fraction, exponent = number.groups("")
    start = number.start()
    if "_" in digits and not _GROUPED_IN_THREES.fullmatch(digits):
        raise scan.refuse("digit_groups", start)
    if len(digits) > 1 and digits[0] == "0":
        raise scan.refuse("leading_zero", start)
    digits = digits.replace("_", "") or "0"
    if len(sign + digits) > _MAX_DIGITS:
        raise scan.refuse("long_number", start)
    if fraction == ".":
        fraction = ".0"
    strict = sign.strip("+") + digits + fraction + exponent
    if strict != number[0]:
        scan.note("number_format", start)
    return strict
