"""The ways in which OpenAI-compatible servers split a call's arguments."""

from itertools import pairwise
from typing import Any

import jiter

from argguard._providers.draft import Draft, joined, strict_object

PLACEHOLDER = "{}"  # Some servers send this first, and the real arguments after it.
_MAX_PROBES = 32


class ChatDraft(Draft):
    probes = 0

    @property
    def raw(self) -> Any:
        if not self.fragments:
            return super().raw
        text = joined(self.fragments)
        if len(self.fragments) == 1 or strict_object(text) is not None:
            return text
        fragments = self.fragments[self.fragments[0] == PLACEHOLDER :]
        text = joined(fragments)
        return fragments[-1] if _last_says_all(fragments) and not _may_go_on(text) else text

    def seems_over(self) -> bool:
        """`is_whole` for use in mid-stream: it gives up before the cost turns quadratic."""
        if self.fragments and not self.fragments[-1].rstrip().endswith("}"):
            return False
        self.probes += 1
        return self.probes <= _MAX_PROBES and self.is_whole()


def _last_says_all(fragments: list[str]) -> bool:
    """Whether the fragments are cumulative, or deltas and then the whole text again."""
    if all(later.startswith(earlier) for earlier, later in pairwise(fragments)):
        return True
    return says_the_same(joined(fragments[:-1]), fragments[-1])


def says_the_same(first: str, second: str) -> bool:
    data = strict_object(first)
    # repr, because True == 1.
    return first == second or (data is not None and repr(data) == repr(strict_object(second)))


def _may_go_on(text: str) -> bool:
    """Whether `text` is JSON, or could be its start: then no fragment may be thrown away."""
    try:
        jiter.from_json(text.encode(errors="replace"))
    except ValueError as error:
        return str(error).startswith("EOF")
    return True
