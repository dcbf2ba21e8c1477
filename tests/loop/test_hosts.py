"""What particular hosts send, and what they need back."""

import json
import threading
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import openai
import pytest

import argguard
from argguard import Budget, Usage
from argguard.adapters.anthropic import GuardMiddleware
from argguard.adapters.http import GuardTransport
from argguard.testing import Reply, ScriptedModel
from tests.support.http_libraries import HTTP
from tests.support.loop import APIS, Way, bank, calling, codes, look, pay
from tests.support.streams import chunk, events_of, kinds, part, runnable

every_api = pytest.mark.parametrize("api", APIS)
PAY = part('{"amount": 5}', id="c", name="transfer")
DONE = [chunk("stop", content="Done.")]
PICTURE = "iVBORw0K" * 300_000


def play(api, *replies, prompt="Go.", box=None, **options):
    """Replies as they stand: a list is a stream. Returns the result and the requests."""
    requests = []

    def client(**request):
        requests.append(deepcopy(request))
        return replies[len(requests) - 1]

    stream = isinstance(replies[0], list)
    box = box or bank()[0]
    return argguard.run(client, box, prompt, model="m", api=api, stream=stream, **options), requests


def said_in_chat(*deltas):
    _, requests = play("openai", [*deltas, PAY, chunk("tool_calls")], DONE)
    return requests[1]["messages"][1]


def test_an_id_may_carry_a_signature():
    id = "call_1__thought__" + "Cs8B+/" * 2000
    way = Way()

    result = way.play([calling(pay(5, id)), "Done."], bank()[0])

    assert codes(result) == ["ok"] and way.requests[1]["messages"][-1]["tool_call_id"] == id


def test_only_reasoning_and_signatures_go_back():
    own = {"channel": "analysis", "token_id": 7, "audio": {"id": ""}, "executed_tools": [{}]}
    call = part("", id="c", name="transfer")
    call["choices"][0]["delta"]["tool_calls"][0] |= {"extra_content": {"a": "s"}, "seen": True}

    said = said_in_chat(*[chunk(reasoning="Hm. ", thought_signature="s", **own)] * 2, call)

    assert said.keys() == {"role", "content", "tool_calls", "reasoning", "thought_signature"}
    assert (said["reasoning"], said["thought_signature"]) == ("Hm. Hm. ", "s")
    assert said["tool_calls"][0].keys() == {"id", "type", "function", "extra_content"}


def test_fragments_of_signed_reasoning_go_back_as_whole_blocks():
    def block(kind="text", **fields):
        return {"type": f"reasoning.{kind}", "index": 0, **fields}

    fragments = [
        *(block(text="Let ", signature=""), block(text="me."), block(signature="one")),
        *(block(text="And"), block(text=" so.", signature="two", index=1)),
        *(block("summary", summary="In "), block("summary", summary="short.")),
        *(block("encrypted", data="x"), block("encrypted", data="y")),
    ]

    said = said_in_chat(*(chunk(reasoning_details=[fragment]) for fragment in fragments))

    assert said["reasoning_details"] == [
        block(text="Let me.", signature="one"),
        block(text="And so.", signature="two"),
        block("summary", summary="In short."),
        *fragments[-2:],
    ]


def test_thinking_in_the_content_goes_back():
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    said = said_in_chat(*(chunk(content=c) for c in ([thinking("H")], [thinking("m.")], "Wait.")))

    assert said["content"] == [thinking("Hm."), {"type": "text", "text": "Wait."}]


@pytest.mark.parametrize(
    ("said", "reason", "arguments"),
    [
        ({"content": "Hi."}, "", []),
        ({"tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}}]}, "", ["{}"]),
        ({"tool_calls": [{"id": "c", "function": {"name": "f"}}]}, "tool_calls", ["{}"]),
    ],
    ids=["text", "a call without a stop reason", "a call without arguments"],
)
def test_empty_fields_are_no_call_and_no_fault(said, reason, arguments):
    said = {**said, "function_call": {"name": "", "arguments": ""}}
    reply = {"choices": [{"message": said, "finish_reason": reason}]}
    box, schema = argguard.Toolbox(), {"properties": {"optional": {"type": "string"}}}
    box.register("f", schema, lambda **given: "ok")
    library = HTTP["openai"]
    inner = library.MockTransport(lambda request: library.Response(200, json=reply))
    http = library.Client(transport=GuardTransport(inner))
    client = openai.OpenAI(api_key="-", base_url="http://127.0.0.1", http_client=http)
    tools = [{"type": "function", "function": {"name": "f", "parameters": schema}}]

    result, _ = play("openai", reply, "Done.", box=box)
    guarded = client.chat.completions.create(model="m", messages=[], tools=tools).choices[0]

    assert (result.status, codes(result)) == ("answered", ["ok"] * len(arguments))
    assert [call.function.arguments for call in guarded.message.tool_calls or ()] == arguments


def test_stream_options_can_be_left_out():
    way = Way(stream=True)

    way.play(["Hi."], bank()[0], request={"stream_options": None})

    assert "stream_options" not in way.requests[0]


def test_reasoning_that_only_the_total_counts_is_spent_but_cuts_nothing_off():
    usage = {"usage": {"prompt_tokens": 30, "completion_tokens": 10, "total_tokens": 140}}

    result, _ = play("openai", [PAY, chunk("stop"), usage], DONE, request={"max_tokens": 50})

    assert (result.usage, codes(result)) == (Usage(30, 110), ["ok"])


def output(*items):
    return {"status": "completed", "output": list(items)}


def message(text, **fields):
    return {"type": "message", "content": [{"type": "output_text", "text": text}], **fields}


def function_call(**fields):
    call = {"type": "function_call", "name": "transfer", "arguments": '{"amount": 5}'}
    return {**call, "call_id": "c", **fields}


@pytest.mark.parametrize(("kind", "code"), [("program", "ok"), ("direct", "truncated")])
def test_a_call_that_a_program_made_is_whole_while_in_progress(kind, code):
    caller = {"type": kind, "caller_id": "p"}
    call = function_call(status="in_progress", caller=caller)

    result, requests = play("responses", output(call), output(message("Done.")))

    assert codes(result) == [code] and requests[1]["input"][-1]["caller"] == caller
    assert bank()[0].execute([call])[0].ok == (code == "ok")


def test_commentary_is_not_the_answer():
    reply = output(message("I'll check.", phase="commentary"), message("42", phase="final_answer"))

    assert play("responses", reply)[0].text == "42"


def test_a_conversation_is_sent_only_what_it_lacks():
    replies = output(function_call()), output(function_call(call_id="d")), output(message("Ok."))

    result, requests = play("responses", *replies, request={"conversation": "conv_1"})

    sent = [[(item.get("type"), item.get("call_id")) for item in r["input"]] for r in requests]
    assert sent == [[(None, None)], *([("function_call_output", id)] for id in "cd")]
    assert len(result.messages) == 6


@pytest.mark.parametrize("kind", ["custom_tool_call", "shell_call", "apply_patch_call"])
@pytest.mark.parametrize("beside", [(), (function_call(),)], ids=["alone", "beside a function"])
def test_a_call_of_another_kind_is_declined(kind, beside):
    hosted = [{"type": named, "call_id": "h"} for named in ("shell_call", "shell_call_output")]
    first = output(*hosted, {"type": kind, "call_id": "x"}, *beside)

    result, requests = play("responses", first, output(message("Done.")))

    *_, declined = requests[1]["input"]
    assert (result.text, declined["type"], declined["call_id"]) == ("Done.", f"{kind}_output", "x")
    assert "not run" in json.dumps(declined) and len(requests[1]["input"]) == 5 + 2 * len(beside)


def test_a_custom_call_before_the_answer_was_the_servers_own():
    reply = output({"type": "custom_tool_call", "call_id": "x"}, message("Done."))

    assert play("responses", reply)[0].text == "Done."


def test_a_request_for_approval_is_denied():
    first = output({"type": "mcp_approval_request", "id": "r"})

    _, requests = play("responses", first, output(message("Done.")))

    denial = {"type": "mcp_approval_response", "approval_request_id": "r", "approve": False}
    assert requests[1]["input"][-1] == denial


def claude(*blocks, reason="end_turn", **fields):
    return {"content": list(blocks), "stop_reason": reason, **fields}


def claude_stream(*blocks):
    """Each block is its index, its start, its delta, and whether it is incomplete."""
    events = [{"type": "message_start", "message": claude(reason=None)}]
    for index, start, delta, incomplete in blocks:
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta}] * bool(delta)
        events.append({"type": "content_block_stop", "index": index, "incomplete": incomplete})
    return [*events, {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}]


def tool_use(id, amount, incomplete, index=0):
    start = {"type": "tool_use", "id": id, "name": "transfer", "input": {}}
    return index, start, {"partial_json": json.dumps({"amount": amount})}, incomplete


TEXT = {"type": "text", "text": "Done."}
FALLBACK = (0, {"type": "fallback"}, None, False)
CLAUDE_DONE = claude_stream((0, TEXT, None, False))


@pytest.mark.parametrize(
    "abandoned",
    [
        tool_use("a", 12, True),
        (0, {"type": "thinking", "thinking": ""}, {"thinking": "Hm"}, True),
        (0, {"type": "text", "text": ""}, {"text": "I w"}, True),
    ],
    ids=["call", "thinking", "text"],
)
def test_a_block_that_a_fallback_model_starts_afresh_is_forgotten(abandoned):
    box, ran = bank()
    first = claude_stream(abandoned, FALLBACK, tool_use("b", 1250, False, index=1))

    result, requests = play("anthropic", first, CLAUDE_DONE, box=box)
    answered, _ = play("anthropic", claude_stream(abandoned, FALLBACK, (1, TEXT, None, False)))

    assert (ran, codes(result), answered.text) == ([1250], ["ok"], "Done.")
    assert [b["type"] for b in requests[1]["messages"][1]["content"]] == ["fallback", "tool_use"]


def test_the_middleware_passes_a_fallback_on_in_order():
    events = claude_stream(tool_use("a", 12, True), FALLBACK, tool_use("b", 1250, False, index=1))
    events[0]["message"]["usage"] = events[-1]["usage"] = {"output_tokens": 1}
    events[4]["content_block"] = {"type": "fallback", "to": {"model": "other"}}
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    library = HTTP["anthropic"]
    reply = library.Response(200, headers={"content-type": "text/event-stream"}, text=body)
    client = anthropic.Anthropic(
        api_key="-",
        base_url="http://127.0.0.1",
        http_client=library.Client(transport=library.MockTransport(lambda request: reply)),
        middleware=[GuardMiddleware()],
    )
    tools = [{"name": "transfer", "input_schema": {"type": "object"}}]

    with client.beta.messages.stream(model="m", messages=[], max_tokens=9, tools=tools) as stream:
        fallback, call = stream.get_final_message().content

    assert (fallback.type, call.id, call.input) == ("fallback", "b", {"amount": 1250})


def test_an_incomplete_call_is_cancelled_whatever_follows():
    alone = events_of("anthropic", claude_stream(tool_use("a", 12, True)))
    again = claude_stream(tool_use("a", 12, True), FALLBACK, tool_use("b", 1250, False, index=1))

    assert kinds(alone) == ["cancelled"]
    assert kinds(events := events_of("anthropic", again)) == ["cancelled", "call"]
    assert runnable(events) == [("transfer", {"amount": 1250})]
    assert [e.preview for e in events if e.preview] == [{"amount": 12}, {"amount": 1250}]


@pytest.mark.parametrize(
    ("own", "sent"),
    [({}, "box_1"), ({"container": {"skills": []}}, {"skills": [], "id": "box_1"})],
)
def test_the_container_is_named_in_every_later_request(own, sent):
    def call(id):
        return {"type": "tool_use", "id": id, "name": "transfer", "input": {"amount": 5}}

    first = claude(call("a"), container={"id": "box_1"})

    _, requests = play("anthropic", first, claude(call("b")), claude(TEXT), request=own)

    assert [request.get("container") for request in requests] == [own.get("container"), sent, sent]


def test_a_compaction_is_spent_too():
    last = {"input_tokens": 200, "output_tokens": 20}
    rounds = [{"type": "compaction", "input_tokens": 55_000, "output_tokens": 400}, last]

    result, _ = play("anthropic", claude(TEXT, usage={**last, "iterations": rounds}))

    assert result.usage == Usage(55_200, 420)


def gemini(*parts, reason="STOP", **fields):
    candidate = {"content": {"parts": list(parts)}, "finishReason": reason, **fields}
    return {"candidates": [candidate], "usageMetadata": {"candidatesTokenCount": 2}}


def test_a_continuation_resumes_the_turn_by_its_token():
    call = {"functionCall": {"name": "transfer", "args": {"amount": 5}}}
    paused = {"reason": "CONTINUATION", "continuationToken": "dG9rZW4="}
    replies = gemini(call, **paused), gemini(), gemini({"text": "Do"}, **paused)

    result, requests = play("gemini", *replies, gemini({"text": "ne."}))

    tokens = [request["config"].get("continuation_token") for request in requests]
    assert tokens == [None, "dG9rZW4="] * 2
    assert [len(request["contents"]) for request in requests] == [1, 1, 3, 3]
    assert (result.text, codes(result), result.usage) == ("Done.", ["ok"], Usage(0, 8))


def test_a_call_that_the_provider_discarded_gets_feedback():
    discarded = gemini(reason="UNEXPECTED_TOOL_CALL", finishMessage="Undeclared: ls")

    result, requests = play("gemini", discarded, gemini(TEXT))

    assert result.text == "Done." and "Undeclared: ls" in json.dumps(requests[1]["contents"][-1])


def test_a_result_with_a_ref_key_goes_to_gemini_as_text():
    box = argguard.Toolbox()
    box.register("schema", {"properties": {}}, lambda: {"items": {"$ref": "#/$defs/a"}})
    way = Way("gemini")

    assert way.play([calling(("schema", {})), "Done."], box).status == "answered"
    assert json.loads(way.exchanges()[0][1])["result"] == {"items": {"$ref": "#/$defs/a"}}


@pytest.mark.parametrize(
    ("api", "reply", "status"),
    [
        ("gemini", gemini({"inlineData": {"data": PICTURE}}, TEXT), "answered"),
        (
            "responses",
            output({"type": "image_generation_call", "result": PICTURE}, message("Done.")),
            "answered",
        ),
        ("openai", [chunk(images=[{"url": f"data:;base64,{PICTURE}"}]), *DONE], "answered"),
        ("openai", [*[chunk(images=[{"url": PICTURE}])] * 14, *DONE], "handoff"),
        ("openai", [chunk(content=PICTURE), *DONE], "handoff"),
    ],
    ids=["gemini", "responses", "chat", "too many", "as text"],
)
def test_a_picture_counts_for_less_than_text(api, reply, status):
    assert play(api, reply)[0].status == status


def shell():
    box, ran = argguard.Toolbox(), []

    @box.tool()
    def bash(command: str) -> str:
        ran.append(command)
        if command == "flaky" and len(ran) == 1:
            raise argguard.ToolError("Try again.")
        return "ok"

    return box, ran


def typed(*commands, id="call_0"):
    return [calling(("bash", {"command": command}, id)) for command in commands]


@every_api
@pytest.mark.parametrize("commands", [("pytest", "fix", "pytest"), ("flaky", "flaky")])
def test_an_id_says_nothing_once_it_is_shared_or_its_call_failed(api, commands):
    box, ran = shell()

    Way(api).play([*typed(*commands), "Done."], box)

    assert ran == list(commands)


def test_a_history_shows_that_ids_are_shared():
    box, ran = shell()
    earlier = Way().play([*typed("pytest", "fix"), "Done."], box).messages[:-1]

    Way().play([*typed("pytest"), "Done."], box, earlier)

    assert ran == ["pytest", "fix", "pytest"]


@every_api
def test_a_repeat_after_the_user_has_spoken_is_wanted(api):
    box, ran = shell()
    earlier = Way(api).play([*typed("pytest"), "Done."], box).messages

    Way(api).play([*typed("pytest"), "Done."], box, [*earlier, earlier[0]])

    assert ran == ["pytest", "pytest"]


def test_a_reused_kimi_id_keeps_its_form():
    result = Way().play([*typed("a", "b", "c", id="functions.bash:0"), "Done."], shell()[0])

    assert [o.call.id for o in result.outcomes] == [f"functions.bash:{n}" for n in range(3)]


@every_api
@pytest.mark.parametrize("id", ["c", ""])
def test_a_history_with_an_unanswered_call_is_an_error_before_any_request(api, id):
    box, _ = bank()
    asked, called, *_ = Way(api).play([calling(look("a", id)), "Done."], box).messages

    with ScriptedModel([]) as model:
        for history in ([asked, called], [asked, called, asked]):
            with pytest.raises(ValueError, match='no result for a call to "balance"'):
                argguard.run(model.client(api), box, history, model="m", api=api)

    assert model.requests == []


@every_api
def test_only_a_passing_failure_is_retryable(api):
    statuses = (400, 401, 429, 500)

    results = [Way(api).play([Reply(status=status)], bank()[0]) for status in statuses]

    assert [result.error.retryable for result in results] == [False, False, True, True]


def test_a_stream_of_pings_is_closed_once_the_time_is_spent():
    hung_up, stop = threading.Event(), threading.Event()

    class Pinging(BaseHTTPRequestHandler):
        def do_POST(self):
            try:
                self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
                while not stop.wait(0.01):
                    self.wfile.write(b": ping\n\n")
            except OSError:
                hung_up.set()

    with ThreadingHTTPServer(("127.0.0.1", 0), Pinging) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{server.server_port}", api_key="-")
        budget = Budget(max_seconds=0.2)
        try:
            result = argguard.run(client, bank()[0], "Go.", model="m", stream=True, budget=budget)
            assert result.error.code == "limit" and hung_up.wait(10)
        finally:
            stop.set()


@pytest.mark.parametrize("budget", [None, Budget(max_seconds=60)])
def test_a_run_ends_in_a_result_when_no_thread_can_start(budget, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    first = [part('{"account": "a"}', id="a", name="balance"), PAY, chunk("tool_calls")]

    result, _ = play("openai", first, DONE, budget=budget)

    assert (result.status, len(result.outcomes)) == (("handoff", 0) if budget else ("answered", 2))
