"""Chat Completions."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from argguard._providers import openai
from argguard._providers.draft import Draft, Json
from argguard._providers.reader import Reader
from argguard._proxy.policy import CheckedCall
from argguard._proxy.reply import (
    AskedFormat,
    Rewriter,
    asked_format,
    limit_in,
    member,
    objects,
    put_text,
    summed,
)
from argguard._proxy.schemas import NO_PARAMETERS, with_optional_defaults
from argguard._proxy.sse import SseFrame, frame_of

_CALL_KEYS = ("tool_calls", "function_call")


def function_schema(function: Json) -> Any:
    schema = function.get("parameters") or NO_PARAMETERS
    return partial(with_optional_defaults, schema) if function.get("strict") else schema


class ChatRewriter(Rewriter):
    api = openai
    api_name = "openai"
    _has_sent_role = False

    def begin(self) -> None:
        super().begin()
        self._places: dict[str, int] = {}  # Each choice has a reader of its own.
        self._indexes: list[Any] = []
        self._envelope: Json = {}
        self._is_legacy = False

    def schemas(self) -> Json:
        functions = objects([tool.get("function") for tool in objects(self.request.get("tools"))])
        functions += objects(self.request.get("functions"))
        return {str(function.get("name")): function_schema(function) for function in functions}

    def name_of(self, draft: Draft) -> str | None:
        custom = objects([tool.get("custom") for tool in objects(self.request.get("tools"))])
        return None if any(tool.get("name") == draft.name for tool in custom) else draft.name

    def load(self, body: Json, text: str) -> None:
        self.usage = body.get("usage") or {}
        for place, choice in enumerate(objects(body.get("choices"))):
            self._reader(place).load(body | {"choices": [choice | {"index": 0}]})

    def patch(self, body: Json, checked_calls: Sequence[CheckedCall]) -> None:
        remaining = iter(checked_calls)
        for choice, reader in zip(objects(body.get("choices")), self.readers, strict=True):
            if reader.drafts:
                for entry in openai.call_entries(choice["message"]):
                    checked = next(remaining)
                    if entry.get("function"):
                        entry["function"].update(name=checked.call.name, arguments=checked.text)

    def put_answers(self, payloads: Sequence[Json], texts: Sequence[str | None]) -> None:
        holders: list[list[Json]] = [[] for _ in texts]
        for payload in payloads:
            for place, choice in enumerate(objects(payload.get("choices"))):
                if self.request.get("stream"):
                    place = self._places[repr(choice.get("index") or 0)]
                said = member(choice, "delta" if self.request.get("stream") else "message")
                holders[place] += [said] if said.get("content") else []
        for own, text in zip(holders, texts, strict=True):
            if text:
                put_text(own, "content", text)

    def take_last_word(self, frame: SseFrame) -> None:
        """A server that counts its tokens and says `[DONE]` has sent a whole reply."""
        super().take_last_word(frame)
        for reader in self.readers:
            if self.usage and reader.ending == "dropped":
                reader.end("unstated", "")

    def _asked_format(self) -> AskedFormat | None:
        return asked_format(self.request.get("response_format"))

    def _opens_answer(self, event: Json) -> bool:
        return any(member(c, "delta").get("content") for c in objects(event.get("choices")))

    def _read(self, event: Json) -> None:
        self.usage = event.get("usage") or self.usage
        choices = objects(event.get("choices"))
        for choice in choices:
            self._reader(choice.get("index") or 0).feed(
                event | {"choices": [choice | {"index": 0}]}
            )
        if not choices:
            for reader in self.readers:
                reader.feed(event)

    def _pass(self, frame: SseFrame) -> bytes:
        event = frame.event or {}
        choices = objects(event.get("choices"))
        if event.get("error") or not (self.is_reask or any(r.drafts for r in self.readers)):
            self._has_sent_role |= any(member(choice, "delta").get("role") for choice in choices)
            return frame.raw
        self._envelope = self._envelope or {
            key: value for key, value in event.items() if key not in ("choices", "usage")
        }
        return self._split(event, choices)

    def _split(self, event: Json, choices: list[Json]) -> bytes:
        """Return the event's text for sending now, and hold its ending until the calls are sent."""
        live: list[Json] = []
        endings: list[Json] = []
        for choice in choices:
            delta = member(choice, "delta")
            self._is_legacy |= any(
                call.get("name") for call in objects([delta.get("function_call")])
            )
            said = {k: v for k, v in delta.items() if k not in _CALL_KEYS and v is not None}
            if self.is_reask and self._has_sent_role:
                said.pop("role", None)
            self._has_sent_role |= "role" in said
            if said:
                live.append(choice | {"delta": said, "finish_reason": None})
            if choice.get("finish_reason"):
                endings.append(choice | {"delta": {}, "logprobs": None})
        if endings or not choices:
            self.held.append(SseFrame(b"", event | {"choices": endings}))
        elif event.get("usage"):  # A running total: only the last counts.
            if self.held and not (self.held[-1].event or {}).get("choices"):
                self.held.pop()
            self.held.append(SseFrame(b"", event | {"choices": []}))
        rest = {key: value for key, value in event.items() if key != "usage"}
        return frame_of(rest | {"choices": live}) if live else b""

    def release(self, checked_calls: Sequence[CheckedCall]) -> Iterator[bytes]:
        remaining = iter(checked_calls)
        for index, reader in zip(self._indexes, self.readers, strict=True):
            # Each call is sent whole: a framework might join odd fragments in another way.
            for draft in reader.drafts:
                choice = {"index": index, "delta": self._delta(draft, next(remaining))}
                yield frame_of(self._envelope | {"choices": [choice | {"finish_reason": None}]})
        for _, event, _ in self.held:
            if event and event.get("usage"):
                event = event | {"usage": summed(event["usage"], self.spent)}
            yield frame_of(event or {})

    def _delta(self, draft: Draft, checked: CheckedCall) -> Json:
        function = {"name": checked.call.name, "arguments": checked.text}
        if self._is_legacy:
            return {"function_call": function}
        entry = {**draft.wire, "index": draft.index, "id": checked.call.id}
        if self.name_of(draft) is None:
            entry |= {"type": "custom", "custom": {"name": draft.name, "input": checked.text}}
        else:
            entry |= {"type": "function", "function": function}
        return {"tool_calls": [entry]}

    def _reader(self, index: Any) -> Reader:
        if repr(index) not in self._places:
            self._places[repr(index)] = len(self.readers)
            self._indexes.append(index)
            limit = limit_in(self.request, "max_completion_tokens", "max_tokens")
            # The usage of several choices is their sum, which says nothing about one of them.
            self.readers.append(
                openai.reader(limit if self.request.get("n") in (None, 1) else None)
            )
        return self.readers[self._places[repr(index)]]

    def _with_turn(self, said: list[Json], told: list[Json]) -> Json:
        return {"messages": [*objects(self.request.get("messages")), *said, *told]}
