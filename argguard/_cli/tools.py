"""`argguard tools`: print declarations and audit them."""

import json
from collections.abc import Iterator
from typing import Any

import click

from argguard._calls.declarations import Declaration
from argguard._cli.toolboxes import load_tools
from argguard._pipeline.errors.wording import printable
from argguard._tools.audit import findings
from argguard._tools.tool import Tool
from argguard._tools.toolbox import Toolbox, as_json


@click.command("tools")
@click.argument("reference", metavar="TOOLS")
@click.option("--json", "as_data", is_flag=True, help="Print one JSON document.")
@click.option("--allow", multiple=True, metavar="CODE", help="Leave out findings with this code.")
def command(reference: str, as_data: bool, allow: tuple[str, ...]) -> None:
    """Print and audit the tools in pkg.mod:box or a JSON file. Exits 1 on a finding."""
    tools = load_tools(reference)
    box = tools if isinstance(tools, Toolbox) else None
    reports = [_report(declaration, box, allow) for declaration in tools._declarations.values()]
    if as_data:
        click.echo(json.dumps(reports, indent=2))
    else:
        for report in reports:
            click.echo("\n".join(map(printable, _lines(report))))
    if any(report["findings"] for report in reports):
        raise SystemExit(1)


def _report(declaration: Declaration, box: Toolbox | None, allow: tuple[str, ...]) -> Any:
    return {
        **as_json(declaration),
        "execution": None if box is None else _execution(box._tools[declaration.name]),
        "findings": [f._asdict() for f in findings(declaration, box) if f.code not in allow],
    }


def _execution(tool: Tool) -> dict[str, Any]:
    copied = ("after", "max_concurrency", "rate_limit", "timeout", "isolation")
    return {
        "read_only": tool.read_only,
        "side_effect": tool.side_effect,
        "parallel_safe": not tool.runs_alone,
        **{name: getattr(tool, name) for name in copied},
    }


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"{report['name']}: {' '.join(report['description'].split())}".rstrip()
    yield f"  parameters: {json.dumps(report['parameters'], ensure_ascii=False)}"
    if report["execution"] is not None:
        yield f"  runs: {', '.join(_manner(report['execution']))}"
    for finding in report["findings"]:
        where = f" at {finding['path']}" if finding["path"] else ""
        yield f"  ! {finding['code']}{where}: {finding['message']}"


def _manner(run: dict[str, Any]) -> Iterator[str]:
    if run["read_only"]:
        yield "read-only"
    elif run["side_effect"]:
        yield "side effect"
    else:
        yield "unmarked"
    yield "in parallel" if run["parallel_safe"] else "alone"
    if run["after"]:
        yield "after " + " and ".join(run["after"])
    if run["max_concurrency"]:
        yield f"{run['max_concurrency']} at a time"
    if run["rate_limit"]:
        yield "{} in {:g} s".format(*run["rate_limit"])
    yield f"timeout {run['timeout']:g} s" if run["timeout"] else "no timeout"
    if run["isolation"] == "process":
        yield "in a process"
