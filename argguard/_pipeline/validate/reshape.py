"""The changes to parsed data that only an option allows: coercing, and dropping unknown keys."""

from typing import Any

from argguard._pipeline import unknown_keys
from argguard._pipeline.options import Options
from argguard._pipeline.result import Parsed, Repair
from argguard._pipeline.strict.inspection import Inspection
from argguard._pipeline.validate.coerce import Coercion
from argguard._pipeline.validate.target import Target
from argguard._pipeline.values import Path

# These repairs point at a member's key. The others point at its value.
_AT_THE_KEY = ("dropped_key", "dropped_null", "renamed_key", "unwrapped")


def reshaped(
    parsed: Parsed, raw: str | bytes, target: Target, options: Options, inspection: Inspection
) -> Parsed:
    """`parsed` with its data changed, and a repair for each kind of change."""
    data = parsed.data
    changes: dict[str, Path] = {}  # The first place of each kind.
    # A type's own validator may have refused data that its schema accepts.
    if options.coerce and (target.has_input_validators or not target.accepts(data)):
        coercion = Coercion(parsed.encoded, options, inspection)
        data = coercion.of_root(data, target.shape)
        changes = coercion.changes
    if options.extra == "ignore":
        dropped = _drop_unknown_keys(data, target)
        if dropped:
            changes["dropped_key"] = (*changes.get("unwrapped", ()), *dropped[0])
    if not changes:
        return Parsed(parsed.encoded, data, parsed.repairs)
    repairs = _as_repairs(changes, raw, target, options)
    return Parsed(parsed.encoded, data, (*parsed.repairs, *repairs))


def _drop_unknown_keys(data: Any, target: Target) -> list[Path]:
    """Delete them from `data`, and say where they were. What may be a mistake is kept."""
    if unknown_keys.wrapper_key(data, target.shape) is not None:
        return []
    dropped = []
    for found in list(unknown_keys.undeclared_keys(data, target.shape)):
        # Another branch of a union, or the second schema, may have something to say about it.
        is_declared_elsewhere = not found.path and found.key in target.root_keys
        if found.is_unknown and not is_declared_elsewhere and not found.looks_like_a_mistake():
            del found.holder[found.key]
            dropped.append((*found.path, found.key))
    return dropped


def _as_repairs(
    changes: dict[str, Path], raw: str | bytes, target: Target, options: Options
) -> list[Repair]:
    from argguard._pipeline.recovery import locate

    places = locate(raw, changes.values(), target.shape, options)
    repairs = []
    for kind, path in changes.items():
        offset = places[path].key if kind in _AT_THE_KEY else places[path].value
        repairs.append(Repair(kind, offset, lossy=kind == "dropped_key"))
    return repairs
