"""The calls in a history, each with what became of it."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from argguard._pipeline.errors import GuardError
from argguard._providers.codec import Codec, HistoryCall, HistoryResult
from argguard._providers.json_data import Json, objects, strict_object


@dataclass(slots=True)
class PastCall:
    """One native call. `id` is empty where it has none."""

    id: str
    name: str
    arguments: Json
    is_recent: bool = True  # The user has said nothing since.
    has_result: bool = False
    succeeded: bool = False


def calls_in(codec: Codec, messages: Sequence[Any]) -> list[PastCall]:
    calls: list[PastCall] = []
    unanswered = defaultdict[str, deque[PastCall]](deque)  # By id. Under "" are all of them.
    calls_before_the_user = 0
    for message in objects(messages):
        entries = list(codec.read_message(message))
        for entry in entries:
            if isinstance(entry, HistoryCall):
                calls.append(_past_call(entry))
                for id in {entry.id, ""}:
                    unanswered[id].append(calls[-1])
            elif entry.id in unanswered:
                _answer_first(unanswered[entry.id], entry)
            elif calls and not calls[-1].id:  # Unless both have an id, order is the link.
                _answer_first(unanswered[""], entry)
        if message.get("role") == "user" and not entries:
            calls_before_the_user = len(calls)
    for call in calls[:calls_before_the_user]:
        call.is_recent = False
    return calls


def _past_call(call: HistoryCall) -> PastCall:
    arguments = call.arguments
    if not isinstance(arguments, dict):
        arguments = strict_object(str(arguments)) or {}
    return PastCall(call.id, call.name, arguments)


def _answer_first(calls: deque[PastCall], result: HistoryResult) -> None:
    while calls and calls[0].has_result:
        calls.popleft()
    if calls:
        call = calls[0]
        call.has_result = True
        call.succeeded = not (result.is_error or _is_our_error(result.content, call.name))


def _is_our_error(content: Any, tool: str) -> bool:
    """Most APIs have no place to mark a result as an error, so it is compared with ours."""
    if not isinstance(content, str):
        return False
    refused, failed = GuardError("invalid", ""), GuardError("tool_failed", "")
    if (data := strict_object(content)) is not None:
        return bool(data.get("status") == refused.to_dict()["status"])
    return _heading(content) in (_heading(refused.to_text(tool)), _heading(failed.to_text(tool)))


def _heading(text: str) -> str:
    return text.partition("\n")[0]
