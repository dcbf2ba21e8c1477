"""The transports and the Anthropic middleware, under the real SDKs."""

import gzip
import json
import threading

import anthropic
import httpx
import openai
import pytest

from argguard import GuardError
from argguard._providers.frames import ServerSentEvents
from argguard.adapters.anthropic import GuardMiddleware
from argguard.adapters.http import AsyncGuardTransport, GuardTransport
from argguard.testing import Reply, ScriptedModel
from tests.support.adapter_cases import ELEVEN, PREFIXES, WHOLE, error_in, results, stored_arguments
from tests.support.http_libraries import HTTP
from tests.support.sdks import (
    ASK,
    BAD,
    FENCED,
    GOOD,
    MEANT,
    SCHEMA,
    USER,
    calls_in,
    client_for,
    completion,
    each_api,
    each_way,
    endpoint,
    final,
    through,
    tokens_in,
)


@each_api
@each_way
def test_each_input_is_repaired_or_raises(api, stream):
    cases = {**ELEVEN, **PREFIXES}
    if api == "anthropic" and not stream:
        del cases["duplicate key"]  # The scripted model decodes it. See the test below.
    with ScriptedModel([case.reply for case in cases.values()], chunk_size=32) as model:
        client = client_for(model.url, api)
        for name, case in cases.items():
            if case.code is None:
                assert calls_in(final(client, api, stream)) == [MEANT], name
                continue
            with pytest.raises(GuardError) as refusal:
                final(client, api, stream)
            assert case.code in ("any", refusal.value.code), name

    assert len(model.requests) == len(cases)  # No SDK took the error for one to retry.


@each_api
@each_way
def test_a_reask_is_answered_and_counted(api, stream):
    first = Reply("Paying. ", reasoning="Hm.", calls=[*GOOD.calls, *BAD.calls])
    second = Reply("Again.", calls=[*FENCED.calls, *GOOD.calls])
    with ScriptedModel([first, ELEVEN["cut after a digit"].reply, second]) as model:
        reply = final(client_for(model.url, api, reask=2, feedback="json"), api, stream)

    assert (calls_in(reply), tokens_in(reply)) == ([MEANT, MEANT], 45)
    codes = [error_in(result)["code"] for result in results(model.requests[2]).values()]
    assert codes == ["skipped", "invalid", "truncated"]
    assert len(stored_arguments(model.requests[2])) == 3
    assert "Again." in reply.model_dump_json(warnings=False)


@each_api
@each_way
def test_a_reask_may_end_in_words(api, stream):
    with ScriptedModel([BAD, "How much?"]) as model:
        reply = final(client_for(model.url, api, reask=1), api, stream)

    assert (calls_in(reply), tokens_in(reply)) == ([], 30)
    assert "How much?" in reply.model_dump_json(warnings=False)


@each_api
@each_way
def test_reasking_is_bounded(api, stream):
    with ScriptedModel(lambda _: BAD) as model, pytest.raises(GuardError, match="/amount"):
        final(client_for(model.url, api, reask=2), api, stream)

    assert len(model.requests) == 3


@each_api
@pytest.mark.parametrize("ending", ["dropped", "refused", "failed"])
def test_a_turn_that_does_not_end_well_shows_no_call(api, ending):
    seen = []
    with ScriptedModel([Reply(calls=GOOD.calls, ending=ending)]) as model:
        create = endpoint(client_for(model.url, api, reask=1), api).create
        with pytest.raises((GuardError, openai.APIError, anthropic.APIError)):
            seen.extend(create(model="m", stream=True, **ASK[api]))

    assert "ACC" not in str(seen)


@each_api
def test_text_arrives_while_the_server_is_still_writing(api):
    arrived, waits = threading.Event(), []

    def pause(event):
        if "transfer" in json.dumps(event):
            waits.append(arrived.wait(10))

    with ScriptedModel([Reply("Paying.", calls=FENCED.calls)], pause=pause) as model:
        create = endpoint(client_for(model.url, api), api).create
        for event in create(model="m", stream=True, **ASK[api]):
            assert "```" not in str(event)
            if "Paying." in str(event):
                arrived.set()

    assert waits and all(waits)


@pytest.mark.anyio
@each_api
@each_way
async def test_async_clients(api, stream):
    with ScriptedModel([BAD, FENCED]) as model:
        if api == "anthropic":
            settings, kind = {"middleware": [GuardMiddleware(reask=1)]}, anthropic.AsyncAnthropic
        else:
            http = openai.DefaultAsyncHttpxClient(transport=AsyncGuardTransport(reask=1))
            settings, kind = {"http_client": http}, openai.AsyncOpenAI
        async with kind(api_key="-", base_url=model.url, **settings) as client:
            reply = await endpoint(client, api).create(model="m", stream=stream, **ASK[api])
            seen = str([event async for event in reply] if stream else reply)

    assert "1250" in seen and "```" not in seen


@each_way
def test_an_httpx_client_and_the_transport_under_anthropic(stream):
    with ScriptedModel([FENCED, FENCED]) as model:
        http = httpx.Client(transport=GuardTransport(httpx.HTTPTransport()))
        old = openai.OpenAI(api_key="-", base_url=model.url, http_client=http)
        http = HTTP["anthropic"].Client(transport=GuardTransport())
        other = anthropic.Anthropic(api_key="-", base_url=model.url, http_client=http)

        assert calls_in(final(old, "openai", stream)) == [MEANT]
        assert calls_in(final(other, "anthropic", stream)) == [MEANT]


def test_other_traffic_and_clean_replies_keep_their_bytes():
    bad, clean = completion("{"), completion(WHOLE)

    assert through("/embeddings", ASK["openai"], bad).content == bad
    assert through("/chat/completions", {"messages": USER}, bad).content == bad
    assert through("/chat/completions", ASK["openai"], bad, observe=True).content == bad
    assert through("/chat/completions", ASK["openai"], clean).content == clean


def test_a_compressed_reply_with_several_choices():
    body = gzip.compress(completion(WHOLE, ELEVEN["fenced"].text))
    headers = {"content-encoding": "gzip", "content-length": str(len(body)), "x-request-id": "7"}
    response = through("/chat/completions", ASK["openai"], body, headers)

    calls = [choice["message"]["tool_calls"][0] for choice in response.json()["choices"]]
    assert [json.loads(call["function"]["arguments"]) for call in calls] == [MEANT, MEANT]
    assert response.headers["x-request-id"] == "7"
    with pytest.raises(GuardError):
        through("/chat/completions", ASK["openai"], completion(WHOLE, WHOLE[:33]))


def test_a_repeated_key_in_an_anthropic_object():
    block = '{"type":"tool_use","id":"a","name":"transfer","input":%s}'
    body = '{"stop_reason":"tool_use","content":[%s]}' % (block % ELEVEN["duplicate key"].text)

    with pytest.raises(GuardError) as refusal:
        through("/v1/messages", ASK["anthropic"], body.encode())
    assert refusal.value.code == "ambiguous"


def test_strict_mode_does_not_make_a_default_required():
    schema = SCHEMA | {"required": [*SCHEMA["properties"]]}
    function = {"name": "transfer", "parameters": schema, "strict": True}
    request = {"messages": USER, "tools": [{"type": "function", "function": function}]}
    body = completion('{"account": "A", "amount": 1}')

    assert through("/chat/completions", request, body).content == body


def test_a_tool_in_a_namespace():
    group = {"type": "namespace", "name": "bank", "tools": ASK["responses"]["tools"]}
    call = {"type": "function_call", "call_id": "a", "name": "transfer", "namespace": "bank"}
    body = {"status": "completed", "output": [call | {"arguments": ELEVEN["fenced"].text}]}
    response = through("/responses", {"tools": [group]}, json.dumps(body).encode())

    assert response.json()["output"] == [call | {"arguments": WHOLE}]


@each_way
def test_a_signature_stays_with_its_repaired_call(stream):
    with ScriptedModel([Reply(reasoning="Hm.", calls=FENCED.calls)]) as model:
        reply = final(client_for(model.url, "openai"), "openai", stream)

    assert "signature-1" in str(reply.choices[0].message.tool_calls[0].extra_content)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_events_are_found_whatever_the_line_ends_and_chunks(end, size):
    data = '\ufeffevent: a\ndata: {"b":\ndata: "é"}\n\n: ping\n\ndata: [DONE]'.encode()
    data, splitter = data.replace(b"\n", end), ServerSentEvents()
    frames = [f for at in range(0, len(data), size) for f in splitter.feed(data[at : at + size])]

    assert [f.payload for f in frames + splitter.close()] == [{"type": "a", "b": "é"}, None, None]
