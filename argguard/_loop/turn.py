"""One reply of the model, from its first payload to the calls that it asks for."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import InContext
from argguard._calls.endings import is_readable
from argguard._calls.verdict import verdict, verdicts_on_text
from argguard._loop.budget import Budget
from argguard._loop.ids import Identity, identity
from argguard._pipeline.errors import GuardError
from argguard._providers.draft import Draft, compact
from argguard._providers.events import Event
from argguard._providers.promotion import Promoter
from argguard._providers.reader import Reader, plain
from argguard._providers.rejections import Rejection, rejection_in
from argguard._providers.stream import EventMaker
from argguard._tools.toolbox import Toolbox

_UNFIT_FOR_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


class Turn:
    def __init__(
        self,
        reader: Reader,
        box: Toolbox,
        tools: InContext,
        budget: Budget,
        *,
        stream: bool,
        previews: bool,
        names: Mapping[str, str],
    ) -> None:
        self.reader = reader
        self.promoter: Promoter | None = None
        self.rejection: Rejection | None = None
        self.early: dict[int, Call] = {}  # Calls started while the turn was open, by index.
        self._started: set[Identity] = set()
        self._box = box
        self._tools = tools
        self._budget = budget
        self._stream = stream
        self._event_maker = EventMaker(reader, tools, previews=previews and stream, names=names)

    @property
    def is_too_long(self) -> bool:
        held = self.promoter.held_size if self.promoter else 0
        return self.reader.size + held > self._budget.max_response_bytes

    def receive(self, payload: Any) -> list[Event]:
        payload = plain(payload)
        if isinstance(payload, dict) and self.is_rejected_by(payload):
            return []
        if self._stream:
            for event in self.promoter.feed(payload) if self.promoter else [payload]:
                self.reader.feed(event)
        else:
            self.reader.load(self.promoter.load(payload) if self.promoter else payload)
        if self.is_too_long:
            return []
        return [event for event in self._event_maker.news() if self._stream or event.kind == "text"]

    def is_rejected_by(self, error: Any) -> bool:
        """Take an error that may say that the server could not read the model's call."""
        if rejection := rejection_in(error):
            self.rejection = rejection
            self.reader.end("bad_call", rejection.reason)
        return rejection is not None

    def release(self) -> list[Event]:
        """The stream is over: give the text that waited because it might have been a call."""
        if self.promoter is None or self.is_too_long:
            return []
        for event in self.promoter.close():
            self.reader.feed(event)
        return [event for event in self._event_maker.news() if event.kind == "text"]

    def written(self, draft: Draft) -> str:
        return self.promoter.written(draft) if self.promoter else draft.text

    def start_early(self, index: int, call: Call) -> bool:
        """Whether a ready call may start. It never overtakes one that has to wait."""
        may_start = (
            index == len(self.early)
            and self._box._tools[call.name].starts_early
            and len(self.reader.drafts) <= self._budget.max_calls
            and not self._excess(call.id, self.reader.drafts[index].text)
            and identity(call) not in self._started
        )
        if may_start:
            self.early[index] = call
            self._started.add(identity(call))
        return may_start

    def calls(self, *, from_text: bool) -> list[Call]:
        """The turn's calls, checked and within the budget's limits on one turn."""
        if from_text and not self.reader.drafts:
            calls = self._text_calls()
        else:
            calls = [self._native_call(draft) for draft in self.reader.drafts]
        if len(calls) > (most := self._budget.max_calls):
            message = f"No call was run: make at most {most} in one turn, not {len(calls)}."
            calls = [replace(call, error=GuardError("limit", message)) for call in calls]
        return [self._storable(call) for call in calls]

    def _native_call(self, draft: Draft) -> Call:
        id = self._event_maker.id_of(draft)
        if error := self._excess(id, draft.text):
            return Call(id, self._event_maker.name_of(draft), {}, error=error)
        if self.promoter and (sent := self.promoter.sent(draft)).reading:
            name = self._event_maker.name_of(draft)
            call = verdict(replace(sent, name=name), self.reader.ending, self._tools)
            return replace(call, name=name)
        return self._event_maker.judge(draft)

    def _text_calls(self) -> list[Call]:
        ending = self.reader.ending
        calls = (
            verdicts_on_text(self.reader.text, ending, self._tools) if is_readable(ending) else []
        )
        return [
            Call(call.id, call.name, {}, error=error)
            if (error := self._excess(call.id, compact(call.arguments)))
            else call
            for call in calls
        ]

    def _excess(self, id: str, arguments: str) -> GuardError | None:
        if len(id) > (most := self._budget.max_id_chars):
            return GuardError("limit", f"The call's id is longer than {most} characters.")
        if len(arguments) > (most := self._budget.max_argument_chars or len(arguments)):
            message = f"The arguments take {len(arguments)} characters. Send at most {most}."
            return GuardError("limit", message)
        return None

    def _storable(self, call: Call) -> Call:
        """Providers refuse a history whose ids or names break their rules."""
        if len(call.id) > self._budget.max_id_chars or not call.id.isprintable():
            call = replace(call, id=new_call_id())
        if call.name not in self._box._declarations:
            call = replace(call, name=_UNFIT_FOR_A_NAME.sub("_", call.name[:64]) or "unnamed")
        return call
