"""Finding the response in what a program holds: an SDK's object, a body or a line of a batch.

| Batch of  | The response is under   | A failed request has                               |
|-----------|-------------------------|----------------------------------------------------|
| OpenAI    | `response`, then `body` | `error`, or a `body` with `error`                  |
| Anthropic | `result`, then `message`| a `result` of type errored, canceled or expired    |
| Gemini    | `response`              | `error`, or `status`                               |
"""

from typing import Any

from argguard._providers.codecs import codec_for_response
from argguard._providers.json_data import Json, json_object, member, plain
from argguard._providers.turn import Turn

WRAPPER_KEYS = ("response", "body", "result", "message")
MOST_WRAPPERS = 3


class NoResponse(Exception):
    """There is no response to read. The message says why."""


def turn_in(given: object) -> Turn:
    """Raises NoResponse, or TypeError for what is no kind of response."""
    record = as_record(given)
    for _ in range(MOST_WRAPPERS + 1):
        if (turn := turn_in_body(record)) is not None:
            return turn
        if reason := _failure_in(record):
            raise NoResponse(f"The request failed: {reason}")
        record = next(filter(None, (member(record, key) for key in WRAPPER_KEYS)), {})
    raise NoResponse("This is no whole response of a known API, and no line of a batch's output.")


def turn_in_body(body: Json) -> Turn | None:
    """Of several choices, the first. None if `body` is no whole response of a known API."""
    codec = codec_for_response(body)
    if codec is None:
        return None
    return codec.decoder(codec.token_limit(body)).load(codec.first_choice(body))


def as_record(given: object) -> Json:
    if isinstance(given, str):
        given = given.encode(errors="surrogatepass")
    if isinstance(given, bytes):
        record = json_object(given)
        if record is None:
            raise NoResponse("The response is not a JSON object.")
        return record
    record = plain(given)
    if not isinstance(record, dict):
        kind = type(given).__name__
        raise TypeError(f"response must be an SDK's response, a dict or JSON text, got {kind}")
    return record


def request_id(line: Json) -> Any:
    """What the program named the request of this line, or None. Gemini calls it `key`."""
    return line.get("custom_id", line.get("key", member(line, "metadata").get("key")))


def _failure_in(record: Json) -> str:
    """The provider's words for a request that has no response, or "" if there are none."""
    if record.get("type") in ("canceled", "expired"):
        return f"it is {record['type']}"
    error = record.get("error") or record.get("status")
    while isinstance(error, dict):
        error = error.get("error") or error.get("message") or error.get("code") or "no reason given"
    return str(error or "")
