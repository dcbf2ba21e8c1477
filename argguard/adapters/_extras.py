"""Saying which extra an adapter needs."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"this adapter needs argguard[{extra}] ({error}): "
            f'run pip install ".[{extra}]" in a clone of argguard',
            name=error.name,
        ) from error
