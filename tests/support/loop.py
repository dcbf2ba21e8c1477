"""A small toolbox, and one way to run a script through any API."""

import asyncio
import json
from dataclasses import dataclass, field
from itertools import pairwise

import argguard
from argguard.testing import Reply, ScriptedModel

APIS = ("openai", "responses", "anthropic", "gemini", "ollama")


def bank(**options):
    box, ran = argguard.Toolbox(approve=lambda call, context: True, **options), []

    @box.tool(read_only=True)
    def balance(account: str) -> int:
        """An account's balance."""
        ran.append(account)
        return len(account)

    @box.tool(side_effect=True)
    def transfer(amount: int, dry_run: bool = False) -> str:
        """Move money."""
        ran.append(amount)
        return "sent"

    return box, ran


def look(account, *id):
    return ("balance", {"account": account}, *id)


def pay(amount, *id):
    return ("transfer", {"amount": amount}, *id)


def calling(*calls, **fields):
    return Reply(calls=calls, **fields)


def response_to(reply, api):
    """What the official SDK returns when the model answers with `reply`."""
    messages = [{"role": "user", "content": "Go."}]
    with ScriptedModel([reply]) as model, model.client(api) as client:
        match api:
            case "openai":
                return client.chat.completions.create(model="m", messages=messages)
            case "responses":
                return client.responses.create(model="m", input=messages)
            case "anthropic":
                return client.messages.create(model="m", messages=messages, max_tokens=99)
            case "gemini":
                return client.models.generate_content(model="m", contents="Go.")
        return client.chat(model="m", messages=messages)


def codes(result):
    return [outcome.error.code if outcome.error else "ok" for outcome in result.outcomes]


@dataclass
class Way:
    """An API, streamed or not, sync or async. `requests` holds what the last script received."""

    api: str = "openai"
    stream: bool = False
    asynchronous: bool = False
    requests: list = field(default_factory=list)

    def __str__(self):
        return self.api + "-stream" * self.stream + "-async" * self.asynchronous

    def play(self, script, box, prompt="Go.", *, pause=0, **options):
        """Results are sent as JSON unless `options` say otherwise, since tests read them back."""
        own = {"model": "m", "api": self.api, "stream": self.stream, "feedback": "json"}
        options = own | options
        with ScriptedModel(script, pause=pause) as model:
            client = model.client(self.api, asynchronous=self.asynchronous)
            if self.asynchronous:
                result = asyncio.run(_arun(client, box, prompt, options))
            else:
                with client:
                    result = argguard.run(client, box, prompt, **options)
        self.requests = model.requests
        sent = [self.history(request) for request in model.requests]
        for history in [*sent, result.messages]:
            exchanges(self.api, history)
        for earlier, later in pairwise(sent):
            assert later[: len(earlier)] == earlier
        return result

    def history(self, request):
        return request[{"responses": "input", "gemini": "contents"}.get(self.api, "messages")]

    def exchanges(self):
        return exchanges(self.api, self.history(self.requests[-1]))


async def _arun(client, box, prompt, options):
    async with getattr(client, "aio", client):
        return await argguard.arun(client, box, prompt, **options)


def exchanges(api, history):
    """Each call's arguments and result. Asserts the rules that providers hold a history to."""
    waiting, done, ids = [], [], []
    for message in history:
        calls, results = _READERS[api](message)
        assert results or not waiting or (calls and api == "responses"), "a call has no result"
        for id, result in results:
            asked, arguments = waiting.pop(0)
            assert asked == id and isinstance(arguments, dict)
            done.append((arguments, result))
        waiting += calls
        ids += [id for id, _ in calls if id is not None]
    assert not waiting and len(ids) == len(set(ids))
    return done


def _decoded(result):
    return json.loads(result) if result.startswith("{") else result


def _chat(message):
    if message["role"] == "tool":
        return [], [(message["tool_call_id"], _decoded(message["content"]))]
    calls = message.get("tool_calls", [])
    assert calls or message["content"]
    return [(call["id"], json.loads(call["function"]["arguments"])) for call in calls], []


def _responses(item):
    if item.get("type") == "function_call":
        return [(item["call_id"], json.loads(item["arguments"]))], []
    if item.get("type") == "function_call_output":
        return [], [(item["call_id"], _decoded(item["output"]))]
    return [], []


def _anthropic(message):
    assert message["content"]
    blocks = message["content"] if isinstance(message["content"], list) else []
    results = [block for block in blocks if block["type"] == "tool_result"]
    for block in results:
        is_success = '"SUCCESS"' in block["content"] or " returned:" in block["content"]
        assert block.get("is_error", False) != is_success
    return (
        [(block["id"], block["input"]) for block in blocks if block["type"] == "tool_use"],
        [(block["tool_use_id"], _decoded(block["content"])) for block in results],
    )


def _gemini(message):
    assert message["parts"]
    calls = [part["functionCall"] for part in message["parts"] if "functionCall" in part]
    results = [part["functionResponse"] for part in message["parts"] if "functionResponse" in part]
    return (
        [(call.get("id"), call["args"]) for call in calls],
        [(r.get("id"), r["response"].get("output") or r["response"]["error"]) for r in results],
    )


def _ollama(message):
    """The official client drops the ids, so order is the only link."""
    if message["role"] == "tool":
        return [], [(None, _decoded(message["content"]))]
    return [(None, call["function"]["arguments"]) for call in message.get("tool_calls", [])], []


_READERS = dict(zip(APIS, (_chat, _responses, _anthropic, _gemini, _ollama), strict=True))
