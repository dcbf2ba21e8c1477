"""Calling a tool with valid arguments, to see it crash, hang or return what JSON cannot hold."""

import json
from copy import copy
from dataclasses import replace
from typing import Any

from argguard._calls.call import Call, new_call_id
from argguard._tools.context import context_arguments
from argguard._tools.outcome import Outcome, ToolError
from argguard._tools.results import ResultTooLarge
from argguard._tools.toolbox import Toolbox
from argguard.testing._fuzz.campaign import Campaign, Trial, crash
from argguard.testing._values.generator import Generator

VERDICTS = ("returned", "refused", "not_run", "crashed", "timeout", "unserialisable")
_DEFAULT_TIMEOUT = 3


def why_not(box: Toolbox, name: str, context: Any, *, is_named: bool) -> str | None:
    """The reason that a tool must not or cannot be run."""
    tool = box._tools[name]
    if tool.side_effect:
        return "it is a side effect"
    if not (tool.read_only or is_named):
        return "it is not read-only: name it with --tool"
    try:
        context_arguments(tool.function.context, context)
    except TypeError:
        return "it needs a --context that fills its parameters"
    return None


def campaign(box: Toolbox, name: str, context: Any, seed: object) -> Campaign[Any]:
    """The tool keeps its limits and the box's `authorize`. Nothing can approve a side effect."""
    tool = box._tools[name]
    alone = copy(box)
    bounded = replace(tool, timeout=tool.timeout or _DEFAULT_TIMEOUT, after=())
    alone._rules = replace(box._rules, tools={name: bounded}, approve=None)
    alone._missing = {}
    generator = Generator(tool.declaration.pipeline)
    tried: dict[str, Trial] = {}

    def attempt(arguments: Any) -> Trial:
        text = json.dumps(arguments, ensure_ascii=False)
        if text not in tried:
            (outcome,) = alone.execute([Call(new_call_id(), name, arguments)], context)
            tried[text] = _trial(text, outcome)
        return tried[text]

    return Campaign(lambda choose: generator.valid(choose).value, attempt, seed)


def _trial(text: str, outcome: Outcome) -> Trial:
    error, exception = outcome.error, outcome.exception
    if error is None:
        return Trial("returned", text)
    if error.code == "timeout":
        return Trial("timeout", text, "a timeout", error.message)
    if isinstance(exception, ToolError | ResultTooLarge):
        return Trial("refused", text)
    if exception is None or outcome.run_end in (None, "not_started"):
        return Trial("not_run", text, detail=error.message)
    if outcome.run_end == "unsendable":
        detail = crash(text, exception).detail
        return Trial("unserialisable", text, "a result that JSON cannot hold", detail)
    return crash(text, exception)
