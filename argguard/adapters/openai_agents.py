"""argguard in front of the tools of an OpenAI Agents SDK agent."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, Unpack
from weakref import WeakKeyDictionary

from argguard._pipeline.wording import nearest
from argguard._providers.reader import Ending
from argguard._tools.metrics import count_turn
from argguard.adapters._extras import needs_extra
from argguard.adapters._policy import AdapterOptions, Policy, Ruling, draft_of
from argguard.adapters._schemas import with_optional_defaults

with needs_extra("openai-agents"):
    from agents import (
        Agent,
        AgentHooks,
        ApplyPatchTool,
        FunctionTool,
        Handoff,
        ModelResponse,
        RunContextWrapper,
        Tool,
        ToolApprovalItem,
    )
    from openai.types.responses import ResponseFunctionToolCall

    from argguard.adapters._agents_model import surviving_cuts

__all__ = ["guard"]

_Agent = TypeVar("_Agent", bound=Agent[Any])
_Context = RunContextWrapper[Any]
_Offered = WeakKeyDictionary[_Context, list[Tool]]  # The tools of each run's present turn.


def guard(agent: _Agent, **options: Unpack[AdapterOptions]) -> _Agent:
    """A copy of `agent` whose calls are checked, as are those of the agents in its `handoffs`."""
    if not isinstance(agent, Agent):
        raise TypeError(f"guard takes an Agent, got {type(agent).__name__}")
    if isinstance(agent.hooks, _Hooks):
        raise ValueError(f"agent {agent.name!r} is guarded already")
    policy = Policy(options)
    copies: dict[int, Any] = {}

    def guarded(original: Any) -> Any:
        if not isinstance(original, Agent) or isinstance(original.hooks, _Hooks):
            return original
        if id(original) not in copies:  # Agents may hand off in a circle.
            twin = copies[id(original)] = original.clone(tools=[*original.tools])
            twin.__class__ = _guarded_class(type(original), policy)
            twin.hooks, twin.model = original.hooks, original.model
            twin.handoffs = [guarded(target) for target in original.handoffs]
        return copies[id(original)]

    result: _Agent = guarded(agent)
    return result


def _guarded_class(base: Any, policy: Policy) -> Any:
    """A subclass, so that clones stay guarded and tools made at run time are seen."""
    offered = _Offered()

    class Guarded(base):  # type: ignore[misc]
        def __setattr__(self, name: str, value: Any) -> None:
            if name == "hooks":
                value = _Hooks(value.own if isinstance(value, _Hooks) else value, policy, offered)
            elif name == "model" and not policy.observe:
                value = surviving_cuts(value)
            super().__setattr__(name, value)

        async def get_all_tools(self, run_context: _Context) -> list[Tool]:
            tools: list[Tool] = await super().get_all_tools(run_context)
            offered[run_context] = tools
            return tools

    Guarded.__name__ = Guarded.__qualname__ = base.__name__
    return Guarded


def _passed_on(name: str) -> Callable[..., Any]:
    async def hook(self: "_Hooks", *args: Any, **kwargs: Any) -> None:
        if self.own is not None:
            await getattr(self.own, name)(*args, **kwargs)

    return hook


class _Hooks(AgentHooks[Any]):
    """`on_llm_end` comes before history, approvals and guardrails, whatever model the run uses."""

    def __init__(self, own: AgentHooks[Any] | None, policy: Policy, offered: _Offered) -> None:
        self.own = own
        self._policy = policy
        self._offered = offered

    async def on_llm_end(
        self, context: _Context, agent: Agent[Any], response: ModelResponse
    ) -> None:
        count_turn(response.usage.input_tokens, response.usage.output_tokens)
        offered = self._offered[context]
        tools = {tool.qualified_name: tool for tool in offered if isinstance(tool, FunctionTool)}
        schemas = {name: partial(_schema, tool) for name, tool in tools.items()}
        limit = agent.model_settings.max_tokens
        ending: Ending = "cut_off" if limit and response.usage.output_tokens >= limit else "normal"
        for item in response.output:
            if not isinstance(item, ResponseFunctionToolCall):
                continue
            name = _qualified_name(item)
            if _is_the_sdks_own(name, agent, offered):
                continue
            followed = item is not response.output[-1]
            draft = draft_of(item.call_id, name, item.arguments, followed=followed)
            draft.unfinished = item.status in ("incomplete", "in_progress")
            ruling = self._policy.rule(draft, schemas, ending)
            self._policy.record(ruling)
            if not self._policy.observe:
                _enforce(ruling, item, tools, context, agent)
        if self.own is not None:
            await self.own.on_llm_end(context, agent, response)


for _name in dir(AgentHooks[Any].__origin__):  # type: ignore[attr-defined]
    if _name.startswith("on_") and _name not in vars(_Hooks):
        setattr(_Hooks, _name, _passed_on(_name))


def _schema(tool: FunctionTool) -> Any:
    if not tool.strict_json_schema:
        return tool.params_json_schema
    # Only a decorated function has pydantic behind it, to miss a nullable field without a default.
    is_decorated = hasattr(tool, "__wrapped__")
    return with_optional_defaults(tool.params_json_schema, nullable_too=is_decorated)


def _qualified_name(item: ResponseFunctionToolCall) -> str:
    # A tool that is loaded on demand has its own name as its namespace.
    has_namespace = item.namespace and item.namespace != item.name
    return f"{item.namespace}.{item.name}" if has_namespace else item.name


def _is_the_sdks_own(name: str, agent: Agent[Any], offered: list[Tool]) -> bool:
    """Whether the SDK reads a call of this name as something other than a function tool."""
    if any(isinstance(tool, FunctionTool) and tool.qualified_name == name for tool in offered):
        return False
    handoffs = (
        target.tool_name if isinstance(target, Handoff) else Handoff.default_tool_name(target)
        for target in agent.handoffs
    )
    patchers = (tool.name for tool in offered if isinstance(tool, ApplyPatchTool))
    is_output = name == "json_tool_call" and agent.output_type is not None
    return is_output or name in handoffs or name in patchers


def _enforce(
    ruling: Ruling,
    item: ResponseFunctionToolCall,
    tools: dict[str, FunctionTool],
    context: _Context,
    agent: Agent[Any],
) -> None:
    item.arguments, item.call_id = ruling.text, ruling.call.id
    if (error := ruling.call.error) is None:
        return
    if item.status is not None:
        item.status = "completed"
    if not ruling.is_known:
        # The SDK raises on a name that it cannot find, so the refusal goes under a real one.
        plain = [name for name, tool in tools.items() if name == tool.name and _is_direct(tool)]
        if (stand_in := nearest(item.name, plain, cutoff=0)) is None:
            return
        item.name = stand_in
        if item.namespace:
            item.namespace = None
    # A rejection is kept in a saved RunState, and no approver is asked about such a call.
    approval = ToolApprovalItem(agent=agent, raw_item=item, tool_name=item.name)
    context.reject_tool(approval, rejection_message=error.to_json())


def _is_direct(tool: FunctionTool) -> bool:
    return not tool.defer_loading and "direct" in (tool.allowed_callers or ["direct"])
