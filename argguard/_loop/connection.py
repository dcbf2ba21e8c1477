"""The user's client: which API it speaks, and the payloads that one request brings."""

import inspect
import queue
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Mapping
from contextlib import closing, suppress
from contextvars import copy_context
from typing import Any

from argguard._providers.draft import Json
from argguard._providers.registry import api_named

Payloads = Generator[Any, None, None]
_END = object()


class Connection:
    """Exceptions come as payloads, so that a driver never takes its own for the provider's."""

    def __init__(self, client: Any, api: str | None, *, stream: bool, asynchronous: bool) -> None:
        spoken = _apis_of(client)
        self.api = api or (spoken[0] if spoken else "openai")
        api_named(self.api)
        if spoken and self.api not in spoken:
            raise ValueError(f"a {type(client).__name__} client does not speak api={api!r}")
        self.is_function = not spoken
        self._stream = stream
        self._wraps_text = not spoken and self.api == "openai"
        self._send = _method(client, self.api, stream, asynchronous) if spoken else client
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
            if close and inspect.isawaitable(closed := close()):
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
    pass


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


def _apis_of(client: Any) -> tuple[str, ...]:
    """By the methods that it has, so that wrappers and subclasses work too."""
    if hasattr(getattr(client, "chat", None), "completions"):
        return "openai", "responses"
    if hasattr(getattr(client, "messages", None), "create"):
        return ("anthropic",)
    if hasattr(getattr(client, "models", None), "generate_content"):
        return ("gemini",)
    if callable(client):
        return ()
    kind = type(client).__name__
    raise TypeError(f"client must be an OpenAI, Anthropic or Gemini client or a function: {kind}")


def _method(client: Any, api: str, stream: bool, asynchronous: bool) -> Any:
    if api == "gemini" and asynchronous:
        client = getattr(client, "aio", client)
    match api:
        case "gemini":
            models = client.models
            method = models.generate_content_stream if stream else models.generate_content
        case "anthropic":
            method = client.messages.create
        case _:
            method = (client.chat.completions if api == "openai" else client.responses).create
    is_async = inspect.iscoroutinefunction(inspect.unwrap(method))
    if is_async != asynchronous:
        fix = "use arun or aextract" if is_async else "use run, extract or the SDK's async client"
        raise TypeError(f"{type(client).__name__} is {'' if is_async else 'not '}async: {fix}")
    return method
