"""argguard in front of the tools of an MCP server made with the official Python SDK."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar, Unpack

from argguard._calls.call import Call
from argguard._calls.verdict import SentCall
from argguard._pipeline.errors import GuardError, Problem, error_listing
from argguard._pipeline.errors.wording import pointer
from argguard._pipeline.schema.shape import shape_of
from argguard._proxy.policy import AdapterOptions, Policy
from argguard.adapters._extras import needs_extra
from argguard.adapters._stdio import error_result

with needs_extra("mcp"):
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
    from mcp.server.mcpserver import MCPServer

__all__ = ["guard"]

_Server = TypeVar("_Server", bound=MCPServer[Any])
_DECODED_AGAIN = (
    "is a string that holds JSON, which this server would decode; "
    "send the value itself, or text that is not JSON"
)


def guard(server: _Server, **options: Unpack[AdapterOptions]) -> _Server:
    """Check every call to the tools of `server`, also those added later. Returns `server`.

    `options` are the AdapterOptions. A refused call gets an error result, and does not run. Raises
    TypeError if `server` is no MCPServer, and TypeError or ValueError for a bad option.
    """
    if not isinstance(server, MCPServer):
        raise TypeError(f"guard takes an MCPServer, got {type(server).__name__}")
    policy = Policy(options)

    async def check_call(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        params = ctx.params or {}
        name, given = params.get("name"), params.get("arguments")
        if ctx.method != "tools/call" or not isinstance(name, str):
            return await call_next(ctx)
        schemas = {tool.name: tool.input_schema for tool in await server.list_tools()}

        def objection(call: Call) -> GuardError | None:
            problems = list(_decoded_again(call.arguments, schemas[call.name]))
            return error_listing(problems, len(problems), "ambiguous") if problems else None

        sent = SentCall(str(ctx.request_id), name, given)
        checked = policy.check(sent, schemas, "normal", objection)
        policy.record(checked)
        call = checked.call
        if policy.observe:
            return await call_next(ctx)
        if call.error:
            return error_result(policy.told(call.error))
        repaired = {**params, "name": call.name, "arguments": call.arguments}
        return await call_next(replace(ctx, params=repaired))

    server.middleware.append(check_call)
    return server


def _decoded_again(arguments: dict[str, Any], schema: dict[str, Any]) -> Iterator[Problem]:
    """The SDK decodes a string given for a parameter that could also be a list or an object."""
    for key, value in arguments.items():
        if key in schema.get("properties", ()) and isinstance(value, str) and _holds_json(value):
            types = shape_of(schema).child(key).types
            if "array" in types or "object" in types:
                yield Problem(pointer([key]), "encoded_json", _DECODED_AGAIN)


def _holds_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), list | dict | None)
    except (ValueError, RecursionError):
        return False
