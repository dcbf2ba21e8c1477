"""What a ledger must do, and the records that it holds."""

import json
import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, Protocol, runtime_checkable

from argguard._calls.call import Call
from argguard._tools.forks import no_fork

# This covers the tables, the records and the way that keys are derived: a changed key pays again.
FORMAT = 2

_MOST_OWED = 10_000  # Past this, the oldest stays open until an operator resolves it.
_MOST_PROBES = 25  # Keys of format 1 that are tried in a user's own ledger, for one call.


@runtime_checkable
class Ledger(Protocol):
    """Durable storage for side effects. Every string is opaque, and every method atomic."""

    def claim(self, key: str, fingerprint: str, record: str) -> str | None:
        """Return the record under `key`, or else the open one with this `fingerprint`.

        Where there is neither, store `record` as open and return None.
        """

    def settle(self, key: str, fingerprint: str, record: str, final: str | None) -> bool:
        """If `record` is still open under `key`, close it as `final`, or delete it for None."""

    def open_records(self) -> list[str]:
        """Every record that was claimed and not settled."""


@runtime_checkable
class UpgradedLedger(Protocol):
    """What our own ledgers add to `Ledger`, so that a record of format 1 is cheap to find."""

    def began_in_format_1(self) -> bool: ...
    def find(self, keys: list[str]) -> list[str]:
        """The records under any of `keys`."""


class MemoryLedger:
    """For one process. Without `keep_results` it only remembers what is running or unknown."""

    def __init__(self, *, keep_results: bool) -> None:
        self._keep_results = keep_results
        self._lock = threading.Lock()
        self._records: dict[str, str] = {}
        self._open: dict[str, str] = {}

    def claim(self, key: str, fingerprint: str, record: str) -> str | None:
        with no_fork, self._lock:
            found = self._records.get(key) or self._open.get(fingerprint)
            if found is None:
                self._records[key] = self._open[fingerprint] = record
            return found

    def settle(self, key: str, fingerprint: str, record: str, final: str | None) -> bool:
        with no_fork, self._lock:
            if self._open.get(fingerprint) != record:
                return False
            del self._open[fingerprint], self._records[key]
            if final is not None and self._keep_results:
                self._records[key] = final
            return True

    def open_records(self) -> list[str]:
        with no_fork, self._lock:
            return list(self._open.values())


class _Settlement(NamedTuple):
    """The arguments of one `Ledger.settle`."""

    key: str
    fingerprint: str
    record: str
    final: str | None


class CatchingUpLedger:
    """A ledger that is told later what it could not be told at the time.

    A claim that raised may have been stored all the same, though its tool never ran. A result that
    could not be stored is still known. Either would stay `outcome_unknown` for no reason.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._owed: deque[_Settlement] = deque(maxlen=_MOST_OWED)

    def claim(self, key: str, fingerprint: str, record: str) -> str | None:
        self._catch_up()
        try:
            return self._ledger.claim(key, fingerprint, record)
        except Exception:
            self._owed.append(_Settlement(key, fingerprint, record, None))
            raise

    def settle(self, key: str, fingerprint: str, record: str, final: str | None) -> bool:
        try:
            return self._ledger.settle(key, fingerprint, record, final)
        except Exception:
            self._owed.append(_Settlement(key, fingerprint, record, final))
            raise

    def open_records(self) -> list[str]:
        self._catch_up()
        return self._ledger.open_records()

    def may_hold_format_1(self) -> bool:
        if isinstance(self._ledger, UpgradedLedger):
            return self._ledger.began_in_format_1()
        return not isinstance(self._ledger, MemoryLedger)

    def records_under(self, keys: Iterable[str], claimant: "Record") -> Iterator["Record"]:
        """The records under any of `keys`, except the claimant's own, which its claim finds."""
        others = [key for key in dict.fromkeys(keys) if key != claimant.fields["key"]]
        if isinstance(self._ledger, UpgradedLedger):
            yield from map(Record, self._ledger.find(others))
            return
        # A user's own ledger can only be read by a claim, which is taken back at once.
        for key in islice(others, _MOST_PROBES):
            probe = Record.of(**{**claimant.fields, "key": key, "fingerprint": os.urandom(8).hex()})
            if earlier := probe.claim(self):
                yield earlier
            else:
                probe.release(self)

    def _catch_up(self) -> None:
        with suppress(Exception):  # What fails again stays owed, behind the others.
            while self._owed:
                self.settle(*self._owed.popleft())


@dataclass(frozen=True, slots=True)
class Unresolved:
    """A side effect that is running, or whose outcome is unknown. `key` is for `resolve`."""

    key: str
    scope: str
    call: Call
    started: datetime


class Record:
    """One side effect, as the JSON text that a ledger stores."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields: dict[str, Any] = json.loads(text)

    @classmethod
    def of(cls, **fields: Any) -> "Record":
        return cls(json.dumps(fields))

    @property
    def format(self) -> int:
        return int(self.fields.get("format", 1))

    def claim(self, ledger: Ledger) -> "Record | None":
        """The earlier record that stands in this one's way, or None if the tool may run."""
        found = ledger.claim(self.fields["key"], self.fields["fingerprint"], self.text)
        return None if found is None else Record(found)

    def finish(self, ledger: Ledger, result: Any, note: str | None = None) -> bool:
        return self._settle(ledger, json.dumps({**self.fields, "result": result, "note": note}))

    def release(self, ledger: Ledger) -> bool:
        return self._settle(ledger, None)

    def as_unresolved(self) -> Unresolved:
        fields = self.fields
        call = Call(fields["id"], fields["tool"], fields["arguments"])
        started = datetime.fromisoformat(fields["started"])
        return Unresolved(fields["key"], fields["scope"], call, started)

    def _settle(self, ledger: Ledger, final: str | None) -> bool:
        return ledger.settle(self.fields["key"], self.fields["fingerprint"], self.text, final)


def wrong_format(found: object) -> ValueError:
    return ValueError(
        f"the ledger has format {found}; this version of argguard reads 1 and {FORMAT}"
    )
