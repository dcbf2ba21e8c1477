"""Choosing among the values in one reply. Two different answers mean no answer."""

import re

from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.syntax.candidates import resembles_answer
from argguard._pipeline.syntax.found import Found
from argguard._pipeline.syntax.refusals import Refusal
from argguard._pipeline.values import same

_HAS_WORD = re.compile(r"[^\W\d]{2}").search
_ANNOUNCES_ANOTHER = re.compile(
    r"\b(?:(?:final(?: answer| call| version)?|answer|correct(?:ion|ed)|revised|fixed)[* ]{0,3}:"
    r"|(?:answer is|I meant|instead|oops|sorry|actually|wait)\b)[^.!?]{0,60}+[.!]?\s*+\Z",
    re.I,
)
_CORRECTS_A_KEY = re.compile(r"""\b(?i:I meant|correction:)[^.\n]{0,30}?\b(\w++)["']?[ ]?[:=]""")


class Choice:
    def __init__(self, shape: Shape) -> None:
        self.repairs: dict[str, int] = {}
        self._shape = shape
        self._answer: Found | None = None
        self._unrelated: Found | None = None  # Such as a result that the prose quotes.
        self._is_unrelated_framed = False
        self._second_unrelated: int | None = None
        self._empty: Found | None = None
        self._rivals: dict[str, int] = {}
        self._previous: Found | None = None  # The last value, until words set it apart.
        self._is_answer_framed = False
        self._expects_another = False  # The last words announce a correction.
        self._replacement: int | None = None  # What may replace the answer, readable or not.

    @property
    def has_answer(self) -> bool:
        return self._answer is not None

    @property
    def has_any(self) -> bool:
        return bool(self._answer or self._unrelated or self._empty)

    def note_words(self, prose: str, offset: int) -> None:
        if self._previous and _HAS_WORD(prose):
            self._previous = None
        if self._answer:
            self._expects_another = _ANNOUNCES_ANOTHER.search(prose[-100:]) is not None
            if any(key in self._shape.keys for key in _CORRECTS_A_KEY.findall(prose)):
                self._replacement = offset

    def note_opener(self, offset: int) -> None:
        """A bracket or a fence opens here."""
        if self._expects_another:
            self._replacement, self._expects_another = offset, False

    def note_rival(self, text: str, offset: int) -> None:
        if len(self._rivals) < 2:  # Of two different ones, one differs from any answer.
            self._rivals.setdefault(text.replace(" ", ""), offset)

    def offer(self, found: Found, is_framed: bool) -> None:
        """`is_framed` says that the value is all that a fence or a pair of tags holds."""
        if found.data in ({}, []) and not is_framed:
            if self._empty and not _same(self._empty, found):
                self._second_unrelated = found.start
            elif self._empty:
                self.repairs.setdefault("repeated_value", found.start)
            self._empty = self._empty or found
            return
        if self._previous and not _same(self._previous, found):
            raise Refusal("competing_values", found.start)
        self._previous = found
        if found.data == {} or resembles_answer(found.data, self._shape):
            if self._answer and not _same(self._answer, found):
                raise Refusal("competing_values", found.start)
            if self._answer:
                self.repairs.setdefault("repeated_value", found.start)
            self._answer, self._replacement = self._answer or found, None
            self._is_answer_framed |= is_framed
        elif is_framed and self._answer and not self._is_answer_framed:
            self._replacement = found.start  # The first may be the quotation, and this misnamed.
        elif self._unrelated is None:
            self._unrelated, self._is_unrelated_framed = found, is_framed
        elif not _same(self._unrelated, found):
            self._second_unrelated = found.start

    def winner(self, has_prose: bool) -> Found | None:
        if self._answer is None:
            return self._last_resort(has_prose)
        if self._replacement is not None:
            raise Refusal("competing_values", self._replacement)
        if self._empty:
            self.repairs["empty_value"] = self._empty.start
        if isinstance(self._answer.data, list):
            for text, offset in self._rivals.items():
                if text != self._answer.encoded.decode().replace(" ", ""):
                    raise Refusal("competing_values", max(offset, self._answer.start))
        return self._answer

    def _last_resort(self, has_prose: bool) -> Found | None:
        if self._second_unrelated is not None:
            raise Refusal("competing_values", self._second_unrelated)
        if self._unrelated:
            # Where validation is sure to refuse it, its reasons help more than "no JSON".
            is_doomed = all(b.required or b.forbids_extra for b in self._shape.branches)
            is_meant = self._is_unrelated_framed or not has_prose
            return self._unrelated if is_meant or is_doomed else None
        is_closed_and_empty = takes_no_arguments(self._shape) and all(
            branch.forbids_extra for branch in self._shape.branches
        )
        return self._empty if not has_prose or is_closed_and_empty else None


def takes_no_arguments(shape: Shape) -> bool:
    return shape.types == {"object"} and not shape.keys


def _same(a: Found, b: Found) -> bool:
    return a.encoded == b.encoded or same(a.data, b.data)
