"""Checking a run's arguments, and putting its parts together."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Any, TypeAlias, _SpecialForm

from typing_extensions import TypeAliasType

from argguard._guard import Guard
from argguard._loop.budget import Budget
from argguard._loop.connection import Connection
from argguard._loop.conversation import Plan
from argguard._loop.events import Event
from argguard._loop.machine import Machine
from argguard._loop.output import Output
from argguard._loop.wording import output_in_text, tools_in_text
from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.errors.feedback import Feedback, checked_feedback
from argguard._pipeline.options import Options
from argguard._pipeline.pipeline import Pipeline
from argguard._providers.codec import Codec, Settings, paragraphs
from argguard._providers.codecs import ApiName
from argguard._tools.toolbox import Toolbox

# Targets whose value a type checker cannot name: JSON Schemas, unions, Literal and Annotated.
Untyped: TypeAlias = Mapping[str, Any] | bool | UnionType | _SpecialForm | TypeAliasType | None

SET_BY_THE_LOOP = frozenset({"model", "messages", "input", "contents", "stream"})
_TYPES: dict[str, Any] = {
    "model": str,
    "api": str | None,
    "budget": Budget | None,
    "scope": str | None,
    "request": Mapping | None,
    "on_event": Callable | None,
    **dict.fromkeys(("stream", "parallel", "require_tool", "text_calls", "leaked_calls"), bool),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    model: str
    api: ApiName | None
    request: Mapping[str, Any] | None
    context: Any
    output: Any
    feedback: Feedback
    stream: bool = False
    budget: Budget | None = None
    scope: str | None = None
    parallel: bool = True
    require_tool: bool = False
    text_calls: bool = False
    leaked_calls: bool = False
    on_event: Callable[[Event], object] | None = None

    def __post_init__(self) -> None:
        for name, kind in _TYPES.items():
            if not isinstance(value := getattr(self, name), kind):
                raise TypeError(f"{name} cannot be of type {type(value).__name__}")
        checked_feedback(self.feedback)
        if taken := SET_BY_THE_LOOP.intersection(self.request or ()):
            raise ValueError(f"request cannot hold {min(taken)!r}, which the loop sets")


@dataclass(frozen=True, slots=True)
class PreparedRun:
    machine: Machine
    connection: Connection
    box: Toolbox
    context: Any
    scope: str
    on_event: Callable[[Event], object]


def refuse_unknown(names: Mapping[str, Any]) -> None:
    if names:
        where = "a provider's parameters go in request={}"
        raise TypeError(f"unknown option {min(names)!r}; {where}")


def prepare(
    client: Any, box: Toolbox, prompt: str | Sequence[Any], options: RunOptions, asynchronous: bool
) -> PreparedRun:
    if not isinstance(box, Toolbox):
        raise TypeError(f"box must be a Toolbox, got {type(box).__name__}")
    connection = Connection(client, options.api, stream=options.stream, asynchronous=asynchronous)
    tools, target = list(box._declarations.values()), options.output
    # Many servers take no answer format beside tools, so the schema goes into the prompt.
    output = None if target is None else Output(pipeline_of(target, {}), options.context)
    settings = Settings(
        model=options.model,
        tools=[] if options.text_calls else tools,
        stream=options.stream,
        parallel=options.parallel,
        instructions=paragraphs(
            tools_in_text(tools, parallel=options.parallel) if options.text_calls else "",
            output_in_text(output.shown_schema) if output else "",
        ),
        extra=options.request or {},
    )
    plan = Plan(
        codec=connection.codec,
        settings=settings,
        box=box,
        messages=first_messages(connection.codec, prompt),
        budget=options.budget or Budget(),
        output=output,
        require_tool=options.require_tool,
        text_calls=options.text_calls,
        leaked_calls=options.leaked_calls,
        previews=options.on_event is not None,
        feedback=options.feedback,
        context=options.context,
    )
    scope = f"run_{os.urandom(12).hex()}" if options.scope is None else options.scope
    on_event = options.on_event or (lambda event: None)
    return PreparedRun(Machine(plan), connection, box, options.context, scope, on_event)


def pipeline_of(target: Any, parsing: Mapping[str, Any]) -> Pipeline:
    refuse_unknown({k: v for k, v in parsing.items() if k not in Options.__dataclass_fields__})
    if not isinstance(target, Guard):
        return pipeline_for(target, parsing)
    if parsing:
        raise TypeError(f"a Guard has its own options, so {min(parsing)!r} cannot be given too")
    return target._pipeline


def first_messages(codec: Codec, prompt: str | Sequence[Any]) -> Sequence[Any]:
    if not isinstance(prompt, str | list | tuple):
        raise TypeError(f"prompt must be text or a list of messages, got {type(prompt).__name__}")
    if not prompt:
        raise ValueError("the prompt is empty")
    return [codec.user(prompt)] if isinstance(prompt, str) else prompt
