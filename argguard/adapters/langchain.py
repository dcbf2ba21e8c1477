"""argguard in front of the tools and typed answers of a LangChain agent."""

from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from pydantic import ValidationError

from argguard._calls.call import Call, new_call_id
from argguard._calls.endings import Ending
from argguard._calls.verdict import SentCall
from argguard._pipeline.errors import GuardError
from argguard._providers.json_data import Json
from argguard._proxy.policy import AdapterOptions, CheckedCall, Policy, Schemas
from argguard._tools.metrics import count_turn
from argguard.adapters._extras import needs_extra

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.structured_output import (
        MultipleStructuredOutputsError,
        StructuredOutputError,
        StructuredOutputValidationError,
    )
    from langchain.tools.tool_node import ToolCallRequest
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

    from argguard.adapters._langchain import calls
    from argguard.adapters._langchain.answers import Answers
    from argguard.adapters._langchain.parser import GuardOutputParser
    from argguard.adapters._langchain.tools import declaration, with_aliases

__all__ = ["GuardMiddleware", "GuardOutputParser"]

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Checks tool calls and typed answers: `create_agent(..., middleware=[GuardMiddleware()])`.

    List it last. It takes the adapters' options, and raises TypeError or ValueError for a bad one.
    """

    def __init__(self, **options: Unpack[AdapterOptions]) -> None:
        self._policy = Policy(options)

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        """Run `handler` on `request`, and return the reply with its calls and answer checked.

        A refused call gets its error as its result. A refused answer raises LangChain's
        StructuredOutputError, unless the strategy's `handle_errors` asks the model again. Raises
        pydantic's ValidationError if LangChain twice cannot build the model's message.
        """
        with calls.recording() as recorder:
            try:
                response = _attempt(handler, request)
            except ValidationError as error:
                response = _attempt(handler, self._asked_again(request, error))
            if uncached := self._uncached_request(request, response, recorder.texts):
                response = _attempt(handler, uncached)
        return self._checked(request, response, recorder.texts)

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        """As `wrap_model_call`, for an async run."""
        with calls.recording() as recorder:
            try:
                response = await _aattempt(handler, request)
            except ValidationError as error:
                response = await _aattempt(handler, self._asked_again(request, error))
            if uncached := self._uncached_request(request, response, recorder.texts):
                response = await _aattempt(handler, uncached)
        return self._checked(request, response, recorder.texts)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Run `handler` on `request`, with each argument under the alias that its tool reads.

        Returns the handler's result, and raises only what the handler raises.
        """
        return handler(request if self._policy.observe else with_aliases(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """As `wrap_tool_call`, for an async run."""
        return await handler(request if self._policy.observe else with_aliases(request))

    def _asked_again(self, request: _Request, error: ValidationError) -> _Request:
        """The request with a note that arguments must be an object, or raises `error`.

        LangChain cannot build a message for other arguments, so there is no call to answer.
        """
        first = error.errors()[0]
        if first["loc"][:1] != ("tool_calls",) or first["loc"][-1] != "args":
            raise error
        refusal = GuardError("invalid", "Send the arguments as one JSON object.")
        self._policy.record(CheckedCall(Call(new_call_id(), "", {}, error=refusal), "{}", False))
        if self._policy.observe:
            raise error
        note = HumanMessage(self._policy.told(refusal))
        return request.override(messages=[*request.messages, note])

    def _uncached_request(
        self, request: _Request, response: _Response, streamed: Json
    ) -> _Request | None:
        """The request to send again if a cache answered with calls whose text is lost."""
        if self._policy.observe or streamed:
            return None
        if not calls.is_replayed_stream(response.result[0]):
            return None
        return request.override(model=request.model.model_copy(update={"cache": False}))

    def _checked(self, request: _Request, response: _Response, streamed: Json) -> _Response:
        message = response.result[0]
        if not isinstance(message, AIMessage):
            return response
        if usage := message.usage_metadata:
            count_turn(usage.get("input_tokens", 0), usage.get("output_tokens", 0))
        answers, ending = Answers(request.response_format), calls.ending_of(message)
        schemas = dict(map(declaration, request.tools))
        checked_calls = [
            (entry, self._check(sent, answers.tool_spec(sent.name), schemas, ending))
            for entry, sent in calls.calls_in(message, streamed)
            if not _is_custom_tool_text(sent, message)
        ]
        for _, checked in checked_calls:
            self._policy.record(checked)
        was_parsed = isinstance(response, _Unparsed) or response.structured_response is not None
        if was_parsed and not checked_calls:
            return self._with_text_answer(response, message, answers, ending)
        if self._policy.observe or not checked_calls:
            return _as_langchain_left_it(response)
        verdicts = [checked for _, checked in checked_calls]
        return self._with_results(_rewritten(message, checked_calls), verdicts, answers, response)

    def _check(self, sent: SentCall, spec: Any, schemas: Schemas, ending: Ending) -> CheckedCall:
        if spec is None:
            return self._policy.check(sent, schemas, ending)
        return self._policy.check_answer(sent, spec.json_schema, ending, spec.schema)

    def _with_text_answer(
        self, response: _Response, message: AIMessage, answers: Answers, ending: Ending
    ) -> _Response:
        spec = answers.text_spec
        checked = self._check(SentCall(None, spec.name, str(message.text)), spec, {}, ending)
        self._policy.record(checked)
        is_clean = not checked.call.error and not checked.call.repairs
        if self._policy.observe or is_clean:
            return _as_langchain_left_it(response)
        return ModelResponse(response.result, answers.value(spec, checked, message))

    def _with_results(
        self,
        message: AIMessage,
        checked_calls: list[CheckedCall],
        answers: Answers,
        response: _Response,
    ) -> _Response:
        """Each refused call and each answer gets its result. The graph runs the other calls."""
        answer_names = [c.call.name for c in checked_calls if answers.tool_spec(c.call.name)]
        results: list[BaseMessage] = []
        value = None
        if not answer_names:  # Keep what middleware below this one may have added.
            results += response.result[1:]
            value = response.structured_response
        for checked in checked_calls:
            call = checked.call
            if spec := answers.tool_spec(call.name):
                try:
                    if len(answer_names) > 1:
                        raise MultipleStructuredOutputsError(answer_names, message)
                    value = answers.value(spec, checked, message)
                    results.append(answers.accepted(value, checked))
                except StructuredOutputError as error:
                    results.append(answers.refused(error, checked, self._policy))
            elif call.error:
                told = self._policy.told(call.error)
                results.append(
                    ToolMessage(told, tool_call_id=call.id, name=call.name, status="error")
                )
        return ModelResponse([message, *results], value)


class _Unparsed(ModelResponse[Any]):
    """A reply whose structured response LangChain raised on. A repair may still save it."""

    def __init__(self, error: StructuredOutputValidationError) -> None:
        super().__init__([error.ai_message])
        self.error = error


def _attempt(handler: Callable[[_Request], _Response], request: _Request) -> _Response:
    try:
        return handler(request)
    except StructuredOutputValidationError as error:
        return _Unparsed(error)


async def _aattempt(
    handler: Callable[[_Request], Awaitable[_Response]], request: _Request
) -> _Response:
    try:
        return await handler(request)
    except StructuredOutputValidationError as error:
        return _Unparsed(error)


def _as_langchain_left_it(response: _Response) -> _Response:
    if isinstance(response, _Unparsed):
        raise response.error
    return response


def _is_custom_tool_text(sent: SentCall, message: AIMessage) -> bool:
    """An OpenAI custom tool takes free text."""
    blocks = (block for block in message.content if isinstance(block, dict))
    return any(b.get("type") == "custom_tool_call" and b.get("call_id") == sent.id for b in blocks)


def _rewritten(message: AIMessage, checked_calls: list[tuple[Json, CheckedCall]]) -> AIMessage:
    """The message with its checked calls.

    Refused calls are listed as valid too, because only then does the graph return to the model.
    """
    replaced = {id(entry) for entry, _ in checked_calls}
    entries = [
        {**entry, "type": "tool_call", "id": checked.call.id, "args": checked.call.arguments}
        | {"name": checked.call.name}
        for entry, checked in checked_calls
    ]
    for entry in entries:
        entry.pop("error", None)
    by_id = {entry["id"]: checked for entry, checked in checked_calls}
    update: Json = {
        "tool_calls": [call for call in message.tool_calls if id(call) not in replaced] + entries,
        "invalid_tool_calls": [c for c in message.invalid_tool_calls if id(c) not in replaced],
        # Some integrations keep the original text here, and would send it back.
        "additional_kwargs": {
            key: value for key, value in message.additional_kwargs.items() if key != "tool_calls"
        },
    }
    if isinstance(message.content, list):
        update["content"] = [_rewritten_block(block, by_id) for block in message.content]
    return message.model_copy(update=update)


def _rewritten_block(block: Any, by_id: dict[str, CheckedCall]) -> Any:
    checked = by_id.get(calls.block_id(block)) if isinstance(block, dict) else None
    if checked is None:
        return block
    if "name" in block:
        block = block | {"name": checked.call.name}
    match block.get("type"):
        case "function_call":
            status = {"status": "completed"} if "status" in block else {}
            return block | {"arguments": checked.text} | status
        case "tool_use":
            kept = {key: value for key, value in block.items() if key != "partial_json"}
            return kept | {"input": checked.call.arguments}
        case "tool_call" | "invalid_tool_call" | "tool_call_chunk":
            kept = {key: value for key, value in block.items() if key != "error"}
            return kept | {"type": "tool_call", "args": checked.call.arguments}
    return block
