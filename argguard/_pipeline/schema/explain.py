"""Finding what is wrong with data that the validator refused.

jsonschema walks the schema lazily, so only the first few problems cost anything. The keywords
replaced here are those where it is slow on hostile data, or disagrees with the validator.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import jsonschema_rs
import referencing
from jsonschema import Draft202012Validator, ValidationError, validators

from argguard._pipeline.schema.formats import ASSERTED, format_check
from argguard._pipeline.schema.nodes import Node
from argguard._pipeline.schema.patterns import compile_pattern
from argguard._pipeline.schema.validator import CHECK_KEYWORD
from argguard._pipeline.values import TYPE_NAMES

if TYPE_CHECKING:
    from argguard._pipeline.schema.validator import Validator

Errors = Iterator[ValidationError]


def errors_in(value: Any, validator: "Validator") -> Errors:
    errors: Errors = _walker(validator).iter_errors(value)
    return errors


@lru_cache(maxsize=128)
def _walker(validator: "Validator") -> Any:
    draft = validators.validator_for(validator.schema, default=Draft202012Validator)
    own = _Keywords(validator)
    replaced: dict[str, Callable[..., Errors]] = {
        "anyOf": partial(own.union, exclusive=False),
        "oneOf": partial(own.union, exclusive=True),
        "items": partial(own.items, draft.VALIDATORS["items"]),
        "properties": own.properties,
        "patternProperties": own.pattern_properties,
        "additionalProperties": own.additional_properties,
        "propertyNames": own.property_names,
        "required": _required,
        "pattern": _pattern,
        "format": own.format,
        "multipleOf": partial(_ask_rust, "multipleOf"),
        "uniqueItems": partial(_ask_rust, "uniqueItems"),
    }
    replaced = {name: check for name, check in replaced.items() if name in draft.VALIDATORS}
    if validator.checks:
        replaced[CHECK_KEYWORD] = own.check
    schema = validator.schema
    if isinstance(schema, dict):
        # On meeting `$schema` again, through `"$ref": "#"`, jsonschema would drop our keywords.
        schema = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
    walker = validators.extend(draft, replaced)  # type: ignore[no-untyped-call]
    return walker(schema, registry=referencing.Registry())


class _Keywords:
    """Each takes jsonschema's walker, the keyword's argument, the value and the keyword's node."""

    def __init__(self, validator: "Validator") -> None:
        self._validator = validator

    def _holds(self, walker: Any, schema: Any, value: Any) -> bool:
        verdict = self._validator.verdict(schema, value)
        return next(walker.descend(value, schema), None) is None if verdict is None else verdict

    def _descend(self, walker: Any, schema: Any, value: Any, step: str | int) -> Errors:
        if schema is False:  # jsonschema would leave the step out of the path.
            yield ValidationError("", validator="false", instance=value, path=[step])
        elif not self._validator.verdict(schema, value):
            yield from walker.descend(value, schema, path=step)

    def union(self, walker: Any, union: list[Any], value: Any, _: Node, exclusive: bool) -> Errors:
        """Report the branch that the value evidently meant."""
        matches = sum(self._holds(walker, schema, value) for schema in union)
        if matches > 1 and exclusive:
            yield ValidationError("")
        if matches:
            return
        shapes = [self._validator.shape.of(schema) for schema in union]
        distances = [shape.distance(value) for shape in shapes]
        wrong_type, wrong_tags, _keys = least = min(distances)
        closest = [i for i, distance in enumerate(distances) if distance == least]
        whole = self._validator.shape.of({"anyOf": union})
        if wrong_type:
            yield ValidationError("", validator="type", validator_value=sorted(whole.types))
        elif wrong_tags and (tag := _unknown_tag(whole, value)) is not None:
            yield _not_among(whole.child(tag).branches, value[tag], [tag])
        elif all(branch.choices for i in closest for branch in shapes[i].branches):
            yield _not_among([b for i in closest for b in shapes[i].branches], value, [])
        else:
            best = min(closest, key=lambda i: _mistyped_members(shapes[i], value))
            yield from _or_else(walker.descend(value, union[best]))

    def items(self, inherited: Any, walker: Any, schema: Any, value: Any, node: Node) -> Errors:
        if not isinstance(schema, dict) or not isinstance(value, list):
            yield from inherited(walker, schema, value, node)
            return
        first = len(node.get("prefixItems", ())) if "prefixItems" in walker.VALIDATORS else 0
        for index in range(first, len(value)):
            yield from self._descend(walker, schema, value[index], index)

    def properties(self, walker: Any, properties: Node, value: Any, _: Node) -> Errors:
        for key, schema in properties.items() if isinstance(value, dict) else ():
            if key in value:
                yield from self._descend(walker, schema, value[key], key)

    def pattern_properties(self, walker: Any, patterns: Node, value: Any, _: Node) -> Errors:
        for pattern, schema in patterns.items() if isinstance(value, dict) else ():
            for key in filter(compile_pattern(pattern), value):
                yield from self._descend(walker, schema, value[key], key)

    def additional_properties(self, walker: Any, schema: Any, value: Any, node: Node) -> Errors:
        patterns = [compile_pattern(pattern) for pattern in node.get("patternProperties", ())]
        for key in value if isinstance(value, dict) else ():
            if key in node.get("properties", ()) or any(matches(key) for matches in patterns):
                continue
            if schema is False:
                yield ValidationError("", path=[key])
            else:
                yield from self._descend(walker, schema, value[key], key)

    def property_names(self, walker: Any, schema: Any, value: Any, _: Node) -> Errors:
        for key in value if isinstance(value, dict) else ():
            if not self._holds(walker, schema, key):
                yield ValidationError("", path=[key], context=list(walker.descend(key, schema)))

    def format(self, _walker: Any, name: str, value: Any, _: Node) -> Errors:
        if self._validator.formats and name in ASSERTED and not format_check(name)(value):
            yield ValidationError("")

    def check(self, _walker: Any, index: int, value: Any, _: Node) -> Errors:
        if fault := self._validator.checks[index](value):
            path = [] if fault.key is None else [fault.key]
            yield ValidationError("", validator_value=fault, path=path)


def _required(_walker: Any, keys: list[str], value: Any, _: Node) -> Errors:
    for key in keys if isinstance(value, dict) else ():
        if key not in value:
            yield ValidationError("", path=[key])


def _pattern(_walker: Any, pattern: str, value: Any, _: Node) -> Errors:
    if isinstance(value, str) and not compile_pattern(pattern)(value):
        yield ValidationError("")


def _ask_rust(keyword: str, _walker: Any, argument: Any, value: Any, _: Node) -> Errors:
    if not jsonschema_rs.is_valid({keyword: argument}, value):
        yield ValidationError("")


def _or_else(errors: Errors) -> Errors:
    """`errors`, or one general error if the two libraries disagree and there are none."""
    first = next(errors, None)
    yield ValidationError("", validator="anyOf") if first is None else first
    yield from errors


def _unknown_tag(union: Any, value: Node) -> str | None:
    """The key that tells the branches apart, if its value picks none of them."""
    for key in union.keys:
        branches = union.child(key).branches
        is_tag = key in value and len(branches) > 1 and all(b.choices for b in branches)
        if is_tag and not any(value[key] in branch.choices for branch in branches):
            return str(key)
    return None


def _not_among(branches: Any, value: Any, path: list[str]) -> ValidationError:
    choices = [choice for branch in branches for choice in branch.choices]
    return ValidationError("", validator="enum", validator_value=choices, instance=value, path=path)


def _mistyped_members(shape: Any, value: Any) -> int:
    if isinstance(value, list):
        members = list(enumerate(value[:20]))
    else:
        members = [(k, value[k]) for k in shape.keys if isinstance(value, dict) and k in value]
    return sum(TYPE_NAMES[type(member)] not in shape.child(step).types for step, member in members)
