"""The ways in which OpenAI-compatible servers split a call's arguments."""

from itertools import pairwise
from typing import Any

import jiter

from argguard._providers.json_data import joined, says_the_same, strict_object
from argguard._providers.turn import CallPart

PLACEHOLDER = "{}"  # Some servers send this first, and the real arguments after it.
_MAX_PROBES = 32


class ChatCall(CallPart):
    _probes = 0

    @property
    def arguments(self) -> Any:
        fragments = self.fragments
        if len(fragments) < 2:
            return super().arguments
        text = joined(fragments)
        if strict_object(text) is not None:
            return text
        if fragments[0] == PLACEHOLDER:
            fragments = fragments[1:]
            text = joined(fragments)
        if _last_says_all(fragments) and not _may_go_on(text):
            return fragments[-1]
        return text

    @property
    def has_only_placeholder(self) -> bool:
        return self.fragments == [PLACEHOLDER]

    @property
    def has_begun(self) -> bool:
        """Whether it has arguments. Without an id, `{}` may be all that a call has."""
        is_only_announced = bool(self.id) and self.has_only_placeholder
        return not (self.is_blank or is_only_announced)

    def awaits_more(self) -> bool:
        """Whether the text so far is the start of JSON, and no more than that."""
        return bool(self.fragments) and not self.is_whole() and _may_go_on(self.text)

    def seems_over(self) -> bool:
        """`is_whole` for use in mid-stream: it gives up before the cost turns quadratic."""
        if self.fragments and not self.fragments[-1].rstrip().endswith("}"):
            return False
        self._probes += 1
        return self._probes <= _MAX_PROBES and self.is_whole()


def _last_says_all(fragments: list[str]) -> bool:
    """Whether the fragments are cumulative, or deltas and then the whole text again."""
    if all(later.startswith(earlier) for earlier, later in pairwise(fragments)):
        return True
    return says_the_same(joined(fragments[:-1]), fragments[-1])


def _may_go_on(text: str) -> bool:
    """Whether `text` is JSON, or could be its start: then no fragment may be thrown away."""
    try:
        jiter.from_json(text.encode(errors="replace"))
    except ValueError as error:
        return str(error).startswith("EOF")
    return True
