"""`argguard repair`."""

import sys
from typing import Any

import click

from argguard._cli.explain import explain as explanation
from argguard._cli.flags import pipeline_flags, target_flags
from argguard._cli.inputs import compile_target, open_input
from argguard._cli.output import print_json
from argguard._pipeline.errors import GuardError


@click.command("repair")
@click.argument("file", default="-")
@target_flags
@pipeline_flags
@click.option("--explain", is_flag=True, help="Show each repair and problem on standard error.")
def command(
    file: str, schema: str | None, model: str | None, options: dict[str, Any], explain: bool
) -> None:
    """Print a model's reply as strict JSON text, or the error JSON.

    Reads FILE, or standard input. A target guides the repair, and the result must fit it.
    """
    pipeline = compile_target(schema, model, options)
    with open_input(file) as stream:
        raw = stream.read(pipeline.options.limits.max_bytes + 1)
    if explain:
        name = "<stdin>" if file == "-" else file
        click.echo(
            explanation(raw.decode(errors="replace"), pipeline.read(raw), name), err=True, nl=False
        )
    try:
        print_json(pipeline.to_text(raw).strip())
    except GuardError as error:
        print_json(error.to_json())
        sys.exit(1)
