"""One turn of an agent: its tools, and what becomes of the model's calls."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from agents import (
    Agent,
    AgentOutputSchemaBase,
    ApplyPatchTool,
    FunctionTool,
    Handoff,
    ItemHelpers,
    ModelBehaviorError,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage

from argguard._calls.call import Call
from argguard._calls.endings import Ending, is_open_item, within_limit
from argguard._calls.verdict import Objection, SentCall
from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.wording import nearest
from argguard._pipeline.strict.parsing import is_strict_json
from argguard._proxy.policy import CheckedCall, Policy
from argguard._proxy.schemas import with_optional_defaults

_SEND_IT_RIGHT = "The arguments are not strict JSON of the right types. Fix them and call again."


class AgentChecks:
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
        self._answer: tuple[str | None, Ending] | None = None

    def check_early(self, output: Sequence[Any], written: int, ending: Ending) -> None:
        ending = self._within_limit(ending, written)
        self._note_answer(output, ending)
        for item, checked in self._checked_calls(output, ending):
            self._policy.record(checked)
            if checked.is_known and checked.call.name != _qualified_name(item):
                item.name = self._tools[checked.call.name].name
            item.arguments, item.call_id = checked.text, checked.call.id
            self._checked.add(item.call_id)
            if item.status is not None:
                item.status = "completed"
            if checked.call.error is None:
                continue
            has_real_name = checked.is_known or self._rename(item)
            if has_real_name:
                self._reject(item, checked.call.error)

    def check_late(self, output: Sequence[Any], written: int) -> None:
        """Check calls from a hook, which is not told the stop reason.

        The ending is taken as normal, because the SDK raises on most others before this runs.
        """
        ending = self._within_limit("normal", written)
        self._note_answer(output, ending)
        for item, checked in self._checked_calls(output, ending, self._late_objection):
            self._policy.record(checked)
            if self._policy.observe or _qualified_name(item) not in self._tools:
                continue
            if checked.call.error:
                self._reject(item, checked.call.error)
            elif checked.call.repairs:
                self._repaired[item.call_id] = checked.text

    def checked_answer(self, text: str, output: AgentOutputSchemaBase) -> str:
        """The text for the SDK to validate. A refusal raises the SDK's error for a bad answer."""
        if self._answer is None or text != self._answer[0]:  # An error handler made it.
            return text
        schema: Any = output.json_schema
        if output.is_strict_json_schema():
            schema = partial(with_optional_defaults, schema(), nullable_too=True)
        sent, model = SentCall(None, output.name(), text), getattr(output, "output_type", None)
        checked = self._policy.check_answer(sent, schema, self._answer[1], model)
        self._policy.record(checked)
        if self._policy.observe:
            return text
        if error := checked.call.error:
            # The SDK logs and traces this message, so it holds nothing that the model wrote.
            raise ModelBehaviorError(f"The answer was refused: {error.code}") from error
        return checked.text

    def _note_answer(self, output: Sequence[Any], ending: Ending) -> None:
        """Keep the answer's text and ending. The early check's ending is exact, so it is kept."""
        messages = [item for item in output if isinstance(item, ResponseOutputMessage)]
        text = ItemHelpers.extract_text(messages[-1]) if messages else None
        if self._answer is None or self._answer[0] != text:
            self._answer = text, ending

    def _late_objection(self, call: Call) -> GuardError | None:
        """Refuse a repair that comes too late to apply.

        The SDK has already looked the name up, and only some tools can be given repaired text.
        """
        if not call.repairs or self._policy.observe:
            return None
        is_renamed = any(repair.kind == "tool_name" for repair in call.repairs)
        if call.name in self._repairable and not is_renamed:
            return None
        return GuardError("syntax", _SEND_IT_RIGHT)

    def _within_limit(self, ending: Ending, written: int) -> Ending:
        return within_limit(ending, written, self._agent.model_settings.max_tokens)

    def taking_late_repairs(self, tool: Tool) -> Tool:
        """A copy of `tool` that runs with repaired arguments.

        A tool with an approver or a guardrail is not copied: they would see the unrepaired text.
        """
        if not isinstance(tool, FunctionTool):
            return tool
        if tool.needs_approval or tool.tool_input_guardrails:
            return tool
        twin = copy.copy(tool)
        invoke = twin.on_invoke_tool

        async def invoke_repaired(context: ToolContext[Any], arguments: str) -> Any:
            return await invoke(context, self._repaired.get(context.tool_call_id, arguments))

        twin.on_invoke_tool = invoke_repaired
        self._repairable.add(tool.qualified_name)
        return twin

    def told(self, error: GuardError) -> str:
        return self._policy.told(error)

    def mend_history(self, items: list[Any]) -> None:
        """Some servers refuse a whole request over one call that is not JSON."""
        for place, item in enumerate(items):
            match item:
                case {"type": "function_call", "name": str(name), "arguments": str(text)}:
                    if not (text.lstrip().startswith("{") and is_strict_json(text)):
                        sent = SentCall(None, name, text)
                        checked = self._policy.check(sent, self._schemas, "normal")
                        items[place] = {**item, "arguments": checked.text}

    def _checked_calls(
        self, output: Sequence[Any], ending: Ending, objection: Objection | None = None
    ) -> Iterator[tuple[ResponseFunctionToolCall, CheckedCall]]:
        checked = set(self._checked)  # A copy, since two calls of this reply may share an id.
        for item in output:
            if not isinstance(item, ResponseFunctionToolCall) or item.call_id in checked:
                continue
            name = _qualified_name(item)
            if name in self._tools or not self._is_the_sdks_own(name):
                is_followed = item is not output[-1]
                is_unfinished = is_open_item(item.status, getattr(item, "caller", None))
                sent = SentCall(item.call_id, name, item.arguments, is_followed, is_unfinished)
                yield item, self._policy.check(sent, self._schemas, ending, objection)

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
        self._context.reject_tool(approval, rejection_message=self.told(error))


def _schema(tool: FunctionTool) -> Any:
    if not tool.strict_json_schema:
        return tool.params_json_schema
    # Nullable fields may be optional only where pydantic will still report a required one missing.
    is_decorated = hasattr(tool, "__wrapped__")
    return with_optional_defaults(tool.params_json_schema, nullable_too=is_decorated)


def _qualified_name(item: ResponseFunctionToolCall) -> str:
    # A tool that is loaded on demand has its own name as its namespace.
    has_namespace = item.namespace and item.namespace != item.name
    return f"{item.namespace}.{item.name}" if has_namespace else item.name


def _is_plain(tool: FunctionTool) -> bool:
    is_direct = "direct" in (tool.allowed_callers or ["direct"])
    return is_direct and tool.qualified_name == tool.name and not tool.defer_loading
