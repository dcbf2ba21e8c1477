"""Ledgers that each release really wrote, by running that release's own code."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import redis

from argguard import Call
from tests.support.case_files import ROOT
from tests.tools import mailer
from tests.tools.helpers import codes

RELEASES = ["5c0c629", "9dc0c3a"]
# Each dies at the last moment before the upgrade is complete, or at the first one after it.
KILLED_IN_SQLITE = """
import os, signal, sys
from argguard._tools import sqlite_ledger

check_format = sqlite_ledger._check_format

def check_and_die(database, create):
    check_format(database, create)
    assert database.in_transaction
    os.kill(os.getpid(), signal.SIGKILL)

sqlite_ledger._check_format = check_and_die
sqlite_ledger.SQLiteLedger(sqlite_ledger.Path(sys.argv[1]))
"""
KILLED_IN_REDIS = """
import os, signal, sys
import redis
from argguard._tools.redis_ledger import RedisLedger

ledger = RedisLedger(sys.argv[1])
ledger._client.script_load("return 1")
parse_response = redis.Redis.parse_response

def die_at_the_answer(client, connection, command, **options):
    answer = parse_response(client, connection, command, **options)
    if command == "EVALSHA":
        os.kill(os.getpid(), signal.SIGKILL)
    return answer

redis.Redis.parse_response = die_at_the_answer
ledger.open_records()
"""


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """A function that runs `mailer.py` on a ledger with that release, and says how much ran."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip("the checkout has no history")
    subprocess.run(["tar", "x"], cwd=folder, input=archive.stdout, check=True)

    def run(ledger):
        env = {**os.environ, "PYTHONPATH": str(folder), "PYTHONHASHSEED": "7"}
        command = [sys.executable, mailer.__file__, ledger]
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()

    return run


def assert_whole(ledger):
    box = mailer.office(ledger, ran := [])
    finished = [box.execute(call, "acme", "s")[0] for call in mailer.FINISHED]
    retries = [Call("new", call.name, call.arguments) for call in mailer.UNKNOWN]
    unknown = [box.execute(call, "acme", "s")[0] for call in retries]

    assert [(o.result, o.replayed) for o in finished] == [(f"receipt {n}", True) for n in "1234"]
    assert codes(unknown) == ["outcome_unknown"] * 3
    assert (len(box.unresolved()), ran) == (3, [])


def test_finished_calls_replay_and_unknown_ones_stay_blocked(release, ledger):
    assert release(ledger) == "7"
    assert_whole(ledger)


def test_a_users_own_ledger_opens_too(release, tmp_path):
    ledger = str(tmp_path / "ledger.json")

    assert release(ledger) == "7"
    assert_whole(ledger)


def test_an_old_record_is_found_in_another_spelling(release, ledger):
    release(ledger)
    box = mailer.office(ledger, ran := [])
    booking = {"id": mailer.ID.lower(), "stay": "PT1H", "folder": "a/b", "fails": True}

    assert codes(box.execute(Call("x", "book", booking), "acme", "s")) == ["outcome_unknown"]
    assert box.execute(Call("y", "pay", {"ids": [17, 1009, 1001]}))[0].result == "receipt 3"
    assert ran == []


def test_another_tenant_does_not_get_an_old_result(release, ledger):
    release(ledger)
    [outcome] = mailer.office(ledger, []).execute(mailer.FINISHED[1], "globex", "s")

    assert (outcome.ok, outcome.replayed) == (True, False)


def test_an_old_unknown_call_can_be_resolved(release, ledger):
    release(ledger)
    box = mailer.office(ledger, ran := [])
    booking, _, payment = box.unresolved()
    box.resolve(booking.key, happened=True, result="found")
    box.resolve(payment.key, happened=False)

    assert box.execute(booking.call, "acme", "s")[0].result == "found"
    assert (codes(box.execute(payment.call, "acme", "s")), ran) == (["tool_failed"], [1])


def test_an_upgrade_that_is_killed_loses_nothing(release, ledger):
    release(ledger)
    is_redis = ledger.startswith("redis:")
    script = KILLED_IN_REDIS if is_redis else KILLED_IN_SQLITE

    assert subprocess.run([sys.executable, "-c", script, ledger]).returncode == -signal.SIGKILL
    assert format_of(ledger) == (2 if is_redis else 1)
    assert_whole(ledger)
    assert format_of(ledger) == 2


def test_an_old_release_runs_nothing_on_a_ledger_of_this_one(release, ledger):
    mailer.office(ledger, []).execute(mailer.FINISHED[0], "acme", "s")

    assert release(ledger) in ("", "0")  # With SQLite, it raises as it opens the file.


def format_of(ledger):
    if ledger.startswith("redis:"):
        with redis.Redis.from_url(ledger) as client:
            return int(client.get("argguard:format"))
    with closing(sqlite3.connect(ledger)) as database:
        return database.execute("SELECT max(version) FROM argguard_format").fetchone()[0]
