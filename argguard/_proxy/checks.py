"""The check of one whole turn against the request that it answers."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations
from argguard._calls.endings import Ending, is_finished
from argguard._calls.verdict import SentCall, ending_error, own_ending
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.errors.problem import UnknownKey
from argguard._pipeline.errors.wording import unescaped
from argguard._pipeline.result import Repair
from argguard._pipeline.strict.parsing import is_strict_json
from argguard._providers.codec import Codec
from argguard._providers.json_data import Json
from argguard._providers.leaked_calls import promote_leaked_calls, tools_for_leaks
from argguard._providers.rejections import Rejection
from argguard._providers.turn import Approved, CallPart, OtherCall, Turn, Usage
from argguard._proxy.journal import Entry, problems_for_the_log, verdict_fields
from argguard._proxy.offer import FREEFORM_KEY, Offer
from argguard._proxy.policy import CheckedCall, Policy, log
from argguard._proxy.rules import ProxyRules
from argguard._proxy.schemas import with_keys_declared
from argguard._tools.metrics import count_turn

_TOO_LATE = "The answer needed repair, but had been streamed already. Send strict JSON."
_NO_FREEFORM_TOOL = "No tool of this name takes free text. Call a tool as it is declared."
_LEAKED = Repair("leaked_call", 0)


class Shown(NamedTuple):
    """What the client has seen of a turn before its check."""

    characters: int = 0
    has_answer: bool = False  # Some of a typed answer.


class CheckedTurn(NamedTuple):
    calls: list[Call]  # Under the names that a history is to hold.
    other_calls: list[Call]  # One for each of the turn's, with no arguments.
    refusal: GuardError | None  # The first error of a call, or that of the typed answer.


class TurnChecker:
    """It records each verdict, and writes repairs and approvals into the turn for an encoder.

    One checker serves all the attempts at one request. Call `begin_attempt` before each.
    """

    def __init__(
        self,
        codec: Codec,
        request: Json,
        offer: Offer,
        policy: Policy,
        rules: ProxyRules,
        *,
        model: str,
        leaked_calls: bool,
    ) -> None:
        self._codec = codec
        self._request = request
        self._model = model
        self._offer = offer
        self._policy = policy
        self._rules = rules
        self._looks_for_leaks = leaked_calls
        self._keys_asked_about = defaultdict[str, set[str]](set)  # By tool.
        self._is_last = False
        self.tools_for_leaks: Declarations = {}

    def begin_attempt(self, *, is_last: bool) -> None:
        """In the last attempt, no key can be asked about any more."""
        self._is_last = is_last
        schemas = dict(self._offer.schemas)
        for tool in schemas.keys() & self._keys_asked_about.keys():
            keys = sorted(self._keys_asked_about[tool])
            schemas[tool] = partial(with_keys_declared, schemas[tool], keys)
        is_open = is_last and self._rules.asks_once_about_keys
        self._tools = self._policy.declarations(schemas, is_closed=not is_open)
        if self._looks_for_leaks:
            aliased = self._tools.with_aliases(self._offer.aliases)
            self.tools_for_leaks = tools_for_leaks(self._codec, self._request, aliased)

    def check(self, turn: Turn, shown: Shown) -> CheckedTurn:
        if turn.usage is not None or turn.parts:
            usage = turn.usage or Usage()
            count_turn(usage.input_tokens, usage.output_tokens)
        leaky_text = ""
        if turn.ending == "bad_call" and not turn.calls:
            discarded = self.record_unnamed((turn.rejection or Rejection(turn.detail)).error)
            self._write_down("", "", "bad_call", [discarded])
        elif self.tools_for_leaks:
            leaky_text = self._promote(turn, shown)
        others = [self._check_other_call(part, turn.ending) for part in turn.other_calls]
        refusal = _first_error(others)
        if not turn.calls:
            return CheckedTurn([], others, refusal or self._check_answer(turn, shown))

        calls = [self._check_call(part, turn.ending) for part in turn.calls]
        is_forwarded = refusal is None and self._forward_refused_calls(turn, calls)
        if leaky_text:
            self._write_down(None, leaky_text, turn.ending, calls, is_forwarded)
        elif self._rules.journal is not None:
            self._write_down_native_calls(turn, calls, is_forwarded)
        return CheckedTurn(calls, others, None if is_forwarded else _first_error(calls + others))

    def record_unnamed(self, error: GuardError) -> Call:
        """Record the refusal of a call whose tool is not known."""
        call = Call(new_call_id(), "", {}, (), error)
        self._policy.record(CheckedCall(call, "{}", False))
        return call

    def _promote(self, turn: Turn, shown: Shown) -> str:
        return promote_leaked_calls(
            self._codec,
            turn,
            self.tools_for_leaks,
            expects_json=self._offer.answer is not None,
            released=shown.characters,
        )

    def _check_other_call(self, part: OtherCall, ending: Ending) -> Call:
        sent = SentCall(part.id, part.name, None, is_unfinished=part.is_unfinished)
        error = ending_error(own_ending(sent, ending))
        if error is None and part.name and not self._offer.takes_free_text(part):
            error = GuardError("unknown_tool", _NO_FREEFORM_TOOL)
        return self._call_without_schema(part, error)

    def _call_without_schema(self, part: CallPart | OtherCall, error: GuardError | None) -> Call:
        call = Call(part.id or new_call_id(), part.name, {}, (), error)
        if error is not None:
            is_known = self._offer.name_of(part) in self._offer.tools
            self._policy.record(CheckedCall(call, "{}", is_known))
        return call

    def _check_call(self, part: CallPart, ending: Ending) -> Call:
        is_free_text = part.is_freeform and self._offer.takes_free_text(part)
        if part.is_built_in or is_free_text:  # Only its ending can be checked.
            call = self._call_without_schema(part, ending_error(own_ending(part.sent(), ending)))
            text = part.text
        else:
            checked = self._check_arguments(part, ending)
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

    def _check_arguments(self, part: CallPart, ending: Ending) -> CheckedCall:
        name = self._offer.name_of(part)
        sent = replace(part.sent(), name=name)
        if sent.reading is not None:
            sent = replace(sent, reading=replace(sent.reading, name=name))
        checked = self._policy.check(sent, self._tools, ending, leaked_text=part.leaked_text)
        if sent.reading is not None:
            repairs = (_LEAKED, *checked.call.repairs)
            checked = replace(checked, call=replace(checked.call, repairs=repairs))
        self._record(checked)
        if self._rules.asks_once_about_keys and (keys := _unknown_keys_in(checked.call)):
            self._keys_asked_about[checked.call.name].update(keys)
        return checked

    def _record(self, checked: CheckedCall) -> None:
        detail = ""
        if checked.call.error is not None and self._rules.logs_details:
            detail = problems_for_the_log(checked.call.error, checked.shape)
        self._policy.record(checked, detail)

    def _forward_refused_calls(self, turn: Turn, calls: list[Call]) -> bool:
        """Approve them as they are, if the rules say so and no re-ask will follow."""
        first_error = _first_error(calls)
        if first_error is None or not self._may_forward(first_error):
            return False
        refused = [(part, call) for part, call in zip(turn.calls, calls, strict=True) if call.error]
        if not all(_is_fit_to_forward(part, call, turn) for part, call in refused):
            return False
        for part, call in refused:
            part.is_freeform = False
            part.approved = Approved(call.id, call.name, part.text.strip() or "{}")
        log.info("forwarded a refused call to the client")
        return True

    def _may_forward(self, error: GuardError, *, is_too_late: bool = False) -> bool:
        if not self._rules.forwards_refused or self._policy.observe:
            return False
        return self._is_last or is_too_late or not error.retryable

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
        self._record(replace(checked, call=call))
        if call.error is None or not self._may_forward(call.error, is_too_late=shown.has_answer):
            return call.error
        if is_finished(turn.ending) and is_strict_json(turn.answer):
            log.info("forwarded a refused answer to the client")
            return None
        return call.error

    def _write_down_native_calls(self, turn: Turn, calls: list[Call], is_forwarded: bool) -> None:
        for part, call in zip(turn.calls, calls, strict=True):
            if part.is_built_in or part.is_freeform:  # It has no JSON for `audit` to read.
                continue
            sent = part.sent()
            ending = own_ending(sent, turn.ending)
            self._write_down(
                self._offer.name_of(part), sent.arguments, ending, [call], is_forwarded
            )

    def _write_down(
        self,
        tool: str | None,
        written: Any,
        ending: Ending,
        calls: list[Call],
        is_forwarded: bool = False,
    ) -> None:
        if self._rules.journal is not None:
            line = Entry(self._model, tool, written, ending).as_line()
            self._rules.journal(line | verdict_fields(calls, is_forwarded=is_forwarded))


def _first_error(calls: list[Call]) -> GuardError | None:
    return next((call.error for call in calls if call.error), None)


def _unknown_keys_in(call: Call) -> list[str]:
    problems = call.error.problems if call.error else ()
    unknown = (problem for problem in problems if isinstance(problem.facts, UnknownKey))
    return [unescaped(problem.path.rpartition("/")[2]) for problem in unknown]


def _is_fit_to_forward(part: CallPart, refused: Call, turn: Turn) -> bool:
    """Whether a client could judge this call by itself: it is whole, and strict JSON."""
    sent, error = part.sent(), refused.error
    assert error is not None
    ending = own_ending(sent, turn.ending)
    if not part.name or not is_finished(ending) or error.code == "limit":
        return False
    if sent.reading is not None:
        # Of several calls in a text, a refused one may be the draft of another.
        return error.code == "invalid" and sent.is_strict and len(turn.calls) == 1
    if sent.is_blank:
        return ending == "normal"
    return sent.is_strict and is_strict_json(part.text)


def _attempts_answer(turn: Turn) -> bool:
    """The client's own code looks for a model's refusal, a pause or a server-side tool's turn."""
    text = turn.answer
    if turn.ending == "refused":
        return "{" in text or "[" in text
    return bool(text.strip()) and turn.ending not in ("paused", "bad_call")
