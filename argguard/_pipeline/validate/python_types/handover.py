"""The checks around a before, wrap or plain validator.

The validator gets the value as it was sent. What it makes is its author's business. What it hands
on to pydantic as it was sent is checked, or a validator that only renames a key would let `true`
become 1 in every field of its model.
"""

import math
from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from itertools import islice
from operator import getitem
from typing import Any

from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError

from argguard._pipeline.schema.nodes import Node
from argguard._pipeline.validate.json_schema.validator import Validator
from argguard._pipeline.validate.python_types.exactness import SPELLINGS
from argguard._pipeline.values import TYPE_NAMES, Path, canonical, children, copied, descendants

REFUSAL_TYPE = "argguard"  # The type of our errors among pydantic's.

_MOST_PROBLEMS = 50
_MOST_TRIALS = 20  # Unknown keys in one value for which a validator is run again.
_MADE = "\0made by a validator"  # Stands in for what JSON cannot hold, such as a `date`.
_SPELLED_AS = {"integer": "int", "number": "float", "boolean": "bool"}


class _Handed(BaseException):
    """Stops a wrap validator at its call of the handler. Its argument is what was handed on."""


class _Sent:
    """A value that went into a validator. `again` gives what that hands on for another value."""

    def __init__(self, value: Any, again: Callable[[Any], Any]) -> None:
        self.value = value
        self._again = again
        self._trials = 0

    def holds(self, part: Any) -> bool:
        return part is not _MADE and canonical(part) in self._parts

    def holds_unused_key(self, path: Path, handed: Any) -> bool:
        """Whether the model sent this key, and the validator does the same without it.

        One that fills `first` from `name` need not remove `name`, as pydantic would ignore it.
        """
        if path[-1] not in self._keys:
            return False
        self._trials += 1
        if self._trials > _MOST_TRIALS:
            return True
        try:
            sent, expected = _without(self.value, path), _without(handed, path)
        except (LookupError, TypeError):  # The validator has moved it.
            return True
        try:
            unsteady = _differences(handed, self._again(copied(self.value)))  # Such as a fresh id.
            return _differences(expected, self._again(sent)) <= unsteady
        except Exception:  # It cannot do without the key.
            return False

    @cached_property
    def _parts(self) -> set[str]:
        return {canonical(part) for _, part in descendants(_as_json(self.value))}

    @cached_property
    def _keys(self) -> set[Any]:
        return {path[-1] for path, _ in descendants(self.value) if path}


def _without(data: Any, path: Path) -> Any:
    copy = copied(dict(data) if isinstance(data, dict) else data)
    del reduce(getitem, path[:-1], copy)[path[-1]]
    return copy


def _differences(one: Any, other: Any) -> set[Any]:
    """The keys or indexes at which two containers differ."""
    left, right = dict(children(one)), dict(children(other))
    return {k for k in left.keys() | right.keys() if left.get(k, _MADE) != right.get(k, _MADE)}


def _handed_by(wrap_validator: Callable[..., Any], value: Any, info: tuple[Any, ...]) -> Any:
    def stop(handed: Any, *_location: Any, **_named: Any) -> Any:
        raise _Handed(handed)

    try:
        return wrap_validator(value, stop, *info)
    except _Handed as stopped:
        return stopped.args[0]


class Handover:
    """One validator's place: `shown` describes its input, and `expected` what pydantic wants."""

    def __init__(self, validator: Validator, shown: Node, expected: Node, is_strict: bool) -> None:
        self._validator = validator
        self._shown = shown
        self._expected = expected
        self._is_strict = is_strict

    def before(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def checked(value: Any, *info: Any) -> Any:
            handed = self._call(function, value, *info)
            if refusal := self._refusal(_Sent(value, lambda other: function(other, *info)), handed):
                raise refusal
            return handed

        return checked

    def plain(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda value, *info: self._call(function, value, *info)

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Our refusal is raised after the validator, which might answer it with a fallback."""

        def checked(value: Any, handler: Callable[..., Any], *info: Any) -> Any:
            sent = _Sent(value, lambda other: _handed_by(function, other, info))
            refusals: list[ValidationError] = []
            failed: list[Any] = []

            def checking_handler(handed: Any, *location: Any, **named: Any) -> Any:
                try:
                    built = handler(handed, *location, **named)
                except ValidationError as error:
                    failed.append(handed)
                    if any(entry["type"] == REFUSAL_TYPE for entry in error.errors()):
                        refusals.append(error)
                    raise
                refusals.extend(filter(None, [self._refusal(sent, handed)]))
                return built

            try:
                built = self._call(function, value, checking_handler, *info)
            except ValidationError as error:  # Said in our words, where we have them.
                raise (self._refusal(sent, failed[-1]) if failed else None) or error from None
            if refusals:
                raise refusals[0]
            return built

        return checked

    def _call(self, function: Callable[..., Any], value: Any, *arguments: Any) -> Any:
        try:
            return function(copied(value), *arguments)  # It may change what it is given.
        except (TypeError, AttributeError, LookupError):
            # A validator that was written for its type alone: the type's problem says more.
            if refusal := refusal_unless_fit(self._validator, self._shown, value):
                raise refusal from None
            raise

    def _refusal(self, sent: _Sent, handed: Any) -> ValidationError | None:
        def is_models_doing(keyword: str, path: Path, value: Any, rule: Any) -> bool:
            if keyword == "additionalProperties":
                return sent.holds_unused_key(path, handed)
            if keyword == "type" and self._is_lossless_text(sent, value, rule):
                return False
            return keyword == "required" or sent.holds(value)

        return refusal_unless_fit(self._validator, self._expected, handed, is_models_doing)

    def _is_lossless_text(self, sent: _Sent, value: Any, types: str | list[str]) -> bool:
        """A field's validator that takes the commas out of "1,200" leaves "900" as it is."""
        if self._is_strict or isinstance(sent.value, dict) or not isinstance(value, str):
            return False
        named = [types] if isinstance(types, str) else types
        return any(not SPELLINGS[_SPELLED_AS[name]](value) for name in named if name in _SPELLED_AS)


def refusal_unless_fit(
    validator: Validator,
    part: Node,
    value: Any,
    counts: Callable[[str, Path, Any, Any], bool] | None = None,
) -> ValidationError | None:
    """The problems of `value` under a part of the schema, as an error that pydantic passes on."""
    data = _as_json(value)
    if validator.fits(part, data):
        return None
    from argguard._pipeline.validate.json_schema.problems import findings_in

    counts = counts or (lambda _keyword, _path, found, _rule: found is not _MADE)
    return _as_error(islice(findings_in(data, validator, part, counts), _MOST_PROBLEMS))


def _as_error(findings: Iterable[tuple[Path, str, str, bool]]) -> ValidationError | None:
    lines = [
        InitErrorDetails(
            type=PydanticCustomError(
                REFUSAL_TYPE,
                "{message}",
                {"code": code, "message": message, "is_optional": is_optional},
            ),
            loc=path,
            input=None,
        )
        for path, code, message, is_optional in findings
    ]
    return ValidationError.from_exception_data("argguard", lines) if lines else None


def _as_json(value: Any) -> Any:
    kind = type(value)
    if kind is list:
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        is_object = all(type(key) is str for key in value)
        return {key: _as_json(member) for key, member in value.items()} if is_object else _MADE
    is_json = kind in TYPE_NAMES and (kind is not float or math.isfinite(value))
    return value if is_json else _MADE
