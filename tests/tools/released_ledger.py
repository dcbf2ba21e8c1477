"""The tools and calls behind `released_ledger.json`, which argguard 0.1.0 wrote.

Never regenerate that file with a later version: users' ledgers look like it.
"""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from argguard import Call, Toolbox


class Card(BaseModel):
    kind: Literal["card"]
    retries: int = 3


class Transfer(BaseModel):
    kind: Literal["transfer"]
    references: list[str] = Field(default_factory=list)


class Payment(BaseModel):
    amount: Decimal
    rate: float = 1.0
    at: datetime | None = None
    to: set[str] = set()
    by: Card | Transfer | None = None
    memo: str = Field("", pattern=r"^\w*$")


PARCEL = {
    "properties": {
        "weight": {"type": "number", "default": 1},
        "box": {"$ref": "#/components/Box", "nullable": True},
        "note": {"type": "string", "nullable": True},
    },
    "components": {"Box": {"properties": {"tags": {"type": "array", "uniqueItems": True}}}},
}
FINISHED = [
    Call("a", "pay", {"amount": "5.50", "rate": 1, "at": "2030-01-01T01:00:00+01:00"}),
    Call("b", "pay", {"amount": 5, "to": ["Zoë", "Al"], "by": {"kind": "card", "retries": 3}}),
    Call("b", "pay", {"amount": 10**20, "by": {"kind": "transfer", "references": []}, "memo": "x"}),
    Call("c", "ship", {"weight": 1.0, "box": {"tags": [2, "a", 1]}, "note": "😀"}),
    Call("d", "refund", {"invoice": 7}),
]
UNKNOWN = Call("e", "refund", {"invoice": 0})


def shop(ledger, ran):
    box = Toolbox(approve=lambda *_: True, ledger=ledger)

    def receipt(**fields):
        ran.append(fields)
        return f"receipt {len(ran)}"

    @box.tool(side_effect=True, key=lambda call, _: ["acme", call.arguments["invoice"]])
    def refund(invoice: int):
        return receipt(share=1 / invoice)

    box.register("pay", Payment, receipt, side_effect=True)
    box.register("ship", PARCEL, receipt, side_effect=True)
    return box
