"""Replies of real hosts: the SDK makes the same of each behind the guard as without it."""

import re
from contextlib import suppress

import anthropic
import httpx2
import openai
import pytest

from argguard.adapters.anthropic import GuardMiddleware
from argguard.adapters.http import GuardTransport
from tests.support.case_files import outside_cases
from tests.support.servers import Upstream, gateway

ENDINGS = {"openai": "/chat/completions", "responses": "/responses", "anthropic": "/v1/messages"}


def request_of(row):
    """Where none was recorded: one that declares each name in the reply, so that it is checked."""
    if row["request"] and row["request"].get("tools"):
        return row["request"]
    names = sorted({"unused", *re.findall(r'"name": ?"([^"]+)"', row["body"])})
    schema = {"type": "object", "additionalProperties": True}
    tools = [{"type": "function", "name": name, "parameters": schema} for name in names]
    if row["api"] == "openai":
        tools = [{"type": "function", "function": tool} for tool in tools]
    elif row["api"] == "anthropic":
        tools = [{"name": name, "input_schema": schema} for name in names]
    return {"tools": tools}


def first_reply(body):
    """Two recordings hold a whole conversation, of which one request gets the first reply."""
    end = re.search(r'"type": ?"(?:message_stop|response\.completed)".*\n', body)
    return body[: end.end()] + "\n" if end else body


def assembled(row, url, **settings):
    """What the official SDK makes of the reply, or the error that it raises."""
    api, request = row["api"], request_of(row)
    kind = anthropic.Anthropic if api == "anthropic" else openai.OpenAI
    own = {"model": "m", "extra_body": {**request, "stream": row["stream"]}}
    try:
        with kind(api_key="-", base_url=url, max_retries=0, **settings) as client:
            if api == "openai":
                reply = client.chat.completions.create(messages=[], stream=row["stream"], **own)
                return chat_content(reply) if row["stream"] else plain(reply)
            endpoint = client.responses if api == "responses" else client.beta.messages
            own |= {"input": ""} if api == "responses" else {"messages": [], "max_tokens": 9999}
            if not row["stream"]:
                return plain(endpoint.create(**own))
            with suppress(IndexError), endpoint.stream(**own) as events:
                last = events.get_final_response if api == "responses" else events.get_final_message
                return plain(last())
            # Bedrock sends text for a part that it never opened, which the SDK cannot assemble.
            return [plain(event) for event in endpoint.create(stream=True, **own)]
    except (openai.APIError, anthropic.APIError) as error:
        return type(error), error.message


def chat_content(chunks):
    """The SDK's own accumulator joins repeated ids and names, and raises on some real streams."""
    said, calls, reasons, usage = {}, {}, [], None
    for chunk in map(plain, chunks):
        usage = chunk.get("usage") or usage
        for choice in chunk["choices"]:
            reasons += filter(None, [choice.get("finish_reason")])
            for call in choice["delta"].pop("tool_calls", ()):
                known = calls.setdefault(call.get("index"), {"arguments": ""})
                known["arguments"] += call["function"].get("arguments", "")
                known["name"] = known.get("name") or call["function"].get("name")
                known["id"] = known.get("id") or call.get("id")
            for key, value in choice["delta"].items():
                if value and key != "role":
                    said[key] = said.get(key, type(value)()) + value
    return (
        said,
        [call | {"arguments": call["arguments"] or "{}"} for call in calls.values()],
        reasons,
        usage,
    )


def plain(reply):
    return reply.model_dump(exclude_none=True, warnings=False)


def with_empty_objects(reply):
    """The one repair that the recordings need: absent arguments are `{}`."""
    for choice in reply.get("choices", ()) if isinstance(reply, dict) else ():
        for call in choice["message"].get("tool_calls", ()):
            call["function"]["arguments"] = call["function"].get("arguments") or "{}"
    return reply


@pytest.mark.parametrize("way", ["transport", "gateway"])
def test_each_reply_has_the_same_content(way):
    rows = [row for row in outside_cases("recorded_traffic") if row["api"] in ENDINGS]
    differing = {}

    def answer(handler):
        kind = "text/event-stream" if row["stream"] else "application/json"
        body = first_reply(row["body"]) if row["stream"] else row["body"]
        handler.whole(body.encode(), row["status"], [("content-type", kind)])

    with Upstream(answer) as upstream, gateway(upstream.url) as running:
        for number, row in enumerate(rows):
            if way == "gateway":
                guarded = assembled(row, running.url)
            elif row["api"] == "anthropic":
                guard = GuardMiddleware(leaked_calls=True)
                guarded = assembled(row, upstream.url, middleware=[guard])
            else:
                http = httpx2.Client(transport=GuardTransport(leaked_calls=True))
                guarded = assembled(row, upstream.url, http_client=http)
            if guarded != (direct := with_empty_objects(assembled(row, upstream.url))):
                differing[number, row["path"]] = guarded, direct
    assert rows and not differing
