import asyncio
import contextvars
import itertools
import os
import subprocess
import sys
import threading
import time
from datetime import date
from functools import partial

import pytest
from prometheus_client import REGISTRY
from pydantic import BaseModel

from argguard import Toolbox, ToolError
from tests.tools.helpers import PATIENCE, call, codes, eventually, yes

NONE = {"type": "object", "properties": {}}


class Reading(BaseModel):
    value: float


def box_of(func, **options):
    box = Toolbox(approve=yes)
    box.register("it", NONE, func, **options)
    return box


def test_calls_overlap_and_keep_their_order(execute):
    box, barrier = Toolbox(), threading.Barrier(3, timeout=PATIENCE)

    @box.tool
    def meet(n: int):
        barrier.wait()
        return n

    outcomes = execute(box, [call("meet", f"c{n}", n=n) for n in (0, 1, 2, 0)])
    assert [(o.call.id, o.result) for o in outcomes[:3]] == [("c0", 0), ("c1", 1), ("c2", 2)]
    assert outcomes[3].error.code == "duplicate_call"


@pytest.mark.parametrize(
    "options", [{"parallel_safe": False}, {"side_effect": True}, {"max_concurrency": 1}], ids=str
)
def test_marked_calls_never_overlap(execute, options):
    log = []
    box = box_of(lambda: [log.append("in"), time.sleep(0.02), log.append("out")], **options)
    assert codes(execute(box, [call("it") for _ in range(4)])) == ["ok"] * 4
    assert log == ["in", "out"] * 4


def test_after_reorders_and_skips(execute):
    box, log = Toolbox(approve=yes), []
    box.register("last", NONE, lambda: log.append("last"), after=["it"], side_effect=True)
    box.register("it", NONE, lambda: [time.sleep(0.02), log.append("it")], after=["first"])
    box.register("first", NONE, lambda: [time.sleep(0.04), log.append("first")], read_only=True)
    assert codes(execute(box, [call("last"), call("it"), call("first")])) == ["ok"] * 3
    refused = execute(box, [call("last"), call("it"), call("first", wrong=1)])
    assert codes(refused) == ["skipped", "skipped", "invalid"]
    assert log == ["first", "it", "last"]


def test_a_rate_limit_holds_across_turns(execute):
    box = box_of(lambda: 1, rate_limit=(2, 3600))
    assert [codes(execute(box, call("it")))[0] for _ in range(3)] == ["ok", "ok", "limit"]
    waiting = box_of(lambda: 1, rate_limit=(1, 0.02))
    assert codes(execute(waiting, [call("it") for _ in range(3)])) == ["ok"] * 3


def test_a_hung_tool_keeps_its_slot_but_hangs_nobody(execute, release):
    box = box_of(lambda: release.wait(PATIENCE), timeout=0.1, max_concurrency=1)
    box.register("other", NONE, lambda: 1)
    outcomes = execute(box, [call("it"), call("it"), call("other")])
    assert sorted(codes(outcomes)) == ["ok", "skipped", "timeout"]
    release.set()
    eventually(lambda: execute(box, call("it"))[0].ok)


def test_a_hung_tool_does_not_hold_up_the_exit():
    script = (
        "import argguard, time; box = argguard.Toolbox()\n"
        "box.register('it', {}, lambda: time.sleep(600), timeout=0.05)\n"
        "print(box.execute(argguard.Call('a', 'it', {}))[0].error.code)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b"timeout\n"


def test_an_async_tool_is_cancelled_at_its_timeout(execute):
    cancelled = threading.Event()

    async def hang():
        try:
            await asyncio.sleep(600)
        finally:
            cancelled.set()

    assert codes(execute(box_of(hang, timeout=0.3), call("it"))) == ["timeout"]
    assert cancelled.wait(PATIENCE)


def test_async_code_sees_context_variables_even_inside_a_running_loop(execute):
    variable = contextvars.ContextVar("variable")
    variable.set("mine")

    async def read():
        return variable.get()

    box = box_of(read)
    box.register("wrapped", NONE, lambda: read())
    calls = [call("it"), call("wrapped")]

    async def nested():
        return box.execute(calls)

    assert [o.result for o in execute(box, calls) + asyncio.run(nested())] == ["mine"] * 4


def raise_secret(kind):
    raise kind("secret")


@pytest.mark.parametrize("kind", [OSError, SystemExit, asyncio.CancelledError, ToolError])
@pytest.mark.parametrize("way", ["thread", "task", "process"])
def test_only_a_tool_error_speaks_to_the_model(execute, kind, way):
    fail = partial(raise_secret, kind)

    async def fail_later():
        fail()

    isolation = "process" if way == "process" else "thread"
    box = box_of(fail_later if way == "task" else fail, isolation=isolation)
    [outcome] = execute(box, call("it"))
    assert (outcome.error.code, type(outcome.exception)) == ("tool_failed", kind)
    assert ("secret" in outcome.to_json()) == (kind is ToolError)


RESULTS = {
    "typed": ({"a": (date(2025, 1, 2), b"x", Reading(value=1))}, "ok"),
    "nan": ([float("nan")], "tool_failed"),
    "nan in a model": (Reading(value=float("nan")), "tool_failed"),
    "binary": (b"\xff", "tool_failed"),
    "surrogate": ("\ud800", "tool_failed"),
    "endless": (itertools.count(), "tool_failed"),
    "huge": ("x" * 2_000_000, "limit"),
}


@pytest.mark.parametrize(("value", "code"), RESULTS.values(), ids=list(RESULTS))
def test_results(value, code):
    assert codes(box_of(lambda: value).execute(call("it"))) == [code]


def spin(folder):
    (folder / "pid").write_text(str(os.getpid()))
    while True:
        time.sleep(0.01)


def test_a_process_is_really_ended(execute, tmp_path):
    box = box_of(partial(spin, tmp_path), isolation="process", timeout=0.5)
    box.register("dies", NONE, partial(os._exit, 3), isolation="process")
    box.register("pid", NONE, os.getpid, isolation="process")
    outcomes = execute(box, [call("it"), call("dies"), call("pid")])
    assert codes(outcomes) == ["timeout", "tool_failed", "ok"]
    assert outcomes[2].result != os.getpid()
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_metrics_carry_registered_names_only():
    box = Toolbox()
    box.register("counted", NONE, lambda: 1)
    box.execute("{'name': 'counted', 'arguments': {},}")
    box.execute([call("counted"), call("invented")])
    count = REGISTRY.get_sample_value
    assert count("function_call_proxy_success_total", {"tool": "counted"}) == 2
    assert count("function_call_proxy_repair_success_total", {"tool": "counted"}) == 1
    labels = {"tool": "(unregistered)", "code": "unknown_tool"}
    assert count("function_call_proxy_errors_total", labels) >= 1
