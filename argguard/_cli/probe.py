"""`argguard probe`: ask a model, keep what it writes, and run nothing."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import click

from argguard._calls.declarations import Declarations
from argguard._cli.clients import Endpoint, endpoint_flags
from argguard._cli.inputs import SetupError
from argguard._cli.reports.layout import counted
from argguard._cli.toolboxes import load_tools
from argguard._loop.connection import Connection, OutOfTime, within
from argguard._loop.setup import SET_BY_THE_LOOP
from argguard._loop.wording import tools_in_text
from argguard._pipeline.errors.wording import clip, printable
from argguard._providers.codec import Settings

_MOST_FAILURES_IN_A_ROW = 3


class _Failed(Exception):
    pass


@click.command("probe")
@click.option("--tools", required=True, metavar="TOOLS", help="pkg.mod:box, or a JSON file.")
@click.option("--prompts", required=True, metavar="FILE", help="UTF-8 text, one prompt a line.")
@endpoint_flags
@click.option(
    "--samples", type=click.IntRange(1), default=1, show_default=True, help="For each prompt."
)
@click.option(
    "--max-requests", type=click.IntRange(1), default=100, show_default=True, help="In all."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=120,
    show_default=True,
    help="Seconds for each request.",
)
@click.option("--text-calls", is_flag=True, help="For a model without native tool calls.")
@click.option("--output", "-o", default="-", metavar="FILE", help="Append the log to this file.")
def command(
    tools: str,
    prompts: str,
    endpoint: Endpoint,
    samples: int,
    max_requests: int,
    timeout: float,
    text_calls: bool,
    output: str,
) -> None:
    """Send each prompt to a model, and log its replies for `argguard audit`. No tool runs.

    Exits 1 if some requests failed, and 2 if all did or three in a row.
    """
    sampler = _Sampler(endpoint, load_tools(tools)._declarations, text_calls, timeout)
    numbered = _prompts(prompts)
    if (wanted := len(numbered) * samples) > max_requests:
        click.echo(
            f"Sending {max_requests:,} of {wanted:,} requests: see --max-requests.", err=True
        )
    rounds = (prompt for _ in range(samples) for prompt in numbered)
    try:
        with click.open_file(output, "a", encoding="utf-8") as log:
            saved = 0
            for line in _lines(sampler, islice(rounds, max_requests)):
                print(line, file=log, flush=True)  # What was paid for outlasts an interruption.
                saved += 1
    except OSError as error:
        raise SetupError(f"cannot write {output}: {error.strerror}") from None
    sent = min(wanted, max_requests)
    if not saved:
        raise SetupError("every request failed")
    click.echo(
        f"Saved {counted(saved, 'reply', 'replies')} to {counted(sent, 'request')}.", err=True
    )
    sys.exit(0 if saved == sent else 1)


def _prompts(path: str) -> list[tuple[int, str]]:
    try:
        lines = Path(path).read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise SetupError(f"{path} is not UTF-8 text") from None
    if numbered := [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]:
        return numbered
    raise SetupError(f"{path} holds no prompts")


def _lines(sampler: "_Sampler", prompts: Iterator[tuple[int, str]]) -> Iterator[str]:
    failures = 0
    for number, prompt in prompts:
        try:
            yield json.dumps({"prompt_line": number, **sampler.sample(prompt)})
            failures = 0
        except _Failed as error:
            click.echo(
                printable(clip(f"The prompt on line {number} failed: {error}", 400)), err=True
            )
            failures += 1
            if failures == _MOST_FAILURES_IN_A_ROW:
                raise SetupError(f"stopped after {failures} failures in a row") from None


class _Sampler:
    def __init__(
        self, endpoint: Endpoint, declarations: Declarations, text_calls: bool, timeout: float
    ) -> None:
        if taken := SET_BY_THE_LOOP & endpoint.request.keys():
            raise SetupError(f"--request cannot hold {min(taken)}, which probe sets")
        tools = list(declarations.values())
        self._settings = Settings(
            model=endpoint.model,
            tools=[] if text_calls else tools,
            stream=False,
            parallel=True,
            instructions=tools_in_text(tools, parallel=True) if text_calls else "",
            extra=endpoint.request,
        )
        client = endpoint.client
        # An SDK's own retries would be requests beyond the bound.
        if endpoint.api == "gemini":
            options = {**endpoint.request.get("http_options", {}), "retry_options": {"attempts": 1}}
            self._settings = replace(
                self._settings, extra={**endpoint.request, "http_options": options}
            )
        elif hasattr(client, "with_options"):  # Ollama's client has none, and never retries.
            client = client.with_options(max_retries=0, timeout=timeout)
        self._connection = Connection(client, endpoint.api, stream=False, asynchronous=False)
        self._codec = self._connection.codec
        self._timeout = timeout
        try:
            self._codec.request(self._settings, [])
        except ValueError as error:  # The provider would refuse a declaration.
            raise SetupError(str(error)) from None

    def sample(self, prompt: str) -> dict[str, Any]:
        request = self._codec.request(self._settings, [self._codec.user(prompt)])
        try:
            with closing(within(self._timeout, self._connection.payloads(request))) as payloads:
                reply = next(payloads)
        except OutOfTime:
            raise _Failed(f"no reply in {self._timeout:g} s") from None
        if isinstance(reply, Exception):
            raise _Failed(f"{type(reply).__name__}: {reply}")
        if not hasattr(reply, "model_dump"):
            raise _Failed("the reply is not in this API's shape")
        response = reply.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
        response.pop("sdkHttpResponse", None)  # It holds the HTTP headers.
        turn = self._codec.turns(response)[0]
        if turn.ending == "failed" and not turn.calls:
            raise _Failed(turn.detail)
        # With the limit, audit can tell a call that ran into it.
        max_tokens = self._codec.token_limit(self._settings.extra)
        limit = {"max_tokens": max_tokens} if max_tokens else {}
        return {"model": self._settings.model, **limit, "response": response}
