"""Driving an exchange over httpx2 or httpx, whose interfaces are the same."""

import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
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
    while True:
        response = _past_rejections(exchange, response, ask_again)
        if not response.is_success:
            return response
        if exchange.is_streamed:
            return _with_stream(response, _Stream, exchange, ask_again)
        content = exchange.load(_read(exchange, response))
        if exchange.changes is None:
            return _rebuilt(response, content=content)
        response = ask_again()


async def aguarded(
    exchange: Exchange, response: Response, ask_again: Callable[[], Awaitable[Response]]
) -> Response:
    while True:
        response = await _apast_rejections(exchange, response, ask_again)
        if not response.is_success:
            return response
        if exchange.is_streamed:
            return _with_stream(response, _AsyncStream, exchange, ask_again)
        content = exchange.load(await _aread(exchange, response))
        if exchange.changes is None:
            return _rebuilt(response, content=content)
        response = await ask_again()


def _past_rejections(exchange: Exchange, response: Response, ask_again: Any) -> Response:
    """Ask again for as long as the server answers with an error about a malformed call."""
    while response.is_error:
        if not exchange.is_rejection(content := _read(exchange, response)):
            return _rebuilt(response, content=content)
        response = ask_again()
    return response


async def _apast_rejections(exchange: Exchange, response: Response, ask_again: Any) -> Response:
    while response.is_error:
        if not exchange.is_rejection(content := await _aread(exchange, response)):
            return _rebuilt(response, content=content)
        response = await ask_again()
    return response


def _read(exchange: Exchange, response: Response) -> bytes:
    content = bytearray()
    try:
        for chunk in response.iter_bytes():
            content += chunk
            exchange.check_size(len(content))
    finally:
        response.close()
    return bytes(content)


async def _aread(exchange: Exchange, response: Response) -> bytes:
    content = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            content += chunk
            exchange.check_size(len(content))
    finally:
        await response.aclose()
    return bytes(content)


class _Stream:
    """A reply is judged at its last event. Reading on from there keeps the connection for reuse."""

    base = "SyncByteStream"

    def __init__(self, exchange: Exchange, response: Response, ask_again: Any) -> None:
        self._exchange, self._response, self._ask_again = exchange, response, ask_again

    def __iter__(self) -> Iterator[bytes]:
        exchange = self._exchange
        try:
            while self._response.is_success:
                chunks = self._response.iter_bytes()
                for chunk in chunks:
                    if live := exchange.feed(chunk):
                        yield live
                    if exchange.is_over:
                        break
                yield exchange.close()
                if exchange.changes is None:
                    yield from filter(None, map(exchange.feed, chunks))
                    return
                self._response.close()
                self._response = _past_rejections(exchange, self._ask_again(), self._ask_again)
            raise _unanswered(exchange, self._response)
        finally:
            self.close()

    def close(self) -> None:
        self._exchange.abandon()
        self._response.close()


class _AsyncStream:
    base = "AsyncByteStream"

    def __init__(self, exchange: Exchange, response: Response, ask_again: Any) -> None:
        self._exchange, self._response, self._ask_again = exchange, response, ask_again

    async def __aiter__(self) -> AsyncIterator[bytes]:
        exchange = self._exchange
        while self._response.is_success:
            chunks = self._response.aiter_bytes()
            async for chunk in chunks:
                if live := exchange.feed(chunk):
                    yield live
                if exchange.is_over:
                    break
            yield exchange.close()
            if exchange.changes is None:
                async for chunk in chunks:
                    if live := exchange.feed(chunk):
                        yield live
                return
            await self._response.aclose()
            self._response = await self._ask_again()
            self._response = await _apast_rejections(exchange, self._response, self._ask_again)
        await self.aclose()
        raise _unanswered(exchange, self._response)

    async def aclose(self) -> None:
        self._exchange.abandon()
        await self._response.aclose()


def _unanswered(exchange: Exchange, response: Response) -> Exception:
    """The caller already has a status of 200, so a re-ask's HTTP error cannot be passed on."""
    assert exchange.refusal is not None
    exchange.refusal.add_note(f"Asking again failed with HTTP status {response.status_code}.")
    return exchange.refusal


def _with_stream(response: Response, kind: Any, exchange: Exchange, ask_again: Any) -> Response:
    stream = _for_library(kind, library_of(response))(exchange, response, ask_again)
    return _rebuilt(response, stream=stream)


@cache
def _for_library(kind: Any, library: ModuleType) -> Any:
    return type(kind.__name__, (kind, getattr(library, kind.base)), {})


def _rebuilt(response: Response, **body: Any) -> Response:
    headers = [pair for pair in response.headers.raw if pair[0].lower() not in _STALE_HEADERS]
    return library_of(response).Response(
        response.status_code, headers=headers, extensions=response.extensions, **body
    )
