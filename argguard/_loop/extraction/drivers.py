"""The I/O of an extraction, for a synchronous client and for an asynchronous one."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import aclosing, closing
from typing import Any, NamedTuple

from argguard._loop.connection import Connection
from argguard._loop.extraction.attempts import Attempt, Extraction, News, Preview, Value


class Callbacks(NamedTuple):
    on_preview: Callable[[Any], object] | None
    on_attempt: Callable[[Attempt], object] | None

    def tell(self, news: Preview | Attempt) -> object:
        if isinstance(news, Attempt):
            return self.on_attempt(news) if self.on_attempt else None
        return self.on_preview(news.data) if self.on_preview else None


class PreparedExtraction(NamedTuple):
    extraction: Extraction
    connection: Connection
    callbacks: Callbacks


def values(prepared: PreparedExtraction) -> Generator[Any, None, None]:
    """Each value as soon as it is known. Closing this closes the reply that is being read."""
    extraction, connection, callbacks = prepared
    while not extraction.is_over:
        with closing(connection.payloads(extraction.begin())) as payloads:
            for payload in payloads:
                yield from _values_in(extraction.receive(payload), callbacks)
                if extraction.is_too_long:
                    break
        yield from _values_in(extraction.end_attempt(), callbacks)
    if extraction.error is not None:
        raise extraction.error


async def avalues(prepared: PreparedExtraction) -> AsyncGenerator[Any, None]:
    """As `values`. A callback may be async."""
    extraction, connection, callbacks = prepared
    while not extraction.is_over:
        async with aclosing(connection.apayloads(extraction.begin())) as payloads:
            async for payload in payloads:
                for value in await _avalues_in(extraction.receive(payload), callbacks):
                    yield value
                if extraction.is_too_long:
                    break
        for value in await _avalues_in(extraction.end_attempt(), callbacks):
            yield value
    if extraction.error is not None:
        raise extraction.error


def _values_in(all_news: Iterable[News], callbacks: Callbacks) -> list[Any]:
    """The values. The other news goes to the callbacks first, in case the caller stops reading."""
    found = []
    for news in all_news:
        if isinstance(news, Value):
            found.append(news.value)
        else:
            callbacks.tell(news)
    return found


async def _avalues_in(all_news: Iterable[News], callbacks: Callbacks) -> list[Any]:
    found = []
    for news in all_news:
        if isinstance(news, Value):
            found.append(news.value)
        elif inspect.isawaitable(returned := callbacks.tell(news)):
            await returned
    return found
