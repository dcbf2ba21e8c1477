"""No outcome is lost when threads run out, a process forks, or the ledger fails."""

import json
import logging
import multiprocessing
import os
import signal
import sqlite3
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import redis

from argguard import Toolbox
from argguard._tools.ledger import MemoryLedger
from argguard._tools.redis_ledger import RedisLedger
from argguard._tools.sqlite_ledger import SQLiteLedger
from tests.tools import released_ledger
from tests.tools.helpers import PATIENCE, bank, by_invoice, call, codes, eventually

needs_fork = pytest.mark.skipif(
    multiprocessing.get_all_start_methods()[0] != "fork", reason="needs fork as the start method"
)


@pytest.mark.parametrize("most", [0, 1, 2, 5])
def test_every_call_has_an_outcome_when_threads_run_out(execute, most, monkeypatch):
    start, started = threading.Thread.start, []

    def start_if_few(thread):
        if sum(other.is_alive() for other in list(started)) >= most:
            raise RuntimeError("can't start new thread")
        start(thread)
        started.append(thread)

    box, paid = bank(":memory:")
    box.register("look", {"type": "object"}, lambda: time.sleep(0.02), read_only=True)
    monkeypatch.setattr(threading.Thread, "start", start_if_few)
    outcomes = execute(box, [call("pay", invoice=1), *(call("look") for _ in range(12))])

    assert len(outcomes) == 13
    assert all(o.ok or (o.error.code == "tool_failed" and o.error.retryable) for o in outcomes)
    assert (paid, box.unresolved()) == ([1] if outcomes[0].ok else [], [])
    assert outcomes[0].ok or most < 2


def test_a_failure_around_one_call_leaves_the_other_outcomes(execute, monkeypatch):
    def no_memory(_):
        raise MemoryError

    box, paid = bank()
    box.register("look", {"type": "object"}, lambda: 1)
    monkeypatch.setattr(box._tools["look"].limiter, "join", no_memory)

    assert codes(execute(box, [call("pay", invoice=1), call("look")])) == ["ok", "tool_failed"]
    assert paid == [1]


def exit_code_of_child(work):
    if not (pid := os.fork()):
        try:
            signal.alarm(PATIENCE)
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@needs_fork
def test_a_child_forked_during_a_transaction_can_use_the_ledger(tmp_path):
    ledger, inside = SQLiteLedger(tmp_path / "ledger.db"), threading.Event()

    def slow_transaction():
        with ledger._transaction():
            inside.set()
            time.sleep(0.3)

    threading.Thread(target=slow_transaction).start()
    inside.wait(PATIENCE)

    assert (
        exit_code_of_child(lambda: bank(ledger)[0].execute(call("pay", invoice=1), scope="s")[0].ok)
        == 0
    )


@needs_fork
def test_a_child_does_not_wait_for_its_parents_slots(release):
    parent = os.getpid()
    box, paid = bank(
        then=lambda: os.getpid() == parent and release.wait(), max_concurrency=1, timeout=None
    )
    threading.Thread(target=box.execute, args=[call("pay", invoice=1)]).start()
    eventually(lambda: paid)

    assert exit_code_of_child(lambda: box.execute(call("pay", invoice=2), scope="s")[0].ok) == 0


@needs_fork
def test_an_isolated_tool_can_log_while_a_thread_is_writing():
    reading, writing = os.pipe()
    logger, box = logging.getLogger("isolated"), Toolbox(isolation="process", timeout=5)
    box.register("say", {"type": "object"}, lambda: logger.warning("from the tool"))
    with open(reading, "rb", buffering=0) as reader, open(writing, "w") as stream:
        logger.addHandler(handler := logging.StreamHandler(stream))
        # More than the pipe holds, so this thread keeps the stream's lock until it is read.
        writer = threading.Thread(target=stream.write, args=["x" * 1_000_000])
        writer.start()
        reader.read(1)
        outcomes = []
        runner = threading.Thread(target=lambda: outcomes.extend(box.execute(call("say"))))
        runner.start()
        eventually(multiprocessing.active_children)
        os.set_blocking(reading, False)
        while runner.is_alive() or writer.is_alive():
            reader.read(1 << 16)
        logger.removeHandler(handler)

    assert codes(outcomes) == ["ok"]


def with_a_pool():
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(abs, -1).result()


def run_isolated(_):
    box = Toolbox(isolation="process", timeout=PATIENCE)
    box.register("pooled", {"type": "object"}, with_a_pool)
    return box.execute(call("pooled"))[0].result, multiprocessing.current_process().daemon


@needs_fork
def test_an_isolated_tool_starts_a_pool_and_runs_inside_one():
    assert run_isolated(None) == (1, False)
    with multiprocessing.Pool(1) as pool:
        assert pool.map(run_isolated, [None]) == [(1, True)]


class Flaky(MemoryLedger):
    """Loses the reply to one claim, or one settlement itself."""

    def __init__(self, fails):
        super().__init__(keep_results=True)
        self.fails = {fails}

    def claim(self, *arguments):
        found = super().claim(*arguments)
        self.fail_once("claim")
        return found

    def settle(self, *arguments):
        self.fail_once("settle")
        return super().settle(*arguments)

    def fail_once(self, operation):
        if operation in self.fails:
            self.fails.clear()
            raise ConnectionError


@pytest.mark.parametrize(("fails", "first"), [("claim", "tool_failed"), ("settle", "ok")])
def test_the_ledger_is_told_later_what_it_missed(execute, fails, first):
    box, paid = bank(Flaky(fails), key=by_invoice)
    outcomes = [execute(box, call("pay", invoice=1))[0] for _ in range(2)]

    assert (codes(outcomes), outcomes[1].result, paid) == ([first, "ok"], "receipt", [1])


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        client.flushdb()
        yield client


@contextmanager
def stalled(client):
    server = client.info()["process_id"]
    try:
        yield lambda: os.kill(server, signal.SIGSTOP)
    finally:
        os.kill(server, signal.SIGCONT)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_a_claim_that_a_stalled_redis_runs_late_strands_no_call(redis_url, client, monkeypatch):
    ledger = RedisLedger(f"{redis_url}?socket_timeout=0.3")
    box, paid = bank(ledger)
    box.execute(call("pay", invoice=1), scope="s")
    clock = ledger._client.time
    with stalled(client) as stall:
        monkeypatch.setattr(ledger._client, "time", lambda: (clock(), stall())[0])
        assert codes(box.execute(call("pay", invoice=2), scope="s")) == ["tool_failed"]

    other, paid_by_other = bank(redis_url)
    assert other.unresolved() == []
    assert codes(other.execute(call("pay", invoice=2), scope="s")) == ["ok"]
    assert (paid, paid_by_other) == ([1], [2])


def test_an_emptied_redis_is_refused_even_once_another_box_has_used_it(redis_url, client):
    box, paid = bank(redis_url, key=by_invoice)
    box.execute(call("pay", invoice=1))
    client.flushdb()
    for _ in range(2):
        [outcome] = box.execute(call("pay", invoice=1))
        assert "emptied" in str(outcome.exception)
        assert codes(bank(redis_url)[0].execute(call("pay", invoice=2), scope="s")) == ["ok"]

    assert paid == [1]


def test_a_vanished_file_is_refused_even_once_another_box_has_made_a_new_one(tmp_path):
    path = tmp_path / "ledger.db"
    box, paid = bank(path, key=by_invoice)
    box.execute(call("pay", invoice=1))
    path.rename(tmp_path / "backup.db")
    bank(path)

    assert "replaced" in str(box.execute(call("pay", invoice=1))[0].exception)
    (tmp_path / "backup.db").replace(path)
    assert box.execute(call("pay", invoice=1))[0].replayed and paid == [1]


def test_a_released_ledger_replays_whole(ledger):
    written = json.loads(Path(released_ledger.__file__).with_suffix(".json").read_text())
    if ledger.startswith("redis:"):
        with redis.Redis.from_url(ledger) as client:
            for key, value in written["redis"].items():
                client.set(key, value) if isinstance(value, str) else client.hset(
                    key, mapping=value
                )
    else:
        with closing(sqlite3.connect(ledger)) as database:
            database.executescript("\n".join(written["sqlite"]))
    box = released_ledger.shop(ledger, ran := [])
    *finished, unknown = box.execute(
        [*released_ledger.FINISHED, released_ledger.UNKNOWN], scope="s"
    )

    assert [(o.result, o.replayed, "the same call" in o.note) for o in finished] == [
        (f"receipt {n}", True, True) for n in range(1, 6)
    ]
    assert (unknown.error.code, ran) == ("outcome_unknown", [])
    box.resolve(box.unresolved()[0].key, happened=True, result="found")
    assert box.execute(released_ledger.UNKNOWN)[0].result == "found"
