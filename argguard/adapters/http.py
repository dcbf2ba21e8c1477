"""argguard as an HTTP transport, for anything that is built on the OpenAI or Anthropic SDK."""

import threading
from typing import Any, Unpack

from argguard._proxy.drivers import aguarded, guarded, library_of, next_request
from argguard._proxy.exchange import ExchangeSettings, rewriter_for
from argguard._proxy.policy import AdapterOptions, Policy
from argguard.adapters._extras import needs_extra

with needs_extra("openai"):
    import httpx2

__all__ = ["AsyncGuardTransport", "GuardTransport"]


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
        self._client: Any = None
        self._lock = threading.Lock()

    def _default_client(self, request: Any, kind: str) -> Any:
        """A client, because a bare transport would ignore the proxy environment variables."""
        with self._lock:
            if self._client is None:
                self._client = getattr(library_of(request), kind)()
            return self._client


class GuardTransport(_Transport, httpx2.BaseTransport):
    """Checks tool calls and typed answers: `httpx2.Client(transport=GuardTransport())`.

    `inner` is the transport that sends, by default one that heeds the proxy variables. `reask` is
    how many more requests may follow a refusal. `leaked_calls` makes native calls of those that the
    server left in the text. `options` are the AdapterOptions. Raises TypeError or ValueError for a
    bad option.
    """

    def handle_request(self, request: Any) -> Any:
        """Send `request`, and return its response with calls and typed answers checked.

        Raises GuardError for a refusal that outlasts the re-asks; a stream raises it while it is
        read. Errors of the inner transport pass through.
        """
        if (kind := rewriter_for(request.method, request.url.path)) is None:
            return self._send(request)
        exchange = self._settings.open(kind, request.read())
        response = self._send(request)
        if exchange is None:
            return response
        return guarded(exchange, response, lambda: self._send(next_request(request, exchange)))

    def close(self) -> None:
        """Close the inner transport and its connections."""
        sender, self._client = self._inner or self._client, None
        if sender is not None:
            sender.close()

    def _send(self, request: Any) -> Any:
        if self._inner is not None:
            return self._inner.handle_request(request)
        return self._default_client(request, "Client").send(request, stream=True)


class AsyncGuardTransport(_Transport, httpx2.AsyncBaseTransport):
    """GuardTransport for `httpx2.AsyncClient`, with the same arguments and errors."""

    async def handle_async_request(self, request: Any) -> Any:
        """Send `request`, and return its response with calls and typed answers checked.

        Raises GuardError for a refusal that outlasts the re-asks; a stream raises it while it is
        read. Errors of the inner transport pass through.
        """
        if (kind := rewriter_for(request.method, request.url.path)) is None:
            return await self._send(request)
        exchange = self._settings.open(kind, await request.aread())
        response = await self._send(request)
        if exchange is None:
            return response
        return await aguarded(
            exchange, response, lambda: self._send(next_request(request, exchange))
        )

    async def aclose(self) -> None:
        """Close the inner transport and its connections."""
        sender, self._client = self._inner or self._client, None
        if sender is not None:
            await sender.aclose()

    async def _send(self, request: Any) -> Any:
        if self._inner is not None:
            return await self._inner.handle_async_request(request)
        return await self._default_client(request, "AsyncClient").send(request, stream=True)
