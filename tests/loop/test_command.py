import json

import pytest
from click.testing import CliRunner

import argguard
from argguard._cli.main import main
from argguard.testing import Reply, ScriptedModel
from tests.support.loop import APIS, calling

box = argguard.Toolbox()
strict_box = argguard.Toolbox(approve=lambda call, context: False)


@box.tool(side_effect=True)
@strict_box.tool(side_effect=True)
def send(text: str) -> str:
    return "sent " + text


def invoke(script, *flags, tools="box", typed=""):
    with ScriptedModel(script) as model:
        target = ["--tools", f"{__name__}:{tools}", "--model", "m", "--base-url", model.url]
        return CliRunner().invoke(main, ["run", *target, *flags, "Go."], input=typed)


SCRIPT = [calling(("send", {"text": "hi"})), "Done."]


@pytest.mark.parametrize("api", APIS)
def test_calls_go_to_stderr_and_the_answer_to_stdout(api):
    result = invoke(SCRIPT, "--api", api, typed="y\n")

    assert (result.exit_code, result.stdout) == (0, "Done.\n")
    assert result.stderr.splitlines() == [
        '-> send {"text": "hi"}',
        'Run send {"text": "hi"}? [y/N] ',
        '<- send "sent hi"',
    ]


@pytest.mark.parametrize(
    ("flags", "tools", "typed", "status"),
    [
        ([], "box", "n\n", "ERROR"),
        ([], "box", "", "ERROR"),
        ([], "box", "Yes\r\n", "SUCCESS"),
        (["--yes"], "box", "", "SUCCESS"),
        (["--yes"], "strict_box", "", "ERROR"),
    ],
)
def test_approval(flags, tools, typed, status):
    result = invoke(SCRIPT, "--json", *flags, tools=tools, typed=typed)

    assert json.loads(result.stdout)["calls"][0]["outcome"]["status"] == status


def test_a_models_text_cannot_steer_the_terminal():
    script = [calling(("send", {"text": "\x9b2J\u202e"}), ("\x1b[2J", {})), "a\x1b[2J\n\tb"]

    result = invoke(script, "--yes")

    assert result.stdout == "a\\u001b[2J\n\tb\n"
    assert not set("\x1b\x9b\u202e") & set(result.stderr)


def test_a_handoff_exits_1():
    result = invoke(SCRIPT, "--max-turns", "1")

    assert (result.exit_code, result.stdout) == (1, "")
    assert "max_turns=1" in result.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "Wrong key"),
        (["--api-key-env", "ARGGUARD_UNSET"], "is not set"),
        (["--base-url", "localhost"], "http://"),
        (["--request", "[]"], "JSON object"),
        (["--request", '{"temprature": 0}'], "temprature"),
        (["--max-turns", "0"], "above zero"),
    ],
)
def test_a_broken_set_up_exits_2_with_one_line(flags, words):
    result = invoke([Reply("Wrong key", status=401)], *flags)

    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert words in result.stderr


def test_a_key_goes_to_another_server_only_when_named(monkeypatch):
    from argguard._cli.clients import _client

    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    with ScriptedModel([]) as model:
        assert _client("openai", model.url, None).api_key == "unused"
        assert _client("openai", model.url, "OPENAI_API_KEY").api_key == "made-up"


def test_feedback_as_text():
    def answer(request):
        return request["messages"][-1]["content"]

    result = invoke([SCRIPT[0], answer], "--yes", "--feedback", "text")

    assert result.stdout == "The call to send returned:\nsent hi\n"
