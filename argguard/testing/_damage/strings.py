"""Spelling one string with the wrong quotes, or without the escapes that it needs."""

import json
import re
from collections.abc import Container
from typing import NamedTuple

# The first quote opens a quotation, marks inches, or closes a curly one. Before punctuation, it
# would end the string.
_QUOTING = re.compile(r'[^"]*("[^\W\d_]|(\d|„\w+)" [a-z])')
_PLAIN_QUOTING = re.compile(r'[\w ]*\w "[a-z]+"( [\w ]*)?|„\w+" \w+')
_PLAIN_APOSTROPHES = re.compile(r"[\w ]*(\w'\w[\w ]*)+")
_INVALID_ESCAPE = re.compile(r"\\[^\\\"'/bfnrtux]")
# These spell a quote, a slash or a code, whatever else the string holds.
_OTHER_MEANING = re.compile(r"""\\(["'/ux]|$)|["\x00-\x1f]""")
_VALID_ESCAPE = re.compile(r"\\[\\bfnrt]")
# Maths that shows itself by a command or a bracket for which JSON has no escape.
_LATEX = re.compile(r"(?:Let \\\([\w\\ ]*\\\)|so \$[\w\\ ]*\\sqrt\{\d\}\$)(?:\.\nDone\.)?")
# No folder's name is only the letter of an escape, as that of `C:\Users\nDone` would be.
_PATH = re.compile(r'[A-Za-z]:(\\(?![nrt](?![a-z]))[^\\:*?"<>|]+)+')


class Spelling(NamedTuple):
    text: str
    faults: list[str]
    promised: bool


def spell(text: str, faults: Container[str], *, is_key: bool, ascii: bool) -> Spelling:
    """A string takes at most one fault in its escapes, beside one in its quotes."""
    inner = json.dumps(text, ensure_ascii=ascii)[1:-1]
    opener = closer = '"'
    shown, promised = [], True
    if "curly_quotes" in faults and not re.search("[“”]", text):
        opener, closer, shown = "“", "”", ["curly_quotes"]
    elif "single_quotes" in faults:
        if "inner_quote" in faults and not is_key and _PLAIN_APOSTROPHES.fullmatch(text):
            return Spelling(f"'{text}'", ["single_quotes", "inner_quote"], True)
        if "'" not in text or '"' in text:  # As Python chooses.
            inner = re.sub(r"\\.|'", lambda m: {'\\"': '"', "'": "\\'"}.get(m[0], m[0]), inner)
            opener, closer, shown = "'", "'", ["single_quotes"]
            promised = "'\\''" not in f"'{inner}'"
    if is_key:
        pass
    elif "latex" in faults and _LATEX.fullmatch(text):
        inner, shown = text.replace("\n", "\\n"), [*shown, "latex"]
    elif "invalid_escape" in faults and _can_lose_backslashes(text, closer):
        inner, shown = text, [*shown, "invalid_escape"]
        promised = bool(_PATH.fullmatch(text) or not _VALID_ESCAPE.search(text))
    elif "pasted_code" in faults and opener == '"' and _is_code(text):
        inner, shown, promised = text, ["pasted_code"], False
    elif "inner_quote" in faults and opener == '"' and _QUOTING.match(text):
        inner, shown = _unescaped(inner, {'"': '"'}), ["inner_quote"]
        promised = bool(_PLAIN_QUOTING.fullmatch(text)) and "\\u201e" not in inner
    elif "control_character" in faults and re.search(r"[\n\t]", text):
        inner = _unescaped(inner, {"n": "\n", "t": "\t", "r": "\r"})
        shown.append("control_character")
        promised &= not _VALID_ESCAPE.search(text)  # It may be an escape of pasted code.
    return Spelling(opener + inner + closer, shown, promised)


def _is_code(text: str) -> bool:
    """Whether it has quotes, lines and a backslash that would read as an escape if pasted."""
    return bool(_QUOTING.match(text) and "\n" in text and _VALID_ESCAPE.search(text))


def _can_lose_backslashes(text: str, closer: str) -> bool:
    """Only an invalid escape shows that the backslashes were meant as they stand."""
    shows = _INVALID_ESCAPE.search(text.replace("\\\\", "  "))
    if _LATEX.search(text) and _VALID_ESCAPE.search(_LATEX.sub("", text)):
        return False  # The fault `latex` writes this very text for maths beside a line break.
    return bool(shows) and not _OTHER_MEANING.search(text) and closer not in text


def _unescaped(inner: str, characters: dict[str, str]) -> str:
    return re.sub(r"\\(.)", lambda escape: characters.get(escape[1], escape[0]), inner)
