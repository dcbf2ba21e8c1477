"""How a run ends."""

from dataclasses import dataclass
from typing import Any, Generic, Literal

from typing_extensions import TypeVar

from argguard._loop.budget import Budget
from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.errors.wording import clip, printable
from argguard._providers.next_step import Cause, Decision
from argguard._providers.rejections import status_of
from argguard._providers.turn import Turn, Usage
from argguard._tools.outcome import Outcome

T = TypeVar("T", default=Any)

# For a person, by code. Nothing that a model or a server wrote goes into these.
_APOLOGIES = {
    "limit": "This request could not be finished within its limits.",
    "refused": "The model declined this request.",
    "provider_failed": "The model's service did not give a usable reply.",
    "truncated": "The model's answer was cut off.",
    "empty_answer": "The model gave no answer.",
    "unsupported_answer": "The model's answer could not be confirmed with a tool.",
    "repeated_call": "The model kept making the same mistake.",
}
_PASSING_STATUSES = (408, 409, 425, 429)  # A timeout, a conflict, too early, a rate limit.


@dataclass(frozen=True, slots=True, kw_only=True)
class RunResult(Generic[T]):
    """How a run ended.

    `text` is the model's answer or, after a handoff, a message fit to show a person.

    `messages` is the whole history in the provider's shape, ready to be sent again. `value` is the
    answer parsed as `output`, and None after a handoff.
    """

    status: Literal["answered", "handoff"]
    text: str
    value: T | None
    error: GuardError | None
    messages: list[Any]
    outcomes: list[Outcome]
    usage: Usage
    turns: int


def apology(error: GuardError) -> str:
    return _APOLOGIES[error.code]


def handoff(code: str, detail: str = "", problems: tuple[Problem, ...] = ()) -> GuardError:
    """The error with which a run ends when it hands off to a person."""
    message = f"{_APOLOGIES[code]} {printable(clip(detail, 400))}".strip()
    return GuardError(code, message, problems, stage="loop", retryable=code == "provider_failed")


def error_of_last_turn(turn: Turn, decision: Decision) -> GuardError:
    """The error of a run that ends on this turn."""
    match decision.cause:
        case Cause.DECLINED:
            return handoff("refused", f"({turn.detail})")
        case Cause.CUT_OFF:
            return handoff("truncated")
        case Cause.EMPTY:
            return handoff("empty_answer")
        case Cause.REFUSED_CONTENT if decision.error is not None:
            return with_last_refusal(handoff("limit"), decision.error)
    return handoff("provider_failed", turn.detail or "It ended without a reason.")


def provider_failure(exception: Exception) -> GuardError:
    """The error of a handoff for what an SDK raised. A bad key or request stays bad."""
    told = handoff("provider_failed", f"{type(exception).__name__}: {exception}")
    status = status_of(exception)
    is_clients_fault = status is not None and 400 <= status < 500
    is_final = is_clients_fault and status not in _PASSING_STATUSES
    error = GuardError(told.code, told.message, stage="loop", retryable=not is_final)
    error.__cause__ = exception
    return error


def budget_spent(budget: Budget, field: str) -> GuardError:
    problem = Problem("", field, f"{field} is {getattr(budget, field)}")
    return handoff("limit", f"It reached {field}={getattr(budget, field)}.", (problem,))


def with_last_refusal(error: GuardError, refusal: GuardError) -> GuardError:
    """The error of a handoff that also says what was wrong with the last answer."""
    message = f"{error.message} The last answer was refused: {refusal.message}"
    problems = (*error.problems, *refusal.problems)
    told = GuardError(error.code, message, problems, stage=error.stage, retryable=error.retryable)
    told.__cause__ = refusal
    return told
