"""Errors of a server that asking again can mend: a call that it could not read, or a schema."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.wording import clip
from argguard._providers.json_data import joined

# llama.cpp in two wordings, then Ollama. llama.cpp's "Failed to parse tool call arguments" is not
# here: it is about the history, and asking again cannot help.
_PARSER_FAILED = re.compile(
    r"Failed to parse input at pos \d++:? ?(?P<rest>.*+)"
    r"|The model produced output that does not match the expected"
    r"|error parsing tool call: (?:raw='(?P<raw>.*)', err=)?",
    re.S,
)
# Ollama's parsers for single model families, as in "XML syntax error on line 5". Under status 400
# the same words are about the request.
_MODEL_PARSER_FAILED = re.compile(
    r"failed to parse (?:JSON|XML)|XML syntax error|incomplete GLM tool call"
    r"|tool '[^']*+' not found|invalid tool call arguments"
)
# llama.cpp and Ollama report a schema that they cannot make a grammar of with status 500.
_ABOUT_THE_FORMAT = re.compile(r"schema|grammar|format", re.I)
_BAD_REQUEST_STATUSES = (400, 415, 422, 501)
_UNPARSED = "the server could not parse it"


class Rejection(NamedTuple):
    reason: str = ""
    written: str = ""  # What the model wrote, where the server passes it on.

    @property
    def error(self) -> GuardError:
        reason = f" ({_sendable(self.reason, 500)})" if self.reason else ""
        message = f"Your last tool call was malformed and was not run{reason}. Send it again."
        return GuardError("syntax", message)

    @property
    def quoted(self) -> str:
        """The start of what the model wrote, fit to stand in a history."""
        return _sendable(self.written, 2000).strip()


def message_of(error: Any) -> str:
    """`error` is as for `rejection_in`. Gives "" where it has no message."""
    message = _fields_of(error).get("message")
    return message if isinstance(message, str) else ""


def _fields_of(error: Any) -> Mapping[str, Any]:
    match error:
        case {"error": inner} if inner:
            error = inner
    return error if isinstance(error, Mapping) else {"message": error}


def rejection_in(error: Any, status: object = None) -> Rejection | None:
    """`error` is the body of an HTTP error, an error event, or what either has under "error"."""
    fields, message = _fields_of(error), message_of(error)
    if fields.get("code") == "tool_use_failed":  # Groq's.
        return Rejection(message, str(fields.get("failed_generation") or ""))
    if found := _PARSER_FAILED.match(message):
        return Rejection(_UNPARSED, found["rest"] or found["raw"] or "")
    if status != 400 and _MODEL_PARSER_FAILED.match(message):
        return Rejection(f"{_UNPARSED}: {message}")
    return None


def rejection_raised(exception: Exception) -> Rejection | None:
    """OpenAI's and Anthropic's SDKs keep the server's error as `body`, and Ollama's as `error`."""
    error = getattr(exception, "body", None) or getattr(exception, "error", None)
    return rejection_in(error, getattr(exception, "status_code", None))


def rejects_answer_format(exception: Exception) -> bool:
    """Whether the same request might succeed without its answer format."""
    status = status_of(exception)
    if status == 500:
        return _ABOUT_THE_FORMAT.search(str(exception)) is not None
    return status in _BAD_REQUEST_STATUSES


def is_temporary(status: int) -> bool:
    """Whether clients try again after this HTTP status."""
    return status == 429 or status >= 500


def status_of(exception: Exception) -> int | None:
    """The HTTP status behind an SDK's exception. Google's SDK calls it `code`."""
    status = getattr(exception, "status_code", None) or getattr(exception, "code", None)
    return status if type(status) is int else None


def _sendable(text: str, limit: int) -> str:
    return joined([clip(text, limit)], "replace")
