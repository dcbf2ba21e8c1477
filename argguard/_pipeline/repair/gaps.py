"""What may stand between two tokens: white space, invisible characters and comments."""

import re
from typing import NamedTuple

from argguard._pipeline.repair.state import INVISIBLE, Scan

# White space, and then one other thing that may fill a gap. Each group is named after its repair.
_GAP = re.compile(
    rf"[ \t\r\n]*+(?:(?P<invisible_character>[{INVISIBLE}]++)"
    r"|(?P<escaped_whitespace>(?:\\[nrt])++)"
    r"|(?P<comment>(?://|#)[^\r\n]*+|/\*))?"
)
# A comment in place of content: `// ...`, `// 27 more`, `/* rest of the fields */`.
_STANDS_FOR_MORE = re.compile(
    r"[/*#\s]*+(?:\.\.\.|…|etc\b|and (?:so on|\w+ more)|(?:the )?rest of\b|add (?:more|other)"
    r"|(?:add |\+ ?)?\d++ (?:more|other)"
    r"|(?:more|other|remaining) (?:\w+ )?(?:items|fields|entries|rows|keys|here|omitted)\b)",
    re.I,
)
# `#fff`
_HASHTAG = re.compile(r"#\S")
# A key inside a comment: `// one "title": "a"`.
_QUOTED_KEY = re.compile(r"""["'][^"']{1,100}["']\s*+:""")
# The same without quotes: `// one, title: "a"`.
_BARE_KEY = re.compile(r",\s*+(\w{1,100})\s*+:")
# A quotation in a comment, whose brackets close nothing: `// not "]"`.
_QUOTATION = re.compile(r'"[^"]*+"')
# The `// 3,` of Python's `10 // 3,`.
_FLOOR_DIVISION = re.compile(r"//\s*+\(?\d[\d\s.+*/()-]*+(?:,|$)")


class Gap(NamedTuple):
    end: int  # The offset of the next token.
    comment: int | None  # The offset of the first comment in the gap.
    lone_comment: int | None  # The offset of a comment that starts a line.


def skip_gap(scan: Scan, offset: int) -> Gap:
    """Pass over the gap at `offset`, and report each repair that this takes."""
    text = scan.text
    last_token_end = offset
    first_comment = lone_comment = None
    while True:
        gap = _GAP.match(text, offset)
        assert gap is not None  # The pattern matches the empty string too.
        repair = gap.lastgroup
        if repair is None:
            return Gap(gap.end(), first_comment, lone_comment)
        start, offset = gap.span(repair)
        if not scan.in_object and _HASHTAG.match(text, start):
            # In an array, `#fff` may be an item without its quotes.
            return Gap(start, first_comment, lone_comment)
        scan.note(repair, start)
        if repair == "comment":
            if first_comment is None:
                first_comment = start
            if "\n" in text[last_token_end:start]:
                lone_comment = start
            offset = _skip_comment(scan, gap[repair], start, last_token_end)
            last_token_end = offset


def _skip_comment(scan: Scan, comment: str, start: int, last_token_end: int) -> int:
    """The offset after a comment. One that may hide a part of the value is refused."""
    text = scan.text
    if _STANDS_FOR_MORE.match(text, start) or _trails_off(comment):
        raise scan.refuse("placeholder", start)
    if comment == "/*":
        end = text.find("*/", start + 2)
        if end < 0:
            raise scan.refuse("cut_off", len(text))
        if _trails_off(text[start:end]):
            raise scan.refuse("placeholder", start)
        return end + 2
    shares_line_with_token = "\n" not in text[last_token_end:start]
    follows_number = shares_line_with_token and text[last_token_end - 1].isdigit()
    if follows_number and _FLOOR_DIVISION.match(comment):
        raise scan.refuse("expression", start)
    if _holds_closer(comment):
        raise scan.refuse("unclear_comment", start)
    # On a line of its own, a key was commented out. After a value, a line break may be lost.
    if shares_line_with_token and _holds_key(scan, comment):
        raise scan.refuse("unclear_comment", start)
    return start + len(comment)


def _trails_off(comment: str) -> bool:
    """In any language, a comment that ends in dots stands for more: `// weitere Felder ...`"""
    return comment.rstrip(" )").endswith(("...", "…"))


def _holds_closer(comment: str) -> bool:
    """Whether a comment closes a bracket that it has not opened."""
    unquoted = _QUOTATION.sub("", comment)
    return unquoted.count("}") > unquoted.count("{") or unquoted.count("]") > unquoted.count("[")


def _holds_key(scan: Scan, comment: str) -> bool:
    if _QUOTED_KEY.search(comment):
        return True
    if not scan.containers:
        return False
    return any(key in scan.containers[-1].shape.keys for key in _BARE_KEY.findall(comment))
