"""What may stand between tokens: space, invisible characters, a written-out newline, comments."""

import re

from argguard._pipeline.syntax.scan import INVISIBLE, Scan

_SPACE = re.compile(r"[ \t\r\n]*")
_FILLER = re.compile(
    rf"(?P<invisible_character>[{INVISIBLE}]+)"
    r"|(?P<escaped_whitespace>(?:\\[nrt])++)"
    r"|(?P<comment>(?://|#)[^\r\n]*|/\*)"
)
_MAY_START_FILLER = re.compile(rf"[/#\\{INVISIBLE}]").match
_STANDS_FOR_MORE = re.compile(
    r"[/*#\s]*+(?:\.\.\.|…|etc\b|and (?:so on|\w+ more)|(?:the )?rest of\b|add (?:more|other)"
    r"|(?:more|other|remaining) (?:\w+ )?(?:items|fields|entries|rows|keys|here|omitted)\b)",
    re.I,
)
_HASHTAG = re.compile(r"#\S")
_QUOTED_KEY = re.compile(r"""["'][^"']{1,100}["']\s*+:""")
_BARE_KEY = re.compile(r",\s*+(\w{1,100})\s*+:")
_QUOTED = re.compile(r'"[^"]*"')
_FLOOR_DIVISION = re.compile(r"//\s*+\(?\d[\d\s.+*/()-]*+(?:,|$)")


def skip_gap(scan: Scan, offset: int) -> tuple[int, int | None]:
    """The offset of the next token, and that of the first comment before it."""
    text = scan.text
    start = offset
    first_comment = None
    while True:
        offset = _SPACE.match(text, offset).end()  # type: ignore[union-attr]
        if not _MAY_START_FILLER(text, offset) or not (filler := _FILLER.match(text, offset)):
            return offset, first_comment
        if _HASHTAG.match(text, offset) and not (scan.frames and scan.frames[-1].closer == "}"):
            return offset, first_comment  # In an array, #fff may be an item.
        kind = str(filler.lastgroup)
        scan.note(kind, offset)
        if kind == "comment":
            first_comment = offset if first_comment is None else first_comment
            start = offset = _skip_comment(scan, filler, start)
        else:
            offset = filler.end()


def _skip_comment(scan: Scan, comment: re.Match[str], gap_start: int) -> int:
    text = scan.text
    start, end = comment.span()
    if _STANDS_FOR_MORE.match(text, start):
        raise scan.refuse("placeholder", start)
    if comment[0] == "/*":
        if (end := text.find("*/", end)) < 0:
            raise scan.refuse("cut_off", len(text))
        return end + 2
    trails_a_token = "\n" not in text[gap_start:start]
    if trails_a_token and text[gap_start - 1].isdigit() and _FLOOR_DIVISION.match(comment[0]):
        raise scan.refuse("expression", start)
    if _swallows_closer(comment[0]) or (trails_a_token and _swallows_key(scan, comment[0])):
        raise scan.refuse("unclear_comment", start)
    return end


def _swallows_closer(comment: str) -> bool:
    if "}" not in comment and "]" not in comment:
        return False
    bare = _QUOTED.sub("", comment)
    return bare.count("}") > bare.count("{") or bare.count("]") > bare.count("[")


def _swallows_key(scan: Scan, comment: str) -> bool:
    """On a line of its own the key was commented out; after a value the line break was lost."""
    declared = scan.frames[-1].shape.keys if scan.frames else {}
    return bool(_QUOTED_KEY.search(comment)) or any(
        key in declared for key in _BARE_KEY.findall(comment)
    )
