"""The proxy as a whole, on streams of all five APIs whose events the input mangles."""

from tests.support.mangled_streams import TURNS, check_proxy
from tests.support.wire import APIS


def seeds():
    yield from (bytes([api, turn]) for api in range(len(APIS)) for turn in range(len(TURNS)))


def check(data):
    if len(data) >= 2:
        check_proxy(data)
