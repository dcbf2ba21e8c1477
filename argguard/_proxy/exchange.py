"""One request and its re-asks, as a state machine that does no I/O.

For each reply of the upstream, a driver calls `begin`, then `feed` until the body or `is_over`
ends it, then `close`. What the last two return goes to the client. If `asks_again` is then true,
the driver sends `request`, and starts over with the reply.

Invariants:
- No call leaves without a verdict. A reply that cannot be decoded is an error.
- What is returned is one whole body, unless `is_streaming` has turned true.
- In observe mode, every byte is returned as it came, and nothing is raised or asked again.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, NamedTuple

from argguard._pipeline.errors import GuardError
from argguard._pipeline.options import Limits
from argguard._providers.codec import Codec
from argguard._providers.decoder import Decoder
from argguard._providers.json_data import Json, json_object
from argguard._providers.next_step import (
    Expectation,
    Step,
    next_step,
)
from argguard._providers.rejections import message_of, rejection_in
from argguard._providers.turn import Turn, Usage
from argguard._proxy.checks import CheckedTurn, Shown, TurnChecker
from argguard._proxy.hidden_turn import hidden_turn
from argguard._proxy.offer import Offer
from argguard._proxy.policy import Policy, log
from argguard._proxy.rules import ProxyRules
from argguard._proxy.spans import restore_arguments
from argguard._proxy.streams import ClientReply, UpstreamStream
from argguard._proxy.upstream_reply import UpstreamReply
from argguard._tools.metrics import count_reask

# A reply may hold several calls, and the events around each take more bytes than it does.
_HELD_BYTES_PER_BYTE = 16
# Prose and reasoning go on at once, but are kept for a re-ask's history.
_KEPT_BYTES_PER_BYTE = 4
_USUAL_MAX_BYTES = Limits().max_bytes
# Such a request declares tools, but its reply has no calls: `/v1/messages/count_tokens`.
_COUNTS_TOKENS = re.compile(r"count[_-]?tokens|input_tokens|cachedContents", re.I)
_TOOL_KEYS = ("tools", "toolConfig", "functions")


class RefusedReply(GuardError, json.JSONDecodeError):
    """A GuardError that a library above the SDK takes for a bad reply, not for a broken server.

    Instructor retries only after an error of decoding, and LiteLLM goes by `status_code`.
    """

    status_code = 422

    def __init__(self, error: GuardError) -> None:
        ValueError.__init__(self, error.code, error.message)
        vars(self).update(vars(error), msg=error.message, doc="", pos=0, lineno=1, colno=1)
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return RefusedReply, (self._error,)


class ServerError(NamedTuple):
    status: int
    message: str  # It may quote the prompt, so it is for the client alone.


@dataclass(slots=True)
class ExchangeSettings:
    """What all the exchanges of one transport, middleware or gateway have in common."""

    policy: Policy
    reask: int
    leaked_calls: bool
    rules: ProxyRules = field(default_factory=ProxyRules)
    has_warned: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        if type(self.reask) is not int or self.reask < 0:
            raise ValueError(f"reask must be a whole number, 0 or more, got {self.reask!r}")
        if not isinstance(self.leaked_calls, bool):
            raise TypeError(f"leaked_calls must be True or False, got {self.leaked_calls!r}")

    def open(self, codec: Codec, path: str, content: bytes) -> "Exchange | None":
        """None for a request that offers no tools and asks for no typed answer."""
        request = json_object(content)
        if request is None:
            if b'"tools"' in content:  # Ollama reads a body that has more after its object.
                self._warn_once("in a body that is not one JSON object", path)
            return None
        offer = Offer(codec, request)
        if not offer.tools and offer.answer is None:
            if request.get("Tools"):  # Ollama takes a key in any case, as Go's structs write it.
                self._warn_once('under the key "Tools"', path)
            return None
        return Exchange(codec, path, request, offer, self)

    def warn_if_unguarded(self, path: str, content: bytes) -> None:
        """Take a request to an API that has no codec. Say, once, if it declares tools."""
        if self.has_warned or _COUNTS_TOKENS.search(path):
            return
        keys = [key for key in _TOOL_KEYS if f'"{key}"'.encode() in content]
        if keys and any(map((json_object(content) or {}).get, keys)):
            self._warn_once("in an API that argguard cannot read", path)

    def _warn_once(self, where: str, path: str) -> None:
        if not self.has_warned:
            self.has_warned = True
            log.warning(
                "a request declares tools %s, so its calls are not checked: the path ends in %a",
                where,
                path.rpartition("/")[2][-40:],
            )


class Exchange:
    """`begin`, `feed` and `close` raise GuardError for a reply that the client must not get."""

    def __init__(
        self, codec: Codec, path: str, request: Json, offer: Offer, settings: ExchangeSettings
    ) -> None:
        self.codec = codec
        self.request = request
        self.changes: Json = {}  # The fields in which `request` differs from the client's own.
        self.is_streamed = codec.is_streamed(path, request)  # The client has asked for a stream.
        self.is_streaming = False  # It is being sent one.
        self.is_done = False  # It has been given all of its reply.
        self.asks_again = False
        self.refusal: GuardError | None = None  # Why the model was last asked again.
        self.refused_tool: str | None = None  # The declared tool of the last refused call.
        self.server_error: ServerError | None = None  # What the upstream ended the exchange with.
        self.attempts = 1
        self._offer = offer
        self._policy = policy = settings.policy
        self._rules = rules = settings.rules
        self._has_several_choices = codec.has_several_choices(request)
        self._reasks_left = 0 if self._has_several_choices else settings.reask
        self._checker = TurnChecker(
            codec,
            request,
            offer,
            policy,
            rules,
            model=codec.model_in(path, request),
            leaked_calls=settings.leaked_calls,
        )
        self._checker.begin_attempt(is_last=not self._reasks_left)
        self._decoder = self._new_decoder()
        self.client = ClientReply(codec, self._decoder.turn, adds_up_usage=rules.adds_up_usage)
        self._has_sent_events = False
        self._reply: UpstreamReply | None = None  # The one that is being read.

    @property
    def is_over(self) -> bool:
        """Whether the reply has said all that counts, though its connection may stay open."""
        stream = self._reply.stream if self._reply else None
        return stream is not None and stream.is_over

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.asks_again = False
        if 300 <= status < 400 and not self._policy.observe:
            # The client would follow it, to a reply that nothing checks.
            raise _unchecked(f"is a redirect (status {status}). Use the address that it names")
        self._reply = UpstreamReply(
            status,
            headers,
            self.codec.splitter,
            self._new_stream,
            was_asked_to_stream=self.is_streamed,
        )
        self.is_streaming |= self._reply.announces_a_stream

    def feed(self, chunk: bytes) -> bytes:
        live = b""
        if self._reply is not None:
            live = self._reply.feed(chunk)
            self._check_limits(self._reply)
        return chunk if self._policy.observe else live

    def close(self) -> bytes:
        reply, self._reply = self._reply, None
        if reply is None:  # It was only observed, and is past its limit.
            return b""
        # A reply that is too short to show what it is counts as what the client now expects.
        last = reply.start_stream() if self.is_streaming else b""
        if reply.stream is not None:
            last += self._close_stream(reply, reply.stream)
        else:
            last = self._close_body(reply)
        self.is_done = not self.asks_again
        return b"" if self._policy.observe else last

    def abandon(self) -> None:
        """In observe mode, check a stream that the client closed before its end.

        SDKs stop reading at the last event, so `close` would otherwise never be called.
        """
        if self._policy.observe and self._reply is not None and self._reply.stream is not None:
            self.close()

    def _new_stream(self) -> UpstreamStream:
        self.is_streaming = self._has_sent_events = True
        return UpstreamStream(
            self.codec,
            self._decoder,
            self.client,
            self._checker.tools_for_leaks,
            is_typed=self._offer.answer is not None,
            has_several_choices=self._has_several_choices,
        )

    def _check_limits(self, reply: UpstreamReply) -> None:
        most = self._policy.max_bytes
        most_kept = _KEPT_BYTES_PER_BYTE * max(most, _USUAL_MAX_BYTES)
        if reply.held_bytes > _HELD_BYTES_PER_BYTE * most:
            waiting = _HELD_BYTES_PER_BYTE * most
            message = f"The reply has more than {waiting} bytes that wait to be checked."
        elif reply.stream is not None and reply.stream.longest_held > most:
            message = f"A call, or text that may be one, is longer than {most} bytes."
        elif self._decoder.turn.size > most_kept:
            message = f"The reply is longer than {most_kept} bytes."
        else:
            return
        error = GuardError("limit", message)
        self._checker.record_unnamed(error)
        self._reply, self.refused_tool = None, None
        self._refuse(error)
        # It was only observed. The rest goes on piece by piece, and none of it is kept.
        self.is_streaming = True

    def _close_stream(self, reply: UpstreamReply, stream: UpstreamStream) -> bytes:
        live = stream.close()
        turns = stream.turns
        checked = list(map(self._check, turns, stream.shown))
        # An answer that the client has begun to read cannot be taken back.
        is_shown = stream.shown[0].has_answer and not turns[0].calls
        if not is_shown and self._ask_again_after(turns, checked):
            return live + self.client.continue_with(self._decoder.turn, stream.shown[0].characters)
        if errors := stream.errors():  # The server's own word on a malformed call.
            return live + errors
        self._refuse_unless_sound(reply, turns, checked)
        return b"" if self._policy.observe else live + stream.rest()

    def _close_body(self, reply: UpstreamReply) -> bytes:
        content = bytes(reply.body)
        body = json_object(content)
        if reply.status >= 300:
            rejection = rejection_in(body, reply.status)
            if rejection is None:
                self.server_error = ServerError(reply.status, message_of(body))
                return self._whole_reply(reply, content)
            self._decoder.turn.reject(rejection)
            bodies, turns = [], [self._decoder.turn]
        elif body is None:
            self._refuse(self._undecodable(reply, "it is not one JSON object"))
            return content
        else:
            bodies = [one for _, one in self.codec.choices(body)]
            decoders = [self._decoder, *(self.codec.decoder() for _ in bodies[1:])]
            turns = [decoder.load(one) for decoder, one in zip(decoders, bodies, strict=True)]
            restore_arguments([call for turn in turns for call in turn.calls], body, content)
        checked = [self._check(turn, Shown()) for turn in turns]
        if self._ask_again_after(turns, checked):
            self.client.continue_with(self._decoder.turn)
            return b""
        self._refuse_unless_sound(reply, turns, checked)
        if self._policy.observe or not bodies or turns[0].ending == "failed":
            return self._whole_reply(reply, content)
        for number, turn in enumerate(turns):
            bodies[number] = self.client.encoder(number, turn).body(bodies[number])
        rewritten = bodies[0] if len(bodies) == 1 else self.codec.with_choices(bodies)
        if rewritten != body:
            content = json.dumps(rewritten).encode()
        return self._whole_reply(reply, content)

    def _check(self, turn: Turn, shown: Shown) -> CheckedTurn:
        checked = self._checker.check(turn, shown)
        if turn.ending == "failed" and turn.server_error is not None:
            self.server_error = ServerError(HTTPStatus.BAD_GATEWAY, turn.server_error)
        if checked.refusal is not None or turn.ending == "bad_call":
            self.refused_tool = self._offer.first_refused_tool(checked.calls + checked.other_calls)
        return checked

    def _whole_reply(self, reply: UpstreamReply, content: bytes) -> bytes:
        """A whole body, or an HTTP error. Neither can go into a stream that has begun."""
        if self._has_sent_events or (self.is_streaming and reply.status >= 300):
            assert self.refusal is not None
            self.refusal.add_note(f"Asking again gave no stream, and HTTP status {reply.status}.")
            raise self.refusal
        return content

    def _refuse_unless_sound(
        self, reply: UpstreamReply, turns: list[Turn], checked: list[CheckedTurn]
    ) -> None:
        for one in checked:
            if one.refusal is not None:
                self._refuse(one.refusal)
        for turn in turns:
            if turn.why_undecodable and turn.rejection is None:
                self._refuse(self._undecodable(reply, turn.why_undecodable))

    def _refuse(self, error: GuardError) -> None:
        if self._policy.observe:
            return
        if self.is_streaming or error.code == "provider_failed":
            raise error
        raise RefusedReply(error)

    def _undecodable(self, reply: UpstreamReply, reason: str) -> GuardError:
        if reply.encoding:
            reason += f", and its content-encoding is {reply.encoding[:20]!a}"
        return _unchecked(f"cannot be read as the {self.codec.name} API's: {reason}")

    def _ask_again_after(self, turns: list[Turn], checked: list[CheckedTurn]) -> bool:
        """Get the next request ready, if the table calls for one and one is left."""
        if not self._reasks_left or self._policy.observe or len(turns) > 1:
            return False
        expected = Expectation(
            has_tools=bool(self._offer.tools), wants_typed_answer=self._offer.answer is not None
        )
        turn = turns[0]
        decision = next_step(turn, checked[0].refusal, expected)
        if decision.step is not Step.ASK_AGAIN:
            return False
        codec = self.codec
        said, told = hidden_turn(codec, self._policy, turn, checked[0], decision)
        if codec.is_stored(self.request):
            messages = told
        else:
            messages = [*codec.messages_in(self.request), *said, *told]
        request = {**codec.next_parameters(turn, self.request), codec.history_key: messages}
        self.changes |= {k: v for k, v in request.items() if v is not self.request.get(k)}
        self.request, self.refusal, self.asks_again = request, decision.error, True
        self._count_reask(turn.usage)
        self._checker.begin_attempt(is_last=not self._reasks_left)
        self._decoder = self._new_decoder()
        return True

    def _count_reask(self, lost: Usage | None) -> None:
        """A stream of Chat Completions has no usage unless its client asks for that."""
        self._reasks_left -= 1
        self.attempts += 1
        read, written = (0, 0) if lost is None else (lost.input_tokens, lost.output_tokens)
        count_reask(read, written)
        if self._rules.logs_details and lost is None:
            log.info("asked the model again")
        elif self._rules.logs_details:
            cost = f"{read} input and {written} output tokens"
            log.info("asked the model again, after a reply of %s", cost)

    def _new_decoder(self) -> Decoder:
        # The usage of several choices is their sum, which says nothing about one of them.
        limit = None if self._has_several_choices else self.codec.token_limit(self.request)
        return self.codec.decoder(limit)


def _unchecked(what: str) -> GuardError:
    message = f"argguard cannot check the server's reply, which {what}."
    return GuardError("provider_failed", message, stage="call", retryable=False)
