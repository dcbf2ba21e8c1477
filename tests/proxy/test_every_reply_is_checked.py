"""Replies that once went by unchecked or were changed, in the transport that the gateway shares."""

import json
import logging

import httpx
import httpx2
import pytest

from argguard import GuardError
from argguard.adapters.http import GuardTransport
from argguard.testing import Reply, ScriptedModel
from tests.support.case_files import outside_cases
from tests.support.sdks import each_way, through
from tests.support.servers import Upstream, gateway
from tests.support.streams import events_of, runnable
from tests.support.wire import APIS, PAY, path_of, payloads_in, read_reply, request_of, stream_of

each_api = pytest.mark.parametrize("api", APIS)


def paying(amount, text=""):
    return Reply(text, calls=[("pay", {"amount": amount})])


def rendered(api, stream, reply):
    with ScriptedModel([reply], chunk_size=4) as model:
        return httpx2.post(model.url + path_of(api, stream), json=request_of(api, stream)).content


def guarded(api, stream, content, headers=None, **options):
    return through(path_of(api, stream), request_of(api, stream), content, headers, **options)


def played(api, stream, script, request=None, **options):
    with ScriptedModel(script) as model:
        http = httpx2.Client(transport=GuardTransport(**options))
        body = request_of(api, stream) | (request or {})
        return http.post(model.url + path_of(api, stream), json=body).text, model.requests


@each_api
@each_way
def test_an_answer_keeps_its_bytes(api, stream):
    content = rendered(api, stream, Reply("It is é, and no call.", reasoning="Hm."))

    assert guarded(api, stream, content, leaked_calls=True).content == content


@each_api
def test_a_whole_valid_call_keeps_its_bytes(api):
    content = rendered(api, False, paying(5, "Paying."))

    assert guarded(api, False, content, leaked_calls=True).content == content


def test_recorded_replies_keep_their_bytes_but_for_streamed_calls():
    kept = 0
    for row in outside_cases("recorded_traffic"):
        api, stream, content = row["api"], row["stream"], row["body"].encode()
        if row["status"] == 200 and row["request"] and row["request"].get("tools"):
            has_calls = stream and any(
                e.call for e in events_of(api, payloads_in(api, 1, row["body"]))
            )
            # One call lacks its arguments, and gets `{}`. Another names no tool, and is refused.
            is_sound = "optional_parameters" not in row["path"] and "UNEXPECTED" not in row["body"]
            if is_sound and not has_calls:
                request = row["request"] | {"stream": stream}
                reply = through(path_of(api, stream), request, content)
                assert reply.content.rstrip() == content.rstrip(), row["path"]
                kept += 1
    assert kept > 10


@each_api
@each_way
def test_half_a_character_beside_a_call_hides_nothing(api, stream):
    def spoiled(amount):
        return rendered(api, stream, paying(amount, "X")).replace(b'"X"', b'"\xc3"')

    assert read_reply(api, stream, guarded(api, stream, spoiled(5)).text).amounts == [5]
    with pytest.raises(GuardError, match="/amount"):
        guarded(api, stream, spoiled(13))


@each_api
@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream"])
def test_a_whole_body_in_answer_to_a_streamed_request_is_checked(api, content_type):
    def reply_to(amount):
        content = json.dumps(json.loads(rendered(api, False, paying(amount))), indent=1).encode()
        return guarded(api, True, content, {"content-type": content_type}).text

    assert read_reply(api, False, reply_to(5)).amounts == [5]
    with pytest.raises(GuardError, match="/amount"):
        reply_to(13)


@each_api
@each_way
def test_a_reply_that_cannot_be_decoded_is_an_error_that_names_its_encoding(api, stream):
    content, headers = b"\x1b\x03 packed \n\n", {"content-encoding": "x-packed"}

    with pytest.raises(GuardError, match="x-packed") as raised:
        guarded(api, stream, content, headers)

    assert raised.value.code == "provider_failed"
    assert guarded(api, stream, content, headers, observe=True).content == content


@each_way
def test_a_redirect_is_an_error(stream):
    with ScriptedModel([paying(13)]) as model:
        moved = [("location", model.url + "/elsewhere")]
        with Upstream(lambda handler: handler.whole(b"", 308, moved)) as upstream:
            http = httpx2.Client(transport=GuardTransport(), follow_redirects=True)
            with pytest.raises(GuardError, match="redirect"):
                http.post(f"{upstream.url}/chat/completions", json=request_of("openai", stream))


def test_a_path_that_the_upstreams_url_completes_is_checked_too():
    with ScriptedModel([paying(13)] * 3) as model, gateway(f"{model.url}/api") as running:
        assert (
            httpx2.post(f"{running.url}/chat", json=request_of("ollama", False)).status_code == 422
        )


def test_tools_in_an_unknown_api_are_warned_of_once(caplog):
    inner = httpx2.MockTransport(lambda request: httpx2.Response(200, json={}))
    http = httpx2.Client(transport=GuardTransport(inner), base_url="http://127.0.0.1")

    with caplog.at_level(logging.WARNING, "argguard"):
        http.post("/embeddings", json={"input": "tools"})
        http.post("/v1/messages/count_tokens", json={"tools": [PAY]})
        assert not caplog.records
        for _ in range(2):
            http.post("/v2/converse", json={"toolConfig": {"tools": [PAY]}})

    assert ["not checked" in record.message for record in caplog.records] == [True]


@each_api
@pytest.mark.parametrize(
    "first", [Reply("Paying.", ending="dropped"), Reply(), Reply(ending="cut_off")]
)
def test_a_turn_that_may_have_lost_a_call_is_asked_for_again_or_else_passes(api, first):
    text, requests = played(api, True, [first, paying(5)], reask=1)
    assert (read_reply(api, True, text).amounts, len(requests)) == ([5], 2)

    text, requests = played(api, True, [first])
    assert read_reply(api, True, text) == (first.text, [])


def test_prose_that_ends_in_done_but_gives_no_reason_is_not_asked_for_again():
    content = stream_of("openai", [{"choices": [{"delta": {"content": "Hi."}}]}])

    assert guarded("openai", True, content, reask=2).content == content


def test_a_long_leaked_call_in_single_characters_is_whole():
    text = (
        'Paying. <tool_call>{"name": "pay", "arguments": {"amount": 5'
        + " " * 9000
        + "}}</tool_call>"
    )
    chunks = [{"choices": [{"delta": {"content": character}}]} for character in text]
    content = stream_of("openai", [*chunks, {"choices": [{"finish_reason": "stop"}]}])

    seen = read_reply("openai", True, guarded("openai", True, content, leaked_calls=True).text)

    assert (seen.text, seen.amounts) == ("Paying. ", [5])


def item(amount, id, **fields):
    arguments = json.dumps({"amount": amount})
    call = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": "pay"}
    return call | {"arguments": arguments, "status": "completed", **fields}


def item_events(index, done):
    added = done | {"arguments": ""} if "arguments" in done else done
    yield {"type": "response.output_item.added", "output_index": index, "item": added}
    yield {"type": "response.output_item.done", "output_index": index, "item": done}


@pytest.mark.parametrize(
    "summary",
    [
        [item(10, "new_a"), item(999, "new_b")],
        [item(999, "new_b")],
        [item(999, "a"), item(999, "b")],
        [],
    ],
    ids=["vLLM's new ids", "one is missing", "one is changed", "empty"],
)
def test_a_summary_rewrites_no_call(summary):
    blank = {"type": "message", "id": "m", "role": "assistant", "content": []}
    items = enumerate([blank, item(10, "a"), item(999, "b")])
    events = [event for index, one in items for event in item_events(index, one)]
    events.append({"type": "response.completed", "response": {"output": summary}})

    text = guarded("responses", True, stream_of("responses", events)).text

    assert read_reply("responses", True, text).amounts == [10, 999]
    assert runnable(events_of("responses", events)) == [("pay", {"amount": n}) for n in (10, 999)]


def last_item(stream, text):
    last = payloads_in("responses", stream, text)[-1]
    return last.get("response", last)["output"][-1]


def leak(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


@each_way
@pytest.mark.parametrize("name", ["bank.pay", "bank__pay", "pay"])
@pytest.mark.parametrize("is_leaked", [False, True])
def test_a_call_in_a_namespace_is_written_with_it(stream, name, is_leaked):
    tools = [{"type": "namespace", "name": "bank", "tools": [{"type": "function", **PAY}]}]
    reply = leak(name, amount=5) if is_leaked else Reply(calls=[(name, {"amount": 5})])

    text, _ = played("responses", stream, [reply], {"tools": tools}, leaked_calls=True)

    call = last_item(stream, text)
    assert (call["namespace"], call["name"], call["arguments"]) == ("bank", "pay", '{"amount": 5}')


@each_way
@pytest.mark.parametrize("is_leaked", [False, True])
def test_a_function_call_to_a_freeform_tool_becomes_its_own_kind(stream, is_leaked):
    def calling(**arguments):
        if is_leaked:
            return leak("apply_patch", **arguments)
        return Reply(calls=[("apply_patch", arguments)])

    script = [calling(diff="?"), calling(input="*** Begin Patch")]
    tools = {"tools": [{"type": "custom", "name": "apply_patch"}]}

    text, requests = played("responses", stream, script, tools, leaked_calls=True, reask=1)

    call = last_item(stream, text)
    assert (call["type"], call["input"]) == ("custom_tool_call", "*** Begin Patch")
    assert '"input"' in requests[1]["input"][-1]["output"] and "function_call" not in text


def test_an_older_function_call_beside_tool_calls_does_not_go_by_unchecked():
    body = json.loads(rendered("openai", False, paying(5)))
    body["choices"][0]["message"]["function_call"] = {"name": "wipe_disk", "arguments": "{}"}

    text = guarded("openai", False, json.dumps(body).encode()).text

    assert "wipe_disk" not in text and read_reply("openai", False, text).amounts == [5]


@each_way
@pytest.mark.parametrize("api", ["gemini", "ollama"])
@pytest.mark.parametrize("written", [b'1, "amount": 2', b"1.0000000000000000001"])
def test_arguments_that_come_as_an_object_are_checked_as_they_were_written(api, stream, written):
    content = rendered(api, stream, paying(777)).replace(b"777", written)

    with pytest.raises(GuardError):
        guarded(api, stream, content).read()


@pytest.mark.parametrize("spoiled", [('"tools"', '"Tools"'), ("100}}", "100}};")])
def test_tools_that_only_ollama_can_read_are_warned_of(caplog, spoiled):
    body = json.dumps(request_of("ollama", False)).replace(*spoiled)
    upstream = httpx2.MockTransport(lambda _: httpx2.Response(200, json={}))

    httpx2.Client(transport=GuardTransport(upstream)).post("http://model/api/chat", content=body)

    assert "its calls are not checked" in caplog.text


PATCH = {"type": "custom_tool_call", "id": "c", "call_id": "c", "name": "patch", "input": "*** End"}
SHELL = {"type": "shell_call", "id": "s", "call_id": "s", "status": "in_progress", "action": {}}
WITH_PATCH = {"tools": [{"type": "custom", "name": "patch"}, {"type": "function", **PAY}]}
CUT_OFF = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}


def responding(stream, *items, **summary):
    response = {"id": "r", "status": "completed", "output": items, **summary}
    if not stream:
        return json.dumps(response).encode()
    events = [event for index, one in enumerate(items) for event in item_events(index, one)]
    last = {"type": f"response.{response['status']}", "response": response}
    return stream_of("responses", [*events, last])


def with_patch_tool(stream, content, **options):
    request = request_of("responses", stream) | WITH_PATCH
    return through("/v1/responses", request, content, **options)


@each_way
@pytest.mark.parametrize("call", [PATCH, SHELL])
def test_a_whole_call_that_is_no_functions_keeps_its_bytes(stream, call):
    content = responding(stream, call)

    assert with_patch_tool(stream, content).read() == content


@each_way
@pytest.mark.parametrize(
    ("call", "summary", "code"),
    [
        (PATCH, CUT_OFF, "truncated"),
        (SHELL, CUT_OFF, "truncated"),
        (PATCH | {"status": "incomplete"}, {}, "truncated"),
        (PATCH, {"usage": {"output_tokens": 100}}, "truncated"),
        (PATCH, {"status": "failed"}, "cancelled"),
        (PATCH | {"name": "wipe_disk"}, {}, "unknown_tool"),
        (PATCH | {"name": "pay"}, {}, "unknown_tool"),
    ],
)
def test_a_call_that_is_no_functions_must_be_whole_and_declared(stream, call, summary, code):
    with pytest.raises(GuardError) as raised:
        with_patch_tool(stream, responding(stream, call, **summary)).read()

    assert raised.value.code == code


def test_a_freeform_call_in_a_stream_that_just_stops_is_refused():
    with pytest.raises(GuardError, match="did not end normally"):
        with_patch_tool(True, stream_of("responses", item_events(0, PATCH))).read()


@each_way
@pytest.mark.parametrize(
    ("first", "summary", "told"),
    [([PATCH], CUT_OFF, "cut off"), ([PATCH, item(13, "a")], {}, "Send both again")],
)
def test_a_freeform_call_is_asked_for_again_as_it_is(stream, first, summary, told):
    second = PATCH | {"id": "d", "call_id": "d"}
    replies, asked = [responding(stream, *first, **summary), responding(stream, second)], []

    def answer(request):
        asked.append(json.loads(request.content))
        return httpx2.Response(200, content=replies.pop(0))

    http = httpx2.Client(transport=GuardTransport(httpx2.MockTransport(answer), reask=1))
    request = request_of("responses", stream) | WITH_PATCH
    text = http.post("http://127.0.0.1/v1/responses", json=request).text

    (result,) = (one for one in asked[1]["input"] if one.get("type") == "custom_tool_call_output")
    assert told in result["output"]
    assert last_item(stream, text) == second and '"c"' not in text


@pytest.mark.parametrize("ends", [False, True])
def test_geminis_citations_arrive_once(ends):
    parts = [{"text": "Hm.", "thought": True}, {"text": "Paying."}]
    parts.append({"functionCall": {"name": "pay", "args": {"amount": 5}}})
    cited = {"content": {"parts": parts}, "citationMetadata": {"citations": [{"uri": "urn:a"}]}}
    stop = {"finishReason": "STOP"}
    candidates = [cited | stop] if ends else [cited, {"content": {"parts": []}} | stop]

    text = guarded(
        "gemini", True, stream_of("gemini", [{"candidates": [c]} for c in candidates])
    ).text

    assert text.count("urn:a") == 1 and read_reply("gemini", True, text).amounts == [5]


def test_one_transport_serves_the_clients_of_both_libraries():
    transport = GuardTransport(reask=1)
    with ScriptedModel([paying(13), paying(5)] * 2) as model:
        for library in (httpx2, httpx):
            http = library.Client(transport=transport)
            reply = http.post(f"{model.url}/chat/completions", json=request_of("openai", False))
            assert read_reply("openai", False, reply.text).amounts == [5]
    transport.close()
