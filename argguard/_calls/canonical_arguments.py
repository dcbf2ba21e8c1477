"""Whether two calls' arguments say the same. The ledger's keys are made of these spellings."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import canonical as canonical

_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(?:\.\d{1,100})?", re.ASCII)
_Defaults = tuple[int, ...]  # Those being spelled now: in a recursive schema, one may hold itself.


class Canonicalizer:
    """Removes the differences that a tool's schema shows to mean nothing."""

    def __init__(self, *, has_decimals: bool) -> None:
        self._has_decimals = has_decimals

    def spell(self, value: Any, shape: Shape, entered: _Defaults = ()) -> Any:
        if isinstance(value, dict):
            shape = shape.meant_by(value)
            members = {k: self.spell(v, shape.child(k), entered) for k, v in value.items()}
            return {k: v for k, v in members.items() if not self._is_default(k, v, shape, entered)}
        if isinstance(value, list):
            items = [self.spell(v, shape.child(i), entered) for i, v in enumerate(value)]
            return sorted(items, key=canonical) if self._is_set(shape) else items
        return self._of_text(value, shape) if isinstance(value, str) else value

    def _is_set(self, shape: Shape) -> bool:
        arrays = [branch for branch in shape.branches if "array" in branch.types]
        return bool(arrays) and all(any(n.get("uniqueItems") for n in b.nodes) for b in arrays)

    def _of_text(self, text: str, shape: Shape) -> Any:
        if self._has_decimals and "number" in shape.types and _NUMBER.fullmatch(text):
            number = float(text) if "." in text else int(text)
            return number if Decimal(repr(number)) == Decimal(text) else text
        if "date-time" in _said(shape, "format"):
            with suppress(ValueError, OverflowError):
                if (moment := datetime.fromisoformat(text.upper())).tzinfo:
                    return moment.astimezone(UTC).isoformat()
        return text

    def _is_default(self, key: str, value: Any, holder: Shape, entered: _Defaults) -> bool:
        shape = holder.child(key)
        if not (defaults := _said(shape, "default")):
            # A schema shows no default that a factory makes, which is nearly always an empty one.
            is_optional = key in holder.keys and not any(key in b.required for b in holder.branches)
            return is_optional and value in ([], {})
        if id(default := defaults[0]) in entered:
            return False
        return canonical(self.spell(default, shape, (*entered, id(default)))) == canonical(value)


def _said(shape: Shape, keyword: str) -> list[Any]:
    return [node[keyword] for branch in shape.branches for node in branch.nodes if keyword in node]
