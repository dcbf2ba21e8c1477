"""Replies in the shape of OpenAI Chat Completions."""

from collections.abc import Iterator

from argguard.testing._scripted.reply import FAILURE, Json, NumberedReply


def error(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def response(turn: NumberedReply) -> Json:
    message: Json = {"role": "assistant", "content": turn.reply.text or None}
    if turn.reply.reasoning:
        message["reasoning_content"] = turn.reply.reasoning
    if turn.calls:
        message["tool_calls"] = [_call(turn, i, call.text) for i, call in enumerate(turn.calls)]
    choice = {"index": 0, "message": message, "finish_reason": _reason(turn)}
    return _envelope(turn, "chat.completion", choices=[choice], usage=_usage(turn))


def stream(turn: NumberedReply, request: Json) -> Iterator[Json | str]:
    def chunk(reason: str | None = None, **delta: object) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return _envelope(turn, "chat.completion.chunk", choices=[choice])

    yield chunk(role="assistant", content=None)
    yield from (chunk(reasoning_content=piece) for piece in turn.pieces(turn.reply.reasoning))
    yield from (chunk(content=piece) for piece in turn.pieces(turn.reply.text))
    for index, call in enumerate(turn.calls):
        yield chunk(tool_calls=[{"index": index, **_call(turn, index, "")}])
        for piece in turn.pieces(call.text):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    if turn.reply.ending == "failed":
        yield error(500, FAILURE)
    if turn.breaks_off:
        return
    yield chunk(_reason(turn))
    if (request.get("stream_options") or {}).get("include_usage"):
        yield _envelope(turn, "chat.completion.chunk", choices=[], usage=_usage(turn))
    yield "[DONE]"


def _call(turn: NumberedReply, index: int, text: str) -> Json:
    call = turn.calls[index]
    entry: Json = {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": text},
    }
    if turn.reply.reasoning and index == 0:  # Where Gemini's compatible endpoint puts it.
        entry["extra_content"] = {"google": {"thought_signature": turn.signature}}
    return entry


def _envelope(turn: NumberedReply, kind: str, **fields: object) -> Json:
    head = {"id": f"chatcmpl-{turn.number}", "object": kind, "created": 1, "model": turn.model}
    return head | fields


def _reason(turn: NumberedReply) -> str:
    normal = "tool_calls" if turn.calls else "stop"
    return {"cut_off": "length", "refused": "content_filter"}.get(turn.reply.ending, normal)


def _usage(turn: NumberedReply) -> Json:
    read, written = turn.reply.usage
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
