"""`audit`: batches go out to the workers, and their tallies come back in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Unpack

from argguard._calls.declarations import Tools, declarations_of
from argguard._pipeline.options import ParseOptions
from argguard.testing._audit.batches import Batch, batches
from argguard.testing._audit.report import AuditReport, Totals
from argguard.testing._audit.shipping import ShippedTools
from argguard.testing._audit.tally import Tally, tally_of

LogPath = str | os.PathLike[str]

_IN_FLIGHT = 32  # The most batches under way. `Executor.map` would read the whole log first.


def audit(
    logs: LogPath | Iterable[LogPath],
    tools: Tools,
    *,
    executor: Executor | None = None,
    export: LogPath | None = None,
    show_values: bool = False,
    **options: Unpack[ParseOptions],
) -> AuditReport:
    """Check the calls in JSON Lines `logs` against `tools`, and count what came of them.

    No tool runs. `export` names a file for the refused calls. Only with `show_values` does the
    report hold arguments. A Toolbox keeps its own `options`.
    """
    if isinstance(logs, str | os.PathLike):
        logs = [logs]
    paths = [os.fspath(log) for log in logs]
    if isinstance(tools, ShippedTools):
        shipped = tools
    else:
        shipped = ShippedTools(declarations_of(tools, **options), tools)
    check_paths(paths, export)
    totals = Totals(shipped._declarations)
    work = partial(tally_of, tools=shipped, show_values=show_values, export=export is not None)
    pending = chain.from_iterable(map(batches, paths))
    with ExitStack() as stack:
        cases = None if export is None else stack.enter_context(open(export, "w", encoding="utf-8"))
        for tally in map(work, pending) if executor is None else _spread(work, pending, executor):
            totals.add(tally)
            if cases is not None:
                cases.writelines(tally.cases)
    return totals.report()


def check_paths(logs: Iterable[str], output: LogPath | None) -> None:
    """Raise before any work if a log is missing, or would be overwritten."""
    has_output_file = output is not None and os.path.isfile(output)
    for log in logs:
        if log == "-" and not has_output_file:
            continue
        status = os.stat(0 if log == "-" else log)  # Standard input may be redirected from it.
        if output and has_output_file and os.path.samestat(status, os.stat(output)):
            raise ValueError(f"{output} is one of the logs, and would be overwritten")


def _spread(
    work: Callable[[Batch], Tally], pending: Iterable[Batch], executor: Executor
) -> Iterator[Tally]:
    futures: deque[Future[Tally]] = deque()
    try:
        for batch in pending:
            futures.append(executor.submit(work, batch))
            if len(futures) == _IN_FLIGHT:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        for future in futures:
            future.cancel()
