"""The values of one reply, sorted by whether each could be its answer."""

import re
from typing import Any, NamedTuple

from argguard._pipeline.errors.wording import folded
from argguard._pipeline.extract.brackets import takes_numbers
from argguard._pipeline.extract.layout import Fence, Layout
from argguard._pipeline.extract.lines import line_after, line_before
from argguard._pipeline.options import Options
from argguard._pipeline.repair import Refusal, ScannedValue
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.unknown_keys import wrapper_key
from argguard._pipeline.values import descendants, same

# The rest of a sentence that quotes a value: "`.⏎".
_SENTENCE_ENDS = re.compile(r"[`*)]{0,3}+[.:]\s")
# Two letters in a row: the `or` of `} or {`.
_WORD = re.compile(r"[^\W\d]{2}")


def takes_no_arguments(shape: Shape) -> bool:
    """Whether the target is that of a tool without parameters: an object that declares no keys.

    A map declares none either, but it says in so many words that it takes others.
    """
    if shape.keys or shape.types != {"object"}:
        return False
    allows_other_keys = any(shape.values_of("additionalProperties"))
    is_map = allows_other_keys or shape.describes_other_keys
    return not is_map


class Place(NamedTuple):
    """Where a value is written."""

    start: int
    end: int
    fence: Fence | None


class Candidates:
    """Takes the values from left to right, and keeps the first of each of three kinds.

    The answer has the target's type and keys. An unrelated value has not, like a result that the
    prose quotes. An empty one is `{}` or `[]`. A value is framed if it is all that a fence or a
    pair of tags holds.
    """

    answer: ScannedValue | None = None
    replacement: int | None = None  # The offset of something later that may replace the answer.
    _is_answer_framed = False
    _unrelated: ScannedValue | None = None
    _is_unrelated_framed = False
    _empty: ScannedValue | None = None
    _is_empty_in_fence = False
    _second_stand_in: int | None = None  # The offset of another unrelated or empty value.
    _neighbour: ScannedValue | None = None  # The last value, until words set it apart.

    def __init__(self, layout: Layout, shape: Shape) -> None:
        self._layout = layout
        self._shape = shape
        self.places: list[Place] = []  # Each place at which the answer is written.

    @property
    def has_any(self) -> bool:
        return any((self.answer, self._unrelated, self._empty))

    def note_prose(self, prose: str) -> None:
        if self._neighbour and _WORD.search(prose):
            self._neighbour = None

    def offer(self, found: ScannedValue, is_framed: bool) -> None:
        """Take the next value. Raises Refusal if it competes with an earlier one."""
        if not found.data and not is_framed:
            self._offer_empty(found)
            return
        is_answer = _resembles_answer(found.data, self._shape)
        # Two different values with no words between them may be the parts of one.
        differs_from_neighbour = self._neighbour and not _same(self._neighbour, found)
        if differs_from_neighbour and (is_answer or self.answer):
            raise Refusal("competing_values", found.start)
        self._neighbour = found
        if is_answer:
            self._offer_answer(found, is_framed)
        else:
            self._offer_unrelated(found, is_framed)

    def _offer_empty(self, found: ScannedValue) -> None:
        if self._empty is None:
            self._empty, self._is_empty_in_fence = found, self._layout.fence is not None
        elif _same(self._empty, found):
            self._layout.wrappers.setdefault("repeated_value", found.start)
        else:
            self._second_stand_in = found.start

    def _offer_answer(self, found: ScannedValue, is_framed: bool) -> None:
        if self.answer is None:
            self.answer = found
        elif _same(self.answer, found):
            self._layout.wrappers.setdefault("repeated_value", found.start)
        else:
            raise Refusal("competing_values", found.start)
        self.places.append(Place(found.start, found.end, self._layout.fence))
        self._is_answer_framed |= is_framed
        self.replacement = None

    def _offer_unrelated(self, found: ScannedValue, is_framed: bool) -> None:
        layout = self._layout
        if layout.prose_on_line and _SENTENCE_ENDS.match(layout.text, found.end):
            self._neighbour = None  # It belongs to its sentence, and not to the next value.
        if is_framed and self.answer and not self._is_answer_framed:
            # The first value may be a quotation, and this one the answer with misnamed keys.
            self.replacement = found.start
        elif self._unrelated is None:
            self._unrelated, self._is_unrelated_framed = found, is_framed
        elif not _same(self._unrelated, found):
            self._second_stand_in = found.start

    def choose(self, options: Options) -> ScannedValue | None:
        """The answer, or else the one value that may stand in for it. Raises Refusal."""
        if self.answer:
            if self._empty:
                self._layout.wrappers["empty_value"] = self._empty.start
            return self.answer
        if self._second_stand_in is not None:
            raise Refusal("competing_values", self._second_stand_in)
        is_amid_prose, branches = self._layout.has_prose, self._shape.branches
        if self._unrelated is None:
            if self._empty and self._is_list_on_own_line(self._empty):
                self._offer_answer(self._empty, is_framed=False)
                return self._empty
            forbids_keys = all(branch.forbids_extra for branch in branches)
            only_empty_fits = takes_no_arguments(self._shape) and forbids_keys
            return self._empty if only_empty_fits or not is_amid_prose else None
        if self._is_unrelated_framed or not is_amid_prose:
            return self._unrelated
        # Where validation is sure to refuse it, those reasons help the model more than "no JSON".
        will_be_refused = all(branch.required or branch.forbids_extra for branch in branches)
        return self._unrelated if will_be_refused and not options.coerce else None

    def _is_list_on_own_line(self, empty: ScannedValue) -> bool:
        """In a sentence `[]` may be a checkbox or a type, but alone it is the empty list."""
        if empty.data != [] or "array" not in self._shape.types:
            return False
        if self._is_empty_in_fence:
            return False  # It shares the fence with other text, or it would have been framed.
        text = self._layout.text
        return not (line_before(text, empty.start) + line_after(text, empty.end)).strip()


def _resembles_answer(data: Any, shape: Shape) -> bool:
    """Whether it has the target's type and, where the target names keys, one of them anywhere."""
    if isinstance(data, dict):
        if not data or not shape.keys.keys().isdisjoint(data):
            return True
    elif not isinstance(data, list):
        return True
    elif "array" in shape.types:
        return takes_numbers(shape) or not data or not set(map(type, data)) <= {int, float}
    keys = shape.folded_keys or shape.child(0).folded_keys
    objects = (value for _, value in descendants(data) if isinstance(value, dict))
    if not keys:
        return "object" in shape.types and next(objects, None) is not None
    for value in objects:
        has_key = any(key in shape.keys or folded(key) in keys for key in value)
        if has_key or wrapper_key(value, shape) is not None:
            return True
    return False


def _same(a: ScannedValue, b: ScannedValue) -> bool:
    return a.encoded == b.encoded or same(a.data, b.data)
