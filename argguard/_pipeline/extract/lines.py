"""What stands on the line of a value, a call or a marker."""

import re

_LONGEST_LINE = 2000  # No more of a line is looked at, so that time stays linear.
LETTER = re.compile(r"[^\W\d_]")
# One or two backticks, which open or close inline code. Three are a fence.
_BACKTICKS = re.compile(r"(?<!`)``?(?!`)")
# A quotation that is still open: `said "hmm`, `«ja`, but not the `5"` of a measure.
_OPEN_QUOTATION = re.compile(
    r"""(?<![A-Za-z0-9.])"(?![\s,:}\]])[^"]*+\Z|[“«「『][^“”«»「」『』]*+\Z"""
)
_OPENING_QUOTES = '"“«「『'
_CLOSING_QUOTES = '"”»」』'


def has_words(text: str) -> bool:
    """Whether the text has a letter, in any script."""
    return LETTER.search(text) is not None


def follows_name(text: str, offset: int) -> bool:
    """Whether an ASCII letter, a digit or an underscore stands right before `offset`."""
    before = text[offset - 1] if offset > 0 else ""
    return before == "_" or (before.isascii() and before.isalnum())


def is_amid_unspaced_words(text: str, start: int, end: int) -> bool:
    """Whether letters of a script such as Chinese touch this span on both sides."""
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    return len(neighbours) == 2 and all(c.isalpha() and not c.isascii() for c in neighbours)


def line_before(text: str, offset: int) -> str:
    earliest = max(offset - _LONGEST_LINE, 0)
    return text[max(text.rfind("\n", earliest, offset) + 1, earliest) : offset]


def line_after(text: str, offset: int) -> str:
    return text[offset : offset + _LONGEST_LINE].partition("\n")[0]


def is_in_inline_code(before: str) -> bool:
    """Whether the start of a line leaves a backtick open."""
    return "`" in before and len(_BACKTICKS.findall(before)) % 2 == 1


def is_quoted(text: str, start: int, end: int) -> bool:
    """Whether inline code or a quotation opens before this span, and closes on the same line."""
    before = line_before(text, start)
    if before.endswith(("'", "‘")) and text.startswith(("'", "’"), end):
        return True
    if is_in_inline_code(before):
        return _BACKTICKS.search(line_after(text, end)) is not None
    if not any(quote in before for quote in _OPENING_QUOTES):
        return False  # Most lines have none, and the search below is slow on a long one.
    quotation = _OPEN_QUOTATION.search(before)
    if quotation is None:
        return False
    if quotation[0].startswith('"') and before.count('"') % 2 == 0:
        return False  # That quote has its partner, and so closes a string.
    after = line_after(text, end)
    return any(quote in after for quote in _CLOSING_QUOTES)
