"""Which value in a reply is its answer. Two different answers mean no answer."""

import json
import re
from functools import lru_cache
from typing import Any

from argguard._pipeline.errors.wording import folded
from argguard._pipeline.extract import brackets, cues, markers
from argguard._pipeline.extract.brackets import Bracket
from argguard._pipeline.extract.layout import Layout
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
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.unknown_keys import wrapper_key
from argguard._pipeline.values import Path, descendants, same

_MAX_RESTARTS = 32
_MAX_VALUES = 1000
_FAST_VALUES = 3  # The fast path may read to the end of the reply, so only a few values try it.
# After blanks, the start of a string, a tuple, a number or a constant.
_SCALAR_AHEAD = re.compile(
    rf"""{BLANK}(?=["'“‘(]|[-+.]?\d|-?(?i:true|false|null|none|nan|infinity)\b)"""
)
# The whole rest of the reply is one word: `12abc`, `-Infinity`.
_ONE_TOKEN = re.compile(rf"""[^\s"']++{BLANK}\Z""")
# `[{"a"`, `["a"` or `[[`: an array that may hold the answer even where the target is an object.
_HOLDS_JSON = re.compile(rf"""(?:[\[［]{BLANK})++[{{｛"'“]""")
# The rest of a sentence that quotes a value: "`.⏎".
_SENTENCE_ENDS = re.compile(r"[`*)]{0,3}+[.:]\s")
# A colon or an equals sign with more on its line.
_KEY_SIGN = re.compile(r"[:=：].")
_ENDS_IN_WORD = re.compile(r"[A-Za-z0-9_]")
_HAS_WORD = re.compile(r"[^\W\d]{2}")
# A string that a template leaves to be filled in: "___", "...".
_BLANK_TO_FILL = re.compile(r"_{3,}+|\.\.\.|…")
# A value as prose restates it: `"10"`, `'10'`, `2.5`, `true`, `["a"]`.
_RESTATED_VALUE = (
    r""""(?:[^"\\\n]|\\.){0,300}+"|'[^'\n]{0,300}+'|-?\d++(?:\.\d++)?+(?![\w%/*^+-]| [-+*/×=])"""
    r"|(?:true|false|null)\b|\[[^\[\]\n]{0,300}+\]"
)


def find_answer(
    text: str, shape: Shape, options: Options, places: dict[Path, MemberOffsets] | None = None
) -> ScannedValue:
    """The answer, with every repair that it took. Raises Refusal."""
    start = 0
    for _ in range(_MAX_RESTARTS):
        layout = Layout(text, start)
        try:
            if (found := _Search(layout, shape, options, places).run()) is not None:
                return found
            start = layout.offset
        except Refusal as refusal:
            in_string = refusal.is_in_string
            if refusal.rule == "no_json" or (in_string and "prose" not in layout.wrappers):
                raise
            if (after := markers.closer_after_fault(text, refusal.offset, in_string)) is None:
                raise
            start = after
    raise Refusal("too_many_values", start)


def takes_no_arguments(shape: Shape) -> bool:
    return not shape.keys and shape.types == {"object"}


class _Search:
    """One pass from left to right, which reads each value and keeps the ones that matter."""

    _answer: ScannedValue | None = None  # The first value that has the target's type and keys.
    _answer_at = _answer_end = 0  # Where it was last given.
    _is_answer_framed = False
    _unrelated: ScannedValue | None = None  # Such as a result that the prose quotes.
    _is_unrelated_framed = False
    _second_unrelated: int | None = None
    _empty: ScannedValue | None = None
    _previous: ScannedValue | None = None  # The last value, until words set it apart.
    _last_words = ""  # The prose after the answer that the next bracket or fence follows.
    _replacement: int | None = None  # What may replace the answer, readable or not.
    _rivals: tuple[tuple[str, int], ...] = ()
    _restated: dict[tuple[str, str], int] | None = None
    _broken: Refusal | None = None  # Why the first bracket that was passed over is no value.
    _open_brackets = ""  # Those of the prose.
    _leading_brace: int | None = None
    _values = 0

    def __init__(
        self,
        layout: Layout,
        shape: Shape,
        options: Options,
        places: dict[Path, MemberOffsets] | None,
    ) -> None:
        self._layout = layout
        self._shape = shape
        self._options = options
        self._places = places
        self._follows_reasoning = "reasoning" in layout.wrappers

    def run(self) -> ScannedValue | None:
        """None after a closer of reasoning without an opener: the search must start again."""
        layout, shape = self._layout, self._shape
        text, may_be_scalar = layout.text, True
        while True:
            start = layout.offset
            if may_be_scalar and text[start : start + 1] not in "{[`<" and self._may_start_scalar():
                may_be_scalar = False
                self._try_scalar()
                start = layout.offset
            kind, mark = layout.next()
            if layout.prose:
                may_be_scalar = False
                self._note_words(start, mark.start() if mark else len(text))
            if mark is None:
                return self._result()
            start = mark.start()
            if kind == "opener" or (
                text[start] == "[" and brackets.starts_with_enum_word(text, start, shape)
            ):
                may_be_scalar = False
                self._at_opener(start)
            elif kind == "closer":
                self._at_closer(start)
            elif not layout.enter(kind, mark):
                return None
            elif kind == "fence" and layout.just_opened:
                may_be_scalar |= self._at_fence(start)

    def _may_start_scalar(self) -> bool:
        layout = self._layout
        return bool(_SCALAR_AHEAD.match(layout.text, layout.offset) or self._shape.words)

    def _at_fence(self, start: int) -> bool:
        """Whether a scalar in this fence could be the answer: only if a container could not."""
        if self._last_words:
            self._note_replacement(start)
        if self._open_brackets and self._layout.text[start - 1] == "\n":
            self._open_brackets = ""  # A sentence does not go on around a block.
        return "object" not in self._shape.types and "array" not in self._shape.types

    def _at_closer(self, offset: int) -> None:
        if self._open_brackets:
            self._open_brackets = self._open_brackets[:-1]
        elif self._answer or self._unrelated or self._empty or self._follows_reasoning:
            # What was read ended early, or it or the closer of reasoning was inside something.
            ends_interval = brackets.closes_interval(self._layout.text, offset)
            if not ends_interval:
                raise Refusal("broken_outer", offset)
        self._layout.note_prose(offset)

    def _at_opener(self, start: int) -> None:
        layout, text = self._layout, self._layout.text
        if text.startswith('{"', start):
            bracket = Bracket.VALUE
        else:
            bracket, layout.offset = brackets.judge(
                text, start, self._shape, not layout.prose_on_line
            )
        if self._last_words and bracket is not Bracket.MATHS and self._could_be_target(start):
            self._note_replacement(start)
        if bracket is Bracket.VALUE:
            if (found := self._read(start)) is not None:
                self._take(found)
                return
            bracket = Bracket.ASIDE if layout.offset > start + 1 else Bracket.PROSE
        if "prose" not in layout.wrappers and text[start] == "{":
            self._leading_brace = start
        if bracket is Bracket.RIVAL:
            self._note_rival(text[start : layout.offset], start)
        elif bracket is not Bracket.ASIDE:
            self._open_brackets += text[start]
            if len(self._open_brackets) > self._options.limits.max_depth:
                raise Refusal("deep_nesting", start)
        layout.note_prose(start)

    def _could_be_target(self, start: int) -> bool:
        """An interval or a list of numbers could not be an object, and so does not compete."""
        text = self._layout.text
        if text[start] in "{｛" or "array" in self._shape.types:
            return True
        return _HOLDS_JSON.match(text, start) is not None and "{" in text[start : start + 40]

    def _read(self, start: int) -> ScannedValue | None:
        """None, with the cursor moved on, for a broken bracket that could not be the answer."""
        layout, shape, text = self._layout, self._shape, self._layout.text
        self._values += 1
        if self._values > _MAX_VALUES:
            raise Refusal("too_many_values", start)
        if self._open_brackets and self._is_in_brackets(start):
            if (end := brackets.end_of_aside(text, start, shape)) is None:
                raise Refusal("broken_outer", start)
            layout.offset = end
            return None
        if ("prose" in layout.wrappers or layout.element) and brackets.follows_a_key(
            text, start, shape
        ):
            raise Refusal("broken_outer", start)
        likely_end = len(text) if self._values <= _FAST_VALUES else 0
        try:
            return read_value(
                text, start, shape, self._options, layout.ending(), self._places, likely_end
            )
        except Refusal as refusal:
            if (end := self._end_of_harmless(start, refusal)) is not None:
                self._broken = self._broken or refusal
                layout.offset = end
                return None
            if self._answer and (refusal.rule == "open_string" or not refusal.is_in_string):
                raise Refusal("competing_values", start) from None
            raise

    def _is_in_brackets(self, start: int) -> bool:
        """In `{ return {…} }` or `[1, {…}` it is a part. In `[Calling with {…}]` it is not."""
        before = self._layout.text[max(start - 9, 0) : start].rstrip()
        return self._open_brackets[-1] != "[" or before.endswith((",", "，"))

    def _end_of_harmless(self, start: int, refusal: Refusal) -> int | None:
        """Where to go on after `[2x + 1, 5)` or a sentence's `{1: one}`, which are prose."""
        layout, text = self._layout, self._layout.text
        if refusal.code == "limit":
            return None
        if layout.prose_on_line and (end := brackets.end_of_aside(text, start, self._shape)):
            return end
        is_sum = not self._could_be_target(start) and not _HOLDS_JSON.match(text, start)
        has_json = any(char in text[start : refusal.offset] for char in "{\"'")
        return start + 1 if is_sum and not has_json else None

    def _take(self, found: ScannedValue) -> None:
        layout, text = self._layout, self._layout.text
        # After a lone closer of reasoning, surplus brackets may close what it stood in.
        may_be_inside = self._open_brackets or (
            self._follows_reasoning and "prose" in layout.wrappers
        )
        is_target = type(found.data) is dict or self._could_be_target(found.start)
        is_target = is_target or not self._shape.keys
        end = end_of(found, text, not may_be_inside) if is_target else found.end
        ending = layout.ending() if layout.just_opened else None
        is_framed = ending is not None and ending.match(text, end) is not None
        if is_target or self._answer is None:
            self._offer(found, is_framed)
        layout.note_value(found.start, end)

    def _try_scalar(self) -> None:
        """A string, number, constant or tuple is the answer only with no prose beside it."""
        layout, text = self._layout, self._layout.text
        start, ending = skip_blank(text, layout.offset), layout.ending()
        try:
            found = read_value(text, start, self._shape, self._options, ending, self._places)
        except Refusal as refusal:
            cut_off_string = refusal.rule == "open_string" and text[start] == '"'
            if cut_off_string or refusal.rule == "lone_surrogate" or _ONE_TOKEN.match(text, start):
                raise
            return
        closed = ending and ending.match(text, found.end)
        if ending and not closed and not isinstance(found.data, str | list):
            return  # Its last digits may be missing.
        if closed or _only_wrappers_follow(text, found.end):
            layout.pass_blanks(start)
            self._offer(found, True)
            layout.note_value(start, found.end)

    def _note_words(self, start: int, end: int) -> None:
        prose = self._layout.prose
        if self._previous and _HAS_WORD.search(prose):
            self._previous = None
        if self._answer:
            self._last_words = prose
        if _KEY_SIGN.search(prose) or self._layout.text.startswith("[", end):
            self._note_restated_keys(start, end)

    def _note_restated_keys(self, start: int, end: int) -> None:
        """Before the answer, `count = 2` may be the working, so there only a quoted key counts."""
        text = self._layout.text
        pattern = _restatement(self._shape)
        for key in pattern.finditer(text, start, end + 300) if pattern else ():
            is_whole_word = not _ENDS_IN_WORD.match(text, max(key.start() - 1, 0), key.start())
            if key.start() < end and is_whole_word and (key["quote"] or self._answer):
                self._restated = self._restated or {}
                self._restated.setdefault((key["key"], key["value"]), key.start())

    def _note_replacement(self, offset: int) -> None:
        if cues.announces_another(self._last_words):
            self._replacement = offset
        self._last_words = ""

    def _note_rival(self, written: str, offset: int) -> None:
        compact = written.replace(" ", "")
        # Of two different ones, one differs from any answer.
        if len(self._rivals) < 2 and all(compact != other for other, _ in self._rivals):
            self._rivals += ((compact, offset),)

    def _offer(self, found: ScannedValue, is_framed: bool) -> None:
        """`is_framed` says that the value is all that a fence or a pair of tags holds."""
        if not is_framed and not found.data:
            if self._empty and not _same(self._empty, found):
                self._second_unrelated = found.start
            elif self._empty:
                self._layout.wrappers.setdefault("repeated_value", found.start)
            self._empty = self._empty or found
            return
        has_key = type(found.data) is dict and next(iter(found.data), None) in self._shape.keys
        is_answer = has_key or _resembles_answer(found.data, self._shape)
        # Two values with no words between them may be the parts of one.
        if self._previous and (is_answer or self._answer) and not _same(self._previous, found):
            raise Refusal("competing_values", found.start)
        is_quoted = not is_answer and self._layout.prose_on_line
        ends_sentence = is_quoted and _SENTENCE_ENDS.match(self._layout.text, found.end)
        self._previous = None if ends_sentence else found
        if is_answer:
            if self._answer and not _same(self._answer, found):
                raise Refusal("competing_values", found.start)
            if self._answer:
                self._layout.wrappers.setdefault("repeated_value", found.start)
            self._answer, self._answer_at = self._answer or found, found.start
            self._answer_end = found.end
            self._is_answer_framed |= is_framed
            self._replacement = None
        elif is_framed and self._answer and not self._is_answer_framed:
            # The first value may be a quotation, and this one the answer with misnamed keys.
            self._replacement = found.start
        elif self._unrelated is None:
            self._unrelated, self._is_unrelated_framed = found, is_framed
        elif not _same(self._unrelated, found):
            self._second_unrelated = found.start

    def _result(self) -> ScannedValue:
        layout = self._layout
        found = self._answer or self._last_resort()
        if found is None:
            if self._leading_brace is not None:  # Reading it raises a more exact refusal.
                read_value(layout.text, self._leading_brace, self._shape, self._options)
            is_all = self._broken and self._broken.offset > layout.last_words - 200
            raise self._broken if self._broken and is_all else Refusal("no_json", 0)
        if layout.wrappers or self._empty:
            if "prose" in layout.wrappers or self._replacement is not None:
                self._refuse_if_in_doubt(found)
            if self._empty and self._answer:
                layout.wrappers["empty_value"] = self._empty.start
            for kind, offset in layout.wrappers.items():
                found.repairs.setdefault(kind, offset)
        return found

    def _refuse_if_in_doubt(self, found: ScannedValue) -> None:
        if self._layout.may_be_draft(self._answer_at or found.start):
            raise Refusal("possible_draft", found.start)
        if self._replacement is not None:
            raise Refusal("competing_values", self._replacement)
        for written, offset in self._rivals if type(found.data) is list else ():
            if written != found.encoded.decode().replace(" ", ""):
                raise Refusal("competing_values", max(offset, found.start))
        for (key, written), offset in self._restated.items() if self._restated else ():
            if _contradicts(found.data, key, written):
                raise Refusal("competing_values", offset)
        words_follow = 0 < self._answer_end <= self._layout.last_words
        if words_follow and cues.retracts(self._layout.text, self._answer_end):
            raise Refusal("retracted", self._answer_end)
        if _is_template(found.data):
            raise Refusal("placeholder", found.start)

    def _last_resort(self) -> ScannedValue | None:
        has_prose, branches = "prose" in self._layout.wrappers, self._shape.branches
        if self._second_unrelated is not None:
            raise Refusal("competing_values", self._second_unrelated)
        if self._unrelated:
            # Where validation is sure to refuse it, its reasons help more than "no JSON".
            is_doomed = all(branch.required or branch.forbids_extra for branch in branches)
            is_meant = self._is_unrelated_framed or not has_prose
            return self._unrelated if is_meant or (is_doomed and not self._options.coerce) else None
        is_closed_and_empty = takes_no_arguments(self._shape) and all(
            branch.forbids_extra for branch in branches
        )
        return self._empty if not has_prose or is_closed_and_empty else None


def _only_wrappers_follow(text: str, offset: int) -> bool:
    layout = Layout(text, offset)
    while True:
        kind, mark = layout.next()
        if layout.prose or kind in ("opener", "closer"):
            return False
        if mark is None:
            return True
        if not layout.enter(kind, mark):
            return False


def _resembles_answer(data: Any, shape: Shape) -> bool:
    """Whether it has the target's type and, where the target names keys, one of them anywhere."""
    if type(data) is dict and not data:
        return True
    if type(data) is not dict and (type(data) is not list or "array" in shape.types):
        return True
    keys = shape.folded_keys or shape.child(0).folded_keys
    objects = (value for _, value in descendants(data) if isinstance(value, dict))
    if not keys:
        return "object" in shape.types and next(objects, None) is not None
    return any(
        any(key in shape.keys or folded(key) in keys for key in value)
        or wrapper_key(value, shape) is not None
        for value in objects
    )


@lru_cache(maxsize=256)
def _restatement(shape: Shape) -> re.Pattern[str] | None:
    """One of the target's keys with a value: `"answer": "10"`, `count = 2`."""
    keys = sorted(filter(None, shape.keys), key=len, reverse=True)[:200]
    if not keys:
        return None
    return re.compile(
        rf"""(?P<key>{"|".join(map(re.escape, keys))})(?P<quote>["'`”])?[ ]?[:=：][ `]{{0,3}}+"""
        rf"(?P<value>{_RESTATED_VALUE})"
    )


def _contradicts(data: Any, key: str, written: str) -> bool:
    """Whether prose gives `key` another value than the answer does. `5` and `"5"` agree."""
    if type(data) is not dict or key not in data:
        return False
    try:
        value = json.loads(written.replace("'", '"') if '"' not in written else written)
    except ValueError:
        value = written[1:-1]
    agrees = same(value, data[key]) or written.strip("\"'") == str(data[key])
    return not agrees and not _BLANK_TO_FILL.fullmatch(written[1:-1])


def _is_template(data: Any) -> bool:
    """Whether it is the form that the prompt showed, with nothing filled in."""
    values = data.values() if type(data) is dict else ()
    for value in values:
        if type(value) is not str or not _BLANK_TO_FILL.fullmatch(value):
            return False
    return bool(values)


def _same(a: ScannedValue, b: ScannedValue) -> bool:
    return a.encoded == b.encoded or same(a.data, b.data)
