"""A program for any release: `mailer.py LEDGER` makes the calls below, and prints what ran."""

import json
import sys
from datetime import timedelta
from functools import partial
from pathlib import Path
from uuid import UUID

from argguard import Call, Toolbox

ID = "0F8FAD5B-D9CB-469F-A165-70867728950E"
FINISHED = [
    Call("a", "book", {"id": ID, "stay": "PT60M"}),
    Call("b", "mail", {"to": ["zoe", "al", "kofi", "ines"]}),
    Call("c", "pay", {"ids": [1001, 1009, 17]}),
    Call("d", "cancel", {"id": ID}),
]
UNKNOWN = [
    Call("e", "book", {"id": ID, "stay": "PT60M", "folder": "a//b", "fails": True}),
    Call("f", "mail", {"to": [*"abcdefghijkl"], "fails": True}),
    Call("g", "pay", {"ids": [1009, 1001], "fails": True}),
]


class FileLedger:
    """A user's own store, which has nothing but the three methods."""

    def __init__(self, path):
        self.path = Path(path)
        self.rows = json.loads(self.path.read_text()) if self.path.exists() else {}

    def claim(self, key, fingerprint, record):
        by_fingerprint = [row for row in self.rows.values() if row[0] == fingerprint]
        if found := self.rows.get(key) or next(iter(by_fingerprint), None):
            return found[1]
        self.rows[key] = [fingerprint, record]
        self.path.write_text(json.dumps(self.rows))
        return None

    def settle(self, key, fingerprint, record, final):
        if self.rows.get(key) != [fingerprint, record]:
            return False
        del self.rows[key]
        if final is not None:
            self.rows[key] = [None, final]
        self.path.write_text(json.dumps(self.rows))
        return True

    def open_records(self):
        return [record for fingerprint, record in self.rows.values() if fingerprint]


def office(ledger, ran):
    ledger = FileLedger(ledger) if ledger.endswith(".json") else ledger
    box = Toolbox(approve=lambda *_: True, ledger=ledger)
    side_effect = partial(box.tool, side_effect=True, timeout=60)

    def receipt(fails):
        ran.append(1)
        if fails:
            raise ConnectionError
        return f"receipt {len(ran)}"

    @side_effect
    def book(id: UUID, stay: timedelta, folder: Path | None = None, fails: bool = False):
        return receipt(fails)

    @side_effect(key=lambda call, tenant: [tenant, set(call.arguments["to"])])
    def mail(to: list[str], fails: bool = False):
        return receipt(fails)

    @side_effect(key=lambda call, _: set(call.arguments["ids"]))
    def pay(ids: list[int], fails: bool = False):
        return receipt(fails)

    @side_effect(key=lambda call, _: call.arguments["id"])
    def cancel(id: UUID):
        return receipt(False)

    return box


if __name__ == "__main__":
    box = office(sys.argv[1], ran := [])
    for call in FINISHED + UNKNOWN:
        box.execute(call, "acme", "s")
    print(len(ran))
