"""Keys that the target does not declare: unknown, misspelled, or wrapping the arguments."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from argguard._pipeline.errors.hints import is_one_typo_apart
from argguard._pipeline.errors.problem import Problem, UnknownKey, Wrapper, key_problem
from argguard._pipeline.errors.wording import folded, pointer
from argguard._pipeline.schema.nodes import DROPS_KEYS_KEYWORD
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.parsing import parse_strictly
from argguard._pipeline.values import Path, children


class UndeclaredKey(NamedTuple):
    """`key` stands in the object `holder`, which is at `path` and should have `shape`."""

    path: Path
    holder: dict[str, Any]
    shape: Shape
    key: str

    @property
    def is_unknown(self) -> bool:
        """Whether closing the target refuses this key: its object does not ask for other keys."""
        objects = [branch for branch in self.shape.branches if "object" in branch.types]
        return bool(objects) and not any(branch.allows_extra for branch in objects)

    def near_miss_of(self) -> str | None:
        """The declared, absent key that this one nearly is: `dryRun` or `dry_rn` for `dry_run`."""
        sent, declared_keys = folded(self.key), self.shape.folded_keys
        if sent in declared_keys:
            declared = declared_keys[sent]
            return None if declared in self.holder else declared
        # Where a schema asks for other keys, `tag` beside `tags` may well be one of them.
        if not self.is_unknown and not self.shape.values_of(DROPS_KEYS_KEYWORD):
            return None
        for name, declared in declared_keys.items():
            if declared not in self.holder and is_one_typo_apart(sent, name):
                return declared
        return None

    def is_wrapper(self) -> bool:
        # The first test keeps an object with many keys from being searched once for each.
        holds_declared_keys = _has_declared_key(_as_object(self.holder[self.key]), self.shape)
        return holds_declared_keys and wrapper_key(self.holder, self.shape) == self.key

    def looks_like_a_mistake(self) -> bool:
        """Whether dropping this key may lose what the model meant for a declared one."""
        return self.is_wrapper() or self.near_miss_of() is not None


def undeclared_keys(value: Any, shape: Shape, path: Path = ()) -> Iterator[UndeclaredKey]:
    shape = shape.meant_by(value)
    if type(value) is dict and not value.keys() <= shape.keys.keys():
        for key in value:
            if not shape.declares(key):
                yield UndeclaredKey(path, value, shape, key)
    for step, child in children(value):
        if _may_hold_keys(child):
            yield from undeclared_keys(child, shape.child(step), (*path, step))


def key_problems(
    data: Any, shape: Shape, *, refuses_unknown: bool, refuses_near_misses: bool
) -> Iterator[Problem]:
    """What is wrong with the keys that a validator lets into an open object."""
    wrapper = wrapper_key(data, shape) if refuses_near_misses else None
    if wrapper is not None:
        yield key_problem(pointer([wrapper]), Wrapper())
        return
    for found in undeclared_keys(data, shape):
        place = pointer((*found.path, found.key))
        if refuses_near_misses and found.is_wrapper():
            yield key_problem(place, Wrapper(around="keys"))
        elif refuses_unknown and found.is_unknown:
            yield key_problem(place, UnknownKey.among(found.key, found.shape.keys, found.holder))
        elif refuses_near_misses and (declared := found.near_miss_of()):
            yield key_problem(place, UnknownKey(meant=declared, may_stay=True))


def wrapper_key(data: Any, shape: Shape) -> str | None:
    """The key that holds the real arguments, in an object that has none of them itself.

    For a target with the key `city`, that is `input` in `{"input": {"city": "Oslo"}}`.
    """
    if type(data) is not dict or not shape.keys or _has_declared_key(data, shape):
        return None
    for key, value in data.items():
        is_described = shape.declares(key) or shape.child(key).keys
        if is_described or not _has_declared_key(_as_object(value), shape):
            continue
        is_near_miss = folded(key) in shape.folded_keys
        return None if is_near_miss else str(key)
    return None


def _has_declared_key(members: dict[str, Any], shape: Shape) -> bool:
    return not shape.keys.keys().isdisjoint(members.keys())


def _may_hold_keys(value: Any) -> bool:
    if type(value) is list:
        return not {dict, list}.isdisjoint(map(type, value))
    return type(value) is dict


def _as_object(value: Any) -> dict[str, Any]:
    """The object that `value` is, or holds as JSON text. For anything else, an empty one."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = parse_strictly(value.encode())
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}
