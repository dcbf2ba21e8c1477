"""Keeping `writeOnly` values, which include pydantic's secrets, out of errors."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

from argguard._pipeline.errors import Problem
from argguard._pipeline.errors.wording import pointer, unescaped
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import Path, children, descendants


def is_secret(path: Path, shape: Shape) -> bool:
    """Whether `path` is at or under a secret."""
    for step in path:
        if shape.is_secret:
            return True
        shape = shape.child(step)
    return shape.is_secret


def may_echo(path: Path, shape: Shape) -> bool:
    """Whether an error may quote this value: it is no secret, and no container that holds one."""
    expected = reduce(Shape.child, path, shape).types
    return not is_secret(path, shape) and not expected & {"object", "array"}


def at_public_place(problem: Problem, root: Shape) -> Problem:
    """`problem` with only the public part of its path."""
    path: Path = ()
    shape = root
    for text in problem.path.split("/")[1:]:
        is_index = "array" in shape.types and re.fullmatch("0|[1-9][0-9]{0,8}", text)
        path += (int(text) if is_index else unescaped(text),)
        shape = shape.child(path[-1])
    return replace(problem, path=pointer(public_part(path, root)))


def public_part(path: Path, shape: Shape) -> Path:
    """`path` up to the first key that the model chose inside a secret, which is secret too."""
    for length, step in enumerate(path):
        is_undeclared_key = isinstance(step, str) and step not in shape.keys
        if shape.is_secret and is_undeclared_key:
            return path[:length]
        shape = shape.child(step)
    return path


def without_secrets(message: str, data: Any, shape: Shape) -> str:
    """`message`, which a user's validator wrote, unless it quotes a secret."""
    said = message.casefold()
    for secret in filter(None, _secrets(data, shape)):
        quoted = (repr(secret), json.dumps(secret), json.dumps(secret, ensure_ascii=False))
        if any(form.casefold() in said for form in (secret, *(text[1:-1] for text in quoted))):
            return "is not valid (the reason is withheld, as it quotes a secret)"
    return message


def _secrets(data: Any, shape: Shape) -> Iterator[str]:
    if shape.is_secret:
        yield from (str(v).strip() for _, v in descendants(data) if not isinstance(v, dict | list))
    else:
        for step, child in children(data):
            yield from _secrets(child, shape.child(step))
