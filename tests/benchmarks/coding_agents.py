"""Four real coding agents on a scripted model, with and without the gateway.

python -m tests.benchmarks.coding_agents [AGENT...]

It needs Node 22 and installs the agents, so it is not among the benchmarks that run by default.
"""

import sys

from tests.support.coding_agents import AGENTS
from tests.support.coding_task import SCENARIOS, run_task
from tests.support.measure import print_table


def cell(agent, scenario):
    runs = [run_task(agent, scenario, way) for way in ("direct", "gateway")]
    if runs[1].outcome == "stopped":
        runs.append(run_task(agent, scenario, "forward"))
    return " / ".join(f"{run.outcome} ({run.generations})" for run in runs)


def main():
    agents = sys.argv[1:] or list(AGENTS)
    rows = ([scenario, *(cell(agent, scenario) for agent in agents)] for scenario in SCENARIOS)
    title = "Outcome (generations): direct / through the gateway / with --on-refusal forward"
    print_table(title, ["Scenario", *agents], rows)


if __name__ == "__main__":
    main()
