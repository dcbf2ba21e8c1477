"""Google's and Ollama's own clients, through the transport and through the gateway."""

import asyncio
import json
import time
from contextlib import contextmanager

import ollama
import pytest
from google import genai
from google.genai import types

from argguard import GuardError, StreamAccumulator
from argguard.adapters.http import AsyncGuardTransport, GuardTransport
from argguard.testing import Reply, ScriptedModel
from tests.support.http_libraries import HTTP
from tests.support.sdks import each_way, through
from tests.support.servers import gateway
from tests.support.streams import runnable
from tests.support.wire import SCHEMA, path_of, read_reply, request_of, stream_of

ASK = [{"role": "user", "content": "Pay."}]
GOOD, INVALID = Reply(calls=[("pay", {"amount": 5})]), Reply(calls=[("pay", {"amount": "x"})])
JSON_SCHEMA = {"parameters_json_schema": SCHEMA}
DAMAGED = {
    "invalid": [INVALID, GOOD],
    "malformed": [Reply(calls=[("pay", "{'amount': 9,}")]), GOOD],
    "cut off": [Reply(calls=[("pay", '{"amount": 12')], ending="cut_off"), GOOD],
    "empty": [Reply(), GOOD],
    "leaked": ['Paying. <tool_call>{"name": "pay", "arguments": {"amount": 5,}}</tool_call>'],
}
each_place = pytest.mark.parametrize("place", ["transport", "gateway"])
each_api = pytest.mark.parametrize("api", ["gemini", "ollama"])


@pytest.fixture(scope="module")
def server():
    """A scripted model whose replies a test appends, and a gateway whose upstream ends in /v1."""
    replies = []
    with (
        ScriptedModel(lambda request: replies.pop(0), chunk_size=5) as model,
        gateway(f"{model.url}/v1") as running,
    ):
        yield replies, model, running.url


@contextmanager
def client_of(api, place, server, script):
    replies, model, url = server
    replies[:], model.requests[:] = script, []
    transport = None
    if place == "transport":
        url, transport = model.url, GuardTransport(reask=2, leaked_calls=True)
    if api == "ollama":
        client = ollama.Client(url, transport=transport)
    else:
        options = {"base_url": url, "httpx_client": HTTP["gemini"].Client(transport=transport)}
        client = genai.Client(api_key="-", vertexai=False, http_options=options)
    with client:
        yield client


def gemini_cycle(client, stream, pay):
    """The SDK declares the function and runs it by itself."""
    chat = client.chats.create(model="m", config={"tools": [pay]})
    replies = chat.send_message_stream("Pay.") if stream else [chat.send_message("Pay.")]
    parts = [part for reply in replies for part in reply.candidates[0].content.parts]
    return "".join(part.text or "" for part in parts)


def ollama_cycle(client, stream, pay):
    messages = list(ASK)
    while True:
        reply = client.chat("m", messages, tools=[pay], stream=stream)
        said = [line.message for line in (reply if stream else [reply])]
        calls = [call for message in said for call in message.tool_calls or ()]
        if not calls:
            return "".join(message.content for message in said)
        messages.append({"role": "assistant", "tool_calls": calls})
        messages += [{"role": "tool", "content": pay(**c.function.arguments)} for c in calls]


def cycle(api, client, stream):
    paid = []

    def pay(amount: int) -> str:
        """Pay."""
        paid.append(amount)
        return "receipt"

    return paid, (gemini_cycle if api == "gemini" else ollama_cycle)(client, stream, pay)


@each_api
@each_place
@each_way
@pytest.mark.parametrize("damage", DAMAGED)
def test_a_tool_cycle_with_a_damaged_first_reply(server, api, place, stream, damage):
    with client_of(api, place, server, [*DAMAGED[damage], "Paid."]) as client:
        paid, text = cycle(api, client, stream)

    assert paid == [5] and text.endswith("Paid.") and "<" not in text
    assert "receipt" in json.dumps(server[1].requests[-1])


@each_api
@each_place
@each_way
def test_a_refusal_that_outlasts_the_reasks_is_raised_by_the_client(server, api, place, stream):
    errors = (genai.errors.APIError, ollama.ResponseError) if place == "gateway" else GuardError
    with client_of(api, place, server, [INVALID] * 3) as client, pytest.raises(errors) as raised:
        cycle(api, client, stream)

    told = 'call to "pay"' if place == "gateway" else "amount"
    assert told in str(raised.value) and len(server[1].requests) == 3


@each_api
@each_place
@each_way
def test_a_typed_answer_is_asked_for_again_and_repaired(server, api, place, stream):
    with client_of(api, place, server, ["No.", "```json\n{'amount': 5}\n```"]) as client:
        if api == "ollama":
            reply = client.chat("m", ASK, format=SCHEMA, stream=stream)
            texts = [line.message.content for line in (reply if stream else [reply])]
        else:
            config = {"response_mime_type": "application/json", "response_json_schema": SCHEMA}
            send = getattr(client.models, "generate_content" + "_stream" * stream)
            reply = send(model="m", contents="Pay.", config=config)
            texts = [chunk.text or "" for chunk in (reply if stream else [reply])]

    assert json.loads("".join(texts)) == {"amount": 5}


@each_api
@each_way
def test_the_tokens_of_a_reask_are_added(api, stream):
    with ScriptedModel([INVALID, GOOD]) as model:
        http = HTTP["gemini"].Client(transport=GuardTransport(reask=1))
        text = http.post(model.url + path_of(api, stream), json=request_of(api, stream)).text

    assert read_reply(api, stream, text).amounts == [5]
    assert ('"prompt_eval_count": 20' if api == "ollama" else '"promptTokenCount": 20') in text


def test_a_leaked_call_gets_the_signature_that_gemini_needs_back(server):
    with client_of("gemini", "transport", server, [*DAMAGED["leaked"], "Paid."]) as client:
        cycle("gemini", client, False)

    call = server[1].requests[-1]["contents"][1]["parts"][-1]
    assert call["thoughtSignature"] == "skip_thought_signature_validator"


def test_geminis_own_spelling_of_a_schema_is_checked(server):
    amount = types.Schema(type="INTEGER", nullable=True)
    schema = types.Schema(type="OBJECT", properties={"amount": amount})
    config = {"tools": [{"function_declarations": [{"name": "pay", "parameters": schema}]}]}
    script = [INVALID, Reply(calls=[("pay", {"amount": None})])]

    with client_of("gemini", "transport", server, script) as client:
        reply = client.models.generate_content(model="m", contents="Pay.", config=config)

    assert [call.args for call in reply.function_calls] == [{"amount": None}]


def test_the_schemas_that_ollamas_client_rewrites_still_take_valid_calls(server):
    def tag(label: int | str):
        """Tag."""

    parameters = {
        "$defs": {"Row": {"type": "object", "properties": {"n": {"type": "integer"}}}},
        "properties": {"rows": {"type": "array", "items": {"$ref": "#/$defs/Row"}}},
    }
    tools = [tag, {"function": {"name": "add", "parameters": parameters}}]
    good = [("tag", {"label": "a"}), ("add", {"rows": [{"n": 1}]})]
    script = [Reply(calls=[("add", {"rows": [{"n": "x"}]})]), Reply(calls=good)]

    with client_of("ollama", "transport", server, script) as client:
        calls = client.chat("m", ASK, tools=tools).message.tool_calls

    assert [(call.function.name, call.function.arguments) for call in calls] == good


def test_ollamas_async_client():
    async def ask(url):
        async with ollama.AsyncClient(url, transport=AsyncGuardTransport(reask=1)) as client:
            tools = request_of("ollama", True)["tools"]
            return [line async for line in await client.chat("m", ASK, tools=tools, stream=True)]

    with ScriptedModel([INVALID, GOOD]) as model:
        lines = asyncio.run(ask(model.url))

    stream = StreamAccumulator("ollama")
    events = [event for line in lines for event in stream.feed(line)] + stream.close()
    assert runnable(events) == [("pay", {"amount": 5})]


def test_ollama_streams_unless_it_is_told_not_to():
    request = request_of("ollama", True)
    del request["stream"]
    call = {"function": {"name": "pay", "arguments": {"amount": 13}}}
    lines = [{"message": {"tool_calls": [call]}}, {"done": True, "done_reason": "stop"}]

    with pytest.raises(GuardError, match="/amount"):
        through("/api/chat", request, stream_of("ollama", lines))


@each_api
def test_the_clients_read_what_keeps_a_held_stream_alive(api):
    def pause(event):
        time.sleep(4.5 if "amount" in str(event) else 0)

    with (
        ScriptedModel([GOOD], pause=pause) as model,
        gateway(model.url) as running,
        client_of(api, "gateway", ([], model, running.url), []) as client,
    ):
        request = request_of(api, True)
        if api == "ollama":
            lines = list(client.chat("m", ASK, tools=request["tools"], stream=True))
            calls = [line.message.tool_calls for line in lines[:-1]]
        else:
            config = {"tools": [{"function_declarations": [{"name": "pay", **JSON_SCHEMA}]}]}
            chunks = client.models.generate_content_stream(model="m", contents="Go", config=config)
            calls = [chunk.function_calls for chunk in chunks]

    assert calls[0] is None and len(calls[-1]) == 1
