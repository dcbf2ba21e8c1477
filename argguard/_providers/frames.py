"""A stream's bytes as frames, and payloads as bytes: server-sent events, and lines of JSON."""

import json
import re
from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import NamedTuple

from argguard._providers.json_data import Json, json_object

_BOM = b"\xef\xbb\xbf"
# The fields that server-sent events define. A comment is a field without a name.
_SSE_FIELDS = (b"", b"data", b"event", b"id", b"retry")
# Nearly every event has this form, and need not be read line by line.
_USUAL_EVENT = re.compile(rb"(?:event: (?P<name>[\w.]++)\n)?data: (?P<data>\{[^\r\n]*+)\n\n")


class FrameKind(Enum):
    PAYLOAD = auto()  # A JSON object.
    COMMENT = auto()  # It has no data.
    DONE = auto()  # `[DONE]`, the last line of a Chat Completions stream.
    UNREADABLE = auto()


class Frame(NamedTuple):
    kind: FrameKind
    raw: bytes
    payload: Json | None = None
    text: bytes = b""  # The payload as it was written.


class Splitter(ABC):
    """Takes one stream in chunks of any size, and gives each frame once it is whole."""

    content_type: str

    @abstractmethod
    def feed(self, chunk: bytes) -> list[Frame]: ...

    def close(self) -> list[Frame]:
        """The last frame, if the stream ended without its line break."""
        return self.feed(b"\r\n\r\n")

    @staticmethod
    @abstractmethod
    def dumps(payload: Json) -> bytes:
        """The bytes of one frame."""

    @staticmethod
    @abstractmethod
    def is_whole_body(start: bytes) -> bool:
        """Whether a reply that starts so is one JSON document, and no stream."""


class ServerSentEvents(Splitter):
    content_type = "text/event-stream"

    def __init__(self) -> None:
        self._open_line: list[bytes] = []
        self._lines: list[bytes] = []
        self._after_return = False

    def feed(self, chunk: bytes) -> list[Frame]:
        frames, start = [], 0
        if not (self._open_line or self._lines or self._after_return):
            while usual := _USUAL_EVENT.match(chunk, start):
                frames.append(_event_with(usual[0], usual["name"] or b"", usual["data"]))
                start = usual.end()
        return frames + self._feed_line_by_line(chunk[start:])

    def _feed_line_by_line(self, chunk: bytes) -> list[Frame]:
        if self._after_return and chunk:  # A CRLF may be split between two chunks.
            self._after_return = False
            chunk = chunk.removeprefix(b"\n")
        if chunk.endswith(b"\r"):
            self._after_return = True
        frames = []
        for piece in chunk.splitlines(keepends=True):
            self._open_line.append(piece)
            if not piece.endswith((b"\n", b"\r")):
                continue
            line = b"".join(self._open_line)
            self._open_line = []
            if line.rstrip(b"\r\n"):
                self._lines.append(line)
            elif self._lines:
                frames.append(_event_of(self._lines, line))
                self._lines = []
        return frames

    @staticmethod
    def dumps(payload: Json) -> bytes:
        data = f"data: {json.dumps(payload)}\n\n"
        name = payload.get("type")
        if isinstance(name, str) and name.isprintable():
            return f"event: {name}\n{data}".encode()
        return data.encode()

    @staticmethod
    def is_whole_body(start: bytes) -> bool:
        return start.removeprefix(_BOM).lstrip().startswith((b"{", b"["))


def _event_of(lines: list[bytes], blank_line: bytes) -> Frame:
    raw = b"".join(lines) + blank_line
    data, name, has_other_lines = [], b"", False
    for line in lines:
        field, _, value = line.removeprefix(_BOM).partition(b":")
        if field == b"data":
            data.append(value)
        elif field == b"event":
            name = value.strip()
        elif field.strip() not in _SSE_FIELDS:
            has_other_lines = True
    if has_other_lines and not data:
        # Gemini sends an error in mid-stream as bare JSON, and its SDK reads such lines.
        return _frame_of(raw, raw)
    return _event_with(raw, name, b"".join(data).strip())


def _event_with(raw: bytes, name: bytes, text: bytes) -> Frame:
    if not text:
        return Frame(FrameKind.COMMENT, raw)
    if text.startswith(b"[DONE]"):
        return Frame(FrameKind.DONE, raw)
    frame = _frame_of(raw, text)
    if name and frame.payload is not None:
        frame.payload.setdefault("type", name.decode(errors="replace"))
    return frame


def _frame_of(raw: bytes, text: bytes) -> Frame:
    payload = json_object(text)
    if payload is None:
        return Frame(FrameKind.UNREADABLE, raw)
    return Frame(FrameKind.PAYLOAD, raw, payload, text)


class JsonLines(Splitter):
    content_type = "application/x-ndjson"

    def __init__(self) -> None:
        self._open_line: list[bytes] = []

    def feed(self, chunk: bytes) -> list[Frame]:
        *ends_of_lines, rest = chunk.split(b"\n")
        frames = []
        for end in ends_of_lines:
            line = b"".join([*self._open_line, end, b"\n"])
            self._open_line = []
            if line.strip():
                frames.append(_frame_of(line, line))
        self._open_line.append(rest)
        return frames

    @staticmethod
    def dumps(payload: Json) -> bytes:
        return f"{json.dumps(payload)}\n".encode()

    @staticmethod
    def is_whole_body(start: bytes) -> bool:
        # A body on one line reads as a stream of one frame. An indented one does not.
        return re.match(rb"\s*\{\s*\n", start) is not None
