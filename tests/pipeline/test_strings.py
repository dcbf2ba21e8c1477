"""Backslashes, quotes and leaked markup in strings, and the `suspect` option."""

import json

import pytest

import argguard
from tests.support.schemas import NOTE


def titled(body):
    return '{"title": "' + body + '"}'


def as_meant(written):
    """The examples mark a meant line break as ⏎, and a backslash written twice as ‖."""
    raw = written.replace("⏎", r"\n").replace("‖", "\\\\")
    return titled(raw), written.replace("⏎", "\n").replace("‖", "\\")


LATEX = [
    r"Let \(x\) be 2.⏎Done.",
    r"\[⏎x = 2⏎\]",
    r"Part A:⏎Let \(x\) be 2,⏎so \(y\) is 3.",
    r"It costs $\$5$.⏎so pay",
    r"$\underline{2}$ and $\sqrt{2}$",
    r"So \(a \neq b\).⏎Next, \(\pi\).",
    r"$a \ne b$ and $\nu \cdot 2$⏎",
    r"2 \times 3 \cdot \frac{1}{2}⏎x",
    r"‖frac{1}{2} \cdot ‖(x‖) ‖‖ 5‖%",
    r"\sqrt{2} \unknowncommand{3}⏎",
    r"\[⏎\text{a} \to \beta⏎\]",
]


@pytest.mark.parametrize("written", LATEX)
def test_each_escape_of_latex_is_decided_alone(written):
    raw, meant = as_meant(written)

    assert argguard.parse(raw, NOTE) == {"title": meant}


UNCLEAR = {
    "umlaut or quote": r"Schr\"odinger \cite{a}",
    "short command outside maths": r"\sqrt{2} is\nu",
    "variable on its own line": r"\[\nu = \sqrt{3}\n\]",
    "row of a matrix": r"\begin{pmatrix}1\\(2)\end{pmatrix}",
    "end of a line": r"$\sqrt{2} \\ 3$",
    "end of a line with a length": r"$\sqrt{2} \\[2pt] 3$",
    "unknown command with an argument": r"\sqrt{2} + \nrm{x}",
    "unknown command in maths": r"$\sqrt{2} \nplus 3$",
    "unknown command or tab": r"\sqrt{2} \tpose",
    "line of code": r"y = \sqrt{2}\nmid = 3",
    "regular expression": r"match \(\d+\)\n here",
    "sed": r"sed 's/\(a\)\n/b/' file",
    "folder named as a command": r"copy src\log\new.txt out",
    "escape of pasted code": "import sys\nsys.stdout.write('a\\n')\n",
    "the same in double quotes": 'x = 1\nprint(\\"a\\tb\\")',
    "path beside maths": r"so $\sqrt{3}$ is in C:\Program Files\new",
    "relative path beside maths": r"so $\sqrt{3}$ is in work\plots\new",
    "drive beside maths": r"so $\sqrt{3}$ is in C:\new",
    "path, then a line": r"C:\Users\nDone",
}


@pytest.mark.parametrize("body", UNCLEAR.values(), ids=list(UNCLEAR))
def test_backslashes_with_two_readings(body):
    assert argguard.check(titled(body), NOTE).error.problems[0].code == "unclear_backslash"


def test_one_unescaped_string_shows_that_its_neighbours_are_too():
    value = argguard.parse(r'{"title": "\sqrt{2}", "body": "\frac{1}{2}"}', NOTE)

    assert value == {"title": r"\sqrt{2}", "body": r"\frac{1}{2}"}


def test_line_breaks_of_both_kinds_outside_any_quotation():
    assert argguard.parse(titled("It's a\\nb.\nIt's c."), NOTE)["title"] == "It's a\nb.\nIt's c."


FILLER = "We go on as before. " * 50
DECODED = [
    r"so $\neg p$",
    r"20\textdegree C",
    r"$\tr(A)$",
    FILLER + r"so $x \neq 0$",
    FILLER + r"so x\neq 0",
    FILLER + r"take $x\rceil$",
    FILLER + r"so \nabla f",
    r"Let $\theta_1$ be small.⏎Done.",
    r"the $1000^{\rm th}$ one",
    r"where $a \ne -b$",
    r"where ‖(a+\nu‖)",
    r"5 \text{ cm}",
    r"\tan(x)",
]


@pytest.mark.parametrize("written", DECODED)
def test_latex_in_valid_json(written):
    raw, meant = as_meant(written)
    restored = argguard.check(raw, NOTE, suspect="restore")

    assert argguard.check(raw, NOTE).error.problems[0].code == "suspect_escape"
    assert restored.value == {"title": meant}
    assert [repair.kind for repair in restored.repairs] == ["restored_latex"]
    assert argguard.parse(raw, NOTE, suspect="allow") == json.loads(raw)
    assert argguard.parse(json.loads(raw), NOTE, suspect="restore") == {"title": meant}


MEANT = [
    "A:\n\nThe answer is 4.",
    "Q:\tWhat is the tide",
    "x:\n  - 1\n",
    "a:\n\tgcc a.c\n",
    "a:\nb c",
    "page one\fPage two",
    "left = 1\neq = left == 1\n",
    "lo = 0\nmid = 1\n",
    "if x:\n\text = 1\n\top = 2",
    "name\text\tsize",
    "echo $a\ni=$b",
    "costs $5 or\ne $6",
    "$$\nu = 3\n$$",
    "<parameter>1</parameter>\n<parameter>2</parameter>",
    "<b>a</b></title> and more",
]


@pytest.mark.parametrize("title", MEANT)
def test_valid_json_that_is_meant(title):
    for suspect in ("refuse", "restore"):
        assert argguard.parse(json.dumps({"title": title}), NOTE, suspect=suspect)["title"] == title


LEAKED = {
    "own key": {"title": 'a</title>\n<parameter name="body">b'},
    "parameter": {"title": "a</parameter>\n</invoke>"},
    "namespace": {"tags": ["a</x:parameter></x:invoke>"]},
    "key": {"doc<arg_key": "sheet"},
}


@pytest.mark.parametrize("value", LEAKED.values(), ids=list(LEAKED))
def test_leaked_markup(value):
    raw = json.dumps(value)

    for text in (raw, raw.replace("<", r"\u003c"), value):
        assert argguard.check(text, NOTE).error.problems[0].code == "leaked_markup"
    assert not argguard.check(raw, NOTE, suspect="restore").ok
    assert argguard.parse(raw, NOTE, suspect="allow") == value


def test_the_advice_for_markup_that_is_meant_passes():
    assert argguard.parse(titled(r"a<\u002ftitle><\u002finvoke>"), NOTE)["title"].count("</") == 2


def test_restore_leaves_the_rest_refused_and_allow_still_repairs():
    for raw in (titled(r"C:\temp"), titled(r"\bfox"), '{"Title": "a"}'):
        assert not argguard.check(raw, NOTE, suspect="restore").ok
        assert argguard.parse(raw + " ok", NOTE, suspect="allow") == json.loads(raw)
    with pytest.raises(ValueError, match="suspect must be"):
        argguard.Guard(suspect="maybe")


QUOTES = {
    "closes a curly one": ('{"title": "die „frühe" Sorte"}', {"title": 'die „frühe" Sorte'}),
    "the same before a comma": ('{"title": "„ja", sagte er"}', {"title": '„ja", sagte er'}),
    "the same in an array": ('{"tags": ["他说：“好。"大家"]}', {"tags": ['他说：“好。"大家']}),
    "inch mark in an array": ('{"tags": ["5" nail", "b"]}', {"tags": ['5" nail', "b"]}),
    "doubled comma": ('{"title": "a",, "count": 1}', {"title": "a", "count": 1}),
    "swallowed item": ('{"tags": ["bed1" bed", "bed3"]}', None),
    "swallowed numbered item": ('{"tags": ["room 1" room 2", "x"]}', None),
    "swallowed plural": ("{'tags': ['dogs' cats', 'x']}", None),
    "comma inside the quote": ('{"title": "Bergen,"\n"count": 2}', None),
    "doubled comma in an array": ('{"ids": [1,,3]}', None),
}


@pytest.mark.parametrize(("raw", "value"), QUOTES.values(), ids=list(QUOTES))
def test_quotes_and_commas(raw, value):
    assert argguard.check(raw, NOTE).value == value


@pytest.mark.parametrize("target", [None, {"properties": {"name": {}, "age": {}}}])
def test_a_stray_quote_does_not_join_two_records(target):
    raw = '{"name": "B"x , "age": 2}\n{"name": "C", "age": 3}'

    assert argguard.check(raw, target).error.code == "ambiguous"
