"""Wording a validation failure as problems that a model can fix."""

import json
from collections.abc import Iterator
from typing import Any

from jsonschema import ValidationError

from argguard._pipeline.errors import Problem
from argguard._pipeline.schema.explain import errors_in
from argguard._pipeline.schema.formats import ASSERTED
from argguard._pipeline.schema.secrets import may_echo, public_part
from argguard._pipeline.schema.validator import CHECK_KEYWORD, Validator
from argguard._pipeline.wording import clip, listing, nearest, pointer, show, unknown_key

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
    "required": "is required; add it",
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


def problems_in(data: Any, validator: Validator) -> Iterator[Problem]:
    """Yields at least one problem, as the validator has refused `data`."""
    found = False
    mistyped = None
    try:
        for error in errors_in(data, validator):
            path = tuple(error.absolute_path)
            if path == mistyped:
                continue  # Its other faults follow from the type.
            if error.validator == "type":
                if isinstance(error.schema, dict) and error.schema.keys() & {"enum", "const"}:
                    continue  # The list of choices says more.
                mistyped = path
            echo = not validator.has_secrets or may_echo(path, validator.shape)
            code, message = _describe(error, echo)
            if validator.has_secrets:
                path = public_part(path, validator.shape)
            found = True
            yield Problem(pointer(path), code, message)
    except (RecursionError, ArithmeticError):
        pass  # jsonschema gives up on some data that the validator can judge.
    if not found:
        yield Problem("", "schema", "does not match the schema")


def _describe(error: ValidationError, echo: bool) -> tuple[str, str]:
    keyword = str(error.validator or "false")
    rule: Any = error.validator_value
    value: Any = error.instance
    node: Any = error.schema
    got = f", got {show(value)}" if echo else ""
    if keyword == "additionalProperties":
        return "unknown_key", unknown_key(str(error.path[-1]), node.get("properties", ()), value)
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
        named = {rule} if isinstance(rule, str) else set(rule)
        named -= {"integer"} if "number" in named else set()
        return "must be " + (" or ".join(v for k, v in _TYPES.items() if k in named) or "left out")
    if keyword == "format":
        return f"must be {ASSERTED[rule]}"
    if keyword == "pattern":
        return f"must match the pattern {clip(rule, 200)}"
    return f"must satisfy {clip(json.dumps({keyword: rule}, ensure_ascii=False), 250)}"


def _not_a_choice(choices: list[Any], value: Any, got: str) -> str:
    message = f"must be {'one of ' * (len(choices) > 1)}{listing(choices)}{got}"
    # No hint for a merely similar word: "unlock" is close to "lock".
    words = [choice for choice in choices if isinstance(choice, str)]
    if got and isinstance(value, str) and (word := nearest(value, words, cutoff=0.85)):
        return f"{message}; did you mean {show(word)}?"
    return message


def _plain(number: float) -> float:
    return int(number) if abs(number) < 1e16 and number % 1 == 0 else number
