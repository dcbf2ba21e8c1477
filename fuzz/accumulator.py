"""`StreamAccumulator` on rearranged real streams, and against `json` on any split of a text."""

import json

import argguard
from fuzz.oracles import NOTHING, strict_json
from tests.support.case_files import own_cases, same
from tests.support.mangled_streams import mangled

CASES = own_cases("streams")


def seeds():
    yield from (bytes([0, number]) for number in range(len(CASES)))
    yield from (bytes([1, 3]) + case["raw"].encode()[:200] for case in own_cases("field")[::5])


def check(data):
    if len(data) >= 2 and data[0] % 2:
        check_split(data[2:].decode(errors="ignore"), size=data[1] % 9 + 1)
    elif len(data) >= 2:
        case = CASES[data[1] % len(CASES)]
        check_laws(case["provider"], mangled(case["events"], data[2:50]).events)


def check_laws(provider, payloads):
    stream = argguard.StreamAccumulator(provider)
    early = [event for payload in payloads for event in stream.feed(payload)]
    last = stream.close()
    assert all(event.kind in ("text", "preview", "ready") for event in early)
    assert [event.index for event in last] == list(range(len(last)))
    assert all(event.index < len(last) for event in early if event.kind != "text")
    runnable = [event.call for event in last if event.call.error is None]
    assert stream.ending in ("normal", "cut_off") or not runnable
    for call in runnable:
        assert isinstance(call.arguments, dict)
        json.dumps(call.arguments, allow_nan=False, ensure_ascii=False).encode()
    return runnable


def chunks(text, size, reason):
    def chunk(delta, reason=None):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    yield chunk({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "f"}}]})
    for start in range(0, len(text), size):
        fragment = {"arguments": text[start : start + size]}
        yield chunk({"tool_calls": [{"index": 0, "function": fragment}]})
    yield chunk({}, reason)


def check_split(text, size):
    assert not check_laws("openai", chunks(text, size, "length"))
    calls = check_laws("openai", chunks(text, size, "tool_calls"))
    expected = strict_json(text)
    if expected is not NOTHING and isinstance(expected, dict):
        assert all(same(call.arguments, expected) for call in calls)
        assert calls or not argguard.check(text).ok
        for cut in range(text.index("{") + 1, len(text.rstrip()))[-10:]:
            assert not check_laws("openai", chunks(text[:cut], size, "tool_calls"))
