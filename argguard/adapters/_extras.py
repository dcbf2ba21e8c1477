"""Refusing at import a framework that is missing, or too old to be guarded."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import NamedTuple


class Floor(NamedTuple):
    package: str
    version: str


# By extra, the oldest release that passes our tests. pyproject.toml says the same, but an extra
# binds nobody who installs the framework by itself. Under an older one, a refused call may run.
FLOORS = {
    "langchain": Floor("langchain", "1.4.3"),
    "mcp": Floor("mcp", "2.4.0"),
    "openai-agents": Floor("openai-agents", "0.25.0"),
    "pydantic-ai": Floor("pydantic-ai-slim", "2.78.0"),
}


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Put the framework's imports inside this, so that a failure says what to install."""
    try:
        if extra in FLOORS:
            _check_version(FLOORS[extra])
        yield
    except ImportError as error:
        raise ImportError(
            f"this adapter needs argguard[{extra}] ({error}): "
            f'run pip install ".[{extra}]" in a clone of argguard',
            name=error.name,
        ) from error


def _check_version(floor: Floor) -> None:
    installed = version(floor.package)  # It raises a kind of ImportError if there is none.
    if _numbers(installed) < _numbers(floor.version):
        raise ImportError(
            f"it cannot guard {floor.package} {installed}, only {floor.version} or later",
            name=floor.package,
        )


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", f"{release}.0.0")[:3]]
