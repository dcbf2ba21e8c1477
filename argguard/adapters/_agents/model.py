"""A Model that has its calls checked before the runner reads them."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from agents import ItemHelpers, Model, ModelBehaviorError, ModelResponse, Usage
from openai.types.responses import Response, ResponseCompletedEvent

from argguard._calls.endings import Ending, ending_of
from argguard._calls.verdict import cut_off_error
from argguard._pipeline.errors import GuardError
from argguard.adapters._agents.checks import AgentChecks
from argguard.adapters._agents.reasons import StopReasons

_TOKEN_LIMIT = "max_output_tokens"


class CheckedModel(Model):
    def __init__(self, inner: Model, turn: Callable[[], AgentChecks | None]) -> None:
        self.inner = inner
        self._turn = turn

    def __getattribute__(self, name: str) -> Any:
        """Forward what this class does not define to the inner model, Model's defaults too."""
        is_ours = name in ("inner", "_turn") or name in vars(CheckedModel)
        if is_ours or name.startswith("__"):
            return super().__getattribute__(name)
        return getattr(self.inner, name)

    async def get_response(
        self, system_instructions: str | None, input: Any, *args: Any, **kwargs: Any
    ) -> ModelResponse:
        reasons = StopReasons(self.inner)
        try:
            response = await reasons.model.get_response(system_instructions, input, *args, **kwargs)
        except ModelBehaviorError as error:
            if _TOKEN_LIMIT not in error.message:
                raise
            usage = getattr(error, "_terminal_usage", None) or Usage(requests=1)
        else:
            if turn := self._turn():
                turn.check_early(response.output, response.usage.output_tokens, reasons.ending)
            return response
        # At the token limit, the Responses model raises and the reply is lost. Ask once more, as
        # a stream: that shows the call, should it be cut off again.
        told = turn.told if (turn := self._turn()) else GuardError.to_json
        note = {"role": "user", "content": told(cut_off_error())}
        again = [*ItemHelpers.input_to_new_input_list(input), note]
        events = self.stream_response(system_instructions, again, *args, **kwargs)
        finals = [e.response async for e in events if isinstance(e, ResponseCompletedEvent)]
        if not finals:
            raise ModelBehaviorError("The model's stream ended without a response.")
        usage.add(_usage_of(finals[-1]))
        return ModelResponse(finals[-1].output, usage, finals[-1].id)

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        reasons = StopReasons(self.inner)
        stream: Any = reasons.model.stream_response(*args, **kwargs)
        items = []
        try:
            async for event in stream:
                if event.type == "response.output_item.done":
                    items.append(event.item)
                elif event.type == "response.completed":
                    self._check_streamed(event.response, items, reasons.ending)
                elif event.type == "response.incomplete" and _ends_in_cut_call(event.response):
                    event.response.output[-1].status = "incomplete"
                    self._check_streamed(event.response, items, "cut_off")
                    yield ResponseCompletedEvent.model_construct(
                        type="response.completed",
                        response=event.response,
                        sequence_number=event.sequence_number,
                    )
                    return
                yield event
        finally:
            if hasattr(stream, "aclose"):
                await stream.aclose()

    def _check_streamed(self, response: Response, items: list[Any], ending: Ending) -> None:
        response.output = response.output or items  # Some servers leave it empty.
        if turn := self._turn():
            written = response.usage.output_tokens if response.usage else 0
            turn.check_early(response.output, written, ending)


def _ends_in_cut_call(response: Response) -> bool:
    details = response.incomplete_details
    is_cut = details is not None and ending_of(details.reason) == "cut_off"
    return is_cut and bool(response.output) and response.output[-1].type == "function_call"


def _usage_of(response: Response) -> Usage:
    if (spent := response.usage) is None:
        return Usage(requests=1)
    return Usage(
        requests=1,
        input_tokens=spent.input_tokens,
        input_tokens_details=spent.input_tokens_details,
        output_tokens=spent.output_tokens,
        output_tokens_details=spent.output_tokens_details,
        total_tokens=spent.total_tokens,
    )
