"""Real SDKs, in Python and from npm, complete a tool cycle only with the gateway in between."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from argguard.testing import ScriptedModel
from tests.adapters.test_http import MEANT, USER, each_api, each_way, final
from tests.adapters.test_leaked_calls import leaked, text_in
from tests.proxy.test_serve import client_for
from tests.support.servers import gateway

RECEIPT, LEAK, ANSWER = "receipt R-77", f"Paying.\n{leaked()}", "Paid."
COMPLETED, STOPPED = [[MEANT], ANSWER], [[], LEAK]


@pytest.fixture(scope="module")
def urls():
    def reply(request):
        return ANSWER if RECEIPT in json.dumps(request) else LEAK

    with ScriptedModel(reply, chunk_size=5) as model, gateway(model.url) as running:
        yield running.url, model.url.removesuffix("/v1")


def cycle(client, api, stream, transfer, history=USER, ask=final, **request):
    """A client's usual loop. Gives the last reply's text."""
    for _ in range(3):
        key = "input" if api == "responses" else "messages"
        reply = ask(client, api, stream, **{key: history}, **request)
        if not (turn := _answered(reply, api, transfer)):
            return text_in(reply)
        history = [*history, *turn]
    raise AssertionError("The model never stopped calling.")


def _answered(reply, api, transfer):
    """The reply and its calls' results, as history. Empty if it has no call."""
    if api == "openai":
        said = [reply.choices[0].message]
        told = [
            {
                "role": "tool",
                "tool_call_id": c.id,
                "content": transfer(json.loads(c.function.arguments)),
            }
            for c in said[0].tool_calls or ()
        ]
    elif api == "responses":
        said, kind = reply.output, {"type": "function_call_output"}
        told = [
            kind | {"call_id": item.call_id, "output": transfer(json.loads(item.arguments))}
            for item in said
            if item.type == "function_call"
        ]
    else:
        said = [{"role": "assistant", "content": reply.content}]
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": transfer(block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        told = results and [{"role": "user", "content": results}]
    return told and [*said, *told]


@each_api
@each_way
def test_the_python_sdks(urls, api, stream):
    def outcome(url):
        ran = []
        with client_for(url, api) as client:
            return [ran, cycle(client, api, stream, lambda sent: ran.append(sent) or RECEIPT)]

    assert [outcome(url) for url in urls] == [COMPLETED, STOPPED]


@pytest.mark.skipif(not (shutil.which("npm") or os.environ.get("CI")), reason="needs npm")
def test_the_openai_package_and_the_vercel_ai_sdk(urls, tmp_path):
    ignore = shutil.ignore_patterns("node_modules")
    folder = shutil.copytree(Path(__file__).with_name("node"), tmp_path / "node", ignore=ignore)
    install = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run(install, cwd=folder, check=True, timeout=300)

    for url, expected in zip(urls, [COMPLETED, STOPPED], strict=True):
        printed = subprocess.check_output(
            ["node", "cycle.mjs", f"{url}/v1"], cwd=folder, timeout=120
        )
        outcomes = json.loads(printed)
        assert len(outcomes) == 12
        assert not {name: seen for name, seen in outcomes.items() if seen != expected}
