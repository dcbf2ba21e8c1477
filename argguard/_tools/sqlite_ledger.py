"""The embedded ledger, for any number of processes on one host."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from time import monotonic

from argguard._tools.forks import no_fork
from argguard._tools.ledger import FORMAT, wrong_format

_BUSY_SECONDS = 30
_ONE_TRY_SECONDS = 0.25
_TABLES = (
    "CREATE TABLE argguard_format (version INTEGER NOT NULL)",
    f"INSERT INTO argguard_format VALUES ({FORMAT})",
    "CREATE TABLE argguard_calls"
    " (key TEXT PRIMARY KEY, open_fingerprint TEXT UNIQUE, record TEXT NOT NULL)",
)


class SQLiteLedger:
    def __init__(self, path: Path) -> None:
        self._uri = path.expanduser().absolute().as_uri()
        try:
            with self._transaction(create=True) as database:
                self._store_id = _give_id(database)
                (first,) = database.execute("SELECT min(version) FROM argguard_format").fetchone()
        except sqlite3.Error as error:
            raise ValueError(f"cannot open the ledger {path}: {error}") from error
        self._first_format: int = first

    def began_in_format_1(self) -> bool:
        return self._first_format == 1

    def find(self, keys: list[str]) -> list[str]:
        with self._transaction() as database:
            rows = database.execute(
                "SELECT record FROM argguard_calls WHERE key IN (SELECT value FROM json_each(?))",
                [json.dumps(keys)],
            )
            return [record for (record,) in rows]

    def claim(self, key: str, fingerprint: str, record: str) -> str | None:
        with self._transaction() as database:
            found: tuple[str] | None = database.execute(
                "SELECT record FROM argguard_calls WHERE key = :key OR open_fingerprint = :open"
                " ORDER BY key = :key DESC",
                {"key": key, "open": fingerprint},
            ).fetchone()
            if found is not None:
                return found[0]
            row = (key, fingerprint, record)
            database.execute("INSERT INTO argguard_calls VALUES (?, ?, ?)", row)
            return None

    def settle(self, key: str, fingerprint: str, record: str, final: str | None) -> bool:
        if final is None:
            change = "DELETE FROM argguard_calls"
        else:
            change = "UPDATE argguard_calls SET open_fingerprint = NULL, record = :final"
        with self._transaction() as database:
            cursor = database.execute(
                change + " WHERE key = :key AND open_fingerprint = :open AND record = :record",
                {"key": key, "open": fingerprint, "record": record, "final": final},
            )
            return cursor.rowcount == 1

    def open_records(self) -> list[str]:
        with self._transaction() as database:
            # Unlike IS NOT NULL, a range is always read from the index.
            rows = database.execute("SELECT record FROM argguard_calls WHERE open_fingerprint > ''")
            return [record for (record,) in rows]

    @contextmanager
    def _transaction(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        # Only the first use may create the file: a ledger that has vanished must not come back
        # empty.
        uri = self._uri + ("?mode=rwc" if create else "?mode=rw")
        give_up = monotonic() + _BUSY_SECONDS
        while True:
            # A child that inherits an open connection finds the file locked for good. So each use
            # has its own, a fork waits for it, and it waits for the lock only briefly at a time.
            with no_fork, closing(_connect(uri)) as database, database:
                if _begin(database, is_last_try=monotonic() > give_up):
                    _check_format(database, create)
                    if not create:
                        _check_id(database, self._store_id)
                    yield database
                    return


def _connect(uri: str) -> sqlite3.Connection:
    return sqlite3.connect(uri, uri=True, timeout=_ONE_TRY_SECONDS, isolation_level=None)


def _begin(database: sqlite3.Connection, is_last_try: bool) -> bool:
    try:
        database.execute("PRAGMA synchronous = EXTRA")  # A claim must survive a power cut.
        database.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if is_last_try or not error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise
        return False
    database.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")  # A commit waits for readers.
    return True


def _give_id(database: sqlite3.Connection) -> str:
    """The id is made once for each file, so a box notices a new file in the place of its own."""
    database.execute("CREATE TABLE IF NOT EXISTS argguard_id (id TEXT NOT NULL)")
    if (found := _id_of(database)) is not None:
        return found
    new_id = os.urandom(8).hex()
    database.execute("INSERT INTO argguard_id VALUES (?)", [new_id])
    return new_id


def _check_id(database: sqlite3.Connection, known_id: str) -> None:
    if _id_of(database) != known_id:
        raise ValueError(
            "the ledger's file was replaced, so a finished call could run again: "
            "restore it, or make a new Toolbox to start afresh"
        )


def _id_of(database: sqlite3.Connection) -> str | None:
    row: tuple[str] | None = database.execute("SELECT id FROM argguard_id").fetchone()
    return None if row is None else row[0]


def _check_format(database: sqlite3.Connection, create: bool) -> None:
    if create and not database.execute("PRAGMA table_info(argguard_format)").fetchall():
        for statement in _TABLES:
            database.execute(statement)
    (version,) = database.execute("SELECT max(version) FROM argguard_format").fetchone()
    if version == 1:
        # This row is the whole upgrade. It makes a program that knows only format 1 refuse the
        # ledger, since that program would not find the newer records.
        database.execute("INSERT INTO argguard_format VALUES (?)", [FORMAT])
    elif version != FORMAT:
        raise wrong_format(version)
