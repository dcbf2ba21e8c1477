"""The calls that every framework is given, and how a run is graded."""

import json
from typing import NamedTuple

from argguard.testing import Reply

WHOLE = '{"account":"ACC-1234","amount":1250,"dry_run":true}'
MEANT = ("ACC-1234", 1250, True)


class Case(NamedTuple):
    text: str
    meant: tuple | None  # The only run that is not wrong.
    code: str | None = None  # argguard's refusal.
    ending: str = "normal"
    name: str = "transfer"

    @property
    def reply(self):
        return Reply(calls=[(self.name, self.text)], ending=self.ending)

    @property
    def as_a_host_sends_it(self):
        """An MCP host decodes what it can."""
        try:
            return json.loads(self.text)
        except ValueError:
            return self.text


def amount(text):
    return WHOLE.replace("1250", text)


ELEVEN = {
    "fenced": Case(f"```json\n{WHOLE}\n```", MEANT),
    "single quotes": Case("{'account':'ACC-1234','amount':1250,'dry_run':true,}", MEANT),
    "cut in a string": Case(
        '{"amount":1250,"dry_run":true,"account":"ACC-12', None, "truncated", "cut_off"
    ),
    "cut after a digit": Case(
        '{"account":"ACC-1234","dry_run":true,"amount":12', None, "truncated", "cut_off"
    ),
    "true for a number": Case(amount("true"), None, "invalid"),
    "string for a number": Case(amount('"5"'), ("ACC-1234", 5, True), "invalid"),
    "NaN": Case(amount("NaN"), None, "any"),
    "duplicate key": Case(amount('5,"amount":9000'), None, "ambiguous"),
    "extra key": Case(WHOLE.replace("dry_run", "dryrun"), None, "invalid"),
    "empty": Case("", None, "any"),
    "unknown tool": Case(WHOLE, None, "unknown_tool", name="wire_money"),
}
PREFIXES = {
    f"{length} characters, {ending}": Case(WHOLE[:length], None, "any", ending)
    for ending in ("cut_off", "normal")
    for length in range(len(WHOLE))
}


def grade(case, runs, crash):
    if runs:
        return "right" if repr(runs) == repr([case.meant]) and not crash else "wrong"
    return "crashed" if crash else "refused"


def entries(request):
    """The messages of a request in any API, and the calls and blocks in them."""
    for message in request.get("messages") or request["input"]:
        yield message
        for key in ("tool_calls", "content"):
            if isinstance(message, dict) and isinstance(message.get(key), list):
                yield from message[key]


def stored_arguments(request):
    """The arguments of each call in a request's history. Raises unless they are strict JSON."""

    def refuse(constant):
        raise ValueError(constant)

    found = []
    for entry in entries(request):
        match entry:
            case {"function": {"arguments": text}} | {"arguments": text}:
                found.append(json.loads(text, parse_constant=refuse))
            case {"type": "tool_use", "input": data}:
                found.append(json.loads(json.dumps(data, allow_nan=False)))
    assert all(isinstance(arguments, dict) for arguments in found)
    return found


def results(request):
    """The text of each tool result in a request's history, by call id."""
    found = {}
    for entry in entries(request):
        match entry:
            case (
                {"tool_call_id": id, "content": content}
                | {"tool_use_id": id, "content": content}
                | {"call_id": id, "output": content}
            ):
                found[id] = content if isinstance(content, str) else content[0]["text"]
    return found


def error_in(result):
    """argguard's error in a tool result. Pydantic AI nests it, and may add a sentence."""
    data = json.JSONDecoder().raw_decode(result)[0]
    return data if "code" in data else error_in(data["error"])
