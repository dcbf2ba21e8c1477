import base64
from collections import Counter
from functools import partial

import pytest

import argguard
from tests.support.case_files import outside_cases, own_cases
from tests.support.corpus import WRITE_FILE, pasted, quoted_lines
from tests.support.scoring import verdict, with_argguard


@pytest.mark.parametrize(
    "case",
    own_cases("field") + own_cases("more_field") + own_cases("slips"),
    ids=lambda case: case["id"],
)
def test_field_reports(case):
    assert verdict(case, with_argguard) == "right"


@pytest.mark.parametrize("name", ["real_arguments", "real_replies", "real_slips"])
def test_real_output(name):
    cases = [case for case in outside_cases(name) if "schema" in case]

    assert [case["id"] for case in cases if verdict(case, with_argguard) != "right"] == []


@pytest.mark.parametrize(("suspect", "share"), [("refuse", 0.98), ("restore", 0.99)])
def test_real_replies_at_random(suspect, share):
    parser = partial(with_argguard, suspect=suspect)
    tally = Counter(verdict(case, parser) for case in outside_cases("real_sample"))

    assert tally["wrong"] == 0
    assert tally["right"] >= share * tally.total()


def test_json_test_suite():
    disagree = [
        case["id"]
        for case in outside_cases("json_syntax")
        if argguard.check(base64.b64decode(case["base64"]), repair="off").ok != case["valid"]
    ]

    assert disagree == ["y_object_duplicated_key", "y_object_duplicated_key_and_value"]


def test_json_schema_test_suite():
    disagree = []
    for case in outside_cases("json_schema"):
        result = argguard.check(case["raw"], case["schema"], repair="off")
        if result.ok != case["valid"] or (result.error and not result.error.problems):
            disagree.append(case["id"])

    assert disagree == []


@pytest.mark.parametrize("last", [True, False])
def test_source_lines_pasted_unescaped(last):
    guard, tally = argguard.Guard(WRITE_FILE), Counter()
    for line in quoted_lines():
        raw, value = pasted(line, last)
        result = guard.check(raw)
        assert not result.ok or result.value == value
        tally[result.ok] += 1

    assert tally[True] >= 0.95 * tally.total() > 1000
