"""Wording a validation failure as problems that a model can fix."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from jsonschema import ValidationError

from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.errors.hints import meant_choice_key, meant_name, meant_required_key
from argguard._pipeline.errors.problem import MissingKey, UnknownKey, key_problem
from argguard._pipeline.errors.wording import (
    clip,
    folded,
    listing,
    pointer,
    printable,
    show,
)
from argguard._pipeline.schema.nodes import CHECK_KEYWORD
from argguard._pipeline.schema.shape import ALL_TYPES, Shape
from argguard._pipeline.validate.json_schema.explain import OutOfBudget, Walk, errors_in
from argguard._pipeline.validate.json_schema.formats import ASSERTED
from argguard._pipeline.validate.json_schema.secrets import is_secret, may_echo, public_part
from argguard._pipeline.validate.json_schema.validator import Validator
from argguard._pipeline.values import Path

# Whether to report an error, given its keyword, its path, the value and the keyword's argument.
Filter = Callable[[str, Path, Any, Any], bool]

_MOST_KEYS_COMPARED = 50  # How many of an object's keys may be a missing one, misspelled.
# As in "in-progress" and "level 2", but not "UTC-5" or "1 10".
_SEPARATORS = re.compile(r"(?<=\w)[ _-](?=[^\W\d])|(?<=[^\W\d])[ _](?=\d)")
_SHORTEST_WORD = 3  # In a shorter word case is meaning: "Mb" is not "mb".
_ABOUT_THE_KEY = ("required", "unknown_key", "false", "propertyNames", "repeated_key")
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be greater than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
}
_SIZES = {
    "minLength": ("at least", "character"),
    "maxLength": ("at most", "character"),
    "minItems": ("at least", "item"),
    "maxItems": ("at most", "item"),
    "minProperties": ("at least", "key"),
    "maxProperties": ("at most", "key"),
}
_FIXED = {
    "schema": "does not match the schema",
    "uniqueItems": "must not hold the same item twice",
    "oneOf": "fits more than one of the allowed forms; it must fit exactly one",
    "anyOf": "fits none of the allowed forms",
    "items": "has more items than are allowed",
    "additionalItems": "has more items than are allowed",
    "unevaluatedItems": "has items that are not allowed",
    "unevaluatedProperties": "has keys that are not allowed",
    "false": "is not allowed here; leave it out",
}
_TYPES = {
    "object": "an object",
    "array": "an array",
    "string": "a string",
    "number": "a number",
    "integer": "an integer",
    "boolean": "true or false",
    "null": "null",
}


_NO_KEYWORD_TO_BLAME = Problem("", "schema", _FIXED["schema"])


class Finding(NamedTuple):
    """A problem, with its place as steps. The problem's own `path` is still empty."""

    path: Path
    problem: Problem


class _Place(NamedTuple):
    """The object or array that holds a value, and the shape that it should have."""

    holder: Any
    shape: Shape


def problems_in(data: Any, validator: Validator, closed: bool = False) -> Iterator[Problem]:
    """Yields at least one problem, as the validator has refused `data`.

    `closed` says that undeclared keys are refused, also where the schema itself lets them in.
    """
    has_problems = False
    for path, problem in findings_in(data, validator, validator.schema, closed=closed):
        has_problems = True
        yield replace(problem, path=pointer(path))
    if not has_problems:
        yield _NO_KEYWORD_TO_BLAME


def findings_in(
    data: Any, validator: Validator, part: Any, counts: Filter | None = None, closed: bool = False
) -> Iterator[Finding]:
    """What is wrong with `data` under a part of the validator's schema, as far as it `counts`."""
    root, walk = validator.shape.of(part), Walk()
    seen: set[tuple[Path, str]] = set()
    try:
        for error in errors_in(data, validator, part, walk):
            path, keyword = tuple(error.absolute_path), str(error.validator)
            if counts and not counts(keyword, path, error.instance, error.validator_value):
                walk.renew()
                continue
            has_wrong_type = (path, "type") in seen  # Its other problems follow from that one.
            if has_wrong_type or _is_type_error_beside_choices(error):
                continue
            finding = _finding(error, _place_of(path, data, root), root, validator, closed)
            if (finding.path, finding.problem.code) not in seen:
                seen.add((finding.path, finding.problem.code))
                yield _without_secret_keys(finding, root) if validator.has_secrets else finding
    # jsonschema gives up on some data that the validator can judge.
    except (OutOfBudget, GuardError, RecursionError, ArithmeticError):
        if not seen:
            yield Finding((), _NO_KEYWORD_TO_BLAME)


def _is_type_error_beside_choices(error: ValidationError) -> bool:
    """The list of choices says more than the type does, so only that is reported."""
    node = error.schema
    has_choices = isinstance(node, dict) and bool(node.keys() & {"enum", "const"})
    return error.validator == "type" and has_choices


def _without_secret_keys(finding: Finding, root: Shape) -> Finding:
    shown = public_part(finding.path, root)
    if shown == finding.path:
        return finding
    return Finding(shown, replace(finding.problem, may_be_left_out=False))


def _place_of(path: Path, data: Any, root: Shape) -> _Place:
    holder, shape = data, root
    for step in path[:-1]:
        holder, shape = holder[step], shape.meant_by(holder).child(step)
    return _Place(holder, shape.meant_by(holder))


def _finding(
    error: ValidationError, place: _Place, root: Shape, validator: Validator, closed: bool
) -> Finding:
    path = tuple(error.absolute_path)
    if error.validator == "additionalProperties":
        return Finding(path, _unknown_key(str(path[-1]), place))
    if error.validator == "required":
        key = str(path[-1])
        # A misspelled key is one mistake: it is reported where it stands, and not as missing too.
        if (misspelled := _misspelling_of(key, place, closed)) is not None:
            return Finding((*path[:-1], misspelled), _unknown_key(misspelled, place))
        return Finding(path, key_problem("", _missing_key(place.shape.child(key))))
    problem = _described(error, echoes=not validator.has_secrets or may_echo(path, root))
    if problem.code in ("enum", "const") and is_secret(path, root):
        problem = replace(problem, message="is not an allowed value")  # The choices are the secret.
    is_about_a_value = bool(path) and problem.code not in _ABOUT_THE_KEY
    if is_about_a_value and _may_be_left_out(path[-1], place.shape):
        problem = replace(problem, may_be_left_out=True)
    return Finding(path, problem)


def _may_be_left_out(key: str | int, holder: Shape) -> bool:
    return key in holder.keys and not any(branch.may_require(key) for branch in holder.branches)


def _unknown_key(key: str, place: _Place) -> Problem:
    holder, shape = place
    # The key may belong to another branch of a union, which comes just as close.
    own_branch = next((branch for branch in shape.branches if key in branch.properties), None)
    if own_branch is not None:
        foreign = [k for k in holder if k in shape.keys and not own_branch.declares(k)]
        if foreign:
            message = f"cannot be sent together with {listing(foreign, 160)}"
            return Problem("", "unknown_key", message)
    if meant := _required_key_meant_by(key, place):
        return key_problem("", UnknownKey(meant))
    return key_problem("", UnknownKey.among(key, shape.keys, holder))


def _required_key_meant_by(key: str, place: _Place) -> str | None:
    holder, shape = place
    required = dict.fromkeys(name for branch in shape.branches for name in branch.required)
    missing = [name for name in required if name not in holder]
    absent = [name for name in {**shape.keys, **required} if name not in holder]
    meant = meant_name(key, absent) or meant_required_key(key, missing)
    if meant is None and isinstance(holder[key], str):
        take_its_value = [name for name in missing if holder[key] in shape.child(name).words]
        meant = meant_choice_key(key, take_its_value)
    return meant if meant in missing else None


def _misspelling_of(missing: str, place: _Place, closed: bool) -> str | None:
    """The undeclared key that the model wrote for the `missing` one, if that key is refused."""
    branches = place.shape.branches
    refuses_other_keys = any(branch.forbids_extra for branch in branches)
    if closed:
        refuses_other_keys = not all(branch.allows_extra for branch in branches)
    others = (key for key in place.holder if not place.shape.declares(key))
    for other in islice(others, _MOST_KEYS_COMPARED):
        is_refused = refuses_other_keys or folded(other) == folded(missing)
        if is_refused and _required_key_meant_by(other, place) == missing:
            return str(other)
    return None


def _missing_key(member: Shape) -> MissingKey:
    description = next(filter(None, member.values_of("description")), "")
    on_one_line = " ".join(str(description).split()).rstrip(".")
    return MissingKey(_what_it_holds(member), printable(clip(on_one_line, 160)))


def _what_it_holds(shape: Shape) -> str:
    """What a place holds, in a few words. It names no default or example, which a model copies."""
    if not shape.branches or shape.types == ALL_TYPES:
        return ""
    if all(branch.choices for branch in shape.branches) and not shape.is_secret:
        return _one_of(
            [choice for branch in shape.branches for choice in branch.choices or ()], 200
        )
    asserted_formats = sorted(name for name in ASSERTED if name in shape.values_of("format"))
    if shape.types == {"string"} and asserted_formats:
        return ASSERTED[asserted_formats[0]]
    is_one_object = shape.types == {"object"} and len(shape.branches) == 1
    if is_one_object and shape.keys:
        return f"an object with the keys {listing(shape.keys, 160)}"
    is_list = shape.types == {"array"} and not shape.tuple_size
    if is_list and shape.child(0).types != ALL_TYPES:
        return f"an array in which each item is {_named(shape.child(0).types)}"
    return _named(shape.types)


def _one_of(choices: list[Any], size: int = 300) -> str:
    listed = listing(choices, size)
    return f"one of {listed}" if len(choices) > 1 else listed


def _named(types: Iterable[str]) -> str:
    named = set(types)
    if "number" in named:
        named.discard("integer")
    return " or ".join(words for name, words in _TYPES.items() if name in named)


def _described(error: ValidationError, *, echoes: bool) -> Problem:
    """The problem of one failed keyword. It quotes the value only if it `echoes`."""
    keyword = str(error.validator or "false")
    rule: Any = error.validator_value
    value: Any = error.instance
    node: Any = error.schema
    got = f", got {show(value)}" if echoes else ""
    if keyword == "propertyNames":
        reason = "is not allowed"
        if error.context:
            reason = _described(error.context[0], echoes=echoes).message
        return Problem("", keyword, f"this key {reason}", is_predicate=False)
    if keyword == CHECK_KEYWORD:
        message = rule.message + got if rule.key is None else rule.message
        return Problem("", rule.code, message, facts=rule.facts)
    if keyword in _SIZES:
        return Problem("", keyword, _wrong_size(keyword, rule, value, echoes))
    if keyword in _FIXED:
        return Problem("", keyword, _FIXED[keyword])
    if keyword in ("enum", "const"):
        choices = rule if keyword == "enum" else [rule]
        return Problem("", keyword, _not_a_choice(choices, value, got))
    # Draft 4 makes a bound exclusive with a flag beside it.
    if keyword in ("minimum", "maximum") and node.get(f"exclusive{keyword.title()}") is True:
        keyword = f"exclusive{keyword.title()}"
    return Problem("", keyword, _expectation(keyword, rule) + got)


def _wrong_size(keyword: str, size: float, value: Any, echoes: bool) -> str:
    bound, unit = _SIZES[keyword]
    units = unit if size == 1 else f"{unit}s"
    message = f"must have {bound} {_plain(size)} {units}"
    is_secret_text = isinstance(value, str) and not echoes  # Even its length is withheld.
    return message if is_secret_text else f"{message}, got {len(value)}"


def _expectation(keyword: str, rule: Any) -> str:
    if keyword in _BOUNDS:
        return _BOUNDS[keyword].format(_plain(rule))
    if keyword == "type":
        types = [rule] if isinstance(rule, str) else rule
        return f"must be {_named(types) or 'left out'}"
    if keyword == "format":
        return f"must be {ASSERTED[rule]}"
    if keyword == "pattern":
        return f"must match the pattern {clip(rule, 200)}"
    return f"must satisfy {clip(json.dumps({keyword: rule}, ensure_ascii=False), 250)}"


def _not_a_choice(choices: list[Any], value: Any, got: str) -> str:
    message = f"must be {_one_of(choices)}{got}"
    # A hint is the model's own word, spelled as declared: "deactivate" is not "activate".
    if got and isinstance(value, str):
        spelled = _SEPARATORS.sub("", value[:200]).casefold()
        words = (choice for choice in choices if isinstance(choice, str))
        same = [word for word in words if _SEPARATORS.sub("", word).casefold() == spelled]
        if len(same) == 1 and sum(map(str.isalpha, spelled)) >= _SHORTEST_WORD:
            return f"{message}; did you mean {show(same[0])}?"
    return message


def _plain(number: float) -> float:
    """A bound of 5.0 is shown as 5."""
    return int(number) if abs(number) < 1e16 and number % 1 == 0 else number
