"""Reading the calls and results in a history of any of the four APIs."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from argguard._pipeline.errors.feedback import is_error_text
from argguard._providers.draft import Json, strict_object
from argguard._providers.reader import plain

# The start of an error as the loop writes it, or with a space as `to_json()` does.
_ERROR_JSON = re.compile(r'\{"status": ?"ERROR"')
_GEMINI_CALL = ("functionCall", "function_call")
_GEMINI_RESULT = ("functionResponse", "function_response")


@dataclass(slots=True)
class PastCall:
    """One native call. `id` is empty where it has none, and `ok` is None without a result."""

    id: str
    name: str
    arguments: Json
    is_recent: bool = True  # The user has said nothing since.
    ok: bool | None = None


def calls_in(messages: Sequence[Any]) -> list[PastCall]:
    """The native calls in `messages`, in order, each with what its result says."""
    calls: list[PastCall] = []
    waiting = defaultdict[str, deque[PastCall]](deque)
    before_the_user = 0
    for message in map(plain, messages):
        if not isinstance(message, Mapping):
            continue
        has_results = False
        for entry in _entries(message):
            if call := _as_call(entry):
                calls.append(call)
                for id in {call.id, ""}:  # Unless both have an id, Gemini links them by order.
                    waiting[id].append(call)
            elif result := _as_result(entry):
                has_results = True
                id, ok = result
                is_by_order = id not in waiting and "parts" in message
                _answer_first(waiting["" if is_by_order else id], ok)
        if message.get("role") == "user" and not has_results:
            before_the_user = len(calls)
    for call in calls[:before_the_user]:
        call.is_recent = False
    return calls


def _answer_first(calls: deque[PastCall], ok: bool) -> None:
    while calls and calls[0].ok is not None:
        calls.popleft()
    if calls:
        calls[0].ok = ok


def _entries(message: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """A message, and the calls, blocks and parts in it."""
    yield message
    for key in ("tool_calls", "content", "parts"):
        if isinstance(message.get(key), list | tuple):
            yield from (entry for entry in map(plain, message[key]) if isinstance(entry, Mapping))


def _as_call(entry: Mapping[str, Any]) -> PastCall | None:
    if "role" not in entry and (call := _gemini_part(entry, _GEMINI_CALL)):
        id, name, given = call.get("id"), call.get("name"), call.get("args")
    else:
        match entry:
            case (
                {"id": id, "function": {"name": name, "arguments": given}}
                | {"type": "function_call", "call_id": id, "name": name, "arguments": given}
                | {"type": "tool_use", "id": id, "name": name, "input": given}
            ):
                pass
            case _:
                return None
    arguments = given if isinstance(given, dict) else strict_object(str(given))
    return PastCall(str(id or ""), str(name), arguments or {})


def _as_result(entry: Mapping[str, Any]) -> tuple[str, bool] | None:
    """The id that a result answers, and whether it tells of a success."""
    if result := _gemini_part(entry, _GEMINI_RESULT):
        return str(result.get("id") or ""), "error" not in (result.get("response") or ())
    match entry:
        case (
            {"tool_call_id": id}
            | {"type": "tool_result", "tool_use_id": id}
            | {"type": "function_call_output", "call_id": id}
        ):
            text = entry.get("content", entry.get("output"))
            says_error = isinstance(text, str) and (_ERROR_JSON.match(text) or is_error_text(text))
            return str(id or ""), not (says_error or entry.get("is_error"))
    return None


def _gemini_part(entry: Mapping[str, Any], spellings: tuple[str, str]) -> Mapping[str, Any] | None:
    part = plain(entry.get(spellings[0]) or entry.get(spellings[1]))
    return part if isinstance(part, Mapping) else None
