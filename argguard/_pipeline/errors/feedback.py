"""The wording of results and errors as plain text: the only place to tune it.

Small models answer an error in JSON with an apology. They call again when each problem is a
sentence that says what to change, and the last line names the tool. A few words can halve the
effect, so run `tests.benchmarks.feedback` after any change.
"""

from typing import Literal, NamedTuple

from argguard._pipeline.errors.problem import MissingKey, Problem, UnknownKey
from argguard._pipeline.errors.wording import clip, fit, printable, show, unescaped

Feedback = Literal["json", "text"]

_MAY_BE_NO_CALL = ("call_in_passing", "call_in_reasoning", "not_a_call")
# Where the text broke off is of no use to a model, and a small one asks the user for it.
_CUT_OFF_CALL = "It was cut off. Add all of the arguments, from the start, shorter if need be."


class ErrorReport(NamedTuple):
    """The part of a GuardError that is short enough to tell."""

    code: str
    stage: str
    retryable: bool
    message: str
    problems: list[Problem]
    is_bare_count: bool  # The message only counts the problems.


def checked_feedback(feedback: object) -> Feedback:
    if feedback not in ("json", "text"):
        raise ValueError(f"feedback must be 'json' or 'text', got {feedback!r}")
    return "json" if feedback == "json" else "text"


def call_text(error: ErrorReport, tool: str | None, received: str) -> str:
    """Why a call has no result, and what to do next."""
    if error.code == "truncated":
        lines = [_CUT_OFF_CALL]
    else:
        lines = _causes(error, "argument", received)
    if error.stage == "loop":  # The run is over, so nobody is told what to do.
        return "\n".join(lines)
    name = _name(tool)
    has_run = error.stage == "execute" and error.code != "skipped"
    heading = f"{_the_call(name)} {'failed' if has_run else 'was not run'}:"
    return "\n".join([heading, *lines, _instruction(error, name)])


def answer_text(error: ErrorReport, tool: str | None, received: str) -> str:
    """Why an answer is refused. `tool` is the one that stands for the answer, if any."""
    lines = _causes(error, "key", received)
    if error.stage == "loop":
        return "\n".join(lines)
    name = _name(tool)
    if name and error.code != "unknown_tool":
        again = f"Answer again, by calling {name} with the corrected JSON."
    else:
        again = "Answer again, with only the corrected JSON."
    return "\n".join(["Your answer was not accepted:", *lines, again])


def success_text(tool: str, result: str, note: str | None) -> str:
    lines = [f"{_the_call(_name(tool))} returned:", result]
    if note:
        lines.append(note)
    return "\n".join(lines)


def answer_format(schema: str) -> str:
    """The instruction that asks for an answer in this JSON Schema."""
    return (
        f"Your final answer must be only JSON that fits this JSON Schema:\n{schema}\n"
        "Give the data itself, not the schema."
    )


def _causes(error: ErrorReport, noun: str, received: str) -> list[str]:
    """The lines that say what went wrong. `noun` is the word for a key: "argument" or "key"."""
    lines = [_as_sentence(_problem_text(problem, noun)) for problem in error.problems]
    message_only_counts_them = bool(lines) and error.is_bare_count
    if not message_only_counts_them:
        lines.insert(0, error.message)
    if received:
        lines.append(f"You sent: {printable(received)}")
    return lines


def _instruction(error: ErrorReport, name: str) -> str:
    tool = name or "the tool"
    if not error.retryable:
        return f"Do not repeat this call to {tool}."
    if any(problem.code in _MAY_BE_NO_CALL for problem in error.problems):
        return f"If you meant to run it, call {tool} again; if not, answer without it."
    if error.code == "unknown_tool":
        tool = "the right tool"
    elif error.stage in ("execute", "call") or error.code == "limit":
        return f"Call {tool} again if it is still needed and can succeed."
    return (
        f"Call {tool} again now, using the values in the user's request. "
        "Reply with only the tool call."
    )


def _problem_text(problem: Problem, noun: str) -> str:
    path, facts = problem.path.removeprefix("/"), problem.facts
    place = f"{noun} {show(unescaped(path), 300)}"
    message = _with_way_out(problem.message) if problem.may_be_left_out else problem.message
    if problem.line is not None:
        within = f", in the {place}" if path else ""
        return f"At line {problem.line}, column {problem.column}{within}: {message}"
    if not path:
        has_subject = problem.is_predicate and not isinstance(facts, UnknownKey)
        return f"The value {message}" if has_subject else message
    if isinstance(facts, MissingKey):
        return f"Add the {place}{fit(facts.detail, 480)}"
    if isinstance(facts, UnknownKey):
        if facts.meant is not None and not facts.may_stay:
            # Told to rename a key, a small model may send the new name as its value too.
            return f"There is no {place}; it is named {show(facts.meant)}"
        return f"There is no {place}; {fit(facts.advice, 480)}"
    if problem.is_predicate:
        return f"The {place} {message}"
    return f"The {place}: {message}"


def _with_way_out(message: str) -> str:
    if message.endswith("?"):
        return f"{message} Or leave this key out"
    return f"{message}; or leave this key out"


def _as_sentence(text: str) -> str:
    return printable(text if text.endswith((".", "?", "!")) else f"{text}.")


def _the_call(name: str) -> str:
    return f"The call to {name}" if name else "The call"


def _name(tool: str | None) -> str:
    """A model may have made the name up, so it is kept to one short line."""
    return clip(printable(clip(tool or "", 64)), 64).encode()[:64].decode(errors="ignore")
