"""A refusal as one sentence for the person at the client.

It holds no key or value of the call. Agents search an error's message for words such as "timeout"
or "500" to decide whether to try again, and a parameter may have any name.
"""

from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.wording import show

_UNREADABLE = "it could not be read"
_REASONS = {
    "invalid": "it did not fit the schema",
    "unknown_tool": "it called a tool that does not exist",
    "truncated": "it was cut off before its end",
    "ambiguous": "it could be read in more than one way",
    "cancelled": "its turn did not end normally",
    "denied": "the tool's schema is broken, so that no call can be checked",
    "limit": "it was larger than argguard can check",
}


def sentence_about(error: GuardError, tool: str | None, attempts: int) -> str:
    what = "reply" if tool is None else f"call to {show(tool, 128)}"
    when = f" after {attempts} attempts" if attempts > 1 else ""
    reason = _REASONS.get(error.code, _UNREADABLE)
    return f"argguard stopped the model's {what}{when}, because {reason}."
