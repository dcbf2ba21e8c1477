"""Turning what a tool or its key function returned into JSON."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import Secret, SecretBytes, SecretStr, TypeAdapter
from pydantic_core import to_jsonable_python

_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)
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
    return json.loads(text)


def key_data(key: Any) -> Any:
    """A `key` function's result as JSON data. Raises for what has no one true spelling."""
    data = json_data(key)
    _check_key_part(_ANYTHING.dump_python(key))
    return data


def _check_key_part(part: Any) -> None:
    if isinstance(part, set | frozenset):
        raise TypeError("the key holds a set, whose order differs between processes: sort it")
    if isinstance(part, Secret | SecretStr | SecretBytes):
        raise TypeError("the key holds a secret, and all secrets are written alike: unwrap it")
    if isinstance(part, dict | list | tuple):
        for member in part.values() if isinstance(part, dict) else part:
            _check_key_part(member)


def copied(data: Any) -> Any:
    """A copy of JSON data that shares no container with it."""
    if isinstance(data, dict):
        return {key: copied(value) for key, value in data.items()}
    if isinstance(data, list):
        return [copied(item) for item in data]
    return data
