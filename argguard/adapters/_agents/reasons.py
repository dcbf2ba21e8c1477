"""Getting the stop reason of Chat Completions, which the Agents SDK reads and then drops."""

from collections.abc import AsyncIterator
from functools import cache
from typing import Any

from agents import Model, OpenAIChatCompletionsModel

from argguard._calls.endings import Ending, ending_of


class StopReasons:
    """Send one request through `model`, then read `ending`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._reasons: list[object] = []
        self._is_streamed = False
        self._is_listening = isinstance(model, OpenAIChatCompletionsModel)
        if self._is_listening:
            # Other runs share the original, so a twin listens. It has the very same attributes.
            twin: Any = object.__new__(_listening(model.__class__))
            twin.__dict__, twin._argguard_listener = vars(model), self
            self.model = twin

    @property
    def ending(self) -> Ending:
        if not self._is_listening:  # The Responses model raises on an ending that is not normal.
            return "normal"
        ending = ending_of(*self._reasons)
        return "dropped" if ending == "unstated" and self._is_streamed else ending

    def overhear(self, fetched: Any) -> Any:
        if isinstance(fetched, tuple):
            self._is_streamed = True
            return fetched[0], _Overheard(fetched[1], self)
        self.hear(fetched)
        return fetched

    def hear(self, payload: Any) -> None:
        choices = (choice for choice in payload.choices or () if not choice.index)
        self._reasons += filter(None, (choice.finish_reason for choice in choices))


@cache
def _listening(kind: Any) -> Any:
    class Listening(kind):  # type: ignore[misc]
        __slots__ = ("_argguard_listener",)

        async def _fetch_response(self, *args: Any, **kwargs: Any) -> Any:
            return self._argguard_listener.overhear(await super()._fetch_response(*args, **kwargs))

    return Listening


class _Overheard:
    """The SDK's stream, with each chunk shown to `listener` on its way."""

    def __init__(self, stream: Any, listener: StopReasons) -> None:
        self._stream = stream
        self._chunks = aiter(stream)
        self._listener = listener

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    async def __anext__(self) -> Any:
        self._listener.hear(chunk := await anext(self._chunks))
        return chunk
