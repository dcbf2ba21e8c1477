"""OpenAI Responses."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from argguard._calls.call import Call
from argguard._calls.endings import is_open_item
from argguard._providers.api import CallResult, Settings, paragraphs, with_key
from argguard._providers.draft import Draft, Json, compact, joined
from argguard._providers.openai import declared, with_tools
from argguard._providers.openai import user as user
from argguard._providers.reader import Reader, Usage, string, tokens
from argguard._providers.tool_rules import OPENAI

TOOL_RULES = OPENAI

_NOT_RUN = "This call was not run. Use a function tool, or answer without it."
_SHELL_FAILURE = {"stdout": "", "stderr": _NOT_RUN, "outcome": {"type": "exit", "exit_code": 1}}
# For each other kind of call that waits for the client: the fields of the output that declines it.
_DECLINED: dict[str, Json] = {
    "custom_tool_call": {"output": _NOT_RUN},
    "shell_call": {"output": [_SHELL_FAILURE]},
    "local_shell_call": {"output": _NOT_RUN},
    "apply_patch_call": {"status": "failed", "output": _NOT_RUN},
}


class ResponsesReader(Reader):
    def __init__(self, max_tokens: int | None = None) -> None:
        super().__init__(max_tokens)
        self._items: dict[Any, Json] = {}  # By output index, as are the next two.
        self._calls: dict[Any, Draft] = {}
        self._streamed: dict[Any, list[str]] = {}
        self._index_of: dict[str, Any] = {}
        self._done: set[Any] = set()
        self._answer: list[str] = []

    @property
    def answer(self) -> str:
        return joined(self._answer, "replace")

    @property
    def has_other_calls(self) -> bool:
        return bool(self.declined())

    def is_stored(self, parameters: Mapping[str, Any]) -> bool:
        return bool(parameters.get("conversation"))

    def declined(self) -> list[Json]:
        """An output for each call that is no function call, and that the server has not run."""
        items = self._items.values()
        run = {item.get("call_id") for item in items if str(item.get("type")).endswith("_output")}
        outputs: list[Json] = []
        for item in items:
            kind, id = str(item.get("type")), item.get("call_id")
            if kind == "message" and not is_commentary(item):
                # An answer shows that the server ran these itself, as xAI does its searches.
                outputs = [o for o in outputs if o["type"] != "custom_tool_call_output"]
            elif kind == "mcp_approval_request":
                denial = {"approval_request_id": item.get("id"), "approve": False}
                outputs.append({"type": "mcp_approval_response", **denial})
            elif kind in _DECLINED and id not in run:
                address = {"id" if kind == "local_shell_call" else "call_id": id, **_caller(item)}
                outputs.append({"type": f"{kind}_output", **address, **deepcopy(_DECLINED[kind])})
        return outputs

    def history(self, calls: Sequence[Call]) -> list[Json]:
        items = []
        for index, item in self._items.items():
            if index in self._calls:
                call = calls[self._calls[index].index]
                arguments = json.dumps(call.arguments, ensure_ascii=False)
                item = item | {"call_id": call.id, "name": call.name, "arguments": arguments}
            elif index not in self._done and index in self._streamed:
                text = joined(self._streamed[index], "replace")
                item = item | {
                    "content": [{"type": "output_text", "text": text, "annotations": []}]
                }
            items.append(item)
        # The API refuses reasoning without the item that followed it.
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        # A lone surrogate in the model's text could not be sent back.
        sendable: list[Json] = json.loads(joined([compact(items)], "replace"))
        return sendable

    def _feed(self, event: Json) -> None:
        kind = event.get("type")
        item = event.get("item") or {}
        index = self._place(event.get("output_index"), event.get("item_id") or item.get("id"))
        match kind:
            case "response.function_call_arguments.delta":
                self._extend(self._calls[index], string(event.get("delta")))
            case "response.function_call_arguments.done":
                self._replace(self._calls[index], event.get("arguments"))
            case "response.output_text.delta":
                self._say_in(self._items.get(index, {}), event.get("delta"))
                self._streamed.setdefault(index, []).append(string(event.get("delta")))
            case "response.output_item.added":
                self._add(index, item)
            case "response.output_item.done":
                self._complete(index, item)
            case "response.completed" | "response.incomplete" | "response.failed":
                self._load({"status": kind.removeprefix("response."), **event["response"]})
            case "response.refusal.delta" | "response.refusal.done":
                self.end("refused", "refusal")
            case "error":
                self._fail(event)
            case _:
                self._count(event.get("delta") or "")

    def _load(self, response: Json) -> None:
        by_call_id = {draft.id: index for index, draft in self._calls.items()}
        unique_ids = len(by_call_id) == len(self._calls)
        for position, item in enumerate(response.get("output") or ()):
            # Gateways renumber items in the final response, which must not make a call twice.
            known = by_call_id.get(item.get("call_id")) if unique_ids else None
            self._complete(self._place(position, item.get("id")) if known is None else known, item)
        if usage := response.get("usage"):
            self.usage = Usage(tokens(usage, "input_tokens"), tokens(usage, "output_tokens"))
        self._max_tokens = self._max_tokens or int(response.get("max_output_tokens") or 0)
        if error := response.get("error"):
            self._fail(error)
        details = response.get("incomplete_details") or {}
        self._stop(details.get("reason") or response.get("status"))

    def _place(self, index: Any, item_id: Any) -> Any:
        if index is None:
            return self._index_of.get(item_id, item_id)
        return index

    def _add(self, index: Any, item: Json) -> None:
        if index in self._items:
            if item.get("type") == "function_call":
                self.end("failed", "two output items share an index")
            return
        self._begin_block()
        self._items[index] = item
        self._index_of[item.get("id", "")] = index
        if item.get("type") == "function_call":
            self._calls[index] = self._open(item.get("call_id"), item.get("name"), item)
            self._extend(self._calls[index], item.get("arguments"))

    def _complete(self, index: Any, item: Json) -> None:
        if index in self._items and self._items[index].get("type") != item.get("type"):
            if index in self._done:
                return
            raise ValueError("an item changed its type")
        if index not in self._items:
            self._add(index, item)
        if draft := self._calls.get(index):
            draft.id = draft.id or string(item.get("call_id"))
            draft.name = string(item.get("name")) or draft.name
            draft.unfinished |= is_open_item(item.get("status"), item.get("caller"))
            self._replace(draft, item.get("arguments"))
        elif index not in self._done:
            self._read_content(index, item)
        self._items[index] = self._items[index] | item
        self._done.add(index)

    def _read_content(self, index: Any, item: Json) -> None:
        if item.get("type") != "message":
            self._count_other(item)
            return
        for part in item.get("content") or ():
            if part.get("type") == "refusal":
                self.end("refused", "refusal")
            elif index not in self._streamed:
                self._say_in(item, part.get("text"))

    def _say_in(self, item: Json, text: Any) -> None:
        self._say(text)
        if not is_commentary(item):
            self._answer.append(string(text))

    def _replace(self, draft: Draft, arguments: Any) -> None:
        """The finished text counts for more than the deltas, unless it only hides their cut."""
        if arguments and arguments != draft.raw:
            draft.unfinished |= bool(draft.fragments) and _hides_a_cut(draft.text, arguments)
            self.size -= draft.length
            draft.fragments, draft.length = [], 0
            self._extend(draft, arguments)


def is_commentary(item: Json) -> bool:
    return item.get("phase") == "commentary"


def _hides_a_cut(streamed: str, finished: Any) -> bool:
    text = finished if isinstance(finished, str) else compact(finished)
    if text == "{}":
        return bool(streamed.strip("{} \n"))
    added = text[len(streamed) :].strip() if text.startswith(streamed) else ""
    return bool(added) and not added.strip('"]} ')


reader = ResponsesReader


def request(settings: Settings, messages: Sequence[Any]) -> Json:
    body = {"model": settings.model, "input": list(messages), **settings.extra}
    if settings.instructions:
        body["instructions"] = paragraphs(body.get("instructions"), settings.instructions)
    if answer := settings.answer_format:
        format = {"type": "json_schema", **answer._asdict(), "strict": True}
        body["text"] = with_key(body.get("text"), "format", format)
    if settings.forced_tool:
        body = with_key(body, "tool_choice", {"type": "function", "name": settings.forced_tool})
    # Left to choose, the server goes strict, and the model fills optional fields with "" and 0.
    tools = [{"type": "function", **declared(tool), "strict": False} for tool in settings.tools]
    return with_tools(body, tools, settings)


def results(answers: Sequence[CallResult], turn: Reader) -> list[Json]:
    assert isinstance(turn, ResponsesReader)
    outputs = [
        {"type": "function_call_output", "call_id": answer.call.id, "output": answer.text}
        | _caller(draft.wire)
        for answer, draft in zip(answers, turn.drafts, strict=True)
    ]
    return outputs + turn.declined()


def _caller(call: Json) -> Json:
    """An output names the server's program that made its call, so that the program goes on."""
    return {"caller": call["caller"]} if call.get("caller") else {}
