"""The user's client: which API it speaks, and the payloads that one request brings."""

import inspect
import queue
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Mapping
from contextlib import closing, suppress
from contextvars import copy_context
from typing import Any

from argguard._providers.codec import Codec
from argguard._providers.codecs import CODECS, codec_named
from argguard._providers.json_data import Json

Payloads = Generator[Any, None, None]
_END = object()


class Connection:
    """Exceptions come as payloads, so that a driver never takes its own for the provider's."""

    def __init__(self, client: Any, api: str | None, *, stream: bool, asynchronous: bool) -> None:
        spoken = [name for name, codec in CODECS.items() if codec.is_spoken_by(client)]
        self.is_function = not spoken
        if self.is_function and not callable(client):
            raise TypeError(
                "client must be an OpenAI, Anthropic, Gemini or Ollama client or a function: "
                + type(client).__name__
            )
        if api is None:
            api = "openai" if self.is_function else spoken[0]
        self.codec = codec_named(api)
        if self.is_function:
            self._send = client
        elif api in spoken:
            self._send = _method(self.codec, client, stream, asynchronous)
        else:
            raise ValueError(f"a {type(client).__name__} client does not speak api={api!r}")
        self.is_own_host = not self.is_function and self.codec.is_own_host(client)
        self._stream = stream
        self._wraps_text = self.is_function and api == "openai"
        self._reply: Any = None
        self._is_abandoned = False

    def abandon(self) -> None:
        """Close the reply under the thread that reads it, which pings alone would never free."""
        self._is_abandoned = True
        with suppress(Exception):  # It may have no `close`, or be a generator that is running.
            self._reply.close()

    def payloads(self, request: Json) -> Payloads:
        reply = None
        try:
            reply = self._reply = self._send(**request)
            if self._is_abandoned:
                return
            if inspect.iscoroutine(reply):
                raise TypeError("this client is async: use arun or aextract")
            yield from self._split(reply)
        except Exception as error:
            yield error
        finally:
            if hasattr(reply, "close"):
                reply.close()  # type: ignore[union-attr]

    async def apayloads(self, request: Json) -> AsyncGenerator[Any, None]:
        reply: Any = None
        try:
            reply = self._send(**request)
            if inspect.isawaitable(reply):
                reply = await reply
            if isinstance(reply, AsyncIterable):
                async for payload in reply:
                    yield self._wrapped(payload)
            else:
                for payload in self._split(reply):
                    yield payload
        except Exception as error:
            yield error
        finally:
            close = getattr(reply, "aclose", None) or getattr(reply, "close", None)
            closed = close() if close else None
            if inspect.isawaitable(closed):
                await closed

    def _split(self, reply: Any) -> Payloads:
        if not self._stream or isinstance(reply, str | Mapping):
            yield self._wrapped(reply)
        else:
            yield from map(self._wrapped, reply)

    def _wrapped(self, reply: Any) -> Any:
        """The reply in the API's shape: a plain function may give a string, or stream them."""
        if not (self._wraps_text and isinstance(reply, str)):
            return reply
        key = "delta" if self._stream else "message"
        return {"choices": [{key: {"content": reply}, "finish_reason": "stop"}]}


class OutOfTime(Exception):
    """The time that `within` allows has passed."""


def within(seconds: float, payloads: Payloads) -> Payloads:
    """Read in a thread, since nothing can interrupt an SDK that waits on a silent server."""
    deadline = time.monotonic() + seconds
    arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()
    wanted = threading.Semaphore(0)
    abandoned = threading.Event()

    def read() -> None:
        try:
            with closing(payloads):
                for payload in payloads:
                    arrived.put(payload)
                    wanted.acquire()
                    if abandoned.is_set():
                        return
        finally:
            arrived.put(_END)

    try:
        threading.Thread(target=copy_context().run, args=(read,), daemon=True).start()
    except RuntimeError as error:  # The system has no more threads.
        yield error
        return
    try:
        while (left := deadline - time.monotonic()) > 0:
            if (payload := arrived.get(timeout=left)) is _END:
                return
            yield payload
            wanted.release()
    except queue.Empty:
        pass
    finally:
        abandoned.set()
        wanted.release()
    raise OutOfTime


def _method(codec: Codec, client: Any, stream: bool, asynchronous: bool) -> Any:
    method = codec.sdk_method(client, stream=stream, asynchronous=asynchronous)
    is_async = inspect.iscoroutinefunction(inspect.unwrap(method))
    kind = type(client).__name__
    if is_async and not asynchronous:
        raise TypeError(f"{kind} is async: use arun or aextract")
    if asynchronous and not is_async:
        raise TypeError(f"{kind} is not async: use run, extract or the SDK's async client")
    return method
