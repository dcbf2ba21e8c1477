from argguard import StreamAccumulator


def chunk(reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def part(arguments=None, *, index=0, id=None, name=None):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": id, "function": function}])


def events_of(provider, payloads, tools=None, **options):
    stream = StreamAccumulator(provider, tools, **options)
    return [event for payload in payloads for event in stream.feed(payload)] + stream.close()


def runnable(events):
    calls = [event.call for event in events if event.kind == "call"]
    return [(call.name, call.arguments) for call in calls if call.error is None]


def kinds(events):
    return [event.kind for event in events if event.kind not in ("preview", "text")]
