"""argguard in front of the tools and typed answers of a Pydantic AI agent."""

from copy import copy
from typing import Any, Self, Unpack

from argguard._calls.endings import Ending, ending_of, is_finished
from argguard._calls.verdict import SentCall
from argguard._proxy.policy import AdapterOptions, CheckedCall, Policy, Schemas
from argguard._tools.metrics import count_turn
from argguard.adapters._extras import needs_extra

with needs_extra("pydantic-ai"):
    from pydantic_ai import ModelResponse, ModelRetry, RunContext, ToolCallPart, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.output import OutputContext

__all__ = ["GuardCapability"]

# This key in provider_details marks a refused call, so that a resumed history does not run it.
_REFUSAL = "argguard_refusal"
_NOT_PROVIDERS = (None, "function", "test")  # Models whose replies are made by code.


class GuardCapability(AbstractCapability[Any]):
    """Checks tool calls and typed answers: `Agent(..., capabilities=[GuardCapability()])`.

    It takes the adapters' options, and raises TypeError or ValueError for a bad one.
    """

    def __init__(self, **options: Unpack[AdapterOptions]) -> None:
        self._policy = Policy(options)
        self._latest: list[ModelResponse] = []  # `run_stream` runs tools before it stores this.
        self._renamed: list[str] = []  # Calls that were reported when their name was repaired.

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        """A copy for the run of `ctx`, so that concurrent runs share no state."""
        return copy(self)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Check the calls in `response` that name no known tool, and return it. Never raises.

        Such calls never reach `before_tool_validate`, so their names are repaired here. Pydantic AI
        itself answers those that stay unknown.
        """
        self._latest, self._renamed = [response], []
        count_turn(response.usage.input_tokens, response.usage.output_tokens)
        parameters = request_context.model_request_parameters
        schemas = {
            tool.name: tool.parameters_json_schema
            for tool in (*parameters.function_tools, *parameters.output_tools)
        }
        for call in response.tool_calls:
            if call.tool_name not in schemas and not _is_registered(ctx, call.tool_name):
                checked = self._check(call, call.args, schemas, response)
                self._policy.record(checked)
                if not self._policy.observe:
                    _rewrite(call, checked, self._policy)
                    if checked.is_known:
                        self._renamed.append(call.tool_call_id)
        return response

    async def before_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: str | dict[str, Any],
    ) -> str | dict[str, Any]:
        """Check `args` against the schema of `tool_def`, and return the arguments to run with.

        A refusal raises ModelRetry, or ToolFailed once the tool's retries are spent.
        """
        refusal = (call.provider_details or {}).get(_REFUSAL)
        if refusal is None:
            response, stored = _origin([*ctx.messages, *self._latest], call)
            schemas = {call.tool_name: tool_def.parameters_json_schema}
            was_blank = call.args is None and not args  # Pydantic AI has made `{}` of nothing.
            raw = None if was_blank else args
            checked = self._check(stored, raw, schemas, response)
            # An approved call was reported before the approver saw it.
            if not ctx.tool_call_approved and call.tool_call_id not in self._renamed:
                self._policy.record(checked)
            if self._policy.observe:
                return args
            for part in [call] if ctx.tool_call_approved else [call, stored]:
                _rewrite(part, checked, self._policy)
            if checked.call.error is None:
                return checked.text if isinstance(args, str) else checked.call.arguments
            refusal = self._policy.told(checked.call.error)
        # A retry past the tool's budget would end the run. The run's request limit still holds.
        raise ModelRetry(refusal) if ctx.retry < ctx.max_retries else ToolFailed(refusal)

    async def before_output_validate(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: str | dict[str, Any]
    ) -> str | dict[str, Any]:
        """Check the typed answer `output`, and return it, repaired if need be.

        A refusal raises ModelRetry. Partial output and plain text are returned as they are.
        """
        call, tool = output_context.tool_call, output_context.tool_def
        shape = output_context.object_def
        messages = [*ctx.messages, *self._latest]
        if ctx.partial_output:  # A partial answer is only a preview, and is checked once whole.
            return output
        if call and tool:
            response, stored = _origin(messages, call)
            is_followed = response is not None and stored is not response.parts[-1]
            sent = SentCall(call.tool_call_id, call.tool_name, output, is_followed)
            schema = tool.parameters_json_schema
        elif shape:
            response, stored = _response_saying(messages, output), None
            sent, schema = SentCall(None, shape.name or "answer", output), shape.json_schema
        else:
            return output
        ending = _ending(response) if response else "unstated"
        checked = self._policy.check_answer(sent, schema, ending, output_context.output_type)
        self._policy.record(checked)
        if self._policy.observe:
            return output
        for part in filter(None, (call, stored)):
            _put_arguments(part, checked)
        if error := checked.call.error:
            raise ModelRetry(self._policy.told(error, call.tool_name if call else ""))
        return checked.text if checked.call.repairs else output

    def _check(
        self, call: ToolCallPart, raw: Any, schemas: Schemas, response: ModelResponse | None
    ) -> CheckedCall:
        is_made_by_code = response is None or response.provider_name in _NOT_PROVIDERS
        if raw is None and is_made_by_code:
            raw = {}
        is_followed = response is not None and call is not response.parts[-1]
        sent = SentCall(call.tool_call_id, call.tool_name, raw, is_followed)
        # Without a response, code made this call and not a model.
        return self._policy.check(sent, schemas, _ending(response) if response else "normal")


def _ending(response: ModelResponse) -> Ending:
    reason = (response.provider_details or {}).get("finish_reason")
    ending = ending_of(reason, response.finish_reason)
    if not is_finished(ending):
        return ending
    if response.state != "complete":
        return "dropped"
    # Where a provider gives no reason, Pydantic AI makes up a normal one.
    is_made_up = not reason and response.provider_name not in _NOT_PROVIDERS
    return "unstated" if is_made_up else ending


def _is_registered(ctx: RunContext[Any], name: str) -> bool:
    return ctx.tool_manager is not None and name in (ctx.tool_manager.tools or ())


def _origin(messages: list[Any], call: ToolCallPart) -> tuple[ModelResponse | None, ToolCallPart]:
    """The response that holds `call`, and the call as it stands there: a hook may get a copy."""
    response = next((m for m in reversed(messages) if isinstance(m, ModelResponse)), None)
    calls = response.tool_calls if response else []
    same = [part for part in calls if part is call]
    same = same or [part for part in calls if part.tool_call_id == call.tool_call_id]
    return (response, same[-1]) if same else (None, call)


def _response_saying(messages: list[Any], text: object) -> ModelResponse | None:
    """The latest response, unless `run_stream` has not stored the one with this text yet."""
    response = next((m for m in reversed(messages) if isinstance(m, ModelResponse)), None)
    return response if response and str(text) in (response.text or "") else None


def _put_arguments(call: ToolCallPart, checked: CheckedCall) -> None:
    was_changed = checked.call.error or checked.call.repairs
    if was_changed and checked.text != call.args:
        # They go in as text, since Pydantic AI takes an empty dict for a cut-off call, and raises.
        call.args = checked.text
        call.id = None  # Under its id, the Responses API would replay its own copy.


def _rewrite(call: ToolCallPart, checked: CheckedCall, policy: Policy) -> None:
    _put_arguments(call, checked)
    if checked.call.name != call.tool_name:
        call.tool_name, call.id = checked.call.name, None
    if checked.call.error:
        refusal = {_REFUSAL: policy.told(checked.call.error)}
        call.provider_details = (call.provider_details or {}) | refusal
