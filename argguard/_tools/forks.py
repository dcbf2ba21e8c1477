"""Keeping a fork from copying a lock that another thread holds, which nothing would release."""

import os
import threading
from collections.abc import Callable


class _NoFork:
    """A block that any number of threads may be in, and that a fork waits for. It does not nest."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._wait_until_empty,
                after_in_parent=self._reopen,
                after_in_child=self._reset,
            )

    def __enter__(self) -> None:
        with self._entrance, self._changed:
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._inside -= 1
            self._changed.notify()

    def _wait_until_empty(self) -> None:
        self._entrance.acquire()
        with self._changed:
            self._changed.wait_for(lambda: not self._inside)

    def _reopen(self) -> None:
        self._entrance.release()

    def _reset(self) -> None:
        self._entrance = threading.Lock()
        self._changed = threading.Condition()
        self._inside = 0


no_fork = _NoFork()


def in_each_child(reset: Callable[[], None]) -> None:
    """Call `reset` in every forked child, where the parent's other threads are gone."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)
