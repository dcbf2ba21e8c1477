"""One request and its re-asks, as a state machine that does no I/O."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from argguard._calls.call import Call, new_call_id
from argguard._calls.endings import Ending, is_readable
from argguard._calls.verdict import SentCall, ending_error, own_ending
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.result import Repair
from argguard._providers.api import CallResult
from argguard._providers.draft import Draft, Json
from argguard._providers.promotion import Promoter, promoter_for
from argguard._providers.reader import Reader
from argguard._providers.rejections import Rejection, rejection_in
from argguard._proxy.chat import ChatRewriter
from argguard._proxy.messages import MessagesRewriter
from argguard._proxy.policy import CheckedCall, Policy
from argguard._proxy.reply import Rewriter, summed
from argguard._proxy.responses import ResponsesRewriter
from argguard._proxy.sse import Splitter, SseFrame, frame_of
from argguard._tools.metrics import count_turn

# By the end of a request's path.
_REWRITERS: dict[str, type[Rewriter]] = {
    r"/chat/completions": ChatRewriter,
    r"/responses": ResponsesRewriter,
    r"/messages": MessagesRewriter,
    r"/publishers/anthropic/models/(?!count-tokens)[^/:]++:(?:r|streamR)awPredict": (  # Vertex.
        MessagesRewriter
    ),
}
# A reply may hold several calls, and the events around each take more bytes than it does.
_HELD_BYTES_PER_BYTE = 16
_SKIPPED = "This call was not run, because another in its turn was refused. Send both again."
_TOO_LATE = "The answer needed repair, but had been streamed already. Send strict JSON."
_LEAKED = Repair("leaked_call", 0)

# Takes the model, the tool or None for calls in a text, what the model wrote, and how it ended.
Journal = Callable[[str, str | None, Any, Ending], None]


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


@dataclass(frozen=True, slots=True)
class ExchangeSettings:
    """What all the exchanges of one transport, middleware or gateway have in common."""

    policy: Policy
    reask: int
    leaked_calls: bool
    journal: Journal | None = None

    def __post_init__(self) -> None:
        if type(self.reask) is not int or self.reask < 0:
            raise ValueError(f"reask must be a whole number, 0 or more, got {self.reask!r}")
        if not isinstance(self.leaked_calls, bool):
            raise TypeError(f"leaked_calls must be True or False, got {self.leaked_calls!r}")

    def open(self, kind: type[Rewriter], content: bytes) -> "Exchange | None":
        """None for a request that offers no tools and asks for no typed answer."""
        if (request := _decoded(content)[1]) is None:
            return None
        rewriter = kind(request)
        schemas = rewriter.schemas()
        return Exchange(rewriter, schemas, self) if schemas or rewriter.asked else None


def rewriter_for(method: str, path: str) -> type[Rewriter] | None:
    kinds = (kind for end, kind in _REWRITERS.items() if re.search(rf"{end}/*\Z", path))
    return next(kinds, None) if method.upper() == "POST" else None


class Exchange:
    """Give it a reply with `load`, or `feed` and `close`. Then `changes` says whether to ask again.

    `load` and `close` raise GuardError for a refused call or answer once the re-asks are spent,
    and `feed` and `check_size` as soon as a reply is past its limit.
    """

    def __init__(self, rewriter: Rewriter, schemas: Json, settings: ExchangeSettings) -> None:
        self.is_streamed = bool(rewriter.request.get("stream"))
        self.is_done = False  # The caller has been given the whole of its stream.
        self.changes: Json | None = None  # The fields in which the next request differs.
        self.refusal: GuardError | None = None
        self._rewriter = rewriter
        self._schemas = schemas
        self._settings = settings
        self._policy = settings.policy
        self._reasks = settings.reask
        self._answers: list[str | None] = []  # For each choice: its repaired answer, or None.
        self._begin()

    def _begin(self) -> None:
        """Get ready for the next reply."""
        self.is_over = False  # The last event has come, though the connection may stay open.
        self._is_open = False
        self._splitter = Splitter()
        self._held_bytes = 0
        self._last_words: list[SseFrame] = []  # `[DONE]`, and data that is no JSON object.
        self._rejection: Rejection | None = None
        self._promoter: Promoter | None = None
        if self._settings.leaked_calls:
            tools = self._policy.declarations(self._schemas)
            api, is_typed = self._rewriter.api_name, self._rewriter.asked is not None
            self._promoter = promoter_for(api, self.request, tools, expects_json=is_typed)

    @property
    def request(self) -> Json:
        return self._rewriter.request

    def check_size(self, held_bytes: int) -> None:
        if held_bytes > (most := _HELD_BYTES_PER_BYTE * self._policy.max_bytes):
            self._stop_at_limit(f"The reply has more than {most} bytes that wait to be checked.")

    def is_rejection(self, content: bytes) -> bool:
        """Take an HTTP error. True if it is about a malformed call, which is to be asked again."""
        return self._asks_after(_decoded(content)[1])

    def _asks_after(self, error: Json | None) -> bool:
        if (rejection := self._rejection_to_mend(error)) is not None:
            self._ask_after(rejection)
        return rejection is not None

    def load(self, content: bytes) -> bytes:
        self.changes = None
        text, sent = _decoded(content)
        # A body that is no JSON is left to the SDK. Some gateways send a rejection with status 200.
        if sent is None or self._asks_after(sent):
            return content
        body = self._promoter.load(sent) if self._promoter else sent
        self._rewriter.load(body, text if body is sent else json.dumps(body))
        checked_calls = self._settle()
        if checked_calls is None or not (
            checked_calls or any(self._answers) or self._rewriter.is_reask
        ):
            return content
        before = json.dumps(sent)
        if any(self._answers):
            self._rewriter.put_answers([body], self._answers)
        self._rewriter.patch(body, checked_calls)
        if self._rewriter.spent:
            body["usage"] = summed(body.get("usage"), self._rewriter.spent)
        after = json.dumps(body)
        return content if after == before else after.encode()

    def feed(self, chunk: bytes) -> bytes:
        if self.is_over:
            return chunk if self._policy.observe else b""
        self._is_open = True
        live = b"".join(map(self._take, self._splitter.feed(chunk)))
        self._held_bytes = max(self._held_bytes + len(chunk) - len(live), 0)
        self.check_size(self._held_bytes)
        lengths = [reader.drafts[-1].length for reader in self._rewriter.readers if reader.drafts]
        lengths.append(self._promoter.held_text if self._promoter else 0)
        if max(lengths) > (most := self._policy.max_bytes):
            self._stop_at_limit(f"A call, or text that may be one, is longer than {most} bytes.")
        return chunk if self._policy.observe else live

    def abandon(self) -> None:
        """In observe mode, check a stream that the caller closed before its end.

        SDKs stop reading at the last event, so `close` would otherwise never be called.
        """
        if self._policy.observe and self._is_open:
            self.close()

    def close(self) -> bytes:
        self.changes, self._is_open = None, False
        rewriter = self._rewriter
        live = b"".join(map(self._take, self._splitter.close()))
        self.is_over = True
        if self._rejection is not None:
            live += rewriter.close_open_part()
            self._ask_after(self._rejection)
            return live
        for event in self._promoter.close() if self._promoter else ():
            live += rewriter.take(SseFrame(frame_of(event), event))
        for frame in self._last_words:
            rewriter.take_last_word(frame)
        last_words = b"".join(frame.raw for frame in self._last_words)
        checked_calls = self._settle()
        self.is_done = self.changes is None
        if self._policy.observe:
            return b""
        if checked_calls is None:
            return live
        live += rewriter.release_answers(self._answers)
        return live + b"".join(rewriter.release(checked_calls)) + last_words

    def _take(self, frame: SseFrame) -> bytes:
        """Read one frame, and return the bytes that the caller may be sent at once."""
        if self.is_over:
            return b""
        if (event := frame.event) is None:
            if not frame.text:
                return frame.raw
            self._last_words.append(frame)
            self.is_over = frame.is_done
            return b""
        self._rejection = self._rejection_to_mend(event)
        self.is_over = self._rejection is not None or self._rewriter.is_last(event)
        if self._rejection is not None:
            return b""
        events = self._promoter.feed(event) if self._promoter else [event]
        frames = (frame if one is event else SseFrame(frame_of(one), one) for one in events)
        return b"".join(map(self._rewriter.take, frames))

    def _stop_at_limit(self, message: str) -> None:
        error = GuardError("limit", message)
        if not self.is_over:
            self._record_unnamed(error)
        self.is_over = True
        if not self._policy.observe:
            raise error if self.is_streamed else RefusedReply(error)

    def _rejection_to_mend(self, error: Any) -> Rejection | None:
        """The server's rejection of a malformed call, if `error` is one and may be asked again.

        Otherwise None, and the caller gets the server's own error.
        """
        if (rejection := rejection_in(error)) is None:
            return None
        self._record_unnamed(rejection.error)
        self._write_down("", "", "bad_call")
        is_shown = self._rewriter.hold.is_live or self.request.get("n") not in (None, 1)
        return rejection if self._reasks and not (is_shown or self._policy.observe) else None

    def _ask_after(self, rejection: Rejection) -> None:
        self.refusal = rejection.error
        told = self._rewriter.api.user(self._policy.told(self.refusal, ""))
        self._ask_again([], [*rejection.turn, told])

    def _ask_again(self, said: list[Json], told: list[Json]) -> None:
        self._reasks -= 1
        self.changes = self._rewriter.ask_again(said, told)
        self._begin()

    def _settle(self) -> list[CheckedCall] | None:
        """The checked calls of a reply that may go to the caller."""
        readers = self._rewriter.readers
        if readers:
            count_turn(readers[0].usage.input_tokens, readers[0].usage.output_tokens)
        if self._promoter and (text := self._promoter.leaky_text):
            self._write_down(None, text, readers[0].ending)
        checked_calls = [self._rule(draft, reader) for reader in readers for draft in reader.drafts]
        answers = [self._check_answer(reader) for reader in readers]
        if self._policy.observe:
            return None
        self.refusal = next(
            (r.call.error for r in [*checked_calls, *answers] if r and r.call.error), None
        )
        if self.refusal is None:
            is_live = self._rewriter.hold.is_live
            self._answers = [
                a.text if a and a.call.repairs and not is_live else None for a in answers
            ]
            return checked_calls
        is_shown = self._rewriter.hold.is_live and not checked_calls
        can_ask = len(readers) == 1 and is_readable(readers[0].ending) and not is_shown
        if not (self._reasks and can_ask and self.refusal.retryable):
            raise self.refusal if self.is_streamed else RefusedReply(self.refusal)
        turn, api = readers[0], self._rewriter.api
        said = turn.history([checked.call for checked in checked_calls])
        results = [self._result(checked.call) for checked in checked_calls]
        told = api.results(results, turn) if results or turn.has_other_calls else []
        note = [] if results else [api.user(self._policy.told(self.refusal, ""))]
        self._ask_again(said, told + note)
        return None

    def _check_answer(self, reader: Reader) -> CheckedCall | None:
        """None where the request asks for no typed answer, or the reply attempts none."""
        if (asked := self._rewriter.asked) is None or reader.drafts:
            return None
        text, ending = reader.answer, reader.ending
        # The caller's own code looks for a refusal, a pause or a server-side tool's turn.
        is_declined = ending == "refused" and "{" not in text and "[" not in text
        if not text.strip() or is_declined or ending == "paused":
            return None
        checked = self._policy.check_answer(SentCall(None, asked.name, text), asked.schema, ending)
        call = checked.call
        if self._rewriter.hold.is_live and any(r.kind != "coerced_scalar" for r in call.repairs):
            # The caller has the unrepaired text, and frameworks agree only on taking "5" for 5.
            error = about_answer(GuardError("syntax", _TOO_LATE))
            checked = replace(checked, call=replace(call, error=error))
        self._policy.record(checked)
        return checked

    def _result(self, call: Call) -> CallResult:
        error = call.error or GuardError("skipped", _SKIPPED)
        is_json = self._policy.feedback == "json"
        return CallResult(call, False, error.to_dict() if is_json else error.to_text(call.name))

    def _rule(self, draft: Draft, reader: Reader) -> CheckedCall:
        sent = self._promoter.sent(draft) if self._promoter else draft.sent()
        name = sent.name if sent.reading else self._rewriter.name_of(draft)
        if name is None:  # Only its ending can be checked.
            error = ending_error(own_ending(sent, reader.ending))
            call = Call(sent.id or new_call_id(), sent.name, {}, (), error)
            return CheckedCall(call, draft.text, False)
        written = self._promoter.written(draft) if self._promoter and sent.reading else ""
        checked = self._policy.check(
            replace(sent, name=name), self._schemas, reader.ending, leaked_text=written
        )
        call = checked.call
        if sent.reading:
            call = replace(call, name=name, repairs=(_LEAKED, *call.repairs))
        else:
            self._write_down(name, sent.arguments, own_ending(sent, reader.ending))
        self._policy.record(replace(checked, call=call))
        own_name = call.name.removeprefix(name.removesuffix(sent.name))  # Drop the namespace.
        return replace(checked, call=replace(call, name=own_name))

    def _record_unnamed(self, error: GuardError) -> None:
        self._policy.record(CheckedCall(Call(new_call_id(), "", {}, (), error), "{}", False))

    def _write_down(self, tool: str | None, written: Any, ending: Ending) -> None:
        if self._settings.journal is not None:
            self._settings.journal(str(self.request.get("model") or ""), tool, written, ending)


def _decoded(content: bytes) -> tuple[str, Json | None]:
    """A body's text, and the JSON object that it is, if it is one."""
    try:
        text = content.decode(json.detect_encoding(content))
        body = json.loads(text)
    except (ValueError, RecursionError):
        return "", None
    return text, body if isinstance(body, dict) else None
