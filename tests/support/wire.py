"""A client of all five APIs over plain HTTP. It shares no code with the codecs, and trusts all."""

import json
from typing import NamedTuple

APIS = ("openai", "responses", "anthropic", "gemini", "ollama")
# llama.cpp's grammar ignores `not`, so 13 is an amount that only a check of the schema stops.
AMOUNT = {"type": "integer", "not": {"const": 13}}
SCHEMA = {"type": "object", "properties": {"amount": AMOUNT}, "required": ["amount"]}
PAY = {"name": "pay", "parameters": SCHEMA}


def path_of(api, stream):
    if api == "gemini":
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/m:{method}"
    paths = {"openai": "/v1/chat/completions", "anthropic": "/v1/messages", "ollama": "/api/chat"}
    return paths.get(api, "/v1/responses")


def request_of(api, stream, *, model="m", system="Be brief.", max_tokens=100, later=(), tool=PAY):
    """A request that offers one tool. `later` is the history after the user's message."""
    messages = [{"role": "user", "content": "Pay."}, *later]
    body = {"model": model, "stream": stream}
    match api:
        case "gemini":
            return {
                "contents": [{"role": "user", "parts": [{"text": "Pay."}]}, *later],
                "tools": [{"functionDeclarations": [tool]}],
                "generationConfig": {"maxOutputTokens": max_tokens},
            }
        case "responses":
            body |= {"instructions": system, "input": messages, "max_output_tokens": max_tokens}
            return body | {"tools": [{"type": "function", **tool}]}
        case "anthropic":
            body |= {"system": system, "messages": messages, "max_tokens": max_tokens}
            return body | {"tools": [{"name": tool["name"], "input_schema": tool["parameters"]}]}
    body["messages"] = [{"role": "system", "content": system}, *messages]
    body["tools"] = [{"type": "function", "function": tool}]
    if api == "ollama":
        return body | {"options": {"num_predict": max_tokens}}
    return body | {"max_tokens": max_tokens}


def payloads_in(api, stream, text):
    if not stream:
        return [json.loads(text)]
    if api == "ollama":
        return list(map(json.loads, text.splitlines()))
    data = [line[5:].strip() for line in text.splitlines() if line.startswith("data:")]
    return [json.loads(one) for one in data if one != "[DONE]"]


def stream_of(api, payloads):
    if api == "ollama":
        return "".join(json.dumps(payload) + "\n" for payload in payloads).encode()
    events = "".join(f"data: {json.dumps(payload)}\n\n" for payload in payloads)
    return (events + ("data: [DONE]\n\n" if api == "openai" else "")).encode()


class SeenCall(NamedTuple):
    id: str
    name: str
    arguments: object


class Seen(NamedTuple):
    text: str
    calls: list

    @property
    def amounts(self):
        assert all(call.name == "pay" for call in self.calls)
        return [call.arguments["amount"] for call in self.calls]


def read_reply(api, stream, text):
    """What a client would show and run."""
    texts, calls = [], []
    for payload in payloads_in(api, stream, text):
        assert "error" not in payload or not payload["error"], payload
        READERS[api](payload, texts, calls)
    for call in calls:
        if isinstance(call[2], str):
            call[2] = json.loads(call[2])
    return Seen("".join(filter(None, texts)), [SeenCall(*call[:3]) for call in calls])


def _chat(payload, texts, calls):
    for choice in payload["choices"]:
        said = choice.get("delta") or choice.get("message") or {}
        texts.append(said.get("content"))
        for entry in said.get("tool_calls") or ():
            function = entry["function"]
            if function.get("name"):
                calls.append([entry["id"], function["name"], ""])
            calls[entry.get("index", -1)][2] += function.get("arguments", "")


def _responses(payload, texts, calls):
    kind = payload.get("type")
    if kind == "response.output_text.delta":
        texts.append(payload["delta"])
    items = [payload["item"]] if kind == "response.output_item.done" else payload.get("output")
    for item in items or ():
        if item["type"] == "function_call":
            calls.append([item["call_id"], item["name"], item["arguments"]])
        elif item["type"] == "message" and kind is None:
            texts += [part["text"] for part in item["content"]]
    if kind == "response.completed":  # Other clients read only this, and must see the same.
        output = payload["response"]["output"] or ()
        listed = [i for i in output if i["type"] == "function_call"]
        assert [[i["call_id"], i["name"], i["arguments"]] for i in listed] == calls


def _messages(payload, texts, calls):
    is_start = "content_block" in payload
    for block in [payload["content_block"]] if is_start else payload.get("content") or ():
        texts.append(block.get("text"))
        if block["type"] == "tool_use":
            calls.append([block["id"], block["name"], "" if is_start else block["input"]])
            calls[-1].append(payload.get("index"))
    delta = payload.get("delta", {})
    texts.append(delta.get("text"))
    if "partial_json" in delta and calls and calls[-1][3] == payload["index"]:
        calls[-1][2] += delta["partial_json"]


def _gemini(payload, texts, calls):
    for part in payload["candidates"][0]["content"]["parts"]:
        if call := part.get("functionCall"):
            calls.append([call.get("id"), call["name"], call["args"]])
        elif not part.get("thought"):
            texts.append(part["text"])


def _ollama(payload, texts, calls):
    texts.append(payload["message"]["content"])
    for entry in payload["message"].get("tool_calls", ()):
        calls.append([entry.get("id"), entry["function"]["name"], entry["function"]["arguments"]])


READERS = dict(zip(APIS, (_chat, _responses, _messages, _gemini, _ollama), strict=True))


def answered(api, call, result):
    """The history that holds one call and its result."""
    id, name, arguments = call
    text = json.dumps(arguments)
    match api:
        case "responses":
            return [
                {"type": "function_call", "call_id": id, "name": name, "arguments": text},
                {"type": "function_call_output", "call_id": id, "output": result},
            ]
        case "anthropic":
            use = {"type": "tool_use", "id": id, "name": name, "input": arguments}
            told = {"type": "tool_result", "tool_use_id": id, "content": result}
            return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [told]}]
    function = {"name": name, "arguments": arguments if api == "ollama" else text}
    entry = {"id": id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": "", "tool_calls": [entry]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]
