"""Each of these would run for hours, or crash, if its work were not bounded."""

import gc
import json
import subprocess
import sys
import weakref

import pytest

import argguard
from argguard._pipeline import cache
from tests.support.hostile import HOSTILE, LISTS, SAME_HASH, TOOLS


@pytest.mark.parametrize("case", HOSTILE.values(), ids=list(HOSTILE))
def test_verdict(case):
    size = case.sizes[1] if case.unit in ("levels", "characters") else 300
    error = argguard.check(case.text(size), case.target, **case.options).error

    assert (error and error.code) == case.code


@pytest.mark.parametrize("run", [" " * 400_000, "</think>" * 20_000], ids=["blanks", "closers"])
def test_read_calls_does_not_search_a_long_run_again(run):
    assert argguard.read_calls(f"Hello{run}{'.' * 400_000}", TOOLS) == []


def test_a_refusal_under_a_recursive_all_of_has_its_whole_path():
    case = HOSTILE["refusal under a recursive allOf"]
    error = argguard.check(case.text(90), case.target).error

    assert [(p.path, p.code) for p in error.problems] == [("/a" * 90, "type")]


@pytest.mark.parametrize("size", [3, 300])
def test_a_repeat_is_found_in_an_array_of_any_length(size):
    items = [{"a": n, "b": [True]} for n in range(size)]

    assert argguard.check([*items, {"a": 1, "b": [1]}], {"uniqueItems": True}).ok
    error = argguard.check([*items, {"b": [True], "a": 1.0}], {"uniqueItems": True}).error
    assert [p.code for p in error.problems] == ["uniqueItems"]


def test_unique_items_evaluates_no_item():
    assert not argguard.check(list(range(100)), {"uniqueItems": True, "unevaluatedItems": False}).ok


def test_a_large_set_is_refused_only_for_its_hashes():
    assert len(argguard.parse([SAME_HASH + n for n in range(1000)], set[int])) == 1000


SMALL_STACK = """
import json, sys, threading, argguard
def check():
    error = argguard.check("[" * 99 + "1" + "]" * 99, json.loads(sys.argv[1])).error
    print(error.problems[0].path.count("/"))
threading.stack_size(256 * 1024)
threading.Thread(target=check).start()
"""


@pytest.mark.parametrize("schema", [LISTS, {"anyOf": [{"type": "null"}, {"allOf": [LISTS]}]}])
def test_a_deep_refusal_fits_a_small_stack(schema):
    command = [sys.executable, "-c", SMALL_STACK, json.dumps(schema)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert (result.returncode, result.stdout) == (0, "99\n")


def test_a_full_cache_evicts_one_old_entry(monkeypatch):
    monkeypatch.setattr(cache, "_MOST_PIPELINES", 10)
    monkeypatch.setattr(cache, "_schema_bytes", {})
    monkeypatch.setattr(cache, "_pipelines", {})
    made = [cache.pipeline_for({"const": n}, {}) for n in range(11)]
    kept = list(cache._pipelines.values())

    assert len(kept) == 10
    assert kept[-6:] == made[-6:]


def test_a_schema_that_left_the_cache_leaves_the_memory(monkeypatch):
    def shape_after_use(number):
        schema = {"type": "object", "properties": {"a": {"enum": ["x", str(number) * 5000]}}}
        call = '<tool_call>{"name": "f", "arguments": {"a": "X"}}</tool_call>'
        argguard.read_calls(call, [{"name": "f", "parameters": schema}], coerce=True)
        return weakref.ref([*cache._pipelines.values()][-1].shape)

    monkeypatch.setattr(cache, "_MOST_SCHEMA_BYTES", 30_000)
    gc.disable()
    try:
        shapes = list(map(shape_after_use, range(10, 40)))
    finally:
        gc.enable()

    assert 0 < sum(shape() is not None for shape in shapes) < 10


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"$schema": "http://json-schema.org/draft-04/schema#", "pattern": r"^\[a]$"}, "[a]", "a"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "pattern": r"^\[a]$"}, "[a]", "a"),
        (
            {"properties": {"a": {"$ref": "#/x"}}, "x": {"pattern": "^(?!a)"}},
            {"a": "b"},
            {"a": "a"},
        ),
    ],
)
def test_a_pattern_compiles_wherever_it_stands(schema, good, bad):
    assert argguard.check(json.dumps(good), schema).ok
    assert [p.code for p in argguard.check(json.dumps(bad), schema).error.problems] == ["pattern"]
