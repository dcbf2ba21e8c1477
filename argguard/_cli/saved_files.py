"""Reading the input of `argguard parse` as people save it, in constant memory."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

_BLANK = b" \t\r\n\xef\xbb\xbf"
_CHUNK = 1 << 16
# What may stand between two objects of one line: blanks, and the BOM of a second file.
_BETWEEN_OBJECTS = re.compile("[ \t\xef\xbb\xbf]*+")


class Line(NamedTuple):
    number: int
    content: bytes


def as_utf8(stream: BinaryIO) -> BinaryIO:
    """The bytes as they are, unless a BOM says UTF-16, which Windows PowerShell's `>` writes."""
    return io.BufferedReader(_Utf8Reader(stream))


def lines_of(stream: BinaryIO, max_bytes: int) -> Iterator[Line]:
    """The lines that are not blank. Of one over the limit, only enough to refuse it."""
    text = io.TextIOWrapper(stream, "latin-1")  # Any kind of line end, and every byte as it is.
    for number, line in enumerate(iter(lambda: text.readline(max_bytes + 1), ""), 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = text.readline(_CHUNK)
        content = line.removesuffix("\n").encode("latin-1")
        if content.strip(_BLANK) or len(content) > max_bytes:
            yield Line(number, content)


def objects_of(line: bytes) -> Iterator[bytes]:
    """Each object of a line, and then whatever cannot be read.

    Two objects share a line where files are joined, and the first has no line end.
    """
    text, start = line.decode("latin-1"), 0
    while True:
        gap = _BETWEEN_OBJECTS.match(text, start)
        assert gap is not None  # The pattern matches the empty string too.
        start = gap.end()
        if not text.startswith("{", start):
            break
        try:
            _, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            break
        yield line[start:end]
        start = end
    if start < len(line):
        yield line[start:]


class _Utf8Reader(io.RawIOBase):
    def __init__(self, stream: BinaryIO) -> None:
        self._chunks = _utf8_chunks(stream)
        self._unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._unread or next(self._chunks, b"")
        size = min(len(buffer), len(chunk))
        buffer[:size], self._unread = chunk[:size], chunk[size:]
        return size


def _utf8_chunks(stream: Any) -> Iterator[bytes]:
    """An empty chunk ends the input. None waits for more than a pipe has to give."""
    start = stream.read(2)
    chunks = iter(lambda: stream.read1(_CHUNK), b"")
    if start not in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        yield start
        yield from chunks
        return
    # Half a character is passed on, so that only the line that holds it is refused.
    decoder = codecs.getincrementaldecoder("utf-16")("surrogatepass")
    decoder.decode(start)
    for chunk in chunks:
        if text := decoder.decode(chunk):
            yield text.encode(errors="surrogatepass")
