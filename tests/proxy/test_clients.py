"""Real SDKs, in Python and from npm, complete a tool cycle only with the gateway in between."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from argguard.testing import ScriptedModel
from tests.support.sdks import (
    MEANT,
    cycle,
    each_api,
    each_way,
    leaked,
    plain_client,
)
from tests.support.servers import gateway

RECEIPT, LEAK, ANSWER = "receipt R-77", f"Paying.\n{leaked()}", "Paid."
COMPLETED, STOPPED = [[MEANT], ANSWER], [[], LEAK]


@pytest.fixture(scope="module")
def urls():
    def reply(request):
        return ANSWER if RECEIPT in json.dumps(request) else LEAK

    with ScriptedModel(reply, chunk_size=5) as model, gateway(model.url) as running:
        yield running.url, model.url.removesuffix("/v1")


@each_api
@each_way
def test_the_python_sdks(urls, api, stream):
    def outcome(url):
        ran = []
        with plain_client(url, api) as client:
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
