"""What a schema expects at one place in a value, seen through `$ref`, `allOf` and unions.

Repair, coercion and the search for unknown keys ask a Shape. Only the validator decides validity.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from argguard._pipeline.errors.wording import folded
from argguard._pipeline.schema.nodes import (
    CHECK_KEYWORD,
    FALLBACK_KEYWORD,
    Node,
    References,
    types_of,
)
from argguard._pipeline.schema.patterns import compile_pattern
from argguard._pipeline.values import TYPE_NAMES, same

ALL_TYPES = frozenset(TYPE_NAMES.values())
CONTAINERS = frozenset({"object", "array"})
_NEEDS_KEYS = frozenset({"dependentRequired", "dependencies", "dependentSchemas", "minProperties"})
_Derived = TypeVar("_Derived")
_MAX_BRANCHES = 512  # Nested unions multiply; past this they give no guidance.

Conjunction = tuple[Node, ...]  # Nodes that all apply to one value.


class Distance(NamedTuple):
    """How far a value is from a branch. An earlier field outweighs the later ones."""

    wrong_type: int = 0
    wrong_tags: int = 0
    wrong_keys: int = 0  # Those that are unknown, and those that are missing.


_NO_BRANCH_AT_ALL = Distance(wrong_type=2)


class Branch:
    """One way to satisfy a schema: nodes that all apply."""

    def __init__(self, nodes: Conjunction) -> None:
        self.nodes = nodes
        self.types = ALL_TYPES
        self.choices: list[Any] | None = None
        for node in nodes:
            if "type" in node:
                named = set(types_of(node))
                if "number" in named:
                    named.add("integer")
                self.types &= named
            if "const" in node or "enum" in node:
                self.choices = [node["const"]] if "const" in node else node["enum"]
                self.types &= {_type_of_choice(choice) for choice in self.choices}
        dependent = [
            schema
            for node in nodes
            for keyword in ("dependentSchemas", "dependencies")
            for schema in node.get(keyword, {}).values()
            if isinstance(schema, dict)
        ]
        self.properties = dict.fromkeys(
            key for node in (*nodes, *dependent) for key in node.get("properties", ())
        )
        self.required = frozenset(key for node in nodes for key in node.get("required", ()))
        self.patterns = [p for node in nodes for p in node.get("patternProperties", ())]
        extras = [
            node[keyword]
            for node in nodes
            for keyword in ("additionalProperties", "unevaluatedProperties")
            if keyword in node
        ]
        self.forbids_extra = any(extra is False for extra in extras)
        # A schema asks for other keys in so many words, or by naming no property at all.
        asks_for_extra = bool(extras) or not self.properties
        self.allows_extra = asks_for_extra and not self.forbids_extra

    def declares(self, key: str) -> bool:
        if key in self.properties or key in self.required:
            return True
        return any(compile_pattern(pattern)(key) for pattern in self.patterns)

    def may_require(self, key: str | int) -> bool:
        """Whether `key` is required, or may be because of the other keys."""
        return key in self.required or any(not _NEEDS_KEYS.isdisjoint(node) for node in self.nodes)

    def schemas_at(self, step: str | int) -> list[Any]:
        if isinstance(step, int):
            return [_item_schema(node, step) for node in self.nodes]
        return [schema for node in self.nodes for schema in _member_schemas(node, step)]


class Shape:
    """The branches that a value may satisfy. `child` gives the shape one step further in."""

    def __init__(self, branches: Sequence[Branch], shapes: "_Shapes") -> None:
        self.branches = branches
        self.types = frozenset(name for branch in branches for name in branch.types)
        self.keys = dict.fromkeys(key for branch in branches for key in branch.properties)
        self._shapes = shapes
        self._derived: dict[object, Any] = {}
        self._children: dict[str | int | None, Shape] = {}
        self._has_patterns = any(branch.patterns for branch in branches)
        self.tuple_size = max(
            (len(_prefix_items(node)) for branch in branches for node in branch.nodes), default=0
        )

    @cached_property
    def words(self) -> frozenset[str]:
        """The strings that an `enum` or `const` names."""
        named = (choice for branch in self.branches for choice in branch.choices or ())
        return frozenset(choice for choice in named if isinstance(choice, str))

    @cached_property
    def folded_keys(self) -> dict[str, str]:
        return {folded(key): key for key in self.keys if folded(key)}

    @cached_property
    def is_secret(self) -> bool:
        return any(self.values_of("writeOnly"))

    @cached_property
    def has_integer_branch(self) -> bool:
        """Whether some branch takes integers, and no other numbers."""
        return any(b.types & {"integer", "number"} == {"integer"} for b in self.branches)

    @cached_property
    def keys_toward_integers(self) -> list[str]:
        """The keys whose value may be an integer, or may hold one."""
        shapes = {key: self.child(key) for key in self.keys}
        return [k for k, s in shapes.items() if s.has_integer_branch or s.types & CONTAINERS]

    @cached_property
    def describes_other_keys(self) -> bool:
        """Whether keys that `properties` does not name have a schema, as those of a map do."""
        extras = self.values_of("additionalProperties")
        return self._has_patterns or any(isinstance(extra, dict) for extra in extras)

    def values_of(self, keyword: str) -> list[Any]:
        """What each node that has `keyword` says under it."""
        nodes = (node for branch in self.branches for node in branch.nodes)
        return [node[keyword] for node in nodes if keyword in node]

    def is_optional(self, key: str | int) -> bool:
        """Whether `key` is declared, and no branch requires it."""
        return key in self.keys and not any(key in branch.required for branch in self.branches)

    def declares(self, key: str) -> bool:
        return any(branch.declares(key) for branch in self.branches)

    def takes_text(self, text: str) -> bool:
        """Whether `text` may be meant as a string here."""
        if text in self.words:
            return True
        return any("string" in b.types and b.choices is None for b in self.branches)

    def child(self, step: str | int) -> "Shape":
        """The shape of the member or item at `step`."""
        if (known := self._children.get(step)) is not None:
            return known
        # All undeclared keys share a slot, as do all later items, so input cannot grow the cache.
        slot: str | int | None
        if isinstance(step, int):
            slot = min(step, self.tuple_size)
        elif step in self.keys:
            slot = step
        elif self._has_patterns:
            return self._find_child(step)
        else:
            slot = None
        if slot not in self._children:
            self._children[slot] = self._find_child(step)
        return self._children[slot]

    def _find_child(self, step: str | int) -> "Shape":
        holder = "array" if isinstance(step, int) else "object"
        branches = [branch for branch in self.branches if holder in branch.types]
        if not branches:  # No such container belongs here, so nothing is known of its inside.
            return self._shapes.of_any([[True]])
        if isinstance(step, str) and any(branch.declares(step) for branch in branches):
            branches = [branch for branch in branches if branch.declares(step)]
        return self._shapes.of_any([branch.schemas_at(step) for branch in branches])

    def meant_by(self, value: Any) -> "Shape":
        """Only the branches that `value` comes closest to."""
        if len(self.branches) < 2:
            return self
        distances = [self._shapes.of_branches([b]).distance(value) for b in self.branches]
        least = min(distances)
        closest = [b for b, d in zip(self.branches, distances, strict=True) if d == least]
        return self._shapes.of_branches(closest)

    def distance(self, value: Any) -> Distance:
        """How far the closest branch is from `value`."""
        distances = (self._distance(branch, value) for branch in self.branches)
        return min(distances, default=_NO_BRANCH_AT_ALL)

    def _distance(self, branch: Branch, value: Any) -> Distance:
        if TYPE_NAMES[type(value)] not in branch.types:
            return Distance(wrong_type=1)
        if not isinstance(value, dict):
            return Distance()
        own = self._shapes.of_branches([branch])
        wrong_tags = sum(
            own.child(key).is_other_tag(value[key]) for key in own.keys if key in value
        )
        wrong_keys = len(branch.required - value.keys())
        if not branch.allows_extra:
            wrong_keys += sum(not branch.declares(key) for key in value)
        return Distance(0, wrong_tags, wrong_keys)

    def is_other_tag(self, value: Any) -> bool:
        """Whether this place takes one fixed value, like a union's tag, and `value` is another."""
        if len(self.branches) != 1:
            return False
        choices = self.branches[0].choices or []
        return len(choices) == 1 and not same(choices[0], value)

    def of(self, subschema: Any) -> "Shape":
        """The shape of another part of the same document."""
        return self._shapes.of_any([[subschema]])


class _Shapes:
    """Makes each Shape of one document once, so that a recursive schema stays finite."""

    def __init__(self, root: Node | bool) -> None:
        self._references = References(root)
        self._branches: dict[tuple[int, ...], Branch] = {}
        self._shapes: dict[tuple[int, ...], Shape] = {}

    def of_any(self, alternatives: Iterable[Sequence[Any]]) -> Shape:
        """The shape of a value that satisfies all the schemas of any one alternative."""
        branches = [
            self._branch(nodes) for schemas in alternatives for nodes in self._all_of(schemas, ())
        ]
        return self.of_branches(list(dict.fromkeys(branches)))

    def of_branches(self, branches: Sequence[Branch]) -> Shape:
        key = tuple(map(id, branches))
        return self._shapes.get(key) or self._shapes.setdefault(key, Shape(branches, self))

    def _branch(self, nodes: Conjunction) -> Branch:
        unique = {id(node): node for node in nodes}
        key = tuple(unique)
        known = self._branches.get(key)
        return known or self._branches.setdefault(key, Branch(tuple(unique.values())))

    def _all_of(self, schemas: Iterable[Any], entered: tuple[int, ...]) -> list[Conjunction]:
        return _product(self._expand(schema, entered) for schema in schemas)

    def _expand(self, node: Any, entered: tuple[int, ...]) -> list[Conjunction]:
        """The ways to satisfy `node`. `entered` has the nodes on the way here, to stop a cycle."""
        if node is False:
            return []
        if not isinstance(node, dict) or id(node) in entered:
            return [()]
        entered = (*entered, id(node))
        parts = self._all_of(self._references.parts(node), entered)
        if self._references.is_only_a_reference(node):
            return parts
        factors: list[list[Conjunction]] = [[(node,)], parts]
        for union in _unions_in(node):
            factors.append([way for choice in union for way in self._expand(choice, entered)])
        return _product(factors)


def _unions_in(node: Node) -> list[list[Any]]:
    """Each list of schemas of which one must hold. `then` and `else` are such a pair."""
    if FALLBACK_KEYWORD in node:
        unions = [node["anyOf"][:1]]
    else:
        unions = [node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node]
    if "if" in node and not _only_adds_a_check(node):
        unions.append([node.get("then", True), node.get("else", True)])
    return unions


def shape_of(schema: Node | bool) -> Shape:
    return _Shapes(schema).of_any([[schema]])


def list_of(item: Shape) -> Shape:
    array = shape_of({"type": "array"})
    array._children[0] = item
    return array


def once_per_shape(derive: Callable[[Shape], _Derived]) -> Callable[[Shape], _Derived]:
    """Keep each result on its shape. A cache beside it would keep a dropped schema in memory."""

    def cached(shape: Shape) -> _Derived:
        if derive not in shape._derived:
            shape._derived[derive] = derive(shape)
        result: _Derived = shape._derived[derive]
        return result

    return cached


def envelope_around(inner: Shape, keys: Sequence[str], holders: Iterable[str]) -> Shape:
    """An object with `keys`, or a list or nest of such, whose `holders` hold `inner`."""
    envelope = shape_of({"properties": dict.fromkeys(keys, True)})
    envelope._children.update(dict.fromkeys([*keys, 0], envelope))
    envelope._children.update(dict.fromkeys([*holders, None], inner))
    return envelope


def _product(factors: Iterable[list[Conjunction]]) -> list[Conjunction]:
    """Every way to take one conjunction of each factor."""
    product: list[Conjunction] = [()]
    for factor in factors:
        if len(product) * len(factor) > _MAX_BRANCHES:
            # Keep every name that the union declares, so that none of them counts as unknown.
            names = {k: True for c in factor for node in c for k in node.get("properties", ())}
            factor = [({"properties": names},)]
        product = [left + right for left in product for right in factor]
    return product


def _only_adds_a_check(node: Node) -> bool:
    """Such a condition spares ordinary values a call into Python, and makes no second form."""
    otherwise = node.get("else")
    return isinstance(otherwise, dict) and CHECK_KEYWORD in otherwise


def _type_of_choice(choice: Any) -> str:
    if type(choice) is float and choice.is_integer():
        return "integer"
    return TYPE_NAMES[type(choice)]


def _prefix_items(node: Node) -> list[Any]:
    items = node.get("prefixItems", node.get("items"))
    return items if isinstance(items, list) else []


def _item_schema(node: Node, index: int) -> Any:
    if index < len(prefix := _prefix_items(node)):
        return prefix[index]
    if isinstance(node.get("items"), list):  # Older drafts spell a tuple so.
        return node.get("additionalItems", True)
    return node.get("items", True)


def _member_schemas(node: Node, key: str) -> list[Any]:
    patterns = node.get("patternProperties", {})
    schemas = [schema for pattern, schema in patterns.items() if compile_pattern(pattern)(key)]
    if key in node.get("properties", ()):
        schemas.append(node["properties"][key])
    if schemas:
        return schemas
    return [node.get("additionalProperties") or True]  # A forbidden key may still hold anything.


ANY = shape_of(True)
