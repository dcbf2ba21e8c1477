"""What every adapter shares: the options, the check of one call, and its report."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from inspect import iscoroutinefunction
from itertools import chain
from typing import Any, cast

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declaration, declare, unusable_tool
from argguard._calls.endings import Ending
from argguard._calls.verdict import Objection, SentCall, answer_ending_error, own_ending, verdict
from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.errors import GuardError, about_answer, error_listing
from argguard._pipeline.errors.feedback import Feedback, checked_feedback
from argguard._pipeline.errors.wording import show
from argguard._pipeline.options import ParseOptions
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.schema.shape import ANY, Shape
from argguard._pipeline.strict.numbers import respelled, rounded_decimals
from argguard._proxy.answers import read_answer
from argguard._proxy.schemas import with_local_times
from argguard._tools.metrics import count_call

ANY_OBJECT = {"type": "object"}
Schemas = Mapping[str, Any]  # By tool name: a JSON Schema, or a function that makes one.

log = logging.getLogger("argguard")


class AdapterOptions(ParseOptions, total=False):
    """The keyword options of every adapter: those of `argguard.parse`, and four more.

    `per_tool` maps a tool's name to parse options of its own. `observe` changes nothing, and only
    logs and reports. `feedback` tells the model of a refusal as "text" or "json". `report` is
    called with each checked Call.
    """

    per_tool: Mapping[str, ParseOptions]
    observe: bool
    feedback: Feedback
    report: Callable[[Call], object] | None


@dataclass(frozen=True, slots=True)
class CheckedCall:
    """A checked call or answer, and its JSON text, fit to run or to store."""

    call: Call
    text: str
    is_known: bool
    shape: Shape = ANY  # Of the schema that refused it, where one did.

    @property
    def data(self) -> Any:
        return json.loads(self.text)


class LazyDeclarations(Mapping[str, Declaration]):
    """Declarations that compile when first used: a request may offer hundreds of tools."""

    def __init__(
        self,
        schemas: Schemas,
        compile: Callable[[str, Any], Declaration | None],
    ) -> None:
        self._aliases: Mapping[str, str] = {}
        self.broken: set[str] = set()
        self._schemas = schemas
        self._compile = compile
        self._compiled: dict[str, Declaration] = {}

    def with_aliases(self, aliases: Mapping[str, str]) -> "LazyDeclarations":
        """The same tools, compiled once for both, also under other names that a model may write."""
        aliased = copy(self)
        aliased._aliases = aliases
        return aliased

    def __getitem__(self, name: str) -> Declaration:
        name = self._aliases.get(name, name)
        if name not in self._compiled:
            declaration = self._compile(name, self._schemas[name])
            if declaration is None:
                self.broken.add(name)
                declaration = declare(name or "unnamed", ANY_OBJECT)
            self._compiled[name] = declaration
        return self._compiled[name]

    def __contains__(self, name: object) -> bool:
        return name in self._schemas or name in self._aliases

    def __iter__(self) -> Iterator[str]:
        return chain(self._schemas, self._aliases)

    def __len__(self) -> int:
        return len(self._schemas) + len(self._aliases)


class Policy:
    """One adapter's options. It keeps nothing about calls, so runs and threads may share it."""

    def __init__(self, options: AdapterOptions) -> None:
        shared: dict[str, Any] = dict(options)
        self.observe: bool = shared.pop("observe", False)
        self._report = shared.pop("report", None)
        self.feedback = checked_feedback(shared.pop("feedback", "text"))
        per_tool = shared.pop("per_tool", {})
        if not isinstance(self.observe, bool):
            raise TypeError(f"observe must be True or False, got {self.observe!r}")
        is_plain_function = callable(self._report) and not iscoroutinefunction(self._report)
        if self._report is not None and not is_plain_function:
            raise TypeError(f"report must be a plain function of one call, got {self._report!r}")
        if not isinstance(per_tool, Mapping) or not all(
            isinstance(own, Mapping) for own in per_tool.values()
        ):
            raise TypeError("per_tool must map each tool's name to a dict of options")
        self._shared = shared
        self._per_tool = {name: {**shared, **own} for name, own in per_tool.items()}
        # A broken option fails now, not at the first call.
        pipelines = [pipeline_for(ANY_OBJECT, own) for own in (shared, *self._per_tool.values())]
        self.max_bytes = max(pipeline.options.limits.max_bytes for pipeline in pipelines)

    def declarations(self, schemas: Schemas, *, is_closed: bool = True) -> LazyDeclarations:
        """Unless `is_closed`, the tools take any key that their own schemas allow."""
        return LazyDeclarations(schemas, partial(self._declare, is_closed=is_closed))

    def check(
        self,
        sent: SentCall,
        tools: Schemas | LazyDeclarations,
        ending: Ending,
        objection: Objection | None = None,
        *,
        leaked_text: str = "",
    ) -> CheckedCall:
        """The verdict on a call that a framework will decode and run. Never raises.

        `leaked_text` is what the model wrote for a leaked call, whose arguments come decoded.
        """
        declared = tools if isinstance(tools, LazyDeclarations) else self.declarations(tools)
        text = "{}"

        def framework_objection(call: Call) -> GuardError | None:
            nonlocal text
            if call.name in declared.broken:
                return unusable_tool(call.name)
            pipeline = declared[call.name].pipeline
            if leaked_text:
                with_own_digits = respelled(call.arguments, leaked_text)
                if error := _rounding_error(with_own_digits, pipeline):
                    return error
            if sent.is_blank or not isinstance(sent.arguments, str):
                text = json.dumps(call.arguments, ensure_ascii=False)
            else:
                text = pipeline.to_text(sent.arguments) if call.repairs else sent.arguments
                if error := _rounding_error(text, pipeline):
                    return error
            return objection(call) if objection else None

        call = verdict(sent, ending, declared, objection=framework_objection)
        if call.error is None:
            return CheckedCall(call, text, True)
        text = json.dumps(call.arguments, ensure_ascii=False)
        if call.name not in declared:
            return CheckedCall(call, text, False)
        return CheckedCall(call, text, True, declared[call.name].pipeline.shape)

    def check_answer(
        self, sent: SentCall, schema: Any, ending: Ending, model: Any = None
    ) -> CheckedCall:
        """The verdict on a typed answer that a framework will decode. Never raises.

        `model` is the class behind the schema, where known. Its own validators may take what the
        schema does not, such as "1,200" for a number.
        """
        id, raw = sent.id or new_call_id(), sent.arguments
        if error := answer_ending_error(own_ending(sent, ending)):
            return CheckedCall(Call(id, sent.name, {}, error=error), "{}", True)
        raw = "{}" if sent.id and sent.is_blank else raw  # An output tool without arguments.
        pipeline, reading = read_answer(raw, schema, model, self._options_for_answer(sent.name))
        error, text = reading.error, "{}"
        if error is None:
            is_strict_text = isinstance(raw, str) and not reading.repairs
            text = raw if is_strict_text else pipeline.to_text(raw)
            error = _rounding_error(text, pipeline)
        if error is not None:
            refused = Call(id, sent.name, {}, error=about_answer(error))
            return CheckedCall(refused, "{}", True, pipeline.shape)
        arguments = reading.data if isinstance(reading.data, dict) else {}
        return CheckedCall(Call(id, sent.name, arguments, reading.repairs), text, True)

    def _options_for_answer(self, name: str) -> dict[str, Any]:
        options = dict(self._per_tool.get(name, self._shared))
        if not self._has_own_schema(name):  # A shared schema is for tools only.
            options.pop("schema", None)
        return options

    def _has_own_schema(self, name: str) -> bool:
        own = self._per_tool.get(name, self._shared)
        return own.get("schema") is not self._shared.get("schema")

    def told(self, error: GuardError, tool: str | None = None) -> str:
        """The text that tells the model of `error`, in the form that `feedback` asks for."""
        return error.to_json() if self.feedback == "json" else error.to_text(tool)

    def record(self, checked: CheckedCall, detail: str = "") -> None:
        """Count, log and report one call. The log holds nothing that the model wrote.

        `detail` follows the code of a refusal.
        """
        call = checked.call
        count_call(call.name if checked.is_known else None, call.repairs, call.error)
        tool = show(call.name) if checked.is_known else "an unknown tool"
        if call.error:
            self._log("refuse", "refused", tool, call.error.code + detail)
        elif call.repairs:
            self._log("repair", "repaired", tool, ", ".join(repair.kind for repair in call.repairs))
        if self._report is not None:
            try:
                # A copy, so that a report cannot change what runs.
                self._report(replace(call, arguments=json.loads(json.dumps(call.arguments))))
            except Exception as error:
                log.error("the report function raised %s", type(error).__name__)

    def _log(self, verb: str, past_tense: str, tool: str, why: str) -> None:
        if self.observe:
            log.warning("would %s a call to %s: %s", verb, tool, why)
        else:
            log.info("%s a call to %s: %s", past_tense, tool, why)

    def _declare(self, name: str, schema: Any, *, is_closed: bool) -> Declaration | None:
        options = cast(ParseOptions, self._per_tool.get(name, self._shared))
        try:
            schema = schema() if callable(schema) else schema
            if not isinstance(schema, Mapping | bool):
                raise TypeError("it is not a JSON Schema")
            if options.get("formats", True):
                schema = with_local_times(schema)
            if is_closed:
                return declare(name, schema, **options)
            return Declaration(name, "", pipeline_for(schema, options))
        except Exception as error:  # Making a schema runs a framework's code.
            if self._has_own_schema(name):
                return declare(name, options["schema"], **options)
            log.error(
                "cannot check calls to %s, since its schema does not compile: %s. "
                "Fix it, or give this tool a schema in the per-tool options.",
                show(name),
                show(str(error), 300),
            )
            return None


def _rounding_error(text: str, pipeline: Pipeline) -> GuardError | None:
    problems = list(rounded_decimals(text.encode(), pipeline.shape))
    return error_listing(problems, pipeline.options.limits.max_problems) if problems else None
