"""Whatever is done to a stream's events, each call that the client gets was sent and checked."""

import random

import pytest

from tests.support.mangled_streams import TURNS, check_proxy
from tests.support.wire import APIS

each_api = pytest.mark.parametrize("api", range(len(APIS)), ids=APIS)


@each_api
def test_a_sound_stream_gives_its_calls_only_if_all_are_valid(api):
    amounts = [check_proxy(bytes([api, turn])) for turn in range(len(TURNS))]

    assert amounts == [[1001], [1001, 2002], [1001, 2002], [], [], [], [1001]]


@each_api
def test_no_call_is_made_up_or_doubled(api):
    seeded, came_through = random.Random(api), 0
    for _ in range(1000):
        choices = bytes([api]) + seeded.randbytes(1 + 3 * seeded.randint(1, 5))
        try:
            came_through += bool(check_proxy(choices))
        except Exception as error:
            error.add_note(f"check_proxy({choices!r})")
            raise

    assert came_through > 50  # A proxy that refused all would pass the law too.
