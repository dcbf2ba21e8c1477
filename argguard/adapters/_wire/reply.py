"""What the three APIs' rewriters share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from argguard._providers.api import Answer
from argguard._providers.draft import Draft, Json
from argguard._providers.reader import Reader
from argguard.adapters._policy import Ruling
from argguard.adapters._wire.sse import Frame


class Rewriter(ABC):
    """Turns the replies to one request, and to its re-asks, into the one that the caller sees."""

    def __init__(self, request: Json) -> None:
        self.request = request
        self.spent: Json = {}  # The usage of the replies that were refused.
        self.is_reask = False
        self.begin()

    def begin(self) -> None:
        """Get ready for the next reply."""
        self.readers: list[Reader] = []
        self.held: list[Frame] = []
        self.usage: Json = {}

    def ask_again(self, answers: Sequence[Answer]) -> Json:
        """The fields of the request that change."""
        changes = self._with_answers(answers)
        self.request = self.request | changes
        self.spent, self.is_reask = summed(self.usage, self.spent), True
        self.begin()
        return changes

    def name_of(self, draft: Draft) -> str | None:
        """The name under which a call's schema is listed, or None if it has no JSON to check."""
        return draft.name

    @abstractmethod
    def schemas(self) -> Json: ...

    @abstractmethod
    def load(self, body: Json, text: str) -> None:
        """Read a whole reply."""

    @abstractmethod
    def patch(self, body: Json, rulings: Sequence[Ruling]) -> None:
        """Put the checked arguments into a whole reply."""

    @abstractmethod
    def take(self, frame: Frame) -> bytes:
        """Read one event of a stream, and return what of it may go on at once."""

    @abstractmethod
    def release(self, rulings: Sequence[Ruling]) -> Iterator[bytes]:
        """The rest of a stream, with the checked calls."""

    @abstractmethod
    def _with_answers(self, answers: Sequence[Answer]) -> Json: ...


def summed(usage: Any, spent: Any) -> Any:
    """Add two usage objects, count by count."""
    if isinstance(usage, dict) and isinstance(spent, dict):
        return {key: summed(usage.get(key), spent.get(key)) for key in usage | spent}
    if type(usage) in (int, float) and type(spent) in (int, float):
        return usage + spent
    return spent if usage is None else usage


def objects(value: Any) -> list[Json]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def limit_in(request: Json, *keys: str) -> int | None:
    return next((request[key] for key in keys if type(request.get(key)) is int), None)
