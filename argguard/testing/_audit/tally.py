"""Counting one batch. Names are kept, and values only on request."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from argguard._calls.call import Call
from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.errors.wording import clip, unescaped
from argguard._pipeline.schema.shape import Shape
from argguard.testing._audit.batches import Batch
from argguard.testing._audit.entries import Entry, Unreadable, entries_in
from argguard.testing._audit.shipping import ShippedTools
from argguard.testing._excerpts import Excerpt, excerpt

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")  # Anything else may be a value.


class Reason(NamedTuple):
    """Why a call was repaired or refused. Only a problem in the values has a `field`."""

    fault: str
    field: str | None = None


class CallTraits(NamedTuple):
    """All that the report tells apart about a call."""

    model: str
    tool: str
    verdict: str
    is_rescued: bool
    reasons: tuple[Reason, ...]


@dataclass(slots=True)
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    traits_seen: Counter[CallTraits] = field(default_factory=Counter)
    unreadable: list[dict[str, Any]] = field(default_factory=list)
    examples: dict[str, tuple[str, Excerpt]] = field(default_factory=dict)
    cases: list[str] = field(default_factory=list)


def tally_of(batch: Batch, tools: ShippedTools, show_values: bool, export: bool) -> Tally:
    tally = Tally()
    for number, line in enumerate(batch.lines, batch.first_number):
        try:
            entries = entries_in(line)
        except Unreadable as reason:
            tally.counts["lines"] += 1
            tally.unreadable.append({"log": batch.log, "line": number, "reason": str(reason)})
            continue
        tally.counts["lines"] += bool(entries)
        for entry in entries:
            calls = entry.calls(tools)
            traits = _traits_of(entry, calls, tools)
            tally.traits_seen.update(traits)
            tally.counts["without_call"] += not calls
            tally.counts["already_decoded"] += not isinstance(entry.raw, str)
            if show_values:
                _keep_examples(tally, entry, calls, traits, f"{batch.log}:{number}")
            if export and (errors := [call.error for call in calls if call.error]):
                tally.cases.append(_case(entry, errors[0], f"{batch.log}:{number}"))
    return tally


def _traits_of(entry: Entry, calls: list[Call], tools: ShippedTools) -> list[CallTraits]:
    coerced = calls
    if any(call.error and call.error.code == "invalid" for call in calls):
        coerced = entry.calls(tools.coercing)
    if len(coerced) != len(calls):  # It read the text otherwise, so the calls cannot be paired.
        coerced = calls
    model = clip(entry.model, 100) or "(unnamed)"
    traits = []
    for call, with_coercion in zip(calls, coerced, strict=True):
        is_name = call.name in tools._declarations or _NAME.fullmatch(call.name)
        tool = call.name if is_name else "(no name)"
        if call.error is None:
            reasons = tuple(Reason(repair.kind) for repair in call.repairs)
            verdict = "repaired" if reasons else "clean"
        else:
            reasons = _reasons(call.error, entry, tools, call.name)
            verdict = "refused"
        is_rescued = call.error is not None and with_coercion.error is None
        traits.append(CallTraits(model, tool, verdict, is_rescued, reasons))
    return traits


def _reasons(error: GuardError, entry: Entry, tools: ShippedTools, name: str) -> tuple[Reason, ...]:
    if error.code == "cancelled":
        return (Reason(f"turn_{entry.ending}"),)
    if error.code == "truncated" or not error.problems:
        return (Reason(error.code),)
    if error.code != "invalid" or name not in tools._declarations:
        return (Reason(error.problems[0].code),)
    shape = tools._declarations[name].pipeline.shape
    return tuple(dict.fromkeys(Reason(p.code, _field(p, shape)) for p in error.problems))


def _field(problem: Problem, shape: Shape) -> str:
    """The problem's path, with `*` for an index and for a map's key, which is data."""
    steps = problem.path.split("/")[1:]
    shown = ""
    for position, escaped in enumerate(steps, 1):
        key = unescaped(escaped)
        is_the_unknown_key = problem.code == "unknown_key" and position == len(steps)
        is_a_name = bool(_NAME.fullmatch(key)) and not shape.describes_other_keys
        is_misnamed = is_the_unknown_key and is_a_name
        is_declared = key in shape.keys or any(key in b.required for b in shape.branches)
        shown += "/" + (escaped if is_declared or is_misnamed else "*")
        is_index = not is_declared and "array" in shape.types and re.fullmatch("[0-9]{1,9}", key)
        shape = shape.child(int(key) if is_index else key)
    return clip(shown, 200) or "/"


def _keep_examples(
    tally: Tally, entry: Entry, calls: list[Call], traits: list[CallTraits], source: str
) -> None:
    for call, own in zip(calls, traits, strict=True):
        for fault, _ in own.reasons:
            if fault not in tally.examples:
                shown = excerpt(entry.raw, fault, call.arguments, call.repairs, call.error)
                tally.examples[fault] = (source, shown)


def _case(entry: Entry, error: GuardError, source: str) -> str:
    """A line that `audit` reads again, and that says why it was refused."""
    return json.dumps({**entry.as_line(), "source": source, "error": error.to_dict()}) + "\n"
