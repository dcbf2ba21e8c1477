"""One request and its re-asks, as a state machine that does no I/O."""

import json
from dataclasses import replace
from typing import Any

from argguard._calls.call import Call, new_call_id
from argguard._calls.endings import is_readable
from argguard._calls.verdict import SentCall, ending_error, own_ending
from argguard._pipeline.errors import GuardError, about_answer
from argguard._providers.api import Answer
from argguard._providers.draft import Draft, Json
from argguard._providers.reader import Reader
from argguard._tools.metrics import count_turn
from argguard.adapters._policy import Policy, Ruling
from argguard.adapters._wire.chat import ChatRewriter
from argguard.adapters._wire.messages import MessagesRewriter
from argguard.adapters._wire.reply import Rewriter, summed
from argguard.adapters._wire.responses import ResponsesRewriter
from argguard.adapters._wire.sse import Splitter

_REWRITERS: dict[str, type[Rewriter]] = {
    "/chat/completions": ChatRewriter,
    "/responses": ResponsesRewriter,
    "/messages": MessagesRewriter,
}
_SKIPPED = "This call was not run, because another in its turn was refused. Send both again."
_TOO_LATE = "The answer needed repair, but had been streamed already. Send strict JSON."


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


def checked_reask(reask: int) -> int:
    if type(reask) is not int or reask < 0:
        raise ValueError(f"reask must be a whole number, 0 or more, got {reask!r}")
    return reask


def rewriter_for(method: str, path: str) -> type[Rewriter] | None:
    kinds = (kind for end, kind in _REWRITERS.items() if path.rstrip("/").endswith(end))
    return next(kinds, None) if method.upper() == "POST" else None


def open_exchange(
    kind: type[Rewriter], content: bytes, policy: Policy, reask: int
) -> "Exchange | None":
    """None for a request that offers no tools and asks for no typed answer."""
    try:
        request = json.loads(content)
    except (ValueError, RecursionError):
        return None
    if not isinstance(request, dict):
        return None
    rewriter = kind(request)
    return Exchange(rewriter, policy, reask) if rewriter.schemas() or rewriter.asked else None


class Exchange:
    """Give it a reply with `load`, or `feed` and `close`. Then `changes` says whether to ask again.

    `load` and `close` raise GuardError for a refused call or answer once the re-asks are spent.
    """

    def __init__(self, rewriter: Rewriter, policy: Policy, reask: int) -> None:
        self.is_streamed = bool(rewriter.request.get("stream"))
        self.changes: Json | None = None  # The fields in which the next request differs.
        self.refusal: GuardError | None = None
        self._rewriter = rewriter
        self._policy = policy
        self._reasks = reask
        self._splitter = Splitter()
        self._is_open = False
        self._answers: list[str | None] = []  # For each choice: its repaired answer, or None.

    @property
    def request(self) -> Json:
        return self._rewriter.request

    def load(self, content: bytes) -> bytes:
        self.changes = None
        try:
            text = content.decode(json.detect_encoding(content))
            body = json.loads(text)
        except (ValueError, RecursionError):
            return content  # The SDK cannot read it either.
        if not isinstance(body, dict):
            return content
        self._rewriter.load(body, text)
        rulings = self._settle()
        if rulings is None or not (rulings or any(self._answers) or self._rewriter.is_reask):
            return content
        before = json.dumps(body)
        if any(self._answers):
            self._rewriter.put_answers([body], self._answers)
        self._rewriter.patch(body, rulings)
        if self._rewriter.spent:
            body["usage"] = summed(body.get("usage"), self._rewriter.spent)
        after = json.dumps(body)
        return content if after == before else after.encode()

    def feed(self, chunk: bytes) -> bytes:
        self._is_open = True
        live = b"".join(map(self._rewriter.take, self._splitter.feed(chunk)))
        return chunk if self._policy.observe else live

    def abandon(self) -> None:
        """The caller stopped reading. An SDK does so at the last event, if that went on live."""
        if self._policy.observe and self._is_open:
            self.close()

    def close(self) -> bytes:
        self.changes, self._is_open = None, False
        live = b"".join(map(self._rewriter.take, self._splitter.close()))
        rulings = self._settle()
        if self._policy.observe:
            return b""
        if rulings is None:
            return live
        live += self._rewriter.release_answers(self._answers)
        return live + b"".join(self._rewriter.release(rulings))

    def _settle(self) -> list[Ruling] | None:
        """The rulings on a reply that may go to the caller."""
        readers, schemas = self._rewriter.readers, self._rewriter.schemas()
        if readers:
            count_turn(readers[0].usage.input_tokens, readers[0].usage.output_tokens)
        rulings = [self._rule(d, reader, schemas) for reader in readers for d in reader.drafts]
        answers = [self._rule_answer(reader) for reader in readers]
        if self._policy.observe:
            return None
        self.refusal = next(
            (r.call.error for r in [*rulings, *answers] if r and r.call.error), None
        )
        if self.refusal is None:
            is_live = self._rewriter.gate.is_live
            self._answers = [
                a.text if a and a.call.repairs and not is_live else None for a in answers
            ]
            return rulings
        is_shown = self._rewriter.gate.is_live and not rulings
        can_ask = len(readers) == 1 and is_readable(readers[0].ending) and not is_shown
        if not (self._reasks and can_ask and self.refusal.retryable):
            raise self.refusal if self.is_streamed else RefusedReply(self.refusal)
        self._reasks -= 1
        results = [self._result(ruling.call) for ruling in rulings]
        self.changes = self._rewriter.ask_again(results, self._policy.told(self.refusal, ""))
        return None

    def _rule_answer(self, reader: Reader) -> Ruling | None:
        """None where the request asks for no typed answer, or the reply attempts none."""
        if (asked := self._rewriter.asked) is None or reader.drafts:
            return None
        text, ending = reader.answer, reader.ending
        # The caller's own code looks for a refusal, a pause or a server-side tool's turn.
        is_declined = ending == "refused" and "{" not in text and "[" not in text
        if not text.strip() or is_declined or ending == "paused":
            return None
        ruling = self._policy.rule_answer(SentCall(None, asked.name, text), asked.schema, ending)
        call = ruling.call
        if self._rewriter.gate.is_live and any(r.kind != "coerced_scalar" for r in call.repairs):
            # It went on as it came, and only "5" for 5 is read alike by every framework.
            error = about_answer(GuardError("syntax", _TOO_LATE))
            ruling = replace(ruling, call=replace(call, error=error))
        self._policy.record(ruling)
        return ruling

    def _result(self, call: Call) -> Answer:
        error = call.error or GuardError("skipped", _SKIPPED)
        is_json = self._policy.feedback == "json"
        return Answer(call, False, error.to_dict() if is_json else error.to_text(call.name))

    def _rule(self, draft: Draft, reader: Reader, schemas: Json) -> Ruling:
        sent, name = draft.sent(), self._rewriter.name_of(draft)
        if name is None:  # Only its ending can be checked.
            error = ending_error(own_ending(sent, reader.ending))
            call = Call(sent.id or new_call_id(), sent.name, {}, (), error)
            return Ruling(call, draft.text, False)
        ruling = self._policy.rule(replace(sent, name=name), schemas, reader.ending)
        self._policy.record(ruling)
        own_name = ruling.call.name.removeprefix(name.removesuffix(sent.name))  # No namespace.
        return replace(ruling, call=replace(ruling.call, name=own_name))
