"""OpenAI Responses."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from argguard._calls.call import Call
from argguard._calls.text.leaks import LeakedSpans
from argguard._providers.draft import Json
from argguard._providers.promotion.promoter import (
    EventRole,
    Promoter,
    Queued,
    arguments_of,
    cut,
    name_of,
    strings,
)

FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_REASONING_DELTAS = ("response.reasoning_text.delta", "response.reasoning_summary_text.delta")


class ResponsesPromoter(Promoter):
    _items_sent = 0
    _number: int | None = None

    def _holds_call(self, reply: Json) -> bool:
        return any(map(is_client_call, reply.get("output") or ()))

    def _texts_in(self, reply: Json) -> list[tuple[Json, str]]:
        return _texts_of(reply.get("output") or ())

    def _reasoning_in(self, payload: Json) -> list[str]:
        if payload.get("type") in _REASONING_DELTAS:
            return strings(payload.get("delta"))
        items = [item for item in payload.get("output") or () if item.get("type") == "reasoning"]
        parts = [p for item in items for p in item.get("content") or item.get("summary") or ()]
        return strings(*(part.get("text") for part in parts))

    def _add_calls(self, reply: Json) -> None:
        kept = [item for item in reply.get("output") or () if not _is_empty_message(item)]
        reply["output"] = kept + [_item(call) for call in self._calls]
        reply.pop("output_text", None)  # Some servers repeat the text here.

    def _kind_of(self, event: Json) -> EventRole:
        item = event.get("item") or {}
        if is_client_call(item) or self._holds_call(event.get("response") or {}):
            return EventRole.CALL
        if event.get("type") == "response.output_item.added" and item.get("type") == "message":
            return EventRole.OPENING
        if event.get("type") == "error":
            return EventRole.URGENT
        return EventRole.ENDING if event.get("type") in FINAL_EVENTS else EventRole.OTHER

    def _delta_of(self, event: Json) -> str:
        is_text = event.get("type") == "response.output_text.delta"
        return "".join(strings(event.get("delta"))) if is_text else ""

    def _split(self, event: Json, length: int) -> tuple[Json, Json]:
        text = event["delta"]
        return event | {"delta": text[:length]}, event | {"delta": text[length:], "logprobs": []}

    def _sent(self, events: Iterable[Json]) -> list[Json]:
        """Events were split, dropped and added, so they are numbered anew."""
        sent = []
        for event in events:
            self._items_sent += event.get("type") == "response.output_item.added"
            if self._number is None and type(event.get("sequence_number")) is int:
                self._number = event["sequence_number"]
            if self._number is not None:
                if event.get("sequence_number") != self._number:
                    event = event | {"sequence_number": self._number}
                self._number += 1
            sent.append(event)
        return sent

    def _promoted(self, queued: list[Queued], leak: LeakedSpans) -> list[Json]:
        with_prose = {_key(q.event) for q in queued if leak.prose(q.start, q.end)}
        places: dict[object, int | None] = {}  # None for a message that is left empty.
        items, endings, count = [], [], self._items_sent
        for event, kind, start, end in queued:
            key = _key(event)
            event = _with_prose(event, leak, start, end)
            if kind is EventRole.ENDING:
                self._add_calls(event["response"])
                endings.append(event)
                continue
            if event.get("type") == "response.output_item.added":
                is_empty = kind is EventRole.OPENING and key not in with_prose
                places[key] = None if is_empty else count
                count += not is_empty
            if places.get(key, 0) is not None and (start == end or event["delta"]):
                items.append(event | ({"output_index": places[key]} if key in places else {}))
        for index, call in enumerate(self._calls, count):
            items += call_events(_item(call), index)
        return items + endings


def is_client_call(item: Json) -> bool:
    """An item that the client must answer. The server answers its own, such as `mcp_call`."""
    return str(item.get("type")).endswith("_call") and "call_id" in item


def call_events(call: Json, index: Any) -> Iterator[Json]:
    """One whole `function_call` item, as a stream has it."""
    at, text = {"output_index": index}, call["arguments"]
    opened = call | {"arguments": "", "status": "in_progress"}
    yield {"type": "response.output_item.added", **at, "item": opened}
    within = {**at, "item_id": call.get("id")}
    yield {"type": "response.function_call_arguments.delta", **within, "delta": text}
    closed = {"name": call["name"], "arguments": text}
    yield {"type": "response.function_call_arguments.done", **within, **closed}
    yield {"type": "response.output_item.done", **at, "item": call}


def _key(event: Json) -> object:
    """Which item an event belongs to. llama.cpp gives no `output_index`."""
    return event.get("output_index", event.get("item_id") or (event.get("item") or {}).get("id"))


def _with_prose(event: Json, leak: LeakedSpans, start: int, end: int) -> Json:
    """A stream says the text five times: in deltas, and as each thing around it closes."""
    if start < end:
        return event | {"delta": leak.prose(start, end)}
    event = deepcopy(event)
    holders = _texts_of((event.get("response") or {}).get("output") or [event.get("item") or {}])
    if event.get("type") == "response.output_text.done":
        holders = [(event, "text")]
    elif (event.get("part") or {}).get("type") == "output_text":
        holders = [(event["part"], "text")]
    said = "".join(holder[key] for holder, key in holders)
    if leak.text.endswith(said, 0, end):
        cut(holders, leak, end - len(said))
    return event


def _texts_of(items: Iterable[Json]) -> list[tuple[Json, str]]:
    parts = (
        p for item in items if item.get("type") == "message" for p in item.get("content") or ()
    )
    return [(part, "text") for part in parts if "text" in part]


def _is_empty_message(item: Json) -> bool:
    parts = item.get("content") or ()
    return item.get("type") == "message" and not any(p.get("text", "…") for p in parts)


def _item(call: Call) -> Json:
    return {
        "type": "function_call",
        "id": "fc_" + call.id.removeprefix("call_"),
        "call_id": call.id,
        "name": name_of(call),
        "arguments": arguments_of(call),
        "status": "completed",
    }
