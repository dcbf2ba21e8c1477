"""argguard in front of the tools of a LangChain agent."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, Unpack

from pydantic import ValidationError

from argguard._calls.call import Call, new_call_id
from argguard._calls.verdict import SentCall
from argguard._pipeline.errors import GuardError
from argguard._providers.draft import Json
from argguard._tools.metrics import count_turn
from argguard.adapters._extras import needs_extra
from argguard.adapters._policy import AdapterOptions, Policy, Ruling

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.structured_output import AutoStrategy, ToolStrategy
    from langchain.tools.tool_node import ToolCallRequest
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

    from argguard.adapters import _langchain_calls as calls
    from argguard.adapters._langchain_tools import declaration, with_aliases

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
            if uncached := self._past_the_cache(request, response, recorder.texts):
                response = handler(uncached)
        return self._checked(request, response, recorder.texts)

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        with calls.recording() as recorder:
            try:
                response = await handler(request)
            except ValidationError as error:
                response = await handler(self._asked_again(request, error))
            if uncached := self._past_the_cache(request, response, recorder.texts):
                response = await handler(uncached)
        return self._checked(request, response, recorder.texts)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return handler(request if self._policy.observe else with_aliases(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return await handler(request if self._policy.observe else with_aliases(request))

    def _asked_again(self, request: _Request, error: ValidationError) -> _Request:
        """LangChain cannot build a message whose arguments are no object, so the call is lost."""
        first = error.errors()[0]
        if first["loc"][:1] != ("tool_calls",) or first["loc"][-1] != "args":
            raise error
        refusal = GuardError("invalid", "Send the arguments as one JSON object.")
        self._policy.record(Ruling(Call(new_call_id(), "", {}, error=refusal), "{}", False))
        if self._policy.observe:
            raise error
        note = HumanMessage(self._policy.told(refusal))
        return request.override(messages=[*request.messages, note])

    def _past_the_cache(
        self, request: _Request, response: _Response, streamed: Json
    ) -> _Request | None:
        if self._policy.observe or streamed or not calls.is_replayed_stream(response.result[0]):
            return None
        return request.override(model=request.model.model_copy(update={"cache": False}))

    def _checked(self, request: _Request, response: _Response, streamed: Json) -> _Response:
        message, *answers = response.result
        if not isinstance(message, AIMessage):
            return response
        if usage := message.usage_metadata:
            count_turn(usage.get("input_tokens", 0), usage.get("output_tokens", 0))
        schemas = dict(map(declaration, request.tools))
        ending = calls.ending_of(message)
        rulings = [
            (entry, self._policy.rule(sent, schemas, ending))
            for entry, sent in calls.calls_in(message, streamed)
            if not _is_langchains_own(sent, request, message)
        ]
        for _, ruling in rulings:
            self._policy.record(ruling)
        if self._policy.observe or not rulings:
            return response
        refusals = [
            ToolMessage(
                self._policy.told(error), tool_call_id=call.id, name=call.name, status="error"
            )
            for call in (ruling.call for _, ruling in rulings)
            if (error := call.error)
        ]
        return replace(response, result=[_rewritten(message, rulings), *answers, *refusals])


def _is_langchains_own(sent: SentCall, request: _Request, message: AIMessage) -> bool:
    """A structured answer, or the free text of an OpenAI custom tool."""
    strategy = request.response_format
    if isinstance(strategy, AutoStrategy):
        strategy = ToolStrategy(strategy.schema)
    if isinstance(strategy, ToolStrategy) and sent.name in (s.name for s in strategy.schema_specs):
        return True
    blocks = (block for block in message.content if isinstance(block, dict))
    return any(b.get("type") == "custom_tool_call" and b.get("call_id") == sent.id for b in blocks)


def _rewritten(message: AIMessage, rulings: list[tuple[Json, Ruling]]) -> AIMessage:
    """A refused call is listed as valid too: the graph then returns to the model."""
    ruled = {id(entry) for entry, _ in rulings}
    checked = [
        {**entry, "type": "tool_call", "id": ruling.call.id, "args": ruling.call.arguments}
        | {"name": ruling.call.name}
        for entry, ruling in rulings
    ]
    for entry in checked:
        entry.pop("error", None)
    by_id = {entry["id"]: ruling for entry, ruling in rulings}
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
    block = block | {"name": ruling.call.name} if "name" in block else block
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
