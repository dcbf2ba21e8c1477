"""`argguard mcp`: guard the tools of a stdio MCP server."""

import logging
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, cast

import click

from argguard._cli.flags import feedback_flag, pipeline_flags
from argguard._cli.inputs import SetupError, load_json
from argguard._proxy.policy import AdapterOptions, Policy, log
from argguard.adapters._stdio import McpRelay

_GRACE_SECONDS = 5  # How long each step of shutting down may take.


@click.command("mcp", context_settings={"allow_interspersed_args": False})
@click.argument("server", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--observe", is_flag=True, help="Change nothing; log what would be done.")
@click.option("--per-tool", metavar="FILE", help="A JSON object: options by tool name.")
@feedback_flag
@pipeline_flags
def command(
    server: tuple[str, ...],
    observe: bool,
    per_tool: str | None,
    feedback: str,
    options: dict[str, Any],
) -> None:
    """Run a stdio MCP server behind the guard. Exits with the server's exit code."""
    options |= {"observe": observe, "feedback": feedback}
    options["per_tool"] = {} if per_tool is None else load_json(per_tool)
    try:
        policy = Policy(cast(AdapterOptions, options))
    except (TypeError, ValueError) as error:
        raise SetupError(f"{per_tool}: {error}") from None
    logging.basicConfig(format="argguard: %(message)s")
    log.setLevel(logging.INFO)
    program = shutil.which(server[0]) or server[0]  # On Windows, npx is npx.cmd.
    try:
        child = subprocess.Popen(
            [program, *server[1:]], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
    except OSError as error:
        raise SetupError(f"cannot start {server[0]}: {error.strerror}") from None
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: child.terminate())
    code = _Pipes(child, policy).run()
    was_killed = code < 0  # A shell reports that as 128 plus the signal's number.
    raise SystemExit(128 - code if was_killed else code)


class _Pipes:
    """One thread for each pipe, so that a full pipe never stops the other direction."""

    def __init__(self, child: "subprocess.Popen[bytes]", policy: Policy) -> None:
        self._child = child
        self._turn = threading.Condition()
        self._outbox = SimpleQueue[bytes]()
        self._relay = McpRelay(policy, self._outbox.put, self._write_client)
        # Python cannot shut down while a daemon thread holds one of its own standard streams.
        self._input = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        self._output = open(sys.stdout.fileno(), "wb", closefd=False)  # noqa: SIM115

    def run(self) -> int:
        _start(self._read_client)
        _start(self._write_server)
        replies = _start(self._read_server)
        code = self._child.wait()
        replies.join(_GRACE_SECONDS)  # The server's own children may keep its output open.
        return code

    def _read_client(self) -> None:
        try:
            self._pump(self._input, self._relay.from_client)
            with self._turn:
                self._turn.wait_for(lambda: self._relay.is_idle, _GRACE_SECONDS * 6)
        finally:
            self._outbox.put(b"")

    def _read_server(self) -> None:
        assert self._child.stdout is not None
        self._pump(self._child.stdout, self._relay.from_server)

    def _pump(self, source: IO[bytes], take: Callable[[bytes], None]) -> None:
        for line in source:
            with self._turn:
                take(line)
                self._turn.notify()

    def _write_server(self) -> None:
        assert self._child.stdin is not None
        with suppress(OSError), self._child.stdin as pipe:
            for line in iter(self._outbox.get, b""):
                pipe.write(line)
                pipe.flush()

    def _write_client(self, line: bytes) -> None:
        try:
            self._output.write(line)
            self._output.flush()
        except OSError:  # The client is gone.
            self._child.terminate()


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
