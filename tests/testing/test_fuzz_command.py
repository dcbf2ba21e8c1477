import json
import shlex

import pytest

from tests.testing import subjects
from tests.testing.commands import STOCK, WAREHOUSE, argguard

SUBJECTS = "tests.testing.subjects"
FLAT = ("--model", "tests.support.targets:Flat")


def fuzz(*arguments, examples=150):
    result = argguard("fuzz", "--seed", 1, "--examples", examples, "--json", *arguments)
    return result.exit_code, json.loads(result.stdout)


@pytest.fixture
def calls():
    subjects.calls.clear()
    return subjects.calls


@pytest.mark.parametrize("target", [("--schema", STOCK), FLAT, ("--tools", WAREHOUSE)])
def test_argguard_passes(target):
    code, run = fuzz(*target)

    assert (code, run["findings"]) == (0, [])
    assert run["totals"]["right"] > run["totals"]["refused"] > 0
    assert len(run["by_fault"]) > 15


def test_a_default_that_changes_is_no_wrong_value():
    subject = "--model", f"{SUBJECTS}:Stamped", "--parser", f"{SUBJECTS}:stamped"

    assert fuzz(*subject, "--fault", "none", examples=30)[1]["totals"]["right"] == 30


def test_json_repair_completes_cut_off_text():
    code, run = fuzz("--schema", STOCK, "--parser", "json_repair:loads")

    assert code == 1
    assert run["by_fault"]["none"]["wrong"] == run["by_fault"]["truncated"]["refused"] == 0
    assert 0 < run["wrong_yet_valid"] < run["totals"]["wrong"]
    assert sum(run["totals"].values()) == 150


REPRODUCED = {
    "a parser": ("--schema", STOCK, "--parser", "json_repair:loads"),
    "options": ("--schema", STOCK, "--repair", "salvage", "--no-formats"),
    "a tool": ("--tools", "docs.examples.planted_bug:box", "--execute"),
}


@pytest.mark.parametrize("arguments", REPRODUCED.values(), ids=list(REPRODUCED))
def test_the_printed_command_finds_the_same(arguments):
    findings = fuzz(*arguments)[1]["findings"][:4]

    assert findings
    for finding in findings:
        again = argguard(*shlex.split(finding["reproduce"])[1:], "--json")
        assert finding in json.loads(again.stdout)["findings"]


def test_a_seed_fixes_the_run_and_is_printed():
    command = ("fuzz", "--schema", STOCK, "--examples", 60, "--parser", "json:loads", "--json")
    first = argguard(*command).stdout

    assert argguard(*command, "--seed", json.loads(first)["seed"]).stdout == first


def test_the_planted_bug_is_found_and_shrunk():
    command = ("--tools", "docs.examples.planted_bug:box", "--execute", "--examples", 50)
    result = argguard("fuzz", *command, "--seed", 5)

    assert result.exit_code == 1
    assert "ZeroDivisionError in split_bill" in result.stdout
    assert '{"cents": 1, "guests": []}' in result.stdout


@pytest.mark.parametrize("parser", ["typed", "none_for_failure"])
def test_a_careful_parser_passes(parser):
    code, run = fuzz(
        *FLAT, "--parser", f"{SUBJECTS}:{parser}", "--fault", "none", "--fault", "truncated"
    )

    assert (code, run["totals"]["right"], run["totals"]["refused"]) == (0, 75, 75)


def test_one_is_not_true():
    run = fuzz(*FLAT, "--parser", f"{SUBJECTS}:number_for_boolean", "--fault", "none")[1]

    assert run["totals"]["wrong"] == 150


def test_an_exception_is_a_crash_unless_it_is_a_refusal():
    command = (*FLAT, "--parser", f"{SUBJECTS}:slicing", "--fault", "truncated")
    code, run = fuzz(*command, examples=5)

    assert (code, run["totals"]["crashed"]) == (1, 5)
    assert (run["findings"][0]["input"], run["findings"][0]["cause"][:10]) == ("{", "IndexError")
    assert fuzz(*command, "--refusal", "builtins:LookupError", examples=5)[0] == 0


def test_nothing_runs_without_execute(calls):
    assert fuzz("--tools", f"{SUBJECTS}:marked", examples=5)[0] == 0
    assert not calls


def test_execute_runs_only_what_is_read_only_and_authorized(calls):
    code, run = fuzz("--tools", f"{SUBJECTS}:marked", "--execute", examples=5)

    assert (code, set(calls), list(run["executed"])) == (0, {"look"}, ["look"])
    assert run["not_executed"].keys() == {"plain", "pay", "barred", "whoami"}


def test_a_named_tool_runs_with_the_context(calls):
    named = ("--tool", "plain", "--tool", "whoami", "--context", f"{SUBJECTS}:CLERK")

    assert fuzz("--tools", f"{SUBJECTS}:marked", "--execute", *named, examples=5)[0] == 0
    assert set(calls) == {"plain", "ada"}


@pytest.mark.parametrize(("name", "why"), [("pay", "side effect"), ("barred", "not allowed")])
def test_naming_does_not_make_a_tool_run(calls, name, why):
    command = ("--tools", f"{SUBJECTS}:marked", "--execute", "--examples", 3)
    result = argguard("fuzz", *command, "--tool", name)

    assert (result.exit_code, why in result.stderr, calls) == (2, True, {})


def test_each_way_for_a_tool_to_fail():
    code, run = fuzz("--tools", f"{SUBJECTS}:buggy", "--execute")
    found = {f["tool"]: (f["verdict"], json.loads(f["input"])) for f in run["findings"]}

    assert code == 1
    assert found == {
        "crashes": ("crashed", {"n": 51, "note": ""}),
        "hangs": ("timeout", {"flag": True}),
        "not_a_number": ("unserialisable", {"n": 0}),
    }
    assert run["executed"]["declines"]["refused"] == 150


MISUSE = {
    "no target": ((), "either --tools"),
    "two targets": ((*FLAT, "--tools", WAREHOUSE), "either --tools"),
    "unknown fault": ((*FLAT, "--fault", "typo"), "no fault typo"),
    "no place": ((*FLAT, "--fault", "bare_enum"), "no place"),
    "unknown tool": (("--tools", WAREHOUSE, "--tool", "stok"), "no tool stok"),
    "nothing to execute": ((*FLAT, "--execute"), "needs a Toolbox"),
    "no function": ((*FLAT, "--parser", "json:__name__"), "must be a plain function"),
    "no exception": ((*FLAT, "--parser", "json:loads", "--refusal", "json:loads"), "exception"),
    "a Toolbox's options": (("--tools", WAREHOUSE, "--coerce"), "keeps its own options"),
    "no folder": ((*FLAT, "--html", "missing/page.html"), "cannot write"),
}


@pytest.mark.parametrize(("arguments", "message"), MISUSE.values(), ids=list(MISUSE))
def test_misuse_is_one_line(arguments, message):
    result = argguard("fuzz", *arguments)

    assert (result.exit_code, result.stderr.count("\n"), result.stdout) == (2, 1, "")
    assert message in result.stderr
