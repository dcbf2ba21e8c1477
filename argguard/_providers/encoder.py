"""What every API's encoder shares: it writes the one reply that a client sees."""

from abc import ABC, abstractmethod
from typing import Any

from argguard._providers.json_data import Json
from argguard._providers.turn import Approved, CallPart, Kind, Part, TextPart, Turn, TurnEvent


class Encoder(ABC):
    """Makes payloads of the events of a turn, and of the turns that were asked for in its place.

    An event that needs no change gives its own payload, the same object.
    """

    has_blocks = False  # Whether a client gets each text part apart, and not one run of text.

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.is_reask = False
        self.spent: Json = {}  # The usage to add to the last turn's, under the API's own keys.
        self._open: dict[Part, Any] = {}  # The parts that the client has open.
        self._has_started = False
        self._is_continued = False  # The client has seen the start of an earlier turn.

    def encode(self, event: TurnEvent) -> list[Json]:
        part, payload = event.part, event.payload
        if event.kind is Kind.NEW_TEXT:
            assert isinstance(part, TextPart)
            return self._text(part, event.text, payload)
        if event.kind is Kind.BREAK:
            assert isinstance(part, TextPart)
            return [] if self.has_blocks else self._text(part, "\n\n", None)
        if event.kind is Kind.CALL:
            assert isinstance(part, CallPart)
            return self._call(part, approved(part))
        assert payload is not None
        if event.kind is Kind.START:
            self._has_started = True
            return [] if self._is_continued else self._forward(event, payload)
        if event.kind is Kind.END:
            return self._end(payload)
        if event.kind in (Kind.ERROR, Kind.PING):
            return [payload]
        return self._forward(event, payload)

    def continue_with(self, turn: Turn) -> list[Json]:
        """Give up the current turn for a re-ask. Returns what closes the parts left open."""
        closing = self._close_open_parts()
        self.turn, self.is_reask, self._is_continued = turn, True, self._has_started
        return closing

    @abstractmethod
    def body(self, body: Json) -> Json:
        """A whole response, with the turn's text and approved calls in place of its own."""

    @abstractmethod
    def keep_alive(self) -> Json | None:
        """An event of this API that adds nothing. None while the stream can have no such event.

        A comment would not do: Codex and Qwen Code count only events against their idle time.
        """

    def error(self, status: int, body: Json) -> list[Json]:
        """The last payloads of a stream that fails with this error body."""
        return [body]

    @abstractmethod
    def _forward(self, event: TurnEvent, payload: Json) -> list[Json]:
        """A payload of the server, numbered for the stream that the client sees."""

    @abstractmethod
    def _text(self, part: TextPart, text: str, replaced: Json | None) -> list[Json]:
        """More text of a part. `replaced` is the payload, if any, in whose place it goes."""

    @abstractmethod
    def _call(self, part: CallPart, call: Approved) -> list[Json]:
        """One call, whole: a client might join odd fragments in another way than was checked."""

    @abstractmethod
    def _end(self, payload: Json) -> list[Json]: ...

    def _close(self, part: Part) -> list[Json]:
        """Take a part out of `_open`, and write its end. Not every API opens and closes parts."""
        return []

    def _close_open_parts(self) -> list[Json]:
        return [payload for part in list(self._open) for payload in self._close(part)]

    def _close_edited_parts(self) -> list[Json]:
        """The server's own end of such a part is left out, since it may repeat the old text."""
        edited = [part for part in self._open if isinstance(part, TextPart) and part.is_edited]
        return [payload for part in edited for payload in self._close(part)]

    def _stop_reason(self, given: Any, with_calls: str) -> Any:
        """Where leaked calls were made native, the stop reason must say that there are calls."""
        return with_calls if given and self.turn.has_leaked_calls else given


def approved(part: CallPart) -> Approved:
    if part.approved is None:
        raise AssertionError("a call was about to leave without a verdict")
    return part.approved
