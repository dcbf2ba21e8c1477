"""What one line of a log says that a model wrote."""

import json
from math import isfinite
from typing import Any, NamedTuple, get_args

from argguard._calls.call import Call
from argguard._calls.declarations import HasDeclarations
from argguard._calls.endings import Ending
from argguard._calls.verdict import SentCall, own_ending, verdict, verdicts_on_text
from argguard._pipeline.values import descendants
from argguard._providers.draft import Json, strict_object
from argguard._providers.registry import APIS
from argguard.testing._audit.batches import MAX_LINE_BYTES

# Where batch APIs, `probe` and people's own logging put a response.
_WRAPPERS = ("response", "body", "result", "message")
_STREAM_EVENTS = (
    *("message_start", "message_delta", "message_stop", "content_block_", "response.created"),
    *("response.in_progress", "response.output_", "response.content_", "response.function_call_"),
)
_ENDINGS = get_args(Ending)


class Unreadable(Exception):
    """A line of a log cannot be read. The message says why, and never quotes the line."""


class Entry(NamedTuple):
    """The arguments of one call or, without a `tool`, text that may hold calls.

    `ending` is the call's own, so that an exported line is judged alike without its turn.
    """

    model: str
    tool: str | None
    raw: Any
    ending: Ending

    def calls(self, tools: HasDeclarations) -> list[Call]:
        if self.tool is None:
            return verdicts_on_text(self.raw, self.ending, tools)
        return [verdict(SentCall("logged", self.tool, self.raw), self.ending, tools._declarations)]

    def as_line(self) -> Json:
        raw = self.raw
        if any(type(value) is float and not isfinite(value) for _, value in descendants(raw)):
            raw = json.dumps(raw)  # NaN can stand in a line of JSON only as text.
        written = {"text": raw} if self.tool is None else {"tool": self.tool, "arguments": raw}
        ending = {} if self.ending == _usual_ending(self.tool) else {"ending": self.ending}
        return {"model": self.model, **written, **ending}


def _usual_ending(tool: str | None) -> Ending:
    """For a line that holds a call or text alone, and so has left out how its turn ended."""
    return "vouched" if tool is None else "normal"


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
        inner = strict_object(record) if depth else None
        if inner and inner.keys() & {"choices", "candidates", "output", "content"}:
            return _entries(inner, model, max_tokens, depth + 1)
        return [Entry(model, None, record, _usual_ending(None))]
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
        return [e for one in _each_choice(whole) for e in _of_response(api, one, model, max_tokens)]
    # Beside a response, `text` is the prompt.
    if (entry := _as_entry(record, model)) and not (entry.tool is None and record.get("response")):
        return [entry]
    for key in _WRAPPERS if depth < 3 else ():
        if isinstance(inner := record.get(key), dict) or (
            key == "response" and isinstance(inner, str)
        ):
            return _entries(inner, model, max_tokens, depth + 1)
    raise Unreadable(
        "a provider's error" if record.get("error") else "not a response, a call or text"
    )


def _as_response(record: Json) -> tuple[str, Json] | None:
    match record:
        case {"choices": [{"delta": _}, *_]}:
            raise Unreadable("a piece of a stream")
        case {"choices": [{"text": str(text)} as choice, *_]}:
            return "openai", {"choices": [{**choice, "message": {"content": text}}]}
        case {"choices": list()}:
            return "openai", record
        case {"candidates": list()} | {"promptFeedback": dict()}:
            return "gemini", record
        case {"output": list()}:
            return "responses", {"status": "completed", **record}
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


def _each_choice(response: Json) -> list[Json]:
    """A reader takes only the first choice or candidate, so each gets a response of its own."""
    for key in ("choices", "candidates"):
        if isinstance(choices := response.get(key), list) and choices:
            firsts = (c | {"index": 0} if isinstance(c, dict) else c for c in choices)
            usage = {} if len(choices) == 1 else {"usage": None, "usageMetadata": None}
            return [response | usage | {key: [choice]} for choice in firsts]
    return [response]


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
            return Entry(model, tool, "" if raw is None else raw, ending or _usual_ending(tool))
        case {"tool": str(tool), "raw": raw}:
            return Entry(model, tool, raw, ending or _usual_ending(tool))
        case {"text": str(text)} | {"raw": str(text)}:
            return Entry(model, None, text, ending or _usual_ending(None))
    return None


def _of_response(api: str, response: Json, model: str, max_tokens: int | None) -> list[Entry]:
    reader = APIS[api].reader(max_tokens)
    reader.load(response)
    ending = reader.ending
    if reader.drafts:
        return [Entry(model, d.name, d.raw, own_ending(d.sent(), ending)) for d in reader.drafts]
    if ending == "failed":
        raise Unreadable("a failed or malformed response")
    if ending == "bad_call":  # The server kept the call to itself.
        return [Entry(model, "", "", ending)]
    return [Entry(model, None, reader.text, ending)]
