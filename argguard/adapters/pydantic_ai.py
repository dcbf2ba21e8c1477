"""argguard in front of the tools of a Pydantic AI agent."""

from copy import copy
from typing import Any, Self, Unpack

from argguard._providers.reader import Ending
from argguard._tools.metrics import count_turn
from argguard.adapters._extras import needs_extra
from argguard.adapters._policy import AdapterOptions, Policy, Ruling, Schemas, draft_of

with needs_extra("pydantic-ai"):
    from pydantic_ai import ModelResponse, ModelRetry, RunContext, ToolCallPart, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.models import ModelRequestContext

__all__ = ["GuardCapability"]

# In a call's provider_details: a history that is saved and resumed must not run its placeholder.
_REFUSAL = "argguard_refusal"
_ENDINGS: dict[str | None, Ending] = {
    "length": "cut_off",
    "content_filter": "refused",
    "error": "failed",
}
_BLANK_IS_OBJECT = ("anthropic", "bedrock")


class GuardCapability(AbstractCapability[Any]):
    """Checks every call to a function tool: `Agent(..., capabilities=[GuardCapability()])`."""

    def __init__(self, **options: Unpack[AdapterOptions]) -> None:
        self._policy = Policy(options)
        self._latest: list[ModelResponse] = []  # `run_stream` runs tools before it stores this.

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy(self)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Calls to unknown tools never reach the next hook. Pydantic AI answers them itself."""
        self._latest = [response]
        count_turn(response.usage.input_tokens, response.usage.output_tokens)
        parameters = request_context.model_request_parameters
        schemas = {
            tool.name: tool.parameters_json_schema
            for tool in (*parameters.function_tools, *parameters.output_tools)
        }
        for call in response.tool_calls:
            if call.tool_name not in schemas and not _is_registered(ctx, call.tool_name):
                ruling = self._rule(call, call.args, schemas, response)
                self._policy.record(ruling)
                if not self._policy.observe:
                    _rewrite(call, ruling)
        return response

    async def before_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: str | dict[str, Any],
    ) -> str | dict[str, Any]:
        refusal = (call.provider_details or {}).get(_REFUSAL)
        if refusal is None:
            response, stored = _origin([*ctx.messages, *self._latest], call)
            schemas = {call.tool_name: tool_def.parameters_json_schema}
            raw = None if call.args is None and not args else args
            ruling = self._rule(stored, raw, schemas, response)
            if not ctx.tool_call_approved:  # It was reported before the approver saw it.
                self._policy.record(ruling)
            if self._policy.observe:
                return args
            for part in [call] if ctx.tool_call_approved else [call, stored]:
                _rewrite(part, ruling)
            if ruling.call.error is None:
                return ruling.text if isinstance(args, str) else ruling.call.arguments
            refusal = ruling.call.error.to_json()
        # A retry past the tool's budget would end the run. The run's request limit still holds.
        raise ModelRetry(refusal) if ctx.retry < ctx.max_retries else ToolFailed(refusal)

    def _rule(
        self, call: ToolCallPart, raw: Any, schemas: Schemas, response: ModelResponse | None
    ) -> Ruling:
        draft = draft_of(call.tool_call_id, call.tool_name, raw)
        if response is None:  # Code made this call, not a model.
            return self._policy.rule(draft, schemas, blank_is_object=True)
        draft.followed = call is not response.parts[-1]
        ending = _ENDINGS.get(response.finish_reason, "normal")
        if response.state == "incomplete":
            ending = "cut_off"
        has_ended = response.finish_reason is not None
        blank_is_object = (has_ended and response.provider_name in _BLANK_IS_OBJECT) or (
            raw is None and response.provider_name in (None, "function", "test")
        )
        return self._policy.rule(draft, schemas, ending, blank_is_object=blank_is_object)


def _is_registered(ctx: RunContext[Any], name: str) -> bool:
    return ctx.tool_manager is not None and name in (ctx.tool_manager.tools or ())


def _origin(messages: list[Any], call: ToolCallPart) -> tuple[ModelResponse | None, ToolCallPart]:
    """The response that holds `call`, and the call as it stands there: a hook may get a copy."""
    response = next((m for m in reversed(messages) if isinstance(m, ModelResponse)), None)
    calls = response.tool_calls if response else []
    same = [part for part in calls if part is call]
    same = same or [part for part in calls if part.tool_call_id == call.tool_call_id]
    return (response, same[-1]) if same else (None, call)


def _rewrite(call: ToolCallPart, ruling: Ruling) -> None:
    # As text: Pydantic AI takes an empty dict for a cut-off call, and raises.
    if (ruling.call.error or ruling.call.repairs) and ruling.text != call.args:
        call.args, call.id = ruling.text, None  # Under its id, Responses replays its own copy.
    if ruling.call.error:
        refusal = {_REFUSAL: ruling.call.error.to_json()}
        call.provider_details = (call.provider_details or {}) | refusal
