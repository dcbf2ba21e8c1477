"""The gateway and the loop before a real Ollama and a real llama.cpp, in each of their APIs."""

from typing import NamedTuple

import httpx2
import pytest

import argguard
from argguard._providers.codecs import CODECS
from tests.support.real_servers import RECEIPT, llama_cpp_server, ollama_server
from tests.support.scripted_gguf import TOKENS_BEFORE_THE_CUT
from tests.support.sdks import calls_in, each_way, final, plain_client, text_in
from tests.support.servers import gateway
from tests.support.wire import SCHEMA, answered, path_of, read_reply, request_of

SHARED_APIS = ("openai", "responses", "anthropic")
OLLAMA_APIS = (*SHARED_APIS, "ollama")
ASKED_AGAIN = [7]  # What the model pays in any turn but its first.


class Case(NamedTuple):
    script: str
    amounts: list
    prose: str | None = ""  # None where it depends on how much of a refused turn was streamed.
    model: str = "template"
    max_tokens: int = 100


ON_BOTH = {
    "prose": Case("prose", [], "Nothing to pay."),
    "a call": Case("call", [7]),
    "a call after prose": Case("prose_call", [5], "I will pay."),
    "two calls": Case("two", [1, 2]),
    "invalid": Case("invalid", ASKED_AGAIN, None),
    "cut off": Case("cut", ASKED_AGAIN, max_tokens=TOKENS_BEFORE_THE_CUT),
    "leaked": Case("leak", [8], "Let me pay."),
    "leaked and malformed": Case("broken_leak", ASKED_AGAIN),
}
ON_OLLAMA = ON_BOTH | {
    "swallowed": Case("malformed", ASKED_AGAIN),
    "XML after prose": Case("xml_prose_call", [5], "I will pay that.", "qwen3-coder"),
    "two in XML": Case("xml_two", [1, 2], model="qwen3-coder"),
    "undeclared": Case("xml_undeclared", ASKED_AGAIN, None, "qwen3-coder"),
}
PARSER_FAULTS = {
    "qwen3": "malformed",
    "qwen3-coder": "xml_malformed",
    "gpt-oss": "harmony_malformed",
}


class Urls(NamedTuple):
    direct: str
    guarded: str


@pytest.fixture(scope="module")
def on_ollama(tmp_path_factory):
    with ollama_server(tmp_path_factory.mktemp("ollama")) as url, gateway(f"{url}/v1") as running:
        yield Urls(url, running.url)


@pytest.fixture(scope="module")
def on_llama_cpp(tmp_path_factory):
    with llama_cpp_server(tmp_path_factory.mktemp("llama")) as url, gateway(url) as running:
        yield Urls(url, running.url)


def ask(url, api, stream, case, later=()):
    request = request_of(
        api, stream, model=case.model, system=case.script, max_tokens=case.max_tokens, later=later
    )
    response = httpx2.post(url + path_of(api, stream), json=request, timeout=10, trust_env=False)
    assert response.status_code == 200, response.text
    return read_reply(api, stream, response.text)


def check_gateway(url, api, stream, case):
    seen = ask(url, api, stream, case)

    assert seen.amounts == case.amounts
    assert "<" not in seen.text and case.prose in (None, seen.text.strip())
    if seen.calls:
        history = [message for call in seen.calls for message in answered(api, call, RECEIPT)]
        assert ask(url, api, stream, case, history) == ("Done.", [])


def check_loop(url, api, stream, case):
    box, paid = argguard.Toolbox(parallel_safe=False), []
    box.register("pay", SCHEMA, lambda amount: paid.append(amount))
    request = request_of(api, stream, system=case.script, max_tokens=case.max_tokens)
    prompt = request.pop(CODECS[api].history_key)
    own = {key: request[key] for key in request.keys() - {"model", "stream", "tools"}}
    base_url = f"{url}/v1" if api in ("openai", "responses") else url
    # No result is the bare receipt, so the model calls on until the last turn, where none runs.
    turns = 3 if case.amounts is ASKED_AGAIN else 2

    with CODECS[api].new_client("unused", base_url, retry=False) as client:
        result = argguard.run(
            client,
            box,
            prompt,
            model=case.model,
            api=api,
            stream=stream,
            request=own,
            leaked_calls=True,
            budget=argguard.Budget(max_turns=turns, max_seconds=10),
        )

    assert paid == case.amounts
    if case.amounts:  # The server took the history, and the model called again.
        assert (result.turns, result.outcomes[-1].error.code) == (turns, "skipped")


@each_way
@pytest.mark.parametrize("api", OLLAMA_APIS)
@pytest.mark.parametrize("name", ON_OLLAMA)
def test_ollama(on_ollama, name, api, stream):
    case = ON_OLLAMA[name]
    if (api, stream) == ("responses", False) and name.endswith("after prose"):
        case = case._replace(prose="")  # The server itself leaves out the prose here.

    check_gateway(on_ollama.guarded, api, stream, case)
    check_loop(on_ollama.direct, api, stream, case)


@each_way
@pytest.mark.parametrize("api", OLLAMA_APIS)
@pytest.mark.parametrize("model", PARSER_FAULTS)
def test_a_call_that_ollamas_parser_rejects_is_asked_for_again(on_ollama, model, api, stream):
    case = Case(PARSER_FAULTS[model], ASKED_AGAIN, model=model)

    check_gateway(on_ollama.guarded, api, stream, case)
    check_loop(on_ollama.direct, api, stream, case)


@each_way
@pytest.mark.parametrize("api", SHARED_APIS)
@pytest.mark.parametrize("name", ON_BOTH)
def test_llama_cpp(on_llama_cpp, name, api, stream):
    check_gateway(on_llama_cpp.guarded, api, stream, ON_BOTH[name])
    check_loop(on_llama_cpp.direct, api, stream, ON_BOTH[name])


def test_without_argguard_the_bad_calls_arrive(on_ollama, on_llama_cpp):
    undeclared = ask(on_ollama.direct, "responses", True, ON_OLLAMA["undeclared"])

    assert [call.name for call in undeclared.calls] == ["wipe_disk"]
    assert ask(on_llama_cpp.direct, "openai", True, ON_BOTH["invalid"]).amounts == [13]


@pytest.mark.parametrize("api", SHARED_APIS)
@pytest.mark.parametrize("name", ["XML after prose", "two in XML", "undeclared", "leaked"])
def test_the_sdks_own_helpers_assemble_what_ollama_streams(on_ollama, name, api):
    case = ON_OLLAMA[name]
    request = request_of(api, True, model=case.model, system=case.script)
    del request["stream"]

    with plain_client(on_ollama.guarded, api) as client:
        reply = final(client, api, True, **request)

    assert calls_in(reply) == [{"amount": amount} for amount in case.amounts]
    assert case.prose in (None, text_in(reply).strip())
