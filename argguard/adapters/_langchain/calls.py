"""Getting the model's own text back out of LangChain, which completes cut-off calls."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.tracers.context import register_configure_hook

from argguard._calls import endings
from argguard._calls.verdict import SentCall, is_cancelled, verdict
from argguard._providers.json_data import Json, joined

_CALL_BLOCKS = ("function_call", "tool_use", "tool_call", "invalid_tool_call", "tool_call_chunk")
_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "status", "done_reason")


class Recorder(BaseCallbackHandler):
    """Keeps the streamed text of the calls in each model run."""

    run_inline = True
    raise_error = True  # Without the text, a cut-off call would look whole.

    def __init__(self) -> None:
        self._chunks = defaultdict[Any, list[AIMessageChunk]](list)
        self._blocks = defaultdict[Any, dict[int, tuple[Any, list[str]]]](dict)
        self._texts: dict[Any, list[str]] = {}

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        """Without this, LangChain would spell out the whole prompt for `on_llm_start`."""

    def on_llm_new_token(self, token: Any, *, run_id: Any, chunk: Any = None, **_: Any) -> None:
        if pieces := getattr(getattr(chunk, "message", None), "tool_call_chunks", None):
            self._chunks[run_id].append(
                AIMessageChunk.model_construct(content="", tool_call_chunks=list(pieces))
            )

    def on_stream_event(self, event: Any, *, run_id: Any, **_: Any) -> None:
        blocks = self._blocks[run_id]
        match event:
            case {"event": "content-block-start", "content": {"type": "tool_call_chunk"} as block}:
                blocks[event["index"]] = block.get("id"), [block.get("args") or ""]
            case {"delta": {"type": "tool-call-delta", "args": args}} if event["index"] in blocks:
                blocks[event["index"]][1].append(args)

    def on_llm_end(self, response: Any, *, run_id: Any, **_: Any) -> None:
        texts = defaultdict[Any, list[str]](list)
        if chunks := self._chunks.pop(run_id, None):
            for call in add_ai_message_chunks(AIMessageChunk(content=""), *chunks).tool_call_chunks:
                texts[call["id"]].append(joined([call["args"] or ""]))
        else:
            for id, pieces in self._blocks.pop(run_id, {}).values():
                texts[id].append(joined(pieces))
        self._texts |= texts

    @property
    def texts(self) -> dict[Any, list[str]]:
        """By call id, in the order of the stream. Some servers give several calls one id."""
        return self._texts


# This is a hook, and not a callback on the model, because other middleware may swap the model.
_recorder: ContextVar[Recorder | None] = ContextVar("argguard_recorder", default=None)
register_configure_hook(_recorder, inheritable=False)


@contextmanager
def recording() -> Iterator[Recorder]:
    token = _recorder.set(recorder := Recorder())
    try:
        yield recorder
    finally:
        _recorder.reset(token)


def call_blocks(message: AIMessage) -> dict[Any, Json]:
    """The content blocks that repeat a call, by its id. They are what some APIs are sent back."""
    blocks = (block for block in message.content if isinstance(block, dict))
    return {block_id(block): block for block in blocks if block.get("type") in _CALL_BLOCKS}


def block_id(block: Json) -> Any:
    return block.get("call_id") or block.get("id")


def calls_in(message: AIMessage, streamed: dict[Any, list[str]]) -> list[tuple[Json, SentCall]]:
    """LangChain's entry for each call, in the model's order, and the call in its rawest form."""
    blocks = call_blocks(message)
    order = {id: place for place, id in enumerate(streamed or blocks)}
    entries: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    texts = {id: deque(own) for id, own in streamed.items()}
    entries.sort(key=lambda entry: order.get(entry["id"], len(order)))
    calls = []
    for entry in entries:
        id, raw = entry["id"], entry["args"]
        block = blocks.get(id, {})
        if texts.get(id):
            raw = texts[id].popleft()
        elif len(blocks) == len(entries):  # No two calls share an id, so this is its block.
            raw = block.get("arguments", raw)
        is_unfinished = block.get("status") == "incomplete"
        calls.append(SentCall(id, entry["name"] or "", raw, is_unfinished=is_unfinished))
    # LangChain lists unparsable calls apart, which loses the order. A cut-off call must be last.
    has_both_kinds = bool(message.tool_calls and message.invalid_tool_calls)
    is_order_known = bool(order) or not has_both_kinds or _is_cut(calls[-1])
    if is_order_known:
        calls[:-1] = [replace(sent, is_followed=True) for sent in calls[:-1]]
    return list(zip(entries, calls, strict=True))


def _is_cut(sent: SentCall) -> bool:
    return is_cancelled(verdict(sent, "normal", None))


def is_replayed_stream(message: Any) -> bool:
    """Whether a cache gave calls that LangChain may have completed, and no text to check."""
    if not isinstance(message, AIMessage) or not message.tool_calls:
        return False
    usage: Any = message.usage_metadata or {}
    was_whole = not message.response_metadata.keys().isdisjoint(("token_usage", "usage"))
    has_text = any("arguments" in block for block in call_blocks(message).values())
    is_from_cache = usage.get("total_cost") == 0  # This is the only mark that a cache leaves.
    return is_from_cache and not (was_whole or has_text)


def ending_of(message: AIMessage) -> endings.Ending:
    metadata = message.response_metadata
    reasons = [metadata[key] for key in _REASON_KEYS if metadata.get(key)]
    own = str(metadata.get("normalized_finish_reason") or "")
    # LangChain's "other" only says that its own, shorter list lacks the provider's reason.
    return endings.ending_of(*reasons, own.replace("other", "") if reasons else own)
