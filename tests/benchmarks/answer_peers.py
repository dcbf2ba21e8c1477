"""The rows of the `answers` benchmark that run in its scratch environment, printed as JSON."""

import json
import logging
import warnings

import dspy
import httpx2
import instructor
import litellm
import openai

from argguard.adapters.http import GuardTransport
from argguard.testing import ScriptedModel
from tests.support.answer_cases import Person, Script, tally

NAMED = {"per_tool": {"answer": {"schema": Person.model_json_schema()}}}


def http_client(options):
    return httpx2.Client(transport=None if options is None else GuardTransport(**options))


def by_instructor(mode):
    def build(server, options):
        http = http_client(options)
        sdk = openai.OpenAI(base_url=server.url, api_key="-", max_retries=0, http_client=http)
        create = instructor.from_openai(sdk, mode=mode).chat.completions.create
        ask = {"model": "m", "response_model": Person, "max_retries": 1}
        return lambda: Person(**dict(create(**ask, messages=[{"role": "user", "content": "Jo"}])))

    return build


def by_dspy(server, options):
    litellm.client_session = http_client(options)
    settings = {"api_base": server.url, "api_key": "-", "cache": False, "num_retries": 0}
    lm = dspy.LM("openai/gpt-4o-mini", engine="litellm", model_type="chat", **settings)
    predict = dspy.Predict("text -> name: str, member: bool, age: int")

    def ask():
        with dspy.context(lm=lm, adapter=dspy.JSONAdapter()):
            return Person(**predict(text="Jo is 25.").toDict())

    return ask


def row(label, build, options):
    script = Script()
    with ScriptedModel(script.answer) as server:
        script.ask = build(server, options)
        return [label, *tally(script)]


def main():
    warnings.simplefilter("ignore")
    logging.disable()
    litellm.suppress_debug_info = True
    tools, in_prompt = by_instructor(instructor.Mode.TOOLS), by_instructor(instructor.Mode.JSON)
    rows = [
        row("Instructor, tools", tools, None),
        row("guarded, `reask=0`", tools, {}),
        row("Instructor, JSON mode", in_prompt, None),
        row("guarded, `reask=0`", in_prompt, {}),
        row("guarded, with the schema in `per_tool`", in_prompt, NAMED),
        row("DSPy `JSONAdapter`", by_dspy, None),
        row("guarded", by_dspy, {"reask": 1}),
    ]
    print(json.dumps(rows))


if __name__ == "__main__":
    main()
