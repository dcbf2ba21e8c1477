"""The only words that the loop itself says to a model."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from argguard._calls.declarations import Declaration
from argguard._pipeline.errors import GuardError, text_of
from argguard._pipeline.errors.feedback import Feedback, answer_format
from argguard._pipeline.errors.wording import clip
from argguard._pipeline.items import Item
from argguard._providers.codec import CallResult
from argguard._providers.json_data import Json, as_text, compact
from argguard._tools.outcome import Outcome
from argguard._tools.toolbox import as_json

_MOST_QUOTED = 1000


def tools_in_text(tools: Iterable[Declaration], *, parallel: bool) -> str:
    listed = "\n".join(_inert(as_json(tool)) for tool in tools)
    one_at_a_time = "" if parallel else "Make one call at a time. "
    return (
        f"You can call these tools:\n<tools>\n{listed}\n</tools>\n"
        "To call one, write this and then wait for its <tool_response>:\n"
        '<tool_call>\n{"name": "NAME", "arguments": {"KEY": "VALUE"}}\n</tool_call>\n'
        f"{one_at_a_time}When you need no tool, answer in plain text."
    )


def result_of(outcome: Outcome, feedback: Feedback, received: str = "") -> CallResult:
    """What the model is sent for an outcome. `received` is the start of unreadable arguments."""
    body: Json | str
    if feedback == "json":
        body = outcome.to_dict()
        if received:
            body["received"] = received
    elif outcome.error and received:
        body = text_of(outcome.error, outcome.call.name, received)
    else:
        body = outcome.to_text()
    return CallResult(outcome.call, outcome.ok, body)


def results_in_text(results: Iterable[CallResult]) -> str:
    responses = []
    for call, _, body in results:
        named = body if isinstance(body, str) else {"name": call.name, **body}
        responses.append(f"<tool_response>\n{_inert(named)}\n</tool_response>")
    return "\n".join(responses)


def output_in_text(schema: Any) -> str:
    return answer_format(compact(schema))


def answer_again(error: GuardError, schema: Any, feedback: Feedback) -> str:
    """The schema is repeated, since a server may have ignored the answer format."""
    if feedback == "text":
        return f"{output_in_text(schema)}\n\n{text_of(error, None)}"
    return (
        f"Your answer was not accepted: {error.to_json()}\n"
        f"Answer again, with only JSON that fits this schema: {compact(schema)}"
    )


def ask_for_the_rest(items: Sequence[Item], stop: GuardError, may_be_whole: bool) -> str:
    """`items` are the whole ones so far, and `stop` says why no more could be read."""
    if stop.code == "truncated":
        cause = "Your list was cut off."
    else:
        cause = f"The rest of your list could not be read: {_causes(stop)}"
    note = (
        f"{cause} I have its first {len(items)} items. The last of them is:\n"
        f"{clip(items[-1].raw, _MOST_QUOTED)}\n"
        "Give only the items that come after that one, as a new list in the same format."
    )
    return f"{note} If there are none, give an empty list." if may_be_whole else note


def ask_for_corrections(refused: Collection[Item], feedback: Feedback) -> str:
    lines = ["These items were not accepted:"]
    for item in refused:
        error = item.reading.error
        assert error is not None
        lines += [item.raw, error.to_json() if feedback == "json" else _causes(error)]
    lines.append(
        f"Give only these items again, corrected: a list of {len(refused)}, in the same order and "
        "format. I have all the others."
    )
    return "\n".join(lines)


def _causes(error: GuardError) -> str:
    """What is wrong, without the heading before it and the instruction after it."""
    return " ".join(text_of(error, None).splitlines()[1:-1]) or error.message


def _inert(data: Any) -> str:
    """Text, or data as JSON, that cannot close the tag around it."""
    return as_text(data).replace("</", "<\\/")
