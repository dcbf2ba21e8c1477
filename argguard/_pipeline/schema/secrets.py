"""Keeping `writeOnly` values, which include pydantic's secrets, out of errors."""

from collections.abc import Iterator
from typing import Any

from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import Path, children, descendants


def may_echo(path: Path, shape: Shape) -> bool:
    """Not at or under a secret, nor where a container that could hold one was expected."""
    for step in path:
        if shape.is_secret:
            return False
        shape = shape.child(step)
    return not shape.is_secret and not shape.types & {"object", "array"}


def public_part(path: Path, shape: Shape) -> Path:
    """`path` up to the first secret: the keys inside one are secret too."""
    for length, step in enumerate(path):
        if shape.is_secret and step not in shape.keys and isinstance(step, str):
            return path[:length]
        shape = shape.child(step)
    return path


def without_secrets(message: str, data: Any, shape: Shape) -> str:
    """`message`, which a user's validator wrote, unless it quotes a secret."""
    for secret in _secrets(data, shape):
        if secret and (secret in message or repr(secret)[1:-1] in message):
            return "is not valid (the reason is withheld, as it quotes a secret)"
    return message


def _secrets(data: Any, shape: Shape) -> Iterator[str]:
    if shape.is_secret:
        yield from (str(v).strip() for _, v in descendants(data) if not isinstance(v, dict | list))
    else:
        for step, child in children(data):
            yield from _secrets(child, shape.child(step))
