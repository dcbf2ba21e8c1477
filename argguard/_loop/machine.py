"""The loop as a state machine. A driver does the I/O, and repeats until `result` is set:

    begin, then receive for each payload, then end_turn, then record.

Invariants:
- `messages` only grows, and only in `record`: by a whole turn with one result for each call, or
  by a stand-in for a turn that is asked for again, and a note that says why.
- No call of a turn that was refused, dropped, failed or too long enters `messages`.
- A call leaves `end_turn` without an error only if a later turn can read its result.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from argguard._calls.call import Call
from argguard._calls.declarations import Declaration, Declarations, InContext, may_hold_secrets
from argguard._calls.endings import is_readable
from argguard._loop.accumulator import last_event_of
from argguard._loop.budget import Budget
from argguard._loop.events import Event
from argguard._loop.ids import Ids
from argguard._loop.output import Output
from argguard._loop.result import (
    RunResult,
    apology,
    budget_spent,
    handoff,
    provider_failure,
    with_last_refusal,
)
from argguard._loop.turn_reader import ReadingRules, TurnReader
from argguard._loop.wording import answer_again, result_of, results_in_text
from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.feedback import Feedback
from argguard._pipeline.errors.wording import clip, show
from argguard._pipeline.values import canonical
from argguard._providers.codec import Codec, Settings
from argguard._providers.history import PastCall, calls_in
from argguard._providers.json_data import Json, joined
from argguard._providers.leaked_calls import tools_for_leaks
from argguard._providers.next_step import (
    Cause,
    Decision,
    Expectation,
    Step,
    in_place_of,
    next_step,
    note_for_the_model,
)
from argguard._providers.rejections import rejection_raised
from argguard._providers.turn import CallPart, Turn, Usage
from argguard._tools.metrics import count_turn
from argguard._tools.outcome import Outcome
from argguard._tools.toolbox import Toolbox

_UNREADABLE = frozenset({"no_json", "syntax", "truncated", "ambiguous"})
_MOST_QUOTED = 300

_Named = TypeVar("_Named", Call, Declaration)


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """What a run was asked to do."""

    codec: Codec
    settings: Settings
    box: Toolbox
    messages: Sequence[Any]
    budget: Budget
    output: Output | None
    require_tool: bool
    text_calls: bool
    leaked_calls: bool
    previews: bool
    feedback: Feedback
    context: Any


class _Mistake(NamedTuple):
    """What makes two refused calls the same."""

    tool: str
    code: str
    sent: str


class Machine:
    reader: TurnReader

    def __init__(self, plan: Plan) -> None:
        self.result: RunResult | None = None
        self._plan = plan
        self._codec = plan.codec
        self._aliases = plan.codec.tool_rules.aliases(tool.name for tool in plan.settings.tools)
        self._settings = replace(plan.settings, tools=list(map(self._as_sent, plan.settings.tools)))
        self._rules = ReadingRules(
            box=plan.box,
            tools=InContext(plan.box, plan.context),
            names={alias: name for name, alias in self._aliases.items()},
            tools_for_leaks=self._tools_for_leaks(),
            expects_json=plan.output is not None,
            budget=plan.budget,
            previews=plan.previews,
        )
        self._messages = list(plan.messages)
        self._stored = 0  # How many of the messages the server keeps itself.
        self._ids = Ids(self._past_calls(), self._rules.tools)
        self._outcomes: list[Outcome] = []
        self._usage = Usage()
        self._turns = 0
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
    def _turn(self) -> Turn:
        return self.reader.turn

    def begin(self) -> Json:
        """Open a turn, and give the request to send."""
        is_first = self._turns == 0
        self._turns += 1
        if not is_first:
            extra = self._codec.next_parameters(self._turn, self._settings.extra)
            self._settings = replace(self._settings, extra=extra)
        if not is_first and self._turn.is_resumable:
            self.reader.resume()
        else:
            self.reader = TurnReader(self._codec, self._settings, self._rules)
        return self._codec.request(self._settings, self._messages[self._stored :])

    def receive(self, payload: Any) -> list[Event]:
        """Take a whole response, one event of a stream, or the exception that ended either."""
        if not isinstance(payload, Exception):
            return self.reader.receive(payload)
        if rejection := rejection_raised(payload):
            self._turn.reject(rejection)
        elif isinstance(payload, TypeError) and self._turns == 1 and self._turn.size == 0:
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
        calls = self._close_turn()
        if self._is_kept():
            if calls and (error := self._reached_limit()):
                self._error = error
                calls = list(map(_skipped, calls))
            calls = list(map(self._admit, calls))
        events += [last_event_of(index, call) for index, call in enumerate(calls)]
        return calls if self._is_kept() else [], events

    def record(self, outcomes: Sequence[Outcome]) -> None:
        """Close the turn with the outcomes of its calls, and decide whether the run goes on."""
        self._outcomes += outcomes
        self._ids.settle(outcomes)
        if self._is_kept():
            self._append(outcomes)
        if self._error is None and outcomes:
            self._judge_calls(outcomes)
        elif self._error is None:
            self._judge_turn()
        if self.result is None and (error := self._error or self._reached_limit()):
            self._finish(apology(error), error=error)

    def _tools_for_leaks(self) -> Declarations:
        plan, settings = self._plan, self._settings
        if not (plan.leaked_calls and settings.tools):
            return {}
        as_sent = {tool.name: tool for tool in settings.tools}
        offered = InContext(plan.box, plan.context, also=as_sent)
        return tools_for_leaks(self._codec, settings.extra, offered)

    def _past_calls(self) -> list[PastCall]:
        """The calls in the history that the run begins with, under their declared names."""
        calls = calls_in(self._codec, self._messages)
        for call in calls:
            if not call.has_result:
                raise ValueError(
                    f"the history has no result for a call to {show(call.name)}, so a provider "
                    f"would refuse it: add one under its id, {show(call.id)}, or leave the call out"
                )
            call.name = self._rules.names.get(call.name, call.name)
        return calls

    def _as_sent(self, named: _Named) -> _Named:
        """A tool or a call under the name that the provider takes."""
        alias = self._aliases.get(named.name)
        return named if alias is None else replace(named, name=alias)

    def _close_turn(self) -> list[Call]:
        usage = self._turn.usage or Usage()
        self._usage += usage
        count_turn(usage.input_tokens, usage.output_tokens)
        if self.reader.is_too_long:
            self._error = budget_spent(self._plan.budget, "max_response_bytes")
        if self._error:
            self._turn.end("failed", self._error.code)
        if self._turn.is_resumable:
            return []
        return self.reader.calls(from_text=self._plan.text_calls)

    def _is_kept(self) -> bool:
        """Whether the turn enters the history as it came."""
        if self._turn.ending == "paused":
            return not self._turn.is_resumable
        return is_readable(self._turn.ending)

    def _admit(self, call: Call) -> Call:
        tool = self._plan.box._tools.get(call.name)
        return self._ids.admit(call, self._turns, read_only=tool is not None and tool.read_only)

    def _append(self, outcomes: Sequence[Outcome]) -> None:
        turn, codec, feedback = self._turn, self._codec, self._plan.feedback
        native = []
        if turn.calls:
            native = [replace(outcome, call=self._as_sent(outcome.call)) for outcome in outcomes]
        awaits_results = bool(native) or turn.has_other_calls
        if awaits_results or turn.text.strip() or turn.ending == "paused":
            self._messages += codec.history(turn, [outcome.call for outcome in native])
        if codec.is_stored(self._settings.extra):
            self._stored = len(self._messages)
        if awaits_results:
            results = [
                result_of(outcome, feedback, self._quoted(outcome.call, part))
                for outcome, part in zip(native, turn.calls, strict=True)
            ]
            self._messages += codec.results(turn, results)
        if outcomes and not native:  # The calls stood in the text, and so do their results.
            results = [result_of(outcome, feedback) for outcome in outcomes]
            self._messages.append(codec.user(results_in_text(results)))

    def _quoted(self, call: Call, part: CallPart) -> str:
        """History holds {} for unreadable arguments, so the model sees them only in the error."""
        if call.error is None or call.error.code not in _UNREADABLE:
            return ""
        # In text that could not be read, nothing shows which part is a secret.
        if may_hold_secrets(call.name, self._rules.tools):
            return ""
        return joined([clip(part.written, _MOST_QUOTED)], "replace")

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
            has_tools=bool(self._rules.tools),
            wants_typed_answer=plan.output is not None,
            asks_again_for_cut_answer=False,
        )
        decision = next_step(turn, refusal, expected)
        if decision.step is Step.STOP:
            self._error = self._error_for(decision)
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
            self._error = self._error_for(decision)  # The cause says more than the limit does.
            return
        self._tell(decision)
        if limit and decision.cause is Cause.REFUSED_CONTENT:
            self._error = with_last_refusal(limit, decision.error)

    def _tell(self, decision: Decision) -> None:
        """Add to the history what the model must know to do better."""
        error, plan = decision.error, self._plan
        assert error is not None
        if not (self._is_kept() and self._turn.text.strip()):
            self._messages.append(in_place_of(self._codec, self._turn))
        if decision.cause is Cause.REFUSED_CONTENT:
            assert plan.output is not None
            note = answer_again(error, plan.output.schema, plan.feedback)
        else:
            note = note_for_the_model(error, plan.feedback)
        self._messages.append(self._codec.user(note))

    def _error_for(self, decision: Decision) -> GuardError:
        """The error of a run that ends on this turn."""
        detail = self._turn.detail
        match decision.cause:
            case Cause.DECLINED:
                return handoff("refused", f"({detail})")
            case Cause.CUT_OFF:
                return handoff("truncated")
            case Cause.EMPTY:
                return handoff("empty_answer")
            case Cause.REFUSED_CONTENT if decision.error is not None:
                return with_last_refusal(handoff("limit"), decision.error)
        return handoff("provider_failed", detail or "It ended without a reason.")

    def _reached_limit(self) -> GuardError | None:
        """The limit, if any, that allows no further turn."""
        budget, seconds_left = self._plan.budget, self.seconds_left
        if self._turns >= budget.max_turns:
            return budget_spent(budget, "max_turns")
        if self._failed_turns >= budget.max_failed_turns:
            return budget_spent(budget, "max_failed_turns")
        if budget.max_tokens is not None and self._usage.total_tokens >= budget.max_tokens:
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
            messages=self._messages,
            outcomes=self._outcomes,
            usage=self._usage,
            turns=self._turns,
        )


def _skipped(call: Call) -> Call:
    if call.error is not None:
        return call
    return replace(call, error=GuardError("skipped", "Not run: the budget was spent."))
