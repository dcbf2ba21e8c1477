"""The fast path: a value whose end is known is read in compiled code, without the scanner.

Strict JSON goes to the parser as it is. A value that is spelled throughout as Python or JavaScript
is first split into its strings and the skeleton around them, and only the skeleton is edited. The
fast path answers only where the result is strict JSON, and then as the scanner would.
"""

import re
from typing import Any

from argguard._pipeline.strict.parsing import parse_strictly

# Stand-ins, as long as what they replace so that offsets hold. Text that has one is declined.
_BACKSLASH, _APOSTROPHE, _QUOTE, _STRING, _KEY_QUOTE = "\0\0", "\1\1", "\2\2", "\3", "\4"
_CONSTANTS = (("True", "true"), ("False", "false"), ("None", "null"))
# The first sign of another spelling, if it comes early: `{'`, `{key:`, `True`, `,]`.
_OTHER_SPELLING = re.compile(
    r"""(?:[^"'A-Za-z_,/#]*+(?:"[^"]*+"|,(?!\s*+[\]}])|true|false|null))*+[^"'A-Za-z_,/#]*+"""
    r"(?:[',]|True|False|None|\w++:)"
)
_EARLY = 250
# In the skeleton: the comma of `[1,]` but not of `[,]`, and the `key` of `{key: 1}`.
_TRAILING_COMMA = re.compile(r",(?<=[\3\d\]}el],)(?=[ \t\r\n]*+[\]}])")
_BARE_KEY = re.compile(r"(?<=[{,\s])([A-Za-z_]\w*+)(?=:)")
_ANY_STRING = re.compile(r"""('[^']*+'|"[^"]*+")""")
_WINDOW = 1 << 15  # Splitting makes many small strings, so a long text is taken in parts.


def read(text: str, start: int, limit: int) -> tuple[bytes, Any, dict[str, int], int, int] | None:
    """The value from `start` to the last closer before `limit`; None if it needs the scanner."""
    end = text.rfind("}" if text[start] == "{" else "]", start, limit) + 1
    # The parser has refused the whole text already, and takes long to fail on `{'`.
    if (start or end < len(text)) and text[start + 1 : start + 2] != "'":
        try:
            encoded = text[start:end].encode()
            return encoded, parse_strictly(encoded), {}, start, end
        except ValueError:
            encoded = b""
    if not _OTHER_SPELLING.match(text, start, start + _EARLY):
        return None
    repairs: dict[str, int] = {}
    try:
        encoded = _rewrite(text, start, end, repairs) or b""
        return encoded, parse_strictly(encoded), repairs, start, end
    except ValueError:
        return None


def _rewrite(text: str, start: int, end: int, repairs: dict[str, int]) -> bytes | None:
    parts = []
    size = _WINDOW
    while start < end:
        stop = _cut(text, start + size, end)
        part = _rewrite_part(text[start:stop], start, repairs)
        if part is not None:
            parts.append(part)
            start, size = stop, _WINDOW
        elif stop == end:
            return None
        else:
            size *= 4  # The cut fell inside a string.
    return b"".join(parts)


def _cut(text: str, earliest: int, end: int) -> int:
    """Just after an opening square bracket or a colon, where no edit spans the cut."""
    if earliest >= end:
        return end
    cuts = [text.find(mark, earliest, min(earliest + _WINDOW, end)) for mark in "[:"]
    return min((cut + 1 for cut in cuts if cut >= 0), default=end)


def _rewrite_part(body: str, base: int, repairs: dict[str, int]) -> bytes | None:
    if "\0" in body or "\1" in body or "\2" in body or _STRING in body or _KEY_QUOTE in body:
        return None
    escaped = "\\" in body
    if escaped:
        body = body.replace("\\\\", _BACKSLASH).replace("\\'", _APOSTROPHE).replace('\\"', _QUOTE)
    split = _split(body, escaped)
    if split is None:
        return None
    pieces, skeleton, single_quote = split
    del body, split
    if single_quote >= 0:
        repairs.setdefault("single_quotes", base + single_quote)
    edited = _edit(skeleton, pieces, base, repairs)
    if edited is not skeleton:
        pieces[::2] = edited.split(_STRING)
    body = _STRING.join(pieces)
    del pieces
    body = body.replace('"', '\\"').replace(_STRING, '"').replace(_KEY_QUOTE, '"')
    if escaped:
        body = body.replace(_APOSTROPHE, "'").replace(_QUOTE, '\\"').replace(_BACKSLASH, "\\\\")
    return body.encode()


def _split(body: str, escaped: bool) -> tuple[list[str], str, int] | None:
    """Skeleton and strings by turns, the skeleton alone, and the first single-quoted string."""
    single, double = body.find("'"), body.find('"')
    quote, other = ("'", '"') if double < 0 or 0 <= single < double else ('"', "'")
    pieces = body.split(quote)
    skeleton = _STRING.join(pieces[::2])
    if other in skeleton:
        pieces = _ANY_STRING.split(body)
        skeleton = _STRING.join(pieces[::2])
        strings = pieces[1::2]
        if "'" in skeleton or '"' in skeleton:
            return None
        if escaped and any(string[0] == '"' and _APOSTROPHE in string for string in strings):
            return None
        first = next(i for i, string in enumerate(strings) if string[0] == "'")
        single = sum(map(len, pieces[: 2 * first + 1]))
        pieces[1::2] = [string[1:-1] for string in strings]
    elif not len(pieces) % 2 or (quote == '"' and escaped and _APOSTROPHE in body):
        return None
    elif quote == '"':
        single = -1
    if escaped and (
        _APOSTROPHE in skeleton or _QUOTE in skeleton or (single >= 0 and "\\/" in body)
    ):
        return None
    return pieces, skeleton, single


def _edit(skeleton: str, pieces: list[str], base: int, repairs: dict[str, int]) -> str:
    """The skeleton as JSON would have it; the very same string if it needs no edit."""
    edited = skeleton
    first = len(skeleton)
    for python, constant in _CONSTANTS:
        if (index := skeleton.find(python)) >= 0:
            first = min(first, index)
            edited = edited.replace(python, constant)
    if edited is not skeleton and "python_literal" not in repairs:
        repairs["python_literal"] = base + _offset(skeleton, pieces, first)
    if comma := _TRAILING_COMMA.search(edited):
        index = comma.start()
        if "trailing_comma" not in repairs:
            repairs["trailing_comma"] = base + _offset(skeleton, pieces, index)
        edited = edited[:index] + _TRAILING_COMMA.sub("", edited[index + 1 :])
    # A key such as `isNone` has just been changed, so constants and bare keys do not mix.
    if first == len(skeleton) and (key := _BARE_KEY.search(skeleton)):
        if "bare_key" not in repairs:
            repairs["bare_key"] = base + _offset(skeleton, pieces, key.start(1))
        edited = _KEY_QUOTE.join(_BARE_KEY.split(edited))
    return edited


def _offset(skeleton: str, pieces: list[str], index: int) -> int:
    """Where the skeleton's character `index` is in the text."""
    strings_before = skeleton.count(_STRING, 0, index)
    return index + strings_before + sum(map(len, pieces[1 : 2 * strings_before : 2]))
