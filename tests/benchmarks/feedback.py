"""Which error makes a small real model fix its call. Opt-in: it downloads and runs the model.

    python -m tests.benchmarks.feedback [MODEL]

The loop receives a task's faulty call from a scripted model. Its second request then goes to the
real model, at temperature 0 and without the server's tool grammar, which would force valid calls.
"""

import json
import sys
from collections import Counter

import httpx2
import pydantic

import argguard
from argguard.testing import Reply, ScriptedModel
from tests.benchmarks.feedback_tasks import FAULTS, HOME, OFFICE
from tests.support.local_server import GRANITE, llama_server
from tests.support.measure import print_table

VERDICTS = ("Correct", "Valid but wrong", "Repeated", "Refused again", "No call")


def second_request(half, task, feedback):
    script = [Reply(calls=[(task.sent_tool, task.sent)]), Reply("Done.")]
    with ScriptedModel(script) as model:
        argguard.run(model.client("openai"), half.box, task.request, model="m", feedback=feedback)
    return {key: model.requests[1][key] for key in ("messages", "tools")}


def with_pydantic_text(half, task):
    """The same history, with what frameworks send: pydantic's error and a line of advice."""
    request = second_request(half, task, "json")
    text = f"Unknown tool name: {task.sent_tool!r}. Available tools: {', '.join(half.functions)}"
    if task.sent_tool in half.functions:
        try:
            pydantic.TypeAdapter(half.functions[task.tool]).validate_json(task.sent, strict=True)
        except pydantic.ValidationError as error:
            text = str(error)
    request["messages"][-1]["content"] = f"{text}\n\nFix the errors and try again."
    return request


WAYS = {
    "Our JSON": lambda half, task: second_request(half, task, "json"),
    "pydantic's text": with_pydantic_text,
    "Our text": lambda half, task: second_request(half, task, "text"),
}


def reply_to(request, server):
    prompt = server.post("/apply-template", json=request).raise_for_status().json()["prompt"]
    asked = {"prompt": prompt, "temperature": 0, "n_predict": 100}
    return server.post("/completion", json=asked).raise_for_status().json()["content"]


def verdict_on(reply, half, task):
    calls = argguard.read_calls(reply, half.box)
    if not calls:
        return "No call"
    if valid := [call for call in calls if call.error is None]:
        meant = _spelled(half, task.tool, task.right)
        is_right = all(_spelled(half, call.name, call.arguments) == meant for call in valid)
        return "Correct" if is_right else "Valid but wrong"
    is_repeat = calls[0].name == task.sent_tool and (
        f"{task.sent}}}" in reply or json.dumps(task.sent) in reply
    )
    return "Repeated" if is_repeat else "Refused again"


def _spelled(half, tool, arguments):
    """The call with its defaults filled in, and without the case of its strings."""
    function = half.functions[tool]
    defaults = zip([*function.__annotations__][::-1], function.__defaults__ or (), strict=False)
    whole = dict(defaults) | arguments
    return tool, {key: v.casefold() if isinstance(v, str) else v for key, v in whole.items()}


def main(model=GRANITE):
    with llama_server(model) as url, httpx2.Client(base_url=url[:-3], timeout=None) as server:
        for title, half in (("untuned", HOME), ("tuned", OFFICE)):
            counts = {way: Counter() for way in WAYS}
            for task in half.tasks:
                for way, request_for in WAYS.items():
                    verdict = verdict_on(reply_to(request_for(half, task), server), half, task)
                    counts[way].update([verdict, (task.fault, verdict)])
            rows = [[way, *(count[v] for v in VERDICTS)] for way, count in counts.items()]
            print_table(f"{model}, {len(half.tasks)} {title} tasks", ["Error", *VERDICTS], rows)
            rows = [[way, *(count[f, "Correct"] for f in FAULTS)] for way, count in counts.items()]
            print_table("Correct calls by fault", ["Error", *FAULTS], rows)
            sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
