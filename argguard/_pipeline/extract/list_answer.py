"""Which list in a reply is its answer. It may stand wherever any other answer may."""

import re
from typing import Any

from argguard._pipeline.errors.wording import folded
from argguard._pipeline.extract import cues
from argguard._pipeline.extract.answer import find_answer
from argguard._pipeline.extract.layout import Landmark, Layout
from argguard._pipeline.extract.lists import (
    Form,
    ListReader,
    ScannedItem,
    ScannedList,
    opening_at,
)
from argguard._pipeline.options import Options
from argguard._pipeline.repair import BLANK, Refusal, ScannedValue, read_value
from argguard._pipeline.schema.shape import Shape, list_of

# The closer of the object around a list, with a trailing comma before it or without.
_WRAPPER_END = re.compile(rf"{BLANK}(?:,?{BLANK}(?:\}}|(?=```))|\Z)")
# The `,` of `{"people": [1],` at the end of the text.
_LAST_COMMA = re.compile(rf"{BLANK},{BLANK}\Z")
# An object that starts a later line.
_NEXT_LINE = re.compile(r"[ \t\r]*+\n\s*+\{")
# A bracket or a fence that starts a line.
_NEW_BLOCK = re.compile(r"\n(?:\[|```\w)")
# A string, up to its closing quote or the end of its line: `"see [1] or"`.
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
# A `]` that no more of a value follows, as in `] Sorry`.
_END_OF_OUTER_LIST = re.compile(r"""\]\s*+(?![,\]}"'])""")


class CutInFirstItem(Refusal):
    """The list has no whole item, but it was not going to be empty."""


class _StoppedList(Refusal):
    """A fault that hides where an item ends. The list is `whole_up_to` that offset."""

    def __init__(self, cause: Refusal, whole_up_to: int) -> None:
        super().__init__(cause.rule, cause.offset, cause.path)
        self.whole_up_to = whole_up_to


def find_list(text: str, item: Shape, options: Options) -> ScannedList:
    """The items of the answer, as far as they are whole. Raises Refusal if there is no answer."""
    try:
        return _ListSearch(item).find(text, options)
    except _StoppedList as stop:
        # The search could not go on, so it has not judged what stands around the list.
        if _may_be_replaced(text, stop.offset):
            raise
        # It can judge what stands before it in a text that is cut off where the fault begins.
        search = _ListSearch(item, ends_at_a_fault=True)
        before_fault = search.find(text[: stop.whole_up_to], options)
        return before_fault._replace(stop=stop, goes_on=True)


def _may_be_replaced(text: str, fault: int) -> bool:
    """Whether what follows the fault in a list takes it back, or may be another answer."""
    if _NEW_BLOCK.search(text, fault) or cues.retracts(text, fault):
        return True
    rest = _STRING.sub('""', text[fault:])
    end = _END_OF_OUTER_LIST.search(rest)
    return end is not None and any(bracket in rest[end.end() :] for bracket in "[{")


class _ListSearch:
    """The search for any answer, in which each list is read item by item.

    That search knows only whole values. So a list that is cut off is shown to it as a whole one,
    and the list that it chooses is then looked up by its start.
    """

    def __init__(self, item: Shape, ends_at_a_fault: bool = False) -> None:
        self._item = item
        self._ends_at_a_fault = ends_at_a_fault
        self._lists: dict[int, ScannedList] = {}

    def find(self, text: str, options: Options) -> ScannedList:
        found = find_answer(text, list_of(self._item), options, read=self._read)
        for start, other in self._lists.items():
            if start > found.start and other.stop is not None:
                # It agrees with the answer so far, but may have gone on otherwise.
                raise Refusal("competing_values", start)
        if text[found.start] == "{" and _follows_broken_item(text, found.start):
            raise Refusal("broken_outer", found.start)
        if found.start in self._lists:
            return self._lists[found.start]._replace(repairs=found.repairs)
        return _list_in_other_value(found, self._item, options)

    def _read(
        self,
        text: str,
        start: int,
        shape: Shape,
        options: Options,
        ending: re.Pattern[str] | None,
        *rest: Any,
    ) -> ScannedValue:
        """As `read_value`."""
        scanned = _list_at(text, start, self._item, options, ending)
        if scanned is None or (scanned.stop and _is_in_a_sentence(text, start)):
            return read_value(text, start, shape, options, ending, *rest)
        if scanned.stop is not None:
            self._raise_unless_cut_after_an_item(text, scanned, scanned.stop)
        self._lists[start] = scanned
        return _as_one_value(start, scanned)

    def _raise_unless_cut_after_an_item(
        self, text: str, scanned: ScannedList, stop: Refusal
    ) -> None:
        is_cut = stop.code == "truncated"
        if not scanned.items and is_cut and scanned.goes_on:
            raise CutInFirstItem(stop.rule, stop.offset, stop.path)
        if not scanned.items:
            raise stop
        if not is_cut and not self._ends_at_a_fault:
            raise _StoppedList(stop, _after_comma(text, scanned.items[-1].end))


def _follows_broken_item(text: str, start: int) -> bool:
    """Whether what was taken for words is an item, as the `25}` of `25}, {"age": 30}]` is."""
    return text[:start].rstrip(", \t\r\n").endswith("}")


def _list_in_other_value(found: ScannedValue, item: Shape, options: Options) -> ScannedList:
    """The list that an answer stands for, although it is not written as one."""
    if isinstance(found.data, list):  # It is spelled as no array is, such as a tuple.
        return _whole_list_in(found.encoded.decode(), found, item, options)
    if isinstance(found.data, str) and found.data.lstrip().startswith(("[", "{")):
        found.repairs["double_encoded"] = found.start
        return _whole_list_in(found.data, found, item, options)
    if not isinstance(found.data, dict):
        raise Refusal("no_json", found.start)
    # An object that has none of an item's keys is one line, and validation says what is wrong.
    return ScannedList(
        Form.LINES, [ScannedItem(found.start, found.end, found)], {}, found.end, None
    )


def _whole_list_in(inner: str, found: ScannedValue, item: Shape, options: Options) -> ScannedList:
    """The list in the text `inner`, which stands for the answer `found`."""
    scanned = find_list(inner, item, options)
    items = [each._replace(own_text=each.text_in(inner)) for each in scanned.items]
    return scanned._replace(items=items, repairs=found.repairs, end=found.end)


def read_lines_as_list(
    text: str, start: int, shape: Shape, options: Options, *rest: Any
) -> ScannedValue:
    """As `read_value`, but two or more objects on lines of their own are one list."""
    if text[start] == "{":
        if text[start - 1 : start] == "\n" and _follows_broken_item(text, start):
            raise Refusal("broken_outer", start)
        lines = ListReader(Form.LINES, shape.child(0), options).read_all(text, start)
        if lines.items and lines.stop is not None:
            raise lines.stop
        if len(lines.items) > 1:
            for line in lines.items:
                if line.refusal is not None:
                    raise line.refusal
                assert line.value is not None
                lines.repairs.update(line.value.repairs | lines.repairs)
            lines.repairs["json_lines"] = start
            return _as_one_value(start, lines)
    return read_value(text, start, shape, options, *rest)


def start_of_leading_value(text: str) -> int | None:
    """The first bracket of a reply in which only reasoning, fences and markup precede it.

    After words it may be a draft, since they may be reasoning that the prompt opened.
    """
    layout = Layout(text)
    while True:
        kind, mark = layout.next()
        if mark is None or layout.prose or kind is Landmark.CLOSER:
            return None
        if kind is Landmark.OPENER:
            is_in_unknown_element = layout.element is not None
            return None if is_in_unknown_element else mark.start()
        if not layout.enter(kind, mark):
            layout = Layout(text, layout.offset)


def _list_at(
    text: str, start: int, item: Shape, options: Options, ending: re.Pattern[str] | None
) -> ScannedList | None:
    """None if the bracket at `start` opens a value that is no list of such items."""
    if text[start] not in "[{":
        return None
    opening = opening_at(text, start, item)
    scanned = ListReader(opening.form, item, options, ending).read_all(text, opening.body)
    if opening.form is Form.ARRAY:
        return scanned
    if opening.form is Form.WRAPPED:
        if scanned.stop is not None:
            return scanned
        if _LAST_COMMA.match(text, scanned.end):
            return scanned._replace(end=len(text), stop=Refusal("cut_off", len(text)))
        closer = _WRAPPER_END.match(text, scanned.end)
        if closer and not _is_first_of_lines(text, closer.end(), item):
            return scanned._replace(end=closer.end())
        # The object has other values or other lines after it, so it may be a line.
        scanned = ListReader(Form.LINES, item, options, ending).read_all(text, start)
    is_unrelated = len(scanned.items) == 1 and not _has_a_key_of(scanned.items[0], item)
    return None if is_unrelated and scanned.stop is None else scanned


def _is_first_of_lines(text: str, end: int, item: Shape) -> bool:
    """Where an item may have any key, only the next line shows that `{"a": [1]}` is an item."""
    return not item.keys and _NEXT_LINE.match(text, end) is not None


def _is_in_a_sentence(text: str, start: int) -> bool:
    """There a bracket that is not closed is no list: `For x in [0, 1) we get`."""
    before = text[max(start - 80, 0) : start].rpartition("\n")[2].rstrip()
    return before[-1:].isalnum() and not before.lstrip().startswith("```")


def _has_a_key_of(line: ScannedItem, item: Shape) -> bool:
    if line.value is None or not item.keys:
        return True
    return any(folded(key) in item.folded_keys for key in line.value.data)


def _as_one_value(start: int, scanned: ScannedList) -> ScannedValue:
    """The list as the search for an answer sees it. An unreadable item stands there as null."""
    values = [item.value for item in scanned.items]
    encoded = b", ".join(b"null" if value is None else value.encoded for value in values)
    data = [None if value is None else value.data for value in values]
    return ScannedValue(b"[%s]" % encoded, data, scanned.repairs, start, scanned.end)


def _after_comma(text: str, offset: int) -> int:
    """A number is whole only with its comma, so the cut goes after that."""
    comma = text.find(",", offset)
    return comma + 1 if comma >= 0 and not text[offset:comma].strip() else offset
