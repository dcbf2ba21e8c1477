"""The two ends of a guarded stream: each reply of the upstream, and the client's one reply."""

from collections.abc import Iterable
from typing import NamedTuple

from argguard._calls.declarations import Declarations
from argguard._calls.text.leaks import LeakWatcher
from argguard._providers.codec import Codec
from argguard._providers.decoder import Decoder
from argguard._providers.encoder import Encoder
from argguard._providers.frames import Frame, FrameKind
from argguard._providers.holdback import Holdback
from argguard._providers.json_data import Json, summed
from argguard._providers.turn import Decoded, Turn
from argguard._proxy.checks import Shown
from argguard._proxy.spans import restore_arguments

_KEEP_ALIVE_COMMENT = b": keep-alive\n\n"


class ClientReply:
    """Writes the client's reply. It lasts over all re-asks, with an encoder for each choice."""

    def __init__(self, codec: Codec, first_turn: Turn, *, adds_up_usage: bool) -> None:
        self.shown = ""  # The text that the client has of the last attempt that it saw any of.
        self._adds_up_usage = adds_up_usage
        self._codec = codec
        self._dumps = codec.splitter.dumps
        self._encoders = {0: codec.encoder(first_turn)}
        # Until something is changed, added or left out, each frame goes on as the bytes it came in.
        self._is_verbatim = True

    def encoder(self, choice: int, turn: Turn) -> Encoder:
        if choice not in self._encoders:
            self._encoders[choice] = self._codec.encoder(turn)
        return self._encoders[choice]

    def write(self, choice: int, turn: Turn, frames: Iterable[Decoded]) -> bytes:
        encoder, written = self.encoder(choice, turn), []
        for events, raw in frames:
            payloads = [payload for event in events for payload in encoder.encode(event)]
            if not raw:  # It held a call, or was changed or made here.
                self._is_verbatim = False
            is_unchanged = len(events) == len(payloads) == 1 and payloads[0] is events[0].payload
            if self._is_verbatim or (raw and is_unchanged):
                written.append(raw)
            else:
                written += map(self._dumps, payloads)
        return b"".join(written)

    def continue_with(self, turn: Turn, characters_shown: int = 0) -> bytes:
        """Give up the current turn, of which the client has so much text, for a re-ask's."""
        encoder, self._is_verbatim = self._encoders[0], False
        if self._adds_up_usage:
            encoder.spent = summed(encoder.turn.wire_usage, encoder.spent)
        if characters_shown:
            self.shown = encoder.turn.text[:characters_shown]
        return b"".join(map(self._dumps, encoder.continue_with(turn)))

    def keep_alive(self) -> bytes:
        payload = self._encoders[0].keep_alive()
        if payload is None:
            return _KEEP_ALIVE_COMMENT
        self._is_verbatim = False
        return self._dumps(payload)

    def error(self, status: int, body: Json) -> bytes:
        return b"".join(map(self._dumps, self._encoders[0].error(status, body)))


class _Choice(NamedTuple):
    decoder: Decoder
    holdback: Holdback


class UpstreamStream:
    """Reads one streamed reply, and writes to the client whatever need not wait."""

    def __init__(
        self,
        codec: Codec,
        first_decoder: Decoder,
        client: ClientReply,
        tools_for_leaks: Declarations,
        *,
        is_typed: bool,
        has_several_choices: bool,
    ) -> None:
        self.is_over = False  # The last event has come, though the connection may stay open.
        self._codec = codec
        self._client = client
        self._tools_for_leaks = tools_for_leaks
        self._is_typed = is_typed
        self._has_several_choices = has_several_choices
        self._splitter = codec.splitter()
        self._choices = {0: self._new_choice(first_decoder)}
        self._done = b""  # The frame `[DONE]`, once it has come.

    @property
    def turns(self) -> list[Turn]:
        return [choice.decoder.turn for choice in self._choices.values()]

    @property
    def shown(self) -> list[Shown]:
        holdbacks = (choice.holdback for choice in self._choices.values())
        return [Shown(holdback.released, holdback.is_answer_live) for holdback in holdbacks]

    @property
    def longest_held(self) -> int:
        """The length of the longest call that is being read, or of text that may be one."""
        longest = 0
        for decoder, holdback in self._choices.values():
            calls = decoder.turn.calls
            longest = max(longest, holdback.held_text, calls[-1].length if calls else 0)
        return longest

    def feed(self, chunk: bytes) -> bytes:
        return b"".join(map(self._read, self._splitter.feed(chunk))) + self._release()

    def close(self) -> bytes:
        return b"".join(map(self._read, self._splitter.close())) + self._release()

    def rest(self) -> bytes:
        """All that waited. Every choice's calls come before any ending."""
        content, endings = [], []
        rests = {number: choice.holdback.rest() for number, choice in self._choices.items()}
        for number, rest in rests.items():
            content.append(self._write(number, rest.content))
        for number in reversed(rests):  # The first choice's ending has the usage, which is last.
            endings.append(self._write(number, rests[number].ending))
        return b"".join([*content, *endings, self._done])

    def errors(self) -> bytes:
        """The server's own errors among what waited, and nothing else of it."""
        return self._write(0, self._choices[0].holdback.errors())

    def _release(self) -> bytes:
        choices = self._choices.items()
        return b"".join([self._write(number, one.holdback.release()) for number, one in choices])

    def _write(self, number: int, frames: list[Decoded]) -> bytes:
        return self._client.write(number, self._choices[number].decoder.turn, frames)

    def _read(self, frame: Frame) -> bytes:
        if self.is_over:
            return b""
        if frame.payload is not None:
            choices = self._codec.choices(frame.payload)
            if len(choices) > 1:  # Each choice goes on in a frame of its own.
                frame = frame._replace(raw=b"")
            return b"".join([self._read_choice(number, one, frame) for number, one in choices])
        if frame.kind is FrameKind.COMMENT:
            return self._release() + frame.raw
        if frame.kind is FrameKind.DONE:
            released = self._release()
            self._read_done(frame)
            return released
        for turn in self.turns:
            turn.fail_to_decode("an event is not JSON")
        return b""

    def _read_choice(self, number: int, payload: Json, frame: Frame) -> bytes:
        if number not in self._choices:
            self._choices[number] = self._new_choice(self._codec.decoder())
        decoder, holdback = self._choices[number]
        turn, earlier_calls = decoder.turn, len(decoder.turn.calls)
        frames = holdback.add(decoder.feed(payload, frame.raw))
        if len(turn.calls) > earlier_calls:
            assert frame.payload is not None
            restore_arguments(turn.calls[earlier_calls:], frame.payload, frame.text)
        if self._has_several_choices:  # Their frames must stay in order.
            frames += holdback.release()
        self.is_over = turn.is_over or turn.rejection is not None
        return self._client.write(number, turn, frames) if frames else b""

    def _read_done(self, frame: Frame) -> None:
        """`[DONE]` ends a turn that gave no reason. For calls, the tokens must be counted too."""
        self._done, self.is_over = frame.raw, True
        has_usage = any(turn.usage is not None for turn in self.turns)
        for decoder, holdback in self._choices.values():
            turn = decoder.turn
            may_have_calls = bool(turn.calls) or holdback.held_text > 0
            is_plain_prose = not (may_have_calls or self._is_typed)
            if turn.ending == "dropped" and (has_usage or is_plain_prose):
                turn.end("unstated")

    def _new_choice(self, decoder: Decoder) -> _Choice:
        watcher = LeakWatcher(self._tools_for_leaks) if self._tools_for_leaks else None
        holdback = Holdback(
            decoder.turn,
            watcher,
            is_typed=self._is_typed,
            may_go_live=not self._has_several_choices,
            shown=self._client.shown,
        )
        return _Choice(decoder, holdback)
