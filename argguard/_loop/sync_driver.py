"""The loop for a synchronous client."""

import inspect
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from contextvars import copy_context
from typing import Any, Unpack

from argguard._calls.call import Call
from argguard._loop.batch import Batch
from argguard._loop.connection import OutOfTime, within
from argguard._loop.result import RunResult
from argguard._loop.setup import Run, RunOptions, prepare
from argguard._providers.events import Event, outcome_events
from argguard._tools.outcome import Outcome
from argguard._tools.toolbox import Toolbox

_Early = dict[int | None, Future[Outcome]]


def run(
    client: Any, box: Toolbox, prompt: str | Sequence[Any], **options: Unpack[RunOptions]
) -> RunResult:
    """Ask a model, run its calls and send back the results, until it answers or a budget ends it.

    `client` is an OpenAI, Anthropic or Gemini SDK client, or a function that takes the same
    keyword arguments. `prompt` is text or a list of messages in that provider's shape. What the
    model or the provider does wrong ends as `status="handoff"`, never as an exception.
    """
    if inspect.iscoroutinefunction(options.get("on_event")):
        raise TypeError("on_event is async: use arun")
    this = prepare(client, box, prompt, options, asynchronous=False)
    machine = this.machine
    while machine.result is None:
        early = _listen(this)
        calls, events = machine.end_turn()
        _emit(this, events)
        outcomes = _execute(this, Batch(calls, machine.turn.early, box), early)
        machine.record(outcomes)
        _emit(this, outcome_events(outcomes))
    return machine.result


def _listen(this: Run) -> _Early:
    machine, early = this.machine, _Early()
    payloads = this.connection.payloads(machine.begin())
    if (seconds := machine.seconds_left) is not None:
        payloads = within(seconds, payloads)
    try:
        with closing(payloads):
            for payload in payloads:
                for event in machine.receive(payload):
                    if event.call and machine.may_start(event):
                        early[event.index] = _start(this, event.call)
                    this.on_event(event)
                if machine.turn.is_too_long:
                    break
    except OutOfTime:
        machine.time_out()
    return early


def _start(this: Run, call: Call) -> Future[Outcome]:
    future = Future[Outcome]()

    def work() -> None:
        try:
            future.set_result(this.box.execute([call], this.context, this.scope)[0])
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    return future


def _execute(this: Run, batch: Batch, early: _Early) -> list[Outcome]:
    if batch.rest_waits:
        wait(early.values())
    rest = this.box.execute(batch.rest, this.context, this.scope) if batch.rest else []
    return batch.merge([early[index].result() for index in batch.kept], rest)


def _emit(this: Run, events: Iterable[Event]) -> None:
    for event in events:
        this.on_event(event)
