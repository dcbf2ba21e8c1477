"""Joining the calls that started early with the rest of their turn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from argguard._calls.call import Call
from argguard._loop.ids import identity
from argguard._tools.outcome import Outcome
from argguard._tools.toolbox import Toolbox


class EarlyStarts:
    """An early result counts only if the turn's ending confirmed that very call."""

    def __init__(self, calls: Sequence[Call], early: Mapping[int, Call], box: Toolbox) -> None:
        self._calls = calls
        self.kept = {
            index: None
            for index, call in enumerate(calls)
            if index in early
            and call.error is None
            and identity(call)[1:] == identity(early[index])[1:]
        }
        self.rest = [call for index, call in enumerate(calls) if index not in self.kept]
        self.rest_waits = any(box._tools[c.name].runs_alone for c in self.rest if c.error is None)

    def merge(self, early: Sequence[Outcome], rest: Sequence[Outcome]) -> list[Outcome]:
        firsts, others = iter(early), iter(rest)
        return [
            replace(next(firsts), call=call) if index in self.kept else next(others)
            for index, call in enumerate(self._calls)
        ]
