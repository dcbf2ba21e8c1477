"""One client's request, from its first byte to the end of its reply."""

import asyncio
from contextlib import suppress

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from argguard._pipeline.errors import GuardError
from argguard._proxy.drivers import aguarded, next_request
from argguard._proxy.exchange import Exchange, ExchangeSettings, rewriter_for
from argguard._proxy.gateway.response import ClientResponse
from argguard._proxy.gateway.upstream import Upstream, end_to_end
from argguard._proxy.policy import log

MAX_REQUEST_BYTES = 32 << 20
# A stream that was quiet for a whole tick gets a comment, so none is quiet for more than two.
_TICK_SECONDS = 2
# After the last event: how long to wait for the upstream's end, to use its connection again.
_LINGER_SECONDS = 1


class Relay:
    """An ASGI application that sends every request to `upstream`, through an exchange if any."""

    def __init__(
        self, upstream: Upstream, pool: httpx2.AsyncHTTPTransport, settings: ExchangeSettings
    ) -> None:
        self._upstream = upstream
        self._send = pool.handle_async_request
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        client, kind = Request(scope, receive), rewriter_for(scope["method"], scope["path"])
        otherwise = "anthropic" if "anthropic-version" in client.headers else "openai"
        reply = ClientResponse(send, kind.api_name if kind else otherwise)
        is_compressed = client.headers.get("content-encoding", "identity") != "identity"
        if (
            kind and is_compressed and not self._settings.policy.observe
        ):  # Its tools would go unseen.
            message = "argguard cannot check a compressed request. Send it uncompressed."
            return await reply.fail(415, "compressed_request", message)
        try:
            if (body := await _body_of(client)) is None:
                message = f"The request is larger than argguard's {MAX_REQUEST_BYTES >> 20} MiB."
                return await reply.fail(413, "request_too_large", message)
            request = self._upstream.request(
                client.method, scope["raw_path"], scope["query_string"], scope["headers"], body
            )
        except ClientDisconnect:
            return None
        except ValueError as error:
            return await reply.fail(400, "invalid_path", str(error))
        exchange = self._settings.open(kind, body) if kind else None
        work = asyncio.create_task(self._answer(request, exchange, reply))
        return await self._attend(work, receive, exchange, reply)

    async def _attend(
        self,
        work: asyncio.Task[None],
        receive: Receive,
        exchange: Exchange | None,
        reply: ClientResponse,
    ) -> None:
        """Keep the client's stream alive while `work` goes on, and stop that if the client goes."""
        gone = asyncio.ensure_future(receive())  # After the body, only a disconnect can come.
        try:
            while not (work.done() or gone.done()):
                await asyncio.wait(
                    (work, gone), timeout=_TICK_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if exchange and exchange.is_streamed and exchange.refusal and not work.done():
                    # The server rejected a call with an HTTP error, and the re-ask is slow too.
                    headers = [(b"content-type", b"text/event-stream")]
                    await reply.start(200, headers, takes_events=True)
                await reply.keep_alive()
            if reply.has_ended and not work.done():
                await asyncio.wait((work,), timeout=_LINGER_SECONDS)
        finally:
            gone.cancel()
            work.cancel()
            with suppress(asyncio.CancelledError):
                await work

    async def _answer(
        self, request: httpx2.Request, exchange: Exchange | None, reply: ClientResponse
    ) -> None:
        try:
            await self._forward(request, exchange, reply)
        except GuardError as error:
            await reply.fail(422, error.code, error.to_json())
        except httpx2.RequestError as error:
            # Its text may quote a header or a part of the reply, so only its kind is told.
            what = "broke off its reply" if reply.has_started else "did not answer"
            message = f"The upstream {self._upstream.name} {what} ({type(error).__name__})."
            if not reply.has_ended:
                log.warning(message)
                await reply.fail(502, "upstream_failed", message)
        except Exception as error:  # A traceback could show what the model or its user wrote.
            log.error("could not check a reply: %s", type(error).__name__)
            await reply.fail(500, "internal_error", "argguard could not check this reply.")

    async def _forward(
        self, request: httpx2.Request, exchange: Exchange | None, reply: ClientResponse
    ) -> None:
        if exchange is not None:  # The client may take encodings that cannot be read here.
            request.headers["accept-encoding"] = "identity"
        response = await self._send(request)
        try:
            if exchange is not None:
                response = await aguarded(
                    exchange, response, lambda: self._send(next_request(request, exchange))
                )
            if reply.has_started and not response.is_success:
                assert exchange is not None and exchange.refusal is not None
                raise exchange.refusal
            is_rewritten = exchange is not None and not self._settings.policy.observe
            takes_events = is_rewritten and bool(exchange and exchange.is_streamed)
            headers = end_to_end(response.headers.raw)
            await reply.start(
                response.status_code, headers, takes_events=takes_events and response.is_success
            )
            if response.is_stream_consumed:
                return await reply.end(response.content)
            async for chunk in response.aiter_raw():
                if reply.takes_events and exchange and exchange.is_done:
                    await reply.end(chunk)
                elif chunk:
                    await reply.write(chunk)
            return await reply.end()
        finally:
            await response.aclose()


async def _body_of(client: Request) -> bytes | None:
    """None as soon as it is known to be too large."""
    if int(client.headers.get("content-length") or 0) > MAX_REQUEST_BYTES:
        return None
    body = bytearray()
    async for chunk in client.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            return None
    return bytes(body)
