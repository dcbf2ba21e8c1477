"""Whether a call may run, given its text and how its turn ended."""

from dataclasses import replace
from typing import Any

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations, checked_call
from argguard._pipeline.errors import GuardError
from argguard._providers.draft import Draft
from argguard._providers.reader import Ending

_COMPLETING_REPAIRS = frozenset({"missing_closer", "salvage"})


def verdict(
    draft: Draft, ending: Ending, declarations: Declarations | None, id: str | None = None
) -> Call:
    """The checked call. If its turn does not confirm it, the error is truncated or cancelled."""
    id = id or draft.id or new_call_id()
    if ending not in ("normal", "cut_off"):
        message = "The call was not run, because its turn did not end normally."
        return Call(id, draft.name, {}, error=GuardError("cancelled", message, stage="call"))
    if draft.unfinished or (ending == "cut_off" and not (draft.followed and draft.is_whole())):
        return Call(id, draft.name, {}, error=cut_off_error())
    raw = draft.raw
    if isinstance(raw, str) and not raw.strip():
        raw = "{}"
    if not draft.name and declarations is None:
        return Call(id, "", {}, error=GuardError("unknown_tool", "The call names no tool."))
    return uncompleted(checked_call(draft.name, raw, declarations, id=id), raw)


def uncompleted(call: Call, raw: Any = None) -> Call:
    """Refuse a call that a tool's own options completed: servers pass cut-off text as finished."""
    if not any(repair.kind in _COMPLETING_REPAIRS for repair in call.repairs):
        return call
    error = None if raw is None else checked_call(call.name, raw, None).error
    return replace(call, arguments={}, repairs=(), error=error or cut_off_error())


def is_cancelled(call: Call) -> bool:
    return call.error is not None and call.error.code in ("truncated", "cancelled")


def cut_off_error() -> GuardError:
    message = "The call was cut off and was not run. Send it again whole, shorter if you can."
    return GuardError("truncated", message)
