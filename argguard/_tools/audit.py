"""What is loose or risky in a tool's declaration."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from argguard._calls.declarations import Declaration
from argguard._pipeline.errors.wording import pointer
from argguard._tools.tool import Tool
from argguard._tools.toolbox import Toolbox

_PORTABLE_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_BOUNDED_FORMATS = ("date", "date-time", "time", "uuid", "ipv4", "ipv6")
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_IN_PLACE = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_CONSTRAINTS = {"type", "$ref", "$dynamicRef", "anyOf", "oneOf", "allOf", "properties", "required"}


class Weakness(NamedTuple):
    code: str
    path: str  # A JSON Pointer into the schema.
    message: str


def findings(declaration: Declaration, box: Toolbox | None) -> list[Weakness]:
    found = list(_loose_parts(declaration.parameters, ()))
    if not _PORTABLE_NAME.fullmatch(declaration.name):
        found.append(Weakness("name", "", "use at most 64 letters, digits, _ and -"))
    if not declaration.description:
        found.append(Weakness("no_description", "", "the model is not told what the tool does"))
    if box is not None:
        found += _set_up_weaknesses(box._tools[declaration.name], box)
    return found


def _set_up_weaknesses(tool: Tool, box: Toolbox) -> Iterator[Weakness]:
    for name in tool.after:
        if name not in box._tools:
            yield Weakness("unknown_after", "", f"runs after {name!r}, which is not registered")
    if not tool.side_effect:
        return
    if box._rules.approve is None:
        yield Weakness("no_approver", "", "every call will be denied")
    if not box._rules.has_ledger:
        yield Weakness("no_ledger", "", "a retry runs it again")
    elif tool.key is None:
        yield Weakness("no_key", "", "a retry under a new call id runs it again")


def _loose_parts(node: Any, steps: tuple[object, ...]) -> Iterator[Weakness]:
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from _loose_parts(item, (*steps, index))
    if not isinstance(node, dict) or node.keys() & {"enum", "const"}:
        return
    yield from _loose_here(node, pointer(steps))
    for keyword in _BY_NAME:
        for name, child in node.get(keyword, {}).items():
            yield from _loose_parts(child, (*steps, keyword, name))
    for keyword in _IN_PLACE:
        yield from _loose_parts(node.get(keyword), (*steps, keyword))


def _loose_here(node: dict[str, Any], path: str) -> Iterator[Weakness]:
    types = node.get("type", [])
    types = types if isinstance(types, list) else [types]
    if not node.keys() & _CONSTRAINTS:
        yield Weakness("any_value", path, "takes any value")
    # Where properties are declared, a tool's other keys are refused unless explicitly allowed.
    others = node.get("additionalProperties", node.get("unevaluatedProperties"))
    declares = node.keys() & (_CONSTRAINTS - {"type", "required"})
    is_open = not declares if others is None else others is not False
    if "object" in types and is_open:
        yield Weakness("open_object", path, "takes keys that it does not declare")
    has_length_limit = "maxLength" in node or node.get("format") in _BOUNDED_FORMATS
    if "string" in types and not has_length_limit:
        yield Weakness("unbounded_string", path, "has no maxLength")
    if "array" in types and "maxItems" not in node:
        yield Weakness("unbounded_array", path, "has no maxItems")
