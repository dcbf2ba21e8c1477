"""A tool's name that may open a call in a format that no dialect knows.

Such a call cannot be read, but it must not pass in silence, and a call that its arguments quote
must not run in its place. An answer that merely uses the name must not be refused. So:

- With a second sign, the attempt is refused if it stands where a call could run.
- With or without one, it is refused if another call stands within its reach.
"""

import re
from typing import NamedTuple

from argguard._calls.text import signs
from argguard._calls.text.source import Source
from argguard._pipeline.extract.layout import Fence
from argguard._pipeline.extract.lines import has_words, is_in_inline_code, line_before
from argguard._pipeline.extract.markers import marker_of, without_markers

# What stands between a name and its brace: `NAME{`, `NAME: {`, `NAME>{`, `"NAME"]{`.
BRACE_AFTER_NAME = re.compile(r"""[ >:=|"'\]]{0,4}+(?=\{)""")
# A line that starts with one label, whatever it says: `cmd: `, `- name: `.
_ANY_LABEL = re.compile(r"[\W_]*+\w++: ?")
# A blank line before words that are not indented.
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*+\n(?=[^\W\d_])")
# Arguments on one line: ` path="a b" force=true`.
_ASSIGNMENTS = re.compile(r"""(?:,? [\w-]++=(?:"[^"\n]*+"|'[^'\n]*+'|\S*+))++""")


class Attempt(NamedTuple):
    name: str
    start: int
    end: int  # The best guess at where it ends, which says whether words follow it.
    reach: int  # A call that starts before this offset may be quoted in its arguments.
    has_second_sign: bool
    fence: Fence | None


def attempt_in_marker(
    source: Source, mark: re.Match[str], word: re.Match[str], fence: Fence | None
) -> Attempt:
    """The attempt of a tag or token that holds a tool's name: `<note>`, `<use it="note">`."""
    text, (start, end) = source.text, mark.span()
    name = signs.tool_named(word[0], source.declarations) or ""
    element = marker_of(mark[0]).element
    has_second_sign = signs.is_markup_of_call(text[start : word.start()])
    has_second_sign |= signs.key_after(source, name, word.end()) is not None
    if mark[0].endswith("/>"):
        return Attempt(name, start, end, end, has_second_sign, fence)
    closing_tag = source.closing_tag(element, end) if element else None
    if closing_tag is not None:
        if element == word[0] and closing_tag.start > end:
            # Unlike HTML's `<search><form>…`, `<bash>ls</bash>` and `<read_file>…` are call markup.
            holds_only_text = text.find("<", end) == closing_tag.start
            has_second_sign |= holds_only_text or "_" in name
        return Attempt(name, start, closing_tag.end, closing_tag.end, has_second_sign, fence)
    is_word_of_sentence = _follows_words(text, start) and text.startswith((" ", ".", ",", "`"), end)
    if is_word_of_sentence:
        return Attempt(name, start, end, end, has_second_sign, fence)
    guessed_end = _end_of_paragraph(text, end) if element else len(text)
    return Attempt(name, start, guessed_end, len(text), has_second_sign, fence)


def attempt_at_name(source: Source, sign: re.Match[str], fence: Fence | None) -> Attempt | None:
    """The attempt of a name that stands in no tag; None if it is a word like any other."""
    text, (start, end) = source.text, sign.span()
    name = signs.tool_named(sign["word"], source.declarations) or ""
    has_key = signs.key_after(source, name, end) is not None
    before, after = signs.markup_before(text, start), signs.markup_after(text, end)
    label = signs.label_before(text, start)
    line = line_before(text, start)
    is_labelled = label is not None and signs.ends_labelled_name(text, end)
    starts_line = not _follows_words(text, start) or _ANY_LABEL.fullmatch(line)
    brace = BRACE_AFTER_NAME.match(text, end)

    goes_on_in_words = text.startswith(" ", end) and text[end + 1 : end + 2].isalpha()
    is_in_markup = (before and not goes_on_in_words) or (after and starts_line)
    if is_in_markup and not is_in_inline_code(line):
        opening = before.start() if before else start
        if signs.is_markup_of_call(text[opening:start] + after):
            return Attempt(name, opening, len(text), len(text), True, fence)
        if has_key or not _follows_words(text, opening):
            return Attempt(name, opening, _end_of_paragraph(text, end), len(text), has_key, fence)
    if label and is_labelled:
        return Attempt(name, label.start(), _end_of_paragraph(text, end), len(text), True, fence)
    if starts_line and (has_key or brace):
        guessed_end = source.balanced_end(brace.end()) if brace else None
        guessed_end = guessed_end or _end_of_paragraph(text, end)
        return Attempt(name, start - len(line), guessed_end, len(text), has_key, fence)
    if has_key and brace:
        closer = source.balanced_end(brace.end()) or len(text)
        return Attempt(name, start, closer, closer, True, fence)
    if has_key and (assignments := _ASSIGNMENTS.match(text, end)):
        return Attempt(name, start, assignments.end(), assignments.end(), True, fence)
    return None


def attempt_in_escaped_tag(
    source: Source, sign: re.Match[str], fence: Fence | None
) -> Attempt | None:
    """The attempt of `&lt;tool_call&gt;`. Its values were escaped too, or not: nobody can tell."""
    text, tag = source.text, sign["tag"]
    end = _end_of_paragraph(text, sign.end())
    if _follows_words(text, sign.start()) and text.find("\n", sign.end(), end) < 0:
        return None
    if tag in source.declarations:
        keys = source.shape(tag).keys
        has_key = any(text.find(f"&lt;{key}&gt;", sign.end(), end) >= 0 for key in keys)
        return Attempt(tag, sign.start(), end, len(text), has_key, fence)
    if signs.announces_calls(tag) or tag == "function":
        name = signs.tool_between(source, sign.end(), end)
        return Attempt(name, sign.start(), end, len(text), bool(name), fence)
    return None


def _follows_words(text: str, offset: int) -> bool:
    """Whether words stand before `offset` on its line."""
    return has_words(without_markers(line_before(text, offset)))


def _end_of_paragraph(text: str, offset: int) -> int:
    found = _PARAGRAPH_END.search(text, offset)
    return found.start() if found else len(text)
