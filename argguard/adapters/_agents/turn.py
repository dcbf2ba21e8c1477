"""One turn of an agent: its tools, and what becomes of the model's calls."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from agents import (
    Agent,
    ApplyPatchTool,
    FunctionTool,
    Handoff,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from argguard._pipeline.errors import GuardError
from argguard._pipeline.strict import is_strict_json
from argguard._pipeline.wording import nearest
from argguard._providers.reader import Ending
from argguard.adapters._policy import Policy, Ruling, draft_of
from argguard.adapters._schemas import with_optional_defaults

_SEND_IT_RIGHT = "The arguments are not strict JSON of the right types. Fix them and call again."


class Turn:
    """Calls are checked early, as the model returns, if the agent has a Model object of its own.

    A model that the run supplies cannot be wrapped. Its calls are checked late, in a hook: the
    SDK has read them by then, and takes any change to one as a fault.
    """

    def __init__(
        self, policy: Policy, agent: Agent[Any], context: RunContextWrapper[Any], tools: list[Tool]
    ) -> None:
        self._policy = policy
        self._agent = agent
        self._context = context
        self._offered = tools
        self._tools = {t.qualified_name: t for t in tools if isinstance(t, FunctionTool)}
        self._schemas = {name: partial(_schema, tool) for name, tool in self._tools.items()}
        self._checked: set[str] = set()
        self._repairable: set[str] = set()
        self._repaired: dict[str, str] = {}

    def check_early(self, output: Sequence[Any], written: int) -> None:
        for item, ruling in self._rulings(output, written):
            self._policy.record(ruling)
            item.arguments, item.call_id = ruling.text, ruling.call.id
            self._checked.add(item.call_id)
            if item.status is not None:
                item.status = "completed"
            if ruling.call.error and (ruling.is_known or self._rename(item)):
                self._reject(item, ruling.call.error)

    def check_late(self, output: Sequence[Any], written: int) -> None:
        for item, ruling in self._rulings(output, written):
            call = ruling.call
            if call.repairs and not call.error and not self._policy.observe:
                if _qualified_name(item) in self._repairable:
                    self._repaired[item.call_id] = ruling.text
                else:
                    call = replace(call, error=GuardError("syntax", _SEND_IT_RIGHT))
            self._policy.record(replace(ruling, call=call))
            if call.error and ruling.is_known and not self._policy.observe:
                self._reject(item, call.error)

    def taking_late_repairs(self, tool: Tool) -> Tool:
        """Not where an approver or a guardrail would see other text than the tool."""
        if not isinstance(tool, FunctionTool) or tool.needs_approval or tool.tool_input_guardrails:
            return tool
        twin = copy.copy(tool)
        invoke = twin.on_invoke_tool

        async def invoke_repaired(context: ToolContext[Any], arguments: str) -> Any:
            return await invoke(context, self._repaired.get(context.tool_call_id, arguments))

        twin.on_invoke_tool = invoke_repaired
        self._repairable.add(tool.qualified_name)
        return twin

    def mend_history(self, items: list[Any]) -> None:
        """Some servers refuse a whole request over one call that is not JSON."""
        for place, item in enumerate(items):
            match item:
                case {"type": "function_call", "name": str(name), "arguments": str(text)}:
                    if not (text.lstrip().startswith("{") and is_strict_json(text)):
                        ruling = self._policy.rule(draft_of(None, name, text), self._schemas)
                        items[place] = {**item, "arguments": ruling.text}

    def _rulings(
        self, output: Sequence[Any], written: int
    ) -> Iterator[tuple[ResponseFunctionToolCall, Ruling]]:
        # The SDK drops the finish reason of Chat Completions.
        limit = self._agent.model_settings.max_tokens
        ending: Ending = "cut_off" if limit and written >= limit else "normal"
        checked = set(self._checked)  # Not those of this pass: two calls may share an id.
        for item in output:
            if not isinstance(item, ResponseFunctionToolCall) or item.call_id in checked:
                continue
            name = _qualified_name(item)
            if name in self._tools or not self._is_the_sdks_own(name):
                draft = draft_of(
                    item.call_id, name, item.arguments, followed=item is not output[-1]
                )
                draft.unfinished = item.status in ("incomplete", "in_progress")
                yield item, self._policy.rule(draft, self._schemas, ending)

    def _is_the_sdks_own(self, name: str) -> bool:
        """Whether the SDK reads a call of this name as something other than a function tool."""
        handoffs = (
            target.tool_name if isinstance(target, Handoff) else Handoff.default_tool_name(target)
            for target in self._agent.handoffs
        )
        patchers = (tool.name for tool in self._offered if isinstance(tool, ApplyPatchTool))
        is_output = name == "json_tool_call" and self._agent.output_type is not None
        return is_output or name in handoffs or name in patchers

    def _rename(self, item: ResponseFunctionToolCall) -> bool:
        """The SDK raises on a name that it cannot find, so the refusal goes under a real one."""
        plain = [name for name, tool in self._tools.items() if _is_plain(tool)]
        if (stand_in := nearest(item.name, plain, cutoff=0)) is None:
            return False
        item.name = stand_in
        if item.namespace:
            item.namespace = None
        return True

    def _reject(self, item: ResponseFunctionToolCall, error: GuardError) -> None:
        """No approver is asked about a rejected call, and a saved RunState keeps the rejection."""
        approval = ToolApprovalItem(agent=self._agent, raw_item=item, tool_name=item.name)
        self._context.reject_tool(approval, rejection_message=error.to_json())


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


def _is_plain(tool: FunctionTool) -> bool:
    is_direct = "direct" in (tool.allowed_callers or ["direct"])
    return is_direct and tool.qualified_name == tool.name and not tool.defer_loading
