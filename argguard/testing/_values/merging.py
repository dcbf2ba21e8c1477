"""One plain schema for a place in a value: references followed and one branch of each union."""

import math
from typing import Any

from argguard._pipeline.schema.nodes import REFERENCE_KEYWORDS, Node, References, types_of
from argguard._pipeline.values import same
from argguard.testing._values.choices import Choose, DeadEnd, pick

_COMBINERS = frozenset({*REFERENCE_KEYWORDS, "allOf", "anyOf", "oneOf", "if"})
_LARGEST = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_SMALLEST = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_BOTH = ("items", "additionalProperties", "propertyNames")
_MOST_PARTS = 200


class Document:
    def __init__(self, root: Node | bool) -> None:
        self._references = References(root)
        self._ends: dict[tuple[int, int], bool] = {}

    def merged(self, choose: Choose, schema: Any, *, shallow: bool) -> Node:
        """With `shallow`, take the branches that end soonest, so that recursion stops."""
        if isinstance(schema, dict) and _COMBINERS.isdisjoint(schema):
            return schema
        merged: Node = {}
        parts = [schema]
        for count, part in enumerate(parts):  # The loop appends to the list that it walks.
            if part is False or count > _MOST_PARTS:
                raise DeadEnd
            if part is not True:
                if not self._references.is_only_a_reference(part):
                    _merge(merged, part)
                parts += self._implied(choose, part, shallow)
        return merged

    def _implied(self, choose: Choose, node: Node, shallow: bool) -> list[Any]:
        parts = self._references.parts(node)
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                branches = self._soonest(node[keyword]) if shallow else node[keyword]
                parts.append(pick(choose, branches))
        if "if" in node:
            parts += [node["if"], node.get("then", True)] if choose(2) else [node.get("else", True)]
        if isinstance(tag := node.get("discriminator"), dict) and "propertyName" in tag:
            parts.append({"required": [tag["propertyName"]]})  # Even where it has a default.
        return parts

    def _soonest(self, branches: list[Any]) -> list[Any]:
        for steps in range(12):
            if ending := [branch for branch in branches if self._ends_within(branch, steps)]:
                return ending
        return branches

    def _ends_within(self, node: Any, steps: int) -> bool:
        """Whether some value fits `node` that takes no more than `steps` nested schemas."""
        if steps < 0:
            return False
        if not isinstance(node, dict):
            return True
        if (id(node), steps) not in self._ends:
            self._ends[id(node), steps] = self._parts_end_within(node, steps - 1)
        return self._ends[id(node), steps]

    def _parts_end_within(self, node: Node, steps: int) -> bool:
        needed = [node.get("properties", {}).get(key) for key in node.get("required", ())]
        needed += [*self._references.parts(node), *node.get("prefixItems", ())]
        if node.get("minItems"):
            needed.append(node.get("items"))
        if not all(self._ends_within(part, steps) for part in needed):
            return False
        branches = node.get("anyOf") or node.get("oneOf")
        return not branches or any(self._ends_within(branch, steps) for branch in branches)


def _merge(merged: Node, node: Node) -> None:
    for keyword, value in node.items():
        if keyword not in _COMBINERS:
            merged[keyword] = _both(keyword, merged[keyword], value) if keyword in merged else value


def _both(keyword: str, first: Any, second: Any) -> Any:
    """What is left of a keyword that two schemas have. The final check catches any slack."""
    if keyword in _LARGEST:
        return max(first, second)
    if keyword in _SMALLEST:
        return min(first, second)
    is_old_tuple = isinstance(first, list) or isinstance(second, list)
    if keyword in _BOTH and not is_old_tuple:
        allows_nothing = first is False or second is False
        return False if allows_nothing else {"allOf": [first, second]}
    match keyword:
        case "type":
            return _common_types(types_of({"type": first}), types_of({"type": second}))
        case "required":
            return [*first, *second]
        case "enum":
            return [a for a in first if any(same(a, b) for b in second)]
        case "multipleOf" if type(first) is type(second) is int:
            return math.lcm(first, second)
        case "properties":
            shared = {key: {"allOf": [first[key], second[key]]} for key in first if key in second}
            return {**first, **second, **shared}
    return first


def _common_types(first: list[str], second: list[str]) -> list[str]:
    widened = [[*names, "integer"] if "number" in names else names for names in (first, second)]
    if common := [name for name in dict.fromkeys(widened[0]) if name in widened[1]]:
        return common
    raise DeadEnd
