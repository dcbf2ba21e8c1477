"""Making the node of one plain type say exactly what that type takes.

pydantic's own node is often too loose, and sometimes too tight. What JSON Schema cannot say
becomes a Check, which the validator calls in Python. That is slow, so a keyword that can rule out
the trouble comes first wherever there is one.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic_core import SchemaValidator

from argguard._pipeline.errors.wording import clip
from argguard._pipeline.schema.nodes import (
    CHECK_KEYWORD,
    DATE_KEYWORD,
    FALLBACK_KEYWORD,
    Node,
    subschemas,
)
from argguard._pipeline.schema.patterns import backtracks, compile_python_pattern
from argguard._pipeline.strict.numbers import DECIMAL_KEYWORD
from argguard._pipeline.strict.parsing import is_strict_json, parse_strictly
from argguard._pipeline.validate.json_schema.validator import Check, FailedCheck, Validator
from argguard._pipeline.validate.python_types import exactness
from argguard._pipeline.validate.python_types.core import Core, is_pydantics_own

_FLOAT_SAFE = {"minimum": -(2**53), "maximum": 2**53}
_SCALARS = {"int": "integer", "float": "number", "bool": "boolean"}
_MAPPINGS = ("dict", "ordered-dict", "counter", "frozendict")
# Two spellings of such a key may be one value, as "1" and "1.0" are.
_KEYS_WITH_SEVERAL_SPELLINGS = ("float", "decimal", "uuid", "datetime", "time", "timedelta")
_PATH_FORMATS = ("path", "file-path", "directory-path")
_WRAPPERS = ("function-after", "function-before", "function-wrap", "nullable", "default")
_TRANSFORMS = ("strip_whitespace", "to_lower", "to_upper")


def or_else(usual: Node, fallback: Node | bool) -> Node:
    """A node that takes both. Only `usual` guides repair and words errors."""
    return {"anyOf": [usual, fallback], FALLBACK_KEYWORD: True}


class Narrowing:
    """The checks of one schema. `resolved` follows a node's `$ref` while the schema is made."""

    def __init__(self, resolved: Callable[[Node], Node]) -> None:
        self.checks: list[Check] = []
        self.has_timed_patterns = False
        self.document: Node = {}  # The finished schema. It is set before any check runs.
        self._resolved = resolved

    def narrowed(self, schema: Core, node: Node, config: Any) -> Node:
        """`node` is pydantic's for `schema`, under the configuration of the class around it."""
        kind = schema["type"]
        if kind == "str":
            return self._string(schema, node, config)
        if kind in _SCALARS:
            return self._scalar(schema, node, config)
        if kind in exactness.SPELLINGS:
            return self._spelled_as_text(kind, node)
        if kind in _MAPPINGS and "$ref" not in node:
            return self._mapping(_innermost(schema.get("keys_schema")), node, config)
        if kind in ("set", "frozenset"):
            return self._hashed(_innermost(schema.get("items_schema")), node, "maxItems")
        if kind == "json":
            return self._json_text(node)
        return self._formatted(schema, node)

    def node_of(self, check: Check) -> Node:
        self.checks.append(check)
        return {CHECK_KEYWORD: len(self.checks) - 1}

    def with_check(self, node: Node, check: Check) -> Node:
        return _also(node, self.node_of(check))

    def _string(self, schema: Core, node: Node, config: Any) -> Node:
        if schema.get("coerce_numbers_to_str") or config.coerce_numbers_to_str:
            node = {**node, "type": ["string", "number"]}
        strips = schema.get("strip_whitespace", config.str_strip_whitespace)
        longest = node.get("maxLength")
        if strips and longest is not None:  # pydantic measures the text after stripping it.
            node = self._overruled(node, "maxLength", lambda text: len(text.strip()) <= longest)
        if schema.get("pattern") is None or "pattern" not in node:
            return node
        return self._pattern(schema, node, config, strips)

    def _pattern(self, schema: Core, node: Node, config: Any, strips: bool) -> Node:
        """A pattern has pydantic's meaning, not ECMA-262's, and holds for the stripped text."""
        pattern = schema["pattern"]
        engine = schema.get("regex_engine", config.regex_engine)
        runs_on_re = isinstance(pattern, re.Pattern) or engine == "python-re"
        matches: Callable[[str], bool]
        if runs_on_re:
            self.has_timed_patterns = True
            matches = compile_python_pattern(re.compile(pattern))
        else:
            matches = SchemaValidator({"type": "str", "pattern": pattern}).isinstance_python

        def accepts(text: str) -> bool:
            return matches(text.strip() if strips else text)

        if not runs_on_re and not backtracks(node["pattern"]):
            return self._overruled(node, "pattern", accepts)
        rest = dict(node)
        fault = FailedCheck("pattern", f"must match the pattern {clip(rest.pop('pattern'), 200)}")
        return self.with_check(rest, _check_of_text(accepts, fault))

    def _scalar(self, schema: Core, node: Node, config: Any) -> Node:
        kind = schema["type"]
        # An explicit `strict=False` asks for text such as "5" as well.
        if schema.get("strict", config.config_dict.get("strict")) is False:
            node = {**node, "type": [_SCALARS[kind], "string"]}
            if kind != "bool":
                node = self.with_check(node, exactness.SPELLINGS[kind])
        if kind == "float" and "$ref" not in node:
            node = {**node, "if": _FLOAT_SAFE, "else": self.node_of(exactness.fits_a_float)}
        return node

    def _spelled_as_text(self, kind: str, node: Node) -> Node:
        """A date or a Decimal, for example. Our own spelling takes the place of its `format`."""
        node = {keyword: value for keyword, value in node.items() if keyword != "format"}
        if kind == "decimal":
            node[DECIMAL_KEYWORD] = True
        elif kind == "date":
            node[DATE_KEYWORD] = True
        elif kind == "fraction":
            node = self.with_check(node, exactness.is_exact_in_binary)
        return self.with_check(node, exactness.SPELLINGS[kind])

    def _mapping(self, keys: Core, node: Node, config: Any) -> Node:
        kind = keys["type"]
        names = self._resolved(node.get("propertyNames", {}))
        if "enum" in names:  # The members of an IntEnum arrive as text.
            node = {**node, "propertyNames": {"enum": [str(choice) for choice in names["enum"]]}}
        elif kind in exactness.SPELLINGS:
            node = {**node, "propertyNames": self.with_check({}, exactness.SPELLINGS[kind])}
        if kind in _KEYS_WITH_SEVERAL_SPELLINGS:
            return self.with_check(node, exactness.distinct_keys(kind))
        if kind == "str" and (transforms := _transforms(keys, config)):
            return self.with_check(node, exactness.distinct_keys("str", **transforms))
        if kind == "any":
            return node
        return self._hashed(keys, node, "maxProperties")

    def _hashed(self, members: Core, node: Node, size_keyword: str) -> Node:
        """Keep a set or a dict from being filled with numbers that share one hash."""
        kind = members["type"]
        if kind in ("str", "enum", "literal"):
            return node
        is_harmless: Node = {size_keyword: exactness.MOST_WITH_ONE_HASH}
        if kind == "int":  # A small integer is its own hash.
            all_are_small = {"items": _FLOAT_SAFE, "propertyNames": {"maxLength": 18}}
            is_harmless = {"anyOf": [is_harmless, all_are_small]}
        return _also(node, {"if": is_harmless, "else": self.node_of(exactness.spread_hashes(kind))})

    def _json_text(self, node: Node) -> Node:
        """A `Json[...]` is a string whose content must fit a schema of its own."""
        fault = FailedCheck(
            "format", "must be a string of strict JSON that fits its content schema"
        )

        @cache
        def content_validator() -> Validator:
            # Only the finished document has the content schema with its final references.
            nodes = (each for _, each in subschemas(self.document))
            holder = next(each for each in nodes if own_check in each.get("allOf", ()))
            content = {"$defs": self.document.get("$defs", {}), **holder.get("contentSchema", {})}
            return Validator(content, True, self.checks)

        def accepts(text: str) -> bool:
            if not is_strict_json(text):
                return False
            return content_validator().is_valid(parse_strictly(text.encode()))

        own_check = self.node_of(_check_of_text(accepts, fault))
        return _also(node, own_check)

    def _formatted(self, schema: Core, node: Node) -> Node:
        """One of pydantic's own string types, which is known by its `format`."""
        name = node.get("format")
        is_pydantics_function = "function" in schema and is_pydantics_own(schema)
        if name in _PATH_FORMATS and "allOf" not in node:
            return self.with_check(node, exactness.PATH)
        if name in exactness.ENCODINGS and is_pydantics_function:
            return self.with_check(node, exactness.ENCODINGS[name])
        is_judged_by_pydantic = schema["type"] == "url" or is_pydantics_function
        if name in ("uri", "email") and is_judged_by_pydantic:
            return self._overruled(node, "format", SchemaValidator(schema).isinstance_python)
        return node

    def _overruled(self, node: Node, keyword: str, accepts: Callable[[str], bool]) -> Node:
        """Let in what `keyword` refuses and the type `accepts`. The keyword words the error."""
        rest = dict(node)
        usual = {keyword: rest.pop(keyword)}
        fallback = self.node_of(_check_of_text(accepts, FailedCheck(keyword, "")))
        return _also(rest, or_else(usual, fallback))


def _also(node: Node, part: Node) -> Node:
    return {**node, "allOf": [*node.get("allOf", ()), part]}


def _check_of_text(accepts: Callable[[str], bool], fault: FailedCheck) -> Check:
    def check(value: Any) -> FailedCheck | None:
        if isinstance(value, str) and not accepts(value):
            return fault
        return None

    return check


def _transforms(schema: Core, config: Any) -> dict[str, bool]:
    """The changes that pydantic makes to a string, by its field's wish or by its class's."""
    of_the_class = config.config_dict
    return {name: True for name in _TRANSFORMS if schema.get(name, of_the_class.get(f"str_{name}"))}


def _innermost(schema: Core | None) -> Core:
    """The type itself, without the validators and defaults around it."""
    while schema and schema["type"] in _WRAPPERS:
        schema = schema["schema"]
    return schema or {"type": "any"}
