import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest
import redis
from pydantic import BaseModel, Field

from argguard import Toolbox, ToolError
from tests.tools.helpers import PATIENCE, bank, by_invoice, call, codes, eventually, yes

HERE = Path(__file__).parent


def payer(*arguments):
    command = [sys.executable, HERE / "payer.py", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


class Route(BaseModel):
    hops: int = 1


@pytest.mark.parametrize(
    ("again", "code"),
    [
        ({"amount": "5.00"}, "outcome_unknown"),
        ({"fee": 1}, "outcome_unknown"),
        ({"tags": []}, "outcome_unknown"),
        ({"route": {}}, "outcome_unknown"),
        ({"route": {"hops": 1}}, "outcome_unknown"),
        ({"at": "2030-01-01T01:00:00+01:00"}, "outcome_unknown"),
        ({"to": ["b", "a"]}, "outcome_unknown"),
        ({"amount": "5.01"}, "tool_failed"),
        ({"route": {"hops": 2}}, "tool_failed"),
        ({"tags": ["x"]}, "tool_failed"),
    ],
    ids=str,
)
def test_another_spelling_is_the_same_call(again, code):
    class Payment(BaseModel):
        amount: Decimal
        at: datetime
        to: set[str]
        fee: Decimal = Decimal("1")
        tags: list[str] = Field(default_factory=list)
        route: Route = Route()

    box = Toolbox(approve=yes)
    box.register("pay", Payment, lambda **fields: 1 / 0, side_effect=True)
    first = {"amount": 5, "at": "2030-01-01T00:00:00Z", "to": ["a", "b"]}

    assert codes(box.execute(call("pay", **first))) == ["tool_failed"]
    assert codes(box.execute(call("pay", **first | again))) == [code]


def test_a_call_that_was_not_understood_may_be_the_one_to_follow():
    box, paid = bank(after=["check"])
    box.register("check", {"properties": {}}, lambda: "fine")

    assert codes(box.execute([call("chek"), call("pay", invoice=1)])) == ["unknown_tool", "skipped"]
    assert paid == []


async def no(call, context):
    return False


@pytest.mark.parametrize(
    "hooks",
    [
        {"approve": None},
        {"approve": no},
        {"approve": lambda *_: "yes"},
        {"approve": lambda *_: 1 / 0},
        {"authorize": no},
    ],
)
def test_anything_but_true_denies(execute, hooks):
    box, paid = bank(**hooks)
    assert (codes(execute(box, call("pay", invoice=1))), paid) == (["denied"], [])


def test_a_lossy_repair_denies():
    box, paid = bank(extra="ignore")
    assert (codes(box.execute("[pay(invoice=1, dry=True)]")), paid) == (["denied"], [])


def test_the_approver_cannot_change_what_runs(execute):
    async def meddle(call, context):
        call.arguments["invoice"] = 2
        return True

    box, paid = bank(approve=meddle)
    assert execute(box, call("pay", invoice=1))[0].call.arguments == {"invoice": 1}
    assert paid == [1]


def test_a_retry_replays_however_it_is_spelled(execute, ledger):
    execute(bank(ledger)[0], call("pay", "a", invoice=1))
    box, paid = bank(ledger)
    [again] = execute(box, call("pay", "a", cents=100.0, invoice=1))
    assert (again.replayed, again.result, paid) == (True, "receipt", [])
    assert "the same call" in again.note
    assert not execute(box, call("pay", "a", invoice=1), scope="other")[0].replayed


def test_a_business_key_holds_across_ids_and_scopes(ledger):
    box, paid = bank(ledger, key=by_invoice)
    box.execute(call("pay", invoice=1))
    [again] = box.execute(call("pay", invoice=1, cents=5), scope="other")
    assert (again.replayed, paid) == (True, [1])
    assert "other arguments" in again.to_dict()["note"]


@pytest.mark.parametrize("durable", [True, False])
def test_a_timeout_stays_unknown_until_resolved(execute, ledger, durable, release):
    box, paid = bank(ledger if durable else None, then=lambda: release.wait(PATIENCE), timeout=0.2)
    outcomes = execute(box, [call("pay", invoice=1), call("pay", invoice=2)])
    assert codes(outcomes) == ["outcome_unknown", "skipped"]
    assert not outcomes[0].error.retryable
    release.set()
    assert codes(execute(box, call("pay", invoice=1))) == ["outcome_unknown"]
    [entry] = box.unresolved()
    box.resolve(entry.key, happened=False)
    assert (codes(execute(box, call("pay", invoice=1))), paid) == (["ok"], [1, 1])
    with pytest.raises(ValueError, match="no unresolved call"):
        box.resolve(entry.key, happened=True)


@pytest.mark.parametrize(
    ("kind", "retry", "runs"), [(ToolError, "tool_failed", 2), (OSError, "outcome_unknown", 1)]
)
def test_only_a_tool_error_allows_another_run(ledger, kind, retry, runs):
    def fail():
        raise kind("no")

    box, paid = bank(ledger, then=fail)
    box.execute(call("pay", invoice=1), scope="s")
    assert (codes(box.execute(call("pay", invoice=1), scope="s")), len(paid)) == ([retry], runs)


def test_an_unsendable_result_still_counts_as_done(ledger):
    box, paid = bank(ledger, then=object)
    first, second = (box.execute(call("pay", "a", invoice=1), scope="s")[0] for _ in range(2))
    assert (first.ok, second.replayed, paid) == (True, True, [1])
    assert first.note in second.note


def test_cancelling_leaves_only_the_started_call_unknown(ledger, release):
    box, paid = bank(
        ledger, then=lambda: release.wait(PATIENCE), parallel_safe=True, max_concurrency=1
    )

    async def cancel_midway():
        task = asyncio.create_task(
            box.aexecute([call("pay", invoice=n) for n in (1, 2)], scope="s")
        )
        await asyncio.to_thread(eventually, lambda: paid and len(box.unresolved()) == 2)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_midway())
    assert [entry.call.arguments["invoice"] for entry in box.unresolved()] == paid


def test_racing_processes_pay_each_invoice_once(ledger, tmp_path):
    racers = [payer(ledger, tmp_path / "log", "25") for _ in range(4)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
    for racer in racers:
        racer.communicate(timeout=120)
    assert [racer.returncode for racer in racers] == [0] * 4
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == list(range(25))


def test_a_killed_process_leaves_the_call_unknown(ledger, tmp_path):
    with payer(ledger, tmp_path / "log", "1", "hang") as process:
        try:
            process.stdin.write(b"\n")
            eventually((tmp_path / "log").exists)
        finally:
            process.kill()
    box, paid = bank(ledger, key=by_invoice)
    assert codes(box.execute(call("pay", invoice=0))) == ["outcome_unknown"]
    box.resolve(box.unresolved()[0].key, happened=True, result="found")
    assert (box.execute(call("pay", invoice=0))[0].result, paid) == ("found", [])


def test_a_ledger_of_format_1_still_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript((HERE / "ledger_format_1.sql").read_text())
    box, paid = bank(tmp_path / "old.db")
    outcomes = box.execute([call("pay", "a", invoice=1), call("pay", invoice=2)], scope="s")
    assert (outcomes[0].result, codes(outcomes)) == ("receipt", ["ok", "outcome_unknown"])
    assert bank(tmp_path / "old.db", key=by_invoice)[0].execute(call("pay", invoice=3))[0].replayed
    assert paid == []


def test_nothing_runs_on_a_ledger_of_another_format(ledger):
    box, paid = bank(ledger)
    if ledger.startswith("redis:"):
        with redis.Redis.from_url(ledger) as client:
            client.set("argguard:format", 3)
    else:
        with closing(sqlite3.connect(ledger)) as database, database:
            database.execute("UPDATE argguard_format SET version = 3")
    [outcome] = box.execute(call("pay", invoice=1), scope="s")
    assert (outcome.ok, paid) == (False, [])
    assert "format 3" in str(outcome.exception)
