"""The pytest plugin. Every test run of a user loads it, so it imports little until it is used."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from argguard.testing._scripted.server import ScriptedModel


@pytest.fixture
def scripted_model() -> Iterator[Callable[..., "ScriptedModel"]]:
    """Start a `ScriptedModel` with these arguments. It stops when the test ends."""
    from argguard.testing._scripted.server import ScriptedModel

    with ExitStack() as running:

        def start(replies: Any, **options: Any) -> ScriptedModel:
            return running.enter_context(ScriptedModel(replies, **options))

        yield start
