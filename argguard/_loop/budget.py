"""The bounds on one run."""

from dataclasses import dataclass

_OPTIONAL = ("max_argument_chars", "max_tokens", "max_seconds")


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget:
    """The bounds on one run of the loop, which ends as a handoff when one is reached.

    `max_calls` and `max_response_bytes` hold for each turn, and `max_failed_turns` counts turns in
    a row. `max_tokens` and `max_seconds` hold for the whole run. Raises TypeError or ValueError
    for a bound that is not a positive number.
    """

    max_turns: int = 8
    max_calls: int = 32
    max_argument_chars: int | None = None
    max_response_bytes: int = 1_000_000
    max_id_chars: int = 100_000  # LiteLLM puts Gemini's signature into the id.
    max_failed_turns: int = 3
    max_tokens: int | None = None
    max_seconds: float | None = None

    def __post_init__(self) -> None:
        for name in self.__slots__:
            value = getattr(self, name)
            if value is None and name in _OPTIONAL:
                continue
            if name == "max_seconds":
                if type(value) not in (int, float):
                    raise TypeError(f"{name} must be a number, got {value!r}")
            elif type(value) is not int:
                raise TypeError(f"{name} must be a whole number, got {value!r}")
            if not 0 < value < float("inf"):
                raise ValueError(f"{name} must be above zero and finite, got {value!r}")
