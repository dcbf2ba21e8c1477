"""What one client is sent: a response, keep-alive events, or an error in its API's shape."""

import json
import re

from starlette.requests import Request
from starlette.types import Send

from argguard._pipeline.errors import GuardError
from argguard._providers.codec import Codec
from argguard._providers.codecs import CODECS, codec_for_request
from argguard._proxy.gateway.refusals import with_retry_words_escaped
from argguard._proxy.gateway.upstream import Headers
from argguard._proxy.streams import ClientReply

_COMMENTS = re.compile(rb"(?::[^\r\n]*+[\r\n]++)++")


class ClientResponse:
    def __init__(self, client: Request, send: Send) -> None:
        self.codec = _codec_for_errors(client)
        self.has_started = False
        self.has_ended = False
        # Set for a stream that is written in whole events, so that more can go between them.
        self.events: ClientReply | None = None
        self._send = send
        self._is_quiet = False
        self._cors_headers: Headers = []

    def take_cors_headers(self, upstreams: Headers) -> None:
        """Without them, a browser hides the gateway's own responses from the page."""
        self._cors_headers = [
            (name, value)
            for name, value in upstreams
            if name.startswith(b"access-control-") or name == b"vary"
        ]

    async def start_own_stream(self, events: ClientReply) -> None:
        """Begin a stream for which the upstream has sent no headers yet."""
        content_type = (b"content-type", self.codec.splitter.content_type.encode())
        await self.start(200, [content_type, *self._cors_headers], events)

    async def start(self, status: int, headers: Headers, events: ClientReply | None = None) -> None:
        if not self.has_started:
            self.has_started, self.events = True, events
            await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes) -> None:
        if not _COMMENTS.fullmatch(data):  # Some clients count only events against their idle time.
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

    async def fail(
        self, status: int, code: str, message: str, refusal: GuardError | None = None
    ) -> None:
        """Any other response that has begun is left unended, which breaks its connection."""
        beside = {} if refusal is None else {"argguard": refusal.to_dict()}
        body = self.codec.error_body(status, code, message, beside)
        if self.events is not None:
            content = self.events.error(status, body)
        elif self.has_started:
            return
        else:
            content = json.dumps(body).encode()
        if refusal is not None:
            content = with_retry_words_escaped(content)
        if not self.has_started:
            length = (b"content-length", str(len(content)).encode())
            content_type = (b"content-type", b"application/json")
            await self.start(status, [content_type, length, *self._cors_headers])
        await self.end(content)


def _codec_for_errors(client: Request) -> Codec:
    """The API in whose shape this client is likeliest to understand an error."""
    if codec := codec_for_request(client.method, client.scope["path"]):
        return codec
    return CODECS["anthropic" if "anthropic-version" in client.headers else "openai"]
