"""A call that the server itself could not read, and reports as an error instead of a reply."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.wording import clip
from argguard._providers.draft import Json, joined

# llama.cpp in two wordings, then Ollama. llama.cpp's "Failed to parse tool call arguments" is not
# here: it is about the history, and asking again cannot help.
_PARSER_FAILED = re.compile(
    r"Failed to parse input at pos \d++:? ?(?P<rest>.*+)"
    r"|The model produced output that does not match the expected"
    r"|error parsing tool call: (?:raw='(?P<raw>.*)', err=)?",
    re.S,
)


class Rejection(NamedTuple):
    reason: str = ""
    written: str = ""  # What the model wrote, where the server passes it on.

    @property
    def error(self) -> GuardError:
        reason = f" ({_sendable(self.reason, 500)})" if self.reason else ""
        message = f"Your last tool call was malformed and was not run{reason}. Send it again."
        return GuardError("syntax", message)

    @property
    def turn(self) -> list[Json]:
        """The model's message, for any API but Gemini's. Many templates insist on turn-taking."""
        written = _sendable(self.written, 2000).strip()
        return [{"role": "assistant", "content": written}] if written else []


def rejection_in(error: Any) -> Rejection | None:
    """`error` is the body of an HTTP error, an error event, or what either has under "error"."""
    match error:
        case {"error": inner} | {"response": {"error": inner}} if inner:
            error = inner
    fields = error if isinstance(error, Mapping) else {"message": error}
    if not isinstance(message := fields.get("message"), str):
        return None
    if fields.get("code") == "tool_use_failed":  # Groq.
        return Rejection(message, str(fields.get("failed_generation") or ""))
    if found := _PARSER_FAILED.match(message):
        return Rejection("the server could not parse it", found["rest"] or found["raw"] or "")
    return None


def _sendable(text: str, limit: int) -> str:
    return joined([clip(text, limit)], "replace")
