"""A run in a child process, which a timeout really ends."""

import asyncio
import inspect
import io
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from argguard._tools.forks import in_each_child
from argguard._tools.runs import FunctionRun, RunEnd, returned
from argguard._tools.runtime import awaited, start_thread

_START_UP_SECONDS = 30.0
_EXIT_SECONDS = 1.0
# A child forked meanwhile would inherit its sibling's end of the pipe, and hide that one's death.
_starting = threading.Lock()
_inherited: list[Any] = []  # Collecting a replaced stream would take its lock, and close its file.


class ProcessRun(FunctionRun):
    ends_when_stopped = True
    _process: BaseProcess | None = None

    def start(self, loop: asyncio.AbstractEventLoop | None, *, is_async: bool) -> None:
        self.deadline += _START_UP_SECONDS
        super().start(None, is_async=False)

    def stop(self) -> None:
        self._stopped = True
        process = self._process
        if process is not None and process.pid is not None:
            process.kill()
            _kill_group(process.pid)

    def _work(self, loop: asyncio.AbstractEventLoop | None) -> None:
        try:
            process, answers = self._launch()
        except Exception as error:
            self._end(RunEnd("not_started", exception=error))
            return
        self._process = process
        with answers:
            ending = self._listen(process, answers)
        if ending.kind in ("lost", "not_started"):
            self.stop()
        process.join(_EXIT_SECONDS)
        process.kill()  # A thread that the tool left behind may be keeping it alive.
        process.join()
        self._process = None
        self._end(ending)

    def _launch(self) -> tuple[BaseProcess, Connection]:
        with _starting:
            answers, sender = multiprocessing.Pipe(duplex=False)
            with sender:
                arguments = (sender, self._call, self._max_bytes)
                process = multiprocessing.Process(target=_child, args=arguments, daemon=True)
                _start_even_from_a_daemon(process)
        return process, answers

    def _listen(self, process: BaseProcess, answers: Connection) -> RunEnd:
        if self._stopped:
            return RunEnd("lost")
        started = False
        try:
            started = answers.recv()
            self._start_clock()
            self._changed(self)
            ending: RunEnd = answers.recv()
        except Exception:
            process.join(_EXIT_SECONDS)
            died = ChildProcessError(f"the tool's process ended with code {process.exitcode}")
            return RunEnd("lost" if started else "not_started", exception=died)
        return ending


def _start_even_from_a_daemon(process: BaseProcess) -> None:
    """A pool's worker may have no children, lest they outlive it. Ours die with their parent."""
    current = multiprocessing.current_process()
    was_daemon, current.daemon = current.daemon, False
    try:
        process.start()
    finally:
        current.daemon = was_daemon


def _new_starting_lock() -> None:
    global _starting
    _starting = threading.Lock()


in_each_child(_new_starting_lock)


def _reopen_streams() -> None:
    """A stream that another thread was writing to at the fork stays locked in the child."""
    fresh: dict[int, Any] = {}

    def reopened(stream: Any) -> Any:
        if id(stream) not in fresh and isinstance(stream, io.TextIOWrapper):
            with suppress(OSError, ValueError):  # It is closed, or has no file.
                file = io.FileIO(stream.fileno(), "w", closefd=False)
                fresh[id(stream)] = io.TextIOWrapper(
                    io.BufferedWriter(file), stream.encoding, stream.errors, line_buffering=True
                )
                _inherited.append(stream)
        return fresh.get(id(stream), stream)

    sys.stdout, sys.stderr = reopened(sys.stdout), reopened(sys.stderr)
    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", ()):
            if isinstance(vars(handler).get("stream"), io.TextIOWrapper):
                handler.stream = reopened(handler.stream)


def _child(sender: Connection, call: Callable[[], Any], max_bytes: int) -> None:
    if hasattr(os, "setpgid"):
        os.setpgid(0, 0)  # So that what the tool starts is killed with it.
    multiprocessing.current_process().daemon = False  # So that the tool may start a pool.
    _reopen_streams()
    start_thread(_die_with_parent)
    sender.send(True)
    try:
        value = call()
        if inspect.isawaitable(value):
            value = asyncio.run(awaited(value))
        ending = returned(value, max_bytes)
    except BaseException as error:
        ending = RunEnd("raised", exception=error)
    if ending.exception is not None:
        ending = ending._replace(exception=_portable(ending.exception))
    sender.send(ending)


def _portable(error: BaseException) -> BaseException:
    """`error` as it can cross to the parent, with its traceback as a note."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    error.add_note(trace)
    return error


def _die_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        wait([parent.sentinel])
        _kill_group(os.getpid())
        os._exit(1)


def _kill_group(leader: int) -> None:
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
