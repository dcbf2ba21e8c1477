import pytest
from pydantic import BaseModel, Field
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, Tool
from pydantic_ai.exceptions import UsageLimitExceeded
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.test import TestModel
from pydantic_ai.usage import UsageLimits

from argguard.adapters.pydantic_ai import GuardCapability
from argguard.testing import Reply, ScriptedModel
from tests.support.adapter_cases import ELEVEN, MEANT, WHOLE, error_in, results
from tests.support.rigs import Rig, pydantic_model

pytestmark = pytest.mark.anyio


def agent_for(model, tools, report=None, **settings):
    capabilities = [GuardCapability(feedback="json", report=report)]
    llm = pydantic_model(model, "openai")
    return Agent(llm, tools=tools, capabilities=capabilities, **settings)


async def test_the_approver_sees_what_will_run_and_no_refused_call():
    rig, seen = Rig(), []
    calls = [("transfer", ELEVEN["fenced"].text, "good"), ("transfer", WHOLE[:33], "cut")]
    with ScriptedModel([Reply(calls=calls), "Done."]) as model:
        tools = [Tool(rig.transfer_tool(), requires_approval=True)]
        agent = agent_for(model, tools, seen.append, output_type=[str, DeferredToolRequests])
        paused = await agent.run("Pay.")
        (asked,) = paused.output.approvals
        await agent.run(
            message_history=ModelMessagesTypeAdapter.validate_json(paused.all_messages_json()),
            deferred_tool_results=DeferredToolResults(approvals={"good": True}),
        )

    assert rig.runs == [tuple(asked.args_as_dict().values())] == [MEANT]
    assert sorted(call.id for call in seen) == ["cut", "good"]


async def test_a_resumed_history_does_not_run_a_refused_calls_placeholder():
    runs = []

    def purge(older_than_days: int = 0) -> None:
        runs.append(older_than_days)

    with ScriptedModel([Reply(calls=[("purge", '{"older_than_days": 3')]), "No.", "No."]) as model:
        agent = agent_for(model, [purge])
        saved = (await agent.run("Tidy up.")).all_messages_json()
        await agent.run(message_history=ModelMessagesTypeAdapter.validate_json(saved)[:2])

    assert (runs, error_in(*results(model.requests[2]).values())["code"]) == ([], "truncated")


async def test_aliases_and_structured_output():
    class Purge(BaseModel):
        dry_run: bool = Field(False, alias="dryRun")

    def purge(options: Purge) -> str:
        return f"dry run: {options.dry_run}"

    calls = [("purge", {"dry_run": True}), ("purge", {"dryRun": True})]
    script = [Reply(calls=calls), Reply(calls=[("final_result", {"dryRun": True})])]
    with ScriptedModel(script) as model:
        result = await agent_for(model, [purge], output_type=Purge).run("Tidy up.")

    refused, ran = results(model.requests[1]).values()
    assert (error_in(refused)["code"], ran) == ("invalid", "dry run: True")
    assert result.output.dry_run


async def test_a_model_that_never_learns_meets_the_request_limit():
    rig = Rig()
    with ScriptedModel(lambda _: ELEVEN["true for a number"].reply) as model:
        agent = agent_for(model, [rig.transfer_tool()])
        with pytest.raises(UsageLimitExceeded):
            await agent.run("Pay.", usage_limits=UsageLimits(request_limit=4))

    assert (rig.runs, len(model.requests)) == ([], 4)


async def test_pydantic_ais_own_test_model_still_works():
    rig = Rig()
    await Agent(
        TestModel(), tools=[rig.transfer_tool()], capabilities=[GuardCapability(feedback="json")]
    ).run("-")

    assert len(rig.runs) == 1
