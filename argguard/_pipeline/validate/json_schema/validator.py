"""The yes-or-no check of data against one schema."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn
from urllib.parse import quote

import jsonschema_rs

from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.problem import KeyFacts, key_problem
from argguard._pipeline.errors.wording import clip, pointer
from argguard._pipeline.schema.nodes import CHECK_KEYWORD, Node, own_copy, subschemas
from argguard._pipeline.schema.patterns import backtracks, compile_pattern, with_brackets_escaped
from argguard._pipeline.schema.shape import shape_of
from argguard._pipeline.validate.json_schema.formats import format_checks
from argguard._pipeline.values import Path, has_unique_items

_DOCUMENT = "json-schema:///whole"  # The name under which a part refers to the whole schema.
_TIMED_PATTERN_KEYWORD = "x-argguard-pattern"
_MANY_UNIQUE_KEYWORD = "x-argguard-unique"
# For `uniqueItems`, jsonschema-rs compares long integers each with each. So it gets only arrays
# that are short or hold small scalars. The double `not` keeps `items` from counting as evaluated.
_SMALL_SCALAR = {"type": ["string", "number"], "minimum": -(2**53), "maximum": 2**53}
_EASY_TO_COMPARE = {"anyOf": [{"maxItems": 64}, {"not": {"not": {"items": _SMALL_SCALAR}}}]}


class FailedCheck(NamedTuple):
    """What a Check found: at the value itself, or at its member `key`."""

    code: str
    message: str
    key: str | None = None
    facts: KeyFacts | None = None

    @classmethod
    def about_key(cls, key: str, facts: KeyFacts) -> "FailedCheck":
        return cls(key_problem("", facts).code, facts.message, key, facts)


# A rule that JSON Schema cannot state. A node names one by its index, under CHECK_KEYWORD.
Check = Callable[[Any], FailedCheck | None]


class Validator:
    """One schema, compiled by jsonschema-rs. Raises ValueError if the schema is invalid."""

    def __init__(self, schema: Node | bool, formats: bool, checks: Sequence[Check] = ()) -> None:
        self.schema = schema
        self.formats = formats
        self.checks = checks
        self.walker: Callable[[Any], Any] | None = None
        nodes = [node for _, node in subschemas(schema)]
        self.has_secrets = any(node.get("writeOnly") for node in nodes)
        self.has_open_objects = any(map(_is_open_object, nodes))
        self._has_inner_documents = any("$id" in node for node in nodes[1:])
        # Where documents are nested, what a dynamic reference means depends on the path to it.
        is_dynamic = any("$dynamicRef" in node or "$recursiveRef" in node for node in nodes)
        self.is_path_dependent = self._has_inner_documents and is_dynamic

        text_patterns, key_patterns = _text_patterns(nodes), _key_patterns(nodes)
        for pattern in text_patterns + key_patterns:
            compile_pattern(pattern)  # An invalid one raises now, and not at the first input.
        self.backtracks = any(map(backtracks, text_patterns + key_patterns))
        # jsonschema-rs cannot be given our matcher for keys. It vets such a schema, and the walk
        # in Python judges the data.
        self._native = not any(map(backtracks, key_patterns))

        self._for_rust = schema
        if text_patterns or key_patterns or any(node.get("uniqueItems") is True for node in nodes):
            self._for_rust = _as_rust_needs_it(schema)
        compiled = self._compile(self._for_rust)
        self.is_valid: Callable[[Any], bool] = compiled.is_valid
        if not self._native:
            self.is_valid = self._is_valid_in_python
        self._parts: dict[int, Any] = {}  # The compiled parts, by the id of their node.
        self.shape = shape_of(schema)

    def verdict(self, subschema: Any, value: Any) -> bool | None:
        """Whether `value` satisfies a part of the schema; None where that cannot be asked."""
        if isinstance(subschema, bool):
            return subschema
        key = id(subschema)
        if key not in self._parts:
            if key not in self._places:
                return None
            self._parts[key] = self._compile_part(self._places[key])
        return bool(self._parts[key].is_valid(value))

    @cached_property
    def _places(self) -> dict[int, Path]:
        """Where each part stands that jsonschema-rs can judge by itself, by the part's id."""
        if not self._native or self._has_inner_documents:
            return {}
        return {id(node): path for path, node in subschemas(self.schema)}

    @cached_property
    def _registry(self) -> Any:
        document: Any = self._for_rust
        return jsonschema_rs.Registry([(_DOCUMENT, document)], retriever=_retrieve_nothing)

    def _compile_part(self, place: Path) -> Any:
        reference: Node = {"$ref": f"{_DOCUMENT}#{quote(pointer(place))}"}
        if isinstance(self.schema, dict) and "$schema" in self.schema:
            reference["$schema"] = self.schema["$schema"]
        return self._compile(reference, self._registry)

    def fits(self, subschema: Any, value: Any) -> bool:
        """As `verdict`, but in Python where need be. Raises GuardError if that is too much work."""
        if (verdict := self.verdict(subschema, value)) is not None:
            return verdict
        from argguard._pipeline.validate.json_schema.explain import holds

        return holds(subschema, value, self)

    def _is_valid_in_python(self, value: Any) -> bool:
        try:
            return self.fits(self.schema, value)
        except GuardError:  # What cannot be judged is refused.
            return False

    def _compile(self, schema: Node | bool, registry: Any = None) -> Any:
        keywords = _OWN_KEYWORDS
        if self.checks:
            passes = _keyword(lambda index, value: self.checks[index](value) is None)
            keywords = {**keywords, CHECK_KEYWORD: passes}
        try:
            return jsonschema_rs.validator_for(
                schema,
                registry=registry,
                retriever=_retrieve_nothing,
                validate_formats=self.formats,
                formats=format_checks() if self.formats else None,
                keywords=keywords,
                pattern_options=jsonschema_rs.RegexOptions(),
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            place = pointer(getattr(error, "instance_path", ()))
            reason = clip(str(error).partition("\n")[0], 300)
            where = f" at {place}" if place else ""
            raise ValueError(f"invalid JSON Schema{where}: {reason}") from None


def _is_open_object(node: Node) -> bool:
    """Whether a key that `properties` does not name could pass."""
    return bool(node.get("properties")) and node.get("additionalProperties") is not False


def _text_patterns(nodes: list[Node]) -> list[str]:
    return [node["pattern"] for node in nodes if isinstance(node.get("pattern"), str)]


def _key_patterns(nodes: list[Node]) -> list[str]:
    holders = (node.get("patternProperties") for node in nodes)
    return [pattern for holder in holders if isinstance(holder, dict) for pattern in holder]


def _retrieve_nothing(uri: str) -> NoReturn:
    """Without this, jsonschema-rs would read a `$ref` from a file or the network."""
    raise ValueError("a $ref may only point inside its own schema")


def _as_rust_needs_it(schema: Node | bool) -> Node | bool:
    """A copy with the same meaning, in which every subschema keeps its place."""
    copy = own_copy(schema)
    for _, node in list(subschemas(copy)):
        pattern = node.get("pattern")
        if isinstance(pattern, str) and backtracks(pattern):
            node[_TIMED_PATTERN_KEYWORD] = node.pop("pattern")
        elif isinstance(pattern, str):
            node["pattern"] = with_brackets_escaped(pattern)
        if isinstance(node.get("patternProperties"), dict):
            node["patternProperties"] = _with_linear_stand_ins(node["patternProperties"])
        items = None if "prefixItems" in node else node.get("items")
        holds_text = isinstance(items, dict) and items.get("type") == "string"
        if node.get("uniqueItems") is True and not holds_text:
            in_rust = {"allOf": [_EASY_TO_COMPARE, {"uniqueItems": node.pop("uniqueItems")}]}
            if isinstance(node.setdefault("allOf", []), list):
                node["allOf"].append({"anyOf": [in_rust, {_MANY_UNIQUE_KEYWORD: True}]})
    return copy


def _with_linear_stand_ins(by_pattern: Node) -> Node:
    """With a key pattern that backtracks, jsonschema-rs only vets the schema, so any will do."""
    return {
        f"^{position}$" if backtracks(pattern) else pattern: schema
        for position, (pattern, schema) in enumerate(by_pattern.items())
    }


def _keyword(holds: Callable[[Any, Any], bool]) -> type:
    """A keyword for jsonschema-rs, from a function of the keyword's argument and the value."""

    class Keyword:
        def __init__(self, _node: Node, argument: Any, _path: Any) -> None:
            self._argument = argument

        def validate(self, value: Any) -> None:
            if not holds(self._argument, value):
                raise ValueError

    return Keyword


def _matches(pattern: str, value: Any) -> bool:
    return not isinstance(value, str) or compile_pattern(pattern)(value)


_OWN_KEYWORDS = {
    _MANY_UNIQUE_KEYWORD: _keyword(lambda _, value: has_unique_items(value)),
    _TIMED_PATTERN_KEYWORD: _keyword(_matches),
}
