"""A view of arguments, or of an answer, that are still arriving, for display only."""

import re
from typing import Any

import jiter

# Parsing again only after the text has grown by this share keeps the total cost linear.
_GROWTH = 1 / 16
_ALWAYS_BELOW = 1024
# Where an answer starts, after a fence or "Here it is:".
_OPENER = re.compile(r"[{\[]")


class Preview:
    def __init__(self, kinds: tuple[type, ...] = (dict,)) -> None:
        self._kinds = kinds
        self._text = bytearray()
        self._parse_at = 0.0
        self._data: Any = {}

    def add(self, fragment: str) -> Any:
        if self._text == b"{}":  # A placeholder, since more follows.
            self._text.clear()
        self._text += fragment.encode(errors="replace")
        if len(self._text) >= self._parse_at or len(self._text) < _ALWAYS_BELOW:
            self._parse_at = len(self._text) * (1 + _GROWTH)
            try:
                data = jiter.from_json(bytes(self._text), partial_mode="trailing-strings")
            except ValueError:
                return self._data
            self._data = data if isinstance(data, self._kinds) else {}
        return self._data


class AnswerPreview:
    """Gives a view only where it differs from the last. The answer may stand under `key`."""

    def __init__(self, key: str | None) -> None:
        self._key = key
        self._preview: Preview | None = None
        self._parsed: Any = None
        self._shown: list[Any] = []

    def add(self, fragment: str) -> list[Any]:
        if self._preview is None:
            if (opener := _OPENER.search(fragment)) is None:
                return []
            self._preview, fragment = Preview((dict, list)), fragment[opener.start() :]
        earlier, data = self._parsed, self._preview.add(fragment)
        self._parsed = data
        if data is earlier or not data:
            return []
        is_wrapped = isinstance(data, dict) and self._key in data
        return self.show(data[self._key] if is_wrapped else data)

    def show(self, data: Any) -> list[Any]:
        if self._shown == [data]:
            return []
        self._shown = [data]
        return [data]
