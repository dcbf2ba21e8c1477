"""A tool's concurrency and rate limits, shared by every turn, thread and event loop."""

import math
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from weakref import WeakSet

from argguard._tools.forks import in_each_child


@dataclass(slots=True, eq=False)
class Ticket:
    wake: Callable[[], None]
    admitted: bool = False
    due: float = math.inf  # When its run should have ended.


class Limiter:
    """First come, first served. A slot is held until the tool really ends, even past a timeout."""

    def __init__(self, slots: int | None, rate: tuple[int, float] | None) -> None:
        self._slots = slots or math.inf
        self._rate = rate
        self._starts: deque[float] = deque(maxlen=rate[0] if rate else 0)
        self.empty()
        _limiters.add(self)

    def empty(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[Ticket] = set()
        self._queue: dict[Ticket, None] = {}

    def join(self, ticket: Ticket) -> None:
        with self._lock:
            if len(self._holders) < self._slots:
                self._admit(ticket)
            else:
                self._queue[ticket] = None

    def leave(self, ticket: Ticket) -> None:
        with self._lock:
            self._queue.pop(ticket, None)
            self._holders.discard(ticket)
            if self._queue and len(self._holders) < self._slots:
                following = next(iter(self._queue))
                del self._queue[following]
                self._admit(following)
                following.wake()

    def is_jammed(self, grace: float) -> bool:
        """Whether every slot is held by a run that is more than `grace` seconds overdue."""
        with self._lock:
            overdue = sum(holder.due + grace < monotonic() for holder in self._holders)
            return overdue >= self._slots

    def book_start(self, patience: float) -> float:
        """The seconds until the rate allows a start, which is booked if within `patience`."""
        if self._rate is None:
            return 0
        calls, seconds = self._rate
        with self._lock:
            now = monotonic()
            delay = 0.0
            if len(self._starts) == calls:
                delay = max(self._starts[0] + seconds - now, 0)
            if delay <= patience:
                self._starts.append(now + delay)
            return delay

    def _admit(self, ticket: Ticket) -> None:
        self._holders.add(ticket)
        ticket.admitted = True


def _empty_every_limiter() -> None:
    for limiter in _limiters:
        limiter.empty()


_limiters: WeakSet[Limiter] = WeakSet()
in_each_child(_empty_every_limiter)  # The runs that hold slots are the parent's.
