"""What the gateway writes down: a line of the log that `audit` reads, and a refusal's places."""

import json
import re
from math import isfinite
from typing import Any, NamedTuple

from argguard._calls.call import Call
from argguard._calls.declarations import HasDeclarations
from argguard._calls.endings import Ending
from argguard._calls.verdict import SentCall, verdict, verdicts_on_text
from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.errors.wording import clip, pointer, printable, unescaped
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import descendants
from argguard._providers.json_data import Json

# An unknown key that is the name of a field, such as `description`, and hardly anyone's data.
_FIELD_NAME = re.compile(r"[A-Za-z_]{1,32}")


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


def verdict_fields(calls: list[Call], *, is_forwarded: bool) -> Json:
    """What became of the calls of one line."""
    errors = [call.error for call in calls if call.error]
    if errors:
        return {"verdict": "forwarded" if is_forwarded else "refused", "code": errors[0].code}
    kinds = dict.fromkeys(repair.kind for call in calls for repair in call.repairs)
    if kinds:
        return {"verdict": "repaired", "repairs": list(kinds)}
    return {"verdict": "clean"}


def problems_for_the_log(error: GuardError, shape: Shape) -> str:
    """Each problem's path and code, as in ` (/amount type, /note unknown_key)`."""
    listed = [f"{_public_path(one, shape)} {one.code}".lstrip() for one in error.problems]
    return f" ({', '.join(listed)})" if listed else ""


def _public_path(problem: Problem, shape: Shape) -> str:
    """The path, with `*` for each key of a map: those are part of the arguments."""
    steps = list(map(unescaped, problem.path.split("/")[1:]))
    public = []
    for depth, step in enumerate(steps, 1):
        is_index = step.isdecimal() and "array" in shape.types and "object" not in shape.types
        is_about_key = depth == len(steps) and problem.code in ("unknown_key", "required")
        is_field = step in shape.keys or (is_about_key and _FIELD_NAME.fullmatch(step))
        public.append(step if is_index or is_field else "*")
        shape = shape.child(int(step) if is_index else step)
    return printable(clip(pointer(public), 120))
