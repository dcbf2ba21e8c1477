"""Driving an exchange over httpx2 or httpx, whose interfaces are the same."""

import json
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any

from argguard._proxy.exchange import Exchange

Response = Any
_STALE_HEADERS = (b"content-encoding", b"content-length", b"transfer-encoding")


def library_of(message: object) -> ModuleType:
    """The library of a request or response. A client takes only its own library's streams."""
    roots = (kind.__module__.partition(".")[0] for kind in type(message).__mro__)
    return sys.modules[next(root for root in roots if root in ("httpx2", "httpx"))]


def next_request(first: Any, exchange: Exchange) -> Any:
    # Under the same idempotency key, a server would repeat its first answer.
    stale = (b"content-length", b"transfer-encoding", b"idempotency-key")
    return library_of(first).Request(
        first.method,
        first.url,
        headers=[pair for pair in first.headers.raw if pair[0].lower() not in stale],
        content=json.dumps(exchange.request).encode(),
        extensions=first.extensions,
    )


def guarded(exchange: Exchange, response: Response, ask_again: Callable[[], Response]) -> Response:
    """The response for the client. It is read here, unless it turns out to be a stream."""
    body = _with_base(_Body, library_of(response).SyncByteStream)(exchange, response, ask_again)
    for piece in body.pieces:
        body.read_ahead.append(piece)
        if exchange.is_streaming:
            return _rebuilt(body.response, stream=body)
    return _rebuilt(body.response, content=b"".join(body.read_ahead))


async def aguarded(
    exchange: Exchange, response: Response, ask_again: Callable[[], Awaitable[Response]]
) -> Response:
    kind = _with_base(_AsyncBody, library_of(response).AsyncByteStream)
    body = kind(exchange, response, ask_again)
    async for piece in body.pieces:
        body.read_ahead.append(piece)
        if exchange.is_streaming:
            return _rebuilt(body.response, stream=body)
    return _rebuilt(body.response, content=b"".join(body.read_ahead))


class _Body:
    """The bytes for the client, from as many replies as the exchange asks for."""

    def __init__(self, exchange: Exchange, response: Response, ask_again: Any) -> None:
        self.response = response
        self.read_ahead: list[bytes] = []
        self.pieces = self._pieces(exchange, ask_again)

    def __iter__(self) -> Iterator[bytes]:
        yield from filter(None, self.read_ahead)
        yield from filter(None, self.pieces)

    def close(self) -> None:
        self.response.close()  # Another thread may be reading it.
        with suppress(ValueError):
            self.pieces.close()

    def _pieces(self, exchange: Exchange, ask_again: Any) -> Generator[bytes, None, None]:
        try:
            while True:
                exchange.begin(self.response.status_code, self.response.headers)
                yield b""  # The headers of a stream go on before its first event.
                chunks = self.response.iter_bytes()
                for chunk in chunks:
                    yield exchange.feed(chunk)
                    if exchange.is_over:
                        break
                yield exchange.close()
                if not exchange.asks_again:
                    break
                self.response.close()
                self.response = ask_again()
            for chunk in chunks:  # Reading on to the end keeps the connection for reuse.
                yield exchange.feed(chunk)
        finally:
            exchange.abandon()
            self.response.close()


class _AsyncBody:
    """`_Body`, line for line."""

    def __init__(self, exchange: Exchange, response: Response, ask_again: Any) -> None:
        self.response = response
        self.read_ahead: list[bytes] = []
        self.pieces = self._pieces(exchange, ask_again)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in filter(None, self.read_ahead):
            yield piece
        async for piece in self.pieces:
            if piece:
                yield piece

    async def aclose(self) -> None:
        await self.response.aclose()  # Another task may be reading it.
        with suppress(RuntimeError):
            await self.pieces.aclose()

    async def _pieces(self, exchange: Exchange, ask_again: Any) -> AsyncGenerator[bytes, None]:
        try:
            while True:
                exchange.begin(self.response.status_code, self.response.headers)
                yield b""
                chunks = self.response.aiter_bytes()
                async for chunk in chunks:
                    yield exchange.feed(chunk)
                    if exchange.is_over:
                        break
                yield exchange.close()
                if not exchange.asks_again:
                    break
                await self.response.aclose()
                self.response = await ask_again()
            async for chunk in chunks:
                yield exchange.feed(chunk)
        finally:
            exchange.abandon()
            await self.response.aclose()


@cache
def _with_base(kind: type, library_base: type) -> Any:
    return type(kind.__name__, (kind, library_base), {})


def _rebuilt(response: Response, **body: Any) -> Response:
    headers = [pair for pair in response.headers.raw if pair[0].lower() not in _STALE_HEADERS]
    return library_of(response).Response(
        response.status_code, headers=headers, extensions=response.extensions, **body
    )
