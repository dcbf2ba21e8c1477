"""Call ids: each is used once in a history, and a repeated call does not run again."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any

from argguard._calls.call import Call
from argguard._calls.declarations import Declarations, meaning_of
from argguard._calls.sameness import canonical
from argguard._pipeline.errors import GuardError
from argguard._pipeline.feedback import is_error_text
from argguard._providers.draft import strict_object
from argguard._providers.reader import plain

Identity = tuple[str, str, str]

# The start of an error as the loop writes it, or with a space as `to_json()` does.
_ERROR_JSON = re.compile(r'\{"status": ?"ERROR"')


class Ids:
    """What the history so far has used. Turn 0 is the history that the run began with."""

    def __init__(self, messages: Sequence[Any], declarations: Declarations) -> None:
        self._declarations = declarations
        self._used: set[str] = set()
        self._dispatched: dict[Identity, int] = {}
        self._reuses: dict[str, int] = {}
        entries = list(_entries(messages))
        failed = {_failed_id(entry) for entry in entries}
        for call in filter(None, map(_as_call, entries)):
            self._used.add(call.id)
            if call.id not in failed:
                self._dispatched[call.id, *meaning_of(call, declarations)] = 0

    def admit(self, call: Call, turn: int, *, read_only: bool) -> Call:
        """Give `call` an id of its own, and refuse it if it repeats an earlier call."""
        if call.error is None:
            key = call.id, *meaning_of(call, self._declarations)
            earlier = self._dispatched.get(key)
            if earlier is not None and (earlier == turn or not read_only):
                message = "This repeats an earlier call, and was not run again. Use that result."
                call = replace(call, error=GuardError("duplicate_call", message, retryable=False))
            self._dispatched[key] = turn
        if call.id in self._used:
            call = replace(call, id=self._fresh(call.id))
        self._used.add(call.id)
        return call

    def _fresh(self, id: str) -> str:
        """Derived, not random, so that a ledger knows the call when a run is repeated."""
        while True:
            count = self._reuses[id] = self._reuses.get(id, 0) + 1
            digest = sha256(json.dumps([id, count]).encode()).hexdigest()
            # Mistral's templates accept only ids of nine letters and digits.
            fresh = digest[:9] if len(id) == 9 and id.isalnum() else f"call_{digest[:24]}"
            if fresh not in self._used:
                return fresh


def identity(call: Call) -> Identity:
    return call.id, call.name, canonical(call.arguments)


def _entries(messages: Sequence[Any]) -> Iterator[Any]:
    """The messages of any of the four APIs, and the calls, blocks and parts in them."""
    for message in map(plain, messages):
        yield message
        for key in ("tool_calls", "content", "parts") if isinstance(message, Mapping) else ():
            if isinstance(message.get(key), list):
                yield from map(plain, message[key])


def _as_call(entry: Any) -> Call | None:
    match entry:
        case (
            {"id": str(id), "function": {"name": name, "arguments": given}}
            | {"call_id": str(id), "name": name, "arguments": given}
            | {"id": str(id), "name": name, "input": given}
            | {"functionCall": {"id": str(id), "name": name, "args": given}}
        ):
            arguments = given if isinstance(given, dict) else strict_object(str(given))
            return Call(id, name, arguments or {})
    return None


def _failed_id(entry: Any) -> str | None:
    match entry:
        case {"functionResponse": {"id": str(id), "response": {"error": _}}}:
            return id
        case (
            {"tool_call_id": str(id), "content": str(result)}
            | {"tool_use_id": str(id), "content": str(result)}
            | {"call_id": str(id), "output": str(result)}
        ) if _ERROR_JSON.match(result) or is_error_text(result):
            return id
    return None
