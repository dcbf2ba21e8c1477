"""argguard as an HTTP transport, for whatever reaches a model through httpx or httpx2."""

import threading
from types import ModuleType
from typing import Any, Unpack

from argguard._providers.codecs import codec_for_request
from argguard._proxy.drivers import aguarded, guarded, library_of, next_request
from argguard._proxy.exchange import Exchange, ExchangeSettings
from argguard._proxy.policy import AdapterOptions, Policy
from argguard.adapters._extras import needs_extra

with needs_extra("openai"):
    import httpx2

__all__ = ["AsyncGuardTransport", "GuardTransport"]


def _may_ask_a_model(request: Any) -> bool:
    """Any other request may be an upload, which must not be read into memory."""
    if codec_for_request(request.method, request.url.path):
        return True
    return request.method == "POST" and "json" in request.headers.get("content-type", "")


class _Transport:
    def __init__(
        self,
        inner: Any = None,
        reask: int = 0,
        *,
        leaked_calls: bool = False,
        **options: Unpack[AdapterOptions],
    ) -> None:
        self._inner = inner
        self._settings = ExchangeSettings(Policy(options), reask, leaked_calls)
        self._clients: dict[ModuleType, Any] = {}  # The default one of each HTTP library.
        self._lock = threading.Lock()

    def _open(self, request: Any, content: bytes) -> Exchange | None:
        path = request.url.path
        if codec := codec_for_request(request.method, path):
            return self._settings.open(codec, path, content)
        self._settings.warn_if_unguarded(path, content)
        return None

    def _default_client(self, request: Any, kind: str) -> Any:
        """A client, because a bare transport would ignore the proxy environment variables."""
        library = library_of(request)
        with self._lock:
            if library not in self._clients:
                self._clients[library] = getattr(library, kind)()
            return self._clients[library]

    def _senders_to_close(self) -> list[Any]:
        if self._inner is not None:
            return [self._inner]
        with self._lock:
            clients, self._clients = self._clients, {}
        return list(clients.values())


class GuardTransport(_Transport, httpx2.BaseTransport):
    """Checks tool calls and typed answers: `httpx2.Client(transport=GuardTransport())`.

    `inner` is the transport that sends, by default one that heeds the proxy variables. `reask` is
    how many more requests may follow a refusal. `leaked_calls` makes native calls of those that the
    server left in the text. `options` are the AdapterOptions. Raises TypeError or ValueError for a
    bad option.
    """

    def handle_request(self, request: Any) -> Any:
        """Send `request`, and return its response with calls and typed answers checked.

        Raises GuardError for a refusal that outlasts the re-asks, and for a reply that cannot be
        checked; a stream raises it while it is read. Errors of the inner transport pass through.
        """
        exchange = self._open(request, request.read()) if _may_ask_a_model(request) else None
        response = self._send(request)
        if exchange is None:
            return response
        return guarded(exchange, response, lambda: self._send(next_request(request, exchange)))

    def close(self) -> None:
        """Close the inner transport and its connections."""
        for sender in self._senders_to_close():
            sender.close()

    def _send(self, request: Any) -> Any:
        if self._inner is not None:
            return self._inner.handle_request(request)
        return self._default_client(request, "Client").send(request, stream=True)


class AsyncGuardTransport(_Transport, httpx2.AsyncBaseTransport):
    """GuardTransport for `httpx2.AsyncClient`, with the same arguments and errors."""

    async def handle_async_request(self, request: Any) -> Any:
        """Send `request`, and return its response with calls and typed answers checked.

        Raises GuardError for a refusal that outlasts the re-asks, and for a reply that cannot be
        checked; a stream raises it while it is read. Errors of the inner transport pass through.
        """
        exchange = self._open(request, await request.aread()) if _may_ask_a_model(request) else None
        response = await self._send(request)
        if exchange is None:
            return response
        return await aguarded(
            exchange, response, lambda: self._send(next_request(request, exchange))
        )

    async def aclose(self) -> None:
        """Close the inner transport and its connections."""
        for sender in self._senders_to_close():
            await sender.aclose()

    async def _send(self, request: Any) -> Any:
        if self._inner is not None:
            return await self._inner.handle_async_request(request)
        return await self._default_client(request, "AsyncClient").send(request, stream=True)
