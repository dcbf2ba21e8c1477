"""The checks around a before, wrap or plain validator.

The validator gets the value as it was sent. What it makes is its author's business. What it hands
on to pydantic as it was sent is checked, or a validator that only renames a key would let `true`
become 1 in every field of its model.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial, reduce
from itertools import islice
from operator import getitem
from typing import TYPE_CHECKING, Any

from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError

from argguard._pipeline.errors.wording import folded
from argguard._pipeline.schema.nodes import CHECK_KEYWORD, Node
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.unknown_keys import undeclared_keys
from argguard._pipeline.validate.json_schema.validator import Validator
from argguard._pipeline.validate.python_types.checked_schema import ValidatorNodes
from argguard._pipeline.validate.python_types.exactness import SPELLINGS
from argguard._pipeline.values import TYPE_NAMES, Path, canonical, copied, descendants, same

if TYPE_CHECKING:
    from argguard._pipeline.validate.json_schema.problems import Finding

REFUSAL_TYPE = "argguard"  # The type of our errors among pydantic's.

_MOST_PROBLEMS = 50
_MADE = "\0made by a validator"  # Stands in for what JSON cannot hold, such as a `date`.
_SPELLED_AS = {"integer": "int", "number": "float", "boolean": "bool"}


class _WatchedKey(str):
    """An undeclared key that notes when a validator asks for it by name.

    A dict compares its keys with `==` in `data["name"]`, and so does any copy of it. It does not
    when it is handed one of its own keys, so going through all the keys is not reading them.
    """

    was_read = False
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        is_equal = str.__eq__(self, other) is True
        if is_equal and not isinstance(other, _WatchedKey):
            self.was_read = True
        return is_equal

    def __deepcopy__(self, memo: Any) -> "_WatchedKey":
        return self


class _Sent:
    """A value as the model sent it. The validator gets `copy`, which it may change."""

    def __init__(self, value: Any, shape: Shape) -> None:
        self.value = value
        self.copy = copied(value)
        self._watched: dict[Path, _WatchedKey] = {}
        for found in undeclared_keys(_as_json(value), shape):
            self._watched[(*found.path, found.key)] = _WatchedKey(found.key)
        # Inner objects come first, since looking one up would count as reading a key on the way.
        for path in sorted({place[:-1] for place in self._watched}, key=len, reverse=True):
            holder = reduce(getitem, path, self.copy)
            members = {self._watched.get((*path, key), key): each for key, each in holder.items()}
            holder.clear()
            holder.update(members)

    def unwatched(self, handed: Any) -> Any:
        """What the validator hands on, with plain strings again."""
        if not self._watched:
            return handed
        # A key that now stands in a second place, as in a dict of extras, was put to use.
        places = Counter(map(id, _watched_keys_in(handed)))
        for key in self._watched.values():
            key.was_read |= places[id(key)] > 1
        return _with_plain_keys(handed)

    def holds(self, part: Any) -> bool:
        return part is not _MADE and canonical(part) in self._parts

    def holds_member(self, key: str | int, member: Any) -> bool:
        """Whether the model sent this key with this value, in any letter case and at any depth."""
        parts = (part for path, part in descendants(self.value) if path and _alike(path[-1], key))
        return any(same(part, member) for part in parts)

    def holds_unread_key(self, path: Path) -> bool:
        """Whether the model sent this key, and the validator never read it.

        One that fills `first` from `name` need not remove `name`, as pydantic would ignore it.
        """
        if path in self._watched:
            return not self._watched[path].was_read
        return folded(str(path[-1])) in self._unread_names  # It was moved or respelled.

    @cached_property
    def _parts(self) -> set[str]:
        return {canonical(part) for _, part in descendants(_as_json(self.value))}

    @cached_property
    def _unread_names(self) -> set[str]:
        read = {path for path, key in self._watched.items() if key.was_read}
        paths = (path for path, _ in descendants(self.value) if path and path not in read)
        return {folded(str(path[-1])) for path in paths}


def _alike(one: str | int, other: str | int) -> bool:
    return folded(str(one)) == folded(str(other))


def _watched_keys_in(value: Any) -> Iterator[_WatchedKey]:
    for path, part in descendants(value):
        yield from (each for each in (part, *path[-1:]) if isinstance(each, _WatchedKey))


def _with_plain_keys(value: Any) -> Any:
    if isinstance(value, _WatchedKey):
        return str.__str__(value)
    if type(value) is dict:
        return {_with_plain_keys(key): _with_plain_keys(each) for key, each in value.items()}
    if type(value) is list:
        return [_with_plain_keys(item) for item in value]
    return value


class InputValidator:
    """Each method puts the checks around one of the author's functions."""

    def __init__(self, validator: Validator, nodes: ValidatorNodes, is_strict: bool) -> None:
        self._validator = validator
        self._shown = nodes.shown
        self._expected = nodes.expected
        self._is_strict = is_strict
        self._shape = validator.shape.of(nodes.expected)

    def before(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def checked(value: Any, *info: Any) -> Any:
            sent = _Sent(value, self._shape)
            handed = sent.unwatched(self._call(function, value, sent.copy, *info))
            if refusal := self._refusal(sent, handed):
                raise refusal
            return handed

        return checked

    def plain(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda value, *info: self._call(function, value, copied(value), *info)

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Our refusal is raised after the validator, which might answer it with a fallback."""

        def checked(value: Any, handler: Callable[..., Any], *info: Any) -> Any:
            sent = _Sent(value, self._shape)
            refusals: list[ValidationError] = []
            failed: list[Any] = []

            def checking_handler(handed: Any, *location: Any, **named: Any) -> Any:
                handed = sent.unwatched(handed)
                try:
                    built = handler(handed, *location, **named)
                except ValidationError as error:
                    failed.append(handed)
                    if any(entry["type"] == REFUSAL_TYPE for entry in error.errors()):
                        refusals.append(error)
                    raise
                if refusal := self._refusal(sent, handed):
                    refusals.append(refusal)
                return built

            try:
                built = self._call(function, value, sent.copy, checking_handler, *info)
            except ValidationError:
                # If the handler failed on what the model sent, our own words say it better.
                if failed and (refusal := self._refusal(sent, failed[-1])):
                    raise refusal from None
                raise
            if refusals:
                raise refusals[0]
            return built

        return checked

    def _call(self, function: Callable[..., Any], value: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (TypeError, AttributeError, LookupError):
            # The validator may have been written for its own type alone. If the value has
            # another, that problem tells the model more than the crash does.
            if refusal := refusal_unless_fit(self._validator, self._shown, value):
                raise refusal from None
            raise

    def _refusal(self, sent: _Sent, handed: Any) -> ValidationError | None:
        """The problems in what the validator handed on, as far as the model caused them."""
        is_fault_of_model = partial(self._is_fault_of_model, sent)
        return refusal_unless_fit(self._validator, self._expected, handed, is_fault_of_model)

    def _is_fault_of_model(
        self, sent: _Sent, keyword: str, path: Path, value: Any, rule: Any
    ) -> bool:
        """Whether the model sent what fails here. What the validator made is left to pydantic.

        `value` stands at `path` in what was handed on, and breaks the schema's `keyword: rule`.
        """
        if keyword == "required":
            return True
        if keyword == "additionalProperties":
            return sent.holds_unread_key(path)
        is_forbidden_key = keyword == CHECK_KEYWORD and rule.code == "unknown_key"
        if is_forbidden_key:  # It is a hidden field, or a field's name in place of its alias.
            return sent.holds_member(path[-1], value[rule.key])
        if keyword == "type" and self._is_lossless_text(sent, value, rule):
            return False
        return sent.holds(value)

    def _is_lossless_text(self, sent: _Sent, value: Any, types: str | list[str]) -> bool:
        """A field's validator that takes the commas out of "1,200" leaves "900" as it is."""
        is_one_field = not isinstance(sent.value, dict)
        if self._is_strict or not is_one_field or not isinstance(value, str):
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

    findings = findings_in(data, validator, part, counts or _is_about_json)
    return _as_error(islice(findings, _MOST_PROBLEMS))


def _is_about_json(_keyword: str, _path: Path, value: Any, _rule: Any) -> bool:
    return value is not _MADE


def _as_error(findings: Iterable["Finding"]) -> ValidationError | None:
    lines = []
    for path, problem in findings:
        context = {"message": problem.message, "problem": problem}
        error_type = PydanticCustomError(REFUSAL_TYPE, "{message}", context)
        lines.append(InitErrorDetails(type=error_type, loc=path, input=None))
    return ValidationError.from_exception_data("argguard", lines) if lines else None


def _as_json(value: Any) -> Any:
    """A copy of `value` in which `_MADE` stands for each part that is not JSON data."""
    kind = type(value)
    if kind is list:
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        is_object = all(type(key) is str for key in value)
        return {key: _as_json(member) for key, member in value.items()} if is_object else _MADE
    if kind is float and not math.isfinite(value):
        return _MADE
    return value if kind in TYPE_NAMES else _MADE
