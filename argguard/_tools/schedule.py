"""One batch of calls, run in an order that keeps every tool's marks.

The caller's own thread or task validates, authorizes and approves, one call at a time and as late
as possible, so that nobody is asked about a call that will be skipped. Only the runs overlap.
"""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from argguard._calls.call import Call
from argguard._pipeline.errors.wording import show
from argguard._tools.admission import Hook, Job, denial, validated
from argguard._tools.attempt import Attempt
from argguard._tools.context import context_arguments
from argguard._tools.ledger import Ledger, Record
from argguard._tools.metrics import count_call
from argguard._tools.outcome import Outcome, ToolError, failure, message_of
from argguard._tools.results import key_data
from argguard._tools.runtime import NoThread, Runtime, Stopped
from argguard._tools.tool import Tool

_MOST_AT_ONCE = 256  # A model's reply must not decide how many threads there are.


@dataclass(frozen=True, slots=True)
class SharedRules:
    """What all turns of one Toolbox share."""

    tools: Mapping[str, Tool]
    authorize: Hook | None
    approve: Hook | None
    ledger: Ledger


class Schedule:
    def __init__(self, rules: SharedRules, context: Any, scope: str, runtime: Runtime) -> None:
        self._rules = rules
        self._context = context
        self._scope = scope
        self._runtime = runtime
        self._bell = runtime.bell()
        self._jobs: dict[int, Job] = {}  # Like the next two, by position in the turn.
        self._running: dict[int, Attempt] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._ended: deque[tuple[int, Outcome | BaseException]] = deque()
        self._unfinished: Counter[str] = Counter()
        self._failed: set[str] = set()
        self._has_unread_call = False  # One that names no registered tool.
        self._in_doubt = False

    async def run(self, calls: Sequence[Call]) -> list[Outcome]:
        self._validate(calls)
        try:
            for group in _groups(self._jobs):
                await self._run_group(group)
        except BaseException:
            for attempt in self._running.values():
                attempt.bell.stop()
            await self._runtime.drain()
            raise
        return [self._outcomes[position] for position in range(len(calls))]

    def _validate(self, calls: Sequence[Call]) -> None:
        checked = [validated(call, self._rules.tools, self._context) for call in calls]
        ids = Counter(each.call.id for each in checked)
        shared = {i: _identity(each) for i, each in enumerate(checked) if ids[each.call.id] > 1}
        # A server that gives one id to different calls says nothing by giving it to equal ones.
        distinct = set(shared.values())
        ids_tell = len(distinct) == len({id for id, _, _ in distinct})
        seen: Counter[tuple[str, str, str]] = Counter()
        for position, job in enumerate(checked):
            if isinstance(job, Outcome):
                self._record(position, job)
                continue
            if position in shared:
                job.repeats = seen[shared[position]]
                seen[shared[position]] += 1
            if job.repeats and ids_tell:
                message = "This repeats an earlier call, and was not run again."
                self._record(
                    position, failure(job.call, "duplicate_call", message, retryable=False)
                )
                continue
            self._jobs[position] = job
            self._unfinished[job.call.name] += 1

    async def _run_group(self, waiting: list[int]) -> None:
        only_one = len(waiting) == 1
        while waiting:
            blocked = []
            for position in waiting:
                if self._is_blocked(position):
                    blocked.append(position)
                    continue
                while len(self._running) >= _MOST_AT_ONCE:
                    await self._collect()
                await self._start(position, only_one)
            waiting = blocked
            one_of_each_tool = {self._jobs[p].tool: p for p in waiting}.values()
            while waiting and all(map(self._is_blocked, one_of_each_tool)):
                await self._collect()
        while self._running:
            await self._collect()

    def _is_blocked(self, position: int) -> bool:
        return any(self._unfinished[name] for name in self._jobs[position].tool.after)

    async def _start(self, position: int, only_one: bool) -> None:
        job, rules = self._jobs[position], self._rules
        admitted = (
            self._held_back(job)
            or await denial(job, self._context, rules.authorize, rules.approve, self._runtime)
            or self._prepare(job)
        )
        if isinstance(admitted, Outcome):
            self._finish(position, admitted)
            return None
        attempt = Attempt(job, self._runtime, partial(self._held_back, job))
        self._running[position] = attempt
        work = partial(self._attempt, position, attempt, admitted)
        if only_one and self._runtime.loop is None:
            await work()  # Saves a thread.
            return None
        while True:
            try:
                return self._runtime.spawn(work)
            except NoThread:
                if len(self._running) == 1:
                    return await work()
                await self._collect()  # A call that ends gives its threads back.

    def _held_back(self, job: Job) -> Outcome | None:
        for name in job.tool.after:
            if name in self._failed:
                message = f"Not run: it must follow {show(name, 128)}, which did not succeed."
                return failure(job.call, "skipped", message)
        if job.tool.after and self._has_unread_call:
            message = "Not run: it may have to follow a call in this turn that was not understood."
            return failure(job.call, "skipped", message)
        if job.tool.side_effect and self._in_doubt:
            message = "Not run: the outcome of an earlier action is unknown."
            return failure(job.call, "skipped", message, retryable=False)
        return None

    def _prepare(self, job: Job) -> Outcome | Record | None:
        """Fill the context parameters, and make a side effect's record."""
        tool, key = job.tool, None
        try:
            job.keywords.update(context_arguments(tool.function.context, self._context))
            if not tool.side_effect:
                return None
            if tool.key is not None:
                key = key_data(tool.key(job.shown(), self._context))
                if key in (None, "", [], {}):
                    raise ValueError(f"the key function of {job.call.name} returned {key!r}")
            return Record.new(job.call, tool.declaration, self._scope, key, job.repeats)
        except Exception as error:
            message = (
                message_of(error)
                if isinstance(error, ToolError)
                else "The tool could not be started."
            )
            retryable = isinstance(error, ToolError) and error.retryable
            return failure(job.call, "tool_failed", message, retryable=retryable, exception=error)

    async def _attempt(self, position: int, attempt: Attempt, record: Record | None) -> None:
        ended: Outcome | BaseException
        try:
            if record is None:
                ended = await attempt.run()
            else:
                ended = await attempt.run_once(self._rules.ledger, record)
        except Stopped:
            return
        except Exception as error:  # No memory, no file: the turn's other outcomes still count.
            ended = attempt.broken_by(error)
        except BaseException as error:  # For `run` to raise, on the caller's side.
            ended = error
        if attempt.in_doubt:
            self._in_doubt = True
        self._ended.append((position, ended))
        self._bell.ring()

    async def _collect(self) -> None:
        while not self._ended:
            await self._bell.wait()
        position, ended = self._ended.popleft()
        del self._running[position]
        if isinstance(ended, BaseException):
            raise ended
        self._finish(position, ended)

    def _finish(self, position: int, outcome: Outcome) -> None:
        self._unfinished[outcome.call.name] -= 1
        self._record(position, outcome)

    def _record(self, position: int, outcome: Outcome) -> None:
        self._outcomes[position] = outcome
        name, error = outcome.call.name, outcome.error
        if error is not None and error.code != "duplicate_call":
            self._failed.add(name)
            self._has_unread_call |= name not in self._rules.tools
        count_call(name if name in self._rules.tools else None, outcome.call.repairs, error)


def _identity(checked: Job | Outcome) -> tuple[str, str, str]:
    call = checked.call
    if isinstance(checked, Outcome):
        return call.id, call.name, "refused"
    return call.id, call.name, checked.tool.declaration.essential(call.arguments)


def _groups(jobs: Mapping[int, Job]) -> Iterator[list[int]]:
    """The positions that may overlap, group by group."""
    group: list[int] = []
    for position in _ordered(jobs):
        if jobs[position].tool.runs_alone:
            yield group
            yield [position]
            group = []
        else:
            group.append(position)
    yield group


def _ordered(jobs: Mapping[int, Job]) -> list[int]:
    """The model's order, except that a call pulls those that it must follow ahead of itself."""
    by_name: dict[str, list[int]] = {}
    for position, job in jobs.items():
        by_name.setdefault(job.call.name, []).append(position)
    order: dict[int, None] = {}
    for position in jobs:
        _place(position, jobs, by_name, order)
    return list(order)


def _place(
    position: int, jobs: Mapping[int, Job], unpulled: dict[str, list[int]], order: dict[int, None]
) -> None:
    for name in jobs[position].tool.after:
        for earlier in unpulled.pop(name, ()):
            _place(earlier, jobs, unpulled, order)
    order.setdefault(position)
