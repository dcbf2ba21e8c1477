"""The fuzz kit: `python -m tests.benchmarks.fuzz_kit [valid] [audit]`."""

import gc
import json
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis.errors import HypothesisException
from hypothesis_jsonschema import from_schema
from hypothesis_jsonschema._canonicalise import HypothesisRefResolutionError
from pydantic import ValidationError

import argguard
from argguard.testing import valid
from tests.support.case_files import ROOT
from tests.support.measure import print_table
from tests.support.targets import HARD

HUNDRED = settings(
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
# A child's peak memory starts from its parent's, so a small process stands between.
PEAK_OF_COMMAND = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss, used.ru_utime + used.ru_stime, file=sys.stderr)
"""


def drawn(make_strategy, model):
    """The faster of two runs, or None where the strategy fails."""
    first = drawn_once(make_strategy, model)
    return first and min(first, drawn_once(make_strategy, model), key=lambda run: run[2])


def drawn_once(make_strategy, model):
    """How many values pydantic accepts, of how many, and the CPU seconds that they took."""
    values = []
    gc.collect()
    started = time.process_time()
    try:
        HUNDRED(given(make_strategy())(lambda value: values.append(value)))()
    except (HypothesisException, HypothesisRefResolutionError):
        return None
    seconds = time.process_time() - started
    return sum(is_accepted(model, value) for value in values), len(values), seconds


def is_accepted(model, value):
    try:
        model.model_validate_json(json.dumps(value))
    except ValidationError:
        return False
    return True


def bench_valid():
    warnings.simplefilter("ignore")
    for warm_up in (partial(valid, str), partial(from_schema, {"type": "string"})):
        drawn(warm_up, HARD["date"])
    rows = []
    for name, model in HARD.items():
        accepted, count, seconds = drawn(partial(valid, model), model)
        row = [name, f"{accepted}/{count}", f"{seconds:.2f}"]
        for schema in (model.model_json_schema(), argguard.Guard(model).schema):
            if peer := drawn(partial(from_schema, schema), model):
                ratio = (peer[2] / peer[1]) / (seconds / count)
                row += [f"{peer[0]}/{peer[1]}", f"{peer[2]:.2f}", f"{ratio:.1f}x"]
            else:
                row += ["fails", "-", "-"]
        rows.append(row)
    header = ["target", "valid: accepted", "CPU s"]
    for peer in ("from_schema", "from_schema, closed"):
        header += [f"{peer}: accepted", "CPU s", "slower by"]
    print_table("100 examples beside hypothesis-jsonschema", header, rows)


def write_log(path, size):
    """The sample log over and over. Every tenth line has a model, tool or key of its own."""
    sample = (ROOT / "docs" / "examples" / "calls.jsonl").read_text("utf-8").splitlines()
    with path.open("w", encoding="utf-8") as log:
        for number in range(size):
            if number % 10:
                line = sample[number // 10 % len(sample)]
            else:
                tool = "stock" if number % 20 else f"tool_{number}"
                arguments = json.dumps({"sku": "A-1", f"key_{number}": 1})
                line = json.dumps({"model": f"m{number}", "tool": tool, "arguments": arguments})
            print(line, file=log)


def bench_audit():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for size in (100_000, 1_000_000):
            write_log(log := Path(folder, "log.jsonl"), size)
            for jobs in (1, 2):
                audit = [sys.executable, "-m", "argguard", "audit", log, "--json", f"-j{jobs}"]
                audit += ["--tools", "docs.examples.warehouse:box"]
                started = time.perf_counter()
                run = subprocess.run(
                    [sys.executable, "-c", PEAK_OF_COMMAND, *audit],
                    cwd=ROOT,
                    capture_output=True,
                    check=True,
                )
                seconds = time.perf_counter() - started
                report = json.loads(run.stdout)
                assert (report["lines"], report["unreadable"]) == (size, 0)
                peak, cpu = map(float, run.stderr.split()[-2:])
                peak /= 1024**2 if sys.platform == "darwin" else 1024
                row = [f"{size:,}", f"{report['refused'] / report['calls']:.0%}", jobs]
                rows.append([*row, f"{peak:.1f}", f"{size / seconds:,.0f}", f"{cpu / seconds:.2f}"])
    header = ["lines", "refused", "jobs", "peak MiB of a process", "lines a second", "cores used"]
    print_table("argguard audit", header, rows)


PARTS = {"valid": bench_valid, "audit": bench_audit}


def main():
    names = sys.argv[1:] or PARTS
    if not set(names) <= PARTS.keys():
        sys.exit(__doc__)
    for name in names:
        PARTS[name]()


if __name__ == "__main__":
    main()
