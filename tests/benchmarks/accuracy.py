"""Right, refused and silently wrong: argguard beside other parsers on the same cases."""

import json
import random
from collections import Counter
from functools import partial

import fast_json_repair
import json_repair
import jsonschema
import pydantic_core
import repairjson

import argguard
from argguard._pipeline.cache import pipeline_for
from argguard.testing._damage.samples import FAULTS, damaged
from argguard.testing._fuzz.parsers import VERDICTS, score
from argguard.testing._values.choices import retrying, seeded
from argguard.testing._values.generator import Generator
from tests.support.case_files import OUTSIDE, outside_cases, own_cases
from tests.support.corpus import WRITE_FILE, installed_files, pasted, quoted_lines, shuffled
from tests.support.invented_markup import check_invented_markup
from tests.support.measure import print_table
from tests.support.scoring import (
    REFUSED,
    calls_are_right,
    runs_another_call,
    verdict,
    with_argguard,
)
from tests.support.targets import FOR_DAMAGE

OWN_FILES = ("field", "more_field", "slips", "dialects", "more_dialects", "drift", "framing")
OUTSIDE_FILES = ("real_slips", "real_calls", "server_calls")


def then_jsonschema(load):
    """A peer at its safest: its value must pass jsonschema, and any exception is a refusal."""

    def parse(case):
        try:
            value = load(case["raw"])
            jsonschema.Draft202012Validator(case["schema"] or {}).validate(value)
        except Exception:
            return REFUSED
        found_nothing = value == "" and '""' not in case["raw"]
        return REFUSED if found_nothing else value

    return parse


PARSERS = {
    "argguard": with_argguard,
    'with `suspect="restore"`': lambda case: with_argguard(case, suspect="restore"),
    "json_repair": then_jsonschema(json_repair.loads),
    "repairjson": then_jsonschema(lambda raw: json.loads(repairjson.repair(raw))),
    "fast-json-repair": then_jsonschema(fast_json_repair.loads),
    "`json.loads`": then_jsonschema(json.loads),
    "pydantic's parser": then_jsonschema(pydantic_core.from_json),
}


def case_sets():
    lines = (pasted(line, last=number % 2) for number, line in enumerate(quoted_lines()))
    sets = {
        "field reports": own_cases("field") + own_cases("more_field"),
        "pasted source lines": [
            {"raw": raw, "schema": WRITE_FILE, "expect": "recover", "value": value}
            for raw, value in lines
        ],
    }
    if OUTSIDE.exists():
        sets = {"real replies, at random": outside_cases("real_sample")} | sets
        sets["hard real replies"] = outside_cases("real_replies")
        sets["real arguments"] = outside_cases("real_arguments")
    return sets


def print_false_refusals():
    """Valid JSON that is meant as it stands, which no check of suspect strings should refuse."""
    guard, rows = argguard.Guard(WRITE_FILE), []
    sets = installed_files()
    sets["all, with their lines shuffled"] = [
        shuffled(text) for texts in sets.values() for text in texts
    ]
    for kind, texts in sets.items():
        raws = (json.dumps({"path": "a", "content": text}) for text in texts)
        refused = sum(not guard.check(raw).ok for raw in raws)
        rows.append([kind, len(texts), refused, f"{refused / len(texts):.2%}"])
    print_table("Real files as valid JSON", ["", "files", "refused", "rate"], rows)


def case_verdict(case):
    if "schema" in case:
        return verdict(case, with_argguard)
    if calls_are_right(case):
        return "right"
    return "wrong" if runs_another_call(case) else "refused"


def print_case_files():
    """Values and calls written as text. A call that gets no error counts as refused."""
    files = {name: own_cases(name) for name in OWN_FILES}
    if OUTSIDE.exists():
        files |= {name: outside_cases(name) for name in OUTSIDE_FILES}
    rows = []
    for name, cases in files.items():
        tally = Counter(case_verdict(case) for case in cases if "raw" in case)
        counts = [tally[column] for column in ("right", "refused", "wrong")]
        rows.append([name, tally.total(), *counts, f"{tally['right'] / tally.total():.1%}"])
    header = ["", "cases", "right", "refused though recoverable", "wrong", "share right"]
    print_table("Case files", header, rows)


def print_invented_markup(size=10_000):
    """Each round has a call that quotes another one, a draft of a call, and one of a value."""
    failed, source = 0, random.Random(0)
    for _ in range(size):
        try:
            check_invented_markup(source)
        except AssertionError:
            failed += 1
    print_table("Invented markup", ["rounds", "with a wrong verdict"], [[f"{size:,}", failed]])


def print_damaged(size=100_000):
    rows, failures, totals = [], [], Counter()
    for name, target in FOR_DAMAGE.items():
        pipeline, choose, counts = pipeline_for(target, {}), seeded(name), Counter()
        make = partial(damaged, Generator(pipeline), FAULTS)
        for _ in range(size // len(FOR_DAMAGE)):
            sample = retrying(choose, make, 500)
            trial = score(pipeline, None, sample.raw, sample.value)
            counts[trial.verdict] += 1
            counts["missed"] += sample.recoverable and trial.verdict == "refused"
            failures += [(name, trial)] if trial.cause else []
        totals += counts
        rows.append([name, *(f"{counts[column]:,}" for column in (*VERDICTS, "missed"))])
    rows.append(["all", *(f"{totals[column]:,}" for column in (*VERDICTS, "missed"))])
    print_table(f"{size:,} damaged samples", ["target", *VERDICTS, "recoverable yet refused"], rows)
    for name, trial in sorted(failures, key=lambda failure: len(failure[1].input))[:20]:
        print(f"{trial.verdict} for {name}: {trial.input!r} gave {trial.detail!r}")


def main():
    sets = case_sets()
    rows = []
    for name, parser in PARSERS.items():
        tallies = [Counter(verdict(case, parser) for case in cases) for cases in sets.values()]
        rows.append([name, *(f"{t['right']} / {t['refused']} / {t['wrong']}" for t in tallies)])
    header = ["", *(f"{name} ({len(cases)})" for name, cases in sets.items())]
    print_table("Right / refused though recoverable / wrong", header, rows)
    print_case_files()
    print_invented_markup()
    print_damaged()
    print_false_refusals()


if __name__ == "__main__":
    main()
