"""Keys that the target does not declare: unknown, misspelled, or wrapping the arguments."""

from collections.abc import Iterator
from typing import Any

from argguard._pipeline.errors import Problem
from argguard._pipeline.errors.hints import is_one_typo_apart
from argguard._pipeline.errors.wording import folded, pointer, show, unknown_key
from argguard._pipeline.schema.nodes import DROPS_KEYS_KEYWORD
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.parsing import parse_strictly
from argguard._pipeline.values import Path, children

Undeclared = tuple[Path, dict[str, Any], Shape, str]  # An object, where it is, and one such key.


def undeclared_keys(value: Any, shape: Shape, path: Path = ()) -> Iterator[Undeclared]:
    shape = shape.meant_by(value)
    if type(value) is dict and not value.keys() <= shape.keys.keys():
        for key in value:
            if not any(branch.declares(key) for branch in shape.branches):
                yield path, value, shape, key
    for step, child in children(value):
        if type(child) is dict or (type(child) is list and not _is_flat(child)):
            yield from undeclared_keys(child, shape.child(step), (*path, step))


def _is_flat(items: list[Any]) -> bool:
    return {dict, list}.isdisjoint(map(type, items))


def is_unknown(shape: Shape) -> bool:
    """Whether closing the target refuses an undeclared key in an object of this shape."""
    objects = [branch for branch in shape.branches if "object" in branch.types]
    return bool(objects) and not any(branch.allows_extra for branch in objects)


def misspelled(holder: dict[str, Any], shape: Shape, key: str) -> str | None:
    """The declared, absent key that `key` nearly is: `dryRun` or `dry_rn` for `dry_run`."""
    sent = folded(key)
    if sent in shape.folded_keys:
        declared = shape.folded_keys[sent]
        return None if declared in holder else declared
    # Where a schema asks for other keys, `tag` beside `tags` may well be one of them.
    if not is_unknown(shape) and not shape.values_of(DROPS_KEYS_KEYWORD):
        return None
    for name, declared in shape.folded_keys.items():
        if declared not in holder and is_one_typo_apart(sent, name):
            return declared
    return None


def key_problems(data: Any, shape: Shape, closed: bool, suspicious: bool) -> Iterator[Problem]:
    if suspicious and (wrapper := wrapper_key(data, shape)) is not None:
        message = "wraps the arguments; send them at the top level, without this key"
        yield Problem(pointer([wrapper]), "unknown_key", message)
        return
    for path, holder, own, key in undeclared_keys(data, shape):
        if closed and is_unknown(own):
            yield Problem(pointer((*path, key)), "unknown_key", unknown_key(key, own.keys, holder))
        elif suspicious and (declared := misspelled(holder, own, key)):
            message = f"unknown key; did you mean {show(declared)}? If not, send that key as well"
            yield Problem(pointer((*path, key)), "unknown_key", message)


def wrapper_key(data: Any, shape: Shape) -> str | None:
    """The key that holds the real arguments, in an object that has none of them itself."""
    if type(data) is not dict or not shape.keys or not shape.keys.keys().isdisjoint(data):
        return None
    for key, value in data.items():
        inner = _as_object(value)
        describes = any(b.declares(key) for b in shape.branches) or shape.child(key).keys
        if not describes and not shape.keys.keys().isdisjoint(inner):
            return None if folded(key) in shape.folded_keys else str(key)
    return None


def _as_object(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = parse_strictly(value.encode())
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}
