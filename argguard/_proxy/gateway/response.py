"""What one client is sent: a response, keep-alive events, or an error in its API's shape."""

import json

from starlette.types import Send

from argguard._providers.codec import Codec
from argguard._proxy.gateway.upstream import Headers
from argguard._proxy.streams import ClientReply


class ClientResponse:
    def __init__(self, send: Send, codec: Codec) -> None:
        self.codec = codec
        self.has_started = False
        self.has_ended = False
        # Set for a stream that is written in whole events, so that more can go between them.
        self.events: ClientReply | None = None
        self._send = send
        self._is_quiet = False

    async def start(self, status: int, headers: Headers, events: ClientReply | None = None) -> None:
        if not self.has_started:
            self.has_started, self.events = True, events
            await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes) -> None:
        self._is_quiet = False
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self, data: bytes = b"") -> None:
        if not self.has_ended:
            self.has_ended = True
            await self._send({"type": "http.response.body", "body": data})

    async def keep_alive(self) -> None:
        """Write something, if nothing has been written since the last time that this was called."""
        if self._is_quiet and self.events is not None and not self.has_ended:
            await self.write(self.events.keep_alive())
        self._is_quiet = True

    async def fail(self, status: int, code: str, message: str) -> None:
        """Any other response that has begun is left unended, which breaks its connection."""
        body = self.codec.error_body(status, code, message)
        if not self.has_started:
            content = json.dumps(body).encode()
            length = (b"content-length", str(len(content)).encode())
            await self.start(status, [(b"content-type", b"application/json"), length])
            await self.end(content)
        elif self.events is not None:
            await self.end(self.events.error(body))
