"""A report as lines of text."""

from collections.abc import Iterator

import click

from argguard._cli.reports.layout import Card, Report, Table, percent, visible
from argguard._pipeline.errors.wording import clip

_MOST_ROWS = 60  # It leaves room for every fault that `fuzz` makes.


def print_report(report: Report) -> None:
    click.echo("\n".join(visible(line).rstrip() for line in _lines(report)))


def _lines(report: Report) -> Iterator[str]:
    whole = sum(report.totals.values())
    yield report.summary
    yield ", ".join(f"{n:,} {name} ({percent(n, whole)})" for name, n in report.totals.items())
    yield from report.notes
    for table in report.tables:
        if table.rows:
            yield ""
            yield from _table(table)
    for cards in report.cards.values():
        for card in cards:
            yield ""
            yield from _card(card)


def _table(table: Table) -> Iterator[str]:
    lines = [[*table.labels, *table.verdicts, *table.extra]]
    for row in table.rows[:_MOST_ROWS]:
        counts = (row.counts.get(verdict, 0) for verdict in table.verdicts)
        cells = (f"{n:,} {percent(n, row.whole):>6}" if n else "-" for n in counts)
        lines.append([*(clip(visible(label), 50) for label in row.labels), *cells, *row.extra])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(
            cell.ljust(width) if column < len(table.labels) else cell.rjust(width + 1)
            for column, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
    if len(table.rows) > _MOST_ROWS:
        yield f"and {len(table.rows) - _MOST_ROWS} more rows: see --json or --html"


def _card(card: Card) -> Iterator[str]:
    yield card.title
    for name, text in card.lines:
        label = f"  {name + ':':<11}"
        if isinstance(text, str):
            yield label + text
            continue
        yield label + text.before + text.marked + text.after
        if text.marked:
            yield " " * len(label + visible(text.before)) + "^" * len(visible(text.marked))
