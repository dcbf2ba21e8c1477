import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import argguard
from argguard._pipeline import cache
from tests.support.case_files import ROOT
from tests.support.schemas import array, obj


class Stock(BaseModel):
    item_sku: str = Field(min_length=4)
    warehouse_id: int = Field(1, ge=1, le=100)


class Length(BaseModel):
    value: float = Field(ge=0, le=1e6)
    from_unit: Literal["cm", "m"]
    to_unit: Literal["cm", "m"]


def test_a_fenced_python_literal():
    raw = "```json\n{'item_sku': \"O'Neil-1\", 'warehouse_id': 2,}\n```"

    assert argguard.parse(raw, Stock) == Stock(item_sku="O'Neil-1", warehouse_id=2)


UNITS = '"from_unit": "cm", "to_unit": "m"'


@pytest.mark.parametrize(
    ("raw", "code", "path", "problem"),
    [
        (f'{{"value": true, {UNITS}}}', "invalid", "/value", "type"),
        (f'{{"value": "125", {UNITS}}}', "invalid", "/value", "type"),
        (f'{{"value": NaN, {UNITS}}}', "invalid", "/value", "not_finite"),
        (f'{{"value": 1e999, {UNITS}}}', "invalid", "/value", "not_finite"),
        (f'{{"value": -1, {UNITS}}}', "invalid", "/value", "minimum"),
        (f'{{"value": 1, {UNITS}, "x/y": 1}}', "invalid", "/x~1y", "unknown_key"),
        (f'{{"value": 1, "value": 2, {UNITS}}}', "ambiguous", "/value", "repeated_key"),
        ('{"value": 1, "from_unit": ["cm"], "to_unit": "m"}', "invalid", "/from_unit", "enum"),
        ('{"value": 1, "from_unit": "c', "truncated", "/from_unit", "open_string"),
    ],
)
def test_refusals_have_a_code_and_a_path(raw, code, path, problem):
    with pytest.raises(argguard.GuardError) as caught:
        argguard.parse(raw, Length)

    assert caught.value.code == code
    assert [(p.path, p.code) for p in caught.value.problems] == [(path, problem)]


def test_the_error_json():
    error = argguard.check({"item_sku": "A-12", "warehouse_id": 250, "sku": 1}, Stock).error

    assert json.loads(error.to_json()) == {
        "status": "ERROR",
        "code": "invalid",
        "stage": "validate",
        "retryable": True,
        "message": "2 problems in the arguments. Fix them and call again.",
        "problems": [
            {
                "path": "/sku",
                "code": "unknown_key",
                "message": 'unknown key; the keys are "item_sku", "warehouse_id"',
            },
            {
                "path": "/warehouse_id",
                "code": "maximum",
                "message": "must be at most 100, got 250",
            },
        ],
    }


@pytest.mark.parametrize("filler", ["k", "😀", "\x01", '"'])
def test_the_error_stays_under_2_kb(filler):
    data = {filler * 5000 + str(number): filler * 5000 for number in range(50)}
    error = argguard.check(data, {"additionalProperties": {"enum": [filler * 900]}}).error

    assert error.to_dict()["problems"]
    assert len(json.dumps(error.to_dict())) < 2000


def test_only_the_first_problems_are_drawn():
    error = argguard.check(["x"] * 100_000, list[int], limits=argguard.Limits(max_problems=3)).error

    assert [problem.path for problem in error.problems] == ["/0", "/1", "/2"]
    assert error.message.startswith("More than 3 problems")


@pytest.mark.parametrize("spell", [str, str.encode, json.loads, "```\n{}\n```".format])
def test_depth_limit_is_exact(spell):
    guard = argguard.Guard(None, limits=argguard.Limits(max_depth=3))

    assert guard.check(spell('{"a": [[1]]}')).ok
    assert guard.check(spell('{"a": [[[]]]}')).error.code == "limit"


def test_size_limit_counts_bytes():
    guard = argguard.Guard(None, limits=argguard.Limits(max_bytes=6))

    assert guard.parse('"éé"') == "éé"
    assert [guard.check(raw).error.code for raw in ('"ééé"', "'ééé'", ["é"] * 9)] == ["limit"] * 3


CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        ({"a": float("nan")}, "invalid"),
        ({"a": float("inf")}, "invalid"),
        ({"a": {1: 2}}, "invalid"),
        ({"a": {1}}, "invalid"),
        ({"a": "\ud83d"}, "syntax"),
        ({"a": "\frac"}, "ambiguous"),
        (CYCLE, "limit"),
        ([10**5000], "limit"),
    ],
    ids=range(8),
)
def test_decoded_data_gets_the_same_checks(data, code):
    assert argguard.check(data).error.code == code


def test_decoded_data_is_not_changed():
    data = {"a": "1", "z": 2}

    assert argguard.parse(data, obj(a="integer"), coerce=True, extra="ignore") == {"a": 1}
    assert data == {"a": "1", "z": 2}


def test_a_changed_schema_is_not_served_from_the_cache():
    schema = {"const": 1}
    guard = argguard.Guard(schema)
    assert argguard.check("1", schema).ok

    schema["const"] = True

    assert not argguard.check("1", schema).ok
    assert guard.check("1").ok


def test_a_second_schema_is_checked_too():
    guard = argguard.Guard(Stock, schema=obj("warehouse_id"))

    assert guard.check({"item_sku": "A-12"}).error.problems[0].path == "/warehouse_id"
    assert guard.check({"item_sku": "A-12", "warehouse_id": 3}).ok


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ({"type": "strnig"}, {}),
        ({"properties": 3}, {"extra": "closed"}),
        ({"pattern": "("}, {}),
        ({"$ref": "#/missing"}, {}),
        ({"const": object()}, {}),
        ("Stock", {}),
        (42, {}),
        (type("Plain", (), {}), {}),
        (None, {"repair": "maybe"}),
        (None, {"coerce": "yes"}),
        (None, {"limits": 5}),
        (None, {"coerse": True}),
    ],
)
def test_a_broken_target_or_option_is_the_programmers_fault(target, options):
    with pytest.raises((TypeError, ValueError)) as caught:
        argguard.check("{}", target, **options)

    assert not isinstance(caught.value, argguard.GuardError)


@pytest.mark.parametrize("target", [Stock, Stock.model_json_schema()])
def test_guards_and_results_can_be_pickled(target):
    guard = pickle.loads(pickle.dumps(argguard.Guard(target, coerce=True)))
    refusal = guard.check("{item_sku: 'A'}")

    assert guard.check("{item_sku: 'A-12', warehouse_id: '2'}").ok
    assert pickle.loads(pickle.dumps(refusal)).error.to_dict() == refusal.error.to_dict()


def test_a_guard_is_shared_between_threads():
    guard = argguard.Guard(array(obj(n={"type": "integer", "maximum": 99})), coerce=True)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(guard.check, (f"[{{n: '{n}'}}]" for n in range(200))))

    assert [result.value for result in results] == [[{"n": n}] for n in range(100)] + [None] * 100


def test_a_first_parse_loads_no_heavy_library():
    code = "import sys, argguard; argguard.parse('{a: 1}', True); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"pydantic", "jsonschema", "json_repair", "hypothesis", "click"} & set(loaded)


TYPED = """
from typing import Any, assert_type
from pydantic import BaseModel
import argguard

class Stock(BaseModel):
    sku: str

assert_type(argguard.parse("", Stock), Stock)
assert_type(argguard.parse("", list[Stock], coerce=True), list[Stock])
assert_type(argguard.parse("", {"type": "object"}), Any)
assert_type(argguard.check("", Stock).value, Stock | None)
assert_type(argguard.Guard(Stock).parse(""), Stock)
assert_type(argguard.repair(""), str)

def use(result: argguard.Result[Stock]) -> None:
    if IS_OK:
        assert_type(result.value, Stock)
        assert_type(result.repairs[0], argguard.Repair)
    else:
        assert_type(result.error.problems[0], argguard.Problem)

use(argguard.Guard(Stock).check(""))
if (result := argguard.check("", Stock)).error is None:
    assert_type(result.value, Stock)
"""


@pytest.mark.parametrize(
    ("checker", "is_ok"),
    [
        (["mypy"], "result.ok"),
        # pyright narrows a union only by a comparison.
        (["pyright", "--pythonpath", sys.executable], "result.ok is True"),
    ],
)
def test_the_value_has_the_targets_type(checker, is_ok, tmp_path):
    (file := tmp_path / "typed.py").write_text(TYPED.replace("IS_OK", is_ok))
    run = subprocess.run([sys.executable, "-m", *checker, file], cwd=ROOT, capture_output=True)

    assert run.returncode == 0, run.stdout.decode()


def test_the_cache_of_targets_is_bounded_in_bytes():
    for number in range(40):
        argguard.Guard({"enum": [f"/srv/{number}/{path:0100}" for path in range(1000)]})

    kept = [pipeline.target for pipeline in cache._pipelines.values()]
    assert 2**20 < sum(len(str(target)) for target in kept) < 2.2 * 2**20
