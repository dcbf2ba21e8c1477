"""Damage costs only where it is: what is sound never reaches the scanner's Python code."""

import json

import pytest

import argguard
from argguard._pipeline.repair import backslashes, scanner, value

RECORDS = [{"id": n, "name": f"n{n}", "open": True} for n in range(50)]
MEMBERS = {f"key{n}": n for n in range(50)}


@pytest.fixture
def calls_of(monkeypatch):
    def watch(module, name):
        calls, function = [], getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: calls.append(1) or function(*given))
        return calls

    return watch


WHOLE_VALUES = {
    "fence": (f"```json\n{json.dumps(RECORDS)}\n```", RECORDS),
    "Python literal": (repr(RECORDS), RECORDS),
    "both kinds of quotes": (repr(["it's", "a"]), ["it's", "a"]),
    "trailing comma": ('{"a": [1, 2,],}', {"a": [1, 2]}),
    "bare keys": ('{a: 1, b: "c: d"}', {"a": 1, "b": "c: d"}),
}


@pytest.mark.parametrize(("raw", "meant"), WHOLE_VALUES.values(), ids=list(WHOLE_VALUES))
def test_the_fast_path_reads_a_value_in_one_spelling(raw, meant, calls_of):
    scans = calls_of(value, "scan_value")

    assert (argguard.parse(raw), scans) == (meant, [])


@pytest.mark.parametrize("meant", [RECORDS, MEMBERS], ids=["items", "members"])
def test_the_scanner_skips_sound_parts(meant, calls_of):
    values = calls_of(scanner, "scan_value")

    assert argguard.parse(json.dumps(meant).replace(",", " /* one */,", 1)) == meant
    assert 0 < len(values) < 4


def test_a_sound_string_after_a_broken_key_is_matched_whole(calls_of):
    read = calls_of(scanner, "read_string")

    assert (argguard.parse('{"a" = "b"}'), read) == ({"a": "b"}, [])


def test_valid_escapes_beside_a_raw_tab_are_not_decided_one_by_one(calls_of):
    decided = calls_of(backslashes, "_one_reading")

    assert (argguard.parse('["a\tb \\"c\\""]'), decided) == (['a\tb "c"'], [])
