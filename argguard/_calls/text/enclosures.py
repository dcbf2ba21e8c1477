"""Calls inside an element that no dialect knows, which may only be quoting them."""

import re
from typing import NamedTuple

from argguard._pipeline.extract.markers import Role, marker_of


class _Opened(NamedTuple):
    start: int
    has_attribute: bool
    number: int  # How many elements had opened by then, this one included.


class Enclosures:
    """Notes the tags that stand outside any call, and keeps the spans of unknown elements."""

    def __init__(self) -> None:
        self._open: dict[str, _Opened] = {}
        self._count = 0
        # `<file path="a">…</file>`, `<save><to>a</to>…</save>`: an attribute or a child makes it
        # data, or a call to a tool that is not declared, and no mere frame.
        self.records: list[tuple[int, int]] = []
        self.frames: list[tuple[int, int]] = []

    def note(self, tag: re.Match[str]) -> None:
        role, closes, name = marker_of(tag[0])
        if name is None or role is Role.CALLS:
            return
        if not closes:
            self._count += 1
            if role is Role.UNKNOWN:
                self._open.setdefault(name, _Opened(tag.start(), "=" in tag[0], self._count))
        elif opened := self._open.pop(name, None):
            is_record = opened.has_attribute or opened.number < self._count
            (self.records if is_record else self.frames).append((opened.start, tag.end()))


def are_within(offsets: list[int], spans: list[tuple[int, int]]) -> list[bool]:
    """For each of the rising `offsets`, whether one of `spans` holds it."""
    ahead, reach, answers = sorted(spans, reverse=True), 0, []
    for offset in offsets:
        while ahead and ahead[-1][0] <= offset:
            reach = max(reach, ahead.pop()[1])
        answers.append(offset < reach)
    return answers
