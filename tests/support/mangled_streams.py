"""Streams whose events are dropped, repeated, moved, stripped or spoiled, and the proxy's law."""

import json
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from importlib import import_module
from typing import NamedTuple

import httpx2

from argguard import GuardError
from argguard.adapters.http import GuardTransport
from argguard.testing import Reply
from argguard.testing._scripted.reply import NumberedReply
from tests.support.wire import APIS, READERS, path_of, payloads_in, request_of, stream_of

ODD_VALUES = [None, "", "{", "}", "{}", '"', 0, 1, -1, 1.5, True, [], {}, [None], "\ud83d", 1e999]
ADDRESSES = [("id", "item_id", "call_id"), ("index", "output_index"), ("id", "item_id")]


class Mangled(NamedTuple):
    events: list
    added: list  # The events that the upstream now sends besides its own: copies and spoiled ones.


def mangled(events, choices):
    """Each three bytes of `choices` make one change."""
    events, added = deepcopy(events), []
    for action, first, second in zip(*[iter(choices)] * 3, strict=False):
        if not events:
            break
        index, kind = first % len(events), action % 8
        if kind == 0:
            del events[index]
        elif kind == 1:
            added.append(deepcopy(events[index]))
            events.insert(second % len(events), deepcopy(events[index]))
        elif kind == 2:
            events.insert(second % len(events), events.pop(index))
        elif kind in (3, 4):
            _strip(events[index] if kind == 3 else events, ADDRESSES[second % len(ADDRESSES)])
        elif slots := list(_slots_in(events[index])):
            added.append(deepcopy(events[index]))
            holder, key = slots[second % len(slots)]
            holder[key] = deepcopy(ODD_VALUES[action // 8 % len(ODD_VALUES)])
    return Mangled(events, added)


def _slots_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots_in(value[key])


def _strip(value, keys):
    for holder, key in list(_slots_in(value)):
        if key in keys:
            del holder[key]


def _pay(amount):
    return "pay", {"amount": amount}


_LEAK = '<tool_call>{"name": "pay", "arguments": {"amount": 1001}}</tool_call>'
VALID_AMOUNTS = (1001, 2002, 0, 1, -1)  # The last three are what a spoiled amount can become.
# With each, the length of a fragment. No fragment ends inside an amount, since nothing could show
# that a digit was lost.
TURNS = [
    (Reply(calls=[_pay(1001)]), 10),
    (Reply("Paying.", calls=[_pay(1001), _pay(2002)]), 10),
    (Reply(calls=[_pay(1001), _pay(2002)]), 100),
    (Reply("Paying.", reasoning="Hm.", calls=[_pay(1001), _pay(13)]), 10),
    (Reply(calls=[("wipe_disk", {"disk": 3003}), _pay(2002)]), 100),
    (Reply(calls=[_pay(1001), ("pay", '{"amount": 4004')], ending="cut_off"), 100),
    (Reply(f"Paying. {_LEAK}"), 100),
]


def check_proxy(choices):
    """Each call that reaches the client is valid, was sent, and comes no more often than it was.

    The first two bytes choose the API and the turn. Returns the amounts that came through.
    """
    api = APIS[choices[0] % len(APIS)]
    reply, chunk_size = TURNS[choices[1] % len(TURNS)]
    render = import_module(f"argguard.testing._scripted.{api}").stream
    events = [e for e in render(NumberedReply(reply, 1, "m", chunk_size), {}) if e != "[DONE]"]
    sent = mangled(events, choices[2:50])

    amounts = Counter(_amount_of(call) for call in _calls_through_the_proxy(api, sent.events))

    for amount, count in amounts.items():
        # Two APIs send a cut-off call as a whole object, and only the spoiled ending marked it.
        is_passed_off_as_whole = amount == 4004 and api in ("gemini", "ollama")
        assert amount in VALID_AMOUNTS or is_passed_off_as_whole
        assert str(amount) in json.dumps(sent.events)
        assert count <= 1 + sum(str(amount) in json.dumps(event) for event in sent.added)
    return list(amounts.elements())


def _calls_through_the_proxy(api, events):
    inner = httpx2.MockTransport(lambda _: httpx2.Response(200, content=frames()))

    def frames():
        separator = b"\n" if api == "ollama" else b"\n\n"
        return (frame + separator for frame in stream_of(api, events).split(separator))

    received = bytearray()
    url = f"http://127.0.0.1{path_of(api, True)}"
    request = httpx2.Request("POST", url, json=request_of(api, True))
    with suppress(GuardError):
        for chunk in GuardTransport(inner, leaked_calls=True).handle_request(request).iter_raw():
            received += chunk
    calls = []
    for payload in payloads_in(api, True, received.decode()) if received.strip() else ():
        with suppress(LookupError, TypeError, AttributeError):  # Any client fails on these.
            READERS[api](payload, [], calls)
    return calls


def _amount_of(call):
    _, name, arguments, *_ = call
    arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    assert name == "pay" and arguments.keys() == {"amount"}
    return arguments["amount"]
