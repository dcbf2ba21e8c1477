"""The wording of results and errors as plain text: the only place to tune it.

Small models answer an error in JSON with an apology. They call again when each problem is a
sentence that says what to change, and the last line names the tool. A few words can halve the
effect, so run `tests.benchmarks.feedback` after any change.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal

from argguard._pipeline.errors.wording import clip, printable, show, unescaped

Feedback = Literal["json", "text"]

# The count of problems says nothing that their lines do not, unless some were left out.
_BARE_COUNT = re.compile(r"\d+ problems? in the \w+\. Fix (?:it|them) and \w+ again\.")
# The first line of `error_text` for a call, by which a history's failed calls are known again.
_FAILED_CALL = re.compile(r"The call(?: to [^\n]{1,100}?)? (?:was not run|failed):")
# `unknown key; did you mean "city"?`: a problem that one rename would fix.
_MISSPELLED = re.compile(r'unknown key; did you mean (".*")\?')
# `must be an integer`: a message that reads on from its subject, as a validator's need not.
_PREDICATE = re.compile(r"(?:must|is|has|fits|does|wraps|cannot be sent) ")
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
    lines += (_problem_line(problem, "key" if is_answer else "argument") for problem in problems)
    if error["code"] == "truncated" and not is_answer:
        # Where the text broke off is of no use to a model, and a small one asks the user for it.
        lines = ["It was cut off. Add all of the arguments, from the start, shorter if need be."]
    elif received:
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
        tool = "the right tool"
    elif error["stage"] in ("execute", "call") or error["code"] == "limit":
        return f"Call {tool} again if it is still needed and can succeed."
    return (
        f"Call {tool} again now, using the values in the user's request. "
        "Reply with only the tool call."
    )


def _problem_line(problem: Mapping[str, Any], noun: str) -> str:
    """One problem as a sentence. `noun` is what a key is to the model: an argument, or a key."""
    path, code, message = problem["path"].removeprefix("/"), problem["code"], problem["message"]
    place = f"{noun} {show(unescaped(path), 300)}"
    if problem.get("is_optional"):
        message += " Or leave this key out" if message.endswith("?") else "; or leave this key out"
    if "line" in problem:
        within = f", in the {place}" if path else ""
        line = f"At line {problem['line']}, column {problem['column']}{within}: {message}"
    elif not path:
        line = f"The value {message}" if _PREDICATE.match(message) else message
    elif code == "required":
        line = f"Add the {place}{message.removeprefix('is required; add it')}"
    elif code == "unknown_key" and (misspelled := _MISSPELLED.fullmatch(message)):
        # Told to rename a key, a small model may send the new name as its value too.
        line = f"There is no {place}; it is named {misspelled[1]}"
    elif code == "unknown_key" and message.startswith("unknown key"):
        line = f"There is no {place}{message.removeprefix('unknown key')}"
    else:
        line = f"The {place}{' ' if _PREDICATE.match(message) else ': '}{message}"
    return printable(line if line.endswith((".", "?", "!")) else f"{line}.")


def _the_call(name: str) -> str:
    return f"The call to {name}" if name else "The call"


def _name(tool: str | None) -> str:
    """A model may have made the name up, so it is kept to one short line."""
    return clip(printable(clip(tool or "", 64)), 64).encode()[:64].decode(errors="ignore")
