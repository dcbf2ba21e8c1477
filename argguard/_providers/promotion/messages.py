"""Anthropic Messages."""

from collections.abc import Iterable, Iterator

from argguard._calls.call import Call
from argguard._calls.endings import ending_of
from argguard._calls.text.leaks import LeakedSpans
from argguard._providers.draft import Json
from argguard._providers.promotion.promoter import (
    EventRole,
    Promoter,
    Queued,
    arguments_of,
    name_of,
    strings,
)

_KINDS = {"ping": EventRole.URGENT, "error": EventRole.URGENT, "message_delta": EventRole.ENDING}
_KINDS_OF_BLOCKS = {"tool_use": EventRole.CALL, "text": EventRole.OPENING}


class MessagesPromoter(Promoter):
    _blocks_sent = 0

    def _holds_call(self, reply: Json) -> bool:
        return any(block.get("type") == "tool_use" for block in reply.get("content") or ())

    def _texts_in(self, reply: Json) -> list[tuple[Json, str]]:
        return [(b, "text") for b in reply.get("content") or () if b.get("type") == "text"]

    def _reasoning_in(self, payload: Json) -> list[str]:
        holders = payload.get("content") or [payload.get("delta") or {}]
        return strings(*(holder.get("thinking") for holder in holders))

    def _add_calls(self, reply: Json) -> None:
        kept = [b for b in reply["content"] if b.get("type") != "text" or b["text"]]
        reply["content"] = kept + [_block(call) for call in self._calls]
        reply.update(_with_calls(reply))

    def _kind_of(self, event: Json) -> EventRole:
        if (event.get("message") or {}).get("content"):  # Blocks that bypass the deltas.
            return EventRole.CALL
        block = event.get("content_block") or {}
        return _KINDS.get(event["type"]) or _KINDS_OF_BLOCKS.get(
            block.get("type", ""), EventRole.OTHER
        )

    def _delta_of(self, event: Json) -> str:
        return "".join(strings(event.get(_holder(event), {}).get("text")))

    def _split(self, event: Json, length: int) -> tuple[Json, Json]:
        text = self._delta_of(event)
        delta = {"type": "text_delta", "text": text[length:]}
        rest = {"type": "content_block_delta", "index": event.get("index"), "delta": delta}
        return _with_text(event, text[:length]), rest

    def _sent(self, events: Iterable[Json]) -> list[Json]:
        events = list(events)
        self._blocks_sent += sum(event.get("type") == "content_block_start" for event in events)
        return events

    def _promoted(self, queued: list[Queued], leak: LeakedSpans) -> list[Json]:
        with_prose = {q.event.get("index") for q in queued if leak.prose(q.start, q.end)}
        places: dict[object, int | None] = {}  # None for a block that is left empty.
        blocks, endings, count = [], [], self._blocks_sent
        for event, kind, start, end in queued:
            if (index := event.get("index")) is None:
                delta = {"delta": _with_calls(event["delta"])} if kind is EventRole.ENDING else {}
                endings.append(event | delta)
                continue
            if event["type"] == "content_block_start":
                is_empty = event["content_block"].get("type") == "text" and index not in with_prose
                places[index] = None if is_empty else count
                count += not is_empty
            if (place := places.get(index, index)) is None:
                continue
            if start == end:
                blocks.append(event | {"index": place})
            elif (prose := leak.prose(start, end)) or "content_block" in event:
                blocks.append(_with_text(event, prose) | {"index": place})
        for index, call in enumerate(self._calls, count):
            blocks += call_events(index, _block(call), arguments_of(call))
        return blocks + endings


def call_events(index: object, block: Json, arguments: str) -> Iterator[Json]:
    """One whole `tool_use` block, as a stream has it."""
    yield {"type": "content_block_start", "index": index, "content_block": block | {"input": {}}}
    delta = {"type": "input_json_delta", "partial_json": arguments}
    yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}


def _holder(event: Json) -> str:
    return "content_block" if "content_block" in event else "delta"


def _with_text(event: Json, text: str) -> Json:
    return event | {_holder(event): event[_holder(event)] | {"text": text}}


def _block(call: Call) -> Json:
    return {"type": "tool_use", "id": call.id, "name": name_of(call), "input": call.arguments}


def _with_calls(ending: Json) -> Json:
    """Only a normal ending changes: a call that was cut off must stay so."""
    is_normal = ending_of(ending.get("stop_reason")) == "normal"
    return ending | {"stop_reason": "tool_use", "stop_sequence": None} if is_normal else ending
