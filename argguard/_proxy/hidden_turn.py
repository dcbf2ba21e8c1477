"""What a re-ask adds to the history: the model's turn, and what was wrong with it."""

from typing import NamedTuple

from argguard._calls.call import Call
from argguard._pipeline.errors import GuardError
from argguard._providers.codec import CallResult, Codec
from argguard._providers.json_data import Json
from argguard._providers.next_step import Cause, Decision, in_place_of, note_for_the_model
from argguard._providers.turn import Turn
from argguard._proxy.checks import CheckedTurn
from argguard._proxy.policy import Policy

_SKIPPED = "This call was not run, because another in its turn was refused. Send both again."


class HiddenTurn(NamedTuple):
    said: list[Json]  # The messages that stand for the model's turn.
    told: list[Json]  # Those that tell it what was wrong.


def hidden_turn(
    codec: Codec, policy: Policy, turn: Turn, checked: CheckedTurn, decision: Decision
) -> HiddenTurn:
    assert decision.error is not None
    if decision.cause is not Cause.REFUSED_CONTENT:
        note = note_for_the_model(decision.error, policy.feedback)
        return HiddenTurn([in_place_of(codec, turn)], [codec.user(note)])
    for part, call in zip(turn.other_calls, checked.other_calls, strict=True):
        part.why_not_run = _result_of(call, policy).text
    told = []
    if checked.calls or checked.other_calls:
        told += codec.results(turn, [_result_of(call, policy) for call in checked.calls])
    if not checked.calls:
        told.append(codec.user(policy.told(decision.error, "")))
    return HiddenTurn(codec.history(turn, checked.calls), told)


def _result_of(call: Call, policy: Policy) -> CallResult:
    error = call.error or GuardError("skipped", _SKIPPED)
    if policy.feedback == "json":
        return CallResult(call, False, error.to_dict())
    return CallResult(call, False, error.to_text(call.name))
