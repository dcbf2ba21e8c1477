"""One batch of calls, run in an order that keeps every tool's marks.

The caller's own thread or task validates, authorizes and approves, one call at a time and as late
as possible, so that nobody is asked about a call that will be skipped. Only the runs overlap.
"""

from collections import Counter, deque
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from argguard._calls.call import Call
from argguard._pipeline.errors.wording import show
from argguard._pipeline.values import canonical
from argguard._tools.admission import Hook, Job, denial, validated
from argguard._tools.attempt import Attempt
from argguard._tools.context import context_arguments
from argguard._tools.ledger import CatchingUpLedger
from argguard._tools.metrics import count_call
from argguard._tools.outcome import Outcome, ToolError, failure, message_of
from argguard._tools.runtime import NoThread, Runtime, Stopped
from argguard._tools.side_effect import SideEffect, ledger_id
from argguard._tools.tool import Tool

_MOST_AT_ONCE = 256  # A model's reply must not decide how many threads there are.


@dataclass(frozen=True, slots=True)
class SharedRules:
    """What all turns of one Toolbox share."""

    tools: Mapping[str, Tool]
    authorize: Hook | None
    approve: Hook | None
    ledger: CatchingUpLedger
    has_ledger: bool  # Without one of the user's, `ledger` forgets each call that has finished.


class _Identity(NamedTuple):
    """What is equal for a call and its repeat in one turn."""

    id: str
    tool: str
    arguments: str | None  # This is None for a refused call.


class Schedule:
    def __init__(
        self, rules: SharedRules, context: Any, scope: str | None, runtime: Runtime
    ) -> None:
        self._rules = rules
        self._context = context
        self._scope = scope
        self._runtime = runtime
        self._waker = runtime.waker()
        # These three are keyed by a call's position in the turn.
        self._jobs: dict[int, Job] = {}
        self._running: dict[int, Attempt] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._ended: deque[tuple[int, Outcome | BaseException]] = deque()
        self._unfinished: Counter[str] = Counter()
        self._failed: set[str] = set()
        self._has_unknown_tool = False
        self._in_doubt = False

    async def run(self, calls: Sequence[Call]) -> list[Outcome]:
        self._validate(calls)
        try:
            for group in _groups(self._jobs):
                await self._run_group(group)
        except BaseException:
            for attempt in self._running.values():
                attempt.waker.stop()
            await self._runtime.drain()
            raise
        return [self._outcomes[position] for position in range(len(calls))]

    def _validate(self, calls: Sequence[Call]) -> None:
        checked = [validated(call, self._rules.tools, self._context) for call in calls]
        shared = _identities_under_shared_ids(checked)
        ids_tell_calls_apart = _has_one_call_for_each_id(set(shared.values()))
        seen: Counter[_Identity] = Counter()
        for position, job in enumerate(checked):
            if isinstance(job, Outcome):
                self._record(position, job)
                continue
            if position in shared:
                job.repeats = seen[shared[position]]
                seen[shared[position]] += 1
            if job.repeats and ids_tell_calls_apart:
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
            # Calls of one tool wait for the same others, so it is enough to watch one of them.
            one_of_each_tool = {self._jobs[p].tool: p for p in waiting}.values()
            while waiting and all(map(self._is_blocked, one_of_each_tool)):
                await self._collect()
        while self._running:
            await self._collect()

    def _is_blocked(self, position: int) -> bool:
        return any(self._unfinished[name] for name in self._jobs[position].tool.after)

    async def _start(self, position: int, only_one: bool) -> None:
        job = self._jobs[position]
        if (refusal := await self._refusal(job)) is not None:
            self._finish(position, refusal)
            return
        try:
            job.keywords.update(context_arguments(job.tool.function.context, self._context))
            effect = self._side_effect_of(job)
        except Exception as error:  # The context does not fit, or the user's key function failed.
            self._finish(position, _not_started(job, error))
            return
        attempt = Attempt(job, self._runtime, partial(self._held_back, job))
        self._running[position] = attempt
        await self._launch(partial(self._attempt, position, attempt, effect), only_one)

    async def _launch(self, work: Callable[[], Coroutine[Any, Any, None]], only_one: bool) -> None:
        if only_one and self._runtime.loop is None:
            await work()  # A lone call needs no thread of its own.
            return None
        while True:
            try:
                return self._runtime.spawn(work)
            except NoThread:
                if len(self._running) == 1:
                    return await work()
                await self._collect()  # A call that ends gives its threads back.

    async def _refusal(self, job: Job) -> Outcome | None:
        """The outcome of a job that may not run, or None if it may."""
        if (skipped := self._held_back(job)) is not None:
            return skipped
        if (unscoped := self._without_scope(job)) is not None:
            return unscoped
        return await denial(job, self._rules.authorize, self._rules.approve, self._runtime)

    def _held_back(self, job: Job) -> Outcome | None:
        for name in job.tool.after:
            if name in self._failed:
                message = f"Not run: it must follow {show(name, 128)}, which did not succeed."
                return failure(job.call, "skipped", message)
        if job.tool.after and self._has_unknown_tool:
            message = "Not run: it may have to follow a call in this turn that was not understood."
            return failure(job.call, "skipped", message)
        if job.tool.side_effect and self._in_doubt:
            message = "Not run: the outcome of an earlier action is unknown."
            return failure(job.call, "skipped", message, retryable=False)
        return None

    def _without_scope(self, job: Job) -> Outcome | None:
        """Refuse a side effect whose retry the ledger could not tell from another user's call."""
        uses_default_key = job.tool.side_effect and job.tool.key is None
        if not (self._rules.has_ledger and uses_default_key and self._scope is None):
            return None
        advice = (
            f"with a ledger, the side effect {job.call.name} needs a key or a scope: register it "
            "with key=..., or pass scope=... to execute, such as the conversation's id. "
            'scope="" reaches what was stored without one'
        )
        return _not_started(job, ValueError(advice))

    def _side_effect_of(self, job: Job) -> SideEffect | None:
        if not job.tool.side_effect:
            return None
        return SideEffect(job, self._scope or "", self._context)

    async def _attempt(self, position: int, attempt: Attempt, effect: SideEffect | None) -> None:
        ended: Outcome | BaseException
        try:
            if effect is None:
                ended = await attempt.run()
            else:
                ended = await attempt.run_once(self._rules.ledger, effect)
        except Stopped:
            return
        except Exception as error:  # The system failed. The turn's other outcomes still count.
            ended = attempt.broken_by(error)
        except BaseException as error:  # `run` raises this on the caller's side.
            ended = error
        if attempt.in_doubt:
            self._in_doubt = True
        self._ended.append((position, ended))
        self._waker.wake()

    async def _collect(self) -> None:
        while not self._ended:
            await self._waker.wait()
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
            self._has_unknown_tool |= name not in self._rules.tools
        count_call(name if name in self._rules.tools else None, outcome.call.repairs, error)


def _not_started(job: Job, error: Exception) -> Outcome:
    if isinstance(error, ToolError):
        message, retryable = message_of(error), error.retryable
    else:
        message, retryable = "The tool could not be started.", False
    return failure(job.call, "tool_failed", message, retryable=retryable, exception=error)


def _identities_under_shared_ids(checked: Sequence[Job | Outcome]) -> dict[int, _Identity]:
    """By position, the identity of each call whose id another call of the turn has too."""
    uses_of_id = Counter(map(_id_of, checked))
    return {
        position: _identity(each)
        for position, each in enumerate(checked)
        if uses_of_id[_id_of(each)] > 1
    }


def _has_one_call_for_each_id(identities: set[_Identity]) -> bool:
    """A server that gives one id to different calls says nothing by giving it to equal ones."""
    return len(identities) == len({identity.id for identity in identities})


def _id_of(checked: Job | Outcome) -> str:
    if isinstance(checked, Job) and checked.tool.side_effect:
        return ledger_id(checked.call)
    return checked.call.id


def _identity(checked: Job | Outcome) -> _Identity:
    arguments = canonical(checked.canonical_arguments) if isinstance(checked, Job) else None
    return _Identity(_id_of(checked), checked.call.name, arguments)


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
