"""Writing a value token by token, with faults between and inside the tokens."""

import json
import re
from collections.abc import Collection
from typing import Any

from argguard._pipeline.values import Path
from argguard.testing._damage.strings import spell
from argguard.testing._values.choices import Choose, pick
from argguard.testing._values.generator import GeneratedValue

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_LITERALS = ("true", "false", "null", "none", "nan", "infinity", "undefined", "nil", "inf")
_COMMENTS = (" /* checked */", " // as asked\n", "  # the user's choice\n")
_COMMENTS_FOR_ITEMS = ("// 27 weitere", "# 以下同様", "/* y los demás */", "// same for the others")


class Damage:
    """`shown` is the faults that found a place, and `promised` whether the manual undoes them."""

    def __init__(self, faults: Collection[str]) -> None:
        self.shown: set[str] = set()
        self.promised = True
        self._faults = faults

    def _shows(self, fault: str, *, promised: bool = True) -> bool:
        if fault not in self._faults:
            return False
        self.shown.add(fault)
        self.promised &= promised
        return True


class Writer(Damage):
    def __init__(self, made: GeneratedValue, faults: Collection[str], choose: Choose) -> None:
        super().__init__(faults)
        self._nodes = made.nodes
        self._choose = choose
        layout = choose(4)  # Spaced, compact, indented, or spaced with \u escapes.
        self._space = "" if layout == 1 else " "
        self._indents = layout == 2 or "escaped_whitespace" in faults
        self._ascii = layout == 3
        self.has_markdown_key = False

    def write(self, value: Any, path: Path = ()) -> str:
        if isinstance(value, dict):
            return self._object(value, path)
        if isinstance(value, list):
            return self._array(value, path)
        if isinstance(value, str):
            return self._string(value, path)
        if value is None or isinstance(value, bool):
            return repr(value) if self._shows("python_literal") else json.dumps(value)
        return self._number(value, path)

    def _sometimes(self, fault: str, *, promised: bool = True) -> bool:
        """Whether to put the fault here. Its first place always takes it, and later ones may."""
        if fault in self.shown and not self._choose(2):
            return False
        return self._shows(fault, promised=promised)

    def _is_declared(self, path: Path) -> bool:
        return bool(path) and path[-1] in self._nodes.get(path[:-1], {}).get("properties", ())

    def _string(self, text: str, path: Path) -> str:
        is_word = _WORD.fullmatch(text) and text.lower() not in _LITERALS
        if is_word and path and "enum" in self._nodes.get(path, ()) and self._shows("bare_enum"):
            return text
        spelling = spell(text, self._faults, is_key=False, ascii=self._ascii)
        self.shown.update(spelling.faults)
        self.promised &= spelling.promised
        if "inner_quote" in spelling.faults:  # The string's end is told by the keys that follow.
            self.promised &= self._is_declared(path) and self._is_closed(path[:-1])
        return self._as_markdown(spelling.text)

    def _as_markdown(self, spelled: str) -> str:
        """The string with its underscores escaped, unless it has backslashes of its own."""
        if "_" in spelled and "\\" not in spelled and self._shows("markdown_escape"):
            return spelled.replace("_", "\\_")
        return spelled

    def _is_closed(self, path: Path) -> bool:
        node = self._nodes[path]
        return not node.get("additionalProperties") and "patternProperties" not in node

    def _key(self, key: str, path: Path) -> str:
        """The key of a member of the object at `path`."""
        if _WORD.fullmatch(key) and self._shows("bare_key", promised=key.lower() not in _LITERALS):
            return key
        spelling = spell(key, self._faults, is_key=True, ascii=self._ascii)
        self.shown.update(spelling.faults)
        self.promised &= spelling.promised
        text = self._as_markdown(spelling.text)
        if text != spelling.text:
            self.has_markdown_key = True
            self.promised &= self._is_declared((*path, key))
        return text

    def _key_and_colon(self, key: str, path: Path, value: Any) -> str:
        text = self._key(key, path)
        if text == f'"{key}"' and _WORD.fullmatch(key):
            # Only a key that the target declares is known for one, and its value must be no key.
            is_sure = self._is_declared((*path, key)) and not self._is_declared((*path, str(value)))
            if self._sometimes("missing_colon", promised=is_sure):
                return text + " "
            after_next_quote = json.dumps(value, ensure_ascii=False).partition('"')[2]
            looks_like_a_key = after_next_quote.lstrip().startswith((":", "："))  # `"a: [":b"]`
            if self._sometimes("missing_quote", promised=is_sure and not looks_like_a_key):
                return f'"{key}: '
        if self._shows("equals_sign"):
            return f"{text}{self._space}={self._space}"
        return text + ("：" if self._shows("wide_punctuation") else ":" + self._space)

    def _number(self, value: float, path: Path) -> str:
        text = json.dumps(value)
        is_member = bool(path) and isinstance(path[-1], str)  # `[1,200]` is two numbers.
        is_long = isinstance(value, int) and abs(value) > 999
        if is_long and is_member and self._shows("digit_groups", promised=False):
            return f"{value:,}"
        if path and isinstance(value, int) and self._sometimes("expression", promised=False):
            return f"{value // 2}*2" if value % 2 == 0 else f"{value - 1} + 1"
        if value > 0 and self._shows("number_format"):
            return f"{value:_}" if is_long else text[1:] if text.startswith("0.") else "+" + text
        return text

    def _object(self, members: dict[str, Any], path: Path) -> str:
        entries = []
        for key, value in members.items():
            entry = self._key_and_colon(key, path, value) + self.write(value, (*path, key))
            entries.append(entry)
            if self._sometimes("repeated_key"):
                entries.append(entry)
            if not isinstance(value, dict | list) and self._sometimes(
                "conflicting_key", promised=False
            ):
                other = self._key_and_colon(key, path, value) + json.dumps(another(value))
                entries.insert(len(entries) - self._choose(2), other)
        text = "{" + self._joined(entries, len(path), in_object=True) + "}"
        can_swap = text.endswith("]}") and "swapped_closers" not in self.shown
        if can_swap and self._shows("swapped_closers"):
            return text[:-2] + "}]"
        return text

    def _array(self, items: list[Any], path: Path) -> str:
        entries = [self.write(item, (*path, index)) for index, item in enumerate(items)]
        if len(items) > 1 and self._sometimes("placeholder", promised=False):
            entries[-1] = "..."
        elif len(items) > 1 and self._sometimes("comment_for_items", promised=False):
            kept = self._joined(entries[:-1], len(path), in_object=False)
            return f"[{kept}\n{pick(self._choose, _COMMENTS_FOR_ITEMS)}\n]"
        body = self._joined(entries, len(path), in_object=False)
        only_array_fits = self._nodes.get(path, {}).get("type") == "array"
        starts_with_scalar = bool(items) and not isinstance(items[0], dict | list)
        if only_array_fits and starts_with_scalar and self._sometimes("braced_items"):
            return "{" + body + "}"
        return "[" + body + "]"

    def _joined(self, entries: list[str], depth: int, *, in_object: bool) -> str:
        if not entries:
            return ""
        text = self._line(depth + 1, "")
        for entry in entries[:-1]:
            # Only punctuation is sure to end a string, and two bare items may be one.
            is_clear = in_object and entry[-1] not in "\"'”"
            if self._sometimes("missing_comma", promised=is_clear):
                text += entry + self._line(depth + 1, " ")
            elif _is_plain_string(entry) and self._sometimes("lost_quote", promised=False):
                text += entry[:-1] + "," + self._line(depth + 1, self._space)
            elif _is_plain_string(entry) and self._sometimes("comma_in_quote", promised=False):
                text += entry[:-1] + ',"' + self._line(depth + 1, " ")
            else:
                comma = "，" if self._shows("wide_punctuation") else ","
                comma *= 1 + (in_object and self._sometimes("doubled_comma"))
                text += entry + comma + self._comment() + self._line(depth + 1, self._space)
        last = entries[-1] + self._comment()
        return text + last + "," * self._sometimes("trailing_comma") + self._line(depth, "")

    def _comment(self) -> str:
        return pick(self._choose, _COMMENTS) if self._sometimes("comment") else ""

    def _line(self, depth: int, otherwise: str) -> str:
        if self._sometimes("invisible_character"):
            otherwise = pick(self._choose, "\xa0\u200b") + otherwise
            if self._indents:
                return otherwise + "\n"
        if not self._indents:
            return otherwise
        return ("\\n" if self._shows("escaped_whitespace") else "\n") + "  " * depth


def another(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    return ("b" if value == "a" else "a") if isinstance(value, str) else 0 if value else 1


def _is_plain_string(entry: str) -> bool:
    """Whether a member or item ends in a string of words, in ordinary quotes."""
    return re.search(r'(?:^|:\s*)"\w[\w ]*"\Z', entry) is not None
