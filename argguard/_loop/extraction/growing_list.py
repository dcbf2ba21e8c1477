"""The list that the replies of one extraction add up to, with each item in it once."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto

from argguard._calls.canonical_arguments import with_schema_defaults
from argguard._loop.extraction.repeats import (
    Addition,
    Entry,
    are_distinct_objects,
    is_rewrite,
    may_be_rewrite,
    repeats_after,
)
from argguard._pipeline.items import Item, ListReading
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import canonical


class _Effect(Enum):
    """What a correction does to its refused item."""

    REPLACES = auto()
    SETTLES = auto()  # Another reply has given the item already, so the refused copy is dropped.
    NOTHING = auto()  # It is some other item.


class GrowingList:
    """Each method that takes items gives back those that are valid, and were not given before.

    `shape` is that of one item, with its defaults.
    """

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._entries: list[Entry] = []  # Every whole item, the refused ones too, in order.
        self._reply = 0
        self._repeats = repeats_after([])

    @property
    def items(self) -> list[Item]:
        return [entry.item for entry in self._entries]

    @property
    def refused(self) -> dict[int, Item]:
        """The refused items, by their index."""
        return {index: entry.item for index, entry in self._refused_entries().items()}

    @property
    def has_grown(self) -> bool:
        """Whether the present reply has added an item."""
        return bool(self._entries) and self._entries[-1].reply == self._reply

    def begin_reply(self) -> None:
        self._reply += 1
        self._repeats = repeats_after(self._entries)

    def extend(self, items: Iterable[Item]) -> list[Item]:
        """Take the next items of a reply that was asked for the list, or for its rest."""
        entries = map(self._entry_of, items)
        return self._add([added for entry in entries for added in self._repeats.take(entry)])

    def close(self) -> list[Item]:
        """Take the end of the list."""
        return self._add(self._repeats.at_end_of_list())

    def correct(self, reply: ListReading) -> list[Item]:
        """Take a reply that was asked for the refused items."""
        refused = self._refused_entries()
        valid = [entry for entry in self._entries if entry.is_valid]
        sent = list(map(self._entry_of, reply.items))
        if reply.error is not None or len(sent) > len(refused):
            sent = _without_repeats(sent, valid)  # It may be the whole list again, or its start.
        begun = len(sent) + 1 if reply.goes_on else len(sent)
        if begun > len(refused):  # Nothing shows which of them are the corrections.
            return []
        is_each_item_unique = bool(valid) and are_distinct_objects(valid)
        given = {entry.key: entry for entry in valid}
        additions, settled = [], set()
        for index, correction in _paired(sent, refused).items():
            effect = _effect(correction, refused[index], given, is_each_item_unique)
            if effect is _Effect.REPLACES:
                additions.append(Addition(correction, index))
                if correction.is_valid:
                    given[correction.key] = replace(correction, reply=refused[index].reply)
            elif effect is _Effect.SETTLES:
                settled.add(index)
        corrected = self._add(additions)
        self._entries = [entry for i, entry in enumerate(self._entries) if i not in settled]
        return corrected

    def _add(self, additions: list[Addition]) -> list[Item]:
        for entry, index in additions:
            if index is None:
                self._entries.append(entry)
            else:
                self._entries[index] = replace(entry, reply=self._entries[index].reply)
        return [entry.item for entry, _ in additions if entry.is_valid]

    def _refused_entries(self) -> dict[int, Entry]:
        return {index: entry for index, entry in enumerate(self._entries) if not entry.is_valid}

    def _entry_of(self, item: Item) -> Entry:
        data = item.reading.data
        is_unreadable = item.reading.error is not None and data is None
        key = item.raw if is_unreadable else canonical(with_schema_defaults(data, self._shape))
        return Entry(item, key, self._reply)


def _without_repeats(sent: list[Entry], valid: list[Entry]) -> list[Entry]:
    not_yet_repeated = Counter(entry.key for entry in valid)
    others = []
    for entry in sent:
        if not_yet_repeated[entry.key] > 0:
            not_yet_repeated[entry.key] -= 1
        else:
            others.append(entry)
    return others


def _paired(sent: list[Entry], refused: dict[int, Entry]) -> dict[int, Entry]:
    """Each correction, by the index of the refused item that it is most likely meant for."""
    unpaired, pairs = dict(refused), {}
    # Where some are missing, an item's place alone says nothing.
    fits = may_be_rewrite if len(sent) == len(refused) else is_rewrite
    for correction in sent:
        index = next(iter(unpaired))
        if not fits(unpaired[index], correction):
            index = _most_alike(correction, unpaired)
        del unpaired[index]
        pairs[index] = correction
    return pairs


def _effect(
    correction: Entry, refused: Entry, given: dict[str, Entry], is_each_item_unique: bool
) -> _Effect:
    """`given` has the valid items by their key."""
    twin = given.get(correction.key)
    if twin is None and correction.is_valid:
        return _Effect.REPLACES
    if twin is not None and is_each_item_unique:
        is_copy = twin.reply != refused.reply and is_rewrite(refused, correction)
        return _Effect.SETTLES if is_copy else _Effect.NOTHING
    return _Effect.REPLACES if may_be_rewrite(refused, correction) else _Effect.NOTHING


def _most_alike(correction: Entry, refused: dict[int, Entry]) -> int:
    """The index of the refused item that shares the most words with `correction`."""
    words = _words_of(correction)
    return max(refused, key=lambda index: len(words & _words_of(refused[index])))


def _words_of(entry: Entry) -> set[str]:
    return set(re.findall(r"\w+", entry.item.raw))
