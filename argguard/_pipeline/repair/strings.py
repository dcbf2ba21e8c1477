"""Strings and keys, in each kind of quotes that models write."""

import re
from typing import NamedTuple

from argguard._pipeline.repair import backslashes
from argguard._pipeline.repair.backslashes import spell
from argguard._pipeline.repair.inner_quotes import find_end
from argguard._pipeline.repair.state import Scan
from argguard._pipeline.strict.parsing import is_strict_json, parse_strictly


class _Quote(NamedTuple):
    repair: str | None  # The repair that a string in these quotes is.
    until_end: re.Pattern[str]  # It matches up to the next unescaped quote that could close it.


def _until(closers: str) -> re.Pattern[str]:
    return re.compile(rf"(?:[^{closers}\\]++|\\.)*+[{closers}]", re.S)


# Each quote that can open a string.
_QUOTES = {
    '"': _Quote(None, _until('"')),
    "'": _Quote("single_quotes", _until("'")),
    **dict.fromkeys("“”„＂", _Quote("curly_quotes", _until('"“”＂'))),
    **dict.fromkeys("‘’", _Quote("curly_quotes", _until("'‘’"))),
}
# Gemma's delimiters, between which nothing is escaped: `<|"|>text<|"|>`.
_TOKEN_QUOTES = ('<|"|>', "<escape>")
# A quote, Python's `r"` or `u"`, or one of those delimiters.
STRING_START = re.compile(rf"""[{"".join(_QUOTES)}]|[ru]["']|<\|"\|>|<escape>""")
# A key that needs no decoding, as most keys do not: `"city"`.
_PLAIN_KEY = re.compile(r'"([^"\\\x00-\x1f]*+)"')
# A key as JavaScript or a Python dict of numbers writes it: `name`, `$ref`, `-1`.
_BARE_KEY = re.compile(r"(?:[^\W\d]|\$)[\w$.-]*+|0|-?[1-9][0-9]*+")
_NOT_KEYS = ("True", "False", "None")
# Python's string in three quotes: `"""a "b" c"""`.
_TRIPLE = {
    quote: re.compile(
        rf"{quote * 3}((?:[^{quote}\\]++|\\.|{quote}(?!{quote * 2}))*+){quote * 3}", re.S
    )
    for quote in "\"'"
}
_CONTROL = re.compile(r"[\x00-\x1f]")
_CONTROLS = {code: f"\\u{code:04x}" for code in range(32)} | {9: r"\t", 10: r"\n", 13: r"\r"}
# Half of a pair: `\ud83d`.
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_string(scan: Scan, start: int) -> tuple[str, int]:
    """The string at `start` as JSON text, and the offset after it."""
    text = scan.text
    quote = text[start]
    if text.startswith(_TOKEN_QUOTES, start):
        body, end = _between_tokens(scan, start)
        return spell(body), end
    if quote not in _QUOTES:
        return _read_prefixed(scan, start)
    opens_with_three = text.startswith(quote * 3, start) and not text.startswith(quote, start + 3)
    if quote in _TRIPLE and opens_with_three:
        return _read_triple(scan, start)
    repair, until_end = _QUOTES[quote]
    if repair:
        scan.note(repair, start)
    if path := backslashes.path_before_quote(text, start):
        scan.note("invalid_escape", start + len('"C:'))
        return spell(path[1]), path.end()
    end, has_raw_quotes = find_end(scan, start + 1, until_end)
    return _as_json(scan, start + 1, end, quote, has_raw_quotes), end + 1


def _read_triple(scan: Scan, start: int) -> tuple[str, int]:
    quote = scan.text[start]
    triple = _TRIPLE[quote].match(scan.text, start)
    if triple is None:
        raise scan.refuse("open_string", start)
    body = triple[1]
    if not body[:1].isalnum() and "\n" not in body:
        # It may as well be an ordinary string that starts with an empty pair of quotes.
        raise scan.refuse("unclear_quote", start)
    scan.note("python_literal", start)
    return _as_json(scan, triple.start(1), triple.end(1), quote), triple.end()


def _read_prefixed(scan: Scan, start: int) -> tuple[str, int]:
    """Python's `u"…"`, which is an ordinary string, or its `r"…"`, in which nothing is escaped."""
    text = scan.text
    scan.note("python_literal", start)
    if text[start] == "u":
        return read_string(scan, start + 1)
    raw = _QUOTES[text[start + 1]].until_end.match(text, start + 2)
    if raw is None:
        raise scan.refuse("open_string", start)
    return spell(raw[0][:-1]), raw.end()


def _between_tokens(scan: Scan, start: int) -> tuple[str, int]:
    """The text between two of Gemma's delimiters, and the offset after the second."""
    body = scan.text.index(">", start) + 1
    token = scan.text[start:body]
    end = scan.text.find(token, body)
    if end < 0:
        raise scan.refuse("open_string", start)
    scan.note("special_token", start)
    return scan.text[body:end], end + len(token)


def read_key(scan: Scan, start: int) -> tuple[str, int]:
    """The key itself, not its JSON text, and the offset after it. It has no inner quotes."""
    text = scan.text
    if plain := _PLAIN_KEY.match(text, start):
        return plain[1], plain.end()
    if text.startswith(_TOKEN_QUOTES, start):
        return _between_tokens(scan, start)
    if text.startswith(("u'", 'u"'), start):
        scan.note("python_literal", start)
        start += 1
    if text[start : start + 1] in _QUOTES:
        return _read_quoted_key(scan, start)
    return _read_bare_key(scan, start)


def _read_quoted_key(scan: Scan, start: int) -> tuple[str, int]:
    quote = scan.text[start]
    repair, until_end = _QUOTES[quote]
    written = until_end.match(scan.text, start + 1)
    if written is None:
        raise scan.refuse("open_string", start)
    if repair:
        scan.note(repair, start)
    body = written[0][:-1]
    if "\\_" in body.replace("\\\\", ""):
        key = backslashes.without_markdown(body)
        if key not in scan.containers[-1].shape.keys:
            raise scan.refuse("expected_key", start)
        scan.note("invalid_escape", start + 1 + body.index("\\"))
        scan.is_markdown = True
        return key, written.end()
    if "\n" in body:
        raise scan.refuse("expected_key", start)
    key = parse_strictly(_as_json(scan, start + 1, written.end() - 1, quote).encode())
    return key, written.end()


def _read_bare_key(scan: Scan, start: int) -> tuple[str, int]:
    bare = _BARE_KEY.match(scan.text, start)
    if bare and bare[0] not in _NOT_KEYS:
        scan.note("bare_key", start)
        return bare[0], bare.end()
    if scan.text.startswith(("..", "…"), start):
        raise scan.unexpected("placeholder", start)
    raise scan.unexpected("expected_key", start)


def _as_json(scan: Scan, start: int, end: int, quote: str, has_raw_quotes: bool = False) -> str:
    """The JSON string for the text between two quotes."""
    body = scan.text[start:end]
    if control := _CONTROL.search(body):
        scan.note("control_character", start + control.start())
    if "\\" in body:
        body = backslashes.with_json_escapes(scan, body, start, quote, has_raw_quotes)
        # NUL is spelled out first, so that it is free to stand in for an escaped backslash.
        body = body.replace("\0", r"\u0000").replace("\\\\", "\0").replace('\\"', '"')
        body = body.replace('"', '\\"').replace("\0", "\\\\")
    else:
        body = body.replace('"', '\\"')
    if control:
        body = body.replace("\n", r"\n").replace("\t", r"\t").replace("\r", r"\r")
        body = body.translate(_CONTROLS) if _CONTROL.search(body) else body
    if _SURROGATE.search(body) and not is_strict_json(f'"{body}"'):
        raise scan.refuse("lone_surrogate", start)
    return f'"{body}"'
