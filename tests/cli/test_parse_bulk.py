"""`argguard parse --responses` and `--items`."""

import json
import os
import pty
import subprocess
import sys

import pytest
from click.testing import CliRunner

from argguard._cli.main import main
from tests.support.schemas import obj


@pytest.fixture
def parse(tmp_path):
    schema = tmp_path / "schema.json"
    schema.write_text(json.dumps(obj("n", n={"type": "integer", "maximum": 9})))

    def run(*flags, stdin):
        arguments = ["parse", "--schema", str(schema), *flags]
        return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)

    return run


def line(custom_id, text, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    response = {"status_code": 200, "body": {"choices": [choice]}}
    record = {"custom_id": custom_id, "response": response, "error": None}
    return json.dumps(record, ensure_ascii=not custom_id.isalnum())


def records(text):
    return [json.loads(record) for record in text.splitlines()]


def test_each_line_gets_its_own_result(parse):
    lines = [line("a", "{n: 1}"), "{broken", "", line("b", '{"n": 1}', "length"), line("c", "{}")]

    result = parse("--responses", stdin="\n".join(lines))

    first, *others = records(result.stdout)
    assert (first["line"], first["custom_id"], first["value"]) == (1, "a", {"n": 1})
    assert [(r["line"], r.get("custom_id"), r["code"]) for r in others] == [
        (2, None, "provider_failed"),
        (4, "b", "truncated"),
        (5, "c", "invalid"),
    ]
    assert (result.exit_code, result.stderr) == (1, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_from_windows_gives_the_same(parse, encoding):
    lines = [line("é", '{"n": 1}'), line("b", " " * 70_000 + '{"n": 2}')]

    clean = parse("--responses", stdin="\n".join(lines))
    saved = parse("--responses", stdin=("\ufeff" + "\r\n".join([*lines, ""])).encode(encoding))

    assert (saved.exit_code, saved.stdout) == (0, clean.stdout)


def test_a_line_over_the_limit_loses_no_other(parse):
    lines = [line("a", " " * 900 + '{"n": 1}'), line("b", '{"n": 2}')]

    result = parse("--responses", "--max-bytes", "100", stdin="\n".join(lines))

    assert [r.get("code", r.get("value")) for r in records(result.stdout)] == ["limit", {"n": 2}]


def test_files_that_are_joined_without_a_line_end_lose_no_line(parse):
    joined = "\ufeff".join(line(id, '{"n": 1}') for id in "abc")

    found = records(parse("--responses", stdin=joined[:-9]).stdout)

    assert [(r["custom_id"], r["status"]) for r in found] == [
        ("a", "SUCCESS"),
        ("b", "SUCCESS"),
        ("c", "ERROR"),
    ]


@pytest.mark.parametrize(
    ("start", "custom_id"),
    [
        (line("req12", " " * 900), "req12"),
        ('{"custom_id": "req12", "resp', "req12"),
        ('{"custom_id": "req1', None),
        ('{"custom_id": 1', None),
    ],
)
def test_a_line_that_is_not_read_whole_keeps_only_a_whole_id(parse, start, custom_id):
    [record] = records(parse("--responses", "--max-bytes", "100", stdin=start).stdout)

    assert (record["status"], record.get("custom_id")) == ("ERROR", custom_id)


def test_a_line_in_another_encoding_gives_no_value():
    saved = line("a", '"café au lait"').encode("cp1252")

    [record] = records(CliRunner().invoke(main, ["parse", "--responses"], input=saved).stdout)

    assert record["custom_id"] == "a" and "not valid UTF-8" in record["message"]


def test_an_empty_list_has_a_record(parse):
    result = parse("--responses", "--items", stdin=line("a", "[]"))

    assert records(result.stdout) == [{"line": 1, "custom_id": "a", "status": "EMPTY"}]
    assert (result.exit_code, parse("--items", stdin="[]").stdout) == (0, "")


def test_an_id_stays_text_on_a_terminal(parse):
    custom_id = "\x1b[2J\x9b\ud800"

    result = parse("--responses", stdin=line(custom_id, '{"n": 1}'))

    assert result.stdout.isascii() and "\x1b" not in result.stdout
    assert json.loads(result.stdout)["custom_id"] == custom_id


def test_items_go_to_standard_output_and_errors_beside_it(parse):
    result = parse("--items", stdin='Here:\n[{"n": 1}, {"n": 10}, {n: 3}, {"n": 4')

    assert (result.exit_code, records(result.stdout)) == (1, [{"n": 1}, {"n": 3}])
    errors = [(record.get("index"), record["code"]) for record in records(result.stderr)]
    assert errors == [(1, "invalid"), (None, "truncated")]


def test_the_items_of_a_response_keep_its_id(parse):
    result = parse("--responses", "--items", stdin=line("a", '[{"n": 1}, {"n": 2}, {', "length"))

    found = [(r["custom_id"], r.get("index"), r.get("code")) for r in records(result.stdout)]
    assert found == [("a", 0, None), ("a", 1, None), ("a", None, "truncated")]


def test_explain_points_into_the_answer(parse):
    result = parse("--responses", "--explain", stdin=line("a", '{"n": 10}'))

    assert result.stderr.startswith("<stdin>:1, answer:1:7: error: /n")


def test_lines_and_responses_exclude_each_other(parse):
    assert parse("--lines", "--responses", stdin="").exit_code == 2


def test_progress_shows_on_a_terminal():
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "argguard", "parse", "--responses"]
    lines = f"{line('a', '{}')}\n{line('b', 'no')}\n".encode()

    subprocess.run(command, input=lines, stdout=subprocess.DEVNULL, stderr=terminal)

    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"2 responses, 1 refused" in shown.read(1000)
