from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.caches import InMemoryCache
from langchain_core.tools import InjectedToolArg, InjectedToolCallId, StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field

from argguard.adapters.langchain import GuardMiddleware
from argguard.testing import Reply, ScriptedModel
from tests.support.adapter_cases import ELEVEN, MEANT, WHOLE, error_in, results, stored_arguments
from tests.support.rigs import Rig, langchain_model

PROMPT = {"messages": [("user", "Pay.")]}


def answers(tools, *calls, **options):
    with ScriptedModel([Reply(calls=calls), "Done."]) as model:
        middleware = [GuardMiddleware(feedback="json", **options)]
        create_agent(langchain_model(model, "openai"), tools, middleware=middleware).invoke(PROMPT)
    return list(results(model.requests[1]).values())


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_cache_does_not_replay_a_completed_call(api):
    rig = Rig()
    cut = Reply(calls=[("transfer", WHOLE[:33])])
    with ScriptedModel(lambda body: cut if len(body["messages"]) == 1 else "No.") as model:
        settings = {"streaming": True, "cache": InMemoryCache()}
        llm = langchain_model(model, api).model_copy(update=settings)
        agent = create_agent(
            llm, [rig.transfer_tool()], middleware=[GuardMiddleware(feedback="json")]
        )
        states = [agent.invoke(PROMPT) for _ in range(2)]

    assert [error_in(state["messages"][2].content)["code"] for state in states] == ["truncated"] * 2
    assert rig.runs == []


@pytest.mark.parametrize(
    "alias",
    [
        {"alias": "dryRun"},
        {"validation_alias": AliasChoices("dry", "d")},
        {"validation_alias": AliasPath("o", 1, "dry")},
    ],
)
def test_an_aliased_field_reaches_the_tool(alias):
    class Purge(BaseModel):
        dry_run: bool = Field(False, **alias)

    purge = StructuredTool.from_function(
        lambda dry_run: f"dry run: {dry_run}", name="purge", description="-", args_schema=Purge
    )

    assert answers([purge], ("purge", {"dry_run": True})) == ["dry run: True"]


def test_the_model_cannot_set_an_injected_argument():
    @tool
    def whoami(
        id: Annotated[str, InjectedToolCallId], user: Annotated[str, InjectedToolArg] = "guest"
    ) -> str:
        """Name the user."""
        return f"{user} {id}"

    refused, ran = answers([whoami], ("whoami", {"user": "admin"}), ("whoami", {}, "mine"))

    assert (error_in(refused)["problems"][0]["path"], ran) == ("/user", "guest mine")


def test_unknown_keys_pass_where_the_tool_allows_them():
    class Open(BaseModel):
        model_config = ConfigDict(extra="allow")
        a: int

    echo = StructuredTool.from_function(
        lambda **given: str(given), name="echo", description="-", args_schema=Open
    )

    assert answers([echo], ("echo", {"a": 1, "b": 2})) == ["{'a': 1, 'b': 2}"]


def test_a_tool_whose_schema_does_not_compile_never_runs_unchecked(caplog):
    schema = {"type": "object", "properties": {"a": {"type": "whole number"}}}
    echo = StructuredTool(name="echo", description="-", args_schema=schema, func=lambda a: "ran")
    fine = {"type": "object", "properties": {"a": {"type": "integer"}}}
    calls = ("echo", {"a": True}), ("echo", {"a": 1})

    assert [error_in(answer)["code"] for answer in answers([echo], *calls)] == ["denied"] * 2
    assert 'cannot check calls to "echo"' in caplog.text
    refused, ran = answers([echo], *calls, per_tool={"echo": {"schema": fine}})
    assert (error_in(refused)["code"], ran) == ("invalid", "ran")


def test_the_approver_sees_what_will_run():
    rig, thread = Rig(), {"configurable": {"thread_id": "1"}}
    with ScriptedModel([ELEVEN["fenced"].reply, "Done."]) as model:
        agent = create_agent(
            langchain_model(model, "openai"),
            [rig.transfer_tool()],
            middleware=[
                HumanInTheLoopMiddleware({"transfer": True}),
                GuardMiddleware(feedback="json"),
            ],
            checkpointer=InMemorySaver(),
        )
        (asked,) = agent.invoke(PROMPT, thread)["__interrupt__"][0].value["action_requests"]
        agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread)

    assert rig.runs == [tuple(asked["args"].values())] == [MEANT]


def test_a_model_that_later_middleware_swaps_in_is_checked():
    rig = Rig()
    with ScriptedModel([Reply(calls=[("transfer", WHOLE[:33])]), "Done."]) as model:

        @wrap_model_call
        def swap(request, handler):
            return handler(request.override(model=langchain_model(model, "openai", streaming=True)))

        middleware = [GuardMiddleware(feedback="json"), swap]
        llm = langchain_model(model, "openai")
        create_agent(llm, [rig.transfer_tool()], middleware=middleware).invoke(PROMPT)

    assert (rig.runs, error_in(*results(model.requests[1]).values())["code"]) == ([], "truncated")


@pytest.mark.parametrize("api", ["openai", "responses", "anthropic"])
def test_standard_content_blocks_are_rewritten(api):
    rig = Rig()
    calls = [("transfer", ELEVEN["fenced"].text), ("transfer", WHOLE[:33])]
    with ScriptedModel([Reply("Paying.", calls=calls), "Done."]) as model:
        llm = langchain_model(model, api).model_copy(update={"output_version": "v1"})
        agent = create_agent(
            llm, [rig.transfer_tool()], middleware=[GuardMiddleware(feedback="json")]
        )
        list(agent.stream(PROMPT, stream_mode="messages"))

    assert rig.runs == [MEANT]
    assert [tuple(a.values()) for a in stored_arguments(model.requests[1])] == [MEANT, ()]


def test_arguments_that_are_no_object_do_not_crash_the_run():
    rig = Rig()
    script = [Reply(calls=[("transfer", "[1]")]), Reply(calls=[("transfer", WHOLE)]), "Done."]
    with ScriptedModel(script) as model:
        llm = langchain_model(model, "openai")
        create_agent(
            llm, [rig.transfer_tool()], middleware=[GuardMiddleware(feedback="json")]
        ).invoke(PROMPT)

    assert rig.runs == [MEANT]
    assert error_in(model.requests[1]["messages"][-1]["content"])["code"] == "invalid"


def test_a_structured_answer_is_not_an_unknown_tool():
    class Receipt(BaseModel):
        total: int

    with ScriptedModel([Reply(calls=[("Receipt", {"total": 3})])]) as model:
        agent = create_agent(
            langchain_model(model, "openai"),
            [Rig().transfer_tool()],
            response_format=ToolStrategy(Receipt),
            middleware=[GuardMiddleware(feedback="json")],
        )
        state = agent.invoke(PROMPT)

    assert (state["structured_response"], len(state["messages"])) == (Receipt(total=3), 3)
