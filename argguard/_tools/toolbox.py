"""The allow-list of tools, and the way to run what a model asked of them."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

from argguard._calls.call import Call
from argguard._calls.declarations import Declaration, InContext, declare
from argguard._pipeline.options import Options, ParseOptions
from argguard._tools.admission import Hook
from argguard._tools.functions import Function
from argguard._tools.given_calls import checked_calls
from argguard._tools.ledger import CatchingUpLedger, Ledger, MemoryLedger, Record, Unresolved
from argguard._tools.outcome import Outcome
from argguard._tools.results import json_data
from argguard._tools.runtime import EventLoop, Runtime, Threads, finish
from argguard._tools.schedule import Schedule, SharedRules
from argguard._tools.tool import Tool, ToolDefaults, ToolOptions, check_defaults, check_target

F = TypeVar("F", bound=Callable[..., Any])
Calls = object  # Text, or Calls or an SDK's tool calls: one, a list, or None.


class Toolbox:
    """Runs only calls that are allow-listed, valid and authorized. Safe to share among threads.

    `authorize` may refuse any call, and `approve` must agree to each side effect; both take
    `(call, context)`. `ledger` is a SQLite path, a Redis URL or a `Ledger`. With
    `fenced_calls`, a call in a fence that ends a text runs even after words. Other options, such as
    `timeout` or `coerce`, are defaults for every tool.
    """

    def __init__(
        self,
        *,
        approve: Hook | None = None,
        authorize: Hook | None = None,
        ledger: str | os.PathLike[str] | Ledger | None = None,
        fenced_calls: bool = False,
        **options: Unpack[ToolDefaults],
    ) -> None:
        for name, hook in (("approve", approve), ("authorize", authorize)):
            if hook is not None and not callable(hook):
                raise TypeError(f"{name} must be a function of (call, context), got {hook!r}")
        if not isinstance(fenced_calls, bool):
            raise TypeError(f"fenced_calls must be True or False, got {fenced_calls!r}")
        self._fenced_calls = fenced_calls
        _check_names(options, ToolDefaults.__optional_keys__)
        defaults = dict(options)
        Options(**_take_pipeline_options(defaults))
        check_defaults(defaults)
        self._options = options
        self._tools: dict[str, Tool] = {}
        self._declarations: dict[str, Declaration] = {}
        self._missing: dict[str, str] = {}  # Names in `after` not yet registered, and who asks.
        self._rules = SharedRules(
            self._tools,
            authorize,
            approve,
            CatchingUpLedger(_open_ledger(ledger)),
            has_ledger=ledger is not None,
        )

    @overload
    def tool(self, func: F, /, *, name: str = ..., **options: Unpack[ToolOptions]) -> F: ...
    @overload
    def tool(self, /, *, name: str = ..., **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...

    def tool(
        self, func: Any = None, /, *, name: str | None = None, **options: Unpack[ToolOptions]
    ) -> Any:
        """Register a typed function, and return it unchanged. A decorator, bare or with options.

        Raises TypeError or ValueError for a function, a name or an option that cannot be used.
        """

        def add(func: F) -> F:
            function = Function(func)
            tool_name = function.name if name is None else name
            self._add(tool_name, function.target(), function, options, function.aliases())
            return func

        return add if func is None else add(func)

    def register(
        self, name: str, target: Any, func: Callable[..., Any], **options: Unpack[ToolOptions]
    ) -> None:
        """Register `func`, which takes the fields of a model or JSON Schema by keyword.

        It takes the options of `tool`, and raises as that does.
        """
        self._add(name, target, Function(func), options, aliases={})

    def declarations(self) -> list[dict[str, Any]]:
        """Each tool's name, description and JSON Schema, to show a model."""
        return [as_json(declaration) for declaration in self._declarations.values()]

    def execute(self, calls: Calls, context: Any = None, scope: str | None = None) -> list[Outcome]:
        """Run the calls, and give an outcome for each, in order.

        `calls` is a provider's whole response, whose cut-off calls never run. It may also be a
        model's text, or one or a list of `Call`s or of an SDK's own tool calls, as objects or
        dicts. Raises TypeError for anything else, and never for what a model wrote.
        `scope` names the conversation. With a ledger, a side effect without a `key` needs one.
        """
        return finish(self._turn(context, scope, Threads()).run(self._read(calls, context)))

    async def aexecute(
        self, calls: Calls, context: Any = None, scope: str | None = None
    ) -> list[Outcome]:
        """As `execute`. Async tools run on this event loop, and others in threads."""
        return await self._turn(context, scope, EventLoop()).run(self._read(calls, context))

    def unresolved(self) -> list[Unresolved]:
        """The side effects that are running or whose outcome is unknown, oldest first."""
        entries = (Record(text).as_unresolved() for text in self._rules.ledger.open_records())
        return sorted(entries, key=lambda entry: entry.started)

    def resolve(self, key: str, *, happened: bool, result: Any = None) -> None:
        """Settle an unresolved call: a retry replays `result`, or runs if it never happened.

        `key` is that of an `Unresolved`. Raises ValueError if no such call is unresolved.
        """
        if not isinstance(happened, bool):
            raise TypeError(f"happened must be True or False, got {happened!r}")
        if result is not None and not happened:
            raise ValueError("a call that did not happen has no result")
        ledger, result = self._rules.ledger, json_data(result)
        for record in map(Record, ledger.open_records()):
            if record.fields["key"] != key:
                continue
            is_settled = record.finish(ledger, result) if happened else record.release(ledger)
            if is_settled:
                return
        raise ValueError(f"no unresolved call has the key {key!r}: see unresolved()")

    def _add(
        self,
        name: str,
        target: Any,
        function: Function,
        given: Mapping[str, Any],
        aliases: Mapping[str, str],
    ) -> None:
        _check_names(given, ToolOptions.__optional_keys__)
        if name in self._tools:
            raise ValueError(f"tool {name!r} is registered twice")
        own: dict[str, Any] = dict(self._options)
        if given.get("read_only") or given.get("side_effect"):  # Either replaces the box's mark.
            own |= {"read_only": False, "side_effect": False}
        own |= given
        options = _take_pipeline_options(own)
        description = (
            own.pop("description", None) or function.description() or _description_of(target)
        )
        if options.get("extra") == "ignore" and function.reserved:
            options["schema"] = _forbidding(function.reserved, options.get("schema"))
        declaration = declare(name, target, description, **options)
        declaration = replace(declaration, defaults=function.defaults(), aliases=aliases)
        check_target(target, declaration, function)
        tool = Tool(declaration=declaration, function=function, **own)
        if tool.key is not None and not self._rules.has_ledger:
            raise ValueError("key needs a ledger to remember it: pass one to Toolbox(ledger=...)")
        self._link(name, tool)
        self._tools[name] = tool
        self._declarations[name] = declaration

    def _link(self, name: str, tool: Tool) -> None:
        if tool.after:
            graph = {other: self._tools[other].after for other in self._tools}
            try:
                TopologicalSorter({**graph, name: tool.after}).prepare()
            except CycleError as error:
                raise ValueError(f"after makes a cycle: {' -> '.join(error.args[1])}") from None
        tool.has_dependents = self._missing.pop(name, None) is not None
        for earlier in tool.after:
            if earlier in self._tools:
                self._tools[earlier].has_dependents = True
            else:
                self._missing[earlier] = name

    def _turn(self, context: Any, scope: str | None, runtime: Runtime) -> Schedule:
        if not isinstance(scope, str | None):
            raise TypeError(f"scope must be a string, got {type(scope).__name__}")
        for missing, name in self._missing.items():
            raise ValueError(f"{name} runs after {missing!r}, which is not registered")
        return Schedule(self._rules, context, scope, runtime)

    def _read(self, calls: Calls, context: Any) -> list[Call]:
        if isinstance(calls, str | bytes):
            from argguard._calls.text.read import read_calls

            return read_calls(calls, self if context is None else InContext(self, context))
        return checked_calls(calls, InContext(self, context))


def as_json(declaration: Declaration) -> dict[str, Any]:
    name, description = declaration.name, declaration.description
    return {"name": name, "description": description, "parameters": declaration.parameters}


def _take_pipeline_options(options: dict[str, Any]) -> Any:
    return {key: options.pop(key) for key in ParseOptions.__optional_keys__ & options.keys()}


def _description_of(target: Any) -> str:
    """The description that a schema or a pydantic model gives of itself."""
    if isinstance(target, Mapping):
        return str(target.get("description", ""))
    if hasattr(target, "model_fields"):
        return (target.__doc__ or "").strip()
    return ""


def _forbidding(keys: Iterable[str], schema: Any) -> Any:
    """`schema`, refusing `keys` as well: a context key is never just dropped as unknown."""
    if schema is False:
        return schema
    base = schema if isinstance(schema, Mapping) else {}
    return {**base, "properties": {**base.get("properties", {}), **dict.fromkeys(keys, False)}}


def _check_names(options: Mapping[str, Any], known: frozenset[str]) -> None:
    if unknown := options.keys() - known:
        raise TypeError(f"unknown option {min(unknown)!r}; choose from {', '.join(sorted(known))}")


def _open_ledger(ledger: Any) -> Ledger:
    if ledger is None or ledger == ":memory:":
        return MemoryLedger(keep_results=ledger is not None)
    if isinstance(ledger, Ledger):
        return ledger
    if not isinstance(ledger, str | os.PathLike):
        raise TypeError(f"ledger must be a path, a Redis URL or a Ledger, got {type(ledger)}")
    if isinstance(ledger, str) and "://" in ledger:
        if not ledger.startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("a ledger's URL starts with redis://, rediss:// or unix://")
        from argguard._tools.redis_ledger import RedisLedger

        return RedisLedger(ledger)
    from argguard._tools.sqlite_ledger import SQLiteLedger

    return SQLiteLedger(Path(ledger))
