"""Reading the one value that starts at an offset: by the fast path, or else by the scanner."""

import re

from argguard._pipeline.options import Options
from argguard._pipeline.repair import fast_path
from argguard._pipeline.repair.backslashes import has_suspect_escape, with_latex_restored
from argguard._pipeline.repair.refusals import Refusal
from argguard._pipeline.repair.scanner import scan_value
from argguard._pipeline.repair.state import BLANK, MemberOffsets, Scan, ScannedValue, skip_blank
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.parsing import parse_strictly
from argguard._pipeline.values import Path

# The inside of a JSON string without its quotes: `{\"a\": 1}`.
_ESCAPED_VALUE = re.compile(r'(?=(?:[{\[\s]|\\[nrt]){1,50}+\\")(?:[^"\\\n]++|\\.)*+')
# The second `}` of `{"a": 1}}`.
_EXTRA_CLOSERS = re.compile(rf"(?:{BLANK}[}}\]])++")
# Signs that a value is part of something larger: `{…}, "b": 2`, `{…} | extra`, `{…}.items()`.
_CONTINUED = re.compile(
    r"""\s*+(?:,\s*+(?:["'“‘]|\.\.|…|[\w-]++\s*+[:=]\s*+[-\d"'\[{tfnTFN]|[-\d.]++\s*+[,\]])"""
    r"""|,?\s*+["'][^"'\n]{1,100}["']\s*+:)|[ ]*+[+*|][ ]*+[\w{\[(]|\.\w++\(|:\s*+["'{\[\d]"""
)
# Tokens of strict JSON, up to and including the next bracket outside a string: `"a]": 1}`.
_UP_TO_BRACKET = re.compile(
    r'(?:[\s\d,:.eE+-]++|"(?:[^"\\\n]++|\\.)*+"|true|false|null)*+(?P<bracket>[\[\]{}])'
)
# `}]`
_TWO_CLOSERS = re.compile(r"(?P<first>[}\]])\s*+(?P<second>[}\]])")
# These repairs show that the model did not escape its strings, and so not its LaTeX either.
_SIGNS_OF_NO_ESCAPING = frozenset({"invalid_escape", "control_character", "inner_quote"})


def read_value(
    text: str,
    start: int,
    shape: Shape,
    options: Options,
    ending: re.Pattern[str] | None = None,
    places: dict[Path, MemberOffsets] | None = None,
    likely_end: int | None = None,
    as_python: bool = False,
    as_markdown: bool = False,
) -> ScannedValue:
    """The value at `start`. Raises Refusal.

    `ending` matches the fence or tag that shows that the model finished. The offset of each path
    in `places` is filled in. If the value is likely to end at the last closer before `likely_end`,
    the fast path tries that, at a cost that grows with the distance. `as_python` reads
    escapes such as `\\x41` as Python does, even with no other sign of that language.
    `as_markdown` reads `\\_` as an underscore, even if no key of the value has it.
    """
    may_use_fast_path = places is None  # It cannot say where the members stand.
    if likely_end and may_use_fast_path and (found := fast_path.read(text, start, likely_end)):
        return found
    if escaped := _ESCAPED_VALUE.match(text, start):
        return _unescape(escaped)

    def new_scan(skips_strict_parts: bool) -> Scan:
        scan = Scan(text, options.limits.max_depth, options.finished, ending)
        scan.places, scan.skips_strict_parts = places, skips_strict_parts
        scan.as_python, scan.is_markdown = as_python, as_markdown
        return scan

    try:
        found = _read_quickly(new_scan(skips_strict_parts=True), start, shape)
        return found or _read(new_scan(skips_strict_parts=False), start, shape)
    except Refusal:
        if found := _with_closers_swapped(text, start, options.limits.max_depth):
            return found
        raise
    except ValueError:  # A number that is too long is the one fault that only the parser sees.
        raise Refusal("long_number", start) from None


def _read_quickly(scan: Scan, start: int, shape: Shape) -> ScannedValue | None:
    """Read with the strict parts skipped. None if the verdict depends on what they hold."""
    try:
        found = _read(scan, start, shape)
    except Refusal as refusal:
        if any(isinstance(step, int) for step in refusal.path):
            return None  # The index in its path does not count the items that were skipped.
        raise
    except ValueError:
        return None  # A part that seemed strict has a fault, such as a repeated key.
    # Whether these two repairs are safe depends on every key and string of the value.
    if "missing_closer" in scan.repairs or scan.has_unescaped_path:
        return None
    return found


def _read(scan: Scan, start: int, shape: Shape) -> ScannedValue:
    strict, end = scan_value(scan, start, shape)
    scan.check_doubts()
    has_backslash = "\\" in strict
    encoded = strict.encode()
    del strict  # This frees a copy of the value before the parser makes another.
    data = parse_strictly(encoded)
    may_have_lost_latex = has_backslash and not _SIGNS_OF_NO_ESCAPING.isdisjoint(scan.repairs)
    if may_have_lost_latex and has_suspect_escape(data):
        restored = with_latex_restored(encoded.decode()).encode()
        if restored != encoded:
            scan.note("invalid_escape", scan.text.find("\\", start))
            encoded, data = restored, parse_strictly(restored)
    return ScannedValue(encoded, data, scan.repairs, start, end)


def _with_closers_swapped(text: str, start: int, max_depth: int) -> ScannedValue | None:
    """The value at `start`, if it is strict JSON but for two closers in the wrong order."""
    due: list[str] = []  # The closers of the open containers, outermost first.
    swapped: re.Match[str] | None = None
    offset = start
    while found := _UP_TO_BRACKET.match(text, offset):
        bracket, offset = found["bracket"], found.end()
        if bracket in "[{":
            due.append("]" if bracket == "[" else "}")
        elif due[-1:] == [bracket]:
            due.pop()
        else:
            pair = _TWO_CLOSERS.match(text, offset - 1)
            if swapped or pair is None or due[-2:] != [pair["first"], pair["second"]]:
                return None
            swapped, offset = pair, pair.end()
            del due[-2:]
        if not 0 < len(due) <= max_depth:
            break
    if due or swapped is None:
        return None
    encoded = (
        text[start : swapped.start()] + swapped[0][::-1] + text[swapped.end() : offset]
    ).encode()
    try:
        data = parse_strictly(encoded)
    except ValueError:
        return None
    return ScannedValue(encoded, data, {"wrong_brackets": swapped.start()}, start, offset)


def end_of(found: ScannedValue, text: str, drop_closers: bool = True) -> int:
    """The offset after the value and any surplus closers. Refuses a value that goes on."""
    end = found.end
    if drop_closers and (extra := _EXTRA_CLOSERS.match(text, end)):
        found.repairs["extra_closer"] = skip_blank(text, end)
        end = extra.end()
    if text.startswith(('"', "'"), end):
        _check_outer_quotes(found, text, end)
    if _CONTINUED.match(text, end):
        raise Refusal("broken_outer", found.end)
    return end


def _check_outer_quotes(found: ScannedValue, text: str, quote: int) -> None:
    """A quote right after a value must have its partner right before the value."""
    if text[found.start - 1 : found.start] != text[quote]:
        raise Refusal("broken_outer", found.end)
    # In `"{'a': 'x\\n'}"` the backslashes may or may not be escaped for the outer quotes.
    if "double_encoded" not in found.repairs and "\\\\" in text[found.start : quote]:
        raise Refusal("unclear_backslash", found.start)


def _unescape(escaped: re.Match[str]) -> ScannedValue:
    """Read a match of `_ESCAPED_VALUE` up to its last closer."""
    start = escaped.start()
    last_closer = max(escaped[0].rfind("}"), escaped[0].rfind("]"))
    body = escaped[0][: last_closer + 1]
    try:
        inner = parse_strictly(f'"{body}"'.encode()).encode()
        data = parse_strictly(inner)
    except ValueError:
        runs_to_the_end = escaped.end() >= len(escaped.string) - 1
        raise Refusal("cut_off" if runs_to_the_end else "expected_key", escaped.end()) from None
    return ScannedValue(inner, data, {"double_encoded": start}, start, start + len(body))
