"""Strings and keys, in each kind of quotes that models write."""

import re

from argguard._pipeline.strict import parse_strictly
from argguard._pipeline.syntax.escapes import as_json, is_unescaped_path, literally
from argguard._pipeline.syntax.quotes import find_end
from argguard._pipeline.syntax.scan import Scan


def _until(closers: str) -> re.Pattern[str]:
    return re.compile(rf"(?:[^{closers}\\]++|\\.)*+[{closers}]", re.S)


# By opening quote: the repair that it is, and a pattern that runs to the next possible end.
_QUOTES = {
    '"': (None, _until('"')),
    "'": ("single_quotes", _until("'")),
    **dict.fromkeys("“”„＂", ("curly_quotes", _until('"“”＂'))),
    **dict.fromkeys("‘’", ("curly_quotes", _until("'‘’"))),
}
_TOKEN_QUOTE = '<|"|>'  # Gemma's string delimiter.
STRING_START = re.compile(rf"""[{"".join(_QUOTES)}]|[ru]["']|<\|"\|>""")
_PLAIN = re.compile(r'"[^"\\\x00-\x1f]*+"(?=[}\]]|,\s*+["{\[])')
_PLAIN_KEY = re.compile(r'"([^"\\\x00-\x1f]*+)"')
_BARE_KEY = re.compile(r"(?:[^\W\d]|\$)[\w$.-]*+|0|-?[1-9][0-9]*+")
_NOT_KEYS = ("True", "False", "None")
_TRIPLE = {
    quote: re.compile(
        rf"{quote * 3}((?:[^{quote}\\]++|\\.|{quote}(?!{quote * 2}))*+){quote * 3}", re.S
    )
    for quote in "\"'"
}
_PATH_ENDING_IN_BACKSLASH = re.compile(r"""([A-Za-z]:\\[^"'\n]*+)(?<=[^\\]\\)["'](?=\s*+[,}\]])""")


def read_string(scan: Scan, start: int) -> tuple[str, int]:
    text = scan.text
    if plain := _PLAIN.match(text, start):
        return plain[0], plain.end()
    quote = text[start]
    if quote not in _QUOTES:
        return _read_prefixed(scan, start)
    if (
        quote in _TRIPLE
        and text.startswith(quote * 3, start)
        and text[start + 3 : start + 4] != quote
    ):
        return _read_triple(scan, start)
    repair, until_quote = _QUOTES[quote]
    if repair:
        scan.note(repair, start)
    path = _PATH_ENDING_IN_BACKSLASH.match(text, start + 1)
    if path and path[0][-1] == quote and is_unescaped_path(path[1]) and "\\\\" not in path[1]:
        scan.note("invalid_escape", start + 3)
        return literally(path[1]), path.end()
    end = find_end(scan, start + 1, until_quote)
    return as_json(scan, start + 1, end, quote), end + 1


def _read_triple(scan: Scan, start: int) -> tuple[str, int]:
    triple = _TRIPLE[scan.text[start]].match(scan.text, start)
    if triple is None:
        raise scan.refuse("open_string", start)
    if not triple[1][:1].isalnum() and "\n" not in triple[1]:  # Or it starts with an empty pair.
        raise scan.refuse("unclear_quote", start)
    scan.note("python_literal", start)
    return as_json(scan, *triple.span(1), scan.text[start]), triple.end()


def _read_prefixed(scan: Scan, start: int) -> tuple[str, int]:
    text = scan.text
    if text.startswith(_TOKEN_QUOTE, start):
        body = start + len(_TOKEN_QUOTE)
        if (end := text.find(_TOKEN_QUOTE, body)) < 0:
            raise scan.refuse("open_string", start)
        scan.note("special_token", start)
        return literally(text[body:end]), end + len(_TOKEN_QUOTE)
    scan.note("python_literal", start)
    if text[start] == "u":
        return read_string(scan, start + 1)
    raw = _QUOTES[text[start + 1]][1].match(text, start + 2)
    if raw is None:
        raise scan.refuse("open_string", start)
    return literally(raw[0][:-1]), raw.end()


def read_key(scan: Scan, start: int) -> tuple[str, int]:
    """The key itself, not its JSON text. No key holds an unescaped quote."""
    text = scan.text
    if plain := _PLAIN_KEY.match(text, start):
        return plain[1], plain.end()
    if text.startswith(("u'", 'u"'), start):
        scan.note("python_literal", start)
        start += 1
    quote = text[start : start + 1]
    if quote not in _QUOTES:
        return _read_bare_key(scan, start)
    repair, until_quote = _QUOTES[quote]
    if (found := until_quote.match(text, start + 1)) is None:
        raise scan.refuse("open_string", start)
    if repair:
        scan.note(repair, start)
    key: str = parse_strictly(as_json(scan, start + 1, found.end() - 1, quote).encode())
    if "\\_" in found[0] and key.replace("\\_", "_") in scan.frames[-1].shape.keys:
        return key.replace("\\_", "_"), found.end()  # Escaped as for Markdown.
    if "\\_" in found[0].replace("\\\\", "") or "\n" in found[0]:
        raise scan.refuse("expected_key", start)
    return key, found.end()


def _read_bare_key(scan: Scan, start: int) -> tuple[str, int]:
    bare = _BARE_KEY.match(scan.text, start)
    if bare is None or bare[0] in _NOT_KEYS:
        stands_for_more = scan.text.startswith(("..", "…"), start)
        raise scan.unexpected("placeholder" if stands_for_more else "expected_key", start)
    scan.note("bare_key", start)
    return bare[0], bare.end()
