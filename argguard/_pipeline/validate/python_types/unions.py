"""A gate before each branch of a union, which lets in only what that branch takes as it is.

Without gates pydantic may prefer a branch by converting: `datetime | str` makes 1970 of "2024".
It also builds every branch to compare them, which doubles the work at each level of a recursive
union. Among the branches that are open, the choice is still pydantic's.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from pydantic_core import ValidationError, core_schema, to_json

from argguard._pipeline.schema.nodes import Node
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.numbers import DECIMAL_KEYWORD
from argguard._pipeline.validate.json_schema.validator import Validator
from argguard._pipeline.validate.python_types.core import Core
from argguard._pipeline.validate.python_types.handover import refusal_unless_fit
from argguard._pipeline.values import children

CLOSED_GATE = "closed_gate"  # The type of the error that a closed gate gives.

_CODE = re.compile(r"\+|0\d")  # "007" and "+4712" are more than numbers.
_LEAST_COST = 200  # Building a tiny object costs as much as reading this many bytes.
# How many more bytes may go through the gates of recursive unions, for the present input.
_allowance: ContextVar[list[int]] = ContextVar("allowance")


def start_allowance(size: int) -> None:
    """Once it is spent, a recursive union opens only its closest branch."""
    _allowance.set([100_000 + 20 * size])


class Gates:
    """The gates of one union. `branches` are its choices as nodes of the checked schema."""

    def __init__(
        self, validator: Validator, branches: list[Node], *, recurs: bool, traits: set[str]
    ) -> None:
        self._validator = validator
        self._branches = branches
        self._recurs = recurs
        self._has_decimals = "decimal" in traits
        self._gets_made_values = "input-validator" in traits
        self._ignores_keys = "ignores-keys" in traits

    def around(self, choice: Core, branch: Node) -> Core:
        """A tagged union, since that hands JSON on without making Python of it."""
        return {
            "type": "tagged-union",
            "choices": {
                "(open)": choice,
                "(refused)": core_schema.no_info_plain_validator_function(self._refuse),
            },
            "discriminator": self._gate(branch),
            "custom_error_type": CLOSED_GATE,
            "custom_error_message": "fits none of the allowed forms",
        }

    def _gate(self, branch: Node) -> Callable[[Any], str | None]:
        def gate(value: Any) -> str | None:
            try:
                if not self._is_open(branch, value):
                    return None
                return "(refused)" if self._ignores_keys and self._mistake(value) else "(open)"
            except (ValueError, TypeError):  # No JSON data, so a validator has made it.
                return "(open)"

        return gate

    def _is_open(self, branch: Node, value: Any) -> bool:
        if not self._validator.fits(branch, value):
            # What fits no branch got here only because a validator has made it.
            return self._gets_made_values and not self._fitting(value)
        shape_of = self._validator.shape.of
        if self._has_decimals and _makes_a_number_of_a_code(value, shape_of(branch)):
            return all(_makes_a_number_of_a_code(value, shape_of(b)) for b in self._fitting(value))
        if self._recurs and isinstance(value, dict | list) and not _afford(value):
            return branch is min(self._fitting(value), key=lambda b: shape_of(b).distance(value))
        return True

    def _mistake(self, value: Any) -> ValidationError | None:
        """The problems of a branch that fails only at keys which all fitting branches would drop.

        The model meant that branch: `{"name": "a", "amount": "5"}` is more than a name.
        """
        if not isinstance(value, dict):
            return None
        shape_of = self._validator.shape.of
        dropped = set(value)
        for fitting in self._fitting(value):
            dropped -= set(shape_of(fitting).keys or value)
        for branch in self._branches:
            if dropped.isdisjoint(shape_of(branch).keys):
                continue
            refusal = refusal_unless_fit(self._validator, branch, value)
            if refusal and all(not dropped.isdisjoint(e["loc"][:1]) for e in refusal.errors()):
                return refusal
        return None

    def _refuse(self, value: Any) -> None:
        raise self._mistake(value) or ValueError("fits none of the allowed forms")

    def _fitting(self, value: Any) -> list[Node]:
        return [branch for branch in self._branches if self._validator.fits(branch, value)]


def _afford(value: Any) -> bool:
    left = _allowance.get()
    if left[0] > 0:
        left[0] -= _LEAST_COST + len(to_json(value))
    return left[0] > 0


def _makes_a_number_of_a_code(value: Any, shape: Shape) -> bool:
    if not isinstance(value, str):
        return any(_makes_a_number_of_a_code(v, shape.child(step)) for step, v in children(value))
    return bool(_CODE.match(value)) and all(
        any(DECIMAL_KEYWORD in node for node in branch.nodes)
        for branch in shape.branches
        if "string" in branch.types
    )
