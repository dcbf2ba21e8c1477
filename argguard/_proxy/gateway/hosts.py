"""Refusing a foreign `Host`, so that no web page reaches a local server by DNS rebinding.

Ollama defends itself in this way, but sees only the `Host` that the gateway sends.
"""

import re
from collections.abc import Collection
from ipaddress import ip_address

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from argguard._proxy.gateway.response import ClientResponse

_PORT = re.compile(r":\d*\Z")
_REFUSAL = (
    "argguard does not serve this host name. If it is yours, start it with --allow-host NAME."
)


class OwnHostsOnly:
    """An ASGI application that lets `app` serve this machine's own names, and those `allowed`."""

    def __init__(self, app: ASGIApp, allowed: Collection[str]) -> None:
        self._app = app
        self._allowed = set(map(_name_in, allowed))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            client = Request(scope)
            name = _name_in(client.headers.get("host", "localhost"))
            if name not in self._allowed and not _is_this_machine(name):
                return await ClientResponse(client, send).fail(403, "foreign_host", _REFUSAL)
        return await self._app(scope, receive, send)


def _name_in(host: str) -> str:
    """`Box.lan:8484` is `box.lan`, and `[::1]:8484` is `::1`."""
    return _PORT.sub("", host.lower()).strip("[]").removesuffix(".")


def _is_this_machine(name: str) -> bool:
    try:
        address = ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
