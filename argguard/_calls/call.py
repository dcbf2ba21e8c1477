"""A model's request to run one tool."""

import os
from dataclasses import dataclass
from typing import Any

from argguard._pipeline.errors import GuardError, note_tool
from argguard._pipeline.result import Repair


@dataclass(frozen=True, slots=True)
class Call:
    """One call. It is safe to run only where `error` is None.

    A refused call keeps its `arguments` if they were a JSON object, and has `{}` otherwise, so
    they are always fit to store in a conversation's history.
    """

    id: str
    name: str
    arguments: dict[str, Any]
    repairs: tuple[Repair, ...] = ()
    error: GuardError | None = None

    def __post_init__(self) -> None:
        if self.error is not None:
            note_tool(self.error, self.name)


class MadeUpId(str):
    """An id that argguard gave to a call that came without one. It tells no two calls apart."""

    __slots__ = ()


def new_call_id() -> str:
    return MadeUpId("call_" + os.urandom(12).hex())
