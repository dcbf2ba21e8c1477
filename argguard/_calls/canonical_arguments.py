"""One spelling for all the ways to send the same arguments.

Two calls are the same exactly when their tool gets equal values. So the spelling is made from
those values, and not from the JSON that the model sent: `"PT60M"` and `"PT1H"` are one `timedelta`.
The ledger's keys are made of this spelling, so a change to it is a new ledger format.
"""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic import AliasChoices, BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import canonical as canonical
from argguard._pipeline.values import children

SECRETS = (Secret, SecretStr, SecretBytes)

_CLOCK_READINGS = (int, float, date, time)
_CLOCK_FORMATS = frozenset({"date", "date-time", "time"})
_SOME_DAY = date(2000, 1, 2)
_LONGEST_INTEGER = 100  # In digits. A longer Decimal stays text, so `1e999999` is not written out.
_ABSENT = object()


class Unspellable:
    """Stands for a value that has no JSON spelling. No two are equal."""


def canonical_data(value: Any) -> Any:
    """`value` as JSON data that is equal for equal values. A part may be `Unspellable`."""
    if isinstance(value, Enum):
        return canonical_data(value.value)
    if isinstance(value, SECRETS):
        return canonical_data(value.get_secret_value())
    if isinstance(value, RootModel):
        return canonical_data(value.root)
    if isinstance(value, BaseModel):
        return canonical_data(_model_fields(value))
    if dataclasses.is_dataclass(value):
        return canonical_data(_dataclass_fields(value))
    if isinstance(value, Mapping):
        return _object(value)
    if isinstance(value, list | tuple | deque):
        return [canonical_data(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(canonical_data, value), key=repr)
    return _scalar(value)


def steady_part(first: Any, second: Any, sent: Any) -> Any:
    """What two builds from the same arguments agree on. Elsewhere, what was `sent` stands.

    A validator or a factory may make something new each time, such as an id or a salted hash.
    That must not make a retry look like another call.
    """
    if first == second:
        return first
    if not _have_same_members(first, second):
        return _as_sent(sent)
    sent_members = dict(children(sent))
    members = {
        step: steady_part(member, second[step], sent_members.get(step, _ABSENT))
        for step, member in children(first)
    }
    kept = {step: member for step, member in members.items() if member is not _ABSENT}
    return kept if isinstance(first, dict) else list(kept.values())


def with_schema_defaults(data: Any, shape: Shape) -> Any:
    """`data` with the `default` of each key that it leaves out, at every depth."""
    shape = shape.meant_by(data)
    if isinstance(data, list):
        return [with_schema_defaults(item, shape.child(i)) for i, item in enumerate(data)]
    if not isinstance(data, dict):
        return data
    filled = {key: with_schema_defaults(value, shape.child(key)) for key, value in data.items()}
    for key in shape.keys.keys() - data.keys():
        if defaults := shape.child(key).values_of("default"):
            filled[key] = defaults[0]
    return filled


def without_clock_readings(data: Any, sent: Any, shape: Shape) -> Any:
    """`data` without each number or time that a factory made for a key that was not `sent`.

    A model records which fields were sent. A dataclass and a function's parameters do not, so
    here a factory is known by its key, which is declared without a `default`.
    """
    shape, sent_members = shape.meant_by(sent), dict(children(sent))
    members = dict(children(data))
    # Where a sent key is gone, as with a second alias, its value may stand under any other.
    if type(data) is not type(sent) or not members or sent_members.keys() - members.keys():
        return data
    kept = {}
    for step, member in members.items():
        if step in sent_members:
            kept[step] = without_clock_readings(member, sent_members[step], shape.child(step))
        elif step not in shape.keys or not _may_be_clock_reading(member, shape.child(step)):
            kept[step] = member
    return kept if isinstance(data, dict) else list(kept.values())


def _may_be_clock_reading(value: Any, shape: Shape) -> bool:
    if shape.values_of("default"):
        return False
    return type(value) in (int, float) or not _CLOCK_FORMATS.isdisjoint(shape.values_of("format"))


def shown_name(name: str, field: FieldInfo) -> str:
    """The key under which a model is asked for this field."""
    alias = field.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return next((choice for choice in choices if isinstance(choice, str)), name)


def _model_fields(model: BaseModel) -> dict[str, Any]:
    fields = dict(model.model_extra or {})
    takes_aliases = model.model_config.get("validate_by_alias", True)
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        is_from_factory = field.default_factory is not None and name not in model.model_fields_set
        # Two builds within one second agree on `int(time.time())`, but a retry would not.
        if is_from_factory and isinstance(value, _CLOCK_READINGS):
            continue
        fields[shown_name(name, field) if takes_aliases else name] = value
    return fields


def _dataclass_fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _object(mapping: Mapping[Any, Any]) -> dict[str, Any] | Unspellable:
    members = {}
    for key, value in mapping.items():
        spelled = canonical_data(key)
        members[spelled if isinstance(spelled, str) else repr(spelled)] = canonical_data(value)
    if len(members) < len(mapping):  # The keys 1 and "1" have become one.
        return Unspellable()
    return {key: members[key] for key in sorted(members)}


def _scalar(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, Decimal):
        return _decimal(value)
    if isinstance(value, datetime) and value.utcoffset() is not None:
        return _instant(value)
    if isinstance(value, time) and value.utcoffset() is not None:
        value = _time_in_utc(value)
    if isinstance(value, Iterator):  # Reading it would leave nothing for the tool.
        return Unspellable()
    try:
        return to_jsonable_python(value)
    except ValueError:
        return Unspellable()


def _decimal(number: Decimal) -> int | float | str:
    """A JSON number if one keeps the value, and otherwise its digits without trailing zeros."""
    if not number.is_finite():
        return str(number)
    if number == number.to_integral_value() and number.adjusted() < _LONGEST_INTEGER:
        return int(number)
    if Decimal(repr(float(number))) == number:
        return float(number)
    digits, _, exponent = f"{number:e}".partition("e")
    if "." in digits:
        digits = digits.rstrip("0").rstrip(".")
    return str(Decimal(f"{digits}e{exponent}"))


def _instant(moment: datetime) -> str:
    try:
        return moment.astimezone(UTC).isoformat()
    except OverflowError:  # In UTC it would be outside the years 1 to 9999.
        return moment.isoformat()


def _time_in_utc(moment: time) -> time:
    """Across midnight two times are not equal, so such a one keeps its offset."""
    in_utc = datetime.combine(_SOME_DAY, moment).astimezone(UTC)
    return in_utc.timetz() if in_utc.date() == _SOME_DAY else moment


def _have_same_members(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys()
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second)
    return False


def _as_sent(sent: Any) -> Any:
    return sent if sent is _ABSENT else canonical_data(sent)
