"""Pays invoices once it has read a line of input: `payer.py LEDGER LOG COUNT [hang]`."""

import sys
import time

from argguard import Call, Toolbox

ledger, log, count, *hang = sys.argv[1:]
print("ready", flush=True)
input()
box = Toolbox(approve=lambda *_: True, ledger=ledger)


@box.tool(side_effect=True, timeout=600, key=lambda call, _: call.arguments["invoice"])
def pay(invoice: int):
    with open(log, "a") as file:
        file.write(f"{invoice}\n")
    if hang:
        time.sleep(600)


for invoice in range(int(count)):
    [outcome] = box.execute(Call("c", "pay", {"invoice": invoice}))
    assert outcome.ok or outcome.error.code == "outcome_unknown", outcome
