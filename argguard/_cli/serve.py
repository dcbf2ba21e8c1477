"""`argguard serve`: the guard as a gateway, for a client in any language."""

from typing import Any, cast

import click

from argguard._cli.flags import pipeline_flags
from argguard._cli.inputs import SetupError
from argguard._proxy.policy import AdapterOptions


@click.command("serve", context_settings={"show_default": True})
@click.option("--upstream", required=True, metavar="URL", help="What the client's base URL was.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8484, help="0 takes a free one.")
@click.option(
    "--reask", type=click.IntRange(0), default=2, help="More requests after a refused call."
)
@click.option("--workers", type=click.IntRange(1), default=1, help="Processes.")
@click.option("--observe", is_flag=True, help="Change nothing; log what would be done.")
@click.option(
    "--log", "log_file", metavar="FILE", help="Append each call as written, for `argguard audit`."
)
@click.option(
    "--leaked-calls/--no-leaked-calls", default=True, help="Make calls in the text native."
)
@click.option(
    "--feedback",
    type=click.Choice(["text", "json"]),
    default="text",
    help="How the model is told of a refusal.",
)
@pipeline_flags
def command(
    upstream: str,
    host: str,
    port: int,
    reask: int,
    workers: int,
    observe: bool,
    log_file: str | None,
    leaked_calls: bool,
    feedback: str,
    options: dict[str, Any],
) -> None:
    """Guard the tool calls between any client and one server.

    It speaks Chat Completions, Responses, Messages, and Gemini's and Ollama's own APIs. Other
    requests pass through untouched.
    """
    try:
        from argguard._proxy.gateway import app, server
        from argguard._proxy.gateway.upstream import Upstream
    except ImportError as error:
        advice = 'run pip install ".[serve]" in a clone of argguard'
        raise SetupError(f"this command needs argguard[serve] ({error}): {advice}") from None
    chosen = cast(AdapterOptions, options | {"observe": observe, "feedback": feedback})
    try:
        settings = app.WorkerSettings(Upstream(upstream), chosen, reask, leaked_calls, log_file)
    except ValueError as error:
        raise SetupError(str(error)) from None
    if log_file is not None:
        app.append_to(log_file, b"")  # A file that cannot be written is an error now.
    try:
        listener = server.listen(host, port)
    except OSError as error:
        raise SetupError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    address = f"[{host}]" if ":" in host else host
    own_url = f"http://{address}:{listener.getsockname()[1]}"
    click.echo(f"argguard: serving {settings.upstream.name} at {own_url}", err=True)
    server.serve(settings, listener, workers)
