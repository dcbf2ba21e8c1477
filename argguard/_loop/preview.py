"""A view of arguments, or of an answer, that are still arriving, for display only."""

import re
from itertools import islice
from typing import Any

import jiter

from argguard._pipeline.extract.markers import Role, marker_of, markers_in

# Parsing again only after the text has grown by this share keeps the total cost linear.
_GROWTH = 1 / 16
_ALWAYS_BELOW = 1024
_MOST_BRACKETS_TRIED = 8
# A bracket that may open an answer: the first on its line, one after a colon, a fence or a tag,
# or one that JSON follows, as in `{"` and `[{`. The `[1]` of "As in [1]:" is none of these.
_ANSWER_START = re.compile(
    r"""(?:^|[:>]|```\w*+)[ \t]*+(?P<placed>[{\[])|(?P<plain>\{\s*+"|\[\s*+["{])""", re.M
)


class _GrowingText:
    """Says when a text has grown enough to be worth parsing again."""

    def __init__(self) -> None:
        self.encoded = bytearray()
        self._next_length = 0.0

    def add(self, fragment: str) -> bool:
        self.encoded += fragment.encode(errors="replace")
        length = len(self.encoded)
        if _ALWAYS_BELOW <= length < self._next_length:
            return False
        self._next_length = length * (1 + _GROWTH)
        return True


class Preview:
    """Of one call's arguments."""

    def __init__(self) -> None:
        self._text = _GrowingText()
        self._data: dict[str, Any] = {}

    def add(self, fragment: str) -> dict[str, Any]:
        if self._text.encoded == b"{}":  # It was a placeholder, since more follows.
            self._text = _GrowingText()
        if self._text.add(fragment):
            data = _data_so_far(bytes(self._text.encoded))
            if isinstance(data, dict):
                self._data = data
        return self._data


class AnswerPreview:
    """Gives a view only where it differs from the last. The answer may stand under `key`."""

    def __init__(self, key: str | None) -> None:
        self._key = key
        self._text = _GrowingText()
        self._shown: list[Any] = []  # The last view, if there has been one.

    def add(self, fragment: str) -> list[Any]:
        if not self._text.add(fragment):
            return []
        data = _answer_so_far(self._text.encoded.decode())
        if not data:
            return []
        if isinstance(data, dict) and self._key in data:
            return self.show(data[self._key])
        return self.show(data)

    def show(self, data: Any) -> list[Any]:
        if self._shown == [data]:
            return []
        self._shown = [data]
        return [data]


def _answer_so_far(text: str) -> Any:
    """The data at the first bracket, outside reasoning, that JSON follows. Otherwise None."""
    if not text.lstrip().startswith(("{", '["', "[{")):
        text = _after_reasoning(text)
    for found in islice(_ANSWER_START.finditer(text), _MOST_BRACKETS_TRIED):
        start = found.start("placed" if found["placed"] else "plain")
        if (data := _data_so_far(text[start:].encode())) is not None:
            return data
    return None


def _after_reasoning(text: str) -> str:
    """Reasoning may end without having begun, when its opener was in the prompt."""
    start = 0
    for found in markers_in(text, 0):
        marker = marker_of(found[0])
        if marker.role is Role.REASONING:
            start = found.end() if marker.closes else len(text)
        elif start == len(text) and marker.closes and marker.element is None:
            start = found.end()  # A control token such as `<|end|>` ends the reasoning's message.
    return text[start:]


def _data_so_far(start_of_json: bytes) -> Any:
    try:
        return jiter.from_json(start_of_json, partial_mode="trailing-strings")
    except ValueError:
        return None
