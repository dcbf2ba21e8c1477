"""The APIs. A new one is one file here, and one row of CODECS."""

from typing import Literal

from argguard._providers.codec import Codec
from argguard._providers.codecs.chat import Chat
from argguard._providers.codecs.gemini import Gemini
from argguard._providers.codecs.messages import Messages
from argguard._providers.codecs.ollama import Ollama
from argguard._providers.codecs.responses import Responses
from argguard._providers.json_data import Json

# The keys of CODECS again, for type checkers.
ApiName = Literal["openai", "responses", "anthropic", "gemini", "ollama"]

CODECS: dict[str, Codec] = {
    "openai": Chat(),
    "responses": Responses(),
    "anthropic": Messages(),
    "gemini": Gemini(),
    "ollama": Ollama(),
}


def codec_named(name: str) -> Codec:
    if name not in CODECS:
        raise ValueError(f"the API must be one of {', '.join(CODECS)}, got {name!r}")
    return CODECS[name]


def codec_for_response(body: Json) -> Codec | None:
    """The API that `body` is a whole response of, if any."""
    return next((codec for codec in CODECS.values() if codec.is_response(body)), None)


def codec_for_request(method: str, path: str) -> Codec | None:
    """The API that an HTTP request asks a model through, if any."""
    if method.upper() != "POST":
        return None
    for codec in CODECS.values():
        if codec.path.search(path.rstrip("/")):
            return codec
    return None
