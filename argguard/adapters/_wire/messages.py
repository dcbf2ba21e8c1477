"""Anthropic Messages."""

from collections.abc import Iterator, Sequence
from typing import Any

from argguard._providers import anthropic
from argguard._providers.draft import Draft, Json
from argguard.adapters._policy import ANY_OBJECT, Ruling
from argguard.adapters._spans import members
from argguard.adapters._wire.reply import (
    AskedFormat,
    Rewriter,
    asked_format,
    limit_in,
    member,
    objects,
    put_text,
    summed,
)
from argguard.adapters._wire.sse import Frame, frame_of


class MessagesRewriter(Rewriter):
    api = anthropic

    def __init__(self, request: Json) -> None:
        self._shown = 0  # Blocks that went on live, from replies that were refused.
        super().__init__(request)

    def begin(self) -> None:
        super().begin()
        self.readers = [anthropic.reader(limit_in(self.request, "max_tokens"))]
        self._live = 0

    def schemas(self) -> Json:
        # Anthropic's own tools, such as bash, come without a schema.
        tools = (tool for tool in objects(self.request.get("tools")) if "name" in tool)
        return {str(tool["name"]): tool.get("input_schema", ANY_OBJECT) for tool in tools}

    def name_of(self, draft: Draft) -> str | None:
        return None if draft.wire.get("toolset_name") else draft.name

    def load(self, body: Json, text: str) -> None:
        self.usage = body.get("usage") or {}
        self.readers[0].load(body)
        if drafts := list(self.readers[0].drafts):
            places = members(text, dict(members(text))["content"].start)
            for (_, place), block in zip(places, body["content"], strict=True):
                if drafts and block is drafts[0].wire:
                    draft = drafts.pop(0)
                    if isinstance(draft.data, dict):  # Its text still has any repeated key.
                        draft.data = text[dict(members(text, place.start))["input"]]

    def patch(self, body: Json, rulings: Sequence[Ruling]) -> None:
        for draft, ruling in zip(self.readers[0].drafts, rulings, strict=True):
            if ruling.is_known:
                draft.wire.update(name=ruling.call.name, input=ruling.call.arguments)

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

    def _pass(self, frame: Frame) -> bytes:
        if (event := frame.event) is None:
            return frame.raw
        kind = event.get("type")
        if kind in ("ping", "error"):
            return frame.raw
        if kind == "message_start" and not self.readers[0].drafts:
            return b"" if self.is_reask else frame.raw
        # Blocks are numbered and replayed in order, so what follows a call waits with it.
        if self.readers[0].drafts or self.held:
            self.held.append(frame)
            return b""
        self._live += kind == "content_block_start"
        return self._continued(event) if self.is_reask else frame.raw

    def release(self, rulings: Sequence[Ruling]) -> Iterator[bytes]:
        by_start = {id(d.wire): r for d, r in zip(self.readers[0].drafts, rulings, strict=True)}
        calls: set[str] = set()
        for event in (frame.event or {} for frame in self.held):
            index = event.get("index")
            if ruling := by_start.get(id(event.get("content_block"))):
                calls.add(repr(index))
                yield from map(self._continued, _call_events(event, ruling))
            elif event.get("type") == "message_start":  # A gateway put whole calls in it.
                self.patch(event["message"], rulings)
                yield frame_of(event)
            elif event.get("type") == "content_block_start" or repr(index) not in calls:
                calls.discard(repr(index))
                yield self._continued(event)

    def _continued(self, event: Json) -> bytes:
        if type(event.get("index")) is int:
            event = event | {"index": event["index"] + self._shown}
        if event.get("type") == "message_delta" and self.spent:
            event = event | {"usage": summed(self.usage, self.spent)}
        return frame_of(event)

    def _with_turn(self, said: list[Json], told: list[Json]) -> Json:
        self._shown += self._live
        return {"messages": [*self.request["messages"], *said, *told]}


def _call_events(start: Json, ruling: Ruling) -> Iterator[Json]:
    at: dict[str, Any] = {"index": start.get("index")}
    block = start["content_block"] | {"name": ruling.call.name, "input": {}}
    yield start | {"content_block": block}
    delta = {"type": "input_json_delta", "partial_json": ruling.text}
    yield {"type": "content_block_delta", **at, "delta": delta}
    yield {"type": "content_block_stop", **at}
