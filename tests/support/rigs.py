"""Each framework's real agent, on a scripted model, with or without argguard."""

import asyncio
import os
from contextlib import contextmanager
from typing import NamedTuple

os.environ |= {"LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1"}

import agents
import anthropic
import httpx2
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from argguard.adapters import openai_agents
from argguard.adapters.http import AsyncGuardTransport, GuardTransport
from argguard.adapters.langchain import GuardMiddleware
from argguard.adapters.pydantic_ai import GuardCapability
from argguard.testing import ScriptedModel


class Mode(NamedTuple):
    framework: str
    api: str
    stream: bool | str
    sync: bool

    def __str__(self):
        stream = {True: "streamed", False: "whole"}.get(self.stream, self.stream)
        return f"{self.framework}-{self.api}-{stream}-{'sync' if self.sync else 'async'}"


def async_client(model, api="openai"):
    """With its default HTTP client, an SDK tries to close it later, in another test's loop."""
    kind = anthropic.AsyncAnthropic if api == "anthropic" else openai.AsyncOpenAI
    return kind(api_key="-", base_url=model.url, max_retries=0, http_client=httpx2.AsyncClient())


def langchain_model(model, api, **settings):
    if api == "anthropic":
        return ChatAnthropic(
            model="m", base_url=model.url, api_key="-", max_retries=0, max_tokens=1000
        )
    settings |= {"use_responses_api": api == "responses", "max_retries": 0}
    settings.setdefault("http_async_client", httpx2.AsyncClient())
    return ChatOpenAI(model="m", base_url=model.url, api_key="-", **settings)


def pydantic_model(model, api):
    client = async_client(model, api)
    if api == "anthropic":
        provider = AnthropicProvider(anthropic_client=client)
        return AnthropicModel("m", provider=provider, settings={"max_tokens": 1000})
    kind = OpenAIResponsesModel if api == "responses" else OpenAIChatModel
    return kind("m", provider=OpenAIProvider(openai_client=client))


def agents_model(model, api):
    kind = agents.OpenAIResponsesModel if api == "responses" else agents.OpenAIChatCompletionsModel
    return kind("m", async_client(model, api))


def _langchain(model, mode, tools, options, wait):
    middleware = [] if options is None else [GuardMiddleware(**options)]
    agent = create_agent(langchain_model(model, mode.api), tools, middleware=middleware)
    return _langchain_run(agent, mode, wait)


def _transport(model, mode, tools, options, wait):
    clients = {}
    if options is not None:
        options = {"reask": 1, **options}
        clients["http_client"] = httpx2.Client(transport=GuardTransport(**options))
        clients["http_async_client"] = httpx2.AsyncClient(transport=AsyncGuardTransport(**options))
    agent = create_agent(langchain_model(model, mode.api, **clients), tools)
    return _langchain_run(agent, mode, wait)


def _langchain_run(agent, mode, wait):
    prompt = {"messages": [("user", "Pay.")]}

    async def drain():
        async for _ in agent.astream(prompt, stream_mode="messages"):
            pass

    if mode.stream == "events":
        return lambda: list(agent.stream_events(prompt, version="v3"))
    if mode.stream and mode.sync:
        return lambda: list(agent.stream(prompt, stream_mode="messages"))
    if mode.sync:
        return lambda: agent.invoke(prompt)
    return lambda: wait(drain() if mode.stream else agent.ainvoke(prompt))


def _pydantic_ai(model, mode, tools, options, wait):
    capabilities = [] if options is None else [GuardCapability(**options)]
    agent = pydantic_ai.Agent(
        pydantic_model(model, mode.api), tools=tools, capabilities=capabilities
    )

    async def drain():
        async with agent.run_stream("Pay.") as result:
            await result.get_output()

    async def ignore(context, events):
        async for _ in events:
            pass

    if mode.sync:
        return lambda: agent.run_sync("Pay.", event_stream_handler=ignore if mode.stream else None)
    return lambda: wait(drain() if mode.stream else agent.run("Pay."))


def _agents(model, mode, tools, options, wait):
    tools = [agents.function_tool(tool) for tool in tools]
    agent = agents.Agent("bank", model=agents_model(model, mode.api), tools=tools)
    if options is not None:
        agent = openai_agents.guard(agent, **options)

    async def drain():
        async for _ in agents.Runner.run_streamed(agent, "Pay.").stream_events():
            pass

    if mode.sync:
        return lambda: agents.Runner.run_sync(agent, "Pay.")
    return lambda: wait(drain() if mode.stream else agents.Runner.run(agent, "Pay."))


_BUILDERS = {
    "langchain": _langchain,
    "pydantic_ai": _pydantic_ai,
    "agents": _agents,
    "transport": _transport,
}
_APIS = ("openai", "responses", "anthropic")
MODES = [
    Mode(framework, api, stream, sync)
    for framework in _BUILDERS
    for api in (_APIS if framework in ("langchain", "pydantic_ai") else _APIS[:2])
    for stream in (False, True)
    for sync in (False, True)
    if (framework, stream, sync) != ("agents", True, True)  # The SDK has no such run.
] + [Mode("langchain", api, "events", True) for api in _APIS]


class Rig:
    """`play(*replies)` runs the agent once. After the replies, the model says it is done."""

    def __init__(self):
        self.runs, self.requests, self._replies = [], [], []

    def transfer_tool(self):
        def transfer(account: str, amount: int, dry_run: bool = False) -> str:
            """Move money."""
            self.runs.append((account, amount, dry_run))
            return "sent"

        return transfer

    def answer(self, request):
        self.requests.append(request)
        return self._replies.pop(0) if self._replies else "Done."

    def play(self, *replies):
        self.runs.clear()
        self.requests.clear()
        self._replies = list(replies)
        self.run()
        return self.runs


@contextmanager
def rig_for(mode, options, tools=None):
    """`options` is None for no guard. `tools` makes the functions, given the list of runs."""
    if options is not None:  # Tests read each error's code back from the history.
        options = {"feedback": "json", **options}
    rig = Rig()
    with ScriptedModel(rig.answer, chunk_size=16) as model, asyncio.Runner() as runner:
        functions = tools(rig.runs) if tools else [rig.transfer_tool()]
        rig.run = _BUILDERS[mode.framework](model, mode, functions, options, runner.run)
        yield rig
