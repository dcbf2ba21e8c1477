"""What `argguard serve` spends on new tool names, on a long held call and on ever-new schemas."""

import json
import statistics
import time

import httpx2
import psutil

from tests.support.measure import print_table
from tests.support.servers import Upstream, chunk, gateway, sse
from tests.support.wire import read_reply

TOOLS, ROUNDS = 300, 40
CALL_BYTES = 200_000
PATHS, MARKS = 1000, (100, 500, 1000, 1500, 2000)


def leak_the_call(handler):
    """The upstream. The request's message holds the call, and the length of each event's text."""
    wish = json.loads(json.loads(handler.body)["messages"][0]["content"])
    text, size = f"On it.\n<tool_call>{json.dumps(wish['call'])}</tool_call>", wish["size"]
    events = [chunk(content=text[start : start + size]) for start in range(0, len(text), size)]
    handler.start()
    for start in range(0, len(events), 100):
        handler.write(sse(*events[start : start + 100]))
    handler.write(sse(chunk("stop"), "[DONE]"))
    handler.write(b"")


def tool(name, **path):
    schema = {"type": "object", "properties": {"path": {"type": "string", **path}}}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def ask(client, tools, path, size=4):
    """Have the first tool called, and give the seconds that it took."""
    name, arguments = tools[0]["function"]["name"], {"path": path}
    wish = {"call": {"name": name, "arguments": arguments}, "size": size}
    messages = [{"role": "user", "content": json.dumps(wish)}]
    body = json.dumps({"model": "m", "stream": True, "messages": messages, "tools": tools})
    began = time.perf_counter()
    response = client.post("/v1/chat/completions", content=body)
    seconds = time.perf_counter() - began
    (call,) = read_reply("openai", True, response.text).calls
    assert (call.name, call.arguments) == (name, arguments)
    return seconds


def new_names(client, _):
    def named(number):
        return [tool(f"server{number}_tool{n}", description=f"{number} {n}") for n in range(TOOLS)]

    rounds = [(ask(client, named(0), "a"), ask(client, named(n + 1), "a")) for n in range(ROUNDS)]
    known, new = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    row = [f"{known:.1f}", f"{new:.1f}", f"{new / known:.2f}"]
    title = f"Median ms of a leaked call among {TOOLS} tools"
    print_table(title, ["known names and schemas", "new ones", "ratio"], [row])


def long_call(client, process):
    ask(client, [tool("write")], "a")
    before = process.memory_info().rss / 2**20
    seconds = ask(client, [tool("write")], "some words\n" * (CALL_BYTES // 12), size=1)
    with open(f"/proc/{process.pid}/status") as status:
        peak = next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM"))
    row = [f"{before:.1f}", f"{peak:.1f}", f"{peak - before:.1f}", f"{seconds:.1f}"]
    title = f"A leaked call of {CALL_BYTES // 1000} kB in events of one character"
    print_table(title, ["MiB before", "at the peak", "added", "seconds"], [row])


def new_schemas(client, process):
    sizes = []
    for number in range(1, MARKS[-1] + 1):
        paths = [f"src/package_{number}/module_{n}.py" for n in range(PATHS)]
        ask(client, [tool("open", enum=paths)], paths[0], size=100)
        if number in MARKS:
            sizes.append(f"{process.memory_info().rss / 2**20:.1f}")
    title = f"Resident memory, with a new enum of {PATHS} paths in each request"
    print_table(title, ["After requests", *MARKS], [["MiB", *sizes]])


def main():
    for measure in (new_names, long_call, new_schemas):
        with (
            Upstream(leak_the_call) as upstream,
            gateway(upstream.url) as running,
            httpx2.Client(base_url=running.url, timeout=300, trust_env=False) as client,
        ):
            measure(client, psutil.Process(running.process.pid))


if __name__ == "__main__":
    main()
