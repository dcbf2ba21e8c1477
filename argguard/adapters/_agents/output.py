"""An output type whose answers are checked before the SDK validates them."""

from collections.abc import Callable
from copy import copy
from typing import Any

from agents import AgentOutputSchema, AgentOutputSchemaBase

from argguard.adapters._agents.checks import AgentChecks


def checked_output(output_type: Any, turn: Callable[[], AgentChecks | None]) -> Any:
    """A copy of the SDK's own schema object, since its error handlers look inside that."""
    if output_type is None or output_type is str:
        return output_type
    own = getattr(output_type, "_argguard_unchecked", output_type)
    if not isinstance(own, AgentOutputSchemaBase):
        own = AgentOutputSchema(own)

    def validate_json(json_str: str) -> Any:
        present = turn()
        return own.validate_json(present.checked_answer(json_str, own) if present else json_str)

    twin = copy(own)
    vars(twin).update(validate_json=validate_json, _argguard_unchecked=own)
    return twin
