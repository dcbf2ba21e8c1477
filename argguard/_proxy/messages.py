"""Anthropic Messages."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from argguard._providers import anthropic
from argguard._providers.draft import Draft, Json
from argguard._providers.promotion.messages import call_events
from argguard._proxy.policy import ANY_OBJECT, CheckedCall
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
from argguard._proxy.spans import members
from argguard._proxy.sse import SseFrame, frame_of

# Blocks whose signature binds them to the messages before them. The caller's history lacks a
# re-ask's hidden turns, so such a block from a later reply would make its next request fail.
_BOUND_BLOCKS = ("thinking", "redacted_thinking", "connector_text")


class MessagesRewriter(Rewriter):
    api = anthropic
    api_name = "anthropic"

    def __init__(self, request: Json) -> None:
        self._shown = 0  # Blocks that went on live, from replies that were refused.
        self._has_started = False
        self._first_thinking: list[Json] = []  # Signed for the caller's own history.
        super().__init__(request)

    def begin(self) -> None:
        super().begin()
        self.readers = [anthropic.reader(limit_in(self.request, "max_tokens"))]
        self._live = 0
        self._open_block: Json | None = None  # The block that is being streamed to the caller.
        self._left_out: list[int] = []  # The indexes of bound blocks.

    def schemas(self) -> Json:
        tools = [*objects(self.request.get("tools")), *_inline_tools(self.request)]
        # Anthropic's own tools, such as bash, come without a schema.
        return {str(t["name"]): t.get("input_schema", ANY_OBJECT) for t in tools if "name" in t}

    def is_last(self, event: Json) -> bool:
        return event.get("type") == "message_stop"

    def close_open_part(self) -> bytes:
        if self._open_block is None:
            return b""
        return self._continued({"type": "content_block_stop", "index": self._open_block["index"]})

    def name_of(self, draft: Draft) -> str | None:
        return None if draft.wire.get("toolset_name") else draft.name

    def load(self, body: Json, text: str) -> None:
        self.usage = body.get("usage") or {}
        self.readers[0].load(body)
        if not self.is_reask:
            self._first_thinking = list(takewhile(_is_bound, objects(body.get("content"))))
        if drafts := list(self.readers[0].drafts):
            places = members(text, dict(members(text))["content"].start)
            for (_, place), block in zip(places, body["content"], strict=True):
                if drafts and block is drafts[0].wire:
                    draft = drafts.pop(0)
                    if isinstance(draft.data, dict):  # Its text still has any repeated key.
                        draft.data = text[dict(members(text, place.start))["input"]]

    def patch(self, body: Json, checked_calls: Sequence[CheckedCall]) -> None:
        for draft, checked in zip(self.readers[0].drafts, checked_calls, strict=True):
            if checked.is_known:
                draft.wire.update(name=checked.call.name, input=checked.call.arguments)
        if self.is_reask and any(map(_is_bound, blocks := objects(body.get("content")))):
            # Older models want thinking before a turn's calls, so the first reply's stays.
            body["content"] = self._first_thinking + [b for b in blocks if not _is_bound(b)]

    def put_answers(self, payloads: Sequence[Json], texts: Sequence[str | None]) -> None:
        holders = [
            holder
            for payload in payloads
            for holder in objects(payload.get("content"))
            or [member(payload, "content_block"), member(payload, "delta")]
            if holder.get("text")
        ]
        put_text(holders, "text", texts[0] or "")

    def _asked_format(self) -> AskedFormat | None:
        in_config = member(self.request, "output_config").get("format")
        return asked_format(in_config, self.request.get("output_format"))

    def _opens_answer(self, event: Json) -> bool:
        return member(event, "content_block").get("type") == "text"

    def _read(self, event: Json) -> None:
        self.readers[0].feed(event)
        match event:
            case {"message": {"usage": dict(usage)}} | {"usage": dict(usage)}:
                self.usage |= {key: count for key, count in usage.items() if count is not None}

    def _pass(self, frame: SseFrame) -> bytes:
        event = frame.event or {}
        kind = event.get("type")
        if kind in ("ping", "error"):
            return frame.raw
        if kind == "message_start" and not self.readers[0].drafts:
            is_first, self._has_started = not self._has_started, True
            return frame.raw if is_first else b""
        # Blocks are numbered and replayed in order, so what follows a call waits with it.
        if self.readers[0].drafts or self.held:
            self.held.append(frame)
            return b""
        if kind == "content_block_start":
            self._live += 1
            self._open_block = {"index": event.get("index")}
        elif kind == "content_block_stop":
            self._live -= bool(event.get("incomplete"))  # The next block takes its index.
            self._open_block = None
        return self._continued(event) if self.is_reask else frame.raw

    def release(self, checked_calls: Sequence[CheckedCall]) -> Iterator[bytes]:
        by_start = {
            id(d.wire): r for d, r in zip(self.readers[0].drafts, checked_calls, strict=True)
        }
        calls: set[str] = set()
        for event in (frame.event or {} for frame in self.held):
            index = event.get("index")
            if (block := member(event, "content_block")).get("type") == "tool_use":
                calls.add(repr(index))
                if checked := by_start.get(id(block)):  # Otherwise the server has withdrawn it.
                    events = call_events(index, block | {"name": checked.call.name}, checked.text)
                    yield from map(self._continued, events)
            elif event.get("type") == "message_start":  # A gateway put whole calls in it.
                self.patch(event["message"], checked_calls)
                yield frame_of(event)
            elif event.get("type") == "content_block_start" or repr(index) not in calls:
                calls.discard(repr(index))
                yield self._continued(event)

    def _continued(self, event: Json) -> bytes:
        if type(index := event.get("index")) is int:
            if self.is_reask and _is_bound(member(event, "content_block")):
                self._left_out.append(index)
            if index in self._left_out:
                if event.get("incomplete"):
                    self._left_out.remove(index)
                return b""
            event = event | {"index": index + self._shown - len(self._left_out)}
        if event.get("type") == "message_delta" and self.spent:
            event = event | {"usage": summed(self.usage, self.spent)}
        return frame_of(event)

    def _with_turn(self, said: list[Json], told: list[Json]) -> Json:
        self._shown += self._live - len(self._left_out)
        container = {"container": self.request["container"]} if "container" in self.request else {}
        messages = [*objects(self.request.get("messages")), *said, *told]
        return {"messages": messages, **self.readers[0].next_parameters(container)}


def _is_bound(block: Json) -> bool:
    return block.get("type") in _BOUND_BLOCKS


def _inline_tools(request: Json) -> Iterator[Json]:
    """The tools that messages define, also where a compaction has taken their place."""
    for message in objects(request.get("messages")):
        for block in objects(message.get("content")):
            for change in [block, *objects(block.get("tool_changes"))]:
                if change.get("type") == "tool_addition":
                    yield member(member(change, "tool"), "definition")
