"""One run of a tool's function, in a thread or a task."""

import asyncio
import inspect
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import Any, Literal, NamedTuple

from argguard._tools.results import json_data
from argguard._tools.runtime import NoThread, start_task, start_thread


class RunEnd(NamedTuple):
    """How a run ended.

    It is "unsendable" if the function returned something that is not JSON within the size limit,
    and "lost" if nobody knows what became of it.
    """

    kind: Literal["returned", "unsendable", "raised", "timeout", "lost", "not_started"]
    result: Any = None
    exception: BaseException | None = None


def returned(value: Any, max_bytes: int) -> RunEnd:
    try:
        return RunEnd("returned", json_data(value, max_bytes))
    except BaseException as error:  # Serialising runs the user's code too.
        return RunEnd("unsendable", exception=error)


class FunctionRun:
    """Calls `changed` when `deadline` comes nearer, and once `ending` is set."""

    ends_when_stopped = False

    def __init__(
        self,
        call: Callable[[], Any],
        timeout: float | None,
        max_bytes: int,
        changed: Callable[["FunctionRun"], None],
    ) -> None:
        self.ending: RunEnd | None = None
        self._call = call
        self._timeout = timeout or math.inf
        self._max_bytes = max_bytes
        self._changed = changed
        self._stopped = False
        self._task: asyncio.Task[Any] | None = None
        self._start_clock()

    def start(self, loop: asyncio.AbstractEventLoop | None, *, is_async: bool) -> None:
        """Async code runs on the caller's `loop`, or without one on a loop of its own."""
        if loop is not None and is_async:
            self._start_task(self._call)
            return
        try:
            start_thread(lambda: self._work(loop))
        except NoThread as error:
            self._end(RunEnd("not_started", exception=error))

    def stop(self) -> None:
        """Cancel async code. A thread runs on."""
        self._stopped = True
        if self._task is not None:
            with suppress(RuntimeError):  # Its loop has closed.
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def _start_clock(self) -> None:
        self.deadline = monotonic() + self._timeout

    def _end(self, ending: RunEnd) -> None:
        if self.ending is None:
            self.ending = ending
            self._changed(self)

    def _work(self, loop: asyncio.AbstractEventLoop | None) -> None:
        try:
            value = self._call()
            if not inspect.isawaitable(value):
                self._end(returned(value, self._max_bytes))
            elif loop is None:
                asyncio.run(self._await(lambda: value))
            else:
                loop.call_soon_threadsafe(self._start_task, lambda: value)
        except BaseException as error:  # SystemExit too: a tool does not end the program.
            self._end(RunEnd("raised", exception=error))

    def _start_task(self, begin: Callable[[], Awaitable[Any]]) -> None:
        task = start_task(self._await(begin))
        task.add_done_callback(lambda _: self._end(RunEnd("lost")))  # Cancelled before it began.

    async def _await(self, begin: Callable[[], Awaitable[Any]]) -> None:
        self._task = asyncio.current_task()
        self._start_clock()  # The loop may have been busy.
        try:
            if self._stopped:
                raise asyncio.CancelledError
            self._end(returned(await begin(), self._max_bytes))
        except BaseException as error:
            self._end(RunEnd("raised", exception=error))
            if isinstance(error, KeyboardInterrupt):  # On the main thread it may be the user's.
                raise
        finally:
            self._task = None
