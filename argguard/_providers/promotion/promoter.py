"""What the three APIs' promoters share: a queue of events that wait behind undecided text."""

import json
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations
from argguard._calls.text.leaks import LeakedSpans, Sieve, leak_in
from argguard._calls.verdict import SentCall
from argguard._providers.draft import Draft, Json, compact
from argguard._providers.reader import WRONG_SHAPE

_UNFIT_FOR_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


class EventRole(Enum):
    """What an event of a stream is to the queue."""

    CALL = auto()  # A native call, or text that cannot be followed. The text is then left as it is.
    URGENT = auto()  # An error or a ping, which waits for nothing.
    OPENING = auto()  # It opens a block of text, which may turn out to hold no prose.
    ENDING = auto()  # It gives the stop reason.
    OTHER = auto()


class Queued(NamedTuple):
    """`start` and `end` are the offsets of the event's text in the text of the whole reply."""

    event: Json
    kind: EventRole
    start: int
    end: int


class Promoter(ABC):
    """Stands before a reader. Give it a whole reply with `load`, or use `feed` and `close`.

    A payload that needs no change comes out as the same object, and none is changed in place.
    """

    def __init__(self, declarations: Declarations, *, expects_json: bool) -> None:
        self.held_size = 0  # Characters that wait in the queue.
        self.leaky_text = ""  # The text that calls were made of, once they have been.
        self._declarations, self._expects_json = declarations, expects_json
        self._sieve = Sieve(declarations)
        self._texts: list[str] = []
        self._length = 0
        self._queue: deque[Queued] = deque()
        self._reasoning: list[str] = []
        self._has_native_call = False
        self._calls: list[Call] = []
        self._written: list[str] = []

    @property
    def held_text(self) -> int:
        """How many characters of the text wait."""
        return self._length - self._queue[0].start if self._queue else 0

    def load(self, reply: Json) -> Json:
        try:
            if self._holds_call(reply):
                return reply
            self._texts += [holder[key] for holder, key in self._texts_in(reply)]
            self._reasoning += self._reasoning_in(reply)
            if not (leak := self._settle()).calls:
                return reply
            promoted = deepcopy(reply)
            cut(self._texts_in(promoted), leak, 0)
            self._add_calls(promoted)
            return promoted
        except WRONG_SHAPE:  # The reader says so.
            return reply

    def feed(self, event: Json) -> list[Json]:
        """The events that may go on, now that this one has come."""
        try:
            kind, text = self._kind_of(event), self._delta_of(event)
            self._reasoning += self._reasoning_in(event)
        except WRONG_SHAPE:
            kind, text = EventRole.URGENT, ""
        if kind is EventRole.URGENT and not text:
            return [event]
        self._has_native_call |= kind is EventRole.CALL
        self._queue.append(Queued(event, kind, self._length, self._length + len(text)))
        if text:
            self._texts.append(text)
            self._length += len(text)
            self._sieve.feed(text)
        events = self._drain()
        self.held_size = 0 if events else self.held_size + len(text or compact(event))
        return self._sent(events)

    def close(self) -> list[Json]:
        """The rest of the stream, with its leaked calls as native ones."""
        queued, self._queue, self.held_size = list(self._queue), deque(), 0
        if queued and (leak := self._settle()).calls:
            try:
                return self._sent(self._promoted(queued, leak))
            except WRONG_SHAPE:
                self._calls, self.leaky_text = [], ""
        return self._sent(entry.event for entry in queued)

    def sent(self, draft: Draft) -> SentCall:
        """A draft for the verdict, with what the text reader made of it if it had leaked.

        None of those counts as followed: in a reply that was cut off, each may be a draft.
        """
        if not self._calls:
            return draft.sent()
        return replace(draft.sent(), is_followed=False, reading=self._calls[draft.index])

    def written(self, draft: Draft) -> str:
        """What the model wrote for this call."""
        return self._written[draft.index] if self._calls else draft.text

    def _drain(self) -> list[Json]:
        events, sieve = [], self._sieve
        released = self._length if self._has_native_call else sieve.released
        while self._queue:
            event, kind, start, end = self._queue[0]
            if start < released < end:
                head, rest = self._split(event, released - start)
                events.append(head)
                self._queue[0] = Queued(rest, kind, released, end)
            # Until there is prose, the reply may still turn out to be nothing but a call.
            is_early = (kind is EventRole.OPENING and released <= start) or (
                kind is EventRole.ENDING and not sieve.has_answer
            )
            if end > released or (is_early and not self._has_native_call):
                break
            events.append(self._queue.popleft().event)
        return events

    def _settle(self) -> LeakedSpans:
        text, reasoning = "".join(self._texts), "".join(self._reasoning)
        leak = leak_in(text, reasoning, self._declarations, expects_json=self._expects_json)
        self._calls = [replace(call, id=self._id_of(call)) for call, _ in leak.calls]
        self._written = [written for _, written in leak.calls]
        if leak.calls:  # A call in reasoning is in no text, so it is shown in open reasoning.
            self.leaky_text = text if leak.cuts else f"<think>{self._written[0]}"
        return leak

    def _id_of(self, call: Call) -> str:
        return new_call_id()  # Servers refuse an id such as Kimi's `functions.search:0`.

    def _sent(self, events: Iterable[Json]) -> list[Json]:
        return list(events)

    @abstractmethod
    def _holds_call(self, reply: Json) -> bool:
        """Whether the reply has a native call, or another reason to leave its text as it is."""

    @abstractmethod
    def _texts_in(self, reply: Json) -> list[tuple[Json, str]]:
        """Each object of a whole reply that holds some of its text, and the key of that text."""

    @abstractmethod
    def _reasoning_in(self, payload: Json) -> list[str]: ...

    @abstractmethod
    def _add_calls(self, reply: Json) -> None:
        """Add the calls to a whole reply, and drop the blocks of text that they left empty."""

    @abstractmethod
    def _kind_of(self, event: Json) -> EventRole: ...

    @abstractmethod
    def _delta_of(self, event: Json) -> str: ...

    @abstractmethod
    def _split(self, event: Json, length: int) -> tuple[Json, Json]:
        """Two events in place of one, the first with `length` characters of its text."""

    @abstractmethod
    def _promoted(self, queued: list[Queued], leak: LeakedSpans) -> list[Json]: ...


def cut(holders: Sequence[tuple[Json, str]], leak: LeakedSpans, start: int) -> None:
    """Leave only prose in pieces of the text that follow each other from `start`."""
    for holder, key in holders:
        end = start + len(holder[key])
        holder[key], start = leak.prose(start, end), end


def arguments_of(call: Call) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)


def name_of(call: Call) -> str:
    """A name that a provider accepts in a history. Only a refused call's may change."""
    return _UNFIT_FOR_A_NAME.sub("_", call.name[:64]) or "unnamed" if call.error else call.name


def strings(*values: object) -> list[str]:
    return [value for value in values if isinstance(value, str) and value]
