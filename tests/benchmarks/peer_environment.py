"""Instructor and DSPy are heavy, so the benchmarks run them in an environment of their own."""

import json
import os
import subprocess
import sys

from uv import find_uv_bin

from tests.support.case_files import ROOT

PEERS = ("instructor==1.18.0", "dspy==3.5.1", "litellm==1.114.2")
SCRATCH = ROOT / ".peers_cache"


def rows_from(module):
    """Run a module of this package beside the peers. Its last line of output is JSON."""
    python, uv = SCRATCH / "bin" / "python", find_uv_bin()
    if not python.exists():
        subprocess.run([uv, "venv", "-q", "--python", sys.executable, SCRATCH], check=True)
    install = [uv, "pip", "install", "-q", "--python", python]
    subprocess.run([*install, *PEERS, "--editable", f"{ROOT}[openai]"], check=True)
    # LiteLLM would otherwise fetch its price list.
    settings = {**os.environ, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    command = [python, "-m", f"tests.benchmarks.{module}"]
    printed = subprocess.check_output(command, cwd=ROOT, env=settings, text=True)
    return json.loads(printed.splitlines()[-1])
