"""Typed answers from each real SDK, in each mode."""

import asyncio
import enum
import inspect
import json
import subprocess
import sys
from decimal import Decimal
from typing import Annotated, Literal

import openai
import pytest
from pydantic import BaseModel, BeforeValidator, ValidationInfo, field_validator

import argguard
from argguard import GuardError
from argguard.testing import Reply, ScriptedModel
from tests.support.case_files import ROOT
from tests.support.loop import APIS, Way, bank, calling, exchanges

MODES = ("native", "tool", "prompt")
JO = '{"name": "Jo", "age": 25}'


class Person(BaseModel):
    name: str
    age: int


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Quote(BaseModel):
    text: str

    @field_validator("text")
    @classmethod
    def is_in_the_source(cls, text, info: ValidationInfo):
        if text not in info.context["source"]:
            raise ValueError("is not in the source")
        return text


def said(text, mode, name="Person", **fields):
    return Reply(calls=[(name, text)], **fields) if mode == "tool" else Reply(text, **fields)


def ask(script, target=Person, api="openai", **options):
    """The value or the refusal, and the requests that it took."""
    with ScriptedModel(script) as model, model.client(api) as client:
        try:
            got = argguard.extract(client, target, "Jo is 25", model="m", api=api, **options)
        except GuardError as error:
            got = error
    return got, model.requests


def where_the_schema_is(api, mode, request):
    match api, mode:
        case "openai", "native":
            assert request["response_format"]["json_schema"]["strict"] is True
            return request["response_format"]["json_schema"]["schema"]
        case "responses", "native":
            return request["text"]["format"]["schema"]
        case "anthropic", "native":
            return request["output_config"]["format"]["schema"]
        case "gemini", "native":
            assert request["generationConfig"]["responseMimeType"] == "application/json"
            return request["generationConfig"]["responseJsonSchema"]
        case "ollama", "native":
            return request["format"]
        case "ollama", _:  # It cannot be made to call a tool.
            return request["tools" if mode == "tool" else "messages"]
        case _, "tool":
            choice = request.get("tool_choice") or request["toolConfig"]
            assert choice == "required" or "Person" in str(choice)
            return request["tools"]
    keys = {"openai": "messages", "responses": "instructions", "anthropic": "system"}
    return request[keys.get(api, "systemInstruction")]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("api", APIS)
def test_one_request_shows_the_schema_and_gives_the_value(api, mode):
    got, [request] = ask([said(JO, mode)], api=api, mode=mode)

    assert got == Person(name="Jo", age=25)
    assert "integer" in str(where_the_schema_is(api, mode, request))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("api", APIS)
def test_a_cut_and_a_wrong_answer_are_asked_for_again(api, mode, stream):
    script = [
        said('{"name": "Jo", "age": 2', mode, ending="cut_off"),
        said('{"name": "Jo", "age": true}', mode),
        said(JO, mode),
    ]
    got, requests = ask(script, api=api, mode=mode, on_preview=[].append if stream else None)

    history = Way(api).history(requests[-1])
    assert (got, len(requests)) == (Person(name="Jo", age=25), 3)
    assert "cut off" in str(history) and "must be an integer, got true" in str(history[-1])
    assert "arguments" not in str(history[-1]) and "Answer again" in str(history[-1])


@pytest.mark.parametrize("api", APIS)
def test_each_refused_call_has_its_result_in_the_history(api):
    script = [calling(("Person", JO), ("Person", JO.replace("25", "26"))), said(JO, "tool")]
    got, requests = ask(script, api=api, mode="tool", feedback="json")

    results = exchanges(api, Way(api).history(requests[1]))
    assert (got.age, [result["code"] for _, result in results]) == (25, ["ambiguous"] * 2)


@pytest.mark.parametrize(
    ("reply", "code", "requests"),
    [
        ('{"name": "Jo"}', "invalid", 3),
        ("I cannot say.", "no_json", 3),
        ("", "no_json", 3),
        (Reply(JO, ending="cut_off"), "truncated", 3),
        (Reply(JO, ending="refused"), "refused", 1),
        (Reply(calls=[("search", JO)]), "unknown_tool", 3),
    ],
)
def test_the_last_attempts_own_error_is_raised(reply, code, requests):
    error, sent = ask(lambda request: reply)

    assert (error.code, len(sent)) == (code, requests)
    assert "arguments" not in error.to_json() and "call again" not in error.to_json()


def test_retries_bound_the_requests_and_an_sdks_exception_passes_through():
    assert len(ask(lambda request: "No.", retries=0)[1]) == 1
    assert len(ask(lambda request: "No.", retries=9)[1]) == 10
    with pytest.raises(openai.RateLimitError):
        ask([Reply(status=429)])


def test_a_dropped_stream_gives_no_answer():
    error, _ = ask([Reply(JO, ending="dropped")], on_preview=print)

    assert error.code == "provider_failed"


NODE = {"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#"}]}}
TARGETS = {
    "list": (list[Person], f"[{JO}]", [Person(name="Jo", age=25)]),
    "union": (Person | Cat, '{"kind": "cat"}', Cat(kind="cat")),
    "enum": (Colour, '"red"', Colour.RED),
    "string that holds JSON": (str, '"[1]"', "[1]"),
    "optional": (Person | None, "null", None),
    "decimal": (Decimal, "0.12345678901234567890123", Decimal("0.12345678901234567890123")),
    "recursive schema": (NODE, "[1, [2]]", [1, [2]]),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("target", "text", "value"), TARGETS.values(), ids=TARGETS)
def test_a_root_that_is_no_object(target, text, value, mode):
    name = target.__name__ if isinstance(target, type) else "Answer"
    sent = text if mode == "prompt" else f"{{'value': {text},}}"

    got, [request] = ask([said(sent, mode, name)], target, mode=mode)

    assert repr(got) == repr(value)
    assert ("'required': ['value']" in str(request)) == (mode != "prompt")


def test_the_wrapper_may_be_left_out_but_never_cut():
    assert ask([f"[{JO}]"], list[Person])[0] == [Person(name="Jo", age=25)]
    for text in (
        '{"value": [1, 2',
        '{"value": [1, 2], "value": [3]}',
        '{"value": [1], "and": [2]}',
    ):
        assert isinstance(ask([text], list[int], retries=0)[0], GuardError)


def test_the_null_of_a_strict_mode_is_a_key_left_out():
    got, _ = ask(['{"value": [{"kind": "cat", "lives": null}]}'], list[Cat | Person])
    error, _ = ask(['{"name": "Jo", "age": null}'], retries=0)

    assert (got, error.problems[0].code) == ([Cat(kind="cat", lives=9)], "type")


def test_a_before_validator_makes_no_value_of_the_null_of_a_strict_mode():
    class Plan(BaseModel):
        dry_run: Annotated[bool, BeforeValidator(lambda said: said in (True, "yes"))] = True

    assert ask(['{"dry_run": null}'], Plan)[0].dry_run is True
    assert ask(['{"dry_run": null}'], Plan, mode="prompt")[0].dry_run is False


def test_auto_uses_the_prompt_for_what_the_native_mode_cannot_say():
    got, [request] = ask(['{"a": 1}'], dict[str, int])

    assert got == {"a": 1} and "response_format" not in request
    assert "additionalProperties" in request["messages"][0]["content"]
    with pytest.raises(ValueError, match="free keys"):
        ask([], dict[str, int], mode="native")


@pytest.mark.parametrize(
    "text",
    [f"```json\n{JO}\n```", f'<tool_call>{{"name": "Person", "arguments": {JO}}}</tool_call>'],
)
def test_a_server_that_ignores_the_forced_call_costs_no_retry(text):
    assert ask([text], mode="tool")[0] == Person(name="Jo", age=25)


@pytest.mark.parametrize("mode", MODES)
def test_previews_are_plain_data_that_grows(mode):
    text, seen = json.dumps([{"name": "Josephine " * 30, "age": n} for n in range(9)]), []
    sent = f"Here:\n```json\n{text}\n```" if mode == "prompt" else f'{{"value": {text}}}'

    got, _ = ask([said(sent, mode, "Answer")], list[Person], mode=mode, on_preview=seen.append)

    sizes = [len(json.dumps(data)) for data in seen]
    assert len(seen) > 20 and sizes == sorted(sizes) and all(type(d) is list for d in seen)
    assert seen[-1] == json.loads(text) == [person.model_dump() for person in got]


@pytest.mark.parametrize("api", APIS)
def test_aextract(api):
    seen = []

    async def show(data):
        seen.append(data)

    async def main(client):
        async with getattr(client, "aio", client):
            return await argguard.aextract(
                client, Person, "Jo is 25", model="m", api=api, on_preview=show
            )

    with ScriptedModel(['{"name": "Jo"}', JO]) as model:
        got = asyncio.run(main(model.client(api, asynchronous=True)))

    assert (got.age, seen[-1]) == (25, json.loads(JO))


def test_a_plain_function_finds_the_schema_in_its_messages():
    def complete(*, messages, **others):
        assert '"age"' in messages[0]["content"]
        return "{name: 'Jo', age: '25'}"

    guard = argguard.Guard(Person, coerce=True)
    assert argguard.extract(complete, Person, "Jo is 25", model="m", coerce=True).age == 25
    assert argguard.extract(complete, guard, "Jo is 25", model="m").age == 25


def test_a_plain_function_may_stream_strings():
    seen = []

    got = argguard.extract(lambda **_: iter(JO), Person, "Who?", model="m", on_preview=seen.append)

    assert got.age == 25 and {"name": "J"} in seen


def test_commentary_is_no_part_of_the_answer():
    def respond(**request):
        parts = {"commentary": 'Maybe {"name": "Al", "age": 1}.', "final_answer": JO}
        output = [
            {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
            for phase, text in parts.items()
        ]
        return {"status": "completed", "output": output}

    assert argguard.extract(respond, Person, "Who?", model="m", api="responses").name == "Jo"


@pytest.mark.parametrize("mode", MODES)
def test_validators_get_the_context(mode):
    script = [said(f'{{"text": "{text}"}}', mode, "Quote") for text in ("made up", "to be")]

    got, requests = ask(script, Quote, mode=mode, context={"source": "to be or not"})

    assert got.text == "to be" and "is not in the source" in str(requests[1])


@pytest.mark.parametrize("stream", [False, True])
def test_the_loop_passes_its_context_to_tools_and_output(stream):
    box = argguard.Toolbox()

    @box.tool
    def cite(quote: Quote) -> str:
        """Cite."""
        return quote.text

    script = [calling(("cite", {"quote": {"text": "be"}})), '{"text": "x"}', '{"text": "or"}']
    result = Way(stream=stream).play(script, box, output=Quote, context={"source": "be or"})

    assert (result.outcomes[0].result, result.value.text, result.turns) == ("be", "or", 3)


@pytest.mark.parametrize("api", APIS)
def test_run_shows_the_schema_first_and_says_what_was_wrong_last(api):
    result = (way := Way(api)).play(lambda request: '{"name": "Jo"}', bank()[0], output=Person)

    assert "integer" in str(where_the_schema_is(api, "prompt", way.requests[0]))
    assert [problem.code for problem in result.error.problems] == ["max_failed_turns", "required"]
    assert (result.error.code, result.error.__cause__.code) == ("limit", "invalid")
    assert "in the answer" in str(result.messages[-1]) and "call again" not in str(result.messages)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"mode": "json"}, ValueError, "mode must be"),
        ({"retries": -1}, ValueError, "retries"),
        ({"temperature": 0}, TypeError, "request="),
        ({"on_preview": 3}, TypeError, "on_preview"),
        ({"request": {"response_format": {"type": "json_object"}}}, ValueError, "mode='prompt'"),
        ({"target": argguard.Guard(Person), "coerce": True}, TypeError, "its own options"),
    ],
)
def test_misuse_raises(options, error, words):
    with pytest.raises(error, match=words):
        ask([], **options)


@pytest.mark.parametrize("name", ["run", "arun", "extract", "aextract"])
def test_help_shows_the_required_model(name):
    parameter = inspect.signature(getattr(argguard, name)).parameters["model"]

    assert parameter.default is inspect.Parameter.empty


def test_a_type_checker_knows_the_target(tmp_path):
    program = """
from typing import Any, Literal, assert_type
import argguard
class P: ...
assert_type(argguard.extract(print, P, "?", model="m"), P)
assert_type(argguard.extract(print, list[P], "?", model="m"), list[P])
assert_type(argguard.extract(print, {"type": "object"}, "?", model="m"), Any)
assert_type(argguard.run(print, argguard.Toolbox(), "?", model="m", output=P).value, P | None)
plain = argguard.run(print, argguard.Toolbox(), "?", model="m")
other = argguard.run(print, argguard.Toolbox(), "?", model="m", output=Literal["a"])
union = argguard.run(print, argguard.Toolbox(), "?", model="m", output=P | int)
"""
    (path := tmp_path / "program.py").write_text(program)
    checked = subprocess.run([sys.executable, "-m", "mypy", path], capture_output=True, cwd=ROOT)

    assert checked.returncode == 0, checked.stdout.decode()


@pytest.mark.parametrize(
    "before",
    [
        '<think>Is it {"name": "Draft"}?</think>',
        "Is it {name: Draft}? No.</think>\n",
        "As in [1]: ",
        "See [the list] and {this}.\n```json\n",
    ],
)
def test_previews_start_at_the_answer(before):
    seen = []

    ask([before + JO], on_preview=seen.append, mode="prompt")

    assert len(seen) > 1 and all(isinstance(view, dict) for view in seen)
    assert "Dra" not in str(seen)


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_that_ollamas_parser_rejects_is_asked_for_again(stream):
    script = [Reply(calls=[("Person", "{'name'")]), said(JO, "tool")]

    got, _ = ask(script, api="ollama", mode="tool", on_preview=(lambda _: None) if stream else None)

    assert got == Person(name="Jo", age=25)
