"""The pipeline against `json`, `ast` and jsonschema, and against itself."""

import json

from jsonschema import Draft202012Validator

import argguard
from argguard._pipeline.options import Options
from argguard._pipeline.repair import fast_path, read_value
from argguard._pipeline.schema.shape import ANY
from fuzz.oracles import NOTHING, python_literal, strict_json
from tests.pipeline import test_refusals, test_repairs
from tests.support.case_files import own_cases, same
from tests.support.schemas import NOTE

LIMITS = argguard.Limits(max_depth=200)
STRICT, SAFE = argguard.Guard(repair="off", limits=LIMITS), argguard.Guard(limits=LIMITS)
GUIDED = [argguard.Guard(NOTE), argguard.Guard(NOTE, coerce=True, finished=True, extra="ignore")]
STRICT_NOTE, PEER = argguard.Guard(NOTE, repair="off"), Draft202012Validator(NOTE)
SUSPECT = ("suspect_escape", "leaked_markup")


def seeds():
    rows = [*test_repairs.CASES.values(), *test_refusals.CASES.values()]
    texts = [row[0] for row in rows] + [case["raw"] for case in own_cases("field")]
    return [
        text.encode(errors="ignore") for text in texts if isinstance(text, str) and len(text) < 300
    ]


def check(data):
    text = data.decode(errors="ignore")
    strict, safe = STRICT.check(text), SAFE.check(text)
    if strict.error and strict.error.code == "limit":
        return
    expected = strict_json(text)
    assert strict.ok == (expected is not NOTHING)
    if strict.ok:
        check_valid_json(text, expected, safe)
    elif safe.ok:
        check_repair(text, safe)
    for guard in GUIDED:
        result = guard.check(data)
        assert PEER.is_valid(result.value) if result.ok else len(result.error.to_json()) < 2000
    check_fast_path(text)


def check_valid_json(text, expected, safe):
    assert same(safe.value, expected) if safe.ok else safe.error.problems[0].code in SUSPECT
    verdict = STRICT_NOTE.check(text)
    if verdict.ok != PEER.is_valid(expected):  # Only a long or rounded whole float may differ.
        assert verdict.error.code == "limit" or "exponent" in verdict.error.problems[0].message
    if isinstance(expected, dict | list):
        assert same(read_value(text.strip(), 0, ANY, Options(limits=LIMITS)).data, expected)
        for size in range(len(text.rstrip()))[-40:]:
            assert not SAFE.check(text[:size]).ok


def check_repair(text, safe):
    assert safe.repairs
    assert all(0 <= repair.offset <= len(text) for repair in safe.repairs)
    repaired = argguard.repair(text, limits=LIMITS)
    assert same(json.loads(repaired), safe.value)
    assert argguard.repair(repaired, limits=LIMITS) == repaired
    # Python reads some backslashes and line ends otherwise, and joins adjacent strings.
    kinds = {repair.kind for repair in safe.repairs}
    if "\\" not in text and "\r" not in text and not kinds & {"missing_comma", "inner_quote"}:
        literal = python_literal(text)
        assert literal is NOTHING or "prose" in kinds or same(literal, safe.value)


def check_fast_path(text):
    if text.startswith(("{", "[")) and (quick := fast_path.read(text, 0, len(text))):
        scanned = read_value(text, 0, ANY, Options(limits=LIMITS))
        assert same(quick.data, scanned.data)
        assert quick.repairs == scanned.repairs
