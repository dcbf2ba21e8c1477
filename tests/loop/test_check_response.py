"""Whole responses as the real SDKs give them, and the lines of each provider's batches."""

import json

import pytest
from anthropic.types.messages import MessageBatchIndividualResponse
from google.genai import types as gemini
from pydantic import BaseModel

import argguard
from argguard.testing import Reply
from tests.support.loop import APIS, response_to

JO = '{"name": "Jo", "age": 25}'


class Person(BaseModel):
    name: str
    age: int


def body_of(response):
    return response.model_dump(mode="json", by_alias=True, exclude_none=True)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("reply", [Reply(f"```json\n{JO}\n```"), Reply(calls=[("save", JO)])])
def test_the_text_or_the_one_call_is_the_answer(api, reply):
    response = response_to(reply, api)

    for given in (response, body_of(response), json.dumps(body_of(response))):
        assert argguard.check_response(given, Person).value == Person(name="Jo", age=25)


@pytest.mark.parametrize("api", APIS)
def test_a_cut_off_turn_is_refused_however_whole_it_looks(api):
    result = argguard.check_response(response_to(Reply("12", ending="cut_off"), api), int)

    assert (result.error.code, result.error.raw) == ("truncated", "12")


def test_a_cut_off_message_in_a_completed_response_is_refused():
    content = [{"type": "output_text", "text": "12"}]
    message = {"type": "message", "role": "assistant", "status": "incomplete", "content": content}
    response = {"object": "response", "status": "completed", "output": [message]}

    assert argguard.check_response(response, int).error.code == "truncated"


@pytest.mark.parametrize("api", ["openai", "responses", "anthropic", "gemini"])
def test_a_refusal_is_that_error(api):
    result = argguard.check_response(response_to(Reply(JO, ending="refused"), api), Person)

    assert result.error.code == "refused"


def test_two_different_calls_are_no_answer():
    reply = Reply(calls=[("save", JO), ("save", JO.replace("25", "26"))])

    assert argguard.check_response(response_to(reply, "openai"), Person).error.code == "ambiguous"


def test_options_and_repairs_are_those_of_check():
    response = response_to(Reply('{"name": "Jo", "age": "25",}'), "openai")

    assert argguard.check_response(response, Person).error.problems[0].path == "/age"
    result = argguard.check_response(response, Person, coerce=True)
    assert (result.value.age, result.repairs[0].kind) == (25, "trailing_comma")


def anthropic_line(**result):
    return MessageBatchIndividualResponse.model_validate({"custom_id": "a", "result": result})


def openai_line(status, body, error=None):
    response = body and {"status_code": status, "request_id": "req_1", "body": body}
    return {"id": "batch_req_1", "custom_id": "a", "response": response, "error": error}


def test_a_line_of_each_batch():
    chat, responses, message, content = (response_to(Reply(JO), api) for api in APIS[:4])
    lines = [
        openai_line(200, body_of(chat)),
        openai_line(200, body_of(responses)),
        anthropic_line(type="succeeded", message=message),
        gemini.InlinedResponse(response=content),
        {"key": "a", "response": body_of(content)},
        {"key": "a", "response": content.to_json_dict()},
    ]

    assert [argguard.check_response(line, Person).value.age for line in lines] == [25] * 6


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
FAILED_LINES = {
    "has expired": openai_line(0, None, {"code": "batch_expired", "message": "It has expired."}),
    "No such model": openai_line(404, {"error": {"message": "No such model", "code": None}}),
    "Overloaded": anthropic_line(type="errored", error=OVERLOADED),
    "canceled": anthropic_line(type="canceled"),
    "is expired": anthropic_line(type="expired"),
    "Bad image": gemini.InlinedResponse(error=gemini.JobError(code=3, message="Bad image")),
    "not a JSON object": '{"custom_id": "a", "respo',
    "no whole response": {"name": "Jo", "age": 25},
}


@pytest.mark.parametrize(("cause", "line"), FAILED_LINES.items(), ids=list(FAILED_LINES))
def test_a_line_without_a_response_names_the_cause(cause, line):
    error = argguard.check_response(line, Person).error

    assert error.code == "provider_failed" and cause in error.message


def test_what_is_no_kind_of_response_is_the_programs_mistake():
    with pytest.raises(TypeError, match="response must be"):
        argguard.check_response(None, Person)
