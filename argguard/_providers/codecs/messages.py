"""Anthropic Messages."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import takewhile
from types import ModuleType
from typing import Any

from argguard._calls.call import Call
from argguard._providers.codec import (
    AnswerFormat,
    CallResult,
    Codec,
    HistoryCall,
    HistoryResult,
    OfferedTool,
    Sdk,
    Settings,
    paragraphs,
    with_key,
)
from argguard._providers.decoder import Decoder
from argguard._providers.encoder import Encoder, approved
from argguard._providers.json_data import (
    Json,
    add_piece,
    joined,
    member,
    objects,
    strict_object,
    string,
    summed,
    tokens,
)
from argguard._providers.rejections import is_temporary
from argguard._providers.tool_rules import ToolRules
from argguard._providers.turn import (
    Approved,
    CallPart,
    Kind,
    Part,
    TextPart,
    Turn,
    TurnEvent,
    Usage,
)

_DEFAULT_MAX_TOKENS = 8192  # The API has no default.
_INPUT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
# Blocks whose signature binds them to the messages before them. The client's history lacks a
# re-ask's hidden turns, so such a block from a later reply would make its next request fail.
_BOUND_BLOCKS = ("thinking", "redacted_thinking", "connector_text")


class _OtherBlock(Part):
    """A block that is neither text nor a call, such as thinking or a tool that the server runs."""

    def __init__(self, start: Json) -> None:
        super().__init__(start)
        self.deltas: dict[str, list[str]] = {}

    def whole(self) -> Json:
        block = dict(self.wire)
        for key, pieces in self.deltas.items():
            if key == "partial_json":
                block["input"] = strict_object(joined(pieces)) or {}
            else:
                block[key] = joined(pieces, "replace")
        return block


class MessagesDecoder(Decoder):
    def __init__(self, max_tokens: int | None = None) -> None:
        super().__init__(max_tokens)
        self._by_index: dict[Any, Part] = {}

    def _decode_body(self, body: Json) -> None:
        for block in body.get("content") or ():
            self._open(block).is_closed = True
        self._read_ending(body, body.get("usage"))

    def _decode_event(self, payload: Json) -> None:
        match payload.get("type"):
            case "content_block_delta":
                self._read_delta(self._by_index[payload.get("index")], payload)
            case "content_block_start":
                self._read_block_start(payload)
            case "content_block_stop":
                self._read_block_stop(payload)
            case "message_start":
                self._read_message_start(payload)
            case "message_delta":
                self._read_ending(payload["delta"], payload.get("usage"))
                self._emit(Kind.END, payload)
            case "message_stop":
                self.turn.is_over = True
                self._emit(Kind.END, payload)
            case "ping":
                self._emit(Kind.PING, payload)
            case str() if not self._may_be_of_a_call(payload):
                self._emit(Kind.CONTENT, payload)
            case _:
                raise ValueError("an event of no known type may hold some of a call")

    def _may_be_of_a_call(self, payload: Json) -> bool:
        part = self._by_index.get(payload.get("index"))
        return "content_block" in payload or isinstance(part, CallPart)

    def _read_message_start(self, payload: Json) -> None:
        if self.turn.calls:
            raise ValueError("a second message began")
        message = payload["message"]
        blocks = message.get("content") or ()
        if blocks:  # They are read as if they had been streamed.
            payload = payload | {"message": message | {"content": []}}
        self._emit(Kind.START, payload)
        for index, block in enumerate(blocks):
            self._read_block_start(_block_start(index, block))
            self._read_block_stop(_block_stop(index))
        self._read_ending(message, message.get("usage"))

    def _read_block_start(self, payload: Json) -> None:
        index, block = payload.get("index"), payload["content_block"]
        earlier = self._by_index.get(index)
        if isinstance(earlier, CallPart) and earlier.wire == block:  # The event was repeated.
            self._hold_frame()
            return
        part = self._by_index[index] = self._open(block)
        if isinstance(part, TextPart):
            self._emit(Kind.OPEN, payload, part, "".join(part.pieces))
        elif not isinstance(part, CallPart):
            self._emit(Kind.OPEN, payload, part)

    def _open(self, block: Json) -> Part:
        kind = string(block.get("type"))
        if kind == "fallback":
            self._change_model()
        else:
            self._mark_last_call_followed()
        if kind == "tool_use":
            call = CallPart(block, id=string(block.get("id")), name=string(block.get("name")))
            call.is_built_in = bool(block.get("toolset_name"))
            self._open_call(call)
            self._add_arguments(call, block.get("input"))
            return call
        part = TextPart(dict(block)) if kind == "text" else _OtherBlock(block)
        self.turn.add(part)
        if isinstance(part, TextPart):
            self._add_text(part, block.get("text"))
        else:
            self._count_other(block)
            self._add_reasoning(block.get("thinking"))
            self.turn.has_other_output |= kind not in _BOUND_BLOCKS
        return part

    def _change_model(self) -> None:
        """A fallback block marks a change of model, which may have cut the last block short."""
        turn = self.turn
        if turn.parts and turn.parts[-1].is_unfinished:
            # The next model starts it afresh. Told of a cut-off call, it would call twice.
            if isinstance(turn.parts[-1], CallPart):
                self._hold_frame()
                self._emit(Kind.WITHDRAWN, None, turn.parts[-1])
            turn.withdraw_last_part()
        elif turn.calls and not turn.calls[-1].is_followed:
            turn.calls[-1].is_unfinished = True

    def _read_delta(self, part: Part, payload: Json) -> None:
        delta = payload["delta"]
        if isinstance(part, CallPart):
            if part.is_closed:
                raise ValueError("arguments arrived for a call that was closed")
            self._add_arguments(part, string(delta.get("partial_json")))
        elif isinstance(part, TextPart):
            if "partial_json" in delta:
                raise ValueError("arguments arrived for a block of text")
            if citation := delta.get("citation"):
                self._count(citation)
                part.wire["citations"] = [*(part.wire.get("citations") or ()), citation]
            self._emit(Kind.CONTENT, payload, part, self._add_text(part, delta.get("text")))
        elif isinstance(part, _OtherBlock):
            for key, value in delta.items():
                if key != "type" and isinstance(value, str):
                    self._count(value)
                    add_piece(part.deltas.setdefault(key, []), value)
            self._add_reasoning(delta.get("thinking"))
            self._emit(Kind.CONTENT, payload, part)

    def _read_block_stop(self, payload: Json) -> None:
        part = self._by_index.get(payload.get("index"))
        if part is None:
            return
        part.is_closed = True
        part.is_unfinished |= bool(payload.get("incomplete"))
        if not isinstance(part, CallPart):
            self._emit(Kind.CLOSE, payload, part)

    def _read_ending(self, message: Json, usage: Json | None) -> None:
        turn = self.turn
        if container := member(message, "container").get("id"):
            turn.wire["container"] = container
        if usage:
            # The counts are cumulative: each overwrites the one before.
            turn.wire_usage |= {key: count for key, count in usage.items() if count is not None}
            turn.usage = Usage(self._total(*_INPUT_KEYS), self._total("output_tokens"))
            own = tokens(turn.wire_usage, "output_tokens")
            turn.tokens_beside_the_limit = turn.usage.output_tokens - own
        self._stop(message.get("stop_reason"))

    def _total(self, *keys: str) -> int:
        """The totals leave out a compaction, an advisor, and a model that another replaced."""
        counts = self.turn.wire_usage
        of_iterations = sum(tokens(one, *keys) for one in counts.get("iterations") or ())
        return max(tokens(counts, *keys), of_iterations)


class MessagesEncoder(Encoder):
    has_blocks = True

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._first_turn = turn
        self._open: dict[Part, int]  # With the client's index of each.
        self._blocks_sent = 0

    def body(self, body: Json) -> Json:
        blocks = list(map(_block_for_client, self.turn.kept_parts))
        if self.is_reask and any(map(_is_bound, blocks)):
            # Older models want thinking before a turn's calls, so the first reply's stays.
            first = takewhile(_is_bound, (part.wire for part in self._first_turn.parts))
            blocks = [*first, *(block for block in blocks if not _is_bound(block))]
        if blocks:
            body = body | {"content": blocks}
        return self._with_usage(self._with_stop_reason(body))

    def keep_alive(self) -> Json:
        return {"type": "ping"}

    def _forward(self, event: TurnEvent, payload: Json) -> list[Json]:
        part = event.part
        if part is None:
            return [payload]
        closing = []
        if event.kind is Kind.OPEN and not (self.is_reask and _is_bound(part.wire)):
            closing = self._close_edited_parts()
            self._open[part] = self._next_index()
        if part not in self._open:
            return []
        index = self._open[part]
        if event.kind is Kind.CLOSE:
            del self._open[part]
            if part.is_unfinished:  # The block that replaces it takes its index.
                self._blocks_sent -= 1
        if payload.get("index") != index:
            payload = payload | {"index": index}
        return [*closing, payload]

    def _text(self, part: TextPart, text: str, replaced: Json | None) -> list[Json]:
        if not text:
            return []
        payloads = []
        if part not in self._open:
            payloads += self._close_open_parts()
            self._open[part] = self._next_index()
            payloads.append(_block_start(self._open[part], part.wire | {"text": ""}))
        return [*payloads, _block_delta(self._open[part], {"type": "text_delta", "text": text})]

    def _call(self, part: CallPart, call: Approved) -> list[Json]:
        closing = self._close_open_parts()
        index = self._next_index()
        return [
            *closing,
            _block_start(index, _tool_use(part, call.id, call.name, {})),
            _block_delta(index, {"type": "input_json_delta", "partial_json": call.text}),
            _block_stop(index),
        ]

    def _end(self, payload: Json) -> list[Json]:
        if payload["type"] == "message_delta":
            delta = self._with_stop_reason(payload["delta"])
            if delta is not payload["delta"]:
                payload = payload | {"delta": delta}
            payload = self._with_usage(payload)
        return [*self._close_open_parts(), payload]

    def _close(self, part: Part) -> list[Json]:
        return [_block_stop(self._open.pop(part))]

    def _next_index(self) -> int:
        self._blocks_sent += 1
        return self._blocks_sent - 1

    def _with_stop_reason(self, message: Json) -> Json:
        reason = self._stop_reason(message.get("stop_reason"), "tool_use")
        if reason == message.get("stop_reason"):
            return message
        return message | {"stop_reason": reason, "stop_sequence": None}

    def _with_usage(self, holder: Json) -> Json:
        """After a re-ask, the input tokens that the client got at the start are out of date."""
        if not self.is_reask:
            return holder
        return holder | {"usage": summed(self.turn.wire_usage, self.spent)}


def _block_start(index: int, block: Json) -> Json:
    return {"type": "content_block_start", "index": index, "content_block": block}


def _block_delta(index: int, delta: Json) -> Json:
    return {"type": "content_block_delta", "index": index, "delta": delta}


def _block_stop(index: int) -> Json:
    return {"type": "content_block_stop", "index": index}


def _tool_use(part: CallPart, id: str, name: str, arguments: Any) -> Json:
    return part.wire | {"type": "tool_use", "id": id, "name": name, "input": arguments}


def _block_for_client(part: Part) -> Json:
    if isinstance(part, CallPart) and not part.is_built_in:
        call = approved(part)
        return _tool_use(part, call.id, call.name, call.data)
    if isinstance(part, TextPart) and part.is_edited:
        return part.wire | {"text": part.text}
    return part.wire


def _is_bound(block: Json) -> bool:
    return block.get("type") in _BOUND_BLOCKS


class Messages(Codec):
    name = "anthropic"
    # The second form is Claude on Vertex.
    path = re.compile(
        r"/messages\Z|/publishers/anthropic/models/(?!count-tokens)[^/:]++:(?:r|streamR)awPredict\Z"
    )
    decoder = MessagesDecoder
    encoder = MessagesEncoder
    tool_rules = ToolRules(provider="Anthropic", key=r"[A-Za-z0-9_.-]{1,64}")
    strict_subset = "anthropic"
    own_domains = ("anthropic.com", "amazonaws.com", "googleapis.com", "services.ai.azure.com")
    sdk = Sdk("anthropic", "anthropic", "ANTHROPIC_API_KEY")

    def request(self, settings: Settings, messages: Sequence[Any]) -> Json:
        body = {"model": settings.model, "max_tokens": _DEFAULT_MAX_TOKENS, **settings.extra}
        body["messages"] = list(messages)
        if settings.instructions and isinstance(body.get("system"), list):
            body["system"] = [*body["system"], {"type": "text", "text": settings.instructions}]
        elif settings.instructions:
            body["system"] = paragraphs(body.get("system"), settings.instructions)
        if answer := settings.answer_format:
            format = {"type": "json_schema", "schema": answer.schema}
            body["output_config"] = with_key(body.get("output_config"), "format", format)
        if settings.forced_tool:
            body = with_key(body, "tool_choice", {"type": "tool", "name": settings.forced_tool})
        if settings.tools:
            tools = [self.tool_rules.declared(tool, "input_schema") for tool in settings.tools]
            body["tools"] = [*tools, *body.get("tools", ())]
            choice = body.get("tool_choice", {"type": "auto"})
            if not settings.parallel and choice.get("type") != "none":
                body["tool_choice"] = {**choice, "disable_parallel_tool_use": True}
        if settings.stream:
            body["stream"] = True
        return body

    def is_spoken_by(self, client: Any) -> bool:
        return hasattr(getattr(client, "messages", None), "create")

    def sdk_method(self, client: Any, *, stream: bool, asynchronous: bool) -> Callable[..., Any]:
        method: Callable[..., Any] = client.messages.create
        return method

    def _new_client(
        self, sdk: ModuleType, key: str, url: str | None, asynchronous: bool, retry: bool
    ) -> Any:
        kind = sdk.AsyncAnthropic if asynchronous else sdk.Anthropic
        return kind(api_key=key, base_url=url, max_retries=sdk.DEFAULT_MAX_RETRIES if retry else 0)

    def history(self, turn: Turn, calls: Sequence[Call]) -> list[Json]:
        blocks = []
        for part in turn.parts:
            if isinstance(part, CallPart):
                call = calls[part.index]
                blocks.append(_tool_use(part, call.id, call.name, deepcopy(call.arguments)))
            elif part.is_unfinished:  # The server leaves it out of the message too.
                continue
            elif isinstance(part, TextPart) and part.text.strip():  # The API refuses blank text.
                blocks.append(part.wire | {"text": part.text})
            elif isinstance(part, _OtherBlock):
                block = part.whole()
                is_unsigned = block.get("type") == "thinking" and not block.get("signature")
                # It also refuses thinking that was cut off before its signature.
                if not (is_unsigned and turn.ending == "cut_off"):
                    blocks.append(block)
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def results(self, turn: Turn, results: Sequence[CallResult]) -> list[Json]:
        blocks = []
        for result in results:
            block = {"type": "tool_result", "tool_use_id": result.call.id, "content": result.text}
            blocks.append(block if result.ok else {**block, "is_error": True})
        return [{"role": "user", "content": blocks}]

    def read_message(self, message: Json) -> Iterator[HistoryCall | HistoryResult]:
        for block in objects(message.get("content")):
            match block:
                case {"type": "tool_use", "id": id, "name": name, "input": arguments}:
                    yield HistoryCall(str(id or ""), str(name), arguments)
                case {"type": "tool_result", "tool_use_id": id}:
                    is_error = bool(block.get("is_error"))
                    yield HistoryResult(str(id or ""), block.get("content"), is_error)

    def next_parameters(self, turn: Turn, parameters: Mapping[str, Any]) -> Mapping[str, Any]:
        """Code that waits for a tool's result goes on only in the container that it ran in."""
        if "container" not in turn.wire:
            return parameters
        container, own = turn.wire["container"], parameters.get("container")
        if isinstance(own, Mapping):
            container = {**own, "id": container}
        return {**parameters, "container": container}

    def tools_in(self, request: Json) -> Iterator[OfferedTool]:
        for tool in [*objects(request.get("tools")), *self._tools_in_messages(request)]:
            if "name" in tool:  # Anthropic's own tools, such as bash, come without a schema.
                yield OfferedTool(str(tool["name"]), tool.get("input_schema", {"type": "object"}))

    def _tools_in_messages(self, request: Json) -> Iterator[Json]:
        """The tools that messages define, also where a compaction has taken their place."""
        for message in self.messages_in(request):
            for block in objects(message.get("content")):
                for change in [block, *objects(block.get("tool_changes"))]:
                    if change.get("type") == "tool_addition":
                        yield member(change, "tool", "definition")

    def answer_format_in(self, request: Json) -> AnswerFormat | None:
        format = member(request, "output_config", "format") or member(request, "output_format")
        if format.get("type") == "json_schema":
            return AnswerFormat("answer", format.get("schema"))
        return None

    def tools_for_leaks(self, parameters: Mapping[str, Any]) -> Collection[str] | None:
        match parameters.get("tool_choice"):
            case {"type": "none"}:
                return ()
            case {"name": str(name)}:
                return [name]
        return None

    def is_response(self, body: Json) -> bool:
        return isinstance(body.get("content"), list) and "stop_reason" in body

    def error_body(self, status: int, code: str, message: str, beside: Json) -> Json:
        if is_temporary(status):
            kind = "api_error"
        elif status == 413:
            kind = "request_too_large"
        else:
            kind = "invalid_request_error"
        return {"type": "error", "error": {"type": kind, "message": message, **beside}}
