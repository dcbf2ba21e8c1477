r"""Valid JSON that is almost never meant: `"\frac"`, `"C:\temp"`, leaked call markup."""

from collections.abc import Iterator
from typing import Any

from argguard._pipeline.errors import Problem
from argguard._pipeline.errors.wording import pointer
from argguard._pipeline.repair import backslashes
from argguard._pipeline.result import Parsed, Repair
from argguard._pipeline.strict import leaked_markup
from argguard._pipeline.strict.parsing import parse_strictly
from argguard._pipeline.strict.string_search import StringSearch
from argguard._pipeline.values import descendants

_ESCAPE_ADVICE = (
    r"has a single backslash that JSON reads as a control character, as in \frac or C:\temp. "
    r"Write \\ for a backslash, or \u0008, \u0009, \u000a, \u000c or \u000d for the character"
)
_MARKUP_ADVICE = (
    "runs on into the tags of the call. Send each argument under its own key, without those tags. "
    r"If the text is meant to hold them, write their / as \u002f"
)
# One pass over the data clears nearly all input of both suspicions.
_SIGNS = StringSearch(
    *backslashes.SUSPECT_ESCAPES,
    leaked_markup.SIGN_IN_STRING,
    key_pattern=leaked_markup.SIGN_IN_KEY,
)


def has_any(data: Any) -> bool:
    if not _SIGNS.finds_in(data):
        return False
    return backslashes.has_suspect_escape(data) or leaked_markup.is_in(data)


def problems_in(parsed: Parsed) -> Iterator[Problem]:
    """Each suspect string, unless the text spells it in the way that shows it to be meant."""
    data = backslashes.without_spelled_out(parsed.encoded.decode())
    for path, value in descendants(data):
        if isinstance(value, str) and backslashes.has_suspect_escape(value):
            yield Problem(pointer(path), "suspect_escape", _ESCAPE_ADVICE)
    for path in leaked_markup.places_in(data):
        yield Problem(pointer(path), "leaked_markup", _MARKUP_ADVICE)


def with_latex_restored(parsed: Parsed, raw: str | bytes) -> Parsed:
    restored = backslashes.with_latex_restored(parsed.encoded.decode()).encode()
    if restored == parsed.encoded:
        return parsed
    first_backslash = raw.find("\\") if isinstance(raw, str) else raw.find(b"\\")
    repairs = (*parsed.repairs, Repair("restored_latex", first_backslash))
    return Parsed(restored, parse_strictly(restored), repairs)
