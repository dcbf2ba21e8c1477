"""Writing to a terminal, where a model's text must stay text."""

import re
import sys
import time
from typing import Self, TextIO

# Controls that JSON lets stand inside a string, and that a terminal would obey. Half of a
# surrogate pair is among them, since it has no bytes in UTF-8.
_TERMINAL_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BETWEEN_UPDATES = 0.2


def print_json(text: str, stream: TextIO | None = None) -> None:
    safe = _TERMINAL_CONTROLS.sub(lambda char: f"\\u{ord(char[0]):04x}", text)
    buffer = (stream or sys.stdout).buffer
    buffer.write(safe.encode() + b"\n")
    buffer.flush()


class Progress:
    """A count that rewrites its own line on standard error, if that is a terminal."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._is_shown = sys.stderr.isatty()
        self._done = self._refused = 0
        self._next_update = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_shown:
            self._show(end="\n")

    def advance(self, refused_so_far: int) -> None:
        self._done += 1
        self._refused = refused_so_far
        if self._is_shown and time.monotonic() >= self._next_update:
            self._next_update = time.monotonic() + _SECONDS_BETWEEN_UPDATES
            self._show(end="\r")

    def _show(self, end: str) -> None:
        count = f"{self._done:,} {self._noun}, {self._refused:,} refused"
        print(count, end=end, file=sys.stderr, flush=True)
