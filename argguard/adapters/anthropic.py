"""The guard of `argguard.adapters.http`, as middleware for Anthropic's SDK."""

from typing import Any, Unpack
from urllib.parse import urlsplit

from argguard._providers.codecs import codec_for_request
from argguard._proxy.drivers import aguarded, guarded
from argguard._proxy.exchange import Exchange, ExchangeSettings
from argguard._proxy.policy import AdapterOptions, Policy
from argguard.adapters._extras import needs_extra

with needs_extra("anthropic"):
    from anthropic import APIRequest, AsyncCallNext, CallNext, Middleware

__all__ = ["GuardMiddleware"]


class GuardMiddleware(Middleware):
    """Checks tool calls and typed answers: `Anthropic(middleware=[GuardMiddleware()])`.

    `reask` is how many more requests may follow a refusal. `leaked_calls` makes native calls of
    those that the server left in the text. `options` are the AdapterOptions. Raises TypeError or
    ValueError for a bad option.
    """

    def __init__(
        self, reask: int = 0, *, leaked_calls: bool = False, **options: Unpack[AdapterOptions]
    ) -> None:
        self._settings = ExchangeSettings(Policy(options), reask, leaked_calls)

    def handle(self, request: APIRequest, call_next: CallNext) -> Any:
        """Send `request` through `call_next`, and return the checked response.

        Raises GuardError for a refusal that outlasts the re-asks; a stream raises it while it is
        read. Raises ValueError for a Bedrock stream, which cannot be read.
        """
        response = call_next(request)
        if (exchange := self._open(request, response)) is None:
            return response

        def ask_again() -> Any:
            return call_next(_next_request(request, exchange)).http_response

        return _replaced(response, guarded(exchange, response.http_response, ask_again))

    async def handle_async(self, request: APIRequest, call_next: AsyncCallNext) -> Any:
        """As `handle`, for the async client."""
        response = await call_next(request)
        if (exchange := self._open(request, response)) is None:
            return response

        async def ask_again() -> Any:
            return (await call_next(_next_request(request, exchange))).http_response

        return _replaced(response, await aguarded(exchange, response.http_response, ask_again))

    def _open(self, request: APIRequest, response: Any) -> Exchange | None:
        path = urlsplit(request.url).path
        if (codec := codec_for_request(request.method, path)) is None:
            return None
        # As it was sent: `request.json` may still hold SDK objects, and lacks `extra_body`.
        exchange = self._settings.open(codec, path, response.http_request.content)
        if exchange is None:
            return None
        if "amazon.eventstream" in response.headers.get("content-type", ""):
            if self._settings.policy.observe:
                return None
            raise ValueError("argguard cannot check Bedrock's binary streams: use stream=False")
        exchange.is_streamed = request.stream
        return exchange


def _next_request(first: APIRequest, exchange: Exchange) -> APIRequest:
    body: Any = first.json
    return first.copy(body={**body, **exchange.changes})


def _replaced(response: Any, checked: Any) -> Any:
    checked.request = response.http_request
    response.http_response = checked
    return response
