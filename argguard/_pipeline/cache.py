"""Compiled pipelines, kept so that the one-line functions are fast too."""

import gc
import marshal
from collections.abc import Hashable, Mapping
from typing import Any

from argguard._pipeline.options import Options
from argguard._pipeline.pipeline import Pipeline

_MOST_PIPELINES = 2048
# A compiled schema takes about ten times the bytes of its text, so this bounds the memory.
_MOST_SCHEMA_BYTES = 2 * 1024 * 1024

_pipelines: dict[Hashable, Pipeline] = {}
_schema_bytes: dict[Hashable, int] = {}
_dropped_bytes = 0  # Of the schemas that were dropped since the last collection.


def pipeline_for(target: Any, options: Mapping[str, Any]) -> Pipeline:
    """The cached Pipeline. Raises TypeError or ValueError for a broken target or option."""
    try:
        # A class without options is its own key, so the commonest call costs one look-up.
        is_plain_class = not options and isinstance(target, type)
        key = target if is_plain_class else _key(target, options)
        return _pipelines[key]
    except KeyError:
        pass
    except (TypeError, ValueError):  # The target is neither hashable nor plain data.
        return _compile(target, options)
    pipeline = _compile(target, options)
    size = 0 if is_plain_class else sum(len(part) for part in key if isinstance(part, bytes))
    _make_room(size, hash(key))
    _pipelines[key], _schema_bytes[key] = pipeline, size
    return pipeline


def _make_room(size: int, chance: int) -> None:
    """Drop pipelines until one more of this size fits. Each step is atomic, so needs no lock."""
    while keys := list(_pipelines):
        has_room = sum(list(_schema_bytes.values())) + size <= _MOST_SCHEMA_BYTES
        if has_room and len(keys) < _MOST_PIPELINES:
            return
        # Any one of the older half goes. The oldest would be the very one that a rotation through
        # slightly more targets needs next.
        older = keys[: (len(keys) + 1) // 2]
        dropped = older[chance % len(older)]
        _pipelines.pop(dropped, None)
        _collect_after_dropping(_schema_bytes.pop(dropped, 0))


def _collect_after_dropping(size: int) -> None:
    """A pipeline has cycles, and the collector counts objects, so it is late for large schemas."""
    global _dropped_bytes
    _dropped_bytes += size
    if _dropped_bytes > _MOST_SCHEMA_BYTES:
        _dropped_bytes = 0
        gc.collect()


def _key(target: Any, options: Mapping[str, Any]) -> tuple[Any, ...]:
    return _frozen(target), *options, *map(_frozen, options.values())


def _frozen(value: Any) -> object:
    """What stands for a target or an option's value in a key."""
    if isinstance(value, dict):
        # A schema goes by its content, since a dict may be changed between calls. Format 2 of
        # marshal does not depend on reference counts.
        return marshal.dumps(value, 2)
    if hasattr(value, "__args__"):
        # `int | float` equals `float | int`, but may build another value.
        return type(value), value, repr(value)
    return type(value), value


def _compile(target: Any, options: Mapping[str, Any]) -> Pipeline:
    if unknown := options.keys() - Options.__dataclass_fields__:
        known = ", ".join(Options.__dataclass_fields__)
        raise TypeError(f"unknown option {min(unknown)!r}; the options are {known}")
    return Pipeline(target, Options(**options))
