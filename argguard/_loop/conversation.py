"""The requests of one run or extraction, and the history that grows between them.

The history only grows: by a whole turn with one result for each call, or by a stand-in for a turn
that is asked for again, and a note that says why. No call of a turn that was refused, dropped,
failed or too long enters it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from argguard._calls.call import Call
from argguard._calls.declarations import Declaration, Declarations, InContext, may_hold_secrets
from argguard._calls.endings import is_readable
from argguard._loop.budget import Budget
from argguard._loop.ids import Ids
from argguard._loop.output import Output
from argguard._loop.turn_reader import ReadingRules, TurnReader
from argguard._loop.wording import answer_again, result_of, results_in_text
from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.feedback import Feedback
from argguard._pipeline.errors.wording import clip, show
from argguard._providers.codec import Codec, Settings
from argguard._providers.history import PastCall, calls_in
from argguard._providers.json_data import Json, joined
from argguard._providers.leaked_calls import tools_for_leaks
from argguard._providers.next_step import Cause, Decision, in_place_of, note_for_the_model
from argguard._providers.turn import CallPart, Turn, Usage
from argguard._tools.metrics import count_turn
from argguard._tools.outcome import Outcome
from argguard._tools.toolbox import Toolbox

_UNREADABLE = frozenset({"no_json", "syntax", "truncated", "ambiguous"})
_MOST_QUOTED = 300

_Named = TypeVar("_Named", Call, Declaration)


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """What a run or an extraction was asked to do."""

    codec: Codec
    settings: Settings
    box: Toolbox
    messages: Sequence[Any]
    budget: Budget
    output: Output | None
    previews: bool
    feedback: Feedback
    context: Any
    require_tool: bool = False
    text_calls: bool = False
    leaked_calls: bool = False


class Conversation:
    reader: TurnReader  # Of the turn that `begin` opened last.

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._codec = plan.codec
        self._aliases = plan.codec.tool_rules.aliases(tool.name for tool in plan.settings.tools)
        self._settings = replace(plan.settings, tools=list(map(self._as_sent, plan.settings.tools)))
        self._rules = ReadingRules(
            box=plan.box,
            tools=InContext(plan.box, plan.context),
            names={alias: name for name, alias in self._aliases.items()},
            tools_for_leaks=self._tools_for_leaks(),
            expects_json=plan.output is not None,
            budget=plan.budget,
            previews=plan.previews,
        )
        self.messages = list(plan.messages)
        self._stored = 0  # How many of the messages the server keeps itself.
        self.ids = Ids(self._past_calls(), self._rules.tools)
        self.usage = Usage()
        self.turns = 0

    @property
    def turn(self) -> Turn:
        return self.reader.turn

    @property
    def keeps_turn(self) -> bool:
        """Whether the turn enters the history as it came."""
        if self.turn.ending == "paused":
            return not self.turn.is_resumable
        return is_readable(self.turn.ending)

    def begin(self) -> Json:
        """Open a turn, and give the request to send."""
        is_first = self.turns == 0
        self.turns += 1
        if not is_first:
            extra = self._codec.next_parameters(self.turn, self._settings.extra)
            self._settings = replace(self._settings, extra=extra)
        if not is_first and self.turn.is_resumable:
            self.reader.resume()
        else:
            self.reader = TurnReader(self._codec, self._settings, self._rules)
        return self._codec.request(self._settings, self.messages[self._stored :])

    def close_turn(self, failure: GuardError | None) -> list[Call]:
        """The turn's checked calls. `failure` is what ended it early, such as a time limit."""
        usage = self.turn.usage or Usage()
        self.usage += usage
        count_turn(usage.input_tokens, usage.output_tokens)
        if failure is not None:
            self.turn.end("failed", failure.code)
        if self.turn.is_resumable:
            return []
        return self.reader.calls(from_text=self._plan.text_calls)

    def admit(self, call: Call) -> Call:
        """`call` under an id of its own, and refused if it repeats an earlier call."""
        tool = self._plan.box._tools.get(call.name)
        return self.ids.admit(call, self.turns, read_only=tool is not None and tool.read_only)

    def add_turn(self, outcomes: Sequence[Outcome]) -> None:
        """Add the turn as it came, and a result for each of its calls."""
        turn, codec, feedback = self.turn, self._codec, self._plan.feedback
        native = []
        if turn.calls:
            native = [replace(outcome, call=self._as_sent(outcome.call)) for outcome in outcomes]
        awaits_results = bool(native) or turn.has_other_calls
        if awaits_results or turn.text.strip() or turn.ending == "paused":
            self.messages += codec.history(turn, [outcome.call for outcome in native])
        if codec.is_stored(self._settings.extra):
            self._stored = len(self.messages)
        if awaits_results:
            results = [
                result_of(outcome, feedback, self._quoted(outcome.call, part))
                for outcome, part in zip(native, turn.calls, strict=True)
            ]
            self.messages += codec.results(turn, results)
        if outcomes and not native:  # The calls stood in the text, and so do their results.
            results = [result_of(outcome, feedback) for outcome in outcomes]
            self.messages.append(codec.user(results_in_text(results)))

    def add_exchange(self, reply: str, note: str) -> None:
        """Add `reply` in place of the turn's own text, and the user's `note` after it."""
        self.messages.append(self._codec.assistant(reply))
        if self._codec.is_stored(self._settings.extra):
            self._stored = len(self.messages)
        self.messages.append(self._codec.user(note))

    def tell(self, decision: Decision) -> None:
        """Add what the model must know to do better."""
        error, plan = decision.error, self._plan
        assert error is not None
        if not (self.keeps_turn and self.turn.text.strip()):
            self.messages.append(in_place_of(self._codec, self.turn))
        if decision.cause is Cause.REFUSED_CONTENT:
            assert plan.output is not None
            note = answer_again(error, plan.output.shown_schema, plan.feedback)
        else:
            note = note_for_the_model(error, plan.feedback)
        self.messages.append(self._codec.user(note))

    def _tools_for_leaks(self) -> Declarations:
        plan, settings = self._plan, self._settings
        if not (plan.leaked_calls and settings.tools):
            return {}
        as_sent = {tool.name: tool for tool in settings.tools}
        offered = InContext(plan.box, plan.context, also=as_sent)
        return tools_for_leaks(self._codec, settings.extra, offered)

    def _past_calls(self) -> list[PastCall]:
        """The calls in the history that the run begins with, under their declared names."""
        calls = calls_in(self._codec, self.messages)
        for call in calls:
            if not call.has_result:
                raise ValueError(
                    f"the history has no result for a call to {show(call.name)}, so a provider "
                    f"would refuse it: add one under its id, {show(call.id)}, or leave the call out"
                )
            call.name = self._rules.names.get(call.name, call.name)
        return calls

    def _as_sent(self, named: _Named) -> _Named:
        """A tool or a call under the name that the provider takes."""
        alias = self._aliases.get(named.name)
        return named if alias is None else replace(named, name=alias)

    def _quoted(self, call: Call, part: CallPart) -> str:
        """History holds {} for unreadable arguments, so the model sees them only in the error."""
        if call.error is None or call.error.code not in _UNREADABLE:
            return ""
        # In text that could not be read, nothing shows which part is a secret.
        if may_hold_secrets(call.name, self._rules.tools):
            return ""
        return joined([clip(part.written, _MOST_QUOTED)], "replace")
