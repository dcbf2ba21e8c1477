"""One reply of a model, and the events that build it, in no API's terms."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from argguard._calls.call import Call
from argguard._calls.endings import Ending, is_finished, within_limit
from argguard._calls.verdict import SentCall
from argguard._providers.json_data import Json, as_text, joined, strict_object
from argguard._providers.rejections import Rejection


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens read, cached ones included, and tokens written, reasoning included."""

    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        """The sum of the input and output tokens."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        )


@dataclass(eq=False)
class Part:
    """A block, item or part of a reply. One of no subclass is reasoning or the server's own."""

    wire: Json = field(default_factory=dict)  # The API's form of it, which only its codec reads.
    position: int = 0
    is_closed: bool = False  # The server has said that nothing more of it will come.
    is_unfinished: bool = False  # The server itself marks it as not whole.
    is_withdrawn: bool = False  # The server took it back.


@dataclass(eq=False)
class OtherCall(Part):
    """A call of free text, or to a provider's tool, that is passed on as it came or not at all."""

    id: str = ""
    name: str = ""  # Empty for a provider's own tool, such as a shell.
    namespace: str = ""
    why_not_run: str = "This call was not run. Use a function tool, or answer without it."


@dataclass(eq=False)
class TextPart(Part):
    pieces: list[str] = field(default_factory=list)
    is_commentary: bool = False  # The API marks it as a remark along the way, and no answer.
    is_edited: bool = False

    @property
    def text(self) -> str:
        return joined(self.pieces, "replace")

    @property
    def is_emptied(self) -> bool:
        """Whether an edit has left nothing of it, so that nobody is shown the part."""
        return self.is_edited and not any(self.pieces)

    def edit(self, text: str) -> None:
        if text != "".join(self.pieces):
            self.pieces, self.is_edited = [text], True


class Approved(NamedTuple):
    """A call that has passed the check, as the client is to get it."""

    id: str
    name: str
    text: str  # Strict JSON, or the input of a freeform tool.

    @property
    def data(self) -> Any:
        return json.loads(self.text)


@dataclass(eq=False)
class CallPart(Part):
    """One call as the model sent it, before any check."""

    index: int = 0  # Its place among the calls of its turn.
    id: str = ""  # Empty where the server gave none.
    name: str = ""
    namespace: str = ""
    is_freeform: bool = False  # Its tool takes any text, so there is no JSON to check.
    is_built_in: bool = False  # Its tool is the provider's, and is declared without a schema.
    fragments: list[str] = field(default_factory=list)
    length: int = 0
    data: Any = None  # Arguments that arrived decoded.
    is_followed: bool = False  # A later call or block began.
    reading: Call | None = None  # For a leaked call: what the reader of text made of it.
    leaked_text: str = ""  # For a leaked call: what the model wrote.
    approved: Approved | None = None  # No encoder writes a call that lacks this.

    @property
    def arguments(self) -> Any:
        """Text, or data where the server sent an object."""
        if self.data is not None and not self.fragments:
            return self.data
        return joined(self.fragments)

    @property
    def text(self) -> str:
        return as_text(self.arguments)

    @property
    def written(self) -> str:
        """What the model wrote for this call."""
        return self.text if self.reading is None else self.leaked_text

    @property
    def is_blank(self) -> bool:
        return not self.fragments and self.data is None

    def sent(self) -> SentCall:
        """The call as it stands now, for the verdict."""
        return SentCall(
            self.id, self.name, self.arguments, self.is_followed, self.is_unfinished, self.reading
        )

    def is_whole(self) -> bool:
        if self.is_unfinished:
            return False
        arguments = self.arguments
        if isinstance(arguments, str):
            return strict_object(arguments) is not None
        return isinstance(arguments, Mapping)


class Turn:
    """Text, reasoning, calls, ending and usage. A Decoder fills it, and nothing here judges it."""

    def __init__(self, max_tokens: int | None) -> None:
        self.parts: list[Part] = []
        self.calls: list[CallPart] = []
        self.other_calls: list[OtherCall] = []  # Those that wait for the client.
        self.reasoning: list[str] = []
        self.has_other_output = False  # Such as an image, or a tool that the server ran itself.
        self.usage: Usage | None = None
        self.max_tokens = max_tokens  # The request's limit on output, where known.
        self.tokens_beside_the_limit = 0  # Output tokens that `max_tokens` does not apply to.
        self.size = 0  # Bytes of content, without the envelopes of a stream.
        self.detail = ""  # The server's own word for the ending.
        self.rejection: Rejection | None = None  # The server's error about a malformed call.
        self.server_error: str | None = None  # The message of any other error of the server.
        self.why_undecodable = ""  # Set if some of the reply, which may hide a call, was not read.
        self.is_over = False  # The last event of its stream has come.
        self.continuation = ""  # With this token, the next request brings the rest of the turn.
        self.wire: Json = {}  # What else its codec needs later. Nothing else reads it.
        self.wire_usage: Json = {}  # The usage under the API's own keys.
        self._ending: Ending = "dropped"
        self._positions_used = 0

    @property
    def ending(self) -> Ending:
        """How the turn ended. It is "dropped" until the server says otherwise."""
        if self.usage is None or not (self.calls or self.other_calls):
            return self._ending
        written = self.usage.output_tokens - self.tokens_beside_the_limit
        return within_limit(self._ending, written, self.max_tokens)

    @property
    def text_parts(self) -> list[TextPart]:
        return [part for part in self.parts if isinstance(part, TextPart)]

    @property
    def answer_parts(self) -> list[TextPart]:
        return [part for part in self.text_parts if not part.is_commentary]

    @property
    def text(self) -> str:
        return _text_of(self.text_parts)

    @property
    def answer(self) -> str:
        """The text without what the API marks as remarks along the way."""
        return _text_of(self.answer_parts)

    @property
    def kept_parts(self) -> list[Part]:
        """The parts without the texts that held nothing but leaked calls."""
        emptied = {part for part in self.text_parts if part.is_emptied}
        return [part for part in self.parts if part not in emptied]

    @property
    def has_other_calls(self) -> bool:
        return bool(self.other_calls)

    @property
    def has_leaked_calls(self) -> bool:
        return any(call.reading is not None for call in self.calls)

    @property
    def is_resumable(self) -> bool:
        return self._ending == "paused" and bool(self.continuation)

    def resume(self) -> None:
        """Get ready to read the rest of the turn from the next reply."""
        self._ending, self.usage = "dropped", None

    def add(self, part: Part) -> None:
        part.position = self._positions_used
        self._positions_used += 1
        self.parts.append(part)
        if isinstance(part, CallPart):
            part.index = len(self.calls)
            self.calls.append(part)
        elif isinstance(part, OtherCall):
            self.other_calls.append(part)

    def withdraw_last_part(self) -> None:
        part = self.parts.pop()
        part.is_withdrawn = True
        if isinstance(part, CallPart):
            self.calls.pop()

    def end(self, ending: Ending, detail: object = "") -> None:
        """Record the ending. No later word makes an abnormal turn normal."""
        is_provisional = self._ending in ("dropped", "normal", "unstated", "paused")
        fails_after_a_cut = self._ending == "cut_off" and not is_finished(ending)
        if is_provisional or fails_after_a_cut:
            self._ending, self.detail = ending, str(detail)

    def reject(self, rejection: Rejection) -> None:
        self.rejection = rejection
        self.end("bad_call", rejection.reason)

    def fail_to_decode(self, reason: str) -> None:
        self.why_undecodable = self.why_undecodable or reason
        self.end("failed", reason)


def _text_of(parts: list[TextPart]) -> str:
    return joined([piece for part in parts for piece in part.pieces], "replace")


class Kind(Enum):
    """What an event is to its turn."""

    START = auto()  # The reply begins. A client sees this once, however often the model is asked.
    OPEN = auto()  # A part other than a call begins.
    CONTENT = auto()  # More of such a part, or anything that no other kind covers.
    CLOSE = auto()  # Such a part ends.
    END = auto()  # The stop reason, the usage, or a summary of the reply.
    ERROR = auto()
    PING = auto()
    # No payload of a call is passed on, so these four have none.
    CALL = auto()  # A call begins.
    ARGUMENTS = auto()  # More of its arguments.
    FOLLOWED = auto()  # Something began after it.
    WITHDRAWN = auto()  # The server took it back.
    # Text that no payload of the server says as it is: a piece of one, or an edit.
    NEW_TEXT = auto()
    BREAK = auto()  # The text of a re-ask begins, and does not continue that of the last attempt.


@dataclass(slots=True)
class TurnEvent:
    """`payload` says this event and no other in the API's terms. `text` is what it adds."""

    kind: Kind
    payload: Json | None = None
    part: Part | None = None
    text: str = ""


class Decoded(NamedTuple):
    """The events of one frame. `raw` is its bytes, unless it holds a call or has been changed."""

    events: list[TurnEvent]
    raw: bytes = b""
