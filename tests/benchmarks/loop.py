"""Streaming previews, early starts, and the loop's overhead beside three frameworks.

`--full` makes LangChain parse every prefix, which takes minutes, rather than one in 25.
"""

import asyncio
import json
import os
import statistics
import sys
import time

import argguard
from argguard.testing import Reply, ScriptedModel
from tests.support.measure import print_table

TURNS = 8
ROUNDS = 25


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def accumulate(text):
    """The seconds that it takes to stream `text` in 20-byte chunks, with a preview for each."""

    def chunk(reason=None, **function):
        delta = {"tool_calls": [{"index": 0, "function": function}]} if function else {}
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    pieces = [chunk(arguments=text[i : i + 20]) for i in range(0, len(text), 20)]
    payloads = [chunk(name="write"), *pieces, chunk("tool_calls")]

    def work():
        stream = argguard.StreamAccumulator("openai")
        previews = sum(len(stream.feed(payload)) for payload in payloads)
        assert previews == len(pieces) and stream.close()[0].call.error is None

    return statistics.median(timed(work) for _ in range(5))


def previews():
    from langchain_core.utils.json import parse_partial_json

    step = 1 if "--full" in sys.argv else 25
    shapes = {
        "one long string": lambda n: {"path": "a.txt", "text": "A line of the file.\n" * 4760 * n},
        "many rows": lambda n: {"rows": [{"id": 1234, "name": "a row's name"}] * 2630 * n},
    }
    rows = []
    for name, shape in shapes.items():
        text = json.dumps(shape(1))
        ends = range(20, len(text) + 20, 20)[step // 2 :: step]
        peer = step * sum(timed(lambda: parse_partial_json(text[:end])) for end in ends)  # noqa: B023
        ours, tenfold = accumulate(text), accumulate(json.dumps(shape(10)))
        figures = [f"{ours * 1000:.0f} ms", f"{peer:.1f} s", f"{peer / ours:,.0f}x"]
        rows.append([name, *figures, f"{tenfold / ours:.1f}x"])
    peer_name = "`parse_partial_json`" + (f" (1 prefix in {step}, scaled)" if step > 1 else "")
    head = ["100 kB in 20-byte chunks", "argguard", peer_name, "ratio", "argguard's time for 1 MB"]
    print_table("Previews", head, rows)


def early_start():
    def run(client, seconds, read_only):
        box = argguard.Toolbox()

        @box.tool(read_only=read_only)
        def weather(city: str) -> None:
            time.sleep(seconds[city])

        return timed(lambda: argguard.run(client, box, "Go.", model="m", stream=True))

    cities = ("Istanbul", "Oslo", "Seoul")
    calls = Reply(calls=[("weather", {"city": city}) for city in cities])
    rows = []
    script = lambda request: "Done." if len(request["messages"]) > 1 else calls  # noqa: E731
    with ScriptedModel(script, chunk_size=4, pause=0.025) as model, model.client() as client:
        for times in ((0.4, 0.2, 0.05), (0.2, 0.2, 0.2)):
            seconds = dict(zip(cities, times, strict=True))
            late, early = (
                min(run(client, seconds, mark) for _ in range(3)) for mark in (False, True)
            )
            figures = [f"{value * 1000:.0f} ms" for value in (late, early, late - early)]
            rows.append([", ".join(f"{t * 1000:.0f}" for t in times), *figures])
    head = ["Three tools take (ms)", "after the turn", "started early", "saved"]
    print_table("Starting early, at 25 ms a chunk", head, rows)


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def bare_sdk(client, url):
    schema = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}
    tools = [{"type": "function", "function": {"name": "add", "parameters": schema}}]

    async def run():
        messages = [{"role": "user", "content": "Go."}]
        while True:
            reply = await client.chat.completions.create(model="m", messages=messages, tools=tools)
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.to_dict())
            for call in message.tool_calls:
                result = await add(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": str(result)})

    return run


def with_argguard(client, url):
    box = argguard.Toolbox()
    box.tool(add)

    async def run():
        return (await argguard.arun(client, box, "Go.", model="m")).text

    return run


def with_langchain(client, url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    agent = create_agent(ChatOpenAI(model="m", base_url=url, api_key="unused"), [add])

    async def run():
        return (await agent.ainvoke({"messages": [("user", "Go.")]}))["messages"][-1].content

    return run


def with_pydantic_ai(client, url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client)), tools=[add])

    async def run():
        return (await agent.run("Go.")).output

    return run


def with_agents_sdk(client, url):
    import agents

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("m", client)
    agent = agents.Agent("adder", model=model, tools=[agents.function_tool(add)])

    async def run():
        return (await agents.Runner.run(agent, "Go.")).final_output

    return run


LOOPS = {
    "bare SDK, no checks": bare_sdk,
    "argguard": with_argguard,
    "LangChain": with_langchain,
    "Pydantic AI": with_pydantic_ai,
    "Agents SDK": with_agents_sdk,
}


def add_until_done(request):
    results = [m["content"] for m in request["messages"] if m["role"] == "tool"]
    assert all("42" in result for result in results)
    return Reply(calls=[("add", {"a": 40, "b": 2})]) if len(results) < TURNS - 1 else "Done."


async def overhead():
    times = {name: [] for name in LOOPS}
    with ScriptedModel(add_until_done) as model:
        async with model.client(asynchronous=True) as client:
            runs = {name: make(client, model.url) for name, make in LOOPS.items()}
            for _ in range(ROUNDS):  # Interleaved, so that noise falls on all alike.
                for name, run in runs.items():
                    start = time.perf_counter()
                    assert await run() == "Done."
                    times[name].append((time.perf_counter() - start) * 1000 / TURNS)
    medians = {name: statistics.median(samples) for name, samples in times.items()}
    floor, ours = medians["bare SDK, no checks"], medians["argguard"]
    rows = [[n, f"{t:.2f}", f"{t - floor:.2f}", f"{t / ours:.2f}x"] for n, t in medians.items()]
    head = ["Loop", "ms a turn", "above the bare SDK", "ratio to argguard"]
    print_table(f"Overhead: median of {ROUNDS} runs of {TURNS} turns on loopback", head, rows)


def main():
    os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
    os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", PYDANTIC_AI_NO_BANNER="1")
    previews()
    early_start()
    asyncio.run(overhead())


if __name__ == "__main__":
    main()
