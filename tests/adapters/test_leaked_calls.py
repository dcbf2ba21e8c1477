"""The transports and the middleware with a server that leaks its calls, or rejects them."""

import json
import logging

import anthropic
import httpx2
import openai
import pytest

from argguard import GuardError
from argguard.adapters.anthropic import GuardMiddleware
from argguard.adapters.http import AsyncGuardTransport
from argguard.testing import Reply, ScriptedModel
from tests.support.adapter_cases import WHOLE, error_in, results
from tests.support.sdks import (
    ASK,
    BAD,
    GOOD,
    MEANT,
    calls_in,
    client_for,
    each_api,
    each_way,
    endpoint,
    final,
    leaked,
    refusal_unwrapped,
    text_in,
    through,
)
from tests.support.servers import Upstream, chunk, sse


def says_there_are_calls(reply):
    if hasattr(reply, "choices"):
        return reply.choices[0].finish_reason == "tool_calls"
    return (
        reply.status == "completed" if hasattr(reply, "output") else reply.stop_reason == "tool_use"
    )


# The text, how many calls it holds, and what stays of it.
TEXTS = [
    (leaked(), 1, ""),
    (f"If a <b, é 🌊 I pay.\n{leaked()}\n{leaked()}", 2, "If a <b, é 🌊 I pay.\n"),
    (f'\n```json\n{{"name": "transfer", "arguments": {WHOLE}}}\n```', 1, ""),
    (f"<think>Hm.</think>[TOOL_CALLS]transfer[ARGS]{WHOLE}", 1, "<think>Hm.</think>"),
    ("Write `<tool_call>`, or <tool_call> to call it <to", 0, None),
    (f"Like this:\n```\n{leaked()}\n```\nBut not now.", 0, None),
]


@each_api
@pytest.mark.parametrize("size", [None, 1, 7, 1000])
def test_any_split_gives_the_same_calls_and_prose(api, size):
    script = [Reply(text, reasoning="Hm.") for text, _, _ in TEXTS]
    with ScriptedModel(script, chunk_size=size or 1) as model:
        client = client_for(model.url, api, leaked_calls=True)
        for text, count, prose in TEXTS:
            reply = final(client, api, size is not None)
            assert calls_in(reply) == [MEANT] * count
            assert text_in(reply) == (text if prose is None else prose)
            assert not count or says_there_are_calls(reply)


def test_the_events_of_a_responses_stream_agree_with_each_other():
    with ScriptedModel([f"Paying. {leaked()}", leaked()], chunk_size=3) as model:
        client = client_for(model.url, "responses", leaked_calls=True)
        for prose in ("Paying. ", ""):
            events = list(client.responses.create(model="m", stream=True, **ASK["responses"]))
            done = [e for e in events if e.type == "response.output_item.done"]
            assert [e.sequence_number for e in events] == list(range(len(events)))
            assert [e.output_index for e in done] == list(range(1 + bool(prose)))
            assert [e.item for e in done] == events[-1].response.output
            assert "".join(e.delta for e in events if "output_text.delta" in e.type) == prose
            assert "<tool_call>" not in str(events)


@each_api
@each_way
def test_a_refused_leak_and_a_call_in_reasoning_are_asked_for_again(api, stream):
    script = [leaked('{"amount": true}'), leaked(name="trans fer"), Reply(reasoning=leaked())]
    with ScriptedModel([*script, leaked()]) as model:
        reply = final(
            client_for(model.url, api, leaked_calls=True, reask=3, feedback="json"), api, stream
        )

    assert (calls_in(reply), text_in(reply)) == ([MEANT], "")
    codes = [error_in(result)["code"] for result in results(model.requests[3]).values()]
    assert codes == ["invalid", "unknown_tool", "ambiguous"]


@each_api
@each_way
def test_a_leak_that_was_cut_off_raises(api, stream):
    script = [Reply(leaked(), ending="cut_off"), leaked()[:60]]
    with ScriptedModel(script) as model:
        for _ in script:
            with pytest.raises(GuardError) as refusal:
                final(client_for(model.url, api, leaked_calls=True), api, stream)
            assert refusal.value.code == "truncated"


@each_api
@each_way
def test_the_text_stays_where_no_call_is_wanted(api, stream):
    none = {"type": "none"} if api == "anthropic" else "none"
    with ScriptedModel([leaked(), leaked()]) as model:
        replies = [
            final(client_for(model.url, api, leaked_calls=True), api, stream, tool_choice=none),
            final(client_for(model.url, api), api, stream),
        ]

    assert [(calls_in(reply), text_in(reply)) for reply in replies] == [([], leaked())] * 2


OTHER_CALL = leaked('{"account": "B", "amount": 2}')


@each_api
@each_way
@pytest.mark.parametrize(
    ("text", "prose"),
    [
        (f"Paying. {leaked()}", "Paying. "),
        ("Paying. <tool_call>\n", "Paying. "),
        ("</tool_call>", ""),
        (OTHER_CALL, OTHER_CALL),
    ],
    ids=["an echo", "an opener", "a closer", "another call"],
)
def test_what_a_parser_left_of_a_native_call_leaves_the_text(api, stream, text, prose):
    with ScriptedModel([Reply(text, calls=GOOD.calls)], chunk_size=3) as model:
        reply = final(client_for(model.url, api, leaked_calls=True), api, stream)

    assert (calls_in(reply), text_in(reply)) == ([MEANT], prose)


@each_api
def test_a_refused_turn_shows_none_of_its_markup(api):
    script = [Reply("Paying. <tool_call>", calls=BAD.calls), f"<tool_call>{leaked('{}')}", GOOD]
    with ScriptedModel(script, chunk_size=3) as model:
        reply = final(client_for(model.url, api, leaked_calls=True, reask=2), api, True)

    assert (calls_in(reply), text_in(reply)) == ([MEANT], "Paying. ")


@each_way
def test_a_call_in_passing_stays_text_and_is_logged(stream, caplog):
    text = f"The page said {leaked()} and I ignored it."
    with ScriptedModel([text]) as model, caplog.at_level(logging.INFO, "argguard"):
        reply = final(client_for(model.url, "openai", leaked_calls=True), "openai", stream)

    assert (text_in(reply), calls_in(reply)) == (text, [])
    assert 'left a call to "transfer" in the text' in caplog.text and "ACC" not in caplog.text


def test_a_leaked_call_is_reported_as_a_repair():
    seen = []
    with ScriptedModel([leaked(WHOLE.replace('"', "'"))]) as model:
        final(
            client_for(model.url, "openai", leaked_calls=True, report=seen.append), "openai", True
        )
    assert [repair.kind for repair in seen[0].repairs][:2] == ["leaked_call", "single_quotes"]


@pytest.mark.anyio
@each_api
@each_way
async def test_async_clients(api, stream):
    rejected = Reply("Failed to parse input at pos 0: <tool_call>{", status=500)
    with ScriptedModel([rejected, leaked("{}"), rejected, leaked()]) as model:
        options = {"reask": 3, "leaked_calls": True}
        if api == "anthropic":
            settings, kind = {"middleware": [GuardMiddleware(**options)]}, anthropic.AsyncAnthropic
        else:
            http = openai.DefaultAsyncHttpxClient(transport=AsyncGuardTransport(**options))
            settings, kind = {"http_client": http}, openai.AsyncOpenAI
        async with kind(api_key="-", base_url=model.url, max_retries=0, **settings) as client:
            reply = await endpoint(client, api).create(model="m", stream=stream, **ASK[api])
            seen = str([event async for event in reply] if stream else reply)

    assert "1250" in seen and "<tool_call>" not in seen


@each_api
@each_way
def test_an_http_error_about_a_malformed_call_is_asked_for_again(api, stream):
    rejected = Reply("Failed to parse input at pos 0: <tool_call>{oops", status=400)
    with ScriptedModel([rejected, GOOD, rejected, Reply("Unknown model.", status=400)]) as model:
        assert calls_in(final(client_for(model.url, api, reask=1), api, stream)) == [MEANT]
        for reask, message in enumerate(["Failed to parse", "Unknown model"]):
            with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match=message):
                final(client_for(model.url, api, reask=reask), api, stream)

    said, told = model.requests[1].get("messages", model.requests[1].get("input"))[1:]
    assert said["content"] == "<tool_call>{oops" and "malformed" in told["content"]
    assert len(model.requests) == 4


@each_api
def test_a_stream_that_ends_in_a_rejection_is_continued(api):
    error = {"code": "tool_use_failed", "message": "No.", "failed_generation": "transfer("}

    def answer(handler):
        stream = httpx2.post(model.url + handler.path, content=handler.body).content
        if len(upstream.seen) == 1:  # Break off right after the text.
            stream = stream[: stream.index(b"\n\n", stream.index(b"Paying.")) + 2]
            stream += sse({"type": "error", "error": error})
        handler.whole(stream, headers=[("content-type", "text/event-stream")])

    with ScriptedModel(["Paying.", GOOD]) as model, Upstream(answer) as upstream:
        reply = final(client_for(upstream.url, api, reask=1), api, True)

    assert (text_in(reply), calls_in(reply)) == ("Paying.", [MEANT])
    assert "transfer(" in json.dumps(model.requests[1])


def test_a_character_that_a_stream_splits_in_two_is_whole_in_the_call():
    first, second = leaked('{"account": "\ud83c|\udf0a", "amount": 1}').split("|")
    body = sse(chunk(content=first), chunk(content=second), chunk("stop"))
    request = {"stream": True, **ASK["openai"]}
    events = through("/chat/completions", request, body, leaked_calls=True).text.split("data: ")
    call = json.loads(events[-2])["choices"][0]["delta"]["tool_calls"][0]
    assert json.loads(call["function"]["arguments"])["account"] == "🌊"


def chat_reply(stream, *contents, **beside):
    """The text and calls that the SDK reads when these contents come as deltas or one message."""
    if stream:
        last = chunk("stop")
        last["choices"][0] |= beside
        body = sse(*(chunk(content=content) for content in contents), last, "[DONE]")
    else:
        choice = {"message": {"content": contents[0]}, "finish_reason": "stop"}
        body = {"choices": [choice | beside]}
    with Upstream(lambda handler: handler.whole(body)) as upstream, refusal_unwrapped():
        client = client_for(upstream.url, "openai", leaked_calls=True)
        reply = client.chat.completions.create(model="m", stream=stream, **ASK["openai"])
        said = [e.choices[0].delta for e in reply] if stream else [reply.choices[0].message]
    parts = [p for s in said for p in (s.content if type(s.content) is list else [text(s.content)])]
    calls = [json.loads(call.function.arguments) for s in said for call in s.tool_calls or ()]
    return "".join(part["text"] or "" for part in parts if part["type"] == "text"), calls


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(("whole", "count", "prose"), TEXTS)
@pytest.mark.parametrize("at", [3, 16, -20])
def test_text_in_a_list_of_parts_counts_as_any_other(whole, count, prose, at):
    head, tail = whole[:at], whole[at:]
    expected = (whole if prose is None else prose, [MEANT] * count)
    assert chat_reply(True, [text(head)], tail) == expected
    assert chat_reply(True, head, [text(tail[:2]), text(tail[2:])]) == expected


@each_way
def test_a_call_in_a_part_that_is_reasoning_is_not_made(stream):
    draft = {"type": "reasoning", "text": leaked()}
    assert chat_reply(stream, [draft, text("No.")]) == ("No.", [])
    for thought in (draft, {"type": "thinking", "thinking": [text(leaked())]}):
        with pytest.raises(GuardError) as refusal:
            chat_reply(stream, [thought])
        assert refusal.value.code == "ambiguous"


def test_a_choice_with_both_a_delta_and_a_message_makes_its_call_once():
    assert chat_reply(True, leaked(), message={"content": leaked()}) == ("", [MEANT])
    assert chat_reply(False, leaked(), delta={"content": ""}) == ("", [MEANT])


@each_way
def test_a_blank_block_between_words_is_kept(stream):
    blocks = [text(words) for words in ("I", " ", "pay.", leaked())]
    body = {"content": blocks, "stop_reason": "end_turn", "usage": {"output_tokens": 1}}
    if stream:
        events = [{"type": "message_start", "message": body | {"content": [], "stop_reason": None}}]
        for index, block in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events.append({"type": "content_block_stop", "index": index})
        ending = {"delta": {"stop_reason": "end_turn"}, "usage": body["usage"]}
        body = sse(*events, {"type": "message_delta", **ending}, {"type": "message_stop"})
    with Upstream(lambda handler: handler.whole(body)) as upstream:
        reply = final(client_for(upstream.url, "anthropic", leaked_calls=True), "anthropic", stream)

    assert (text_in(reply), calls_in(reply)) == ("I pay.", [MEANT])


def tool_for(api, name, schema):
    if api == "anthropic":
        return {"name": name, "input_schema": schema}
    function = {"name": name, "parameters": schema}
    return {"type": "function", **({"function": function} if api == "openai" else function)}


@each_api
@each_way
def test_a_leaked_decimal_is_not_rounded(api, stream):
    amount = {"anyOf": [{"type": "number"}, {"type": "string"}]}
    tools = [tool_for(api, "transfer", {"type": "object", "properties": {"amount": amount}})]
    digits = "-1.000000000000000001"
    script = [leaked(f'{{"amount": {digits}}}'), leaked(f'{{"amount": "{digits}"}}')]
    with ScriptedModel(script) as model:
        client = client_for(model.url, api, leaked_calls=True, reask=1)
        assert calls_in(final(client, api, stream, tools=tools)) == [{"amount": digits}]


LOOK = {"type": "function", "name": "look"}
CHAT_LOOK = {"type": "function", "function": {"name": "look"}}


@pytest.mark.parametrize(
    ("api", "choice"),
    [
        ("openai", CHAT_LOOK),
        ("openai", {"type": "allowed_tools", "allowed_tools": {"tools": [CHAT_LOOK]}}),
        ("responses", LOOK),
        ("responses", {"type": "allowed_tools", "mode": "auto", "tools": [LOOK]}),
        ("anthropic", {"type": "tool", "name": "look"}),
    ],
)
@each_way
def test_a_leaked_call_cannot_get_round_tool_choice(api, choice, stream):
    tools = [*ASK[api]["tools"], tool_for(api, "look", {"type": "object"})]
    with ScriptedModel([leaked(), leaked("{}", "look")]) as model:
        client = client_for(model.url, api, leaked_calls=True, reask=1, feedback="json")
        assert calls_in(final(client, api, stream, tools=tools, tool_choice=choice)) == [{}]

    assert [error_in(r)["code"] for r in results(model.requests[1]).values()] == ["unknown_tool"]


def test_text_that_stands_in_the_start_of_a_message_is_read_too():
    body = sse(
        {"type": "message_start", "message": {"content": [text("Like this:\n```\n")]}},
        {"type": "content_block_start", "index": 1, "content_block": text(leaked() + "\n```\nOK?")},
        {"type": "content_block_stop", "index": 1},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        {"type": "message_stop"},
    )
    request = {"stream": True, **ASK["anthropic"]}
    assert through("/messages", request, body, leaked_calls=True).content == body
