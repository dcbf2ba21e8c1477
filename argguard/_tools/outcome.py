"""How a call ends."""

import json
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from argguard._calls.call import Call
from argguard._pipeline.errors import GuardError, note_tool
from argguard._pipeline.errors.feedback import success_text

_MAX_MESSAGE_BYTES = 1600  # As JSON. It leaves room for the rest of an error's 2 kB.


class ToolError(Exception):
    """Raised by a tool, with a message that is meant for the model.

    From a side effect, it also says that nothing was changed, so the call may be tried again.
    From `authorize` or `approve`, it denies the call with that reason. Of a long message, the
    model gets the start and the end.
    """

    __module__ = "argguard"  # A traceback shows the name that can be imported.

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
    # The kind of `RunEnd` behind a failure. It is None where no run was attempted.
    run_end: str | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.error is not None:
            note_tool(self.error, self.call.name)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def ok(self) -> bool:
        """Whether there is a result, and no error."""
        return self.error is None

    def to_dict(self) -> dict[str, Any]:
        """What to send back to the model."""
        if self.error is not None:
            return self.error.to_dict()
        success = {"status": "SUCCESS", "result": self.result}
        if self.note is not None:
            success["note"] = self.note
        return success

    def to_json(self) -> str:
        """`to_dict()` as JSON text."""
        return json.dumps(self.to_dict(), ensure_ascii=False, allow_nan=False)

    def to_text(self) -> str:
        """What `to_json()` says, as plain lines that name the tool."""
        if self.error is not None:
            return self.error.to_text(self.call.name)
        result = self.result
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        return success_text(self.call.name, text, self.note)


def message_of(error: ToolError) -> str:
    """A long message keeps its end too, where a test run or a traceback has its summary."""
    whole = text = str(error).encode(errors="backslashreplace").decode()
    kept = min(len(whole), _MAX_MESSAGE_BYTES)
    while len(json.dumps(text)) > _MAX_MESSAGE_BYTES:
        kept = kept * 9 // 10
        start, end = whole[: kept // 3], whole[len(whole) - (kept - kept // 3) :]
        text = f"{start}\n[... {len(whole) - kept} characters left out ...]\n{end}"
    return text


def failure(
    call: Call,
    code: str,
    message: str,
    *,
    retryable: bool = True,
    exception: BaseException | None = None,
) -> Outcome:
    # The code "limit" would otherwise get the stage of the pipeline's limits on arguments.
    stage = "execute" if code == "limit" else None
    error = GuardError(code, message, stage=stage, retryable=retryable)
    return Outcome(call, error=error, exception=exception)
