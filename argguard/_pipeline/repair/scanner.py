"""The grammar: reading one value, however it is spelled, and writing it as strict JSON.

Each reader takes an offset, and returns JSON text and the offset after it. This file reads objects
and arrays. It leaves strings to `strings.py`, other values to `scalars.py`, and what stands between
tokens to `gaps.py`. Members and items that are strict JSON already are matched whole by a compiled
pattern, so damage costs time only where it is.
"""

import re

from argguard._pipeline.repair.gaps import Gap, skip_gap
from argguard._pipeline.repair.scalars import read_scalar
from argguard._pipeline.repair.state import (
    CLOSERS,
    COLONS,
    COMMAS,
    Container,
    MemberOffsets,
    Scan,
    quoted,
)
from argguard._pipeline.repair.strings import STRING_START, read_key, read_string
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.parsing import parse_strictly
from argguard._pipeline.values import same

_CLOSER_OF = {"{": "}", "｛": "}", "[": "]", "［": "]", "(": ")"}
# A list of many short strings takes much memory, so items are joined in chunks as they come.
_ITEMS_IN_A_CHUNK = 256

_SPACE = r"[ \t\r\n]*+"
# A key that looks like a name: `max_chars`, `$ref`, `Content-Type`, but not `, ` or `) + f(`.
_NAME = r"[\w$@][\w .:/-]*+"
_PLAUSIBLE_KEY = re.compile(_NAME)
_STRICT_SCALAR = (
    r'"[^"\\\x00-\x1f]*+(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})[^"\\\x00-\x1f]*+)*+"'
    r"|-?+(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]++)?+|true|false|null"
)


def _strict_value(depth: int) -> str:
    """A pattern for strict JSON, nested this deep. It allows `[1}`, which the parser refuses."""
    if depth == 0:
        return _STRICT_SCALAR
    optional_key = rf'(?:"{_NAME}":{_SPACE})?+'
    comma_unless_last = rf"{_SPACE}(?:,{_SPACE}(?![}}\]])|(?=[}}\]]))"
    member = rf"{optional_key}(?>{_strict_value(depth - 1)}){comma_unless_last}"
    return rf"{_STRICT_SCALAR}|[{{\[]{_SPACE}(?:{member})*+[}}\]]"


_STRICT_VALUE = f"(?>{_strict_value(3)})"
# `"a": [1], "b": 2, ` before another key, or up to the closer.
_STRICT_MEMBERS = re.compile(
    rf'(?:"{_NAME}":{_SPACE}{_STRICT_VALUE}{_SPACE}(?:,{_SPACE}(?=")|(?=\}})))++'
)
# `1, {"a": 2}, ` before another item, or up to the closer.
_STRICT_ITEMS = re.compile(
    rf'(?:{_STRICT_VALUE}{_SPACE}(?:,{_SPACE}(?=["{{\[\d-]|true|false|null)|(?=\])))++'
)
# One match sees no further than this, so that little is read in vain before a fault deep inside.
_STRICT_WINDOW = 4096
# A string or a number of any length, if what follows shows that it ends there: `"a"}`, `1, "b`.
_WHOLE_STRICT_SCALAR = re.compile(
    rf'(?>{_STRICT_SCALAR})(?=[}}\]]|,\s++["{{\[]|, /\*[^"*]{{0,200}}+\*/)'
)
# `"b":` or `b =`, also where the text stops in the middle of it.
_KEY_AHEAD = re.compile(
    r"""(?:["“][^"“”\n]*+["”]|["'“”‘][^"'“”‘’\n]*+["'“”’]|[^\W\d]\w*+)\s*+(?:[:：=]|\Z)"""
    r"""|["'][^"']*+\Z"""
)
# The second brace of `{{"a": 1}}`, which a template doubled.
_SECOND_BRACE = re.compile(r"\s*+\{")
# What makes an expression of the value before it: `+ x`, `.strip()`, `if a else b`.
_OPERATOR = re.compile(r"[-+*/%&|^]|\.\w|(?:if|for|or|and)\b")
# The end of `"Bergen,"`. Where the comma after the string is missing, this one may be it.
_COMMA_INSIDE_QUOTE = re.compile(r"""[,，]\s*+["'”’]\Z""")
# A key that has lost its closing quote: `"patch: `. In `"dst:" a"` it has only slipped.
_KEY_WITHOUT_QUOTE = re.compile(r'"(?P<key>[\w$@.-]++)(?=: |:[^"])(?![^"\n]*+"\s*+:)')
_PLAIN_SCALAR = rf"(?>{_STRICT_SCALAR})|'[^'\n]*+'|True|False|None"
# After a key that is damaged, a value that is plainly whole: ` "a",` or ` [`.
_WHOLE_VALUE = re.compile(rf"{_SPACE}(?:[\[{{]|(?P<scalar>{_PLAIN_SCALAR}){_SPACE}[,}}])")
# A brace before a value that is no key: `{"a", `, `{1}` or `{(`.
_BRACE_BEFORE_ITEM = re.compile(rf"\{{{_SPACE}(?:[(\[]|(?:{_PLAIN_SCALAR}){_SPACE}[,}}])")


def scan_value(
    scan: Scan, start: int, shape: Shape, key_start: int | None = None
) -> tuple[str, int]:
    """The value at `start` as JSON text, and the offset after it. Raises Refusal.

    `key_start` is where its key stands, if it is the value of a member.
    """
    is_wanted = scan.places is not None and scan.path in scan.places
    if scan.places is not None and is_wanted:
        scan.places[scan.path] = MemberOffsets(start if key_start is None else key_start, start)
    first = scan.text[start : start + 1]
    if first in _CLOSER_OF:
        # The caller may want the places of its members too, so then none of them is skipped.
        return _read_container(scan, start, shape, scan.skips_strict_parts and not is_wanted)
    if scan.skips_strict_parts and (strict := _WHOLE_STRICT_SCALAR.match(scan.text, start)):
        return strict[0], strict.end()
    if STRING_START.match(scan.text, start):
        return read_string(scan, start)
    return read_scalar(scan, start, shape)


def _read_container(scan: Scan, start: int, shape: Shape, may_skip: bool) -> tuple[str, int]:
    opener = scan.text[start]
    if len(scan.containers) >= scan.max_depth:
        raise scan.refuse("deep_nesting", start)
    if opener == "(":
        scan.note("python_literal", start)
    elif opener not in "{[":
        scan.note("wide_punctuation", start)
    is_object = _CLOSER_OF[opener] == "}"
    if is_object and _are_braces_around_items(scan, start, shape):
        scan.note("wrong_brackets", start)
        is_object = False
    container = Container(_CLOSER_OF[opener], shape, is_object)
    scan.containers.append(container)
    if is_object:
        value = _read_object(scan, start, container, may_skip)
    else:
        value = _read_array(scan, start, container, may_skip)
    scan.containers.pop()
    return value


def _are_braces_around_items(scan: Scan, start: int, shape: Shape) -> bool:
    only_array_fits = "array" in shape.types and shape.types <= {"array", "null"}
    if not only_array_fits:
        return False
    if _SECOND_BRACE.match(scan.text, start + 1):
        return bool(scan.containers)  # At the top, a template may have doubled an object's braces.
    return _BRACE_BEFORE_ITEM.match(scan.text, start) is not None


def _read_object(scan: Scan, start: int, container: Container, may_skip: bool) -> tuple[str, int]:
    offset = start + 1
    second_brace = _SECOND_BRACE.match(scan.text, offset)
    if second_brace:
        scan.note("doubled_braces", start)
        offset = second_brace.end()
    offset = _after_opener(scan, offset, container)
    while not container.is_closed:
        if may_skip:
            offset = _copy_strict_parts(scan, offset, container, _STRICT_MEMBERS)
        if not container.is_closed:
            member_end = _read_member(scan, offset, container)
            offset = _after_item(scan, member_end, container)
    if second_brace:
        offset = _after_second_closer(scan, offset)
    container.members.clear()  # This frees memory before the parts are joined.
    return "{" + ", ".join(container.parts) + "}", offset


def _after_second_closer(scan: Scan, offset: int) -> int:
    offset = skip_gap(scan, offset).end
    if offset == len(scan.text):
        raise scan.refuse("cut_off", offset)
    if scan.text[offset] != "}":
        raise scan.refuse("broken_outer", offset)
    return offset + 1


def _copy_strict_parts(
    scan: Scan, offset: int, container: Container, strict_parts: re.Pattern[str]
) -> int:
    """Copy the members or items at `offset` that need no repair. Give the offset after them."""
    while strict := strict_parts.match(scan.text, offset, offset + _STRICT_WINDOW):
        container.parts.append(strict[0].rstrip(", \t\r\n"))
        offset = strict.end()
        if scan.text[offset] == container.closer:
            container.is_closed = True
            return offset + 1
        # A match that ends early in its window was stopped by a fault, and not by the window.
        if offset - strict.start() <= _STRICT_WINDOW // 2:
            break
    return offset


def _read_member(scan: Scan, start: int, container: Container) -> int:
    """Add the key and the value at `start` to an object. Give the offset after them."""
    key, key_end = _key_without_quote(scan, start, container) or read_key(scan, start)
    after_colon = _after_colon(scan, key, key_end, container)
    if container.parts:
        _note_doubts_about_key(scan, key, start, container)
    value_start = skip_gap(scan, after_colon).end
    value, end = scan_value(scan, value_start, container.shape.child(key), start)
    if key not in container.members:
        container.members[key] = value
        container.parts.append(f"{quoted(key)}: {value}")
    elif _hold_same_value(container.members[key], value):
        scan.note("repeated_key", start)
    else:
        raise scan.refuse("repeated_key", start)
    return end


def _key_without_quote(scan: Scan, start: int, container: Container) -> tuple[str, int] | None:
    """The key of `"patch: null`, and the offset of its colon."""
    found = _KEY_WITHOUT_QUOTE.match(scan.text, start)
    if found is None or not _is_sure_member(scan.text, found["key"], found.end() + 1, container):
        return None
    scan.note("missing_quote", found.end())
    return found["key"], found.end()


def _is_sure_member(text: str, key: str, value_start: int, container: Container) -> bool:
    """Whether a key that lost some punctuation is declared, absent, and before a whole value."""
    value = _WHOLE_VALUE.match(text, value_start)
    if value is None or key not in container.shape.keys or key in container.members:
        return False
    is_next_key = (value["scalar"] or "").strip("\"'") in container.shape.keys
    return not is_next_key


def _after_colon(scan: Scan, key: str, key_end: int, container: Container) -> int:
    """The offset after what stands between a key and its value."""
    text = scan.text
    container.step = key
    if text.startswith(":", key_end):
        return key_end + 1
    offset = skip_gap(scan, key_end).end
    sign = text[offset : offset + 1]
    if sign == "=":
        scan.note("equals_sign", offset)
    elif sign in COLONS:
        if sign != ":":
            scan.note("wide_punctuation", offset)
    elif text[key_end - 1] in "\"'" and _is_sure_member(text, key, key_end, container):
        scan.note("missing_colon", key_end)
        return key_end
    else:
        # What was read as a key may be part of a secret, so it stays out of the error's path.
        container.step = None
        raise scan.unexpected("expected_colon", offset)
    return offset + 1


def _note_doubts_about_key(scan: Scan, key: str, start: int, container: Container) -> None:
    """The key may be the inside of a string, or belong to an outer object whose closer was lost."""
    if key in container.shape.keys:
        outer_containers = scan.containers[-2:-1]
    else:
        outer_containers = scan.containers[:-1]
        if not _PLAUSIBLE_KEY.fullmatch(key):
            scan.implausible_key = start
    for outer in outer_containers:
        if outer.lacks(key):
            scan.key_of_outer_object = start


def _read_array(scan: Scan, start: int, container: Container, may_skip: bool) -> tuple[str, int]:
    is_tuple = container.closer == ")"
    # Skipped items are not counted, and where each position has its own shape they must be.
    may_skip = may_skip and container.closer == "]" and not container.shape.tuple_size
    chunks: list[str] = []
    index = 0
    item_end = offset = _after_opener(scan, start + 1, container)
    while not container.is_closed:
        if may_skip:
            offset = _copy_strict_parts(scan, offset, container, _STRICT_ITEMS)
        if container.is_closed:
            break
        container.step = index
        item, item_end = scan_value(scan, offset, container.shape.child(index))
        container.parts.append(item)
        if len(container.parts) >= _ITEMS_IN_A_CHUNK:
            chunks.append(", ".join(container.parts))
            container.parts.clear()
        index += 1
        offset = _after_item(scan, item_end, container)
    if is_tuple and index == 1 and "," not in scan.text[item_end:offset]:
        raise scan.refuse("expression", start)  # `(5)` is five, and only `(5,)` is a tuple.
    return "[" + ", ".join(chunks + container.parts) + "]", offset


def _after_opener(scan: Scan, offset: int, container: Container) -> int:
    """The offset of the first item, or the one after the container if that is empty."""
    gap = skip_gap(scan, offset)
    if not _take_closer(scan, gap.end, container):
        return gap.end
    if gap.comment is not None:  # The comment stands in place of all the content.
        raise scan.refuse("placeholder", gap.comment)
    return gap.end + 1


def _after_item(scan: Scan, item_end: int, container: Container) -> int:
    """The offset of the next item or member, or the one after the container if it closes here."""
    text = scan.text
    if text.startswith(container.closer, item_end):
        container.is_closed = True
        return item_end + 1
    gap = skip_gap(scan, item_end)
    offset = gap.end
    if text.startswith(COMMAS, offset):
        container.step = None
        after = _after_comma(scan, offset, container)
        _refuse_if_items_are_left_out(scan, gap, container)
        return after
    if _take_closer(scan, offset, container):
        container.step = None
        _refuse_if_items_are_left_out(scan, gap, container)
        return offset + 1
    if scan.ends_at(offset) and container.closer != ")":
        if scan.key_of_outer_object is not None:
            raise scan.refuse("unclear_closer", scan.key_of_outer_object)
        scan.note("missing_closer", offset)
        container.is_closed = True
        _refuse_if_items_are_left_out(scan, gap, container)
        return offset
    if not _only_comma_is_missing(text, item_end, offset, container):
        raise scan.unexpected(_why_no_comma(text, offset), offset)
    if _COMMA_INSIDE_QUOTE.search(text, max(item_end - 4, 0), item_end):
        raise scan.refuse("unclear_quote", item_end - 1)
    container.step = None
    scan.note("missing_comma", offset)
    return offset


def _refuse_if_items_are_left_out(scan: Scan, gap: Gap, container: Container) -> None:
    """In any language, a comment alone on its line after the last item may stand for more."""
    if gap.lone_comment is not None and container.is_closed and not container.is_object:
        raise scan.refuse("unclear_comment", gap.lone_comment)


def _why_no_comma(text: str, offset: int) -> str:
    """The rule that refuses what stands where a comma or a closer should."""
    if text.startswith(("..", "…"), offset):
        return "placeholder"
    if _OPERATOR.match(text, offset) and offset + 1 < len(text):
        return "expression"
    return "expected_comma"


def _after_comma(scan: Scan, comma: int, container: Container) -> int:
    if scan.text[comma] != ",":
        scan.note("wide_punctuation", comma)
    offset, comment, _ = skip_gap(scan, comma + 1)
    in_object = container.is_object
    # A second comma is dropped only in an object. `[1,,3]` may have lost an item.
    if in_object and comment is None and scan.text.startswith(COMMAS, offset):
        scan.note("doubled_comma", offset)
        offset = skip_gap(scan, offset + 1).end
    if not _take_closer(scan, offset, container):
        return offset
    if comment is not None and not in_object:
        # The comment may stand for more items, as in `[1, 2, // and 40 more`.
        raise scan.refuse("unclear_comment", comment)
    if container.closer != ")":
        scan.note("trailing_comma", comma)
    return offset + 1


def _take_closer(scan: Scan, offset: int, container: Container) -> bool:
    """Close the container if its closer stands at `offset`, and say whether it does."""
    found = scan.text[offset : offset + 1]
    if not found or found not in CLOSERS[container.closer]:
        return False
    if found != container.closer:
        scan.note("wide_punctuation", offset)
    container.is_closed = True
    return True


def _only_comma_is_missing(text: str, item_end: int, offset: int, container: Container) -> bool:
    """Whether the token at `offset` can only be a new item, and not more of the last one."""
    if container.is_object:
        return _KEY_AHEAD.match(text, offset) is not None
    if text[item_end - 1] == ")" and text.startswith("(", offset):  # These are two tuples.
        return True
    if container.closer == ")":  # Python joins `("a" "b")` into one string.
        return False
    following = text[offset : offset + 1]
    if following == "{":
        return True
    if not following or offset == item_end:  # `[1][0]` is an index, and not two items.
        return False
    # On one line, `1 200` is one number in much of the world, and `"a" (1, 2)` has a remark.
    if following.isdigit() or (following == "(" and text[item_end - 1] == "]"):
        return "\n" in text[item_end:offset]
    return following in "[\"'“‘" or text.startswith(("true", "false", "null"), offset)


def _hold_same_value(a: str, b: str) -> bool:
    """Whether two JSON texts hold the same value."""
    try:
        return a == b or same(parse_strictly(a.encode()), parse_strictly(b.encode()))
    except ValueError:
        return False
