import json
import sys
from pathlib import Path

import pytest

from argguard.adapters.openai_agents import guard
from argguard.testing import Reply, ScriptedModel
from tests.support.adapter_cases import ELEVEN, MEANT, WHOLE, error_in, results, stored_arguments
from tests.support.rigs import Rig, agents, agents_model, async_client

pytestmark = pytest.mark.anyio
FENCED, TRUE = ELEVEN["fenced"], ELEVEN["true for a number"]


def bank(model, *, api="openai", named=False, **tool_options):
    """The agent, its runs and a RunConfig. A model given by name is resolved by the run."""
    rig = Rig()
    tool = agents.function_tool(rig.transfer_tool(), **tool_options)
    provider = agents.OpenAIProvider(
        openai_client=async_client(model), use_responses=api == "responses"
    )
    agent = agents.Agent("bank", model="m" if named else agents_model(model, api), tools=[tool])
    return agent, rig.runs, agents.RunConfig(model_provider=provider)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["openai", "responses"])
async def test_a_model_given_by_name(api, stream):
    for name, case in ELEVEN.items():
        if api == "responses" and case.ending == "cut_off":
            case = case._replace(ending="normal")  # Otherwise the SDK raises before any hook.
        with ScriptedModel([case.reply, "Done."]) as model:
            agent, runs, config = bank(model, api=api, named=True)
            config.tool_not_found_behavior = "return_error_to_model"
            if stream:
                result = agents.Runner.run_streamed(
                    guard(agent, feedback="json"), "Pay.", run_config=config
                )
                [_ async for _ in result.stream_events()]
            else:
                await agents.Runner.run(guard(agent, feedback="json"), "Pay.", run_config=config)

        assert runs == ([] if case.code else [MEANT]), name
        assert len(stored_arguments(model.requests[1])) == 1, name
        if case.code not in (None, "unknown_tool"):
            assert case.code in ("any", error_in(*results(model.requests[1]).values())["code"])


async def test_a_model_that_the_run_puts_in_its_place_is_checked():
    with ScriptedModel([TRUE.reply, FENCED.reply, "Done."]) as model:
        agent, runs, config = bank(model)
        config.model = agents_model(model, "openai")
        await agents.Runner.run(guard(agent, feedback="json"), "Pay.", run_config=config)

    codes = [error_in(result)["code"] for result in results(model.requests[2]).values()]
    assert (runs, codes) == ([], ["invalid", "syntax"])


@pytest.mark.parametrize("named", [False, True])
async def test_the_approver_sees_what_will_run_and_no_refused_call(named):
    mixed = Reply(calls=[("transfer", FENCED.text), ("transfer", WHOLE[:33], "cut")])
    script = [mixed, Reply(calls=[("transfer", WHOLE)]), "Done."] if named else [mixed, "Done."]
    with ScriptedModel(script) as model:
        agent, runs, config = bank(model, named=named, needs_approval=True)
        agent = guard(agent, feedback="json")
        paused = await agents.Runner.run(agent, "Pay.", run_config=config)
        assert [json.loads(item.arguments) for item in paused.interruptions] == [json.loads(WHOLE)]

        state = await agents.RunState.from_string(agent, paused.to_state().to_string())
        state.approve(state.get_interruptions()[0], always_approve=True)
        await agents.Runner.run(agent, state, run_config=config)

    assert runs == [MEANT]
    assert error_in(results(model.requests[-1])["cut"])["code"] == "truncated"


async def test_handoffs_and_clones_stay_guarded_and_the_original_is_untouched():
    seen = []

    class Hooks(agents.AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            seen.append(tool.name)

        async def on_llm_end(self, context, agent, response):
            seen.append("reply")

    hand_off = Reply(calls=[("transfer_to_bank", "{}")])
    with ScriptedModel([hand_off, TRUE.reply, FENCED.reply, "Done."]) as model:
        agent, runs, _ = bank(model)
        agent.hooks = hooks = Hooks()
        desk = agents.Agent("desk", model=agent.model, handoffs=[agent])
        agent.handoffs.append(desk)
        await agents.Runner.run(
            guard(desk, feedback="json").clone(name="front", hooks=None), "Pay."
        )

    assert (runs, seen) == ([MEANT], ["reply", "reply", "transfer", "reply"])
    assert (desk.handoffs, agent.hooks, type(agent)) == ([agent], hooks, agents.Agent)


async def test_a_handoff_that_is_added_later_is_guarded():
    with ScriptedModel([Reply(calls=[("transfer_to_bank", "{}")]), TRUE.reply, "Done."]) as model:
        agent, runs, _ = bank(model)
        desk = guard(agents.Agent("desk", model=agent.model))
        desk.handoffs.append(agent)
        result = await agents.Runner.run(desk, "Pay.")

    assert (runs, result.last_agent.name) == ([], "bank")


async def test_an_agent_used_as_a_tool():
    ask = Reply(calls=[("ask_bank", "{'input': 'Pay.'}")])
    with ScriptedModel([ask, TRUE.reply, FENCED.reply, "Paid.", "Done."]) as model:
        agent, runs, _ = bank(model)
        tool = guard(agent, feedback="json").as_tool("ask_bank", "Ask the bank.")
        desk = guard(agents.Agent("desk", model=agent.model, tools=[tool]))
        result = await agents.Runner.run(desk, "Pay.")

    assert (runs, result.final_output) == ([MEANT], "Done.")


async def test_tools_from_an_mcp_server():
    script = Path(__file__).parents[1] / "support" / "bank_server.py"
    server = agents.mcp.MCPServerStdio({"command": sys.executable, "args": [str(script)]})
    with ScriptedModel([TRUE.reply, FENCED.reply, "Done."]) as model:
        async with server:
            agent = agents.Agent("bank", model=agents_model(model, "openai"), mcp_servers=[server])
            await agents.Runner.run(guard(agent, feedback="json"), "Pay.")

    refused, ran = results(model.requests[2]).values()
    assert error_in(refused)["code"] == "invalid"
    assert repr(MEANT) in ran


async def test_a_cut_off_responses_reply_is_counted():
    cut = ELEVEN["cut after a digit"].reply
    with ScriptedModel([cut, Reply(calls=[("transfer", WHOLE)]), "Done."]) as model:
        agent, runs, _ = bank(model, api="responses")
        result = await agents.Runner.run(guard(agent, feedback="json"), "Pay.")

    assert (runs, result.context_wrapper.usage.total_tokens) == ([MEANT], 45)
