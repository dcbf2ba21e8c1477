"""Getting the model's own text back out of LangChain, which completes cut-off calls."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.tracers.context import register_configure_hook

from argguard._providers.draft import Draft, Json, joined
from argguard._providers.reader import Ending
from argguard._providers.verdict import is_cancelled, verdict
from argguard.adapters._policy import draft_of

_CALL_BLOCKS = ("function_call", "tool_use", "tool_call", "invalid_tool_call", "tool_call_chunk")
_REASON_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "status", "done_reason")
_ENDINGS: dict[str, Ending] = {
    "length": "cut_off",
    "max_tokens": "cut_off",
    "incomplete": "cut_off",
    "context_exceeded": "cut_off",
    "server_timeout": "cut_off",
    "refusal": "refused",
    "content_filter": "refused",
    "schema_enforcement_failed": "bad_call",
    "error": "failed",
    "failed": "failed",
    "abort": "failed",
}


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


# A hook, rather than a callback on the model: other middleware may swap the model.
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


def drafts_in(message: AIMessage, streamed: dict[Any, list[str]]) -> list[Draft]:
    """The calls in the model's order, each with the rawest form of its arguments."""
    blocks = call_blocks(message)
    order = {id: place for place, id in enumerate(streamed or blocks)}
    entries: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    texts = {id: deque(own) for id, own in streamed.items()}
    drafts = []
    for entry in sorted(entries, key=lambda entry: order.get(entry["id"], len(order))):
        id, raw = entry["id"], entry["args"]
        block = blocks.get(id, {})
        if texts.get(id):
            raw = texts[id].popleft()
        elif len(blocks) == len(entries):
            raw = block.get("arguments", raw)
        draft = draft_of(id, entry["name"] or "", raw)
        draft.wire = entry
        draft.unfinished = block.get("status") == "incomplete"
        drafts.append(draft)
    # LangChain lists unparsable calls apart. Then the last is known only by its cut.
    if order or not (message.tool_calls and message.invalid_tool_calls) or _is_cut(drafts[-1]):
        for draft in drafts[:-1]:
            draft.followed = True
    return drafts


def _is_cut(draft: Draft) -> bool:
    return is_cancelled(verdict(draft, "normal", None))


def is_replayed_stream(message: Any) -> bool:
    """Whether a cache gave calls that LangChain may have completed, and no text to check."""
    if not isinstance(message, AIMessage) or not message.tool_calls:
        return False
    usage: Any = message.usage_metadata or {}
    was_whole = not message.response_metadata.keys().isdisjoint(("token_usage", "usage"))
    has_text = any("arguments" in block for block in call_blocks(message).values())
    return usage.get("total_cost") == 0 and not (was_whole or has_text)


def has_ended(message: AIMessage) -> bool:
    return any(message.response_metadata.get(key) for key in _REASON_KEYS)


def ending_of(message: AIMessage) -> Ending:
    reasons = (str(message.response_metadata.get(key)).lower() for key in _REASON_KEYS)
    return next((_ENDINGS[reason] for reason in reasons if reason in _ENDINGS), "normal")
