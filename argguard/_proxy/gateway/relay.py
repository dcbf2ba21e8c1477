"""One client's request, from its first byte to the end of its reply."""

import asyncio
from contextlib import aclosing, suppress

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from argguard._pipeline.errors import GuardError
from argguard._providers.codecs import codec_for_request
from argguard._proxy.drivers import aguarded, next_request
from argguard._proxy.exchange import Exchange, ExchangeSettings
from argguard._proxy.gateway.refusals import sentence_about
from argguard._proxy.gateway.response import ClientResponse
from argguard._proxy.gateway.upstream import ReadAhead, Upstream, end_to_end
from argguard._proxy.policy import log

MAX_REQUEST_BYTES = 32 << 20
# An upload that pauses for longer is given up. It would hold back a shutdown for good.
STALL_SECONDS = 15
# A stream that was quiet for a whole tick is sent something, so none is quiet for more than two.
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
        client = Request(scope, receive)
        reply = ClientResponse(client, send)
        try:
            body = await _body_of(client)
            if body is None:
                message = f"The request is larger than argguard's {MAX_REQUEST_BYTES >> 20} MiB."
                return await reply.fail(413, "request_too_large", message)
            request = self._upstream.request(
                client.method, scope["raw_path"], scope["query_string"], scope["headers"], body
            )
        except ClientDisconnect:
            return None
        except TimeoutError:
            message = f"No more of the request reached argguard for {STALL_SECONDS} seconds."
            return await reply.fail(408, "request_stalled", message)
        except ValueError as error:
            return await reply.fail(400, "invalid_path", str(error))

        # The path that counts is the upstream's, of which `--upstream` may spell a part.
        exchange, path = None, request.url.path
        codec = codec_for_request(client.method, path)
        is_compressed = client.headers.get("content-encoding", "identity") != "identity"
        if codec is None:
            self._settings.warn_if_unguarded(path, body)
        elif is_compressed and not self._settings.policy.observe:  # Its tools would go unseen.
            message = "argguard cannot check a compressed request. Send it uncompressed."
            return await reply.fail(415, "compressed_request", message)
        else:
            reply.codec = codec
            exchange = self._settings.open(codec, path, body)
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
                if work.done():
                    break
                if exchange is not None and exchange.is_streamed and exchange.refusal:
                    # The server rejected a call with an HTTP error, and the re-ask is slow too.
                    await reply.start_own_stream(exchange.client)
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
            assert exchange is not None
            await _report(error, exchange, reply)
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
        if exchange is None:
            return await _pass_on(await self._send(request), reply)
        request.headers["accept-encoding"] = "identity"  # The client may take any encoding.

        async def send(request: httpx2.Request) -> httpx2.Response:
            response = await self._send(request)
            reply.take_cors_headers(end_to_end(response.headers.raw))
            if exchange.is_streamed:
                response.stream = ReadAhead(response.stream)
            return response

        first = await send(request)
        response = await aguarded(exchange, first, lambda: send(next_request(request, exchange)))
        if reply.has_started and not exchange.is_streaming:  # Only a stream can go on from here.
            assert exchange.refusal is not None
            raise exchange.refusal
        if self._settings.policy.observe or not exchange.is_streaming:
            return await _pass_on(response, reply)
        async with aclosing(response):
            await reply.start(200, end_to_end(response.headers.raw), exchange.client)
            async for events in response.stream:
                if exchange.is_done:
                    await reply.end(events)
                else:
                    await reply.write(events)
            return await reply.end()


async def _report(error: GuardError, exchange: Exchange, reply: ClientResponse) -> None:
    if exchange.server_error is not None:
        # As a refusal, it would hide its cause and keep the client from trying again.
        status, message = exchange.server_error
        log.warning("the upstream answered with an error, passed on with status %d", status)
        await reply.fail(status, "upstream_failed", message or f"The upstream failed ({status}).")
    elif error.code == "provider_failed":
        log.warning(error.message)
        await reply.fail(502, "upstream_failed", error.message)
    else:
        message = sentence_about(error, exchange.refused_tool, exchange.attempts)
        await reply.fail(422, error.code, message, error)


async def _pass_on(response: httpx2.Response, reply: ClientResponse) -> None:
    async with aclosing(response):
        await reply.start(response.status_code, end_to_end(response.headers.raw))
        if response.is_stream_consumed:
            return await reply.end(response.content)
        async for chunk in response.aiter_raw():
            await reply.write(chunk)
        return await reply.end()


async def _body_of(client: Request) -> bytes | None:
    """None as soon as it is known to be too large. Raises TimeoutError if it stalls."""
    if int(client.headers.get("content-length") or 0) > MAX_REQUEST_BYTES:
        return None
    body = bytearray()
    async with asyncio.timeout(STALL_SECONDS) as patience:
        async for chunk in client.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return None
            patience.reschedule(asyncio.get_running_loop().time() + STALL_SECONDS)
    return bytes(body)
