"""Driving an exchange over httpx2 or httpx, whose interfaces are the same."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import cache
from types import ModuleType
from typing import Any

from argguard.adapters._wire.exchange import Exchange

Response = Any
_STALE_HEADERS = (b"content-encoding", b"content-length", b"transfer-encoding")


def library_of(message: object) -> ModuleType:
    """The library of a request or response. A client takes only its own library's streams."""
    roots = (kind.__module__.partition(".")[0] for kind in type(message).__mro__)
    return sys.modules[next(root for root in roots if root in ("httpx2", "httpx"))]


def guarded(exchange: Exchange, response: Response, ask_again: Callable[[], Response]) -> Response:
    if exchange.is_streamed and response.is_success:
        return _with_stream(response, _Stream, exchange, ask_again)
    while response.is_success:
        try:
            content = exchange.load(response.read())
        finally:
            response.close()
        if exchange.changes is None:
            return _rebuilt(response, content=content)
        response = ask_again()
    return response


async def aguarded(
    exchange: Exchange, response: Response, ask_again: Callable[[], Awaitable[Response]]
) -> Response:
    if exchange.is_streamed and response.is_success:
        return _with_stream(response, _AsyncStream, exchange, ask_again)
    while response.is_success:
        try:
            content = exchange.load(await response.aread())
        finally:
            await response.aclose()
        if exchange.changes is None:
            return _rebuilt(response, content=content)
        response = await ask_again()
    return response


class _Stream:
    base = "SyncByteStream"

    def __init__(self, exchange: Exchange, response: Response, ask_again: Any) -> None:
        self._exchange, self._response, self._ask_again = exchange, response, ask_again

    def __iter__(self) -> Iterator[bytes]:
        try:
            while self._response.is_success:
                yield from filter(None, map(self._exchange.feed, self._response.iter_bytes()))
                yield self._exchange.close()
                if self._exchange.changes is None:
                    return
                self._response = self._ask_again()
            raise _unanswered(self._exchange, self._response)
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
        while self._response.is_success:
            async for chunk in self._response.aiter_bytes():
                if live := self._exchange.feed(chunk):
                    yield live
            yield self._exchange.close()
            if self._exchange.changes is None:
                return
            self._response = await self._ask_again()
        await self.aclose()
        raise _unanswered(self._exchange, self._response)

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
