"""Building a target that has unions.

The schema has shown that some branch takes the data as it is. But pydantic may prefer another, by
converting: `datetime | str` makes 1970 of "2024". So the result is compared with the data.
"""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from argguard._pipeline.errors import Problem, refusal_of
from argguard._pipeline.python.exactness import PATH, SPELLINGS, fits_a_float
from argguard._pipeline.schema.nodes import subschemas
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.schema.validator import Check, Validator
from argguard._pipeline.values import Path, children
from argguard._pipeline.wording import pointer

_RESHAPING = {"function-before", "function-wrap", "function-plain"}
_CODE = re.compile(r"\+|0\d")  # "007" and "+4712" are more than numbers.
_FROM_TEXT: dict[type, Check] = {
    **{
        kind: SPELLINGS[kind.__name__.lower()]
        for kind in (datetime, date, time, timedelta, Decimal)
    },
    complex: SPELLINGS["complex"],
    PurePath: PATH,
}


class UnionBuilder:
    def __init__(self, adapter: TypeAdapter[Any], validator: Validator, traits: set[str]) -> None:
        self._adapter = adapter
        self._shape = validator.shape
        # As strict as the user's own configuration and validators allow.
        reshapes = bool(traits & _RESHAPING)
        self._strict = not reshapes and "lax" not in traits
        allows_extra = any(
            "properties" in node and node.get("additionalProperties") is not False
            for _, node in subschemas(validator.schema)
        )
        self._extra: Any = None if reshapes or allows_extra else "forbid"
        self._converts_on_purpose = bool(traits & {"lax", "declared-input"})

    def __call__(self, data: Any, context: Any = None) -> Any:
        """JSON mode ranks branches by their JSON spelling; Python mode prefers the plain type."""
        core = self._adapter.validator
        value = core.validate_json(
            to_json(data), strict=self._strict, extra=self._extra, context=context
        )
        if self._converts_on_purpose or self._first_change(data, value) is None:
            return value
        value = core.validate_python(data, strict=False, extra=self._extra, context=context)
        if (path := self._first_change(data, value)) is None:
            return value
        message = "could be taken as two different values by the allowed types; send another form"
        raise refusal_of([Problem(pointer(path), "anyOf", message)], 1)

    def _first_change(self, data: Any, value: Any) -> Path | None:
        plain = self._adapter.dump_python(value, by_alias=True, exclude_unset=True, warnings=False)
        return next(_changes(data, plain, self._shape, ()), None)


def _changes(sent: Any, built: Any, shape: Shape, path: Path) -> Iterator[Path]:
    if isinstance(sent, dict) and isinstance(built, dict):
        for key in sent.keys() & built.keys():
            yield from _changes(sent[key], built[key], shape.child(key), (*path, key))
    elif isinstance(sent, list) and isinstance(built, list | tuple):
        for (index, item), other in zip(children(sent), built, strict=False):
            yield from _changes(item, other, shape.child(index), (*path, index))
    elif len(shape.branches) > 1 and _differs(sent, built):  # Elsewhere a user's validator did it.
        yield path


def _differs(sent: Any, built: Any) -> bool:
    if isinstance(sent, list):
        return isinstance(built, set | frozenset) and len(built) < len(sent)
    if isinstance(sent, str):
        if isinstance(built, Decimal) and _CODE.match(sent):
            return True
        check = next((c for kind, c in _FROM_TEXT.items() if isinstance(built, kind)), None)
        return check(sent) is not None if check else type(built) in (int, float, bool)
    if not isinstance(sent, int | float) or not isinstance(built, int | float | date | timedelta):
        return False
    if isinstance(built, date | timedelta) or isinstance(sent, bool) != isinstance(built, bool):
        return True
    return isinstance(built, float) and fits_a_float(sent) is not None
