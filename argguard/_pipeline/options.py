"""The pipeline's options and limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

Schema = Mapping[str, Any] | bool

_PARSER_MAX_DEPTH = 200  # jiter stops here.


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Bounds on one input: its size, its nesting, and the problems that its error lists.

    `pattern_timeout` is in seconds, for all the schema's patterns together. Raises TypeError or
    ValueError for a bound that is not a positive number.
    """

    max_bytes: int = 4 * 1024 * 1024
    max_depth: int = 100
    max_problems: int = 10
    pattern_timeout: float = 0.1

    def __post_init__(self) -> None:
        for name in self.__slots__:
            value = getattr(self, name)
            types = (int, float) if name == "pattern_timeout" else (int,)
            if type(value) not in types:
                raise TypeError(f"{name} must be a number, got {value!r}")
            if not 0 < value < float("inf"):
                raise ValueError(f"{name} must be above zero and finite, got {value!r}")
        if self.max_depth > _PARSER_MAX_DEPTH:
            raise ValueError(f"max_depth must be at most {_PARSER_MAX_DEPTH}")


class ParseOptions(TypedDict, total=False):
    """The options of `parse`, for a dict of them or for `**options: Unpack[ParseOptions]`.

    Attributes:
        repair: `"safe"` repairs what has one reading, `"off"` nothing, `"salvage"` also guesses.
        suspect: What becomes of valid JSON whose escapes look like LaTeX or a Windows path.
        coerce: Convert values that the target leaves one meaning, such as `"5"` for an integer.
        extra: Refuse (`"closed"`) or drop (`"ignore"`) keys that the target does not declare.
        finished: The reply is known to be whole, so missing closers at its end may be added.
        schema: A JSON Schema to check as well as the target.
        formats: Check the `format` keyword.
        limits: The bounds on one input.
    """

    repair: Literal["safe", "off", "salvage"]
    suspect: Literal["refuse", "restore", "allow"]
    coerce: bool
    extra: Literal["closed", "ignore"] | None
    finished: bool
    schema: Schema | None
    formats: bool
    limits: Limits


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    repair: Literal["safe", "off", "salvage"] = "safe"
    suspect: Literal["refuse", "restore", "allow"] = "refuse"
    coerce: bool = False
    extra: Literal["closed", "ignore"] | None = None
    finished: bool = False
    schema: Schema | None = None
    formats: bool = True
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        if self.repair not in ("safe", "off", "salvage"):
            raise ValueError(f"repair must be 'safe', 'off' or 'salvage', got {self.repair!r}")
        if self.suspect not in ("refuse", "restore", "allow"):
            raise ValueError(
                f"suspect must be 'refuse', 'restore' or 'allow', got {self.suspect!r}"
            )
        if self.extra not in (None, "closed", "ignore"):
            raise ValueError(f"extra must be None, 'closed' or 'ignore', got {self.extra!r}")
        for name in ("coerce", "finished", "formats"):
            if not isinstance(getattr(self, name), bool):
                raise TypeError(f"{name} must be True or False, got {getattr(self, name)!r}")
        if not isinstance(self.schema, Mapping | bool | None):
            raise TypeError(f"schema must be a JSON Schema (dict or bool), got {self.schema!r}")
        if not isinstance(self.limits, Limits):
            raise TypeError(f"limits must be an argguard.Limits, got {self.limits!r}")

    @property
    def checks_suspects(self) -> bool:
        """Whether valid JSON is refused where it is almost never meant."""
        return self.repair != "off" and self.suspect != "allow"
