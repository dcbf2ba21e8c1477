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
