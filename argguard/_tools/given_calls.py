"""The calls that a program hands to `execute`, as an SDK or a framework gave them."""

from collections.abc import Iterable, Mapping
from typing import Any

from argguard._calls.call import Call
from argguard._calls.declarations import Declarations
from argguard._calls.endings import is_open_item
from argguard._calls.verdict import SentCall, verdict
from argguard._providers.json_data import plain
from argguard._providers.turn import Turn

# A call that the program is to run. A provider runs `server_tool_use` and `mcp_call` itself.
_CALL_TYPES = frozenset(
    {"function", "custom", "function_call", "custom_tool_call", "tool_use"}
    | {"tool_call", "invalid_tool_call", "tool-call"}
)
# The keys under which Chat Completions, Ollama, Gemini and Bedrock nest a call.
_HOLDERS = ("function", "custom", "function_call", "functionCall", "toolUse")
_IDS = ("call_id", "tool_call_id", "toolUseId", "id")  # In Responses, `id` is the item's.
_NAMES = ("name", "tool_name")
_ARGUMENTS = ("arguments", "input", "args")
# Parts of Gemini and Bedrock that are no call, and have no `type` to say so.
_OTHER_PARTS = frozenset({"text", "thought", "thought_signature", "reasoningContent"})
_UNFINISHED = ("partial_args", "partialArgs", "will_continue", "willContinue")


def checked_calls(given: Any, declarations: Declarations) -> list[Call]:
    """A Call for each call in `given`. Text and reasoning blocks beside them are passed over."""
    if given is None:  # The `tool_calls` of a message without any.
        return []
    is_one_record = isinstance(given, Mapping) or hasattr(given, "model_dump")
    if is_one_record and (turn := _turn_of(given)) is not None:
        return [verdict(part.sent(), turn.ending, declarations) for part in turn.calls]
    if is_one_record or not isinstance(given, Iterable):
        given = [given]
    calls = []
    for item in given:
        if isinstance(item, Call):
            calls.append(item)
        elif (sent := _sent_call(item)) is not None:
            calls.append(verdict(sent, "vouched", declarations))
    return calls


def _turn_of(record: Any) -> Turn | None:
    """The turn in a provider's whole response, which also tells whether it was cut off."""
    # The codecs take long to import, and a program that hands over a list never needs them.
    from argguard._providers.batch_lines import turn_in_body

    return turn_in_body(plain(record))


def _sent_call(item: Any) -> SentCall | None:
    """None for a block that is no call. Raises TypeError for what is neither."""
    outer = _fields(item)
    kind = outer.get("type", outer.get("part_kind"))
    if kind and kind not in _CALL_TYPES:
        return None
    inner = _fields(_first(outer, _HOLDERS))
    is_marked_as_call = bool(kind or inner)
    if not is_marked_as_call and outer.keys() & _OTHER_PARTS:
        return None
    call = {**outer, **inner}
    name = _first(call, _NAMES)
    is_message = "role" in outer
    is_declaration = "parameters" in call or "input_schema" in call
    looks_like_call = is_marked_as_call or isinstance(name, str)
    if is_message or is_declaration or not looks_like_call:
        raise TypeError(
            "calls must be a model's text, a provider's whole response, or Calls or an SDK's tool "
            f"calls; got a {type(item).__name__} that is no call"
        )
    id = _first(call, _IDS)
    is_open = is_open_item(call.get("status"), call.get("caller"))
    is_unfinished = is_open or any(map(call.get, _UNFINISHED))
    return SentCall(
        None if id is None else str(id),
        name if isinstance(name, str) else "",
        _first(call, _ARGUMENTS),
        is_unfinished=is_unfinished,
    )


def _fields(item: Any) -> dict[str, Any]:
    fields = item if isinstance(item, Mapping) else getattr(item, "__dict__", {})
    extra = getattr(item, "model_extra", None) or {}
    return {key: value for key, value in {**extra, **fields}.items() if value is not None}


def _first(fields: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((fields[key] for key in keys if key in fields), None)
