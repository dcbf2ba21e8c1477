"""The strict parse, and one pass over its result for what the parser lets through."""

import json
from typing import Any

from jiter import from_json

from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.errors.wording import pointer
from argguard._pipeline.values import descendants

# What `survey` may find. Each is rare, and calls for a closer look at the text.
WHOLE_FLOAT = 1  # It may stand where an integer is wanted.
EXTREME_FLOAT = 2  # Zero or infinite: it may have been rounded to that.
_NEVER_DOUBTFUL = frozenset({str, int, bool, type(None)})


def parse_strictly(encoded: bytes) -> Any:
    """Raises ValueError for anything but RFC 8259 text without repeated keys."""
    return from_json(encoded, allow_inf_nan=False, catch_duplicate_keys=True)


def is_strict_json(text: str) -> bool:
    try:
        json.dumps(parse_strictly(text.encode()), allow_nan=False)
    except ValueError:
        return False
    return True


def survey(data: Any, max_depth: int) -> int:
    """Refuse deep nesting, and say what else was seen. This loop is on every input's path."""
    found = 0
    depth = 1 if type(data) is dict else 0
    level = data.values() if depth else (data,)
    while True:
        below: list[Any] | None = None
        for value in level:
            if type(value) in _NEVER_DOUBTFUL:
                continue
            if type(value) is float:
                if not value % 1.0 > 0.0:  # The remainder of infinity is NaN.
                    found |= WHOLE_FLOAT if value and value - value == 0 else EXTREME_FLOAT
            else:
                if below is None:
                    below = []
                below += value.values() if type(value) is dict else value
        if below is None:
            return found
        level = below
        depth += 1
        if depth > max_depth:
            raise too_deep(max_depth)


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
    """Whether some key is no string. `json.dumps` would silently make it one."""
    level = [data]
    while level:
        maps = [value for value in level if isinstance(value, dict)]
        if not all(isinstance(key, str) for value in maps for key in value):
            return True
        level = [item for value in level if isinstance(value, list | tuple) for item in value]
        level += [member for value in maps for member in value.values()]
    return False


def size_of(raw: str | bytes) -> int:
    return len(raw.encode(errors="replace") if isinstance(raw, str) else raw)


def first_backslash(raw: str | bytes) -> int:
    return raw.find("\\") if isinstance(raw, str) else raw.find(b"\\")


def too_deep(max_depth: int) -> GuardError:
    return GuardError("limit", f"The value is nested more than {max_depth} deep. Flatten it.")


def too_large(max_bytes: int) -> GuardError:
    return GuardError("limit", f"The text is longer than {max_bytes} bytes. Send less at a time.")
