"""Finding what is wrong with data that the validator refused.

jsonschema walks the schema lazily, so only the first few problems cost anything. The keywords
replaced here are those where it is slow on hostile data, or disagrees with the validator. The walk
enters only parts that fail, each once, and has a budget of steps and depth.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, Protocol

import jsonschema_rs
import referencing
from jsonschema import Draft202012Validator, ValidationError, validators

from argguard._pipeline.errors import GuardError
from argguard._pipeline.schema.nodes import CHECK_KEYWORD, FALLBACK_KEYWORD, Node, References
from argguard._pipeline.schema.patterns import compile_pattern
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.validate.json_schema.formats import ASSERTED, format_check
from argguard._pipeline.values import TYPE_NAMES, has_unique_items

Errors = Iterator[ValidationError]

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_UNEVALUATED: dict[type, str] = {list: "unevaluatedItems", dict: "unevaluatedProperties"}
_NO_DOCUMENTS: Any = referencing.Registry()
_PUT_OFF = "x-argguard-put-off"
_STEPS = 5_000  # Keywords applied for one explanation.
_DEPTH = 60  # Keywords inside one another. Each takes C stack, of which a thread may have little.


class CompiledSchema(Protocol):
    """What the walk needs of a `Validator`, which in turn calls on the walk for some schemas."""

    schema: Node | bool
    shape: Shape
    formats: bool
    checks: Sequence[Callable[[Any], Any]]
    is_path_dependent: bool

    def __hash__(self) -> int: ...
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


def errors_in(value: Any, validator: CompiledSchema, part: Any, walk: Walk) -> Errors:
    """The errors of `value` under a part of the validator's schema. Raises OutOfBudget."""
    # A walk that gets too deep for the stack is put off, and goes on from here.
    stack: list[tuple[Errors, Any, float]] = []
    place: Any
    errors, place, full_depth = _walker(validator)(walk).descend(value, part), (), walk.depth
    while (error := next(errors, None)) is not None or stack:
        if error is None:
            errors, place, walk.depth = stack.pop()
            continue
        error.path.extendleft(reversed(place))
        if error.validator == _PUT_OFF:
            stack.append((errors, place, walk.depth))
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


@lru_cache(maxsize=128)
def _walker(validator: CompiledSchema) -> Callable[[Walk], Any]:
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
        # Verdicts are remembered, which bounds their work, unless they depend on the path.
        walk.steps -= not walk.is_judging or self._validator.is_path_dependent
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
        walk, path = _walk_of(walker), [] if step is None else [step]
        if self._holds(walker, schema, value):
            return
        if schema is False:  # jsonschema would leave the step out of the path.
            yield ValidationError("", validator="false", instance=value, path=path)
        elif walk.is_judging:
            yield ValidationError("", validator="schema", instance=value, path=path)
        elif (key := (id(schema), id(value))) not in walk.explained:
            if isinstance(value, dict | list):  # Equal scalars at two places may be one object.
                walk.explained.add(key)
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
        bounds = node if "dependentSchemas" in walker.VALIDATORS else {}  # Since draft 2019-09.
        count = sum(self._holds(walker, schema, item) for item in value)
        if count > (most := bounds.get("maxContains", count)):
            yield ValidationError("", validator="maxContains", validator_value=most)
        elif count < (least := bounds.get("minContains", 1)):
            keyword, rule = ("minContains", least) if count else ("contains", schema)
            yield ValidationError("", validator=keyword, validator_value=rule)

    def prefix_items(self, walker: Any, schemas: list[Any], value: Any, _: Node) -> Errors:
        for index, schema in enumerate(schemas[: len(value)] if isinstance(value, list) else ()):
            yield from self._descend(walker, schema, value[index], index)

    def unevaluated(self, kind: Any, walker: Any, schema: Any, value: Any, node: Node) -> Errors:
        if type(value) is not kind:
            return
        rest = set(value if isinstance(value, dict) else range(len(value)))
        for applying in self._applying(walker, node, value):
            if applying is not node and _UNEVALUATED[kind] in applying:
                return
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
            found += [self._references.target(each[k]) for k in _REFERENCES if k in each]
            found += each.get("allOf", ())
            branches = (*each.get("anyOf", ()), *each.get("oneOf", ()))
            found += [branch for branch in branches if self._holds(walker, branch, value)]
            if "if" in each:
                is_met = self._holds(walker, each["if"], value)
                found += [each["if"], each.get("then")] if is_met else [each.get("else")]
            if isinstance(value, dict):
                found += [s for key, s in each.get("dependentSchemas", {}).items() if key in value]

    def _evaluates(self, walker: Any, node: Node, step: Any, member: Any) -> bool:
        if isinstance(step, str):
            return (
                "additionalProperties" in node
                or step in node.get("properties", ())
                or any(compile_pattern(p)(step) for p in node.get("patternProperties", ()))
            )
        first, later = node.get("prefixItems", ()), node.get("items")
        if isinstance(later, list):
            first, later = later, node.get("additionalItems")
        is_contained = "contains" in node and self._holds(walker, node["contains"], member)
        return later is not None or step < len(first) or is_contained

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
            yield from _or_else(self._descend(walker, union[0], value))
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
            yield from _or_else(self._descend(walker, union[best], value))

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


def _multiple_of(_walker: Any, factor: float, value: Any, _: Node) -> Errors:
    if not jsonschema_rs.is_valid({"multipleOf": factor}, value):
        yield ValidationError("")


def _unique_items(_walker: Any, is_asked: bool, value: Any, _: Node) -> Errors:
    if is_asked and not has_unique_items(value):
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
