"""One worker's application: the relay, `/healthz`, `/metrics` and the log of calls."""

import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from argguard._providers.json_data import Json
from argguard._proxy.exchange import ExchangeSettings
from argguard._proxy.gateway.hosts import OwnHostsOnly
from argguard._proxy.gateway.relay import Relay
from argguard._proxy.gateway.upstream import Upstream, new_pool
from argguard._proxy.policy import AdapterOptions, Policy, log
from argguard._proxy.rules import ProxyRules

# prometheus-client keeps each process's counters in this folder, if the variable is set.
METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%z"


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerSettings:
    """What each worker process is started with."""

    upstream: Upstream
    options: AdapterOptions
    reask: int
    leaked_calls: bool
    forwards_refused: bool
    log_file: str | None
    allowed_hosts: tuple[str, ...] | None  # Beside this machine's own names. None allows any.


def create_app(settings: WorkerSettings) -> ASGIApp:
    logging.basicConfig(format="%(asctime)s argguard: %(message)s", datefmt=_TIME_FORMAT)
    log.setLevel(logging.INFO)
    rules = ProxyRules(
        asks_once_about_keys=settings.options.get("extra") is None,
        forwards_refused=settings.forwards_refused,
        adds_up_usage=False,
        logs_details=True,
        journal=partial(_write_down, settings.log_file) if settings.log_file else None,
    )
    exchanges = ExchangeSettings(
        Policy(settings.options), settings.reask, settings.leaked_calls, rules
    )
    pool = new_pool()

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        async with pool:
            yield

    # Any other path is the upstream's.
    own_routes = [Route("/healthz", _health), Route("/metrics", _metrics)]
    relay = Relay(settings.upstream, pool, exchanges)
    router = Router(own_routes, redirect_slashes=False, default=relay, lifespan=lifespan)
    if settings.allowed_hosts is None:
        return router
    return OwnHostsOnly(router, settings.allowed_hosts)


def append_to(path: str, data: bytes) -> None:
    """One write, so that workers' lines do not mix. Opening it anew lets the file be rotated."""
    with open(path, "a+b", buffering=0, opener=partial(os.open, mode=0o600)) as file:
        if data and os.fstat(file.fileno()).st_size:
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":  # The last write was cut short, and must spoil no other.
                data = b"\n" + data
        if file.write(data) < len(data):
            raise OSError(0, "only a part of a line was written")


def _write_down(path: str, record: Json) -> None:
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    line = json.dumps({"time": now, **record})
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
