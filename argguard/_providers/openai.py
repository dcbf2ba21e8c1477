"""OpenAI Chat Completions, and the servers that imitate it."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from argguard._calls.call import Call
from argguard._calls.declarations import Declaration
from argguard._providers.api import CallResult, Settings, paragraphs, with_key
from argguard._providers.chat_draft import PLACEHOLDER, ChatDraft, says_the_same
from argguard._providers.chat_reasoning import is_reasoning, merged
from argguard._providers.draft import Draft, Json, compact
from argguard._providers.reader import Reader, Usage, string, tokens
from argguard._providers.tool_rules import OPENAI

TOOL_RULES = OPENAI

_MESSAGE_KEYS = frozenset({"role", "content", "tool_calls", "function_call", "annotations"})
_CALL_KEYS = frozenset({"index", "id", "type", "function", "custom"})


class ChatReader(Reader):
    drafts: list[ChatDraft]  # type: ignore[assignment]

    def __init__(self, max_tokens: int | None = None) -> None:
        super().__init__(max_tokens)
        self._by_index: dict[Any, ChatDraft] = {}
        self._by_id: dict[str, ChatDraft] = {}
        self._named_again: ChatDraft | None = None
        self._reasoning: dict[str, list[Any]] = {}  # The values of each key, delta by delta.

    def history(self, calls: Sequence[Call]) -> list[Json]:
        message = {key: merged(key, values) for key, values in self._reasoning.items()}
        content: Any = self.text or (None if calls else "")
        if parts := message.get("content"):  # Mistral's reasoning is a part of the content.
            content = [*parts, {"type": "text", "text": content}] if content else parts
        message |= {"role": "assistant", "content": content}
        if calls:
            message["tool_calls"] = [
                {key: value for key, value in draft.wire.items() if is_reasoning(key)}
                | {"id": call.id, "type": "function", "function": _function(call)}
                for draft, call in zip(self.drafts, calls, strict=True)
            ]
        return [message]

    def _feed(self, event: Json) -> None:
        choice = self._choice(event)
        for entry in self._entries(choice.get("delta") or {}):
            id, name, arguments = _fields(entry)
            if id or name or arguments or self.drafts:
                self._add(self._route(entry.get("index"), id, name, arguments), entry, arguments)
        self._finish(choice)

    def _load(self, response: Json) -> None:
        choice = self._choice(response)
        for entry in self._entries(choice.get("message") or {}):
            id, name, arguments = _fields(entry)
            self._add(self._new(None, id, name), entry, arguments)
        self._finish(choice)

    def _choice(self, payload: Json) -> Json:
        if usage := payload.get("usage"):
            read, written = tokens(usage, "prompt_tokens"), tokens(usage, "completion_tokens")
            # xAI and Gemini count reasoning only in the total.
            self._beside_the_limit = max(0, tokens(usage, "total_tokens") - read - written)
            self.usage = Usage(read, written + self._beside_the_limit)
        for choice in payload.get("choices") or ():
            if not choice.get("index"):
                return choice  # type: ignore[no-any-return]
        return {}

    def _finish(self, choice: Json) -> None:
        if error := choice.get("error"):
            self._fail(error)
        if reason := choice.get("finish_reason"):
            self._stop(reason)
            for first, second in pairwise(self.drafts):  # A header that was sent twice is no call.
                is_blank = not first.fragments and first.data is None
                first.unfinished |= is_blank and first.name == second.name and bool(second.raw)

    def _entries(self, message: Json) -> list[Json]:
        """Take a message's text and reasoning, and return its calls."""
        content = message.get("content")
        parts = content if isinstance(content, list) else [{"text": content}]
        for part in parts:
            if not is_reasoning(part.get("type")):
                self._say(part.get("text"))
        if thoughts := [part for part in parts if is_reasoning(part.get("type"))]:
            self._count(thoughts)
            self._reasoning.setdefault("content", []).append(thoughts)
        if message.get("refusal"):
            self.end("refused", "refusal")
        for key, value in message.items():
            if key not in _MESSAGE_KEYS and value is not None:
                self._count_other(value)
                if is_reasoning(key):
                    self._reasoning.setdefault(key, []).append(value)
        return call_entries(message)

    def _route(self, index: Any, id: str, name: str, arguments: Any) -> ChatDraft:
        """Find the call that a delta belongs to. Neither index nor id can be trusted alone."""
        draft = self._by_index.get(index)
        if not self.drafts or (draft is None and index is not None and name):
            return self._new(index, id, name)
        if draft is None or (id and id != draft.id):
            draft = self._by_id.get(id) or draft or self.drafts[-1]
        if name and draft.name and self._opens_another(draft, id, name, arguments):
            return self._new(index, id, name)
        if self._named_again is draft and not name and _opens_object(arguments):
            return self._new(index, id, draft.name)
        if name and name != draft.name:
            self._count(name)
            draft.name = name if name.startswith(draft.name) else draft.name + name
        draft.id = draft.id or id
        return draft

    def _opens_another(self, draft: ChatDraft, id: str, name: str, arguments: Any) -> bool:
        """Whether a named delta starts a new call, rather than repeat or extend the name."""
        if id and draft.id and id != draft.id:
            return True
        if not draft.fragments and draft.data is None:
            return False
        if name != draft.name:
            return True
        if draft.id and draft.fragments == [PLACEHOLDER]:
            return False
        if arguments in (None, ""):
            # A repeated name or a new call: only arguments that follow can tell.
            self._named_again = draft if draft.seems_over() else None
            return False
        if not (_opens_object(arguments) and draft.seems_over()):
            return False
        text = arguments if isinstance(arguments, str) else compact(arguments)
        return not (draft.id and (not id or says_the_same(draft.text, text)))

    def _new(self, index: Any, id: str, name: str) -> ChatDraft:
        if self.drafts and self.drafts[-1].fragments != [PLACEHOLDER]:
            self._begin_block()
        draft = self._open(id, name, {}, ChatDraft)
        assert isinstance(draft, ChatDraft)
        if index is not None:
            self._by_index[index] = draft
        if id:
            self._by_id[id] = draft
        return draft

    def _add(self, draft: Draft, entry: Json, arguments: Any) -> None:
        for key in entry.keys() - _CALL_KEYS:
            if entry[key] is not None:
                self._count(entry[key])
                draft.wire[key] = entry[key]
        if draft.fragments and isinstance(arguments, dict):
            arguments = compact(arguments)
        elif draft.data and arguments not in (None, ""):  # A second object must not hide the first.
            draft.fragments, draft.data = [compact(draft.data)], None
            arguments = arguments if isinstance(arguments, str) else compact(arguments)
        if draft.index and arguments and arguments != PLACEHOLDER:
            self._follow(self.drafts[draft.index - 1])
        self._extend(draft, arguments)


def call_entries(message: Json) -> list[Json]:
    """The calls in a message or delta. Some servers put an empty `function_call` on every one."""
    legacy = message.get("function_call") or {}
    is_call = legacy.get("name") or legacy.get("arguments")
    return message.get("tool_calls") or ([{"function": legacy}] if is_call else [])


def _fields(entry: Json) -> tuple[str, str, Any]:
    function = entry.get("function") or entry.get("custom") or {}
    arguments = function.get("arguments", function.get("input"))
    return str(entry.get("id") or ""), string(function.get("name")), arguments


def _opens_object(arguments: Any) -> bool:
    return isinstance(arguments, dict) or string(arguments).lstrip().startswith("{")


def _function(call: Call) -> Json:
    return {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}


reader = ChatReader


def request(settings: Settings, messages: Sequence[Any]) -> Json:
    instructed = _instructed(messages, settings.instructions)
    body: Json = {"model": settings.model, "messages": instructed, **settings.extra}
    tools = [{"type": "function", "function": declared(tool)} for tool in settings.tools]
    if answer := settings.answer_format:
        format = {"type": "json_schema", "json_schema": {**answer._asdict(), "strict": True}}
        body = with_key(body, "response_format", format)
    if settings.forced_tool:
        choice = {"type": "function", "function": {"name": settings.forced_tool}}
        body = with_key(body, "tool_choice", choice)
    if settings.stream:
        body.setdefault("stream_options", {"include_usage": True})
    if body.get("stream_options") is None:  # Mistral refuses the key, even with null.
        body.pop("stream_options", None)
    return with_tools(body, tools, settings)


def declared(tool: Declaration) -> Json:
    parameters = TOOL_RULES.parameters(tool)
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def with_tools(body: Json, tools: list[Json], settings: Settings) -> Json:
    """Add the parameters that Chat Completions and Responses spell alike."""
    if tools:
        body["tools"] = [*tools, *body.get("tools", ())]
        if not settings.parallel:
            body["parallel_tool_calls"] = False
    if settings.stream:
        body["stream"] = True
    return body


def _instructed(messages: Sequence[Any], instructions: str) -> list[Any]:
    if not instructions:
        return list(messages)
    match messages:  # Many chat templates allow only one system message.
        case [{"role": "system", "content": str(own)}, *rest]:
            return [{"role": "system", "content": paragraphs(own, instructions)}, *rest]
    return [{"role": "system", "content": instructions}, *messages]


def user(text: str) -> Json:
    return {"role": "user", "content": text}


def results(answers: Sequence[CallResult], turn: Reader) -> list[Json]:
    return [{"role": "tool", "tool_call_id": a.call.id, "content": a.text} for a in answers]
