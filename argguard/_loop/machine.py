"""The loop as a state machine. A driver does the I/O, and repeats until `result` is set:

    begin, then receive for each payload, then end_turn, then record.

Invariants:
- `messages` only grows, and only in `record`, by a whole turn with one result for each call, or
  by a note that the server rejected a malformed call.
- A turn that was refused, dropped, failed or too long leaves no trace in `messages`.
- A call leaves `end_turn` without an error only if a later turn can read its result.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from argguard._calls.call import Call
from argguard._calls.canonical_arguments import canonical
from argguard._calls.declarations import Declaration, InContext, may_hold_secrets
from argguard._calls.endings import is_readable
from argguard._loop.budget import Budget
from argguard._loop.ids import Ids
from argguard._loop.output import Output
from argguard._loop.result import (
    RunResult,
    apology,
    provider_failure,
    spent,
    stop,
    with_last_refusal,
)
from argguard._loop.turn import Turn
from argguard._loop.wording import answer_again, result_of, results_in_text
from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.feedback import Feedback
from argguard._pipeline.errors.wording import clip, show
from argguard._providers.api import Api, Settings
from argguard._providers.draft import Draft, Json, joined
from argguard._providers.events import Event
from argguard._providers.history import PastCall, calls_in
from argguard._providers.promotion import promoter_for
from argguard._providers.reader import Reader, Usage
from argguard._providers.rejections import Rejection
from argguard._providers.stream import ended
from argguard._tools.metrics import count_turn
from argguard._tools.outcome import Outcome
from argguard._tools.toolbox import Toolbox

_TOKEN_LIMITS = ("max_completion_tokens", "max_tokens", "max_output_tokens")
_UNREADABLE = frozenset({"no_json", "syntax", "truncated", "ambiguous"})

_Named = TypeVar("_Named", Call, Declaration)


class Machine:
    turn: Turn

    def __init__(
        self,
        api: Api,
        settings: Settings,
        box: Toolbox,
        messages: Sequence[Any],
        budget: Budget,
        *,
        output: Output | None,
        require_tool: bool,
        text_calls: bool,
        leaks_from: str | None,
        previews: bool,
        feedback: Feedback,
        context: Any,
    ) -> None:
        self.result: RunResult | None = None
        self._api, self._box, self._budget = api, box, budget
        self._output, self._require_tool = output, require_tool
        self._text_calls, self._previews = text_calls, previews
        self._feedback = feedback
        self._leaks_from = leaks_from  # The API's name, if calls in its text are made native.
        self._tools = InContext(box, context)
        self._messages = list(messages)
        self._stored = 0  # How many of the messages the server keeps itself.
        self._aliases = api.TOOL_RULES.aliases(tool.name for tool in settings.tools)
        self._names = {alias: name for name, alias in self._aliases.items()}
        self._settings = replace(settings, tools=list(map(self._as_sent, settings.tools)))
        sent = {tool.name: tool for tool in self._settings.tools}
        self._offered = InContext(box, context, also=sent)
        self._ids = Ids(_past_calls(messages, self._names), box._declarations)
        self._outcomes: list[Outcome] = []
        self._usage = Usage()
        self._turns = self._failed_turns = 0
        self._mistakes: set[tuple[str, ...]] = set()
        self._error: GuardError | None = None  # Set once the run is bound to end.
        self._refusal: GuardError | None = None  # Of the answer in the last turn.
        self._started = time.monotonic()

    @property
    def seconds_left(self) -> float | None:
        seconds = self._budget.max_seconds
        return None if seconds is None else self._started + seconds - time.monotonic()

    def begin(self) -> Json:
        """Open a turn, and give the request to send."""
        self._turns += 1
        self._refusal = None
        self.turn = Turn(
            self._next_reader(),
            self._box,
            self._tools,
            self._budget,
            stream=self._settings.stream,
            previews=self._previews,
            names=self._names,
        )
        request = self._api.request(self._settings, self._messages[self._stored :])
        if (api := self._leaks_from) and self._settings.tools:
            is_typed = self._output is not None
            self.turn.promoter = promoter_for(api, request, self._offered, expects_json=is_typed)
        return request

    def _next_reader(self) -> Reader:
        if self._turns > 1:
            last, settings = self.turn.reader, self._settings
            self._settings = replace(settings, extra=last.next_parameters(settings.extra))
            if last.is_resumable:
                last.resume()
                return last
        return self._api.reader(_token_limit(self._settings.extra))

    def _as_sent(self, named: _Named) -> _Named:
        """A tool or a call under the name that the provider takes."""
        alias = self._aliases.get(named.name)
        return named if alias is None else replace(named, name=alias)

    def may_start(self, event: Event) -> bool:
        """Whether the driver is to run this event's call now, while the turn is open."""
        if event.kind != "ready" or self._spent():
            return False
        assert event.index is not None and event.call is not None
        return self.turn.start_early(event.index, event.call)

    def receive(self, payload: Any) -> list[Event]:
        """Take a whole response, one event of a stream, or the exception that ended either."""
        if isinstance(payload, Exception):
            self._fail(payload)
            return []
        return self.turn.receive(payload)

    def _fail(self, exception: Exception) -> None:
        if self.turn.is_rejected_by(getattr(exception, "body", None)):
            return
        if isinstance(exception, TypeError) and self._turns == 1 and not self.turn.reader.size:
            raise exception  # The SDK does not take these parameters, and nothing has happened yet.
        self._error = provider_failure(exception)

    def time_out(self) -> None:
        self._error = spent(self._budget, "max_seconds")

    def end_turn(self) -> tuple[list[Call], list[Event]]:
        """The calls to execute, refused ones too, and the events that announce them."""
        held_text = self.turn.release()
        calls = self._close_turn()
        if self._is_kept():
            if calls and (error := self._spent()):
                self._error = error
                calls = [call if call.error else _skipped(call) for call in calls]
            calls = [self._admit(call) for call in calls]
        events = held_text + [ended(index, call) for index, call in enumerate(calls)]
        return calls if self._is_kept() else [], events

    def _close_turn(self) -> list[Call]:
        reader = self.turn.reader
        self._usage += reader.usage
        count_turn(reader.usage.input_tokens, reader.usage.output_tokens)
        if self.turn.is_too_long:
            self._error = spent(self._budget, "max_response_bytes")
        if self._error:
            reader.end("failed", self._error.code)
        return [] if reader.is_resumable else self.turn.calls(from_text=self._text_calls)

    def record(self, outcomes: Sequence[Outcome]) -> None:
        """Close the turn with the outcomes of its calls, and decide whether the run goes on."""
        reader = self.turn.reader
        self._outcomes += outcomes
        self._ids.settle(outcomes)
        if self._is_kept():
            self._append(outcomes)
        if self._error is None:
            if outcomes:
                self._judge_calls(outcomes)
            elif self._is_kept() and reader.has_other_calls:
                self._failed_turns += 1
            elif is_readable(reader.ending):
                self._judge_answer(reader.answer or reader.text)
            else:
                self._judge_ending()
        if self.result is None and (error := self._error or self._spent()):
            error = with_last_refusal(error, self._refusal) if self._refusal else error
            self._finish(apology(error), error=error)

    def _is_kept(self) -> bool:
        reader = self.turn.reader
        return is_readable(reader.ending) or (reader.ending == "paused" and not reader.is_resumable)

    def _admit(self, call: Call) -> Call:
        tool = self._box._tools.get(call.name)
        return self._ids.admit(call, self._turns, read_only=bool(tool and tool.read_only))

    def _append(self, outcomes: Sequence[Outcome]) -> None:
        reader = self.turn.reader
        native = [replace(o, call=self._as_sent(o.call)) for o in outcomes if reader.drafts]
        is_asked = bool(native) or reader.has_other_calls
        if is_asked or reader.text.strip() or reader.ending == "paused":
            self._messages += reader.history([outcome.call for outcome in native])
        if reader.is_stored(self._settings.extra):
            self._stored = len(self._messages)
        if is_asked:
            answers = [
                result_of(outcome, self._feedback, self._quoted(outcome.call, draft))
                for outcome, draft in zip(native, reader.drafts, strict=True)
            ]
            self._messages += self._api.results(answers, reader)
        if outcomes and not native:
            answers = [result_of(outcome, self._feedback) for outcome in outcomes]
            self._messages.append(self._api.user(results_in_text(answers)))

    def _quoted(self, call: Call, draft: Draft) -> str:
        """In text that could not be read, nothing shows which part is a secret."""
        unread = _unread(call, self.turn.written(draft))
        return "" if unread and may_hold_secrets(call.name, self._box._declarations) else unread

    def _judge_calls(self, outcomes: Sequence[Outcome]) -> None:
        self._failed_turns = 0 if any(o.ok for o in outcomes) else self._failed_turns + 1
        drafts = self.turn.reader.drafts
        mistakes: dict[tuple[str, ...], GuardError] = {}
        for index, outcome in enumerate(outcomes):
            call, error = outcome.call, outcome.call.error
            if error and error.code != "duplicate_call":
                unread = self.turn.written(drafts[index]) if drafts else self.turn.reader.text
                sent = canonical(call.arguments) if call.arguments else unread
                mistakes[call.name, error.code, sent] = error
        if repeated := [error for key, error in mistakes.items() if key in self._mistakes]:
            self._error = stop("repeated_call", repeated[0].message, repeated[0].problems)
        self._mistakes = set(mistakes)

    def _judge_answer(self, text: str) -> None:
        self._mistakes = set()
        if self.turn.reader.ending == "cut_off":
            self._error = stop("truncated")
        elif not text.strip():
            self._error = stop("empty_answer")
        elif self._require_tool and not any(outcome.ok for outcome in self._outcomes):
            self._error = stop("unsupported_answer")
        elif self._output is None:
            self._finish(text)
        else:
            self._judge_typed(self._output)

    def _judge_typed(self, output: Output) -> None:
        reader = self.turn.reader
        _, value, _, self._refusal = output.read(reader.answer, reader.ending)
        if self._refusal is None:
            self._finish(reader.answer, value=value)
        else:
            self._failed_turns += 1
            note = answer_again(self._refusal, output.schema, self._feedback)
            self._messages.append(self._api.user(note))

    def _judge_ending(self) -> None:
        reader = self.turn.reader
        if reader.ending == "bad_call":
            self._failed_turns += 1
            # The same request would fail again.
            rejection = self.turn.rejection or Rejection(reader.detail)
            error = rejection.error
            note = error.to_json() if self._feedback == "json" else error.to_text()
            self._messages += [*rejection.turn, self._api.user(note)]
        elif reader.ending == "refused":
            self._error = stop("refused", f"({reader.detail})")
        elif reader.ending != "paused":
            self._error = stop("provider_failed", reader.detail or "It ended without a reason.")

    def _spent(self) -> GuardError | None:
        """The limit, if any, that allows no further turn."""
        budget, left = self._budget, self.seconds_left
        reached = {
            "max_turns": self._turns >= budget.max_turns,
            "max_failed_turns": self._failed_turns >= budget.max_failed_turns,
            "max_tokens": budget.max_tokens and self._usage.total_tokens >= budget.max_tokens,
            "max_seconds": left is not None and left <= 0,
        }
        return next((spent(budget, field) for field, is_so in reached.items() if is_so), None)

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


def _past_calls(messages: Sequence[Any], names: Mapping[str, str]) -> list[PastCall]:
    """The calls in the history that a run begins with, under their declared names."""
    calls = calls_in(messages)
    for call in calls:
        if call.ok is None:
            raise ValueError(
                f"the history has no result for a call to {show(call.name)}, so a provider would "
                f"refuse it: add one under its id, {show(call.id)}, or leave the call out"
            )
    return [replace(call, name=names.get(call.name, call.name)) for call in calls]


def _unread(call: Call, written: str) -> str:
    """History holds {} for unreadable arguments, so the error is the model's only sight of them."""
    is_unread = call.error is not None and call.error.code in _UNREADABLE
    return joined([clip(written, 300)], "replace") if is_unread else ""


def _skipped(call: Call) -> Call:
    return replace(call, error=GuardError("skipped", "Not run: the budget was spent."))


def _token_limit(request: Mapping[str, Any]) -> int | None:
    return next((request[key] for key in _TOKEN_LIMITS if type(request.get(key)) is int), None)
