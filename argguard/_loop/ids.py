"""Call ids: each is used once in a history, and a repeated call does not run again.

An id shows a repeat only while the server gives each call its own. Once it has used one id for
two different calls, its ids say nothing. Nor does the id of a call that failed, or of one from
before the user's last message: some servers count from zero in each turn.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

from argguard._calls.call import Call
from argguard._calls.declarations import Declarations, meaning_of
from argguard._pipeline.errors import GuardError
from argguard._pipeline.values import canonical
from argguard._providers.history import PastCall
from argguard._tools.outcome import Outcome

# `functions.search:3`: Kimi's template reads the tool's name from the id, and counts the calls.
_NUMBERED_ID = re.compile(r"(functions\.[^:]++):\d++")


class Identity(NamedTuple):
    """What makes a call a repeat of another."""

    id: str
    tool: str
    arguments: str  # As canonical JSON.


class Ids:
    """What the history so far has used. Turn 0 is the history that the run began with."""

    def __init__(self, past: Sequence[PastCall], declarations: Declarations) -> None:
        self._declarations = declarations
        self._used = {call.id for call in past}
        self._meanings: dict[str, tuple[str, str]] = {}  # Of the first call under each id.
        self._are_shared = False  # The server has used one id for two different calls.
        self._dispatched: dict[Identity, int] = {}  # The last turn of each call that may have run.
        self._admitted: dict[str, Identity] = {}  # By the id that the call goes on under.
        self._reuses: dict[str, int] = {}
        # In a history of the loop's own, the first reuse of an id stands under a derived one.
        originals = {_derived(call.id, 1): call.id for call in past}
        for call in past:
            if not call.id:
                continue
            id = originals.get(call.id, call.id)
            key = self._note(Call(id, call.name, call.arguments))
            if call.succeeded and call.is_recent:
                self._dispatched[key] = 0

    def admit(self, call: Call, turn: int, *, read_only: bool) -> Call:
        """Give `call` an id of its own, and refuse it if it repeats an earlier call."""
        key = self._note(call) if call.error is None else None
        # A made-up id becomes a plain one: the loop knows that each of its calls is a new one,
        # and a ledger would take two calls without ids for the same.
        id = self._fresh(call.id) if call.id in self._used else str(call.id)
        call = replace(call, id=id)
        self._used.add(id)
        if key is None:
            return call
        if self._is_repeat(key, turn, read_only=read_only):
            message = "This repeats an earlier call, and was not run again. Use that result."
            return replace(call, error=GuardError("duplicate_call", message, retryable=False))
        self._dispatched[key], self._admitted[call.id] = turn, key
        return call

    def settle(self, outcomes: Iterable[Outcome]) -> None:
        """Let the calls that failed be made again. The ledger holds back an unknown outcome."""
        for outcome in outcomes:
            key = self._admitted.pop(outcome.call.id, None)
            if key is not None and not outcome.ok:
                self._dispatched.pop(key, None)

    def _is_repeat(self, key: Identity, turn: int, *, read_only: bool) -> bool:
        if self._are_shared or key not in self._dispatched:
            return False
        # What a read-only tool gives may have changed since an earlier turn.
        return self._dispatched[key] == turn or not read_only

    def _note(self, call: Call) -> Identity:
        meaning = meaning_of(call, self._declarations)
        if self._meanings.setdefault(call.id, meaning) != meaning:
            self._are_shared = True
        return Identity(call.id, *meaning)

    def _fresh(self, id: str) -> str:
        """Derived, not random, so that a ledger knows the call when a run is repeated."""
        numbered = _NUMBERED_ID.fullmatch(id)
        while True:
            count = self._reuses[id] = self._reuses.get(id, 0) + 1
            if numbered:
                fresh = f"{numbered[1]}:{max(count, len(self._used))}"
            else:
                fresh = _derived(id, count)
            if fresh not in self._used:
                return fresh


def identity(call: Call) -> Identity:
    return Identity(call.id, call.name, canonical(call.arguments))


def _derived(id: str, count: int) -> str:
    digest = sha256(json.dumps([id, count]).encode()).hexdigest()
    # Mistral's templates accept only ids of nine letters and digits.
    return digest[:9] if len(id) == 9 and id.isalnum() else f"call_{digest[:24]}"
