"""`pattern` with its ECMA-262 meaning, in bounded time.

Most patterns run on jsonschema-rs's linear engine. Lookaround and backreferences need a
backtracking one, so those go to `regex`, against one time allowance for each input.
"""

import re
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jsonschema_rs

from argguard._pipeline.errors import GuardError

_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
# In ECMA-262 these classes are narrower than in Python.
_CLASSES = {"d": "0-9", "w": "A-Za-z0-9_", "s": _SPACE}
# These mean something else in Python, unless they stand inside `[...]`.
_OUTSIDE_CLASS = {
    "$": r"\Z",
    ".": r"[^\n\r\u2028\u2029]",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    "[^]": r"[\s\S]",
    "[]": "(?!)",
}
# One escape, such as `\d`, `\u{1F600}`, `\p{L}`, `\k<name>` or `\cJ`.
_ESCAPE = r"\\(?:u\{[0-9a-fA-F]+\}|[pP]\{[^}]*\}|k<[^>]+>|c[A-Za-z]|.)"
# One escape, one whole class such as `[a-z\]]`, or one character.
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|.", re.S)
_CLASS_TOKEN = re.compile(rf"{_ESCAPE}|.", re.S)


class _Allowance(threading.local):
    """The time that is left for the patterns of the input that this thread is reading."""

    seconds = 0.1


_allowance = _Allowance()


def start_clock(seconds: float) -> None:
    _allowance.seconds = seconds


def refuse_if_timed_out() -> None:
    """A timeout is a refusal of its own: as a mere mismatch, it would pass under `not`."""
    if error := timeout_error():
        raise error


def timeout_error() -> GuardError | None:
    if _allowance.seconds > 0:
        return None
    return GuardError("limit", "Checking a pattern took too long. Send shorter strings.")


@lru_cache(maxsize=1024)
def _linear(pattern: str) -> Callable[[str], bool] | None:
    """A matcher on the linear engine, or None if the pattern needs backtracking."""
    options = jsonschema_rs.RegexOptions()
    try:
        return jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=options).is_valid
    except ValueError:
        return None


def backtracks(pattern: str) -> bool:
    return _linear(pattern) is None


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Callable[[str], bool]:
    """A function that says whether `pattern` matches anywhere in a string."""
    if linear := _linear(pattern):
        return linear
    import regex

    try:
        compiled = regex.compile("".join(map(_translate, _TOKEN.findall(pattern))), regex.V1)
    except regex.error as error:
        raise ValueError(f"the schema's pattern {pattern!r} is invalid: {error}") from None
    return _timed(compiled)


@lru_cache(maxsize=1024)
def compile_python_pattern(pattern: re.Pattern[str]) -> Callable[[str], bool]:
    """As `pattern.search`, with its flags, but against the time allowance."""
    import regex

    flags = sum(getattr(regex, name) for name in "AIMSX" if pattern.flags & getattr(re, name))
    return _timed(regex.compile(pattern.pattern, flags | regex.V0))


def with_brackets_escaped(pattern: str) -> str:
    """Escape each lone `]`. Under drafts 4 to 7, jsonschema-rs calls such a pattern invalid."""
    return "".join("\\]" if token == "]" else token for token in _TOKEN.findall(pattern))


def _timed(compiled: Any) -> Callable[[str], bool]:
    def matches(text: str) -> bool:
        timeout = _allowance.seconds
        # `regex` counts the time of every thread against its timeout. So it keeps other Python
        # threads waiting, and only this thread's own time is taken from the allowance.
        while _allowance.seconds > 0:
            started = time.thread_time()
            try:
                return compiled.search(text, timeout=timeout, concurrent=False) is not None
            except TimeoutError:
                continue
            finally:
                _allowance.seconds -= time.thread_time() - started
        return False

    return matches


def _translate(token: str) -> str:
    """One token of an ECMA-262 pattern, as `regex` spells it."""
    if token in _OUTSIDE_CLASS:
        return _OUTSIDE_CLASS[token]
    if len(token) > 1 and token[0] == "[":
        members = _CLASS_TOKEN.findall(token[1:-1])
        # In `regex`, unlike ECMA-262, these characters nest and combine sets.
        return "[" + "".join("\\" + m if m in "[&|~" else _escape(m) for m in members) + "]"
    return _escape(token)


def _escape(token: str) -> str:
    letter = token[1:2]
    if letter.lower() in _CLASSES:
        negation = "^" if letter.isupper() else ""
        return f"[{negation}{_CLASSES[letter.lower()]}]"
    if token.startswith(r"\u{"):
        return rf"\U{int(token[3:-1], 16):08x}"
    if token.startswith(r"\k<"):
        return r"\g" + token[2:]
    if letter == "c" and len(token) == 3:
        return rf"\x{ord(token[2]) % 32:02x}"
    return token
