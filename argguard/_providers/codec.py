"""All that argguard knows of one API. Each file in `codecs/` defines one subclass of Codec."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declaration
from argguard._providers.decoder import Decoder
from argguard._providers.encoder import Encoder
from argguard._providers.frames import ServerSentEvents, Splitter
from argguard._providers.json_data import Json, as_text, objects, plain, whole_number
from argguard._providers.tool_rules import ToolRules
from argguard._providers.turn import Turn


class AnswerFormat(NamedTuple):
    """A typed answer that a request asks for. `schema` is None where any JSON will do."""

    name: str
    schema: Any
    is_strict: bool = False


class OfferedTool(NamedTuple):
    """A tool that a client's request declares. `schema` is None where it declares none."""

    name: str
    schema: Any
    is_strict: bool = False
    namespace: str = ""
    is_freeform: bool = False  # It takes any text, and no JSON.


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """What every request of a run has in common."""

    model: str
    tools: Sequence[Declaration]
    stream: bool
    parallel: bool
    instructions: str  # Added to the user's own system prompt.
    extra: Mapping[str, Any]
    answer_format: AnswerFormat | None = None  # Its schema is in the API's strict subset.
    forced_tool: str | None = None


class CallResult(NamedTuple):
    """The result of one call: `body` is the outcome as JSON data, or as plain text."""

    call: Call
    ok: bool
    body: Json | str

    @property
    def text(self) -> str:
        return as_text(self.body)


class HistoryCall(NamedTuple):
    """A call in a history. `id` is empty where it has none."""

    id: str
    name: str
    arguments: Any


class HistoryResult(NamedTuple):
    """A result in a history. Without an `id`, it answers the first call that has no result."""

    id: str
    content: Any
    is_error: bool = False  # The API has a place to say so, and it does.


class Sdk(NamedTuple):
    """The official client library."""

    module: str
    extra: str  # The extra of argguard that installs it.
    key_variable: str
    needs_key: bool = True


class Codec(ABC):
    """It has no state. The defaults are what most APIs do."""

    name: str
    path: re.Pattern[str]  # Found in the path of a request to this API.
    splitter: type[Splitter] = ServerSentEvents
    decoder: type[Decoder]
    encoder: type[Encoder]
    tool_rules: ToolRules
    strict_subset: str  # The subset of JSON Schema, in schemas/subsets.py, for a typed answer.
    own_domains: tuple[str, ...] = ()  # Where the API's maker, or a cloud on its behalf, serves it.
    history_key = "messages"
    sdk: Sdk

    # Asking a model, as the loop does.

    @abstractmethod
    def request(self, settings: Settings, messages: Sequence[Any]) -> Json:
        """The keyword arguments for the SDK's method."""

    @abstractmethod
    def is_spoken_by(self, client: Any) -> bool:
        """It goes by the client's methods, so that wrappers and subclasses work too."""

    @abstractmethod
    def sdk_method(self, client: Any, *, stream: bool, asynchronous: bool) -> Callable[..., Any]:
        """The client's method that sends a request."""

    def is_own_host(self, client: Any) -> bool:
        """Other hosts of an API may only make a grammar of a schema, and not show it to a model."""
        host = urlsplit(str(getattr(client, "base_url", ""))).hostname or ""
        return any(f".{host}".endswith(f".{domain}") for domain in self.own_domains)

    def new_client(
        self, key: str, url: str | None, *, asynchronous: bool = False, retry: bool = True
    ) -> Any:
        """The official SDK's client. Raises ImportError, with advice, without that SDK."""
        try:
            sdk = import_module(self.sdk.module)
        except ImportError as error:
            advice = f'run pip install ".[{self.sdk.extra}]" in a clone of argguard'
            message = f"the {self.name} API needs the {self.sdk.module} package: {advice}"
            raise ImportError(message) from error
        return self._new_client(sdk, key, url, asynchronous, retry)

    @abstractmethod
    def _new_client(
        self, sdk: ModuleType, key: str, url: str | None, asynchronous: bool, retry: bool
    ) -> Any: ...

    # Writing and reading a history.

    def user(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def assistant(self, text: str) -> Json:
        return {"role": "assistant", "content": text}

    @abstractmethod
    def history(self, turn: Turn, calls: Sequence[Call]) -> list[Json]:
        """The turn as the API wants it back, with `calls` in place of those that it holds."""

    @abstractmethod
    def results(self, turn: Turn, results: Sequence[CallResult]) -> list[Json]:
        """The messages that answer the turn's calls."""

    @abstractmethod
    def read_message(self, message: Json) -> Iterator[HistoryCall | HistoryResult]:
        """The calls and results in one message of a history."""

    def leaked_call_id(self, written_id: str) -> str:
        """The id for a call that stood in the text. Servers refuse most that models write."""
        return str(new_call_id())

    def next_parameters(self, turn: Turn, parameters: Mapping[str, Any]) -> Mapping[str, Any]:
        """`parameters`, with what the request after this turn must repeat from it."""
        return parameters

    def is_stored(self, parameters: Mapping[str, Any]) -> bool:
        """Whether, under these parameters, the server keeps the conversation itself."""
        return False

    # Reading a request. Those that take `parameters` also take the loop's `request` option.

    @abstractmethod
    def tools_in(self, request: Json) -> Iterator[OfferedTool]: ...

    @abstractmethod
    def answer_format_in(self, request: Json) -> AnswerFormat | None: ...

    def is_streamed(self, path: str, request: Json) -> bool:
        return bool(request.get("stream"))

    def model_in(self, path: str, request: Json) -> str:
        return str(request.get("model") or "")

    def messages_in(self, request: Json) -> list[Json]:
        return objects(request.get(self.history_key))

    def token_limit(self, parameters: Mapping[str, Any]) -> int | None:
        return whole_number(parameters.get("max_tokens"))

    def has_several_choices(self, parameters: Mapping[str, Any]) -> bool:
        return False

    def tools_for_leaks(self, parameters: Mapping[str, Any]) -> Collection[str] | None:
        """The only tools that a leaked call may name, or None for all.

        A server holds its native calls to the request's choice of tool, but not its text.
        """
        return None

    # Reading and writing a response.

    @abstractmethod
    def is_response(self, body: Json) -> bool:
        """Whether `body` is a whole response of this API, and of no other."""

    def choices(self, payload: Json) -> list[tuple[int, Json]]:
        """One payload for each of the alternative replies in `payload`, with its number."""
        return [(0, payload)]

    def first_choice(self, payload: Any) -> Any:
        """`payload`, a dict or an SDK's object, without the alternatives to its first reply."""
        payload = plain(payload)
        if not isinstance(payload, dict):
            return payload
        return next((one for number, one in self.choices(payload) if number == 0), {})

    def with_choices(self, bodies: Sequence[Json]) -> Json:
        """The one body that `choices` split into these."""
        return bodies[0]

    @abstractmethod
    def error_body(self, status: int, code: str, message: str, beside: Json) -> Json:
        """An error in this API's shape. The fields of `beside` stand next to its message."""

    def turns(self, response: Json, max_tokens: int | None = None) -> list[Turn]:
        """A whole response as one Turn for each choice."""
        choices = self.choices(response)
        if len(choices) > 1:  # Their usage is a sum, which says nothing of any one of them.
            max_tokens = None
        return [self.decoder(max_tokens).load(body) for _, body in choices]


def split_choices(payload: Json, key: str) -> list[tuple[int, Json]]:
    """`Codec.choices` for an API that lists them under `key`, each with its `index`."""
    listed = payload.get(key)
    if not isinstance(listed, list) or not listed:
        return [(0, payload)]
    if len(listed) == 1:
        return [(_index_of(listed[0]), payload)]
    return [(_index_of(choice), payload | {key: [choice]}) for choice in listed]


def _index_of(choice: Any) -> int:
    index = choice.get("index") if isinstance(choice, dict) else None
    return index if type(index) is int else 0


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def with_system_prompt(messages: Sequence[Any], instructions: str) -> list[Any]:
    """For an API whose system prompt is a message. Many chat templates allow only one."""
    if not instructions:
        return list(messages)
    match messages:
        case [{"role": "system", "content": str(own)}, *rest]:
            return [{"role": "system", "content": paragraphs(own, instructions)}, *rest]
    return [{"role": "system", "content": instructions}, *messages]


def with_key(parameters: Mapping[str, Any] | None, key: str, value: Any) -> Json:
    """Add what asks for a typed answer, which the user's own parameters may not contradict."""
    parameters = parameters or {}
    if parameters.get(key) is not None:
        raise ValueError(
            f"request cannot hold {key!r} in this mode; mode='prompt' leaves it to you"
        )
    return {**parameters, key: value}
