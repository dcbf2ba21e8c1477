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
        # The indexes of the calls whose early results count, in order.
        self.kept = [
            index for index, call in enumerate(calls) if _is_confirmed(early.get(index), call)
        ]
        self.rest = [call for index, call in enumerate(calls) if index not in self.kept]
        runnable = (box._tools[call.name] for call in self.rest if call.error is None)
        self.rest_waits = any(tool.runs_alone for tool in runnable)

    def merge(self, early: Sequence[Outcome], rest: Sequence[Outcome]) -> list[Outcome]:
        """All the outcomes, in the order of their calls."""
        early_outcomes, other_outcomes = iter(early), iter(rest)
        outcomes = []
        for index, call in enumerate(self._calls):
            if index in self.kept:
                outcomes.append(replace(next(early_outcomes), call=call))
            else:
                outcomes.append(next(other_outcomes))
        return outcomes


def _is_confirmed(started: Call | None, final: Call) -> bool:
    """The ids are not compared, since the loop replaces one that the server has used before."""
    if started is None or final.error is not None:
        return False
    return identity(replace(started, id=final.id)) == identity(final)
