"""The first sentences of a pipeline's error, for each of its three readers."""

from typing import NamedTuple


class Headline(NamedTuple):
    for_call: str  # For a model that called a tool.
    for_answer: str  # For a model that was asked for an answer.
    for_person: str  # For the developer, who is not told to try again.
    is_bare_count: bool = False  # It says nothing that the list of problems does not.

    @classmethod
    def for_all(cls, message: str) -> "Headline":
        return cls(message, message, message)


def count_of_problems(count: int, *, has_more: bool = False) -> Headline:
    if has_more:
        problems, pronoun = f"More than {count} problems", "them"
    elif count == 1:
        problems, pronoun = "1 problem", "it"
    else:
        problems, pronoun = f"{count} problems", "them"
    return Headline(
        for_call=f"{problems} in the arguments. Fix {pronoun} and call again.",
        for_answer=f"{problems} in the answer. Fix {pronoun} and answer again.",
        for_person=f"{problems}.",
        is_bare_count=not has_more,
    )


def _with_advice(cause: str, advice: str) -> Headline:
    return Headline(f"{cause} {advice}", f"{cause} {advice}", cause)


# The headline for a text that cannot be read, by the error's code.
UNREADABLE = {
    "no_json": Headline(
        for_call="No JSON value was found. Send the arguments as JSON.",
        for_answer="No JSON value was found. Send the answer as JSON.",
        for_person="No JSON value was found.",
    ),
    "syntax": _with_advice("The text is not valid JSON.", "Fix it and send the whole value again."),
    "truncated": _with_advice(
        "The text is cut off.", "Send the whole value again, shorter if need be."
    ),
    "ambiguous": _with_advice(
        "The text can be read in more than one way.", "Send one exact JSON value."
    ),
    "invalid": count_of_problems(1),
    "limit": _with_advice("The value is too large.", "Send a smaller one."),
}
