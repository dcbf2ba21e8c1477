"""The damage against what it says of itself."""

import ast
import re

import pytest
from hypothesis import Phase, assume, find, given, settings
from hypothesis import strategies as st

import argguard
from argguard.testing import damaged
from argguard.testing._damage.samples import FAULTS
from tests.support.case_files import ROOT
from tests.support.targets import Flat, Note

NEVER_RECOVERABLE = {
    *("truncated", "conflicting_key", "competing_values"),
    *("placeholder", "digit_groups", "expression", "lost_quote", "comma_in_quote"),
    *("restated_key", "possible_draft", "comment_for_items", "pasted_code"),
}
REPORTED_AS = {
    **dict.fromkeys(("latex", "markdown_escape"), "invalid_escape"),
    **dict.fromkeys(("swapped_closers", "braced_items"), "wrong_brackets"),
}
# A `Note` has no place, or seldom one, for these faults.
TARGETS = {"missing_comma": dict[str, int], "markdown_escape": Flat}


@pytest.mark.parametrize("fault", sorted(set(FAULTS) - NEVER_RECOVERABLE))
def test_a_fault_is_reported_under_its_own_name(fault):
    faults = [fault, "fence"] if fault == "missing_closer" else [fault]
    target = TARGETS.get(fault, Note)
    sample = find(
        damaged(target, faults=faults),
        lambda sample: sample.recoverable and fault in sample.faults,
        settings=settings(max_examples=1000, phases=[Phase.generate]),
    )

    kinds = [repair.kind for repair in argguard.check(sample.raw, target).repairs]
    assert REPORTED_AS.get(fault, fault) in kinds, sample


@pytest.mark.parametrize("fault", sorted(NEVER_RECOVERABLE))
@settings(max_examples=25)
@given(data=st.data())
def test_what_has_no_single_reading_is_refused(fault, data):
    sample = data.draw(damaged(Note, faults=[fault]))

    assert (sample.faults, sample.recoverable) == ((fault,), False)
    assert not argguard.check(sample.raw, Note).ok


@given(damaged(Flat, faults=["single_quotes", "trailing_comma"]))
def test_python_reads_the_intended_value_where_it_can(sample):
    assume("\\ud" not in sample.raw)  # Python does not join a surrogate pair.
    text = re.sub(r"(true|false)(?=,?\s*\}$)", lambda word: word[0].title(), sample.raw)

    assert ast.literal_eval(text) == sample.value


@given(damaged({"const": '5" nail'}, faults=["inner_quote", "truncated"]))
def test_a_cut_never_leaves_valid_json_for_another_value(sample):
    assert sample.raw != '"5"'


def test_faults_combine():
    assert find(damaged(Note), lambda sample: len(sample.faults) == 3).faults


def test_the_damage_imports_nothing_from_the_repairer():
    sources = [
        *ROOT.glob("argguard/testing/_damage/*.py"),
        *ROOT.glob("argguard/testing/_values/*.py"),
    ]

    assert sources
    assert not [path for path in sources if "_pipeline.repair" in path.read_text()]
