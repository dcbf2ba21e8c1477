"""Chat Completions."""

import os
import re
from base64 import b32encode
from copy import deepcopy

from argguard._calls.call import Call
from argguard._calls.endings import ending_of
from argguard._calls.text.leaks import LeakedSpans
from argguard._providers.chat_reasoning import is_reasoning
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
    # Some servers send both: a stream's `message` then repeats all the text so far.
    _said_under = "delta"

    def load(self, reply: Json) -> Json:
        self._said_under = "message"
        return super().load(reply)

    def _said(self, payload: Json) -> Json:
        return _choice(payload).get(self._said_under) or {}

    def _id_of(self, call: Call) -> str:
        is_needed = _ID_THAT_A_TEMPLATE_NEEDS.fullmatch(call.id)
        return call.id if is_needed else b32encode(os.urandom(10))[:9].decode()

    def _holds_call(self, reply: Json) -> bool:
        # Only the first choice is read, and a server may send more than were asked for.
        return bool(call_entries(self._said(reply))) or len(reply.get("choices") or ()) > 1

    def _texts_in(self, reply: Json) -> list[tuple[Json, str]]:
        return _texts_of(self._said(reply))

    def _reasoning_in(self, payload: Json) -> list[str]:
        said = self._said(payload)
        thoughts = (part for part in _parts(said) if is_reasoning(part.get("type")))
        in_parts = [words for thought in thoughts for words in _words_of(thought)]
        return strings(said.get("reasoning_content") or said.get("reasoning")) or in_parts

    def _add_calls(self, reply: Json) -> None:
        message = self._said(reply)
        message.update(content=message.get("content") or None, tool_calls=self._entries())
        _choice(reply)["finish_reason"] = _with_calls(_choice(reply).get("finish_reason"))

    def _kind_of(self, event: Json) -> EventRole:
        if self._holds_call(event):
            return EventRole.CALL
        if _choice(event).get("finish_reason"):
            return EventRole.ENDING
        # Reasoning does not wait behind a blank that came before it.
        return (
            EventRole.URGENT if event.get("error") or self._reasoning_in(event) else EventRole.OTHER
        )

    def _delta_of(self, event: Json) -> str:
        return "".join(holder[key] for holder, key in self._texts_in(event))

    def _split(self, event: Json, length: int) -> tuple[Json, Json]:
        choice, text = _choice(event), self._delta_of(event)
        said = _with_text(self._said(event), text[:length])
        head = choice | {"delta": said, "finish_reason": None}
        rest = choice | {"delta": {"content": text[length:]}, "logprobs": None}
        return _envelope(event) | {"choices": [head]}, event | {"choices": [rest]}

    def _promoted(self, queued: list[Queued], leak: LeakedSpans) -> list[Json]:
        said, endings = [], []
        for event, kind, start, end in queued:
            choice = _choice(event)
            delta = _with_text(self._said(event), leak.prose(start, end))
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


def _parts(said: Json) -> list[Json]:
    return content if isinstance(content := said.get("content"), list) else []


def _texts_of(said: Json) -> list[tuple[Json, str]]:
    """Content is a string or a list of parts, and Mistral sends both in one stream."""
    if strings(said.get("content")):
        return [(said, "content")]
    parts = (part for part in _parts(said) if not is_reasoning(part.get("type")))
    return [(part, "text") for part in parts if strings(part.get("text"))]


def _with_text(said: Json, text: str) -> Json:
    said = deepcopy(said) if _parts(said) else dict(said)
    for holder, key in _texts_of(said):
        holder[key], text = text, ""
    return said


def _words_of(thought: Json) -> list[str]:
    body = thought.get("thinking") or thought.get("text")
    return strings(*(p.get("text") for p in body)) if isinstance(body, list) else strings(body)


def _envelope(event: Json) -> Json:
    return {key: value for key, value in event.items() if key != "usage"}


def _with_calls(reason: object) -> object:
    """Only a normal ending changes: a call that was cut off must stay so."""
    return "tool_calls" if ending_of(reason) == "normal" else reason
