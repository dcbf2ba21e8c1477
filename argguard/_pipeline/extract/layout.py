"""The cursor over a reply's layout: fences, elements, control tokens, reasoning and prose.

It is no first pass, because a fence or a tag inside a string is text. `next` gives the next
landmark. The caller either reads a value there and moves `offset` past it, or calls `enter`.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache

from argguard._pipeline.extract import markers
from argguard._pipeline.extract.markers import Marker, Role, marker_of
from argguard._pipeline.repair import BLANK, INVISIBLE, skip_blank

# The word after the marks that open a fence: ```json.
_LANGUAGE = r"(?:[ ]?[A-Za-z][\w+-]{0,30}+(?=[\s{\[\\]|\Z))?"
# By kind. Each pattern starts with a literal, which lets the engine skip all other text in C.
_LANDMARKS = {
    "fence": ("````*+" + _LANGUAGE, "~~~~*+" + _LANGUAGE),
    "marker": markers.MARKER,
    "colour": (r"\x1b\[[\d;]{0,30}m",),
    # Granite's words for the end of its reasoning, which any model may use for nothing.
    "heading": (r":(?<=Here is my response:)",),
    # The `{a}` of `\frac{a}` or `x^{a}`, which is skipped as prose.
    "maths": (r"""\{(?<=[\w^}]\{)[^{}\[\]"'“‘:：=<`\n]++\}""",),
    # A bracket after a backslash is LaTeX's.
    "opener": (r"\{(?<!\\\{)", r"\[(?<!\\\[)", "｛", "［"),
    "closer": (r"\}(?<!\\\})", r"\](?<!\\\])"),
}
_LANDMARK = re.compile("|".join(f"{one}()" for each in _LANDMARKS.values() for one in each))
_KINDS = ("sign", *(kind for kind, each in _LANDMARKS.items() for _ in each))
_MATHS = _KINDS.index("maths")
_INVISIBLE = re.compile(f"[{INVISIBLE}]")
_LETTER = re.compile(r"[^\W\d]")
_FENCE_END = re.compile(r"```(?!\w)")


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


class Layout:
    """A cursor from `start`, before which all was reasoning.

    `signs` is a pattern for the caller's own landmarks, which are of the kind "sign".
    """

    fence: Fence | None = None  # The innermost one that is open.
    element: str | None = None  # The name of the last tag, if it opened one.
    prose = ""  # What `next` passed over, without the blanks around it.
    prose_on_line = False  # Whether prose stands before the cursor, with no line break or marker.
    just_opened = False  # Whether only blanks have come since an opening fence or tag.
    last_words = -1  # The offset of the latest prose that has a letter.
    unclosed_reasoning: int | None = None  # Where reasoning starts that runs to the end.
    _last_content = -1  # The offset of the latest prose or value.
    _ahead: re.Match[str] | None = None  # A landmark that a sign came before.
    _sign: re.Match[str] | None = None
    _last_token: Marker | None = None
    _last_token_at = -1

    def __init__(self, text: str, start: int = 0, signs: re.Pattern[str] | None = None) -> None:
        self.text = text
        self.offset = self._start = start
        # Where each kind of thing around the values was first seen, by the name of its repair.
        self.wrappers: dict[str, int] = {"reasoning": 0} if start else {}
        self._signs = signs
        self._elements: dict[str, int] = {}  # Where each unknown one that is open starts.
        self._asides: list[int] = []  # Starts and ends, by turns, of where a draft may stand.
        if not start and text[:1] not in "{`<" and (opener := markers.OPENING_WORDS.match(text)):
            self._pass_reasoning(opener.start(), markers.end_of_opening_words(opener))

    def restarted(self, start: int) -> "Layout":
        """A new cursor further on. It keeps the searches, or each restart would cross the text."""
        layout = Layout(self.text, start, self._signs)
        if start >= self.offset:
            layout._sign, layout._ahead = self._sign, self._ahead
        return layout

    def next(self) -> tuple[str, re.Match[str] | None]:
        """Pass over prose to the next landmark, and give its kind. `offset` is then after it."""
        text, start = self.text, self.offset
        if start == len(text):
            self.prose = ""
            return "", None
        if self._signs is None:
            mark = _LANDMARK.search(text, start)
            while mark is not None and mark.lastindex == _MATHS:
                mark = _LANDMARK.search(text, mark.end())
            kind = _KINDS[mark.lastindex or 0] if mark else ""
        else:
            kind, mark = self._next_with_signs(self._signs, start)
        end, self.offset = mark.span() if mark else (len(text), len(text))
        self.prose = text[start:end].strip(" \t\r\n") if start < end else ""
        if self.prose:
            self._pass_prose(start, end)
        elif self.prose_on_line and "\n" in text[start:end]:
            self.prose_on_line = False
        return kind, mark

    def _next_with_signs(
        self, signs: re.Pattern[str], start: int
    ) -> tuple[str, re.Match[str] | None]:
        """Each search is kept until the cursor passes its match, so that time stays linear."""
        if self._sign is None or self._sign.start() < start:
            self._sign = signs.search(self.text, start) or self._at_end()
        if self._ahead is None or self._ahead.start() < start:
            self._ahead = _LANDMARK.search(self.text, start) or self._at_end()
        mark = self._sign if self._sign.start() <= self._ahead.start() else self._ahead
        if mark.start() == len(self.text):
            return "", None
        return "sign" if mark is self._sign else _KINDS[mark.lastindex or 0], mark

    def _at_end(self) -> re.Match[str]:
        end = re.compile("").match(self.text, len(self.text))
        assert end is not None
        return end

    def _pass_prose(self, start: int, end: int) -> None:
        text = self.text
        first = text.find(self.prose[0], start)
        if not self.prose[0].isalpha() and (first := min(skip_blank(text, start), end)) > start:
            if invisible := _INVISIBLE.search(text, start, first):
                self.wrappers.setdefault("invisible_character", invisible.start())
            if (escape := text.find("\\", start, first)) >= 0:
                self.wrappers.setdefault("escaped_whitespace", escape)
            self.prose = text[first:end].rstrip()
        if self.prose:
            self.note_prose(first)
            if self.prose[0].isalpha() or _LETTER.search(self.prose):
                self.last_words = first
        if line_start := text.rfind("\n", start, end) + 1:
            self.prose_on_line = line_start < first + len(self.prose)

    def pass_blanks(self, end: int) -> None:
        """Go on to `end`, where a value starts that is no landmark."""
        self.prose = self.text[self.offset : end].strip(" \t\r\n")
        if self.prose:
            self._pass_prose(self.offset, end)

    def note_prose(self, offset: int) -> None:
        """Take the landmark at `offset` as prose."""
        self.wrappers.setdefault("prose", offset)
        self.prose_on_line, self.just_opened = True, False
        self._last_content = offset

    def note_words(self, offset: int) -> None:
        """Take the caller's sign at `offset` as words of the prose."""
        self.note_prose(offset)
        self.last_words = offset

    def note_value(self, start: int, end: int) -> None:
        """Go on after a value or a call that the caller has read."""
        self.offset, self._last_content, self.just_opened = end, start, False

    def enter(self, kind: str, mark: re.Match[str]) -> bool:
        """Take a landmark that is no bracket. False if all before it was reasoning."""
        start, self.offset = mark.span()
        self.prose_on_line = self.just_opened = False
        if kind == "fence":
            self._enter_fence(mark[0], start)
        elif kind == "heading":
            self._note_aside(self._start - 1, start)
            self.note_prose(start)
        elif kind == "colour" or markers.is_spoken_of(mark):
            self.wrappers.setdefault("special_token", start)
        else:
            return self._enter_marker(mark, marker_of(mark[0]))
        return True

    def _enter_fence(self, written: str, start: int) -> None:
        marks, language, is_reasoning = _fence_marks(written)
        outer = self.fence
        if is_reasoning:
            closer = _FENCE_END.search(self.text, self.offset)
            self._pass_reasoning(start, closer.end() if closer else None)
            return
        self.wrappers.setdefault("fence", start)
        # Marks that are shorter, or of the other kind, open a fence inside the open one.
        if outer is not None and (marks.startswith(outer.marks) or self._is_miscounted(written)):
            outer.close, outer.end = start, self.offset
            self.fence = outer = outer.outer
            if not language:
                return
        self.fence = Fence(marks, language, start, self.offset, outer)
        self.just_opened = True

    def _is_miscounted(self, written: str) -> bool:
        """Three marks close a fence of four, if they are the last of the reply."""
        return (
            self.fence is not None
            and self.fence.marks.startswith(written)
            and self.text.find(written, self.offset) < 0
        )

    def _enter_marker(self, mark: re.Match[str], marker: Marker) -> bool:
        start = mark.start()
        if marker.closes and markers.ends_reasoning_from_prompt(mark):
            return False
        if marker.role is Role.REASONING:
            self._pass_reasoning(start, markers.end_of_reasoning(self.text, marker, self.offset))
            return True
        self.wrappers.setdefault("special_token", start)
        if marker.element is not None:
            self._enter_tag(mark, marker, marker.element)
        elif marker.role is not Role.CALLS:
            self._enter_token(mark, marker)
        return True

    def _enter_tag(self, mark: re.Match[str], marker: Marker, name: str) -> None:
        start, end = mark.span()
        self.element = None if marker.closes else name
        self.just_opened = not marker.closes
        if marker.role is not Role.UNKNOWN:
            return
        if not marker.closes:
            self._elements.setdefault(name.lower(), start)
        elif (opened := self._elements.pop(name.lower(), None)) is not None:
            self._note_aside(opened, start)
        elif not (self.text.endswith(" ", 0, start) and self.text.startswith(" ", end)):
            self._note_aside(self._start - 1, start)  # Its opener may be in the prompt.

    def _enter_token(self, mark: re.Match[str], marker: Marker) -> None:
        last = self._last_token
        if last is None:  # An opener may be in the prompt. `[NOTE]` alone shows none.
            is_unknown = marker.role is Role.UNKNOWN and (marker.closes or mark[0][0] == "<")
        else:
            is_unknown = last.role is Role.UNKNOWN
        if is_unknown:
            self._note_aside(self._last_token_at, mark.start())
        self._last_token, self._last_token_at = marker, mark.start()

    def _pass_reasoning(self, start: int, end: int | None) -> None:
        self.wrappers.setdefault("reasoning", start)
        if end is None:
            self.unclosed_reasoning, end = start, len(self.text)
        self.offset = end

    def _note_aside(self, start: int, end: int) -> None:
        """Unknown markup encloses this stretch. Without words, it is a mere frame."""
        if self.last_words > start:
            while self._asides and self._asides[-1] >= start:
                self._asides.pop()
                start = min(start, self._asides.pop())
            self._asides += (start, end)

    def may_be_draft(self, offset: int) -> bool:
        """Whether this shares unknown markup with prose, and the reply goes on after that.

        It can be told only once the cursor has reached the end.
        """
        index = bisect_right(self._asides, offset)
        return bool(index % 2) and self._last_content > self._asides[index]

    def ending(self) -> re.Pattern[str] | None:
        """The closing fence or tag that would show that a value here was finished."""
        if self.fence is None and self.element is None:
            return None
        return _ending(self.fence.marks[0] if self.fence else None, self.element)


@lru_cache(maxsize=64)
def _fence_marks(written: str) -> tuple[str, str, bool]:
    """The marks, the language, and whether that says that the fence holds reasoning."""
    language = written.lstrip("`~")
    marks = written.removesuffix(language)
    return marks, language.strip().lower(), markers.FAMILY_OF_REASONING.search(language) is not None


@lru_cache(maxsize=64)
def _ending(mark: str | None, element: str | None) -> re.Pattern[str]:
    endings = [rf"{mark}{{3,}}+(?!\w)"] if mark else []
    endings += [f"</{re.escape(element)}>"] if element else []
    return re.compile(f"{BLANK}(?:{'|'.join(endings)})")
