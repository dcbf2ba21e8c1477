"""Turning a provider's stream into text, previews and checked calls."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations, Tools, declarations_of
from argguard._calls.endings import Ending
from argguard._calls.verdict import is_cancelled, verdict
from argguard._loop.events import Event
from argguard._loop.preview import Preview
from argguard._providers.codecs import ApiName, codec_named
from argguard._providers.turn import CallPart, Kind, Turn, TurnEvent, Usage


class StreamAccumulator:
    """Collects one streamed turn. Feed it every payload, then close it.

    With `tools`, a Toolbox or a list of declarations, each call is validated too. `max_tokens` is
    the request's limit on output: a turn that reaches it is cut off, whatever the server says.
    """

    def __init__(
        self, provider: ApiName, tools: Tools | None = None, *, max_tokens: int | None = None
    ) -> None:
        if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 1):
            raise ValueError(f"max_tokens must be a whole number above zero, got {max_tokens!r}")
        self._codec = codec_named(provider)
        self._decoder = self._codec.decoder(max_tokens)
        self._turn = self._decoder.turn
        declarations = None if tools is None else declarations_of(tools)
        self._event_maker = EventMaker(self._turn, declarations)
        self._is_closed = False

    @property
    def ending(self) -> Ending:
        """How the turn ended. It is `"dropped"` until the server says otherwise."""
        return self._turn.ending

    @property
    def usage(self) -> Usage:
        """The tokens that the server has reported so far."""
        return self._turn.usage or Usage()

    def feed(self, payload: Any) -> list[Event]:
        """Take one event, as a dict or as the SDK's object."""
        if self._is_closed:
            raise ValueError("the stream is closed: use a new StreamAccumulator for each turn")
        if isinstance(payload, Mapping) or hasattr(payload, "model_dump"):
            decoded = self._decoder.feed(self._codec.first_choice(payload))
            return self._event_maker.events_of(decoded.events)
        if payload != "[DONE]":
            raise TypeError(f"feed takes a dict or an SDK's event, got {type(payload).__name__}")
        return []

    def close(self) -> list[Event]:
        """End the turn, also after an exception: each call becomes `call` or `cancelled`."""
        if self._is_closed:
            return []
        self._is_closed = True
        judge = self._event_maker.judge
        return [last_event_of(part.index, judge(part)) for part in self._turn.calls]


class EventMaker:
    """Makes the public events of a turn's own."""

    def __init__(
        self,
        turn: Turn,
        declarations: Declarations | None,
        *,
        previews: bool = True,
        names: Mapping[str, str] | None = None,
    ) -> None:
        """`names` gives the declared name for each that the request had to spell otherwise."""
        self._turn = turn
        self._declarations = declarations
        self._names = names or {}
        self._makes_previews = previews
        self._previews = defaultdict[CallPart, Preview](Preview)
        self._made_ids = defaultdict[CallPart, str](new_call_id)

    def events_of(self, turn_events: Iterable[TurnEvent]) -> list[Event]:
        events = []
        for event in turn_events:
            part = event.part
            if not isinstance(part, CallPart):
                if event.text:
                    events.append(Event("text", event.text))
            elif event.kind is Kind.ARGUMENTS and self._makes_previews:
                preview = self._previews[part].add(event.text)
                events.append(Event("preview", event.text, part.index, self.name_of(part), preview))
            elif event.kind is Kind.FOLLOWED:
                events += self._ready(part)
            elif event.kind is Kind.WITHDRAWN:  # The next call takes its index.
                events.append(last_event_of(part.index, self._verdict(part, "cut_off")))
        return events

    def judge(self, part: CallPart) -> Call:
        return self._verdict(part, self._turn.ending)

    def id_of(self, part: CallPart) -> str:
        return part.id or self._made_ids[part]

    def name_of(self, part: CallPart) -> str:
        return self._names.get(part.name, part.name)

    def _ready(self, part: CallPart) -> list[Event]:
        if self._turn.ending != "dropped":  # The turn has ended, so its verdict is at hand.
            return []
        call = self._verdict(part, "cut_off")  # A call is ready once a cut could not harm it.
        if call.error is not None:
            return []
        return [Event("ready", "", part.index, call.name, call=call)]

    def _verdict(self, part: CallPart, ending: Ending) -> Call:
        id, name = self.id_of(part), self.name_of(part)
        sent = replace(part.sent(), id=id, name=name)
        if part.reading is not None:
            sent = replace(sent, reading=replace(part.reading, id=id, name=name))
        return verdict(sent, ending, self._declarations)


def last_event_of(index: int, call: Call) -> Event:
    return Event("cancelled" if is_cancelled(call) else "call", "", index, call.name, call=call)
