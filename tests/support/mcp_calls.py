"""A server behind `argguard mcp`, and sending it a model's text as it stands."""

import sys
import warnings

from mcp import StdioServerParameters
from mcp.types import CallToolRequest, CallToolRequestParams, CallToolResult

WRAPPER = [sys.executable, "-m", "argguard", "mcp", "--feedback", "json"]


def wrapped(*command):
    return StdioServerParameters(command=WRAPPER[0], args=[*WRAPPER[1:], "--", *map(str, command)])


async def answer_to(client, name, arguments):
    params = CallToolRequestParams.model_construct(name=name, arguments=arguments)
    with warnings.catch_warnings(action="ignore"):
        request = CallToolRequest.model_construct(method="tools/call", params=params)
        return await client.session.send_request(request, CallToolResult)
