"""The checks around a before, wrap or plain validator.

The validator gets the value as it was sent. What it makes is its author's business. What it hands
on to pydantic as it was sent is checked, or a validator that only renames a key would let `true`
become 1 in every field of its model.
"""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from typing import Any

from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError

from argguard._pipeline.python.exactness import SPELLINGS
from argguard._pipeline.schema.nodes import Node
from argguard._pipeline.schema.validator import Validator
from argguard._pipeline.values import TYPE_NAMES, Path, canonical, copied, descendants

REFUSAL_TYPE = "argguard"  # The type of our errors among pydantic's.

_MOST_PROBLEMS = 50
_MADE = "\0made by a validator"  # Stands in for what JSON cannot hold, such as a `date`.
_SPELLED_AS = {"integer": "int", "number": "float", "boolean": "bool"}


class _WatchedObject(dict[str, Any]):
    """Notes the keys that a validator asks for. An old key that it reads is not unknown."""

    asked: set[str]

    def __getitem__(self, key: str) -> Any:
        self.asked.add(key)
        return super().__getitem__(key)

    def __contains__(self, key: Any) -> bool:
        self.asked.add(key)
        return super().__contains__(key)

    def get(self, key: str, default: Any = None, /) -> Any:
        self.asked.add(key)
        return super().get(key, default)

    def copy(self) -> "_WatchedObject":
        return _watched(self, self.asked)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _watched(members: dict[str, Any], asked: set[str]) -> _WatchedObject:
    watched = _WatchedObject(members)
    watched.asked = asked
    return watched


def _unwatched(value: Any) -> Any:
    return dict(value) if type(value) is _WatchedObject else value


class _Sent:
    """A value on its way into a validator, which gets a copy that it may change."""

    def __init__(self, value: Any, watches_keys: bool) -> None:
        self.value = value
        self.asked: set[str] = set()
        self.copy = copied(value)
        if watches_keys and type(value) is dict:
            self.copy = _watched(self.copy, self.asked)

    def holds(self, part: Any) -> bool:
        return part is not _MADE and canonical(part) in self._parts

    def holds_key(self, key: Any) -> bool:
        return key in self._keys and key not in self.asked

    @cached_property
    def _parts(self) -> set[str]:
        return {canonical(part) for _, part in descendants(_as_json(self.value))}

    @cached_property
    def _keys(self) -> set[Any]:
        return {path[-1] for path, _ in descendants(self.value) if path}


class Handover:
    """One validator's place: `shown` describes its input, and `expected` what pydantic wants."""

    def __init__(self, validator: Validator, shown: Node, expected: Node, is_strict: bool) -> None:
        self._validator = validator
        self._shown = shown
        self._expected = expected
        self._is_strict = is_strict
        self._watches_keys = bool(validator.shape.of(expected).keys)

    def before(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def checked(value: Any, *info: Any) -> Any:
            sent = _Sent(value, self._watches_keys)
            handed = self._call(function, sent, *info)
            if refusal := self._refusal(sent, handed):
                raise refusal
            return handed

        return checked

    def plain(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda value, *info: self._call(function, _Sent(value, False), *info)

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Our refusal is raised after the validator, which might answer it with a fallback."""

        def checked(value: Any, handler: Callable[..., Any], *info: Any) -> Any:
            sent = _Sent(value, self._watches_keys)
            refusals: list[ValidationError] = []

            def checking_handler(handed: Any, *location: Any, **named: Any) -> Any:
                handed = _unwatched(handed)
                try:
                    built = handler(handed, *location, **named)
                except ValidationError as error:
                    if any(entry["type"] == REFUSAL_TYPE for entry in error.errors()):
                        refusals.append(error)
                    raise
                refusals.extend(filter(None, [self._refusal(sent, handed)]))
                return built

            try:
                built = self._call(function, sent, checking_handler, *info)
            except ValidationError as error:  # Said in our words, where we have them.
                raise self._refusal(sent, sent.copy) or error from None
            if refusals:
                raise refusals[0]
            return built

        return checked

    def _call(self, function: Callable[..., Any], sent: _Sent, *arguments: Any) -> Any:
        try:
            return _unwatched(function(sent.copy, *arguments))
        except (TypeError, AttributeError, LookupError):
            # A validator that was written for its type alone: the type's problem says more.
            if refusal := refusal_unless_fit(self._validator, self._shown, sent.value):
                raise refusal from None
            raise

    def _refusal(self, sent: _Sent, handed: Any) -> ValidationError | None:
        def is_models_doing(keyword: str, path: Path, value: Any, rule: Any) -> bool:
            if keyword == "additionalProperties":
                return sent.holds_key(path[-1])
            if keyword == "type" and self._is_lossless_text(sent, value, rule):
                return False
            return keyword == "required" or sent.holds(value)

        handed = _unwatched(handed)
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
    from argguard._pipeline.schema.problems import findings_in

    counts = counts or (lambda _keyword, _path, found, _rule: found is not _MADE)
    return _as_error(islice(findings_in(data, validator, part, counts), _MOST_PROBLEMS))


def _as_error(findings: Iterable[tuple[Path, str, str]]) -> ValidationError | None:
    lines = [
        InitErrorDetails(
            type=PydanticCustomError(REFUSAL_TYPE, "{message}", {"code": code, "message": message}),
            loc=path,
            input=None,
        )
        for path, code, message in findings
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
