"""`argguard serve`: the guard as a gateway, for a client in any language."""

from ipaddress import ip_address
from typing import Any, cast

import click

from argguard._cli.flags import feedback_flag, pipeline_flags
from argguard._cli.inputs import SetupError
from argguard._proxy.policy import AdapterOptions

_SETTINGS = {
    "show_default": True,
    "auto_envvar_prefix": "ARGGUARD",
    # Clients take "5000" for a number by themselves, and must not fare worse behind the gateway.
    "default_map": {"coerce": True},
}


@click.command("serve", context_settings=_SETTINGS)
@click.option("--upstream", required=True, metavar="URL", help="What the client's base URL was.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8484, help="0 takes a free one.")
@click.option(
    "--allow-host", metavar="NAME", multiple=True, help="Serve this name too, beside localhost."
)
@click.option(
    "--reask", type=click.IntRange(0), default=2, help="More requests after a refused call."
)
@click.option(
    "--on-refusal",
    type=click.Choice(["error", "forward"]),
    default="error",
    help="forward: the client gets a refused last attempt, if it is whole and strict JSON.",
)
@click.option("--workers", type=click.IntRange(1), default=1, help="Processes.")
@click.option("--observe", is_flag=True, help="Change nothing; log what would be done.")
@click.option("--log", metavar="FILE", help="Append each call as written, for `argguard audit`.")
@click.option(
    "--leaked-calls/--no-leaked-calls", default=True, help="Make calls in the text native."
)
@feedback_flag
@pipeline_flags
def command(
    upstream: str,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    reask: int,
    on_refusal: str,
    workers: int,
    observe: bool,
    log: str | None,
    leaked_calls: bool,
    feedback: str,
    options: dict[str, Any],
) -> None:
    """Guard the tool calls between any client and one server.

    It speaks Chat Completions, Responses, Messages, and Gemini's and Ollama's own APIs. Other
    requests pass through untouched. Each flag can be set in the environment too, as in
    ARGGUARD_ON_REFUSAL=forward.
    """
    try:
        from argguard._proxy.gateway import app, server
        from argguard._proxy.gateway.upstream import Upstream
    except ImportError as error:
        advice = 'run pip install ".[serve]" in a clone of argguard'
        raise SetupError(f"this command needs argguard[serve] ({error}): {advice}") from None
    try:
        server_behind = Upstream(upstream)
    except ValueError as error:
        raise SetupError(str(error)) from None
    if log is not None:
        app.append_to(log, b"")  # A file that cannot be written is an error now.
    try:
        listener = server.listen(host, port)
    except OSError as error:
        raise SetupError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    own_address, own_port = listener.getsockname()[:2]
    checks_hosts = bool(allow_host) or ip_address(own_address).is_loopback
    settings = app.WorkerSettings(
        upstream=server_behind,
        options=cast(AdapterOptions, options | {"observe": observe, "feedback": feedback}),
        reask=reask,
        leaked_calls=leaked_calls,
        forwards_refused=on_refusal == "forward",
        log_file=log,
        allowed_hosts=(host, *allow_host) if checks_hosts else None,
    )
    own_url = f"http://[{host}]:{own_port}" if ":" in host else f"http://{host}:{own_port}"
    click.echo(f"argguard: serving {server_behind.name} at {own_url}", err=True)
    server.serve(settings, listener, workers)
