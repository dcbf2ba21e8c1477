import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.streams import chunk, events_of, kinds, part, runnable

A, B = ("f", {"a": 1}), ("f", {"a": 2})
QUIRKS = {
    "index always 0": (
        [part('{"a":', id="x", name="f"), part("1}"), part('{"a":', id="y", name="f"), part("2}")],
        [A, B],
    ),
    "interleaved": (
        [
            part('{"a":', id="x", name="f"),
            part('{"a":', index=1, id="y", name="f"),
            part("1}"),
            part("2}", index=1),
        ],
        [A, B],
    ),
    "interleaved by id alone": (
        [
            part('{"a":', index=None, id="x", name="f"),
            part('{"a":', index=None, id="y", name="f"),
            part("1}", index=None, id="x"),
            part("2}", index=None, id="y"),
        ],
        [A, B],
    ),
    "header sent twice": ([part(id="x", name="f"), part('{"a":1}', id="y", name="f")], [A]),
    "second object without an id": ([part(A[1], id="x", name="f"), part(B[1], name="f")], []),
    "id changes in mid-call": ([part('{"a":', id="x", name="f"), part("1}", id="y")], [A]),
    "name after the id": ([part(id="x"), part('{"a":1}', name="f")], [A]),
    "placeholder first": ([part("{}", id="x", name="f"), part('{"a":'), part("1}")], [A]),
    "placeholder, name repeated": (
        [part("{}", id="x", name="f"), part('{"a":1}', name="f")],
        [A],
    ),
    "placeholder object first": ([part({}, id="x", name="f"), part('{"a":1}')], [A]),
    "name repeated after the end": ([part('{"a":1}', id="x", name="f"), part("", name="f")], [A]),
    "no ids, second call in fragments": (
        [part('{"a":1}', name="f"), part("", name="f"), part('{"a":'), part("2}")],
        [A, B],
    ),
    "no ids, identical calls": ([part('{"a":1}', name="f"), part('{"a":1}', name="f")], [A, A]),
    "one id and index for two calls": (
        [part('{"a":1}', id="x", name="f"), part('{"a":2}', id="x", name="f")],
        [A, B],
    ),
    "resent with id and name": (
        [part('{"a":', id="x", name="f"), part("1}"), part('{"a": 1}', id="x", name="f")],
        [A],
    ),
    "resent with another value": ([part('{"a":1}', id="x", name="f"), part('{"a":true}')], []),
    "two objects for one call": ([part({"a": 1}, id="x", name="f"), part({"a": 2})], []),
    "cumulative, or nested and cut off": ([part('{"a":', id="x", name="f"), part('{"a":1}')], []),
    "overlap is content": (
        [part('{"a":"ab', id="x", name="f"), part("ab"), part('ab"}')],
        [("f", {"a": "ababab"})],
    ),
    "surrogate pair split": (
        [part('{"a":"\ud83d', id="x", name="f"), part('\ude00"}')],
        [("f", {"a": "😀"})],
    ),
    "legacy function_call": (
        [
            chunk(function_call={"name": "f", "arguments": '{"a"'}),
            chunk(function_call={"arguments": ":1}"}),
        ],
        [A],
    ),
    "only the first choice": (
        [
            part('{"a":1}', id="x", name="f"),
            {"choices": [{**part('{"a":2}', id="y", name="f")["choices"][0], "index": 1}]},
        ],
        [A],
    ),
}


@pytest.mark.parametrize(("payloads", "calls"), QUIRKS.values(), ids=list(QUIRKS))
def test_quirk(payloads, calls):
    assert runnable(events_of("openai", [*payloads, chunk("stop"), "[DONE]"])) == calls


def test_a_placeholder_is_never_ready():
    payloads = [part("{}", id="x", name="f"), part("{}", index=1, id="y", name="f")]

    assert kinds(events_of("openai", [*payloads, chunk("length")])) == ["cancelled"] * 2


def test_usage_at_the_limit_unmasks_a_cut_off_call():
    usage = {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 16}}
    payloads = [part("{}", id="x", name="f"), chunk("tool_calls"), usage]

    assert kinds(events_of("openai", payloads, max_tokens=16)) == ["cancelled"]
    assert kinds(events_of("openai", payloads, max_tokens=17)) == ["call"]


TEXT = st.text(alphabet='{}":, a\\é', max_size=8)
OBJECTS = st.recursive(st.just({}), lambda inner: st.dictionaries(TEXT, inner | TEXT, max_size=3))


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(OBJECTS, st.integers(1, 12), st.booleans(), st.data())
def test_any_split_gives_the_value_and_any_cut_gives_nothing(value, size, name_repeated, data):
    def streamed(text):
        name = "f" if name_repeated else None
        pieces = [part(text[i : i + size], name=name) for i in range(0, len(text), size)]
        return runnable(events_of("openai", [part(id="x", name="f"), *pieces, chunk("stop")]))

    text = json.dumps(value)

    assert streamed(text) == [("f", value)]
    assert streamed(text[: data.draw(st.integers(1, len(text) - 1))]) == []


def test_arguments_whose_header_was_lost_do_not_join_another_call():
    stray, own = part('{"a":', index=0), part("1}", index=1)
    payloads = [part(index=1, id="y", name="f"), stray, own, chunk("stop")]

    assert kinds(events_of("openai", payloads)) == ["cancelled"]
