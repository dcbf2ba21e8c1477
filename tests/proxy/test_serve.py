"""`argguard serve` as an HTTP server: what it passes on, refuses, logs and survives."""

import asyncio
import gzip
import http.client
import json
import os
import re
import resource
import signal
import socket
import threading
import time
from datetime import datetime

import anthropic
import httpx2
import openai
import psutil
import pytest
from click.testing import CliRunner

from argguard._cli.main import main
from argguard._proxy.gateway import app, relay
from argguard._proxy.gateway.relay import MAX_REQUEST_BYTES
from argguard._proxy.gateway.upstream import Upstream as Address
from argguard.testing import Reply, ScriptedModel
from tests.support.adapter_cases import WHOLE
from tests.support.sdks import (
    ASK,
    BAD,
    FENCED,
    GOOD,
    MEANT,
    calls_in,
    completion,
    final,
    plain_client,
)
from tests.support.servers import Upstream, call_chunk, chunk, gateway, sse
from tests.support.wire import payloads_in

LEAK = f'<tool_call>{{"name": "transfer", "arguments": {WHOLE}}}</tool_call>'
STREAM = {"model": "m", "stream": True, **ASK["openai"]}
PATHS = {"openai": "chat/completions", "responses": "responses", "anthropic": "messages"}


@pytest.fixture(scope="module")
def pair():
    with Upstream() as upstream, gateway(f"{upstream.url}/api/v1") as running:
        yield upstream, running
    assert not any("Traceback" in line or "sk-secret" in line for line in running.lines)


@pytest.fixture
def upstream(pair):
    pair[0].seen.clear()
    return pair[0]


@pytest.fixture
def url(pair):
    return pair[1].url


def post(url, body=STREAM):
    return httpx2.post(f"{url}/v1/chat/completions", json=body, timeout=30)


@pytest.mark.parametrize(
    ("base", "path", "sent"),
    [
        ("/v1", "/v1/models", "/v1/models"),
        ("/v1/", "/models", "/v1/models"),
        ("", "/v1/models", "/v1/models"),
        ("", "/api/tags", "/api/tags"),
        ("/paas/v4", "/v1/models", "/paas/v4/models"),
        ("/anthropic", "/v1/messages", "/anthropic/v1/messages"),
        ("/v1?version=2", "/v1/a%2Fb", "/v1/a%2Fb?version=2"),
        ("/v1", "/api/chat", "/api/chat"),
        ("/v1", "/v1/api/chat", "/api/chat"),
        ("/api", "/api/chat", "/api/chat"),
        ("/ollama/v1", "/api/tags", "/ollama/api/tags"),
        ("/v1", "/v1beta/models/m:generateContent", "/v1beta/models/m:generateContent"),
        ("/v1beta", "/v1beta/models", "/v1beta/models"),
        ("/v1beta/openai", "/v1beta/models", "/v1beta/models"),
        ("/v1beta/openai", "/v1/chat/completions", "/v1beta/openai/chat/completions"),
        ("", "//127.0.0.1:2/x", "//127.0.0.1:2/x"),
    ],
)
def test_a_base_url_works_with_or_without_v1(base, path, sent):
    url = Address(f"http://127.0.0.1:1{base}").request("GET", path.encode(), b"", [], b"").url
    assert (url.netloc, url.raw_path.decode()) == (b"127.0.0.1:1", sent)


def test_other_requests_pass_untouched(upstream, url):
    body = gzip.compress(b"teapot")
    headers = [("content-encoding", "gzip"), ("set-cookie", "a=1"), ("set-cookie", "b=2")]
    upstream.answer = lambda h: h.whole(body, 418, headers)
    own = {"authorization": "Bearer sk-secret", "connection": "x-hop", "x-hop": "1"}
    first = httpx2.post(f"{url}/v1/embeddings?a=%20", content=b"\xff", headers=own)
    httpx2.delete(f"{url}/v1/files/7")

    assert (first.status_code, first.content) == (418, b"teapot")
    assert first.headers.get_list("set-cookie") == ["a=1", "b=2"]
    one, two = upstream.seen
    assert (one.path, one.body) == ("/api/v1/embeddings?a=%20", b"\xff")
    assert (one.headers["authorization"], one.headers["x-hop"]) == ("Bearer sk-secret", None)
    assert (two.method, two.headers["cookie"], two.port) == ("DELETE", None, one.port)


def test_an_upstreams_error_to_a_guarded_request_keeps_its_status_and_headers(upstream, url):
    upstream.answer = lambda h: h.whole(b"slow down", 429, [("retry-after", "7")])
    response = post(url)
    assert (response.status_code, response.text) == (429, "slow down")
    assert response.headers["retry-after"] == "7"


def test_it_speaks_only_to_its_upstream(upstream, url):
    with Upstream(lambda h: h.whole({})) as other:
        elsewhere = other.url.removeprefix("http://")
        upstream.answer = lambda h: h.whole(b"", 307, [("location", other.url)])

        def status(target):
            connection = http.client.HTTPConnection(url.removeprefix("http://"))
            connection.request("GET", target, headers={"host": elsewhere})
            with connection.getresponse() as response:
                connection.close()
                return response.status

        assert [status(t) for t in ("/x", f"//{elsewhere}/x", f"/@{elsewhere}")] == [307] * 3
        assert [status(t) for t in ("/../x", "/v1/%2e%2e/x", f"@{elsewhere}/x")] == [400] * 3
        assert status(f"{other.url}/x") in (307, 400)
        assert post(url).status_code == 502  # The client would follow it to an unchecked reply.
    assert not other.seen
    assert {seen.headers["host"] for seen in upstream.seen} == {upstream.url[len("http://") :]}


def test_a_request_past_the_limit_is_refused_before_it_is_read(upstream, url):
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    connection.request("POST", "/v1/messages", headers={"content-length": MAX_REQUEST_BYTES + 1})
    response = connection.getresponse()
    assert (response.status, json.load(response)["error"]["type"]) == (413, "request_too_large")
    connection.close()

    endless = (b" " * (1 << 20) for _ in range(33))
    assert httpx2.post(f"{url}/v1/responses", content=endless, timeout=30).status_code == 413
    assert not upstream.seen


def test_a_compressed_request_does_not_go_by_unchecked(upstream, url):
    upstream.answer = lambda h: h.whole({})
    own = {"content": gzip.compress(json.dumps(STREAM).encode())}
    own["headers"] = {"content-encoding": "gzip"}
    refused = httpx2.post(f"{url}/v1/chat/completions", **own)
    assert (refused.status_code, refused.json()["error"]["code"]) == (415, "compressed_request")
    assert httpx2.post(f"{url}/v1/embeddings", **own).status_code == 200
    assert len(upstream.seen) == 1


@pytest.mark.parametrize("first", [call_chunk('{"account": "'), chunk(content="<tool_call>")])
def test_held_text_has_a_limit(upstream, url, first):
    def answer(handler):
        handler.start()
        handler.write(sse(first))
        more = "x" * 100_000
        is_text = "content" in first["choices"][0]["delta"]
        while True:
            handler.write(sse(chunk(content=more) if is_text else call_chunk(more, None)))

    upstream.answer = answer
    with pytest.raises(openai.APIError, match="larger than argguard can check") as raised:
        final(plain_client(url, "openai"), "openai", True)
    assert raised.value.code == "limit"
    assert "longer than 4194304" in raised.value.body["argguard"]["message"]


def test_endless_reasoning_has_a_limit(upstream, url):
    def answer(handler):
        handler.start()
        while True:
            handler.write(sse(chunk(reasoning_content="Hmm. " * 100_000)))

    upstream.answer = answer
    assert "The reply is longer than 16777216 bytes" in post(url).text[-1000:]


def test_an_observed_body_past_the_limit_goes_on_before_its_end():
    has_arrived = threading.Event()

    def answer(handler):
        handler.start(200, [("content-type", "application/json"), ("transfer-encoding", "chunked")])
        handler.write(b" " * 20_000)
        handler.write(b"{}" if has_arrived.wait(10) else b"late")
        handler.write(b"")

    flags = ("--observe", "--max-bytes", 1000)
    with Upstream(answer) as upstream, gateway(upstream.url, *flags) as running:
        url = f"{running.url}/chat/completions"
        with httpx2.stream("POST", url, json=ASK["openai"], timeout=30) as response:
            has_arrived.set()
            assert response.read() == b" " * 20_000 + b"{}"


def test_a_held_call_is_kept_alive_and_a_disconnect_cancels_it(upstream, url):
    cancelled = threading.Event()

    def answer(handler):
        handler.start()
        handler.write(sse(chunk(content="Paying. " + LEAK[:40])))
        while not handler.is_hung_up_on(0.5):
            handler.write(b": The server's own comments are no events.\n\n")
        cancelled.set()

    upstream.answer = answer
    with httpx2.stream("POST", f"{url}/v1/chat/completions", json=STREAM, timeout=15) as response:
        lines = (line for line in response.iter_lines() if line.startswith("data:"))
        assert '"Paying. "' in next(lines) and '"delta": {}' in next(lines)
    assert cancelled.wait(10)


def test_a_disconnect_cancels_a_request_that_has_no_reply_yet(upstream, url):
    cancelled = threading.Event()
    upstream.answer = lambda handler: handler.is_hung_up_on(30) and cancelled.set()
    with pytest.raises(httpx2.ReadTimeout):
        httpx2.post(f"{url}/v1/chat/completions", json=ASK["openai"], timeout=1)
    assert cancelled.wait(10)


def test_a_slow_reask_after_the_servers_own_rejection_is_kept_alive(upstream, url):
    alive = threading.Event()

    def answer(handler):
        if len(upstream.seen) == 1:
            handler.whole({"error": {"message": "Failed to parse input at pos 0: x"}}, 500)
        elif alive.wait(15):
            handler.whole({"error": {"message": "Busy."}}, 503)

    upstream.answer = answer
    with httpx2.stream("POST", f"{url}/v1/chat/completions", json=STREAM, timeout=15) as response:
        lines = filter(None, response.iter_lines())
        assert next(lines) == ": keep-alive"
        alive.set()
        assert json.loads(next(lines)[6:])["error"]["message"] == "Busy."


@pytest.mark.parametrize("start", [call_chunk(WHOLE), chunk(content=LEAK)])
@pytest.mark.parametrize("is_chunked", [True, False], ids=["broken", "closed"])
def test_an_upstream_that_dies_in_mid_stream_lets_no_call_through(upstream, url, start, is_chunked):
    def answer(handler):
        data = sse(start) + sse(call_chunk("ACC"))[:-60]
        handler.start(200, None if is_chunked else [("content-type", "text/event-stream")])
        (handler.write if is_chunked else handler.wfile.write)(data)
        handler.close_connection = True

    upstream.answer = answer
    text = post(url).text
    error = json.loads(text.strip().rpartition("data: ")[2])["error"]
    assert "ACC" not in text and "tool_call" not in text
    assert error["code"] == ("upstream_failed" if is_chunked else "cancelled")


def test_a_stream_that_passes_through_breaks_where_its_upstream_does(upstream, url):
    def answer(handler):
        handler.start()
        handler.write(sse(chunk(content="Hel")))
        handler.close_connection = True

    upstream.answer = answer
    with pytest.raises(httpx2.RemoteProtocolError):
        post(url, {"stream": True})


def test_a_stream_ends_at_its_last_event_and_its_connection_is_used_again(upstream, url):
    def answer(handler):
        handler.start()
        handler.write(sse(call_chunk(WHOLE), chunk("tool_calls"), "[DONE]"))
        handler.is_hung_up_on(30) if len(upstream.seen) == 3 else handler.write(b"")

    upstream.answer = answer
    for _ in range(3):
        assert post(url).text.endswith("data: [DONE]\n\n")
        time.sleep(0.2)
    assert len({seen.port for seen in upstream.seen}) == 1


def test_a_dead_upstream_is_a_502_that_names_it():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with gateway(f"{dead}?key=sk-secret") as running:
            for api in PATHS:
                with pytest.raises((openai.APIStatusError, anthropic.APIStatusError)) as raised:
                    final(plain_client(running.url, api), api, False)
                assert raised.value.status_code == 502 and dead in raised.value.message
    assert "sk-secret" not in raised.value.message + "".join(running.lines)


def test_a_refusal_that_outlasts_the_reasks_is_an_error_in_the_apis_shape():
    with ScriptedModel(lambda _: BAD) as model, gateway(model.url, "--reask", 1) as running:
        for api in PATHS:
            for stream in (False, True):
                with pytest.raises((openai.APIError, anthropic.APIError)) as raised:
                    final(plain_client(running.url, api), api, stream)
                body = raised.value.body
                error = body.get("error", body)["argguard"]
                assert (error["code"], error["problems"][0]["path"]) == ("invalid", "/amount")
                assert stream or raised.value.status_code == 422
    assert len(model.requests) == 12
    assert model.requests[1]["messages"][-1]["content"].startswith("The call to transfer was not")


def test_several_workers_share_the_metrics_and_the_log(tmp_path):
    log, tools = tmp_path / "calls.jsonl", tmp_path / "tools.json"
    tools.write_text(json.dumps(ASK["openai"]["tools"]))
    rejected = Reply("Failed to parse input at pos 0: ACC", status=500)
    script = [rejected, Reply(reasoning=LEAK), BAD, FENCED, LEAK, *[GOOD] * 18]
    flags = ("--workers", 2, "--log", log, "--reask", 3)
    with ScriptedModel(script) as model, gateway(model.url, *flags) as running:
        for _ in range(20):
            with plain_client(running.url, "openai") as client:
                assert calls_in(final(client, "openai", True)) == [MEANT]
        for _ in range(4):
            metrics = httpx2.get(f"{running.url}/metrics").text
            assert 'function_call_proxy_success_total{tool="transfer"} 20.0' in metrics

    assert running.process.returncode == 0
    assert [line for line in running.messages if not line.startswith("asked")] == [
        "refused a call to an unknown tool: syntax",
        'refused a call to "transfer": ambiguous (call_in_reasoning)',
        'refused a call to "transfer": invalid (/amount type)',
        'repaired a call to "transfer": fence',
        'repaired a call to "transfer": leaked_call',
    ]
    records = list(map(json.loads, log.read_text().splitlines()))
    assert [record["verdict"] for record in records[:6]] == [
        *["refused"] * 3,
        *["repaired"] * 2,
        "clean",
    ]
    assert (records[2]["code"], records[3]["repairs"]) == ("invalid", ["fence"])
    assert abs(datetime.fromisoformat(records[0]["time"]).timestamp() - time.time()) < 300
    audited = CliRunner().invoke(main, ["audit", str(log), "--tools", str(tools)]).output
    assert re.search(r"23 calls in 23 lines.*19 clean.*1 repaired.*3 refused", audited, re.S)


def test_observing_changes_nothing():
    with ScriptedModel([LEAK, BAD]) as model, gateway(model.url, "--observe") as running:
        client = plain_client(running.url, "openai")
        assert final(client, "openai", True).choices[0].message.content == LEAK
        assert calls_in(final(client, "openai", False))[0]["amount"] is True
    assert [line.split()[:2] for line in running.messages] == [
        ["would", "repair"],
        ["would", "refuse"],
    ]


def test_the_flags_reach_the_exchange_also_from_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("ARGGUARD_LEAKED_CALLS", "false")
    monkeypatch.setenv("ARGGUARD_LOG", str(tmp_path / "calls.jsonl"))
    quoted = Reply(calls=[("transfer", MEANT | {"amount": "1250"})])
    flags = ("--feedback", "json")
    with ScriptedModel([LEAK, BAD, quoted]) as model, gateway(model.url, *flags) as running:
        client = plain_client(running.url, "openai")
        assert final(client, "openai", False).choices[0].message.content == LEAK
        assert calls_in(final(client, "openai", False)) == [MEANT]
    assert json.loads(model.requests[2]["messages"][-1]["content"])["code"] == "invalid"
    assert (tmp_path / "calls.jsonl").read_text().count("\n") == 2


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx2.URL(url).port)) == 0


def comes_true(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_takes_no_new_connection_and_lets_a_running_stream_finish(workers):
    took_no_connection = []

    def answer(handler):
        handler.start()
        handler.write(sse(chunk(role="assistant", content="Paying.")))
        running.process.send_signal(signal.SIGTERM)
        took_no_connection.append(comes_true(lambda: not is_listening(running.url)))
        handler.write(sse(chunk(content=LEAK), chunk("stop"), "[DONE]"))
        handler.write(b"")

    with Upstream(answer) as upstream, gateway(upstream.url, "--workers", workers) as running:
        assert calls_in(final(plain_client(running.url, "openai"), "openai", True)) == [MEANT]
        assert running.process.wait(30) == 0
    assert took_no_connection == [True]


def test_workers_end_with_a_parent_that_was_killed(upstream):
    with gateway(upstream.url, "--workers", 2) as running:
        workers = psutil.Process(running.process.pid).children()
        running.process.kill()
        try:
            assert comes_true(lambda: not is_listening(running.url))
        finally:
            for worker in filter(psutil.Process.is_running, workers):
                worker.kill()


def test_a_stalled_upload_is_given_up(monkeypatch):
    monkeypatch.setattr(relay, "STALL_SECONDS", 0.05)

    async def stalling():
        yield b"{"
        await asyncio.Event().wait()

    async def upload():
        own = relay.Relay(Address("http://127.0.0.1:1"), httpx2.AsyncHTTPTransport(), None)
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(own)) as client:
            return await client.post("http://localhost/v1/responses", content=stalling())

    response = asyncio.run(upload())
    assert (response.status_code, response.json()["error"]["code"]) == (408, "request_stalled")


def test_a_short_write_to_the_log_is_noticed_and_spoils_no_other_line(tmp_path):
    log = str(tmp_path / "calls.jsonl")
    if (child := os.fork()) == 0:
        resource.setrlimit(resource.RLIMIT_FSIZE, (5, 5))
        try:
            app.append_to(log, b'{"first": 1}\n')
        except OSError:
            os._exit(0)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0

    app.append_to(log, b'{"second": 2}\n')
    assert (tmp_path / "calls.jsonl").read_text() == '{"fir\n{"second": 2}\n'


@pytest.mark.parametrize("path", ["/v1/models", "/metrics"])
def test_a_foreign_host_is_refused_unless_it_is_allowed(upstream, path):
    upstream.answer = lambda handler: handler.whole({})
    own = ["localhost:8484", "127.0.0.2", "[::1]:80", "app.localhost", "BOX.test:8484"]
    foreign = ["evil.test", "localhost.evil.test:8484", "127.0.0.1.evil.test", "box.test.evil.test"]
    with gateway(upstream.url, "--allow-host", "box.test") as running:
        replies = [httpx2.get(running.url + path, headers={"host": h}) for h in own + foreign]

    assert [reply.status_code for reply in replies] == [200] * len(own) + [403] * len(foreign)
    assert "--allow-host" in replies[-1].json()["error"]["message"]


def test_its_own_errors_have_the_upstreams_cors_headers(upstream, url):
    headers = [("Access-Control-Allow-Origin", "http://localhost:3000"), ("set-cookie", "a=1")]
    upstream.answer = lambda handler: handler.whole(completion("{"), 200, headers)
    response = post(url, ASK["openai"])

    assert (response.status_code, response.headers.get("set-cookie")) == (422, None)
    assert response.headers["access-control-allow-origin"] == "http://localhost:3000"


@pytest.mark.parametrize("api", PATHS)
def test_a_tool_with_an_empty_name_may_be_chosen(upstream, url, api):
    upstream.answer = lambda handler: handler.whole({"error": {"message": "Bad name."}}, 400)
    named = {"name": "", "type": "function", "function": {"name": ""}}
    request = {"tools": [named], "tool_choice": named}
    response = httpx2.post(f"{url}/v1/{PATHS[api]}", json=request)

    assert (response.status_code, response.json()["error"]["message"]) == (400, "Bad name.")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--upstream", "localhost:11434"], "must be a URL such as"),
        (["--upstream", "http://ann:secret@127.0.0.1:1"], "cannot hold a password"),
        (["--upstream", "http://127.0.0.1:1", "--port", "TAKEN"], "cannot listen on 127.0.0.1"),
    ],
)
def test_wrong_use_is_one_line(flags, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = [flag.replace("TAKEN", str(taken.getsockname()[1])) for flag in flags]
        result = CliRunner().invoke(main, ["serve", *flags])
    assert result.exit_code == 2 and message in result.output and "secret" not in result.output


def test_clients_cannot_grow_or_break_the_metrics_with_their_tool_names():
    names = ["lone\ud83c", "long" * 40, *(f"tool_{number}" for number in range(600))]
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    calls = [tool | {"id": f"call_{place}"} for place, tool in enumerate(tools)]
    reply = {"choices": [{"message": {"tool_calls": calls}, "finish_reason": "tool_calls"}]}
    with (
        Upstream(lambda handler: handler.whole(reply)) as upstream,
        gateway(upstream.url) as running,
    ):
        httpx2.post(f"{running.url}/chat/completions", content=json.dumps({"tools": tools}))
        metrics = httpx2.get(f"{running.url}/metrics").raise_for_status().text

    assert metrics.count('_success_total{tool="tool_') == 500
    assert '_success_total{tool="(other)"} 102.0' in metrics


def errors_in(response):
    events = payloads_in("openai", True, response.text)
    return [event["error"] for event in events if "error" in event]


@pytest.mark.parametrize(
    ("status", "kind"), [(503, "server_error"), (400, "invalid_request_error")]
)
def test_an_error_in_answer_to_a_reask_is_the_upstreams_own(upstream, url, status, kind):
    def answer(handler):
        if len(upstream.seen) > 1:
            handler.whole({"error": {"message": "No room for sk-secret."}}, status)
        else:
            handler.whole(sse(call_chunk("{"), chunk("tool_calls"), "[DONE]"))

    upstream.answer = answer
    (error,) = errors_in(post(url))

    assert (error["message"], error["type"]) == ("No room for sk-secret.", kind)


def test_a_server_that_fails_during_a_call_may_be_tried_again(upstream, url):
    item = {"type": "function_call", "call_id": "c", "name": "transfer", "arguments": "{"}
    cause = {"code": "server_error", "message": "Out of memory."}
    failed = {"status": "failed", "error": cause, "output": [item]}
    events = sse({"type": "response.failed", "response": failed})
    upstream.answer = lambda handler: handler.whole(events)

    response = httpx2.post(f"{url}/v1/responses", json={"stream": True, **ASK["responses"]})

    assert payloads_in("responses", True, response.text)[-1]["response"]["error"] == cause
    assert "function_call" not in response.text


def test_the_log_quotes_nothing_of_a_reply_that_cannot_be_read():
    events = sse(chunk("hunter2"), "no JSON")
    with Upstream(lambda handler: handler.whole(events)) as upstream, gateway(upstream.url) as own:
        post(own.url)

    (message,) = own.messages
    assert message.endswith("an event is not JSON.") and "hunter2" not in message
