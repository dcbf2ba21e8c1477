"""How a call ends."""

import json
from dataclasses import KW_ONLY, dataclass
from typing import Any

from argguard._calls.call import Call
from argguard._pipeline.errors import GuardError


class ToolError(Exception):
    """Raised by a tool, with a message that is meant for the model.

    From a side effect, it also says that nothing was changed, so the call may be tried again.
    """

    def __init__(self, message: str, *, retryable: bool = True) -> None:
        super().__init__(message)
        self.retryable = retryable


@dataclass(frozen=True, slots=True)
class Outcome:
    """A call with its result, as JSON data, or its error. `exception` never reaches the model."""

    call: Call
    result: Any = None
    error: GuardError | None = None
    _: KW_ONLY
    exception: BaseException | None = None
    replayed: bool = False
    note: str | None = None

    @property
    def ok(self) -> bool:
        return self.error is None

    def to_dict(self) -> dict[str, Any]:
        """What to send back to the model."""
        if self.error is not None:
            return self.error.to_dict()
        success = {"status": "SUCCESS", "result": self.result}
        return success if self.note is None else {**success, "note": self.note}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False, allow_nan=False)


def failure(
    call: Call,
    code: str,
    message: str,
    *,
    retryable: bool = True,
    exception: BaseException | None = None,
) -> Outcome:
    stage = "execute" if code == "limit" else None  # Not the pipeline's limits on arguments.
    error = GuardError(code, message, stage=stage, retryable=retryable)
    return Outcome(call, error=error, exception=exception)
