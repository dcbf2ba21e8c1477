"""What OpenAI's two APIs, Chat Completions and Responses, spell alike."""

from collections.abc import Collection, Mapping
from types import ModuleType
from typing import Any

from argguard._providers.codec import AnswerFormat, Codec, Sdk, Settings, with_key
from argguard._providers.json_data import Json, member, objects
from argguard._providers.rejections import is_temporary
from argguard._providers.schemas.tool_form import adapt_for_openai
from argguard._providers.tool_rules import ToolRules


class OpenAiCodec(Codec):
    tool_rules = ToolRules(provider="OpenAI", adapt=adapt_for_openai)
    strict_subset = "openai"
    own_domains = ("openai.com", "openai.azure.com", "cognitiveservices.azure.com")
    sdk = Sdk("openai", "openai", "OPENAI_API_KEY")

    def is_spoken_by(self, client: Any) -> bool:
        return hasattr(getattr(client, "chat", None), "completions")

    def _new_client(
        self, sdk: ModuleType, key: str, url: str | None, asynchronous: bool, retry: bool
    ) -> Any:
        kind = sdk.AsyncOpenAI if asynchronous else sdk.OpenAI
        return kind(api_key=key, base_url=url, max_retries=sdk.DEFAULT_MAX_RETRIES if retry else 0)

    def tools_for_leaks(self, parameters: Mapping[str, Any]) -> Collection[str] | None:
        if parameters.get("functions"):  # A client of this older form reads no `tool_calls`.
            return ()
        match parameters.get("tool_choice"):
            case "none":
                return ()
            case {"allowed_tools": {"tools": allowed}} | {"tools": allowed}:
                return list(map(_name_in, objects(allowed)))
            case dict(choice) if _name_in(choice):
                return [_name_in(choice)]
        return None

    def error_body(self, status: int, code: str, message: str, beside: Json) -> Json:
        kind = "server_error" if is_temporary(status) else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code, **beside}}


def _name_in(choice: Json) -> str:
    named = member(choice, "function") or member(choice, "custom") or choice
    return str(named.get("name") or "")


def with_tools(body: Json, tools: list[Json], settings: Settings) -> Json:
    if tools:
        body["tools"] = [*tools, *body.get("tools", ())]
        if not settings.parallel:
            body["parallel_tool_calls"] = False
    if settings.stream:
        body["stream"] = True
    return body


def with_forced_tool(body: Json, by_name: Json) -> Json:
    """With one tool, "required" says the same, and llama.cpp and LM Studio take only that."""
    has_other_tools = bool(body.get("tools"))
    return with_key(body, "tool_choice", by_name if has_other_tools else "required")


def strict_format(answer: AnswerFormat) -> Json:
    return {"name": answer.name, "schema": answer.schema, "strict": True}


def answer_format(format: Json) -> AnswerFormat | None:
    """Chat Completions nests the fields under `json_schema`, and Responses does not."""
    if format.get("type") not in ("json_schema", "json_object"):
        return None
    fields = member(format, "json_schema") or format
    name = str(fields.get("name") or "answer")
    return AnswerFormat(name, fields.get("schema"), bool(fields.get("strict")))
