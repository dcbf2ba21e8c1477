"""The loop with no tools to run: each turn is one attempt at a typed answer."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from argguard._calls.call import Call
from argguard._calls.canonical_arguments import canonical
from argguard._calls.endings import is_readable
from argguard._calls.names import declared_name
from argguard._calls.verdict import own_ending, verdicts_on_text
from argguard._loop.machine import Machine
from argguard._loop.output import Output
from argguard._loop.wording import answer_again
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.result import Reading
from argguard._providers.draft import Draft, Json
from argguard._providers.events import Event
from argguard._providers.preview import AnswerPreview
from argguard._tools.outcome import Outcome


class Extraction(Machine):
    """It ends with a value or with the last attempt's own error. An SDK's exception is raised."""

    _output: Output

    def begin(self) -> Json:
        self._preview = AnswerPreview(self._output.key)
        self._source: int | None = None  # The call that is being previewed; None is the text.
        return super().begin()

    def receive(self, payload: Any) -> list[Event]:
        if isinstance(payload, Exception):
            raise payload
        previews = []
        for event in super().receive(payload):
            if self._previews and event.text:
                if event.index != self._source:
                    self._preview, self._source = AnswerPreview(self._output.key), event.index
                previews += [Event("preview", preview=d) for d in self._preview.add(event.text)]
        return previews

    def end_turn(self) -> tuple[list[Call], list[Event]]:
        self._calls = [self._admit(call) for call in self._close_turn()]
        self._reading = self._read()
        if not self._previews or self._reading is None or self._reading[3]:
            return [], []
        last = self._preview.show(deepcopy(self._reading[0]))
        return [], [Event("preview", preview=data) for data in last]

    def record(self, outcomes: Sequence[Outcome]) -> None:
        reader = self.turn.reader
        if self._reading is None and self._error is None:
            self._judge_ending()
        _, value, _, error = self._reading or (None, None, (), _no_answer(reader.ending))
        if (error := self._error or error) is None:
            self._finish(reader.text, value=value)
        elif self._error or self._turns >= self._budget.max_turns:
            self._finish("", error=error)
        elif self._is_kept():
            self._ask_again(error)

    def _read(self) -> Reading | None:
        """Read the turn's answer. None if the turn ended without an attempt at one."""
        reader, output = self.turn.reader, self._output
        if self._error or not is_readable(reader.ending):
            return None
        if reader.drafts:
            return _only([self._read_call(draft) for draft in reader.drafts])
        if output.mode == "tool":  # The server may have left the call in the text.
            calls = verdicts_on_text(reader.text, reader.ending, output)
            if own := [call for call in calls if call.name == output.name]:
                return _only([self._read_leaked(call) for call in own])
        return output.read(reader.answer, reader.ending)

    def _read_call(self, draft: Draft) -> Reading:
        declared, sent = self._output._declarations, draft.sent()
        if declared_name(draft.name, declared) not in declared:
            return _refusal("unknown_tool", "This is no answer, and there is no such tool.")
        raw = "{}" if sent.is_blank else sent.arguments
        # A whole call before the cut is no whole answer: the next may have corrected it.
        ending = own_ending(replace(sent, is_followed=False), self.turn.reader.ending)
        return self._output.read(raw, ending)

    def _read_leaked(self, call: Call) -> Reading:
        if call.error and not call.arguments:
            return Reading.refused(about_answer(call.error))
        return self._output.read(call.arguments, "normal")

    def _ask_again(self, error: GuardError) -> None:
        reader = self.turn.reader
        if reader.drafts:
            data = self._reading[0] if self._reading and len(reader.drafts) == 1 else None
            sent = {self._output.key: data} if self._output.key and data is not None else data
            calls = [
                Call(call.id, call.name, sent if isinstance(sent, dict) else {}, error=error)
                for call in self._calls
            ]
            self._append([Outcome(call, error=error) for call in calls])
            return
        self._append([])
        if reader.ending != "paused":
            note = answer_again(error, self._output.schema, self._feedback)
            self._messages.append(self._api.user(note))


def _only(readings: list[Reading]) -> Reading:
    """The one answer that these calls give, or a refusal if they differ."""
    if refused := [reading for reading in readings if reading[3]]:
        return refused[0]
    if len({canonical(reading[0]) for reading in readings}) > 1:
        return _refusal("ambiguous", "The reply holds several different answers. Give one.")
    return readings[0]


def _refusal(code: str, message: str) -> Reading:
    return Reading.refused(about_answer(GuardError(code, message)))


def _no_answer(ending: str) -> GuardError:
    if ending == "paused":
        return about_answer(GuardError("truncated", "The turn was paused before its answer."))
    return about_answer(GuardError("syntax", "The provider discarded the answer as malformed."))
