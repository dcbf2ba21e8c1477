"""Small tools for the JSON that servers send, whose shape cannot be trusted."""

import json
from collections.abc import Mapping
from typing import Any

import jiter

Json = dict[str, Any]

# What reading a payload raises when it does not have the shape of its API.
WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)
_SHORT_PIECE = 1024


def plain(payload: Any) -> Any:
    """An SDK's object as the dict that was on the wire."""
    if isinstance(payload, dict):
        return payload
    if hasattr(payload, "model_dump"):
        return payload.model_dump(by_alias=True, exclude_none=True, warnings=False)
    return dict(payload) if isinstance(payload, Mapping) else payload


def json_object(content: bytes) -> Json | None:
    """The object that `content` is, read as leniently as any client would read it, or None."""
    try:
        data = jiter.from_json(content)
    except ValueError:
        try:
            data = json.loads(text_of_body(content))
        except (ValueError, RecursionError):
            return None
    return data if isinstance(data, dict) else None


def text_of_body(content: bytes) -> str:
    """Half a UTF-8 character becomes a lone surrogate, which is refused only inside a value."""
    return content.decode(json.detect_encoding(content), "surrogateescape")


def strict_object(text: str) -> Json | None:
    """The object that `text` is in strict JSON, or None."""
    try:
        data = jiter.from_json(text.encode(), allow_inf_nan=False)
    except ValueError:
        return None
    return data if isinstance(data, dict) else None


def says_the_same(first: str, second: str) -> bool:
    """Whether two texts are equal, or are the same object with other blanks."""
    if first == second:
        return True
    data = strict_object(first)
    # Their reprs are compared, because True == 1.
    return data is not None and repr(data) == repr(strict_object(second))


def compact(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=str)


def as_text(content: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return content if isinstance(content, str) else compact(content)


def joined(fragments: list[str], errors: str = "surrogatepass") -> str:
    """Join fragments, and with them any surrogate pair that a server split between two."""
    text = "".join(fragments)
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", errors)


def add_piece(pieces: list[str], piece: str) -> None:
    """Add to a text that is kept in pieces. A list of single tokens takes 20 times their size."""
    if pieces and len(pieces[-1]) < _SHORT_PIECE:
        pieces[-1] += piece
    else:
        pieces.append(piece)


def string(value: Any) -> str:
    """`value`, with "" for None. Raises TypeError for anything but text."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise TypeError(f"expected text, got {type(value).__name__}")
    return value


def member(holder: Any, *keys: str) -> Json:
    """The object that `keys` lead to, or an empty one."""
    for key in keys:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder if isinstance(holder, dict) else {}


def objects(value: Any) -> list[Json]:
    """The objects, an SDK's included, in what should be a list of them."""
    if not isinstance(value, list | tuple):
        return []
    return [item for item in map(plain, value) if isinstance(item, dict)]


def without(holder: Json, *keys: str) -> Json:
    return {key: value for key, value in holder.items() if key not in keys}


def whole_number(*values: Any) -> int | None:
    """The first of `values` that is an integer above zero."""
    for value in values:
        if type(value) is int and value > 0:
            return value
    return None


def tokens(usage: Json, *keys: str) -> int:
    return sum(int(usage.get(key) or 0) for key in keys)


def summed(usage: Any, spent: Any) -> Any:
    """Add two usage objects, count by count."""
    if isinstance(usage, dict) and isinstance(spent, dict):
        return {key: summed(usage.get(key), spent.get(key)) for key in usage | spent}
    if type(usage) in (int, float) and type(spent) in (int, float):
        return usage + spent
    return spent if usage is None else usage
