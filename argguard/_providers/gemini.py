"""Gemini generateContent."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from copy import deepcopy
from enum import Enum
from typing import Any

from argguard._calls.call import Call
from argguard._providers.api import CallResult, Settings, with_key
from argguard._providers.draft import Draft, Json
from argguard._providers.gemini_args import PartialArgs
from argguard._providers.reader import Reader, Usage, tokens
from argguard._providers.tool_rules import GEMINI

TOOL_RULES = GEMINI

_USER_DATA = frozenset({"args", "response", "partMetadata"})


class GeminiReader(Reader):
    def __init__(self, max_tokens: int | None = None) -> None:
        super().__init__(max_tokens)
        self._parts: list[Json | Draft] = []
        self._building: PartialArgs | None = None
        self._continuation: str | None = None

    @property
    def is_resumable(self) -> bool:
        return self.ending == "paused" and bool(self._continuation)

    def next_parameters(self, parameters: Mapping[str, Any]) -> Mapping[str, Any]:
        rest = {key: value for key, value in parameters.items() if key != "continuation_token"}
        return rest | {"continuation_token": self._continuation} if self.is_resumable else rest

    def history(self, calls: Sequence[Call]) -> list[Json]:
        parts = []
        for part in self._parts:
            if isinstance(part, Draft):
                call = calls[part.index]
                body = _address(call, part) | {"args": deepcopy(call.arguments)}
                parts.append(part.wire | {"functionCall": body})
            else:
                parts.append(part)
        return [{"role": "model", "parts": parts}] if parts else []

    def _feed(self, event: Json) -> None:
        event = _wire(event)
        if usage := event.get("usageMetadata"):
            self.usage = Usage(
                tokens(usage, "promptTokenCount", "toolUsePromptTokenCount"),
                tokens(usage, "candidatesTokenCount", "thoughtsTokenCount"),
            )
        if blocked := event.get("promptFeedback", {}).get("blockReason"):
            self.end("refused", blocked)
        candidate: Json = next((c for c in event.get("candidates", ()) if not c.get("index")), {})
        for part in candidate.get("content", {}).get("parts", ()):
            if "functionCall" in part:
                self._call(part.pop("functionCall"), part)
            elif any(value for key, value in part.items() if key != "thought"):
                self._other(part)
        self._continuation = candidate.get("continuationToken", self._continuation)
        self._stop(candidate.get("finishReason"))
        if self.ending == "bad_call":  # Vertex says what was wrong with it.
            self.detail = str(candidate.get("finishMessage", self.detail))

    def _load(self, response: Json) -> None:
        self._feed(response)  # Every event of a stream is a whole response.

    def _other(self, part: Json) -> None:
        if part.get("text"):
            self._begin_block()
        if "text" in part and not part.get("thought"):
            self._say(part["text"])
        else:
            self._count_other(part)
        self._parts.append(part)

    def _call(self, call: Json, beside: Json) -> None:
        repeats_name = self._building and call.get("name") == self.drafts[-1].name
        if call.get("name") and not (repeats_name and "partialArgs" in call):
            self._begin_block()
            self._parts.append(self._open(call.get("id"), call["name"], {}))
            self._extend(self.drafts[-1], call.get("args", {}))
            self._building = None
            if call.get("willContinue") or "partialArgs" in call:
                self._building = PartialArgs(call.get("args"))
        elif self._building is None:
            if call:
                raise ValueError("arguments without a call")
            return
        self.drafts[-1].wire |= beside
        if self._building:
            self._build(self.drafts[-1], self._building, call)

    def _build(self, draft: Draft, building: PartialArgs, call: Json) -> None:
        draft.unfinished = True
        for piece in call.get("partialArgs", ()):
            self._count(piece.get("stringValue") or piece)
            building.add(piece)
        if not call.get("willContinue"):
            draft.data, draft.unfinished = building.finish(), building.is_open
            self._building = None


def _wire(value: Any) -> Any:
    """The SDK's spelling of a payload as the API's: camel case, no None, bytes as base64."""
    if isinstance(value, dict):
        named = ((_camel(key), item) for key, item in value.items() if item is not None)
        return {key: item if key in _USER_DATA else _wire(item) for key, item in named}
    if isinstance(value, list):
        return [_wire(item) for item in value]
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return value.value if isinstance(value, Enum) else value


def _camel(key: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), key) if "_" in key else key


def _address(call: Call, draft: Draft) -> Json:
    """An id goes back only where the server gave one; otherwise order is the link."""
    return {"id": call.id, "name": call.name} if draft.id else {"name": call.name}


reader = GeminiReader


def request(settings: Settings, messages: Sequence[Any]) -> Json:
    config = {**settings.extra, "automatic_function_calling": {"disable": True}}
    if settings.instructions:
        own = config.get("system_instruction") or []
        own = own if isinstance(own, list) else [own]
        config["system_instruction"] = [*own, settings.instructions]
    if answer := settings.answer_format:
        config = with_key(config, "response_json_schema", answer.schema)
        config["response_mime_type"] = "application/json"
    if settings.forced_tool:
        calling = {"mode": "ANY", "allowed_function_names": [settings.forced_tool]}
        config = with_key(config, "tool_config", {"function_calling_config": calling})
    if settings.tools:
        declared = [
            {
                "name": tool.name,
                "description": tool.description,
                "parameters_json_schema": TOOL_RULES.parameters(tool),
            }
            for tool in settings.tools
        ]
        config["tools"] = [{"function_declarations": declared}, *config.get("tools", ())]
    return {"model": settings.model, "contents": list(messages), "config": config}


def user(text: str) -> Json:
    return {"role": "user", "parts": [{"text": text}]}


def results(answers: Sequence[CallResult], turn: Reader) -> list[Json]:
    parts = []
    for answer, draft in zip(answers, turn.drafts, strict=True):
        # Gemini takes a "$ref" key for the name of an attached file, and refuses the request.
        body = answer.text if '"$ref":' in answer.text else answer.body
        response = {"output" if answer.ok else "error": body}
        parts.append({"functionResponse": _address(answer.call, draft) | {"response": response}})
    return [{"role": "user", "parts": parts}]
