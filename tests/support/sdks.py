"""One tool, and the SDKs of OpenAI and Anthropic asking for it, guarded or not."""

import json
from contextlib import contextmanager

import anthropic
import httpx2
import openai
import pytest

from argguard.adapters.anthropic import GuardMiddleware
from argguard.adapters.http import GuardTransport
from argguard.testing import Reply
from tests.support.adapter_cases import ELEVEN, WHOLE

SCHEMA = {
    "type": "object",
    "properties": {
        "account": {"type": "string"},
        "amount": {"type": "integer"},
        "dry_run": {"type": "boolean", "default": False},
    },
    "required": ["account", "amount"],
}
FUNCTION = {"name": "transfer", "parameters": SCHEMA}
USER = [{"role": "user", "content": "Pay."}]
ASK = {
    "openai": {"messages": USER, "tools": [{"type": "function", "function": FUNCTION}]},
    "responses": {"input": "Pay.", "tools": [{"type": "function", **FUNCTION}]},
    "anthropic": {
        "messages": USER,
        "max_tokens": 1000,
        "tools": [{"name": "transfer", "input_schema": SCHEMA}],
    },
}
MEANT = json.loads(WHOLE)
GOOD, BAD, FENCED = (
    Reply(calls=[("transfer", WHOLE)]),
    *(ELEVEN[name].reply for name in ("true for a number", "fenced")),
)
each_api = pytest.mark.parametrize("api", ASK)
each_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def client_for(url, api, **options):
    if api == "anthropic":
        return anthropic.Anthropic(
            api_key="-", base_url=url, middleware=[GuardMiddleware(**options)]
        )
    http = openai.DefaultHttpxClient(transport=GuardTransport(**options))
    return openai.OpenAI(api_key="-", base_url=url, http_client=http, max_retries=0)


def endpoint(client, api):
    if api == "anthropic":
        return client.messages
    return client.responses if api == "responses" else client.chat.completions


@contextmanager
def refusal_unwrapped():
    """Older releases of OpenAI's SDK make any exception of a transport the cause of their own."""
    try:
        yield
    except openai.APIConnectionError as error:
        if tuple(map(int, openai.__version__.split(".")[:2])) < (3, 15):
            raise error.__cause__ from None
        raise


def final(client, api, stream, **request):
    """The reply, as the SDK's own accumulator makes it of a stream."""
    request = {"model": "m", **ASK[api], **request}
    if not stream:
        with refusal_unwrapped():
            return endpoint(client, api).create(**request)
    if api == "openai":
        request["stream_options"] = {"include_usage": True}
    with endpoint(client, api).stream(**request) as events:
        last = {"openai": "completion", "responses": "response", "anthropic": "message"}[api]
        return getattr(events, f"get_final_{last}")()


def calls_in(reply):
    if hasattr(reply, "choices"):
        return [json.loads(c.function.arguments) for c in reply.choices[0].message.tool_calls or ()]
    if hasattr(reply, "output"):
        return [json.loads(i.arguments) for i in reply.output if i.type == "function_call"]
    return [block.input for block in reply.content if block.type == "tool_use"]


def tokens_in(reply):
    usage = reply.usage.model_dump()
    return usage.get("total_tokens") or usage["input_tokens"] + usage["output_tokens"]


def plain_client(url, api):
    if api == "anthropic":
        return anthropic.Anthropic(api_key="sk-secret", base_url=url, max_retries=0)
    return openai.OpenAI(api_key="sk-secret", base_url=f"{url}/v1", max_retries=0)


def through(path, request, content, headers=None, **options):
    def answer(_):
        return httpx2.Response(200, content=iter([content]), headers=headers)

    client = httpx2.Client(transport=GuardTransport(httpx2.MockTransport(answer), **options))
    return client.post(f"http://127.0.0.1{path}", json=request)


def completion(*texts, name="transfer"):
    choices = [
        {
            "index": index,
            "finish_reason": "tool_calls",
            "message": {"tool_calls": [{"id": "a", "function": {"name": name, "arguments": text}}]},
        }
        for index, text in enumerate(texts)
    ]
    return json.dumps({"choices": choices}, indent=1).encode()


def leaked(arguments=WHOLE, name="transfer"):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


def text_in(reply):
    if hasattr(reply, "choices"):
        return reply.choices[0].message.content or ""
    if hasattr(reply, "output"):
        return reply.output_text
    return "".join(block.text for block in reply.content if block.type == "text")


def cycle(client, api, stream, transfer, history=USER, ask=final, **request):
    """A client's usual loop. Gives the last reply's text."""
    for _ in range(3):
        key = "input" if api == "responses" else "messages"
        reply = ask(client, api, stream, **{key: history}, **request)
        if not (turn := _answered(reply, api, transfer)):
            return text_in(reply)
        history = [*history, *turn]
    raise AssertionError("The model never stopped calling.")


def _answered(reply, api, transfer):
    """The reply and its calls' results, as history. Empty if it has no call."""
    if api == "openai":
        said = [reply.choices[0].message]
        told = [
            {
                "role": "tool",
                "tool_call_id": c.id,
                "content": transfer(json.loads(c.function.arguments)),
            }
            for c in said[0].tool_calls or ()
        ]
    elif api == "responses":
        said, kind = reply.output, {"type": "function_call_output"}
        told = [
            kind | {"call_id": item.call_id, "output": transfer(json.loads(item.arguments))}
            for item in said
            if item.type == "function_call"
        ]
    else:
        said = [{"role": "assistant", "content": reply.content}]
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": transfer(block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        told = results and [{"role": "user", "content": results}]
    return told and [*said, *told]
