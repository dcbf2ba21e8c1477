"""Calls that a server's parser missed and left in the text, and the prose around them.

`leak_in` reads a whole reply, by the same table as `read_calls`. `LeakWatcher` says how much of a
stream may go on before that. These invariants hold:

- The result is made from the whole text, so it does not depend on how a stream split it.
- Nothing that the watcher has released is ever cut.
- Only calls, the markup that wraps them and the blanks between them leave the text.
"""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations, largest_reply
from argguard._calls.text import signs
from argguard._calls.text.meant import CallGroup, Form, Place, follows_action_label
from argguard._calls.text.read import call_in_reasoning, groups_in
from argguard._calls.text.source import Source
from argguard._pipeline.errors import GuardError
from argguard._pipeline.extract import markers
from argguard._pipeline.extract.lines import has_words
from argguard._pipeline.extract.markers import Role, marker_of
from argguard._pipeline.options import Limits
from argguard._pipeline.repair import skip_blank
from argguard._pipeline.strict.parsing import too_large

_LONGEST_MARKUP = 1000  # This is more than the markers before a call take. It keeps time linear.
_LOOKBEHIND = 100  # The watcher's patterns may look back at so many characters.
_MARKER = rf"(?P<marker>{'|'.join(markers.MARKER)})"
_FENCE = r"(?P<fence>(?P<marks>```++|~~~++)(?P<language>[\w+-]{0,30}+))"
# Markup that may stand around a call: `<tool_calls>`, "```json", `functools`.
_WRAPPER = re.compile(rf"{_MARKER}|{_FENCE}|(?P<prefix>{signs.SIGNS['prefix']})")
# Half a character and its other half, as a stream may have split them.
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
    shown: list[Call] = field(default_factory=list)  # Calls amid words, which stay text.

    def prose(self, start: int, end: int) -> str:
        """What stays of the text between these offsets."""
        pieces = []
        first = bisect_right(self.cuts, start, key=lambda cut: cut[1])
        for index in range(first, len(self.cuts)):
            cut_start, cut_end = self.cuts[index]
            if cut_start >= end:
                break
            pieces.append(self.text[start:cut_start])
            start = cut_end
        return "".join([*pieces, self.text[start:end]])


# A whole reply


def leak_in(
    text: str, reasoning: str, declarations: Declarations, *, expects_json: bool = False
) -> LeakedSpans:
    """The calls in `text` that become native, or for which the turn is asked for again.

    `reasoning` is what the server sent apart from the text. With `expects_json`, JSON that
    names no declared tool is the answer.
    """
    if not text.isascii() and _SURROGATE_PAIR.search(text):
        return _leak_in_split_text(text, reasoning, declarations, expects_json)
    source = Source(text, declarations)
    try:
        if len(text) > Limits().max_bytes and len(text) > largest_reply(declarations):
            raise too_large(largest_reply(declarations))
        groups = groups_in(source)
        if not text.strip() and reasoning:
            source = Source(reasoning, declarations)
            groups = call_in_reasoning(source, 0, len(reasoning))
    except GuardError as error:
        return _leak_past_limit(text, declarations, error)
    leak = LeakedSpans(text)
    taken = [group for group in groups if _is_taken(source, group, expects_json)]
    in_passing = [group for group in groups if group.place is Place.IN_PASSING]
    if not taken:
        leak.shown = [call for group in in_passing for call in group.calls]
        return leak
    # A call in passing may have been meant too, so the others do not run without it.
    ids: set[str] = set()
    for group in sorted(taken + in_passing, key=lambda group: group.start):
        for call in group.calls:
            if call.id not in ids:  # A call that is written twice under one id is one call.
                ids.add(call.id)
                leak.calls.append(Leaked(call, source.text[group.start : group.end]))
    if in_text := [group for group in taken if group.place is Place.MEANT]:
        _cut_out(leak, in_text, _released(text, declarations))
    return leak


def _is_taken(source: Source, group: CallGroup, expects_json: bool) -> bool:
    names_a_tool = any(call.name in source.declarations for call in group.calls)
    if group.place is Place.IN_REASONING:
        return names_a_tool
    if group.place is not Place.MEANT:
        return False
    if names_a_tool or group.form in (Form.MARKED, Form.BARE):
        return True
    # Unmarked data that names no tool is a call only if it is the whole reply.
    if expects_json:
        return False
    before = markers.without_reasoning(source.text[: group.start], group.start)
    return not has_words(_WRAPPER.sub("", before + source.text[group.end :]))


def _released(text: str, declarations: Declarations) -> int:
    watcher = LeakWatcher(declarations)
    watcher.feed(text)
    return watcher.released


def _leak_past_limit(text: str, declarations: Declarations, error: GuardError) -> LeakedSpans:
    """Nothing can say where the calls are, so all that may be one is refused."""
    held = _released(text, declarations)
    if not signs.name_between(text, held, len(text), declarations):
        return LeakedSpans(text)
    refused = Leaked(Call(new_call_id(), "", {}, (), error), "")
    return LeakedSpans(text, [refused], [(held, len(text))])


def _leak_in_split_text(
    text: str, reasoning: str, declarations: Declarations, expects_json: bool
) -> LeakedSpans:
    """Read the text with its surrogate pairs joined, and move the cuts back to where they were."""
    joined = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    leak = leak_in(joined, reasoning, declarations, expects_json=expects_json)
    pairs = _SURROGATE_PAIR.finditer(text)
    joined_at = [pair.start() - count for count, pair in enumerate(pairs)]

    def in_split_text(offset: int) -> int:
        return offset + bisect_left(joined_at, offset)

    cuts = [(in_split_text(start), in_split_text(end)) for start, end in leak.cuts]
    return LeakedSpans(text, leak.calls, cuts, leak.shown)


def _cut_out(leak: LeakedSpans, groups: list[CallGroup], released: int) -> None:
    """Cut each row of calls out of the text, with the markup around it."""
    text = leak.text
    rows: list[list[CallGroup]] = []
    for group in groups:
        if group.end <= released:
            continue
        if rows and _is_only_markup(text[rows[-1][-1].end : group.start]):
            rows[-1].append(group)
        else:
            rows.append([group])
    ceilings = [row[0].start for row in rows[1:]] + [len(text)]
    for row, ceiling in zip(rows, ceilings, strict=False):
        floor = leak.cuts[-1][1] if leak.cuts else released
        leak.cuts.append(_with_wrappers(text, row, floor, ceiling))
    if leak.cuts and not leak.prose(released, len(text)).strip(" \t\r\n,;`"):
        leak.cuts = [(released, len(text))]


def _is_only_markup(gap: str) -> bool:
    if any(_is_reasoning(found) for found in _WRAPPER.finditer(gap)):
        return False
    return not _WRAPPER.sub("", gap).strip(" \t\r\n,;")


def _with_wrappers(text: str, row: list[CallGroup], floor: int, ceiling: int) -> tuple[int, int]:
    """Widen a span over the markup of calls, and over a fence or element that holds no more."""
    start, end = max(row[0].start, floor), row[-1].end
    # The search goes a little past `start`, since a token's label is known by what follows it.
    nearby = _WRAPPER.finditer(text, max(floor, start - _LONGEST_MARKUP), start + 8)
    leading = [found for found in nearby if found.end() <= start]
    while True:
        before = None
        if leading and not text[leading[-1].end() : start].strip():
            before = leading[-1]
        next_token = skip_blank(text, end)
        after = _WRAPPER.match(text, next_token)
        if after and after.end() > ceiling:
            after = None
        if before and after and _are_a_pair(before, after, row[0]):
            start, end = leading.pop().start(), after.end()
        elif before and _opens_fence_of(before, row[0]) and next_token == len(text):
            start = leading.pop().start()  # The text ends without the closing marks.
        elif before and _is_call_markup(before) and _may_wrap(before):
            start = leading.pop().start()
        elif after and _is_call_markup(after):
            end = after.end()
        else:
            return start, end


def _are_a_pair(before: re.Match[str], after: re.Match[str], first: CallGroup) -> bool:
    """The two ends of the call's fence, or `<x>` and `</x>`."""
    if before["fence"]:
        return _opens_fence_of(before, first) and bool(after["fence"])
    if not before["marker"] or not _may_wrap(before):
        return False
    return after[0] == f"</{marker_of(before[0]).element}>"


def _opens_fence_of(found: re.Match[str], group: CallGroup) -> bool:
    return group.fence is not None and group.fence.start == found.start()


def _is_call_markup(found: re.Match[str]) -> bool:
    """`</tool_calls>` or `<|im_end|>`, but not the `<T>` or `[TODO]` of the prose."""
    if not found["marker"]:
        return not found["fence"]
    if signs.announces_calls(found[0]):
        return True
    role, _, element = marker_of(found[0])
    is_token = element in (None, "s") and role is not Role.REASONING
    return found[0].startswith("<") and (is_token or role is Role.CALLS)


def _may_wrap(found: re.Match[str]) -> bool:
    """Whether this may belong to a call that comes next."""
    if not found["marker"]:
        return True
    role, closes, _ = marker_of(found[0])
    if role is Role.REASONING or markers.is_in_backticks(found) or signs.styles_text(found[0]):
        return False
    return signs.announces_calls(found[0]) or (found[0].startswith("<") and not closes)


def _is_reasoning(found: re.Match[str]) -> bool:
    return bool(found["marker"]) and marker_of(found[0]).role is Role.REASONING


# A stream

# What the watcher stops at, apart from words. Each group is named after what it may start.
_STARTS = "|".join(
    (
        *(f"(?P<{name}>{sign})" for name, sign in signs.SIGNS.items() if name != "name"),
        _MARKER,
        _FENCE,
        r"""(?P<json>(?:\[\s*+)?\{\s*+(?:["'“{]|\w{1,30}+ ?:)|\[\s*+["'])""",
        r"(?P<print>print\((?=default_api\.))",
    )
)
_START_OR_WORD = re.compile(rf"{_STARTS}|(?P<word>{signs.WORD})")
# What follows a name if it opens a call: `(`, ` {`, `⏎{`, or markup such as `<|args|>`.
_AFTER_NAME = (
    r"""(?P<bracket>(?:[ >:=|"'\]]{0,4}+|[ \t\r]*+\n\s*+(?:```[a-z]*+\s*+)?)(?=\{)|(?=\())"""
    r"|[ \t]{0,4}+\n?(?:<[^\s/]|\[[A-Z_]{3})"
)
_OPENS_AFTER_NAME = re.compile(_AFTER_NAME)
# Inside brackets: an escape, a quote or a bracket.
_BRACKET_TOKEN = re.compile(r"""\\.?|["'()\[\]{}]""", re.S)
_NAMESPACES = ("functions.", "default_api.")


class _Unfinished(NamedTuple):
    """Patterns that never match whole, so that a partial match shows that the text ran out."""

    start: Any
    after_name: Any


@cache
def _unfinished() -> _Unfinished:
    import regex  # It is slow to import, and a reply without a call does not need it.

    return _Unfinished(*(regex.compile(rf"(?:{p})[\s\S](?!)") for p in (_STARTS, _AFTER_NAME)))


class _OpenBrackets:
    """Follows JSON or a Python call through the pieces of a stream, to its last bracket."""

    def __init__(self) -> None:
        self.is_closed = False
        self._depth = 0
        self._quote = ""  # The one that opened the string that is being read.

    def skip(self, text: str, offset: int) -> int:
        """The offset after the last bracket, or else the one at which to go on with more text."""
        for token in _BRACKET_TOKEN.finditer(text, offset):
            found = token[0]
            if found == "\\":
                return token.start()  # What it escapes has not come yet.
            if self._quote:
                self._quote = "" if found == self._quote else self._quote
            elif found in ('"', "'"):
                self._quote = found
            elif found in ("(", "[", "{"):
                self._depth += 1
            elif found in (")", "]", "}"):
                self._depth -= 1
                if self._depth == 0:
                    self.is_closed = True
                    return token.end()
        return len(text)


class _Held(IntEnum):
    """What the watcher holds back, from the least to the most."""

    NOTHING = 0
    # A fence, tag or backtick that may wrap a call. The next word releases it.
    WRAPPER = 1
    # An unmarked call after words. The next word releases it, since it was then only mentioned.
    UNMARKED_CALL = 2
    # A marked call, one that opens the reply, or any other doubt that only the whole text settles.
    ALL_THE_REST = 3


class LeakWatcher:
    """Takes a reply's text in pieces. `released` counts the characters that are surely prose.

    What may be a call, or wrap one, is held back. The watcher keeps only the few characters that it
    has not yet decided on.
    """

    def __init__(self, declarations: Declarations) -> None:
        self.released = 0
        self.has_answer = False  # Text was released since the start, or since reasoning ended.
        self._declarations = declarations
        self._sorted_names = sorted(declarations)
        self._window = ""  # The undecided text, and a little of what came before it.
        self._window_start = 0  # Its offset in the whole text.
        self._offset = 0  # Where the undecided text starts in the window.
        self._has_words = False
        self._held = _Held.NOTHING
        self._brackets: _OpenBrackets | None = None
        self._fence_marks = ""
        self._fence_may_hold_calls = False

    def feed(self, text: str) -> None:
        if self._held is _Held.ALL_THE_REST:
            return
        self._window += text
        unfinished = self._first_unfinished()
        while self._held < _Held.ALL_THE_REST and self._step(unfinished):
            if self._offset > unfinished:
                unfinished = self._first_unfinished()
        if self._is_in_shown_fence:
            self.released = self._window_start + len(self._window)
        dropped = max(self._offset - _LOOKBEHIND, 0)
        self._window, self._offset = self._window[dropped:], self._offset - dropped
        self._window_start += dropped
        if len(self._window) - self._offset > _LONGEST_MARKUP:
            self._hold(_Held.ALL_THE_REST)

    @property
    def _is_in_shown_fence(self) -> bool:
        """No call runs in a fence that follows words, so its text never waits."""
        return bool(self._fence_marks) and self._has_words and not self._fence_may_hold_calls

    def _first_unfinished(self) -> int:
        """The first offset at which more text could still make a match of `_STARTS`."""
        tail = max(self._offset, len(self._window) - _LONGEST_MARKUP)
        found = _unfinished().start.search(self._window, tail, partial=True)
        return int(found.start()) if found else len(self._window)

    def _step(self, unfinished: int) -> bool:
        """Pass one word or one piece of markup. False if that needs more text."""
        if self._brackets is not None:
            self._offset = self._brackets.skip(self._window, self._offset)
            if not self._brackets.is_closed:
                return False
            self._brackets = None
            return True
        found = _START_OR_WORD.search(self._window, self._offset)
        if found is None or found.start() >= unfinished:
            self._pass_punctuation(unfinished)
            return False
        self._pass_punctuation(found.start())
        if found["word"]:
            return self._at_word(found)
        self._offset = found.end()
        if found["fence"]:
            self._at_fence(found)
        elif found["marker"]:
            self._at_marker(found)
        elif not self._is_in_shown_fence:
            self._at_sign(found)
        return True

    def _pass_punctuation(self, end: int) -> None:
        between = self._window[self._offset : end]
        self._offset = end
        if not self._has_words and "`" in between:
            self._hold(_Held.WRAPPER)  # The reply may be one call in inline code.
        if self._held is _Held.NOTHING and (self.has_answer or between.strip()):
            self._release(end)

    def _hold(self, held: _Held) -> None:
        """Hold back at least this much. Only `_release` lessens it."""
        self._held = max(self._held, held)

    def _release(self, end: int) -> None:
        self.released = max(self.released, self._window_start + end)
        self.has_answer = True
        self._held = _Held.NOTHING

    def _release_words(self, end: int) -> None:
        self._offset, self._has_words = end, True
        self._release(end)

    def _wait_for_brackets(self, start: int) -> None:
        """JSON or a Python call starts here."""
        self._hold(_Held.UNMARKED_CALL if self._has_words else _Held.ALL_THE_REST)
        self._offset, self._brackets = start, _OpenBrackets()

    def _at_word(self, word: re.Match[str]) -> bool:
        window, (start, end) = self._window, word.span()
        if not self._is_in_shown_fence:
            may_grow = window[end:] in ("", ".", "\\")
            if may_grow and self._may_become_name(window[start:]):
                return False
            if signs.tool_named(word[0], self._declarations):
                if _unfinished().after_name.match(window, end, partial=True):
                    return False
                if self._opens_call(word):
                    return True
        if has_words(word[0]):
            self._release_words(end)
        else:
            self._pass_punctuation(end)
        return True

    def _may_become_name(self, start: str) -> bool:
        if any(namespace.startswith(start) for namespace in _NAMESPACES):
            return True
        start = start.replace("\\", "")
        for namespace in _NAMESPACES:
            start = start.removeprefix(namespace)
        name, dot, rest = start.rpartition(".")
        if dot and name in self._declarations and "call".startswith(rest):
            return True
        index = bisect_left(self._sorted_names, start)
        return index < len(self._sorted_names) and self._sorted_names[index].startswith(start)

    def _opens_call(self, name: re.Match[str]) -> bool:
        """Whether a call may start at a tool's name. If so, the watcher now waits."""
        window, (start, end) = self._window, name.span()
        after = _OPENS_AFTER_NAME.match(window, end)
        if after and after["bracket"] is not None:
            self._wait_for_brackets(after.end())
            return True
        is_before_markup = after is not None and signs.starts_line(window, start)
        is_holding = self._held is not _Held.NOTHING
        is_after_markup = is_holding and signs.markup_before(window, start) is not None
        if is_before_markup or is_after_markup:
            self._hold(_Held.ALL_THE_REST)
            return True
        return False

    def _at_fence(self, found: re.Match[str]) -> None:
        window, (start, end) = self._window, found.span()
        if self._fence_marks:
            is_at_line_edge = signs.starts_line(window, start) or window[end] in "\r\n"
            if not is_at_line_edge or not found["marks"].startswith(self._fence_marks):
                return
            if self._is_in_shown_fence:
                self._release(end)
            self._fence_marks = ""
            if not found["language"]:
                return
        self._fence_marks = found["marks"]
        is_labelled = follows_action_label(window, start)
        self._fence_may_hold_calls = is_labelled or signs.announces_calls(found["language"])
        if not self._is_in_shown_fence:
            self._hold(_Held.WRAPPER)
        elif self._held is _Held.UNMARKED_CALL:
            # A fence is no word, so the call before it may still run.
            self._hold(_Held.ALL_THE_REST)
            self._fence_may_hold_calls = True

    def _at_marker(self, found: re.Match[str]) -> None:
        role, closes, _ = marker_of(found[0])
        if markers.is_in_backticks(found):
            self._release_words(found.end())
        elif role is Role.REASONING and self._held is _Held.UNMARKED_CALL:
            self._hold(_Held.ALL_THE_REST)  # Reasoning is no word either.
        elif role is Role.REASONING:
            self._release(found.end())
            if closes:
                self.has_answer = self._has_words = False
                self._fence_marks = ""
        elif self._is_in_shown_fence:
            pass
        elif self._is_marker_of_call(found):
            self._hold(_Held.ALL_THE_REST)
        elif _may_wrap(found):
            self._hold(_Held.WRAPPER)
        elif self._held is _Held.NOTHING:
            self._release(found.end())

    def _is_marker_of_call(self, found: re.Match[str]) -> bool:
        """Whether this tag or token is a part of a call, and does not merely stand around one."""
        written = found[0]
        if signs.announces_calls(written) or signs.closes_call(written):
            return True
        if signs.closes_argument(written) or written in ("<function>", "<user>"):
            return True
        if signs.styles_text(written):
            return False
        name = signs.name_between(written, 0, len(written), self._declarations)
        if name is None:
            return False
        # It names a tool. `<search>` counts anywhere, but `<input name="search">` may be HTML that
        # a sentence mentions, so it must start a line.
        is_own_element = name[0] == marker_of(written).element
        return is_own_element or signs.starts_line(self._window, found.start())

    def _at_sign(self, found: re.Match[str]) -> None:
        follows_call = self._held is _Held.UNMARKED_CALL
        match found.lastgroup:
            case "json" | "call_list":
                self._wait_for_brackets(found.start())
            case "print":
                self._wait_for_brackets(found.end() - 1)
            case "prefix":
                self._hold(_Held.WRAPPER)
            case "invented_turn" | "observation" | "final_answer" if not follows_call:
                self._release_words(found.end())
            case "escaped_tag" if not self._is_escaped_call(found["tag"]):
                self._release_words(found.end())
            case _:
                self._hold(_Held.ALL_THE_REST)

    def _is_escaped_call(self, tag: str) -> bool:
        return tag in self._declarations or signs.announces_calls(tag)
