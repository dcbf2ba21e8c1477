"""Telling the items that a model repeats after a cut from those that are new.

A list may hold one item twice, so equal values alone prove nothing. Where all the items so far are
different objects, an equal one at the start of a later reply is a repeat. Numbers and words come
twice by chance, so there only the whole list so far, in its order, is one.
"""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from argguard._pipeline.errors.wording import unescaped
from argguard._pipeline.items import Item
from argguard._pipeline.values import same


@dataclass(frozen=True, slots=True)
class Entry:
    """One whole item. Two that say the same have one `key`."""

    item: Item
    key: str
    reply: int  # The number of the reply that added it, or the item that it corrects.

    @property
    def is_valid(self) -> bool:
        return self.item.reading.error is None


class Addition(NamedTuple):
    """An entry that is no repeat. It is new, or `replaces` the refused one at that index."""

    entry: Entry
    replaces: int | None = None


def are_distinct_objects(entries: list[Entry]) -> bool:
    """Whether the valid entries are objects, of which no two are equal."""
    valid = [entry for entry in entries if entry.is_valid]
    are_objects = all(entry.item.raw.startswith("{") for entry in valid)
    return are_objects and len({entry.key for entry in valid}) == len(valid)


def may_be_rewrite(refused: Entry, later: Entry) -> bool:
    """Whether `later` has all of the refused item that was not found wrong."""
    return all(_comparisons(refused, later))


def is_rewrite(refused: Entry, later: Entry) -> bool:
    """As `may_be_rewrite`, and there was something to compare."""
    comparisons = _comparisons(refused, later)
    return bool(comparisons) and all(comparisons)


def _comparisons(refused: Entry, later: Entry) -> list[bool]:
    """For each part that a correction would keep, whether the two items share it."""
    old, new, error = refused.item.reading.data, later.item.reading.data, refused.item.reading.error
    assert error is not None
    if not isinstance(new, dict):
        return [False] if refused.item.raw.startswith("{") else []
    paths = [problem.path for problem in error.problems]
    if isinstance(old, dict) and "" not in paths:
        sound_keys = old.keys() - {unescaped(path.split("/")[1]) for path in paths}
        return [same(old[key], new.get(key)) for key in sound_keys]
    # Nothing says which of its members is wrong, so only its strings can be recognised.
    return [value in refused.item.raw for value in new.values() if isinstance(value, str)]


class Repeats(ABC):
    """Filters one reply that should go on after the `earlier` items."""

    def __init__(self, earlier: list[Entry]) -> None:
        self._earlier = list(earlier)

    @abstractmethod
    def take(self, entry: Entry) -> list[Addition]:
        """Take the reply's next item, and give those that are now known to be no repeats."""

    def at_end_of_list(self) -> list[Addition]:
        """The items that were held back, and are no repeats since the list ends with them."""
        return []


def repeats_after(earlier: list[Entry]) -> Repeats:
    return _ByValue(earlier) if are_distinct_objects(earlier) else _OfWholeList(earlier)


class _ByValue(Repeats):
    """Drops the objects that came before, unless the reply begins with a new one, as was asked."""

    def __init__(self, earlier: list[Entry]) -> None:
        super().__init__(earlier)
        self._not_yet_repeated = Counter(entry.key for entry in earlier)
        self._refused = [entry for entry in earlier if not entry.is_valid]
        self._at_same_place = iter(enumerate(self._earlier))
        self._has_gone_on = False
        self._has_repeated = False
        self._has_started_over = False  # An item has come again at its own place in the list.

    def take(self, entry: Entry) -> list[Addition]:
        index, earlier = next(self._at_same_place, (None, None))
        if self._has_gone_on:
            return [Addition(entry)]
        if self._not_yet_repeated[entry.key] > 0:
            self._not_yet_repeated[entry.key] -= 1
            self._has_repeated = True
            if earlier is not None and earlier.key == entry.key:
                self._has_started_over = True
            return []
        if self._has_started_over and earlier is not None and not earlier.is_valid:
            return [Addition(entry, index if may_be_rewrite(earlier, entry) else None)]
        # A model that repeats itself may spoil a valid item, or mend a refused one.
        if entry.is_valid and not self._has_repeated:
            self._has_repeated = any(may_be_rewrite(old, entry) for old in self._refused)
            self._has_gone_on = not self._has_repeated
        return [Addition(entry)]


class _OfWholeList(Repeats):
    """Holds items back as long as they follow the earlier ones, and drops them if all have come."""

    def __init__(self, earlier: list[Entry]) -> None:
        super().__init__(earlier)
        self._held: list[Entry] = []
        self._has_gone_on = False

    def take(self, entry: Entry) -> list[Addition]:
        if self._has_gone_on:
            return [Addition(entry)]
        earlier = self._earlier[len(self._held)]
        self._held.append(entry)
        if not self._stands_for(earlier, entry):
            return self.at_end_of_list()
        if len(self._held) < len(self._earlier):
            return []
        repeats = enumerate(self._release())
        return [Addition(again, i) for i, again in repeats if not self._earlier[i].is_valid]

    def at_end_of_list(self) -> list[Addition]:
        return [Addition(entry) for entry in self._release()]

    def _stands_for(self, earlier: Entry, entry: Entry) -> bool:
        if earlier.key == entry.key:
            return True
        return not earlier.is_valid and may_be_rewrite(earlier, entry)

    def _release(self) -> list[Entry]:
        held, self._held, self._has_gone_on = self._held, [], True
        return held
