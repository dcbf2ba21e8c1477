"""Lossless conversions that the target asks for."""

import re
from collections.abc import Callable
from typing import Any

from argguard._pipeline.intent import wrapper_key
from argguard._pipeline.numbers import is_exact
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import TYPE_NAMES, Path, children
from argguard._pipeline.wording import folded

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,4000}")
_FLOAT = re.compile(r"-?(0|[1-9][0-9]*+)(\.[0-9]++)?([eE][+-]?[0-9]{1,3})?")
_BOOLEANS = {"true": True, "false": False, "True": True, "False": False}
_MIN_WORD_LETTERS = 3  # In a shorter word case is meaning: "Mb" is not "mb".
# Any other key may say something about what it holds, as "exclude" and "dry_run" do.
_MERE_WRAPPER = re.compile(
    r"(?:tool|function|action|call|request|raw)?"
    r"(?:arg(?:ument)?s?|kwargs|param(?:eter)?s|inputs?|properties|fields|values?|data|payload"
    r"|request|body|json|object|options|content|result|output|response|answer|call)"
)


class Coercion:
    """One pass over one value. `changes` has the first place of each kind of conversion."""

    def __init__(self, decode: Callable[[str, Shape, int], Any]) -> None:
        self._decode = decode  # Reads a container out of a string at some depth, or gives None.
        self.changes: dict[str, Path] = {}

    def of_arguments(self, data: Any, shape: Shape) -> Any:
        key = wrapper_key(data, shape)
        if key is None or len(data) > 1 or not _only_wraps(folded(key), shape):
            return self._of_value(data, shape, ())
        self.changes["unwrapped"] = (key,)
        return self._of_value(data[key], shape, (key,))

    def _of_value(self, value: Any, shape: Shape, path: Path) -> Any:
        if type(value) is str and not shape.takes_text(value):
            value = self._of_text(value, shape, path)
        if type(value) in (dict, list):
            shape = shape.meant_by(value)
            for step, child in children(value):
                if type(child) in (str, dict, list):
                    value[step] = self._of_value(child, shape.child(step), (*path, step))
        return value

    def _of_text(self, text: str, shape: Shape, path: Path) -> Any:
        value: Any
        kind, value = "coerced_enum", _enum_word(text, shape)
        if value is None:
            kind, value = "coerced_scalar", _scalar(text, shape)
        if value is None and shape.types & {"object", "array"}:
            kind, value = "coerced_container", self._decode(text, shape, len(path))
        if value is None or TYPE_NAMES[type(value)] not in shape.types:
            return text
        self.changes.setdefault(kind, path)
        return value


def _only_wraps(key: str, shape: Shape) -> bool:
    titles = (node.get("title") for branch in shape.branches for node in branch.nodes)
    return bool(_MERE_WRAPPER.fullmatch(key)) or key in (folded(t) for t in titles if t)


def _enum_word(text: str, shape: Shape) -> str | None:
    matches = [word for word in shape.words if word.lower() == text.lower()]
    is_word = len(matches) == 1 and sum(map(str.isalpha, text)) >= _MIN_WORD_LETTERS
    return matches[0] if is_word else None


def _scalar(text: str, shape: Shape) -> bool | float | None:
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if not _FLOAT.fullmatch(text) or not is_exact(number := float(text), text):
        return None
    whole = "number" not in shape.types and number.is_integer() and abs(number) < 1e15
    return int(number) if whole else number
