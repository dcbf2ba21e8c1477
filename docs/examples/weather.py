"""The weather in three cities: each look-up starts while the model is still writing the next."""

import asyncio
import sys

from anthropic import AsyncAnthropic

import argguard
from argguard.testing import Reply, ScriptedModel

SAMPLE_CELSIUS = {"Istanbul": 18, "Oslo": 4, "Seoul": 11}

box = argguard.Toolbox()


@box.tool(read_only=True, timeout=5)
async def get_weather(city: str) -> dict[str, int]:
    """The temperature in a city now."""
    print(f"looking up {city!r}")
    await asyncio.sleep(0.05)  # A weather service would be asked here.
    if city not in SAMPLE_CELSIUS:
        raise argguard.ToolError(f"There is no station in {city}.")
    return {"celsius": SAMPLE_CELSIUS[city]}


def show(event):
    if event.kind == "text":
        print(event.text, end="", flush=True)
    elif event.kind == "preview":
        print(f"call {event.index} so far: {event.preview}")
    elif event.kind == "outcome":
        print(event.call.arguments, "->", event.outcome.to_json())


async def main():
    script = [
        Reply(calls=[("get_weather", {"city": city}) for city in SAMPLE_CELSIUS]),
        "It is 18 °C in Istanbul, 4 °C in Oslo and 11 °C in Seoul.\n",
    ]
    prompt = "What is the weather in Istanbul, Oslo and Seoul?"
    with ScriptedModel(script, chunk_size=12, pause=0.02) as model:
        async with AsyncAnthropic(base_url=model.url, api_key="unused") as client:
            return await argguard.arun(
                client, box, prompt, model="scripted", stream=True, on_event=show
            )


if __name__ == "__main__":
    sys.exit(asyncio.run(main()).status != "answered")
