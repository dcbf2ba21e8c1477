"""An admitted call's way to its outcome: the ledger, the tool's limits, then the run.

A side effect's claim is settled only on knowledge: the tool returned, raised `ToolError` or never
started. It stays open even if a timed-out run finishes later, since the model was not told, and
its retry under a new id would then run.
"""

import errno
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic

from argguard._tools.admission import Job
from argguard._tools.ledger import CatchingUpLedger, Record
from argguard._tools.limiter import Ticket
from argguard._tools.outcome import Outcome, ToolError, failure, message_of
from argguard._tools.results import ResultTooLarge
from argguard._tools.runs import FunctionRun, RunEnd
from argguard._tools.runtime import NoThread, Runtime
from argguard._tools.side_effect import SideEffect

_GRACE_SECONDS = 1.0  # How long a stopped run may take to end.
_JAM_CHECK_SECONDS = 0.25
_DO_NOT_REPEAT = "It may have taken effect. Do not repeat it; tell the user that it needs checking."


class Attempt:
    def __init__(self, job: Job, runtime: Runtime, held_back: Callable[[], Outcome | None]) -> None:
        self.waker = runtime.waker()
        self.in_doubt = False  # Whether a side effect may have happened without a result.
        self._job = job
        self._runtime = runtime
        self._held_back = held_back
        self._ticket = Ticket(self.waker.wake)
        self._started = False

    async def run(self) -> Outcome:
        limiter = self._job.tool.limiter
        limiter.join(self._ticket)
        try:
            if (refusal := await self._wait_for_slot()) is not None:
                return refusal
            if (refusal := await self._wait_for_rate()) is not None:
                return refusal
            self.waker.raise_if_stopped()
            # Another call may have failed during the wait.
            if (refusal := self._held_back()) is not None:
                return refusal
            return self._outcome(await self._run_function())
        finally:
            if not self._started:
                limiter.leave(self._ticket)

    async def run_once(self, ledger: CatchingUpLedger, effect: SideEffect) -> Outcome:
        """Run a side effect, unless the ledger knows it."""
        record = effect.record
        try:
            earlier = await self._runtime.call(effect.claim, ledger)
        except Exception as error:
            message = "The call was not run, because it could not be recorded. Try again later."
            return failure(self._job.call, "tool_failed", message, exception=error)
        if earlier is not None:
            return self._replay(earlier, effect)
        try:
            outcome = await self.run()
        except BaseException:
            if not self._started:
                with suppress(Exception):
                    await self._runtime.call(record.release, ledger)
            raise
        try:
            if outcome.ok:
                await self._runtime.call(record.finish, ledger, outcome.result, outcome.note)
            elif not self.in_doubt:
                await self._runtime.call(record.release, ledger)
        except Exception as error:  # The outcome is still true, and is recorded later.
            return replace(outcome, exception=error)
        return outcome

    def broken_by(self, error: Exception) -> Outcome:
        """The outcome where the system failed around the tool, and not the tool itself."""
        return self._outcome(RunEnd("lost" if self._started else "not_started", exception=error))

    def _not_started(self, error: BaseException | None) -> Outcome:
        call = self._job.call
        if _is_shortage(error):
            message = "The tool could not be started. The system is busy; call again."
            return failure(call, "tool_failed", message, exception=error)
        message = "The tool could not be started."
        return failure(call, "tool_failed", message, retryable=False, exception=error)

    def _replay(self, earlier: Record, effect: SideEffect) -> Outcome:
        call, fields = self._job.call, earlier.fields
        if "result" not in fields:
            self.in_doubt = True
            message = f"The same call was started before, and has no result. {_DO_NOT_REPEAT}"
            return failure(call, "outcome_unknown", message, retryable=False)
        which = "the same call, made earlier"
        if not effect.has_arguments_of(earlier):
            which = "an earlier call with other arguments"
        note = f"Nothing ran again. This is the result of {which}."
        if fields["note"]:
            note = f"{note} {fields['note']}"
        return Outcome(call, fields["result"], replayed=True, note=note)

    async def _wait_for_slot(self) -> Outcome | None:
        while not self._ticket.admitted:
            if self._job.tool.limiter.is_jammed(_GRACE_SECONDS):
                message = "Not run: the tool is still busy with a call that timed out."
                return failure(self._job.call, "skipped", message)
            await self.waker.wait(_JAM_CHECK_SECONDS)
        return None

    async def _wait_for_rate(self) -> Outcome | None:
        patience = self._job.tool.timeout or math.inf
        delay = self._job.tool.limiter.book_start(patience)
        if delay > patience:
            message = f"Not run: the tool is rate limited. Call again in {math.ceil(delay)} s."
            return failure(self._job.call, "limit", message)
        start = monotonic() + delay
        while (left := start - monotonic()) > 0:
            await self.waker.wait(left)
        return None

    async def _run_function(self) -> RunEnd:
        tool, kind = self._job.tool, FunctionRun
        if tool.isolation == "process":
            from argguard._tools.isolation import ProcessRun

            kind = ProcessRun
        call = partial(tool.function.func, **self._job.keywords)
        run = kind(call, tool.timeout, tool.max_result_bytes, self._on_change)
        self._started = True
        try:
            run.start(self._runtime.loop, is_async=tool.function.is_async)
            while run.ending is None and (left := run.deadline - monotonic()) > 0:
                self._ticket.due = run.deadline
                await self.waker.wait(left)
            if (ending := run.ending) is not None:
                return ending
        finally:
            if run.ending is None:
                self._ticket.due = run.deadline
                run.stop()
        if run.ends_when_stopped:
            await self._wait_for_end(run)
        return RunEnd("timeout")

    async def _wait_for_end(self, run: FunctionRun) -> None:
        give_up = monotonic() + _GRACE_SECONDS
        while run.ending is None and (left := give_up - monotonic()) > 0:
            await self.waker.wait(left)

    def _on_change(self, run: FunctionRun) -> None:
        if run.ending is not None:
            self._job.tool.limiter.leave(self._ticket)
        self.waker.wake()

    def _outcome(self, ending: RunEnd) -> Outcome:
        if ending.kind == "returned":
            return Outcome(self._job.call, ending.result)
        return replace(self._without_success(ending), run_end=ending.kind)

    def _without_success(self, ending: RunEnd) -> Outcome:
        call, tool = self._job.call, self._job.tool
        kind, error = ending.kind, ending.exception
        fail = partial(failure, call, exception=error)
        if kind == "unsendable":
            return self._without_result(error)
        if kind == "not_started":
            return self._not_started(error)
        if isinstance(error, ToolError):
            return fail("tool_failed", message_of(error), retryable=error.retryable)
        what = f"timed out after {tool.timeout:g} s" if kind == "timeout" else "failed"
        if tool.side_effect:
            self.in_doubt = True
            code = "tool_failed" if kind == "raised" else "outcome_unknown"
            return fail(code, f"The tool {what}. {_DO_NOT_REPEAT}", retryable=False)
        if kind == "timeout":
            return fail("timeout", f"The tool {what}.")
        return fail("tool_failed", "The tool failed with an internal error.", retryable=False)

    def _without_result(self, error: BaseException | None) -> Outcome:
        call, too_large = self._job.call, isinstance(error, ResultTooLarge)
        reason = str(error) if too_large else "The result cannot be written as JSON."
        if self._job.tool.side_effect:  # An error would invite the model to do it again.
            return Outcome(call, exception=error, note=f"The call took effect. {reason}")
        if too_large:
            return failure(call, "limit", f"{reason} Ask for less.", exception=error)
        return failure(call, "tool_failed", reason, retryable=False, exception=error)


def _is_shortage(error: BaseException | None) -> bool:
    """Whether the system has no thread, process, file or memory to give just now."""
    if isinstance(error, NoThread | BlockingIOError | MemoryError):
        return True
    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
