"""One reply of the model, from its first payload to the calls that it asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations, InContext
from argguard._calls.endings import is_readable
from argguard._calls.text.leaks import LeakWatcher
from argguard._calls.verdict import verdicts_on_text
from argguard._loop.accumulator import EventMaker
from argguard._loop.budget import Budget
from argguard._loop.events import Event
from argguard._loop.ids import Identity, identity
from argguard._pipeline.errors import GuardError
from argguard._providers.codec import Codec, Settings
from argguard._providers.holdback import Holdback
from argguard._providers.json_data import compact
from argguard._providers.leaked_calls import promote_leaked_calls
from argguard._providers.tool_rules import storable_name
from argguard._providers.turn import CallPart, Decoded
from argguard._tools.toolbox import Toolbox


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadingRules:
    """How each turn of one run is read."""

    box: Toolbox
    tools: InContext
    names: Mapping[str, str]  # The declared name for each that a request has to spell otherwise.
    tools_for_leaks: Declarations
    expects_json: bool
    budget: Budget
    previews: bool


class TurnReader:
    def __init__(self, codec: Codec, settings: Settings, rules: ReadingRules) -> None:
        self._codec = codec
        self._is_streamed = settings.stream
        self._rules = rules
        self._decoder = codec.decoder(codec.token_limit(settings.extra))
        self.turn = self._decoder.turn
        self.early: dict[int, Call] = {}  # Calls started while the turn was open, by index.
        self._started: set[Identity] = set()
        self._event_maker = EventMaker(
            self.turn, rules.tools, previews=rules.previews, names=rules.names
        )
        self._holdback: Holdback | None = None
        if rules.tools_for_leaks and settings.stream:
            self._holdback = Holdback(self.turn, LeakWatcher(rules.tools_for_leaks))

    @property
    def is_too_long(self) -> bool:
        return self.turn.size > self._rules.budget.max_response_bytes

    def resume(self) -> None:
        """Get ready for a reply that brings the rest of this turn."""
        self.turn.resume()
        self.early, self._started = {}, set()

    def receive(self, payload: Any) -> list[Event]:
        payload = self._codec.first_choice(payload)
        if not self._is_streamed:
            self._decoder.load(payload)
            return []
        decoded = self._decoder.feed(payload)
        if self.is_too_long:
            return []
        if self._holdback is None:
            return self._event_maker.events_of(decoded.events)
        of_calls = [event for event in decoded.events if isinstance(event.part, CallPart)]
        frames = self._holdback.add(decoded) + self._holdback.release()
        return self._text_in(frames) + self._event_maker.events_of(of_calls)

    def finish(self) -> list[Event]:
        """The reply is over: make its leaked calls native, and give the text that has waited."""
        turn, rules = self.turn, self._rules
        if self.is_too_long or turn.is_resumable:
            return []
        if rules.tools_for_leaks and turn.ending != "bad_call":
            released = self._holdback.released if self._holdback else 0
            promote_leaked_calls(
                self._codec,
                turn,
                rules.tools_for_leaks,
                expects_json=rules.expects_json,
                released=released,
            )
        if not self._is_streamed:
            return [Event("text", turn.text)] if turn.text else []
        if self._holdback is None or turn.ending == "bad_call":
            return []
        rest = self._holdback.rest()
        return self._text_in(rest.content + rest.ending)

    def start_early(self, index: int, call: Call) -> bool:
        """Whether a ready call may start. It never overtakes one that has to wait."""
        if index != len(self.early) or identity(call) in self._started:
            return False
        if not self._rules.box._tools[call.name].starts_early:
            return False
        if len(self.turn.calls) > self._rules.budget.max_calls:
            return False
        if self._excess(call.id, self.turn.calls[index].text):
            return False
        self.early[index] = call
        self._started.add(identity(call))
        return True

    def calls(self, *, from_text: bool) -> list[Call]:
        """The turn's calls, checked and within the budget's limits on one turn."""
        if from_text and not self.turn.calls:
            calls = self._text_calls()
        else:
            calls = list(map(self._native_call, self.turn.calls))
        if len(calls) > (most := self._rules.budget.max_calls):
            message = f"No call was run: make at most {most} in one turn, not {len(calls)}."
            calls = [replace(call, error=GuardError("limit", message)) for call in calls]
        return list(map(self._storable, calls))

    def _text_in(self, frames: list[Decoded]) -> list[Event]:
        return self._event_maker.events_of(event for frame in frames for event in frame.events)

    def _native_call(self, part: CallPart) -> Call:
        id = self._event_maker.id_of(part)
        if error := self._excess(id, part.text):
            return Call(id, self._event_maker.name_of(part), {}, error=error)
        return self._event_maker.judge(part)

    def _text_calls(self) -> list[Call]:
        if not is_readable(self.turn.ending):
            return []
        calls = []
        for call in verdicts_on_text(self.turn.text, self.turn.ending, self._rules.tools):
            if error := self._excess(call.id, compact(call.arguments)):
                call = Call(call.id, call.name, {}, error=error)
            calls.append(call)
        return calls

    def _excess(self, id: str, arguments: str) -> GuardError | None:
        budget = self._rules.budget
        if len(id) > budget.max_id_chars:
            message = f"The call's id is longer than {budget.max_id_chars} characters."
            return GuardError("limit", message)
        most = budget.max_argument_chars
        if most is not None and len(arguments) > most:
            message = f"The arguments take {len(arguments)} characters. Send at most {most}."
            return GuardError("limit", message)
        return None

    def _storable(self, call: Call) -> Call:
        """Providers refuse a history whose ids or names break their rules."""
        if len(call.id) > self._rules.budget.max_id_chars or not call.id.isprintable():
            call = replace(call, id=new_call_id())
        if call.name not in self._rules.tools:
            call = replace(call, name=storable_name(call.name))
        return call
