"""One worker's application: the relay, `/healthz`, `/metrics` and the log of calls."""

import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, Router

from argguard._proxy.exchange import ExchangeSettings
from argguard._proxy.gateway.relay import Relay
from argguard._proxy.gateway.upstream import Upstream, new_pool
from argguard._proxy.journal import Entry
from argguard._proxy.policy import AdapterOptions, Policy, log

# prometheus-client keeps each process's counters in this folder, if the variable is set.
METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


@dataclass(frozen=True, slots=True)
class WorkerSettings:
    """What each worker process is started with."""

    upstream: Upstream
    options: AdapterOptions
    reask: int
    leaked_calls: bool
    log_file: str | None


def create_app(settings: WorkerSettings) -> Router:
    logging.basicConfig(format="argguard: %(message)s")
    log.setLevel(logging.INFO)
    journal = partial(_write_down, settings.log_file) if settings.log_file else None
    exchanges = ExchangeSettings(
        Policy(settings.options), settings.reask, settings.leaked_calls, journal
    )
    pool = new_pool()

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        async with pool:
            yield

    # Any other path is the upstream's.
    own_routes = [Route("/healthz", _health), Route("/metrics", _metrics)]
    relay = Relay(settings.upstream, pool, exchanges)
    return Router(own_routes, redirect_slashes=False, default=relay, lifespan=lifespan)


def append_to(path: str, data: bytes) -> None:
    """One write, so that workers' lines do not mix. Opening it anew lets the file be rotated."""
    with open(path, "ab", buffering=0, opener=partial(os.open, mode=0o600)) as file:
        file.write(data)


def _write_down(path: str, entry: Entry) -> None:
    line = json.dumps(entry.as_line())
    try:
        append_to(path, f"{line}\n".encode())
    except OSError as error:  # A full disk must not cost the client its reply.
        log.error("cannot write to %s: %s", path, error.strerror)


async def _health(_: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _metrics(_: Request) -> Response:
    try:
        import prometheus_client as prometheus
        from prometheus_client.multiprocess import MultiProcessCollector
    except ImportError:
        return PlainTextResponse("/metrics needs argguard[prometheus].\n", 404)
    registry = prometheus.REGISTRY
    if METRICS_FOLDER in os.environ:
        registry = prometheus.CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return Response(prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_LATEST)
