"""Finding what is wrong with data that the validator refused.

jsonschema walks the schema lazily, so only the first few problems cost anything. The keywords
replaced here are those where it is slow on hostile data, or disagrees with the validator. The walk
enters only parts that fail, each once, and has a budget of steps and depth.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Protocol

import jsonschema_rs
import referencing
from jsonschema import Draft202012Validator, ValidationError, validators

from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.hints import meant_required_key
from argguard._pipeline.schema.nodes import CHECK_KEYWORD, FALLBACK_KEYWORD, Node, References
from argguard._pipeline.schema.patterns import compile_pattern
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.validate.json_schema.formats import ASSERTED, format_check
from argguard._pipeline.values import TYPE_NAMES, has_unique_items

Errors = Iterator[ValidationError]

_UNEVALUATED: dict[type, str] = {list: "unevaluatedItems", dict: "unevaluatedProperties"}
_NO_DOCUMENTS: Any = referencing.Registry()
_PUT_OFF = "x-argguard-put-off"  # Marks an error that stands for a walk that is still to be made.
_STEPS = 5_000  # How many keywords may be applied for one explanation.
# How many may be inside one another. Each takes C stack, of which a thread may have little.
_DEPTH = 60
_MOST_MEMBERS_COMPARED = 20


class CompiledSchema(Protocol):
    """What the walk needs of a `Validator`, which in turn calls on the walk for some schemas."""

    schema: Node | bool
    shape: Shape
    formats: bool
    checks: Sequence[Callable[[Any], Any]]
    is_path_dependent: bool
    walker: Callable[["Walk"], Any] | None  # The first walk makes it, and later ones use it.

    def verdict(self, subschema: Any, value: Any) -> bool | None: ...


class OutOfBudget(Exception):
    """The walk has stopped. The errors that it gave until then are true."""


class Walk:
    """The budget and the memory of one walk over one value."""

    def __init__(self, steps: float = _STEPS, depth: float = _DEPTH) -> None:
        self.steps = steps
        self.depth = depth
        self.explained: set[tuple[int, int]] = set()  # By the ids of a subschema and a value.
        self.verdicts: dict[tuple[int, int], bool] = {}
        self.is_judging = False  # Whether it only asks if a part holds, and explains nothing.

    def renew(self) -> None:
        self.steps = _STEPS


class _Interrupted(NamedTuple):
    """A walk that waits while a deeper one, which it has put off, is made."""

    errors: Errors
    place: tuple[Any, ...]
    depth: float


def errors_in(value: Any, validator: CompiledSchema, part: Any, walk: Walk) -> Errors:
    """The errors of `value` under a part of the validator's schema. Raises OutOfBudget."""
    full_depth = walk.depth
    if validator.walker is None:
        validator.walker = _new_walker(validator)
    errors = validator.walker(walk).descend(value, part)
    place: tuple[Any, ...] = ()
    waiting: list[_Interrupted] = []
    while True:
        error = next(errors, None)
        if error is None:
            if not waiting:
                return
            errors, place, walk.depth = waiting.pop()
            continue
        error.path.extendleft(reversed(place))
        if error.validator == _PUT_OFF:
            # That walk got too deep for the stack. Made from here, it has the whole depth again.
            waiting.append(_Interrupted(errors, place, walk.depth))
            errors, place, walk.depth = error.validator_value, tuple(error.path), full_depth
        else:
            yield error


def holds(part: Any, value: Any, validator: CompiledSchema) -> bool:
    """The verdict for a schema that the compiled validator cannot judge."""
    walk = Walk(20 * _STEPS, math.inf)
    walk.is_judging = True
    try:
        return next(errors_in(value, validator, part, walk), None) is None
    except (OutOfBudget, RecursionError):
        raise GuardError("limit", "The value takes too long to check. Send less.") from None


def _new_walker(validator: CompiledSchema) -> Callable[[Walk], Any]:
    """A function that makes jsonschema's validator for one walk, with our keywords."""
    draft = validators.validator_for(validator.schema, default=Draft202012Validator)
    own = _Keywords(validator)
    replaced: dict[str, Callable[..., Errors]] = {
        "allOf": own.all_of,
        "anyOf": partial(own.union, exclusive=False),
        "oneOf": partial(own.union, exclusive=True),
        "not": own.negation,
        "if": own.condition,
        "contains": own.contains,
        "prefixItems": own.prefix_items,
        "items": partial(own.items, draft.VALIDATORS["items"]),
        "properties": own.properties,
        "patternProperties": own.pattern_properties,
        "additionalProperties": own.additional_properties,
        "unevaluatedItems": partial(own.unevaluated, list),
        "unevaluatedProperties": partial(own.unevaluated, dict),
        "propertyNames": own.property_names,
        "required": _required,
        "pattern": _pattern,
        "format": own.format,
        "multipleOf": _multiple_of,
        "uniqueItems": _unique_items,
    }
    keywords: dict[str, Any] = {k: replaced.get(k, check) for k, check in draft.VALIDATORS.items()}
    if validator.checks:
        keywords[CHECK_KEYWORD] = own.check
    budgeted = {name: partial(own.within_budget, check) for name, check in keywords.items()}
    walker = validators.extend(draft, budgeted)  # type: ignore[no-untyped-call]
    evolve = walker.evolve
    # On meeting `$schema`, jsonschema would change to a class without our keywords.
    walker.evolve = lambda self, schema, **changes: evolve(self, schema=True, **changes)
    # jsonschema hands its format checker on to every keyword, and we have no other use for it.
    return lambda walk: walker(validator.schema, format_checker=walk, registry=_NO_DOCUMENTS)


def _walk_of(walker: Any) -> Walk:
    walk: Walk = walker.format_checker
    return walk


class _Keywords:
    """Each takes jsonschema's walker, the keyword's argument, the value and the keyword's node."""

    def __init__(self, validator: CompiledSchema) -> None:
        self._validator = validator
        self._references = References(validator.schema)

    def within_budget(self, check: Callable[..., Errors], walker: Any, *arguments: Any) -> Errors:
        walk = _walk_of(walker)
        # Judging is free, since its verdicts are remembered, unless they depend on the path.
        is_free = walk.is_judging and not self._validator.is_path_dependent
        if not is_free:
            walk.steps -= 1
        walk.depth -= 1
        try:
            if walk.steps < 0 or walk.depth < 0:
                raise OutOfBudget
            yield from check(walker, *arguments) or ()
        finally:
            walk.depth += 1

    def _holds(self, walker: Any, schema: Any, value: Any) -> bool:
        if (verdict := self._validator.verdict(schema, value)) is not None:
            return verdict
        walk, key = _walk_of(walker), (id(schema), id(value))
        if key not in walk.verdicts or self._validator.is_path_dependent:
            was_judging, walk.is_judging = walk.is_judging, True
            try:
                walk.verdicts[key] = next(walker.descend(value, schema), None) is None
            finally:
                walk.is_judging = was_judging
        return walk.verdicts[key]

    def _descend(
        self, walker: Any, schema: Any, value: Any, step: str | int | None = None
    ) -> Errors:
        """The errors of `value`, which stands at `step`, under a subschema."""
        if self._holds(walker, schema, value):
            return
        walk = _walk_of(walker)
        path = [] if step is None else [step]
        if schema is False:  # jsonschema would leave the step out of the path.
            yield ValidationError("", validator="false", instance=value, path=path)
            return
        if walk.is_judging:  # Any one error will do.
            yield ValidationError("", validator="schema", instance=value, path=path)
            return
        if (id(schema), id(value)) in walk.explained:
            return
        if isinstance(value, dict | list):  # Equal scalars at two places may be one object.
            walk.explained.add((id(schema), id(value)))
        if walk.depth > _DEPTH // 2:
            yield from walker.descend(value, schema, path=step)
        else:
            later = walker.descend(value, schema)
            yield ValidationError("", validator=_PUT_OFF, validator_value=later, path=path)

    def all_of(self, walker: Any, schemas: list[Any], value: Any, _: Node) -> Errors:
        for schema in schemas:
            yield from self._descend(walker, schema, value)

    def negation(self, walker: Any, schema: Any, value: Any, _: Node) -> Errors:
        if self._holds(walker, schema, value):
            yield ValidationError("")

    def condition(self, walker: Any, schema: Any, value: Any, node: Node) -> Errors:
        consequence = "then" if self._holds(walker, schema, value) else "else"
        yield from self._descend(walker, node.get(consequence, True), value)

    def contains(self, walker: Any, schema: Any, value: Any, node: Node) -> Errors:
        if not isinstance(value, list):
            return
        knows_bounds = "dependentSchemas" in walker.VALIDATORS  # Both came with draft 2019-09.
        bounds = node if knows_bounds else {}
        count = sum(self._holds(walker, schema, item) for item in value)
        most, least = bounds.get("maxContains", count), bounds.get("minContains", 1)
        if count > most:
            yield ValidationError("", validator="maxContains", validator_value=most)
        elif 0 < count < least:
            yield ValidationError("", validator="minContains", validator_value=least)
        elif count < least:
            yield ValidationError("", validator="contains", validator_value=schema)

    def prefix_items(self, walker: Any, schemas: list[Any], value: Any, _: Node) -> Errors:
        if not isinstance(value, list):
            return
        for index, schema in enumerate(schemas[: len(value)]):
            yield from self._descend(walker, schema, value[index], index)

    def unevaluated(self, kind: Any, walker: Any, schema: Any, value: Any, node: Node) -> Errors:
        if type(value) is not kind:
            return
        rest = set(value if isinstance(value, dict) else range(len(value)))
        for applying in self._applying(walker, node, value):
            if applying is not node and _UNEVALUATED[kind] in applying:
                return  # That one has evaluated all the rest.
            rest = {s for s in rest if not self._evaluates(walker, applying, s, value[s])}
        if not all(self._holds(walker, schema, value[step]) for step in rest):
            yield ValidationError("")

    def _applying(self, walker: Any, node: Node, value: Any) -> Iterator[Node]:
        """`node` and the subschemas that describe the same value with it."""
        found: list[Any] = [node]
        seen = set()
        for each in found:  # The loop appends to the list that it walks.
            if not isinstance(each, dict) or id(each) in seen:
                continue
            seen.add(id(each))
            yield each
            found += self._references.parts(each)
            branches = (*each.get("anyOf", ()), *each.get("oneOf", ()))
            found += [branch for branch in branches if self._holds(walker, branch, value)]
            if "if" in each:
                is_met = self._holds(walker, each["if"], value)
                found += [each["if"], each.get("then")] if is_met else [each.get("else")]
            if isinstance(value, dict):
                found += [s for key, s in each.get("dependentSchemas", {}).items() if key in value]

    def _evaluates(self, walker: Any, node: Node, step: Any, member: Any) -> bool:
        """Whether `node` says anything about the member at `step`."""
        if isinstance(step, str):
            return "additionalProperties" in node or _is_named(step, node)
        first, later = node.get("prefixItems", ()), node.get("items")
        if isinstance(later, list):
            first, later = later, node.get("additionalItems")
        if later is not None or step < len(first):
            return True
        return "contains" in node and self._holds(walker, node["contains"], member)

    def union(
        self, walker: Any, union: list[Any], value: Any, node: Node, exclusive: bool
    ) -> Errors:
        """Report the branch that the value evidently meant."""
        matches = sum(self._holds(walker, schema, value) for schema in union)
        if matches > 1 and exclusive:
            yield ValidationError("")
        if matches:
            return
        if FALLBACK_KEYWORD in node or _walk_of(walker).is_judging:
            yield from _at_least_one(self._descend(walker, union[0], value))
            return
        shapes = [self._validator.shape.of(schema) for schema in union]
        distances = [shape.distance(value) for shape in shapes]
        least = min(distances)
        closest = [i for i, distance in enumerate(distances) if distance == least]
        whole = self._validator.shape.of({"anyOf": union})
        if least.wrong_type:
            yield ValidationError("", validator="type", validator_value=sorted(whole.types))
        elif least.wrong_tags and (tag := _unknown_tag(whole, value)) is not None:
            yield _not_among(whole.child(tag).branches, value[tag], [tag])
        elif all(branch.choices for i in closest for branch in shapes[i].branches):
            yield _not_among([b for i in closest for b in shapes[i].branches], value, [])
        else:
            best = min(closest, key=lambda i: _tie_breaker(shapes[i], value))
            yield from _at_least_one(self._descend(walker, union[best], value))

    def items(self, inherited: Any, walker: Any, schema: Any, value: Any, node: Node) -> Errors:
        if not isinstance(schema, dict) or not isinstance(value, list):
            yield from inherited(walker, schema, value, node)
            return
        first = len(node.get("prefixItems", ())) if "prefixItems" in walker.VALIDATORS else 0
        for index in range(first, len(value)):
            yield from self._descend(walker, schema, value[index], index)

    def properties(self, walker: Any, properties: Node, value: Any, _: Node) -> Errors:
        for key, schema in properties.items():
            if key in _keys_of(value):
                yield from self._descend(walker, schema, value[key], key)

    def pattern_properties(self, walker: Any, patterns: Node, value: Any, _: Node) -> Errors:
        for pattern, schema in patterns.items():
            for key in filter(compile_pattern(pattern), _keys_of(value)):
                yield from self._descend(walker, schema, value[key], key)

    def additional_properties(self, walker: Any, schema: Any, value: Any, node: Node) -> Errors:
        for key in _keys_of(value):
            if _is_named(key, node):
                continue
            if schema is False:
                yield ValidationError("", path=[key])
            else:
                yield from self._descend(walker, schema, value[key], key)

    def property_names(self, walker: Any, schema: Any, value: Any, _: Node) -> Errors:
        for key in _keys_of(value):
            if not self._holds(walker, schema, key):
                yield ValidationError("", path=[key], context=list(walker.descend(key, schema)))

    def format(self, _walker: Any, name: str, value: Any, _: Node) -> Errors:
        is_asserted = self._validator.formats and name in ASSERTED
        if is_asserted and not format_check(name)(value):
            yield ValidationError("")

    def check(self, _walker: Any, index: int, value: Any, _: Node) -> Errors:
        if fault := self._validator.checks[index](value):
            path = [] if fault.key is None else [fault.key]
            yield ValidationError("", validator_value=fault, path=path)


def _keys_of(value: Any) -> Collection[str]:
    """A keyword about objects says nothing of any other value."""
    return value.keys() if isinstance(value, dict) else ()


def _is_named(key: str, node: Node) -> bool:
    if key in node.get("properties", ()):
        return True
    return any(compile_pattern(pattern)(key) for pattern in node.get("patternProperties", ()))


def _required(_walker: Any, keys: list[str], value: Any, _: Node) -> Errors:
    if not isinstance(value, dict):
        return
    for key in keys:
        if key not in value:
            yield ValidationError("", path=[key])


def _pattern(_walker: Any, pattern: str, value: Any, _: Node) -> Errors:
    if isinstance(value, str) and not compile_pattern(pattern)(value):
        yield ValidationError("")


def _multiple_of(_walker: Any, factor: float, value: Any, _: Node) -> Errors:
    if not jsonschema_rs.is_valid({"multipleOf": factor}, value):
        yield ValidationError("")


def _unique_items(_walker: Any, is_asked: bool, value: Any, _: Node) -> Errors:
    if is_asked and not has_unique_items(value):
        yield ValidationError("")


def _at_least_one(errors: Errors) -> Errors:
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


def _tie_breaker(shape: Shape, value: Any) -> tuple[int, int]:
    """Of branches that are equally close, the one with the least of this was meant.

    For `{"clik": {}}` that is the branch with the key `click`.
    """
    if isinstance(value, list):
        members: dict[Any, Any] = dict(enumerate(value[:_MOST_MEMBERS_COMPARED]))
    else:
        members = {key: value[key] for key in shape.keys if key in _keys_of(value)}
    mistyped = sum(TYPE_NAMES[type(members[s])] not in shape.child(s).types for s in members)
    absent = [key for key in shape.keys if key not in members]
    undeclared = (key for key in _keys_of(value) if key not in members)
    compared = islice(undeclared, _MOST_MEMBERS_COMPARED)
    misspelled = sum(meant_required_key(key, absent) is not None for key in compared)
    return mistyped, -misspelled
