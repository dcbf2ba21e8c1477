import asyncio
import itertools
import time

from argguard import Call

PATIENCE = 20  # Reached only when a test is about to fail.
_ids = itertools.count()


def call(name, id=None, /, **arguments):
    return Call(id or f"auto{next(_ids)}", name, arguments)


def codes(outcomes):
    return [outcome.error.code if outcome.error else "ok" for outcome in outcomes]


def yes(call, context):
    return True


def in_threads(box, *arguments, **keywords):
    return box.execute(*arguments, **keywords)


def on_a_loop(box, *arguments, **keywords):
    return asyncio.run(box.aexecute(*arguments, **keywords))


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
