"""A refusal as one sentence for the person at the client, in a form that no agent retries.

Agents search an error for words such as "timeout" or "500" to decide whether to try again, and a
parameter may have any name. So the sentence holds no key or value of the call.
"""

import re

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
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
# An escape, which must stay whole, or what makes pi try again: `/timeout`, `got 5000`.
_ESCAPE_OR_RETRY_WORD = re.compile(
    rb"\\u....|\\.|(?P<word>timed? ?out|rate[ _-]?limit|overloaded|terminated|429|50[0234])", re.I
)


def with_retry_words_escaped(body: bytes) -> bytes:
    r"""The same JSON, with `timeout` spelled `\u0074\u0069…` in the details beside the sentence.

    On the Messages API, pi searches the error's whole text, and never decodes it.
    """

    def escaped(found: re.Match[bytes]) -> bytes:
        if found["word"] is None:
            return found[0]
        return b"".join(b"\\u%04x" % character for character in found["word"])

    return _JSON_STRING.sub(lambda string: _ESCAPE_OR_RETRY_WORD.sub(escaped, string[0]), body)


def sentence_about(error: GuardError, tool: str | None, attempts: int) -> str:
    what = "reply" if tool is None else f"call to {show(tool, 128)}"
    when = f" after {attempts} attempts" if attempts > 1 else ""
    reason = _REASONS.get(error.code, _UNREADABLE)
    return f"argguard stopped the model's {what}{when}, because {reason}."
