"""The check of one whole turn against the request that it answers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations
from argguard._calls.endings import Ending
from argguard._calls.verdict import SentCall, ending_error, own_ending
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.result import Repair
from argguard._providers.codec import Codec
from argguard._providers.json_data import Json
from argguard._providers.leaked_calls import promote_leaked_calls, tools_for_leaks
from argguard._providers.rejections import Rejection
from argguard._providers.turn import Approved, CallPart, Turn, Usage
from argguard._proxy.journal import Entry
from argguard._proxy.offer import FREEFORM_KEY, Offer
from argguard._proxy.policy import CheckedCall, Policy
from argguard._tools.metrics import count_turn

_TOO_LATE = "The answer needed repair, but had been streamed already. Send strict JSON."
_LEAKED = Repair("leaked_call", 0)

Journal = Callable[[Entry], None]


class Shown(NamedTuple):
    """What the client has seen of a turn before its check."""

    characters: int = 0
    has_answer: bool = False  # Some of a typed answer.


class CheckedTurn(NamedTuple):
    calls: list[Call]  # Under the names that a history is to hold.
    refusal: GuardError | None  # The first error of a call, or that of the typed answer.


class TurnChecker:
    """It records each verdict, and writes repairs and approvals into the turn for an encoder."""

    def __init__(
        self,
        codec: Codec,
        request: Json,
        offer: Offer,
        policy: Policy,
        journal: Journal | None,
        *,
        leaked_calls: bool,
    ) -> None:
        self._codec = codec
        self._model = str(request.get("model") or "")
        self._offer = offer
        self._policy = policy
        self._journal = journal
        self._tools = policy.declarations(offer.schemas)
        self.tools_for_leaks: Declarations = {}
        if leaked_calls:
            aliased = self._tools.with_aliases(offer.aliases)
            self.tools_for_leaks = tools_for_leaks(codec, request, aliased)

    def check(self, turn: Turn, shown: Shown) -> CheckedTurn:
        if turn.usage is not None or turn.parts:
            usage = turn.usage or Usage()
            count_turn(usage.input_tokens, usage.output_tokens)
        if turn.ending == "bad_call" and not turn.calls:
            self.record_unnamed((turn.rejection or Rejection(turn.detail)).error)
            self._write_down("", "", "bad_call")
        elif self.tools_for_leaks:
            self._promote(turn, shown)
        calls = [self._check_call(part, turn.ending) for part in turn.calls]
        errors = [call.error for call in calls if call.error]
        if calls:
            return CheckedTurn(calls, errors[0] if errors else None)
        return CheckedTurn([], self._check_answer(turn, shown))

    def record_unnamed(self, error: GuardError) -> None:
        """Record the refusal of a call whose tool is not known."""
        self._policy.record(CheckedCall(Call(new_call_id(), "", {}, (), error), "{}", False))

    def _promote(self, turn: Turn, shown: Shown) -> None:
        is_typed = self._offer.answer is not None
        leaky_text = promote_leaked_calls(
            self._codec,
            turn,
            self.tools_for_leaks,
            expects_json=is_typed,
            released=shown.characters,
        )
        if leaky_text:
            self._write_down(None, leaky_text, turn.ending)

    def _check_call(self, part: CallPart, ending: Ending) -> Call:
        name = self._offer.name_of(part)
        tool = self._offer.tools.get(name)
        is_for_freeform_tool = part.is_freeform and tool is not None and tool.is_freeform
        if is_for_freeform_tool or part.is_built_in:  # Only its ending can be checked.
            error = ending_error(own_ending(part.sent(), ending))
            call = Call(part.id or new_call_id(), part.name, {}, (), error)
            text = part.text
        else:
            checked = self._check_arguments(part, name, ending)
            call, text = checked.call, checked.text
            if tool := self._offer.tools.get(call.name):
                call = replace(call, name=tool.name)
                part.namespace = tool.namespace or part.namespace
                part.is_freeform = tool.is_freeform
            if part.is_freeform and call.error is None:
                text = call.arguments[FREEFORM_KEY]
        if call.error is None:
            part.approved = Approved(call.id, call.name, text)
        return call

    def _check_arguments(self, part: CallPart, name: str, ending: Ending) -> CheckedCall:
        sent = replace(part.sent(), name=name)
        if sent.reading is None:
            self._write_down(name, sent.arguments, own_ending(sent, ending))
        else:
            sent = replace(sent, reading=replace(sent.reading, name=name))
        checked = self._policy.check(sent, self._tools, ending, leaked_text=part.leaked_text)
        if sent.reading is not None:
            repairs = (_LEAKED, *checked.call.repairs)
            checked = replace(checked, call=replace(checked.call, repairs=repairs))
        self._policy.record(checked)
        return checked

    def _check_answer(self, turn: Turn, shown: Shown) -> GuardError | None:
        if self._offer.answer is None or not _attempts_answer(turn):
            return None
        sent = SentCall(None, self._offer.answer.name, turn.answer)
        checked = self._policy.check_answer(sent, self._offer.answer_schema, turn.ending)
        call = checked.call
        if shown.has_answer:
            # The client has the unrepaired text, and frameworks agree only on taking "5" for 5.
            if any(repair.kind != "coerced_scalar" for repair in call.repairs):
                call = replace(call, error=about_answer(GuardError("syntax", _TOO_LATE)))
        elif call.repairs and call.error is None:
            first, *others = turn.answer_parts
            first.edit(checked.text)
            for part in others:
                part.edit("")
        self._policy.record(replace(checked, call=call))
        return call.error

    def _write_down(self, tool: str | None, written: Any, ending: Ending) -> None:
        if self._journal is not None:
            self._journal(Entry(self._model, tool, written, ending))


def _attempts_answer(turn: Turn) -> bool:
    """The client's own code looks for a model's refusal, a pause or a server-side tool's turn."""
    text = turn.answer
    if turn.ending == "refused":
        return "{" in text or "[" in text
    return bool(text.strip()) and turn.ending not in ("paused", "bad_call")
