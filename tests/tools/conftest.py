import os
import shutil
import socket
import subprocess
import threading

import pytest
import redis

from tests.tools.helpers import eventually, in_threads, on_a_loop


@pytest.fixture(params=[in_threads, on_a_loop])
def execute(request):
    return request.param


@pytest.fixture
def release():
    """What a hung tool waits for."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    if not shutil.which("redis-server") and not os.environ.get("CI"):
        pytest.skip("redis-server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("redis")
    log = folder / "log"
    log.touch()
    flags = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", str(log)]
    with subprocess.Popen(["redis-server", *flags], cwd=folder) as server:
        try:
            eventually(lambda: "Ready to accept" in log.read_text())
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(params=["sqlite", "redis"])
def ledger(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "ledger.db")
    url = request.getfixturevalue("redis_url")
    with redis.Redis.from_url(url) as client:
        client.flushdb()
    return url
