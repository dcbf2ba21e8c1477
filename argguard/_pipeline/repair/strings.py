"""Strings and keys, in each kind of quotes that models write, and the backslashes in them."""

import re
from typing import NamedTuple

from argguard._pipeline.repair.inner_quotes import find_end
from argguard._pipeline.repair.state import Scan
from argguard._pipeline.strict import latex
from argguard._pipeline.strict.parsing import is_strict_json, parse_strictly
from argguard._pipeline.strict.suspect_escapes import spell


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
# `"C:\Data\",`, whose last backslash seems to escape the closing quote.
_PATH_ENDING_IN_BACKSLASH = re.compile(r"""([A-Za-z]:\\[^"'\n]*+)(?<=[^\\]\\)["'](?=\s*+[,}\]])""")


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
    if path := _path_ending_in_backslash(text, start):
        scan.note("invalid_escape", start + len('"C:'))
        return spell(path[1]), path.end()
    end = find_end(scan, start + 1, until_end)
    return _as_json(scan, start + 1, end, quote), end + 1


def _path_ending_in_backslash(text: str, start: int) -> re.Match[str] | None:
    path = _PATH_ENDING_IN_BACKSLASH.match(text, start + 1)
    if path is None or not path[0].endswith(text[start]):
        return None
    if "\\\\" in path[1] or not _is_unescaped_path(path[1]):
        return None
    return path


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
    key: str = parse_strictly(_as_json(scan, start + 1, written.end() - 1, quote).encode())
    # Models that write much Markdown escape underscores: `max\_chars`.
    without_markdown = key.replace("\\_", "_")
    if "\\_" in written[0] and without_markdown in scan.containers[-1].shape.keys:
        return without_markdown, written.end()
    has_escaped_underscore = "\\_" in written[0].replace("\\\\", "")
    if has_escaped_underscore or "\n" in written[0]:
        raise scan.refuse("expected_key", start)
    return key, written.end()


def _read_bare_key(scan: Scan, start: int) -> tuple[str, int]:
    bare = _BARE_KEY.match(scan.text, start)
    if bare and bare[0] not in _NOT_KEYS:
        scan.note("bare_key", start)
        return bare[0], bare.end()
    if scan.text.startswith(("..", "…"), start):
        raise scan.unexpected("placeholder", start)
    raise scan.unexpected("expected_key", start)


# Backslashes

_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|.)", re.S)
_ONLY_JSON_ESCAPES = re.compile(r'(?:[^\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')
_JSON_ESCAPES = frozenset('"\\/bfnrt') | {"uXXXX"}
_PYTHON_ESCAPES = frozenset({"xXX", "UXXXXXXXX"})
_CONTROL = re.compile(r"[\x00-\x1f]")
_CONTROLS = {code: f"\\u{code:04x}" for code in range(32)} | {9: r"\t", 10: r"\n", 13: r"\r"}
# Half of a pair: `\ud83d`.
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# `C:\Users\Al`: a drive, and nothing that Windows forbids in a name.
_PATH = re.compile(r'[A-Za-z]:\\[^:*?"<>|\x00-\x1f]*+')
# `out\new.txt`, which is valid JSON too.
_RELATIVE_PATH = re.compile(r"[\w.-]*+(?:\\[nrt][\w-]*+)++\.\w{1,5}")
# In a path, what could as well be a line break, a tab or a character: `C:\Users\nDone`.
_ESCAPE_IN_PATH = re.compile(r"\\(?:[nrt](?![a-z0-9_.-])|u[0-9a-fA-F]{4}|['/])")
# `\n`, `\r` or `\t` with the letters after it.
_SPACE_ESCAPE = re.compile(r"\\([nrt][A-Za-z]*+)")
# A string literal on one line of code: `'a'`, `f\"b\"`. The quote of `it's` opens none.
_QUOTATION = re.compile(
    r"""(?<![\w'"`])[bfru]{0,2}+(?:'[^'\n]{1,300}+'|\\?"[^"\n]{1,300}+"|`[^`\n]{1,300}+`)"""
)
# Escapes that Python decodes and JSON lacks: `\033`, `\a`, `\N{DASH}`.
_PYTHON_ONLY = re.compile(r"\\(?:[0-7\r\n]|[av](?![a-z])|N\{)")
# `[\x00-\x1f]`, which is a regular expression.
_CLASS_WITH_HEX = re.compile(r"\[[^\[\]]{0,100}\\x")
# `bin\x64`, which Python would read as `bind`.
_ARCHITECTURE_FOLDER = re.compile(r"(?<=[\w.])\\x(?:64|86)\b")
# The first quote of `x = 'it\'s'`.
_OPENING_APOSTROPHE = re.compile(r"(?<![\w\\])'")


def _as_json(scan: Scan, start: int, end: int, quote: str) -> str:
    """The JSON string for the text between two quotes."""
    body = scan.text[start:end]
    if control := _CONTROL.search(body):
        scan.note("control_character", start + control.start())
    if "\\" in body:
        if "\n" in body and (own := _escape_of_pasted_code(body)) is not None:
            raise scan.refuse("unclear_backslash", start + own)
        if quote == "'" or not _ONLY_JSON_ESCAPES.fullmatch(body):
            body = _repair_escapes(scan, body, start, quote)
        if _RELATIVE_PATH.fullmatch(body):
            scan.doubtful_path = start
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


def _escape_of_pasted_code(body: str) -> int | None:
    r"""Where line breaks are raw, the `\n` of `write('a\n')` may be the code's own."""
    for quotation in _QUOTATION.finditer(body):
        if _SPACE_ESCAPE.search(quotation[0].replace("\\\\", "")):
            return quotation.start()
    return None


def _is_unescaped_path(body: str) -> bool:
    return _PATH.fullmatch(body) is not None and not _ONLY_JSON_ESCAPES.fullmatch(body[:-1])


def _kind(escape: str) -> str:
    """An escape without its digits: `x41` and `x42` are both `xXX`."""
    return escape[0] + "X" * (len(escape) - 1)


def _repair_escapes(scan: Scan, body: str, start: int, quote: str) -> str:
    """A string gets one reading of all its backslashes, unless it is LaTeX."""
    kinds = {_kind(escape[1]) for escape in _ESCAPE.finditer(body)}
    python = quote == "'" or scan.is_python
    unknown = kinds - _JSON_ESCAPES - {"'"} - (_PYTHON_ESCAPES if python else set())
    if kinds - _JSON_ESCAPES - {quote}:
        odd = (m for m in _ESCAPE.finditer(body) if _kind(m[1]) not in _JSON_ESCAPES | {quote})
        first = start + next(odd).start()
        scan.note("invalid_escape", first)
        if _PATH.fullmatch(body) and (unknown or "\\" not in kinds):
            is_mixed = "\\" in kinds and not kinds.isdisjoint("nrt")
            if is_mixed or _ESCAPE_IN_PATH.search(body.replace("\\\\", "//")):
                raise scan.refuse("unclear_backslash", first)
            scan.has_unescaped_path = True
            return body.replace("\\\\", "\\").replace("\\", "\\\\")
        if unknown and latex.is_latex(body):
            if (escaped := latex.escaped(body)) is None:
                raise scan.refuse("unclear_backslash", first)
            return escaped
        if "u" in kinds:
            raise scan.refuse("bad_escape", start + body.index("\\u"))
        if unknown and not _backslashes_are_literal(body, kinds, python):
            raise scan.refuse("unclear_backslash", first)
    in_shell = quote != "'" and "'\\''" in body
    if (
        (quote == "'" and "/" in kinds)  # A slash in JSON, two characters in Python.
        or (python and "xXX" in kinds and _ARCHITECTURE_FOLDER.search(body))
        # In `x = 'it\'s'` the backslash belongs to the code that is quoted.
        or ("'" in kinds and not in_shell and _OPENING_APOSTROPHE.search(body))
    ):
        raise scan.refuse("unclear_backslash", start)
    return _ESCAPE.sub(lambda escape: _respell(escape, bool(unknown), in_shell), body)


def _backslashes_are_literal(body: str, kinds: set[str], python: bool) -> bool:
    """Whether a string with an invalid escape has no other that could be meant as one."""
    if kinds & {"\\", "/", "'"} or kinds >= {"xXX", "uXXXX"}:
        return False
    if not all(len(word) > 2 and word in latex.COMMANDS for word in _SPACE_ESCAPE.findall(body)):
        return False
    if python:
        return not kinds & _PYTHON_ESCAPES and not _PYTHON_ONLY.search(body)
    # A lone \xe9 is as likely a character as a regular expression.
    return bool(kinds - _JSON_ESCAPES - _PYTHON_ESCAPES) or bool(_CLASS_WITH_HEX.search(body))


def _respell(escape: re.Match[str], literal: bool, in_shell: bool) -> str:
    kind = _kind(escape[1])
    if kind == "'":
        around = escape.string[max(escape.start() - 1, 0) : escape.end() + 1]
        return "\\\\'" if in_shell and around == "'\\''" else "'"
    if kind in ('"', "uXXXX"):
        return escape[0]
    if literal:
        return "\\" + escape[0]
    if kind in _PYTHON_ESCAPES:
        code = int(escape[1][1:], 16)
        return f"\\u{code:04x}" if code < 0x10000 else chr(code)
    return escape[0]
