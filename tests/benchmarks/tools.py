"""The Toolbox: concurrency, the cost of one call beside two frameworks, and leaks."""

import asyncio
import gc
import json
import statistics
import threading
import time
import tracemalloc

from agents import function_tool
from agents.tool_context import ToolContext
from langchain_core.tools import tool as langchain_tool

from argguard import Call, Toolbox
from tests.support.measure import print_table

ARGUMENTS = {"a": 1, "b": 2}
CALL = Call("c", "add", ARGUMENTS)


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def add_async(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def nap(ms: int):
    time.sleep(ms / 1000)


async def nap_async(ms: int):
    await asyncio.sleep(ms / 1000)


def box_of(func, name):
    box = Toolbox()
    box.tool(func, name=name)
    return box


async def seconds_each(invoke, count):
    start = time.perf_counter()
    for _ in range(count):
        if asyncio.iscoroutine(value := invoke()):
            await value
    return (time.perf_counter() - start) / count


async def concurrency():
    rows = []
    calls = [Call(f"c{ms}", "nap", {"ms": ms}) for ms in (400, 600, 800)]
    threads, tasks = box_of(nap, "nap"), box_of(nap_async, "nap")
    assert all(outcome.ok for outcome in threads.execute(calls) + await tasks.aexecute(calls))
    ways = {"threads": lambda: threads.execute(calls), "asyncio": lambda: tasks.aexecute(calls)}
    for name, invoke in ways.items():
        seconds = statistics.median([await seconds_each(invoke, 1) for _ in range(3)])
        rows.append([name, f"{seconds * 1000:.1f}", f"{seconds / 0.8 - 1:.2%}"])
    print_table("Tools of 400, 600 and 800 ms", ["", "Median of 3, ms", "Over the longest"], rows)


async def invocations(func, blocking):
    box, chain, agents = box_of(func, "add"), langchain_tool(func), function_tool(func)
    message = {"type": "tool_call", "id": "c", "name": chain.name, "args": ARGUMENTS}
    text = json.dumps(ARGUMENTS)
    context = ToolContext(None, tool_name=agents.name, tool_call_id="c", tool_arguments=text)
    assert (await box.aexecute(CALL))[0].result == await agents.on_invoke_tool(context, text) == 3
    assert (await chain.ainvoke(message)).content == "3"
    if blocking:
        return [lambda: box.execute(CALL), lambda: chain.invoke(message)]
    return [
        lambda: box.aexecute(CALL),
        lambda: chain.ainvoke(message),
        lambda: agents.on_invoke_tool(context, text),
    ]


async def overhead():
    rows = []
    ways = {
        "sync tool, sync caller": (add, True),
        "sync tool, async caller": (add, False),
        "async tool, async caller": (add_async, False),
    }
    for name, way in ways.items():
        peers = await invocations(*way)
        rounds = [[await seconds_each(invoke, 200) for invoke in peers] for _ in range(7)]
        best = [min(column) for column in zip(*rounds, strict=True)]
        cells = [f"{each * 1e6:.0f} ({each / best[0]:.2f})" for each in best]
        rows.append([name, *cells, "no sync API"][:4])
    header = ["", "argguard", "LangChain", "Agents SDK"]
    print_table("One call, µs (ratio to argguard)", header, rows)


async def in_use():
    await asyncio.sleep(0.1)
    gc.collect()
    return threading.active_count(), tracemalloc.get_traced_memory()[0]


async def leaks():
    rows = []
    threads, tasks = box_of(add, "add"), box_of(add_async, "add")
    ways = {"threads": lambda: threads.execute(CALL), "asyncio": lambda: tasks.aexecute(CALL)}
    tracemalloc.start()
    for name, invoke in ways.items():
        await seconds_each(invoke, 500)
        before = await in_use()
        await seconds_each(invoke, 10_000)
        after = await in_use()
        rows.append([name, after[0] - before[0], after[1] - before[1]])
    tracemalloc.stop()
    print_table("10,000 calls", ["", "Threads gained", "Bytes gained"], rows)


def main():
    for part in (concurrency, overhead, leaks):
        asyncio.run(part())


if __name__ == "__main__":
    main()
