"""Listening, and running one worker or several until a signal ends them."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from argguard._proxy.gateway.app import METRICS_FOLDER, WorkerSettings, create_app

_BACKLOG = 2048
_MAX_OPEN_FILES = 65_536
_IDLE_SECONDS = 75  # Longer than a load balancer's usual 60, so that it closes first.


def listen(host: str, port: int) -> socket.socket:
    """Raises OSError where the address is taken, or is not this machine's."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    # Connections inherit this. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(settings: WorkerSettings, listener: socket.socket, workers: int) -> None:
    """Return after SIGTERM or SIGINT, once the requests that were running have ended."""
    _allow_open_files()
    config = uvicorn.Config(
        partial(_start_worker, settings),
        factory=True,
        workers=workers,
        backlog=_BACKLOG,
        ws="none",
        log_config=None,
        access_log=False,  # A query may hold a key.
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
    )
    if workers == 1:
        # uvicorn raises the signal again when it has shut down.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: sys.exit(0))
        uvicorn.Server(config).run([listener])
        return
    with TemporaryDirectory(prefix="argguard-metrics-") as folder:
        os.environ.setdefault(METRICS_FOLDER, folder)
        _Supervisor(config, sockets=[listener]).run()


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        """While this process holds the socket, new clients would connect and get no answer."""
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def _start_worker(settings: WorkerSettings) -> ASGIApp:
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_shut_down_after, args=(parent,), daemon=True).start()
    return create_app(settings)


def _shut_down_after(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker that outlived a killed parent would keep the port from the next gateway."""
    parent.join()
    signal.raise_signal(signal.SIGTERM)


def _allow_open_files() -> None:
    """Each stream takes two, and the usual limit is 1,024 or less."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MAX_OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
