"""Each framework with and without argguard, on the eleven inputs and every prefix of a call."""

import ast
import asyncio
import logging
import sys
import warnings
from collections import Counter

from mcp import Client, MCPError

from argguard.adapters.mcp import guard
from tests.support import bank_server
from tests.support.adapter_cases import ELEVEN, PREFIXES, grade
from tests.support.mcp_calls import answer_to, wrapped
from tests.support.measure import print_table
from tests.support.rigs import MODES, rig_for

CASES = ELEVEN | PREFIXES
GRADES = ("right", "refused", "wrong", "crashed")


def agent_grades(framework, options):
    for mode in (mode for mode in MODES if mode.framework == framework):
        with rig_for(mode, options) as rig:
            for name, case in CASES.items():
                crashed = False
                try:
                    rig.play(case.reply)
                except Exception:
                    crashed = True
                yield name, grade(case, rig.runs, crashed)


async def mcp_grades(server):
    grades = []
    async with Client(server) as client:
        for name, case in CASES.items():
            try:
                result = await answer_to(client, case.name, case.as_a_host_sends_it)
                runs = [] if result.is_error else [ast.literal_eval(result.content[0].text)]
            except MCPError:
                runs = []
            grades.append((name, grade(case, runs, False)))
    return grades


def row(label, graded):
    graded = list(graded)
    counts = Counter(verdict for _, verdict in graded)
    wrong = (name if name in ELEVEN else "prefixes" for name, v in graded if v == "wrong")
    return [label, len(graded), *(counts[v] for v in GRADES), ", ".join(dict.fromkeys(wrong))]


def main():
    warnings.simplefilter("ignore")
    logging.disable()
    stdio = wrapped(sys.executable, bank_server.__file__)
    rows = [
        row("LangChain", agent_grades("langchain", None)),
        row("with `GuardMiddleware`", agent_grades("langchain", {})),
        row("with `GuardTransport(reask=1)`", agent_grades("transport", {})),
        row("Pydantic AI", agent_grades("pydantic_ai", None)),
        row("with `GuardCapability`", agent_grades("pydantic_ai", {})),
        row("Agents SDK", agent_grades("agents", None)),
        row("with `guard`", agent_grades("agents", {})),
        row("MCP server", asyncio.run(mcp_grades(bank_server.bank()))),
        row("with `guard`", asyncio.run(mcp_grades(guard(bank_server.bank())))),
        row("with `argguard mcp`", asyncio.run(mcp_grades(stdio))),
    ]
    print_table("Agent runs and MCP calls", ["", "inputs", *GRADES, "wrong on"], rows)


if __name__ == "__main__":
    main()
