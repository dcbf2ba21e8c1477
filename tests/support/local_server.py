"""Small real models on llama.cpp's server, for the tests and benchmarks that opt in to one.

What is missing is fetched once into $ARGGUARD_MODELS, by default `.models`: the weights from
Hugging Face, and the server from conda-forge unless `llama-server` is on the PATH.
"""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import openai
import pytest
from uv import find_uv_bin

from tests.support.case_files import ROOT

GRANITE = "ibm-granite/granite-4.0-350m"
SMOLLM = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FOLDER = Path(os.environ.get("ARGGUARD_MODELS") or ROOT / ".models")

needs_real_model = pytest.mark.skipif(
    not os.environ.get("ARGGUARD_MODELS"), reason="set ARGGUARD_MODELS to a folder to opt in"
)


@contextmanager
def llama_server(model, *flags):
    """Serves `model`, named as on Hugging Face, and gives the base URL."""
    command = [_program(), "-m", _weights(model), *flags]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command += f"--host 127.0.0.1 --port {port} -t 1 -tb 1 -np 1 -c 2048 --jinja --no-webui".split()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            yield _once_loaded(f"http://127.0.0.1:{port}/v1")
        finally:
            server.terminate()


def fetch(model):
    """Get the server and the weights now, for a test that will have no network."""
    _program()
    _weights(model)


def _program():
    installed = FOLDER / "llama" / "bin" / "llama-server"
    if program := shutil.which("llama-server") or shutil.which(installed):
        return program
    if not (conda := next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)):
        raise SystemExit("Put llama.cpp's llama-server on the PATH, or micromamba to install it.")
    create = [conda, "create", "-y", "-p", FOLDER / "llama", "-c", "conda-forge"]
    subprocess.run([*create, "llama.cpp=*=cpu*"], check=True)
    return installed


def _weights(model):
    weights = FOLDER / f"{model.rpartition('/')[2]}.gguf"
    if not weights.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        unfinished = weights.with_suffix(".part")
        converter = Path(__file__).parent / "local_model" / "to_gguf.py"
        subprocess.run([find_uv_bin(), "run", converter, model, unfinished], check=True)
        unfinished.rename(weights)
    return weights


def _once_loaded(url):
    with openai.OpenAI(base_url=url, api_key="unused", max_retries=0) as client:
        for _ in range(120):
            try:
                client.models.list()
                return url
            except openai.APIError:
                time.sleep(0.5)
    raise TimeoutError("llama-server did not start")
