"""Requests that the providers answer with 400. Each function yields what is wrong with one.

The rules are written apart from those that the loop follows, so that they can find its mistakes.
"""

import re
from collections.abc import Iterator
from typing import Any

from argguard._pipeline.schema.nodes import subschemas
from argguard.testing._scripted.reply import Json

Faults = Iterator[str]

_NAME = r"[A-Za-z0-9_-]{1,64}"
_ANTHROPIC_NAME = r"[A-Za-z0-9_-]{1,128}"
_ANTHROPIC_KEY = r"[A-Za-z0-9_.-]{1,64}"
_GEMINI_NAME = r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}"
_COMBINATORS = ("oneOf", "anyOf", "allOf")
_RUN_BY_THE_CLIENT = ("function_call", "custom_tool_call", "shell_call", "apply_patch_call")


def chat_faults(request: Json) -> Faults:
    for tool in _objects(request.get("tools")):
        for function in _objects([tool.get("function")]):
            yield from _openai_tool_faults(function)
    waiting: list[Any] = []
    for message in _objects(request.get("messages")):
        if message.get("role") != "tool":
            yield from map(_unanswered, waiting)
            waiting = [call.get("id") for call in _objects(message.get("tool_calls"))]
        elif message.get("tool_call_id") in waiting:
            waiting.remove(message.get("tool_call_id"))
        else:
            yield _unasked(message.get("tool_call_id"))
    yield from map(_unanswered, waiting)


def responses_faults(request: Json) -> Faults:
    for tool in _objects(request.get("tools")):
        if tool.get("type") == "function":
            yield from _openai_tool_faults(tool)
    items = _objects(request.get("input"))
    is_continued = request.get("previous_response_id") or request.get("conversation")
    for kind in _RUN_BY_THE_CLIENT:
        calls, outputs = (
            {str(item.get("call_id")) for item in items if item.get("type") == named}
            for named in (kind, f"{kind}_output")
        )
        yield from map(_unanswered, sorted(calls - outputs))
        yield from map(_unasked, () if is_continued else sorted(outputs - calls))


def anthropic_faults(request: Json) -> Faults:
    for tool in _objects(request.get("tools")):
        if tool.get("type") not in (None, "custom"):  # One of the provider's own.
            continue
        name, schema = tool.get("name"), tool.get("input_schema")
        yield from _name_faults(name, _ANTHROPIC_NAME)
        yield from _root_faults(name, schema, _COMBINATORS)
        for key in schema.get("properties") or () if isinstance(schema, dict) else ():
            if not re.fullmatch(_ANTHROPIC_KEY, key):
                yield f"The schema of {name!r} has the key {key!r}, which is no {_ANTHROPIC_KEY}."
    waiting: list[Any] = []
    for message in _objects(request.get("messages")):
        blocks = _objects(message.get("content"))
        answered = [b.get("tool_use_id") for b in blocks if b.get("type") == "tool_result"]
        yield from (_unasked(id) for id in answered if id not in waiting)
        yield from (_unanswered(id) for id in waiting if id not in answered)
        waiting = [block.get("id") for block in blocks if block.get("type") == "tool_use"]
    yield from map(_unanswered, waiting)


def gemini_faults(request: Json) -> Faults:
    for tool in _objects(request.get("tools")):
        for declared in _objects(_either(tool, "functionDeclarations", "function_declarations")):
            yield from _name_faults(declared.get("name"), _GEMINI_NAME)
    waiting = 0
    for content in [*_objects(request.get("contents")), {}]:
        parts = _objects(content.get("parts"))
        results = _objects([_either(p, "functionResponse", "function_response") for p in parts])
        if len(results) != waiting:
            yield f"A turn with {waiting} function calls is followed by {len(results)} responses."
        if any(_has_reference(r.get("response")) and not r.get("parts") for r in results):
            yield 'A function response has a "$ref" that names none of its parts.'
        waiting = len(_objects([_either(p, "functionCall", "function_call") for p in parts]))


def ollama_faults(request: Json) -> Faults:
    """Ollama matches no result to its call, but it cannot decode arguments that are text."""
    for message in _objects(request.get("messages")):
        for function in _objects([c.get("function") for c in _objects(message.get("tool_calls"))]):
            if not isinstance(function.get("arguments", {}), dict):
                yield f"The arguments of {function.get('name')!r} must be an object."


def _openai_tool_faults(function: Json) -> Faults:
    name, schema = function.get("name"), function.get("parameters")
    yield from _name_faults(name, _NAME)
    if schema:
        yield from _root_faults(name, schema, (*_COMBINATORS, "enum", "const", "not"))
    for _, node in subschemas(schema):
        if node.get("type") == "array" and not isinstance(node.get("items"), dict | bool):
            yield f"The schema of {name!r} has an array without a schema for its items."


def _name_faults(name: Any, pattern: str) -> Faults:
    if not isinstance(name, str) or not re.fullmatch(pattern, name):
        yield f"The tool name {name!r} does not match {pattern}."


def _root_faults(name: Any, schema: Any, unfit: tuple[str, ...]) -> Faults:
    if not isinstance(schema, dict) or schema.get("type") != "object":
        yield f'The schema of {name!r} must have the type "object".'
    else:
        yield from (f"The schema of {name!r} has {k} at its root." for k in unfit if k in schema)


def _unanswered(id: Any) -> str:
    return f"The call {id!r} is not followed by its result."


def _unasked(id: Any) -> str:
    return f"The result for {id!r} follows no such call."


def _has_reference(value: Any) -> bool:
    if isinstance(value, dict):
        return "$ref" in value or _has_reference(list(value.values()))
    return isinstance(value, list) and any(map(_has_reference, value))


def _either(holder: Json, camel_case: str, snake_case: str) -> Any:
    return holder.get(camel_case, holder.get(snake_case))


def _objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
