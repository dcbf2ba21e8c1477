"""argguard in front of the tools of a LangChain agent."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from pydantic import BaseModel, ValidationError

from argguard._calls.declarations import checked_call
from argguard._pipeline.errors import GuardError
from argguard._providers.draft import Draft, Json
from argguard._tools.metrics import count_turn
from argguard.adapters._extras import needs_extra
from argguard.adapters._policy import ANY_OBJECT, AdapterOptions, Policy, Ruling
from argguard.adapters._schemas import NO_PARAMETERS

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.structured_output import AutoStrategy, ToolStrategy
    from langchain.tools.tool_node import ToolCallRequest
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
    from langchain_core.tools import BaseTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from argguard.adapters import _langchain_calls as calls

__all__ = ["GuardMiddleware"]

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Checks every tool call: `create_agent(..., middleware=[GuardMiddleware()])`. List it last."""

    def __init__(self, **options: Unpack[AdapterOptions]) -> None:
        self._policy = Policy(options)

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        with calls.recording() as recorder:
            try:
                response = handler(request)
            except ValidationError as error:
                response = handler(self._asked_again(request, error))
        return self._checked(request, response, recorder.texts)

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        with calls.recording() as recorder:
            try:
                response = await handler(request)
            except ValidationError as error:
                response = await handler(self._asked_again(request, error))
        return self._checked(request, response, recorder.texts)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return handler(request if self._policy.observe else _with_aliases(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return await handler(request if self._policy.observe else _with_aliases(request))

    def _asked_again(self, request: _Request, error: ValidationError) -> _Request:
        """LangChain cannot build a message whose arguments are no object, so the call is lost."""
        first = error.errors()[0]
        if first["loc"][:1] != ("tool_calls",) or first["loc"][-1] != "args":
            raise error
        call = checked_call("", first["input"], None)
        refusal = call.error or GuardError("invalid", "Send the arguments as one JSON object.")
        self._policy.record(Ruling(replace(call, repairs=(), error=refusal), "{}", False))
        if self._policy.observe:
            raise error
        return request.override(messages=[*request.messages, HumanMessage(refusal.to_json())])

    def _checked(self, request: _Request, response: _Response, streamed: Json) -> _Response:
        message, *answers = response.result
        if not isinstance(message, AIMessage):
            return response
        if usage := message.usage_metadata:
            count_turn(usage["input_tokens"], usage["output_tokens"])
        schemas = dict(map(_declaration, request.tools))
        drafts, blocks = calls.drafts_in(message, streamed), calls.call_blocks(message)
        rulings = []
        for draft in drafts:
            if not _is_langchains_own(draft, request, message):
                is_anthropic = _is_anthropic(message, blocks.get(draft.id, {}))
                ending = calls.ending_of(message)
                ruling = self._policy.rule(draft, schemas, ending, blank_is_object=is_anthropic)
                self._policy.record(ruling)
                rulings.append((draft, ruling))
        if self._policy.observe or not rulings:
            return response
        refusals = [
            ToolMessage(error.to_json(), tool_call_id=call.id, name=call.name, status="error")
            for call in (ruling.call for _, ruling in rulings)
            if (error := call.error)
        ]
        return replace(response, result=[_rewritten(message, rulings), *answers, *refusals])


def _is_anthropic(message: AIMessage, block: Json) -> bool:
    provider = str(message.response_metadata.get("model_provider"))
    return block.get("type") == "tool_use" or provider.startswith(("anthropic", "bedrock"))


def _is_langchains_own(draft: Draft, request: _Request, message: AIMessage) -> bool:
    """A structured answer, or the free text of an OpenAI custom tool."""
    strategy = request.response_format
    if isinstance(strategy, AutoStrategy):
        strategy = ToolStrategy(strategy.schema)
    if isinstance(strategy, ToolStrategy) and draft.name in (s.name for s in strategy.schema_specs):
        return True
    blocks = (block for block in message.content if isinstance(block, dict))
    return any(b.get("type") == "custom_tool_call" and b.get("call_id") == draft.id for b in blocks)


def _declaration(tool: BaseTool | Json) -> tuple[str, Any]:
    if isinstance(tool, BaseTool):
        return tool.name, partial(_schema, tool)
    entry = tool.get("function", tool)
    is_function = tool.get("type", "function") == "function"
    schema = entry.get("parameters") or entry.get("input_schema")
    name = entry.get("name") or entry.get("type") or entry.get("title") or ""
    return name, schema or (NO_PARAMETERS if is_function and "name" in entry else ANY_OBJECT)


def _schema(tool: BaseTool) -> Any:
    """What the model may send: the tool's fields without the injected ones."""
    shown, full = tool.tool_call_schema, tool.args_schema
    if isinstance(shown, dict):
        return shown
    if not (isinstance(full, type) and issubclass(full, BaseModel)):
        return convert_to_openai_tool(tool)["function"]["parameters"]
    schema = shown.model_json_schema()  # type: ignore[union-attr]
    if full.model_config.get("extra") != "allow":
        return schema
    injected = dict.fromkeys(full.model_fields, False)
    return schema | {"properties": injected | schema["properties"], "additionalProperties": True}


def _with_aliases(request: ToolCallRequest) -> ToolCallRequest:
    """LangChain shows a field by name but reads it by alias, so its default would win unseen."""
    model = getattr(request.tool, "args_schema", None)
    config = getattr(model, "model_config", {})
    if config.get("validate_by_name") or config.get("validate_by_alias") is False:
        return request
    aliases = {
        name: next(a for a in [*getattr(alias, "choices", [alias]), name] if isinstance(a, str))
        for name, field in getattr(model, "model_fields", {}).items()
        if (alias := field.validation_alias)
    }
    if not aliases:
        return request
    arguments = {aliases.get(key, key): value for key, value in request.tool_call["args"].items()}
    return request.override(tool_call={**request.tool_call, "args": arguments})


def _rewritten(message: AIMessage, rulings: list[tuple[Draft, Ruling]]) -> AIMessage:
    """A refused call is listed as valid too: the graph then returns to the model."""
    ruled = {id(draft.wire) for draft, _ in rulings}
    checked = [
        {**draft.wire, "type": "tool_call", "id": ruling.call.id, "args": ruling.call.arguments}
        | {"name": draft.name}
        for draft, ruling in rulings
    ]
    for entry in checked:
        entry.pop("error", None)
    by_id = {draft.id: ruling for draft, ruling in rulings}
    update: Json = {
        "tool_calls": [call for call in message.tool_calls if id(call) not in ruled] + checked,
        "invalid_tool_calls": [c for c in message.invalid_tool_calls if id(c) not in ruled],
        # Some integrations keep the original text here, and would send it back.
        "additional_kwargs": {
            key: value for key, value in message.additional_kwargs.items() if key != "tool_calls"
        },
    }
    if isinstance(message.content, list):
        update["content"] = [_rewritten_block(block, by_id) for block in message.content]
    return message.model_copy(update=update)


def _rewritten_block(block: Any, by_id: dict[str, Ruling]) -> Any:
    if not isinstance(block, dict) or (ruling := by_id.get(calls.block_id(block))) is None:
        return block
    match block.get("type"):
        case "function_call":
            status = {"status": "completed"} if "status" in block else {}
            return block | {"arguments": ruling.text} | status
        case "tool_use":
            kept = {key: value for key, value in block.items() if key != "partial_json"}
            return kept | {"input": ruling.call.arguments}
        case "tool_call" | "invalid_tool_call" | "tool_call_chunk":
            kept = {key: value for key, value in block.items() if key != "error"}
            return kept | {"type": "tool_call", "args": ruling.call.arguments}
    return block
