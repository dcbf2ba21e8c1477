"""The pipeline for a list: each whole item goes through stages 3 to 5 by itself."""

import codecs
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

from argguard._pipeline import recovery
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.extract.list_answer import CutInFirstItem, find_list, start_of_leading_value
from argguard._pipeline.extract.lists import (
    Ahead,
    Form,
    ListReader,
    ScannedItem,
    ScannedList,
    opening_at,
)
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.repair import Refusal
from argguard._pipeline.result import Parsed, Reading, Repair, as_repairs
from argguard._pipeline.strict.parsing import as_text

T = TypeVar("T")

# After a try that finds nothing, the text must grow by this share, so that time stays linear.
_GROWTH_BEFORE_A_NEW_TRY = 1 / 16


@dataclass(frozen=True, slots=True)
class Items(Generic[T]):
    """What `check_items` found. It is true only if `ok`.

    `values` are the whole, valid items, in order, and `errors` has the others by their index.
    `complete` says whether the list was closed. If not, `error` says why reading stopped.
    """

    values: list[T]
    errors: dict[int, GuardError]
    complete: bool
    error: GuardError | None

    @property
    def ok(self) -> bool:
        """Whether the list was closed, and every item is valid."""
        return self.complete and not self.errors

    def __bool__(self) -> bool:
        return self.ok


class Item(NamedTuple):
    """One whole item as it was written, and what the pipeline made of it."""

    raw: str
    reading: Reading


class ListReading(NamedTuple):
    items: list[Item]
    repairs: tuple[Repair, ...]  # Those around and between the items.
    error: GuardError | None  # Why reading stopped.
    goes_on: bool = False  # Another item had begun where it stopped, so at least one is missing.

    @classmethod
    def refused(cls, error: GuardError) -> "ListReading":
        return cls([], (), error)

    @property
    def all_repairs(self) -> tuple[Repair, ...]:
        """One of each kind. The offset of one inside an item counts from that item's start."""
        inner = [repair for item in self.items for repair in item.reading.repairs]
        first_of_kind: dict[str, Repair] = {}
        for repair in (*self.repairs, *inner):
            first_of_kind.setdefault(repair.kind, repair)
        return tuple(first_of_kind.values())

    def as_items(self) -> Items[Any]:
        readings = [item.reading for item in self.items]
        values = [reading.value for reading in readings if reading.error is None]
        errors = {i: reading.error for i, reading in enumerate(readings) if reading.error}
        return Items(values, errors, self.error is None, self.error)


def read_list(pipeline: Pipeline, raw: Any, context: Any) -> ListReading:
    """The list in `raw`. `pipeline` is that of one item. It never raises on a model's input."""
    return ItemStream(pipeline, context).finish(raw)


class ItemStream:
    """Gives each item of a reply that arrives in pieces, once nothing later can change it.

    Only a list that opens the reply is read early, and of the objects around a list only one
    with one of `wrapper_keys`. Any other may be a draft, or one value of several. `amend` may
    replace what the pipeline made of an item.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        context: Any,
        wrapper_keys: Collection[str] = (),
        amend: Callable[[Reading], Reading] = lambda reading: reading,
    ) -> None:
        self._pipeline = pipeline
        self._context = context
        self._wrapper_keys = wrapper_keys
        self._amend = amend
        # Where the text is known to be cut, nothing that it leaves open may be closed for it.
        self._options_at_a_cut = replace(pipeline.options, finished=False)
        self.given: list[Item] = []
        self._rest = ""  # The text from the next item on. Before the list, all of the text.
        self._next_try = 0  # How long `_rest` must be.
        self._reader: ListReader | None = None
        self._has_stopped = False

    def feed(self, piece: str) -> list[Item]:
        """The items that this piece has made whole."""
        if self._has_stopped:
            return []
        self._rest += piece
        if len(self._rest) < self._next_try:
            return []
        items = list(self._new_items())
        self.given += items
        self._next_try = int(len(self._rest) * (1 + _GROWTH_BEFORE_A_NEW_TRY))
        if len(self._rest) > self._pipeline.options.limits.max_bytes:
            self._has_stopped = True
        return items

    def finish(self, raw: Any, *, is_cut: bool = False) -> ListReading:
        """The whole reply's list. Those of its items that were `given` are not checked again.

        `is_cut` says that the reply did not end by itself, however whole it looks.
        """
        options = self._options_at_a_cut if is_cut else self._pipeline.options
        try:
            text = recovery.as_text(_without_half_a_character(as_text(raw, options.limits)))
        except GuardError as error:
            return ListReading.refused(about_answer(error))
        try:
            scanned = find_list(text, self._pipeline.shape, options)
        except Refusal as refusal:
            goes_on = isinstance(refusal, CutInFirstItem)
            return ListReading([], (), self._error(refusal, text), goes_on)
        repairs = as_repairs(scanned.repairs)
        if repairs and options.repair == "off":
            return ListReading.refused(self._error(Refusal("not_strict", repairs[0].offset), text))
        if is_cut and scanned.stop is None:
            scanned = _before_the_cut(scanned, text, is_decoded=not isinstance(raw, str))
        stop = None if scanned.stop is None else self._error(scanned.stop, text)
        items = list(self._all_items(text, scanned))
        return ListReading(items, repairs, stop, scanned.goes_on)

    def _all_items(self, text: str, scanned: ScannedList) -> Iterator[Item]:
        for index, item in enumerate(scanned.items):
            raw = item.text_in(text)
            was_given = index < len(self.given) and self.given[index].raw == raw
            yield self.given[index] if was_given else self._checked(item, raw)

    def _new_items(self) -> Iterator[Item]:
        reader = self._reader or self._open_list()
        if reader is None:
            return
        text, start = self._rest, 0
        while not self._has_stopped and not _is_unclosed_object(text, start):
            try:
                item = reader.read_item(text, start)
                gap = reader.gap_after(text, item)
            except Refusal:  # More text may mend it. If not, `finish` says why.
                break
            if not reader.surely_ends(text, item, gap):
                break
            yield self._checked(item, item.text_in(text))
            start = gap.end
            self._has_stopped = gap.ahead is not Ahead.ITEM
        self._rest = text[start:]

    def _open_list(self) -> ListReader | None:
        """Start to read, if the text has come to the first item of a list that may be trusted."""
        text, shape, options = self._rest, self._pipeline.shape, self._options_at_a_cut
        start = start_of_leading_value(text)
        if start is None or options.repair == "off":
            return None
        opening = opening_at(text, start, shape)
        if opening.form is Form.WRAPPED and opening.key not in self._wrapper_keys:
            return None
        reader = ListReader(opening.form, shape, options)
        first = reader.first_gap(text, opening.body)
        # Until its first line is whole, `{"peo` may still become the object around a list.
        may_be_wrapper = opening.form is Form.LINES and "}" not in text[start:]
        if first.ahead is not Ahead.ITEM or may_be_wrapper:
            return None
        self._reader, self._rest = reader, text[first.end :]
        return reader

    def _checked(self, item: ScannedItem, raw: str) -> Item:
        """An item's offsets, lines and columns count from its own start."""
        if item.refusal is not None:
            offset = item.refusal.offset - item.start
            refusal = Refusal(item.refusal.rule, offset, item.refusal.path)
            return Item(raw, Reading.refused(self._error(refusal, raw)))
        assert item.value is not None
        offsets = {kind: offset - item.start for kind, offset in item.value.repairs.items()}
        if offsets and self._pipeline.options.repair == "off":
            refusal = Refusal("not_strict", min(offsets.values()))
            return Item(raw, Reading.refused(self._error(refusal, raw)))
        parsed = Parsed(item.value.encoded, item.value.data, as_repairs(offsets))
        reading = self._amend(self._pipeline.read_item(parsed, raw, self._context))
        if reading.error is not None:
            return Item(
                raw, Reading(reading.data, None, reading.repairs, about_answer(reading.error))
            )
        return Item(raw, reading)

    def _error(self, refusal: Refusal, text: str) -> GuardError:
        error = self._pipeline.report(refusal.to_error(text), text).error
        assert error is not None
        return about_answer(error)


def _is_unclosed_object(text: str, start: int) -> bool:
    """Most pieces of a stream end inside an object, which shows without reading it."""
    return text.startswith("{", start) and text.find("}", start) < 0


def _without_half_a_character(raw: str | bytes) -> str | bytes:
    """Bytes that are cut off may end inside a character. Any other fault in them stays."""
    if isinstance(raw, str):
        return raw
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(raw)
    except UnicodeDecodeError:
        return raw


def _before_the_cut(scanned: ScannedList, text: str, is_decoded: bool) -> ScannedList:
    """What can be trusted of a list that looks whole, in a reply that was cut off."""
    cut = scanned._replace(stop=Refusal("cut_off", len(text)))
    if is_decoded:  # The server has closed whatever was open, so the last item may be half of one.
        return cut._replace(items=scanned.items[:-1], goes_on=bool(scanned.items))
    has_more_after_it = bool(text[scanned.end :].strip("` \t\r\n"))
    if scanned.form is Form.LINES and not has_more_after_it:
        return cut  # Lines have no closer, so they look whole after any line.
    may_be_draft = start_of_leading_value(text) is None
    if may_be_draft:
        return cut._replace(items=[])
    return cut if has_more_after_it else scanned
