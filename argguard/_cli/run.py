"""`argguard run`: one prompt through the tool loop."""

import json
import sys
from copy import copy
from dataclasses import asdict, replace
from typing import Any

import click

from argguard._calls.call import Call
from argguard._cli.clients import Endpoint, endpoint_flags
from argguard._cli.flags import feedback_flag
from argguard._cli.inputs import SetupError
from argguard._cli.toolboxes import load_toolbox
from argguard._loop.budget import Budget
from argguard._loop.events import Event
from argguard._loop.result import RunResult
from argguard._loop.sync_driver import run
from argguard._pipeline.errors.wording import clip, printable
from argguard._tools.toolbox import Toolbox

_DEFAULT = Budget()


@click.command("run")
@click.argument("prompt")
@click.option("--tools", required=True, metavar="pkg.mod:box", help="The Toolbox to use.")
@endpoint_flags
@click.option("--stream/--no-stream", default=True, help="Stream the model's replies.")
@click.option("--parallel/--no-parallel", default=True, help="Allow several calls in a turn.")
@click.option("--text-calls", is_flag=True, help="For a model without native tool calls.")
@click.option("--require-tool", is_flag=True, help="Refuse an answer that no call supports.")
@feedback_flag
@click.option("--max-turns", default=_DEFAULT.max_turns, show_default=True)
@click.option("--max-calls", default=_DEFAULT.max_calls, show_default=True, help="In one turn.")
@click.option("--max-tokens", type=int, help="For the whole run.")
@click.option("--max-seconds", type=float, help="For the whole run.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before side effects.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
def command(
    prompt: str, tools: str, endpoint: Endpoint, yes: bool, as_json: bool, **options: Any
) -> None:
    """Let a model answer PROMPT with a Toolbox's tools.

    Calls are shown as they happen, and each side effect waits for your approval.
    """
    box = load_toolbox(tools)
    limits = {name: options.pop(name) for name in list(options) if name.startswith("max_")}
    try:
        result = run(
            endpoint.client,
            _asking(box, yes),
            prompt,
            model=endpoint.model,
            api=endpoint.api,
            request=endpoint.request,
            budget=Budget(**limits),
            on_event=_show,
            **options,
        )
    except (TypeError, ValueError) as error:
        raise SetupError(str(error)) from None
    if as_json:
        click.echo(json.dumps(_as_json(result), default=str))
    elif result.error is None:
        click.echo(_for_terminal(result.text))
    if result.error is None:
        return
    if result.error.code == "provider_failed":
        raise SetupError(result.error.message)
    click.echo(printable(result.error.message), err=True)
    sys.exit(1)


def _asking(box: Toolbox, yes: bool) -> Toolbox:
    """A copy of `box` that asks on the terminal. The box's own approver can still refuse."""
    own = box._rules.approve

    def approve(call: Call, context: Any) -> Any:
        if not (yes or _confirmed(call)):
            return False
        return True if own is None else own(call, context)

    asking = copy(box)
    asking._rules = replace(box._rules, approve=approve)
    return asking


def _confirmed(call: Call) -> bool:
    # Never shortened: what is approved is all that runs.
    click.echo(f"Run {_call_line(call.name, call.arguments)}? [y/N] ", err=True, nl=False)
    answer = sys.stdin.readline()
    if not (sys.stdin.isatty() and answer):
        click.echo(err=True)
    return answer.strip().lower() in ("y", "yes")


def _show(event: Event) -> None:
    if event.kind == "call" and event.call:
        repairs = ", ".join(repair.kind for repair in event.call.repairs)
        line = clip(_call_line(event.name, event.call.arguments), 300)
        click.echo(f"-> {line}" + (f" (repaired: {repairs})" if repairs else ""), err=True)
    elif event.kind == "cancelled":
        click.echo(f"-> {printable(event.name)} (cancelled)", err=True)
    elif event.outcome and (error := event.outcome.error):
        reason = printable(clip(" ".join(str(error).split()), 300))
        click.echo(f"<- {printable(event.name)} {error.code}: {reason}", err=True)
    elif event.outcome:
        click.echo(f"<- {clip(_call_line(event.name, event.outcome.result), 300)}", err=True)


def _call_line(name: str, data: Any) -> str:
    return printable(f"{name} {json.dumps(data, ensure_ascii=False)}")


def _for_terminal(text: str) -> str:
    """Keep lines and tabs, and spell out whatever else a terminal would obey."""
    lines = text.replace("\r\n", "\n").split("\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)


def _as_json(result: RunResult) -> dict[str, Any]:
    return {
        "status": result.status,
        "text": result.text,
        "error": result.error.to_dict() if result.error else None,
        "calls": [
            {"id": o.call.id, "name": o.call.name, "arguments": o.call.arguments}
            | {"outcome": o.to_dict()}
            for o in result.outcomes
        ],
        "usage": asdict(result.usage),
        "turns": result.turns,
    }
