import json
import threading

import pytest

from argguard.testing import Reply, audit
from tests.testing import subjects
from tests.testing.commands import argguard

TOOLS = "tests.testing.subjects:marked"


@pytest.fixture
def probe(tmp_path):
    (tmp_path / "prompts.txt").write_bytes("\ufeffFirst é\r\n\r\n  \r\nSecond\r\n".encode())
    subjects.calls.clear()

    def run(model, *arguments):
        common = ("--tools", TOOLS, "--prompts", tmp_path / "prompts.txt", "--model", "m")
        return argguard("probe", *common, "--base-url", model.url, *arguments)

    yield run
    assert not subjects.calls


@pytest.mark.parametrize("api", ["openai", "responses", "anthropic", "gemini", "ollama"])
def test_audit_reads_what_probe_saves(probe, scripted_model, tmp_path, api):
    model = scripted_model(
        [
            Reply(calls=[("look", {"n": 1}), ("pay", {"n": "2"})], reasoning="Hm."),
            Reply(calls=[("look", '{"n": 1')], ending="cut_off"),
            "No tool is needed.",
            Reply(status=500),
        ]
    )
    result = probe(model, "--api", api, "--samples", 2, "-o", tmp_path / "log")
    report = audit(tmp_path / "log", subjects.marked)

    assert (result.exit_code, result.stdout, len(model.requests)) == (1, "", 4)
    assert "line 4 failed" in result.stderr
    assert (report.lines, report.unreadable, report.clean, report.rescued_by_coerce) == (3, 0, 1, 1)
    assert report.refused + report.without_call == 3
    assert report.by_model[0]["model"] == "m"
    assert "whoami" in json.dumps(model.requests[0]["tools"])


def test_broken_arguments_are_kept_as_written(probe, scripted_model):
    model = scripted_model(lambda _: Reply(calls=[("look", "{n: 1,}")]))
    result = probe(model)

    assert [json.loads(line)["prompt_line"] for line in result.stdout.splitlines()] == [1, 4]
    assert (result.exit_code, result.stdout.count("{n: 1,}")) == (0, 2)
    assert [r["messages"][0]["content"] for r in model.requests] == ["First é", "Second"]


def test_calls_in_text_and_the_token_limit(probe, scripted_model, tmp_path):
    in_text = '<tool_call>{"name": "look", "arguments": {"n": 1}}</tool_call>'
    model = scripted_model([in_text, Reply(calls=[("look", {"n": 1})], usage=(1, 50))])
    probe(model, "--text-calls", "--request", '{"max_tokens": 50}', "-o", tmp_path / "log")
    report = audit(tmp_path / "log", subjects.marked)

    assert "tools" not in model.requests[0]
    assert (report.clean, [row["fault"] for row in report.by_fault]) == (1, ["truncated"])


def test_requests_are_bounded_and_a_log_is_added_to(probe, scripted_model, tmp_path):
    model = scripted_model(lambda _: "Hello.")
    for _ in range(2):
        result = probe(model, "--samples", 10**9, "--max-requests", 3, "-o", tmp_path / "log")

    assert (len(model.requests), (tmp_path / "log").read_text().count("\n")) == (6, 6)
    assert "Sending 3 of 2,000,000,000" in result.stderr


def test_a_failing_server_is_given_up(probe, scripted_model):
    model = scripted_model(lambda _: Reply(status=429))
    result = probe(model, "--samples", 20)

    assert (result.exit_code, len(model.requests)) == (2, 3)


def test_a_silent_server_times_out(probe, scripted_model):
    release = threading.Event()
    model = scripted_model(lambda _: release.wait(10) and "Late.")
    result = probe(model, "--timeout", 0.2)
    release.set()

    assert (result.exit_code, result.stdout, result.stderr.count("failed")) == (2, "", 3)


@pytest.mark.parametrize(("data", "message"), [(b"\n", "no prompts"), (b"\xff\xfeH\0", "UTF-8")])
def test_bad_prompts_send_nothing(probe, scripted_model, tmp_path, data, message):
    (tmp_path / "prompts.txt").write_bytes(data)
    result = probe(model := scripted_model([]))

    assert (result.exit_code, message in result.stderr, model.requests) == (2, True, [])
