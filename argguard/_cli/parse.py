"""`argguard parse`."""

import io
import json
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import click

from argguard._cli.explain import explain as explanation
from argguard._cli.flags import pipeline_flags, target_flags
from argguard._cli.inputs import compile_target, open_input
from argguard._cli.output import print_json
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.result import Reading

_BLANK = b" \t\r\n\xef\xbb\xbf"


@click.command("parse")
@click.argument("file", default="-")
@target_flags
@pipeline_flags
@click.option("--explain", is_flag=True, help="Show each repair and problem on standard error.")
@click.option("--lines", is_flag=True, help="Read one reply a line, and print one result for each.")
def command(
    file: str,
    schema: str | None,
    model: str | None,
    options: dict[str, Any],
    explain: bool,
    lines: bool,
) -> None:
    """Print the value in a model's reply, or the error JSON.

    Reads FILE, or standard input. With neither --schema nor --model, any JSON will do.
    """
    pipeline = compile_target(schema, model, options)
    max_bytes = pipeline.options.limits.max_bytes
    refused = False
    with open_input(file) as stream:
        replies = _lines(stream, max_bytes) if lines else [(1, stream.read(max_bytes + 1))]
        for number, raw in replies:
            reading = pipeline.read(raw)
            if explain:
                name = "<stdin>" if file == "-" else file
                click.echo(explanation(raw, reading, name, number), err=True, nl=False)
            print_json(
                _line_result(number, reading, pipeline) if lines else _result(reading, pipeline)
            )
            refused |= reading.error is not None
    sys.exit(1 if refused else 0)


def _lines(stream: BinaryIO, max_bytes: int) -> Iterator[tuple[int, bytes]]:
    """Numbered lines that are not blank. Of one over the limit, only enough to refuse it."""
    text = io.TextIOWrapper(stream, "latin-1")  # Any kind of line end, and every byte as it is.
    for number, line in enumerate(iter(lambda: text.readline(max_bytes + 1), ""), 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = text.readline(1 << 16)
        raw = line.removesuffix("\n").encode("latin-1")
        if raw.strip(_BLANK) or len(raw) > max_bytes:
            yield number, raw


def _result(reading: Reading, pipeline: Pipeline) -> str:
    data, value, _, error = reading
    if error is not None:
        return error.to_json()
    return json.dumps(data, ensure_ascii=False) if value is data else pipeline.dump(value)


def _line_result(number: int, reading: Reading, pipeline: Pipeline) -> str:
    if (error := reading.error) is not None:
        return json.dumps({"line": number, **error.to_dict()}, ensure_ascii=False)
    repairs = json.dumps([repair.kind for repair in reading.repairs])
    value = _result(reading, pipeline)
    return f'{{"line": {number}, "status": "SUCCESS", "value": {value}, "repairs": {repairs}}}'
