"""`argguard fuzz`."""

import inspect
import json
import random
import shlex
import sys
from contextlib import redirect_stdout
from typing import Any

import click
from click.core import ParameterSource

from argguard._cli.flags import pipeline_flags, target_flags
from argguard._cli.inputs import SetupError, check_apart, compile_target, load_object
from argguard._cli.output import print_json
from argguard._cli.reports.of_fuzz import fuzz_report, smallest_of_each_cause
from argguard._cli.reports.page import check_page_path, write_page
from argguard._cli.reports.terminal import print_report
from argguard._cli.toolboxes import load_tools_with
from argguard._pipeline.errors.wording import listing
from argguard._pipeline.pipeline import Pipeline
from argguard._tools.toolbox import Toolbox
from argguard.testing._fuzz.parsers import ROWS, Parser
from argguard.testing._fuzz.session import Session
from argguard.testing._fuzz.tools import why_not

# A finding's command sets these itself, or has no use for them.
_NOT_REPEATED = frozenset(
    {"seed", "examples", "faults", "names", "execute", "as_json", "html", "show_values"}
)


@click.command("fuzz")
@target_flags
@click.option("--tools", metavar="TOOLS", help="pkg.mod:box, or a JSON file of declarations.")
@click.option("--tool", "names", multiple=True, metavar="NAME", help="Only this tool. Repeatable.")
@click.option("--parser", metavar="PKG.MOD:FUNC", help="Score this function, not argguard.")
@click.option(
    "--refusal",
    "refusals",
    multiple=True,
    metavar="PKG.MOD:ERROR",
    help="An exception by which the parser refuses, beside ValueError. Repeatable.",
)
@click.option("--fault", "faults", multiple=True, metavar="NAME", help="Only this. Repeatable.")
@click.option(
    "--execute",
    is_flag=True,
    help="Also call the read-only tools, or those named by --tool. Never a side effect.",
)
@click.option("--context", metavar="PKG.MOD:NAME", help="The context for --execute.")
@click.option("--seed", type=int, help="The default is a new one.")
@click.option(
    "--examples", type=click.IntRange(1), default=1000, show_default=True, help="For each target."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@click.option("--html", metavar="FILE", help="Also write the report as one page.")
@click.option("--show-values", is_flag=True, help="Put inputs and repairs on the page.")
@pipeline_flags
def command(
    schema: str | None,
    model: str | None,
    tools: str | None,
    names: tuple[str, ...],
    parser: str | None,
    refusals: tuple[str, ...],
    faults: tuple[str, ...],
    execute: bool,
    context: str | None,
    seed: int | None,
    examples: int,
    as_json: bool,
    html: str | None,
    show_values: bool,
    options: dict[str, Any],
) -> None:
    """Score a parser on damaged replies, and tools on valid edge cases.

    Exits 1 on a wrong value, a crash, a timeout or a result that JSON cannot hold.
    """
    if (tools is None) == (schema is None and model is None):
        raise SetupError("give either --tools, or --schema or --model")
    if unknown := [fault for fault in faults if fault not in ROWS]:
        raise SetupError(f"there is no fault {unknown[0]}: choose from {', '.join(ROWS)}")
    check_apart(html, schema, tools)
    check_page_path(html)
    with redirect_stdout(sys.stderr):  # The user's code may print.
        box = None if tools is None else load_tools_with(tools, options)
        targets: dict[str | None, Pipeline]
        if box is None and not names:
            targets = {None: compile_target(schema, model, options)}
        else:
            targets = _of_tools(box, names)
        session = Session(random.randrange(10**6) if seed is None else seed, examples)
        try:
            session.add_parsing(targets, _parser(parser, refusals), faults or ROWS)
            if execute:
                _add_calls(session, box, names, context)
        except ValueError as error:
            raise SetupError(str(error)) from None
        _run(session)
        run = {"parser": parser or "argguard", **session.results()}
    for finding in run["findings"]:
        finding["reproduce"] = _reproduction(finding, session.seed)
    if html is not None:
        shown = session.excerpts() if show_values else {}
        write_page(fuzz_report(run, run["findings"], shown, show_values=show_values), html)
    if as_json:
        print_json(json.dumps(run, indent=2))
    else:
        print_report(
            fuzz_report(run, smallest_of_each_cause(run["findings"]), {}, show_values=True)
        )
    has_run_nothing = execute and not run["executed"]
    if has_run_nothing and not run["findings"]:
        name, why = next(iter(run["not_executed"].items()))
        raise SetupError(f"no tool could be run; {name} was not, because {why}")
    sys.exit(1 if run["findings"] else 0)


def _of_tools(box: Any, names: tuple[str, ...]) -> dict[str | None, Pipeline]:
    if box is None:
        raise SetupError("--tool needs --tools")
    declared = box._declarations
    if unknown := [name for name in names if name not in declared]:
        raise SetupError(f"there is no tool {unknown[0]}: choose from {listing(declared)}")
    return {name: declared[name].pipeline for name in names or declared}


def _parser(reference: str | None, refusals: tuple[str, ...]) -> Parser | None:
    if reference is None:
        if refusals:
            raise SetupError("--refusal needs --parser")
        return None
    parse = load_object(reference)
    if not callable(parse) or inspect.iscoroutinefunction(parse):
        raise SetupError(f"{reference} must be a plain function that takes text")
    errors = tuple(map(load_object, refusals))
    for name, error in zip(refusals, errors, strict=True):
        if not (isinstance(error, type) and issubclass(error, BaseException)):
            raise SetupError(f"{name} is not an exception class")
    return Parser(parse, (ValueError, *errors))


def _add_calls(session: Session, box: Any, names: tuple[str, ...], reference: str | None) -> None:
    if not isinstance(box, Toolbox):
        raise SetupError("--execute needs a Toolbox: give --tools pkg.mod:box")
    context = None if reference is None else load_object(reference)
    for name in names or box._tools:
        if (why := why_not(box, name, context, is_named=bool(names))) is None:
            session.add_calls(box, name, context)
        elif names:
            raise SetupError(f"{name} cannot be run: {why}")
        else:
            session.not_executed[name] = why


def _run(session: Session) -> None:
    is_hidden = not sys.stderr.isatty()
    with click.progressbar(
        session.steps(), length=session.size, label="Fuzzing", file=sys.stderr, hidden=is_hidden
    ) as steps:
        for _ in steps:
            pass


def _reproduction(finding: dict[str, Any], seed: int) -> str:
    """This command, narrowed to the examples that lead to `finding`."""
    context = click.get_current_context()
    words = ["argguard", "fuzz"]
    for flag in context.command.params:
        name = flag.name or ""
        is_given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if is_given and name not in _NOT_REPEATED:
            words += _as_words(flag, context.params[name])
    if finding["tool"]:
        words += ["--tool", finding["tool"]]
    if finding["fault"]:
        words += ["--fault", finding["fault"]]
    else:
        words.append("--execute")
    return shlex.join([*words, "--seed", str(seed), "--examples", str(finding["examples"])])


def _as_words(flag: click.Parameter, value: Any) -> list[str]:
    if value is True:
        return flag.opts[:1]
    if value is False:
        return flag.secondary_opts
    values = value if isinstance(value, tuple) else [value]  # A tuple is a repeated flag.
    return [word for each in values for word in (flag.opts[0], str(each))]
