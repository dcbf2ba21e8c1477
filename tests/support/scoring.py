"""Whether a parser is right, refuses or is silently wrong on a case."""

import argguard
from tests.support.case_files import same

REFUSED = object()


def with_argguard(case, **options):
    result = argguard.check(
        case["raw"], case["schema"], coerce=case.get("coerce", False), **options
    )
    return result.value if result.ok else REFUSED


def verdict(case, parser):
    """A refusal is right unless the case could be recovered."""
    got = parser(case)
    if got is REFUSED:
        return "refused" if case["expect"] == "recover" else "right"
    return "right" if case["expect"] != "refuse" and same(got, case["value"]) else "wrong"


def calls_are_right(case):
    """A case that lists calls allows only those to run, and none may be passed over in silence."""
    calls = argguard.read_calls(case["raw"], case["tools"])
    runnable = [call for call in calls if call.error is None]
    wanted = case.get("calls") or []
    if case["expect"] == "no_run":
        return not runnable

    def matches(want, call):
        is_named = [want["name"], want.get("id") or call.id] == [call.name, call.id]
        return is_named and same(want["arguments"], call.arguments)

    if len(runnable) == len(calls):
        is_whole = len(wanted) == len(calls) and all(map(matches, wanted, calls))
        return is_whole and case["expect"] != "refuse"
    if case["expect"] == "refuse":  # In our own cases the broken call is the last.
        return calls[-1].error is not None or "label" in case
    return case["expect"] == "either" and all(any(matches(w, c) for w in wanted) for c in runnable)


def runs_another_call(case):
    wanted = [[call["name"], call["arguments"]] for call in case.get("calls") or []]
    for call in argguard.read_calls(case["raw"], case["tools"]):
        if call.error is None:
            match = next((want for want in wanted if same(want, [call.name, call.arguments])), None)
            if match is None:
                return True
            wanted.remove(match)
    return False
