"""Case files: the project's own in tests/cases, and other people's beside the checkout."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
OUTSIDE = ROOT.parent / "shared" / "outside"


def _rows(path):
    with path.open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    assert rows, f"{path} holds no cases"
    return rows


def own_cases(name):
    return _rows(ROOT / "tests" / "cases" / f"{name}.jsonl")


def outside_file(name):
    path = OUTSIDE / name
    if not path.exists() and not os.environ.get("CI"):
        pytest.skip(f"{path.name} is not beside the checkout")
    return path


def outside_cases(name):
    return _rows(outside_file(f"{name}.jsonl"))


def same(a, b):
    """Equality as JSON has it: 1 equals 1.0, and true is not 1."""
    match a, b:
        case dict(), dict():
            return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
        case list(), list():
            return len(a) == len(b) and all(same(x, y) for x, y in zip(a, b, strict=True))
    return a == b and (type(a) is bool) == (type(b) is bool)
