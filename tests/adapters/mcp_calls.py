"""Sending a model's text as it stands, as a host does that cannot parse it."""

import warnings

from mcp.types import CallToolRequest, CallToolRequestParams, CallToolResult


async def answer_to(client, name, arguments):
    params = CallToolRequestParams.model_construct(name=name, arguments=arguments)
    with warnings.catch_warnings(action="ignore"):
        request = CallToolRequest.model_construct(method="tools/call", params=params)
        return await client.session.send_request(request, CallToolResult)
