"""The wording of results and errors as plain text: the only place to tune it.

Small models answer an error in JSON with an apology. Lines that name the tool and end with an
instruction make more of them call again.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal

from argguard._pipeline.wording import clip, printable

Feedback = Literal["json", "text"]

# The count of problems says nothing that their lines do not, unless some were left out.
_BARE_COUNT = re.compile(r"\d+ problems? in the \w+\. Fix (?:it|them) and \w+ again\.")
# The first line of `error_text` for a call, by which a history's failed calls are known again.
_FAILED_CALL = re.compile(r"The call(?: to [^\n]{1,100}?)? (?:was not run|failed):")
_ANSWER_WORDS = {
    "the arguments": "the answer",
    "call again": "answer again",
    "Call again": "Answer again",
}


def checked_feedback(feedback: object) -> Feedback:
    if feedback not in ("json", "text"):
        raise ValueError(f"feedback must be 'json' or 'text', got {feedback!r}")
    return "json" if feedback == "json" else "text"


def error_text(
    error: Mapping[str, Any], tool: str | None, *, is_answer: bool = False, received: str = ""
) -> str:
    """`GuardError.to_dict()` as lines. `received` is the start of text that could not be read."""
    message, problems = error["message"], error["problems"]
    lines = [] if problems and _BARE_COUNT.fullmatch(message) else [message]
    lines += map(_problem_line, problems)
    if received:
        lines.append(f"You sent: {printable(received)}")
    if error["stage"] == "loop":  # The run is over, so nobody is told what to do.
        return "\n".join(lines)
    name = _name(tool)
    if is_answer:
        by_tool = name and error["code"] != "unknown_tool"
        how = f"by calling {name} with" if by_tool else "with only"
        again = f"Answer again, {how} the corrected JSON."
        return "\n".join(["Your answer was not accepted:", *lines, again])
    what = "failed" if error["stage"] == "execute" and error["code"] != "skipped" else "was not run"
    return "\n".join([f"{_the_call(name)} {what}:", *lines, _instruction(error, name)])


def success_text(tool: str, result: str, note: str | None) -> str:
    return "\n".join([f"{_the_call(_name(tool))} returned:", result, *filter(None, [note])])


def answer_format(schema: str) -> str:
    """The instruction that asks for an answer in this JSON Schema."""
    return (
        f"Your final answer must be only JSON that fits this JSON Schema:\n{schema}\n"
        "Give the data itself, not the schema."
    )


def is_error_text(text: str) -> bool:
    return _FAILED_CALL.match(text) is not None


def for_answer(message: str) -> str:
    """One of the pipeline's messages, for a model that was asked for an answer and not a call."""
    for old, new in _ANSWER_WORDS.items():
        message = message.replace(old, new)
    return message


def _instruction(error: Mapping[str, Any], name: str) -> str:
    tool = name or "the tool"
    if not error["retryable"]:
        return f"Do not repeat this call to {tool}."
    if error["code"] == "unknown_tool":
        return "Call a tool that exists."
    if error["code"] == "truncated":
        return f"Call {tool} again with the whole arguments."
    if error["stage"] in ("execute", "call") or error["code"] == "limit":
        return f"Call {tool} again if it is still needed and can succeed."
    return f"Call {tool} again with corrected arguments."


def _problem_line(problem: Mapping[str, Any]) -> str:
    places = [problem["path"].removeprefix("/")]
    if "line" in problem:
        places.append(f"line {problem['line']}, column {problem['column']}")
    place = ", ".join(filter(None, places))
    return printable(f"- {place}: {problem['message']}" if place else f"- {problem['message']}")


def _the_call(name: str) -> str:
    return f"The call to {name}" if name else "The call"


def _name(tool: str | None) -> str:
    """A model may have made the name up, so it is kept to one short line."""
    return clip(printable(clip(tool or "", 64)), 64).encode()[:64].decode(errors="ignore")
