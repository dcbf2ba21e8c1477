"""A real model whose server leaks its calls. To opt in, set ARGGUARD_MODELS."""

import pytest

from tests.support.local_server import GRANITE, llama_server, needs_real_model
from tests.support.sdks import (
    cycle,
    each_api,
    each_way,
    final,
    plain_client,
)
from tests.support.servers import gateway

pytestmark = needs_real_model

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
NAMED = {"name": "get_weather", "description": "Get the current weather in a city."}
TOOLS = {
    "openai": [{"type": "function", "function": NAMED | {"parameters": SCHEMA}}],
    "responses": [{"type": "function", **NAMED, "parameters": SCHEMA}],
    "anthropic": [NAMED | {"input_schema": SCHEMA}],
}
QUESTION = [{"role": "user", "content": "What is the weather in Oslo?"}]


@pytest.fixture(scope="module")
def server():
    with llama_server(GRANITE, "--skip-chat-parsing", "--temp", "0", "-n", "80") as url:
        yield url.removesuffix("/v1")


@pytest.fixture(scope="module")
def guarded(server):
    with gateway(server) as running:
        yield running.url


def reply_to(client, api, stream, **request):
    """llama.cpp's Responses events lack the indexes that the SDK's accumulator needs."""
    if api == "responses" and stream:
        return list(client.responses.create(model="m", stream=True, **request))[-1].response
    return final(client, api, stream, **request)


def ask(url, api, stream):
    ran = []

    def get_weather(arguments):
        ran.append(arguments)
        return '{"celsius": 17}'

    with plain_client(url, api) as client:
        return ran, cycle(client, api, stream, get_weather, QUESTION, reply_to, tools=TOOLS[api])


def test_without_the_gateway_the_call_is_only_text(server):
    ran, text = ask(server, "openai", False)
    assert not ran and "get_weather" in text


@each_api
@each_way
def test_a_tool_cycle(guarded, api, stream):
    ran, text = ask(guarded, api, stream)
    assert ran == [{"city": "Oslo"}] and "17" in text
