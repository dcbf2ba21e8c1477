"""argguard in front of the tools of an OpenAI Agents SDK agent."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar, Unpack

from argguard._proxy.policy import AdapterOptions, Policy
from argguard._tools.metrics import count_turn
from argguard.adapters._extras import needs_extra

with needs_extra("openai-agents"):
    from agents import Agent, AgentHooks, Model, ModelResponse, RunContextWrapper, Tool

    from argguard.adapters._agents.checks import AgentChecks
    from argguard.adapters._agents.model import CheckedModel
    from argguard.adapters._agents.output import checked_output

__all__ = ["guard"]

_Agent = TypeVar("_Agent", bound=Agent[Any])
_Context = RunContextWrapper[Any]
# Set as a turn begins, with its agent's class. Concurrent runs are tasks, so each has its own.
_present: ContextVar[tuple[type, AgentChecks] | None] = ContextVar("argguard_turn", default=None)


def guard(agent: _Agent, **options: Unpack[AdapterOptions]) -> _Agent:
    """A copy of `agent` whose calls and typed answers are checked, also in its `handoffs`.

    It takes the adapters' options. Raises TypeError or ValueError for a bad one, and ValueError
    for an agent that is guarded already.
    """
    if not isinstance(agent, Agent):
        raise TypeError(f"guard takes an Agent, got {type(agent).__name__}")
    if isinstance(agent.hooks, _Hooks):
        raise ValueError(f"agent {agent.name!r} is guarded already")
    policy = Policy(options)
    copies: dict[int, tuple[Any, Any]] = {}  # Keeping the original stops its id being reused.

    def guarded(original: Any) -> Any:
        if not isinstance(original, Agent) or isinstance(original.hooks, _Hooks):
            return original
        if id(original) not in copies:  # Agents may hand off in a circle.
            twin = original.clone(tools=[*original.tools])
            copies[id(original)] = original, twin
            twin.__class__ = _guarded_class(type(original), policy, guarded)
            twin.hooks, twin.model = original.hooks, original.model
            twin.output_type = original.output_type
            twin.handoffs = [guarded(target) for target in original.handoffs]
        return copies[id(original)][1]

    result: _Agent = guarded(agent)
    return result


def _guarded_class(base: Any, policy: Policy, guarded: Callable[[Any], Any]) -> Any:
    """A subclass, so that clones stay guarded and tools made at run time are seen."""

    def present_turn() -> AgentChecks | None:
        owner, turn = _present.get() or (None, None)
        return turn if owner is Guarded else None

    class Guarded(base):  # type: ignore[misc]
        def __setattr__(self, name: str, value: Any) -> None:
            if name == "hooks":
                own = value.own if isinstance(value, _Hooks) else value
                value = _Hooks(own, present_turn, policy.observe)
            elif name == "model" and isinstance(value, Model) and not policy.observe:
                inner = value.inner if isinstance(value, CheckedModel) else value
                value = CheckedModel(inner, present_turn)
            elif name == "output_type":
                value = checked_output(value, present_turn)
            super().__setattr__(name, value)

        async def get_all_tools(self, run_context: _Context) -> list[Tool]:
            tools: list[Tool] = await super().get_all_tools(run_context)
            self.handoffs: list[Any] = [*map(guarded, self.handoffs)]  # Some may be new.
            turn = AgentChecks(policy, self, run_context, tools)
            _present.set((Guarded, turn))
            if policy.observe or isinstance(self.model, CheckedModel):
                return tools
            return [turn.taking_late_repairs(tool) for tool in tools]

    Guarded.__name__ = Guarded.__qualname__ = base.__name__
    return Guarded


class _Hooks(AgentHooks[Any]):
    """The SDK calls these whatever model the run uses. The user's own hooks come after them."""

    def __init__(self, own: Any, turn: Callable[[], AgentChecks | None], observe: bool) -> None:
        self.own = own
        self._turn = turn
        self._observe = observe

    def __getattribute__(self, name: str) -> Any:
        own = super().__getattribute__("own")
        is_ours = name.startswith("_") or name == "own" or name in vars(_Hooks)
        if is_ours or own is None:
            return super().__getattribute__(name)
        return getattr(own, name)

    async def on_llm_start(
        self, context: _Context, agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        if not self._observe:
            self._present().mend_history(input_items)
        if self.own is not None:
            await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: _Context, agent: Any, response: ModelResponse) -> None:
        count_turn(response.usage.input_tokens, response.usage.output_tokens)
        self._present().check_late(response.output, response.usage.output_tokens)
        if self.own is not None:
            await self.own.on_llm_end(context, agent, response)

    def _present(self) -> AgentChecks:
        if (turn := self._turn()) is None:
            raise RuntimeError("argguard has not seen this turn's tools, so no call may run")
        return turn
