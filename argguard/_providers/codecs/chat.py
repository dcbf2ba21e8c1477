"""OpenAI Chat Completions, and the servers that imitate it."""

import json
import os
import re
from base64 import b32encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from argguard._calls.call import Call
from argguard._providers.codec import (
    AnswerFormat,
    CallResult,
    HistoryCall,
    HistoryResult,
    OfferedTool,
    Settings,
    split_choices,
    with_key,
    with_system_prompt,
)
from argguard._providers.codecs.chat_arguments import PLACEHOLDER, ChatCall
from argguard._providers.codecs.chat_reasoning import add_delta, is_reasoning, merged, words_of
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
    as_text,
    member,
    objects,
    says_the_same,
    string,
    summed,
    tokens,
    whole_number,
    without,
)
from argguard._providers.turn import Approved, CallPart, Kind, TextPart, Turn, TurnEvent, Usage

_CALL_HOLDERS = ("tool_calls", "function_call")
_MESSAGE_KEYS = frozenset({"role", "content", "annotations", *_CALL_HOLDERS})
_CALL_KEYS = frozenset({"index", "id", "type", "function", "custom"})
# Kimi's template needs its own `functions.search:0`, and Mistral's nine letters and digits.
_ID_THAT_A_TEMPLATE_NEEDS = re.compile(r"functions\.[\w.-]{1,64}:\d{1,9}|[A-Za-z0-9]{9}", re.A)


class _Entry(NamedTuple):
    """One entry of `tool_calls`: a call, or in a stream some of one."""

    index: Any
    id: str
    name: str
    arguments: Any
    wire: Json

    @property
    def has_arguments(self) -> bool:
        return self.arguments not in (None, "")

    @property
    def opens_object(self) -> bool:
        return isinstance(self.arguments, dict) or string(self.arguments).lstrip().startswith("{")


def _entries(message: Json) -> list[_Entry]:
    listed = message.get("tool_calls") or []
    if not listed and _has_legacy_call(message):
        listed = [{"function": message["function_call"]}]
    entries = []
    for wire in listed:
        function = wire.get("function") or wire.get("custom") or {}
        id, name = str(wire.get("id") or ""), string(function.get("name"))
        arguments = function.get("arguments", function.get("input"))
        entries.append(_Entry(wire.get("index"), id, name, arguments, wire))
    return entries


def _has_legacy_call(message: Json) -> bool:
    """Some servers put an empty `function_call` on every message."""
    legacy = message.get("function_call") or {}
    return bool(legacy.get("name") or legacy.get("arguments"))


class ChatDecoder(Decoder):
    def __init__(self, max_tokens: int | None = None) -> None:
        super().__init__(max_tokens)
        self._text_part: TextPart | None = None
        self._calls: list[ChatCall] = []
        self._by_index: dict[Any, ChatCall] = {}
        self._by_id: dict[str, ChatCall] = {}
        self._named_again: ChatCall | None = None  # A whole call whose name then came once more.
        self._has_two_open_calls = False  # The last call began before the one before it was whole.
        self._has_drifted = False  # The last call got arguments under an index that is not its own.
        # The values that the history needs back under each key of the message, delta by delta.
        self.turn.wire["reasoning"] = {}

    def _decode_body(self, body: Json) -> None:
        choice = self._read_envelope(body)
        message = choice.get("message") or {}
        self._read_message(message)
        for entry in _entries(message):
            self._extend(self._new_call(entry, entry.name), entry)
        self._read_ending(choice)

    def _decode_event(self, payload: Json) -> None:
        choice = self._read_envelope(payload)
        delta = choice.get("delta") or {}
        text = self._read_message(delta)
        entries = _entries(delta)
        if "message" in choice and _entries(member(choice, "message")):
            # Some servers repeat the reply so far beside each delta, with its calls unchecked.
            choice = without(choice, "message")
            payload = payload | {"choices": [choice]}
            self._hold_frame()
        part = self._text_part if text else None
        has_ended = self.turn.ending != "dropped" or not choice
        is_ending = choice.get("finish_reason") or (has_ended and payload.get("usage"))
        if not (entries or is_ending):
            self._emit(Kind.CONTENT, payload, part, text)
            return

        # The chunk holds calls or an ending, which wait. What it says beside them need not.
        said = {k: v for k, v in delta.items() if v and k not in _CALL_HOLDERS}
        if said:
            content = choice | {"delta": said, "finish_reason": None}
            self._emit(Kind.CONTENT, without(payload, "usage") | {"choices": [content]}, part, text)
        for entry in entries:
            self._hold_frame()
            if entry.id or entry.name or entry.arguments or self._calls:
                self._extend(self._call_of(entry), entry)
        self._read_ending(choice)
        if not (said or entries):
            self._emit(Kind.END, payload)
        elif choice.get("finish_reason"):
            ending: Json = without(choice, "logprobs") | {"delta": {}}
            self._emit(Kind.END, payload | {"choices": [ending]})
        elif payload.get("usage"):
            self._emit(Kind.END, payload | {"choices": []})

    def _read_envelope(self, payload: Json) -> Json:
        """Take the usage, and return the payload's choice or an empty object."""
        turn = self.turn
        if usage := payload.get("usage"):
            read, written = tokens(usage, "prompt_tokens"), tokens(usage, "completion_tokens")
            # xAI and Gemini count reasoning only in the total.
            turn.tokens_beside_the_limit = max(0, tokens(usage, "total_tokens") - read - written)
            turn.usage = Usage(read, written + turn.tokens_beside_the_limit)
            turn.wire_usage = usage
        if not payload.get("choices"):
            return {}
        choice: Json = payload["choices"][0]
        turn.wire.setdefault("first_chunk", payload)
        return choice

    def _read_ending(self, choice: Json) -> None:
        if error := choice.get("error"):
            self._fail(error)
        if reason := choice.get("finish_reason"):
            self._stop(reason)
            for first, second in pairwise(self._calls):  # A header that was sent twice is no call.
                if first.is_blank and first.name == second.name and second.arguments:
                    first.is_unfinished = True

    def _read_message(self, message: Json) -> str:
        """Take all of a message or a delta but its calls, and return its text."""
        turn = self.turn
        if message.get("refusal"):
            turn.end("refused", "refusal")
        if _has_legacy_call(message) and not message.get("tool_calls"):
            turn.wire["is_legacy"] = True
        for key, value in message.items():
            if key not in _MESSAGE_KEYS and value is not None:
                self._count_other(value)
                if is_reasoning(key):
                    add_delta(key, turn.wire["reasoning"].setdefault(key, []), value)
                elif key in ("audio", "images") and value:
                    turn.has_other_output = True
        self._add_reasoning(message.get("reasoning_content") or message.get("reasoning"))
        content = message.get("content")
        text = self._read_parts(content) if isinstance(content, list) else string(content)
        if text:
            if self._text_part is None:
                self._text_part = TextPart()
                turn.add(self._text_part)
            self._add_text(self._text_part, text)
        return text

    def _read_parts(self, content: list[Json]) -> str:
        """Mistral sends content as a list of parts, with its reasoning among them."""
        if thoughts := _thoughts_in(content):
            self._count(thoughts)
            self.turn.wire["reasoning"].setdefault("content", []).append(thoughts)
        for thought in thoughts:
            for words in words_of(thought):
                self._add_reasoning(words)
        spoken = (part for part in content if not is_reasoning(part.get("type")))
        return "".join(string(part.get("text")) for part in spoken)

    def _call_of(self, entry: _Entry) -> ChatCall:
        """Find the call that a delta belongs to. Neither index nor id can be trusted alone."""
        at_index = self._by_index.get(entry.index)
        is_named_at_new_index = at_index is None and entry.index is not None and entry.name
        if not self._calls or is_named_at_new_index:
            return self._new_call(entry, entry.name)
        self._void_if_misaddressed(at_index, entry)
        call = self._addressed_call(at_index, entry)
        if self._opens_another(call, entry):
            return self._new_call(entry, entry.name or call.name)
        if entry.name:
            self._read_name(call, entry)
        call.id = call.id or entry.id
        return call

    def _addressed_call(self, at_index: ChatCall | None, entry: _Entry) -> ChatCall:
        """A known id counts for more than the index. With neither, it is the last call."""
        if at_index is not None and entry.id in ("", at_index.id):
            return at_index
        return self._by_id.get(entry.id) or at_index or self._calls[-1]

    def _read_name(self, call: ChatCall, entry: _Entry) -> None:
        if entry.name != call.name:  # The name comes in pieces, or grows.
            self._count(entry.name)
            is_whole_so_far = entry.name.startswith(call.name)
            call.name = entry.name if is_whole_so_far else call.name + entry.name
        elif call.has_begun and not entry.has_arguments:
            # It is a repeated name or a new call: only the arguments that follow can tell.
            self._named_again = call if call.seems_over() else None

    def _void_if_misaddressed(self, call_at_index: ChatCall | None, entry: _Entry) -> None:
        """Arguments without an address go to the last call. Void it where they may be another's."""
        last = self._calls[-1]
        if entry.id or entry.name or not entry.has_arguments:
            return
        if call_at_index is None:
            last.is_unfinished |= self._has_two_open_calls
            self._has_drifted |= entry.index is not None
        elif call_at_index is last and self._has_drifted:  # So its index had not drifted at all.
            last.is_unfinished = True

    def _opens_another(self, call: ChatCall, entry: _Entry) -> bool:
        """Whether a delta that is addressed to `call` starts a new call all the same."""
        if not entry.name:
            return self._named_again is call and entry.opens_object
        if not call.name:
            return False
        if entry.id and call.id and entry.id != call.id:
            return True
        if entry.name != call.name:
            return not call.is_blank  # Before any arguments, it is more of the name.
        if not (call.has_begun and entry.opens_object and call.seems_over()):
            return False
        # A whole call is followed by its name and a new object. Without ids, that is a new call.
        # With them, it is new only if it has an id and says something else.
        if not call.id:
            return True
        return bool(entry.id) and not says_the_same(call.text, as_text(entry.arguments))

    def _new_call(self, entry: _Entry, name: str) -> ChatCall:
        self._has_drifted = False
        self._has_two_open_calls = bool(self._calls) and self._calls[-1].awaits_more()
        if self._calls and not self._calls[-1].has_only_placeholder:
            self._mark_last_call_followed()
        is_custom = bool(entry.wire.get("custom")) and not entry.wire.get("function")
        call = ChatCall(id=entry.id, name=name, is_freeform=is_custom)
        self._open_call(call)
        self._calls.append(call)
        if entry.index is not None:
            self._by_index[entry.index] = call
        if entry.id:
            self._by_id[entry.id] = call
        return call

    def _extend(self, call: ChatCall, entry: _Entry) -> None:
        for key, value in entry.wire.items():
            if key not in _CALL_KEYS and value is not None:  # Such as a signature.
                self._count(value)
                call.wire[key] = value
        arguments = entry.arguments
        if entry.has_arguments and call.data:  # A second object must not hide the first.
            call.fragments, call.data = [as_text(call.data)], None
        if entry.has_arguments and call.fragments:
            arguments = as_text(arguments)
        if call.index > 0 and arguments and arguments != PLACEHOLDER:
            self._mark_followed(self._calls[call.index - 1])
        self._add_arguments(call, arguments)


def _thoughts_in(content: Any) -> list[Json]:
    return [part for part in objects(content) if is_reasoning(part.get("type"))]


class ChatEncoder(Encoder):
    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._has_sent_role = False
        self._earlier_chunk: Json | None = None  # One of a turn that was given up.

    def continue_with(self, turn: Turn) -> list[Json]:
        self._earlier_chunk = self._model_chunk()
        return super().continue_with(turn)

    def keep_alive(self) -> Json | None:
        return self._chunk({}) if self._model_chunk() else None

    def body(self, body: Json) -> Json:
        turn, body = self.turn, self._with_usage(body)
        if not body.get("choices"):
            return body
        choice = body["choices"][0]
        message = choice.get("message") or {}
        if any(part.is_edited for part in turn.text_parts):
            message = _with_text(message, turn.text or None)
        if turn.wire.get("is_legacy"):
            message = message | {"function_call": _function(approved(turn.calls[0]))}
        elif turn.has_leaked_calls:
            message = message | {"tool_calls": [_entry(c, approved(c)) for c in turn.calls]}
        elif turn.calls:
            pairs = zip(message["tool_calls"], turn.calls, strict=True)
            message = message | {"tool_calls": [_checked_entry(*pair) for pair in pairs]}
        if _has_legacy_call(message) and not turn.wire.get("is_legacy"):
            message = without(message, "function_call")  # Only `tool_calls` were checked.
        choice = self._with_stop_reason(choice) | {"message": message}
        return body | {"choices": [choice]}

    def _forward(self, event: TurnEvent, payload: Json) -> list[Json]:
        if self._has_sent_role and not self.is_reask:
            return [payload]
        choice = (payload.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        if delta.get("role") and self._has_sent_role:  # The SDK would join the two roles.
            return [payload | {"choices": [choice | {"delta": without(delta, "role")}]}]
        self._has_sent_role |= bool(delta.get("role"))
        return [payload]

    def _text(self, part: TextPart, text: str, replaced: Json | None) -> list[Json]:
        if replaced is None:
            return [self._chunk({"content": text})] if text else []
        choice = replaced["choices"][0]
        delta = _with_text(choice["delta"], text)
        if not any(delta.values()):
            return []
        payload = replaced | {"choices": [choice | {"delta": delta}]}
        return self._forward(TurnEvent(Kind.CONTENT), payload)

    def _call(self, part: CallPart, call: Approved) -> list[Json]:
        if self.turn.wire.get("is_legacy"):
            return [self._chunk({"function_call": _function(call)})]
        return [self._chunk({"tool_calls": [_entry(part, call) | {"index": part.index}]})]

    def _end(self, payload: Json) -> list[Json]:
        if payload.get("choices") and self.turn.has_leaked_calls:
            payload = payload | {"choices": [self._with_stop_reason(payload["choices"][0])]}
        return [self._with_usage(payload) if payload.get("usage") else payload]

    def _model_chunk(self) -> Json | None:
        """A chunk of the server, whose id and model our own chunks repeat."""
        return self.turn.wire.get("first_chunk") or self._earlier_chunk

    def _chunk(self, delta: Json) -> Json:
        first = self._model_chunk()
        assert first is not None
        index = first["choices"][0].get("index") or 0
        choice = {"index": index, "delta": delta, "finish_reason": None}
        return without(first, "usage") | {"choices": [choice]}

    def _with_stop_reason(self, choice: Json) -> Json:
        if not choice.get("finish_reason"):
            return choice
        return choice | {"finish_reason": self._stop_reason(choice["finish_reason"], "tool_calls")}

    def _with_usage(self, holder: Json) -> Json:
        if not self.spent:
            return holder
        return holder | {"usage": summed(holder.get("usage"), self.spent)}


def _with_text(message: Json, text: str | None) -> Json:
    content = message.get("content")
    thoughts = _thoughts_in(content) if isinstance(content, list) else []
    if not thoughts:
        return message | {"content": text}
    return message | {"content": [*thoughts, {"type": "text", "text": text or ""}]}


def _function(call: Approved) -> Json:
    return {"name": call.name, "arguments": call.text}


def _entry(part: CallPart, call: Approved) -> Json:
    if part.is_freeform:
        custom = {"name": call.name, "input": call.text}
        return part.wire | {"id": call.id, "type": "custom", "custom": custom}
    return part.wire | {"id": call.id, "type": "function", "function": _function(call)}


def _checked_entry(sent: Json, part: CallPart) -> Json:
    """An entry of a whole response, with no change but what the check made."""
    if part.is_freeform:
        return _entry(part, approved(part))
    return sent | {"function": member(sent, "function") | _function(approved(part))}


class Chat(OpenAiCodec):
    name = "openai"
    path = re.compile(r"/chat/completions\Z")
    decoder = ChatDecoder
    encoder = ChatEncoder

    def request(self, settings: Settings, messages: Sequence[Any]) -> Json:
        instructed = with_system_prompt(messages, settings.instructions)
        body: Json = {"model": settings.model, "messages": instructed, **settings.extra}
        if answer := settings.answer_format:
            format = {"type": "json_schema", "json_schema": strict_format(answer)}
            body = with_key(body, "response_format", format)
        if settings.forced_tool:
            choice = {"type": "function", "function": {"name": settings.forced_tool}}
            body = with_forced_tool(body, choice)
        if settings.stream:
            body.setdefault("stream_options", {"include_usage": True})
        if body.get("stream_options") is None:  # Mistral refuses the key, even with null.
            body.pop("stream_options", None)
        functions = (self.tool_rules.declared(tool) for tool in settings.tools)
        return with_tools(body, [{"type": "function", "function": f} for f in functions], settings)

    def sdk_method(self, client: Any, *, stream: bool, asynchronous: bool) -> Callable[..., Any]:
        method: Callable[..., Any] = client.chat.completions.create
        return method

    def history(self, turn: Turn, calls: Sequence[Call]) -> list[Json]:
        message = {key: merged(key, values) for key, values in turn.wire["reasoning"].items()}
        if "content" not in message:
            message["content"] = None if calls and not turn.text else turn.text
        elif turn.text:  # It holds Mistral's reasoning so far.
            message["content"] = [*message["content"], {"type": "text", "text": turn.text}]
        message["role"] = "assistant"
        for part, call in zip(turn.calls, calls, strict=True):
            signatures = {key: value for key, value in part.wire.items() if is_reasoning(key)}
            arguments = json.dumps(call.arguments, ensure_ascii=False)
            function = {"name": call.name, "arguments": arguments}
            entry = signatures | {"id": call.id, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(entry)
        return [message]

    def results(self, turn: Turn, results: Sequence[CallResult]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": r.call.id, "content": r.text} for r in results]

    def read_message(self, message: Json) -> Iterator[HistoryCall | HistoryResult]:
        for entry in objects(message.get("tool_calls")):
            match entry:
                case {"id": id, "function": {"name": name, "arguments": arguments}}:
                    yield HistoryCall(str(id or ""), str(name), arguments)
        if "tool_call_id" in message:
            yield HistoryResult(str(message["tool_call_id"] or ""), message.get("content"))

    def leaked_call_id(self, written_id: str) -> str:
        if _ID_THAT_A_TEMPLATE_NEEDS.fullmatch(written_id):
            return written_id
        return b32encode(os.urandom(10))[:9].decode()

    def tools_in(self, request: Json) -> Iterator[OfferedTool]:
        tools = objects(request.get("tools"))
        functions = objects([tool.get("function") for tool in tools])
        for function in [*functions, *objects(request.get("functions"))]:
            name, is_strict = str(function.get("name")), bool(function.get("strict"))
            yield OfferedTool(name, function.get("parameters") or None, is_strict)
        for custom in objects([tool.get("custom") for tool in tools]):
            yield OfferedTool(str(custom.get("name")), None, is_freeform=True)

    def answer_format_in(self, request: Json) -> AnswerFormat | None:
        return answer_format(member(request, "response_format"))

    def token_limit(self, parameters: Mapping[str, Any]) -> int | None:
        return whole_number(parameters.get("max_completion_tokens"), parameters.get("max_tokens"))

    def has_several_choices(self, parameters: Mapping[str, Any]) -> bool:
        return parameters.get("n") not in (None, 1)

    def is_response(self, body: Json) -> bool:
        return isinstance(body.get("choices"), list)

    def choices(self, payload: Json) -> list[tuple[int, Json]]:
        return split_choices(payload, "choices")

    def with_choices(self, bodies: Sequence[Json]) -> Json:
        return bodies[0] | {"choices": [body["choices"][0] for body in bodies]}
