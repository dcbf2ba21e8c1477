"""Markup whose name means nothing to argguard. It may hold reasoning, and so a draft."""

import re
from bisect import bisect_right
from typing import NamedTuple

from argguard._pipeline.extract.markers import Marker, Role, marker_of


class _Stretch(NamedTuple):
    start: int
    end: int


class UnknownMarkup:
    """Keeps the stretches of a reply that unknown markup encloses together with words.

    In `<plan>Try {…}</plan>` the value may be a draft. Without words, as in `<x>{…}</x>`, the
    markup is a mere frame. Each method takes `last_words`, the offset of the latest prose.
    """

    def __init__(self, start: int) -> None:
        self._before_reply = start - 1  # An opener that is in the prompt counts as standing here.
        self._open_elements: dict[str, int] = {}  # The offset of each, by its name.
        self._last_token: Marker | None = None
        self._last_token_at = -1
        self._stretches: list[_Stretch] = []  # They are in order, and do not overlap.

    def note(self, mark: re.Match[str], last_words: int) -> None:
        """Take the next tag or token that is not about reasoning."""
        marker = marker_of(mark[0])
        if marker.element is None:
            if marker.role is not Role.CALLS:
                self._note_token(mark, marker, last_words)
        elif marker.role is Role.UNKNOWN:
            if marker.closes:
                self._note_closing_tag(mark, marker.element.lower(), last_words)
            else:
                self._open_elements.setdefault(marker.element.lower(), mark.start())

    def note_lone_closer(self, offset: int, last_words: int) -> None:
        """Take a closer whose opener may be in the prompt."""
        self._add(self._before_reply, offset, last_words)

    def _note_closing_tag(self, mark: re.Match[str], name: str, last_words: int) -> None:
        text, (start, end) = mark.string, mark.span()
        if name in self._open_elements:
            self._add(self._open_elements.pop(name), start, last_words)
            return
        is_word_of_sentence = text.endswith(" ", 0, start) and text.startswith(" ", end)
        if not is_word_of_sentence:
            self.note_lone_closer(start, last_words)

    def _note_token(self, mark: re.Match[str], marker: Marker, last_words: int) -> None:
        """Tokens have no closers of their own, so a stretch runs from one token to the next."""
        if self._last_token is not None:
            ends_stretch = self._last_token.role is Role.UNKNOWN
        else:
            # The first token may close one that is in the prompt, unless it is a label: `[NOTE]`.
            is_label = not marker.closes and not mark[0].startswith("<")
            ends_stretch = marker.role is Role.UNKNOWN and not is_label
        if ends_stretch:
            self._add(self._last_token_at, mark.start(), last_words)
        self._last_token, self._last_token_at = marker, mark.start()

    def _add(self, start: int, end: int, last_words: int) -> None:
        if last_words <= start:
            return
        while self._stretches and self._stretches[-1].end >= start:
            start = min(start, self._stretches.pop().start)
        self._stretches.append(_Stretch(start, end))

    def end_of_stretch_at(self, offset: int) -> int | None:
        """Where the stretch that holds `offset` ends; None if there is none."""
        index = bisect_right(self._stretches, offset, key=lambda stretch: stretch.end)
        if index < len(self._stretches) and self._stretches[index].start <= offset:
            return self._stretches[index].end
        return None
