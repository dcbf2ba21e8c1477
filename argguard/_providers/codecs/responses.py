"""OpenAI Responses.

Servers number their items badly. Ollama gives several one `output_index`, llama.cpp gives none,
and vLLM renames them all in its summary. So an item is found by its ids, and an index only helps
where an event has no id that is known.

A stream tells of one call up to four times: `output_item.added`, the events of its arguments,
`output_item.done`, and the summary at the end. Any of them may be missing, late or repeated. So
each first looks for the call that it is about, and begins a new one only if there is none.
"""

import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from argguard._calls.call import Call
from argguard._calls.endings import is_open_item
from argguard._providers.codec import (
    AnswerFormat,
    CallResult,
    HistoryCall,
    HistoryResult,
    OfferedTool,
    Settings,
    paragraphs,
    with_key,
)
from argguard._providers.codecs.openai_shared import (
    OpenAiCodec,
    answer_format,
    strict_format,
    with_forced_tool,
    with_tools,
)
from argguard._providers.decoder import Decoder
from argguard._providers.encoder import Encoder, approved
from argguard._providers.json_data import (
    Json,
    add_piece,
    as_text,
    compact,
    joined,
    member,
    objects,
    strict_object,
    string,
    summed,
    tokens,
    whole_number,
    without,
)
from argguard._providers.rejections import is_temporary
from argguard._providers.turn import (
    Approved,
    CallPart,
    Kind,
    OtherCall,
    Part,
    TextPart,
    Turn,
    TurnEvent,
    Usage,
)

_CALL_IDENTITY = ("id", "call_id", "name", "namespace", "arguments")


class ResponsesDecoder(Decoder):
    def __init__(self, max_tokens: int | None = None) -> None:
        super().__init__(max_tokens)
        # Calls and other items are looked up apart, so that neither is taken for the other.
        self._calls = _Addresses[CallPart]()
        self._others = _Addresses[Part]()
        self._open_calls: deque[CallPart] = deque()
        self._with_deltas: set[TextPart] = set()
        self._confirmed: set[Part] = set()  # The items that the summary lists.

    def _decode_body(self, body: Json) -> None:
        self._read_summary(body)

    def _decode_event(self, payload: Json) -> None:
        kind = payload["type"].removeprefix("response.")
        match kind:
            case "created" | "queued" | "in_progress":
                if any(map(_is_call, member(payload, "response").get("output") or ())):
                    raise ValueError("a call stands in a response that has only begun")
                self._emit(Kind.START, payload)
            case "output_item.added" if _is_call(payload["item"]):
                self._read_call_added(payload["item"], payload.get("output_index"))
            case "output_item.done" if _is_call(payload["item"]):
                self._read_call_done(payload["item"], payload.get("output_index"))
            case "function_call_arguments.delta" | "function_call_arguments.done":
                self._read_arguments(payload)
            case "output_item.added":
                self._read_other_added(payload)
            case "output_item.done":
                self._read_other_done(payload)
            case "completed" | "incomplete" | "failed":
                self._read_summary({"status": kind, **payload["response"]})
                self.turn.is_over = True
                self._emit(Kind.END, payload)
            case "error":
                self._fail(payload)
                self._emit(Kind.ERROR, payload)
            case _:
                self._read_within_item(kind, payload)

    # Calls.

    def _read_call_added(self, item: Json, index: Any) -> None:
        self._hold_frame()
        if (known := self._calls.by_id(item) or self._calls.at(index)) is not None:
            was_begun_by_its_arguments = not known.wire
            if was_begun_by_its_arguments:
                self._describe(known, item, index)
                return
            if self._is_same_call(known, item, index):
                return  # The event came twice.
            shares_its_id = bool(item.get("id")) and item["id"] == known.wire.get("id")
            if shares_its_id and not known.is_closed:
                raise ValueError(
                    "two open calls have one id, so their arguments cannot be told apart"
                )
        self._add_arguments(self._new_call(item, index), item.get("arguments"))

    def _read_arguments(self, payload: Json) -> None:
        self._hold_frame()
        address, index = {"id": payload.get("item_id")}, payload.get("output_index")
        call = self._calls.by_id(address) or self._calls.open_at(index)
        if call is None:  # The arguments come before the event that announces their call.
            call = self._new_call({}, index)
            self._calls.register(call, address, index)
        if call.is_closed:
            return
        if payload["type"].endswith(".delta"):
            self._add_arguments(call, string(payload.get("delta")))
        else:
            self._replace_arguments(call, payload.get("arguments"))

    def _read_call_done(self, item: Json, index: Any) -> None:
        self._hold_frame()
        known = self._calls.by_id(item) or self._open_call_like(item, index)
        if known is not None and not known.is_closed:
            self._close_call(known, item)
        elif known is not None and self._is_same_call(known, item, index):
            # The event came twice.
            if not _has_same_content(known, item):
                raise ValueError("a call that was closed came again with other content")
        else:  # The server never announced this call.
            self._close_call(self._new_call(item, index), item)

    def _open_call_like(self, item: Json, index: Any) -> CallPart | None:
        """The open call that an item with no known id finishes: by content, index, then order."""
        candidates = [call for call in self._open_calls if _agree(call.id, item.get("call_id"))]
        for call in candidates:
            if _has_same_content(call, item):
                return call
        if (call_at_index := self._calls.at(index)) in candidates:
            return call_at_index
        return candidates[0] if candidates else None

    def _is_same_call(self, call: CallPart, item: Json, index: Any) -> bool:
        """Whether the item has an id of the call, and neither its other id nor its index differs.

        One id is not enough, since a server may give it to several calls.
        """
        return (
            self._calls.by_id(item) is call
            and _agree(call.id, item.get("call_id"))
            and _agree(call.wire.get("id"), item.get("id"))
            and _agree(self._calls.index_of(call), index)
        )

    def _new_call(self, item: Json, index: Any) -> CallPart:
        self._mark_last_call_followed()
        call = CallPart()
        self._describe(call, item, index)
        self._open_call(call)
        self._open_calls.append(call)
        return call

    def _describe(self, call: CallPart, item: Json, index: Any) -> None:
        call.wire = call.wire | item
        call.id = call.id or string(item.get("call_id"))
        call.name = string(item.get("name")) or call.name
        call.namespace = string(item.get("namespace")) or call.namespace
        self._calls.register(call, item, index)

    def _close_call(self, call: CallPart, item: Json) -> None:
        self._describe(call, item, None)
        self._replace_arguments(call, item.get("arguments"))
        call.is_unfinished |= is_open_item(item.get("status"), item.get("caller"))
        call.is_closed = True
        self._open_calls.remove(call)

    def _replace_arguments(self, call: CallPart, arguments: Any) -> None:
        """The finished text counts for more than the deltas, unless it only hides their cut."""
        if not arguments or arguments == call.arguments:
            return
        if call.fragments and _hides_a_cut(call.text, as_text(arguments)):
            call.is_unfinished = True
        self.turn.size -= call.length
        call.fragments, call.length = [], 0
        self._add_arguments(call, arguments)

    # Other items.

    def _open_other(self, item: Json, index: Any) -> Part:
        self._mark_last_call_followed()
        kind = string(item["type"])
        if kind == "message":
            part: Part = TextPart(item, is_commentary=item.get("phase") == "commentary")
        else:
            part = OtherCall(item) if _is_other_call(item) else Part(item)
            self.turn.has_other_output |= kind != "reasoning"
        self.turn.add(part)
        self._others.register(part, item, index)
        return part

    def _read_other_added(self, payload: Json) -> None:
        item, index = payload["item"], payload.get("output_index")
        known = self._others.by_id(item)
        if known is not None and known.wire["type"] == item["type"]:
            is_repeated_or_late = _agree(self._others.index_of(known), index)
            if is_repeated_or_late:
                return
        self._emit(Kind.OPEN, payload, self._open_other(item, index))

    def _read_within_item(self, kind: str, payload: Json) -> None:
        if _is_call(member(payload, "item")):
            raise ValueError("a call stands in an event of an unknown type")
        address, index = {"id": payload.get("item_id")}, payload.get("output_index")
        part = self._others.by_id(address) or self._others.at(index)
        text = ""
        if kind == "output_text.delta":
            part = part or self._others.last
            if not isinstance(part, TextPart):  # The server never announced this message.
                part = self._open_other(_message(address["id"]), index)
            assert isinstance(part, TextPart)
            if part.is_closed and part.pieces and part not in self._with_deltas:
                # Its end came first, and said all of its text.
                return
            text = self._add_text(part, payload.get("delta"))
            self._with_deltas.add(part)
        elif kind in ("refusal.delta", "refusal.done"):
            self.turn.end("refused", "refusal")
        else:
            self._count(payload.get("delta") or "")
        if kind in ("reasoning_text.delta", "reasoning_summary_text.delta"):
            self._add_reasoning(payload.get("delta"))
        repeats_text = kind in ("output_text.done", "content_part.done")
        self._emit(Kind.CLOSE if repeats_text else Kind.CONTENT, payload, part, text)

    def _read_other_done(self, payload: Json) -> None:
        item, index = payload["item"], payload.get("output_index")
        part = self._others.by_id(item) or self._others.open_at(index)
        if part is None or part.wire["type"] != item["type"]:
            part = self._open_other(item, index)
        self._emit(Kind.CLOSE, payload, part, self._close_other(part, item, self._with_deltas))

    def _close_other(self, part: Part, item: Json, streamed: Iterable[TextPart]) -> str:
        """Returns the item's text, unless it has come already, in this part or in `streamed`."""
        was_closed, part.is_closed, part.wire = part.is_closed, True, part.wire | item
        if was_closed:
            return ""
        if not isinstance(part, TextPart):
            self._count_other(item)
            if item["type"] == "reasoning" and not self.turn.reasoning:
                for thought in item.get("content") or item.get("summary") or ():
                    self._add_reasoning(thought.get("text"))
            return ""
        content = item.get("content") or ()
        if any(piece.get("type") == "refusal" for piece in content):
            self.turn.end("refused", "refusal")
        text = "".join(string(piece.get("text")) for piece in content)
        # Without ids, the end of a message may be taken for that of another.
        if part.pieces or any(other.text == text for other in streamed):
            return ""
        return self._add_text(part, text)

    # The summary: a whole response, or the last event of a stream.

    def _read_summary(self, response: Json) -> None:
        turn = self.turn
        items, streamed_texts = response.get("output") or [], turn.text_parts
        for item, part in zip(items, self._streamed_parts_of(items), strict=True):
            if _is_call(item):
                assert part is None or isinstance(part, CallPart)
                self._confirm_call(part or self._new_call(item, None), item)
                continue
            part = part or self._open_other(item, None)
            if text := self._close_other(part, item, streamed_texts):
                self._emit(Kind.NEW_TEXT, None, part, text)
        self._refuse_doubled_calls()
        _settle_other_calls(turn)
        if usage := response.get("usage"):
            turn.usage = Usage(tokens(usage, "input_tokens"), tokens(usage, "output_tokens"))
            turn.wire_usage = usage
        turn.max_tokens = turn.max_tokens or whole_number(response.get("max_output_tokens"))
        if error := response.get("error"):
            self._fail(error)
        self._stop(member(response, "incomplete_details").get("reason") or response.get("status"))
        if any(map(_is_cut_message, items)):
            self._stop("incomplete")

    def _streamed_parts_of(self, items: list[Json]) -> list[Part | None]:
        """For each item, the streamed part that it sums up: by id, by content, then by order."""
        matches: list[Part | None] = [None] * len(items)
        for key_of in (_id_key, _content_key, _type_key):
            unmatched = self._parts_by(key_of, leaving_out=set(matches))
            for place, item in enumerate(items):
                if matches[place] is None and (alike := unmatched.get(key_of(item))):
                    matches[place] = alike.popleft()
        return matches

    def _parts_by(
        self, key_of: Callable[[Json], Any], leaving_out: set[Part | None]
    ) -> dict[Any, deque[Part]]:
        """The streamed parts under each key, in their order. The key None matches nothing."""
        parts = defaultdict[Any, deque[Part]](deque)
        for part in self.turn.parts:
            if part not in leaving_out and (key := key_of(_as_item(part))) is not None:
                parts[key].append(part)
        return parts

    def _confirm_call(self, call: CallPart, item: Json) -> None:
        """The summary finishes an open call. It may mark a closed one as cut, but rewrites none."""
        self._hold_frame()
        self._confirmed.add(call)
        if not call.is_closed:
            self._close_call(call, item)
        call.wire = call.wire | without(item, *_CALL_IDENTITY)
        call.is_unfinished |= is_open_item(item.get("status"), item.get("caller"))

    def _refuse_doubled_calls(self) -> None:
        """Where ids are missing, one call whose events came out of order looks like two."""
        alike = defaultdict[Any, list[CallPart]](list)
        for call in self.turn.calls:
            alike[_content_key(_as_item(call))].append(call)
        for calls in alike.values():
            has_own_ids = len({call.id for call in calls} - {""}) == len(calls)
            if len(calls) > 1 and not (has_own_ids or self._confirmed.issuperset(calls)):
                self.turn.end("failed", "a call came twice, and nothing shows that it is two")


_AnyPart = TypeVar("_AnyPart", bound=Part)


class _Addresses(Generic[_AnyPart]):
    """The latest item under each id and each index."""

    def __init__(self) -> None:
        self.last: _AnyPart | None = None
        self._by_id: dict[Any, _AnyPart] = {}
        self._by_index: dict[Any, _AnyPart] = {}
        self._indexes: dict[Part, Any] = {}

    def register(self, part: _AnyPart, item: Json, index: Any) -> None:
        if part not in self._indexes:
            self.last, self._indexes[part] = part, index
        if index is not None:
            self._by_index[index] = part
        # llama.cpp's items have no `id`, and its deltas name the `call_id` instead.
        for id in filter(None, (item.get("id"), item.get("call_id"))):
            self._by_id[id] = part

    def by_id(self, item: Json) -> _AnyPart | None:
        return self._by_id.get(item.get("id")) or self._by_id.get(item.get("call_id"))

    def at(self, index: Any) -> _AnyPart | None:
        return self._by_index.get(index)

    def open_at(self, index: Any) -> _AnyPart | None:
        """The item at this index, or without an index the latest, unless that is closed."""
        part = self.last if index is None else self.at(index)
        return None if part is None or part.is_closed else part

    def index_of(self, part: Part) -> Any:
        return self._indexes[part]


def _is_call(item: Json) -> bool:
    return item.get("type") == "function_call"


def _agree(known: Any, given: Any) -> bool:
    """Whether two ids or indexes are equal, or one of them is missing."""
    return known in (None, "") or given in (None, "") or bool(known == given)


def _as_item(part: Part) -> Json:
    """A part as it stands now, in the shape that a summary has for it."""
    if not isinstance(part, CallPart):
        return part.wire
    return {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": part.text}


def _is_cut_message(item: Json) -> bool:
    """A server may mark its message as cut off, and the response as completed all the same."""
    return item.get("type") == "message" and item.get("status") == "incomplete"


def _id_key(item: Json) -> Any:
    id = item.get("call_id" if _is_call(item) else "id")
    return (item["type"], id) if id else None


def _content_key(item: Json) -> Any:
    if not _is_call(item):
        return None
    text = as_text(item.get("arguments") or "")
    return item.get("name"), repr(strict_object(text) or text)


def _type_key(item: Json) -> Any:
    return item["type"]


def _has_same_content(call: CallPart, item: Json) -> bool:
    return bool(_content_key(_as_item(call)) == _content_key(item))


def _hides_a_cut(streamed: str, finished: str) -> bool:
    """Whether the finished text is `{}` in place of the deltas, or only adds closers to them."""
    if finished == "{}":
        return bool(streamed.strip("{} \n"))
    if not finished.startswith(streamed):
        return False
    added = finished.removeprefix(streamed).strip()
    return bool(added) and not added.strip('"]} ')


def _is_other_call(item: Json) -> bool:
    """The server answers its own calls, such as `mcp_call`, which have no `call_id`."""
    is_call = item["type"].endswith("_call") and "call_id" in item
    return bool(is_call or item["type"] == "mcp_approval_request")


def _settle_other_calls(turn: Turn) -> None:
    """Once the turn is whole, it shows which of them are whole, and which the server ran itself."""
    answered = {p.wire.get("call_id") for p in turn.parts if _type_of(p).endswith("_output")}
    last_answer = max((part.position for part in turn.answer_parts), default=-1)
    waiting = []
    for call in turn.other_calls:
        item = call.wire
        call.id, call.namespace = string(item.get("call_id")), string(item.get("namespace"))
        is_custom = item["type"] == "custom_tool_call"
        call.name = string(item.get("name")) if is_custom else ""
        # A call to a provider's tool may stay "in_progress" until it has its result.
        call.is_unfinished = not call.is_closed or item.get("status") == "incomplete"
        # xAI reports its own searches as custom calls, and then answers.
        is_before_answer = is_custom and call.position < last_answer
        if not (is_before_answer or item.get("call_id") in answered):
            waiting.append(call)
    turn.other_calls = waiting


def _type_of(part: Part) -> str:
    return str(part.wire.get("type"))


def _message(id: Any) -> Json:
    return {"type": "message", "id": id, "role": "assistant", "content": []}


def _output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _whole_item(part: Part) -> Json:
    """An item that is no call, with the text that the turn now has for it."""
    if isinstance(part, TextPart) and (part.is_edited or not part.is_closed):
        return part.wire | {"status": "completed", "content": [_output_text(part.text)]}
    return part.wire


def _call_item(part: CallPart, call: Approved) -> Json:
    item = part.wire | {"type": "function_call", "call_id": call.id, "name": call.name}
    if not part.wire:  # It was leaked.
        item |= {"id": "fc_" + call.id.removeprefix("call_"), "status": "completed"}
    if part.namespace:
        item["namespace"] = part.namespace
    if part.is_freeform:
        return without(item, "arguments") | {"type": "custom_tool_call", "input": call.text}
    return item | {"arguments": call.text}


class ResponsesEncoder(Encoder):
    has_blocks = True

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._indexes: dict[Part, int] = {}  # The client's index of each item that it was sent.
        self._open: dict[Part, list[str]]  # With the text so far of each.
        self._closed: dict[Part, Json] = {}  # Each item that it has whole, as it was sent.
        self._earlier_items: list[Json] = []  # What it was sent of the turns that were given up.
        self._response: Json = {}  # As it began for the client.
        self._sequence_number: int | None = None

    def encode(self, event: TurnEvent) -> list[Json]:
        return list(map(self._numbered, super().encode(event)))

    def continue_with(self, turn: Turn) -> list[Json]:
        closing = super().continue_with(turn)
        self._earlier_items = [self._closed[part] for part in self._indexes]
        return list(map(self._numbered, closing))

    def body(self, body: Json) -> Json:
        turn = self.turn
        items = list(self._earlier_items)
        for part in turn.kept_parts:
            if isinstance(part, CallPart):
                items.append(_call_item(part, approved(part)))
            else:
                items.append(_whole_item(part))
        if items:
            body = body | {"output": items}
        if any(part.is_edited for part in turn.text_parts):
            body = without(body, "output_text")  # Some servers repeat the text here.
        if self.spent:
            body = body | {"usage": summed(body.get("usage"), self.spent)}
        return body

    def keep_alive(self) -> Json | None:
        if not self._response:
            return None
        response = self._response | {"status": "in_progress"}
        return self._numbered({"type": "response.in_progress", "response": response})

    def error(self, status: int, body: Json) -> list[Json]:
        # Clients look for the fields both beside and under "error".
        error = {**body["error"], "type": "error", "sequence_number": 0, **body}
        # Codex reads only the second event, and tries again after any other code than this.
        code = "server_error" if is_temporary(status) else "invalid_prompt"
        cause = {"code": code, "message": body["error"]["message"]}
        response = self._response | {"status": "failed", "error": cause}
        failed = {"type": "response.failed", "sequence_number": 0, "response": response}
        return [self._numbered(error), self._numbered(failed)]

    def _forward(self, event: TurnEvent, payload: Json) -> list[Json]:
        part = event.part
        if event.kind is Kind.START and not self._response:
            self._response = member(payload, "response")
        if part is None:
            return [payload]
        closing = []
        if part not in self._indexes:
            closing = self._close_edited_parts()
            self._begin(part)
        if part not in self._open:
            return []
        if event.text:
            add_piece(self._open[part], event.text)
        if payload["type"] == "response.output_item.done":
            del self._open[part]
            self._closed[part] = payload["item"]
        if not _agree(self._indexes[part], payload.get("output_index")):
            payload = payload | {"output_index": self._indexes[part]}
        return [*closing, payload]

    def _text(self, part: TextPart, text: str, replaced: Json | None) -> list[Json]:
        if not text:
            return []
        payloads = []
        if part not in self._indexes:
            payloads += self._close_edited_parts()
            self._begin(part)
            item = part.wire | {"status": "in_progress", "content": []}
            payloads.append(self._item_event("added", part, item))
            payloads.append(self._text_event("content_part.added", part, part=_output_text("")))
        add_piece(self._open.get(part, []), text)
        return [*payloads, self._text_event("output_text.delta", part, delta=text, logprobs=[])]

    def _call(self, part: CallPart, call: Approved) -> list[Json]:
        closing = self._close_open_parts()
        self._indexes[part] = len(self._indexes)
        item = self._closed[part] = _call_item(part, call)
        key, kind = "arguments", "response.function_call_arguments"
        if part.is_freeform:
            key, kind = "input", "response.custom_tool_call_input"
        address = {"output_index": self._indexes[part], "item_id": item.get("id") or call.id}
        return [
            *closing,
            self._item_event("added", part, item | {key: "", "status": "in_progress"}),
            {"type": f"{kind}.delta", **address, "delta": call.text},
            {"type": f"{kind}.done", **address, "name": call.name, key: call.text},
            self._item_event("done", part, item),
        ]

    def _end(self, payload: Json) -> list[Json]:
        closing = self._close_open_parts()
        response = self.body(payload["response"])
        if self._is_continued and "id" in self._response:
            # The SDK raises if a stream changes its id.
            response = response | {"id": self._response["id"]}
        return [*closing, payload | {"response": response}]

    def _begin(self, part: Part) -> None:
        self._indexes[part], self._open[part] = len(self._indexes), []

    def _close(self, part: Part) -> list[Json]:
        text = joined(self._open.pop(part), "replace")
        item = self._closed[part] = part.wire | {"status": "completed"}
        if not isinstance(part, TextPart):
            return [self._item_event("done", part, item)]
        item["content"] = [_output_text(text)]
        return [
            self._text_event("output_text.done", part, text=text, logprobs=[]),
            self._text_event("content_part.done", part, part=_output_text(text)),
            self._item_event("done", part, item),
        ]

    def _item_event(self, step: str, part: Part, item: Json) -> Json:
        kind = f"response.output_item.{step}"
        return {"type": kind, "output_index": self._indexes[part], "item": item}

    def _text_event(self, kind: str, message: Part, /, **fields: Any) -> Json:
        address = {"output_index": self._indexes[message], "item_id": message.wire.get("id")}
        return {"type": f"response.{kind}", **address, "content_index": 0, **fields}

    def _numbered(self, payload: Json) -> Json:
        """Events are split, dropped and added, so they are numbered anew from the first one."""
        given = payload.get("sequence_number")
        if self._sequence_number is not None:
            self._sequence_number += 1
        elif type(given) is int:
            self._sequence_number = given
        if self._sequence_number in (None, given):
            return payload
        return payload | {"sequence_number": self._sequence_number}


class Responses(OpenAiCodec):
    name = "responses"
    path = re.compile(r"/responses\Z")
    decoder = ResponsesDecoder
    encoder = ResponsesEncoder
    history_key = "input"

    def request(self, settings: Settings, messages: Sequence[Any]) -> Json:
        body = {"model": settings.model, "input": list(messages), **settings.extra}
        if settings.instructions:
            body["instructions"] = paragraphs(body.get("instructions"), settings.instructions)
        if answer := settings.answer_format:
            format = {"type": "json_schema", **strict_format(answer)}
            body["text"] = with_key(body.get("text"), "format", format)
        if settings.forced_tool:
            body = with_forced_tool(body, {"type": "function", "name": settings.forced_tool})
        # Left to choose, the server goes strict, and the model fills optional fields with "" and 0.
        functions = (self.tool_rules.declared(tool) for tool in settings.tools)
        tools = [{"type": "function", **function, "strict": False} for function in functions]
        return with_tools(body, tools, settings)

    def sdk_method(self, client: Any, *, stream: bool, asynchronous: bool) -> Callable[..., Any]:
        method: Callable[..., Any] = client.responses.create
        return method

    def history(self, turn: Turn, calls: Sequence[Call]) -> list[Json]:
        items = []
        for part in turn.kept_parts:
            if isinstance(part, CallPart):
                call = calls[part.index]
                text = json.dumps(call.arguments, ensure_ascii=False)
                as_sent = replace(part, is_freeform=False)
                items.append(_call_item(as_sent, Approved(call.id, call.name, text)))
            else:
                items.append(_whole_item(part))
        # The API refuses reasoning without the item that followed it.
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        # A lone surrogate in the model's text could not be sent back.
        sendable: list[Json] = json.loads(joined([compact(items)], "replace"))
        return sendable

    def results(self, turn: Turn, results: Sequence[CallResult]) -> list[Json]:
        outputs = [
            {"type": "function_call_output", "call_id": result.call.id, "output": result.text}
            | _caller(part.wire)
            for part, result in zip(turn.calls, results, strict=True)
        ]
        return [*outputs, *filter(None, map(_declining, turn.other_calls))]

    def read_message(self, message: Json) -> Iterator[HistoryCall | HistoryResult]:
        match message:
            case {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}:
                yield HistoryCall(str(id or ""), str(name), arguments)
            case {"type": "function_call_output", "call_id": id}:
                yield HistoryResult(str(id or ""), message.get("output"))

    def is_stored(self, parameters: Mapping[str, Any]) -> bool:
        return bool(parameters.get("conversation"))

    def tools_in(self, request: Json) -> Iterator[OfferedTool]:
        # Tools that a search has loaded stand in the input.
        for holder in [request, *objects(request.get("input"))]:
            for tool in objects(holder.get("tools")):
                if tool.get("type") == "namespace":
                    yield from _offered(objects(tool.get("tools")), str(tool.get("name")))
                else:
                    yield from _offered([tool], "")

    def answer_format_in(self, request: Json) -> AnswerFormat | None:
        return answer_format(member(request, "text", "format"))

    def messages_in(self, request: Json) -> list[Json]:
        given = request.get("input")
        return [self.user(given)] if isinstance(given, str) else objects(given)

    def token_limit(self, parameters: Mapping[str, Any]) -> int | None:
        return whole_number(parameters.get("max_output_tokens"))

    def is_response(self, body: Json) -> bool:
        return isinstance(body.get("output"), list)


def _offered(tools: list[Json], namespace: str) -> Iterator[OfferedTool]:
    for tool in tools:
        name = str(tool.get("name"))
        if tool.get("type") == "function":
            schema = tool.get("parameters") or None
            yield OfferedTool(name, schema, bool(tool.get("strict")), namespace)
        elif tool.get("type") == "custom":
            yield OfferedTool(name, None, namespace=namespace, is_freeform=True)


def _declining(call: OtherCall) -> Json | None:
    """The output that says that the call was not run, if the API has one."""
    item, why = call.wire, call.why_not_run
    output = {"type": f"{item['type']}_output", "call_id": item.get("call_id"), **_caller(item)}
    match item["type"]:
        case "custom_tool_call":
            return output | {"output": why}
        case "apply_patch_call":
            return output | {"status": "failed", "output": why}
        case "local_shell_call":
            return without(output, "call_id") | {"id": item.get("call_id"), "output": why}
        case "shell_call":
            failure = {"stdout": "", "stderr": why, "outcome": {"type": "exit", "exit_code": 1}}
            return output | {"output": [failure]}
        case "mcp_approval_request":
            denial = {"approval_request_id": item.get("id"), "approve": False}
            return {"type": "mcp_approval_response", **denial}
    return None


def _caller(call: Json) -> Json:
    """An output names the server's program that made its call, so that the program goes on."""
    return {"caller": call["caller"]} if call.get("caller") else {}
