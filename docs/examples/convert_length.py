"""Convert 125 cm to metres with one tool and a tight budget.

Without a key, a scripted model plays the part. With LLMTR_BASE_URL and LLMTR_API_KEY set,
`--live` asks upstage/solar-pro4 instead; those settings have not been tried live.
"""

import os
import sys
from decimal import Decimal
from typing import Annotated, Literal

from openai import OpenAI
from pydantic import Field

import argguard
from argguard.testing import Reply, ScriptedModel

MILLIMETRES = {"mm": 1, "cm": 10, "m": 1000, "km": 1_000_000}
Unit = Literal["mm", "cm", "m", "km"]
BUDGET = argguard.Budget(max_turns=4, max_calls=2, max_argument_chars=512)

box = argguard.Toolbox()


@box.tool(read_only=True)
def convert_length(value: Annotated[float, Field(ge=0)], from_unit: Unit, to_unit: Unit) -> float:
    """Convert a length from one unit to another."""
    return float(Decimal(str(value)) * MILLIMETRES[from_unit] / MILLIMETRES[to_unit])


def ask(client, model):
    result = argguard.run(
        client,
        box,
        "Convert 125 cm to m",
        model=model,
        budget=BUDGET,
        parallel=False,
        require_tool=True,
        request={"max_tokens": 1024},
    )
    for outcome in result.outcomes:
        print(outcome.call.name, outcome.call.arguments, "->", outcome.to_json())
    print(result.text)
    return result


def main():
    if "--live" in sys.argv:
        url, key = os.environ.get("LLMTR_BASE_URL"), os.environ.get("LLMTR_API_KEY")
        if not (url and key):
            sys.exit("--live needs LLMTR_BASE_URL and LLMTR_API_KEY")
        return ask(OpenAI(base_url=url, api_key=key, timeout=60), "upstage/solar-pro4")
    script = [
        # An unknown unit goes back to the model as an error, and the quotes are repaired.
        Reply(calls=[("convert_length", {"value": 125, "from_unit": "cm", "to_unit": "metres"})]),
        Reply(calls=[("convert_length", "{'value': 125, 'from_unit': 'cm', 'to_unit': 'm'}")]),
        "125 cm is 1.25 m.",
    ]
    with ScriptedModel(script) as model:
        return ask(OpenAI(base_url=model.url, api_key="unused"), "scripted")


if __name__ == "__main__":
    sys.exit(main().status != "answered")
