"""Replies in the shape of OpenAI Responses."""

from collections.abc import Iterator

from argguard.testing._scripted.openai import error as error
from argguard.testing._scripted.reply import FAILURE, Json, NumberedReply

_INCOMPLETE = {"cut_off": "max_output_tokens", "refused": "content_filter"}


def response(turn: NumberedReply) -> Json:
    read, written = turn.reply.usage
    reason = _INCOMPLETE.get(turn.reply.ending)
    return _envelope(turn) | {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "output": _items(turn),
        "usage": {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        },
    }


def stream(turn: NumberedReply, request: Json) -> Iterator[Json]:
    for number, event in enumerate(_events(turn)):
        yield event | {"type": "response." + event["type"], "sequence_number": number}


def _events(turn: NumberedReply) -> Iterator[Json]:
    yield {"type": "created", "response": _envelope(turn)}
    yield {"type": "in_progress", "response": _envelope(turn)}
    items = _items(turn)
    for index, item in enumerate(items):
        opened, deltas, closing = _STREAMERS[item["type"]](turn, item)
        place = {"output_index": index, "item_id": item["id"]}
        yield {"type": "output_item.added", "output_index": index, "item": item | opened}
        yield from (event | place for event in deltas)
        if not (turn.breaks_off and item is items[-1]):
            yield from (event | place for event in closing)
            yield {"type": "output_item.done", "output_index": index, "item": item}
    if turn.reply.ending == "failed":
        failed = {"status": "failed", "error": {"code": "server_error", "message": FAILURE}}
        yield {"type": "failed", "response": _envelope(turn) | failed}
    elif not turn.breaks_off:
        final = response(turn)
        yield {"type": final["status"], "response": final}


# Each gives the fields that differ when the item opens, its deltas, and its closing events.
_Streamed = tuple[Json, list[Json], list[Json]]


def _reasoning(turn: NumberedReply, item: Json) -> _Streamed:
    part, at = item["summary"][0], {"summary_index": 0}
    deltas = [{"type": "reasoning_summary_part.added", "part": part | {"text": ""}, **at}]
    for piece in turn.pieces(part["text"]):
        deltas.append({"type": "reasoning_summary_text.delta", "delta": piece, **at})
    closing = [
        {"type": "reasoning_summary_text.done", "text": part["text"], **at},
        {"type": "reasoning_summary_part.done", "part": part, **at},
    ]
    return {"summary": [], "encrypted_content": None}, deltas, closing


def _message(turn: NumberedReply, item: Json) -> _Streamed:
    part, at = item["content"][0], {"content_index": 0}
    deltas = [{"type": "content_part.added", "part": part | {"text": ""}, **at}]
    for piece in turn.pieces(part["text"]):
        deltas.append({"type": "output_text.delta", "delta": piece, "logprobs": [], **at})
    closing = [
        {"type": "output_text.done", "text": part["text"], "logprobs": [], **at},
        {"type": "content_part.done", "part": part, **at},
    ]
    return {"content": [], "status": "in_progress"}, deltas, closing


def _call(turn: NumberedReply, item: Json) -> _Streamed:
    text, kind = item["arguments"], "function_call_arguments"
    deltas = [{"type": f"{kind}.delta", "delta": piece} for piece in turn.pieces(text)]
    closing = [{"type": f"{kind}.done", "arguments": text}]
    return {"arguments": "", "status": "in_progress"}, deltas, closing


_STREAMERS = {"reasoning": _reasoning, "message": _message, "function_call": _call}


def _items(turn: NumberedReply) -> list[Json]:
    reply = turn.reply
    items: list[Json] = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        head = {"type": "reasoning", "id": f"rs_{turn.number}"}
        items.append({**head, "summary": summary, "encrypted_content": turn.signature})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        head = {"type": "message", "id": f"msg_{turn.number}", "status": "completed"}
        items.append({**head, "role": "assistant", "content": content})
    for index, call in enumerate(turn.calls):
        head = {"type": "function_call", "id": f"fc_{turn.number}_{index}", "status": "completed"}
        items.append({**head, "call_id": call.id, "name": call.name, "arguments": call.text})
    if items and reply.ending != "normal":
        items[-1]["status"] = "incomplete"
    return items


def _envelope(turn: NumberedReply) -> Json:
    return {
        "id": f"resp_{turn.number}",
        "object": "response",
        "created_at": 1,
        "model": turn.model,
        "status": "in_progress",
        "output": [],
        "error": None,
        "incomplete_details": None,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
