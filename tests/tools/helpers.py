import asyncio
import itertools
import time

from argguard import Call, Toolbox

PATIENCE = 20  # Reached only when a test is about to fail.
_ids = itertools.count()


def call(name, id=None, /, **arguments):
    return Call(id or f"auto{next(_ids)}", name, arguments)


def codes(outcomes):
    return [outcome.error.code if outcome.error else "ok" for outcome in outcomes]


def yes(call, context):
    return True


def in_threads(box, *arguments, **keywords):
    return box.execute(*arguments, **{"scope": "s", **keywords})


def on_a_loop(box, *arguments, **keywords):
    return asyncio.run(box.aexecute(*arguments, **{"scope": "s", **keywords}))


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def bank(ledger=None, approve=yes, authorize=None, then=lambda: "receipt", **options):
    box, paid = Toolbox(approve=approve, authorize=authorize, ledger=ledger), []

    @box.tool(side_effect=True, **options)
    def pay(invoice: int, cents: float = 100):
        paid.append(invoice)
        return then()

    return box, paid


def by_invoice(call, context):
    return call.arguments["invoice"]
