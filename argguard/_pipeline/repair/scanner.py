"""The grammar: reading one value, however it is spelled, and writing it as strict JSON.

Each reader takes an offset and returns JSON text and the offset after it. Members and items that
are strict JSON already are matched whole by a compiled pattern, so damage costs only where it is.
"""

import json
import re

from argguard._pipeline.repair.state import (
    CLOSERS,
    COLONS,
    COMMAS,
    INVISIBLE,
    Container,
    MemberOffsets,
    Scan,
)
from argguard._pipeline.repair.strings import STRING_START, read_key, read_string
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.parsing import parse_strictly
from argguard._pipeline.values import same

_OPENERS = {"{": "}", "｛": "}", "[": "]", "［": "]", "(": ")"}
_STARTS_TOKEN = frozenset('"{[-0123456789tfn')  # So no gap needs skipping.
_ITEMS_IN_A_CHUNK = 256  # Items are joined as they come: a list of short strings is costly.
_MAX_DIGITS = 4300  # The parser's limit, and Python's.
_quoted = json.encoder.encode_basestring

# Containers

_SPACE = r"[ \t\r\n]*+"
# A key that looks like a name: `max_chars`, `$ref`, `Content-Type`, but not `, ` or `) + f(`.
_NAME = r"[\w$@][\w .:/-]*+"
_PLAUSIBLE_KEY = re.compile(_NAME)
_SOUND_SCALAR = (
    r'"[^"\\\x00-\x1f]*+(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})[^"\\\x00-\x1f]*+)*+"'
    r"|-?+(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]++)?+|true|false|null"
)


def _sound_value(depth: int) -> str:
    """Strict JSON, nested this deep. It lets `[1}` through, which the last parse then refuses."""
    if not depth:
        return _SOUND_SCALAR
    return (
        rf'{_SOUND_SCALAR}|[{{\[]{_SPACE}(?:(?:"{_NAME}":{_SPACE})?+(?>{_sound_value(depth - 1)})'
        rf"{_SPACE}(?:,{_SPACE}(?![}}\]])|(?=[}}\]])))*+[}}\]]"
    )


_SOUND_VALUE = f"(?>{_sound_value(3)})"
# `"a": [1], "b": 2, ` before another key, or up to the closer.
_SOUND_MEMBERS = re.compile(
    rf'(?:"{_NAME}":{_SPACE}{_SOUND_VALUE}{_SPACE}(?:,{_SPACE}(?=")|(?=\}})))++'
)
# `1, {"a": 2}, ` before another item, or up to the closer.
_SOUND_ITEMS = re.compile(
    rf'(?:{_SOUND_VALUE}{_SPACE}(?:,{_SPACE}(?=["{{\[\d-]|true|false|null)|(?=\])))++'
)
# A match sees no further than this, so that little is read in vain before a fault deep inside.
_SOUND_WINDOW = 4096
# A string or number of any length, with what shows that it ends there.
_SOUND_ALONE = re.compile(rf'(?>{_SOUND_SCALAR})(?=[}}\]]|,\s++["{{\[]|, /\*[^"*]{{0,200}}+\*/)')
# `"b":` or `b =`, also where the text stops in the middle of it.
_KEY_AHEAD = re.compile(
    r"""(?:["“][^"“”\n]*+["”]|["'“”‘][^"'“”‘’\n]*+["'“”’]|[^\W\d]\w*+)\s*+(?:[:：=]|\Z)"""
    r"""|["'][^"']*+\Z"""
)
# The second brace of `{{"a": 1}}`, which a template doubled.
_SECOND_BRACE = re.compile(r"\s*+\{")
# What makes an expression of the value before it: `+ x`, `.strip()`, `if a else b`.
_OPERATOR = re.compile(r"[-+*/%&|^]|\.\w|(?:if|for|or|and)\b")
# The end of `"Bergen,"`: where the comma after it is missing, this one may be it.
_COMMA_INSIDE_QUOTE = re.compile(r"""[,，]\s*+["'”’]\Z""")


def scan_value(
    scan: Scan, start: int, shape: Shape, key_start: int | None = None
) -> tuple[str, int]:
    skips = scan.skips_sound_parts
    if scan.places is not None and (path := scan.path) in scan.places:
        scan.places[path] = MemberOffsets(start if key_start is None else key_start, start)
        skips = False
    first = scan.text[start : start + 1]
    if first not in _OPENERS:
        if scan.skips_sound_parts and (sound := _SOUND_ALONE.match(scan.text, start)):
            return sound[0], sound.end()
        if first == '"' or STRING_START.match(scan.text, start):
            return read_string(scan, start)
        return _read_scalar(scan, start, shape)
    if len(scan.containers) >= scan.max_depth:
        raise scan.refuse("deep_nesting", start)
    if first not in "{[":
        scan.note("python_literal" if first == "(" else "wide_punctuation", start)
    container = Container(_OPENERS[first], shape)
    scan.containers.append(container)
    value = (_read_object if container.closer == "}" else _read_array)(
        scan, start, container, skips
    )
    scan.containers.pop()
    return value


def _read_object(scan: Scan, start: int, container: Container, skips: bool) -> tuple[str, int]:
    text = scan.text
    offset, closed, doubled = start + 1, False, None
    if text[offset : offset + 1] != '"':
        if doubled := _SECOND_BRACE.match(text, offset):
            scan.note("doubled_braces", start)
        offset, closed = _after_opener(scan, doubled.end() if doubled else offset, container)
    while not closed:
        if skips and (sound := _SOUND_MEMBERS.match(text, offset, offset + _SOUND_WINDOW)):
            container.parts.append(sound[0].rstrip(", \t\r\n"))
            offset = sound.end()
            if text[offset] == "}":
                offset += 1
                break
            if offset - sound.start() > _SOUND_WINDOW // 2:
                continue
        offset, closed = _after_item(scan, _read_member(scan, offset, container), container)
    if doubled:
        offset, _ = _skip_gap(scan, offset)
        if not text.startswith("}", offset):
            raise scan.refuse("broken_outer" if offset < len(text) else "cut_off", offset)
        offset += 1
    container.members.clear()
    return "{" + ", ".join(container.parts) + "}", offset


def _read_member(scan: Scan, start: int, container: Container) -> int:
    text = scan.text
    key, offset = read_key(scan, start)
    container.step = key
    if not text.startswith(":", offset):
        offset, _ = _skip_gap(scan, offset)
        if offset == len(text) or text[offset] not in COLONS + "=":
            container.step = None  # It may be no key at all, but part of a secret.
            raise scan.unexpected("expected_colon", offset)
        if text[offset] != ":":
            scan.note("equals_sign" if text[offset] == "=" else "wide_punctuation", offset)
    if container.parts:
        _note_doubts_about_key(scan, key, start, container)
    offset += 2 if text.startswith(" ", offset + 1) else 1
    if text[offset : offset + 1] not in _STARTS_TOKEN:
        offset, _ = _skip_gap(scan, offset)
    value, offset = scan_value(scan, offset, container.shape.child(key), start)
    if key in container.members:
        if not _same_text(container.members[key], value):
            raise scan.refuse("repeated_key", start)
        scan.note("repeated_key", start)
    else:
        container.members[key] = value
        container.parts.append(f"{_quoted(key)}: {value}")
    return offset


def _note_doubts_about_key(scan: Scan, key: str, start: int, container: Container) -> None:
    """The key may be the inside of a string, or belong to an outer object whose closer was lost."""
    is_declared = key in container.shape.keys
    if not is_declared and not _PLAUSIBLE_KEY.fullmatch(key):
        scan.odd_key = start
    for outer in scan.containers[-2:-1] if is_declared else scan.containers[:-1]:
        if key in outer.shape.keys and key not in outer.members and key != outer.step:
            scan.adoptable_key = start


def _read_array(scan: Scan, start: int, container: Container, skips: bool) -> tuple[str, int]:
    text, items = scan.text, container.parts
    chunks: list[str] = []
    count = 0
    skips = skips and container.closer == "]" and not container.shape.tuple_size
    offset, closed = start + 1, False
    if text[offset : offset + 1] not in _STARTS_TOKEN:
        offset, closed = _after_opener(scan, offset, container)
    while not closed:
        if skips and (sound := _SOUND_ITEMS.match(text, offset, offset + _SOUND_WINDOW)):
            items.append(sound[0].rstrip(", \t\r\n"))
            offset = sound.end()
            if text[offset] == "]":
                offset += 1
                break
            if offset - sound.start() > _SOUND_WINDOW // 2:
                continue
        container.step = count
        item, item_end = scan_value(scan, offset, container.shape.child(count))
        items.append(item)
        if len(items) >= _ITEMS_IN_A_CHUNK:
            chunks.append(", ".join(items))
            items.clear()
        count += 1
        offset, closed = _after_item(scan, item_end, container)
    if container.closer == ")" and count == 1 and "," not in scan.text[item_end:offset]:
        raise scan.refuse("expression", start)  # (5) is five, and (5,) is a tuple.
    return "[" + ", ".join(chunks + items) + "]", offset


def _after_opener(scan: Scan, offset: int, container: Container) -> tuple[int, bool]:
    offset, comment = _skip_gap(scan, offset)
    if not _closes(scan, offset, container):
        return offset, False
    if comment is not None:  # The comment is all that the container holds.
        raise scan.refuse("placeholder", comment)
    return offset + 1, True


def _after_item(scan: Scan, item_end: int, container: Container) -> tuple[int, bool]:
    """The offset of the next item, or that after the container, and whether it was closed."""
    text = scan.text
    following = text[item_end : item_end + 1]
    if following == container.closer:
        return item_end + 1, True
    offset = item_end if following == "," else _skip_gap(scan, item_end)[0]
    if offset < len(text) and text[offset] in COMMAS:
        container.step = None
        return _after_comma(scan, offset, container)
    if _closes(scan, offset, container):
        container.step = None
        return offset + 1, True
    if scan.ends_at(offset) and container.closer != ")":
        if scan.adoptable_key is not None:
            raise scan.refuse("unclear_closer", scan.adoptable_key)
        scan.note("missing_closer", offset)
        return offset, True
    if not _comma_is_missing(text, item_end, offset, container):
        is_expression = _OPERATOR.match(text, offset) and offset + 1 < len(text)
        stands_for_more = text.startswith(("..", "…"), offset)
        rule = "placeholder" if stands_for_more else "expression" if is_expression else None
        raise scan.unexpected(rule or "expected_comma", offset)
    if _COMMA_INSIDE_QUOTE.search(text, max(item_end - 4, 0), item_end):
        raise scan.refuse("unclear_quote", item_end - 1)
    container.step = None
    scan.note("missing_comma", offset)
    return offset, False


def _after_comma(scan: Scan, comma: int, container: Container) -> tuple[int, bool]:
    if scan.text[comma] != ",":
        scan.note("wide_punctuation", comma)
    offset, comment = _skip_gap(scan, comma + 1)
    if scan.text[offset : offset + 1] in _STARTS_TOKEN:
        return offset, False
    # In an array, `[1,,3]` may have lost an item. An object's members stand for themselves.
    if container.closer == "}" and scan.text.startswith(",", offset) and comment is None:
        scan.note("doubled_comma", offset)
        offset, _ = _skip_gap(scan, offset + 1)
    if not _closes(scan, offset, container):
        return offset, False
    if comment is not None and container.closer != "}":  # As in `[1, 2, // and 40 more`.
        raise scan.refuse("unclear_comment", comment)
    if container.closer != ")":
        scan.note("trailing_comma", comma)
    return offset + 1, True


def _closes(scan: Scan, offset: int, container: Container) -> bool:
    found = scan.text[offset : offset + 1]
    if found == container.closer:
        return True
    if found and found in CLOSERS[container.closer]:
        scan.note("wide_punctuation", offset)
        return True
    return False


def _comma_is_missing(text: str, item_end: int, offset: int, container: Container) -> bool:
    """Whether the next token can only be a new item, and not more of the last one."""
    if container.closer == "}":
        return _KEY_AHEAD.match(text, offset) is not None
    following = text[offset : offset + 1]
    if container.closer == ")" or not following:  # Python joins ("a" "b") into one string.
        return False
    if following == "{" or offset == item_end:  # But [1][0] indexes.
        return following == "{"
    if following.isdigit():  # 1 200 is one number in much of the world.
        return "\n" in text[item_end:offset]
    return following in "[\"'“‘" or text.startswith(("true", "false", "null"), offset)


def _same_text(a: str, b: str) -> bool:
    """Whether two JSON texts hold the same value."""
    try:
        return a == b or same(parse_strictly(a.encode()), parse_strictly(b.encode()))
    except ValueError:
        return False


# Numbers, constants, and a bare member of the target's enum

# A number as Python or JavaScript may write it: `+1`, `.5`, `1.`, `1_000`, `1e3`.
_NUMBER = re.compile(r"([-+]?)(?=\.?[0-9])([0-9][0-9_]*+)?(\.(?!\.)[0-9]*+)?([eE][-+]?[0-9]++)?")
# `3_400_000`, and not the date `2024_01_15`.
_GROUPED_IN_THREES = re.compile(r"[0-9]{1,3}(?:_[0-9]{3})++")
# What shows that a number goes on, by the rule that refuses it: `10*5`, `1..9`, `1 500`, `5 kg`.
_AFTER_NUMBER = re.compile(
    r"(?P<expression>\s*+(?:[-+^×÷]|\*|/(?![/*])|%\s*+[\d(]))"
    r"|(?P<placeholder>\.\.|…)"
    r"|(?P<digit_groups>[.']\d|,0\d|[ \xa0\u202f]\d)"
    r"|(?P<number_suffix>[\w%°$€£]|[ ]++(?:%|[^\W\d]\w*+(?!\s*+[:=])))"
)
# The `,500` of `{"n": 1,500}`. In `{1: 2,3: 4}` a key follows.
_COMMA_IN_NUMBER = re.compile(r"[,，]\d++(?!\s*+:)")
_WORD = re.compile(r"[-+]?[^\W\d]\w*+")
# The `light year` of `{"unit": light year }`.
_UP_TO_DELIMITER = re.compile(
    rf"[^,，}}\]\r\n]{{1,200}}?(?=[\s{INVISIBLE}]*+(?:[,，}}\]\r\n]|\\[nrt]|//|/\*|#\s|\Z))"
)
# What stands for a value that was left out: `...`, `?`, `<name>`, `${name}`, `___`.
_PLACEHOLDER = re.compile(r"\.\.|…|\?|<[^\s/|]|\$\{|_{2,}")
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_PYTHON_SPELLINGS = ("True", "False", "None", "TRUE", "FALSE", "NULL", "Null")
_NOT_FINITE = ("nan", "inf", "infinity")


def _read_scalar(scan: Scan, start: int, shape: Shape) -> tuple[str, int]:
    text = scan.text
    word = _WORD.match(text, start)
    if word and (word[0] in ("true", "false", "null") or word[0] in _PYTHON_SPELLINGS):
        if not word[0].islower():
            scan.note("python_literal", start)
        return _CONSTANTS[word[0].lower()], word.end()
    bare = _UP_TO_DELIMITER.match(text, start) if shape.words else None
    if bare and bare[0] in shape.words and not _NUMBER.fullmatch(bare[0]):
        scan.note("bare_enum", start)
        return _quoted(bare[0]), bare.end()
    if number := _NUMBER.match(text, start):
        return _read_number(scan, number), number.end()
    raise scan.unexpected(_why_no_value(scan, start, word), start)


def _why_no_value(scan: Scan, start: int, word: re.Match[str] | None) -> str:
    if _PLACEHOLDER.match(scan.text, start):
        return "placeholder"
    if word is None:
        return "cut_off" if scan.text[start : start + 2] in ("-", "+", ".") else "expected_value"
    if word[0].lstrip("+-").lower() in _NOT_FINITE:
        return "not_finite"
    return "cut_off" if scan.containers and word.end() == len(scan.text) else "bare_word"


def _read_number(scan: Scan, number: re.Match[str]) -> str:
    sign, whole, fraction, exponent = number.groups("")
    start, end = number.span()
    if scan.containers and scan.text[end : end + 3] in ("e", "E", "e-", "E-", "e+", "E+"):
        raise scan.refuse("cut_off", end)
    if (after := _AFTER_NUMBER.match(scan.text, end)) and not scan.ends_at(end):
        raise scan.refuse(str(after.lastgroup), start)
    in_object = bool(scan.containers) and scan.containers[-1].closer == "}"
    if ("_" in whole and not _GROUPED_IN_THREES.fullmatch(whole)) or (
        in_object and _COMMA_IN_NUMBER.match(scan.text, end)
    ):
        raise scan.refuse("digit_groups", start)
    if len(whole) > 1 and whole[0] == "0":
        raise scan.refuse("leading_zero", start)
    whole = whole.replace("_", "") or "0"
    if len(sign + whole) > _MAX_DIGITS:
        raise scan.refuse("long_number", start)
    strict = sign.strip("+") + whole + (".0" if fraction == "." else fraction) + exponent
    if strict != number[0]:
        scan.note("number_format", start)
    return strict


# Gaps between tokens

# White space, and then what else may fill a gap, by the repair that it is.
_GAP = re.compile(
    rf"{_SPACE}(?:(?P<invisible_character>[{INVISIBLE}]++)|(?P<escaped_whitespace>(?:\\[nrt])++)"
    r"|(?P<comment>(?://|#)[^\r\n]*+|/\*))?"
)
# A comment in place of content: `// ...`, `/* rest of the fields */`.
_STANDS_FOR_MORE = re.compile(
    r"[/*#\s]*+(?:\.\.\.|…|etc\b|and (?:so on|\w+ more)|(?:the )?rest of\b|add (?:more|other)"
    r"|(?:more|other|remaining) (?:\w+ )?(?:items|fields|entries|rows|keys|here|omitted)\b)",
    re.I,
)
# `#fff`, which in an array may be an item without its quotes.
_HASHTAG = re.compile(r"#\S")
# A key inside a comment: `// one "title": "a"`, `// one, title: "a"`.
_QUOTED_KEY = re.compile(r"""["'][^"']{1,100}["']\s*+:""")
_BARE_KEY = re.compile(r",\s*+(\w{1,100})\s*+:")
# A quotation in a comment, whose brackets close nothing: `// not "]"`.
_QUOTATION = re.compile(r'"[^"]*+"')
# The `// 3,` of Python's `10 // 3,`.
_FLOOR_DIVISION = re.compile(r"//\s*+\(?\d[\d\s.+*/()-]*+(?:,|$)")


def _skip_gap(scan: Scan, offset: int) -> tuple[int, int | None]:
    """The offset of the next token, and that of the first comment before it."""
    text = scan.text
    gap_start = offset
    first_comment = None
    while gap := _GAP.match(text, offset):
        if (kind := gap.lastgroup) is None:
            return gap.end(), first_comment
        start, offset = gap.span(kind)
        if not (scan.containers and scan.containers[-1].closer == "}") and _HASHTAG.match(
            text, start
        ):
            return start, first_comment
        scan.note(kind, start)
        if kind == "comment":
            first_comment = start if first_comment is None else first_comment
            gap_start = offset = _skip_comment(scan, gap[kind], start, gap_start)
    return offset, first_comment


def _skip_comment(scan: Scan, comment: str, start: int, gap_start: int) -> int:
    text = scan.text
    if _STANDS_FOR_MORE.match(text, start):
        raise scan.refuse("placeholder", start)
    if comment == "/*":
        if (end := text.find("*/", start + 2)) < 0:
            raise scan.refuse("cut_off", len(text))
        return end + 2
    trails_a_token = "\n" not in text[gap_start:start]
    if trails_a_token and text[gap_start - 1].isdigit() and _FLOOR_DIVISION.match(comment):
        raise scan.refuse("expression", start)
    if _swallows_closer(comment) or (trails_a_token and _swallows_key(scan, comment)):
        raise scan.refuse("unclear_comment", start)
    return start + len(comment)


def _swallows_closer(comment: str) -> bool:
    if "}" not in comment and "]" not in comment:
        return False
    bare = _QUOTATION.sub("", comment)
    return bare.count("}") > bare.count("{") or bare.count("]") > bare.count("[")


def _swallows_key(scan: Scan, comment: str) -> bool:
    """On a line of its own the key was commented out; after a value the line break was lost."""
    if ":" not in comment:
        return False
    declared = scan.containers[-1].shape.keys if scan.containers else {}
    return bool(_QUOTED_KEY.search(comment)) or any(
        key in declared for key in _BARE_KEY.findall(comment)
    )
