"""`check_response`: the verdict of `extract`, on a response that the program fetched itself."""

import re
from typing import Any, NamedTuple, TypeVar, Unpack, overload

from argguard._guard import Guard
from argguard._loop.extraction.answers import (
    answer_in,
    error_of,
    list_in,
    step_after,
    written_answer,
)
from argguard._loop.output import Output
from argguard._loop.result import handoff
from argguard._loop.setup import pipeline_of
from argguard._pipeline.errors import GuardError
from argguard._pipeline.items import ListReading
from argguard._pipeline.options import ParseOptions
from argguard._pipeline.result import Reading, Result, new_result
from argguard._providers.batch_lines import NoResponse, turn_in
from argguard._providers.json_data import joined
from argguard._providers.turn import Turn

T = TypeVar("T")

# What a byte that is no UTF-8 was decoded to, unless it ends the text, where a cut may leave one.
_STRAY_BYTE = re.compile("[\udc80-\udcff][^\udc80-\udcff]")


class Answer(NamedTuple):
    reading: Reading
    text: str  # What the model wrote.


@overload
def check_response(
    response: object,
    target: type[T] | Guard[T],
    *,
    context: Any = None,
    **options: Unpack[ParseOptions],
) -> Result[T]: ...
@overload
def check_response(
    response: object, target: object = None, *, context: Any = None, **options: Unpack[ParseOptions]
) -> Result[Any]: ...
def check_response(
    response: object, target: object = None, *, context: Any = None, **options: Unpack[ParseOptions]
) -> Result[Any]:
    """Like `check` for the text, or the one call, of a provider's whole response.

    `response` is an SDK's response, its body, or a line of a batch's output, as data or as JSON
    text. A turn that was cut off, refused or failed is that error, with its text in `error.raw`.
    """
    output = Output(pipeline_of(target, options), context, takes_any_call=True)
    reading = answer_in_response(response, output).reading
    return new_result(reading.error is None, reading.value, reading.repairs, reading.error)


def answer_in_response(response: object, output: Output) -> Answer:
    try:
        turn = _turn_of(response)
    except NoResponse as reason:
        return Answer(Reading.refused(_no_response(reason)), "")
    reading = answer_in(turn, output)
    if reading is None or reading.error is not None:
        reading = Reading.refused(_error_of(turn, output, reading.error if reading else None))
    return Answer(reading, written_answer(turn))


def list_in_response(response: object, output: Output) -> ListReading:
    try:
        turn = _turn_of(response)
    except NoResponse as reason:
        return ListReading.refused(_no_response(reason))
    reply = list_in(turn, output, output.item_stream())
    if reply is not None and (reply.items or reply.error is None):
        return reply
    return ListReading.refused(_error_of(turn, output, reply.error if reply else None))


def _turn_of(response: object) -> Turn:
    """In a file of another encoding, each `é` of the answer would silently become U+FFFD."""
    turn = turn_in(response)
    if _STRAY_BYTE.search(joined([piece for part in turn.answer_parts for piece in part.pieces])):
        raise NoResponse("The response is not valid UTF-8.")
    return turn


def _error_of(turn: Turn, output: Output, refusal: GuardError | None) -> GuardError:
    return error_of(turn, output, step_after(turn, output, refusal))


def _no_response(reason: NoResponse) -> GuardError:
    return handoff("provider_failed", str(reason))
