"""What a stream, or the loop, reports as it goes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from argguard._calls.call import Call

if TYPE_CHECKING:
    from argguard._tools.outcome import Outcome


@dataclass(frozen=True, slots=True)
class Event:
    """One piece of news. `index` is a call's place in its turn, and links that call's events.

    - `text`: `text` is the next piece of the answer.
    - `preview`: `text` is the next piece of the arguments, and `preview` a guess at all so far.
    - `ready`: `call` is whole and valid, but the turn is open. Only a read-only tool may start.
    - `call`: the turn's ending confirms `call`. It may run if its `error` is None.
    - `cancelled`: `call` was cut off or voided, and its `error` says so.
    - `outcome`, from the loop alone: `outcome` is what became of `call`.
    """

    kind: Literal["text", "preview", "ready", "call", "cancelled", "outcome"]
    text: str = ""
    index: int | None = None
    name: str = ""
    preview: dict[str, Any] | None = None
    call: Call | None = None
    outcome: "Outcome | None" = None


def outcome_events(outcomes: Sequence["Outcome"]) -> list[Event]:
    return [
        Event("outcome", "", index, outcome.call.name, call=outcome.call, outcome=outcome)
        for index, outcome in enumerate(outcomes)
    ]
