"""The checks before a call runs: its name, its arguments, authorization and approval."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from argguard._calls.call import Call
from argguard._calls.declarations import Declarations, InContext
from argguard._calls.verdict import SentCall, verdict
from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.errors.problem import UnknownKey, key_problem
from argguard._pipeline.errors.wording import pointer
from argguard._pipeline.values import copied
from argguard._tools.outcome import Outcome, ToolError, failure, message_of
from argguard._tools.runtime import Runtime
from argguard._tools.tool import Tool, keywords_of

Hook = Callable[[Call, Any], Any]


@dataclass
class Job:
    """A valid call. `keywords` shares nothing with a Call that other code can reach."""

    call: Call
    tool: Tool
    keywords: dict[str, Any]
    context: Any
    repeats: int = 0  # How many earlier calls of the turn have its id, tool and arguments.

    @cached_property
    def canonical_arguments(self) -> dict[str, Any]:
        """The values that the tool gets, in the one spelling of equal values."""
        return self.tool.declaration.canonical_arguments(self.call.arguments, self.context)

    def shown(self) -> Call:
        """The call for a user's function to look at, and change to no effect."""
        call = self.call
        return Call(call.id, call.name, copied(call.arguments), call.repairs)


class _ToolDeclarations:
    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self._declarations: Declarations = {name: tool.declaration for name, tool in tools.items()}


def validated(call: Call, tools: Mapping[str, Tool], context: Any) -> Job | Outcome:
    """Check `call` afresh, since anyone can build or change one."""
    if call.error is None and _is_as_sent(call, tools):
        declarations = InContext(_ToolDeclarations(tools), context)
        call = verdict(SentCall(call.id, call.name, call.arguments), "vouched", declarations)
    if call.error is not None:
        return Outcome(call, error=call.error)
    tool, arguments = tools[call.name], call.arguments
    if not isinstance(arguments, dict):
        problem = Problem("", "type", "must be an object")
        error = GuardError("invalid", "Send the arguments as one JSON object.", [problem])
        return _refused(call, error)
    with suppress(RecursionError):  # The pipeline refuses such depth.
        arguments = copied(arguments)
    reading = tool.declaration.pipeline.revalidate(arguments, context)
    if reading.error is not None:
        return _refused(call, reading.error)
    keywords = keywords_of(reading.value)
    if reserved := tool.function.reserved & {*call.arguments, *keywords}:
        problems = [key_problem(pointer([key]), UnknownKey()) for key in sorted(reserved)]
        return _refused(call, GuardError("invalid", "Leave these keys out.", problems))
    known = {repair.kind for repair in call.repairs}
    repairs = (*call.repairs, *(repair for repair in reading.repairs if repair.kind not in known))
    return Job(Call(call.id, call.name, copied(reading.data), repairs), tool, keywords, context)


async def denial(
    job: Job, authorize: Hook | None, approve: Hook | None, runtime: Runtime
) -> Outcome | None:
    """The `denied` outcome, or None where the job may run."""

    async def ask(hook: Hook, message: str) -> Outcome | None:
        try:
            if await runtime.call(hook, job.shown(), job.context) is True:
                return None
        except ToolError as error:
            reason = f"{message} {message_of(error)}"
            return failure(job.call, "denied", reason, retryable=error.retryable, exception=error)
        except Exception as error:
            return failure(job.call, "denied", message, retryable=False, exception=error)
        return failure(job.call, "denied", message, retryable=False)

    if authorize is not None:
        refused = await ask(authorize, "This call is not allowed.")
        if refused is not None:
            return refused
    if not job.tool.side_effect:
        return None
    if approve is None:
        message = "This call needs approval, and there is nobody to give it."
        return failure(job.call, "denied", message, retryable=False)
    if any(repair.lossy for repair in job.call.repairs):
        message = "Part of the arguments was guessed or dropped. Call again with exact, valid JSON."
        return failure(job.call, "denied", message)
    return await ask(approve, "This call was not approved.")


def _is_as_sent(call: Call, tools: Mapping[str, Tool]) -> bool:
    """Whether `call` has had no verdict yet: one that passed has a declared name and an object."""
    return call.name not in tools or isinstance(call.arguments, str | bytes | None)


def _refused(call: Call, error: GuardError) -> Outcome:
    return Outcome(replace(call, error=error), error=error)
