"""What the scanner's parts share: the text, the open containers and the repairs so far."""

import re
from typing import NamedTuple

from argguard._pipeline.repair.refusals import Refusal
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import Path

INVISIBLE = "\x85\xa0\u1680\u180e\u2000-\u200f\u2028-\u202f\u205f\u2060\u3000\ufeff\v\f"
# White space of any kind, and a `\n` that was written out between tokens.
BLANK = rf"(?:[ \t\r\n{INVISIBLE}]++|\\[nrt])*+"
COMMAS = ",，"
COLONS = ":："
CLOSERS = {"}": "}｝", "]": "]］", ")": ")"}

_BLANK = re.compile(BLANK)


class MemberOffsets(NamedTuple):
    """Where a member starts in the raw text, and where its value does."""

    key: int
    value: int


class Container:
    """An open container."""

    __slots__ = ("closer", "members", "parts", "shape", "step")

    def __init__(self, closer: str, shape: Shape) -> None:
        self.closer = closer
        self.shape = shape
        self.parts: list[str] = []  # What it holds so far, as JSON text.
        self.members: dict[
            str, str
        ] = {}  # The same by key, apart from sound ones that were skipped.
        self.step: str | int | None = None  # The key or index that is being read.

    def may_have(self, key: str) -> bool:
        """Whether `key` is declared here, or has been written."""
        if key in self.shape.keys or key in self.members or key == self.step:
            return True
        return self.closer == "}" and any(f'"{key}":' in part for part in self.parts[-3:])


class Scan:
    """One reading of one value."""

    skips_sound_parts = True
    as_python = False
    places: dict[Path, MemberOffsets] | None = None  # Filled in for the paths that it holds.
    adoptable_key: int | None = None  # The offset of a key that an outer object lacks.
    odd_key: int | None = None  # The offset of an undeclared key such as ", ".
    doubtful_path: int | None = None  # The offset of a string such as "out\new.txt".
    has_unescaped_path = False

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
    def is_python(self) -> bool:
        return self.as_python or "single_quotes" in self.repairs or "python_literal" in self.repairs

    def note(self, kind: str, offset: int) -> None:
        """Report a repair. Each kind keeps its first offset."""
        if offset < self.repairs.setdefault(kind, offset):
            self.repairs[kind] = offset

    def refuse(self, rule: str, offset: int) -> Refusal:
        return Refusal(rule, offset, self.path)

    def unexpected(self, rule: str, offset: int) -> Refusal:
        """Refuse by `rule`, unless the text simply stops here."""
        stops = offset >= len(self.text) or self.ends_at(offset)
        return self.refuse("cut_off" if stops else rule, offset)

    def check_doubts(self) -> None:
        """Refuse what would pass alone, but not beside quotes or paths that were left unescaped."""
        if self.odd_key is not None and "inner_quote" in self.repairs:
            raise Refusal("unclear_quote", self.odd_key)
        if self.doubtful_path is not None and self.has_unescaped_path:
            raise Refusal("unclear_backslash", self.doubtful_path)

    def ends_at(self, offset: int) -> bool:
        """Whether there is evidence that the model finished here, rather than was cut off."""
        if self._ending is None and not self._finished:
            return False
        offset = skip_blank(self.text, offset)
        if offset == len(self.text):
            return self._finished
        return self._ending is not None and self._ending.match(self.text, offset) is not None


def skip_blank(text: str, offset: int) -> int:
    blank = _BLANK.match(text, offset)
    return blank.end() if blank else offset
