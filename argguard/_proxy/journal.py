"""What a model wrote, as one line of the log that the gateway keeps and `audit` reads."""

import json
from math import isfinite
from typing import Any, NamedTuple

from argguard._calls.call import Call
from argguard._calls.declarations import HasDeclarations
from argguard._calls.endings import Ending
from argguard._calls.verdict import SentCall, verdict, verdicts_on_text
from argguard._pipeline.values import descendants
from argguard._providers.json_data import Json


class Entry(NamedTuple):
    """The arguments of one call or, without a `tool`, text that may hold calls.

    `ending` is the call's own, so that an exported line is judged alike without its turn.
    """

    model: str
    tool: str | None
    raw: Any
    ending: Ending

    def calls(self, tools: HasDeclarations) -> list[Call]:
        if self.tool is None:
            return verdicts_on_text(self.raw, self.ending, tools)
        return [verdict(SentCall("logged", self.tool, self.raw), self.ending, tools._declarations)]

    def as_line(self) -> Json:
        raw = self.raw
        if any(type(value) is float and not isfinite(value) for _, value in descendants(raw)):
            raw = json.dumps(raw)  # NaN can stand in a line of JSON only as text.
        line: Json = {"model": self.model}
        if self.tool is None:
            line["text"] = raw
        else:
            line |= {"tool": self.tool, "arguments": raw}
        if self.ending != usual_ending(self.tool):
            line["ending"] = self.ending
        return line


def usual_ending(tool: str | None) -> Ending:
    """For a line that holds a call or text alone, and so has left out how its turn ended."""
    return "vouched" if tool is None else "normal"
