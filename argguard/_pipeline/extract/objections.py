"""What the words of a reply say against its answer. They can refuse it, and never choose one."""

import json
import re
from typing import Any, NamedTuple

from argguard._pipeline.extract import cues
from argguard._pipeline.extract.candidates import Candidates, Place
from argguard._pipeline.extract.framing import framing_of
from argguard._pipeline.extract.layout import Layout
from argguard._pipeline.extract.lines import follows_name
from argguard._pipeline.repair import Refusal, ScannedValue
from argguard._pipeline.schema.shape import Shape, once_per_shape
from argguard._pipeline.values import same

# What joins a key to its value in prose.
_SIGN = rf"[:=：]|{cues.SHOULD_BE}"
# Such a sign with more on its line: `: 5`.
_KEY_SIGN = re.compile(rf"(?:{_SIGN}).")
# A string that a template leaves to be filled in: `___`, `...`.
_BLANK_TO_FILL = re.compile(r"_{3,}+|\.\.\.|…")
_LONGEST_RESTATED_VALUE = 300
_MAX_KEYS = 200  # Only so many of the target's keys are looked for in the prose.
# A number, unless it starts a sum, a share or a range: `2.5` and `12,000`, but not `1–10`.
_NUMBER = (
    r"-?\d++(?:,\d{3}\b)*+(?:\.\d++)?+"
    rf"(?![\w%/*^+–-]| [-+*/×=%]|{cues.TO_NUMBER})"
)
# A value as prose restates it: `"10"`, `'10'`, `2.5`, `true`, `["a"]`.
_RESTATED_VALUE = (
    r""""(?:[^"\\\n]|\\.){0,300}+"|'[^'\n]{0,300}+'|\[[^\[\]\n]{0,300}+\]"""
    rf"|{_NUMBER}|(?:true|false|null)\b(?!{cues.ON_CONDITION})"
)


class _Restated(NamedTuple):
    """One of the target's keys with a value, as the prose wrote them: `"count": 6`."""

    key: str
    value: str
    onward: str  # The text from that value on. Of `time: 10:30`, the value is only the `10`.


class Objections:
    """Takes note of the prose from left to right. `check` then holds it against the answer."""

    _words_after_answer = ""  # The latest prose, if the answer came before it.

    def __init__(self, layout: Layout, shape: Shape, candidates: Candidates) -> None:
        self._layout = layout
        self._shape = shape
        self._candidates = candidates
        # Each of these maps what the prose wrote to its first offset.
        self._restated: dict[_Restated, int] = {}
        self._rival_lists: dict[str, int] = {}

    def note_prose(self, start: int, end: int) -> None:
        """Take the prose that the layout has just passed, between these offsets."""
        prose = self._layout.prose
        if self._candidates.answer:
            self._words_after_answer = prose
        list_follows = self._layout.text.startswith("[", end)
        if list_follows or _KEY_SIGN.search(prose):
            self._note_restated_keys(start, end)

    def note_possible_replacement(self, offset: int) -> None:
        """Take a bracket or a fence, which may replace the answer if words have announced it."""
        if self._words_after_answer and cues.announces_another(self._words_after_answer):
            self._candidates.replacement = offset
        self._words_after_answer = ""

    def note_rival_list(self, start: int, end: int) -> None:
        """Take a list such as `[1, 2]` in a sentence, which may be citations or another answer."""
        # Two different lists are enough to keep: whatever the answer is, one contradicts it.
        if len(self._rival_lists) < 2:
            self._rival_lists.setdefault(self._layout.text[start:end].replace(" ", ""), start)

    def _note_restated_keys(self, start: int, end: int) -> None:
        text, pattern = self._layout.text, _restatement(self._shape)
        if pattern is None:
            return
        for found in pattern.finditer(text, start, end + _LONGEST_RESTATED_VALUE):
            offset = found.start()
            if offset >= end:
                return
            if follows_name(text, offset):
                continue  # The key `count` is only a part of `discount`.
            # Before the answer, `count = 2` may be the working, so there only a quoted key counts.
            if found["quote"] or self._candidates.answer:
                at_value = found.start("value")
                onward = text[at_value : at_value + _LONGEST_RESTATED_VALUE].partition("\n")[0]
                self._restated.setdefault(_Restated(found["key"], found["value"], onward), offset)

    def check(self, found: ScannedValue) -> None:
        """Raise Refusal if the rest of the reply puts this answer in doubt."""
        layout, candidates = self._layout, self._candidates
        if not layout.has_prose and candidates.replacement is None:
            return
        last_written = candidates.places[-1] if candidates.places else found
        if layout.may_be_draft(last_written.start):
            raise Refusal("possible_draft", found.start)
        if candidates.replacement is not None:
            raise Refusal("competing_values", candidates.replacement)
        if isinstance(found.data, list):
            self._check_rival_lists(found)
        for restated, offset in self._restated.items():
            if _contradicts(restated, found.data):
                raise Refusal("competing_values", offset)
        words_follow = candidates.answer and last_written.end <= layout.last_words
        if words_follow and cues.retracts(layout.text, last_written.end):
            raise Refusal("retracted", last_written.end)
        if _is_template(found.data):
            raise Refusal("placeholder", found.start)
        if candidates.places and all(map(self._is_only_shown, candidates.places)):
            raise Refusal("value_in_passing", found.start)

    def _is_only_shown(self, place: Place) -> bool:
        """In the middle of a sentence, in a program or as an example, a value is no answer."""
        framing = framing_of(self._layout, place.start, place.end, place.fence)
        return framing.sentence_after or framing.is_in_program or framing.may_be_example

    def _check_rival_lists(self, found: ScannedValue) -> None:
        for written, offset in self._rival_lists.items():
            if written != found.encoded.decode().replace(" ", ""):
                raise Refusal("competing_values", max(offset, found.start))


@once_per_shape
def _restatement(shape: Shape) -> re.Pattern[str] | None:
    """A pattern for one of the target's keys with a value: `"answer": "10"`, `**count** = 2`."""
    longest_first = sorted(filter(None, shape.keys), key=len, reverse=True)[:_MAX_KEYS]
    if not longest_first:
        return None
    any_key = "|".join(map(re.escape, longest_first))
    return re.compile(
        rf"""(?P<key>{any_key})(?P<quote>["'`”])?\**+[ ]?(?:{_SIGN})[ `*]{{0,5}}+"""
        rf"(?P<value>{_RESTATED_VALUE})"
    )


def _contradicts(restated: _Restated, data: Any) -> bool:
    """Whether the prose gives a key another value than the answer does. `5` and `"5"` agree."""
    key, written, _ = restated
    if not isinstance(data, dict) or key not in data:
        return False
    if _BLANK_TO_FILL.fullmatch(written[1:-1]) or _goes_on_as(restated, data[key]):
        return False
    if written[-1].isdigit():
        written = written.replace(",", "")
    as_json = written if '"' in written else written.replace("'", '"')
    try:
        value = json.loads(as_json)
    except ValueError:
        value = written[1:-1]
    return not same(value, data[key]) and written.strip("\"'") != str(data[key])


def _goes_on_as(restated: _Restated, own: Any) -> bool:
    """Whether the value is only the start of the answer's own string: the `12` of `12 Main St`."""
    if not isinstance(own, str) or len(own) < len(restated.value):
        return False
    onward = restated.onward.lstrip("\"'")
    return onward.startswith(own) and not onward[len(own) :][:1].isalnum()


def _is_template(data: Any) -> bool:
    """Whether it is the form that the prompt showed, with nothing filled in."""
    if not isinstance(data, dict) or not data:
        return False
    for value in data.values():
        if not isinstance(value, str) or not _BLANK_TO_FILL.fullmatch(value):
            return False
    return True
