"""Damaged, cut-off and wrongly typed answers through each way to ask for one."""

import json
import logging
import os
import subprocess
import sys
import warnings
from functools import partial

import argguard
from tests.support.answer_cases import tally
from tests.support.answers import WAYS, Way, asking
from tests.support.case_files import ROOT
from tests.support.measure import print_table

PEERS = ("instructor==1.18.0", "dspy==3.5.1", "litellm==1.114.2")
SCRATCH = ROOT / ".peers_cache"
HEADER = ["", "right", "refused", "wrong", "requests", "repairable in one request", "wrong on"]


def extraction(mode):
    def build(server, options, target, wait):
        ask = {"model": "m", "mode": mode, "retries": 1, **options}
        return partial(argguard.extract, server.client(), target, "Jo is 25.", **ask)

    return Way(build)


def row(label, way, options):
    with asking(way, options) as script:
        return [label, *tally(script)]


def peer_rows():
    """Instructor and DSPy are heavy, so they get an environment of their own."""
    python = SCRATCH / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", SCRATCH], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", *PEERS, f"{ROOT}[openai]"], check=True)
    # LiteLLM would otherwise fetch its price list.
    settings = {**os.environ, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    command = [python, "-m", "tests.benchmarks.answer_peers"]
    printed = subprocess.check_output(command, cwd=ROOT, env=settings, text=True)
    return json.loads(printed.splitlines()[-1])


def main():
    warnings.simplefilter("ignore")
    logging.disable()
    rows = [
        row(f"`extract`, {mode}", extraction(mode), {}) for mode in ("native", "tool", "prompt")
    ]
    rows.append(row("`extract`, native, `coerce=True`", extraction("native"), {"coerce": True}))
    for name, way in WAYS.items():
        rows += [row(name.partition(", with")[0], way, None)]
        rows += [row("".join(["guarded", *name.partition(", with")[1:]]), way, {})]
    print_table("Typed answers", HEADER, rows + peer_rows())


if __name__ == "__main__":
    main()
