"""One HTTP reply of the upstream, whose first bytes show whether it is a stream."""

from collections.abc import Callable, Mapping

from argguard._providers.frames import Splitter
from argguard._proxy.streams import UpstreamStream

_BYTES_THAT_SHOW_A_STREAM = 4  # A byte order mark, and one more.


class UpstreamReply:
    """Some servers answer with a whole body, whatever the request or their own header says.

    So bytes gather in `body`, until they turn out to be a stream and go to `stream` instead.
    """

    def __init__(
        self,
        status: int,
        headers: Mapping[str, str],
        splitter: type[Splitter],
        new_stream: Callable[[], UpstreamStream],
        *,
        was_asked_to_stream: bool,
    ) -> None:
        self.status = status
        self.encoding = headers.get("content-encoding", "")
        self.body = bytearray()
        self.stream: UpstreamStream | None = None
        self.held_bytes = 0  # How far the client is behind the upstream.
        self._splitter = splitter
        self._new_stream = new_stream
        self._may_be_stream = was_asked_to_stream and 200 <= status < 300
        has_stream_header = splitter.content_type in headers.get("content-type", "")
        self.announces_a_stream = self._may_be_stream and has_stream_header

    def feed(self, chunk: bytes) -> bytes:
        """Returns what the client may have at once."""
        if self.stream is not None:
            live = self.stream.feed(chunk)
        else:
            self.body += chunk
            has_enough = (
                self._may_be_stream and len(self.body.lstrip()) >= _BYTES_THAT_SHOW_A_STREAM
            )
            if has_enough and self._splitter.is_whole_body(bytes(self.body)):
                self._may_be_stream = False
            live = self.start_stream() if has_enough else b""
        self.held_bytes = max(self.held_bytes + len(chunk) - len(live), 0)
        return live

    def start_stream(self) -> bytes:
        """Read `body` as the start of a stream, unless the reply is known to be none."""
        if self.stream is not None or not self._may_be_stream:
            return b""
        self.stream = self._new_stream()
        start, self.body = bytes(self.body), bytearray()
        return self.stream.feed(start)
