"""Draws docs/accuracy.svg: right, refused and wrong on the real replies, for each parser."""

from collections import Counter
from xml.sax.saxutils import escape

from tests.benchmarks.accuracy import PARSERS
from tests.support.case_files import ROOT, outside_cases
from tests.support.scoring import verdict

COLOURS = {"right": "#2b7bba", "refused": "#c9ced4", "wrong": "#d1352b"}
SHOWN = ("argguard", "json_repair", "fast-json-repair", "repairjson", "`json.loads`")
WIDTH, BAR_START, BAR_WIDTH, ROW_HEIGHT, FIRST_ROW = 720, 130, 480, 32, 64


def text(x, y, words, attributes=""):
    return f'<text x="{x}" y="{y}" {attributes}>{escape(words)}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def legend():
    for place, (name, colour) in enumerate(COLOURS.items()):
        x = BAR_START + 90 * place
        yield box(x, 39, 12, 12, colour)
        yield text(x + 17, 50, name)


def bar(name, tally, y):
    yield text(BAR_START - 10, y + 16, name.strip("`"), 'text-anchor="end"')
    x = BAR_START
    for kind, colour in COLOURS.items():
        width = BAR_WIDTH * tally[kind] / tally.total()
        yield box(x, y, width, 22, colour)
        x += width
    yield text(BAR_START + BAR_WIDTH + 10, y + 16, f"{tally['wrong']} wrong")


def main():
    cases = outside_cases("real_sample")
    height = FIRST_ROW + ROW_HEIGHT * len(SHOWN)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="14">',
        box(0, 0, WIDTH, height, "white"),
        text(BAR_START, 24, f"{len(cases):,} real replies", 'font-weight="bold"'),
        *legend(),
    ]
    for row, name in enumerate(SHOWN):
        tally = Counter(verdict(case, PARSERS[name]) for case in cases)
        parts += bar(name, tally, FIRST_ROW + ROW_HEIGHT * row)
    (ROOT / "docs" / "accuracy.svg").write_text("\n".join([*parts, "</svg>\n"]), "utf-8")


if __name__ == "__main__":
    main()
