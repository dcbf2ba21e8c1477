"""What the loop needs from a provider's API."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from argguard._calls.call import Call
from argguard._calls.declarations import Declaration
from argguard._providers.draft import Json, compact
from argguard._providers.reader import Reader
from argguard._providers.tool_rules import ToolRules


class AnswerFormat(NamedTuple):
    """The provider's structured output. `schema` is in its strict subset."""

    name: str
    schema: Json


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """What every request of a run has in common."""

    model: str
    tools: Sequence[Declaration]
    stream: bool
    parallel: bool
    instructions: str  # Added to the user's own system prompt.
    extra: Mapping[str, Any]
    answer_format: AnswerFormat | None = None
    forced_tool: str | None = None


class CallResult(NamedTuple):
    """The result of one call: `body` is the outcome as JSON data, or as plain text."""

    call: Call
    ok: bool
    body: Json | str

    @property
    def text(self) -> str:
        return self.body if isinstance(self.body, str) else compact(self.body)


class Api(Protocol):
    """What the module of each provider's API must define."""

    TOOL_RULES: ToolRules

    def reader(self, max_tokens: int | None = None) -> Reader: ...

    def request(self, settings: Settings, messages: Sequence[Any]) -> Json:
        """The keyword arguments for the SDK's method."""

    def user(self, text: str) -> Json: ...

    def results(self, answers: Sequence[CallResult], turn: Reader) -> list[Json]: ...


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def with_key(parameters: Mapping[str, Any] | None, key: str, value: Any) -> Json:
    """Add what asks for a typed answer, which the user's own parameters may not contradict."""
    if (parameters or {}).get(key) is not None:
        raise ValueError(
            f"request cannot hold {key!r} in this mode; mode='prompt' leaves it to you"
        )
    return {**(parameters or {}), key: value}
