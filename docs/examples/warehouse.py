"""A toolbox with a read, a context parameter and a side effect on a business key."""

from typing import Annotated

from pydantic import Field

import argguard

Sku = Annotated[str, Field(pattern=r"^[A-Z]-\d+$", max_length=12)]
STOCK = {"A-1": 40, "B-7": 0}

box = argguard.Toolbox(
    approve=lambda call, context: call.arguments["quantity"] <= 10,
    ledger=":memory:",  # In production, a SQLite path or a Redis URL.
)


@box.tool(read_only=True, rate_limit=(100, 1))
def stock(sku: Sku) -> int:
    """Count the units in stock.

    Args:
        sku: The item, such as A-1.
    """
    if sku not in STOCK:
        raise argguard.ToolError(f"There is no item {sku}.")
    return STOCK[sku]


@box.tool(side_effect=True, after=["stock"], key=lambda call, _: call.arguments["order"])
def ship(
    order: int,
    sku: Sku,
    quantity: Annotated[int, Field(ge=1)],
    clerk: Annotated[str, argguard.Context] = "automatic",
) -> dict:
    """Ship an order."""
    if STOCK.get(sku, 0) < quantity:
        raise argguard.ToolError("Not enough in stock.")
    STOCK[sku] -= quantity
    return {"left": STOCK[sku], "clerk": clerk}


if __name__ == "__main__":
    reply = "[stock(sku='A-1'), ship(order=17, sku='A-1', quantity=3)]"
    for _ in range(2):  # The second time, the order's stored result comes back.
        for outcome in box.execute(reply, context={"clerk": "ada"}):
            print(outcome.call.name, outcome.to_json(), "(replayed)" if outcome.replayed else "")
    assert STOCK["A-1"] == 37
