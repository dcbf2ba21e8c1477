r"""Valid JSON that is almost never meant: `"\frac"`, `"C:\temp"`, leaked call markup."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import jsonschema_rs
from jiter import from_json

from argguard._pipeline.errors import Problem
from argguard._pipeline.errors.wording import pointer
from argguard._pipeline.strict import latex
from argguard._pipeline.values import descendants

# What is left of `\bword`, `\folder` or `\b(a|b)\b`. A form feed before a capital starts a page.
_WORD_AT_CONTROL = re.compile(r"[\b](?:[A-Za-z(\[]|\\[dw])|\f[a-z]|[)\]+][\b]")
# A string that is all one path, with an escape where a folder starts: `C:\temp`, `D:\\a\notes`,
# `%APPDATA%\npm`, `.\tests`, `~\repos`. In `x:⏎  - 1` and `Q:⇥Why` no folder's name follows.
_DECODED_PATH = re.compile(
    r'(?:[A-Z]:[\b\f\n\r\t][a-z0-9_]|[a-z]:[\b\f\r\t][a-z])(?:[^:*?"<>|\n]|\n(?=[a-z]))*+'
    r"|[a-z]:\n[a-z][\w.-]*+(?:[\b\f\n\r\t\\][\w.-]++)*+"
    r'|[A-Za-z]:\\[^:*?"<>|\n\r\t]*+[\n\r\t][a-z][^:*?"<>| ]*+'
    r"|(?:%\w++%|\\[\w.-]{3,}+)(?:[\n\r\t][a-z][\w.-]*+)++"
    r"|(?:\.\.?|~)(?:[\n\r\t][a-z][\w.-]*+)++"
)
# A common folder after a drive letter inside a longer text: `cd C:\temp`, `dir D:\renders`.
_DECODED_FOLDER = re.compile(
    r":(?<=\b[A-Za-z]:)(?:\t(?:emp|mp|ests?|ools)|\n(?:ew|otes)|\r[a-z]++)(?![a-z])"
)
# The spelling that shows that a control character or a closing tag is meant: `\u000c`, `<\u002f`.
_SPELLED_OUT = re.compile(r"\\u00(?:0[89aAcCdD]|2[fF])")
_LONG_SPELLINGS = {"b": r"\u0008", "t": r"\u0009", "n": r"\u000a", "f": r"\u000c", "r": r"\u000d"}
_ANY_ESCAPE = re.compile(r"\\(.)")
_JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
# A tag of the dialects that give each argument its own: `<parameter name=`, `</invoke>`.
_CALL_TAG = re.compile(
    r"</?(?:[\w|｜]{1,20}[:|｜] ?)?(?:parameter|invoke|function(?:_calls?)?|tool_calls?"
    r"|(?:arg|param)_(?:key|value))\b"
)
# A closing tag with call markup right after it: `</content>⏎<parameter name=`.
_CLOSER_THEN_CALL_TAG = re.compile(rf"</([^\s<>]{{1,100}})>\s*+(?={_CALL_TAG.pattern})")
_CLOSES_ANY_ARGUMENT = ("parameter", "arg_value", "arg_key", "param_value")

# Whatever the patterns above could find, for Rust's engine, which has no lookaround. Each is
# separate, and starts with few literals, because the engine then skips many bytes at a time.
_CANDIDATES = (
    r"[\x08\f]",
    rf"(?:{latex.DECODED_AFTER_SPACE})(?:[^A-Za-z]|$)|:(?:\t(?:e?mp|est|ools)|\n(?:ew|otes)|\r[a-z])",
    r"</[^ <>]+>[ \t\r\n]*</?(?:[^ <>]*[:|｜] ?)?(?:param|invoke|function|tool_call|arg_)",
    r"^(?:(?:[A-Za-z]:|[%\\.~])[^ ]*[\t\n\r][a-z0-9_]|[A-Za-z]:\\)",
)

_encode = json.JSONEncoder(ensure_ascii=False).encode
_ESCAPE_ADVICE = (
    r"has a single backslash that JSON reads as a control character, as in \frac or C:\temp. "
    r"Write \\ for a backslash, or \u0008, \u0009, \u000a, \u000c or \u000d for the character"
)
_MARKUP_ADVICE = (
    "runs on into the tags of the call. Send each argument under its own key, without those tags. "
    r"If the text is meant to hold them, write their / as \u002f"
)


@cache
def plainly_meant() -> Callable[[Any], bool]:
    """A check in compiled code that passes nearly all data, and so spares it the walks below.

    Python's engine would take several times as long as the parse on a long string.
    """
    inside = {"$ref": "#"}
    candidates = [{"pattern": pattern} for pattern in _CANDIDATES]
    schema = {
        "not": {"type": "string", "anyOf": candidates},
        "items": inside,
        "additionalProperties": inside,
        "propertyNames": {"not": {"pattern": "<"}},
    }
    return jsonschema_rs.validator_for(
        schema, pattern_options=jsonschema_rs.RegexOptions()
    ).is_valid


def has_suspect_escape(text: str) -> bool:
    r"""Whether `text` looks like the decoding of `\frac`, `\bfox`, `\times` or `C:\temp`."""
    if not text or plainly_meant()(text):
        return False
    return bool(
        (("\b" in text or "\f" in text) and _WORD_AT_CONTROL.search(text))
        or latex.has_decoded_command(text)
        or ((text[1:2] == ":" or text[0] in ".~%\\") and _DECODED_PATH.fullmatch(text))
        or _DECODED_FOLDER.search(text)
    )


def suspect_escapes(encoded: bytes, data: Any) -> Iterator[Problem]:
    if b"\\u000" in encoded:
        data = _without_spelled_out(encoded.decode())
    for path, value in descendants(data):
        if isinstance(value, str) and has_suspect_escape(value):
            yield Problem(pointer(path), "suspect_escape", _ESCAPE_ADVICE)


def _without_spelled_out(text: str) -> Any:
    """The data in strict JSON text, with a space for each character that was spelled out."""
    return from_json(_SPELLED_OUT.sub(" ", text.replace("\\\\", "\\u005c")).encode())


def with_latex_restored(text: str) -> str:
    """Strict JSON text with its LaTeX commands escaped, in each string where all are clear."""

    def restored(string: re.Match[str]) -> str:
        written = string[0]
        if "\\" not in written or not latex.has_decoded_command(_without_spelled_out(written)):
            return written
        is_latex = latex.is_latex(written[1:-1]) or any(mark in written for mark in "{$(")
        return (latex.escaped(written) if is_latex else None) or written

    return _JSON_STRING.sub(restored, text)


def spell(data: Any) -> str:
    r"""`data` as JSON text that reads back the same: `\f` before a letter would be refused."""
    text = _encode(data)
    if ("\\" not in text and "<" not in text) or plainly_meant()(data):
        return text
    if any(type(value) is str and has_suspect_escape(value) for _, value in descendants(data)):
        text = _ANY_ESCAPE.sub(lambda escape: _LONG_SPELLINGS.get(escape[1], escape[0]), text)
    if next(leaked_markup(text.encode(), data), None):
        text = text.replace("</", r"<\u002f")
    return text


def leaked_markup(encoded: bytes, data: Any) -> Iterator[Problem]:
    """Keys and strings that swallowed the rest of a call, when a server missed where they end."""
    if b"\\u002" in encoded:
        data = _without_spelled_out(encoded.decode())
    for path, value in descendants(data):
        key = next((step for step in reversed(path) if isinstance(step, str)), "")
        is_in_key = path and path[-1] == key and "<" in key and _CALL_TAG.search(key)
        if is_in_key or (isinstance(value, str) and _runs_past_its_closer(value, key)):
            yield Problem(pointer(path), "leaked_markup", _MARKUP_ADVICE)


def _runs_past_its_closer(text: str, key: str) -> bool:
    """A closer that has an opener before it is content, such as a file that shows a call."""
    seen = set()
    for closer in _CLOSER_THEN_CALL_TAG.finditer(text):
        name = closer[1]
        if name not in seen and (name == key or name.endswith(_CLOSES_ANY_ARGUMENT)):
            if text.find(f"<{name}", 0, closer.start()) < 0:
                return True
            seen.add(name)
    return False
