"""llama.cpp's server on loopback, for the tests that opt in to a real model."""

import socket
import subprocess
import time
from contextlib import contextmanager

import openai


@contextmanager
def llama_server(gguf, *flags):
    """Gives the server's base URL. `llama-server` must be on the PATH."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["llama-server", "-m", gguf, *flags]
    command += f"--host 127.0.0.1 --port {port} -t 1 -tb 1 -np 1 -c 2048 --jinja --no-webui".split()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            yield _once_loaded(f"http://127.0.0.1:{port}/v1")
        finally:
            server.terminate()


def _once_loaded(url):
    with openai.OpenAI(base_url=url, api_key="unused", max_retries=0) as client:
        for _ in range(120):
            try:
                client.models.list()
                return url
            except openai.APIError:
                time.sleep(0.5)
    raise TimeoutError("llama-server did not start")
