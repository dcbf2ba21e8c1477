"""A LangChain tool's schema, and the names under which it reads its arguments."""

from functools import partial
from typing import Any

from langchain.tools.tool_node import ToolCallRequest
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import AliasChoices, AliasPath, BaseModel

from argguard._calls.declarations import NO_PARAMETERS
from argguard._providers.json_data import Json
from argguard._proxy.policy import ANY_OBJECT


def declaration(tool: BaseTool | Json) -> tuple[str, Any]:
    if isinstance(tool, BaseTool):
        return tool.name, partial(_schema, tool)
    entry = tool.get("function", tool)
    is_function = tool.get("type", "function") == "function"
    schema = entry.get("parameters") or entry.get("input_schema")
    name = entry.get("name") or entry.get("type") or entry.get("title") or ""
    if schema:
        return name, schema
    if is_function and "name" in entry:
        return name, NO_PARAMETERS
    return name, ANY_OBJECT  # A provider's built-in tool declares no schema.


def _schema(tool: BaseTool) -> Any:
    """What the model may send: the tool's fields without the injected ones."""
    shown, full = tool.tool_call_schema, tool.args_schema
    if isinstance(shown, dict):
        return shown
    if not (isinstance(full, type) and issubclass(full, BaseModel)):
        return convert_to_openai_tool(tool)["function"]["parameters"]
    schema = shown.model_json_schema()  # type: ignore[union-attr]
    if full.model_config.get("extra") != "allow":
        return schema
    injected = dict.fromkeys(full.model_fields, False)
    return schema | {"properties": injected | schema["properties"], "additionalProperties": True}


def with_aliases(request: ToolCallRequest) -> ToolCallRequest:
    """The request with each argument under its field's alias.

    LangChain shows the model a field's name but reads its alias, and would use the default.
    """
    model = getattr(request.tool, "args_schema", None)
    config = getattr(model, "model_config", {})
    if config.get("validate_by_name") or config.get("validate_by_alias") is False:
        return request
    fields = getattr(model, "model_fields", {})
    if not any(field.validation_alias for field in fields.values()):
        return request
    arguments: Json = {}
    for key, value in request.tool_call["args"].items():
        alias = fields[key].validation_alias if key in fields else None
        arguments = _placed(arguments, _path_of(alias or key), value)
    return request.override(tool_call={**request.tool_call, "args": arguments})


def _path_of(alias: str | AliasPath | AliasChoices) -> list[Any]:
    if isinstance(alias, AliasChoices):
        alias = alias.choices[0]
    return alias.path if isinstance(alias, AliasPath) else [alias]


def _placed(holder: Any, path: list[Any], value: Any) -> Any:
    """`holder`, with `value` at the end of `path`."""
    if not path:
        return value
    step, *rest = path
    if isinstance(step, str):
        return {**(holder or {}), step: _placed((holder or {}).get(step), rest, value)}
    items = list(holder or ())
    items += [None] * (max(step + 1, -step) - len(items))
    items[step] = _placed(items[step], rest, value)
    return items
