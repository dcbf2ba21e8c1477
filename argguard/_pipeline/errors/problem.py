"""One thing that a model has to fix, and the facts from which it is worded."""

from collections.abc import Collection, Container
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from argguard._pipeline.errors.hints import meant_name
from argguard._pipeline.errors.wording import listing, show


class MissingKey(NamedTuple):
    """A required key that was not sent."""

    holds: str = ""  # What belongs under it, such as "an integer".
    description: str = ""  # The schema's own words for it.

    @property
    def detail(self) -> str:
        """What follows the advice to add the key, such as `, as an integer (In days)`."""
        detail = ""
        if self.holds:
            detail += f", as {self.holds}"
        if self.description:
            detail += f" ({self.description})"
        return detail

    @property
    def message(self) -> str:
        return f"is required; add it{self.detail}"


class UnknownKey(NamedTuple):
    """A key that the target does not declare."""

    meant: str | None = None  # The declared, absent key that it spells otherwise.
    declared: tuple[str, ...] = ()
    may_stay: bool = False  # The object is open, so the key passes once `meant` is sent too.

    @classmethod
    def among(cls, key: str, declared: Collection[str], sent: Container[str]) -> "UnknownKey":
        absent = [name for name in declared if name not in sent]
        return cls(meant_name(key, absent), tuple(declared))

    @property
    def advice(self) -> str:
        if self.meant is not None and self.may_stay:
            return f"did you mean {show(self.meant)}? If not, send that key as well"
        if self.meant is not None:
            return f"did you mean {show(self.meant)}?"
        if self.declared:
            return f"the keys are {listing(self.declared, 160)}"
        return "leave it out"

    @property
    def message(self) -> str:
        return f"unknown key; {self.advice}"


class Wrapper(NamedTuple):
    """A key that holds what should have stood in its place, as in `{"input": {"city": "Oslo"}}`."""

    around: str = "arguments"  # Or "answer", or "keys" below the top level.

    @property
    def message(self) -> str:
        if self.around == "keys":
            return "wraps the keys of its object; send them in its place, without this key"
        pronoun = "it" if self.around == "answer" else "them"
        return f"wraps the {self.around}; send {pronoun} at the top level, without this key"


KeyFacts = MissingKey | UnknownKey | Wrapper


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing to fix. `path` is a JSON Pointer; `line` and `column` count from 1."""

    path: str
    code: str
    message: str
    line: int | None = None
    column: int | None = None
    _: KW_ONLY
    # The fields below serve the text form, and are not part of the JSON.
    facts: KeyFacts | None = field(default=None, repr=False, compare=False)
    may_be_left_out: bool = field(default=False, repr=False, compare=False)
    # "must be an integer" reads on from the key's name. "Input should be valid" does not.
    is_predicate: bool = field(default=True, repr=False, compare=False)


def key_problem(path: str, facts: KeyFacts) -> Problem:
    code = "required" if isinstance(facts, MissingKey) else "unknown_key"
    return Problem(path, code, facts.message, facts=facts)
