"""What the extraction of a value and of a list have in common. A driver does the I/O:

begin, then receive for each payload, then end_attempt, until `is_over`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from argguard._calls.call import Call
from argguard._loop.conversation import Conversation, Plan
from argguard._loop.events import Event
from argguard._loop.extraction.retries import Retries
from argguard._loop.result import budget_spent, provider_failure
from argguard._pipeline.errors import GuardError
from argguard._pipeline.result import Repair
from argguard._providers.json_data import Json
from argguard._providers.next_step import Decision, Step
from argguard._providers.rejections import rejection_raised, rejects_answer_format
from argguard._providers.turn import Turn, Usage
from argguard._tools.outcome import Outcome


@dataclass(frozen=True, slots=True)
class Attempt:
    """One request of `extract` or `extract_items`.

    `response` is what the client returned: for a stream, the list of its events. `repairs` are
    those that the answer needed, and `error` says why it was not enough, or is None.
    """

    response: Any
    usage: Usage
    repairs: tuple[Repair, ...]
    error: GuardError | None


class Preview(NamedTuple):
    """The answer so far, as plain and unchecked data."""

    data: Any


class Value(NamedTuple):
    """The checked answer, or one checked item of it."""

    value: Any


News = Preview | Value | Attempt


class Extraction(ABC):
    """It ends with its values given, or with `error`. An SDK's own exception is raised.

    `fallback` is the plan to go on with if the host rejects the answer format of `plan`.
    """

    def __init__(self, plan: Plan, fallback: Plan | None, retries: int) -> None:
        self.is_over = False
        self.error: GuardError | None = None
        self._retries = Retries(retries)
        self._fallback = fallback
        self._follow(plan)
        self._payloads: list[Any] = []
        self._rejected_format: Exception | None = None

    @property
    def is_too_long(self) -> bool:
        """Whether the reply has passed the limit, so that the driver should stop reading it."""
        return self._conversation.reader.is_too_long

    def begin(self) -> Json:
        """The request to send."""
        self._payloads, self._rejected_format = [], None
        request = self._conversation.begin()
        self._begin_reply()
        return request

    def receive(self, payload: Any) -> list[News]:
        """Take a whole response, one event of a stream, or the exception that ended either."""
        if not isinstance(payload, Exception):
            self._payloads.append(payload)
            events = self._conversation.reader.receive(payload)
            return [news for event in events if event.text for news in self._read_piece(event)]
        may_fall_back = self._fallback is not None and self._turn.size == 0
        if rejection := rejection_raised(payload):
            self._turn.reject(rejection)
        elif may_fall_back and rejects_answer_format(payload):
            self._rejected_format = payload
        else:
            raise payload
        return []

    def end_attempt(self) -> list[News]:
        # Only the first request may fall back: a host that took the format once will again.
        fallback, self._fallback = self._fallback, None
        if self._rejected_format is not None and fallback is not None:
            attempt = self._attempt((), provider_failure(self._rejected_format))
            self._follow(fallback)
            return [attempt]
        if self.is_too_long:
            error = budget_spent(self._plan.budget, "max_response_bytes")
            self._conversation.close_turn(error)
            self._end(error)
            return [self._attempt((), error)]
        self._calls = list(map(self._conversation.admit, self._conversation.close_turn(None)))
        return self._judge_reply()

    @abstractmethod
    def _begin_reply(self) -> None: ...

    @abstractmethod
    def _read_piece(self, event: Event) -> list[News]:
        """Take the next piece of a stream's text, or of a call's arguments."""

    @abstractmethod
    def _judge_reply(self) -> list[News]:
        """Either end the extraction, or add to the history what the next request asks for."""

    @property
    def _turn(self) -> Turn:
        return self._conversation.turn

    def _follow(self, plan: Plan) -> None:
        assert plan.output is not None
        self._plan, self._output = plan, plan.output
        self._conversation = Conversation(plan)

    def _attempt(self, repairs: tuple[Repair, ...], error: GuardError | None) -> Attempt:
        response: Any = self._payloads
        if not self._plan.settings.stream:
            response = self._payloads[0] if self._payloads else None
        return Attempt(response, self._turn.usage or Usage(), repairs, error)

    def _end(self, error: GuardError | None = None) -> None:
        self.is_over, self.error = True, error

    def _ask_again(self, decision: Decision, error: GuardError, data: Any = None) -> None:
        """Spend a retry on a reply that gave nothing, or end with `error`. `data` is its answer."""
        if decision.step is Step.STOP or self._retries.are_spent:
            self._end(error)
            return
        self._retries.pay_before_asking_again()
        conversation = self._conversation
        if conversation.keeps_turn and self._calls:
            refusal = decision.error or error
            arguments = self._output.as_arguments(data) if len(self._calls) == 1 else {}
            calls = [Call(call.id, call.name, arguments, error=refusal) for call in self._calls]
            conversation.add_turn([Outcome(call, error=refusal) for call in calls])
            return
        if conversation.keeps_turn:
            conversation.add_turn([])
        if decision.step is Step.ASK_AGAIN:
            conversation.tell(decision)
