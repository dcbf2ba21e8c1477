"""Parsers and tools for the commands to load by name."""

import json
import time
from collections import Counter
from decimal import Decimal
from typing import Annotated
from uuid import UUID, uuid4

from pydantic import BaseModel, Field

import argguard
from tests.support.targets import Flat

calls = Counter()


def slicing(text):
    print("parsing")
    return json.loads("{" + text.split("{", 1)[1][: len(text)].rsplit("}", 1)[-2] + "}")


def none_for_failure(text):
    try:
        return Flat.model_validate_json(text).model_dump() if text.count('"amount"') == 1 else None
    except ValueError:
        return None


def typed(text):
    return argguard.parse(text, Flat)


class Stamped(BaseModel):
    price: Decimal
    tags: set[str]
    id: UUID = Field(default_factory=uuid4)


def stamped(text):
    return argguard.parse(text, Stamped)


def number_for_boolean(text):
    return {**typed(text).model_dump(), "dry_run": int(typed(text).dry_run)}


marked = argguard.Toolbox(approve=lambda *_: True, authorize=lambda call, _: call.name != "barred")
CLERK = {"clerk": "ada"}


def counting(name):
    def tool(n: int):
        calls[name] += 1

    return tool


marked.tool(counting("look"), name="look", read_only=True, after=["pay"])
marked.tool(counting("plain"), name="plain")
marked.tool(counting("pay"), name="pay", side_effect=True)
marked.tool(counting("barred"), name="barred", read_only=True)


@marked.tool(read_only=True)
def whoami(clerk: Annotated[str, argguard.Context]):
    calls[clerk] += 1


buggy = argguard.Toolbox()


@buggy.tool(read_only=True)
def crashes(n: int, note: str):
    if n > 50:
        raise KeyError("private detail")


@buggy.tool(read_only=True, timeout=0.2)
def hangs(flag: bool):
    time.sleep(1 if flag else 0)


@buggy.tool(read_only=True)
async def not_a_number(n: int):
    return float("nan") if n == 0 else n


@buggy.tool(read_only=True)
def declines(n: int):
    raise argguard.ToolError("No such number.")
