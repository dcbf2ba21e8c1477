"""What every adapter shares: the options, the ruling on one call, and its report."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from inspect import iscoroutinefunction
from typing import Any, cast

from argguard._calls.call import Call
from argguard._calls.declarations import Declaration, declare, unknown_tool
from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.errors import GuardError, refusal_of
from argguard._pipeline.numbers import rounded_decimals
from argguard._pipeline.options import OptionArguments
from argguard._pipeline.wording import show
from argguard._providers.draft import Draft
from argguard._providers.reader import Ending
from argguard._providers.verdict import is_cancelled, verdict
from argguard._tools.metrics import count_call
from argguard.adapters._schemas import with_local_times

ANY_OBJECT = {"type": "object"}
Schemas = Mapping[str, Any]  # By tool name: a JSON Schema, or a function that makes one.

log = logging.getLogger("argguard")


class AdapterOptions(OptionArguments, total=False):
    per_tool: Mapping[str, OptionArguments]
    observe: bool
    report: Callable[[Call], object] | None


@dataclass(frozen=True, slots=True)
class Ruling:
    """A checked call, and its arguments as a JSON object's text, fit to run or to store."""

    call: Call
    text: str
    is_known: bool


def draft_of(id: str | None, name: str, raw: Any, *, followed: bool = False) -> Draft:
    """A call that a framework has already collected. `raw` is text or decoded data."""
    draft = Draft(0, id or "", name, {})
    draft.data, draft.followed = raw, followed
    return draft


class Policy:
    """One adapter's options. It keeps nothing about calls, so runs and threads may share it."""

    def __init__(self, options: AdapterOptions) -> None:
        shared: dict[str, Any] = dict(options)
        self.observe: bool = shared.pop("observe", False)
        self._report = shared.pop("report", None)
        per_tool = shared.pop("per_tool", {})
        if not isinstance(self.observe, bool):
            raise TypeError(f"observe must be True or False, got {self.observe!r}")
        if self._report is not None and (
            not callable(self._report) or iscoroutinefunction(self._report)
        ):
            raise TypeError(f"report must be a plain function of one call, got {self._report!r}")
        if not isinstance(per_tool, Mapping) or not all(
            isinstance(own, Mapping) for own in per_tool.values()
        ):
            raise TypeError("per_tool must map each tool's name to a dict of options")
        self._shared = shared
        self._per_tool = {name: {**shared, **own} for name, own in per_tool.items()}
        for chosen in (shared, *self._per_tool.values()):
            pipeline_for(ANY_OBJECT, chosen)  # A broken option fails now, not at the first call.

    def rule(
        self,
        draft: Draft,
        schemas: Schemas,
        ending: Ending = "normal",
        *,
        blank_is_object: bool = False,
    ) -> Ruling:
        """Never raises on model input.

        `blank_is_object` is for an API that spells `{}` as no text at all. Elsewhere, blank text
        may be a call that was cut off before its first character.
        """
        name, raw = draft.name, draft.raw
        declaration = self._declare(name, schemas[name]) if name in schemas else None
        if declaration is None:
            call = verdict(draft, ending, {})
            if name in schemas:
                call = replace(call, error=_unusable(name))
            elif not is_cancelled(call):
                call = replace(call, error=unknown_tool(name, schemas))
            return Ruling(call, "{}", name in schemas)
        call = verdict(draft, ending, {name: declaration})
        is_blank = isinstance(raw, str) and not raw.strip()
        if is_blank and not (call.error or blank_is_object) and declaration.pipeline.shape.keys:
            message = "The call has no arguments. Send them as one JSON object, or {} for none."
            call = replace(call, error=GuardError("no_json", message))
        if call.error or is_blank or not isinstance(raw, str):
            return Ruling(call, json.dumps(call.arguments, ensure_ascii=False), True)
        text = declaration.pipeline.to_text(raw) if call.repairs else raw
        if problems := list(rounded_decimals(text.encode(), declaration.pipeline.shape)):
            error = refusal_of(problems, declaration.pipeline.options.limits.max_problems)
            return Ruling(replace(call, arguments={}, error=error), "{}", True)
        return Ruling(call, text, True)

    def record(self, ruling: Ruling) -> None:
        """Count, log and report one call. The log holds nothing that the model wrote."""
        call = ruling.call
        count_call(call.name if ruling.is_known else None, call.repairs, call.error)
        if call.error or call.repairs:
            tool = show(call.name) if ruling.is_known else "an unknown tool"
            why = call.error.code if call.error else ", ".join(r.kind for r in call.repairs)
            if self.observe:
                verb = "refuse" if call.error else "repair"
                log.warning("would %s a call to %s: %s", verb, tool, why)
            else:
                log.info("%s a call to %s: %s", "refused" if call.error else "repaired", tool, why)
        if self._report is not None:
            try:
                # A copy, so that a report cannot change what runs.
                self._report(replace(call, arguments=json.loads(json.dumps(call.arguments))))
            except Exception as error:
                log.error("the report function raised %s", type(error).__name__)

    def _declare(self, name: str, schema: Any) -> Declaration | None:
        options = cast(OptionArguments, self._per_tool.get(name, self._shared))
        try:
            schema = schema() if callable(schema) else schema
            if not isinstance(schema, Mapping | bool):
                raise TypeError("it is not a JSON Schema")
            if options.get("formats", True):
                schema = with_local_times(schema)
            return declare(name, schema, **options)
        except Exception as error:  # Making a schema runs a framework's code.
            if options.get("schema") is not self._shared.get("schema"):
                return declare(name, options["schema"], **options)
            log.error(
                "cannot check calls to %s, since its schema does not compile: %s. "
                "Fix it, or give this tool a schema in the per-tool options.",
                show(name),
                show(str(error), 300),
            )
            return None


def _unusable(name: str) -> GuardError:
    message = f"{show(name)} cannot be used: its schema is broken, so no call can be checked."
    return GuardError("denied", message, retryable=False)
