"""What the four APIs' readers share: one turn of a model, collected from payloads."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from argguard._calls.call import Call
from argguard._calls.endings import Ending, ending_of, is_finished, within_limit
from argguard._providers.draft import Draft, Json, compact, joined

# News since the last look: text, a fragment of a call, a call that something now follows, or one
# that the server took back.
Note = tuple[Literal["text", "fragment", "followed", "withdrawn"], str, Draft | None]

# An image, a sound or a file in base64. One picture can be larger than any text from a model.
_ENCODED_FILE = re.compile(r"(?<![A-Za-z0-9+/_-])[A-Za-z0-9+/_-]{10000,}+")
_FILE_BYTES_PER_BYTE = 32

WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens read, cached ones included, and tokens written, reasoning included."""

    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        """The sum of the input and output tokens."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        )


class Reader(ABC):
    """Collects one turn from stream events (`feed`) or a whole response (`load`).

    It judges no arguments, and a payload of the wrong shape fails the turn rather than raise.
    `max_tokens` is the request's limit on output, where known.
    """

    def __init__(self, max_tokens: int | None = None) -> None:
        self.drafts: list[Draft] = []
        self.notes: list[Note] = []
        self.usage = Usage()
        self.size = 0  # Bytes of content, without the envelopes of a stream.
        self.detail = ""  # The server's own word for the ending.
        self._max_tokens = max_tokens
        self._beside_the_limit = 0  # Output tokens that `max_tokens` does not apply to.
        self._ending: Ending = "dropped"
        self._texts: list[str] = []

    @property
    def ending(self) -> Ending:
        limit = self._max_tokens if self.drafts else None
        return within_limit(self._ending, self.usage.output_tokens - self._beside_the_limit, limit)

    @property
    def text(self) -> str:
        return joined(self._texts, "replace")

    @property
    def answer(self) -> str:
        """The text without what the API marks as remarks along the way."""
        return self.text

    @property
    def has_other_calls(self) -> bool:
        """Whether the turn calls a provider's tool that the client would have to run."""
        return False

    @property
    def is_resumable(self) -> bool:
        """Whether the next request brings the rest of this turn, to be read after `resume`."""
        return False

    def resume(self) -> None:
        self._ending, self.usage = "dropped", Usage()

    def next_parameters(self, parameters: Mapping[str, Any]) -> Mapping[str, Any]:
        """The provider's parameters, with what the request after this turn must repeat from it."""
        return parameters

    def is_stored(self, parameters: Mapping[str, Any]) -> bool:
        """Whether, under these parameters, the server keeps this turn and all before it."""
        return False

    def feed(self, payload: Any) -> None:
        self._take(self._feed, payload)

    def load(self, response: Any) -> None:
        self._take(self._load, response)
        if self._ending == "dropped" and (self.drafts or self._texts):  # It did arrive whole.
            self._ending = "unstated"

    def end(self, ending: Ending, detail: object) -> None:
        """Record the ending. No later word makes an abnormal turn normal, or unvoids one."""
        worse = self._ending == "cut_off" and not is_finished(ending)
        if self._ending in ("dropped", "normal", "unstated", "paused") or worse:
            self._ending, self.detail = ending, str(detail)

    @abstractmethod
    def history(self, calls: Sequence[Call]) -> list[Json]:
        """The turn as the API wants it back, with `calls` in place of `drafts`."""

    @abstractmethod
    def _feed(self, event: Json) -> None: ...

    @abstractmethod
    def _load(self, response: Json) -> None: ...

    def _take(self, read: Callable[[Json], None], payload: Any) -> None:
        try:
            payload = plain(payload)
            if error := payload.get("error"):
                self._fail(error)
            read(payload)
        except WRONG_SHAPE:
            self.end("failed", "a payload does not have this API's shape")

    def _stop(self, reason: Any) -> None:
        """Take the server's stop reason, if it gives one."""
        if reason:
            self.end(ending_of(reason), reason)

    def _fail(self, error: Any) -> None:
        self.end("failed", error.get("message") if isinstance(error, Mapping) else error)

    def _count(self, content: Any) -> None:
        text = content if isinstance(content, str) else compact(content)
        self.size += len(text) if text.isascii() else len(text.encode(errors="replace"))

    def _count_other(self, content: Any) -> None:
        """Count what is neither the answer's text nor arguments, where files count for less."""
        text = content if isinstance(content, str) else compact(content)
        files = sum(found.end() - found.start() for found in _ENCODED_FILE.finditer(text))
        self._count(text)
        self.size -= files - files // _FILE_BYTES_PER_BYTE

    def _say(self, text: Any) -> None:
        if text := string(text):
            self._count(text)
            self._texts.append(text)
            self.notes.append(("text", text, None))

    def _open(self, id: Any, name: Any, wire: Json, kind: type[Draft] = Draft) -> Draft:
        draft = kind(len(self.drafts), string(id), string(name), wire)
        self._count([id, name])
        self.drafts.append(draft)
        return draft

    def _extend(self, draft: Draft, arguments: Any) -> None:
        """Add a fragment of text, or set arguments that came decoded."""
        if arguments is None or arguments == "":
            return
        self._count(arguments)
        if isinstance(arguments, str):
            draft.fragments.append(arguments)
            draft.length += len(arguments)
            self.notes.append(("fragment", arguments, draft))
        else:
            draft.data = arguments

    def _follow(self, draft: Draft) -> None:
        if not draft.followed:
            draft.followed = True
            self.notes.append(("followed", "", draft))

    def _begin_block(self) -> None:
        if self.drafts:
            self._follow(self.drafts[-1])


def plain(payload: Any) -> Any:
    """An SDK's object as the dict that was on the wire."""
    if isinstance(payload, dict) or not hasattr(payload, "model_dump"):
        return payload
    return payload.model_dump(by_alias=True, exclude_none=True, warnings=False)


def string(value: Any) -> str:
    if not isinstance(value, str | None):
        raise TypeError(f"expected text, got {type(value).__name__}")
    return value or ""


def tokens(usage: Json, *keys: str) -> int:
    return sum(int(usage.get(key) or 0) for key in keys)
