"""Replies in the shape of Anthropic Messages."""

from collections.abc import Iterator

from argguard.testing._scripted.reply import FAILURE, Json, NumberedReply


def error(status: int, message: str) -> Json:
    kind = "api_error" if status >= 500 else "invalid_request_error"
    return {"type": "error", "error": {"type": kind, "message": message}}


def response(turn: NumberedReply) -> Json:
    reply = turn.reply
    content: list[Json] = []
    if reply.reasoning:
        content.append(
            {"type": "thinking", "thinking": reply.reasoning, "signature": turn.signature}
        )
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for call in turn.calls:
        data = turn.decoded(call)
        given = call.text if data is None else data  # As a gateway passes on what it cannot parse.
        content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": given})
    return _message(turn, content, _reason(turn), reply.usage[1])


def stream(turn: NumberedReply, request: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": _message(turn, [], None, 1)}
    yield {"type": "ping"}
    blocks = list(_blocks(turn))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        if not (turn.breaks_off and index == len(blocks) - 1):
            yield {"type": "content_block_stop", "index": index}
    if turn.reply.ending == "failed":
        yield error(500, FAILURE)
    if turn.breaks_off:
        return
    delta = {"stop_reason": _reason(turn), "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": turn.reply.usage[1]}}
    yield {"type": "message_stop"}


def _blocks(turn: NumberedReply) -> Iterator[tuple[Json, list[Json]]]:
    def deltas(kind: str, key: str, text: str) -> list[Json]:
        return [{"type": kind, key: piece} for piece in turn.pieces(text)]

    if thinking := deltas("thinking_delta", "thinking", turn.reply.reasoning):
        thinking.append({"type": "signature_delta", "signature": turn.signature})
        yield {"type": "thinking", "thinking": "", "signature": ""}, thinking
    if text := deltas("text_delta", "text", turn.reply.text):
        yield {"type": "text", "text": ""}, text
    for call in turn.calls:
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        yield block, deltas("input_json_delta", "partial_json", call.text)


def _message(turn: NumberedReply, content: list[Json], reason: str | None, written: int) -> Json:
    return {
        "id": f"msg_{turn.number}",
        "type": "message",
        "role": "assistant",
        "model": turn.model,
        "content": content,
        "stop_reason": reason,
        "stop_sequence": None,
        "usage": {"input_tokens": turn.reply.usage[0], "output_tokens": written},
    }


def _reason(turn: NumberedReply) -> str:
    normal = "tool_use" if turn.calls else "end_turn"
    return {"cut_off": "max_tokens", "refused": "refusal"}.get(turn.reply.ending, normal)
