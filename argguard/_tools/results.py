"""Turning what a tool returned into JSON."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json, to_jsonable_python

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class ResultTooLarge(ValueError):
    pass


def json_data(value: Any, max_bytes: float = float("inf")) -> Any:
    """A copy of `value` as strict JSON data. Raises for what JSON cannot hold, such as NaN."""
    if isinstance(value, Iterator):  # It may never end.
        raise TypeError("the result is an iterator: return a list")
    text = _encode(to_jsonable_python(value, inf_nan_mode="constants"))
    if (size := len(text.encode())) > max_bytes:
        raise ResultTooLarge(f"The result is {size} bytes, over the limit of {max_bytes}.")
    # As data, the keys 1 and "1" have silently become one. As text, both are still there.
    if "{" in text:
        json.loads(to_json(value), object_pairs_hook=_refuse_repeated_keys)
    return json.loads(text)


def _refuse_repeated_keys(members: list[tuple[str, Any]]) -> None:
    if len(dict(members)) < len(members):
        raise ValueError('two keys of one dict are written alike in JSON, as 1 and "1" are')
