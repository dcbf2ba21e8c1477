"""Anthropic Messages."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from argguard._calls.call import Call
from argguard._providers.api import CallResult, Settings, paragraphs, with_key
from argguard._providers.draft import Draft, Json, joined, strict_object
from argguard._providers.reader import Reader, Usage, string, tokens
from argguard._providers.tool_rules import ANTHROPIC

TOOL_RULES = ANTHROPIC

_DEFAULT_MAX_TOKENS = 8192  # The API has no default.
_INPUT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class _Block:
    def __init__(self, start: Json, texts_before: int) -> None:
        self.start = start
        self.texts_before = texts_before  # How many pieces of the turn's text came before it.
        self.draft: Draft | None = None
        self.is_incomplete = False  # The server leaves it out of the message.
        self.deltas: dict[str, list[str]] = {}
        self.citations: list[Json] = []

    def whole(self) -> Json:
        block = dict(self.start)
        for key, pieces in self.deltas.items():
            if key == "partial_json":  # A tool that the server runs itself.
                block["input"] = strict_object(joined(pieces)) or {}
            else:
                block[key] = joined(pieces, "replace")
        if self.citations:
            block["citations"] = self.citations
        return block


class MessagesReader(Reader):
    def __init__(self, max_tokens: int | None = None) -> None:
        super().__init__(max_tokens)
        self._blocks: list[_Block] = []
        self._by_index: dict[Any, _Block] = {}
        self._counts: Json = {}
        self._container = ""

    def next_parameters(self, parameters: Mapping[str, Any]) -> Mapping[str, Any]:
        """Code that waits for a tool's result goes on only in the container that it ran in."""
        if not self._container:
            return parameters
        own = parameters.get("container")
        container = {**own, "id": self._container} if isinstance(own, Mapping) else self._container
        return {**parameters, "container": container}

    def history(self, calls: Sequence[Call]) -> list[Json]:
        content = []
        for entry in self._blocks:
            block = entry.whole()
            if entry.draft:
                call = calls[entry.draft.index]
                block |= {"id": call.id, "name": call.name, "input": deepcopy(call.arguments)}
            if entry.draft or (self._is_accepted(block) and not entry.is_incomplete):
                content.append(block)
        return [{"role": "assistant", "content": content}] if content else []

    def _is_accepted(self, block: Json) -> bool:
        """The API refuses blank text, and thinking that was cut off before its signature."""
        if block.get("type") == "text":
            return bool(block.get("text", "").strip())
        unsigned = block.get("type") == "thinking" and not block.get("signature")
        return not (unsigned and self.ending == "cut_off")

    def _feed(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._grow(self._by_index[event.get("index")], event["delta"])
            case "content_block_start":
                self._by_index[event.get("index")] = self._start(event["content_block"])
            case "content_block_stop" if event.get("incomplete"):
                block = self._by_index[event.get("index")]
                block.is_incomplete = True
                if block.draft:
                    block.draft.unfinished = True
            case "message_start" if self.drafts:
                self.end("failed", "a second message began")
            case "message_start":
                self._load(event["message"])
            case "message_delta":
                self._finish(event["delta"], event.get("usage"))

    def _load(self, response: Json) -> None:
        for block in response.get("content") or ():
            self._start(block)
        self._finish(response, response.get("usage"))

    def _start(self, start: Json) -> _Block:
        kind = start.get("type")
        if kind != "fallback":  # It marks a change of model, which may have cut the call short.
            self._begin_block()
        elif self._blocks and self._blocks[-1].is_incomplete:
            self._withdraw(self._blocks.pop())
        elif self.drafts and not self.drafts[-1].followed:
            self.drafts[-1].unfinished = True
        block = _Block(start, len(self._texts))
        if kind == "tool_use":
            block.draft = self._open(start.get("id"), start.get("name"), start)
            self._extend(block.draft, start.get("input"))
        elif kind == "text":
            self._grow(block, {"text": string(start.get("text"))})
        else:
            self._count_other(start)
        self._blocks.append(block)
        return block

    def _withdraw(self, block: _Block) -> None:
        """The next model starts this block afresh. Told of a cut-off call, it would call twice."""
        del self._texts[block.texts_before :]
        if block.draft:
            self.notes.append(("withdrawn", "", self.drafts.pop()))

    def _grow(self, block: _Block, delta: Json) -> None:
        if block.draft:
            self._extend(block.draft, string(delta.get("partial_json")))
            return
        if "partial_json" in delta and block.start.get("type") == "text":
            self.end("failed", "arguments arrived for a block of text")
        for key, value in delta.items():
            if key == "type" or value is None:
                continue
            if key == "text":
                self._say(value)
            else:
                self._count(value)
            if key == "citation":
                block.citations.append(value)
            elif isinstance(value, str):
                block.deltas.setdefault(key, []).append(value)

    def _finish(self, message: Json, usage: Json | None) -> None:
        match message:
            case {"container": {"id": str(id)}}:
                self._container = id
        # The counts are cumulative: each overwrites the one before.
        self._counts |= {key: count for key, count in (usage or {}).items() if count is not None}
        # The totals leave out a compaction, an advisor, and a model that another took over from.
        counts, rounds = self._counts, self._counts.get("iterations") or ()
        read, written = (
            max(tokens(counts, *keys), sum(tokens(one, *keys) for one in rounds))
            for keys in (_INPUT_KEYS, ("output_tokens",))
        )
        self.usage = Usage(read, written)
        self._beside_the_limit = written - tokens(counts, "output_tokens")
        self._stop(message.get("stop_reason"))


reader = MessagesReader


def request(settings: Settings, messages: Sequence[Any]) -> Json:
    body = {"model": settings.model, "max_tokens": _DEFAULT_MAX_TOKENS, **settings.extra}
    body["messages"] = list(messages)
    if settings.instructions and isinstance(body.get("system"), list):
        body["system"] = [*body["system"], {"type": "text", "text": settings.instructions}]
    elif settings.instructions:
        body["system"] = paragraphs(body.get("system"), settings.instructions)
    if answer := settings.answer_format:
        format = {"type": "json_schema", "schema": answer.schema}
        body["output_config"] = with_key(body.get("output_config"), "format", format)
    if settings.forced_tool:
        body = with_key(body, "tool_choice", {"type": "tool", "name": settings.forced_tool})
    if settings.tools:
        tools = [
            {"name": t.name, "description": t.description, "input_schema": TOOL_RULES.parameters(t)}
            for t in settings.tools
        ]
        body["tools"] = [*tools, *body.get("tools", ())]
        choice = body.get("tool_choice", {"type": "auto"})
        if not settings.parallel and choice.get("type") != "none":
            body["tool_choice"] = {**choice, "disable_parallel_tool_use": True}
    if settings.stream:
        body["stream"] = True
    return body


def user(text: str) -> Json:
    return {"role": "user", "content": text}


def results(answers: Sequence[CallResult], turn: Reader) -> list[Json]:
    content = [
        {"type": "tool_result", "tool_use_id": answer.call.id, "content": answer.text}
        | ({} if answer.ok else {"is_error": True})
        for answer in answers
    ]
    return [{"role": "user", "content": content}]
