"""Reading a list one item at a time, so that a cut or a bad item loses no other.

A list is an array, JSON Lines, or an object whose only value is an array. An item counts only once
it is known to be whole: `[12, 34, 5` has two, since the third may go on.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from argguard._pipeline.errors.wording import folded
from argguard._pipeline.options import Options
from argguard._pipeline.repair import BLANK, Refusal, ScannedValue, read_value, skip_blank
from argguard._pipeline.schema.shape import Shape, list_of

# The start of `{"people": [`.
_WRAPPER = re.compile(rf"""\{{{BLANK}["']?(?P<key>[\w -]{{1,100}}+)["']?{BLANK}:{BLANK}(?=\[)""")
# A string in either kind of quotes, with every inner quote escaped.
_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
# A number or a word. Any other sign may open something that holds commas, as in `date(1, 2, 3)`.
_WORD = r"[\w.…+%-]++"
# An item that is no container: a string, `1,000` (which is one number, and refused), or one word.
_SCALAR = re.compile(rf"{_STRING}|“[^“”]*+”|-?\d{{1,3}}(?:,\d{{3}})*?,0\d\d\b|{_WORD}", re.S)
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|[\[\]{{}}()]", re.S)
# The start of another item: `{`, `"a`, `-1`, `true`, `...`. In prose, `to close` is none.
_ITEM_AHEAD = re.compile(r"""[\[{("'“\d.…-]|(?i:true|false|null|none)\b""")
# The end of `{"a": "b"}`. If its last quote was not escaped, the item goes on after it.
_ENDS_IN_A_STRING = re.compile(r"""["'][\s\]}]*+\Z""")
# `"age":` or `age:`, which belongs inside an object.
_KEY_AHEAD = re.compile(r"""(?:"[^"\n]{1,100}+"|'[^'\n]{1,100}+'|[^\W\d]\w*+)\s*+:""")
# `// why`, `# why` or `/* why */`.
_COMMENT = re.compile(r"(?://|#\s)[^\n]*+|/\*.*?\*/", re.S)
_ELLIPSES = ("...", "…")
# The start of one more of JSON Lines: `{`, `...`, or a line that is just `null`.
_LINE_AHEAD = re.compile(r"\{|\.\.\.|…|null[ \t\r,]*+$", re.M)
# The end of one of JSON Lines, and the start of the next: `}⏎{`.
_BETWEEN_LINES = re.compile(r"\}[ \t\r,]*+\n[\r\n]*+\{")
_OPENERS = ("{", "[")
_CLOSER_OF = {"{": "}", "[": "]", "(": ")"}
# These faults stay inside their item. After any other, its brackets may not mean what they seem to.
_CONTAINED_FAULTS = frozenset(
    {"bare_word", "placeholder", "expression", "leading_zero", "digit_groups", "number_suffix"}
    | {"repeated_key", "not_finite", "long_number", "lone_surrogate", "bad_escape"}
    | {"unclear_backslash", "expected_value", "deep_nesting"}
)


class Form(Enum):
    ARRAY = auto()
    WRAPPED = auto()  # The array is the only value of an object.
    LINES = auto()


class Ahead(Enum):
    """What follows an opening bracket or an item."""

    ITEM = auto()
    END_OF_LIST = auto()
    END_OF_TEXT = auto()
    LEFT_OUT = auto()  # A comment that may stand for items, such as `// 27 more`.


class Gap(NamedTuple):
    ahead: Ahead
    end: int  # Where the next item or that comment starts, or where the list ends.
    has_comma: bool = False


class ScannedItem(NamedTuple):
    """One whole item. It has a `value`, or else the `refusal` that says why it cannot be read."""

    start: int
    end: int
    value: ScannedValue | None
    refusal: Refusal | None = None
    own_text: str | None = None  # This stands in where the item's place in the reply is not known.

    def text_in(self, text: str) -> str:
        return text[self.start : self.end] if self.own_text is None else self.own_text

    @property
    def has_doubtful_end(self) -> bool:
        """Where quotes are not escaped, only the text that follows shows where the item ends."""
        return self.value is not None and "inner_quote" in self.value.repairs

    def is_ellipsis_in(self, text: str) -> bool:
        return text.startswith(_ELLIPSES, self.start)


class ScannedList(NamedTuple):
    """The whole items. `stop` says why the list was not read to its end, or is None."""

    form: Form
    items: list[ScannedItem]
    repairs: dict[str, int]  # Those between the items, with the first offset of each kind.
    end: int
    stop: Refusal | None
    goes_on: bool = False  # Something shows that at least one more item was to come.


class Opening(NamedTuple):
    form: Form
    body: int  # The offset after the array's bracket, or of the first line.
    key: str | None = None


def opening_at(text: str, start: int, item: Shape) -> Opening:
    """How the list at this bracket begins. A key that an item may have is no wrapper's."""
    if text[start] == "[":
        return Opening(Form.ARRAY, start + 1)
    wrapper = _WRAPPER.match(text, start)
    if wrapper and folded(wrapper["key"]) not in item.folded_keys:
        return Opening(Form.WRAPPED, wrapper.end() + 1, wrapper["key"])
    return Opening(Form.LINES, start)


class ListReader:
    """Reads one list. `ending` matches the fence or tag that shows that the model finished."""

    def __init__(
        self, form: Form, item: Shape, options: Options, ending: re.Pattern[str] | None = None
    ) -> None:
        self._form = form
        self._item = item
        self._list = list_of(item)
        self._options = options
        self._ending = ending
        self.repairs: dict[str, int] = {}

    def read_all(self, text: str, body: int) -> ScannedList:
        items: list[ScannedItem] = []
        gap = self.first_gap(text, body)
        while gap.ahead is Ahead.ITEM:
            start = gap.end
            try:
                item = self.read_item(text, start)
                gap = self.gap_after(text, item)
            except Refusal as refusal:
                return self._after_fault(text, start, items, refusal)
            if gap.ahead is Ahead.END_OF_TEXT and not _is_whole_at_a_cut(text, item, gap):
                return self._stopped(text, items, Refusal("cut_off", len(text)))
            if gap.ahead is Ahead.END_OF_LIST and item.is_ellipsis_in(text):
                # In `[1, 2, ...]` it stands for the rest of the list, and not for one item.
                return self._stopped(text, items, Refusal("placeholder", start))
            items.append(item)
        if gap.ahead is Ahead.LEFT_OUT:
            return self._stopped(text, items, Refusal("placeholder", gap.end))
        if gap.ahead is Ahead.END_OF_TEXT:
            cut = self._stopped(text, items, Refusal("cut_off", len(text)))
            return cut._replace(goes_on=gap.has_comma)
        return ScannedList(self._form, items, self.repairs, gap.end, None)

    def _stopped(self, text: str, items: list[ScannedItem], stop: Refusal) -> ScannedList:
        return ScannedList(self._form, items, self.repairs, len(text), stop, goes_on=True)

    def _after_fault(
        self, text: str, start: int, items: list[ScannedItem], refusal: Refusal
    ) -> ScannedList:
        """The item at `start` cannot be read alone. In one piece with the rest, it may be."""
        if self._form is Form.LINES or refusal.code == "limit" or refusal.rule == "placeholder":
            return self._stopped(text, items, refusal)
        shift = start - 1  # After the bracket that is put before it, the rest starts at offset 1.
        try:
            rest = read_value(f"[{text[start:]}", 0, self._list, self._options, self._ending)
        except Refusal as refusal_of_rest:
            if refusal_of_rest.code == "truncated":
                refusal = Refusal(refusal_of_rest.rule, refusal_of_rest.offset + shift)
            return self._stopped(text, items, refusal)
        return self._with_rest(items, rest, shift)

    def _with_rest(self, items: list[ScannedItem], rest: ScannedValue, shift: int) -> ScannedList:
        """`rest` was read from a text whose offsets are `shift` too small."""
        strict = rest.encoded.decode()
        for item in ListReader(Form.ARRAY, self._item, self._options).read_all(strict, 1).items:
            items.append(item._replace(own_text=item.text_in(strict)))
        for kind, offset in rest.repairs.items():
            self.repairs.setdefault(kind, offset + shift)
        return ScannedList(self._form, items, self.repairs, shift + rest.end, None)

    # Items

    def read_item(self, text: str, start: int) -> ScannedItem:
        """Raises Refusal if nothing shows where the item ends."""
        if text[start] not in _CLOSER_OF:
            return self._read_scalar(text, start)
        try:
            value = read_value(text, start, self._item, self._options)
        except Refusal as refusal:
            end = _end_of_brackets(text, start) if refusal.rule in _CONTAINED_FAULTS else None
            if end is None or refusal.offset >= end:
                raise
            return ScannedItem(start, end, None, refusal.with_traceback(None))
        item = ScannedItem(start, value.end, value)
        if item.has_doubtful_end:
            self._check_that_it_is_one_item(text, item)
        return item

    def _check_that_it_is_one_item(self, text: str, item: ScannedItem) -> None:
        """A stray quote may have made one string of this item's end and the next one's start."""
        if self._form is Form.LINES and (seam := _BETWEEN_LINES.search(text, item.start, item.end)):
            raise Refusal("unclear_quote", seam.start())
        # The scanner looks for a swallowed `}, {` only inside a list.
        try:
            read_value(f"[{item.text_in(text)}]", 0, self._list, self._options)
        except Refusal as refusal:
            raise Refusal(refusal.rule, refusal.offset + item.start - 1) from None

    def _read_scalar(self, text: str, start: int) -> ScannedItem:
        """Read an item that is a string, a number or a word. Raises Refusal if it has no end.

        The token is put in brackets first, so that the rules for a list's item apply to it. If they
        refuse it, the item holds that refusal, and the rest of the list can still be read.
        """
        token = _SCALAR.match(text, start)
        if token is None:
            is_open_string = text.startswith(('"', "'"), start)
            raise Refusal("open_string" if is_open_string else "expected_value", start)
        shift = start - 1  # In its brackets, the token starts at offset 1.
        try:
            alone = read_value(f"[{token[0]}]", 0, self._list, self._options)
        except Refusal as refusal:
            return ScannedItem(start, token.end(), None, Refusal(refusal.rule, start))
        if len(alone.data) != 1:
            return ScannedItem(start, token.end(), None, Refusal("expected_value", start))
        repairs = {kind: offset + shift for kind, offset in alone.repairs.items()}
        value = ScannedValue(alone.encoded[1:-1], alone.data[0], repairs, start, token.end())
        return ScannedItem(start, token.end(), value)

    # What stands between the items

    def first_gap(self, text: str, body: int) -> Gap:
        if self._form is Form.LINES:
            return Gap(Ahead.ITEM, body)
        offset = self._skip_comments(text, body)
        gap = self._end_at(text, offset) or Gap(Ahead.ITEM, offset)
        return self._unless_items_are_left_out(gap, text, body, offset, item_before="")

    def gap_after(self, text: str, item: ScannedItem) -> Gap:
        """Raises Refusal if what follows shows that the item may not end where it seems to."""
        after_item = offset = self._skip_comments(text, item.end)
        has_comma = text.startswith(",", after_item)
        if has_comma:
            offset = self._skip_comments(text, after_item + 1)
        if self._form is Form.LINES:
            gap = self._gap_between_lines(text, item, offset, has_comma)
        elif end := self._end_at(text, offset):
            gap = end._replace(has_comma=has_comma)
            if has_comma and end.ahead is Ahead.END_OF_LIST:
                self.repairs.setdefault("trailing_comma", after_item)
        else:
            gap = self._gap_between_items(text, item, offset, has_comma)
        item_before = "0" if text[item.end - 1].isdigit() else "{}"
        return self._unless_items_are_left_out(gap, text, item.end, offset, item_before)

    def _gap_between_items(self, text: str, item: ScannedItem, offset: int, has_comma: bool) -> Gap:
        is_between_containers = text[item.start] in _OPENERS and text[offset] in _OPENERS
        if not has_comma and not is_between_containers:
            raise Refusal("expected_comma", offset)
        if not has_comma:
            self.repairs.setdefault("missing_comma", offset)
        if _KEY_AHEAD.match(text, offset):  # The item was closed too early.
            raise Refusal("broken_outer", offset)
        may_go_on = _ENDS_IN_A_STRING.search(text, max(item.end - 50, item.start), item.end)
        if may_go_on and not _ITEM_AHEAD.match(text, offset):
            raise Refusal("unclear_quote", offset)
        return Gap(Ahead.ITEM, offset, has_comma)

    def _unless_items_are_left_out(
        self, gap: Gap, text: str, start: int, end: int, item_before: str
    ) -> Gap:
        """Judge the comments between `start` and `end` as those of any other list are judged.

        For that they are put into a small list, whose items stand in for the real ones.
        """
        comment = _COMMENT.search(text, start, end)
        if comment is None or gap.ahead is Ahead.END_OF_TEXT:
            return gap
        item_after = "{}" if gap.ahead is Ahead.ITEM else ""
        small_list = f"[{item_before}{text[start:end]}\n{item_after}]"
        try:
            read_value(small_list, 0, self._list, self._options)
        except Refusal as refusal:
            if refusal.rule == "expression":  # In `10 // 3`, the item is not 10.
                raise Refusal(refusal.rule, comment.start()) from None
            return Gap(Ahead.LEFT_OUT, comment.start(), gap.has_comma)
        return gap

    def surely_ends(self, text: str, item: ScannedItem, gap: Gap) -> bool:
        """Whether no text that is still to come can change the item."""
        if item.has_doubtful_end or item.is_ellipsis_in(text):
            return False
        if gap.ahead is Ahead.END_OF_LIST:
            return self._form is not Form.LINES and text[gap.end - 1] == "]"
        if gap.ahead is not Ahead.ITEM:
            return False
        is_container = text[item.start] in _OPENERS
        return not is_container or text[gap.end] == text[item.start]

    def _gap_between_lines(self, text: str, item: ScannedItem, offset: int, has_comma: bool) -> Gap:
        """JSON Lines have no closer, so they end where no object starts a line."""
        starts_line = "\n" in text[item.end : offset]
        if starts_line and _LINE_AHEAD.match(text, offset):
            return Gap(Ahead.ITEM, offset, has_comma)
        if offset == len(text) and has_comma:
            return Gap(Ahead.END_OF_TEXT, offset, has_comma)
        return Gap(Ahead.END_OF_LIST, item.end)

    def _end_at(self, text: str, offset: int) -> Gap | None:
        """The end of the array or of the text, if that is what stands at `offset`."""
        if text.startswith("]", offset):
            return Gap(Ahead.END_OF_LIST, offset + 1)
        is_at_end = offset == len(text)
        has_closing_fence = self._ending is not None and self._ending.match(text, offset)
        if has_closing_fence or (is_at_end and self._options.finished):
            self.repairs.setdefault("missing_closer", offset)
            return Gap(Ahead.END_OF_LIST, offset)
        return Gap(Ahead.END_OF_TEXT, offset) if is_at_end else None

    def _skip_comments(self, text: str, offset: int) -> int:
        """The offset of the next token."""
        offset = skip_blank(text, offset)
        while comment := _COMMENT.match(text, offset):
            self.repairs.setdefault("comment", offset)
            offset = skip_blank(text, comment.end())
        return offset


def _is_whole_at_a_cut(text: str, item: ScannedItem, gap: Gap) -> bool:
    """Whether an item is whole, although no more than a comma follows it."""
    if text[item.start] in _OPENERS:
        return not item.has_doubtful_end
    return gap.has_comma


def _end_of_brackets(text: str, start: int) -> int | None:
    """The offset after the closer of the bracket at `start`, if all in between pair up."""
    expected = []
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in _CLOSER_OF:
            expected.append(_CLOSER_OF[token[0]])
        elif token[0] in _CLOSER_OF.values() and token[0] != expected.pop():
            return None
        if not expected:
            return token.end()
    return None
