"""Checking a run's arguments, and putting its parts together."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Required, TypedDict

from argguard._loop.budget import Budget
from argguard._loop.connection import Connection
from argguard._loop.machine import Machine
from argguard._loop.wording import tools_in_text
from argguard._pipeline.feedback import Feedback, checked_feedback
from argguard._pipeline.guard import Guard
from argguard._providers.api import Settings
from argguard._providers.events import Event
from argguard._providers.registry import api_named
from argguard._tools.toolbox import Toolbox

_SET_BY_THE_LOOP = frozenset({"model", "messages", "input", "contents", "stream"})


class RunOptions(TypedDict, total=False):
    model: Required[str]
    api: Literal["openai", "responses", "anthropic", "gemini"] | None
    stream: bool
    budget: Budget | None
    context: Any
    scope: str | None
    request: Mapping[str, Any] | None
    parallel: bool
    require_tool: bool
    text_calls: bool
    output: Any
    feedback: Feedback
    on_event: Callable[[Event], object] | None


_TYPES: dict[str, Any] = {
    "model": str,
    "api": str | None,
    "budget": Budget | None,
    "scope": str | None,
    "request": Mapping | None,
    "on_event": Callable | None,
    **dict.fromkeys(("stream", "parallel", "require_tool", "text_calls"), bool),
    **dict.fromkeys(("context", "output", "feedback"), object),
}


@dataclass(frozen=True, slots=True)
class Run:
    machine: Machine
    connection: Connection
    box: Toolbox
    context: Any
    scope: str
    on_event: Callable[[Event], object]


def prepare(
    client: Any, box: Toolbox, prompt: str | Sequence[Any], options: RunOptions, asynchronous: bool
) -> Run:
    _check(box, prompt, options)
    stream, parallel = options.get("stream", False), options.get("parallel", True)
    text_calls, output = options.get("text_calls", False), options.get("output")
    connection = Connection(client, options.get("api"), stream=stream, asynchronous=asynchronous)
    api, tools = api_named(connection.api), list(box._declarations.values())
    settings = Settings(
        model=options["model"],
        tools=[] if text_calls else tools,
        stream=stream,
        parallel=parallel,
        instructions=tools_in_text(tools, parallel=parallel) if text_calls else "",
        extra=options.get("request") or {},
    )
    machine = Machine(
        api,
        settings,
        box,
        [api.user(prompt)] if isinstance(prompt, str) else prompt,
        options.get("budget") or Budget(),
        output=output if output is None or isinstance(output, Guard) else Guard(output),
        require_tool=options.get("require_tool", False),
        text_calls=text_calls,
        previews=options.get("on_event") is not None,
        feedback=checked_feedback(options.get("feedback", "json")),
    )
    scope = options.get("scope")
    scope = f"run_{os.urandom(12).hex()}" if scope is None else scope
    on_event = options.get("on_event") or (lambda event: None)
    return Run(machine, connection, box, options.get("context"), scope, on_event)


def _check(box: Toolbox, prompt: Any, options: RunOptions) -> None:
    if not isinstance(box, Toolbox):
        raise TypeError(f"box must be a Toolbox, got {type(box).__name__}")
    if not isinstance(prompt, str | list | tuple):
        raise TypeError(f"prompt must be text or a list of messages, got {type(prompt).__name__}")
    if not prompt:
        raise ValueError("the prompt is empty")
    if "model" not in options:
        raise TypeError("model is required")
    for name, value in options.items():
        if name not in _TYPES:
            raise TypeError(f"unknown option {name!r}; a provider's parameters go in request={{}}")
        if not isinstance(value, _TYPES[name]):
            raise TypeError(f"{name} cannot be of type {type(value).__name__}")
    if taken := _SET_BY_THE_LOOP.intersection(options.get("request") or ()):
        raise ValueError(f"request cannot hold {min(taken)!r}, which the loop sets")
