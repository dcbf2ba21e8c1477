"""Replies in the shape of Gemini generateContent."""

from base64 import b64encode
from collections.abc import Iterator

from argguard.testing._scripted.reply import FAILURE, Json, NumberedReply


def error(status: int, message: str) -> Json:
    name = "INTERNAL" if status >= 500 else "INVALID_ARGUMENT"
    return {"error": {"code": status, "message": message, "status": name}}


def response(turn: NumberedReply) -> Json:
    return _chunk(turn, _parts(turn, streamed=False), last=True)


def stream(turn: NumberedReply, request: Json) -> Iterator[Json]:
    yield from (_chunk(turn, [part], last=False) for part in _parts(turn, streamed=True))
    if turn.reply.ending == "failed":
        yield error(500, FAILURE)
    if not turn.breaks_off:
        yield _chunk(turn, [{"text": ""}], last=True)


def _parts(turn: NumberedReply, *, streamed: bool) -> list[Json]:
    def split(text: str) -> list[str]:
        if streamed:
            return turn.pieces(text)
        return [text] if text else []

    thoughts: list[Json] = [{"text": text, "thought": True} for text in split(turn.reply.reasoning)]
    texts: list[Json] = [{"text": text} for text in split(turn.reply.text)]
    calls: list[Json] = []
    if not _malformed(turn):
        for call in turn.calls:
            body = {"name": call.name, "args": turn.decoded(call)}
            calls.append({"functionCall": body | ({"id": call.id} if call.id else {})})
    if thoughts:
        signed = calls[0] if calls else (thoughts + texts)[-1]
        signed["thoughtSignature"] = b64encode(turn.signature.encode()).decode()
    return thoughts + texts + calls


def _malformed(turn: NumberedReply) -> bool:
    """Gemini parses arguments itself, and sends no call where it cannot."""
    return any(turn.decoded(call) is None for call in turn.calls)


def _chunk(turn: NumberedReply, parts: list[Json], *, last: bool) -> Json:
    candidate: Json = {"index": 0, "content": {"role": "model", "parts": parts}}
    chunk: Json = {
        "candidates": [candidate],
        "modelVersion": turn.model,
        "responseId": f"response-{turn.number}",
    }
    if last:
        normal = "MALFORMED_FUNCTION_CALL" if _malformed(turn) else "STOP"
        reasons = {"cut_off": "MAX_TOKENS", "refused": "SAFETY"}
        candidate["finishReason"] = reasons.get(turn.reply.ending, normal)
        read, written = turn.reply.usage
        chunk["usageMetadata"] = {
            "promptTokenCount": read,
            "candidatesTokenCount": written,
            "totalTokenCount": read + written,
        }
    return chunk
