"""Typed answers: the replies that every way in is given, and each framework's way to ask."""

import asyncio
from collections.abc import Callable
from contextlib import contextmanager
from typing import NamedTuple

import anthropic
import httpx2
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.output_parsers import PydanticOutputParser

from argguard.adapters import anthropic as anthropic_adapter
from argguard.adapters import openai_agents
from argguard.adapters.http import GuardTransport
from argguard.adapters.langchain import GuardMiddleware, GuardOutputParser
from argguard.adapters.pydantic_ai import GuardCapability
from argguard.testing import ScriptedModel
from tests.support.answer_cases import Person, Script
from tests.support.rigs import agents, agents_model, langchain_model, pydantic_model

ASK = [{"role": "user", "content": "Jo is 25."}]


class Way(NamedTuple):
    """`build(server, options, target, wait)` gives a function that asks. No options, no guard."""

    build: Callable
    retries: bool = True


def langchain_agent(strategy, api="openai", **settings):
    def build(server, options, target, wait):
        middleware = [] if options is None else [GuardMiddleware(**options)]
        model = langchain_model(server, api, **settings)
        agent = create_agent(model, [], response_format=strategy(target), middleware=middleware)
        return lambda: agent.invoke({"messages": ASK}, {"recursion_limit": 8})[
            "structured_response"
        ]

    return build


def http_client(options):
    return httpx2.Client(transport=None if options is None else GuardTransport(reask=1, **options))


def structured_output(method, names_the_schema=False):
    def build(server, options, target, wait):
        if options is not None and names_the_schema:
            options = {"per_tool": {"answer": {"schema": target.model_json_schema()}}, **options}
        model = langchain_model(server, "openai", http_client=http_client(options))
        return lambda: model.with_structured_output(target, method=method).invoke(ASK)

    return build


def output_parser(server, options, target, wait):
    own = PydanticOutputParser(pydantic_object=target)
    parser = own if options is None else GuardOutputParser(target, **{"coerce": True, **options})
    chain = langchain_model(server, "openai") | parser
    return lambda: chain.with_retry(stop_after_attempt=2, wait_exponential_jitter=False).invoke(ASK)


def pydantic_agent(marker, api="openai"):
    def build(server, options, target, wait):
        capabilities = [] if options is None else [GuardCapability(**options)]
        model = pydantic_model(server, api)
        agent = pydantic_ai.Agent(model, output_type=marker(target), capabilities=capabilities)
        return lambda: wait(agent.run("Jo is 25.")).output

    return build


def sdk_agent(api, stream=False):
    def build(server, options, target, wait):
        agent = agents.Agent("clerk", model=agents_model(server, api), output_type=target)
        agent = agent if options is None else openai_agents.guard(agent, **options)

        async def streamed():
            result = agents.Runner.run_streamed(agent, "Jo is 25.")
            async for _ in result.stream_events():
                pass
            return result

        return lambda: wait(streamed() if stream else agents.Runner.run(agent, "Jo.")).final_output

    return build


def sdk_parse(api, stream=False):
    def build(server, options, target, wait):
        fixed = {"api_key": "-", "base_url": server.url, "max_retries": 0}
        if api == "anthropic":
            guards = [] if options is None else [anthropic_adapter.GuardMiddleware(1, **options)]
            messages = anthropic.Anthropic(**fixed, middleware=guards).messages
            ask = {"messages": ASK, "max_tokens": 1000, "output_format": target}
            return _parsed(messages, ask, stream and "get_final_message", lambda r: r.parsed_output)
        client = openai.OpenAI(**fixed, http_client=http_client(options))
        if api == "responses":
            ask, final = {"input": ASK, "text_format": target}, stream and "get_final_response"
            return _parsed(client.responses, ask, final, lambda reply: reply.output_parsed)
        ask, final = {"messages": ASK, "response_format": target}, stream and "get_final_completion"
        return _parsed(client.chat.completions, ask, final, lambda r: r.choices[0].message.parsed)

    return build


def _parsed(resource, ask, final, value_of):
    def run():
        if not final:
            return value_of(resource.parse(model="m", **ask))
        with resource.stream(model="m", **ask) as stream:
            return value_of(getattr(stream, final)())

    return run


WAYS = {
    "LangChain `ToolStrategy`, streamed": Way(langchain_agent(ToolStrategy, streaming=True)),
    "LangChain `ProviderStrategy`": Way(langchain_agent(ProviderStrategy), retries=False),
    "LangChain `json_mode`, with the schema in `per_tool`": Way(
        structured_output("json_mode", True)
    ),
    "LangChain output parser": Way(output_parser),
    "Pydantic AI output tool": Way(pydantic_agent(pydantic_ai.ToolOutput)),
    "Pydantic AI `PromptedOutput`": Way(pydantic_agent(pydantic_ai.PromptedOutput)),
    "Agents SDK": Way(sdk_agent("openai"), retries=False),
    "OpenAI `chat.completions.parse`": Way(sdk_parse("openai")),
    "OpenAI `responses.parse`": Way(sdk_parse("responses")),
    "Anthropic `messages.parse`": Way(sdk_parse("anthropic")),
}


@contextmanager
def asking(way, options, target=Person):
    """A Script whose `play(*cases)` asks once through `way`."""
    script = Script()
    with ScriptedModel(script.answer, chunk_size=4) as server, asyncio.Runner() as runner:
        script.ask = way.build(server, options, target, runner.run)
        yield script
