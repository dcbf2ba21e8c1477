import copy

import pytest
from anthropic.types import RawMessageStreamEvent
from google.genai.types import GenerateContentResponse
from hypothesis import given, settings
from hypothesis import strategies as st
from openai._models import construct_type
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent

from tests.support.case_files import own_cases, same
from tests.support.streams import events_of, kinds, runnable

CASES = own_cases("streams")
each_case = pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])


def as_sdk_object(provider, payload):
    if payload.get("error") or payload.get("type") in ("error", "ping"):
        return payload  # The SDKs raise or skip these.
    if provider == "gemini":
        return GenerateContentResponse.model_validate(payload)
    if provider == "anthropic":
        from anthropic._models import construct_type as construct

        return construct(type_=RawMessageStreamEvent, value=payload)
    kind = ChatCompletionChunk if provider == "openai" else ResponseStreamEvent
    return construct_type(type_=kind, value=payload)


@each_case
@pytest.mark.parametrize("form", ["dict", "sdk"])
def test_case(case, form):
    payloads = copy.deepcopy(case["events"])
    if form == "sdk":
        payloads = [as_sdk_object(case["provider"], payload) for payload in payloads]

    events = events_of(case["provider"], payloads)

    calls = [event.call for event in events if event.kind == "call"]
    assert [call.name for call in calls] == [want["name"] for want in case["calls"]]
    for call, want in zip(calls, case["calls"], strict=True):
        assert call.error is None and same(call.arguments, want["arguments"])
        assert call.id and want.get("id") in (None, call.id)
    assert kinds(events).count("cancelled") == case["incomplete"]
    assert form == "sdk" or payloads == case["events"]


@each_case
def test_a_stream_dropped_anywhere_ends_each_call_once_and_runs_no_other(case):
    wanted = [(call["name"], call["arguments"]) for call in case["calls"]]
    for length in range(len(case["events"])):
        events = events_of(case["provider"], case["events"][:length])

        ended = [event.index for event in events if event.kind in ("call", "cancelled")]
        assert ended == list(range(len(ended)))
        assert {event.index for event in events} <= {None, *ended}
        # The usage chunk that may unmask a cut-off call comes after the ending.
        assert runnable(events) in ([], wanted)


def places(value):
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


@settings(derandomize=True, deadline=None, max_examples=600, database=None)
@given(st.sampled_from(CASES), st.randoms(use_true_random=False))
def test_a_payload_of_the_wrong_shape_never_raises(case, random):
    payloads = copy.deepcopy(case["events"])
    container, key = random.choice(list(places(random.choice(payloads))))
    container[key] = random.choice([None, 7, 1e999, True, "", "\ud800", [], [1], {}, {"a": None}])

    events = events_of(case["provider"], payloads)

    assert all(isinstance(event.call.arguments, dict) for event in events if event.call)
