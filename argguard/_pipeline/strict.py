"""The strict parse, and one pass over its result for what the parser lets through."""

import json
import re
from typing import Any

from jiter import from_json

from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.values import descendants
from argguard._pipeline.wording import pointer

# What `survey` may find. Each is rare, and calls for a closer look at the text.
WHOLE_FLOAT = 1  # It may stand where an integer is wanted.
EXTREME_FLOAT = 2  # Zero or infinite: it may have been rounded to that.
SUSPECT_ESCAPE = 4

# \b or \f before a letter, or \b beside a group or class of a regular expression.
_WORD_AT_CONTROL = re.compile(r"[\b\f][A-Za-z]|[\b](?:[(\[]|\\[dw])|[)\]+][\b]")
_ESCAPE_IN_PATH = re.compile(
    r"(?![QA]:\n[A-Z])"  # A question or an answer, not a drive.
    r'[A-Za-z]:(?:[\b\f\n\r\t][^:*?"<>|]*+|\\[^:*?"<>|\n\r\t]*+[\n\r\t][a-z][^:*?"<>| ]*+)'
    r"|(?:%\w++%|\\[\w.-]{3,}+)(?:[\n\r\t][a-z][\w.-]*+)++|\.\.?(?:[\n\r\t][a-z][\w-]*+)++\.\w{1,5}"
)
# What is left of a LaTeX command or a common folder once its first letter is read as an escape.
_REST_AFTER_TAB = re.compile(
    r"\t(?:(?:imes|heta|riangle)\b|(?:ext(?:bf|it|rm|tt)?|ilde|frac)\{|anh?\(|au[$_^]"
    r"|(?<=[\w)}] \t)o [\w\\]|(?<=\$\t)(?:anh?|au|o)\b"
    r"|(?<=\b[A-Za-z]:\t)(?:emp|mp|ests?|ools)\b)"
)
_REST_AFTER_LINE_END = re.compile(
    r"[\r\n](?:(?<=\r)(?:ho|ight|ightarrow|angle|ceil|floor|ef)|(?<=\n)(?:abla|otin)"
    r"|(?<= \n)eq(?= )|(?<=\b[A-Za-z]:\n)(?:ew|otes)|(?<=\b[A-Za-z]:\r)[a-z]++)(?![a-z])"
)
_SHORT = 260  # Long texts have many line ends, and searching them would slow every clean input.


def parse_strictly(encoded: bytes) -> Any:
    """Raises ValueError for anything but RFC 8259 text without repeated keys."""
    return from_json(encoded, allow_inf_nan=False, catch_duplicate_keys=True)


def is_strict_json(text: str) -> bool:
    try:
        json.dumps(parse_strictly(text.encode()), allow_nan=False)
    except ValueError:
        return False
    return True


def survey(data: Any, max_depth: int, has_escapes: bool) -> int:
    """Refuse deep nesting, and say what else was seen. This loop is on every input's path."""
    found = 0
    depth = 1 if type(data) is dict else 0
    level = data.values() if depth else (data,)
    while True:
        below = None
        for value in level:
            kind = type(value)
            if kind is str:
                if has_escapes and has_suspect_escape(value):
                    found |= SUSPECT_ESCAPE
            elif kind is float:
                if not value % 1 > 0:  # The remainder of infinity is NaN.
                    found |= WHOLE_FLOAT if value and value - value == 0 else EXTREME_FLOAT
            elif kind is dict or kind is list:
                if below is None:
                    below = []
                below += value.values() if kind is dict else value
        if below is None:
            return found
        level = below
        depth += 1
        if depth > max_depth:
            raise too_deep(max_depth)


def has_suspect_escape(text: str) -> bool:
    r"""Whether `text` looks like the decoding of `\frac`, `\bfox`, `\times` or `C:\temp`."""
    return bool(
        (("\b" in text or "\f" in text) and _WORD_AT_CONTROL.search(text))
        or ("\t" in text and _REST_AFTER_TAB.search(text))
        or ((text[1:2] == ":" or text[:1] in ".%\\") and _ESCAPE_IN_PATH.fullmatch(text))
        or (
            len(text) <= _SHORT
            and ("\r" in text or "\nabla" in text or "\not" in text or "\ne" in text)
            and _REST_AFTER_LINE_END.search(text)
        )
    )


def encode_decoded(data: Any, max_depth: int) -> str:
    """Data that an SDK has decoded, as text again, to get the checks that text gets."""
    try:
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=_not_json)
    except (RecursionError, ValueError):  # A cycle, or an integer of thousands of digits.
        raise GuardError("limit", "The value is too large or too deeply nested.") from None
    except TypeError:
        text = ""
    if not text or _has_other_keys(data):
        for path, value in descendants(data):
            if len(path) > max_depth:
                raise too_deep(max_depth)
            if not isinstance(value, dict | list | tuple | str | int | float | None) or (
                isinstance(value, dict) and not all(isinstance(key, str) for key in value)
            ):
                problem = Problem(pointer(path), "type", "must be JSON data, with strings as keys")
                raise GuardError("invalid", "The value is not JSON data.", [problem])
    return text


def _not_json(value: object) -> Any:
    raise TypeError


def _has_other_keys(data: Any) -> bool:
    """`json.dumps` would spell such keys as strings without a word."""
    level = [data]
    while level:
        maps = [value for value in level if isinstance(value, dict)]
        if not all(isinstance(key, str) for value in maps for key in value):
            return True
        level = [item for value in level if isinstance(value, list | tuple) for item in value]
        level += [member for value in maps for member in value.values()]
    return False


def too_deep(max_depth: int) -> GuardError:
    return GuardError("limit", f"The value is nested more than {max_depth} deep. Flatten it.")


def too_large(max_bytes: int) -> GuardError:
    return GuardError("limit", f"The text is longer than {max_bytes} bytes. Send less at a time.")
