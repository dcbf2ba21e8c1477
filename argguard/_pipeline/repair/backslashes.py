r"""What a backslash in a model's string means. Every such decision is made here.

Models forget to double their backslashes, and that shows in one of two ways.

- The string has an escape that JSON lacks, as in `"C:\Users\new"`. Then `with_json_escapes` gives
  it its one reading, or refuses it.
- Each of its escapes is valid by chance, as in `"C:\temp"`. Then `has_suspect_escape` sees it.

`latex.py` is the vocabulary that both use for LaTeX.
"""

import json
import re
from typing import Any

from jiter import from_json

from argguard._pipeline.repair import latex
from argguard._pipeline.repair.state import Scan
from argguard._pipeline.strict import leaked_markup
from argguard._pipeline.strict.string_search import IfSign, StringSearch

# A string that is not valid JSON

_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|.)", re.S)
_ONLY_JSON_ESCAPES = re.compile(r'(?:[^\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')
# Kinds of escape, each with an X for a digit.
_JSON_ESCAPES = frozenset('"\\/bfnrt') | {"uXXXX"}
_PYTHON_ESCAPES = frozenset({"xXX", "UXXXXXXXX"})
# Escapes that Python decodes and argguard does not: `\033`, `\a`, `\N{DASH}`.
_PYTHON_ONLY = re.compile(r"\\(?:[0-7\r\n]|[av](?![a-z])|N\{)")
# Nobody writes a code for a character of the keyboard. So `\x41` and `\u002d` belong to the
# string's own language, or name a folder, as `bin\x64` and `bin\x86` do.
_NEEDLESS_CODE = re.compile(r"\\(?:x|u00)(?:[2-6][0-9a-fA-F]|7[0-9a-eA-E])|(?<=[\w.])\\x86\b")
# `[\x00-\x1f]`, which is a regular expression.
_CLASS_WITH_HEX = re.compile(r"\[[^\[\]]{0,100}\\x")
# The first quote of `x = 'it\'s'`.
_OPENING_APOSTROPHE = re.compile(r"(?<![\w\\])'")
_ESCAPED_IN_MARKDOWN = "_*#`~"
_SHELLS_APOSTROPHE = r"'\''"
# `\n`, `\r` or `\t` with the letters after it.
_SPACE_ESCAPE = re.compile(r"\\([nrt][A-Za-z]*+)")
# A string literal on one line of code: `'a'`, `f\"b\"`. The quote of `it's` opens none.
_LITERAL_IN_CODE = re.compile(
    r"""(?<![\w'"`])[bfru]{0,2}+(?:'[^'\n]{1,300}+'|\\?"[^"\n]{1,300}+"|`[^`\n]{1,300}+`)"""
)

_DRIVE = "[A-Za-z]:"
_NOT_IN_A_NAME = ':*?"<>|'  # Windows forbids these in the name of a file.
# `C:\Users\Al`
_PATH = re.compile(rf"{_DRIVE}\\[^{_NOT_IN_A_NAME}\x00-\x1f]*+")
# `C:\Data\",`, whose last backslash seems to escape the closing quote.
_PATH_AND_QUOTE = re.compile(rf"""({_DRIVE}\\[^"'\n]*+)(?<=[^\\]\\)["'](?=\s*+[,}}\]])""")
# `out\new.txt`, which is valid JSON too.
_RELATIVE_PATH = re.compile(r"[\w.-]*+(?:\\[nrt][\w-]*+)++\.\w{1,5}")
# In a path, what could as well be a line break, a tab or a character: `C:\Users\nDone`.
_ESCAPE_IN_PATH = re.compile(r"\\(?:[nrt](?![a-z0-9_.-])|u[0-9a-fA-F]{4}|['/])")
# A folder in running text, and later a `\new` that may be another one or a line: `C:\Data\new`.
_DRIVE_IN_TEXT = re.compile(rf"\b{_DRIVE}\\(?![nrt][^a-z])")


def with_json_escapes(scan: Scan, body: str, start: int, quote: str, has_raw_quotes: bool) -> str:
    """The text between two quotes, with no escapes but JSON's. Raises Refusal.

    `body` begins at `start`, after `quote`.
    """
    has_raw_lines = "\n" in body
    if has_raw_lines or has_raw_quotes:
        _refuse_escape_in_literal(scan, body, start)
    read = body
    if quote == "'" or not _ONLY_JSON_ESCAPES.fullmatch(body):
        read = _one_reading(scan, body, start, quote)
    is_pasted = has_raw_lines and has_raw_quotes
    if is_pasted and read != _all_kept(body):
        # Nothing else was escaped here, so what looks like an escape may be the text's own.
        raise scan.refuse("unclear_backslash", start + body.index("\\"))
    if _RELATIVE_PATH.fullmatch(read):
        scan.doubtful_path = start
    return read


def without_markdown(word: str) -> str:
    r"""Models that write much Markdown escape their underscores: `max\_chars`."""
    return word.replace("\\_", "_")


def path_before_quote(text: str, start: int) -> re.Match[str] | None:
    r"""The string `"C:\Data\"` whose quote is at `start`. Its first group is the path."""
    found = _PATH_AND_QUOTE.match(text, start + 1)
    if found is None or not found[0].endswith(text[start]):
        return None
    path = found[1]
    is_escaped = "\\\\" in path or _ONLY_JSON_ESCAPES.fullmatch(path[:-1])
    return found if _PATH.fullmatch(path) and not is_escaped else None


def _refuse_escape_in_literal(scan: Scan, body: str, start: int) -> None:
    r"""In code that was pasted, the `\n` of `write('a\n')` may be the code's own."""
    escapes_its_quotes = '\\"' in body
    for literal in _LITERAL_IN_CODE.finditer(body):
        has_space_escape = _SPACE_ESCAPE.search(literal[0].replace("\\\\", ""))
        if has_space_escape or ("\\\\" in literal[0] and not escapes_its_quotes):
            raise scan.refuse("unclear_backslash", start + literal.start())


def _one_reading(scan: Scan, body: str, start: int, quote: str) -> str:
    """A string is a path, LaTeX, Markdown or other text, and the first of these that fits holds."""
    escapes = _Escapes(body, quote, is_python=quote == "'" or scan.is_python)
    at_fault = start + (escapes.first_invalid or 0)
    if escapes.first_invalid is not None:
        scan.note("invalid_escape", at_fault)

    if escapes.show_a_path:
        scan.has_unescaped_path = True
        read = _as_path(body, escapes)
    elif escapes.unknown and latex.is_latex(body):
        read = _as_latex(body)
    elif "_" in escapes.kinds:  # Markdown escapes it, as in `team\_lead` or `\_\_\_`.
        scan.undone_markdown = scan.undone_markdown or at_fault
        plain = _ESCAPE.sub(lambda escape: "_" if escape[1] == "_" else escape[0], body)
        return _one_reading(scan, plain, start, quote)
    elif "u" in escapes.kinds:
        raise scan.refuse("bad_escape", start + body.index("\\u"))
    else:
        read = _as_other_text(body, escapes)

    if read is None:
        raise scan.refuse("unclear_backslash", at_fault)
    if not escapes.unknown.isdisjoint(_ESCAPED_IN_MARKDOWN):
        scan.kept_markdown = at_fault
    return read


class _Escapes:
    """Which kinds of escape one string has."""

    def __init__(self, body: str, quote: str, is_python: bool) -> None:
        self.quote = quote
        self.is_python = is_python
        self.kinds = set(map(_kind, set(_ESCAPE.findall(body))))
        # These mean nothing in the string's language, so they show that it was not escaped.
        self.unknown = self.kinds - _JSON_ESCAPES - {"'"}
        if is_python:
            self.unknown -= _PYTHON_ESCAPES
        self.first_invalid: int | None = None  # The offset of the first one that takes a repair.
        if invalid := self.kinds - _JSON_ESCAPES - {quote}:
            offsets = (each.start() for each in _ESCAPE.finditer(body) if _kind(each[1]) in invalid)
            self.first_invalid = next(offsets)
        may_be_unescaped = bool(invalid) and (bool(self.unknown) or "\\" not in self.kinds)
        self.show_a_path = may_be_unescaped and _PATH.fullmatch(body) is not None


def _kind(escape: str) -> str:
    """An escape without its digits: `x41` and `x42` are both `xXX`."""
    return escape[0] + "X" * (len(escape) - 1)


def _all_kept(body: str) -> str:
    return body.replace("\\", "\\\\")


def _without_doubled(body: str) -> str:
    r"""`body` with each `\\` masked, so that a search does not take `\\n` for `\n`."""
    return body.replace("\\\\", "//")


def _as_path(body: str, escapes: _Escapes) -> str | None:
    r"""A Windows path as the inside of a JSON string; None if it has a second reading.

    Both `\` and `\\` stand for one separator.
    """
    # A model that doubled some backslashes may mean its `\n` as a line break.
    is_half_escaped = "\\" in escapes.kinds and not escapes.kinds.isdisjoint("nrt")
    if is_half_escaped or _ESCAPE_IN_PATH.search(_without_doubled(body)):
        return None
    path = body.replace("\\\\", "\\")
    return _all_kept(path)


def _as_latex(body: str) -> str | None:
    drive = _DRIVE_IN_TEXT.search(body) if ":\\" in body else None
    return latex.escaped(body, path_start=drive.start() if drive else len(body))


def _as_other_text(body: str, escapes: _Escapes) -> str | None:
    """With an unknown escape, as in a regular expression, all are kept. Otherwise all are read."""
    keeps_backslashes = bool(escapes.unknown)
    if keeps_backslashes and not _can_all_be_kept(body, escapes):
        return None
    is_shell = escapes.quote != "'" and _SHELLS_APOSTROPHE in body
    if _has_escape_of_another_language(body, escapes, is_shell):
        return None
    return _ESCAPE.sub(lambda escape: _respelled(escape, keeps_backslashes, is_shell), body)


def _can_all_be_kept(body: str, escapes: _Escapes) -> bool:
    """Whether a string with an unknown escape has no other that could be meant as one."""
    kinds = escapes.kinds
    if kinds & {"\\", "/", "'"} or kinds >= {"xXX", "uXXXX"}:
        return False
    if not all(len(word) > 2 and word in latex.COMMANDS for word in _SPACE_ESCAPE.findall(body)):
        return False
    if escapes.is_python:
        return not kinds & _PYTHON_ESCAPES and not _PYTHON_ONLY.search(body)
    # A lone \xe9 is as likely a character as a regular expression.
    return bool(kinds - _JSON_ESCAPES - _PYTHON_ESCAPES) or bool(_CLASS_WITH_HEX.search(body))


def _has_escape_of_another_language(body: str, escapes: _Escapes, is_shell: bool) -> bool:
    """Whether an escape that would be decoded may belong to the text itself."""
    kinds = escapes.kinds
    if escapes.quote == "'" and "/" in kinds:  # It is a slash in JSON, and `\/` in Python.
        return True
    decodes_a_code = "uXXXX" in kinds if escapes.unknown else "xXX" in kinds
    if decodes_a_code and _NEEDLESS_CODE.search(_without_doubled(body)):
        return True
    # In `x = 'it\'s'` the backslash belongs to the code that is quoted.
    return "'" in kinds and not is_shell and _OPENING_APOSTROPHE.search(body) is not None


def _respelled(escape: re.Match[str], keeps_backslash: bool, is_shell: bool) -> str:
    kind = _kind(escape[1])
    if kind == "'":
        around = escape.string[max(escape.start() - 1, 0) : escape.end() + 1]
        return "\\\\'" if is_shell and around == _SHELLS_APOSTROPHE else "'"
    if kind in ('"', "uXXXX"):
        return escape[0]
    if keeps_backslash:
        return "\\" + escape[0]
    if kind in _PYTHON_ESCAPES:
        code = int(escape[1][1:], 16)
        return f"\\u{code:04x}" if code < 0x10000 else chr(code)
    return escape[0]


# A string that is valid JSON
#
# These patterns are for a `StringSearch`. They see the decoded string, in which `\t` is a tab.

_CONTROL = r"[\x08\f\n\r\t]"
_SPACE = r"[\n\r\t]"
_REST_OF_NAME = r"[a-z][\w.-]*"
_FOLDER = r"[a-z][\w-]*"  # The same, without a dot.
# One letter or a number before a tab is more often a column, as in git's `M⇥app.py`.
_FIRST_FOLDER = r"[A-Za-z_.][\w-]+"
_EXTENSIONS = r"(?:\.[a-z]\w{0,4})+"
# What is left of `\bword`, `\folder` or `\b(a|b)\b`. A form feed before a capital starts a page.
_WORD_AT_CONTROL = r"\x08(?:[A-Za-z(\[]|\\[dw])|\f[a-z]|[)\]+]\x08"
# A string that is all one path. In `x:⏎  - 1` and `Q:⇥Why` no folder's name follows the escape.
_WHOLE_PATHS = (
    # `C:\temp\new folder`
    rf"(?:[A-Z]:{_CONTROL}[a-z0-9_]|[a-z]:[\r\t][a-z])(?:[^{_NOT_IN_A_NAME}\n]|\n[a-z])*",
    # `c:\notes\today`
    rf"[a-z]:\n{_REST_OF_NAME}(?:(?:{_CONTROL}|\\)[\w.-]+)*",
    # `D:\\work\notes`, of which only the first backslash was doubled.
    rf"{_DRIVE}\\[^{_NOT_IN_A_NAME}\n\r\t]*{_SPACE}[a-z][^{_NOT_IN_A_NAME} ]*",
    # `%APPDATA%\npm`, `\\server\temp`, `.\tests`, `~\repos`
    rf"(?:%\w+%|\\[\w.-]{{3,}}|\.\.?|~)(?:{_SPACE}{_REST_OF_NAME})+",
    # `src\tests\new.py`, `docs\readme.md`. With line breaks alone, it may be a list of files.
    rf"{_FIRST_FOLDER}(?:\n{_FOLDER})*[\r\t]{_FOLDER}(?:{_SPACE}{_FOLDER})*{_EXTENSIONS}",
)
# A folder after a drive letter: `C:\tables`. A line break is usual after `Plan C:`, so there the
# path must go on, or the rest of the name must be no word, as in `C:\new`.
_AFTER_DRIVE = r":(?:\t[a-z]|[\x08\f\r]\w|\n(?:[a-z]+\\|(?:ew|otes)(?:[^a-z]|$)))"
# A small letter is more often a label, so it counts only after a quote or a word. `A:` and `B:` are
# so more often still, so their word must be a command, as in `cd a:` and not in `Option A:`.
_PATHS_IN_TEXT = (
    rf"(?:^|[^\w%\\])[C-Z]{_AFTER_DRIVE}",
    rf"""["'`=(][A-Za-z]{_AFTER_DRIVE}""",
    IfSign(rf" [c-z]{_AFTER_DRIVE}", [rf"[\w:] [c-z]{_AFTER_DRIVE}"]),
    IfSign(rf" [ABab]{_AFTER_DRIVE}", [rf"(?:^|[^A-Za-z])[a-z]+ [ABab]{_AFTER_DRIVE}"]),
)
_WHOLE_PATH = f"^(?:{'|'.join(_WHOLE_PATHS)})$"

SUSPECT_ESCAPES = (
    IfSign(r"[\x08\f]", [_WORD_AT_CONTROL]),
    _WHOLE_PATH,
    IfSign(_AFTER_DRIVE, _PATHS_IN_TEXT),
    latex.USED_AS_COMMAND,
)
_SUSPECTS = StringSearch(*SUSPECT_ESCAPES)
_LOST_LATEX = StringSearch(latex.ALWAYS_A_COMMAND, latex.USED_AS_COMMAND)

# The spelling that shows that a control character or a closing tag is meant: `\u000c`, `<\u002f`.
_SPELLED_OUT = re.compile(r"\\u00(?:0[89aAcCdD]|2[fF])")
_LONG_SPELLINGS = {"b": r"\u0008", "t": r"\u0009", "n": r"\u000a", "f": r"\u000c", "r": r"\u000d"}
_JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
_encode = json.JSONEncoder(ensure_ascii=False).encode


def has_suspect_escape(data: Any) -> bool:
    r"""Whether some string looks like the decoding of `\frac`, `\bfox`, `\times` or `C:\temp`."""
    return _SUSPECTS.finds_in(data)


def without_spelled_out(text: str) -> Any:
    """The data in strict JSON text, with a space for each character that was spelled out."""
    return from_json(_SPELLED_OUT.sub(" ", text.replace("\\\\", "\\u005c")).encode())


def with_latex_restored(text: str) -> str:
    """Strict JSON text with its LaTeX commands escaped, in each string where all are clear."""

    def restored(string: re.Match[str]) -> str:
        written = string[0]
        if "\\" not in written or not _LOST_LATEX.finds_in(without_spelled_out(written)):
            return written
        is_latex = latex.is_latex(written[1:-1]) or any(mark in written for mark in "{$(")
        return (_as_latex(written) if is_latex else None) or written

    return _JSON_STRING.sub(restored, text)


def spell(data: Any) -> str:
    r"""`data` as JSON text that reads back the same: `\f` before a letter would be refused."""
    text = _encode(data)
    if "\\" in text and has_suspect_escape(data):
        text = _ESCAPE.sub(lambda escape: _LONG_SPELLINGS.get(escape[1], escape[0]), text)
    if "<" in text and leaked_markup.is_in(data):
        text = text.replace("</", r"<\u002f")
    return text
