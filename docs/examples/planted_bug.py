"""Tools with one planted bug. To find it, run:

argguard fuzz --tools docs.examples.planted_bug:box --execute
"""

from typing import Annotated, Literal

from pydantic import Field

import argguard

box = argguard.Toolbox()


@box.tool(read_only=True)
def split_bill(
    cents: Annotated[int, Field(ge=1, le=1_000_000)],
    guests: list[str],
    currency: Literal["EUR", "USD"] = "EUR",
) -> dict:
    """Divide a bill evenly."""
    return {"each": cents // len(guests), "currency": currency}  # The list may be empty.


@box.tool(side_effect=True)
def charge(guest: str, cents: Annotated[int, Field(ge=1)]) -> str:
    """Take a payment. The fuzzer never calls this."""
    return f"charged {guest} {cents}"


if __name__ == "__main__":
    (outcome,) = box.execute("split_bill(cents=900, guests=['Ada', 'Kofi'])")
    print(outcome.to_json())
    assert outcome.result["each"] == 450
