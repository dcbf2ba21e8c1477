"""The loop as a state machine. A driver does the I/O, and repeats until `result` is set:

    begin, then receive for each payload, then end_turn, then record.

A call leaves `end_turn` without an error only if a later turn can read its result.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from argguard._calls.call import Call
from argguard._calls.endings import is_readable
from argguard._loop.accumulator import last_event_of
from argguard._loop.conversation import Conversation, Plan
from argguard._loop.events import Event
from argguard._loop.result import (
    RunResult,
    apology,
    budget_spent,
    error_of_last_turn,
    handoff,
    provider_failure,
    with_last_refusal,
)
from argguard._loop.turn_reader import TurnReader
from argguard._pipeline.errors import GuardError
from argguard._pipeline.values import canonical
from argguard._providers.json_data import Json
from argguard._providers.next_step import (
    Cause,
    Decision,
    Expectation,
    Step,
    next_step,
)
from argguard._providers.rejections import rejection_raised
from argguard._providers.turn import Turn
from argguard._tools.outcome import Outcome


class _Mistake(NamedTuple):
    """What makes two refused calls the same."""

    tool: str
    code: str
    sent: str


class Machine:
    def __init__(self, plan: Plan) -> None:
        self.result: RunResult | None = None
        self._plan = plan
        self._conversation = Conversation(plan)
        self._outcomes: list[Outcome] = []
        self._failed_turns = 0
        self._mistakes: set[_Mistake] = set()  # Of the last turn.
        self._error: GuardError | None = None  # Set once the run is bound to end.
        self._started = time.monotonic()

    @property
    def seconds_left(self) -> float | None:
        seconds = self._plan.budget.max_seconds
        if seconds is None:
            return None
        return self._started + seconds - time.monotonic()

    @property
    def reader(self) -> TurnReader:
        return self._conversation.reader

    @property
    def _turn(self) -> Turn:
        return self.reader.turn

    def begin(self) -> Json:
        """Open a turn, and give the request to send."""
        return self._conversation.begin()

    def receive(self, payload: Any) -> list[Event]:
        """Take a whole response, one event of a stream, or the exception that ended either."""
        if not isinstance(payload, Exception):
            return self.reader.receive(payload)
        if rejection := rejection_raised(payload):
            self._turn.reject(rejection)
        elif (
            isinstance(payload, TypeError)
            and self._conversation.turns == 1
            and self._turn.size == 0
        ):
            raise payload  # The SDK does not take these parameters, and nothing has happened yet.
        else:
            self._error = provider_failure(payload)
        return []

    def may_start(self, event: Event) -> bool:
        """Whether the driver is to run this event's call now, while the turn is open."""
        if event.kind != "ready" or self._reached_limit():
            return False
        assert event.index is not None and event.call is not None
        return self.reader.start_early(event.index, event.call)

    def time_out(self) -> None:
        self._error = budget_spent(self._plan.budget, "max_seconds")

    def end_turn(self) -> tuple[list[Call], list[Event]]:
        """The calls to execute, refused ones too, and the events that announce them."""
        events = self.reader.finish()
        if self.reader.is_too_long:
            self._error = budget_spent(self._plan.budget, "max_response_bytes")
        calls = self._conversation.close_turn(self._error)
        if self._conversation.keeps_turn:
            if calls and (error := self._reached_limit()):
                self._error = error
                calls = list(map(_skipped, calls))
            calls = list(map(self._conversation.admit, calls))
        events += [last_event_of(index, call) for index, call in enumerate(calls)]
        return calls if self._conversation.keeps_turn else [], events

    def record(self, outcomes: Sequence[Outcome]) -> None:
        """Close the turn with the outcomes of its calls, and decide whether the run goes on."""
        self._outcomes += outcomes
        self._conversation.ids.settle(outcomes)
        if self._conversation.keeps_turn:
            self._conversation.add_turn(outcomes)
        if self._error is None and outcomes:
            self._judge_calls(outcomes)
        elif self._error is None:
            self._judge_turn()
        if self.result is None and (error := self._error or self._reached_limit()):
            self._finish(apology(error), error=error)

    def _judge_calls(self, outcomes: Sequence[Outcome]) -> None:
        if any(outcome.ok for outcome in outcomes):
            self._failed_turns = 0
        else:
            self._failed_turns += 1
        earlier, self._mistakes = self._mistakes, set()
        for index, outcome in enumerate(outcomes):
            call, error = outcome.call, outcome.call.error
            if error is None or error.code == "duplicate_call":
                continue
            mistake = _Mistake(call.name, error.code, self._what_was_sent(index, call))
            self._mistakes.add(mistake)
            if mistake in earlier and self._error is None:
                self._error = handoff("repeated_call", error.message, error.problems)

    def _what_was_sent(self, index: int, call: Call) -> str:
        if call.arguments:
            return canonical(call.arguments)
        return self._turn.calls[index].written if self._turn.calls else self._turn.text

    def _judge_turn(self) -> None:
        """Decide what follows a turn that had no call to run."""
        turn, plan = self._turn, self._plan
        is_answer = is_readable(turn.ending) and not turn.has_other_calls and turn.text.strip()
        lacks_support = plan.require_tool and not any(outcome.ok for outcome in self._outcomes)
        value = refusal = None
        if is_answer:
            self._mistakes = set()
        if is_answer and plan.output is not None and not lacks_support:
            answer = plan.output.read(turn.answer, turn.ending)
            value, refusal = answer.value, answer.error
        expected = Expectation(
            has_tools=bool(plan.box._declarations),
            wants_typed_answer=plan.output is not None,
            asks_again_for_cut_answer=False,
        )
        decision = next_step(turn, refusal, expected)
        if decision.step is Step.STOP:
            self._error = error_of_last_turn(self._turn, decision)
        elif decision.step is Step.ASK_AGAIN:
            self._ask_again(decision)
        elif turn.ending == "paused":
            return
        elif turn.has_other_calls:  # They were declined, so the model has got nowhere.
            self._failed_turns += 1
        elif lacks_support:
            self._error = handoff("unsupported_answer")
        else:
            self._finish(turn.answer or turn.text, value=value)

    def _ask_again(self, decision: Decision) -> None:
        assert decision.error is not None
        self._failed_turns += 1
        limit = self._reached_limit()
        if limit and decision.cause in (Cause.BROKE_OFF, Cause.EMPTY, Cause.CUT_OFF):
            self._error = error_of_last_turn(
                self._turn, decision
            )  # The cause says more than the limit does.
            return
        self._conversation.tell(decision)
        if limit and decision.cause is Cause.REFUSED_CONTENT:
            self._error = with_last_refusal(limit, decision.error)

    def _reached_limit(self) -> GuardError | None:
        """The limit, if any, that allows no further turn."""
        budget, seconds_left = self._plan.budget, self.seconds_left
        if self._conversation.turns >= budget.max_turns:
            return budget_spent(budget, "max_turns")
        if self._failed_turns >= budget.max_failed_turns:
            return budget_spent(budget, "max_failed_turns")
        if (
            budget.max_tokens is not None
            and self._conversation.usage.total_tokens >= budget.max_tokens
        ):
            return budget_spent(budget, "max_tokens")
        if seconds_left is not None and seconds_left <= 0:
            return budget_spent(budget, "max_seconds")
        return None

    def _finish(self, text: str, *, value: Any = None, error: GuardError | None = None) -> None:
        self.result = RunResult(
            status="handoff" if error else "answered",
            text=text,
            value=value,
            error=error,
            messages=self._conversation.messages,
            outcomes=self._outcomes,
            usage=self._conversation.usage,
            turns=self._conversation.turns,
        )


def _skipped(call: Call) -> Call:
    if call.error is not None:
        return call
    return replace(call, error=GuardError("skipped", "Not run: the budget was spent."))
