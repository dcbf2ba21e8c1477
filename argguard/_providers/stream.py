"""Turning a provider's stream into text, previews and checked calls."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations, Tools, declarations_of
from argguard._calls.endings import Ending
from argguard._calls.verdict import is_cancelled, verdict
from argguard._providers.draft import Draft
from argguard._providers.events import Event
from argguard._providers.preview import Preview
from argguard._providers.reader import Reader, Usage
from argguard._providers.registry import api_named


class StreamAccumulator:
    """Collects one streamed turn. Feed it every payload, then close it.

    With `tools`, a Toolbox or a list of declarations, each call is validated too. `max_tokens` is
    the request's limit on output: a turn that reaches it is cut off, whatever the server says.
    """

    def __init__(
        self,
        provider: Literal["openai", "responses", "anthropic", "gemini"],
        tools: Tools | None = None,
        *,
        max_tokens: int | None = None,
    ) -> None:
        if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 1):
            raise ValueError(f"max_tokens must be a whole number above zero, got {max_tokens!r}")
        self._reader = api_named(provider).reader(max_tokens)
        self._event_maker = EventMaker(
            self._reader, None if tools is None else declarations_of(tools)
        )
        self._closed = False

    @property
    def ending(self) -> Ending:
        """How the turn ended. It is `"dropped"` until the server says otherwise."""
        return self._reader.ending

    @property
    def usage(self) -> Usage:
        """The tokens that the server has reported so far."""
        return self._reader.usage

    def feed(self, payload: Any) -> list[Event]:
        """Take one event, as a dict or as the SDK's object."""
        if self._closed:
            raise ValueError("the stream is closed: use a new StreamAccumulator for each turn")
        if isinstance(payload, Mapping) or hasattr(payload, "model_dump"):
            self._reader.feed(payload)
        elif payload != "[DONE]":
            raise TypeError(f"feed takes a dict or an SDK's event, got {type(payload).__name__}")
        return self._event_maker.news()

    def close(self) -> list[Event]:
        """End the turn, also after an exception: each call becomes `call` or `cancelled`."""
        if self._closed:
            return []
        self._closed = True
        return [ended(draft.index, self._event_maker.judge(draft)) for draft in self._reader.drafts]


class EventMaker:
    """Makes events of a reader's progress."""

    def __init__(
        self,
        reader: Reader,
        declarations: Declarations | None,
        *,
        previews: bool = True,
        names: Mapping[str, str] | None = None,
    ) -> None:
        """`names` gives the declared name for each that the request had to spell otherwise."""
        self._names = names or {}
        self._reader = reader
        self._declarations = declarations
        self._previews = defaultdict[int, Preview](Preview) if previews else None
        self._made_ids = defaultdict[int, str](new_call_id)

    def news(self) -> list[Event]:
        events = []
        for kind, text, draft in self._reader.notes:
            if draft is None:
                events.append(Event("text", text))
            elif kind == "followed":
                events += self._ready(draft)
            elif kind == "withdrawn":  # The next call takes its index.
                events.append(ended(draft.index, self._verdict(draft, "cut_off")))
                self._made_ids.pop(draft.index, None)
                if self._previews:
                    self._previews.pop(draft.index, None)
            elif self._previews is not None:
                preview = self._previews[draft.index].add(text)
                events.append(Event("preview", text, draft.index, self.name_of(draft), preview))
        self._reader.notes.clear()
        return events

    def judge(self, draft: Draft) -> Call:
        return self._verdict(draft, self._reader.ending)

    def id_of(self, draft: Draft) -> str:
        return draft.id or self._made_ids[draft.index]

    def name_of(self, draft: Draft) -> str:
        return self._names.get(draft.name, draft.name)

    def _ready(self, draft: Draft) -> list[Event]:
        # "dropped" is the state of a turn that is still open.
        if self._reader.ending != "dropped":
            return []
        call = self._verdict(draft, "cut_off")  # A call is ready once a cut could not harm it.
        return [] if call.error else [Event("ready", "", draft.index, call.name, call=call)]

    def _verdict(self, draft: Draft, ending: Ending) -> Call:
        sent = replace(draft.sent(), id=self.id_of(draft), name=self.name_of(draft))
        return verdict(sent, ending, self._declarations)


def ended(index: int, call: Call) -> Event:
    return Event("cancelled" if is_cancelled(call) else "call", "", index, call.name, call=call)
