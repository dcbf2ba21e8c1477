"""Rewriting the inside of a string as JSON. One string gets one reading of its backslashes."""

import json
import re

from argguard._pipeline.strict import is_strict_json
from argguard._pipeline.syntax.scan import Scan

_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|.)", re.S)
_ONLY_JSON_ESCAPES = re.compile(r'(?:[^\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+').fullmatch
_CONTROL = re.compile(r"[\x00-\x1f]")
_CONTROLS = {code: f"\\u{code:04x}" for code in range(32)} | {9: r"\t", 10: r"\n", 13: r"\r"}
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_PATH = re.compile(r'[A-Za-z]:\\[^:*?"<>|\x00-\x1f]*+')
_RELATIVE_PATH = re.compile(r"[\w.-]*+(?:\\[nrt][\w-]*+)++\.\w{1,5}")
# In a path: a segment that could as well be a line break, a tab or a character.
_ESCAPE_IN_PATH = re.compile(r"\\(?:[nrt](?![a-z0-9_.-])|u[0-9a-fA-F]{4}|['/])")
# \n, \t and \r are letters of these LaTeX commands; anywhere else they could be white space.
_NOT_LATEX = re.compile(
    r"\\(?!(?:nabla|neq|notin|rho|right|rightarrow|rangle|rceil|rfloor|tan|tanh|tau|text|textbf"
    r"|textit|textrm|texttt|tfrac|therefore|theta|tilde|times|to|triangle)(?![a-z]))[nrt]"
)
_PYTHON_ONLY = re.compile(r"\\(?:[0-7\r\n]|[av](?![a-z])|N\{)")
_CLASS_WITH_HEX = re.compile(r"\[[^\[\]]{0,100}\\x")
_ARCHITECTURE_FOLDER = re.compile(r"(?<=[\w.])\\x(?:64|86)\b")
_OPENING_APOSTROPHE = re.compile(r"(?<![\w\\])'")
_JSON_ESCAPES = frozenset('"\\/bfnrt') | {"uXXXX"}
_PYTHON_ESCAPES = frozenset({"xXX", "UXXXXXXXX"})


def as_json(scan: Scan, start: int, end: int, quote: str) -> str:
    """The JSON string for the text between two quotes."""
    body = scan.text[start:end]
    if control := _CONTROL.search(body):
        scan.note("control_character", start + control.start())
    if "\\" in body:
        if quote == "'" or not _ONLY_JSON_ESCAPES(body):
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


def is_unescaped_path(body: str) -> bool:
    return _PATH.fullmatch(body) is not None and not _ONLY_JSON_ESCAPES(body[:-1])


def literally(body: str) -> str:
    return json.dumps(body, ensure_ascii=False)


def _kind(escape: str) -> str:
    return escape[0] + "X" * (len(escape) - 1)


def _repair_escapes(scan: Scan, body: str, start: int, quote: str) -> str:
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
    if kinds & {"\\", "/", "'"} or kinds >= {"xXX", "uXXXX"} or _NOT_LATEX.search(body):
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
