"""What every API's decoder shares: it fills one Turn, and says what each payload added."""

import re
from abc import ABC, abstractmethod
from typing import Any

from argguard._calls.endings import ending_of
from argguard._providers.json_data import WRONG_SHAPE, Json, add_piece, as_text, plain, string
from argguard._providers.rejections import message_of, rejection_in
from argguard._providers.turn import CallPart, Decoded, Kind, Part, TextPart, Turn, TurnEvent

# An image, a sound or a file in base64. One picture can be larger than any text from a model.
_ENCODED_FILE = re.compile(r"(?<![A-Za-z0-9+/_-])[A-Za-z0-9+/_-]{10000,}+")
_FILE_BYTES_PER_BYTE = 32
_WRONG_SHAPE = "a payload does not have this API's shape"


class Decoder(ABC):
    """Reads one turn from the payloads of a stream (`feed`), or from a whole response (`load`).

    It judges no arguments. A payload of the wrong shape fails the turn, and raises nothing.
    """

    def __init__(self, max_tokens: int | None = None) -> None:
        self.turn = Turn(max_tokens)
        self._events: list[TurnEvent] = []
        self._may_pass_raw = True

    def feed(self, payload: Any, raw: bytes = b"") -> Decoded:
        """Read one payload. `raw` is the frame that it came in."""
        self._events, self._may_pass_raw = [], True
        try:
            payload = plain(payload)
            if payload.get("error"):
                self._read_error_event(payload)
            else:
                self._decode_event(payload)
        except WRONG_SHAPE:
            self.turn.fail_to_decode(_WRONG_SHAPE)
            return Decoded([event for event in self._events if event.payload is None])
        return Decoded(self._events, raw if self._may_pass_raw else b"")

    def load(self, response: Any) -> Turn:
        turn = self.turn
        try:
            response = plain(response)
            if error := response.get("error"):
                self._fail(error)
            self._decode_body(response)
        except WRONG_SHAPE:
            turn.fail_to_decode(_WRONG_SHAPE)
        if turn.ending == "dropped":  # It did arrive whole.
            has_content = bool(turn.calls or turn.text)
            turn.end("unstated" if has_content else "failed")
        return turn

    @abstractmethod
    def _decode_event(self, payload: Json) -> None:
        """Add a stream's payload to the turn, and `_emit` whatever of it is no call."""

    @abstractmethod
    def _decode_body(self, body: Json) -> None:
        """Add a whole response to the turn."""

    def _read_error_event(self, payload: Json) -> None:
        """Only the error goes on: a call that stands beside it would go unchecked."""
        self._fail(payload["error"])
        beside = {k: v for k, v in payload.items() if not isinstance(v, dict | list)}
        error = {"error": payload["error"], **beside}
        self._may_pass_raw = len(error) == len(payload)
        self._emit(Kind.ERROR, error)

    def _emit(
        self, kind: Kind, payload: Json | None, part: Part | None = None, text: str = ""
    ) -> None:
        self._events.append(TurnEvent(kind, payload, part, text))

    def _add_text(self, part: TextPart, text: Any) -> str:
        piece = string(text)
        if piece:
            self._count(piece)
            add_piece(part.pieces, piece)
        return piece

    def _add_reasoning(self, text: Any) -> None:
        if isinstance(text, str) and text:
            add_piece(self.turn.reasoning, text)

    def _open_call(self, call: CallPart) -> None:
        self.turn.add(call)
        self._count([call.id, call.name])
        self._hold_frame()
        self._emit(Kind.CALL, None, call)

    def _add_arguments(self, call: CallPart, arguments: Any) -> None:
        """Add a fragment of text, or set arguments that came decoded."""
        self._hold_frame()
        if arguments is None or arguments == "":
            return
        self._count(arguments)
        if isinstance(arguments, str):
            call.fragments.append(arguments)
            call.length += len(arguments)
            self._emit(Kind.ARGUMENTS, None, call, arguments)
        else:
            call.data = arguments

    def _hold_frame(self) -> None:
        """Say that this frame bears on a call, so that its bytes never reach a client."""
        self._may_pass_raw = False

    def _mark_followed(self, call: CallPart) -> None:
        if not call.is_followed:
            call.is_followed = True
            self._hold_frame()
            self._emit(Kind.FOLLOWED, None, call)

    def _mark_last_call_followed(self) -> None:
        if self.turn.calls:
            self._mark_followed(self.turn.calls[-1])

    def _stop(self, reason: Any) -> None:
        """Take the server's stop reason, if it gives one."""
        if reason:
            self.turn.end(ending_of(reason), reason)

    def _fail(self, error: Any) -> None:
        if rejection := rejection_in(error):
            self.turn.reject(rejection)
        else:
            self.turn.server_error = message_of(error)
            self.turn.end("failed", self.turn.server_error)

    def _count(self, content: Any) -> None:
        text = as_text(content)
        self.turn.size += len(text) if text.isascii() else len(text.encode(errors="replace"))

    def _count_other(self, content: Any) -> None:
        """Count what is neither the answer's text nor arguments, where files count for less."""
        text = as_text(content)
        files = sum(found.end() - found.start() for found in _ENCODED_FILE.finditer(text))
        self._count(text)
        self.turn.size -= files - files // _FILE_BYTES_PER_BYTE
