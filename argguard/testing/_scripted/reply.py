"""One scripted turn of a model."""

import json
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, get_args

import jiter

Json = dict[str, Any]
ScriptedEnding = Literal["normal", "cut_off", "refused", "dropped", "failed"]

FAILURE = "The scripted model failed."


@dataclass(frozen=True, slots=True)
class Reply:
    """What the model says in one turn.

    Each of `calls` is `(name, arguments)` or `(name, arguments, id)`. Arguments given as text are
    sent as they stand, broken or not. `status` other than 200 sends an HTTP error instead.
    `usage` is the input and output tokens to report.
    """

    text: str = ""
    _: KW_ONLY
    calls: Sequence[tuple[str, Any] | tuple[str, Any, str]] = ()
    reasoning: str = ""
    ending: ScriptedEnding = "normal"
    status: int = 200
    usage: tuple[int, int] = (10, 5)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(f"text must be a string, got {type(self.text).__name__}")
        if self.ending not in get_args(ScriptedEnding):
            raise ValueError(
                f"ending must be one of {get_args(ScriptedEnding)}, got {self.ending!r}"
            )
        if not all(isinstance(call, tuple | list) and len(call) in (2, 3) for call in self.calls):
            raise TypeError("each call must be (name, arguments) or (name, arguments, id)")


class ScriptedCall(NamedTuple):
    id: str
    name: str
    text: str


class NumberedReply:
    """A reply as one request receives it. `number` keeps ids and signatures distinct."""

    def __init__(self, reply: Reply, number: int, model: str, chunk_size: int) -> None:
        self.reply = reply
        self.number = number
        self.model = model
        self.chunk_size = chunk_size
        self.signature = f"signature-{number}"
        self.calls: list[ScriptedCall] = []
        for position, (name, arguments, *own_id) in enumerate(reply.calls):
            id = own_id[0] if own_id else f"call_{number}_{position}"
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            self.calls.append(ScriptedCall(id, name, text))

    @property
    def breaks_off(self) -> bool:
        return self.reply.ending in ("dropped", "failed")

    def pieces(self, text: str) -> list[str]:
        size = self.chunk_size
        return [text[start : start + size] for start in range(0, len(text), size)]

    def decoded(self, call: ScriptedCall) -> Any:
        """The arguments for an API that sends objects, or None where they make none.

        As on the real servers, a cut-off call becomes a partial object that looks whole.
        """
        partial = self.reply.ending != "normal"
        try:
            data = jiter.from_json(call.text.encode() or b"{}", partial_mode=partial)
        except ValueError:
            return None
        return data if isinstance(data, dict) else None
