"""The tables of docs/repairs.md are true, and name every rule."""

import json
import re

import pytest

import argguard
from argguard._pipeline.repair import RULES
from tests.support.case_files import ROOT, same
from tests.support.schemas import obj

TARGET = obj(text="string", n="integer", ids="array", unit={"enum": ["cm"]}, at=obj(x="integer"))
PAGE = (ROOT / "docs" / "repairs.md").read_text("utf-8")
REPAIRS, REFUSALS = (
    re.findall(r"^\| `(.+?)` \| `(.+?)` \| `(.+?)` \|$", part, re.M)
    for part in PAGE.split("## Refusals")
)


@pytest.mark.parametrize(("kind", "raw", "value"), REPAIRS, ids=[row[0] for row in REPAIRS])
def test_repair(kind, raw, value):
    result = argguard.check(raw.replace("⏎", "\n"), TARGET)

    assert same(result.value, json.loads(value))
    assert kind in [repair.kind for repair in result.repairs]


@pytest.mark.parametrize(("problem", "code", "raw"), REFUSALS, ids=[row[0] for row in REFUSALS])
def test_refusal(problem, code, raw):
    error = argguard.check(raw.replace("⏎", "\n"), TARGET).error

    assert (error.code, error.problems[0].code) == (code, problem)


def test_several_values():
    section = PAGE.partition("### Several values")[2].partition("## Refusals")[0]
    refused, taken = (
        re.findall(r"\| `(.+)` \|$", part, re.M) for part in section.split("These give")
    )

    assert {argguard.check(raw, TARGET).ok for raw in refused} == {False}
    assert [argguard.parse(raw, TARGET) for raw in taken] == [{"n": 1}] * 3


def test_every_rule_is_documented():
    pages = PAGE + (ROOT / "docs" / "dialects.md").read_text("utf-8")

    assert REPAIRS and REFUSALS
    assert [rule for rule in RULES if f"`{rule}`" not in pages] == []
