"""What one line of a log says that a model wrote."""

import json
from typing import Any, get_args

from argguard._calls.endings import Ending
from argguard._calls.verdict import own_ending
from argguard._providers.batch_lines import MOST_WRAPPERS, WRAPPER_KEYS
from argguard._providers.codecs import CODECS
from argguard._providers.json_data import Json, strict_object
from argguard._providers.turn import Turn
from argguard._proxy.journal import Entry as Entry
from argguard._proxy.journal import usual_ending
from argguard.testing._audit.batches import MAX_LINE_BYTES

_STREAM_EVENTS = (
    *("message_start", "message_delta", "message_stop", "content_block_", "response.created"),
    *("response.in_progress", "response.output_", "response.content_", "response.function_call_"),
)
_ENDINGS = get_args(Ending)


class Unreadable(Exception):
    """A line of a log cannot be read. The message says why, and never quotes the line."""


def entries_in(line: str | None) -> list[Entry]:
    """The entries of one line of a log. A blank line has none, and any other at least one."""
    if line is None:
        raise Unreadable(f"longer than {MAX_LINE_BYTES >> 20} MiB")
    try:
        text = line if line.isascii() else line.encode("latin-1").decode("utf-8-sig")
        if not text.strip():
            return []
        record = json.loads(text)
    except UnicodeError:
        raise Unreadable("not UTF-8") from None
    except (ValueError, RecursionError):
        raise Unreadable("not UTF-8" if "\0" in line[:4] else "not JSON") from None
    return _entries(record, "", None, 0)


def _entries(record: Any, model: str, max_tokens: int | None, depth: int) -> list[Entry]:
    if isinstance(record, str):
        encoded = strict_object(record) if depth else None  # A response that was logged as text.
        if encoded and encoded.keys() & {"choices", "candidates", "output", "content", "done"}:
            return _entries(encoded, model, max_tokens, depth + 1)
        return [Entry(model, None, record, usual_ending(None))]
    if not isinstance(record, dict):
        raise Unreadable("not a response, a call or text")
    named = record.get("model") or record.get("modelVersion") or record.get("model_version")
    model = model or (named if isinstance(named, str) else "")
    if str(record.get("type")).startswith(_STREAM_EVENTS):
        raise Unreadable("a piece of a stream")
    if type(record.get("max_tokens")) is int:
        max_tokens = record["max_tokens"]
    if response := _as_response(record):
        api, whole = response
        return [e for turn in CODECS[api].turns(whole, max_tokens) for e in _of_turn(turn, model)]
    entry = _as_entry(record, model)
    # Beside a response, `text` is the prompt.
    is_prompt = entry is not None and entry.tool is None and record.get("response")
    if entry is not None and not is_prompt:
        return [entry]
    inner = _wrapped(record)
    if inner is not None and depth < MOST_WRAPPERS:
        return _entries(inner, model, max_tokens, depth + 1)
    if record.get("error"):
        raise Unreadable("a provider's error")
    raise Unreadable("not a response, a call or text")


def _wrapped(record: Json) -> Json | str | None:
    for key in WRAPPER_KEYS:
        inner = record.get(key)
        if isinstance(inner, dict) or (key == "response" and isinstance(inner, str)):
            return inner
    return None


def _as_response(record: Json) -> tuple[str, Json] | None:
    match record:
        case {"choices": [{"delta": _}, *_]} | {"message": dict(), "done": False}:
            raise Unreadable("a piece of a stream")
        case {"choices": [{"text": str(text)} as choice, *_]}:
            return "openai", {"choices": [{**choice, "message": {"content": text}}]}
        case {"output": list()}:  # A log may keep only the output.
            return "responses", {"status": "completed", **record}
    for name, codec in CODECS.items():
        if codec.is_response(record):
            return name, record
    return _message_as_response(record)


def _message_as_response(record: Json) -> tuple[str, Json] | None:
    """A message has no place for a stop reason, so its turn is taken to have ended normally."""
    match record:
        case {"tool_calls": list(calls), "invalid_tool_calls": list(broken)}:  # LangChain's.
            return _as_response({"tool_calls": calls + broken, "content": record.get("content")})
        case {"tool_calls": list(calls)}:
            message = {**record, "tool_calls": list(map(_nested, calls))}
            return "openai", {"choices": [{"message": message, "finish_reason": "stop"}]}
        case {"toolCalls": [_, *_]} | {"invalid_tool_calls": [_, *_]}:
            raise Unreadable("calls in an unknown shape")
        case {"content": [{"type": "output_text"}, *_]}:
            return "responses", {"status": "completed", "output": [{"type": "message", **record}]}
        case {"content": list(blocks)} if any(map(_is_foreign_call, blocks)):
            raise Unreadable("calls in an unknown shape")
        case {"role": "assistant", "content": str() | None}:
            return "openai", {"choices": [{"message": record, "finish_reason": "stop"}]}
        case {"content": list()} if record.get("role", "assistant") == "assistant":
            return "anthropic", {"stop_reason": "end_turn", **record}
    return None


def _is_foreign_call(block: Any) -> bool:
    kinds = ("tool-call", "tool_call", "toolCall")
    return isinstance(block, dict) and ("toolUse" in block or block.get("type") in kinds)


def _nested(call: Any) -> Any:
    """The call in OpenAI's shape: frameworks log one without the `function` around it."""
    match call:
        case {"name": name, "arguments": raw} | {"name": name, "args": raw}:
            return {"function": {"name": name, "arguments": raw}}
    return call


def _as_entry(record: Json, model: str) -> Entry | None:
    ending = record.get("ending")
    if "ending" in record and ending not in _ENDINGS:
        raise Unreadable("an unknown ending")
    match record:
        case {"tool": str(tool), "arguments": raw} | {"name": str(tool), "arguments": raw}:
            return Entry(model, tool, "" if raw is None else raw, ending or usual_ending(tool))
        case {"tool": str(tool), "raw": raw}:
            return Entry(model, tool, raw, ending or usual_ending(tool))
        case {"text": str(text)} | {"raw": str(text)}:
            return Entry(model, None, text, ending or usual_ending(None))
    return None


def _of_turn(turn: Turn, model: str) -> list[Entry]:
    ending = turn.ending
    if turn.calls:
        sent = (call.sent() for call in turn.calls)
        return [Entry(model, one.name, one.arguments, own_ending(one, ending)) for one in sent]
    if ending == "failed":
        raise Unreadable("a failed or malformed response")
    if ending == "bad_call":  # The server kept the call to itself.
        return [Entry(model, "", "", ending)]
    return [Entry(model, None, turn.text, ending)]
