"""Typed answers from a real model on a real server. To opt in, set ARGGUARD_MODELS."""

from contextlib import suppress

import httpx2
import openai
import pytest
from pydantic import BaseModel

import argguard
from argguard.adapters.http import GuardTransport
from tests.support.local_server import GRANITE, llama_server, needs_real_model

pytestmark = needs_real_model

ASK = {"model": "granite", "retries": 0, "request": {"temperature": 0, "max_tokens": 120}}


class Person(BaseModel):
    name: str
    age: int


@pytest.fixture(scope="module")
def client():
    with llama_server(GRANITE) as url:
        yield openai.OpenAI(base_url=url, api_key="unused", max_retries=0)


@pytest.mark.parametrize("mode", ["auto", "tool", "prompt"])
def test_one_request_gives_a_person(client, mode):
    person = argguard.extract(client, Person, "Jo is 25", mode=mode, **ASK)

    assert person == Person(name="Jo", age=25)


def test_a_list_with_previews(client):
    seen, prompt = [], "List the people as JSON: Jo is 25 and Sam is 31."

    people = argguard.extract(client, list[Person], prompt, on_preview=seen.append, **ASK)

    assert people == [Person(name="Jo", age=25), Person(name="Sam", age=31)]
    assert len(seen) > 3 and seen[-1] == [person.model_dump() for person in people]


def test_an_answer_cut_by_the_server_is_refused(client):
    with pytest.raises(argguard.GuardError) as raised:
        argguard.extract(client, Person, "Jo is 25", **ASK | {"request": {"max_tokens": 8}})

    assert raised.value.code == "truncated"


@pytest.mark.parametrize("mode", ["auto", "tool", "prompt"])
def test_a_list_that_is_longer_than_the_token_limit(client, mode):
    ages = {"Jo": 25, "Sam": 31, "Ada": 44, "Lin": 19, "Tom": 62, "Eva": 37, "Max": 53, "Ida": 28}
    prompt = "List the people as JSON: " + " ".join(f"{name} is {ages[name]}." for name in ages)
    request, attempts, people = {"temperature": 0, "max_tokens": 70}, [], []
    options = {"model": "granite", "mode": mode, "request": request, "on_attempt": attempts.append}

    with suppress(argguard.GuardError):  # So small a model may fail to go on.
        for person in argguard.extract_items(client, Person, prompt, **options):
            people.append(person)

    assert attempts[0].error.code == "truncated"
    assert people and all(ages[person.name] == person.age for person in people)
    assert len({person.name for person in people}) == len(people)


def test_the_transport_lets_a_streamed_answer_through(client):
    guarded = client.copy(http_client=httpx2.Client(transport=GuardTransport()))
    ask = {"model": "granite", "messages": [{"role": "user", "content": "Jo is 25"}]}

    with guarded.chat.completions.stream(**ask, temperature=0, response_format=Person) as stream:
        person = stream.get_final_completion().choices[0].message.parsed

    assert person == Person(name="Jo", age=25)
