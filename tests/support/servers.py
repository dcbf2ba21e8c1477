"""The real `argguard serve` in a process of its own, and an upstream that a test writes by hand."""

import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2


@dataclass
class Gateway:
    process: subprocess.Popen
    url: str
    lines: list = field(default_factory=list)  # Of its standard error, whole once it has ended.

    @property
    def messages(self):
        """The lines without the time and the name that each must start with."""
        start = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d{4} argguard: "
        return [re.fullmatch(f"{start}(.*)\n", line)[1] for line in self.lines]


@contextmanager
def gateway(upstream, *flags):
    command = [sys.executable, "-m", "argguard", "serve", "--upstream", upstream, "--port", "0"]
    with subprocess.Popen([*command, *map(str, flags)], stderr=subprocess.PIPE, text=True) as child:
        try:
            first = child.stderr.readline()
            found = re.search(r" at (http://127\.0\.0\.1:\d+)$", first)
            assert found, first
            running = Gateway(child, found[1])
            reader = threading.Thread(target=running.lines.extend, args=(child.stderr,))
            reader.start()
            httpx2.get(f"{running.url}/healthz", timeout=60).raise_for_status()
            yield running
            child.terminate()
            child.wait(30)
            reader.join()
        finally:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(10)
            child.kill()


class Upstream(ThreadingHTTPServer):
    """Each request goes to `answer(handler)`, and its handler is kept in `seen`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, answer=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.seen = answer, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@dataclass
class Seen:
    method: str
    path: str
    headers: object
    body: bytes
    port: int


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        port = self.client_address[1]
        self.server.seen.append(Seen(self.command, self.path, self.headers, self.body, port))
        self.server.answer(self)

    do_GET = do_DELETE = do_POST

    def whole(self, body, status=200, headers=(("content-type", "application/json"),)):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.start(status, [*headers, ("content-length", len(data))])
        self.wfile.write(data)

    def start(self, status=200, headers=None):
        self.send_response(status)
        stream = [("content-type", "text/event-stream"), ("transfer-encoding", "chunked")]
        for name, value in headers or stream:
            self.send_header(name, value)
        self.end_headers()

    def write(self, data):
        """One chunk of a stream. An empty one ends it."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def is_hung_up_on(self, seconds):
        self.connection.settimeout(seconds)
        self.close_connection = True
        try:
            return self.connection.recv(1) == b""
        except OSError as error:
            return isinstance(error, ConnectionError)


def sse(*events):
    def one(event):
        if isinstance(event, str):
            return f"data: {event}\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    return "".join(map(one, events)).encode()


def chunk(reason=None, usage=None, **delta):
    """One event of a Chat Completions stream."""
    choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
    envelope = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return envelope | {"choices": choices} | ({"usage": usage} if usage else {})


def call_chunk(arguments, name="transfer"):
    function = {"name": name, "arguments": arguments}
    call = {"index": 0, "id": "call_1", "type": "function", "function": function}
    return chunk(role="assistant", tool_calls=[call])
