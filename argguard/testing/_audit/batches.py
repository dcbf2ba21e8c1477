"""Cutting logs into batches of numbered lines."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

MAX_LINE_BYTES = 16 * 1024 * 1024
_BATCH_LINES = 1000
_BATCH_BYTES = 512 * 1024


class Batch(NamedTuple):
    """Each line holds its bytes as Latin-1, or is None where it is too long."""

    log: str
    first_number: int
    lines: list[str | None]


def batches(log: str) -> Iterator[Batch]:
    batch, size = Batch("<stdin>" if log == "-" else log, 1, []), 0
    for line in _lines(log):
        batch.lines.append(line)
        size += len(line or "")
        if size >= _BATCH_BYTES or len(batch.lines) == _BATCH_LINES:
            yield batch
            batch, size = Batch(batch.log, batch.first_number + len(batch.lines), []), 0
    if batch.lines:
        yield batch


def _lines(log: str) -> Iterator[str | None]:
    opener: Any = gzip.open if log.lower().endswith(".gz") else open
    with ExitStack() as stack:
        stream = sys.stdin.buffer if log == "-" else stack.enter_context(opener(log, "rb"))
        text = io.TextIOWrapper(stream, "latin-1")  # Any kind of line end, and each byte as it is.
        stack.callback(text.detach)
        try:
            while line := text.readline(MAX_LINE_BYTES + 1):
                is_too_long = len(line) > MAX_LINE_BYTES and not line.endswith("\n")
                yield None if is_too_long else line
                while is_too_long and line and not line.endswith("\n"):
                    line = text.readline(1 << 16)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise OSError(0, f"not a whole gzip file ({error})", log) from None
