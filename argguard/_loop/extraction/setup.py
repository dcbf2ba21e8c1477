"""Checking an extraction's arguments, and choosing how its schema is sent."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from argguard._loop.budget import Budget
from argguard._loop.connection import Connection
from argguard._loop.conversation import Plan
from argguard._loop.extraction.drivers import Callbacks, PreparedExtraction
from argguard._loop.extraction.many_items import ListExtraction
from argguard._loop.extraction.one_value import ValueExtraction
from argguard._loop.output import Host, Mode, Output
from argguard._loop.setup import RunOptions, first_messages, pipeline_of
from argguard._loop.wording import output_in_text
from argguard._providers.codec import AnswerFormat, Settings
from argguard._tools.toolbox import Toolbox

# A list that has not ended after so many requests is taken to be endless.
_MOST_REQUESTS_FOR_A_LIST = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    """The arguments of `extract` or `extract_items`."""

    client: Any
    prompt: str | Sequence[Any]
    options: RunOptions
    parse_options: Mapping[str, Any]
    mode: Mode
    retries: int
    callbacks: Callbacks
    is_list: bool
    is_async: bool

    def __post_init__(self) -> None:
        if type(self.retries) is not int or self.retries < 0:
            raise ValueError(f"retries must be a whole number, 0 or more, got {self.retries!r}")
        for name, callback in self.callbacks._asdict().items():
            if callback is not None and not callable(callback):
                raise TypeError(f"{name} cannot be of type {type(callback).__name__}")
            if inspect.iscoroutinefunction(callback) and not self.is_async:
                raise TypeError(f"{name} is async: use aextract or aextract_items")

    @property
    def is_streamed(self) -> bool:
        return self.is_list or self.callbacks.on_preview is not None


def prepare(task: Task) -> PreparedExtraction:
    connection = Connection(
        task.client, task.options.api, stream=task.is_streamed, asynchronous=task.is_async
    )
    plan = _plan(task, connection, task.mode)
    connection.codec.request(plan.settings, plan.messages)  # It raises for a wrong `request`.
    has_format = plan.settings.answer_format is not None
    may_fall_back = task.mode == "auto" and has_format and not connection.is_own_host
    fallback = _plan(task, connection, "prompt") if may_fall_back else None
    kind = ListExtraction if task.is_list else ValueExtraction
    return PreparedExtraction(kind(plan, fallback, task.retries), connection, task.callbacks)


def _plan(task: Task, connection: Connection, mode: Mode) -> Plan:
    options, codec = task.options, connection.codec
    pipeline = pipeline_of(options.output, task.parse_options)
    host = Host(codec.strict_subset, is_own=connection.is_own_host)
    output = Output(pipeline, options.context, mode, host, is_list=task.is_list)
    settings = Settings(
        model=options.model,
        tools=list(output._declarations.values()),
        stream=task.is_streamed,
        parallel=True,
        instructions=output_in_text(output.shown_schema) if output.is_in_prompt else "",
        extra=options.request or {},
        answer_format=AnswerFormat(output.name, output.schema) if output.mode == "native" else None,
        forced_tool=output.name if output.mode == "tool" else None,
    )
    # The answer's own limit on size applies, with the usual room for what stands around it.
    size = pipeline.options.limits.max_bytes + Budget().max_response_bytes
    budget = Budget(max_turns=_MOST_REQUESTS_FOR_A_LIST, max_response_bytes=size, max_id_chars=size)
    return Plan(
        codec=codec,
        settings=settings,
        box=Toolbox(),
        messages=first_messages(codec, task.prompt),
        budget=budget,
        output=output,
        previews=task.is_streamed,
        feedback=options.feedback,
        context=options.context,
    )
