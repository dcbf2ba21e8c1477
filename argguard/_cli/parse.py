"""`argguard parse`."""

import json
import sys
from typing import Any

import click

from argguard._cli.explain import explain as explanation
from argguard._cli.flags import pipeline_flags, target_flags
from argguard._cli.inputs import SetupError, compile_target, open_input
from argguard._cli.output import Progress, print_json
from argguard._cli.saved_files import as_utf8, lines_of
from argguard._cli.verdicts import EmptyList, Verdict, verdicts_on_reply, verdicts_on_response
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.result import Reading

# A response holds its answer in escaped form, and reasoning and metadata beside it.
_ROOM_IN_A_RESPONSE = 8


@click.command("parse")
@click.argument("file", default="-")
@target_flags
@pipeline_flags
@click.option("--explain", is_flag=True, help="Show each repair and problem on standard error.")
@click.option("--lines", is_flag=True, help="Read one reply a line, and print one result for each.")
@click.option(
    "--responses",
    is_flag=True,
    help="Read one whole response of an API a line, as in a batch's output.",
)
@click.option("--items", is_flag=True, help="Read a list of the target, and print one item a line.")
def command(
    file: str,
    schema: str | None,
    model: str | None,
    options: dict[str, Any],
    explain: bool,
    lines: bool,
    responses: bool,
    items: bool,
) -> None:
    """Print the value in a model's reply, or the error JSON.

    Reads FILE, or standard input. With neither --schema nor --model, any JSON will do.
    """
    if lines and responses:
        raise SetupError("give --lines for replies or --responses for whole responses, not both")
    pipeline = compile_target(schema, model, options)
    printer = _Printer(pipeline, "<stdin>" if file == "-" else file, explains=explain)
    max_bytes = pipeline.options.limits.max_bytes
    with open_input(file) as saved:
        stream = as_utf8(saved)
        if responses:
            most = max_bytes * _ROOM_IN_A_RESPONSE
            with Progress("responses") as progress:
                for line in lines_of(stream, most):
                    for verdict in verdicts_on_response(line.content, pipeline, items, most):
                        printer.print_record(verdict, line.number)
                    progress.advance(printer.refused)
        elif lines:
            for line in lines_of(stream, max_bytes):
                for verdict in verdicts_on_reply(line.content, pipeline, items):
                    printer.print_record(verdict, line.number)
        else:
            for verdict in verdicts_on_reply(stream.read(max_bytes + 1), pipeline, items):
                printer.print_value(verdict, is_item=items)
    sys.exit(1 if printer.refused else 0)


class _Printer:
    def __init__(self, pipeline: Pipeline, file_name: str, *, explains: bool) -> None:
        self._pipeline = pipeline
        self._file_name = file_name
        self._explains = explains
        self.refused = 0

    def print_value(self, verdict: Verdict | EmptyList, *, is_item: bool) -> None:
        """A list's errors go to standard error, so that every line of the output is an item."""
        if isinstance(verdict, EmptyList):
            return
        self._note(verdict, line=1)
        error = verdict.reading.error
        if error is None:
            print_json(self._value(verdict.reading))
        elif is_item:
            print_json(_dumps(verdict.labels | error.to_dict()), sys.stderr)
        else:
            print_json(error.to_json())

    def print_record(self, verdict: Verdict | EmptyList, line: int) -> None:
        record = {"line": line, **verdict.labels}
        if isinstance(verdict, EmptyList):
            print_json(_dumps(record | {"status": "EMPTY"}))
            return
        self._note(verdict, line)
        reading = verdict.reading
        if reading.error is not None:
            print_json(_dumps(record | reading.error.to_dict()))
            return
        # The value is JSON text already, and reading it back would round a Decimal.
        start = _dumps(record | {"status": "SUCCESS"}).removesuffix("}")
        repairs = _dumps([repair.kind for repair in reading.repairs])
        print_json(f'{start}, "value": {self._value(reading)}, "repairs": {repairs}}}')

    def _note(self, verdict: Verdict, line: int) -> None:
        if verdict.reading.error is not None:
            self.refused += 1
        if not self._explains:
            return
        name = self._file_name
        if verdict.part:  # Its lines and columns count from its own start, not from the file's.
            name, line = f"{name}:{line}, {verdict.part}", 1
        click.echo(explanation(verdict.text, verdict.reading, name, line), err=True, nl=False)

    def _value(self, reading: Reading) -> str:
        if reading.value is reading.data:
            return _dumps(reading.data)
        return self._pipeline.dump(reading.value)


def _dumps(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False)
