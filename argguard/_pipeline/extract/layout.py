"""The cursor over a reply's layout: fences, elements, control tokens, reasoning and prose.

It is no first pass, because a fence or a tag inside a string is text. `next` gives the next
landmark. The caller either reads a value there and moves `offset` past it, or calls `enter`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache, partial
from typing import NamedTuple

from argguard._pipeline.extract import markers
from argguard._pipeline.extract.lines import LETTER
from argguard._pipeline.extract.markers import Marker, Role, marker_of
from argguard._pipeline.extract.unknown_markup import UnknownMarkup
from argguard._pipeline.repair import BLANK, INVISIBLE, skip_blank


class Landmark(Enum):
    FENCE = auto()
    MARKER = auto()  # A tag or a control token.
    COLOUR = auto()  # A terminal's escape sequence.
    HEADING = auto()  # Granite's words for the end of its reasoning, which others use for nothing.
    MATHS = auto()  # A brace of LaTeX.
    OPENER = auto()
    CLOSER = auto()
    SIGN = auto()  # One of the caller's own.
    END = auto()  # The end of the text.


# The word after the marks that open a fence: the `json` of ```json.
_LANGUAGE = r"(?:[ ]?[A-Za-z][\w+-]{0,30}+(?=[\s{\[\\]|\Z))?"
# Each pattern starts with a literal, which lets the engine skip all other text in C.
_LANDMARKS = (
    (Landmark.FENCE, "````*+" + _LANGUAGE),
    (Landmark.FENCE, "~~~~*+" + _LANGUAGE),
    *((Landmark.MARKER, pattern) for pattern in markers.MARKER),
    (Landmark.COLOUR, r"\x1b\[[\d;]{0,30}m"),
    (Landmark.HEADING, r":(?<=Here is my response:)"),
    # The `{a}` of `\frac{a}` or `x^{a}`.
    (Landmark.MATHS, r"""\{(?<=[\w^}]\{)[^{}\[\]"'“‘:：=<`\n]++\}"""),
    # A bracket after a backslash is LaTeX's, and no landmark.
    *((Landmark.OPENER, pattern) for pattern in (r"\{(?<!\\\{)", r"\[(?<!\\\[)", "｛", "［")),
    *((Landmark.CLOSER, pattern) for pattern in (r"\}(?<!\\\})", r"\](?<!\\\])")),
)
# An empty group ends each alternative, so the number of the last group says which one matched.
_LANDMARK = re.compile("|".join(f"{pattern}()" for _, pattern in _LANDMARKS))
_KIND_BY_GROUP: dict[int | None, Landmark] = {
    group: kind for group, (kind, _) in enumerate(_LANDMARKS, start=1)
}
_INVISIBLE = re.compile(f"[{INVISIBLE}]")
# The marks that close a fence, which no language follows.
FENCE_END = re.compile(r"```(?!\w)")

# The marks of any fence: ``` or ~~~json.
_FENCE_MARKS = re.compile(r"(?:```++|~~~++)(?P<language>\w?)")
# The search for a closer may cross the whole text, so only this many openers are taken as words.
_MAX_UNCLOSED_OPENERS = 32

# It gives the first match at or after an offset.
Search = Callable[[int], re.Match[str] | None]


class Code(Enum):
    """What sets a value or a call off from the prose."""

    NONE = auto()
    INLINE = auto()  # Backticks, quotation marks or indentation.
    FENCE = auto()
    STATEMENTS = auto()  # Code that has only assignments and calls: `x = …`, `print(x)`.
    PROGRAM = auto()  # Code that has imports or blocks.


@dataclass(slots=True)
class Fence:
    """A fenced block. `close` is where its closing marks start, and `end` is after them."""

    marks: str
    language: str
    start: int
    body: int
    outer: "Fence | None"
    close: int | None = None
    end: int | None = None
    words: list[tuple[int, int]] = field(default_factory=list)  # The spans of the prose in it.
    code: Code | None = None  # What it holds. `framing.py` works that out when it is first asked.


class Reasoning(NamedTuple):
    start: int
    end: int
    is_closed: bool


class _FenceMarks(NamedTuple):
    marks: str
    language: str
    holds_reasoning: bool  # The language says so, as in ```thinking.


class _Lookahead:
    """A search whose result is kept until the cursor passes it, so that time stays linear."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._searched_from: int | None = None
        self._found: re.Match[str] | None = None

    def at_or_after(self, start: int) -> re.Match[str] | None:
        was_passed = self._found is not None and self._found.start() < start
        if was_passed or self._searched_from is None or start < self._searched_from:
            self._searched_from, self._found = start, self._search(start)
        return self._found


class Layout:
    """A cursor over a reply.

    A `start` above zero is the offset after a lone closer such as `</think>`, so all before it was
    reasoning. `signs` finds further landmarks for the caller, such as a tool's name. `next` gives
    those as the kind `SIGN`.
    """

    fence: Fence | None = None  # The innermost one that is open.
    element: str | None = None  # The name of the last tag, if it opened one.
    prose = ""  # What `next` passed over, without the blanks around it.
    has_prose = False  # Whether there has been any prose.
    prose_on_line = False  # Whether prose stands before the cursor, with no line break or marker.
    just_opened = False  # Whether only blanks have come since an opening fence or tag.
    last_words = -1  # The offset of the latest prose that has a letter.
    last_reasoning: Reasoning | None = None
    _first_words: int | None = None
    _last_words_end = -1
    _last_fence_end = -1
    _unclosed_openers = 0
    _last_content = -1  # The offset of the latest prose or value.
    _unknown: UnknownMarkup | None = None  # It is made at the first marker. Most replies have none.
    _next_marks: _Lookahead | None = None
    _lookaheads: tuple[_Lookahead, _Lookahead] | None = None  # For signs, and for landmarks.

    def __init__(self, text: str, start: int = 0, signs: Search | None = None) -> None:
        self.text = text
        self.offset = self._start = start
        # Where each kind of thing around the values was first seen, by the name of its repair.
        self.wrappers: dict[str, int] = {}
        if signs is not None:
            self._lookaheads = (_Lookahead(signs), _Lookahead(partial(_LANDMARK.search, text)))
        if start > 0:
            self._pass_reasoning(0, start)
        elif opener := markers.OPENING_WORDS.match(text):  # Such as `Thinking...`
            self._pass_reasoning(opener.start(), markers.end_of_opening_words(opener))

    def restarted(self, start: int) -> "Layout":
        """A new cursor further on. It keeps the searches, or each restart would cross the text."""
        layout = Layout(self.text, start)
        layout._lookaheads = self._lookaheads
        return layout

    # Moving on

    def next(self) -> tuple[Landmark, re.Match[str] | None]:
        """Pass over prose to the next landmark, and give its kind. `offset` is then after it."""
        text, start = self.text, self.offset
        if start == len(text):
            self.prose = ""
            return Landmark.END, None
        kind, mark = self._find(start)
        if mark is None:
            end = self.offset = len(text)
        else:
            end, self.offset = mark.span()
        self.prose = text[start:end].strip(" \t\r\n")
        if self.prose:
            self._pass_prose(start, end)
        elif self.prose_on_line and "\n" in text[start:end]:
            self.prose_on_line = False
        return kind, mark

    def _find(self, start: int) -> tuple[Landmark, re.Match[str] | None]:
        if self._lookaheads is not None:
            return self._find_landmark_or_sign(start, *self._lookaheads)
        while mark := _LANDMARK.search(self.text, start):
            kind = _KIND_BY_GROUP[mark.lastindex]
            if kind is not Landmark.MATHS:
                return kind, mark
            start = mark.end()
        return Landmark.END, None

    def _find_landmark_or_sign(
        self, start: int, signs: _Lookahead, landmarks: _Lookahead
    ) -> tuple[Landmark, re.Match[str] | None]:
        sign, mark = signs.at_or_after(start), landmarks.at_or_after(start)
        if sign and (mark is None or sign.start() <= mark.start()):
            return Landmark.SIGN, sign
        if mark is None:
            return Landmark.END, None
        return _KIND_BY_GROUP[mark.lastindex], mark

    def _pass_prose(self, start: int, end: int) -> None:
        """Take note of `self.prose`, which stands between these offsets."""
        text = self.text
        first = text.find(self.prose[0], start)
        if not self.prose[0].isalpha():
            first = self._pass_odd_blanks(start, end)
        if self.prose:
            self.note_prose(first)
            if LETTER.search(self.prose):
                self._record_words(start, first, end)
        line_break = text.rfind("\n", start, end)
        if line_break >= 0:
            self.prose_on_line = line_break + 1 < first + len(self.prose)

    def _pass_odd_blanks(self, start: int, end: int) -> int:
        r"""Take a byte order mark or a written `\n` off the prose, and give its new start."""
        text = self.text
        first = min(skip_blank(text, start), end)
        if first > start:
            if invisible := _INVISIBLE.search(text, start, first):
                self.wrappers.setdefault("invisible_character", invisible.start())
            if (escape := text.find("\\", start, first)) >= 0:
                self.wrappers.setdefault("escaped_whitespace", escape)
            self.prose = text[first:end].rstrip()
        return first

    def pass_blanks(self, end: int) -> None:
        """Go on to `end`, where a value starts that is no landmark."""
        self.prose = self.text[self.offset : end].strip(" \t\r\n")
        if self.prose:
            self._pass_prose(self.offset, end)

    def note_prose(self, offset: int) -> None:
        """Take the landmark at `offset` as prose."""
        self.wrappers.setdefault("prose", offset)
        self.has_prose = self.prose_on_line = True
        self.just_opened = False
        self._last_content = offset

    def note_words(self, start: int, end: int) -> None:
        """Take the text between these offsets as words of the prose, and go on after it."""
        self.note_prose(start)
        self._record_words(start, start, end)
        self.offset = end

    def _record_words(self, start: int, first: int, end: int) -> None:
        """`first` is the first offset from `start` on that is not blank."""
        if self._first_words is None:
            self._first_words = first
        self.last_words, self._last_words_end = first, end
        if self.fence is not None:
            self.fence.words.append((start, end))

    def note_value(self, start: int, end: int) -> None:
        """Go on after a value or a call that the caller has read."""
        self.offset = end
        self._last_content = start
        self.just_opened = False

    def enter(self, kind: Landmark, mark: re.Match[str]) -> bool:
        """Move past a fence, a marker, a colour or a heading, and note what it opens or closes.

        It gives False at a `</think>` that nothing opened. All before that was reasoning, so the
        caller must forget what it has found, and start again at `offset`.
        """
        start, self.offset = mark.span()
        if kind is Landmark.MARKER and self._is_mentioned(mark):
            self.wrappers.setdefault("special_token", start)
            self.note_words(start, mark.end())
            return True
        self.prose_on_line = self.just_opened = False
        if kind is Landmark.FENCE:
            self._enter_fence(mark[0], start)
        elif kind is Landmark.HEADING:
            self.unknown_markup.note_lone_closer(start, self.last_words)
            self.note_prose(start)
        elif kind is Landmark.COLOUR:
            self.wrappers.setdefault("special_token", start)
        else:
            return self._enter_marker(mark)
        return True

    # Fences

    def _enter_fence(self, written: str, start: int) -> None:
        marks, language, holds_reasoning = _fence_marks(written)
        if holds_reasoning:
            closer = FENCE_END.search(self.text, self.offset)
            self._pass_reasoning(start, closer.end() if closer else None)
            return
        self.wrappers.setdefault("fence", start)
        if self.fence is not None and self._closes(self.fence, marks, written):
            self.fence.close, self.fence.end = start, self.offset
            self.fence, self._last_fence_end = self.fence.outer, self.offset
            if not language:
                return  # With a language, the same marks open the next fence too.
        self.fence = Fence(marks, language, start, self.offset, self.fence)
        self.just_opened = True

    def _closes(self, fence: Fence, marks: str, written: str) -> bool:
        """Marks that are shorter, or of the other kind, open a fence inside the open one."""
        if marks.startswith(fence.marks):
            return True
        # But three marks close a fence of four if they are the last ones: the model miscounted.
        return fence.marks.startswith(written) and self.text.find(written, self.offset) < 0

    # Markers

    def _is_mentioned(self, mark: re.Match[str]) -> bool:
        """Whether a marker is only a word here, which neither opens nor ends anything."""
        marker = marker_of(mark[0])
        if marker.role is not Role.REASONING:
            return markers.is_in_backticks(mark)
        if markers.is_mentioned(mark):
            return True
        if marker.closes:
            return self._is_in_closed_fence(mark.start())
        if self._is_in_closed_fence(mark.start()):
            # A whole block of reasoning that a fence shows is skipped like any other.
            return not self._is_closed(marker, mark.end(), self.closing_marks_after(mark.end()))
        if markers.is_in_mid_sentence(mark):
            return not self._is_closed(marker, mark.end(), None)
        return False

    def _is_closed(self, opener: Marker, start: int, before: int | None) -> bool:
        """Whether the reasoning that would begin at `start` ends, and does so before `before`."""
        if self._unclosed_openers == _MAX_UNCLOSED_OPENERS:
            return True
        end = markers.end_of_reasoning(self.text, opener, start)
        if end is not None and (before is None or end <= before):
            return True
        self._unclosed_openers += 1
        return False

    def _is_in_closed_fence(self, offset: int) -> bool:
        """A fence that reasoning left open is followed by the answer's, which has a language."""
        if self.fence is None or self._last_content < 0:
            return False
        return self.closing_marks_after(offset) is not None

    def _enter_marker(self, mark: re.Match[str]) -> bool:
        start, marker = mark.start(), marker_of(mark[0])
        if marker.closes and markers.ends_reasoning_from_prompt(mark):
            return False
        if marker.role is Role.REASONING:
            self._pass_reasoning(start, markers.end_of_reasoning(self.text, marker, self.offset))
            return True
        self.wrappers.setdefault("special_token", start)
        if marker.element is not None:
            self.element = None if marker.closes else marker.element
            self.just_opened = not marker.closes
        self.unknown_markup.note(mark, self.last_words)
        return True

    def _pass_reasoning(self, start: int, end: int | None) -> None:
        """Go on after reasoning. Without an `end`, it is never closed."""
        self.wrappers.setdefault("reasoning", start)
        self.offset = len(self.text) if end is None else end
        self.last_reasoning = Reasoning(start, self.offset, is_closed=end is not None)

    @property
    def unknown_markup(self) -> UnknownMarkup:
        if self._unknown is None:
            self._unknown = UnknownMarkup(self._start)
        return self._unknown

    # Questions

    def has_words_before(self, offset: int) -> bool:
        return self._first_words is not None and self._first_words < offset

    def has_words_after(self, offset: int) -> bool:
        """Whether a word stands between `offset` and the cursor."""
        start = max(offset, self.last_words)
        return LETTER.search(self.text, start, self._last_words_end) is not None

    def has_content_after(self, offset: int) -> bool:
        """Whether prose, a value or a call stands between `offset` and the cursor."""
        return self._last_content >= offset

    def closing_marks_after(self, offset: int) -> int | None:
        """Where the open fence closes, if the next marks after `offset` do close it."""
        if self.fence is None:
            return None
        if self._next_marks is None:
            self._next_marks = _Lookahead(partial(_FENCE_MARKS.search, self.text))
        found = self._next_marks.at_or_after(offset)
        if found is None or found["language"] or not found[0].startswith(self.fence.marks):
            return None
        return found.start()

    def ends_in_stray_fence_after(self, offset: int) -> bool:
        """Whether marks after `offset` open nothing. They close a fence that held another one."""
        fence = self.fence
        if fence is None or fence.language or fence.start < offset:
            return False
        return 0 <= self._last_fence_end <= offset

    def may_be_draft(self, offset: int) -> bool:
        """Whether this shares unknown markup with prose, and the reply goes on after that.

        It can be told only once the cursor has reached the end.
        """
        if self._unknown is None:
            return False
        end = self._unknown.with_words.end_of_span_at(offset)
        return end is not None and self._last_content > end

    def ending(self) -> re.Pattern[str] | None:
        """The closing fence or tag that would show that a value here was finished."""
        if self.fence is not None:
            return _ending(self.fence.marks[0], self.element)
        if self.element is not None:
            return _ending(None, self.element)
        return None

    def is_filled_up_to(self, end: int) -> bool:
        """Whether a value that ends at `end` is all that its fence or its element holds."""
        ending = self.ending() if self.just_opened else None
        return ending is not None and ending.match(self.text, end) is not None


@lru_cache(maxsize=64)
def _fence_marks(written: str) -> _FenceMarks:
    language = written.lstrip("`~")
    holds_reasoning = markers.FAMILY_OF_REASONING.search(language) is not None
    return _FenceMarks(written.removesuffix(language), language.strip().lower(), holds_reasoning)


@lru_cache(maxsize=64)
def _ending(fence_mark: str | None, element: str | None) -> re.Pattern[str]:
    endings = []
    if fence_mark:
        endings.append(rf"{fence_mark}{{3,}}+(?!\w)")
    if element:
        endings.append(f"</{re.escape(element)}>")
    return re.compile(f"{BLANK}(?:{'|'.join(endings)})")
