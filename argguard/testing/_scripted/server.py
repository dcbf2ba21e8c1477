"""The HTTP server that plays a script."""

import json
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from types import ModuleType
from typing import Any, Self

from argguard._providers.codecs import codec_named
from argguard.testing._scripted import anthropic, gemini, ollama, openai, responses, rules
from argguard.testing._scripted.reply import FAILURE, Json, NumberedReply, Reply

_ROUTES = {
    "/chat/completions": openai,
    "/responses": responses,
    "/messages": anthropic,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
    "/api/chat": ollama,
}
_RULES = {
    openai: rules.chat_faults,
    responses: rules.responses_faults,
    anthropic: rules.anthropic_faults,
    gemini: rules.gemini_faults,
    ollama: rules.ollama_faults,
}
_Writer = Callable[[Json], Reply | str]


class ScriptedModel:
    """A server on loopback that answers in the OpenAI, Anthropic, Gemini and Ollama APIs.

    `replies` holds one entry for each request: a Reply, a string of text, or a function from the
    request's body to either. One function in place of the list answers every request. A stream
    carries `chunk_size` characters at a time; before each event the server waits `pause` seconds,
    or calls `pause(event)`, which may block.

    Like the providers, it answers 400 to a call without a result, a result without a call, a bad
    tool name or an unusable schema. Such a request takes no entry from `replies`.

    Use it in a `with` block. `url` is the base URL for every SDK, and `requests` holds the bodies
    received so far.
    """

    def __init__(
        self,
        replies: Iterable[Reply | str | _Writer] | _Writer,
        *,
        chunk_size: int = 8,
        pause: float | Callable[[Json], object] = 0,
    ) -> None:
        if isinstance(replies, str | Reply):
            raise TypeError("replies must be a list or a function")
        if chunk_size < 1:
            raise ValueError(f"chunk_size must be at least 1, got {chunk_size!r}")
        self.requests: list[Json] = []
        self._replies = replies if callable(replies) else list(replies)
        self._played = 0
        self._chunk_size = chunk_size
        self._pause = pause
        self._lock = threading.Lock()
        self._server: _Server | None = None
        self._script_error: Exception | None = None

    def __enter__(self) -> Self:
        self._server = _Server(self)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the server, and raise what a function of the script raised."""
        if self._server:
            self._server.stop()
        self._server = None
        if self._script_error:
            raise self._script_error

    @property
    def url(self) -> str:
        """The base URL to give any SDK."""
        if self._server is None:
            raise ValueError("a ScriptedModel listens only inside its `with` block")
        return f"http://127.0.0.1:{self._server.server_address[1]}"

    def client(self, api: str = "openai", *, asynchronous: bool = False) -> Any:
        """The official SDK's client for `api`, pointed at this server and without retries."""
        codec = codec_named(api)
        return codec.new_client("unused", self.url, asynchronous=asynchronous, retry=False)

    def _answer(self, request: Json, model: str, fault: str | None) -> NumberedReply:
        with self._lock:
            self.requests.append(request)
            if fault is None:
                self._played += 1
            number = self._played
        entry: Reply | str | _Writer
        if fault is not None:
            entry = Reply(fault, status=400)
        elif callable(self._replies):
            entry = self._replies
        elif number <= len(self._replies):
            entry = self._replies[number - 1]
        else:
            entry = Reply(f"The script has no reply for request {number}.", status=400)
        reply = entry(request) if callable(entry) else entry
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        return NumberedReply(reply, number, model, self._chunk_size)

    def _wait(self, event: Json) -> None:
        if callable(self._pause):
            self._pause(event)
        elif self._pause:
            time.sleep(self._pause)


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.connections: set[socket.socket] = set()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            super().handle()
        except ConnectionError:
            pass  # A client may hang up in mid-stream.
        except Exception as error:  # A failed assert in the script must fail its test.
            self.server.model._script_error = error
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        api = next((api for end, api in _ROUTES.items() if path.endswith(end)), None)
        if api is None:
            return self._send(404, openai.error(404, "No API has this path."))
        try:
            request = {**json.loads(body)}
        except (ValueError, TypeError):
            return self._send(400, api.error(400, "The body is not a JSON object."))
        model = request.get("model") or path.rpartition("/")[2].partition(":")[0]
        # Only Ollama streams unless it is told not to.
        streamed = request.get("stream", api is ollama) or path.endswith(":streamGenerateContent")
        turn = self.server.model._answer(request, model, next(_RULES[api](request), None))
        return self._play(api, turn, request, streamed)

    def _play(self, api: ModuleType, turn: NumberedReply, request: Json, streamed: bool) -> None:
        reply = turn.reply
        if reply.status != 200:
            self._send(reply.status, api.error(reply.status, reply.text or FAILURE))
        elif streamed and api is ollama:
            self._stream(api.stream(turn, request), "application/x-ndjson", _json_line)
        elif streamed:
            self._stream(api.stream(turn, request), "text/event-stream", _server_sent_event)
        elif api is ollama and (fault := ollama.parser_fault(turn)):
            self._send(500, api.error(500, fault))
        elif reply.ending == "failed":
            self._send(500, api.error(500, FAILURE))
        elif reply.ending == "dropped":
            self.close_connection = True
        else:
            self._send(200, api.response(turn))

    def _send(self, status: int, body: Json) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, events: Iterable[Any], content_type: str, dumps: Callable[..., str]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            if not isinstance(event, str):
                self.server.model._wait(event)
            frame = dumps(event)
            self.wfile.write(f"{len(frame):x}\r\n{frame}\r\n".encode())
        self.wfile.write(b"0\r\n\r\n")


def _server_sent_event(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _json_line(event: Json) -> str:
    return f"{json.dumps(event)}\n"
