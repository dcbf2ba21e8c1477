"""Markup whose name means nothing to argguard. It may hold reasoning, or quote what it holds."""

import re
from bisect import bisect_right
from typing import NamedTuple

from argguard._pipeline.extract.markers import Marker, Role, marker_of


class _Span(NamedTuple):
    start: int
    end: int


class Spans:
    """Spans of a text, which are added in the order of their ends. Those that overlap are one."""

    def __init__(self) -> None:
        self._spans: list[_Span] = []

    def add(self, start: int, end: int) -> None:
        while self._spans and self._spans[-1].end >= start:
            start = min(start, self._spans.pop().start)
        self._spans.append(_Span(start, end))

    def end_of_span_at(self, offset: int) -> int | None:
        """Where the span that holds `offset` ends; None if there is none."""
        index = bisect_right(self._spans, offset, key=lambda span: span.end)
        if index < len(self._spans) and self._spans[index].start <= offset:
            return self._spans[index].end
        return None


class _OpenElement(NamedTuple):
    start: int
    has_attribute: bool


class UnknownMarkup:
    """Keeps the spans of a reply that unknown markup encloses.

    Each method takes `last_words`, the offset of the latest prose that has a letter.
    """

    def __init__(self, start: int) -> None:
        self.elements = Spans()
        # In `<plan>Try {…}</plan>` the value may be a draft. In `<x>{…}</x>` it is merely framed.
        self.with_words = Spans()
        # An attribute or a child makes an element data, or a call to a tool that is not declared:
        # `<file path="a">…</file>`, `<save><to>a</to>…</save>`.
        self.records = Spans()
        self._before_reply = start - 1  # An opener that is in the prompt counts as standing here.
        self._open_elements: dict[str, _OpenElement] = {}
        self._last_opening_tag = -1
        self._last_token: Marker | None = None
        self._last_token_at = -1

    def note(self, mark: re.Match[str], last_words: int) -> None:
        """Take the next tag or token that is not about reasoning."""
        marker = marker_of(mark[0])
        if marker.role is Role.CALLS:
            return
        if marker.element is None:
            self._note_token(mark, marker, last_words)
        elif not marker.closes:
            self._last_opening_tag = mark.start()
            if marker.role is Role.UNKNOWN:
                opened = _OpenElement(mark.start(), has_attribute="=" in mark[0])
                self._open_elements.setdefault(marker.element.lower(), opened)
        elif marker.role is Role.UNKNOWN:
            self._note_closing_tag(mark, marker.element.lower(), last_words)

    def note_lone_closer(self, offset: int, last_words: int) -> None:
        """Take a closer whose opener may be in the prompt."""
        self._note_span(self._before_reply, offset, last_words)

    def _note_closing_tag(self, mark: re.Match[str], name: str, last_words: int) -> None:
        text, (start, end) = mark.string, mark.span()
        if opened := self._open_elements.pop(name, None):
            self.elements.add(opened.start, start)
            self._note_span(opened.start, start, last_words)
            has_child = self._last_opening_tag > opened.start
            if opened.has_attribute or has_child:
                self.records.add(opened.start, start)
            return
        is_word_of_sentence = text.endswith(" ", 0, start) and text.startswith(" ", end)
        if not is_word_of_sentence:
            self.note_lone_closer(start, last_words)

    def _note_token(self, mark: re.Match[str], marker: Marker, last_words: int) -> None:
        """Tokens have no closers of their own, so a span runs from one token to the next."""
        if self._last_token is not None:
            ends_span = self._last_token.role is Role.UNKNOWN
        else:
            # The first token may close one that is in the prompt, unless it is a label: `[NOTE]`.
            is_label = not marker.closes and not mark[0].startswith("<")
            ends_span = marker.role is Role.UNKNOWN and not is_label
        if ends_span:
            self._note_span(self._last_token_at, mark.start(), last_words)
        self._last_token, self._last_token_at = marker, mark.start()

    def _note_span(self, start: int, end: int, last_words: int) -> None:
        if last_words > start:
            self.with_words.add(start, end)
