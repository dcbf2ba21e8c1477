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
    """A `key` function's result as JSON data that is the same in every process."""
    return _in_one_order(json_data(key), _ANYTHING.dump_python(key))


def _in_one_order(data: Any, part: Any) -> Any:
    """`data` is `part` as JSON, where a set has become a list and a secret is masked."""
    if isinstance(part, Secret | SecretStr | SecretBytes):
        raise TypeError("the key holds a secret, and all secrets are written alike: unwrap it")
    if isinstance(part, set | frozenset) and isinstance(data, list):
        # A set of numbers has one order in every process, and stored keys hold that order.
        if all(isinstance(member, int | float) for member in part):
            return data
        return sorted(map(key_data, part), key=_encode)
    if isinstance(part, dict) and isinstance(data, dict) and len(part) == len(data):
        return dict(zip(data, map(_in_one_order, data.values(), part.values()), strict=True))
    if isinstance(part, list | tuple) and isinstance(data, list) and len(part) == len(data):
        return list(map(_in_one_order, data, part))
    return data


def copied(data: Any) -> Any:
    """A copy of JSON data that shares no container with it."""
    if isinstance(data, dict):
        return {key: copied(value) for key, value in data.items()}
    if isinstance(data, list):
        return [copied(item) for item in data]
    return data
