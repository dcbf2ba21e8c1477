"""`argguard audit`."""

import json
import os
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import nullcontext
from typing import Any

import click

from argguard._cli.flags import pipeline_flags
from argguard._cli.inputs import SetupError, check_apart
from argguard._cli.output import print_json
from argguard._cli.reports.layout import counted, percent
from argguard._cli.reports.of_audit import audit_report
from argguard._cli.reports.page import check_page_path, write_page
from argguard._cli.reports.terminal import print_report
from argguard._cli.toolboxes import load_tools_with
from argguard.testing._audit.replay import audit, check_paths
from argguard.testing._audit.shipping import ShippedTools


def _rate(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise SetupError("--fail-under must be a rate, such as 95% or 0.95")
    is_percentage = number > 1 or text.endswith("%")
    return number / 100 if is_percentage else number


@click.command("audit")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("--tools", required=True, metavar="TOOLS", help="pkg.mod:box, or a JSON file.")
@click.option(
    "--fail-under",
    metavar="RATE",
    callback=_rate,
    help="Exit 1 if fewer calls are accepted: 95%, 95 or 0.95.",
)
@click.option("--export", metavar="FILE", help="Write the refused calls, values included.")
@click.option("--jobs", "-j", type=click.IntRange(0), default=1, help="Processes; 0 for all cores.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@click.option("--html", metavar="FILE", help="Also write the report as one page.")
@click.option("--show-values", is_flag=True, help="Include an example of each fault.")
@pipeline_flags
def command(
    logs: tuple[str, ...],
    tools: str,
    fail_under: float | None,
    export: str | None,
    jobs: int,
    as_json: bool,
    html: str | None,
    show_values: bool,
    options: dict[str, Any],
) -> None:
    """Count the clean, repaired and refused calls in logs. No tool runs.

    Each line of a LOG is JSON: a provider's response, a call or a model's text. - is standard
    input.
    """
    shipped = ShippedTools(load_tools_with(tools, options)._declarations, home=tools)
    check_apart(export, tools)
    check_apart(html, tools, export)
    check_page_path(html)
    jobs = jobs or os.cpu_count() or 1
    try:
        check_paths(logs, html)
        with ProcessPoolExecutor(jobs) if jobs > 1 else nullcontext() as executor:
            found = audit(logs, shipped, executor=executor, export=export, show_values=show_values)
    except OSError as error:
        raise SetupError(f"cannot use {error.filename or 'a file'}: {error.strerror}") from None
    except (ValueError, BrokenExecutor) as error:
        raise SetupError(str(error)) from None
    report = audit_report(found)
    if html is not None:
        write_page(report, html)
    if as_json:
        print_json(json.dumps(found.to_dict(), indent=2))
    else:
        print_report(report)
    if found.lines and found.unreadable == found.lines:
        reason = found.unreadable_lines[0]["reason"]
        raise SetupError(f"no line could be read, and the first is {reason}: a log is JSON Lines")
    if found.unreadable:
        click.echo(f"Warning: {counted(found.unreadable, 'line')} could not be read.", err=True)
    # Unreadable lines count too, or a log whose format has drifted would pass.
    judged = found.calls + found.unreadable
    rate = (found.clean + found.repaired) / max(judged, 1)
    if fail_under is not None and round(rate, 12) < round(fail_under, 12):
        what = "calls and unreadable lines" if found.unreadable else "calls"
        accepted = f"{percent(rate)} of {judged:,} {what} were accepted"
        click.echo(f"{accepted}, which is under {100 * fail_under:g}%", err=True)
        sys.exit(1)
