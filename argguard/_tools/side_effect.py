"""One side effect's identity: its keys in the ledger, and the earlier record that repeats it."""

import hashlib
import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter

from argguard._calls.call import Call, MadeUpId
from argguard._calls.canonical_arguments import SECRETS, Unspellable, canonical_data
from argguard._pipeline.values import canonical, copied, descendants
from argguard._tools import ledger_format_1
from argguard._tools.admission import Job
from argguard._tools.ledger import FORMAT, CatchingUpLedger, Record
from argguard._tools.results import json_data

_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


def ledger_id(call: Call) -> str:
    """A call that came without an id has the same one at each delivery."""
    if isinstance(call.id, MadeUpId):
        return ""
    return call.id or ""


class SideEffect:
    """Raises what the tool's `key` function raises, and ValueError if its result is no key."""

    def __init__(self, job: Job, scope: str, context: Any) -> None:
        self._job = job
        self._scope = scope
        self._context = context
        call, arguments = job.call, job.canonical_arguments
        if job.tool.key is None:
            key = self._default_key(ledger_id(call), canonical(arguments))
        else:
            key = _digest([call.name, _key_data(self._own_key(job.tool.key, arguments))])
        self.record = Record.of(
            format=FORMAT,
            key=key,
            fingerprint=self._fingerprint(canonical(arguments)),
            attempt=os.urandom(8).hex(),  # With this, a run can settle only its own claim.
            started=datetime.now(UTC).isoformat(),
            scope=scope,
            id=call.id,
            tool=call.name,
            arguments=call.arguments,
        )

    def claim(self, ledger: CatchingUpLedger) -> Record | None:
        """The earlier record that stands in this call's way, or None if the tool may run."""
        if ledger.may_hold_format_1():
            for earlier in ledger.records_under(self._format_1_keys(), self.record):
                if earlier.format == 1:
                    return earlier
        for earlier in map(Record, ledger.open_records()):
            if self._is_retry_under_other_fingerprint(earlier):
                return earlier
        return self.record.claim(ledger)

    def has_arguments_of(self, earlier: Record) -> bool:
        sent = earlier.fields["arguments"]
        if canonical(sent) == canonical(self._job.call.arguments):
            return True
        spelled = self._job.tool.declaration.canonical_arguments(sent, self._context)
        return canonical(spelled) == canonical(self._job.canonical_arguments)

    def _is_retry_under_other_fingerprint(self, earlier: Record) -> bool:
        """Whether an open record is this call's, although the ledger would not see that.

        It may be of format 1, or a default such as today's date may have changed since.
        """
        fields = earlier.fields
        if (fields["scope"], fields["tool"]) != (self._scope, self._job.call.name):
            return False
        if fields["fingerprint"] == self.record.fields["fingerprint"]:
            return False
        if earlier.format == 1:
            return self.has_arguments_of(earlier)
        return canonical(fields["arguments"]) == canonical(self._job.call.arguments)

    def _format_1_keys(self) -> Iterator[str]:
        job = self._job
        # Format 1 keyed a call as it was sent, or as a before validator had changed it in place.
        for arguments in (job.call.arguments, job.canonical_arguments):
            if job.tool.key is None:
                spelled = ledger_format_1.spelled_arguments(arguments, job.tool.declaration)
                yield self._default_key(job.call.id, spelled)
                continue
            try:
                own_key = self._own_key(job.tool.key, arguments)
            except Exception:  # In format 1 this call would have failed, and left no record.
                continue
            for spelled_key in ledger_format_1.spelled_keys(own_key):
                yield _digest([job.call.name, spelled_key])

    def _default_key(self, id: str, arguments: str) -> str:
        parts: list[Any] = [self._scope, id, self._job.call.name, arguments]
        if self._job.repeats:
            parts.append(self._job.repeats)
        return _digest(parts)

    def _own_key(self, key_of: Callable[[Call, Any], Any], arguments: dict[str, Any]) -> Any:
        call = self._job.call
        return key_of(Call(call.id, call.name, copied(arguments), call.repairs), self._context)

    def _fingerprint(self, arguments: str) -> str:
        return _digest([self._scope, self._job.call.name, arguments])


def _key_data(key: Any) -> Any:
    """A `key` function's result as JSON data that is the same in every process."""
    json_data(key)  # This raises for what JSON cannot hold.
    if any(isinstance(part, SECRETS) for _, part in descendants(_ANYTHING.dump_python(key))):
        raise ValueError("the key holds a secret: unwrap it")
    data = canonical_data(key)
    if data in (None, "", [], {}):
        raise ValueError(f"the key function returned {data!r}")
    if any(isinstance(part, Unspellable) for _, part in descendants(data)):
        raise ValueError("the key cannot be written as JSON")
    return data


def _digest(parts: list[Any]) -> str:
    return hashlib.sha256(canonical(parts).encode()).hexdigest()
