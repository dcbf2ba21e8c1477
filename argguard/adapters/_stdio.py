"""The guard between an MCP client and a stdio server, as a state machine that does no I/O."""

import json
import math
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeGuard

from argguard._calls.verdict import SentCall
from argguard._pipeline.errors import GuardError
from argguard._providers.json_data import Json
from argguard._proxy.policy import Policy, log
from argguard._proxy.spans import MAX_DEPTH, members, outline

_MAX_PAGES = 1000
_PARSE_ERROR, _INVALID_REQUEST, _INVALID_PARAMS, _INTERNAL_ERROR = -32700, -32600, -32602, -32603
# Since protocol 2026-07-28 there is no handshake, and each request says this for itself.
_ENVELOPE = tuple(
    f"io.modelcontextprotocol/{key}"
    for key in ("protocolVersion", "clientInfo", "clientCapabilities")
)


def error_result(text: str) -> Json:
    """A result that every protocol version accepts."""
    content = [{"type": "text", "text": text}]
    return {"content": content, "isError": True, "resultType": "complete"}


class _Message(NamedTuple):
    """One JSON-RPC message, as it was written and as data."""

    text: str
    data: Any


class McpRelay:
    """Passes lines on unchanged, except for `tools/call` requests.

    Schemas come from the listings that pass by. A call waits while the relay asks the server for
    the whole list, if its tool is in none of them or one of them has outlived its `ttlMs`.
    """

    def __init__(
        self,
        policy: Policy,
        to_server: Callable[[bytes], object],
        to_client: Callable[[bytes], object],
    ) -> None:
        self._policy = policy
        self._to_server = to_server
        self._to_client = to_client
        self._schemas: Json = {}
        self._fresh_until = math.inf
        self._listings: set[str] = set()  # The client's open requests for the list.
        self._waiting: list[_Message] = []  # Calls that wait for the list.
        # The fields below describe our own request for the list, while one is open.
        self._own_id: str | None = None
        self._own_params: Json = {}
        self._pages: list[Any] = []
        self._cursors: set[str] = set()

    @property
    def is_idle(self) -> bool:
        return self._own_id is None

    def from_client(self, line: bytes) -> None:
        try:
            text = line.decode("utf-8-sig")
            message, is_too_deep = outline(text)
        except ValueError:
            if self._policy.observe:
                self._to_server(line)
            elif line.strip():  # A more lenient parser in the server might find a call in it.
                self._reply(None, error={"code": _PARSE_ERROR, "message": "Parse error"})
            return
        if is_too_deep:
            self._turn_away(line, message)
            return
        parts = _unbatched(text, message)
        has_calls = any(_is_call(part.data) for part in parts)
        if self._policy.observe or not has_calls:
            self._to_server(line)
        for part_text, part in parts:
            self._note_listing_or_cancel(part)
            if _is_call(part):
                self._take_call(part_text, part)
            elif has_calls:
                self._forward(part_text)

    def from_server(self, line: bytes) -> None:
        try:
            message, _ = outline(line.decode("utf-8-sig", "replace"))
        except ValueError:
            message = None
        for part in _as_list(message):
            match part:
                case {"method": "notifications/tools/list_changed"}:
                    self._schemas = {}
                case {"method": _}:
                    pass
                case {"id": str(id)} if id == self._own_id:
                    self._take_page(part)  # The client never asked for this.
                    return
                case {"id": id} if repr(id) in self._listings:
                    self._listings.remove(repr(id))
                    self._learn(part.get("result"))
        self._to_client(line)

    def _turn_away(self, line: bytes, message: Any) -> None:
        """A message that nests too deeply cannot be checked, but no one may wait for ever on it."""
        if self._policy.observe:
            self._to_server(line)
            return
        reason = f"The message nests more than {MAX_DEPTH} levels deep. Send a flatter one."
        for part in _as_list(message):
            error = {"code": _INVALID_REQUEST, "message": reason}
            if _is_call(part):
                self._refuse(part, GuardError("limit", reason))
            elif isinstance(part, dict) and "method" in part:
                self._answer(part, error=error)
            elif isinstance(part, dict) and "id" in part:  # The server asked, and waits.
                self._to_server(_line(id=part["id"], error=error))

    def _learn(self, listing: Any) -> None:
        self._schemas |= _schemas_in(listing)
        match listing:
            case {"ttlMs": int(milliseconds) | float(milliseconds)}:
                seconds = min(milliseconds, 1e15) / 1000
                self._fresh_until = min(self._fresh_until, time.monotonic() + seconds)

    def _note_listing_or_cancel(self, message: Any) -> None:
        match message:
            case {"method": "tools/list", "id": id}:
                self._listings.add(repr(id))
            case {"method": "notifications/cancelled", "params": {"requestId": id}}:
                self._waiting = [call for call in self._waiting if call.data.get("id") != id]

    def _take_call(self, text: str, call: Json) -> None:
        params = call.get("params")
        if not isinstance(params, dict) or not isinstance(params.get("name"), str):
            self._answer(call, error={"code": _INVALID_PARAMS, "message": "No tool is named."})
            return
        knows_tool = params["name"] in self._schemas and time.monotonic() < self._fresh_until
        if self.is_idle and knows_tool:
            self._check_call(text, call)
            return
        self._waiting.append(_Message(text, call))
        if self.is_idle:
            self._own_params = _envelope_of(params)
            self._ask_for_page({})

    def _ask_for_page(self, cursor: Json) -> None:
        self._own_id = f"argguard-{os.urandom(8).hex()}"
        params = self._own_params | cursor
        self._to_server(_line(id=self._own_id, method="tools/list", params=params))

    def _take_page(self, response: Json) -> None:
        self._pages.append(result := response.get("result"))
        failure = None
        if not isinstance(result, dict):
            log.error("the server did not list its tools, so calls to unlisted ones are refused")
            unlisted = {"code": _INTERNAL_ERROR, "message": "The server did not list its tools."}
            failure = response.get("error") or unlisted
        elif self._is_new_cursor(cursor := result.get("nextCursor")):
            self._cursors.add(cursor)
            self._ask_for_page({"cursor": cursor})
            return
        else:
            self._schemas, self._fresh_until = {}, math.inf
        for page in self._pages:
            self._learn(page)
        waiting, self._waiting, self._own_id = self._waiting, [], None
        self._pages, self._cursors = [], set()
        for text, call in waiting:
            if failure and call["params"]["name"] not in self._schemas:
                self._answer(call, error=failure)
            else:
                self._check_call(text, call)

    def _is_new_cursor(self, cursor: Any) -> TypeGuard[str]:
        """The empty string is a cursor too. A server that ends its list with it repeats it."""
        is_new = isinstance(cursor, str) and cursor not in self._cursors
        return is_new and len(self._pages) < _MAX_PAGES

    def _check_call(self, text: str, call: Json) -> None:
        params = call["params"]
        given = params.get("arguments")
        place = _parameter(text, "arguments")
        if place is None or given is None:
            raw = "{}"
        elif isinstance(given, str):  # Some hosts pass the model's text on as a string.
            raw = given
        else:
            raw = text[place]  # Only the text shows a repeated key.
        sent = SentCall(str(call.get("id", "")), params["name"], raw)
        checked = self._policy.check(sent, self._schemas, "normal")
        self._policy.record(checked)
        if checked.call.error is not None:
            self._refuse(call, checked.call.error)
            return
        # In strict JSON a line break can only be white space, and here it would end the line.
        arguments = checked.text.replace("\r", " ").replace("\n", " ")
        if place is not None and checked.text != text[place]:
            text = text[: place.start] + arguments + text[place.stop :]
        if checked.call.name != sent.name:
            place = _parameter(text, "name") or slice(0)
            text = text[: place.start] + json.dumps(checked.call.name) + text[place.stop :]
        self._forward(text)

    def _refuse(self, call: Json, error: GuardError) -> None:
        told = self._policy.told(error)
        match call:
            case {"params": {"task": dict()}}:  # Its only result is a task, and there is none.
                self._answer(call, error={"code": _INVALID_PARAMS, "message": told})
            case _:
                self._answer(call, result=error_result(told))

    def _forward(self, text: str) -> None:
        if not self._policy.observe:
            self._to_server(text.rstrip().encode() + b"\n")

    def _answer(self, call: Json, **outcome: Json) -> None:
        if "id" in call and not self._policy.observe:
            self._reply(call["id"], **outcome)

    def _reply(self, id: Any, **outcome: Json) -> None:
        self._to_client(_line(id=id, **outcome))


def _as_list(message: Any) -> list[Any]:
    """JSON-RPC allows a batch of messages on one line."""
    return message if isinstance(message, list) else [message]


def _unbatched(text: str, message: Any) -> list[_Message]:
    if not isinstance(message, list):
        return [_Message(text, message)]
    places = (place for _, place in members(text))
    return [_Message(text[place], part) for place, part in zip(places, message, strict=True)]


def _envelope_of(params: Json) -> Json:
    """What our own request must repeat of a client's, for the server to accept it."""
    meta = params.get("_meta")
    if not isinstance(meta, dict):
        return {}
    envelope = {key: meta[key] for key in _ENVELOPE if key in meta}
    return {"_meta": envelope} if envelope else {}


def _parameter(request: str, key: str) -> slice | None:
    """Where the value of one of a request's `params` stands in its text."""
    return dict(members(request, dict(members(request))["params"].start)).get(key)


def _is_call(message: Any) -> bool:
    return isinstance(message, dict) and message.get("method") == "tools/call"


def _schemas_in(result: Any) -> Json:
    match result:
        case {"tools": list(tools)}:
            named = (t for t in tools if isinstance(t, dict) and isinstance(t.get("name"), str))
            return {tool["name"]: tool.get("inputSchema") for tool in named}
    return {}


def _line(**fields: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n"
