"""Replies in the shape of Ollama's own API."""

from collections.abc import Iterator

from argguard.testing._scripted.reply import FAILURE, Json, NumberedReply


def error(status: int, message: str) -> Json:
    return {"error": message}


def parser_fault(turn: NumberedReply) -> str | None:
    """Ollama parses arguments itself, and fails the whole reply where it cannot."""
    for call in turn.calls:
        if turn.decoded(call) is None:
            return f"error parsing tool call: raw='{call.text}', err=invalid character"
    return None


def response(turn: NumberedReply) -> Json:
    message: Json = {"content": turn.reply.text}
    if turn.reply.reasoning:
        message["thinking"] = turn.reply.reasoning
    if turn.calls:
        message["tool_calls"] = _calls(turn)
    return _line(turn, **message) | _ending(turn)


def stream(turn: NumberedReply, request: Json) -> Iterator[Json]:
    yield from (_line(turn, thinking=piece) for piece in turn.pieces(turn.reply.reasoning))
    yield from (_line(turn, content=piece) for piece in turn.pieces(turn.reply.text))
    if fault := parser_fault(turn):
        yield error(500, fault)
        return
    yield from (_line(turn, tool_calls=[call]) for call in _calls(turn))
    if turn.reply.ending == "failed":
        yield error(500, FAILURE)
    if not turn.breaks_off:
        yield _line(turn) | _ending(turn)


def _calls(turn: NumberedReply) -> list[Json]:
    calls = []
    for index, call in enumerate(turn.calls):
        entry: Json = {"id": call.id} if call.id else {}
        entry["function"] = {"index": index, "name": call.name, "arguments": turn.decoded(call)}
        calls.append(entry)
    return calls


def _line(turn: NumberedReply, **message: object) -> Json:
    return {
        "model": turn.model,
        "created_at": "2026-01-01T00:00:00Z",
        "message": {"role": "assistant", "content": "", **message},
        "done": False,
    }


def _ending(turn: NumberedReply) -> Json:
    # The reason is "stop" even with calls. The API has none for a refusal, so OpenAI's stands in.
    reason = {"cut_off": "length", "refused": "content_filter"}.get(turn.reply.ending, "stop")
    read, written = turn.reply.usage
    return {"done": True, "done_reason": reason, "prompt_eval_count": read, "eval_count": written}
