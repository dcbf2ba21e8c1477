"""The loop for a synchronous client."""

import inspect
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from contextvars import copy_context
from typing import Any, Never

from argguard._calls.call import Call
from argguard._guard import Guard
from argguard._loop.budget import Budget
from argguard._loop.connection import OutOfTime, within
from argguard._loop.early_starts import EarlyStarts
from argguard._loop.events import Event, outcome_events
from argguard._loop.result import RunResult, T
from argguard._loop.setup import PreparedRun, RunOptions, Untyped, prepare, refuse_unknown
from argguard._pipeline.errors.feedback import Feedback
from argguard._providers.codecs import ApiName
from argguard._tools.outcome import Outcome
from argguard._tools.toolbox import Toolbox

_Early = dict[int | None, Future[Outcome]]


def run(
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
    """Ask a model, run its calls and send back the results, until it answers or a budget ends it.

    Args:
        client: An OpenAI, Anthropic, Gemini or Ollama client, or a function that takes the same
            keyword arguments.
        box: The tools.
        prompt: Text, or a list of messages in the provider's shape.
        model: The model's name.
        api: `"responses"` for OpenAI's other API, or the API that a function speaks.
        stream: Stream the replies, and start read-only tools early.
        budget: The bounds on turns, calls, tokens and time.
        context: Passed to `box.execute`, and to validators as `info.context`.
        scope: Passed to `box.execute`. Without one, each run has its own.
        request: The provider's own parameters for every turn, such as `temperature`.
        parallel: False asks the provider for one call a turn.
        require_tool: Refuse an answer unless a call of this run succeeded.
        text_calls: Declare the tools in the prompt, and read calls from the text.
        leaked_calls: Take calls that the server left in the text as native ones.
        output: A target or Guard for the answer, which becomes the result's `value`.
        feedback: Whether the model is sent results and errors as `"text"` or `"json"`.
        on_event: Called with each Event.

    Returns:
        The answer and the history. What the model or the provider does wrong ends as
        `status="handoff"`, never as an exception.

    Raises:
        TypeError, ValueError: An argument is wrong.
    """
    if inspect.iscoroutinefunction(on_event):
        raise TypeError("on_event is async: use arun")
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
    return drive(prepare(client, box, prompt, options, asynchronous=False))


def drive(prepared: PreparedRun) -> RunResult[Any]:
    machine = prepared.machine
    while machine.result is None:
        early = _read_reply(prepared)
        calls, events = machine.end_turn()
        _emit(prepared, events)
        outcomes = _execute(prepared, EarlyStarts(calls, machine.reader.early, prepared.box), early)
        machine.record(outcomes)
        _emit(prepared, outcome_events(outcomes))
    return machine.result


def _read_reply(prepared: PreparedRun) -> _Early:
    machine, early = prepared.machine, _Early()
    payloads = prepared.connection.payloads(machine.begin())
    if (seconds := machine.seconds_left) is not None:
        payloads = within(seconds, payloads)
    try:
        with closing(payloads):
            for payload in payloads:
                for event in machine.receive(payload):
                    if event.call and machine.may_start(event):
                        early[event.index] = _start(prepared, event.call)
                    prepared.on_event(event)
                if machine.reader.is_too_long:
                    break
    except OutOfTime:
        prepared.connection.abandon()
        machine.time_out()
    return early


def _start(prepared: PreparedRun, call: Call) -> Future[Outcome]:
    future = Future[Outcome]()

    def work() -> None:
        try:
            future.set_result(prepared.box.execute([call], prepared.context, prepared.scope)[0])
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    except RuntimeError:  # The system has no more threads, and `execute` says so in an outcome.
        work()
    return future


def _execute(prepared: PreparedRun, batch: EarlyStarts, early: _Early) -> list[Outcome]:
    if batch.rest_waits:
        wait(early.values())
    rest = prepared.box.execute(batch.rest, prepared.context, prepared.scope) if batch.rest else []
    return batch.merge([early[index].result() for index in batch.kept], rest)


def _emit(prepared: PreparedRun, events: Iterable[Event]) -> None:
    for event in events:
        prepared.on_event(event)
