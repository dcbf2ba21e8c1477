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
_WRAPPER_END = re.compile(rf"{BLANK},?{BLANK}(?:\}}|\Z|(?=```))")
# A bracket or a fence that starts a line. After a broken list, it may be the correction.
_ANOTHER_LIST = re.compile(r"\n(?:\[|```\w)")


class _StoppedList(Refusal):
    """A fault that hides where an item ends. The list is `whole_up_to` that offset."""

    def __init__(self, cause: Refusal, whole_up_to: int) -> None:
        super().__init__(cause.rule, cause.offset, cause.path)
        self.whole_up_to = whole_up_to


def find_list(text: str, item: Shape, options: Options) -> ScannedList:
    """The items of the answer, as far as they are whole. Raises Refusal if there is no answer."""
    try:
        return _find_list(text, item, options)
    except _StoppedList as stop:
        # The search could not go on, so it has not judged what stands around the list.
        if _ANOTHER_LIST.search(text, stop.offset) or cues.retracts(text, stop.offset):
            raise
        # It can judge what stands before it in a text that is cut off where the fault begins.
        before_fault = _find_list(text[: stop.whole_up_to], item, options, is_cut_by_us=True)
        return before_fault._replace(stop=stop)


def _find_list(text: str, item: Shape, options: Options, is_cut_by_us: bool = False) -> ScannedList:
    lists: dict[int, ScannedList] = {}  # By their start.

    def read(text: str, start: int, shape: Shape, options: Options, *rest: Any) -> ScannedValue:
        scanned = _list_at(text, start, item, options, ending=rest[0])
        if scanned is None or (scanned.stop and _is_in_a_sentence(text, start)):
            return read_value(text, start, shape, options, *rest)
        is_cut = scanned.stop is not None and (scanned.stop.code == "truncated" or is_cut_by_us)
        if scanned.stop and not scanned.items:
            raise scanned.stop
        if scanned.stop and not is_cut:
            raise _StoppedList(scanned.stop, _after_comma(text, scanned.items[-1].end))
        lists[start] = scanned
        return _as_one_value(start, scanned)

    found = find_answer(text, list_of(item), options, read=read)
    if found.start in lists:
        return lists[found.start]._replace(repairs=found.repairs)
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
    return ScannedList(scanned.form, items, found.repairs, found.end, scanned.stop)


def read_lines_as_list(
    text: str, start: int, shape: Shape, options: Options, *rest: Any
) -> ScannedValue:
    """As `read_value`, but two or more objects on lines of their own are one list."""
    if text[start] == "{":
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
        if closer := _WRAPPER_END.match(text, scanned.end):
            return scanned._replace(end=closer.end())
        # The array is not the object's only value, so the object may be a line.
        scanned = ListReader(Form.LINES, item, options, ending).read_all(text, start)
    is_unrelated = len(scanned.items) == 1 and not _has_a_key_of(scanned.items[0], item)
    return None if is_unrelated and scanned.stop is None else scanned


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
