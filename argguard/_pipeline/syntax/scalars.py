"""Values without quotes: numbers, constants, and a bare member of the target's enum."""

import json
import re

from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.syntax.scan import INVISIBLE, Scan

_MAX_DIGITS = 4300  # The parser's limit, and Python's.
_PLAIN_NUMBER = re.compile(
    r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]++)?(?=[}\]]|,[^0-9]|\r?\n\s*+[}\]\"])"
)
_NUMBER = re.compile(
    r"([-+]?)(?=\.?[0-9])([0-9][0-9_]*+)?(\.(?!\.)[0-9]*+)?([eE][-+]?[0-9]++)?",
)
_GROUPED_IN_THREES = re.compile(r"[0-9]{1,3}(?:_[0-9]{3})++")
_AFTER_NUMBER = re.compile(
    r"(?P<expression>\s*+(?:[-+^×÷]|\*|/(?![/*])|%\s*+[\d(]))"
    r"|(?P<placeholder>\.\.|…)"
    r"|(?P<digit_groups>[.']\d|,0\d|[ \xa0\u202f]\d)"
    r"|(?P<number_suffix>[\w%°$€£]|[ ]++(?:%|[^\W\d]\w*+(?!\s*+[:=])))"
)
_COMMA_IN_NUMBER = re.compile(r"[,，]\d++(?!\s*+:)")
_WORD = re.compile(r"[-+]?[^\W\d]\w*+")
_UP_TO_DELIMITER = re.compile(
    rf"[^,，}}\]\r\n]{{1,200}}?(?=[\s{INVISIBLE}]*+(?:[,，}}\]\r\n]|\\[nrt]|//|/\*|#\s|\Z))"
)
_PLACEHOLDER = re.compile(r"\.\.|…|\?|<[^\s/|]|\$\{|_{2,}")
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_PYTHON_SPELLINGS = ("True", "False", "None", "TRUE", "FALSE", "NULL", "Null")
_NOT_FINITE = ("nan", "inf", "infinity")


def read_scalar(scan: Scan, start: int, shape: Shape) -> tuple[str, int]:
    text = scan.text
    if plain := _PLAIN_NUMBER.match(text, start):
        return plain[0], plain.end()
    word = _WORD.match(text, start)
    if word and (word[0] in ("true", "false", "null") or word[0] in _PYTHON_SPELLINGS):
        if not word[0].islower():
            scan.note("python_literal", start)
        return _CONSTANTS[word[0].lower()], word.end()
    bare = _UP_TO_DELIMITER.match(text, start) if shape.words else None
    if bare and bare[0] in shape.words and not _NUMBER.fullmatch(bare[0]):
        scan.note("bare_enum", start)
        return json.dumps(bare[0], ensure_ascii=False), bare.end()
    if number := _NUMBER.match(text, start):
        return _read_number(scan, number), number.end()
    raise scan.unexpected(_why_no_value(scan, start, word), start)


def _why_no_value(scan: Scan, start: int, word: re.Match[str] | None) -> str:
    if _PLACEHOLDER.match(scan.text, start):
        return "placeholder"
    if word is None:
        return "cut_off" if scan.text[start : start + 2] in ("-", "+", ".") else "expected_value"
    if word[0].lstrip("+-").lower() in _NOT_FINITE:
        return "not_finite"
    return "cut_off" if scan.frames and word.end() == len(scan.text) else "bare_word"


def _read_number(scan: Scan, number: re.Match[str]) -> str:
    sign, whole, fraction, exponent = number.groups("")
    start, end = number.span()
    if scan.frames and scan.text[end : end + 3] in ("e", "E", "e-", "E-", "e+", "E+"):
        raise scan.refuse("cut_off", end)
    if (after := _AFTER_NUMBER.match(scan.text, end)) and not scan.ends_at(end):
        raise scan.refuse(str(after.lastgroup), start)
    in_object = bool(scan.frames) and scan.frames[-1].closer == "}"
    if ("_" in whole and not _GROUPED_IN_THREES.fullmatch(whole)) or (
        in_object and _COMMA_IN_NUMBER.match(scan.text, end)
    ):
        raise scan.refuse("digit_groups", start)
    if len(whole) > 1 and whole[0] == "0":
        raise scan.refuse("leading_zero", start)
    whole = whole.replace("_", "") or "0"
    if len(sign + whole) > _MAX_DIGITS:
        raise scan.refuse("long_number", start)
    strict = sign.strip("+") + whole + (".0" if fraction == "." else fraction) + exponent
    if strict != number[0]:
        scan.note("number_format", start)
    return strict
