"""Wording a validation failure as problems that a model can fix."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from jsonschema import ValidationError

from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.errors.hints import meant_choice_key, meant_name, meant_required_key
from argguard._pipeline.errors.wording import (
    clip,
    folded,
    listing,
    pointer,
    printable,
    show,
    unknown_key,
)
from argguard._pipeline.schema.nodes import CHECK_KEYWORD
from argguard._pipeline.schema.shape import ALL_TYPES, Shape
from argguard._pipeline.validate.json_schema.explain import OutOfBudget, Walk, errors_in
from argguard._pipeline.validate.json_schema.formats import ASSERTED
from argguard._pipeline.validate.json_schema.secrets import is_secret, may_echo, public_part
from argguard._pipeline.validate.json_schema.validator import Validator
from argguard._pipeline.values import Path

# Where, the code, the message, and whether the key may be left out instead.
RawProblem = tuple[Path, str, str, bool]
# Whether to report an error, given its keyword, its path, the value and the keyword's argument.
Filter = Callable[[str, Path, Any, Any], bool]

_MOST_KEYS_COMPARED = 50  # Undeclared keys of one object, in the search for a misspelled one.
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


def problems_in(data: Any, validator: Validator, closed: bool = False) -> Iterator[Problem]:
    """Yields at least one problem, as the validator has refused `data`.

    `closed` says that undeclared keys are refused, also where the schema itself lets them in.
    """
    found = False
    findings = findings_in(data, validator, validator.schema, closed=closed)
    for path, code, message, is_optional in findings:
        found = True
        yield Problem(pointer(path), code, message, _is_optional=is_optional)
    if not found:
        yield Problem("", "schema", _FIXED["schema"])


def findings_in(
    data: Any, validator: Validator, part: Any, counts: Filter | None = None, closed: bool = False
) -> Iterator[RawProblem]:
    """What is wrong with `data` under a part of the validator's schema, and `counts`."""
    shape, walk = validator.shape.of(part), Walk()
    seen: set[tuple[Path, str]] = set()
    try:
        for error in errors_in(data, validator, part, walk):
            path = tuple(error.absolute_path)
            if counts and not counts(
                str(error.validator), path, error.instance, error.validator_value
            ):
                walk.renew()
            elif (path, "type") not in seen and not _has_better_account(error):
                path, code, message, optional = _finding(
                    error, path, data, shape, validator, closed
                )
                if (path, code) not in seen:
                    seen.add((path, code))
                    shown = public_part(path, shape) if validator.has_secrets else path
                    yield shown, code, message, optional and shown == path
    # jsonschema gives up on some data that the validator can judge.
    except (OutOfBudget, GuardError, RecursionError, ArithmeticError):
        if not seen:
            yield (), "schema", _FIXED["schema"], False


def _has_better_account(error: ValidationError) -> bool:
    """Whether this is a type error beside an `enum`, whose list of choices says more."""
    node = error.schema
    return (
        error.validator == "type"
        and isinstance(node, dict)
        and bool(node.keys() & {"enum", "const"})
    )


def _finding(
    error: ValidationError, path: Path, data: Any, root: Shape, validator: Validator, closed: bool
) -> RawProblem:
    holder, shape = data, root
    for step in path[:-1]:
        holder, shape = holder[step], shape.meant_by(holder).child(step)
    shape = shape.meant_by(holder)
    if error.validator == "additionalProperties":
        return path, "unknown_key", _unknown(str(path[-1]), holder, shape), False
    if error.validator == "required":
        return _missing(path, holder, shape, closed)
    code, message = _describe(error, not validator.has_secrets or may_echo(path, root))
    if code in ("enum", "const") and is_secret(path, root):
        message = "is not an allowed value"  # The choices are the secret.
    is_optional = bool(path) and code not in _ABOUT_THE_KEY and _is_optional(path[-1], shape)
    return path, code, message, is_optional


def _is_optional(key: str | int, holder: Shape) -> bool:
    return key in holder.keys and not any(branch.may_require(key) for branch in holder.branches)


def _unknown(key: str, holder: dict[str, Any], shape: Shape) -> str:
    # The key may belong to another branch of a union, which comes just as close.
    own = next((branch for branch in shape.branches if key in branch.properties), None)
    if own and (foreign := [k for k in holder if k in shape.keys and not own.declares(k)]):
        return f"cannot be sent together with {listing(foreign, 160)}"
    if meant := _required_meant_by(key, holder, shape):
        return f"unknown key; did you mean {show(meant)}?"
    return unknown_key(key, shape.keys, holder)


def _required_meant_by(key: str, holder: dict[str, Any], shape: Shape) -> str | None:
    required = dict.fromkeys(name for branch in shape.branches for name in branch.required)
    missing = [name for name in required if name not in holder]
    meant = meant_name(key, [name for name in {**shape.keys, **required} if name not in holder])
    meant = meant or meant_required_key(key, missing)
    if meant is None and isinstance(value := holder[key], str):
        meant = meant_choice_key(key, [k for k in missing if value in shape.child(k).words])
    return meant if meant in missing else None


def _missing(path: Path, holder: dict[str, Any], shape: Shape, closed: bool) -> RawProblem:
    """A misspelled key is one mistake: it is reported where it stands, and not as missing too."""
    key = str(path[-1])
    others = (k for k in holder if not any(branch.declares(k) for branch in shape.branches))
    for other in islice(others, _MOST_KEYS_COMPARED):
        is_refused = folded(other) == folded(key) or any(
            branch.forbids_extra or (closed and not branch.allows_extra)
            for branch in shape.branches
        )
        if is_refused and _required_meant_by(other, holder, shape) == key:
            return (*path[:-1], other), "unknown_key", _unknown(other, holder, shape), False
    member = shape.child(key)
    message = f"is required; add it{f', as {kind}' if (kind := _kind_of(member)) else ''}"
    nodes = (node for branch in member.branches for node in branch.nodes)
    if about := next((node["description"] for node in nodes if node.get("description")), None):
        message += f" ({printable(clip(' '.join(str(about).split()).rstrip('.'), 160))})"
    return path, "required", message, False


def _kind_of(shape: Shape) -> str:
    """What a place holds, in a few words. It names no default or example, which a model copies."""
    if not shape.branches or shape.types == ALL_TYPES:
        return ""
    if all(branch.choices for branch in shape.branches) and not shape.is_secret:
        choices = [choice for branch in shape.branches for choice in branch.choices or ()]
        return f"{'one of ' * (len(choices) > 1)}{listing(choices, 200)}"
    formats = {node.get("format") for branch in shape.branches for node in branch.nodes}
    if shape.types == {"string"} and (asserted := sorted(ASSERTED.keys() & formats)):
        return ASSERTED[asserted[0]]
    if shape.types == {"object"} and len(shape.branches) == 1 and shape.keys:
        return f"an object with the keys {listing(shape.keys, 160)}"
    if (
        shape.types == {"array"}
        and not shape.tuple_size
        and (item := shape.child(0).types) != ALL_TYPES
    ):
        return f"an array in which each item is {_named(item)}"
    return _named(shape.types)


def _named(types: Iterable[str]) -> str:
    named = set(types)
    named -= {"integer"} if "number" in named else set()
    return " or ".join(words for name, words in _TYPES.items() if name in named)


def _describe(error: ValidationError, echo: bool) -> tuple[str, str]:
    keyword = str(error.validator or "false")
    rule: Any = error.validator_value
    value: Any = error.instance
    node: Any = error.schema
    got = f", got {show(value)}" if echo else ""
    if keyword == "propertyNames":
        reason = _describe(error.context[0], echo)[1] if error.context else "is not allowed"
        return keyword, f"this key {reason}"
    if keyword == CHECK_KEYWORD:
        return rule.code, rule.message + (got if rule.key is None else "")
    if keyword in _SIZES:
        bound, unit = _SIZES[keyword]
        size = f", got {len(value)}" if echo or not isinstance(value, str) else ""
        return keyword, f"must have {bound} {_plain(rule)} {unit}{'s' * (rule != 1)}{size}"
    if keyword in _FIXED:
        return keyword, _FIXED[keyword]
    if keyword in ("enum", "const"):
        choices = rule if keyword == "enum" else [rule]
        return keyword, _not_a_choice(choices, value, got)
    if keyword in ("minimum", "maximum") and node.get(f"exclusive{keyword.title()}") is True:
        keyword = f"exclusive{keyword.title()}"  # Draft 4.
    return keyword, _expectation(keyword, rule) + got


def _expectation(keyword: str, rule: Any) -> str:
    if keyword in _BOUNDS:
        return _BOUNDS[keyword].format(_plain(rule))
    if keyword == "type":
        return "must be " + (_named([rule] if isinstance(rule, str) else rule) or "left out")
    if keyword == "format":
        return f"must be {ASSERTED[rule]}"
    if keyword == "pattern":
        return f"must match the pattern {clip(rule, 200)}"
    return f"must satisfy {clip(json.dumps({keyword: rule}, ensure_ascii=False), 250)}"


def _not_a_choice(choices: list[Any], value: Any, got: str) -> str:
    message = f"must be {'one of ' * (len(choices) > 1)}{listing(choices)}{got}"
    # A hint is the model's own word, spelled as declared: "deactivate" is not "activate".
    if got and isinstance(value, str):
        spelled = _SEPARATORS.sub("", value[:200]).casefold()
        words = (choice for choice in choices if isinstance(choice, str))
        same = [word for word in words if _SEPARATORS.sub("", word).casefold() == spelled]
        if len(same) == 1 and sum(map(str.isalpha, spelled)) >= _SHORTEST_WORD:
            return f"{message}; did you mean {show(same[0])}?"
    return message


def _plain(number: float) -> float:
    return int(number) if abs(number) < 1e16 and number % 1 == 0 else number
