"""Damaged, cut-off and wrongly typed answers through each way to ask for one."""

import logging
import warnings
from functools import partial

import argguard
from tests.benchmarks.peer_environment import rows_from
from tests.support.answer_cases import tally
from tests.support.answers import WAYS, Way, asking
from tests.support.measure import print_table

HEADER = ["", "right", "refused", "wrong", "requests", "repairable in one request", "wrong on"]


def extraction(mode):
    def build(server, options, target, wait):
        ask = {"model": "m", "mode": mode, "retries": 1, **options}
        return partial(argguard.extract, server.client(), target, "Jo is 25.", **ask)

    return Way(build)


def row(label, way, options):
    with asking(way, options) as script:
        return [label, *tally(script)]


def main():
    warnings.simplefilter("ignore")
    logging.disable()
    rows = [
        row(f"`extract`, {mode}", extraction(mode), {}) for mode in ("native", "tool", "prompt")
    ]
    rows.append(row("`extract`, native, `coerce=True`", extraction("native"), {"coerce": True}))
    for name, way in WAYS.items():
        rows += [row(name.partition(", with")[0], way, None)]
        rows += [row("".join(["guarded", *name.partition(", with")[1:]]), way, {})]
    print_table("Typed answers", HEADER, rows + rows_from("answer_peers"))


if __name__ == "__main__":
    main()
