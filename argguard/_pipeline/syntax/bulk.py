"""A shortcut for the commonest damage: single quotes, Python's constants and trailing commas.

It splits the text into strings and the skeleton around them, and edits only the skeleton, so the
work is done in C. It answers only where the result is strict JSON; the scanner, which would read
such text the same way, gets everything else.
"""

import re
from typing import Any

from argguard._pipeline.strict import parse_strictly

# Stand-ins, as long as what they replace so that offsets hold. Text that has one is declined.
_BACKSLASH, _APOSTROPHE, _QUOTE, _STRING = "\0\0", "\1\1", "\2\2", "\3"
_CONSTANTS = (("True", "true"), ("False", "false"), ("None", "null"))
_TRAILING_COMMA = re.compile(r",(?<=[\3\d\]}el],)(?=[ \t\r\n]*+[\]}])")
_ANY_STRING = re.compile(r"""('[^']*+'|"[^"]*+")""")
_WINDOW = 1 << 15  # Splitting makes many small strings, so a long text is taken in parts.

Rewritten = tuple[bytes, Any, dict[str, int]]


def rewrite(text: str, start: int, end: int) -> Rewritten | None:
    """`text[start:end]` as JSON, its data, and its repairs; None if it needs the scanner."""
    repairs: dict[str, int] = {}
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
    encoded = b"".join(parts)
    del parts, part
    try:
        return encoded, parse_strictly(encoded), repairs
    except ValueError:
        return None


def _cut(text: str, earliest: int, end: int) -> int:
    """Just after an opening bracket or a colon, where no edit spans the cut."""
    if earliest >= end:
        return end
    cuts = [text.find(mark, earliest, min(earliest + _WINDOW, end)) for mark in "{[:"]
    return min((cut + 1 for cut in cuts if cut >= 0), default=end)


def _rewrite_part(body: str, base: int, repairs: dict[str, int]) -> bytes | None:
    if "\0" in body or "\1" in body or "\2" in body or _STRING in body:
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
    body = body.replace('"', '\\"').replace(_STRING, '"')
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
    return edited


def _offset(skeleton: str, pieces: list[str], index: int) -> int:
    """Where the skeleton's character `index` is in the text."""
    strings_before = skeleton.count(_STRING, 0, index)
    return index + strings_before + sum(map(len, pieces[1 : 2 * strings_before : 2]))
