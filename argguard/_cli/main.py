"""The `argguard` command."""

from importlib import import_module

import click

from argguard import __version__

# Each is the `command` of the module of that name, imported only when it is asked for.
_COMMANDS = ("parse", "repair", "tools", "run", "mcp", "fuzz", "probe", "audit")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"argguard._cli.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="argguard", message="%(prog)s %(version)s")
def main() -> None:
    """Repair, parse and validate a language model's tool calls.

    Exit codes: 0 success, 1 a refusal or a finding, 2 wrong use or a broken set-up.
    """
