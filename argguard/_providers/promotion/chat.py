"""Chat Completions."""

import os
import re
from base64 import b32encode

from argguard._calls.call import Call
from argguard._calls.endings import ending_of
from argguard._calls.leaks import LeakedSpans
from argguard._providers.draft import Json
from argguard._providers.openai import call_entries
from argguard._providers.promotion.promoter import (
    EventRole,
    Promoter,
    Queued,
    arguments_of,
    name_of,
    strings,
)

# Kimi's template needs its own `functions.search:0`, and Mistral's nine letters and digits.
_ID_THAT_A_TEMPLATE_NEEDS = re.compile(r"functions\.[\w.-]{1,64}:\d{1,9}|[A-Za-z0-9]{9}", re.A)


class ChatPromoter(Promoter):
    def _id_of(self, call: Call) -> str:
        is_needed = _ID_THAT_A_TEMPLATE_NEEDS.fullmatch(call.id)
        return call.id if is_needed else b32encode(os.urandom(10))[:9].decode()

    def _holds_call(self, reply: Json) -> bool:
        return bool(call_entries(_said(reply)))

    def _texts_in(self, reply: Json) -> list[tuple[Json, str]]:
        message = _said(reply)
        if isinstance(content := message.get("content"), list):
            return [(part, "text") for part in content if strings(part.get("text"))]
        return [(message, "content")] if strings(content) else []

    def _reasoning_in(self, payload: Json) -> list[str]:
        said = _said(payload)
        return strings(said.get("reasoning_content") or said.get("reasoning"))

    def _add_calls(self, reply: Json) -> None:
        message = _said(reply)
        message.update(content=message.get("content") or None, tool_calls=self._entries())
        _choice(reply)["finish_reason"] = _with_calls(_choice(reply).get("finish_reason"))

    def _kind_of(self, event: Json) -> EventRole:
        if call_entries(_said(event)):
            return EventRole.CALL
        if _choice(event).get("finish_reason"):
            return EventRole.ENDING
        # Reasoning does not wait behind a blank that came before it.
        return (
            EventRole.URGENT if event.get("error") or self._reasoning_in(event) else EventRole.OTHER
        )

    def _delta_of(self, event: Json) -> str:
        return "".join(strings(_said(event).get("content")))

    def _split(self, event: Json, length: int) -> tuple[Json, Json]:
        choice, text = _choice(event), self._delta_of(event)
        head = choice | {"delta": _said(event) | {"content": text[:length]}, "finish_reason": None}
        rest = choice | {"delta": {"content": text[length:]}, "logprobs": None}
        return _envelope(event) | {"choices": [head]}, event | {"choices": [rest]}

    def _promoted(self, queued: list[Queued], leak: LeakedSpans) -> list[Json]:
        said, endings = [], []
        for event, kind, start, end in queued:
            choice = _choice(event)
            delta = _said(event) | ({"content": leak.prose(start, end)} if end > start else {})
            if any(delta.values()):
                piece = choice | {"delta": delta, "finish_reason": None}
                said.append(_envelope(event) | {"choices": [piece]})
            if kind is EventRole.ENDING:
                reason = _with_calls(choice["finish_reason"])
                endings.append(
                    event | {"choices": [choice | {"delta": {}, "finish_reason": reason}]}
                )
            elif event.get("usage"):
                endings.append(event | {"choices": []})
        entries = [entry | {"index": index} for index, entry in enumerate(self._entries())]
        calls = {"index": 0, "delta": {"tool_calls": entries}, "finish_reason": None}
        return [*said, _envelope(queued[0].event) | {"choices": [calls]}, *endings]

    def _entries(self) -> list[Json]:
        return [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": name_of(call), "arguments": arguments_of(call)},
            }
            for call in self._calls
        ]


def _choice(payload: Json) -> Json:
    choice: Json = (payload.get("choices") or [{}])[0]
    return choice


def _said(payload: Json) -> Json:
    choice = _choice(payload)
    return choice.get("delta") or choice.get("message") or {}


def _envelope(event: Json) -> Json:
    return {key: value for key, value in event.items() if key != "usage"}


def _with_calls(reason: object) -> object:
    """Only a normal ending changes: a call that was cut off must stay so."""
    return "tool_calls" if ending_of(reason) == "normal" else reason
