"""Finding a call among the records that were stored in ledger format 1.

Such a record cannot be moved to its present key, which may depend on a context that was never
stored. So it stays where it is, and a call also looks under each key that format 1 may have given
it. Nothing here may change: users' ledgers hold these keys.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain, islice, permutations
from typing import Any

from pydantic import TypeAdapter

from argguard._calls.declarations import Declaration
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import canonical, children
from argguard._tools.results import json_data

_MOST_ORDERS = 5040  # All the orders of a set of seven.
_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(?:\.\d{1,100})?", re.ASCII)  # As in "-5.50".


def spelled_arguments(arguments: dict[str, Any], declaration: Declaration) -> str:
    """The arguments as format 1 spelled them in its keys and fingerprints."""
    speller = _Speller(has_decimals=declaration.pipeline.has_decimals)
    return canonical(speller.spell(arguments, declaration.shown_shape))


def spelled_keys(key: Any) -> Iterator[Any]:
    """What format 1 may have made of a `key` function's result, the likeliest first.

    It wrote a set in the order of the process that ran, and later in the order of its text.
    """
    data, parts = json_data(key), _ANYTHING.dump_python(key)
    every_order = islice(_every_order(data, parts), _MOST_ORDERS)
    return chain([_in_text_order(data, parts)], every_order)


def _in_text_order(data: Any, part: Any) -> Any:
    """`data` is `part` as JSON, in which a set has become a list."""
    if isinstance(part, set | frozenset):
        if all(isinstance(member, int | float) for member in part):
            return data
        members = (_in_text_order(json_data(member), member) for member in part)
        return sorted(members, key=lambda member: json.dumps(member, ensure_ascii=False))
    return _with_members(data, [_in_text_order(*pair) for pair in _members(data, part)])


def _every_order(data: Any, part: Any) -> Iterator[Any]:
    for members in _combinations(_members(data, part)):
        if isinstance(part, set | frozenset):
            yield from map(list, permutations(members))
        else:
            yield _with_members(data, members)


def _combinations(pairs: list[tuple[Any, Any]]) -> list[list[Any]]:
    """The members, with each in each of its orders."""
    found: list[list[Any]] = [[]]
    for data, part in pairs:
        orders = list(islice(_every_order(data, part), _MOST_ORDERS // len(found)))
        found = [[*earlier, order] for earlier in found for order in orders]
    return found


def _members(data: Any, part: Any) -> list[tuple[Any, Any]]:
    """Each member of a container as JSON, and as it was."""
    if isinstance(part, set | frozenset):
        return [(json_data(member), member) for member in part]
    pairs = zip(children(data), children(part), strict=False)
    return [(as_json, as_it_was) for (_, as_json), (_, as_it_was) in pairs]


def _with_members(data: Any, members: list[Any]) -> Any:
    if not members:
        return data
    return dict(zip(data, members, strict=False)) if isinstance(data, dict) else members


class _Speller:
    """Removes the differences that a tool's schema shows to mean nothing."""

    def __init__(self, *, has_decimals: bool) -> None:
        self._has_decimals = has_decimals

    def spell(self, value: Any, shape: Shape, entered: tuple[int, ...] = ()) -> Any:
        """`entered` has the defaults that are being spelled: a recursive one may hold itself."""
        if isinstance(value, dict):
            shape = shape.meant_by(value)
            members = {k: self.spell(v, shape.child(k), entered) for k, v in value.items()}
            return {k: v for k, v in members.items() if not self._is_default(k, v, shape, entered)}
        if isinstance(value, list):
            items = [self.spell(v, shape.child(i), entered) for i, v in enumerate(value)]
            return sorted(items, key=canonical) if _is_set(shape) else items
        if isinstance(value, str):
            return self._spell_text(value, shape)
        return value

    def _spell_text(self, text: str, shape: Shape) -> Any:
        may_be_decimal = self._has_decimals and "number" in shape.types
        if may_be_decimal and _PLAIN_NUMBER.fullmatch(text):
            number = float(text) if "." in text else int(text)
            return number if Decimal(repr(number)) == Decimal(text) else text
        if "date-time" in shape.values_of("format"):
            with suppress(ValueError, OverflowError):
                moment = datetime.fromisoformat(text.upper())
                if moment.tzinfo:
                    return moment.astimezone(UTC).isoformat()
        return text

    def _is_default(self, key: str, value: Any, holder: Shape, entered: tuple[int, ...]) -> bool:
        shape = holder.child(key)
        defaults = shape.values_of("default")
        if not defaults:
            return holder.is_optional(key) and value in ([], {})
        default = defaults[0]
        if id(default) in entered:
            return False
        return canonical(self.spell(default, shape, (*entered, id(default)))) == canonical(value)


def _is_set(shape: Shape) -> bool:
    arrays = [branch for branch in shape.branches if "array" in branch.types]
    return bool(arrays) and all(any(n.get("uniqueItems") for n in b.nodes) for b in arrays)
