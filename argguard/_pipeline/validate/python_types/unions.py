"""A filter before each branch of a union, which lets in only what that branch takes as it is.

Without it pydantic may prefer a branch by converting: `datetime | str` makes 1970 of "2024". It
also builds every branch to compare them, which doubles the work at each level of a recursive
union. Among the branches that are let in, the choice is still pydantic's.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from pydantic_core import ValidationError, core_schema, to_json

from argguard._pipeline.schema.nodes import Node
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.numbers import reads_text_as_decimal
from argguard._pipeline.validate.json_schema.validator import Validator
from argguard._pipeline.validate.python_types.checked_schema import Traits
from argguard._pipeline.validate.python_types.core import Core
from argguard._pipeline.validate.python_types.input_validators import refusal_unless_fit
from argguard._pipeline.values import children

OTHER_BRANCH = "other_branch"  # The type of the error for a value that a filter keeps out.

_CODE = re.compile(r"\+|0\d")  # "007" and "+4712" are more than numbers.
_LEAST_COST = 200  # Building a tiny object costs as much as reading this many bytes.
# How many more bytes may go through the filters of recursive unions, for the present input.
_allowance: ContextVar[list[int]] = ContextVar("allowance")


def start_allowance(size: int) -> None:
    """Once it is spent, a recursive union lets in only its closest branch."""
    _allowance.set([100_000 + 20 * size])


class BranchFilter:
    """The filters of one union. `branches` are its choices as nodes of the checked schema."""

    def __init__(
        self, validator: Validator, branches: list[Node], traits: Traits, *, is_recursive: bool
    ) -> None:
        self._validator = validator
        self._branches = branches
        self._traits = traits
        self._is_recursive = is_recursive

    def before(self, choice: Core, branch: Node) -> Core:
        """`choice` behind its filter.

        The filter is a tagged union, since only that looks at a value and still hands it on as
        JSON. Its tag says where the value goes.
        """
        return {
            "type": "tagged-union",
            "choices": {
                "(let in)": choice,
                "(refused)": core_schema.no_info_plain_validator_function(self._refuse),
            },
            "discriminator": self._tagger(branch),
            "custom_error_type": OTHER_BRANCH,
            "custom_error_message": "fits none of the allowed forms",
        }

    def _tagger(self, branch: Node) -> Callable[[Any], str | None]:
        def tag(value: Any) -> str | None:
            try:
                if not self._lets_in(branch, value):
                    return None
                if self._traits.drops_keys and self._mistake(value):
                    return "(refused)"
            except (ValueError, TypeError):  # It is no JSON data, so a validator has made it.
                pass
            return "(let in)"

        return tag

    def _lets_in(self, branch: Node, value: Any) -> bool:
        if not self._validator.fits(branch, value):
            # What fits no branch got here only because a validator has made it.
            return self._traits.has_input_validators and not self._fitting(value)
        shape_of = self._validator.shape.of
        if self._traits.has_decimals and _makes_a_number_of_a_code(value, shape_of(branch)):
            # A branch that keeps "007" as text is better, if there is one.
            return all(_makes_a_number_of_a_code(value, shape_of(b)) for b in self._fitting(value))
        may_recur = self._is_recursive and isinstance(value, dict | list)
        if may_recur and not _spend_allowance_on(value):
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


def _spend_allowance_on(value: Any) -> bool:
    """Says whether any of the allowance is left."""
    left = _allowance.get()
    if left[0] > 0:
        left[0] -= _LEAST_COST + len(to_json(value))
    return left[0] > 0


def _makes_a_number_of_a_code(value: Any, shape: Shape) -> bool:
    if not isinstance(value, str):
        return any(_makes_a_number_of_a_code(v, shape.child(step)) for step, v in children(value))
    return bool(_CODE.match(value)) and reads_text_as_decimal(shape)
