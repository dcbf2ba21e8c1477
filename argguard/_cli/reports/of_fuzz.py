"""Laying out a fuzz run, from the same data that `--json` prints."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from argguard._cli.reports.layout import Card, Report, Row, Table, counted
from argguard._pipeline.errors.wording import clip
from argguard.testing._excerpts import Excerpt
from argguard.testing._fuzz import parsers, tools

Json = dict[str, Any]


def fuzz_report(
    run: Json, findings: Sequence[Json], examples: Mapping[str, Excerpt], *, show_values: bool
) -> Report:
    samples = counted(sum(run["totals"].values()), "sample")
    found = counted(len(run["findings"]), "finding")
    return Report(
        "argguard fuzz",
        f"{run['parser']} on {samples} with seed {run['seed']}: {found}",
        run["totals"],
        list(_notes(run, len(findings))),
        [
            _table("Tools called", "tool", tools.VERDICTS, run["executed"]),
            _table("Parsing, by fault", "fault", parsers.VERDICTS, run["by_fault"]),
        ],
        {
            "Findings": [_card(finding, show_values) for finding in findings],
            "What argguard makes of each fault": [
                Card(fault, [("written", shown), ("result", shown.outcome)])
                for fault, shown in examples.items()
            ],
        },
    )


def smallest_of_each_cause(findings: Sequence[Json]) -> list[Json]:
    """One finding for each cause, since one weakness of a parser shows under many faults."""
    smallest: dict[tuple[str | None, str], Json] = {}
    for finding in sorted(findings, key=lambda finding: len(finding["input"])):
        tool = None if finding["fault"] else finding["tool"]
        smallest.setdefault((tool, finding["cause"]), finding)
    return sorted(smallest.values(), key=lambda f: f["cause"] != parsers.PASSES_VALIDATION)


def _table(title: str, label: str, verdicts: Sequence[str], scores: Json) -> Table:
    rows = [Row([name], counts, Counter(counts).total()) for name, counts in scores.items()]
    return Table(title, [label], verdicts, rows)


def _notes(run: Json, shown: int) -> Iterator[str]:
    if wrong := run["totals"]["wrong"]:
        yield f"{run['wrong_yet_valid']:,} of the {wrong:,} wrong values would pass validation."
    if shown < len(run["findings"]):
        yield "The smallest finding of each cause is below; --json and --html list them all."
    yield from (f"{name} was not run: {why}" for name, why in run["not_executed"].items())


def _card(finding: Json, show_values: bool) -> Card:
    where = ", ".join(filter(None, (finding["tool"], finding["fault"])))
    lines = []
    if show_values:
        lines.append(("input", clip(finding["input"], 2000)))
        if finding["fault"]:
            intended = json.dumps(finding["intended"], ensure_ascii=False)
            lines.append(("intended", clip(intended, 2000)))
        lines.append(("got", finding["got"]))
    return Card(f"{where}: {finding['cause']}", [*lines, ("reproduce", finding["reproduce"])])
