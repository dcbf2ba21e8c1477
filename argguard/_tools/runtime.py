"""The two ways to wait: by blocking a thread, or on an event loop.

A turn is written once, as coroutines that await only what is here. Under `Threads` no await ever
suspends, so `finish` runs such a coroutine without an event loop.
"""

import asyncio
import contextvars
import inspect
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from argguard._tools.functions import is_async

T = TypeVar("T")

_LONGEST_WAIT = 3600.0  # Timers overflow on infinity; every waiter checks its condition again.
_CLEAN_UP_SECONDS = 1.0
_tasks: set[asyncio.Task[Any]] = set()  # An event loop holds its tasks only weakly.


class Stopped(BaseException):
    """The turn was cancelled or interrupted."""


class NoThread(RuntimeError):
    """The system has no thread to give."""


class Waker(ABC):
    """Wakes one waiter, from any thread. A wake-up that comes before the wait is kept."""

    stopped = False

    @abstractmethod
    def wake(self) -> None: ...

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...

    async def wait(self, seconds: float = _LONGEST_WAIT) -> None:
        self.raise_if_stopped()
        await self._sleep(min(seconds, _LONGEST_WAIT))
        self.raise_if_stopped()

    def stop(self) -> None:
        self.stopped = True
        self.wake()

    def raise_if_stopped(self) -> None:
        if self.stopped:
            raise Stopped


class _ThreadWaker(Waker):
    def __init__(self) -> None:
        self._wake_ups: SimpleQueue[None] = SimpleQueue()

    def wake(self) -> None:
        self._wake_ups.put(None)

    async def _sleep(self, seconds: float) -> None:
        with suppress(Empty):
            self._wake_ups.get(timeout=seconds)


class _LoopWaker(Waker):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._thread = threading.get_ident()
        self._woken = asyncio.Event()

    def wake(self) -> None:
        with suppress(RuntimeError):  # The loop has closed, so nobody waits.
            if threading.get_ident() == self._thread and self._loop.is_running():
                self._woken.set()
            else:
                self._loop.call_soon_threadsafe(self._woken.set)

    async def _sleep(self, seconds: float) -> None:
        timer = self._loop.call_later(seconds, self._woken.set)
        try:
            await self._woken.wait()
        finally:
            timer.cancel()
        self._woken.clear()


class Threads:
    loop = None

    def waker(self) -> Waker:
        return _ThreadWaker()

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Start work beside the caller. Raises NoThread."""
        start_thread(lambda: finish(work()))

    async def call(self, func: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function that may block or be async."""
        value = func(*arguments)
        if inspect.isawaitable(value):  # In a new thread, as this one may be running a loop.
            return _in_thread(asyncio.run, awaited(value)).result()
        return value

    async def drain(self) -> None:
        """Do nothing: threads that were stopped clean up by themselves."""


class EventLoop:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._spawned: list[asyncio.Task[None]] = []

    def waker(self) -> Waker:
        return _LoopWaker(self.loop)

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._spawned.append(start_task(work()))

    async def call(self, func: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function that may block or be async."""
        if is_async(func):
            return await func(*arguments)
        try:
            future = _in_thread(func, *arguments)
        except NoThread:  # Holding up the loop is better than leaving a payment unrecorded.
            value = func(*arguments)
        else:
            value = await asyncio.wrap_future(future)
        return await value if inspect.isawaitable(value) else value

    async def drain(self) -> None:
        """Let stopped calls clean up, since the loop may be about to close."""
        if self._spawned:
            await asyncio.wait(self._spawned, timeout=_CLEAN_UP_SECONDS)


Runtime = Threads | EventLoop


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        value: T = end.value
        return value
    raise AssertionError("a coroutine suspended outside an event loop")


async def awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


def start_thread(work: Callable[[], None]) -> None:
    """A daemon, unlike an executor's worker, cannot hold up the program's exit."""
    run = contextvars.copy_context().run
    try:
        threading.Thread(target=run, args=(work,), name="argguard", daemon=True).start()
    except (RuntimeError, MemoryError) as error:
        raise NoThread(str(error)) from error


def start_task(coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    task = asyncio.create_task(coroutine)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


def _in_thread(func: Callable[..., T], *arguments: Any) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(func(*arguments))
        except StopIteration as error:  # An asyncio future cannot carry this one.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    start_thread(work)
    return future
