"""Lossless conversions, each made only where a value does not fit and exactly one reading does."""

import re
from functools import lru_cache
from typing import Any

from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.wording import folded
from argguard._pipeline.options import Options
from argguard._pipeline.recovery import container_in
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.inspection import Inspection
from argguard._pipeline.strict.numbers import is_exact
from argguard._pipeline.unknown_keys import wrapper_key
from argguard._pipeline.values import TYPE_NAMES, Path

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,4000}")
_FLOAT = re.compile(r"-?(0|[1-9][0-9]*+)(\.[0-9]++)?([eE][+-]?[0-9]{1,3})?")
_CONSTANTS = {"true": True, "false": False, "True": True, "False": False, "null": None}
_MIN_WORD_LETTERS = 3  # In a shorter word case is meaning: "Mb" is not "mb".
# Any other key may say something about what it holds, as "exclude" and "dry_run" do.
_MERE_WRAPPER = re.compile(
    r"(?:tool|function|action|call|request|raw)?"
    r"(?:arg(?:ument)?s?|kwargs|param(?:eter)?s|inputs?|properties|fields|values?|data|payload"
    r"|request|body|json|object|options|content|result|output|response|answer|call)"
)
# A string that may stand for no item or for several: "", "None", "[a", "<item>a", "a, b".
_NOT_ONE_ITEM = re.compile(
    r"\A\s*+(?:[\[［]|\(['\"]|<\w++>|(?i:null|none|undefined)?\s*+\Z)|[,;\r\n，；、]"
)
# A key that differs only in case and separators. In `price$` or `!id` the sign may mean something.
_WORDS_ONLY = re.compile(r"[^\W_]++(?:[_ -][^\W_]++)*+")
_NO_READING = object()


class Coercion:
    """One pass over the value in `encoded`. `changes` has the first place of each conversion."""

    def __init__(self, encoded: bytes, options: Options, inspection: Inspection) -> None:
        self._options = options
        self._inspection = inspection
        self._has_negative_zero = b"-0" in encoded  # The parser drops its sign.
        self.changes: dict[str, Path] = {}

    def of_root(self, data: Any, shape: Shape) -> Any:
        key = wrapper_key(data, shape)
        if key is None or len(data) > 1 or not _only_wraps(folded(key), shape):
            return self._of_value(data, shape, ())
        self.changes["unwrapped"] = (key,)
        return self._of_value(data[key], shape, (key,))

    def _of_value(self, value: Any, shape: Shape, path: Path) -> Any:
        if type(value) is str:
            if not shape.takes_text(value):
                value = self._of_text(value, shape, path)
        elif not _has_type(value, shape):
            value = self._of_other_type(value, shape, path)
        if type(value) is dict:
            return self._of_object(value, shape.meant_by(value), path)
        if type(value) is list and "array" in shape.types:
            shape = shape.meant_by(value)
            return [self._of_value(v, shape.child(i), (*path, i)) for i, v in enumerate(value)]
        return value

    def _of_object(self, members: dict[str, Any], shape: Shape, path: Path) -> dict[str, Any]:
        coerced = {}
        renamed = _renamed_keys(members, shape)
        for written, value in members.items():
            key, place = renamed.get(written, written), (*path, written)
            if key != written:
                self.changes.setdefault("renamed_key", place)
            if value is None and null_leaves_out(key, shape):
                self.changes.setdefault("dropped_null", place)
            else:
                coerced[key] = self._of_value(value, shape.child(key), place)
        return coerced

    def _of_text(self, text: str, shape: Shape, path: Path) -> Any:
        kind, value = "coerced_enum", _enum_word(text, shape)
        if value is _NO_READING:
            kind, value = "coerced_scalar", _scalar(text, shape)
        if value is _NO_READING and shape.types & {"object", "array"}:
            kind, value = "coerced_container", self._container_in(text, shape, len(path))
        # The arguments themselves are no item: a bare word may be the model's refusal to answer.
        is_member = bool(path) and _may_be_wrapped(path)
        may_be_item = is_member and not _NOT_ONE_ITEM.search(text) and _is_list_of(text, shape)
        if value is not _NO_READING and _has_type(value, shape):
            if may_be_item and kind == "coerced_scalar":
                return text  # "5" could be the number or the list of one string.
            self.changes.setdefault(kind, path)
            return value
        if not may_be_item:
            return text
        self.changes.setdefault("wrapped_item", path)
        return [text]

    def _container_in(self, text: str, shape: Shape, depth: int) -> object:
        is_too_deep = depth >= self._options.limits.max_depth
        if is_too_deep or (inner := container_in(text, shape, self._options)) is None:
            return _NO_READING
        try:
            inspected = self._inspection.of(inner, shape, text, depth)
        except GuardError:
            return _NO_READING
        return _NO_READING if inspected.repairs else inspected.data

    def _of_other_type(self, value: Any, shape: Shape, path: Path) -> Any:
        readings: dict[str, Any] = {}
        is_respelled = value == 0 and self._has_negative_zero
        if type(value) is int and not is_respelled and shape.takes_text(str(value)):
            readings["coerced_scalar"] = str(value)
        if type(value) is list and (key := _only_list_property(shape)) is not None:
            readings["wrapped_list"] = {key: value}
        if _may_be_wrapped(path) and _is_list_of(value, shape):
            readings["wrapped_item"] = [value]
        if len(readings) != 1:
            return value
        ((kind, value),) = readings.items()
        self.changes.setdefault(kind, path)
        return value


def null_leaves_out(key: str, shape: Shape) -> bool:
    """Whether null under `key` can only mean no value: the key is optional and does not take it."""
    is_optional = key in shape.keys and all(key not in b.required for b in shape.branches)
    return is_optional and "null" not in shape.child(key).types


def _has_type(value: Any, shape: Shape) -> bool:
    return TYPE_NAMES[type(value)] in shape.types


def _may_be_wrapped(path: Path) -> bool:
    """An item of a list is not: for a list of lists, `[1, 2]` may be one row or two."""
    return not path or type(path[-1]) is str


def _is_list_of(value: Any, shape: Shape) -> bool:
    """Whether the shape is a list whose item `value` could be as it stands."""
    if "array" not in shape.types or shape.tuple_size or value is None or value == {}:
        return False
    item = shape.child(0)
    if type(value) is str:
        return item.takes_text(value)
    if type(value) is dict:  # `{"item": "a"}` is a list in another spelling, and no item.
        return "object" in item.types and not item.keys.keys().isdisjoint(value)
    return _has_type(value, item)


def _only_list_property(shape: Shape) -> str | None:
    if len(shape.keys) != 1 or "object" not in shape.types:
        return None
    (key,) = shape.keys
    return key if shape.child(key).types - {"null"} == {"array"} else None


def _renamed_keys(members: dict[str, Any], shape: Shape) -> dict[str, str]:
    """`MAX_CHARS` for the absent `max_chars`, unless two keys on either side are spelled alike."""
    if not shape.keys or members.keys() <= shape.keys.keys():
        return {}
    alike: dict[str, list[str]] = {}
    for key in members:
        alike.setdefault(folded(key), []).append(key)
    declared = _by_folded_key(shape)
    return {
        keys[0]: declared[name][0]
        for name, keys in alike.items()
        if len(keys) == len(declared.get(name, ())) == 1
        and _WORDS_ONLY.fullmatch(keys[0])
        and not any(branch.declares(keys[0]) for branch in shape.branches)
    }


@lru_cache(maxsize=256)
def _by_folded_key(shape: Shape) -> dict[str, list[str]]:
    declared: dict[str, list[str]] = {}
    for key in shape.keys:
        declared.setdefault(folded(key), []).append(key)
    return declared


@lru_cache(maxsize=256)
def _by_lower_case(shape: Shape) -> dict[str, list[str]]:
    words: dict[str, list[str]] = {}
    for word in shape.words:
        words.setdefault(word.lower(), []).append(word)
    return words


def _only_wraps(key: str, shape: Shape) -> bool:
    titles = (node.get("title") for branch in shape.branches for node in branch.nodes)
    return bool(_MERE_WRAPPER.fullmatch(key)) or key in (folded(t) for t in titles if t)


def _enum_word(text: str, shape: Shape) -> object:
    matches = _by_lower_case(shape).get(text.lower(), ()) if shape.words else ()
    is_word = len(matches) == 1 and sum(map(str.isalpha, text)) >= _MIN_WORD_LETTERS
    if not is_word or _may_be_units(text, word := next(iter(matches))):
        return _NO_READING
    return word


def _may_be_units(*words: str) -> bool:
    """Short words in mixed case differ in meaning: "MPa" is not "mPa", nor "MBps" "Mbps"."""
    return all(len(word) <= 4 and word not in (word.lower(), word.upper()) for word in words)


def _scalar(text: str, shape: Shape) -> object:
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if not _FLOAT.fullmatch(text) or not is_exact(number := float(text), text):
        return _NO_READING
    whole = "number" not in shape.types and number.is_integer() and abs(number) < 1e15
    return int(number) if whole else number
