"""What the scanner's parts share: the text, the open containers and the repairs so far."""

import json
import re
from typing import Any, NamedTuple

from argguard._pipeline.repair.refusals import Refusal
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import Path

INVISIBLE = "\x85\xa0\u1680\u180e\u2000-\u200f\u2028-\u202f\u205f\u2060\u3000\ufeff\v\f"
# White space of any kind, and a `\n` that was written out between tokens.
BLANK = rf"(?:[ \t\r\n{INVISIBLE}]++|\\[nrt])*+"
# Chinese and Japanese text has wide forms of JSON's punctuation.
COMMAS = (",", "，")
COLONS = (":", "：")
CLOSERS = {"}": "}｝", "]": "]］", ")": ")"}

_BLANK = re.compile(BLANK)

quoted = json.encoder.encode_basestring  # It gives the JSON text of a string.


class ScannedValue(NamedTuple):
    """A value as strict JSON and as data, the repairs that it took, and where it stood."""

    encoded: bytes
    data: Any
    repairs: dict[str, int]  # The first offset of each kind.
    start: int
    end: int


class MemberOffsets(NamedTuple):
    """Where a member starts in the raw text, and where its value does."""

    key: int
    value: int


class Container:
    """An object, an array or a tuple that is being read."""

    __slots__ = ("closer", "is_closed", "is_object", "members", "parts", "shape", "step")

    def __init__(self, closer: str, shape: Shape, is_object: bool) -> None:
        self.closer = closer
        self.is_object = is_object
        self.shape = shape
        self.is_closed = False
        # What it holds so far, as JSON text. One part may be several strict members or items.
        self.parts: list[str] = []
        # The values by key. Members that were copied as strict JSON are not here.
        self.members: dict[str, str] = {}
        # The key or the index that is being read.
        self.step: str | int | None = None

    def may_have(self, key: str) -> bool:
        """Whether `key` is declared here, or has been written."""
        if key in self.shape.keys or key in self.members or key == self.step:
            return True
        return self.is_object and any(f'"{key}":' in part for part in self.parts[-3:])

    def lacks(self, key: str) -> bool:
        """Whether `key` is declared here, and has not been read yet."""
        return key in self.shape.keys and key not in self.members and key != self.step


class Scan:
    """One reading of one value."""

    skips_strict_parts = True  # Members and items that need no repair are copied whole.
    as_python = False  # The caller knows that the value is a Python literal.
    # The caller's paths, whose offsets are filled in as they are passed.
    places: dict[Path, MemberOffsets] | None = None

    # Each of these is harmless alone, and refuses the value together with a certain repair.
    key_of_outer_object: int | None = None  # The offset of a key that an outer object lacks.
    implausible_key: int | None = None  # The offset of an undeclared key such as ", ".
    doubtful_path: int | None = None  # The offset of a string such as "out\new.txt".
    has_unescaped_path = False
    undone_markdown: int | None = None  # The offset of a `\_` in a value that was read as `_`.
    kept_markdown: int | None = None  # The offset of a `\_` or `\*` that kept its backslash.
    is_markdown = False  # A key has `\_`, or the caller knows that a tool's name has.

    def __init__(
        self, text: str, max_depth: int, finished: bool, ending: re.Pattern[str] | None
    ) -> None:
        self.text = text
        self.max_depth = max_depth
        self.containers: list[Container] = []
        self.repairs: dict[str, int] = {}
        self._finished = finished
        self._ending = ending  # The fence or tag that would close what the value stands in.

    @property
    def path(self) -> Path:
        return tuple(container.step for container in self.containers if container.step is not None)

    @property
    def in_object(self) -> bool:
        return bool(self.containers) and self.containers[-1].is_object

    @property
    def is_python(self) -> bool:
        return self.as_python or "single_quotes" in self.repairs or "python_literal" in self.repairs

    def note(self, kind: str, offset: int) -> None:
        """Report a repair. Each kind keeps its lowest offset."""
        if kind not in self.repairs or offset < self.repairs[kind]:
            self.repairs[kind] = offset

    def refuse(self, rule: str, offset: int) -> Refusal:
        return Refusal(rule, offset, self.path)

    def unexpected(self, rule: str, offset: int) -> Refusal:
        """Refuse by `rule`, unless the text simply stops here."""
        if offset >= len(self.text) or self.ends_at(offset):
            return self.refuse("cut_off", offset)
        return self.refuse(rule, offset)

    def check_doubts(self) -> None:
        """Refuse what could be judged only once the whole value had been read."""
        if self.implausible_key is not None and "inner_quote" in self.repairs:
            raise Refusal("unclear_quote", self.implausible_key)
        if self.doubtful_path is not None and self.has_unescaped_path:
            raise Refusal("unclear_backslash", self.doubtful_path)
        # A model that writes `\_` in a key escapes for Markdown throughout, so no `\_` or `\*` may
        # keep its backslash. Without such a key, nothing shows that one may be dropped.
        if self.is_markdown and self.kept_markdown is not None:
            raise Refusal("unclear_backslash", self.kept_markdown)
        if not self.is_markdown and self.undone_markdown is not None:
            raise Refusal("unclear_backslash", self.undone_markdown)

    def ends_at(self, offset: int) -> bool:
        """Whether there is evidence that the model finished here, rather than was cut off."""
        if self._ending is None and not self._finished:
            return False
        offset = skip_blank(self.text, offset)
        if offset == len(self.text):
            return self._finished
        return self._ending is not None and self._ending.match(self.text, offset) is not None


def skip_blank(text: str, offset: int) -> int:
    """The offset after the blanks at `offset`."""
    blank = _BLANK.match(text, offset)
    assert blank is not None  # The pattern matches the empty string too.
    return blank.end()
