"""The SDKs' own types and accumulators judge whether the scripted model speaks their APIs."""

import subprocess
import sys

import httpx2
import openai
import pytest
from anthropic.types import Message
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from argguard.testing import Reply, ScriptedModel

REPLY = Reply("Let me see.", calls=[("f", {"a": 1}), ("g", '{"b": "é"}')], reasoning="I wonder.")
ASK = {"model": "m", "messages": [{"role": "user", "content": "Go."}]}


def test_chat_completions():
    sent = []
    with ScriptedModel([REPLY] * 2, pause=sent.append) as model, model.client() as client:
        whole = client.chat.completions.create(**ASK)
        with client.chat.completions.stream(**ASK) as stream:
            streamed = stream.get_final_completion()

    ChatCompletion.model_validate(whole.to_dict())
    TypeAdapter(list[ChatCompletionChunk]).validate_python(sent)
    for message in (whole.choices[0].message, streamed.choices[0].message):
        assert message.content == "Let me see."
        assert [c.function.arguments for c in message.tool_calls] == ['{"a": 1}', '{"b": "é"}']


def test_responses():
    sent = []
    with ScriptedModel([REPLY] * 2, pause=sent.append) as model, model.client() as client:
        whole = client.responses.create(model="m", input="Go.")
        with client.responses.stream(model="m", input="Go.") as stream:
            streamed = stream.get_final_response()

    Response.model_validate(whole.to_dict())
    TypeAdapter(list[ResponseStreamEvent]).validate_python(sent)
    assert whole.output_text == streamed.output_text == "Let me see."
    assert [item.arguments for item in streamed.output[2:]] == ['{"a": 1}', '{"b": "é"}']


def test_anthropic():
    with ScriptedModel([REPLY] * 2) as model, model.client("anthropic") as client:
        whole = client.messages.create(**ASK, max_tokens=9)
        with client.messages.stream(**ASK, max_tokens=9) as stream:
            streamed = stream.get_final_message()

    Message.model_validate(whole.to_dict())
    assert [block.input for block in streamed.content[2:]] == [{"a": 1}, {"b": "é"}]
    assert streamed.content[0].signature == "signature-2"


def test_gemini():
    with ScriptedModel([REPLY]) as model, model.client("gemini") as client:
        response = client.models.generate_content(model="m", contents="Go.")

    assert [call.args for call in response.function_calls] == [{"a": 1}, {"b": "é"}]
    assert response.model_version == "m"


def test_a_reply_can_be_computed_and_the_script_can_run_out():
    with ScriptedModel([lambda request: request["model"] * 2]) as model:
        client = openai.OpenAI(base_url=model.url + "/v1", api_key="unused")
        assert client.chat.completions.create(**ASK).choices[0].message.content == "mm"
        with pytest.raises(openai.BadRequestError, match="no reply for request 2"):
            client.chat.completions.create(**ASK)

    assert model.requests == [ASK, ASK]


def test_an_exception_in_the_script_reaches_the_test():
    with (
        pytest.raises(KeyError, match="absent"),
        ScriptedModel(lambda request: request["absent"]) as model,
        pytest.raises(openai.APIConnectionError),
    ):
        model.client().chat.completions.create(**ASK)


def test_it_needs_neither_hypothesis_nor_an_sdk():
    code = (
        "import sys; from argguard import run, StreamAccumulator;"
        "from argguard.testing import ScriptedModel;"
        "sys.exit(bool({'hypothesis', 'openai', 'anthropic', 'google.genai'} & set(sys.modules)))"
    )

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def chat_tool(name="f", **schema):
    function = {"name": name, "parameters": {"type": "object", **schema}}
    return {"tools": [{"type": "function", "function": function}]}


def claude_tool(**schema):
    return {"tools": [{"name": "f", "input_schema": schema}]}


def turns(key, *parts):
    return {key: [{"role": "user", "content": [part], "parts": [part]} for part in parts]}


GEMINI = "models/m:generateContent"
GEMINI_CALL = {"functionCall": {"name": "f"}}
GEMINI_REFERENCE = {"functionResponse": {"name": "f", "response": {"a": {"$ref": "#"}}}}
REFUSED = [
    ("chat/completions", chat_tool("a.b"), "does not match"),
    ("chat/completions", chat_tool(anyOf=[{}]), "anyOf at its root"),
    ("chat/completions", chat_tool(properties={"a": {"type": "array"}}), "its items"),
    ("chat/completions", {"messages": [{"tool_calls": [{"id": "c"}]}]}, "not followed"),
    ("chat/completions", {"messages": [{"role": "tool", "tool_call_id": "c"}]}, "no such call"),
    ("responses", {"tools": [{"type": "function", "name": "a" * 65}]}, "does not match"),
    ("responses", {"input": [{"type": "shell_call", "call_id": "c"}]}, "not followed"),
    ("responses", {"input": [{"type": "function_call_output", "call_id": "c"}]}, "no such call"),
    ("messages", claude_tool(), "must have the type"),
    ("messages", claude_tool(type="object", properties={"@type": {}}), "@type"),
    ("messages", turns("messages", {"type": "tool_use", "id": "c"}, {}), "not followed"),
    ("messages", turns("messages", {"type": "tool_result", "tool_use_id": "c"}), "no such call"),
    (GEMINI, {"tools": [{"functionDeclarations": [{"name": "3d"}]}]}, "does not match"),
    (GEMINI, turns("contents", GEMINI_CALL), "0 responses"),
    (GEMINI, turns("contents", GEMINI_CALL, GEMINI_REFERENCE), "$ref"),
]


def test_it_refuses_what_the_providers_refuse():
    with ScriptedModel(["Hi."]) as model, httpx2.Client(base_url=model.url) as client:
        for path, body, cause in REFUSED:
            response = client.post(f"/{path}", json=body)
            assert response.status_code == 400 and cause in response.text, body
        assert "Hi." in client.post("/chat/completions", json=ASK | chat_tool()).text
