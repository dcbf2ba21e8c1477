"""One run of `argguard fuzz`: its campaigns, and their results as JSON data."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

from argguard._pipeline.pipeline import Pipeline
from argguard._tools.toolbox import Toolbox
from argguard.testing._damage.samples import FAULTS
from argguard.testing._excerpts import Excerpt, excerpt
from argguard.testing._fuzz import parsers, tools
from argguard.testing._fuzz.campaign import Campaign, Finding, Trial

_MOST_TIMEOUTS = 3  # Each takes seconds, and may leave a thread running.


class _Input(NamedTuple):
    raw: str
    pipeline: Pipeline


class Session:
    """One run of `argguard fuzz`. Each target is named after its tool, or None if it has none."""

    def __init__(self, seed: int, examples: int) -> None:
        self.seed = seed
        self.not_executed: dict[str, str] = {}
        self._examples = examples
        self._targets: dict[str | None, Pipeline] = {}
        self._parsing: dict[str | None, dict[str, Campaign[Any]]] = {}
        self._calling: dict[str, Campaign[Any]] = {}
        self._shortest: dict[str, _Input] = {}  # By fault.
        self._wrong_yet_valid = 0

    def add_parsing(
        self,
        targets: Mapping[str | None, Pipeline],
        parser: parsers.Parser | None,
        rows: Sequence[str],
    ) -> None:
        for name, pipeline in targets.items():
            if not parsers.campaigns(pipeline, parser, ["none"], self.seed):
                raise ValueError(f"found no value that {name or 'the target'} accepts")
            if campaigns := parsers.campaigns(pipeline, parser, rows, (self.seed, name)):
                self._targets[name], self._parsing[name] = pipeline, campaigns
        if not self._parsing:
            raise ValueError("the target's values have no place for these faults")

    def add_calls(self, box: Toolbox, name: str, context: Any) -> None:
        self._calling[name] = tools.campaign(box, name, context, (self.seed, name))

    @property
    def size(self) -> int:
        return (len(self._parsing) + len(self._calling)) * self._examples

    def steps(self) -> Iterator[None]:
        """Run it all, pausing after each example."""
        for name, campaigns in self._parsing.items():
            for step, row in enumerate(islice(cycle(campaigns), self._examples)):
                if trial := campaigns[row].run(step // len(campaigns)):
                    self._note(trial, row, self._targets[name])
                yield
        for tool, campaign in self._calling.items():
            reason = "no valid arguments were found"
            for number in range(self._examples):
                if campaign.counts["timeout"] < _MOST_TIMEOUTS and (trial := campaign.run(number)):
                    reason = trial.detail
                yield
            if campaign.counts["not_run"] == campaign.counts.total():
                self.not_executed[tool] = reason

    def _note(self, trial: Trial, row: str, pipeline: Pipeline) -> None:
        if trial.cause == parsers.PASSES_VALIDATION:
            self._wrong_yet_valid += 1
        if row not in self._shortest or len(trial.input) < len(self._shortest[row].raw):
            self._shortest[row] = _Input(trial.input, pipeline)

    def results(self) -> dict[str, Any]:
        """Shrinks each failure, which runs the parser or the tool again."""
        by_fault: dict[str, Counter[str]] = defaultdict(Counter)
        findings = []
        for name, campaigns in self._parsing.items():
            for row, campaign in campaigns.items():
                by_fault[row] += campaign.counts
                findings += [_as_json(finding, name, row) for finding in campaign.findings()]
        for tool, campaign in self._calling.items():
            found = campaign.findings(can_shrink=lambda trial: trial.verdict != "timeout")
            findings += [_as_json(finding, tool, None) for finding in found]
        return {
            "seed": self.seed,
            "totals": _scores(sum(by_fault.values(), Counter[str]()), parsers.VERDICTS),
            "wrong_yet_valid": self._wrong_yet_valid,
            "by_fault": {
                row: _scores(by_fault[row], parsers.VERDICTS)
                for row in parsers.ROWS
                if by_fault[row]
            },
            "executed": {
                name: _scores(campaign.counts, tools.VERDICTS)
                for name, campaign in self._calling.items()
                if name not in self.not_executed
            },
            "not_executed": self.not_executed,
            "findings": findings,
        }

    def excerpts(self) -> dict[str, Excerpt]:
        """The shortest sample of each fault, as argguard reads it."""
        shown = {}
        for fault in filter(self._shortest.__contains__, FAULTS):
            raw, pipeline = self._shortest[fault]
            reading = pipeline.read(raw)
            shown[fault] = excerpt(raw, fault, reading.data, reading.repairs, reading.error)
        return shown


def _scores(counts: Counter[str], verdicts: Sequence[str]) -> dict[str, int]:
    return {verdict: counts[verdict] for verdict in verdicts}


def _as_json(finding: Finding, tool: str | None, fault: str | None) -> dict[str, Any]:
    trial = finding.trial
    return {
        "tool": tool,
        "fault": fault,
        "verdict": trial.verdict,
        "cause": trial.cause,
        "input": trial.input,
        "intended": trial.intended,
        "got": trial.detail,
        "examples": finding.examples,
    }
