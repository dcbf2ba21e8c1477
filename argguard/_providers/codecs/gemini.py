"""Gemini generateContent. Every event of its stream is a whole response."""

import re
from base64 import b64encode
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from enum import Enum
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
    split_choices,
    with_key,
)
from argguard._providers.codecs.gemini_arguments import PartialArgs
from argguard._providers.decoder import Decoder
from argguard._providers.encoder import Encoder, approved
from argguard._providers.json_data import (
    Json,
    objects,
    plain,
    string,
    summed,
    tokens,
    whole_number,
    without,
)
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

_USER_DATA = frozenset({"args", "response", "partMetadata"})  # Their keys are not the API's.
# Gemini 3 refuses a history whose call has no signature. Google documents this in its place.
_PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"
# The API ends a stream with this part too. Its SDK drops a turn that has a chunk with no parts.
_NOTHING = {"text": ""}
_STATUS_NAMES = {429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 502: "UNAVAILABLE", 503: "UNAVAILABLE"}


class GeminiDecoder(Decoder):
    def __init__(self, max_tokens: int | None = None) -> None:
        super().__init__(max_tokens)
        self._building: PartialArgs | None = None

    def _decode_body(self, body: Json) -> None:
        self._decode_event(body)

    def _decode_event(self, payload: Json) -> None:
        payload = _as_on_the_wire(payload)
        candidate = (payload.get("candidates") or [{}])[0]
        self.turn.wire["last_chunk"] = payload
        # What the candidate says beside its parts, such as citations, must go on only once: with
        # the ending if it has one, and otherwise with its first part.
        has_ended = "finishReason" in candidate or self.turn.ending != "dropped"
        carrier = _chunk(payload, []) if has_ended else payload
        for part in candidate.get("content", {}).get("parts", ()):
            if "functionCall" in part:
                self._read_call(part["functionCall"], without(part, "functionCall"))
            elif any(without(part, "thought").values()):
                self._read_other(part, _with_parts(carrier, [part]))
                carrier = _chunk(payload, [])
        self._read_ending(payload, candidate)
        if self.turn.ending != "dropped":
            self._emit(Kind.END, _with_parts(payload, [_NOTHING]))
        elif not self._events and self._may_pass_raw:
            self._emit(Kind.CONTENT, payload)

    def _read_ending(self, payload: Json, candidate: Json) -> None:
        turn = self.turn
        if usage := payload.get("usageMetadata"):
            read = tokens(usage, "promptTokenCount", "toolUsePromptTokenCount")
            turn.usage = Usage(read, tokens(usage, "candidatesTokenCount", "thoughtsTokenCount"))
            turn.wire_usage = usage
        if blocked := payload.get("promptFeedback", {}).get("blockReason"):
            turn.end("refused", blocked)
        turn.continuation = candidate.get("continuationToken", turn.continuation)
        self._stop(candidate.get("finishReason"))
        if turn.ending == "bad_call":  # Vertex says what was wrong with it.
            turn.detail = str(candidate.get("finishMessage", turn.detail))

    def _read_other(self, wire: Json, payload: Json) -> None:
        turn = self.turn
        if wire.get("text"):
            self._mark_last_call_followed()
        if "text" not in wire or wire.get("thought"):
            turn.add(Part(wire))
            self._count_other(wire)
            self._add_reasoning(wire.get("text"))
            turn.has_other_output |= bool(without(wire, "text", "thought", "thoughtSignature"))
            self._emit(Kind.CONTENT, payload, turn.parts[-1])
            return
        # Bare text continues bare text. A part with a signature must go back as it came.
        part = turn.parts[-1] if turn.parts else None
        if not (isinstance(part, TextPart) and part.wire.keys() == wire.keys() == {"text"}):
            part = TextPart(wire)
            turn.add(part)
        self._emit(Kind.CONTENT, payload, part, self._add_text(part, wire["text"]))

    def _read_call(self, wire: Json, beside: Json) -> None:
        self._hold_frame()
        calls, name = self.turn.calls, string(wire.get("name"))
        repeats_name = self._building is not None and name == calls[-1].name
        if name and not (repeats_name and "partialArgs" in wire):
            self._mark_last_call_followed()
            self._open_call(CallPart(id=string(wire.get("id")), name=name))
            self._add_arguments(calls[-1], wire.get("args", {}))
            is_streamed = wire.get("willContinue") or "partialArgs" in wire
            self._building = PartialArgs(wire.get("args")) if is_streamed else None
        elif self._building is None:
            if wire:
                raise ValueError("arguments without a call")
            return
        calls[-1].wire |= beside
        if self._building is not None:
            self._build(calls[-1], self._building, wire)

    def _build(self, call: CallPart, building: PartialArgs, wire: Json) -> None:
        call.is_unfinished = True
        for piece in wire.get("partialArgs", ()):
            self._count(piece.get("stringValue") or piece)
            building.add(piece)
        if not wire.get("willContinue"):
            call.data, call.is_unfinished = building.finish(), building.is_open
            self._building = None


def _as_on_the_wire(value: Any) -> Any:
    """The SDK's spelling of a payload as the API's: camel case, no None, bytes as base64."""
    if isinstance(value, dict):
        named = ((_camel_case(key), item) for key, item in value.items() if item is not None)
        return {key: item if key in _USER_DATA else _as_on_the_wire(item) for key, item in named}
    if isinstance(value, list):
        return [_as_on_the_wire(item) for item in value]
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return value.value if isinstance(value, Enum) else value


def _camel_case(key: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), key) if "_" in key else key


def _field(holder: Any, *keys: str) -> Any:
    """What `keys` lead to. They are given in snake case, and the API also takes camel case."""
    for key in keys:
        holder = plain(holder)
        if not isinstance(holder, Mapping):
            return None
        holder = holder.get(_camel_case(key), holder.get(key))
    return holder


def _with_parts(payload: Json, parts: list[Json]) -> Json:
    if not payload.get("candidates"):
        return payload
    candidate = payload["candidates"][0]
    content = {"role": "model", **candidate.get("content", {}), "parts": parts}
    return payload | {"candidates": [candidate | {"content": content}]}


def _chunk(payload: Json, parts: list[Json]) -> Json:
    """A chunk like `payload` whose candidate has these parts, and says nothing else."""
    candidate = (payload.get("candidates") or [{}])[0]
    candidate = {key: candidate[key] for key in ("index", "content") if key in candidate}
    return _with_parts(payload | {"candidates": [candidate]}, parts)


def _address(part: CallPart, id: str, name: str) -> Json:
    """An id is written only where the server gave one; otherwise order is the link."""
    return {"id": id, "name": name} if part.id else {"name": name}


def _call_part(part: CallPart, id: str, name: str, arguments: Any) -> Json:
    wire = part.wire | {"functionCall": _address(part, id, name) | {"args": arguments}}
    if part.reading is not None and part.index == 0:  # Only a turn's first call is signed.
        wire["thoughtSignature"] = _PLACEHOLDER_SIGNATURE
    return wire


def _whole_part(part: Part) -> Json:
    return part.wire | {"text": part.text} if isinstance(part, TextPart) else part.wire


class GeminiEncoder(Encoder):
    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        # Calls go out together in the next chunk, as the API sends them: when the SDK runs
        # functions itself, it takes them from one chunk.
        self._unsent_calls: list[Json] = []

    def body(self, body: Json) -> Json:
        parts = []
        for part in self.turn.kept_parts:
            if isinstance(part, CallPart):
                call = approved(part)
                parts.append(_call_part(part, call.id, call.name, call.data))
            else:
                parts.append(_whole_part(part))
        return self._with_usage(_with_parts(body, parts) if parts else body)

    def keep_alive(self) -> Json:
        return _chunk({}, [_NOTHING])

    def _forward(self, event: TurnEvent, payload: Json) -> list[Json]:
        if self._unsent_calls and event.part is not None:
            return [_chunk(payload, self._take_unsent_calls()), payload]
        return [payload]

    def _text(self, part: TextPart, text: str, replaced: Json | None) -> list[Json]:
        if not text:
            return []
        parts = [*self._take_unsent_calls(), part.wire | {"text": text}]
        if replaced is None:
            return [_chunk(self.turn.wire["last_chunk"], parts)]
        return [_with_parts(replaced, parts)]

    def _call(self, part: CallPart, call: Approved) -> list[Json]:
        self._unsent_calls.append(_call_part(part, call.id, call.name, call.data))
        return []

    def _end(self, payload: Json) -> list[Json]:
        if self._unsent_calls:
            payload = _with_parts(payload, self._take_unsent_calls())
        return [self._with_usage(payload)]

    def _take_unsent_calls(self) -> list[Json]:
        calls, self._unsent_calls = self._unsent_calls, []
        return calls

    def _with_usage(self, holder: Json) -> Json:
        if not self.spent:
            return holder
        return holder | {"usageMetadata": summed(self.turn.wire_usage, self.spent)}


class Gemini(Codec):
    name = "gemini"
    path = re.compile(r":(?:g|streamG)enerateContent\Z")
    decoder = GeminiDecoder
    encoder = GeminiEncoder
    # A name starts with a letter or an underscore, so one is put before a digit or a sign.
    tool_rules = ToolRules(
        provider="Gemini", unfit_in_name=r"\A(?=[0-9.:-])|[^A-Za-z0-9_.:-]", longest_name=128
    )
    strict_subset = "gemini"
    history_key = "contents"
    sdk = Sdk("google.genai", "gemini", "GEMINI_API_KEY")

    def request(self, settings: Settings, messages: Sequence[Any]) -> Json:
        config = {**settings.extra, "automatic_function_calling": {"disable": True}}
        if settings.instructions:
            own = config.get("system_instruction") or []
            own = own if isinstance(own, list) else [own]
            config["system_instruction"] = [*own, settings.instructions]
        if answer := settings.answer_format:
            config = with_key(config, "response_json_schema", answer.schema)
            config["response_mime_type"] = "application/json"
        if settings.forced_tool:
            calling = {"mode": "ANY", "allowed_function_names": [settings.forced_tool]}
            config = with_key(config, "tool_config", {"function_calling_config": calling})
        if settings.tools:
            key = "parameters_json_schema"
            declared = [self.tool_rules.declared(tool, key) for tool in settings.tools]
            config["tools"] = [{"function_declarations": declared}, *config.get("tools", ())]
        return {"model": settings.model, "contents": list(messages), "config": config}

    def is_spoken_by(self, client: Any) -> bool:
        return hasattr(getattr(client, "models", None), "generate_content")

    def is_own_host(self, client: Any) -> bool:
        """The client does not show its URL, and the servers that speak this API pass it on."""
        return True

    def sdk_method(self, client: Any, *, stream: bool, asynchronous: bool) -> Callable[..., Any]:
        if asynchronous:
            client = getattr(client, "aio", client)
        name = "generate_content_stream" if stream else "generate_content"
        method: Callable[..., Any] = getattr(client.models, name)
        return method

    def _new_client(
        self, sdk: ModuleType, key: str, url: str | None, asynchronous: bool, retry: bool
    ) -> Any:
        # One client serves both styles, and retries only where asked to.
        options = {"base_url": url, "retry_options": {"attempts": 3} if retry else None}
        return sdk.Client(api_key=key, vertexai=False, http_options=options)

    def user(self, text: str) -> Json:
        return {"role": "user", "parts": [{"text": text}]}

    def assistant(self, text: str) -> Json:
        return {"role": "model", "parts": [{"text": text}]}

    def history(self, turn: Turn, calls: Sequence[Call]) -> list[Json]:
        parts = []
        for part in turn.kept_parts:
            if isinstance(part, CallPart):
                call = calls[part.index]
                parts.append(_call_part(part, call.id, call.name, deepcopy(call.arguments)))
            else:
                parts.append(_whole_part(part))
        return [{"role": "model", "parts": parts}] if parts else []

    def results(self, turn: Turn, results: Sequence[CallResult]) -> list[Json]:
        parts = []
        for part, result in zip(turn.calls, results, strict=True):
            # Gemini takes a "$ref" key for the name of an attached file, and refuses the request.
            body = result.text if '"$ref":' in result.text else result.body
            response = {"output" if result.ok else "error": body}
            address = _address(part, result.call.id, result.call.name)
            parts.append({"functionResponse": address | {"response": response}})
        return [{"role": "user", "parts": parts}]

    def read_message(self, message: Json) -> Iterator[HistoryCall | HistoryResult]:
        for part in objects(message.get("parts")):
            if call := _field(part, "function_call"):
                id, name = str(_field(call, "id") or ""), str(_field(call, "name"))
                yield HistoryCall(id, name, _field(call, "args"))
            elif result := _field(part, "function_response"):
                is_error = "error" in (_field(result, "response") or ())
                yield HistoryResult(str(_field(result, "id") or ""), None, is_error)

    def leaked_call_id(self, written_id: str) -> str:
        return ""

    def next_parameters(self, turn: Turn, parameters: Mapping[str, Any]) -> Mapping[str, Any]:
        rest = without(dict(parameters), "continuation_token")
        return rest | {"continuation_token": turn.continuation} if turn.is_resumable else rest

    def tools_in(self, request: Json) -> Iterator[OfferedTool]:
        for tool in _listed(request.get("tools")):
            for declared in _listed(_field(tool, "function_declarations")):
                schema = _field(declared, "parameters_json_schema") or declared.get("parameters")
                yield OfferedTool(str(declared.get("name")), schema or None)

    def answer_format_in(self, request: Json) -> AnswerFormat | None:
        config = _field(request, "generation_config")
        if _field(config, "response_mime_type") != "application/json":
            return None
        schema = _field(config, "response_json_schema") or _field(config, "response_schema")
        return AnswerFormat("answer", schema)

    def is_streamed(self, path: str, request: Json) -> bool:
        return ":streamGenerateContent" in path

    def model_in(self, path: str, request: Json) -> str:
        return path.rpartition("/")[2].rpartition(":")[0]

    def messages_in(self, request: Json) -> list[Json]:
        return _listed(request.get("contents"))

    def token_limit(self, parameters: Mapping[str, Any]) -> int | None:
        return whole_number(_field(_generation_config(parameters), "max_output_tokens"))

    def has_several_choices(self, parameters: Mapping[str, Any]) -> bool:
        return _field(_generation_config(parameters), "candidate_count") not in (None, 1)

    def tools_for_leaks(self, parameters: Mapping[str, Any]) -> Collection[str] | None:
        calling = _field(parameters, "tool_config", "function_calling_config")
        if _field(calling, "mode") in ("NONE", "none"):
            return ()
        allowed = _field(calling, "allowed_function_names")
        return allowed if isinstance(allowed, list) and allowed else None

    def is_response(self, body: Json) -> bool:
        has_candidates = isinstance(body.get("candidates"), list)
        return has_candidates or isinstance(body.get("promptFeedback"), dict)

    def choices(self, payload: Json) -> list[tuple[int, Json]]:
        return split_choices(payload, "candidates")

    def with_choices(self, bodies: Sequence[Json]) -> Json:
        return bodies[0] | {"candidates": [body["candidates"][0] for body in bodies]}

    def error_body(self, status: int, code: str, message: str, beside: Json) -> Json:
        name = _STATUS_NAMES.get(status, "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name, **beside}}


def _listed(value: Any) -> list[Json]:
    """The API takes one object in place of a list of one."""
    return [value] if isinstance(value, dict) else objects(value)


def _generation_config(parameters: Mapping[str, Any]) -> Any:
    """The SDK's `config` holds at its top what a request's body has under this key."""
    return _field(parameters, "generation_config") or parameters
