"""`read_calls` against jsonschema, and against markup that the input invents."""

import json
import random

from jsonschema import Draft202012Validator

import argguard
from tests.calls.test_read_calls import CASES
from tests.support.case_files import own_cases
from tests.support.invented_markup import check_invented_markup

TOOLS = own_cases("dialects")[0]["tools"]
PEERS = {tool["name"]: Draft202012Validator(tool["parameters"]) for tool in TOOLS}
BOX = argguard.Toolbox()
for tool in TOOLS:
    BOX.register(tool["name"], tool["parameters"], lambda **_: None)


def seeds():
    own = [text.replace("note", "get_tide").replace("text", "port") for text, _ in CASES.values()]
    texts = [case["raw"] for case in own_cases("dialects") + own_cases("more_dialects")] + own
    return [text.encode() for text in texts if len(text) < 600]


def check(data):
    check_invented_markup(random.Random(data))
    text = data.decode(errors="ignore")
    for call in argguard.read_calls(text, BOX):
        assert call.id and isinstance(call.name, str)
        json.dumps(call.arguments, allow_nan=False, ensure_ascii=False).encode()
        if call.error:
            assert len(call.error.to_json().encode()) < 2000
            continue
        assert PEERS[call.name].is_valid(call.arguments)
        if not any(
            mark in text for mark in ("\\", "&", "CDATA")
        ):  # Without escapes, strings stand as they are.
            strings = [value for value in call.arguments.values() if isinstance(value, str)]
            assert all(string in text for string in [call.name, *strings])
    if "</think" not in text.lower():
        assert not [c for c in argguard.read_calls(f"<think>{text}</think>", BOX) if not c.error]
