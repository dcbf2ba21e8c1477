"""The loop with no tools to run: each turn is one attempt at a typed answer."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from argguard._calls.call import Call
from argguard._calls.endings import is_readable
from argguard._calls.names import declared_name
from argguard._calls.verdict import own_ending, verdicts_on_text
from argguard._loop.events import Event
from argguard._loop.machine import Machine, Plan
from argguard._loop.preview import AnswerPreview
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.result import Reading
from argguard._pipeline.values import canonical
from argguard._providers.json_data import Json
from argguard._providers.next_step import Cause, Decision, Expectation, Step, next_step
from argguard._providers.rejections import rejection_raised
from argguard._providers.turn import CallPart
from argguard._tools.outcome import Outcome


class Extraction(Machine):
    """It ends with a value or with the last attempt's own error. An SDK's exception is raised."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        assert plan.output is not None
        self._output = plan.output
        self._calls: list[Call] = []
        self._answer: Reading | None = None  # None if the turn ended without an attempt at one.
        self._start_preview(None)

    def begin(self) -> Json:
        self._start_preview(None)
        return super().begin()

    def receive(self, payload: Any) -> list[Event]:
        if isinstance(payload, Exception) and rejection_raised(payload) is None:
            raise payload
        previews = []
        for event in super().receive(payload):
            if self._plan.previews and event.text:
                if event.index != self._previewed_call:
                    self._start_preview(event.index)
                previews += _preview_events(self._preview.add(event.text))
        return previews

    def end_turn(self) -> tuple[list[Call], list[Event]]:
        self._calls = list(map(self._admit, self._close_turn()))
        self._answer = answer = self._read()
        if self._plan.previews and answer is not None and answer.error is None:
            return [], _preview_events(self._preview.show(deepcopy(answer.data)))
        return [], []

    def record(self, outcomes: Sequence[Outcome]) -> None:
        if self._error is not None:
            return self._finish("", error=self._error)
        answer = self._answer
        expected = Expectation(has_tools=bool(self._settings.tools), wants_typed_answer=True)
        decision = next_step(self._turn, answer.error if answer else None, expected)
        if answer is not None and answer.error is None:
            self._finish(self._turn.text, value=answer.value)
        elif decision.step is Step.STOP or self._turns >= self._plan.budget.max_turns:
            self._finish("", error=self._error_for(decision))
        elif self._is_kept() and self._turn.calls:
            self._refuse_calls(decision.error or _paused())
        else:
            if self._is_kept():
                self._append([])
            if decision.step is Step.ASK_AGAIN:
                self._tell(decision)
        return None

    def _error_for(self, decision: Decision) -> GuardError:
        if decision.cause is Cause.REFUSED_CONTENT and decision.error is not None:
            return decision.error
        if decision.cause is Cause.MALFORMED_CALL:
            message = "The provider discarded the answer as malformed."
            return about_answer(GuardError("syntax", message))
        if self._turn.ending == "paused":
            return _paused()
        return super()._error_for(decision)

    def _start_preview(self, call_index: int | None) -> None:
        """Begin the view of one call's arguments, or with None of the text."""
        self._preview, self._previewed_call = AnswerPreview(self._output.key), call_index

    def _read(self) -> Reading | None:
        turn, output = self._turn, self._output
        if self._error or not is_readable(turn.ending):
            return None
        if turn.calls:
            return _only(list(map(self._read_call, turn.calls)))
        if output.mode == "tool":  # The server may have left the call in the text.
            calls = verdicts_on_text(turn.text, turn.ending, output)
            if own := [call for call in calls if call.name == output.name]:
                return _only(list(map(self._read_leaked, own)))
        return output.read(turn.answer, turn.ending)

    def _read_call(self, part: CallPart) -> Reading:
        declared, sent = self._output._declarations, part.sent()
        if declared_name(part.name, declared) not in declared:
            error = GuardError("unknown_tool", "This is no answer, and there is no such tool.")
            return Reading.refused(about_answer(error))
        # A whole call before the cut is no whole answer: the next may have corrected it.
        ending = own_ending(replace(sent, is_followed=False), self._turn.ending)
        return self._output.read("{}" if sent.is_blank else sent.arguments, ending)

    def _read_leaked(self, call: Call) -> Reading:
        if call.error and not call.arguments:
            return Reading.refused(about_answer(call.error))
        return self._output.read(call.arguments, "normal")

    def _refuse_calls(self, error: GuardError) -> None:
        """Add the turn's calls to the history, each with `error` as its result."""
        arguments = {}
        if self._answer is not None and len(self._calls) == 1:
            arguments = self._output.as_arguments(self._answer.data)
        calls = [Call(call.id, call.name, arguments, error=error) for call in self._calls]
        self._append([Outcome(call, error=error) for call in calls])


def _preview_events(views: list[Any]) -> list[Event]:
    return [Event("preview", preview=view) for view in views]


def _only(answers: list[Reading]) -> Reading:
    """The one answer that these calls give, or a refusal if they differ."""
    for answer in answers:
        if answer.error is not None:
            return answer
    if len({canonical(answer.data) for answer in answers}) > 1:
        error = GuardError("ambiguous", "The reply holds several different answers. Give one.")
        return Reading.refused(about_answer(error))
    return answers[0]


def _paused() -> GuardError:
    return about_answer(GuardError("truncated", "The turn was paused before its answer."))
