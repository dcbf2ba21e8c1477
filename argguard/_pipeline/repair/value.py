"""Reading the one value that starts at an offset: by the fast path, or else by the scanner."""

import re
from typing import Any, NamedTuple

from argguard._pipeline.options import Options
from argguard._pipeline.repair import fast_path
from argguard._pipeline.repair.refusals import Refusal
from argguard._pipeline.repair.scanner import scan_value
from argguard._pipeline.repair.state import BLANK, MemberOffsets, Scan, skip_blank
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.parsing import parse_strictly
from argguard._pipeline.strict.suspect_escapes import plainly_meant, with_latex_restored
from argguard._pipeline.values import Path

# `{\"a\": 1}`: the inside of a JSON string, without its quotes.
_ESCAPED_VALUE = re.compile(r'(?=(?:[{\[\s]|\\[nrt]){1,50}+\\")(?:[^"\\\n]++|\\.)*+')
# The end of the text, a fence, a tag, or a word on the next line: none continues a value.
# This only saves time.
_PLAINLY_ENDS = re.compile(r"\s*+(?:\Z|[`<]|(?<=\n)[A-Z])")
# The second `}` of `{"a": 1}}`.
_EXTRA_CLOSERS = re.compile(rf"(?:{BLANK}[}}\]])++")
# Signs that a value is part of something larger: `{…}, "b": 2`, `{…} | extra`, `{…}.items()`.
_CONTINUED = re.compile(
    r"""\s*+(?:,\s*+(?:["'“‘]|\.\.|…|[\w-]++\s*+[:=]\s*+[-\d"'\[{tfnTFN]|[-\d.]++\s*+[,\]])"""
    r"""|,?\s*+["'][^"'\n]{1,100}["']\s*+:)|[ ]*+[+*|][ ]*+[\w{\[(]|\.\w++\(|:\s*+["'{\[\d]"""
)
# Repairs that show that the model did not escape its strings, and so not its LaTeX either.
_UNESCAPED = frozenset({"invalid_escape", "control_character", "inner_quote"})
_BACKSLASH = ord("\\")


class ScannedValue(NamedTuple):
    """A value as strict JSON and as data, the repairs that it took, and where it stood."""

    encoded: bytes
    data: Any
    repairs: dict[str, int]
    start: int
    end: int


def read_value(
    text: str,
    start: int,
    shape: Shape,
    options: Options,
    ending: re.Pattern[str] | None = None,
    places: dict[Path, MemberOffsets] | None = None,
    likely_end: int = 0,
    as_python: bool = False,
) -> ScannedValue:
    """The value at `start`. Raises Refusal.

    `ending` matches the fence or tag that shows that the model finished. The offset of each path
    in `places` is filled in. If the value is likely to end at the last closer before `likely_end`,
    the fast path tries that, at a cost that grows with the distance. `as_python` reads
    escapes such as `\\x41` as Python does, even with no other sign of that language.
    """
    if likely_end and places is None and (quick := fast_path.read(text, start, likely_end)):
        return tuple.__new__(ScannedValue, quick)
    if not text.startswith('{"', start) and (escaped := _ESCAPED_VALUE.match(text, start)):
        return _unescape(escaped)
    scan = Scan(text, options.limits.max_depth, options.finished, ending)
    scan.places, scan.as_python = places, as_python
    try:
        found = _scan(scan, start, shape)
        # Whether these two repairs are safe depends on every key and string, sound or not.
        if "missing_closer" not in scan.repairs and not scan.has_unescaped_path:
            return found
    except Refusal as refusal:
        if not any(type(step) is int for step in refusal.path):
            raise  # Otherwise its path would not count the items that were skipped.
    except ValueError:
        pass  # A part that seemed sound has a fault, such as a repeated key.
    scan = Scan(text, options.limits.max_depth, options.finished, ending)
    scan.places, scan.as_python, scan.skips_sound_parts = places, as_python, False
    try:
        return _scan(scan, start, shape)
    except ValueError:  # The one thing that the scanner leaves to the parser.
        raise Refusal("long_number", start) from None


def _scan(scan: Scan, start: int, shape: Shape) -> ScannedValue:
    strict, end = scan_value(scan, start, shape)
    scan.check_doubts()
    encoded = strict.encode()
    del strict
    data = parse_strictly(encoded)
    is_unescaped = not _UNESCAPED.isdisjoint(scan.repairs) and _BACKSLASH in encoded
    if is_unescaped and not plainly_meant()(data):
        restored = with_latex_restored(encoded.decode()).encode()
        if restored != encoded:
            scan.note("invalid_escape", scan.text.find("\\", start))
            encoded, data = restored, parse_strictly(restored)
    return tuple.__new__(ScannedValue, (encoded, data, scan.repairs, start, end))


def end_of(found: ScannedValue, text: str, drop_closers: bool = True) -> int:
    """The offset after the value and any surplus closers. Refuses a value that goes on."""
    end = found.end
    if _PLAINLY_ENDS.match(text, end):
        return end
    if drop_closers and (extra := _EXTRA_CLOSERS.match(text, end)):
        found.repairs["extra_closer"] = skip_blank(text, end)
        end = extra.end()
    quote = text[end : end + 1]
    if quote in ('"', "'"):
        if text[found.start - 1 : found.start] != quote:
            raise Refusal("broken_outer", found.end)
        # In `"{'a': 'x\\n'}"` the backslashes may or may not be escaped for the outer quotes.
        if "double_encoded" not in found.repairs and "\\\\" in text[found.start : end]:
            raise Refusal("unclear_backslash", found.start)
    if _CONTINUED.match(text, end):
        raise Refusal("broken_outer", found.end)
    return end


def _unescape(escaped: re.Match[str]) -> ScannedValue:
    start = escaped.start()
    body = escaped[0][: max(escaped[0].rfind("}"), escaped[0].rfind("]")) + 1]
    try:
        inner = parse_strictly(f'"{body}"'.encode()).encode()
        data = parse_strictly(inner)
    except ValueError:
        cut_off = escaped.end() >= len(escaped.string) - 1
        raise Refusal("cut_off" if cut_off else "expected_key", escaped.end()) from None
    return ScannedValue(inner, data, {"double_encoded": start}, start, start + len(body))
