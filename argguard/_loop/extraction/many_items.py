"""The extraction of a list, which pays for no item twice.

First the list is asked for, and after each cut its rest. Then the refused items are asked for
again, by themselves. A request that brings nothing new spends a retry.
"""

import re
from collections import Counter
from copy import deepcopy
from dataclasses import replace

from argguard._calls.call import Call
from argguard._loop.conversation import Plan
from argguard._loop.events import Event
from argguard._loop.extraction.answers import error_of, list_in, step_after
from argguard._loop.extraction.attempts import Extraction, News, Value
from argguard._loop.extraction.repeats import Repeats, are_distinct_objects, key_of
from argguard._loop.result import budget_spent
from argguard._loop.wording import ask_for_corrections, ask_for_the_rest
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.errors.guard_error import error_listing
from argguard._pipeline.items import Item, ListReading
from argguard._providers.json_data import compact
from argguard._providers.next_step import Step
from argguard._tools.outcome import Outcome

_MOST_PROBLEMS = 20


class ListExtraction(Extraction):
    def __init__(self, plan: Plan, fallback: Plan | None, retries: int) -> None:
        super().__init__(plan, fallback, retries)
        self._items: list[Item] = []  # Every whole item, the refused ones too, in the list's order.
        self._has_whole_list = False
        self._cut_inside_an_item: GuardError | None = None  # It is set until that item has come.

    @property
    def _refused(self) -> dict[int, Item]:
        return {i: item for i, item in enumerate(self._items) if item.reading.error is not None}

    @property
    def _has_new_items(self) -> bool:
        return len(self._items) > self._count_before

    def _begin_reply(self) -> None:
        self._stream = self._output.item_stream()
        self._repeats = Repeats(self._items)
        self._count_before = len(self._items)

    def _read_piece(self, event: Event) -> list[News]:
        if self._has_whole_list or not self._is_the_answer(event):
            return []
        return self._take(self._stream.feed(event.text))

    def _is_the_answer(self, event: Event) -> bool:
        """Whether the event is a piece of the answer, and not of what stands beside it."""
        if self._output.mode == "tool":
            return event.index == 0 and self._output.is_answered_by(event.name)
        return event.index is None and not self._turn.text_parts[-1].is_commentary

    def _take(self, items: list[Item]) -> list[News]:
        """Take a reply's next items, and give the values of those that are new and valid."""
        return self._add([new for item in items for new in self._repeats.new_among(item)])

    def _add(self, items: list[Item]) -> list[News]:
        self._items += items
        return [_value_of(item) for item in items if item.reading.error is None]

    def _judge_reply(self) -> list[News]:
        reply = list_in(self._turn, self._output, self._stream)
        given = self._stream.given
        if given and reply is not None and reply.items[: len(given)] != given:
            error = _taken_back(reply.error)
            self._end(error)
            return [self._attempt((), error)]
        if reply is None or (reply.error is not None and not reply.items):
            return self._after_reply_without_items(reply.error if reply else None)
        if self._has_whole_list:
            return self._after_corrections(reply)
        return self._after_part_of_list(reply)

    def _after_reply_without_items(self, refusal: GuardError | None) -> list[News]:
        decision = step_after(self._turn, self._output, refusal)
        error = error_of(self._turn, self._output, decision)
        if self._items and decision.step is Step.ASK_AGAIN:
            # A stream that failed may have given items before it did.
            self._follow_up(ListReading(self._stream.given, (), error), self._has_new_items)
        elif self._has_whole_list and decision.step is not Step.STOP:
            self._end(self._error_of_refused_items())
        else:
            self._ask_again(decision, error)
        return [self._attempt((), error)]

    def _after_part_of_list(self, reply: ListReading) -> list[News]:
        values = self._take(reply.items[len(self._stream.given) :])
        if reply.error is None:
            values += self._add(self._repeats.release())
        if self._repeats.has_restarted:
            self._drop_refused_items_that_came_again(reply)
        if self._has_new_items:
            self._cut_inside_an_item = reply.error if reply.goes_on else None
        elif self._cut_inside_an_item is not None:
            # A weak model says that there is no more, although it had begun another item.
            reply = reply._replace(error=self._cut_inside_an_item)
        self._has_whole_list = reply.error is None
        has_progress = self._has_new_items or self._has_whole_list
        return [*values, *self._conclude(reply, has_progress)]

    def _drop_refused_items_that_came_again(self, reply: ListReading) -> None:
        """A model that starts over may write a refused item anew, and that one was taken as new."""
        known = set(map(key_of, self._items[: self._count_before]))
        repeated = set(map(key_of, reply.items))
        for index, item in reversed(self._refused.items()):
            if index >= min(self._count_before, len(reply.items)) or key_of(item) in repeated:
                continue
            if key_of(reply.items[index]) not in known:
                del self._items[index]
                self._count_before -= 1

    def _after_corrections(self, reply: ListReading) -> list[News]:
        refused = self._refused
        corrections = self._without_valid_repeats(reply.items, len(refused))
        is_in_order = len(corrections) == len(refused)
        values: list[News] = []
        # With more items than were asked for, nothing shows which of them are the corrections.
        for correction in corrections if len(corrections) <= len(refused) else []:
            index = min(refused) if is_in_order else _most_alike(correction, refused)
            del refused[index]
            self._items[index] = correction
            if correction.reading.error is None:
                values.append(_value_of(correction))
        return [*values, *self._conclude(reply, has_progress=bool(values))]

    def _without_valid_repeats(self, items: list[Item], asked_for: int) -> list[Item]:
        """A model may send the whole list again. A corrected number may also equal another."""
        valid = [item for item in self._items if item.reading.error is None]
        if len(items) <= asked_for and not are_distinct_objects(valid):
            return items
        given, others = Counter(map(key_of, valid)), []
        for item in items:
            given[key_of(item)] -= 1
            if given[key_of(item)] < 0:
                others.append(item)
        return others

    def _conclude(self, reply: ListReading, has_progress: bool) -> list[News]:
        error = self._error_of_refused_items() if self._has_whole_list else reply.error
        attempt = self._attempt(reply.all_repairs, error)
        if error is None:
            self._end()
        else:
            self._follow_up(reply._replace(error=error), has_progress)
        return [attempt]

    def _follow_up(self, reply: ListReading, has_progress: bool) -> None:
        """Ask for what is still missing, or end with the reply's error."""
        assert reply.error is not None
        is_first = self._conversation.turns == 1
        if not has_progress and not is_first:
            self._retries_left -= 1
        goes_on_for_free = has_progress and not self._has_whole_list
        if self._retries_left <= 0 and not goes_on_for_free:
            self._end(self._error_of_refused_items() if self._has_whole_list else reply.error)
        elif self._conversation.turns >= self._plan.budget.max_turns:
            self._end(budget_spent(self._plan.budget, "max_turns"))
        elif self._has_whole_list:
            self._reply_with(
                reply, ask_for_corrections(self._refused.values(), self._plan.feedback)
            )
        else:
            may_be_whole = self._cut_inside_an_item is None
            self._reply_with(reply, ask_for_the_rest(self._items, reply.error, may_be_whole))

    def _reply_with(self, reply: ListReading, note: str) -> None:
        """The history holds only whole items. After half of one, a model sends its other half."""
        data = [item.reading.data for item in reply.items if item.reading.data is not None]
        arguments = self._output.as_arguments(data)
        if self._calls and self._conversation.keeps_turn:
            calls = [Call(call.id, call.name, arguments) for call in self._calls]
            self._conversation.add_turn([Outcome(call, note) for call in calls])
        else:
            self._conversation.add_exchange(compact(arguments or data), note)

    def _error_of_refused_items(self) -> GuardError | None:
        """One error for them all, with each problem under the index of its item."""
        errors = {i: item.reading.error for i, item in self._refused.items() if item.reading.error}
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


def _value_of(item: Item) -> Value:
    """The caller may change the value, while its data is still needed to recognise a repeat."""
    value = item.reading.value
    return Value(deepcopy(value) if value is item.reading.data else value)


def _most_alike(correction: Item, refused: dict[int, Item]) -> int:
    """The index of the refused item that shares the most words with `correction`."""
    words = set(re.findall(r"\w+", correction.raw))
    return max(refused, key=lambda i: len(words.intersection(re.findall(r"\w+", refused[i].raw))))


def _taken_back(cause: GuardError | None) -> GuardError:
    message = "The rest of the reply puts in doubt the items that were already given."
    error = GuardError("ambiguous", message, stage="loop", retryable=False)
    error.__cause__ = cause
    return error
