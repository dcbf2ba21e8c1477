"""The loop for an asynchronous client."""

import asyncio
import inspect
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from typing import Any, Unpack

from argguard._loop.batch import Batch
from argguard._loop.result import RunResult
from argguard._loop.setup import Run, RunOptions, prepare
from argguard._providers.events import Event, outcome_events
from argguard._tools.outcome import Outcome
from argguard._tools.toolbox import Toolbox

_Early = dict[int | None, asyncio.Task[list[Outcome]]]


async def arun(
    client: Any, box: Toolbox, prompt: str | Sequence[Any], **options: Unpack[RunOptions]
) -> RunResult:
    """As `run`, with the SDK's async client. `on_event` may be async too."""
    this = prepare(client, box, prompt, options, asynchronous=True)
    machine = this.machine
    while machine.result is None:
        early = _Early()
        try:
            await _listen(this, early)
            calls, events = machine.end_turn()
            await _emit(this, events)
            outcomes = await _execute(this, Batch(calls, machine.turn.early, box), early)
        finally:
            for task in early.values():
                task.cancel()
            await asyncio.gather(*early.values(), return_exceptions=True)
        machine.record(outcomes)
        await _emit(this, outcome_events(outcomes))
    return machine.result


async def _listen(this: Run, early: _Early) -> None:
    machine = this.machine
    payloads = this.connection.apayloads(machine.begin())
    clock = asyncio.timeout(machine.seconds_left)
    try:
        async with clock, aclosing(payloads):
            async for payload in payloads:
                for event in machine.receive(payload):
                    if event.call and machine.may_start(event):
                        work = this.box.aexecute([event.call], this.context, this.scope)
                        early[event.index] = asyncio.create_task(work)
                    await _emit(this, [event])
                if machine.turn.is_too_long:
                    break
    except TimeoutError:
        if not clock.expired():
            raise
        machine.time_out()


async def _execute(this: Run, batch: Batch, early: _Early) -> list[Outcome]:
    if batch.rest_waits and early:
        await asyncio.wait(early.values())
    rest = await this.box.aexecute(batch.rest, this.context, this.scope) if batch.rest else []
    return batch.merge([(await early[index])[0] for index in batch.kept], rest)


async def _emit(this: Run, events: Iterable[Event]) -> None:
    for event in events:
        if inspect.isawaitable(returned := this.on_event(event)):
            await returned
