"""One plain schema for a place in a value: references followed and one branch of each union."""

import math
from typing import Any

from argguard._pipeline.schema.nodes import Node, References
from argguard._pipeline.values import same
from argguard.testing._values.choices import Choose, DeadEnd, pick

_COMBINERS = frozenset({"$ref", "$dynamicRef", "$recursiveRef", "allOf", "anyOf", "oneOf", "if"})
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
                if not ("$ref" in part and self._references.hide_siblings):
                    _merge(merged, part)
                parts += self._implied(choose, part, shallow)
        return merged

    def _implied(self, choose: Choose, node: Node, shallow: bool) -> list[Any]:
        parts = self._certain(node)
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                parts.append(
                    pick(choose, self._soonest(node[keyword]) if shallow else node[keyword])
                )
        if "if" in node:
            parts += [node["if"], node.get("then", True)] if choose(2) else [node.get("else", True)]
        if isinstance(tag := node.get("discriminator"), dict) and "propertyName" in tag:
            parts.append({"required": [tag["propertyName"]]})  # Even where it has a default.
        return parts

    def _certain(self, node: Node) -> list[Any]:
        references = (node[k] for k in ("$ref", "$dynamicRef", "$recursiveRef") if k in node)
        return [*map(self._references.target, references), *node.get("allOf", ())]

    def _soonest(self, branches: list[Any]) -> list[Any]:
        for steps in range(12):
            if ending := [branch for branch in branches if self._ends_within(branch, steps)]:
                return ending
        return branches

    def _ends_within(self, node: Any, steps: int) -> bool:
        if not isinstance(node, dict) or steps < 0:
            return steps >= 0
        if (id(node), steps) not in self._ends:
            needed = [node.get("properties", {}).get(key) for key in node.get("required", ())]
            needed += [*self._certain(node), *node.get("prefixItems", ())]
            needed += [node.get("items")] if node.get("minItems") else []
            branches = node.get("anyOf") or node.get("oneOf")
            self._ends[id(node), steps] = all(self._ends_within(n, steps - 1) for n in needed) and (
                not branches or any(self._ends_within(b, steps - 1) for b in branches)
            )
        return self._ends[id(node), steps]


def types_of(node: Node) -> list[str]:
    named = node.get("type", [])
    return [named] if isinstance(named, str) else list(named)


def _merge(merged: Node, node: Node) -> None:
    for keyword, value in node.items():
        if keyword not in _COMBINERS:
            merged[keyword] = _both(keyword, merged[keyword], value) if keyword in merged else value


def _both(keyword: str, first: Any, second: Any) -> Any:
    """What is left of a keyword that two schemas have. The final check catches any slack."""
    if keyword in _LARGEST + _SMALLEST:
        return (max if keyword in _LARGEST else min)(first, second)
    if keyword in _BOTH and not isinstance(first, list) and not isinstance(second, list):
        return first is not False and second is not False and {"allOf": [first, second]}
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
