"""What comes in, as text within the size limit, and the strict parse of that text."""

import json
from typing import Any, NoReturn

from jiter import from_json

from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.errors.wording import pointer
from argguard._pipeline.options import Limits
from argguard._pipeline.result import Parsed
from argguard._pipeline.values import descendants

_FIRST_CHARACTERS = '{["-0123456789tfn \t\r\n'
_MAY_START_JSON = frozenset([*_FIRST_CHARACTERS, *_FIRST_CHARACTERS.encode()])
_MOST_BYTES_A_CHARACTER = 4


def as_text(raw: Any, limits: Limits) -> str | bytes:
    """`raw` as text or bytes. Data that an SDK has decoded is encoded again, to get every check.

    Raises GuardError for what is too large, and for what is not JSON data.
    """
    text: str | bytes
    if type(raw) is str or type(raw) is bytes:
        text = raw
    elif isinstance(raw, str):
        text = str.__str__(raw)  # A subclass, such as a StrEnum, may override `encode`.
    elif isinstance(raw, bytes | bytearray | memoryview):
        text = bytes(raw)
    else:
        text = _dumps(raw, limits.max_depth)
    may_be_too_large = len(text) * _MOST_BYTES_A_CHARACTER > limits.max_bytes
    if may_be_too_large and _is_larger(text, limits.max_bytes):
        raise too_large(limits.max_bytes)
    return text


def parse_if_strict(raw: str | bytes) -> Parsed | None:
    """The value, if all of `raw` is strict JSON."""
    # The parser takes longer to fail than to read a short reply, so it gets only what may be JSON.
    if not raw or raw[0] not in _MAY_START_JSON:
        return None
    try:
        encoded = raw.encode() if isinstance(raw, str) else raw
        return Parsed(encoded, parse_strictly(encoded), ())
    except ValueError:
        return None


def parse_strictly(encoded: bytes) -> Any:
    """Raises ValueError for anything but RFC 8259 text without repeated keys."""
    return from_json(encoded, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys")


def is_strict_json(text: str) -> bool:
    try:
        json.dumps(parse_strictly(text.encode()), allow_nan=False)
    except ValueError:
        return False
    return True


def too_deep(max_depth: int) -> GuardError:
    return GuardError("limit", f"The value is nested more than {max_depth} deep. Flatten it.")


def too_large(max_bytes: int) -> GuardError:
    return GuardError("limit", f"The text is longer than {max_bytes} bytes. Send less at a time.")


def _is_larger(text: str | bytes, max_bytes: int) -> bool:
    if len(text) > max_bytes:
        return True
    return isinstance(text, str) and len(text.encode(errors="replace")) > max_bytes


def _dumps(data: Any, max_depth: int) -> str:
    try:
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    except (RecursionError, ValueError):  # It holds itself, or an integer of thousands of digits.
        raise GuardError("limit", "The value is too large or too deeply nested.") from None
    except TypeError:
        _refuse_as_not_json(data, max_depth)
    if _has_other_keys(data):
        _refuse_as_not_json(data, max_depth)
    return text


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


def _refuse_as_not_json(data: Any, max_depth: int) -> NoReturn:
    place = ""
    for path, value in descendants(data):
        if len(path) > max_depth:
            raise too_deep(max_depth)
        if not _is_json_by_itself(value):
            place = pointer(path)
            break
    problem = Problem(place, "type", "must be JSON data, with strings as keys")
    raise GuardError("invalid", "The value is not JSON data.", [problem])


def _is_json_by_itself(value: Any) -> bool:
    """Whether JSON can hold `value`, whatever is inside it."""
    if isinstance(value, dict):
        return all(isinstance(key, str) for key in value)
    return isinstance(value, list | tuple | str | int | float | None)
