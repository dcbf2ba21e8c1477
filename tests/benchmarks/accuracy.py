"""Right, refused and silently wrong: argguard beside other parsers on the same cases."""

import json
from collections import Counter

import fast_json_repair
import json_repair
import jsonschema
import pydantic_core
import repairjson

import argguard
from tests.support.case_files import OUTSIDE, outside_cases, own_cases
from tests.support.corpus import WRITE_FILE, installed_files, pasted, quoted_lines, shuffled
from tests.support.measure import print_table
from tests.support.scoring import REFUSED, verdict, with_argguard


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


def main():
    sets = case_sets()
    rows = []
    for name, parser in PARSERS.items():
        tallies = [Counter(verdict(case, parser) for case in cases) for cases in sets.values()]
        rows.append([name, *(f"{t['right']} / {t['refused']} / {t['wrong']}" for t in tallies)])
    header = ["", *(f"{name} ({len(cases)})" for name, cases in sets.items())]
    print_table("Right / refused though recoverable / wrong", header, rows)
    print_false_refusals()


if __name__ == "__main__":
    main()
