"""The `argguard` command."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from argguard import __version__

# Each is the `command` of the module of that name, imported only when it is asked for.
_COMMANDS = ("parse", "repair", "tools", "run", "serve", "mcp", "fuzz", "probe", "audit")


class _Commands(click.Group):
    def main(self, *arguments: Any, **settings: Any) -> Any:
        """A full disk or a closed stream is one line and exit code 2, not a traceback."""
        if sys.stdout is None:
            _stop("standard output is closed")
        try:
            return super().main(*arguments, **settings)
        except OSError as error:
            with suppress(OSError, ValueError):
                # Python would try once more to write what is left, and complain as it exits.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            _stop(f"cannot read or write {error.filename or 'a stream'}: {error.strerror or error}")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"argguard._cli.{cmd_name}").command
        return command


def _stop(reason: str) -> NoReturn:
    with suppress(OSError):
        click.echo(f"Error: {reason}", err=True)
    sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="argguard", message="%(prog)s %(version)s")
def main() -> None:
    """Repair, parse and validate a language model's tool calls.

    Exit codes: 0 success, 1 a refusal or a finding, 2 wrong use or a broken set-up.
    """
