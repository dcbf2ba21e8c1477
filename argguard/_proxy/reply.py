"""What the three APIs' rewriters share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from argguard._providers.api import Api
from argguard._providers.draft import Draft, Json
from argguard._providers.reader import Reader
from argguard._proxy.answer_hold import AnswerHold
from argguard._proxy.policy import CheckedCall
from argguard._proxy.schemas import with_optional_defaults
from argguard._proxy.sse import SseFrame, frame_of


class AskedFormat(NamedTuple):
    """The typed answer that a request asks for: a schema, a function that makes it, or None."""

    name: str
    schema: Any


class Rewriter(ABC):
    """Turns the replies to one request, and to its re-asks, into the one that the caller sees."""

    api: Api
    api_name: str

    def __init__(self, request: Json) -> None:
        self.request = request
        self.asked = self._asked_format()
        self.spent: Json = {}  # The usage of the replies that were refused.
        self.is_reask = False
        self.begin()

    def begin(self) -> None:
        """Get ready for the next reply."""
        self.readers: list[Reader] = []
        self.held: list[SseFrame] = []
        self.usage: Json = {}
        self.hold = AnswerHold(may_go_live=self.request.get("n") in (None, 1))

    def ask_again(self, said: list[Json], told: list[Json]) -> Json:
        """The fields of the request that change, to add the model's turn and what it is told."""
        changes = self._with_turn(said, told)
        self.request = self.request | changes
        self.spent, self.is_reask = summed(self.usage, self.spent), True
        self.begin()
        return changes

    def take(self, frame: SseFrame) -> bytes:
        """Read one event of a stream, and return what may go on at once."""
        event = frame.event or {}
        self._read(event)
        if self.asked is None:
            return self._pass(frame)
        opens = self._opens_answer(event)
        return b"".join(map(self._pass, self.hold.admit(frame, self.readers, opens_answer=opens)))

    def take_last_word(self, frame: SseFrame) -> None:
        """Read data that is no JSON object. Unless it is `[DONE]`, it may have been of a call."""
        for reader in () if frame.is_done else self.readers:
            reader.end("failed", "an event is not JSON")

    def is_last(self, event: Json) -> bool:
        """Whether the stream has nothing to say after this event."""
        return False

    def close_open_part(self) -> bytes:
        """End the block or item that an error broke off, so that another reply can follow."""
        return b""

    def release_answers(self, texts: Sequence[str | None]) -> bytes:
        """The frames that waited for the verdict. `texts` is as for `put_answers`."""
        frames = self.hold.drain()
        if any(texts):
            self.put_answers([frame.event for frame in frames if frame.event], texts)
            frames = [SseFrame(frame_of(f.event), f.event) if f.event else f for f in frames]
        return b"".join(map(self._pass, frames))

    def name_of(self, draft: Draft) -> str | None:
        """The name under which a call's schema is listed, or None if it has no JSON to check."""
        return draft.name

    @abstractmethod
    def schemas(self) -> Json: ...

    @abstractmethod
    def load(self, body: Json, text: str) -> None:
        """Read a whole reply."""

    @abstractmethod
    def patch(self, body: Json, checked_calls: Sequence[CheckedCall]) -> None:
        """Put the checked arguments into a whole reply."""

    @abstractmethod
    def put_answers(self, payloads: Sequence[Json], texts: Sequence[str | None]) -> None:
        """Put each reader's repaired answer, or None, into a whole reply or its events."""

    @abstractmethod
    def release(self, checked_calls: Sequence[CheckedCall]) -> Iterator[bytes]:
        """The rest of a stream, with the checked calls."""

    @abstractmethod
    def _asked_format(self) -> AskedFormat | None: ...

    @abstractmethod
    def _read(self, event: Json) -> None: ...

    @abstractmethod
    def _opens_answer(self, event: Json) -> bool: ...

    @abstractmethod
    def _pass(self, frame: SseFrame) -> bytes:
        """What goes on of a frame that has been read. Calls, and what follows them, are held."""

    @abstractmethod
    def _with_turn(self, said: list[Json], told: list[Json]) -> Json: ...


def asked_format(*formats: Any) -> AskedFormat | None:
    """From the first of these that is an answer format, in any of the three APIs' spellings."""
    for format in objects(list(formats)):
        if format.get("type") in ("json_schema", "json_object"):
            named = (objects([format.get("json_schema")]) or [format])[0]
            made = schema = named.get("schema")
            if schema and named.get("strict"):
                made = partial(with_optional_defaults, schema)
            return AskedFormat(str(named.get("name") or "answer"), made)
    return None


def put_text(holders: Sequence[Json], key: str, text: str) -> None:
    """Replace a text that stands in pieces: the first holder gets all of it."""
    for holder in holders:
        holder[key], text = text, ""


def member(holder: Json, key: str) -> Json:
    """The object under `key`, or an empty one."""
    return value if isinstance(value := holder.get(key), dict) else {}


def summed(usage: Any, spent: Any) -> Any:
    """Add two usage objects, count by count."""
    if isinstance(usage, dict) and isinstance(spent, dict):
        return {key: summed(usage.get(key), spent.get(key)) for key in usage | spent}
    if type(usage) in (int, float) and type(spent) in (int, float):
        return usage + spent
    return spent if usage is None else usage


def objects(value: Any) -> list[Json]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def limit_in(request: Json, *keys: str) -> int | None:
    return next((request[key] for key in keys if type(request.get(key)) is int), None)
