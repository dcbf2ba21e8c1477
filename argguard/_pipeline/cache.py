"""Compiled pipelines, kept so that the one-line functions are fast too."""

import marshal
from collections.abc import Hashable, Mapping
from typing import Any

from argguard._pipeline.options import Options
from argguard._pipeline.pipeline import Pipeline

_CAPACITY = 2048
_pipelines: dict[Hashable, Pipeline] = {}


def pipeline_for(target: Any, options: Mapping[str, Any]) -> Pipeline:
    """The cached Pipeline. Raises TypeError or ValueError for a broken target or option."""
    try:
        # A class without options is its own key: the commonest call costs one look-up.
        key = target if not options and isinstance(target, type) else _key(target, options)
        return _pipelines[key]
    except KeyError:
        pass
    except (TypeError, ValueError):  # Neither hashable nor plain data.
        return _compile(target, options)
    pipeline = _compile(target, options)
    if len(_pipelines) >= _CAPACITY:
        # One of the older half goes. Always the oldest would be the very one that a rotation
        # through slightly more targets needs next. Listing the keys is atomic, so needs no lock.
        _pipelines.pop(list(_pipelines)[hash(key) % (_CAPACITY // 2)], None)
    _pipelines[key] = pipeline
    return pipeline


def _key(target: Any, options: Mapping[str, Any]) -> Hashable:
    return _frozen(target), *[(name, _frozen(value)) for name, value in options.items()]


def _frozen(value: Any) -> object:
    """A schema by its content, since a dict may be changed between calls.

    A typing form also by its spelling: `int | float` equals `float | int`, but may build another
    value. Format 2 of marshal does not depend on reference counts.
    """
    if isinstance(value, dict):
        return marshal.dumps(value, 2)
    return type(value), value, repr(value) if hasattr(value, "__args__") else None


def _compile(target: Any, options: Mapping[str, Any]) -> Pipeline:
    if unknown := options.keys() - Options.__dataclass_fields__:
        known = ", ".join(Options.__dataclass_fields__)
        raise TypeError(f"unknown option {min(unknown)!r}; the options are {known}")
    return Pipeline(target, Options(**options))
