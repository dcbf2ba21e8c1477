"""Recorded replies of real hosts, through the loop, accumulator and transport, beside the SDKs."""

import json
from contextlib import suppress

import anthropic
import jsonschema
import openai
from google import genai
from openai.lib.streaming.chat import ChatCompletionStreamState

import argguard
from argguard.adapters.http import GuardTransport
from argguard.testing._scripted import rules
from tests.support.case_files import outside_cases, same
from tests.support.http_libraries import HTTP
from tests.support.streams import events_of, runnable

ASK = {"model": "m", "messages": [{"role": "user", "content": "Go."}]}
FAULTS_OF = {
    "openai": rules.chat_faults,
    "responses": rules.responses_faults,
    "anthropic": rules.anthropic_faults,
    "gemini": rules.gemini_faults,
}
AS_TOOL = {
    "openai": lambda name, schema: {"function": {"name": name, "parameters": schema}},
    "responses": lambda name, schema: {"type": "function", "name": name, "parameters": schema},
    "anthropic": lambda name, schema: {"name": name, "input_schema": schema},
}
STOP_KEYS = {"finish_reason", "stop_reason", "finishReason"}


class Replay:
    """The API's own SDK, whose every request gets the recorded reply."""

    def __init__(self, row, wrap=lambda transport: transport, tools=None):
        self._offer = {"tools": tools} if tools else {}
        self.row, self.api, self.requests = row, row["api"], []
        library = HTTP[self.api]
        http = library.Client(transport=wrap(library.MockTransport(self._respond)))
        if self.api == "gemini":
            options = {"httpx_client": http, "base_url": "http://127.0.0.1"}
            self.client = genai.Client(api_key="unused", vertexai=False, http_options=options)
        else:
            sdk = anthropic.Anthropic if self.api == "anthropic" else openai.OpenAI
            self.client = sdk(
                api_key="unused", base_url="http://127.0.0.1", http_client=http, max_retries=0
            )

    def _respond(self, request):
        self.requests.append(json.loads(request.content))
        kind = "text/event-stream" if self.row["stream"] else "application/json"
        headers = {"content-type": kind}
        return HTTP[self.api].Response(self.row["status"], headers=headers, text=self.row["body"])

    def payloads(self):
        lines = self.row["body"].splitlines()
        data = [line[5:].strip() for line in lines if line.startswith("data:")]
        return [json.loads(text) for text in data if text != "[DONE]"]

    def sdk_calls(self):
        """Each call that the SDK assembles, or None where it fails or does not try."""
        with suppress(openai.APIError, anthropic.APIError, IndexError):
            calls = getattr(self, f"_{self.api}_calls")()
            return calls and [
                (name, given if isinstance(given, dict) else json.loads(given or "{}"))
                for name, given in calls
            ]
        return None

    def _openai_calls(self):
        reply = self.client.chat.completions.create(**ASK, **self._offer, stream=self.row["stream"])
        if self.row["stream"]:
            state = ChatCompletionStreamState()
            for chunk in reply:
                for choice in chunk.choices:
                    choice.delta.content = None  # The SDK cannot join Mistral's parts.
                    for index, call in enumerate(choice.delta.tool_calls or ()):
                        call.index = index if call.index is None else call.index
                        call.type = "function"
                state.handle_chunk(chunk)
            reply = state.current_completion_snapshot
        functions = [call.function for call in reply.choices[0].message.tool_calls or ()]
        return [(function.name, function.arguments) for function in functions]

    def _responses_calls(self):
        reply = self.client.responses.create(
            model="m", input="Go.", **self._offer, stream=self.row["stream"]
        )
        if self.row["stream"]:  # The SDK's own helper ends in this event's response too.
            reply = [event for event in reply if event.type == "response.completed"][-1].response
        return [(i.name, i.arguments) for i in reply.output if i.type == "function_call"]

    def _anthropic_calls(self):
        if self.row["stream"]:
            with self.client.beta.messages.stream(**ASK, **self._offer, max_tokens=8192) as stream:
                reply = stream.get_final_message()
        else:
            reply = self.client.messages.create(**ASK, **self._offer, max_tokens=8192)
        return [(block.name, block.input) for block in reply.content if block.type == "tool_use"]

    def _gemini_calls(self):
        models, ask = self.client.models, {"model": "m", "contents": "Go."}
        if "partialArgs" in self.row["body"]:  # The SDK does not merge them.
            return None
        is_streamed = self.row["stream"]
        replies = (
            models.generate_content_stream(**ask)
            if is_streamed
            else [models.generate_content(**ask)]
        )
        return [(call.name, call.args) for reply in replies for call in reply.function_calls or ()]


def has_stop_reason(value):
    if isinstance(value, dict):
        is_final = value.get("type") == "response.completed"
        said = any(value.get(key) for key in STOP_KEYS)
        return is_final or said or has_stop_reason(list(value.values()))
    return isinstance(value, list) and any(map(has_stop_reason, value))


def schemas_of(row, calls):
    """The recorded request's own schemas, or open ones where it was not recorded."""
    if row["request"] is None:
        return {name: {"type": "object"} for name, _ in calls}
    schemas = {}
    for tool in row["request"].get("tools", ()):
        for declared in tool.get("functionDeclarations") or [tool.get("function", tool)]:
            if "name" in declared:
                schemas[declared["name"]] = {"type": "object"}
            for key in declared:
                if key.startswith(("parameters", "input_schema")) and declared[key]:
                    schemas[declared["name"]] = declared[key]
    return schemas


def is_valid(call, schemas, api):
    name, arguments = call
    if name not in schemas or api == "gemini":  # Its schemas are not standard.
        return name in schemas
    return jsonschema.Draft202012Validator(schemas[name]).is_valid(arguments)


def through_the_loop(replay, schemas):
    box, ran = argguard.Toolbox(parallel_safe=False), []
    for name, schema in schemas.items():
        box.register(name, schema, lambda _name=name, **given: ran.append((_name, given)))
    replay.requests.clear()
    result = argguard.run(
        replay.client,
        box,
        "Go.",
        model="m",
        api=replay.api,
        stream=replay.row["stream"],
        budget=argguard.Budget(max_turns=2),
    )
    return result, ran


def test_no_valid_call_is_refused_or_changed():
    total = unmerged = without_reason = 0
    for row in outside_cases("recorded_traffic"):
        replay, place = Replay(row), f"{row['path']}, step {row['step']}"
        expected = replay.sdk_calls()
        if row["stream"] and expected is None:
            # The accumulator stands in for the SDK, so that the loop is still held to something.
            expected = runnable(events_of(replay.api, replay.payloads()))
            assert bool(expected) == ("partialArgs" in row["body"]), place
            unmerged += len(expected)
        elif row["stream"] and not has_stop_reason(replay.payloads()):
            without_reason += len(expected)
            expected = []
        schemas = schemas_of(row, expected or [])
        expected = [call for call in expected or [] if is_valid(call, schemas, replay.api)]
        total += len(expected)

        result, ran = through_the_loop(replay, schemas)

        assert same([list(call) for call in ran], [list(call) for call in expected]), place
        assert not any(outcome.call.repairs for outcome in result.outcomes), place
        for request in replay.requests:
            assert not list(FAULTS_OF[replay.api](request)), place
        if row["stream"]:
            tools = [{"name": name, "parameters": schema} for name, schema in schemas.items()]
            assert runnable(events_of(replay.api, replay.payloads(), tools)) == expected, place
    print(f"{total} calls ran, {unmerged} that the SDK cannot merge; {without_reason} refused")
    assert total > 40


def test_the_transport_hands_on_every_valid_call():
    total = 0
    for row in outside_cases("recorded_traffic"):
        if row["api"] == "gemini" or (expected := (plain := Replay(row)).sdk_calls()) is None:
            continue
        if row["stream"] and not has_stop_reason(plain.payloads()):
            continue
        schemas = schemas_of(row, expected)
        if not all(is_valid(call, schemas, row["api"]) for call in expected):
            continue
        tools = [AS_TOOL[row["api"]](*entry) for entry in schemas.items()]

        assert Replay(row, GuardTransport, tools).sdk_calls() == expected, row["path"]
        total += len(expected)
    print(f"{total} calls came through the transport")
    assert total > 30
