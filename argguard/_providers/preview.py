"""A view of arguments that are still arriving, for display only."""

import jiter

from argguard._providers.draft import Json

# Parsing again only after the text has grown by this share keeps the total cost linear.
_GROWTH = 1 / 16
_ALWAYS_BELOW = 1024


class Preview:
    def __init__(self) -> None:
        self._text = bytearray()
        self._parse_at = 0.0
        self._data: Json = {}

    def add(self, fragment: str) -> Json:
        if self._text == b"{}":  # A placeholder, since more follows.
            self._text.clear()
        self._text += fragment.encode(errors="replace")
        if len(self._text) >= self._parse_at or len(self._text) < _ALWAYS_BELOW:
            self._parse_at = len(self._text) * (1 + _GROWTH)
            try:
                data = jiter.from_json(bytes(self._text), partial_mode="trailing-strings")
            except ValueError:
                return self._data
            self._data = data if isinstance(data, dict) else {}
        return self._data
