"""The extraction of one value: a refused answer is asked for again, whole."""

from copy import deepcopy

from argguard._loop.events import Event
from argguard._loop.extraction.answers import answer_in, error_of, step_after
from argguard._loop.extraction.attempts import Extraction, News, Preview, Value
from argguard._loop.preview import AnswerPreview
from argguard._pipeline.result import Reading


class ValueExtraction(Extraction):
    def _begin_reply(self) -> None:
        self._start_preview(None)

    def _read_piece(self, event: Event) -> list[News]:
        if event.index != self._previewed_call:
            self._start_preview(event.index)
        return list(map(Preview, self._preview.add(event.text)))

    def _judge_reply(self) -> list[News]:
        answer = answer_in(self._turn, self._output)
        if answer is not None and answer.error is None:
            self._end()
            return [
                *self._last_preview(answer),
                self._attempt(answer.repairs, None),
                Value(answer.value),
            ]
        decision = step_after(self._turn, self._output, answer.error if answer else None)
        error = error_of(self._turn, self._output, decision)
        self._ask_again(decision, error, answer.data if answer else None)
        return [self._attempt(answer.repairs if answer else (), error)]

    def _start_preview(self, call_index: int | None) -> None:
        """Begin the view of one call's arguments, or with None of the text."""
        self._preview, self._previewed_call = AnswerPreview(self._output.key), call_index

    def _last_preview(self, answer: Reading) -> list[Preview]:
        if not self._plan.previews:
            return []
        return list(map(Preview, self._preview.show(deepcopy(answer.data))))
