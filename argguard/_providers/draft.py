"""A call as it arrives, before any check."""

import json
from collections.abc import Mapping
from typing import Any

import jiter

from argguard._calls.verdict import SentCall

Json = dict[str, Any]


class Draft:
    """The id, name and arguments of one call, as the server sent them."""

    def __init__(self, index: int, id: str, name: str, wire: Json) -> None:
        self.index = index
        self.id = id  # Empty where the server gave none.
        self.name = name
        self.wire = wire  # What history must repeat with this call, such as a signature.
        self.fragments: list[str] = []
        self.length = 0
        self.data: Any = None  # Arguments that arrived decoded.
        self.followed = False  # A later call or block began.
        self.unfinished = False  # The server itself marks this call as not whole.

    @property
    def raw(self) -> Any:
        """The arguments: text, or data where the server sent an object."""
        if self.data is not None and not self.fragments:
            return self.data
        return joined(self.fragments)

    @property
    def text(self) -> str:
        raw = self.raw
        return raw if isinstance(raw, str) else compact(raw)

    def sent(self) -> SentCall:
        """The call as it stands now, for the verdict."""
        return SentCall(self.id, self.name, self.raw, self.followed, self.unfinished)

    def is_whole(self) -> bool:
        raw = self.raw
        whole = strict_object(raw) is not None if isinstance(raw, str) else isinstance(raw, Mapping)
        return whole and not self.unfinished


def strict_object(text: str) -> Json | None:
    try:
        data = jiter.from_json(text.encode(), allow_inf_nan=False)
    except ValueError:
        return None
    return data if isinstance(data, dict) else None


def joined(fragments: list[str], errors: str = "surrogatepass") -> str:
    """Join fragments, and with them any surrogate pair that a server split between two."""
    text = "".join(fragments)
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", errors)


def compact(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=str)
