"""What real hosts send and demand, through the transport and the middleware."""

import json

import anthropic
import httpx2
import pytest

from argguard import GuardError, Limits
from argguard.adapters.anthropic import GuardMiddleware
from argguard.adapters.http import GuardTransport
from argguard.testing import Reply, ScriptedModel
from tests.support.adapter_cases import WHOLE
from tests.support.sdks import (
    ASK,
    BAD,
    FENCED,
    GOOD,
    MEANT,
    USER,
    calls_in,
    client_for,
    each_api,
    each_way,
    final,
    through,
)
from tests.support.servers import Upstream, call_chunk, chunk, sse

USAGE = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}
EVENT_STREAM = [("content-type", "text/event-stream")]


def chat(body, **options):
    with Upstream(lambda handler: handler.whole(body, headers=EVENT_STREAM)) as upstream:
        return final(client_for(upstream.url, "openai", **options), "openai", True)


def test_a_usage_chunk_with_a_choice_does_not_erase_the_finish_reason():
    reply = chat(sse(call_chunk(WHOLE), chunk("tool_calls"), chunk(None, USAGE, content="")))
    assert (reply.choices[0].finish_reason, reply.usage.total_tokens) == ("tool_calls", 3)


def test_done_waits_for_the_calls_whatever_lines_precede_it():
    body = sse(call_chunk(WHOLE), chunk("tool_calls")) + b"id: 12345678901234567\nevent: end\n"
    assert calls_in(chat(body + sse("[DONE]"))) == [MEANT]


def test_a_stream_without_a_reason_is_whole_only_with_usage_and_done():
    assert calls_in(chat(sse(call_chunk(WHOLE), chunk(None, USAGE), "[DONE]"))) == [MEANT]
    for events in (
        [call_chunk(WHOLE), "[DONE]"],
        [call_chunk(WHOLE), chunk(None, USAGE)],
        [call_chunk(WHOLE.replace('"', "'")), chunk(None, USAGE), "[DONE]"],
    ):
        with pytest.raises(GuardError):
            chat(sse(*events))


def test_an_event_that_is_not_json_may_have_held_a_part_of_the_call():
    pieces = call_chunk(WHOLE[:-2]), '{"choices": [', call_chunk(WHOLE[-2:], None)
    with pytest.raises(GuardError, match="did not end normally"):
        chat(sse(*pieces, chunk("tool_calls"), "[DONE]"))


@each_api
def test_a_stream_is_judged_at_its_last_event_though_it_stays_open(api):
    def answer(handler):
        handler.start()
        handler.write(httpx2.post(model.url + handler.path, content=handler.body).content)
        handler.is_hung_up_on(30)

    with ScriptedModel([FENCED]) as model, Upstream(answer) as upstream:
        http = httpx2.Client(transport=GuardTransport(), timeout=5)
        path = {"openai": "chat/completions", "anthropic": "messages"}.get(api, api)
        body = {"stream": True, **ASK[api]}
        with http.stream("POST", f"{upstream.url}/{path}", json=body) as response:
            assert any("1250" in line for line in response.iter_lines())


@pytest.mark.parametrize(
    ("stream", "body"),
    [
        (True, sse(call_chunk("x" * 101))),
        (True, b"data: " + b"x" * 1601),
        (False, b" " * 1601),
    ],
    ids=["a call", "a line", "a whole reply"],
)
def test_what_is_held_has_a_limit(stream, body):
    request, limits = {"stream": stream, **ASK["openai"]}, Limits(max_bytes=100)
    with pytest.raises(GuardError) as refusal:
        through("/chat/completions", request, body, limits=limits)
    assert refusal.value.code == "limit"
    assert through("/chat/completions", request, body, limits=limits, observe=True).content == body


def test_an_empty_function_call_is_none_and_absent_arguments_are_an_empty_object():
    def reply(message, reason):
        body = json.dumps({"choices": [{"message": message, "finish_reason": reason}]}).encode()
        tools = [{"type": "function", "function": {"name": "now"}}]
        return through("/chat/completions", {"tools": tools}, body).json()["choices"][0]["message"]

    plain = {"content": "Hi.", "function_call": {"name": "", "arguments": ""}}
    assert reply(plain, "") == plain
    made = reply({"tool_calls": [{"id": "a", "function": {"name": "now"}}]}, "tool_calls")
    assert made["tool_calls"][0]["function"]["arguments"] == "{}"


@each_way
def test_only_thinking_that_was_made_for_the_callers_history_reaches_it(stream):
    script = [Reply("Go.", reasoning="Hm.", calls=reply.calls) for reply in (BAD, BAD, GOOD)]
    with ScriptedModel(script) as model:
        reply = final(client_for(model.url, "anthropic", reask=2), "anthropic", stream)

    assert [b.signature for b in reply.content if b.type == "thinking"] == ["signature-1"]
    assert (reply.content[0].type, calls_in(reply)) == ("thinking", [MEANT])
    assert "signature-2" in json.dumps(model.requests[2])


@pytest.mark.parametrize("is_compacted", [False, True])
def test_a_tool_that_a_message_defines_is_checked(is_compacted):
    definition = {"type": "tool_definition", "definition": ASK["anthropic"]["tools"][0]}
    block = {"type": "tool_addition", "tool": definition}
    block = {"type": "compaction", "tool_changes": [block]} if is_compacted else block
    messages = [*USER, {"role": "system", "content": [block]}]
    with ScriptedModel([FENCED, BAD]) as model:
        create = client_for(model.url, "anthropic").beta.messages.create
        assert calls_in(create(model="m", max_tokens=99, messages=messages)) == [MEANT]
        with pytest.raises(GuardError, match="/amount"):
            create(model="m", max_tokens=99, messages=messages)


def block_events(index, block, arguments=None, **stop):
    yield {"type": "content_block_start", "index": index, "content_block": block}
    if arguments:
        delta = {"type": "input_json_delta", "partial_json": arguments}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index, **stop}


def test_an_incomplete_call_is_dropped_before_a_fallback_and_refused_without_one():
    call = {"type": "tool_use", "id": "a", "name": "transfer", "input": {}}
    fallback = {"type": "fallback", "from": {"model": "m"}, "to": {"model": "n"}}
    usage = {"input_tokens": 1, "output_tokens": 1}
    start = {"type": "message_start", "message": {"content": [], "usage": usage}}
    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage}
    cut = [*block_events(0, call, '{"account": "CUT", "amount": 1}', incomplete=True)]
    again = [*block_events(0, fallback), *block_events(1, call | {"id": "b"}, WHOLE)]

    def seen(*events):
        body = sse(start, *events, end, {"type": "message_stop"})
        with Upstream(lambda handler: handler.whole(body, headers=EVENT_STREAM)) as upstream:
            messages = client_for(upstream.url, "anthropic").beta.messages
            with messages.stream(model="m", **ASK["anthropic"]) as stream:
                return str(list(stream)), stream.get_final_message()

    events, message = seen(*cut, *again)
    assert "CUT" not in events and calls_in(message) == [MEANT]
    with pytest.raises(GuardError, match="cut off"):
        seen(*cut)


def test_a_reask_names_the_container_that_waits_for_the_result():
    def answer(handler):
        reply = httpx2.post(model.url + handler.path, content=handler.body).json()
        handler.whole(reply | {"container": {"id": "container_1"}})

    with ScriptedModel([BAD, GOOD]) as model, Upstream(answer) as upstream:
        final(client_for(upstream.url, "anthropic", reask=1), "anthropic", False)
    assert [request.get("container") for request in model.requests] == [None, "container_1"]


def test_a_reask_declines_the_other_calls_of_its_turn_and_the_caller_sees_none():
    custom = {"type": "custom_tool_call", "id": "c", "call_id": "c", "name": "sh", "input": "rm"}
    bad = {"type": "function_call", "id": "f", "call_id": "f", "name": "transfer", "arguments": "{"}
    first = [
        {"type": f"response.output_item.{step}", "output_index": index, "item": item}
        for index, item in enumerate([custom, bad])
        for step in ("added", "done")
    ]

    def answer(handler):
        if len(upstream.seen) == 1:
            body = sse(*first, {"type": "response.completed", "response": {}})
        else:
            body = httpx2.post(model.url + handler.path, content=handler.body).content
        handler.whole(body, headers=EVENT_STREAM)

    with ScriptedModel([GOOD]) as model, Upstream(answer) as upstream:
        create = client_for(upstream.url, "responses", reask=1).responses.create
        events = str(list(create(model="m", stream=True, **ASK["responses"])))

    assert "1250" in events and "custom_tool_call" not in events
    assert model.requests[0]["input"][-1]["type"] == "custom_tool_call_output"


def test_a_reask_in_a_stored_conversation_sends_only_the_results():
    with ScriptedModel([BAD, GOOD]) as model:
        final(client_for(model.url, "responses", reask=1), "responses", False, conversation="c")
    assert [item["type"] for item in model.requests[1]["input"]] == ["function_call_output"]


@each_way
@pytest.mark.parametrize("guard", ["transport", "middleware"])
def test_claude_on_vertex(stream, guard):
    def answer(handler):
        reply = httpx2.post(f"{model.url}/messages", content=handler.body)
        handler.whole(reply.content, headers=[("content-type", reply.headers["content-type"])])

    settings = {"middleware": [GuardMiddleware(reask=1)]}
    if guard == "transport":
        settings = {"http_client": httpx2.Client(transport=GuardTransport(reask=1))}
    with ScriptedModel([BAD, FENCED]) as model, Upstream(answer) as upstream:
        client = anthropic.AnthropicVertex(
            region="r", project_id="p", access_token="-", base_url=upstream.url, **settings
        )
        assert calls_in(final(client, "anthropic", stream)) == [MEANT]
    assert all(seen.path.lower().endswith("rawpredict") for seen in upstream.seen)
