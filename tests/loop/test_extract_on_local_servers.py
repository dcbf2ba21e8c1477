"""`extract` on a host that is not the API's maker, which only makes a grammar of the schema."""

import json

import httpx2
import ollama
import openai
import pytest
from pydantic import BaseModel, Field

import argguard
from argguard.testing import Reply, ScriptedModel
from tests.support.real_servers import llama_cpp_server, ollama_server

DESCRIPTION = "The page on which the invoice can be paid, and not the seller's home page."
ANSWER = '{"amount": 21}'


def invoice(description):
    class Invoice(BaseModel):
        amount: int
        link: str = Field("https://x", pattern="^https://", description=description)
        postcode: str = Field("00000", pattern=r"^\d{5}$")
        note: str = Field("", max_length=5000)

    return Invoice


Invoice = invoice(DESCRIPTION)


def test_the_prompt_gets_the_schema_and_the_grammar_only_its_structure():
    with ScriptedModel([ANSWER]) as model, model.client() as client:
        argguard.extract(client, Invoice, "Go.", model="m")

    [request] = model.requests
    grammar, prompt = json.dumps(request["response_format"]), request["messages"][0]["content"]
    assert all(word in prompt for word in (DESCRIPTION, "^https://", "5000"))
    assert "link" in grammar
    assert not any(word in grammar for word in ("pattern", "maxLength", "description"))


def test_the_makers_own_host_gets_the_whole_schema_once():
    with ScriptedModel([ANSWER]) as model:

        def to_loopback(request):
            return httpx2.post(f"{model.url}/chat/completions", content=request.content)

        http = httpx2.Client(transport=httpx2.MockTransport(to_loopback))
        with openai.OpenAI(
            base_url="https://api.openai.com/v1", api_key="-", http_client=http
        ) as c:
            argguard.extract(c, Invoice, "Go.", model="m")

    [request] = model.requests
    assert request["messages"] == [{"role": "user", "content": "Go."}]
    assert "^https://" in json.dumps(request["response_format"])


@pytest.mark.parametrize("status", [400, 500])
def test_a_host_that_rejects_the_format_is_asked_by_the_prompt(status):
    attempts, options = [], {"model": "m", "retries": 0}
    script = [Reply("Cannot make a grammar.", status=status), ANSWER]
    with ScriptedModel(script) as model, model.client() as client:
        got = argguard.extract(client, Invoice, "Go.", on_attempt=attempts.append, **options)

    assert got.amount == 21
    assert ["response_format" in request for request in model.requests] == [True, False]
    assert [attempt.error is None for attempt in attempts] == [False, True]


@pytest.mark.parametrize(("mode", "status"), [("native", 400), ("auto", 401), ("auto", 500)])
def test_any_other_rejection_is_the_sdks_own_error(mode, status):
    model = ScriptedModel([Reply("No.", status=status)])
    with model, model.client() as client, pytest.raises(openai.APIStatusError):
        argguard.extract(client, Invoice, "Go.", model="m", mode=mode)

    assert len(model.requests) == 1


def test_on_attempt_gets_each_response_with_its_cost():
    attempts = []
    script = [Reply('{"amount": "x"}', usage=(9, 4)), Reply("{amount: 21}", usage=(20, 3))]
    with ScriptedModel(script) as model, model.client() as client:
        argguard.extract(client, Invoice, "Go.", model="m", on_attempt=attempts.append)

    first, second = attempts
    assert first.response.choices[0].message.content == '{"amount": "x"}'
    assert (first.error.code, first.usage.total_tokens) == ("invalid", 13)
    assert (second.error, second.repairs[0].kind) == (None, "bare_key")


@pytest.fixture(scope="module")
def real_clients(tmp_path_factory):
    with (
        ollama_server(
            tmp_path_factory.mktemp("ollama"), ["template"], script="invoice"
        ) as ollama_url,
        llama_cpp_server(tmp_path_factory.mktemp("llama"), script="invoice") as llama_url,
    ):
        yield {
            "ollama": ollama.Client(ollama_url),
            "ollama /v1": openai.OpenAI(base_url=f"{ollama_url}/v1", api_key="-", max_retries=0),
            "llama.cpp": openai.OpenAI(base_url=f"{llama_url}/v1", api_key="-", max_retries=0),
        }


@pytest.mark.parametrize("server", ["ollama", "ollama /v1", "llama.cpp"])
def test_a_real_server_takes_the_defaults_and_reads_the_description(real_clients, server):
    attempts = []
    for target in (Invoice, invoice(DESCRIPTION * 2)):
        got = argguard.extract(
            real_clients[server], target, "Go.", model="template", on_attempt=attempts.append
        )
        assert got.amount == 21

    # The scripted model has one token for each byte of its prompt.
    short, long = (attempt.usage.input_tokens for attempt in attempts)
    assert long - short == len(DESCRIPTION)
