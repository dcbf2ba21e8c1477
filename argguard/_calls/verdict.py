"""Whether a call may run, given what the model sent and how its turn ended.

`execute`, the loop, the accumulator, the adapters and `audit` all ask here, and none of them
changes the answer.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declaration, Declarations, HasDeclarations, checked_call
from argguard._calls.endings import Ending, is_finished, is_readable
from argguard._calls.names import declared_name
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.options import Options
from argguard._pipeline.result import Repair
from argguard._pipeline.strict.parsing import is_strict_json

# Says why whoever receives a valid call could not run it as it was meant, or gives None.
Objection = Callable[[Call], GuardError | None]


@dataclass(frozen=True, slots=True)
class SentCall:
    """One call as it arrived. `arguments` is text, decoded data, or None where there was none."""

    id: str | None
    name: str
    arguments: Any
    is_followed: bool = False  # A later call or block began.
    is_unfinished: bool = False  # The server itself marks this call as not whole.
    reading: Call | None = None  # What `read_calls` made of a call that stood in the text.

    @property
    def is_blank(self) -> bool:
        raw = self.arguments
        return raw is None or (isinstance(raw, str) and not raw.strip())

    @property
    def is_strict(self) -> bool:
        """Whether the arguments are one JSON object that needs no repair."""
        if self.reading is not None:
            return all(repair.kind == "tool_name" for repair in self.reading.repairs)
        if isinstance(self.arguments, str):
            return self.arguments.lstrip().startswith("{") and is_strict_json(self.arguments)
        return isinstance(self.arguments, Mapping)


def verdict(
    sent: SentCall,
    ending: Ending,
    declarations: Declarations | None,
    *,
    objection: Objection | None = None,
) -> Call:
    """The checked call, which may run only where its `error` is None. Never raises.

    Without `declarations`, any name and any JSON object will do.
    """
    name, repairs = _name_of(sent, declarations)
    id, ending = sent.id or new_call_id(), own_ending(sent, ending)
    if error := ending_error(ending):
        return Call(id, name, {}, error=error)
    if not name and declarations is None:
        return Call(id, "", {}, error=GuardError("unknown_tool", "The call names no tool."))
    raw = "{}" if sent.is_blank else sent.arguments
    call = sent.reading or checked_call(name, raw, declarations, id=id, repairs=repairs)
    declared = None if declarations is None else declarations.get(name)
    if declared and _was_completed(sent, call, declared.pipeline.options, ending):
        return Call(id, name, {}, error=_where_it_stops(sent, name, raw))
    if call.error is not None:
        return call
    if ending == "unstated" and not _is_surely_whole(sent, declared):
        return Call(id, name, {}, error=_not_strict_error())
    if objection and (error := objection(call)):
        return Call(id, name, {}, error=error)
    return call


def _where_it_stops(sent: SentCall, name: str, raw: Any) -> GuardError:
    """The error for a cut-off call. Without the tool's options, the pipeline names the place."""
    if sent.reading is not None:
        return cut_off_error()
    return checked_call(name, raw, None).error or cut_off_error()


def _is_surely_whole(sent: SentCall, declared: Declaration | None) -> bool:
    """Whether the arguments show by themselves that nothing is missing."""
    takes_nothing = declared is not None and not declared.pipeline.shape.keys
    return sent.is_strict or (sent.is_blank and takes_nothing)


def verdicts_on_text(text: str, ending: Ending, tools: HasDeclarations) -> list[Call]:
    """The verdict on each call that a model wrote as text.

    None counts as followed: in a reply that was cut off, even a whole call may be a draft.
    """
    from argguard._calls.text.read import read_calls

    records = (SentCall(c.id, c.name, c.arguments, reading=c) for c in read_calls(text, tools))
    return [verdict(sent, ending, tools._declarations) for sent in records]


def own_ending(sent: SentCall, ending: Ending) -> Ending:
    """The turn's ending as it bears on this one call."""
    if sent.is_unfinished and is_readable(ending):
        return "cut_off"
    is_before_the_cut = ending == "cut_off" and sent.is_followed and sent.is_strict
    return "normal" if is_before_the_cut else ending


def ending_error(ending: Ending) -> GuardError | None:
    """What an ending alone holds against a call, whatever its arguments are."""
    if is_finished(ending):
        return None
    if ending == "cut_off":
        return cut_off_error()
    message = "The call was not run, because its turn did not end normally."
    return GuardError("cancelled", message, stage="call")


def answer_ending_error(ending: Ending) -> GuardError | None:
    """What an ending alone holds against a typed answer.

    Before a cut, even whole JSON may be a draft.
    """
    if is_finished(ending):
        return None
    if ending == "cut_off":
        message = "The answer was cut off. Send it again whole, shorter if you can."
        return about_answer(GuardError("truncated", message))
    message = "The answer was not accepted, because its turn did not end normally."
    return about_answer(GuardError("cancelled", message, stage="call"))


def _was_completed(sent: SentCall, call: Call, options: Options, ending: Ending) -> bool:
    """Whether a repair closed the text, on no better word than a server's.

    Servers pass cut-off text as finished. The closing tag of a call in the text is the model's
    own word, unless `finished=True` would have added the closer without it.
    """
    kinds = {repair.kind for repair in call.repairs}
    if ending == "vouched":
        return False
    if "salvage" in kinds:
        return True
    has_closing_tag = sent.reading is not None and not options.finished
    return "missing_closer" in kinds and not has_closing_tag


def is_cancelled(call: Call) -> bool:
    return call.error is not None and call.error.code in ("truncated", "cancelled")


def cut_off_error() -> GuardError:
    message = "The call was cut off and was not run. Send it again whole, shorter if you can."
    return GuardError("truncated", message)


def _not_strict_error() -> GuardError:
    message = (
        "The reply gave no stop reason, so only strict JSON is accepted. "
        "Send the arguments as one JSON object, or {} for none."
    )
    return GuardError("syntax", message)


def _name_of(sent: SentCall, declarations: Declarations | None) -> tuple[str, tuple[Repair, ...]]:
    """The declared name that the sent one stands for, and the repair if they differ."""
    if declarations is None or sent.reading or sent.name in declarations:
        return sent.name, ()
    name = declared_name(sent.name, declarations)
    if name not in declarations or declarations[name].pipeline.options.repair == "off":
        return sent.name, ()
    return name, (Repair("tool_name", 0),)
