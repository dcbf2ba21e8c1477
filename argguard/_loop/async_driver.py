"""The loop for an asynchronous client."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Never

from argguard._guard import Guard
from argguard._loop.budget import Budget
from argguard._loop.early_starts import EarlyStarts
from argguard._loop.events import Event, outcome_events
from argguard._loop.result import RunResult, T
from argguard._loop.setup import PreparedRun, RunOptions, Untyped, prepare, refuse_unknown
from argguard._pipeline.errors.feedback import Feedback
from argguard._providers.codecs import ApiName
from argguard._tools.outcome import Outcome
from argguard._tools.toolbox import Toolbox

_Early = dict[int | None, asyncio.Task[list[Outcome]]]


async def arun(
    client: Any,
    box: Toolbox,
    prompt: str | Sequence[Any],
    *,
    model: str,
    api: ApiName | None = None,
    stream: bool = False,
    budget: Budget | None = None,
    context: Any = None,
    scope: str | None = None,
    request: Mapping[str, Any] | None = None,
    parallel: bool = True,
    require_tool: bool = False,
    text_calls: bool = False,
    leaked_calls: bool = False,
    output: type[T] | Guard[T] | Untyped = None,
    feedback: Feedback = "text",
    on_event: Callable[[Event], object] | None = None,
    **unknown: Never,
) -> RunResult[T]:
    """Ask a model with an async client, and run its calls until it answers or a budget ends it.

    It takes, returns and raises what `run` does. `on_event`, and a function given as `client`,
    may be async.
    """
    refuse_unknown(unknown)
    options = RunOptions(
        model=model,
        api=api,
        stream=stream,
        budget=budget,
        context=context,
        scope=scope,
        request=request,
        parallel=parallel,
        require_tool=require_tool,
        text_calls=text_calls,
        leaked_calls=leaked_calls,
        output=output,
        feedback=feedback,
        on_event=on_event,
    )
    return await drive(prepare(client, box, prompt, options, asynchronous=True))


async def drive(prepared: PreparedRun) -> RunResult[Any]:
    machine = prepared.machine
    while machine.result is None:
        early = _Early()
        try:
            await _read_reply(prepared, early)
            calls, events = machine.end_turn()
            await _emit(prepared, events)
            outcomes = await _execute(
                prepared, EarlyStarts(calls, machine.reader.early, prepared.box), early
            )
        finally:
            for task in early.values():
                task.cancel()
            await asyncio.gather(*early.values(), return_exceptions=True)
        machine.record(outcomes)
        await _emit(prepared, outcome_events(outcomes))
    return machine.result


async def _read_reply(prepared: PreparedRun, early: _Early) -> None:
    machine = prepared.machine
    payloads = prepared.connection.apayloads(machine.begin())
    clock = asyncio.timeout(machine.seconds_left)
    try:
        async with clock, aclosing(payloads):
            async for payload in payloads:
                for event in machine.receive(payload):
                    if event.call and machine.may_start(event):
                        work = prepared.box.aexecute([event.call], prepared.context, prepared.scope)
                        early[event.index] = asyncio.create_task(work)
                    await _emit(prepared, [event])
                if machine.reader.is_too_long:
                    break
    except TimeoutError:
        if not clock.expired():
            raise
        machine.time_out()


async def _execute(prepared: PreparedRun, batch: EarlyStarts, early: _Early) -> list[Outcome]:
    if batch.rest_waits and early:
        await asyncio.wait(early.values())
    rest = (
        await prepared.box.aexecute(batch.rest, prepared.context, prepared.scope)
        if batch.rest
        else []
    )
    return batch.merge([(await early[index])[0] for index in batch.kept], rest)


async def _emit(prepared: PreparedRun, events: Iterable[Event]) -> None:
    for event in events:
        if inspect.isawaitable(returned := prepared.on_event(event)):
            await returned
