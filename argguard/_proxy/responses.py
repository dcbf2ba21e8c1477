"""OpenAI Responses."""

from collections.abc import Iterator, Sequence
from typing import Any

from argguard._providers import responses
from argguard._providers.draft import Draft, Json
from argguard._providers.promotion.responses import FINAL_EVENTS, call_events, is_client_call
from argguard._proxy.chat import function_schema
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
from argguard._proxy.sse import SseFrame, frame_of

_OPENING = ("response.created", "response.queued", "response.in_progress")


class ResponsesRewriter(Rewriter):
    api = responses
    api_name = "responses"

    def __init__(self, request: Json) -> None:
        self._shown: list[Json] = []  # Items that went on live, from replies that were refused.
        self._number = 0
        self._first_id: Any = None
        self._has_started = False
        super().__init__(request)

    def begin(self) -> None:
        super().begin()
        self.readers = [responses.reader(limit_in(self.request, "max_output_tokens"))]
        self._live: list[Json] = []
        self._open_item: Json | None = None  # The event that opened the item being streamed.
        self._open_text: list[str] = []
        self._is_continuation = self._has_started

    def schemas(self) -> Json:
        # Tools that a search has loaded stand in the input.
        holders = [self.request, *objects(self.request.get("input"))]
        schemas = {}
        for tool in (tool for holder in holders for tool in objects(holder.get("tools"))):
            is_group = tool.get("type") == "namespace"
            for entry in objects(tool.get("tools")) if is_group else [tool]:
                if entry.get("type") == "function":
                    name = _qualified(tool.get("name") if is_group else None, entry.get("name"))
                    schemas[name] = function_schema(entry)
        return schemas

    def is_last(self, event: Json) -> bool:
        return event.get("type") in FINAL_EVENTS

    def close_open_part(self) -> bytes:
        if self._open_item is None:
            return b""
        item = member(self._open_item, "item") | {"status": "completed"}
        if item.get("type") == "message":
            text = "".join(self._open_text)
            item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
        self._live.append(item)
        done = {"type": "response.output_item.done", "item": item}
        return self._renumbered(self._open_item | done)

    def name_of(self, draft: Draft) -> str:
        return _qualified(draft.wire.get("namespace"), draft.name)

    def load(self, body: Json, text: str) -> None:
        self.usage = body.get("usage") or {}
        self.readers[0].load(body)

    def patch(self, body: Json, checked_calls: Sequence[CheckedCall]) -> None:
        """Calls are replaced by those that were checked, whatever else a gateway put here."""
        calls = iter(self._calls(checked_calls))
        items = (next(calls, None) if _is_call(i) else i for i in objects(body.get("output")))
        body["output"] = [*filter(None, items), *calls]

    def put_answers(self, payloads: Sequence[Json], texts: Sequence[str | None]) -> None:
        """Replace the text in the deltas, and in the four closing events that repeat it."""

        def of_type(kind: str) -> list[Json]:
            return [p for p in payloads if p.get("type") == f"response.{kind}"]

        text = texts[0] or ""
        put_text(of_type("output_text.delta"), "delta", text)
        put_text(of_type("output_text.done"), "text", text)
        put_text([member(event, "part") for event in of_type("content_part.done")], "text", text)
        put_text(_texts_in([member(e, "item") for e in of_type("output_item.done")]), "text", text)
        for payload in payloads:
            put_text(
                _texts_in((member(payload, "response") or payload).get("output")), "text", text
            )

    def _asked_format(self) -> AskedFormat | None:
        return asked_format(member(self.request, "text").get("format"))

    def _opens_answer(self, event: Json) -> bool:
        return _is_answer(member(event, "item")) or event.get("type") in FINAL_EVENTS

    def _read(self, event: Json) -> None:
        self.readers[0].feed(event)
        if event.get("type") in FINAL_EVENTS:
            self.usage = member(event, "response").get("usage") or {}

    def _pass(self, frame: SseFrame) -> bytes:
        event = frame.event or {}
        kind = event.get("type")
        if kind in _OPENING:
            if self._is_continuation:
                return b""
            self._has_started, self._first_id = True, member(event, "response").get("id")
        # Items are numbered and replayed in order, so what follows a call waits with it.
        is_held = self.readers[0].drafts or self.held or is_client_call(member(event, "item"))
        if kind != "error" and (is_held or kind in FINAL_EVENTS):
            self.held.append(frame)
            return b""
        if kind == "response.output_item.added":
            self._open_item, self._open_text = event, []
        elif kind == "response.output_text.delta":
            self._open_text.append(str(event.get("delta") or ""))
        elif kind == "response.output_item.done":
            self._live += objects([event.get("item")])
            self._open_item = None
        self._number += not self.is_reask
        return self._renumbered(event) if self.is_reask else frame.raw

    def release(self, checked_calls: Sequence[CheckedCall]) -> Iterator[bytes]:
        calls = iter(self._calls(checked_calls))
        for raw, event, _ in self.held:
            if event is None or not (checked_calls or self.is_reask):
                yield raw
            elif _is_call(event.get("item")) or ".function_call_arguments." in str(
                event.get("type")
            ):
                if event.get("type") == "response.output_item.done" and (call := next(calls, None)):
                    yield from map(self._renumbered, call_events(call, event.get("output_index")))
            elif event.get("type") in FINAL_EVENTS:
                yield from self._finish(event, calls, checked_calls)
            else:
                yield self._renumbered(event)

    def _finish(
        self, event: Json, unsent: Iterator[Json], checked_calls: Sequence[CheckedCall]
    ) -> Iterator[bytes]:
        response = event["response"]
        self.patch(response, checked_calls)
        for call in unsent:  # The server sent no closing event for these.
            yield from map(self._renumbered, call_events(call, response["output"].index(call)))
        response["output"][:0] = self._shown
        if self.is_reask and self._first_id:  # The SDK raises if a stream changes its id.
            response["id"] = self._first_id
        if self.spent:
            response["usage"] = summed(response.get("usage"), self.spent)
        yield self._renumbered(event)

    def _calls(self, checked_calls: Sequence[CheckedCall]) -> list[Json]:
        items = filter(
            _is_call, self.readers[0].history([checked.call for checked in checked_calls])
        )
        return [item | {"arguments": r.text} for item, r in zip(items, checked_calls, strict=True)]

    def _renumbered(self, event: Json) -> bytes:
        event = event | {"sequence_number": self._number}
        self._number += 1
        if type(event.get("output_index")) is int:
            event["output_index"] += len(self._shown)
        return frame_of(event)

    def _with_turn(self, said: list[Json], told: list[Json]) -> Json:
        self._shown += self._live
        if self.readers[0].is_stored(self.request):
            return {"input": told}
        given = self.request.get("input") or []
        asked = [responses.user(given)] if isinstance(given, str) else given
        return {"input": [*asked, *said, *told]}


def _qualified(namespace: Any, name: Any) -> str:
    # A tool that is loaded on demand has its own name as its namespace.
    return f"{namespace}.{name}" if namespace and namespace != name else str(name)


def _is_answer(item: Json) -> bool:
    return item.get("type") == "message" and not responses.is_commentary(item)


def _texts_in(items: Any) -> list[Json]:
    parts = (p for item in objects(items) if _is_answer(item) for p in objects(item.get("content")))
    return [part for part in parts if "text" in part]


def _is_call(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") == "function_call"
