"""`argguard serve`: latency beside two other proxies, many streams, memory, a dead upstream."""

import http.client
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.case_files import ROOT
from tests.support.gateway_servers import PROSE, arguments
from tests.support.measure import print_table
from tests.support.sdks import (
    ASK,
)
from tests.support.servers import gateway

LITELLM = "litellm[proxy]==1.108.22"
SCRATCH = ROOT / ".litellm_cache"
KINDS = [(model, stream) for model in ("native", "leaked") for stream in (False, True)]
ROUNDS, STREAMS, REQUESTS = 200, 500, 20_000


@contextmanager
def started(*command, **settings):
    """Yields the URL and the process of a server. PORT in its command stands for a free port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(port) if word == "PORT" else word for word in command]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=ROOT, **settings) as child:
        try:
            while not is_listening(port):
                assert child.poll() is None, f"{command} ended"
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}", child
        finally:
            child.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def own_server(*upstream):
    return started(sys.executable, "-m", "tests.support.gateway_servers", "PORT", *upstream)


def litellm_proxy(upstream):
    uv = Path(sys.executable).with_name("uv")
    subprocess.run(
        [uv, "venv", "-q", "--allow-existing", "-p", sys.executable, SCRATCH], check=True
    )
    subprocess.run([uv, "pip", "install", "-q", "-p", SCRATCH, LITELLM], check=True)
    route = {"api_base": f"{upstream}/v1", "api_key": "-"}
    models = [
        {"model_name": name, "litellm_params": route | {"model": f"openai/{name}"}}
        for name in ("native", "leaked")
    ]
    (config := SCRATCH / "config.yaml").write_text(json.dumps({"model_list": models}))
    # Each of these tables would otherwise be fetched from the internet.
    tables = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES")
    env = os.environ | {f"LITELLM_LOCAL_{table}": "True" for table in tables}
    env |= {"LITELLM_LOG": "ERROR", "LITELLM_MASTER_KEY": "sk-benchmark"}
    flags = ("--host", "127.0.0.1", "--port", "PORT", "--keepalive_timeout", "600")
    return started(SCRATCH / "bin" / "litellm", "--config", config, *flags, env=env)


def connect(url):
    return closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=300))


def ask(connection, model, stream, amount=1250, **pace):
    messages = [{"role": "user", "content": json.dumps({"amount": amount, **pace})}]
    body = json.dumps(ASK["openai"] | {"model": model, "stream": stream, "messages": messages})
    headers = {"content-type": "application/json", "authorization": "Bearer sk-benchmark"}
    connection.request("POST", "/v1/chat/completions", body.encode(), headers)
    response = connection.getresponse()
    assert response.status == 200, response.read()
    return response


def is_whole(body, stream, amount=1250):
    """Whether a reply has all of its prose, and then the call that was asked for."""
    if stream:
        *events, last = [line[6:] for line in body.splitlines() if line.startswith(b"data: ")]
        if last != b"[DONE]":
            return False
        said = [json.loads(event)["choices"][0]["delta"] for event in events]
    else:
        said = [json.loads(body)["choices"][0]["message"]]
    text = "".join(part.get("content") or "" for part in said)
    calls = [call["function"] for part in said for call in part.get("tool_calls") or ()]
    written = "".join(call.get("arguments") or "" for call in calls)
    return text == PROSE and json.loads(written or "null") == arguments(amount)


def latency(upstream):
    with ExitStack() as stack:
        urls = {
            "direct": upstream,
            "bare": stack.enter_context(own_server(upstream))[0],
            "LiteLLM": stack.enter_context(litellm_proxy(upstream))[0],
            "argguard": stack.enter_context(gateway(upstream)).url,
        }
        connections = {name: stack.enter_context(connect(url)) for name, url in urls.items()}
        rows = [latency_row(connections, *kind) for kind in KINDS]
    header = ["Call", "direct", "bare Starlette", "LiteLLM", "argguard", "/ bare", "/ LiteLLM"]
    print_table(f"Median ms of {ROUNDS} requests, and what each proxy adds", header, rows)


def latency_row(connections, model, stream):
    times, names = {name: [] for name in connections}, list(connections)
    for turn in range(-20, ROUNDS):  # The first ones warm up.
        for name in names[turn % 4 :] + names[: turn % 4]:
            began = time.perf_counter()
            body = ask(connections[name], model, stream).read()
            times[name].append(time.perf_counter() - began)
            assert is_whole(body, stream) == (model == "native" or name == "argguard"), body
            time.sleep(0.01)  # A proxy tidies up after its reply, which must not cost the next.
    direct, *others = (1000 * statistics.median(own[-ROUNDS:]) for own in times.values())
    bare, litellm, argguard = added = [other - direct for other in others]
    label = f"{model}, {'streamed' if stream else 'whole'}"
    ratios = f"{argguard / bare:.2f}", f"{argguard / litellm:.2f}"
    return [label, f"{direct:.2f}", *(f"+{ms:.2f}" for ms in added), *ratios]


def resident_mib(running):
    return f"{psutil.Process(running.process.pid).memory_info().rss / 2**20:.1f}"


def many_streams(upstream):
    def one(amount):
        with connect(running.url) as connection:
            model = ("native", "leaked")[amount % 2]
            body = ask(connection, model, True, amount, party=STREAMS, pause=0.1).read()
            return is_whole(body, True, amount)

    with gateway(upstream) as running, ThreadPoolExecutor(STREAMS) as pool:
        began = time.perf_counter()
        whole = sum(pool.map(one, range(STREAMS)))
        row = [STREAMS, whole, f"{time.perf_counter() - began:.1f}", resident_mib(running)]
    print_table("Streams that are all open at once", ["open", "whole", "seconds", "MiB"], [row])


def memory(upstream):
    marks, sizes = (1000, 5000, 10_000, 15_000, REQUESTS), []
    with gateway(upstream) as running, connect(running.url) as connection:
        for number in range(1, REQUESTS + 1):
            model, stream = KINDS[number % 4]
            assert is_whole(ask(connection, model, stream, number).read(), stream, number)
            if number in marks:
                sizes.append(resident_mib(running))
    print_table("Resident memory", ["After requests", *marks], [["MiB", *sizes]])


def killed_upstream():
    """One stream stalls after each event from the first up to the stop reason. Then SIGKILL."""
    with own_server() as (upstream, process), gateway(upstream) as running, ExitStack() as stack:
        responses = []
        for model in ("native", "leaked"):
            with connect(upstream) as connection:
                count = ask(connection, model, True).read().count(b"data: ")
            for stall in range(1, count - 1):
                connection = stack.enter_context(connect(running.url))
                responses.append(ask(connection, model, True, stall=stall))
        time.sleep(2)  # For each stream to reach its stall.
        process.kill()
        bodies = [response.read() for response in responses]
    errors = sum(b"upstream_failed" in body for body in bodies)
    calls = sum(b"tool_call" in body or b"ACC" in body for body in bodies)
    header = ["streams", "ended in an error", "held any part of a call"]
    print_table("The upstream killed in mid-stream", header, [[len(bodies), errors, calls]])


def main():
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    with own_server() as (upstream, _):
        latency(upstream)
        many_streams(upstream)
        killed_upstream()
        memory(upstream)


if __name__ == "__main__":
    main()
