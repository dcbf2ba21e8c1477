"""Adding up the batches. Every table has a limit, so a log cannot make it grow."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from argguard._calls.declarations import Declarations
from argguard.testing._audit.tally import CallTraits, Tally
from argguard.testing._excerpts import Excerpt

Row = dict[str, Any]

_MOST_ROWS = 500
_MOST_UNREADABLE = 100
_OTHER = "(other)"
_VERDICTS = ("clean", "repaired", "refused")
_COUNTS = ("calls", *_VERDICTS, "rescued_by_coerce")


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditReport:
    """What `audit` found. Each `by_` table is a list of dicts, with the most refusals first."""

    lines: int
    calls: int
    clean: int
    repaired: int
    refused: int
    rescued_by_coerce: int
    without_call: int
    already_decoded: int
    unreadable: int
    unreadable_lines: list[Row]
    by_model: list[Row]
    by_tool: list[Row]
    by_model_and_tool: list[Row]
    by_field: list[Row]
    by_fault: list[Row]
    examples: list[Row]

    @property
    def accepted_rate(self) -> float:
        """The share of calls that were clean or repaired, and 0 where there were none."""
        return (self.clean + self.repaired) / (self.calls or 1)

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON data."""
        return {"accepted_rate": self.accepted_rate, **asdict(self)}


class _BoundedTable:
    """Names that a model made up have their own room, so that they crowd out no real ones."""

    def __init__(self, *columns: str, most: int = 0) -> None:
        self.counts: dict[tuple[str, ...], Counter[str]] = {}
        self._columns = columns
        self._room = {False: most or _MOST_ROWS, True: _MOST_ROWS}

    def add(
        self, key: tuple[str, ...], traits: CallTraits, count: int, is_made_up: bool = False
    ) -> None:
        if key not in self.counts:
            if self._room[is_made_up]:
                self._room[is_made_up] -= 1
            else:
                key = (_OTHER,) * len(key)
            self.counts.setdefault(key, Counter())
        counts = self.counts[key]
        counts["calls"] += count
        counts[traits.verdict] += count
        if traits.is_rescued:
            counts["rescued_by_coerce"] += count

    def calls_of(self, name: str) -> int:
        """The calls in the row of this name. For a name without a row of its own, all calls."""
        if name != _OTHER and (name,) in self.counts:
            return self.counts[name,]["calls"]
        return sum(counts["calls"] for counts in self.counts.values())

    def rows(self, whole: "int | _BoundedTable | None" = None) -> list[Row]:
        """Rates are of each row's own calls, of `whole` calls, or of its tool's in `whole`."""
        rows = []
        for key, counts in self.counts.items():
            if isinstance(whole, _BoundedTable):
                calls = whole.calls_of(key[0])
            else:
                calls = whole or counts["calls"]
            row: Row = dict(zip(self._columns, key, strict=True))
            row |= {name: counts[name] for name in _COUNTS}
            rows.append(row | {f"{name}_rate": counts[name] / calls for name in _VERDICTS})
        return sorted(rows, key=lambda row: (-row["refused"], -row["repaired"], -row["calls"]))


class Totals:
    def __init__(self, declarations: Declarations) -> None:
        self._declarations = declarations
        self._counts = Counter[str]()
        self._unreadable: list[Row] = []
        self._examples: dict[str, tuple[str, Excerpt]] = {}
        self._models = _BoundedTable("model")
        self._tools = _BoundedTable("tool", most=len(declarations))
        self._pairs = _BoundedTable("model", "tool")
        self._fields = _BoundedTable("tool", "field", "fault")
        self._faults = _BoundedTable("fault")

    def add(self, tally: Tally) -> None:
        self._counts.update(tally.counts, unreadable=len(tally.unreadable))
        self._unreadable += tally.unreadable[: _MOST_UNREADABLE - len(self._unreadable)]
        for traits, count in tally.traits_seen.items():
            self._add_calls(traits, count)
        for fault, example in tally.examples.items():
            if (fault,) in self._faults.counts:
                self._examples.setdefault(fault, example)

    def _add_calls(self, traits: CallTraits, count: int) -> None:
        self._counts["calls"] += count
        self._counts[traits.verdict] += count
        if traits.is_rescued:
            self._counts["rescued_by_coerce"] += count
        is_unknown = traits.tool not in self._declarations
        self._models.add((traits.model,), traits, count)
        self._tools.add((traits.tool,), traits, count, is_unknown)
        self._pairs.add((traits.model, traits.tool), traits, count, is_unknown)
        for fault in dict.fromkeys(reason.fault for reason in traits.reasons):
            self._faults.add((fault,), traits, count)
        for fault, field in traits.reasons:
            if field is not None:
                self._fields.add((traits.tool, field, fault), traits, count, fault == "unknown_key")

    def report(self) -> AuditReport:
        names = (*_COUNTS, "lines", "without_call", "already_decoded", "unreadable")
        return AuditReport(
            **{name: self._counts[name] for name in names},
            unreadable_lines=self._unreadable,
            by_model=self._models.rows(),
            by_tool=self._tools.rows(),
            by_model_and_tool=self._pairs.rows(),
            by_field=self._fields.rows(self._tools),
            by_fault=self._faults.rows(self._counts["calls"]),
            examples=[
                {"fault": fault, "source": source, **shown._asdict()}
                for fault, (source, shown) in self._examples.items()
            ],
        )
