"""Reading the one value that starts at an offset."""

import re
from typing import Any, NamedTuple

from argguard._pipeline.options import Options
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict import parse_strictly
from argguard._pipeline.syntax import bulk
from argguard._pipeline.syntax.containers import read_value
from argguard._pipeline.syntax.refusals import Refusal
from argguard._pipeline.syntax.scan import BLANK, Place, Scan, skip_blank
from argguard._pipeline.values import Path

_ESCAPED_VALUE = re.compile(r'(?=(?:[{\[\s]|\\[nrt]){1,50}+\\")(?:[^"\\\n]++|\\.)*+')
_EXTRA_CLOSERS = re.compile(rf"(?:{BLANK}[}}\]])++")
# Signs that a value is part of something larger: a broken container, a call or an expression.
_CONTINUED = re.compile(
    r"""\s*+(?:,\s*+(?:["'“‘]|\.\.|…|[\w-]++\s*+[:=]\s*+[-\d"'\[{tfnTFN]|[-\d.]++\s*+[,\]])"""
    r"""|,?\s*+["'][^"'\n]{1,100}["']\s*+:)|[ ]*+[+*|][ ]*+[\w{\[(]|\.\w++\(|:\s*+["'{\[\d]"""
)


class Found(NamedTuple):
    encoded: bytes  # Strict JSON.
    data: Any
    repairs: dict[str, int]
    start: int
    end: int


def scan_at(
    text: str,
    start: int,
    shape: Shape,
    options: Options,
    ending: re.Pattern[str] | None = None,
    places: dict[Path, Place] | None = None,
) -> Found:
    """Raises Refusal. `ending` matches the fence or tag that shows that the model finished."""
    if escaped := _ESCAPED_VALUE.match(text, start):
        return _unescape(escaped)
    scan = Scan(text, options.limits.max_depth, options.finished, ending)
    scan.places = places
    strict, end = read_value(scan, start, shape)
    scan.check_doubts()
    encoded = strict.encode()
    del strict
    try:
        return Found(encoded, parse_strictly(encoded), scan.repairs, start, end)
    except ValueError:  # The one thing that the scanner leaves to the parser.
        raise Refusal("long_number", start) from None


def shortcut_at(text: str, start: int) -> Found | None:
    """The value, if it runs to the text's last closer and needs only the commonest repairs."""
    end = text.rfind("}" if text[start] == "{" else "]") + 1
    rewritten = bulk.rewrite(text, start, end) if end > start else None
    return Found(*rewritten, start, end) if rewritten else None


def end_of(found: Found, text: str, drop_closers: bool = True) -> int:
    """The offset after the value and any surplus closers. Refuses a value that goes on."""
    end = found.end
    if drop_closers and (extra := _EXTRA_CLOSERS.match(text, end)):
        found.repairs["extra_closer"] = skip_blank(text, end)
        end = extra.end()
    quote = text[end : end + 1]
    is_quoted = quote in ('"', "'") and text[found.start - 1 : found.start] == quote
    if (quote in ('"', "'") and not is_quoted) or _CONTINUED.match(text, end):
        raise Refusal("broken_outer", found.end)
    if is_quoted and "double_encoded" not in found.repairs and "\\\\" in text[found.start : end]:
        raise Refusal("unclear_backslash", found.start)  # Escaped for the outer quotes, or not?
    return end


def _unescape(escaped: re.Match[str]) -> Found:
    r"""`{\"a\": 1}` is the inside of a JSON string, without the quotes."""
    start = escaped.start()
    body = escaped[0][: max(escaped[0].rfind("}"), escaped[0].rfind("]")) + 1]
    try:
        inner = parse_strictly(f'"{body}"'.encode()).encode()
        data = parse_strictly(inner)
    except ValueError:
        cut_off = escaped.end() >= len(escaped.string) - 1
        raise Refusal("cut_off" if cut_off else "expected_key", escaped.end()) from None
    return Found(inner, data, {"double_encoded": start}, start, start + len(body))
