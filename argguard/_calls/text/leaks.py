"""Calls that a server's parser missed and left in the text, and the prose around them.

Invariants:
- The result is made from the whole text, so it does not depend on how a stream split it.
- Nothing before the first sign of a call is cut, so a stream may release that much at once.
- Only calls, the markup that wraps them and the blanks between them leave the text.
"""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations
from argguard._calls.text import openers
from argguard._calls.text.read import groups_in
from argguard._calls.text.selection import CallGroup, Form
from argguard._pipeline.errors import GuardError
from argguard._pipeline.extract.markers import Role, is_spoken_of, marker_of, markers_in
from argguard._pipeline.repair import Refusal

_LOOKBEHIND = 4  # Released characters that the patterns may still look at.
_LONGEST_MARKUP = 1000  # More than the markers before a call take. It keeps the time linear.
_BLANKS = re.compile(r"\s*+")
# What stands between two calls of one list, besides markup: `, ` or `;`.
_SEPARATOR = re.compile(r"[\s,;]*+")
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


class Leaked(NamedTuple):
    call: Call
    written: str  # What the model wrote for it.


@dataclass
class LeakedSpans:
    """The calls in a text, and the spans of it that are no prose."""

    text: str
    calls: list[Leaked] = field(default_factory=list)
    cuts: list[tuple[int, int]] = field(default_factory=list)

    def prose(self, start: int, end: int) -> str:
        """What stays of the text between these offsets."""
        pieces = []
        for index in range(bisect_right(self.cuts, start, key=lambda c: c[1]), len(self.cuts)):
            cut_start, cut_end = self.cuts[index]
            if cut_start >= end:
                break
            pieces.append(self.text[start:cut_start])
            start = cut_end
        return "".join([*pieces, self.text[start:end]])


class _Prose(NamedTuple):
    """Tracks how much of a text, from its start, is sure to hold no call."""

    end: int
    has_answer: bool  # There is prose since the start, or since the end of reasoning.
    call_may_follow: bool


class Sieve:
    """Takes a reply's text in pieces. `released` counts the characters that are surely prose."""

    def __init__(self, declarations: Declarations) -> None:
        self.released = 0
        self.has_answer = False
        self._starts = openers.starts(tuple(declarations))
        self._before = self._undecided = ""
        self._is_holding = False  # A call may have begun, and only the whole text can tell.

    def feed(self, text: str) -> None:
        if self._is_holding:
            return
        window, start = self._before + self._undecided + text, len(self._before)
        end, self.has_answer, self._is_holding = _leading_prose(
            self._starts, window, start, has_answer=self.has_answer, may_grow=True
        )
        self.released += end - start
        self._before, self._undecided = window[max(end - _LOOKBEHIND, 0) : end], window[end:]
        self._is_holding |= len(self._undecided) > _LONGEST_MARKUP


def _leading_prose(
    starts: openers.Starts, text: str, offset: int, *, has_answer: bool, may_grow: bool
) -> _Prose:
    """The prose from `offset` on. Blanks and markup that may wrap a call wait with what follows."""
    end, undecided, is_announced = offset, -1, False
    while True:
        if is_announced or not has_answer:
            first = _after_blanks(text, offset)
            if may_grow and starts.may_become_bare(text, first):
                return _Prose(end, has_answer, False)
            if starts.bare.match(text, first):
                return _Prose(end, has_answer, True)
        if undecided < offset:
            tail = max(offset, len(text) - _LONGEST_MARKUP)
            undecided = starts.first_unfinished(text, tail) if may_grow else len(text)
        found = starts.markup.search(text, offset)
        start = min(found.start(), undecided) if found else undecided
        if text[offset:start].strip() or (has_answer and end == offset):
            end, has_answer = start, True
        if found is None or start == undecided:
            return _Prose(end, has_answer, False)
        if starts.opens_call(found):
            return _Prose(end, has_answer, True)
        offset, is_announced = found.end(), _announces(found)
        if not _may_wrap(found):
            end, has_answer = offset, not _ends_reasoning(found[0])


def leak_in(
    text: str, reasoning: str, declarations: Declarations, *, expects_json: bool = False
) -> LeakedSpans:
    """The marked calls in `text`, or its calls if it holds nothing else.

    `reasoning` is what the server sent apart from the text. With `expects_json`, JSON that
    names no declared tool is the answer.
    """
    pairs = [] if text.isascii() else [pair.start() for pair in _SURROGATE_PAIR.finditer(text)]
    if pairs:  # A stream has split these characters in two.
        whole = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
        leak = leak_in(whole, reasoning, declarations, expects_json=expects_json)
        places = [offset - count for count, offset in enumerate(pairs)]
        cuts = [(a + bisect_left(places, a), b + bisect_left(places, b)) for a, b in leak.cuts]
        return LeakedSpans(text, leak.calls, cuts)
    leak, starts = LeakedSpans(text), openers.starts(tuple(declarations))
    prose = _leading_prose(starts, text, 0, has_answer=False, may_grow=False)
    if prose.call_may_follow:
        try:
            _take_calls(leak, prose.end, declarations, expects_json)
        except GuardError as error:  # Past a limit, nothing can say where the calls are.
            if any(name in text for name in declarations):
                leak.calls = [Leaked(Call(new_call_id(), "", {}, (), error), "")]
                leak.cuts = [(prose.end, len(text))]
    if not leak.calls and _is_only_reasoning(text, len(text)):
        leak.calls = _call_in_reasoning(f"{reasoning}\n{text}", declarations)
    return leak


class _AdjacentCalls(NamedTuple):
    """Calls that no prose separates, and their span with the markup around them."""

    groups: list[CallGroup]
    start: int
    end: int


def _take_calls(
    leak: LeakedSpans, held: int, declarations: Declarations, expects_json: bool
) -> None:
    text = leak.text
    ids: set[str] = set()  # A call that is written twice under one id is one call.
    for groups, start, end in _runs(text, groups_in(text, declarations), held):
        calls = [Leaked(c, text[group.start : group.end]) for group in groups for c in group.calls]
        is_answer = expects_json and not any(call.name in declarations for call, _ in calls)
        is_alone = _SEPARATOR.fullmatch(text, end) and _is_only_reasoning(text, start)
        wrappers = openers.WRAPPER.finditer(text, start, groups[0].start + 1)
        is_meant = (is_alone or any(map(_announces, wrappers))) and not is_answer
        if is_meant or any(_is_marked(text, group) for group in groups):
            leak.cuts.append((start, len(text) if is_alone else end))
            for leaked in calls:
                leak.calls += [] if leaked.call.id in ids else [leaked]
                ids.add(leaked.call.id)
    if leak.cuts and not leak.prose(held, len(text)).strip():
        leak.cuts = [(held, len(text))]


def _is_marked(text: str, group: CallGroup) -> bool:
    if group.fence is not None and openers.announces_calls(group.fence.language):
        return True
    return group.form is Form.MARKED or text.startswith("<", group.start)


def _runs(text: str, groups: list[CallGroup], held: int) -> list[_AdjacentCalls]:
    series: list[list[CallGroup]] = []
    for group in (group for group in groups if group.end > held):
        if series and _is_only_markup(text[series[-1][-1].end : group.start]):
            series[-1].append(group)
        else:
            series.append([group])
    runs: list[_AdjacentCalls] = []
    for index, members in enumerate(series):
        floor = runs[-1].end if runs else held
        ceiling = series[index + 1][0].start if index + 1 < len(series) else len(text)
        runs.append(_AdjacentCalls(members, *_with_wrappers(text, members, floor, ceiling)))
    return runs


def _is_only_markup(gap: str) -> bool:
    rest = openers.WRAPPER.sub(lambda m: m[0] if _is_reasoning(m) else "", gap)
    return _SEPARATOR.fullmatch(rest) is not None


def _with_wrappers(text: str, groups: list[CallGroup], floor: int, ceiling: int) -> tuple[int, int]:
    """Widen a span over the markup of calls, and over a fence or element that holds no more."""
    start, end = max(groups[0].start, floor), groups[-1].end
    # A little past `start`, since a token's label is known by what follows it.
    near = openers.WRAPPER.finditer(text, max(floor, start - _LONGEST_MARKUP), start + 8)
    leading = [found for found in near if found.end() <= start]
    while True:
        before = leading[-1] if leading and not text[leading[-1].end() : start].strip() else None
        after = openers.WRAPPER.match(text, _after_blanks(text, end))
        after = after if after and after.end() <= ceiling else None
        if before and _is_frame(before, after, groups[0], _after_blanks(text, end) == len(text)):
            start, end = leading.pop().start(), after.end() if after else end
        elif before and _announces(before):
            start = leading.pop().start()
        elif after and _is_call_markup(after):
            end = after.end()
        else:
            return start, end


def _is_frame(
    before: re.Match[str], after: re.Match[str] | None, first: CallGroup, ends_text: bool
) -> bool:
    """```json before and ``` after, or `<x>` and `</x>`. A text may end without the closer."""
    if before["fence"]:
        opens = first.fence is not None and first.fence.start == before.start()
        return opens and (bool(after["fence"]) if after else ends_text)
    element = marker_of(before[0]).element if before["marker"] and _may_wrap(before) else None
    return element is not None and after is not None and after[0] == f"</{element}>"


def _is_call_markup(found: re.Match[str]) -> bool:
    """`</tool_calls>` or `<|im_end|>`, but not the `<T>` or `[TODO]` of the prose."""
    if not found["marker"]:
        return not found["fence"]
    role, _, element = marker_of(found[0])
    is_token = element in (None, "s") and role is not Role.REASONING
    return openers.announces_calls(found[0]) or (
        found[0][0] == "<" and (is_token or role is Role.CALLS)
    )


def _announces(found: re.Match[str]) -> bool:
    """After `<tools>` or a control token, JSON that is a call counts as marked."""
    return _is_call_markup(found) and _may_wrap(found)


def _may_wrap(found: re.Match[str]) -> bool:
    """Whether this may belong to a call that comes next."""
    if not found["marker"]:
        return True
    role, closes, _ = marker_of(found[0])
    if role is Role.REASONING or is_spoken_of(found) or openers.styles_text(found[0]):
        return False
    return openers.announces_calls(found[0]) or (found[0][0] == "<" and not closes)


def _call_in_reasoning(reasoning: str, declarations: Declarations) -> list[Leaked]:
    """With no answer after it, the model meant the call. It may be a draft, so it is refused."""
    if not any(name in reasoning for name in declarations):
        return []
    reasoning = openers.WRAPPER.sub(lambda m: "\n" if _is_reasoning(m) else m[0], reasoning)
    try:
        groups = groups_in(reasoning, declarations)
    except GuardError:
        return []
    for group in reversed(groups):
        first = group.calls[0]
        is_meant = group.form is Form.MARKED or not reasoning[group.end :].strip("` \n")
        if is_meant and first.name in declarations:
            error = Refusal("call_in_reasoning", group.start).to_error(reasoning)
            call = Call(new_call_id(), first.name, first.arguments, (), error)
            return [Leaked(call, reasoning[group.start : group.end])]
    return []


def _is_only_reasoning(text: str, end: int) -> bool:
    """Whether the text up to `end` is blank, or ends with the end of reasoning."""
    before = text[:end].rstrip()
    tail = markers_in(before, max(len(before) - _LONGEST_MARKUP, 0))
    return not before or any(m.end() == len(before) and _ends_reasoning(m[0]) for m in tail)


def _is_reasoning(found: re.Match[str]) -> bool:
    return bool(found["marker"]) and marker_of(found[0]).role is Role.REASONING


def _ends_reasoning(marker: str) -> bool:
    role, closes, _ = marker_of(marker)
    return role is Role.REASONING and closes


def _after_blanks(text: str, offset: int) -> int:
    blanks = _BLANKS.match(text, offset)
    return blanks.end() if blanks else offset
