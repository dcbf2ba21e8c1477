"""The one server that the gateway speaks to, and how a client's request is addressed to it."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable
from typing import Any
from urllib.parse import unquote

import httpx2

Headers = list[tuple[bytes, bytes]]

# These describe one connection, not the message (RFC 9110, section 7.6.1).
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_SET_ANEW = (b"host", b"content-length", b"expect")
# `/v1`, or another host's version, as in `/api/paas/v4` and `/v1beta/openai`.
_VERSION = re.compile(rb"/v\d\w*(?:/|\Z)")
_OWN_VERSION = re.compile(rb"\A/v1(?=/|\Z)")
# Ollama's and Gemini's own routes, which stand beside `/v1` and not under it.
_OLLAMA_ROUTE = re.compile(rb"(?:/v1)?(/api/.*)", re.S)
_GEMINI_ROUTE = re.compile(rb"(?:/v1)?(/v1(?:alpha|beta)\d*/.*)", re.S)
# The end of a base URL that names an API's version: `/v1`, `/v1beta` or `/v1beta/openai`.
_LAST_VERSION = re.compile(rb"/v\d\w*(?:/openai)?\Z")
_MOST_CHUNKS_AHEAD = 64
# A slow model may think for as long as it likes, but a host that is down shows it soon.
_TIMEOUTS = {"connect": 10.0, "read": None, "write": None, "pool": None}


class Upstream:
    """`url` is a client's base URL. Raises ValueError for one that cannot be used."""

    def __init__(self, url: str) -> None:
        try:
            self._url = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise ValueError(f"--upstream is no URL: {error}") from None
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise ValueError("--upstream must be a URL such as http://127.0.0.1:11434/v1")
        if (self._url.port or 0) > 65535:
            raise ValueError("--upstream has a port above 65535")
        if self._url.userinfo:
            raise ValueError("--upstream cannot hold a password: each client sends its own key")
        self._path = self._url.raw_path.partition(b"?")[0].rstrip(b"/")
        self.name = str(self._url.copy_with(query=None, fragment=None))  # A query may hold a key.

    def request(
        self, method: str, path: bytes, query: bytes, headers: Headers, body: bytes
    ) -> httpx2.Request:
        """Raises ValueError for a path that might lead out of the base URL."""
        if not path.startswith(b"/") or ".." in re.split(r"[/\\]", unquote(path)):
            raise ValueError('The path must start with "/", and cannot have ".." in it.')
        target = self._full_path(path)
        if query := b"&".join(filter(None, (self._url.query, query))):
            target += b"?" + query
        try:
            url = self._url.copy_with(raw_path=target)
        except httpx2.InvalidURL:
            raise ValueError("The path is not one that a URL can have.") from None
        kept = [pair for pair in end_to_end(headers) if pair[0] not in _SET_ANEW]
        return httpx2.Request(
            method, url, headers=kept, content=body, extensions={"timeout": _TIMEOUTS}
        )

    def _full_path(self, path: bytes) -> bytes:
        """The client may have a version in its new base URL, in `--upstream`, or in both."""
        root = _LAST_VERSION.sub(b"", self._path)
        if route := _OLLAMA_ROUTE.fullmatch(path):
            return root.removesuffix(b"/api") + route[1]
        if route := _GEMINI_ROUTE.fullmatch(path):
            return root + route[1]
        if _VERSION.search(self._path):
            path = _OWN_VERSION.sub(b"", path)
        return self._path + path


def new_pool() -> httpx2.AsyncHTTPTransport:
    """A bare transport: a client would keep one caller's cookies for the next, or use a proxy."""
    # Idle connections go before the five seconds after which many servers close them.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100, keepalive_expiry=4)
    return httpx2.AsyncHTTPTransport(limits=limits)


class ReadAhead(httpx2.AsyncByteStream):
    """A stream whose chunks come joined if they arrived together, to be checked and sent as one.

    Nothing waits for more: a slow model's every token still goes on by itself.
    """

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._chunks = asyncio.Queue[bytes | None](_MOST_CHUNKS_AHEAD)  # None is the end.
        self._error: Exception | None = None
        self._reading = asyncio.create_task(self._read())

    async def __aiter__(self) -> AsyncIterator[bytes]:
        has_ended = False
        while not has_ended:
            arrived = [await self._chunks.get()]
            while not self._chunks.empty():
                arrived.append(self._chunks.get_nowait())
            has_ended = arrived[-1] is None
            yield b"".join(filter(None, arrived))
        if self._error is not None:
            raise self._error

    async def aclose(self) -> None:
        if self._reading.cancel():
            await asyncio.wait([self._reading])
        await self._stream.aclose()

    async def _read(self) -> None:
        try:
            async for chunk in self._stream:
                await self._chunks.put(chunk)
        except Exception as error:
            self._error = error
        await self._chunks.put(None)


def end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    named = b",".join(value for name, value in lowered if name == b"connection").lower()
    dropped = _HOP_BY_HOP.union(name.strip() for name in named.split(b","))
    return [pair for pair in lowered if pair[0] not in dropped]
