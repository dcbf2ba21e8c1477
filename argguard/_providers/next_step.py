"""The one table of what happens after a turn. `run`, `extract` and the proxy all ask here.

| The turn                                                  | Step                              |
|-----------------------------------------------------------|-----------------------------------|
| was discarded by the server as a malformed call           | ask again                         |
| just stopped, with no reason given                        | ask again, if tools are declared  |
| was declined by the model or a filter, or failed          | stop                              |
| is paused                                                 | accept                            |
| has a call or a typed answer that was refused             | ask again, if that can help       |
| has calls                                                 | accept                            |
| is an answer that was cut off                             | stop                              |
| is empty, though it spent tokens                          | ask again, for tools or a type    |
| is any other answer                                       | accept                            |

Each caller bounds the asking by its own budget.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.feedback import Feedback
from argguard._providers.codec import Codec
from argguard._providers.json_data import Json
from argguard._providers.rejections import Rejection
from argguard._providers.turn import Turn

_BROKE_OFF = (
    "Your last reply broke off. If it had a tool call, that was malformed and was not run. "
    "Send it again."
)
_WAS_EMPTY = (
    "Your last reply arrived empty. If it had a tool call, that was malformed and was not run: "
    "send it again. Otherwise, give your answer."
)
_WAS_CUT_OFF = (
    "Your last reply hit the token limit before any of it arrived. Send it again, shorter."
)
# Many chat templates insist that the user and the model take turns.
_IN_PLACE_OF_A_REPLY = "(no usable reply)"


class Step(Enum):
    ACCEPT = auto()
    ASK_AGAIN = auto()
    STOP = auto()


class Cause(Enum):
    """Why a turn is not accepted."""

    MALFORMED_CALL = auto()
    BROKE_OFF = auto()
    DECLINED = auto()
    FAILED = auto()
    REFUSED_CONTENT = auto()
    CUT_OFF = auto()
    EMPTY = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Expectation:
    """All the ways in which the callers differ."""

    has_tools: bool
    wants_typed_answer: bool
    # `run` does not: its earlier turns stay in the history, so the limit would be met again.
    asks_again_for_cut_answer: bool = True


class Decision(NamedTuple):
    step: Step
    cause: Cause | None = None
    error: GuardError | None = None  # What the model is told when it is asked again.


def next_step(turn: Turn, refusal: GuardError | None, expected: Expectation) -> Decision:
    """`refusal` is what the check holds against the turn's typed answer, or against its calls."""
    ending = turn.ending
    if ending == "bad_call":
        rejection = turn.rejection or Rejection(turn.detail)
        return Decision(Step.ASK_AGAIN, Cause.MALFORMED_CALL, rejection.error)
    if ending == "dropped":
        step = Step.ASK_AGAIN if expected.has_tools else Step.STOP
        return Decision(step, Cause.BROKE_OFF, GuardError("truncated", _BROKE_OFF))
    if ending == "refused":
        return Decision(Step.STOP, Cause.DECLINED)
    if ending == "failed":
        return Decision(Step.STOP, Cause.FAILED)
    if ending == "paused":
        return Decision(Step.ACCEPT)

    has_calls = bool(turn.calls) or turn.has_other_calls
    has_text = bool(turn.text.strip())
    is_cut_answer = ending == "cut_off" and has_text and not has_calls
    if is_cut_answer and (refusal is None or not expected.asks_again_for_cut_answer):
        return Decision(Step.STOP, Cause.CUT_OFF)
    if refusal is not None:
        step = Step.ASK_AGAIN if refusal.retryable else Step.STOP
        return Decision(step, Cause.REFUSED_CONTENT, refusal)
    if has_calls or has_text:
        return Decision(Step.ACCEPT)
    return _after_empty_turn(turn, expected)


def _after_empty_turn(turn: Turn, expected: Expectation) -> Decision:
    if turn.ending == "cut_off":
        cause, error = Cause.CUT_OFF, GuardError("truncated", _WAS_CUT_OFF)
    else:
        cause, error = Cause.EMPTY, GuardError("no_json", _WAS_EMPTY)
    wants_more_than_prose = expected.has_tools or expected.wants_typed_answer
    if wants_more_than_prose and _may_have_lost_output(turn):
        return Decision(Step.ASK_AGAIN, cause, error)
    return Decision(Step.STOP, cause)


def _may_have_lost_output(turn: Turn) -> bool:
    """Ollama's parser swallows a malformed or cut-off call, and its streams may lack usage."""
    spent_nothing = turn.usage is not None and turn.usage.output_tokens == 0
    return not (spent_nothing or turn.has_other_output)


def note_for_the_model(error: GuardError, feedback: Feedback) -> str:
    """What the model is told of a turn that has no call or answer to point at."""
    return error.to_json() if feedback == "json" else error.message


def in_place_of(codec: Codec, turn: Turn) -> Json:
    """The model's message for a turn that cannot stand in a history as it came."""
    written = turn.rejection.quoted if turn.rejection else ""
    return codec.assistant(written or turn.text.strip() or _IN_PLACE_OF_A_REPLY)
