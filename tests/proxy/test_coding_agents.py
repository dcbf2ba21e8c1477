"""No real coding agent fares worse behind the gateway. To opt in, set ARGGUARD_AGENTS."""

import pytest

from tests.support.coding_agents import AGENTS, needs_agents, offline
from tests.support.coding_task import SCENARIOS, run_on_granite, run_task
from tests.support.local_server import GRANITE, fetch, needs_real_model

pytestmark = needs_agents

# Here the model keeps to a call that the tool's own schema forbids. Codex's schemas are closed.
STAYS_INVALID = [*((agent, "never right") for agent in AGENTS), ("Codex", "an extra key")]
CAN_BE_DONE = [(a, s) for a in AGENTS for s in SCENARIOS if (a, s) not in STAYS_INVALID]


@pytest.mark.parametrize(("agent", "scenario"), CAN_BE_DONE)
def test_the_task_gets_done(agent, scenario):
    run = run_task(agent, scenario, "gateway")

    assert run.outcome == "done", run.printed


@pytest.mark.parametrize(("agent", "scenario"), STAYS_INVALID)
def test_a_call_that_stays_invalid_ends_in_one_sentence(agent, scenario):
    run = run_task(agent, scenario, "gateway")
    sentence = "after 3 attempts, because it did not fit the schema."

    assert (run.outcome, run.tries) == ("stopped", 3)
    assert sentence in run.printed
    if agent != "pi, Messages":  # There, pi prints the error's whole event.
        assert '"problems"' not in run.printed


@pytest.mark.parametrize(("agent", "scenario"), STAYS_INVALID)
def test_forwarding_lets_such_a_run_go_on(agent, scenario):
    run = run_task(agent, scenario, "forward")

    assert not run.is_worse_than(run_task(agent, scenario, "direct"))
    assert "argguard stopped" not in run.printed


@needs_real_model
def test_a_real_model_whose_server_leaks_its_calls_needs_the_gateway():
    fetch(GRANITE)

    assert offline(run_on_granite) == {"direct": {}, "gateway": {"hello.txt": "Hello, world"}}
