"""The flags that point a command at a model, and the SDK client that they make."""

import functools
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import click

from argguard._cli.inputs import SetupError
from argguard._providers.codec import Sdk
from argguard._providers.codecs import CODECS, ApiName

_NO_KEY = "unused"
_FLAGS = (
    click.option("--model", required=True, metavar="NAME", help="The model's name."),
    click.option("--api", type=click.Choice(list(CODECS)), default="openai", show_default=True),
    click.option("--base-url", metavar="URL", help="Another server that speaks the API."),
    click.option(
        "--api-key-env",
        metavar="VARIABLE",
        help="The variable that holds the key. The default is the provider's usual one, "
        "or no key with --base-url.",
    ),
    click.option("--request", metavar="JSON", help="Provider parameters, as one JSON object."),
)


@dataclass(frozen=True, slots=True)
class Endpoint:
    client: Any
    api: ApiName
    model: str
    request: dict[str, Any]


def endpoint_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags; `command` receives them as one `endpoint`."""

    @functools.wraps(command)
    def with_endpoint(**flags: Any) -> None:
        api, request = flags.pop("api"), _parameters(flags.pop("request"))
        client = _client(api, flags.pop("base_url"), flags.pop("api_key_env"))
        command(endpoint=Endpoint(client, api, flags.pop("model"), request), **flags)

    flagged: Callable[..., None] = with_endpoint
    for flag in reversed(_FLAGS):
        flagged = flag(flagged)
    return flagged


def _client(api: str, url: str | None, variable: str | None) -> Any:
    try:
        parts = urlsplit(url or "")
        if url is not None and not (parts.scheme in ("http", "https") and parts.hostname):
            raise SetupError("--base-url must start with http:// or https:// and name a host")
        codec = CODECS[api]
        return codec.new_client(_key(codec.sdk, url, variable), url)
    except SetupError:
        raise
    except Exception as error:  # Each SDK has its own errors for a bad URL.
        raise SetupError(str(error)) from None


def _key(sdk: Sdk, url: str | None, variable: str | None) -> str:
    if variable is None and url is not None:
        return _NO_KEY  # A provider's key goes to another server only where it is named.
    name = variable or sdk.key_variable
    # The value given is never echoed: it may be the key itself, passed by mistake.
    shown = "the variable that --api-key-env names" if variable else name
    key = os.environ.get(name, "").strip()
    if not key and variable is None and not sdk.needs_key:
        return _NO_KEY
    if not key:
        raise SetupError(f"no API key: {shown} is not set")
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{shown} holds characters that no key has")
    return key


def _parameters(text: str | None) -> dict[str, Any]:
    try:
        parameters = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise SetupError(f"--request is not valid JSON: {error}") from None
    if not isinstance(parameters, dict):
        raise SetupError("--request must be a JSON object")
    return parameters
