"""The manual's recipes for frameworks without an adapter, each run as written on a cut-off call.

To opt in, set ARGGUARD_FRAMEWORKS to a folder. The frameworks are installed there.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from argguard.testing import Reply, ScriptedModel
from tests.support.case_files import ROOT
from tests.support.manual import blocks
from tests.support.servers import gateway

FOLDER = os.environ.get("ARGGUARD_FRAMEWORKS")
pytestmark = pytest.mark.skipif(not FOLDER, reason="set ARGGUARD_FRAMEWORKS to a folder to opt in")

START, *RECIPES = blocks(ROOT / "docs/adapters/other-frameworks.md", "python")
# crewAI pins releases that the others have left behind, so it has an environment of its own.
ENVIRONMENTS = {
    "crew": ["crewai==1.15.44"],
    "many": [
        "llama-index-core==0.14.26",
        "llama-index-llms-openai-like==0.8.1",
        "smolagents==1.26.0",
        "haystack-ai==3.4.1",
        "litellm==1.115.1",
        "google-adk==2.17.1",
    ],
}
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
}
USERS_OWN = '''
import json, sys

URL = GATEWAY = sys.argv[1]
MODEL, KEY, sent = "m", "-", []
schema = {"type": "object", "properties": {"amount": {"type": "integer"}}}
tools = [{"type": "function", "function": {"name": "transfer", "parameters": schema}}]


def transfer(amount: int) -> str:
    """Move money.

    Args:
        amount: In cents.
    """
    sent.append(amount)
    return "sent"
'''
RESULT = "print(json.dumps([sent, [call.error and call.error.code for call in checked]]))"
CUT_OFF = Reply(calls=[("transfer", '{"amount": 12')], ending="cut_off")
WHOLE = Reply(calls=[("transfer", '{"amount": 1250}')])


def run(environment, recipe, url, tmp_path):
    """Gives the amounts that were sent, and the verdicts that `report` got."""
    python, uv = Path(FOLDER) / environment / "bin" / "python", find_uv_bin()
    if not python.exists():
        subprocess.run([uv, "venv", "-q", "-p", sys.executable, python.parents[1]], check=True)
    packages = [*ENVIRONMENTS[environment], "--editable", f"{ROOT}[openai]"]
    subprocess.run([uv, "pip", "install", "-q", "-p", python, *packages], check=True)
    (script := tmp_path / "recipe.py").write_text("\n".join([USERS_OWN, START, recipe, RESULT]))
    printed = subprocess.check_output(
        [python, script, url], cwd=tmp_path, env=os.environ | OFFLINE, text=True, timeout=300
    )
    return json.loads(printed.splitlines()[-1])


def recipe_for(module):
    [recipe] = [recipe for recipe in RECIPES if module in recipe]
    return recipe


@pytest.mark.parametrize(
    "module", ["llama_index", "smolagents", "haystack", "litellm", "google.adk"]
)
def test_under_the_transport(module, tmp_path):
    last = Reply(calls=[("final_answer", {"answer": "Sent."})]) if module == "smolagents" else "Ok."
    with ScriptedModel([CUT_OFF, WHOLE, last]) as model:
        sent, verdicts = run("many", recipe_for(module), model.url, tmp_path)

    assert sent == [1250]
    assert verdicts[:2] == ["truncated", None]


def test_the_proof_shows_a_guard_that_is_off(tmp_path):
    recipe = recipe_for("llama_index").replace("async_http_client=async_http,", "")
    with ScriptedModel([CUT_OFF, WHOLE, "Sent."]) as model:
        sent, verdicts = run("many", recipe, model.url, tmp_path)

    assert sent == [12, 1250]
    assert verdicts == []


def test_crewai_behind_the_gateway(tmp_path):
    log = tmp_path / "calls.jsonl"
    with ScriptedModel([CUT_OFF, WHOLE, "Ok."]) as model, gateway(model.url, "--log", log) as guard:
        sent, _ = run("crew", recipe_for("crewai"), f"{guard.url}/v1", tmp_path)

    assert sent == [1250]
    assert len(log.read_text().splitlines()) == 2
