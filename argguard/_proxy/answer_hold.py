"""Which events of a streamed typed answer go on at once, and which wait for its verdict."""

import re
from collections.abc import Sequence

from argguard._providers.reader import Reader
from argguard._proxy.sse import SseFrame

# The first two characters, blanks aside, of `{"a"`, `{}`, `[{` or `[1`; not of `{'a'` or `[see`.
_STARTS_AS_JSON = re.compile(r'\{["}]|\[["{\[\]\d-]')


class AnswerHold:
    """An answer that starts as JSON goes on live, up to its last piece of text. Any other waits.

    Either way the end of the reply waits, so that no SDK makes a value before the verdict.
    """

    def __init__(self, *, may_go_live: bool) -> None:
        self.is_live = False  # Some of the text has gone on, so it can no longer be changed.
        self._may_go_live = may_go_live
        self._waiting: list[SseFrame] = []
        self._has_opened = False
        self._start = ""
        self._notes_read = 0

    def admit(
        self, frame: SseFrame, readers: Sequence[Reader], *, opens_answer: bool
    ) -> list[SseFrame]:
        """The frames that may go on, now that `readers` have read this one."""
        event = frame.event or {}
        if event.get("error") or event.get("type") == "error":  # The SDK raises on it.
            return [frame]
        said = self._new_text(readers)
        self._has_opened |= opens_answer
        self._waiting.append(frame)
        if not self._has_opened:
            return self.drain()
        self._start = (self._start + "".join(said.split()))[:2]
        is_growing = bool(said) and readers[0].ending == "dropped"
        is_json = self._may_go_live and _STARTS_AS_JSON.match(self._start)
        # A reply with calls has no typed answer to check, so its text need not wait.
        if (is_json and is_growing) or any(reader.drafts for reader in readers):
            self.is_live = True
            return self.drain()
        return []

    def drain(self) -> list[SseFrame]:
        frames, self._waiting = self._waiting, []
        return frames

    def _new_text(self, readers: Sequence[Reader]) -> str:
        notes = readers[0].notes[self._notes_read :] if readers else []
        self._notes_read += len(notes)
        return "".join(text for kind, text, _ in notes if kind == "text")
