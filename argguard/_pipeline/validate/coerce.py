"""Lossless conversions, each made only where a value does not fit and exactly one reading does."""

import re
from typing import Any, NamedTuple

from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.wording import folded
from argguard._pipeline.options import Options
from argguard._pipeline.schema.nodes import DATE_KEYWORD
from argguard._pipeline.schema.shape import CONTAINERS, Branch, Shape, once_per_shape
from argguard._pipeline.strict.inspection import Inspection
from argguard._pipeline.strict.numbers import MAX_WHOLE_FLOAT, is_exact
from argguard._pipeline.unknown_keys import wrapper_key
from argguard._pipeline.values import TYPE_NAMES, Path

# Numbers as JSON spells them: `-12` and `1.5e3`, but not `007` or `1,000`.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,4000}")
_FLOAT = re.compile(r"-?(0|[1-9][0-9]*+)(\.[0-9]++)?([eE][+-]?[0-9]{1,3})?")
_CONSTANTS = {"true": True, "false": False, "True": True, "False": False, "null": None}
# The start of a day: `2031-01-05T00:00:00`, with or without an offset.
_MIDNIGHT = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)[T ]00:00(?::00(?:\.0++)?)?(?:Z|[+-]\d\d:?\d\d)?", re.ASCII
)
_MIN_WORD_LETTERS = 3  # In a shorter word case is meaning: "Mb" is not "mb".
# A folded key that is made of neutral words: `input`, `tool_args`, `json_output`. Any other word
# may say something about what the key holds, as in `exclude`, `dry_run` or `example_json`.
_NEUTRAL_KEY = re.compile(
    r"(?:(?:tool|function|action|raw|final)?"
    r"(?:arg(?:ument)?s?|kwargs|param(?:eter)?s|inputs?|properties|fields|values?|data|payload"
    r"|request|body|json|object|options|content|result|output|response|answer|call)){1,3}"
)
_KEYS_OF_A_CALL = frozenset({"name", "type", "id"})  # What stands beside a call's arguments.
# A string that may stand for no item or for several: "", "None", "[a", "<item>a", "a, b".
_NOT_ONE_ITEM = re.compile(
    r"\A\s*+(?:[\[［]|\(['\"]|<\w++>|(?i:null|none|undefined)?\s*+\Z)|[,;\r\n，；、]"
)
# A key that differs only in case and separators. In `price$` or `!id` the sign may mean something.
_WORDS_ONLY = re.compile(r"[^\W_]++(?:[_ -][^\W_]++)*+")


class _Conversion(NamedTuple):
    value: Any
    kinds: tuple[str, ...]  # The repairs that it takes.


class Coercion:
    """One pass over the value in `encoded`. `changes` has the first place of each conversion."""

    def __init__(self, encoded: bytes, options: Options, inspection: Inspection) -> None:
        self._options = options
        self._inspection = inspection
        self._has_negative_zero = b"-0" in encoded  # The parser drops its sign.
        self.changes: dict[str, Path] = {}

    def of_root(self, data: Any, shape: Shape) -> Any:
        key = _neutral_wrapper(data, shape) or _arguments_of_call(data, shape)
        if key is None:
            return self._of_value(data, shape, ())
        self.changes["unwrapped"] = (key,)
        return self._of_value(data[key], shape, (key,))

    def _of_value(self, value: Any, shape: Shape, path: Path) -> Any:
        """Convert the value itself, and then what is inside it."""
        conversions = self._conversions(value, shape, path)
        if len(conversions) == 1:
            value = conversions[0].value
            for kind in conversions[0].kinds:
                self.changes.setdefault(kind, path)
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

    def _conversions(self, value: Any, shape: Shape, path: Path) -> list[_Conversion]:
        """Every reading of `value` that fits. There is none for a value that fits as it is."""
        if type(value) is str:
            return self._conversions_of_text(value, shape, path)
        if _has_type(value, shape):
            return []
        found = []
        has_lost_its_sign = value == 0 and self._has_negative_zero
        if type(value) is int and not has_lost_its_sign and shape.takes_text(str(value)):
            found.append(_Conversion(str(value), ("coerced_scalar",)))
        if type(value) is list:
            found += _objects_for_list(value, shape)
        if _may_be_wrapped(path) and _is_list_of(value, shape):
            found.append(_Conversion([value], ("wrapped_item",)))
        return found

    def _conversions_of_text(self, text: str, shape: Shape, path: Path) -> list[_Conversion]:
        """A string may be a date with a time, may spell another value, or may be a list's item."""
        if shape.takes_text(text):
            return _date_at_midnight(text, shape)
        # The arguments themselves are no item: a bare word may be the model's refusal to answer.
        may_be_item = bool(path) and _may_be_wrapped(path)
        content = self._content_of(text, shape, len(path))
        if content is None or not _has_type(content.value, shape):
            return self._lists_of_one(text, shape, len(path)) if may_be_item else []
        is_scalar = content.kinds == ("coerced_scalar",)
        if is_scalar and may_be_item and _is_list_of(text, shape):
            # Where both fit, "5" may be the number, but also a list of one string.
            return [content, *self._lists_of_one(text, shape, len(path))]
        return [content]

    def _lists_of_one(self, text: str, shape: Shape, depth: int) -> list[_Conversion]:
        """The list whose one item `text` is, or else spells. There may be none."""
        if _is_list_of(text, shape):
            return [] if _NOT_ONE_ITEM.search(text) else [_Conversion([text], ("wrapped_item",))]
        if "array" not in shape.types:
            return []
        item = self._content_of(text, shape.child(0), depth + 1)
        if item is None or type(item.value) is list or not _is_list_of(item.value, shape):
            return []
        return [_Conversion([item.value], (*item.kinds, "wrapped_item"))]

    def _content_of(self, text: str, shape: Shape, depth: int) -> _Conversion | None:
        """What `text` spells: one of the choices, a scalar, or JSON."""
        if content := _choice_in(text, shape) or _scalar_in(text, shape):
            return content
        if shape.types.isdisjoint(CONTAINERS) or depth >= self._options.limits.max_depth:
            return None
        from argguard._pipeline.recovery import container_in

        inner = container_in(text, shape, self._options)
        if inner is None:
            return None
        try:
            inspected = self._inspection.of(inner, shape, text, depth)
        except GuardError:
            return None
        if inspected.repairs:  # LaTeX was restored, and nothing could report where.
            return None
        return _Conversion(inspected.data, ("coerced_container",))


def null_leaves_out(key: str, shape: Shape) -> bool:
    """Whether null under `key` can only mean no value: the key is optional and does not take it."""
    return shape.is_optional(key) and "null" not in shape.child(key).types


def _has_type(value: Any, shape: Shape) -> bool:
    return TYPE_NAMES[type(value)] in shape.types


# Lists and their items


def _may_be_wrapped(path: Path) -> bool:
    """An item of a list is not: for a list of lists, `[1, 2]` may be one row or two."""
    return not path or type(path[-1]) is str


def _is_list_of(value: Any, shape: Shape) -> bool:
    """Whether the shape is a list whose item `value` could be as it stands."""
    is_list = "array" in shape.types and not shape.tuple_size
    if not is_list or value is None:
        return False
    item = shape.child(0)
    if type(value) is str:
        return item.takes_text(value)
    if type(value) is dict:  # `{"item": "a"}` is a list in another spelling, and no item.
        return _is_object_of(value, item)
    return _has_type(value, item)


def _is_object_of(value: Any, shape: Shape) -> bool:
    if type(value) is not dict or "object" not in shape.types:
        return False
    return any(key in shape.keys for key in value)


def _objects_for_list(items: list[Any], shape: Shape) -> list[_Conversion]:
    """The objects that a list may stand for: its only item, or one that holds the list."""
    found = []
    is_list_of_one = len(items) == 1 and _is_object_of(items[0], shape)
    if is_list_of_one:
        found.append(_Conversion(items[0], ("unwrapped_item",)))
    key = _only_list_property(shape)
    if key is not None and (not is_list_of_one or _is_list_of(items[0], shape.child(key))):
        found.append(_Conversion({key: items}, ("wrapped_list",)))
    return found


def _only_list_property(shape: Shape) -> str | None:
    if len(shape.keys) != 1 or "object" not in shape.types:
        return None
    (key,) = shape.keys
    return key if shape.child(key).types - {"null"} == {"array"} else None


# Keys


def _neutral_wrapper(data: Any, shape: Shape) -> str | None:
    """The only key of `data`, if it holds the arguments and says nothing about them."""
    key = wrapper_key(data, shape)
    if key is None or len(data) > 1:
        return None
    says_nothing = _NEUTRAL_KEY.fullmatch(folded(key)) or _is_title(key, shape)
    return key if says_nothing else None


def _arguments_of_call(data: Any, shape: Shape) -> str | None:
    """`arguments` in `{"name": "book", "arguments": {...}}`, for a target whose title is `book`."""
    if type(data) is not dict or not _is_title(data.get("name"), shape):
        return None
    others = data.keys() - _KEYS_OF_A_CALL
    if len(others) != 1 or data.get("type", "function") not in ("function", "tool_use"):
        return None
    (key,) = others
    # A target with a key `id` of its own would lose the one beside the arguments.
    is_target_key = shape.declares(key) or ("id" in data and shape.declares("id"))
    if is_target_key or not _NEUTRAL_KEY.fullmatch(folded(key)):
        return None
    return str(key) if isinstance(data[key], dict | str) else None


def _is_title(name: Any, shape: Shape) -> bool:
    titles = (folded(title) for title in shape.values_of("title") if title)
    return isinstance(name, str) and folded(name) in titles


def _renamed_keys(members: dict[str, Any], shape: Shape) -> dict[str, str]:
    """`MAX_CHARS` for the absent `max_chars`, unless two keys on either side are spelled alike."""
    if not shape.keys or members.keys() <= shape.keys.keys():
        return {}
    declared_keys = _declared_by_folded_key(shape)
    renamed = {}
    for name, (written, *alike) in _by_folded_key(members).items():
        declared = declared_keys.get(name, [])
        is_one_to_one = not alike and len(declared) == 1
        if is_one_to_one and _WORDS_ONLY.fullmatch(written) and not shape.declares(written):
            renamed[written] = declared[0]
    return renamed


def _by_folded_key(keys: dict[str, Any]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for key in keys:
        groups.setdefault(folded(key), []).append(key)
    return groups


@once_per_shape
def _declared_by_folded_key(shape: Shape) -> dict[str, list[str]]:
    return _by_folded_key(shape.keys)


# Text that spells another value


def _choice_in(text: str, shape: Shape) -> _Conversion | None:
    """The one choice that `text` is in another letter case."""
    matches = _choices_by_lower_case(shape).get(text.lower(), [])
    is_long_enough = sum(map(str.isalpha, text[:100])) >= _MIN_WORD_LETTERS
    if len(matches) != 1 or not is_long_enough or _may_be_units(text, matches[0]):
        return None
    return _Conversion(matches[0], ("coerced_enum",))


@once_per_shape
def _choices_by_lower_case(shape: Shape) -> dict[str, list[str]]:
    words: dict[str, list[str]] = {}
    for word in shape.words:
        words.setdefault(word.lower(), []).append(word)
    return words


def _may_be_units(*words: str) -> bool:
    """Short words in mixed case differ in meaning: "MPa" is not "mPa", nor "MBps" "Mbps"."""
    return all(len(word) <= 4 and word not in (word.lower(), word.upper()) for word in words)


def _scalar_in(text: str, shape: Shape) -> _Conversion | None:
    value: Any
    if text in _CONSTANTS:
        value = _CONSTANTS[text]
    elif _INTEGER.fullmatch(text):
        value = int(text)
    elif _FLOAT.fullmatch(text) and is_exact(float(text), text):
        value = float(text)
        is_whole = value.is_integer() and abs(value) < MAX_WHOLE_FLOAT
        if is_whole and "number" not in shape.types:
            value = int(value)
    else:
        return None
    return _Conversion(value, ("coerced_scalar",))


def _date_at_midnight(text: str, shape: Shape) -> list[_Conversion]:
    midnight = _MIDNIGHT.fullmatch(text)
    if midnight is None or not _takes_only_dates(shape):
        return []
    return [_Conversion(midnight["date"], ("coerced_date",))]


def _takes_only_dates(shape: Shape) -> bool:
    return all(_is_date(branch) for branch in shape.branches if "string" in branch.types)


def _is_date(branch: Branch) -> bool:
    return any(node.get("format") == "date" or DATE_KEYWORD in node for node in branch.nodes)
