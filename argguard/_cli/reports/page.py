"""A report as one HTML page, with no script and nothing to fetch."""

import html
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path

from argguard._cli.inputs import SetupError
from argguard._cli.reports.layout import Card, Report, Row, Table, percent, visible

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_TONES = {
    **dict.fromkeys(("clean", "right", "returned"), "good"),
    **dict.fromkeys(("wrong", "unserialisable"), "bad"),
    "repaired": "mended",
    "refused": "stopped",
    "not_run": "idle",
    "crashed": "fatal",
    "timeout": "mended",
}
_FOLDED_AFTER = 40


def check_page_path(path: str | None) -> None:
    """Check that the page can be written before the work starts, since that may take long."""
    if path is not None and (Path(path).is_dir() or not Path(path).parent.is_dir()):
        raise SetupError(f"cannot write {path}: it must name a file in a folder that exists")


def write_page(report: Report, path: str) -> None:
    try:
        Path(path).write_text("\n".join(_page(report)), "utf-8")
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None


def _text(text: str) -> str:
    return html.escape(visible(text))


def _page(report: Report) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><head><meta charset="utf-8">'
    yield f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f'<title>{_text(report.title)}</title><link rel="icon" href="data:,">'
    yield f"<style>{files(__package__).joinpath('page.css').read_text('utf-8')}</style>"
    yield f"</head><body><main><h1>{_text(report.title)}</h1><p>{_text(report.summary)}</p>"
    whole = sum(report.totals.values())
    yield '<div class="totals">'
    for verdict, count in report.totals.items():
        yield f"<div>{_key(verdict)}<b>{_text(percent(count, whole))}</b>{count:,}</div>"
    yield f"</div>{_bar(Row((), report.totals, whole), report.totals)}"
    if report.notes:
        yield f"<ul>{''.join(f'<li>{_text(note)}</li>' for note in report.notes)}</ul>"
    for table in report.tables:
        if table.rows:
            yield from _table(table)
    for title, cards in report.cards.items():
        if cards:
            yield f"<h2>{_text(title)}</h2>"
            yield from map(_card, cards)
    yield "</main></body></html>\n"


def _key(verdict: str) -> str:
    return f'<span class="key"><i class="{_TONES[verdict]}"></i>{_text(verdict)}</span>'


def _bar(row: Row, verdicts: Iterable[str], scale: float = 1) -> str:
    shares = {v: row.counts[v] / row.whole for v in verdicts if row.counts.get(v)}
    names = {verdict: _text(f"{verdict} {percent(share)}") for verdict, share in shares.items()}
    parts = "".join(
        f'<i class="{_TONES[v]}" style="width:{100 * share / scale:.2f}%" title="{names[v]}"></i>'
        for v, share in shares.items()
    )
    return f'<div class="bar" role="img" aria-label="{", ".join(names.values())}">{parts}</div>'


def _table(table: Table) -> Iterator[str]:
    """The table as HTML, with its bars scaled so that the longest fills its column."""
    scale = max(
        sum(r.counts.get(v, 0) for v in table.verdicts) / (r.whole or 1) for r in table.rows
    )
    yield f"<h2>{_text(table.title)}<small>{_text(table.caption)}</small></h2>"
    yield from _grid(table, table.rows[:_FOLDED_AFTER], scale)
    if rest := table.rows[_FOLDED_AFTER:]:
        yield f"<details><summary>{len(rest)} more</summary>"
        yield from _grid(table, rest, scale)
        yield "</details>"


def _grid(table: Table, rows: Iterable[Row], scale: float) -> Iterator[str]:
    yield '<div class="table"><table><thead><tr>'
    yield from (f'<th class="label">{_text(label)}</th>' for label in table.labels)
    yield '<td class="chart"></td>'
    yield from (f"<th>{_key(verdict)}</th>" for verdict in table.verdicts)
    yield from (f"<th>{_text(name)}</th>" for name in table.extra)
    yield "</tr></thead><tbody>"
    for row in rows:
        yield "<tr>"
        yield from (f'<td class="label">{_text(label)}</td>' for label in row.labels)
        yield f'<td class="chart">{_bar(row, table.verdicts, scale)}</td>'
        for verdict in table.verdicts:
            count = row.counts.get(verdict, 0)
            share = f"<small>{_text(percent(count, row.whole))}</small>"
            yield f"<td>{count:,}{share}</td>" if count else "<td><small>–</small></td>"
        yield from (f"<td>{_text(cell)}</td>" for cell in row.extra)
        yield "</tr>"
    yield "</tbody></table></div>"


def _card(card: Card) -> str:
    lines = ""
    for name, text in card.lines:
        if isinstance(text, str):
            shown = _text(text)
        else:
            mark = f"<mark>{_text(text.marked)}</mark>" if text.marked else ""
            shown = _text(text.before) + mark + _text(text.after)
        lines += f"<dt>{_text(name)}</dt><dd>{shown}</dd>"
    return f"<article><h3>{_text(card.title)}</h3><dl>{lines}</dl></article>"
