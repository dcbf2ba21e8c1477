"""A schema in the subset that a provider's strict mode takes.

The result only steers the model: its answer is still checked against the whole schema. So a
constraint that the subset lacks moves into the description. Only what would keep the model from
writing a valid answer, such as an object with free keys, is an error.
"""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, NamedTuple

from argguard._pipeline.errors.wording import pointer
from argguard._pipeline.schema.nodes import (
    REFERENCE_KEYWORDS,
    Node,
    References,
    own_copy,
    subschemas,
    types_of,
)
from argguard._pipeline.values import TYPE_NAMES, Path
from argguard._providers.schemas.tool_form import UNICODE_PROPERTY

WRAPPER_KEY = "value"

_FORMATS = frozenset(
    {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)
_LOOK_AROUND = r"\(\?<?[=!]"  # As in `^(?!admin)`.
_BACK_REFERENCE = r"\\[1-9k]"  # As in `(a)\1`.
_ANNOTATIONS = ("title", "description", "default")
# These say nothing to a model, or nothing that the rewritten schema does not say.
_DROPPED = frozenset(
    {"$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$comment", "$defs", "definitions"}
    | {"defs", "components", "discriminator", "readOnly", "writeOnly"}
)
_GIVE_A_FORM = frozenset({"type", "properties", "items", "prefixItems", "enum", "const", "allOf"})
_STRUCTURE = frozenset(
    {"type", "properties", "required", "additionalProperties", "items", "prefixItems"}
    | {"anyOf", "enum", "const", "$ref", "$defs"}
)
# OpenAI limits the text of an enum that has more values than this.
_LARGE_ENUM = 250
_MOST_CHARS_OF_LARGE_ENUM = 15_000
_MAX_NODES = 50_000  # Unions inside `allOf` multiply.


@dataclass(frozen=True, kw_only=True)
class _Subset:
    """What one provider's strict mode takes."""

    constraints: frozenset[str]
    formats: frozenset[str] | None  # None is any format.
    unfit_pattern: str = ""
    requires_every_key: bool = False
    takes_free_values: bool = False  # Objects with free keys, and values of any type.
    recursion: Literal["any", "optional", "none"]
    most: dict[str, int] = field(default_factory=dict)


_SUBSETS = {
    "openai": _Subset(
        constraints=frozenset(
            {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
            | {"pattern", "minLength", "maxLength", "minItems", "maxItems"}
        ),
        formats=_FORMATS,
        unfit_pattern=f"{_LOOK_AROUND}|{_BACK_REFERENCE}|{UNICODE_PROPERTY}",
        requires_every_key=True,
        recursion="any",
        most={"properties": 5000, "levels": 10, "enum values": 1000, "characters": 120_000},
    ),
    "anthropic": _Subset(
        constraints=frozenset({"pattern", "minItems"}),
        formats=_FORMATS | {"uri"},
        unfit_pattern=rf"{_LOOK_AROUND}|{_BACK_REFERENCE}|\\[bB]",
        recursion="none",
        most={"optional keys": 24, "unions": 16},
    ),
    "gemini": _Subset(
        constraints=frozenset({"minimum", "maximum", "minItems", "maxItems", "prefixItems"}),
        formats=None,
        takes_free_values=True,
        recursion="optional",
    ),
    # It makes a grammar of the schema, and a pattern or a large bound can crash its runner.
    "ollama": _Subset(
        constraints=frozenset(), formats=frozenset(), takes_free_values=True, recursion="any"
    ),
}


class ObjectSchema(NamedTuple):
    """A schema whose root is an object. If `key` is not None, the answer is that key's value."""

    schema: Node
    key: str | None


def strict_subset(schema: Node | bool, provider: str) -> Node:
    """`schema` for the provider's strict mode. Raises ValueError for what it cannot say."""
    rewriter = _SubsetWriter(schema, provider)
    root = rewriter.root()
    if provider == "openai" and root.get("type") != "object":
        raise rewriter.cannot_say("a root that is not one object; put it under a key", ())
    return rewriter.finished(root)


def as_object(
    schema: Node | bool, provider: str | None = None, key: str = WRAPPER_KEY
) -> ObjectSchema:
    """`schema` as a tool or an answer format needs it: any other root goes under `key`.

    With a `provider` it is in that strict subset, or raises ValueError. Without one it is whole.
    """
    if provider is None:
        return _whole_as_object(own_copy(schema), key)
    rewriter = _SubsetWriter(schema, provider)
    if (root := rewriter.root()).get("type") == "object":
        return ObjectSchema(rewriter.finished(root), None)
    return ObjectSchema(rewriter.finished(_wrapped(root, key)), key)


def as_list(item: Node | bool) -> Node:
    """The schema of an array of `item`."""
    if isinstance(item, bool):
        return {"type": "array", "items": item}
    item = deepcopy(item)
    return {"type": "array", "items": item, **_move_inward(item, "/items")}


def only_structure(schema: Node) -> Node:
    """A schema in a strict subset, with nothing but its types, keys and choices.

    A local server makes a grammar of it, and a pattern or a large bound can crash that server.
    """
    schema = deepcopy(schema)
    for node in [node for _, node in subschemas(schema)]:
        for keyword in node.keys() - _STRUCTURE:
            del node[keyword]
    return schema


def _wrapped(inner: Node | bool, key: str) -> Node:
    return {
        "type": "object",
        "properties": {key: inner},
        "required": [key],
        "additionalProperties": False,
    }


def _whole_as_object(schema: Node | bool, key: str) -> ObjectSchema:
    if isinstance(schema, bool):
        return ObjectSchema(_wrapped({} if schema else schema, key), key)
    if "$ref" in schema and isinstance(target := References(schema).target(schema["$ref"]), dict):
        beside = {keyword: value for keyword, value in schema.items() if keyword != "$ref"}
        if beside.keys() <= {*_DROPPED, *_ANNOTATIONS}:  # A recursive model.
            schema = json.loads(json.dumps({**target, **beside}))
    assert isinstance(schema, dict)
    if _implied_types(schema) == ["object"] and not schema.keys() & {"anyOf", "oneOf", "allOf"}:
        return ObjectSchema({"type": "object", **schema}, None)
    outer = _move_inward(schema, f"/properties/{key}")
    return ObjectSchema({**_wrapped(schema, key), **outer}, key)


def _move_inward(schema: Node, place: str) -> Node:
    """Fit a root schema to stand at this pointer of another. Returns what stays at the root."""
    nodes = [node for _, node in subschemas(schema)]
    outside = ("$schema", "$id", "$defs", "definitions")
    kept = {keyword: schema.pop(keyword) for keyword in outside if keyword in schema}
    for node in nodes:
        reference = node.get("$ref", "")
        if re.match(r"#($|/(?!\$defs/|definitions/))", reference):  # Its target has moved.
            node["$ref"] = f"#{place}{reference[1:]}"
    return kept


class _SubsetWriter:
    def __init__(self, schema: Node | bool, provider: str) -> None:
        if provider not in _SUBSETS:
            raise ValueError(f"provider must be one of {', '.join(_SUBSETS)}, got {provider!r}")
        self._provider = provider
        self._subset = _SUBSETS[provider]
        self._schema = own_copy(schema)
        self._references = References(self._schema)
        self._names: dict[int, str] = {}  # By the id of a reference's target.
        self._definitions: Node = {}
        self._nodes = 0

    def cannot_say(self, what: str, path: Path) -> ValueError:
        place = f" (at {pointer(path)})" if path else ""
        return ValueError(f"the strict mode of {self._provider} cannot say {what}{place}")

    def root(self) -> Node:
        try:
            return self._rewrite(self._merged([self._schema], ()), ())
        except RecursionError:
            raise self.cannot_say("a recursive schema that is combined with others", ()) from None

    def finished(self, root: Node) -> Node:
        self._check_recursion()
        document = {**root, "$defs": self._definitions} if self._definitions else root
        for name, size in _sizes(document).items():
            if size > (most := self._subset.most.get(name, size)):
                raise self.cannot_say(f"more than {most} {name}: the schema has {size}", ())
        return document

    def _rewrite(self, schema: Any, path: Path) -> Node:
        self._nodes += 1
        if self._nodes > _MAX_NODES:
            raise self.cannot_say(f"more than {_MAX_NODES} subschemas", ())
        if isinstance(schema, dict) and schema.keys() - {*_ANNOTATIONS, *_DROPPED} == {"$ref"}:
            return self._reference(schema, path)
        rest = self._merged([schema], path)
        said = self._union(rest, path) or self._choices(rest) or self._typed(rest, path)
        for keyword in [keyword for keyword in rest if self._takes(keyword, rest[keyword])]:
            said[keyword] = rest.pop(keyword)
        return _described(said, rest)

    def _takes(self, keyword: str, value: Any) -> bool:
        if keyword == "format":
            return self._subset.formats is None or value in self._subset.formats
        if keyword not in self._subset.constraints:
            return False
        if keyword == "pattern":
            return not re.search(self._subset.unfit_pattern, value)
        if keyword == "minItems" and self._provider == "anthropic":
            return bool(value <= 1)
        return True

    def _reference(self, node: Node, path: Path) -> Node:
        target = self._references.target(node["$ref"])
        if id(target) not in self._names:
            name = re.sub(r"[^\w.-]", "", node["$ref"].rpartition("/")[2], flags=re.A) or "Root"
            while name in self._definitions:
                name += "_"
            self._names[id(target)], self._definitions[name] = name, {}
            self._definitions[name] = self._rewrite(target, path)
        reference = {"$ref": f"#/$defs/{self._names[id(target)]}"}
        beside = _described({}, {k: node[k] for k in ("description", "default") if k in node})
        # Only Anthropic takes a description beside `$ref`.
        if beside and self._provider != "anthropic":
            return {"anyOf": [reference], **beside}
        return {**reference, **beside}

    def _merged(self, parts: list[Any], path: Path) -> Node:
        """One node for `parts`, with all that their `$ref` and `allOf` bring in."""
        merged: Node = {}
        seen = set()
        for part in parts:  # The loop appends to the list that it walks.
            if part is False:
                raise self.cannot_say("a schema that allows nothing", path)
            if part is True or id(part) in seen:
                continue
            seen.add(id(part))
            parts += self._references.parts(part)
            for keyword, value in _in_newest_draft(part).items():
                if keyword not in _DROPPED and keyword not in ("allOf", *REFERENCE_KEYWORDS):
                    _merge(merged, keyword, value)
        return merged

    def _union(self, rest: Node, path: Path) -> Node | None:
        keyword = next((keyword for keyword in ("anyOf", "oneOf") if keyword in rest), None)
        if keyword is None:
            return None
        branches = [branch for branch in rest[keyword] if branch is not False]
        forms = {*_GIVE_A_FORM, *REFERENCE_KEYWORDS, "anyOf", "oneOf"}
        gives_a_form = any(branch is not True and branch.keys() & forms for branch in branches)
        if _implied_types(rest) and not gives_a_form:
            return None  # The branches are only constraints, as in "one of these keys is required".
        del rest[keyword]
        shared = {k: rest.pop(k) for k in list(rest) if k not in _ANNOTATIONS}
        parts = [{"allOf": [branch, shared]} if shared else branch for branch in branches]
        return {"anyOf": [self._rewrite(part, path) for part in parts]}

    def _choices(self, rest: Node) -> Node | None:
        keyword = "const" if "const" in rest else "enum"
        choices = [rest["const"]] if keyword == "const" else rest.get("enum")
        if not choices:
            return None
        rest.setdefault("type", list(dict.fromkeys(TYPE_NAMES[type(c)] for c in choices)))
        if not self._takes_choices(choices):
            return None
        types, value = _implied_types(rest), rest.pop(keyword)
        del rest["type"]
        if self._provider == "anthropic":  # Its SDK sends choices without a type.
            return {keyword: value}
        if self._provider != "gemini":
            return {"type": _one_or_all(types), keyword: value}
        if not (others := [choice for choice in choices if choice is not None]):
            return {"type": "null"}
        said = {"type": _one_or_all([name for name in types if name != "null"]), "enum": others}
        return _or_null(said) if None in choices else said

    def _takes_choices(self, choices: list[Any]) -> bool:
        if any(isinstance(choice, dict | list) for choice in choices):
            return False
        if self._provider == "gemini":
            return not any(isinstance(choice, bool) for choice in choices)
        if self._provider == "openai":
            text = "".join(choice for choice in choices if isinstance(choice, str))
            is_too_large = len(choices) > _LARGE_ENUM and len(text) > _MOST_CHARS_OF_LARGE_ENUM
            return not (is_too_large or re.search(r'["\r\n]', text))
        return True

    def _typed(self, rest: Node, path: Path) -> Node:
        if not (types := _implied_types(rest)):
            if self._subset.takes_free_values:
                return {}
            raise self.cannot_say("a value of any type", path)
        rest.pop("type", None)
        said: Node = {"type": _one_or_all(types)}
        if "object" in types:
            said |= self._object(rest, path)
        if "array" in types:
            said |= self._array(rest, path)
        return said

    def _object(self, rest: Node, path: Path) -> Node:
        # A root with empty `properties` takes nothing. Any other object without keys is a map.
        is_map = not rest.get("properties") and (bool(path) or "properties" not in rest)
        extra = rest.pop("additionalProperties", rest.pop("unevaluatedProperties", is_map))
        if rest.get("patternProperties"):
            extra = True
        if extra is not False and not self._subset.takes_free_values:
            raise self.cannot_say("an object with free keys (additionalProperties)", path)
        required = rest.pop("required", [])
        members = rest.pop("properties", {})
        members = {**members, **{key: True for key in required if key not in members}}
        properties = {
            key: self._rewrite(member, (*path, key))
            for key, member in members.items()
            if member is not False
        }
        if self._subset.requires_every_key:
            optional = [k for k in properties if k not in required and not _is_tag(members[k])]
            properties |= {key: _or_null(properties[key]) for key in optional}
            required = list(properties)
        if not isinstance(extra, bool):
            extra = self._rewrite(extra, (*path, "*"))
        return {"properties": properties, "required": required, "additionalProperties": extra}

    def _array(self, rest: Node, path: Path) -> Node:
        members = [self._rewrite(m, (*path, i)) for i, m in enumerate(rest.pop("prefixItems", ()))]
        later = rest.pop("items", not members)
        if later is False:
            rest.setdefault("maxItems", len(members))
        items = [] if later is False else [self._rewrite(later, (*path, "*"))]
        if members and "prefixItems" in self._subset.constraints:
            return {"prefixItems": members, **({"items": items[0]} if items else {})}
        # Without `prefixItems`, any item may be of any of the members' kinds.
        kinds = list({json.dumps(kind): kind for kind in members + items}.values())
        if len(kinds) < 2:
            return {"items": kinds[0] if kinds else {"type": "null"}}
        rest["the first items, in order"] = members
        return {"items": {"anyOf": kinds}}

    def _check_recursion(self) -> None:
        if self._subset.recursion == "any":
            return
        only_required = self._subset.recursion == "optional"
        graph = {k: set(_referred(v, only_required)) for k, v in self._definitions.items()}
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            through = " through required keys" if only_required else ""
            raise self.cannot_say(f"the recursion of {error.args[1][0]}{through}", ()) from None


def _in_newest_draft(node: Node) -> Node:
    node = dict(node)
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag):
            node[flag] = node.pop(bound)
    return node


def _merge(merged: Node, keyword: str, value: Any) -> None:
    merged.setdefault(keyword, value)
    earlier = merged[keyword]
    if earlier == value or keyword in _ANNOTATIONS:
        return
    if keyword == "properties":
        both = {key: {"allOf": [earlier[key], value[key]]} for key in earlier if key in value}
        merged[keyword] = {**earlier, **value, **both}
    elif keyword == "required":
        merged[keyword] = list(dict.fromkeys([*earlier, *value]))
    elif keyword == "items":
        merged[keyword] = {"allOf": [earlier, value]}
    elif keyword == "type":
        sides = [set(_implied_types({"type": named})) for named in (earlier, value)]
        left, right = (side | {"integer"} if "number" in side else side for side in sides)
        merged[keyword] = sorted(left & right) or earlier
    else:
        merged["also"] = [*merged.get("also", ()), {keyword: value}]


def _implied_types(node: Node) -> list[str]:
    """The types that the node names, or else the one that its keywords imply."""
    if "type" in node:
        return types_of(node)
    if node.keys() & {"properties", "additionalProperties"}:
        return ["object"]
    return ["array"] if node.keys() & {"items", "prefixItems"} else []


def _one_or_all(types: list[str]) -> str | list[str]:
    return types[0] if len(types) == 1 else types


def _described(said: Node, rest: Node) -> Node:
    """`said` with the title and description of `rest`, and its other keywords as words."""
    if "title" in rest:
        said["title"] = rest.pop("title")
    if rest.get("default", ...) is None:
        del rest["default"]
    lines = [rest.pop("description", ""), json.dumps(rest, ensure_ascii=False) if rest else ""]
    if description := "\n\n".join(filter(None, lines)):
        said["description"] = description
    return said


def _is_tag(member: Any) -> bool:
    """A key whose one value is its default. Null there would hide which branch was meant."""
    if not isinstance(member, dict) or "default" not in member:
        return False
    choices = [member["const"]] if "const" in member else member.get("enum")
    return bool(choices == [member["default"]])


def _or_null(node: Node) -> Node:
    beside = {keyword: node[keyword] for keyword in _ANNOTATIONS if keyword in node}
    inner = {keyword: value for keyword, value in node.items() if keyword not in beside}
    branches = inner["anyOf"] if inner.keys() == {"anyOf"} else [inner]
    if any("null" in _implied_types(b) and None in b.get("enum", [None]) for b in branches):
        return node
    return {"anyOf": [*branches, {"type": "null"}], **beside}


def _inner_nodes(node: Node) -> list[Node]:
    """The subschemas of a rewritten node, other than its properties."""
    single = [node.get("items"), node.get("additionalProperties")]
    listed = [*node.get("anyOf", ()), *node.get("prefixItems", ())]
    return [inner for inner in single + listed if isinstance(inner, dict)]


def _referred(node: Node, only_required: bool) -> Iterator[str]:
    if "$ref" in node:
        yield node["$ref"].rpartition("/")[2]
    members = node.get("properties", {})
    followed = [members[key] for key in members if key in node["required"] or not only_required]
    for inner in followed + _inner_nodes(node):
        yield from _referred(inner, only_required)


def _sizes(document: Node) -> dict[str, int]:
    nodes = [node for _, node in subschemas(document)]
    keys = [key for node in nodes for key in node.get("properties", ())]
    choices = [choice for node in nodes for choice in node.get("enum", ())]
    constants = [node["const"] for node in nodes if "const" in node]
    words = [*keys, *document.get("$defs", ()), *choices, *constants]
    return {
        "properties": len(keys),
        "levels": _levels(document, document.get("$defs", {}), {}),
        "enum values": len(choices),
        "characters": sum(len(str(word)) for word in words),
        "optional keys": len(keys) - sum(len(node.get("required", ())) for node in nodes),
        "unions": sum("anyOf" in node or isinstance(node.get("type"), list) for node in nodes),
    }


def _levels(node: Node, definitions: Node, known: dict[str, int]) -> int:
    """How deep objects nest, counting a recursive one once."""
    if "$ref" in node:
        if (name := node["$ref"].rpartition("/")[2]) not in known:
            known[name] = 0
            known[name] = _levels(definitions[name], definitions, known)
        return known[name]
    inner = [*node.get("properties", {}).values(), *_inner_nodes(node)]
    return ("properties" in node) + max((_levels(n, definitions, known) for n in inner), default=0)
