"""The fast path: a value whose end is known is read in compiled code, without the scanner.

Strict JSON goes to the parser as it is. A value that is spelled throughout as Python or JavaScript
is first split into its strings and the skeleton around them, and only the skeleton is edited. The
fast path answers only where the result is strict JSON, and then as the scanner would.
"""

import re
from typing import NamedTuple

from argguard._pipeline.repair.state import ScannedValue
from argguard._pipeline.strict.parsing import parse_strictly

# Control characters stand in for what must not be split or edited. Each stand-in for an escape is
# as long as the escape, so that offsets hold. Text that has one of them is left to the scanner.
_ESCAPED_BACKSLASH = "\0\0"
_ESCAPED_APOSTROPHE = "\1\1"
_ESCAPED_QUOTE = "\2\2"
_STRING = "\3"  # In the skeleton it stands for a whole string, and later for one of its quotes.
_KEY_QUOTE = "\4"
_STAND_INS = "\0\1\2\3\4"

_CONSTANTS = (("True", "true"), ("False", "false"), ("None", "null"))
# Strict JSON up to the first sign of another spelling: `{'`, `{key:`, `[True`, `[1,]`.
_OTHER_SPELLING = re.compile(
    r"""(?:[^"'A-Za-z_,/#]*+(?:"[^"]*+"|,(?!\s*+[\]}])|true|false|null))*+[^"'A-Za-z_,/#]*+"""
    r"(?:[',]|True|False|None|\w++:)"
)
_SPELLING_SHOWS_WITHIN = 250  # Characters. A later sign is a single slip, which the scanner mends.
# In the skeleton, the comma of `[1,]` but not that of `[,]`.
_TRAILING_COMMA = re.compile(r",(?<=[\3\d\]}el],)(?=[ \t\r\n]*+[\]}])")
# In the skeleton, the `key` of `{key: 1}`.
_BARE_KEY = re.compile(r"(?<=[{,\s])([A-Za-z_]\w*+)(?=:)")
# `'a'` or `"a"`
_ANY_STRING = re.compile(r"""('[^']*+'|"[^"]*+")""")
_PART_SIZE = 1 << 15  # Splitting makes many small strings, so a long text is taken in parts.


class _Split(NamedTuple):
    """`{'a': 1}` has the pieces `{`, `a` and `: 1}`."""

    pieces: list[str]  # The odd ones are the bodies of strings, and the even ones are the rest.
    skeleton: str  # The even pieces, with a stand-in where each string was.
    first_single_quote: int | None  # The offset of the first string in single quotes.

    def offset_of(self, index: int) -> int:
        """Where the skeleton's character `index` is in the text that was split."""
        strings_before = self.skeleton.count(_STRING, 0, index)
        bodies = self.pieces[1 : 2 * strings_before : 2]
        # The skeleton has one character for each string, and the text has its body and two quotes.
        return index + strings_before + sum(map(len, bodies))


def read(text: str, start: int, limit: int) -> ScannedValue | None:
    """The value from `start` to the last closer before `limit`; None if it needs the scanner."""
    closer = "}" if text[start] == "{" else "]"
    end = text.rfind(closer, start, limit) + 1
    # The parser has refused the whole text already, and it takes long to fail on `{'`.
    is_whole_text = start == 0 and end == len(text)
    if not is_whole_text and not text.startswith("'", start + 1):
        try:
            encoded = text[start:end].encode()
            return ScannedValue(encoded, parse_strictly(encoded), {}, start, end)
        except ValueError:
            pass
    if not _OTHER_SPELLING.match(text, start, start + _SPELLING_SHOWS_WITHIN):
        return None
    repairs: dict[str, int] = {}
    try:
        rewritten = _rewrite(text, start, end, repairs)
        if rewritten is None:
            return None
        return ScannedValue(rewritten, parse_strictly(rewritten), repairs, start, end)
    except ValueError:
        return None


def _rewrite(text: str, start: int, end: int, repairs: dict[str, int]) -> bytes | None:
    """The text between these offsets in JSON's spelling; None if that is not plain to see."""
    parts = []
    size = _PART_SIZE
    while start < end:
        stop = _end_of_part(text, start + size, end)
        part = _rewrite_part(text[start:stop], start, repairs)
        if part is not None:
            parts.append(part)
            start, size = stop, _PART_SIZE
        elif stop == end:
            return None
        else:
            size *= 4  # The part may have ended inside a string, so try a longer one.
    return b"".join(parts)


def _end_of_part(text: str, earliest: int, end: int) -> int:
    """The offset after the next `[` or `:`, since no edit reaches across one of those."""
    if earliest >= end:
        return end
    found = [text.find(mark, earliest, min(earliest + _PART_SIZE, end)) for mark in "[:"]
    return min((offset + 1 for offset in found if offset >= 0), default=end)


def _rewrite_part(part: str, base: int, repairs: dict[str, int]) -> bytes | None:
    """`base` is the offset of `part` in the text."""
    for stand_in in _STAND_INS:
        if stand_in in part:
            return None
    has_escapes = "\\" in part
    if has_escapes:
        part = part.replace("\\\\", _ESCAPED_BACKSLASH)
        part = part.replace("\\'", _ESCAPED_APOSTROPHE).replace('\\"', _ESCAPED_QUOTE)
    split = _split(part)
    if split is None or (has_escapes and _has_doubtful_escape(part, split)):
        return None
    if split.first_single_quote is not None:
        repairs.setdefault("single_quotes", base + split.first_single_quote)
    edited = _edit(split, base, repairs)
    if edited != split.skeleton:
        split.pieces[::2] = edited.split(_STRING)
    part = _STRING.join(split.pieces)
    del split  # Its many small strings are freed before the part is copied again.
    part = part.replace('"', '\\"').replace(_STRING, '"').replace(_KEY_QUOTE, '"')
    if has_escapes:
        part = part.replace(_ESCAPED_APOSTROPHE, "'").replace(_ESCAPED_QUOTE, '\\"')
        part = part.replace(_ESCAPED_BACKSLASH, "\\\\")
    return part.encode()


def _split(part: str) -> _Split | None:
    """Split a text into its strings and the rest. None if only the scanner can read it.

    Most values use one kind of quote throughout, so the text is split at the kind that comes first.
    """
    first_single, first_double = part.find("'"), part.find('"')
    starts_with_single = first_double < 0 or 0 <= first_single < first_double
    quote, other_quote = ("'", '"') if starts_with_single else ('"', "'")
    pieces = part.split(quote)
    skeleton = _STRING.join(pieces[::2])
    if other_quote in skeleton:
        return _split_at_both_quotes(part)
    is_string_left_open = len(pieces) % 2 == 0
    # Between double quotes, `\'` is no escape of JSON's, and takes a repair of its own.
    has_invalid_escape = quote == '"' and _ESCAPED_APOSTROPHE in part
    if is_string_left_open or has_invalid_escape:
        return None
    has_single_quotes = quote == "'" and first_single >= 0
    return _Split(pieces, skeleton, first_single if has_single_quotes else None)


def _split_at_both_quotes(part: str) -> _Split | None:
    """The slower way, for a value such as `["it's", 'a']`."""
    pieces = _ANY_STRING.split(part)
    skeleton = _STRING.join(pieces[::2])
    strings = pieces[1::2]
    if "'" in skeleton or '"' in skeleton:
        return None
    if _ESCAPED_APOSTROPHE in part:
        double_quoted = (string for string in strings if string[0] == '"')
        if any(_ESCAPED_APOSTROPHE in string for string in double_quoted):
            return None
    first_single = next(index for index, string in enumerate(strings) if string[0] == "'")
    offset = sum(map(len, pieces[: 2 * first_single + 1]))
    pieces[1::2] = [string[1:-1] for string in strings]
    return _Split(pieces, skeleton, offset)


def _has_doubtful_escape(part: str, split: _Split) -> bool:
    r"""An escaped quote outside any string, or a `\/`, which Python reads as two characters."""
    if _ESCAPED_APOSTROPHE in split.skeleton or _ESCAPED_QUOTE in split.skeleton:
        return True
    return split.first_single_quote is not None and "\\/" in part


def _edit(split: _Split, base: int, repairs: dict[str, int]) -> str:
    """The skeleton with JSON's constants, without trailing commas, and with its keys quoted."""
    skeleton = edited = split.skeleton
    constants = []
    for python, constant in _CONSTANTS:
        if (index := skeleton.find(python)) >= 0:
            constants.append(index)
            edited = edited.replace(python, constant)
    if constants and "python_literal" not in repairs:
        repairs["python_literal"] = base + split.offset_of(min(constants))
    if comma := _TRAILING_COMMA.search(edited):
        index = comma.start()
        if "trailing_comma" not in repairs:
            repairs["trailing_comma"] = base + split.offset_of(index)
        edited = edited[:index] + _TRAILING_COMMA.sub("", edited[index + 1 :])
    # Replacing constants would have changed a key such as `isNone`, so then keys stay bare, and
    # the parser refuses the result.
    if not constants and (key := _BARE_KEY.search(skeleton)):
        if "bare_key" not in repairs:
            repairs["bare_key"] = base + split.offset_of(key.start(1))
        edited = _KEY_QUOTE.join(_BARE_KEY.split(edited))
    return edited
