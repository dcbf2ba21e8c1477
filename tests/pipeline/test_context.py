import asyncio
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

import argguard


def in_source(quote, info):
    if quote not in info.context["source"]:
        raise ValueError("is not in the source")
    return quote


Quote = Annotated[str, AfterValidator(in_source)]
SOURCE = {"source": "Oslo lies on a fjord."}


class Citation(BaseModel):
    quote: Quote


@pytest.mark.parametrize("target", [Citation, Citation | list[Citation]])
def test_every_way_to_parse_passes_the_context_of_that_call(target):
    guard, raw = argguard.Guard(target), "{quote: 'fjord'}"

    assert argguard.parse(raw, target, context=SOURCE).quote == "fjord"
    assert guard.parse(raw, context=SOURCE).quote == "fjord"
    for result in (
        argguard.check(raw, target, context={"source": "lake"}),
        guard.check(raw, context={"source": "lake"}),
    ):
        assert [(p.path, p.message) for p in result.error.problems] == [
            ("/quote", "is not in the source")
        ]


@pytest.mark.parametrize(
    "calls", ['cite(quote="fjord")', argguard.Call("1", "cite", {"quote": "fjord"})]
)
def test_a_toolbox_passes_its_context_on(calls):
    box = argguard.Toolbox()

    @box.tool
    def cite(quote: Quote) -> str:
        return quote

    assert box.execute(calls, SOURCE)[0].result == "fjord"
    assert asyncio.run(box.aexecute(calls, SOURCE))[0].result == "fjord"
    assert box.execute(calls, {"source": "lake"})[0].error.code == "invalid"
