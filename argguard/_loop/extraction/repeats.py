"""Telling the items that a model repeats after a cut from those that are new.

A list may hold one item twice, so equal values alone prove nothing. Where all the items so far are
different objects, an equal one at the start of a later reply is a repeat. Numbers and words come
twice by chance, so there only the whole list so far, in its order, is one.
"""

from collections import Counter

from argguard._pipeline.items import Item
from argguard._pipeline.values import canonical


def key_of(item: Item) -> str:
    """What two items share if they say the same."""
    is_unreadable = item.reading.error is not None and item.reading.data is None
    return item.raw if is_unreadable else canonical(item.reading.data)


def are_distinct_objects(items: list[Item]) -> bool:
    are_objects = all(item.raw.startswith("{") for item in items)
    return are_objects and len(set(map(key_of, items))) == len(items)


class Repeats:
    """Filters one reply that should go on after the `earlier` items."""

    def __init__(self, earlier: list[Item]) -> None:
        self._keys = list(map(key_of, earlier))
        self._not_yet_repeated = Counter(self._keys)
        self._goes_by_value = are_distinct_objects(earlier)
        self._held: list[Item] = []  # They are repeats if the rest of the earlier items follow.
        self._is_at_start = bool(earlier)  # No new item has come yet.
        self._position = 0
        self.has_restarted = False

    def new_among(self, item: Item) -> list[Item]:
        """Take the reply's next item, and give those that are now known to be new."""
        position, key = self._position, key_of(item)
        self._position += 1
        if self._goes_by_value:
            return [] if self._is_repeated_object(position, key) else [item]
        if not self._is_at_start:
            return [item]
        self._held.append(item)
        if key != self._keys[position]:
            return self.release()
        if len(self._held) == len(self._keys):
            self.release()
        return []

    def release(self) -> list[Item]:
        """The items that were held. They are new if the list ends with them."""
        held, self._held, self._is_at_start = self._held, [], False
        return held

    def _is_repeated_object(self, position: int, key: str) -> bool:
        if position == 0 and self._keys[:1] == [key]:
            self.has_restarted = True
        may_repeat = self._is_at_start or self.has_restarted
        if may_repeat and self._not_yet_repeated[key] > 0:
            self._not_yet_repeated[key] -= 1
            return True
        self._is_at_start = False
        return False
