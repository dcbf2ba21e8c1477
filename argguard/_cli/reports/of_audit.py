"""Laying out an audit."""

from collections.abc import Iterator, Sequence
from typing import Any

from argguard._cli.reports.layout import Card, Report, Row, Table, counted, percent
from argguard.testing._audit.report import AuditReport
from argguard.testing._excerpts import Excerpt

_VERDICTS = ("clean", "repaired", "refused")
_NAMED_LINES = 20


def audit_report(found: AuditReport) -> Report:
    tables = [
        _table("By model", found.by_model, ["model"]),
        _table("By tool", found.by_tool, ["tool"]),
        _table("By fault", found.by_fault, ["fault"], _VERDICTS[1:], "as shares of all calls"),
        _table(
            "By field",
            found.by_field,
            ["tool", "field", "fault"],
            _VERDICTS[2:],
            "as shares of the tool's calls",
        ),
    ]
    if len(found.by_model) > 1 and len(found.by_tool) > 1:
        tables.append(_table("By model and tool", found.by_model_and_tool, ["model", "tool"]))
    summary = f"{counted(found.calls, 'call')} in {counted(found.lines, 'line')}"
    return Report(
        "argguard audit",
        f"{summary}: {percent(found.accepted_rate)} accepted",
        {verdict: getattr(found, verdict) for verdict in _VERDICTS},
        list(_notes(found)),
        tables,
        {"Examples": [_card(example) for example in found.examples]},
    )


def _table(
    title: str,
    rows: list[dict[str, Any]],
    labels: list[str],
    verdicts: Sequence[str] = _VERDICTS,
    caption: str = "",
) -> Table:
    def laid_out(row: dict[str, Any]) -> Row:
        whole = round(row["calls"] / sum(row[f"{verdict}_rate"] for verdict in _VERDICTS))
        rescued = f"{row['rescued_by_coerce']:,}"
        return Row([row[label] for label in labels], row, whole, [rescued])

    return Table(title, labels, verdicts, list(map(laid_out, rows)), ["coerce rescues"], caption)


def _notes(found: AuditReport) -> Iterator[str]:
    if found.rescued_by_coerce:
        yield f"coerce would rescue {found.rescued_by_coerce:,} of the {found.refused:,} refused."
    if found.without_call:
        yield f"{counted(found.without_call, 'reply', 'replies')} held no call."
    if found.already_decoded:
        calls = counted(found.already_decoded, "call")
        yield f"The log holds {calls} as parsed arguments, which show no faults of syntax."
    if found.unreadable:
        named = found.unreadable_lines[:_NAMED_LINES]
        first = f", of which the first {len(named)}" if found.unreadable > len(named) else ""
        yield f"{counted(found.unreadable, 'unreadable line')}{first}:"
        yield from (f"  {line['log']}:{line['line']}: {line['reason']}" for line in named)


def _card(example: dict[str, Any]) -> Card:
    shown = Excerpt(*(example[name] for name in Excerpt._fields))
    title = f"{example['fault']} at {example['source']}"
    return Card(title, [("written", shown), ("result", shown.outcome)])
