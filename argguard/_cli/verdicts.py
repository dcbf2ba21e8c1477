"""What `argguard parse` makes of one reply or response: a verdict, or one for each item."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jiter

from argguard._cli.saved_files import objects_of
from argguard._pipeline.errors import GuardError
from argguard._pipeline.items import ListReading, read_list
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.result import Reading


class Verdict(NamedTuple):
    reading: Reading
    text: str  # What the reading's offsets point into.
    labels: dict[str, Any]  # Its `custom_id` and its `index`, where it has them.
    part: str = ""  # What `text` is, if it is only a part of the input: "item 3".


class EmptyList(NamedTuple):
    """A whole list of no items, whose line would otherwise leave no trace."""

    labels: dict[str, Any]


Verdicts = Iterator[Verdict | EmptyList]


def verdicts_on_reply(reply: bytes, pipeline: Pipeline, is_list: bool) -> Verdicts:
    if is_list:
        yield from _verdicts_on_list(read_list(pipeline, reply, None), {})
    else:
        yield Verdict(pipeline.read(reply), reply.decode(errors="replace"), {})


def verdicts_on_response(
    line: bytes, pipeline: Pipeline, is_list: bool, max_bytes: int
) -> Verdicts:
    # These import every codec, which a plain `argguard parse` should not wait for.
    from argguard._loop.extraction.responses import answer_in_response, list_in_response
    from argguard._loop.output import Output
    from argguard._providers.json_data import json_object

    if len(line) > max_bytes:
        message = f"The line is longer than {max_bytes} bytes. --max-bytes raises the limit."
        yield _refusal(GuardError("limit", message), _labels_of(line))
        return
    output = Output(pipeline, None, takes_any_call=True)
    responses: list[dict[str, Any] | bytes]
    if (record := json_object(line)) is not None:
        responses = [record]
    else:
        responses = [json_object(part) or part for part in objects_of(line)]
    for response in responses:
        labels = _labels_of(response)
        if is_list:
            yield from _verdicts_on_list(list_in_response(response, output), labels)
        else:
            answer = answer_in_response(response, output)
            yield Verdict(answer.reading, answer.text, labels, "answer")


def _labels_of(response: dict[str, Any] | bytes) -> dict[str, Any]:
    """Its `custom_id`. Bytes are a line that is not whole, whose start may still hold that."""
    from argguard._providers.batch_lines import request_id

    if isinstance(response, dict):
        custom_id = request_id(response)
        return {} if custom_id is None else {"custom_id": custom_id}
    try:
        start = jiter.from_json(response, partial_mode=True)  # It leaves out a string that is cut.
    except ValueError:
        return {}
    custom_id = request_id(start) if isinstance(start, dict) else None
    # A number may have lost digits, and would then name another request.
    return {"custom_id": custom_id} if isinstance(custom_id, str) else {}


def _verdicts_on_list(found: ListReading, labels: dict[str, Any]) -> Verdicts:
    for index, item in enumerate(found.items):
        yield Verdict(item.reading, item.raw, labels | {"index": index}, f"item {index}")
    if found.error is not None:
        yield _refusal(found.error, labels)
    elif not found.items:
        yield EmptyList(labels)


def _refusal(error: GuardError, labels: dict[str, Any]) -> Verdict:
    text = error.raw if isinstance(error.raw, str) else ""
    return Verdict(Reading.refused(error), text, labels, "answer")
