import json

import jiter
import pytest

from argguard import StreamAccumulator, Toolbox, Usage
from tests.support.streams import chunk, events_of, kinds, part, runnable

FIRST, SECOND = part('{"a":1}', id="x", name="f"), part('{"a":2', index=1, id="y", name="f")
TOOLS = [{"name": "f", "parameters": {"type": "object", "properties": {"a": {"type": "integer"}}}}]


def test_ready_comes_when_the_next_call_begins():
    stream = StreamAccumulator("openai")

    assert kinds(stream.feed(FIRST)) == []
    assert [e.call.arguments for e in stream.feed(SECOND) if e.kind == "ready"] == [{"a": 1}]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ([chunk("length")], ["ready", "call", "cancelled"]),
        ([chunk("tool_calls")], ["ready", "call", "cancelled"]),
        ([chunk("content_filter")], ["ready", "cancelled", "cancelled"]),
        ([chunk(refusal="No."), chunk("stop")], ["ready", "cancelled", "cancelled"]),
        ([chunk("a_new_reason")], ["ready", "cancelled", "cancelled"]),
        ([chunk("stop"), {"error": {"message": "late"}}], ["ready", "cancelled", "cancelled"]),
        ([], ["ready", "cancelled", "cancelled"]),
    ],
)
def test_the_ending_decides(ending, expected):
    assert kinds(events_of("openai", [FIRST, SECOND, *ending])) == expected


def test_a_call_that_needs_repair_waits_for_a_normal_ending():
    payloads = [part("{'a': 1}", id="x", name="f"), SECOND]

    assert kinds(events_of("openai", [*payloads, chunk("length")])) == ["cancelled"] * 2
    assert runnable(events_of("openai", [*payloads, chunk("stop")])) == [("f", {"a": 1})]


def test_a_generated_id_is_the_same_in_every_event():
    events = events_of("openai", [part('{"a":1}', name="f"), SECOND, chunk("stop")])

    ready, call = (event.call.id for event in events if event.call and event.index == 0)
    assert ready == call


@pytest.mark.parametrize(
    ("name", "text", "code"), [("g", "{}", "unknown_tool"), ("f", '{"a":true}', "invalid")]
)
def test_an_invalid_call_is_never_ready(name, text, code):
    payloads = [part(text, id="x", name=name), SECOND, chunk("stop")]

    events = events_of("openai", payloads, TOOLS)

    assert kinds(events) == ["call", "cancelled"]
    assert events[-2].call.error.code == code


@pytest.mark.parametrize("options", [{}, {"finished": True}, {"repair": "salvage"}])
@pytest.mark.parametrize("text", ['{"a": 12', '{"a": 12 ', '```json\n{"a": 12\n```'])
def test_no_option_completes_a_call(options, text):
    box = Toolbox(**options)
    box.register("f", TOOLS[0]["parameters"], lambda a=0: a)

    events = events_of("openai", [part(text, id="x", name="f"), chunk("tool_calls")], box)

    assert kinds(events) == ["cancelled"]
    assert events[-1].call.arguments == {}


def test_previews_show_progress_and_carry_no_call():
    payloads = [part(id="x", name="f"), part('{"path": "a'), part('b", "n": 12')]

    previews = [event for event in events_of("openai", payloads) if event.kind == "preview"]

    assert [event.preview for event in previews] == [{"path": "a"}, {"path": "ab", "n": 12}]
    assert all(event.call is None and event.name == "f" for event in previews)


def test_previews_parse_a_linear_number_of_bytes(monkeypatch):
    parse, parsed = jiter.from_json, []
    monkeypatch.setattr(jiter, "from_json", lambda b, **kw: parsed.append(len(b)) or parse(b, **kw))
    text = json.dumps({"text": "}{" * 100_000})
    pieces = [part(text[i : i + 20], name="f") for i in range(0, len(text), 20)]

    events = events_of("openai", [*pieces, chunk("stop")])

    assert len(events[-2].preview["text"]) > 180_000
    assert len(runnable(events)) == 1
    assert sum(parsed) < 30 * len(text)


def test_anthropic_usage_is_overwritten_and_counts_the_cache():
    stream = StreamAccumulator("anthropic")
    usage = {"input_tokens": 5, "cache_read_input_tokens": 70, "output_tokens": 1}
    stream.feed({"type": "message_start", "message": {"usage": usage}})
    stop = {"stop_reason": "end_turn"}
    stream.feed({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 9}})

    assert (stream.usage, stream.ending) == (Usage(75, 9), "normal")


def gemini(call, reason=None):
    return {
        "candidates": [{"content": {"parts": [{"functionCall": call}]}, "finishReason": reason}]
    }


@pytest.mark.parametrize(
    ("piece", "arguments"),
    [
        ({"jsonPath": "$['a.b'][0].c", "nullValue": None}, {"a.b": [{"c": None}]}),
        ({"jsonPath": "$.a", "stringValue": "x", "willContinue": True}, None),
        ({"jsonPath": "$.a[999999999]", "numberValue": 1}, None),
        ({"jsonPath": "a", "numberValue": 1}, None),
    ],
)
def test_gemini_partial_arguments(piece, arguments):
    payloads = [
        gemini({"name": "f", "willContinue": True}),
        gemini({"partialArgs": [piece]}, "STOP"),
    ]

    assert runnable(events_of("gemini", payloads)) == ([("f", arguments)] if arguments else [])


ITEM = {"type": "function_call", "id": "fc", "call_id": "x", "name": "f", "arguments": '{"a":1}'}


@pytest.mark.parametrize(
    ("output", "calls"),
    [
        ([], 1),
        ([{"type": "reasoning", "id": "rs"}, ITEM | {"id": "other"}], 1),
        ([ITEM, ITEM | {"id": "fc2", "call_id": "y"}], 2),
        ([ITEM | {"status": "incomplete"}], 0),
    ],
    ids=["empty", "renumbered", "one more", "marked incomplete"],
)
def test_the_final_response_adds_to_the_streamed_items(output, calls):
    payloads = [
        {"type": "response.output_item.done", "output_index": 0, "item": ITEM},
        {"type": "response.completed", "response": {"output": output}},
    ]

    assert runnable(events_of("responses", payloads)) == [("f", {"a": 1})] * calls


def test_two_responses_calls_on_one_index_fail_the_turn():
    added = {"type": "response.output_item.added", "output_index": 0, "item": ITEM}
    other = added | {"item": ITEM | {"call_id": "y"}}
    completed = {"type": "response.completed", "response": {"output": []}}

    assert kinds(events_of("responses", [added, other, completed])) == ["cancelled"]


@pytest.mark.parametrize(
    ("delta", "finished", "calls"),
    [('{"a":1', '{"a":1}', 0), ('{"a":1', "{}", 0), ('{"a":1}', "{}", 0), ('{"a":', '{"a":1}', 1)],
)
def test_a_finished_item_does_not_hide_a_cut(delta, finished, calls):
    at = {"output_index": 0}
    payloads = [
        {"type": "response.output_item.added", **at, "item": ITEM | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", **at, "delta": delta},
        {"type": "response.output_item.done", **at, "item": ITEM | {"arguments": finished}},
        {"type": "response.completed", "response": {"output": []}},
    ]

    assert runnable(events_of("responses", payloads)) == [("f", {"a": 1})] * calls


@pytest.mark.parametrize(
    "stray",
    [
        {"type": "message_start", "message": {}},
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": '{"a":1}'}},
    ],
    ids=["second message", "arguments in a text block"],
)
def test_a_muddled_anthropic_stream_confirms_no_empty_call(stray):
    blocks = [{"type": "text"}, {"type": "tool_use", "id": "x", "name": "f", "input": {}}]
    starts = [
        {"type": "content_block_start", "index": index, "content_block": block}
        for index, block in enumerate(blocks)
    ]
    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}

    assert kinds(events_of("anthropic", [*starts, stray, end])) == ["cancelled"]


def test_misuse_raises():
    with pytest.raises(ValueError, match="anthropic"):
        StreamAccumulator("other")
    stream = StreamAccumulator("openai")
    with pytest.raises(TypeError, match="bytes"):
        stream.feed(b"data: {}")
    stream.feed(FIRST)
    assert (len(stream.close()), stream.close()) == (1, [])
    with pytest.raises(ValueError, match="closed"):
        stream.feed(FIRST)


def test_an_infinite_token_count_fails_the_turn():
    stream = StreamAccumulator("openai")
    stream.feed({"choices": [], "usage": {"completion_tokens": float("inf")}})

    assert stream.ending == "failed"
