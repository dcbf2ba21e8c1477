"""The MCP guard and `argguard mcp`, with the official client."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from mcp import Client

from argguard._proxy.policy import Policy
from argguard.adapters._stdio import McpRelay
from argguard.adapters.mcp import guard
from tests.support.adapter_cases import ELEVEN, MEANT, PREFIXES, WHOLE
from tests.support.bank_server import bank
from tests.support.mcp_calls import WRAPPER, answer_to, wrapped

pytestmark = pytest.mark.anyio
HERE = Path(__file__).parents[1] / "support"
NPM_SERVER = "@modelcontextprotocol/server-filesystem@2026.8.31"


def code_of(result):
    assert result.is_error
    return json.loads(result.content[0].text)["code"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("how", ["middleware", "wrapper"])
async def test_the_eleven_inputs_and_every_prefix(how, mode):
    is_own = how == "middleware"
    server = (
        guard(bank(), feedback="json")
        if is_own
        else wrapped(sys.executable, HERE / "bank_server.py")
    )
    async with Client(server, mode=mode) as client:
        for name, case in {**ELEVEN, **PREFIXES}.items():
            result = await answer_to(client, case.name, case.text)
            if case.code is None:
                assert result.content[0].text == repr(MEANT), name
            else:
                assert case.code in ("any", code_of(result)), name

        result = await client.call_tool("transfer", json.loads(WHOLE))
        assert result.content[0].text == repr(MEANT)
        result = await client.call_tool("transfer", {"account": "A", "amount": True})
        assert code_of(result) == "invalid"


async def test_a_string_that_the_sdk_would_decode_is_refused():
    async with Client(bank()) as bare, Client(guard(bank(), feedback="json")) as client:
        assert (await bare.call_tool("tag", {"labels": "null"})).is_error
        assert (await bare.call_tool("tag", {"labels": '["a"]'})).content[0].text == "(['a'], '')"

        assert code_of(await client.call_tool("tag", {"labels": '["a"]'})) == "ambiguous"
        kept = await client.call_tool("tag", {"labels": "12", "note": "null"})
        assert kept.content[0].text == "('12', 'null')"


async def test_options_observing_and_tools_added_later():
    seen = []
    server = guard(bank(), feedback="json", per_tool={"double": {"coerce": True}})

    @server.tool()
    def double(n: int) -> int:
        return 2 * n

    async with Client(server) as client:
        assert (await client.call_tool("double", {"n": "4"})).content[0].text == "8"
    async with Client(guard(bank(), observe=True, report=seen.append)) as client:
        result = await client.call_tool("transfer", {"account": "A", "amount": True})

    assert (result.content[0].text, seen[0].error.code) == ("('A', 1, False)", "invalid")


async def test_a_server_from_npm(tmp_path):
    if shutil.which("npm") is None and not os.environ.get("CI"):
        pytest.skip("npm is not installed")
    install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run([*install, "--prefix", tmp_path, NPM_SERVER], check=True, timeout=300)
    (folder := tmp_path / "files").mkdir()
    note = folder / "note.txt"
    text = json.dumps({"path": str(note), "content": "one"})
    edit = {"path": str(note), "edits": [{"oldText": "one", "newText": "two"}]}

    program = tmp_path / "node_modules/.bin/mcp-server-filesystem"
    async with Client(wrapped(program, folder)) as client:
        assert code_of(await answer_to(client, "write_file", text[:-3])) == "truncated"
        assert not note.exists()
        assert not (await answer_to(client, "write_file", f"```json\n{text}\n```")).is_error
        assert code_of(await client.call_tool("edit_file", edit | {"dry_run": True})) == "invalid"
        assert note.read_text() == "one"
        assert not (await client.call_tool("edit_file", edit)).is_error

    assert note.read_text() == "two"


@contextmanager
def session(*flags):
    command = [*WRAPPER, *map(str, flags), "--", sys.executable, HERE / "paged_server.py"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        process.ask = ask
        yield process


def call(arguments, name="second"):
    params = f'{{"name": "{name}", "arguments": {arguments}, "_meta": {{"x": 1.50}}}}'
    return f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}'


def refusal(response):
    return json.loads(response["result"]["content"][0]["text"])["code"]


def test_pages_list_changes_and_raw_text():
    with session() as process:
        assert process.ask(call('{"n":  1}'))["result"]["got"] == call('{"n":  1}')
        assert process.ask(call("\"{\\n'n': 1}\""))["result"]["got"].count('"n"') == 1
        assert refusal(process.ask(call('{"n": 1, "n": 2}'))) == "ambiguous"
        assert refusal(process.ask(call("[1]"))) == "invalid"
        assert refusal(process.ask(call("{}", "third"))) == "unknown_tool"
        assert refusal(process.ask("[" + call('{"n": true}') + "]")) == "invalid"
        assert process.ask(call("{'n': true}"))["error"]["code"] == -32700

        process.ask('{"method": "change", "params": {"kind": "boolean"}}')
        assert "got" in process.ask(call('{"n": true}'))["result"]
        process.ask('{"method": "change", "params": {"kind": "whole number"}}')
        assert refusal(process.ask(call('{"n": 1}'))) == "denied"


def test_a_huge_or_deep_call_is_refused_under_its_own_id():
    deep = "[" * 5000 + '"]"' + "]" * 5000
    with session() as process:
        for value in ("9" * 5000, deep, "[" * 300 + "]" * 300):
            response = process.ask(call(f'{{"n": {value}}}'))
            assert (response["id"], refusal(response)) == (1, "limit")
        response = process.ask(f'{{"params": {deep}, "method": "ping", "id": 2}}')
        assert (response["id"], response["error"]["code"]) == (2, -32600)
        assert process.ask(call(deep[:-1]))["error"]["code"] == -32700


def test_feedback_as_text():
    with session("--feedback", "text") as process:
        text = process.ask(call('{"n": true}'))["result"]["content"][0]["text"]

    assert "second" in text and "integer" in text and not text.startswith("{")


def relayed(listing, *lines):
    """What the client is told, and the methods that reach a server with this `listing`."""
    sent, told = [], []
    relay = McpRelay(
        Policy({"feedback": "json"}), lambda line: sent.append(json.loads(line)), told.append
    )
    for line in lines:
        relay.from_client(line.encode())
        while not relay.is_idle:
            page = listing(sent[-1]["params"].get("cursor"))
            relay.from_server(json.dumps({"id": sent[-1]["id"], **page}).encode())
    return [json.loads(line) for line in told], [request["method"][6:] for request in sent]


def page(name="second", **fields):
    return {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}}], **fields}}


def test_an_empty_cursor_leads_to_the_next_page_once():
    def listing(cursor):
        return page("first" if cursor is None else "second", nextCursor="")

    assert relayed(listing, call("{}")) == ([], ["list", "list", "call"])


@pytest.mark.parametrize(("ttl", "listings"), [({"ttlMs": 0}, 2), ({"ttlMs": 60_000}, 1), ({}, 1)])
def test_a_listing_serves_as_long_as_it_says(ttl, listings):
    _, sent = relayed(lambda _: page(**ttl), call("{}"), call("{}"))

    assert (sent.count("list"), sent.count("call")) == (listings, 2)


def test_a_failed_listing_is_the_calls_own_error():
    error = {"code": -32022, "message": "Unsupported protocol version"}

    told, sent = relayed(lambda _: {"error": error}, call("{}"))

    assert (told, sent) == ([{"jsonrpc": "2.0", "id": 1, "error": error}], ["list"])


def test_a_refused_task_is_an_error_and_no_result():
    [told], _ = relayed(lambda _: page(), call('[], "task": {"ttl": 1000}'))

    assert told["error"]["code"] == -32602 and "must be an object" in told["error"]["message"]


def test_a_waiting_call_is_answered_after_the_input_ends():
    with session() as process:
        output, _ = process.communicate(call('{"n": 1}') + "\n", timeout=60)

    assert (json.loads(output)["result"]["got"], process.returncode) == (call('{"n": 1}'), 3)


def test_observing_only_logs():
    with session("--observe") as process:
        output, log = process.communicate(call('{"n": "secret"}') + "\n", timeout=60)

    assert json.loads(output)["result"]["got"] == call('{"n": "secret"}')
    assert log == 'argguard: would refuse a call to "second": invalid\n'


def test_options_for_one_tool_from_a_file(tmp_path):
    (path := tmp_path / "options.json").write_text('{"second": {"coerce": true}}\r\n', "utf-8-sig")
    with session("--per-tool", path) as process:
        got = json.loads(process.ask(call('{"n": "1"}'))["result"]["got"])
        assert got["params"]["arguments"] == {"n": 1}
        assert refusal(process.ask(call('{"n": "1"}', "first"))) == "invalid"


def test_a_broken_set_up_is_one_line(tmp_path):
    (path := tmp_path / "options.json").write_text('{"a": {"coerse": true}}')
    for arguments, cause in [
        (["--", tmp_path / "missing"], "cannot start"),
        (["--per-tool", path, "--", sys.executable], "unknown option 'coerse'"),
    ]:
        done = subprocess.run([*WRAPPER, *arguments], capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
        assert cause in done.stderr
