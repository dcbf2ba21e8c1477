"""The Agents SDK's Responses model raises at the token limit, before any hook sees the call."""

import copy
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import cache
from typing import Any

from agents import ItemHelpers, ModelBehaviorError, ModelResponse, OpenAIResponsesModel, Usage
from openai.types.responses import Response, ResponseCompletedEvent

from argguard._providers.verdict import cut_off_error

_REASON = "max_output_tokens"


def surviving_cuts(model: Any) -> Any:
    """A copy of a Responses model that hands a cut-off call on, marked as incomplete."""
    if not isinstance(model, OpenAIResponsesModel) or isinstance(model, _SurvivesCuts):
        return model
    twin = copy.copy(model)
    twin.__class__ = _subclass(type(model))
    return twin


@cache
def _subclass(base: Any) -> Any:
    return type(base.__name__, (_SurvivesCuts, base), {})


class _SurvivesCuts(OpenAIResponsesModel):
    async def get_response(
        self, system_instructions: str | None, input: Any, *args: Any, **kwargs: Any
    ) -> ModelResponse:
        try:
            return await super().get_response(system_instructions, input, *args, **kwargs)
        except ModelBehaviorError as error:
            if _REASON not in error.message:
                raise
            usage = getattr(error, "_terminal_usage", None) or Usage(requests=1)
        # The error does not hold the reply. A stream would, should the next be cut off too.
        note = {"role": "user", "content": cut_off_error().to_json()}
        again = [*ItemHelpers.input_to_new_input_list(input), note]
        events = self.stream_response(system_instructions, again, *args, **kwargs)
        finals = [e.response async for e in events if isinstance(e, ResponseCompletedEvent)]
        if not finals:
            raise ModelBehaviorError("The model's stream ended without a response.")
        usage.add(_usage_of(finals[-1]))
        return ModelResponse(finals[-1].output, usage, finals[-1].id)

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        stream: Any = super().stream_response(*args, **kwargs)
        async with aclosing(stream):
            async for event in stream:
                if event.type == "response.incomplete" and _ends_in_cut_call(event.response):
                    event.response.output[-1].status = "incomplete"
                    yield ResponseCompletedEvent.model_construct(
                        type="response.completed",
                        response=event.response,
                        sequence_number=event.sequence_number,
                    )
                    return
                yield event


def _ends_in_cut_call(response: Response) -> bool:
    details = response.incomplete_details
    is_cut = details is not None and details.reason == _REASON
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
