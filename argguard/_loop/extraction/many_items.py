"""The extraction of a list, which pays for no item twice.

First the list is asked for, and after each cut its rest. Then the refused items are asked for
again, by themselves. A request that brings nothing new spends a retry.
"""

from copy import deepcopy
from dataclasses import replace

from argguard._calls.call import Call
from argguard._loop.conversation import Plan
from argguard._loop.events import Event
from argguard._loop.extraction.answers import error_of, list_in, step_after
from argguard._loop.extraction.attempts import Attempt, Extraction, News, Value
from argguard._loop.extraction.growing_list import GrowingList
from argguard._loop.result import budget_spent
from argguard._loop.wording import ask_for_corrections, ask_for_the_rest
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.errors.guard_error import error_listing
from argguard._pipeline.items import Item, ListReading
from argguard._pipeline.schema.shape import shape_of
from argguard._providers.json_data import compact
from argguard._providers.next_step import Step
from argguard._tools.outcome import Outcome

_MOST_PROBLEMS = 20


class ListExtraction(Extraction):
    def __init__(self, plan: Plan, fallback: Plan | None, retries: int) -> None:
        super().__init__(plan, fallback, retries)
        self._list = GrowingList(shape_of(self._output.pipeline.schema))
        self._has_whole_list = False
        self._cut_inside_an_item: GuardError | None = None  # It is set until that item has come.

    def _begin_reply(self) -> None:
        self._stream = self._output.item_stream()
        self._list.begin_reply()

    def _read_piece(self, event: Event) -> list[News]:
        if self._has_whole_list or not self._is_the_answer(event):
            return []
        return _values_of(self._list.extend(self._stream.feed(event.text)))

    def _is_the_answer(self, event: Event) -> bool:
        """Whether the event is a piece of the answer, and not of what stands beside it."""
        if self._output.mode == "tool":
            return event.index == 0 and self._output.is_answered_by(event.name)
        return event.index is None and not self._turn.text_parts[-1].is_commentary

    def _judge_reply(self) -> list[News]:
        reply = list_in(self._turn, self._output, self._stream)
        given = self._stream.given
        if given and reply is not None and reply.items[: len(given)] != given:
            error = _taken_back(reply.error)
            self._end(error)
            return [self._attempt((), error)]
        says_empty = reply is not None and reply.error is None and not reply.items
        if says_empty and self._cut_inside_an_item is not None:
            # A weak model says that there is no more, although it had begun another item.
            reply = ListReading.refused(self._cut_inside_an_item)
        if reply is None or (reply.error is not None and not reply.items):
            return self._after_reply_without_items(reply)
        if self._has_whole_list:
            return self._after_corrections(reply)
        return self._after_part_of_list(reply)

    def _after_reply_without_items(self, reply: ListReading | None) -> list[News]:
        decision = step_after(self._turn, self._output, reply.error if reply else None)
        error = error_of(self._turn, self._output, decision)
        if reply is not None and reply.goes_on:
            self._cut_inside_an_item = error
        if self._list.items and decision.step is Step.ASK_AGAIN:
            # A stream that failed may have given items before it did.
            self._follow_up(self._stream.given, error, self._list.has_grown)
        elif self._has_whole_list and decision.step is not Step.STOP:
            self._end(self._error_of_refused_items())
        else:
            self._ask_again(decision, error)
        return [self._attempt((), error)]

    def _after_part_of_list(self, reply: ListReading) -> list[News]:
        new_items = self._list.extend(reply.items[len(self._stream.given) :])
        if reply.error is None:
            new_items += self._list.close()
        stop = reply.error
        if self._list.has_grown:
            self._cut_inside_an_item = stop if reply.goes_on else None
        elif self._cut_inside_an_item is not None:
            # The reply has only repeats, so that item is still due.
            stop = self._cut_inside_an_item
        self._has_whole_list = stop is None
        has_progress = self._list.has_grown or self._has_whole_list
        error = stop or self._error_of_refused_items()
        return [*_values_of(new_items), self._conclude(reply, error, has_progress)]

    def _after_corrections(self, reply: ListReading) -> list[News]:
        refused_before = len(self._list.refused)
        corrected = self._list.correct(reply)
        has_progress = len(self._list.refused) < refused_before
        attempt = self._conclude(reply, self._error_of_refused_items(), has_progress)
        return [*_values_of(corrected), attempt]

    def _conclude(
        self, reply: ListReading, error: GuardError | None, has_progress: bool
    ) -> Attempt:
        """`error` says what the list still lacks after this reply."""
        attempt = self._attempt(reply.all_repairs, error)
        if error is None:
            self._end()
        else:
            self._follow_up(reply.items, error, has_progress)
        return attempt

    def _follow_up(self, last_items: list[Item], error: GuardError, has_progress: bool) -> None:
        """Ask for what is missing, or end with an error. `last_items` are the last reply's."""
        is_first_reply = self._conversation.turns == 1
        if not is_first_reply:
            self._retries.pay_after_follow_up(has_progress)
        # The rest of a list that has just grown is asked for even when the retries are spent.
        is_still_growing = has_progress and not self._has_whole_list
        if self._retries.are_spent and not is_still_growing:
            self._end(self._error_of_refused_items() if self._has_whole_list else error)
        elif self._conversation.turns >= self._plan.budget.max_turns:
            self._end(budget_spent(self._plan.budget, "max_turns"))
        elif self._has_whole_list:
            note = ask_for_corrections(self._list.refused.values(), self._plan.feedback)
            self._reply_with(last_items, note)
        else:
            may_be_whole = self._cut_inside_an_item is None
            self._reply_with(last_items, ask_for_the_rest(self._list.items, error, may_be_whole))

    def _reply_with(self, items: list[Item], note: str) -> None:
        """The history holds only whole items. After half of one, a model sends its other half."""
        data = [item.reading.data for item in items if item.reading.data is not None]
        arguments = self._output.as_arguments(data)
        if self._calls and self._conversation.keeps_turn:
            calls = [Call(call.id, call.name, arguments) for call in self._calls]
            self._conversation.add_turn([Outcome(call, note) for call in calls])
        else:
            self._conversation.add_exchange(compact(arguments or data), note)

    def _error_of_refused_items(self) -> GuardError | None:
        """One error for them all, with each problem under the index of its item."""
        refused = self._list.refused.items()
        errors = {index: item.reading.error for index, item in refused if item.reading.error}
        if not errors:
            return None
        problems = (
            replace(problem, path=f"/{index}{problem.path}")
            for index, error in errors.items()
            for problem in error.problems
        )
        listing = about_answer(error_listing(problems, _MOST_PROBLEMS))
        listing.__cause__ = errors[min(errors)]
        return listing


def _values_of(items: list[Item]) -> list[News]:
    """The caller may change a value, while its data is still needed for the history."""
    readings = [item.reading for item in items]
    return [Value(deepcopy(r.value) if r.value is r.data else r.value) for r in readings]


def _taken_back(cause: GuardError | None) -> GuardError:
    message = "The rest of the reply puts in doubt the items that were already given."
    error = GuardError("ambiguous", message, stage="loop", retryable=False)
    error.__cause__ = cause
    return error
