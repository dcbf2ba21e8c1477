"""Which value in a reply is its answer. Two different answers mean no answer.

1. `_Search` walks through the reply, and reads each value that it comes to.
2. `Candidates` sorts those values, and chooses the answer among them.
3. `Objections` holds what the words around the answer say against it.
"""

import re
from collections.abc import Callable

from argguard._pipeline.extract import brackets, markers
from argguard._pipeline.extract.brackets import Bracket
from argguard._pipeline.extract.candidates import Candidates
from argguard._pipeline.extract.layout import Landmark, Layout
from argguard._pipeline.extract.objections import Objections
from argguard._pipeline.options import Options
from argguard._pipeline.repair import (
    BLANK,
    MemberOffsets,
    Refusal,
    ScannedValue,
    end_of,
    read_value,
    skip_blank,
)
from argguard._pipeline.schema.shape import CONTAINERS, Shape
from argguard._pipeline.strict.parsing import parse_strictly
from argguard._pipeline.values import Path

_MAX_RESTARTS = 32
_MAX_VALUES = 1000
_FAST_VALUES = 3  # The fast path may read to the end of the reply, so only a few values try it.
_NEAR_THE_END = 200  # Characters between a broken value and the start of the reply's last words.
# After blanks, the start of a string, a tuple, a number or a constant: `"a`, `(1`, `-2`, `True`.
_SCALAR_AHEAD = re.compile(
    rf"""{BLANK}(?=["'“‘(]|[-+.]?\d|-?(?i:true|false|null|none|nan|infinity)\b)"""
)
# The start of a reply that opens with a fenced object: "```json⏎{".
_FENCE_BEFORE_OBJECT = re.compile(r"[ \r\n]*+(?P<marks>```)(?:json)?[ \r\n]*+(?=\{)")
# One word that is all the rest of the reply: `12abc`, `-Infinity`.
_ONE_TOKEN = re.compile(rf"""[^\s"']++{BLANK}\Z""")

ValueReader = Callable[..., ScannedValue]  # It has the signature of `read_value`.


def find_answer(
    text: str,
    shape: Shape,
    options: Options,
    places: dict[Path, MemberOffsets] | None = None,
    read: ValueReader = read_value,
) -> ScannedValue:
    """The answer, with every repair that it took. Raises Refusal.

    Reasoning may have been opened in the prompt. So a closer such as `</think>` shows that all
    before it was reasoning, and the search starts again after it. `read` reads the value at each
    bracket.
    """
    is_plain_reading = places is None and read is read_value
    if is_plain_reading and (found := _strict_object_in_fence(text)):
        return found
    start = 0
    for _ in range(_MAX_RESTARTS):
        layout = Layout(text, start)
        search = _Search(layout, shape, options, places, read)
        try:
            if search.walk():
                return search.answer()
            start = layout.offset
        except Refusal as refusal:
            end_of_draft = _end_of_draft(layout, refusal)
            if end_of_draft is None:
                raise
            start = end_of_draft
    raise Refusal("too_many_values", start)


def _strict_object_in_fence(text: str) -> ScannedValue | None:
    """The commonest reply is one fence around strict JSON, and needs no search."""
    opening = _FENCE_BEFORE_OBJECT.match(text)
    if opening is None:
        return None
    start, end = opening.end(), text.rfind("}") + 1
    if text[end:].strip(" \r\n") != "```":
        return None
    try:
        encoded = text[start:end].encode()
        data = parse_strictly(encoded)
    except ValueError:
        return None
    return ScannedValue(encoded, data, {"fence": opening.start("marks")}, start, end)


def _end_of_draft(layout: Layout, refusal: Refusal) -> int | None:
    """Where reasoning ends, if what was refused turns out to have stood in it."""
    if refusal.rule == "no_json":
        return None
    if refusal.is_in_string and not layout.has_prose:
        return None  # The reply starts with the value, so a later marker is inside its string.
    return markers.closer_after_fault(layout.text, refusal.offset, refusal.is_in_string)


class _Search:
    """One pass through a reply, from left to right."""

    _may_be_scalar = True  # No word or bracket has come yet, so a number or string may be it all.
    _open_brackets = ""  # The brackets of the prose that are open, outermost first.
    _values_read = 0
    # These two explain a reply in which no answer is found.
    _leading_brace: int | None = None  # A brace that opens the reply and was taken for prose.
    _first_broken: Refusal | None = None  # Why the first bracket that was passed over is no value.

    def __init__(
        self,
        layout: Layout,
        shape: Shape,
        options: Options,
        places: dict[Path, MemberOffsets] | None,
        read: ValueReader,
    ) -> None:
        self._layout = layout
        self._text = layout.text
        self._shape = shape
        self._options = options
        self._places = places
        self._read_value = read
        self._follows_reasoning = "reasoning" in layout.wrappers
        self._candidates = Candidates(layout, shape)
        self._objections = Objections(layout, shape, self._candidates)

    def walk(self) -> bool:
        """Go to the end of the reply. False at a closer of reasoning that has no opener."""
        layout = self._layout
        while True:
            if self._may_be_scalar and self._scalar_is_next():
                self._may_be_scalar = False
                self._try_scalar()
            prose_start = layout.offset
            kind, mark = layout.next()
            if layout.prose:
                self._may_be_scalar = False
                self._candidates.note_prose(layout.prose)
                self._objections.note_prose(prose_start, mark.start() if mark else len(self._text))
            if mark is None:
                return True
            start = mark.start()
            # A list such as `[IN_PROGRESS]` looks like a marker.
            if kind is Landmark.OPENER or brackets.is_list_of_enum(self._text, start, self._shape):
                self._may_be_scalar = False
                self._at_opener(start)
            elif kind is Landmark.CLOSER:
                self._at_closer(start)
            elif not layout.enter(kind, mark):
                return False
            elif kind is Landmark.FENCE and layout.just_opened:
                self._at_opening_fence(start)

    def answer(self) -> ScannedValue:
        """The answer of a reply that has been walked through, with the repairs around it."""
        found = self._candidates.choose(self._options)
        if found is None:
            raise self._why_no_answer()
        self._objections.check(found)
        for kind, offset in self._layout.wrappers.items():
            found.repairs.setdefault(kind, offset)
        return found

    def _why_no_answer(self) -> Refusal:
        if self._leading_brace is not None:
            # Reading it raises a refusal that says what is wrong with it.
            read_value(self._text, self._leading_brace, self._shape, self._options)
        broken = self._first_broken
        if broken and broken.offset > self._layout.last_words - _NEAR_THE_END:
            return broken
        return Refusal("no_json", 0)

    # Scalars

    def _scalar_is_next(self) -> bool:
        offset = self._layout.offset
        if offset == len(self._text) or self._text[offset] in "{[`<":
            return False
        may_be_enum_word = bool(self._shape.words)
        return may_be_enum_word or _SCALAR_AHEAD.match(self._text, offset) is not None

    def _try_scalar(self) -> None:
        """A string, number, constant or tuple is the answer only with no prose beside it."""
        layout, text = self._layout, self._text
        start, ending = skip_blank(text, layout.offset), layout.ending()
        try:
            found = read_value(text, start, self._shape, self._options, ending, self._places)
        except Refusal as refusal:
            is_cut_off_string = refusal.rule == "open_string" and text[start] == '"'
            is_whole_reply = _ONE_TOKEN.match(text, start) is not None
            if is_cut_off_string or is_whole_reply or refusal.rule == "lone_surrogate":
                raise
            return  # It is the first word of a sentence.
        fills_its_frame = ending is not None and ending.match(text, found.end) is not None
        may_lack_digits = not isinstance(found.data, str | list)
        if ending and not fills_its_frame and may_lack_digits:
            return  # Its fence or tag is not closed, so the reply may be cut off.
        if fills_its_frame or _only_wrappers_follow(text, found.end):
            layout.pass_blanks(start)
            self._candidates.offer(found, is_framed=True)
            layout.note_value(start, found.end)

    def _at_opening_fence(self, start: int) -> None:
        self._objections.note_possible_replacement(start)
        if self._open_brackets and self._text[start - 1] == "\n":
            self._open_brackets = ""  # A sentence does not go on around a block.
        if self._shape.types.isdisjoint(CONTAINERS):
            self._may_be_scalar = True  # Only a scalar fits, and the fence sets it apart.

    # Brackets

    def _at_closer(self, offset: int) -> None:
        if self._open_brackets:
            is_mismatched = self._open_brackets[-1] + self._text[offset] in ("[}", "{]")
            if is_mismatched and self._text.startswith(("{", "["), offset + 1):
                raise Refusal("broken_outer", offset)  # As in `[}{"a": 1}]`, this is no prose.
            self._open_brackets = self._open_brackets[:-1]
        elif self._candidates.has_any or self._follows_reasoning:
            # This closes something that the value, or the closer of reasoning, stood inside.
            ends_interval = brackets.closes_interval(self._text, offset)
            if not ends_interval:
                raise Refusal("broken_outer", offset)
        self._layout.note_prose(offset)

    def _at_opener(self, start: int) -> None:
        layout, text = self._layout, self._text
        bracket, layout.offset = brackets.judge(text, start, self._shape, not layout.prose_on_line)
        if bracket is not Bracket.MATHS and brackets.could_be_target(text, start, self._shape):
            self._objections.note_possible_replacement(start)
        if bracket is Bracket.VALUE:
            if found := self._read(start):
                self._take(found)
                return
            was_passed_whole = layout.offset > start + 1
            bracket = Bracket.ASIDE if was_passed_whole else Bracket.PROSE
        if text[start] == "{" and not layout.has_prose:
            self._leading_brace = start
        if bracket is Bracket.RIVAL:
            self._objections.note_rival_list(start, layout.offset)
        elif bracket is not Bracket.ASIDE:
            self._open_brackets += text[start]
            if len(self._open_brackets) > self._options.limits.max_depth:
                raise Refusal("deep_nesting", start)
        layout.note_prose(start)

    def _read(self, start: int) -> ScannedValue | None:
        """The value at `start`. None, with the cursor moved on, if it could not be the answer."""
        layout, shape, text = self._layout, self._shape, self._text
        self._values_read += 1
        if self._values_read > _MAX_VALUES:
            raise Refusal("too_many_values", start)
        if self._is_part_of_open_bracket(start):
            end = brackets.end_of_aside(text, start, shape)
            if end is None:
                raise Refusal("broken_outer", start)
            layout.offset = end
            return None
        may_follow_a_key = layout.has_prose or layout.element is not None
        if may_follow_a_key and brackets.follows_a_key(text, start, shape):
            raise Refusal("broken_outer", start)
        likely_end = len(text) if self._values_read <= _FAST_VALUES else None
        try:
            return self._read_value(
                text, start, shape, self._options, layout.ending(), self._places, likely_end
            )
        except Refusal as refusal:
            self._pass_broken(start, refusal)
            return None

    def _is_part_of_open_bracket(self, start: int) -> bool:
        """In `{ return {…} }` or `[1, {…}` it is a part. In `[Calling with {…}]` it is not."""
        if not self._open_brackets:
            return False
        follows_comma = self._text[max(start - 9, 0) : start].rstrip().endswith((",", "，"))
        return follows_comma or self._open_brackets[-1] != "["

    def _pass_broken(self, start: int, refusal: Refusal) -> None:
        """Move the cursor past a bracket that could not be read, if it is only prose.

        If it may be the answer, the whole reply is refused.
        """
        end = self._end_of_harmless(start, refusal)
        if end is not None:
            self._first_broken = self._first_broken or refusal
            self._layout.offset = end
            return
        # `find_answer` must learn of a fault inside a string, or it would take a `</think>` in
        # that string for the end of reasoning.
        is_inside_string = refusal.is_in_string and refusal.rule != "open_string"
        if self._candidates.answer is None or is_inside_string:
            raise refusal
        raise Refusal("competing_values", start) from None  # It may be a second answer.

    def _end_of_harmless(self, start: int, refusal: Refusal) -> int | None:
        """Where to go on after `[2x + 1, 5)` or a sentence's `{1: one}`, which are prose."""
        text, shape = self._text, self._shape
        if refusal.code == "limit":
            return None
        if self._layout.prose_on_line and (end := brackets.end_of_aside(text, start, shape)):
            return end
        if brackets.could_be_target(text, start, shape) or brackets.holds_json(text, start):
            return None
        if any(char in text[start : refusal.offset] for char in "{\"'"):
            return None
        return start + 1

    def _take(self, found: ScannedValue) -> None:
        layout, text, shape = self._layout, self._text, self._shape
        could_be_target = not shape.keys or brackets.could_be_target(text, found.start, shape)
        end = found.end
        if could_be_target:
            # A further closer may be the prose's, or close what the end of reasoning stood in.
            follows_draft = self._follows_reasoning and layout.has_prose
            end = end_of(found, text, drop_closers=not self._open_brackets and not follows_draft)
        if could_be_target or self._candidates.answer is None:
            self._candidates.offer(found, is_framed=layout.is_filled_up_to(end))
        else:
            layout.note_prose(found.start)  # It is dropped, as the `[1, 2]` of `{…}[1, 2]` is.
        layout.note_value(found.start, end)


def _only_wrappers_follow(text: str, offset: int) -> bool:
    """Whether the rest of the text holds nothing but fences, markers and blanks."""
    layout = Layout(text, offset)
    while True:
        kind, mark = layout.next()
        if layout.prose or kind in (Landmark.OPENER, Landmark.CLOSER):
            return False
        if mark is None:
            return True
        if not layout.enter(kind, mark):
            return False
