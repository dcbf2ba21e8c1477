"""What one client is sent: a response, keep-alive comments, or an error in its API's shape."""

import json

from starlette.types import Send

from argguard._providers.draft import Json
from argguard._proxy.gateway.upstream import Headers
from argguard._proxy.sse import frame_of


class ClientResponse:
    """`api` is "anthropic", "responses" or "openai"."""

    def __init__(self, send: Send, api: str) -> None:
        self.has_started = self.has_ended = False
        self.takes_events = False  # It is a stream that is written in whole events.
        self._send = send
        self._api = api
        self._is_quiet = False

    async def start(self, status: int, headers: Headers, *, takes_events: bool = False) -> None:
        if not self.has_started:
            self.has_started, self.takes_events = True, takes_events
            await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes) -> None:
        self._is_quiet = False
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self, data: bytes = b"") -> None:
        if not self.has_ended:
            self.has_ended = True
            await self._send({"type": "http.response.body", "body": data})

    async def keep_alive(self) -> None:
        """Write a comment, if nothing has been written since the last time that this was called."""
        if self._is_quiet and self.takes_events and not self.has_ended:
            await self.write(b": keep-alive\n\n")
        self._is_quiet = True

    async def fail(self, status: int, code: str, message: str) -> None:
        """Any other response that has begun is left unended, which breaks its connection."""
        body = self._error(status, code, message)
        if not self.has_started:
            content = json.dumps(body).encode()
            length = str(len(content)).encode()
            await self.start(
                status, [(b"content-type", b"application/json"), (b"content-length", length)]
            )
            await self.end(content)
        elif self.takes_events:
            if self._api == "responses":  # Its events have the fields both beside and in "error".
                body = {**body["error"], "type": "error", "sequence_number": 0, **body}
            await self.end(frame_of(body))

    def _error(self, status: int, code: str, message: str) -> Json:
        kind = "invalid_request_error"
        if self._api == "anthropic":
            kind = "api_error" if status >= 500 else "request_too_large" if status == 413 else kind
            return {"type": "error", "error": {"type": kind, "message": message}}
        kind = "server_error" if status >= 500 else kind
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}
