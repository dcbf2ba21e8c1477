"""Typed answers under the guard, in each framework and SDK."""

import asyncio
import json
import pickle
import threading
from typing import Annotated

import httpx2
import openai
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import (
    StructuredOutputValidationError,
    ToolStrategy,
)
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import FakeListChatModel
from pydantic import BaseModel, BeforeValidator, model_validator
from pydantic.json_schema import SkipJsonSchema

from argguard import GuardError
from argguard.adapters import openai_agents
from argguard.adapters.http import GuardTransport
from argguard.adapters.langchain import GuardMiddleware, GuardOutputParser
from argguard.adapters.pydantic_ai import GuardCapability
from argguard.testing import Reply, ScriptedModel
from tests.support import answers
from tests.support.answer_cases import MEANT, REPAIRABLE, UNUSABLE, WHOLE, Case, Person
from tests.support.answers import ASK, WAYS, Way, asking
from tests.support.rigs import agents, agents_model, langchain_model, pydantic_model

MORE_WAYS = {
    "ToolStrategy on Responses": Way(answers.langchain_agent(ToolStrategy, "responses")),
    "a bare response_format": Way(answers.langchain_agent(lambda t: t, streaming=True)),
    "json_schema": Way(answers.structured_output("json_schema")),
    "NativeOutput": Way(answers.pydantic_agent(pydantic_ai.NativeOutput, "responses")),
    "Agents SDK, streamed": Way(answers.sdk_agent("openai", stream=True), retries=False),
    "Agents SDK on Responses": Way(answers.sdk_agent("responses", stream=True), retries=False),
}
JSON_MODE = {"model": "m", "messages": ASK, "response_format": {"type": "json_object"}}


@pytest.mark.parametrize("name", WAYS | MORE_WAYS)
def test_none_is_wrong_and_a_repair_costs_no_request(name):
    way = (WAYS | MORE_WAYS)[name]
    with asking(way, {}) as script:
        repaired = {label: script.grade(case) for label, case in REPAIRABLE.items()}
        unusable = {label: script.grade(case) for label, case in UNUSABLE.items()}

    assert repaired == dict.fromkeys(REPAIRABLE, ("right", 1))
    assert unusable == dict.fromkeys(UNUSABLE, ("right", 2) if way.retries else ("refused", 1))


@pytest.mark.parametrize("api", ["openai", "responses", "anthropic"])
def test_in_a_stream_only_an_answer_that_was_held_is_repaired_or_asked_for_again(api):
    with asking(Way(answers.sdk_parse(api, stream=True)), {}) as script:
        repaired = {label: script.grade(case) for label, case in REPAIRABLE.items()}
        assert repaired == dict.fromkeys(REPAIRABLE, ("right", 1)) | {
            "trailing comma": ("refused", 1)
        }
        for case in UNUSABLE.values():
            assert script.grade(case) == ("refused", 1)
            assert isinstance(script.error, GuardError)
        assert script.grade(Case("```json\n{'age': true}\n```")) == ("right", 2)


def test_json_mode_without_a_schema_is_still_repaired_and_never_completed():
    with asking(Way(answers.structured_output("json_mode")), {}) as script:
        assert script.grade(REPAIRABLE["Python"]) == ("right", 1)
        assert script.grade(UNUSABLE["cut, but reported as finished"]) == ("right", 2)


def guarded_client(server, **options):
    http = httpx2.Client(transport=GuardTransport(**options))
    return openai.OpenAI(base_url=server.url, api_key="-", http_client=http, max_retries=0)


def test_json_streams_through_live():
    has_text, was_live = threading.Event(), []

    def pause(event):
        if isinstance(event, dict) and event["choices"][0]["finish_reason"]:
            was_live.append(has_text.wait(10))

    with ScriptedModel([WHOLE], pause=pause) as server:
        for chunk in guarded_client(server).chat.completions.create(**JSON_MODE, stream=True):
            if chunk.choices[0].delta.content:
                has_text.set()

    assert was_live == [True]


@pytest.mark.parametrize("stream", [False, True])
def test_a_refusal_or_a_call_is_not_taken_for_an_answer(stream):
    tools = [{"type": "function", "function": {"name": "look"}}]
    script = [Reply("I cannot.", ending="refused"), Reply("Looking.", calls=[("look", "{}")])]
    with ScriptedModel(script) as server:
        create = guarded_client(server).chat.completions.create
        asked = (create(**JSON_MODE, tools=tools, stream=stream) for _ in script)
        replies = [list(reply) if stream else [reply] for reply in asked]

    choices = [[piece.choices[0] for piece in reply] for reply in replies]
    said = [
        "".join((c.delta if stream else c.message).content or "" for c in own) for own in choices
    ]
    assert said == ["I cannot.", "Looking."]
    assert [own[-1].finish_reason for own in choices] == ["content_filter", "tool_calls"]


def test_a_library_above_the_sdk_can_tell_a_bad_reply_from_a_broken_server():
    with ScriptedModel([WHOLE[:-2]]) as server, pytest.raises(GuardError) as raised:
        guarded_client(server).chat.completions.create(**JSON_MODE)

    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.status_code) == ("truncated", 422)
    assert isinstance(error, json.JSONDecodeError)


@pytest.mark.parametrize("name", [name for name in WAYS if "parser" not in name])
def test_observing_changes_nothing_and_reports(name):
    seen, case = [], UNUSABLE["a key twice"]
    with asking(WAYS[name], None) as script:
        unguarded = script.grade(case)
    with asking(WAYS[name], {"observe": True, "report": seen.append}) as script:
        assert script.grade(case) == unguarded

    assert seen[0].error.code == "ambiguous"


def test_options_make_an_answer_strict_and_never_complete_one():
    way, extra = WAYS["Pydantic AI output tool"], Case(WHOLE[:-1] + ', "note": 1}')
    with asking(way, {"finished": True, "repair": "salvage"}) as script:
        assert script.grade(extra) == ("right", 1)
        assert script.grade(Case(WHOLE[:-2])) == ("right", 2)
    with asking(way, {"coerce": False, "extra": "closed", "feedback": "text"}) as script:
        assert script.grade(REPAIRABLE["string for a number"]) == ("right", 2)
        assert script.grade(extra) == ("right", 2)
        assert "Your answer was not accepted" in str(script.requests[1])


class Price(BaseModel):
    cents: Annotated[int, BeforeValidator(lambda text: int(str(text).replace(",", "")))]


@pytest.mark.parametrize(
    "name", ["LangChain `ToolStrategy`, streamed", "Pydantic AI output tool", "Agents SDK"]
)
def test_a_models_own_validator_still_decides(name):
    with asking(WAYS[name], {}, Price) as script:
        assert script.play(Case('{"cents": "1,200"}')) == Price(cents=1200)


class Account(BaseModel):
    name: str = "nobody"
    is_admin: SkipJsonSchema[bool] = False

    @model_validator(mode="before")
    @classmethod
    def takes_the_older_key(cls, data):
        return {"name": data["login"]} if "login" in data else data


@pytest.mark.parametrize(
    "name",
    [
        "LangChain `ToolStrategy`, streamed",
        "Pydantic AI output tool",
        "Pydantic AI `PromptedOutput`",
    ],
)
def test_a_hidden_field_cannot_be_set_and_a_validator_keeps_its_key(name):
    with asking(WAYS[name], {}, Account) as script:
        assert script.play(Case('{"name": "Jo", "is_admin": true}')) == Account(name="Jo")
        assert script.play(Case('{"login": "Jo"}')) == Account(name="Jo")
        assert len(script.requests) == 1


@pytest.mark.parametrize("name", ["Pydantic AI output tool", "Agents SDK"])
def test_a_list_stays_in_the_frameworks_own_wrapper(name):
    with asking(WAYS[name], {}, list[int]) as script:
        assert script.play(Case("{'response': [1, 2,]}")) == [1, 2]


def test_langchains_handle_errors_still_decides():
    def way(handling):
        strategy = lambda target: ToolStrategy(target, handle_errors=handling)  # noqa: E731
        return asking(Way(answers.langchain_agent(strategy, streaming=True)), {})

    with way(False) as script:
        assert script.grade(REPAIRABLE["fenced"]) == ("right", 1)
        assert script.grade(UNUSABLE["cut in a number"]) == ("refused", 1)
        assert isinstance(script.error, StructuredOutputValidationError)
        assert script.error.source.code == "truncated"
    with way("Once more.") as script:
        assert script.grade(UNUSABLE["true for a number"]) == ("right", 2)
        assert script.requests[1]["messages"][-1]["content"] == "Once more."


def test_langchain_with_an_untitled_json_schema():
    schema = {key: value for key, value in Person.model_json_schema().items() if key != "title"}
    with asking(Way(answers.langchain_agent(lambda given: given)), {}, schema) as script:
        assert script.play(REPAIRABLE["Python"]) == MEANT.model_dump()


def test_pydantic_ai_still_streams_partial_output():
    async def partials(server):
        model = pydantic_model(server, "openai")
        agent = pydantic_ai.Agent(model, output_type=Person, capabilities=[GuardCapability()])
        async with agent.run_stream("Who?") as result:
            return [person async for person in result.stream_output(debounce_by=None)]

    text = '{"age": 25, "member": true, "name": "Josephine"}'
    with ScriptedModel([Reply(calls=[("final_result", text)])], chunk_size=2) as server:
        names = [person.name for person in asyncio.run(partials(server))]

    assert len(set(names)) > 2 and names[-1] == "Josephine"


def test_the_agents_sdks_error_handler_gets_a_refusal():
    errors = []

    def fall_back(data):
        errors.append(data.error)
        return MEANT

    with ScriptedModel([Reply(WHOLE, ending="cut_off")]) as server:
        agent = agents.Agent("clerk", model=agents_model(server, "openai"), output_type=Person)
        agent = openai_agents.guard(agent).clone(name="twin")
        run = agents.Runner.run(agent, "Who?", error_handlers={"invalid_final_output": fall_back})
        result = asyncio.run(run)

    assert (result.final_output, errors[0].__cause__.code) == (MEANT, "truncated")


def test_the_output_parser_raises_langchains_exception_and_streams_one_value():
    parser = GuardOutputParser(Person)
    chain = FakeListChatModel(responses=[WHOLE[:-2], f"```json\n{WHOLE}\n```"]) | parser

    with pytest.raises(OutputParserException) as raised:
        chain.invoke("Who?")

    assert (raised.value.llm_output, raised.value.__cause__.code) == (WHOLE[:-2], "truncated")
    assert raised.value.send_to_llm and raised.value.observation.startswith("Your answer")
    assert list(chain.stream("Who?")) == [MEANT]
    assert '"age"' in parser.get_format_instructions() and chain.OutputType is Person


def test_the_nullable_that_smolagents_writes_takes_null():
    schema = {"type": "object", "properties": {"b": {"type": "integer", "nullable": True}}}
    tools = [{"type": "function", "function": {"name": "add", "parameters": schema}}]
    with ScriptedModel([Reply(calls=[("add", '{"b": null}')])]) as server:
        reply = guarded_client(server).chat.completions.create(model="m", messages=ASK, tools=tools)

    assert reply.choices[0].message.tool_calls[0].function.arguments == '{"b": null}'


@pytest.mark.parametrize("stream", [False, True])
def test_each_of_several_choices_is_repaired(stream):
    texts, key = ['{"n": 0,}', '{"n": 1}', "{'n': 2}"], "delta" if stream else "message"
    choices = [
        {"index": index, key: {"content": text}, "finish_reason": "stop"}
        for index, text in enumerate(texts)
    ]
    events = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices[::-1])
    body = events if stream else json.dumps({"choices": choices})
    inner = httpx2.MockTransport(lambda request: httpx2.Response(200, text=body))

    with httpx2.Client(transport=GuardTransport(inner)) as http:
        ask = {**JSON_MODE, "n": 3, "stream": stream}
        text = http.post("http://model.test/chat/completions", json=ask).text

    payloads = [json.loads(part.removeprefix("data: ")) for part in text.strip().split("\n\n")]
    with_text = [choice for p in payloads for choice in p["choices"] if choice[key]]
    said = {choice["index"]: json.loads(choice[key]["content"]) for choice in with_text}
    assert said == {index: {"n": index} for index in range(3)}


def test_langchain_with_tools_beside_a_union_of_answers():
    looked = []

    def look(name: str) -> str:
        """Look someone up."""
        looked.append(name)
        return "25"

    script = [
        Reply(calls=[("look", "{'name': 'Jo'}"), ("Person", WHOLE[:-2])]),
        Reply(calls=[("Person", WHOLE), ("Price", "{'cents': 1}")]),
        Reply(calls=[("Person", REPAIRABLE["Python"].text)]),
    ]
    with ScriptedModel(script) as server:
        model, strategy = langchain_model(server, "openai"), ToolStrategy(Person | Price)
        agent = create_agent(
            model, [look], response_format=strategy, middleware=[GuardMiddleware()]
        )
        state = asyncio.run(agent.ainvoke({"messages": ASK}))

    assert (state["structured_response"], looked, len(server.requests)) == (MEANT, ["Jo"], 3)


def test_pydantic_ai_with_a_union_in_the_text():
    way = Way(answers.pydantic_agent(lambda target: pydantic_ai.NativeOutput([target, Price])))
    text = '{"result": {"kind": "Person", "data": %s}}'
    with asking(way, {}) as script:
        wrong = Case(text % UNUSABLE["true for a number"].text)

        assert script.play(wrong, Case(text % REPAIRABLE["Python"].text)) == MEANT


def test_the_agents_sdk_with_a_model_that_the_run_supplies():
    agent = openai_agents.guard(agents.Agent("clerk", output_type=Person))
    with ScriptedModel([REPAIRABLE["fenced"].text]) as server:
        config = agents.RunConfig(model=agents_model(server, "responses"))
        result = asyncio.run(agents.Runner.run(agent, "Who?", run_config=config))

    assert result.final_output == MEANT
