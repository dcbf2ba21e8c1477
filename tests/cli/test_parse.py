import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from argguard._cli.main import main
from tests.support.case_files import ROOT
from tests.support.schemas import obj

STOCK = "tests.pipeline.test_api:Stock"


@pytest.fixture
def schema(tmp_path):
    path = tmp_path / "schema.json"
    path.write_text(json.dumps(obj("n", n={"type": "integer", "maximum": 9})), "utf-8-sig")
    return str(path)


def run(*arguments, stdin=""):
    return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)


def test_prints_the_value_of_a_model():
    result = run("parse", "--model", STOCK, stdin="{item_sku: 'A-12'}")

    assert (result.exit_code, result.stdout) == (0, '{"item_sku": "A-12", "warehouse_id": 1}\n')


def test_prints_the_error(schema):
    result = run("parse", "--schema", schema, stdin='{"n": 10}')

    assert result.exit_code == 1
    assert json.loads(result.stdout)["problems"][0]["path"] == "/n"


@pytest.mark.parametrize(
    ("flags", "raw", "codes"),
    [
        ("--coerce", '{"n": "1"}', (1, 0)),
        ("--finished", '{"n": 1', (1, 0)),
        ("--repair=off", "{n: 1}", (0, 1)),
        ("--extra=closed", '{"n": 1, "m": 2}', (0, 1)),
        ("--max-bytes=5", '{"n": 1}', (0, 1)),
        ("--max-depth=1", '{"n": 1, "m": []}', (0, 1)),
    ],
)
def test_flags(schema, flags, raw, codes):
    without, given = (run("parse", "--schema", schema, *more, stdin=raw) for more in ([], [flags]))

    assert (without.exit_code, given.exit_code) == codes


def test_explain_points_at_each_place(schema):
    result = run("parse", "--schema", schema, "--explain", stdin="{\n  'n': 10}")

    assert result.stderr.splitlines() == [
        "<stdin>:2:3: repaired: single_quotes",
        "    'n': 10}",
        "    ^",
        "<stdin>:2:8: error: /n: must be at most 9, got 10",
        "    'n': 10}",
        "         ^",
    ]


def test_control_characters_stay_text():
    result = run("parse", "--explain", stdin="['\x1b[2J\x9b']")

    assert json.loads(result.stdout) == ["\x1b[2J\x9b"]
    assert not {"\x1b", "\x9b"} & set(result.output)


def test_lines_go_on_after_a_bad_one(schema):
    lines = b'\xef\xbb\xbf{"n": 1}\r\n\r\n\xff\n' + b" " * 90 + b'{"n": 2}\n{n: 3}'
    result = run("parse", "--schema", schema, "--lines", "--max-bytes=50", stdin=lines)
    rows = [json.loads(line) for line in result.stdout.splitlines()]

    assert result.exit_code == 1
    assert [(row["line"], row.get("value") or row["code"]) for row in rows] == [
        (1, {"n": 1}),
        (3, "syntax"),
        (4, "limit"),
        (5, {"n": 3}),
    ]


def test_repair_prints_strict_text():
    assert run("repair", stdin="{a: 1.50,}\n").stdout == '{"a": 1.50}\n'
    assert run("repair", stdin="{a: 1").exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.txt"], "cannot read missing.txt"),
        (["--schema", "missing.json"], "cannot read missing.json"),
        (["--schema", "LICENSE"], "not valid JSON"),
        (["--model", "no.such:Model"], "No module named"),
        (["--model", "json:nothing"], "no attribute"),
        (["--model", "json:__name__"], "must be a type"),
        (["--max-depth", "0"], "above zero"),
    ],
)
def test_a_broken_set_up_is_one_line(arguments, cause, monkeypatch):
    monkeypatch.chdir(ROOT)
    result = run("parse", *arguments)

    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1


def test_runs_as_a_module():
    version = subprocess.check_output([sys.executable, "-m", "argguard", "--version"], text=True)

    assert version.startswith("argguard 0.")
