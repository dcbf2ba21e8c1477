"""Server-sent events, to and from bytes."""

import json
from typing import Any, NamedTuple

from argguard._providers.draft import Json


class SseFrame(NamedTuple):
    raw: bytes
    event: Json | None  # None for a comment, `[DONE]`, or anything else that is no JSON object.
    text: bytes = b""  # The data, where that is no JSON object.

    @property
    def is_done(self) -> bool:
        return self.text.startswith(b"[DONE]")


def frame_of(event: Json) -> bytes:
    name = event.get("type")
    head = f"event: {name}\n" if isinstance(name, str) and name.isprintable() else ""
    return f"{head}data: {json.dumps(event)}\n\n".encode()


class Splitter:
    def __init__(self) -> None:
        self._pieces: list[bytes] = []  # Of the line that is still open.
        self._lines: list[bytes] = []
        self._after_return = False

    def feed(self, chunk: bytes) -> list[SseFrame]:
        if chunk:  # A CRLF may be split between chunks.
            skip, self._after_return = self._after_return, chunk.endswith(b"\r")
            chunk = chunk.removeprefix(b"\n") if skip else chunk
        frames = []
        for piece in chunk.splitlines(keepends=True):
            self._pieces.append(piece)
            if piece.endswith((b"\r", b"\n")):
                line, self._pieces = b"".join(self._pieces).rstrip(b"\r\n"), []
                if line:
                    self._lines.append(line)
                elif self._lines:
                    frames.append(_frame(self._lines))
                    self._lines = []
        return frames

    def close(self) -> list[SseFrame]:
        return self.feed(b"\r\n\r\n")


def _frame(lines: list[bytes]) -> SseFrame:
    fields = [line.removeprefix(b"\xef\xbb\xbf").partition(b":") for line in lines]
    raw = b"\n".join(lines) + b"\n\n"
    data = b"\n".join(value for key, _, value in fields if key == b"data")
    try:
        event: Any = json.loads(data)
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        return SseFrame(raw, None, data.strip())
    names = [value.strip().decode(errors="replace") for key, _, value in fields if key == b"event"]
    return SseFrame(raw, {"type": names[-1], **event} if names else event)
