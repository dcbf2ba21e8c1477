"""Ollama's own API, `/api/chat`. Each line of its stream has the shape of a whole response."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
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
    with_key,
    with_system_prompt,
)
from argguard._providers.decoder import Decoder
from argguard._providers.encoder import Encoder, approved
from argguard._providers.frames import JsonLines
from argguard._providers.json_data import (
    Json,
    joined,
    member,
    objects,
    plain,
    string,
    summed,
    tokens,
    whole_number,
    without,
)
from argguard._providers.tool_rules import ToolRules
from argguard._providers.turn import Approved, CallPart, Kind, TextPart, Turn, TurnEvent, Usage

_COUNTS = ("prompt_eval_count", "eval_count")
_NOTHING = {"role": "assistant", "content": ""}
# The official client drops every other keyword of a parameter's schema.
_KEPT_BY_THE_CLIENT = ("type", "items", "description", "enum")


class OllamaDecoder(Decoder):
    def __init__(self, max_tokens: int | None = None) -> None:
        super().__init__(max_tokens)
        self._text_part: TextPart | None = None

    def _decode_body(self, body: Json) -> None:
        self._decode_event(body)

    def _decode_event(self, payload: Json) -> None:
        turn = self.turn
        turn.wire = {key: payload[key] for key in ("model", "created_at") if key in payload}
        message = payload.get("message") or {}
        text = self._read_message(message)
        part = self._text_part if text else None
        if not (message.get("tool_calls") or payload.get("done")):
            self._emit(Kind.CONTENT, payload, part, text)
            return

        # The line holds calls or an ending, which wait. What it says beside them need not.
        said = without(message, "tool_calls")
        if any(without(said, "role").values()):
            self._emit(Kind.CONTENT, _line(turn, said), part, text)
        for entry in message.get("tool_calls") or ():
            self._read_call(entry)
        if payload.get("done"):
            self._read_ending(payload)
            self._emit(Kind.END, payload | {"message": _NOTHING})

    def _read_message(self, message: Json) -> str:
        self._add_reasoning(message.get("thinking"))
        self._count(string(message.get("thinking")))
        if images := message.get("images"):
            self._count_other(images)
            self.turn.has_other_output = True
        if not message.get("content"):
            return ""
        if self._text_part is None:
            self._text_part = TextPart()
            self.turn.add(self._text_part)
        return self._add_text(self._text_part, message["content"])

    def _read_call(self, entry: Json) -> None:
        function = entry["function"]
        call = CallPart(entry, id=string(entry.get("id")), name=string(function.get("name")))
        self._mark_last_call_followed()
        self._open_call(call)
        self._add_arguments(call, function.get("arguments"))

    def _read_ending(self, payload: Json) -> None:
        turn = self.turn
        turn.is_over = True
        turn.wire_usage = {key: payload[key] for key in _COUNTS if key in payload}
        # The server leaves out a count of zero, as in its answer to a request that loads a model.
        turn.usage = Usage(tokens(payload, "prompt_eval_count"), tokens(payload, "eval_count"))
        self._stop(payload.get("done_reason"))
        if turn.ending == "dropped":
            turn.end("unstated")


def _line(turn: Turn, message: Json) -> Json:
    return turn.wire | {"message": _NOTHING | message, "done": False}


def _entry(part: CallPart, id: str, name: str, arguments: Any) -> Json:
    function = member(part.wire, "function") | {"name": name, "arguments": arguments}
    if not part.wire:  # It was leaked.
        return {"id": id, "function": {"index": part.index, **function}}
    return part.wire | {"function": function} | ({"id": id} if part.id else {})


class OllamaEncoder(Encoder):
    def body(self, body: Json) -> Json:
        turn = self.turn
        message = dict(member(body, "message"))
        if any(part.is_edited for part in turn.text_parts):
            message["content"] = turn.text
        if turn.calls:
            message["tool_calls"] = [_approved_entry(part, approved(part)) for part in turn.calls]
        return self._with_usage(body | {"message": message} if message else body)

    def keep_alive(self) -> Json:
        return _line(self.turn, {})

    def _forward(self, event: TurnEvent, payload: Json) -> list[Json]:
        return [payload]

    def _text(self, part: TextPart, text: str, replaced: Json | None) -> list[Json]:
        message = member(replaced, "message") | {"content": text}
        return [_line(self.turn, message)] if any(without(message, "role").values()) else []

    def _call(self, part: CallPart, call: Approved) -> list[Json]:
        return [_line(self.turn, {"tool_calls": [_approved_entry(part, call)]})]

    def _end(self, payload: Json) -> list[Json]:
        return [self._with_usage(payload)]

    def _with_usage(self, holder: Json) -> Json:
        counts: Json = summed(self.turn.wire_usage, self.spent)
        return holder | counts


def _approved_entry(part: CallPart, call: Approved) -> Json:
    return _entry(part, call.id, call.name, call.data)


def _describe_dropped_keywords(schema: Json) -> None:
    """Say in each parameter's description what the official client would keep from the model."""
    properties = schema.get("properties", {})
    for key, parameter in properties.items():
        if not isinstance(parameter, dict):
            properties[key] = {}
        elif dropped := without(parameter, *_KEPT_BY_THE_CLIENT, "title"):
            lines = (parameter.get("description"), json.dumps(dropped, ensure_ascii=False))
            parameter["description"] = "\n\n".join(filter(None, lines))
            if "prefixItems" in dropped:  # Without it, `items` would speak of every item.
                parameter.pop("items", None)


def _standard_schema(sent: Json) -> Json:
    """A tool's schema without the marks that Ollama's clients leave on it."""
    schema = {key: value for key, value in sent.items() if value is not None}
    if "defs" in schema:  # The Python client renames `$defs`, but not the references to it.
        schema.setdefault("$defs", schema["defs"])
    if properties := member(schema, "properties"):
        schema["properties"] = {key: _with_type_list(one) for key, one in properties.items()}
    return schema


def _with_type_list(parameter: Any) -> Any:
    """For a function that takes `int | str`, the Python client writes "integer, string"."""
    match parameter:
        case {"type": str(types)} if "," in types:
            return {**parameter, "type": [name.strip() for name in types.split(",")]}
    return parameter


class Ollama(Codec):
    name = "ollama"
    path = re.compile(r"/api/chat\Z")
    splitter = JsonLines
    decoder = OllamaDecoder
    encoder = OllamaEncoder
    tool_rules = ToolRules(provider="Ollama", adapt=_describe_dropped_keywords)
    strict_subset = "ollama"
    sdk = Sdk("ollama", "ollama", "OLLAMA_API_KEY", needs_key=False)

    def request(self, settings: Settings, messages: Sequence[Any]) -> Json:
        """The API has no way to force a tool, or to ask for one call a turn."""
        instructed = with_system_prompt(messages, settings.instructions)
        body: Json = {"model": settings.model, "messages": instructed, **settings.extra}
        if answer := settings.answer_format:
            body = with_key(body, "format", answer.schema)
        if settings.tools:
            functions = (self.tool_rules.declared(tool) for tool in settings.tools)
            tools = [{"type": "function", "function": function} for function in functions]
            body["tools"] = [*tools, *body.get("tools", ())]
        return body | {"stream": settings.stream}

    def is_spoken_by(self, client: Any) -> bool:
        return callable(getattr(client, "chat", None)) and hasattr(client, "generate")

    def sdk_method(self, client: Any, *, stream: bool, asynchronous: bool) -> Callable[..., Any]:
        method: Callable[..., Any] = client.chat
        return method

    def _new_client(
        self, sdk: ModuleType, key: str, url: str | None, asynchronous: bool, retry: bool
    ) -> Any:
        kind = sdk.AsyncClient if asynchronous else sdk.Client
        # Without this header, the client sends OLLAMA_API_KEY to whatever host it is given.
        return kind(host=url, headers={"authorization": f"Bearer {key}"})

    def history(self, turn: Turn, calls: Sequence[Call]) -> list[Json]:
        message = self.assistant(turn.text)
        if turn.reasoning:
            message["thinking"] = joined(turn.reasoning, "replace")
        if calls:
            message["tool_calls"] = [
                _entry(part, call.id, call.name, deepcopy(call.arguments))
                for part, call in zip(turn.calls, calls, strict=True)
            ]
        return [message]

    def results(self, turn: Turn, results: Sequence[CallResult]) -> list[Json]:
        messages = []
        for part, result in zip(turn.calls, results, strict=True):
            message = {"role": "tool", "content": result.text, "tool_name": result.call.name}
            messages.append(message | {"tool_call_id": result.call.id} if part.id else message)
        return messages

    def read_message(self, message: Json) -> Iterator[HistoryCall | HistoryResult]:
        for entry in objects(message.get("tool_calls")):
            function = member(entry, "function")
            id = str(entry.get("id") or "")
            yield HistoryCall(id, str(function.get("name")), function.get("arguments"))
        if message.get("role") == "tool":
            yield HistoryResult(str(message.get("tool_call_id") or ""), message.get("content"))

    def tools_in(self, request: Json) -> Iterator[OfferedTool]:
        for function in objects([tool.get("function") for tool in objects(request.get("tools"))]):
            schema = _standard_schema(member(function, "parameters"))
            yield OfferedTool(str(function.get("name")), schema or None)

    def answer_format_in(self, request: Json) -> AnswerFormat | None:
        if request.get("format") == "json":
            return AnswerFormat("answer", None)
        schema = member(request, "format")
        return AnswerFormat("answer", schema) if schema else None

    def is_streamed(self, path: str, request: Json) -> bool:
        return request.get("stream") is not False

    def token_limit(self, parameters: Mapping[str, Any]) -> int | None:
        return whole_number(member(plain(parameters.get("options"))).get("num_predict"))

    def is_response(self, body: Json) -> bool:
        return isinstance(body.get("message"), dict) and body.get("done") is True

    def error_body(self, status: int, code: str, message: str, beside: Json) -> Json:
        return {"error": message, **beside}
