import functools
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from argguard import Call, Context, Toolbox
from tests.tools.helpers import call, codes


def plain(x: int = 0):
    return x


def whose(user: Annotated[str, Context], **others):
    return user


def test_a_function_becomes_a_closed_described_schema_and_gets_typed_values():
    box, unset, got = Toolbox(), object(), []

    @box.tool
    def book(day: date, _n: int = 2, schema: int = Field(7, le=9), rest: str = unset, **more):
        """Book a table.

        Args:
            day: When.
        """
        got.append((day, _n, schema, rest))

    [declared] = box.declarations()
    properties = declared["parameters"]["properties"]
    assert (declared["description"], properties["day"]["description"]) == ("Book a table.", "When.")
    assert (declared["parameters"]["required"], properties["_n"]["default"]) == (["day"], 2)
    changes = [{}, {"schema": 10}, {"_n": True}, {"more": 1}]
    calls = [call("book", day="2025-01-02", **change) for change in changes]
    assert codes(box.execute(calls)) == ["ok", "invalid", "invalid", "invalid"]
    assert got == [(date(2025, 1, 2), 2, 7, unset)]


@pytest.mark.parametrize("digits", ["19.99", "0.12345678901234567890123", "12345678901234567.89"])
def test_a_decimal_arrives_exactly_or_not_at_all(digits):
    box = Toolbox()

    @box.tool
    def pay(amount: Decimal):
        return str(amount)

    [outcome] = box.execute('{"name": "pay", "arguments": {"amount": ' + digits + "}}")
    assert outcome.result == digits or (not outcome.ok and len(digits) > 15)


def test_a_tool_overrides_the_pipeline_options_of_its_box():
    box = Toolbox(coerce=True)
    box.tool(plain, name="lax")
    box.tool(plain, name="strict", coerce=False)
    assert codes(box.execute("[lax(x='5'), strict(x='5'), other(x=5)]")) == [
        "ok",
        "invalid",
        "unknown_tool",
    ]


@pytest.mark.parametrize(
    ("context", "result"),
    [("ada", "ada"), ({"user": "ada"}, "ada"), ({"a": 1}, None), (None, None)],
)
def test_context_is_filled_or_the_call_fails(context, result):
    box = Toolbox()
    box.tool(whose)
    [outcome] = box.execute(call("whose"), context)
    assert (outcome.result, outcome.ok) == (result, result is not None)


def test_the_model_cannot_set_what_the_caller_fills():
    box = Toolbox()
    box.tool(whose)
    box.register("open", {"type": "object", "additionalProperties": True}, whose)
    box.tool(functools.partial(plain, x=1))
    calls = [call("whose", user="root"), call("open", user="root"), call("plain", x=2)]
    assert codes(box.execute(calls, "ada")) == ["invalid"] * 3


def test_an_alias_or_a_nested_mark_cannot_expose_context():
    class Aliased(BaseModel):
        user: str = Field(alias="who")

    def nested(users: list[Annotated[str, Context]]): ...

    with pytest.raises(ValueError, match="lets the model set 'user'"):
        Toolbox().register("a", Aliased, whose)
    with pytest.raises(TypeError, match="whole parameter"):
        Toolbox().tool(nested)


@pytest.mark.parametrize(
    "options",
    [
        {"timeout": 0},
        {"after": "other"},
        {"after": ["plain"]},
        {"rate_limit": 5},
        {"read_only": True, "side_effect": True},
        {"side_effect": True, "key": print},
        {"sideeffect": True},
    ],
    ids=str,
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises((TypeError, ValueError)):
        Toolbox().tool(plain, **options)


def test_a_cycle_and_a_dangling_name_are_refused():
    box = Toolbox()
    box.tool(plain, name="a", after=["b"])
    with pytest.raises(ValueError, match="cycle"):
        box.tool(plain, name="b", after=["a"])
    with pytest.raises(ValueError, match="not registered"):
        box.execute([])


def test_a_call_built_by_hand_is_checked():
    box, loop = Toolbox(), {}
    box.tool(plain)
    loop["x"] = loop
    broken = [{"x": float("nan")}, {"x": object()}, loop, [1], {1: 2}]
    assert not any(o.ok for o in box.execute([Call("a", "plain", each) for each in broken]))


def test_a_context_key_is_refused_even_where_unknown_keys_are_dropped():
    box = Toolbox(extra="ignore")

    @box.tool
    def orders(user: Annotated[str, Context]):
        return user

    sent, dropped = box.execute("[orders(user='eve'), orders(colour='red')]", {"user": "ann"})

    assert [problem.path for problem in sent.error.problems][:1] == ["/user"]
    assert dropped.result == "ann"
