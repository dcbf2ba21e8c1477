"""Where a value or a call stands in its reply, which shows whether it is meant or only shown.

Everything here is judged by structure, so it holds in any language. The one exception is the few
words that introduce an example, and those can only refuse.
"""

import re
from typing import NamedTuple

from argguard._pipeline.extract import cues
from argguard._pipeline.extract.layout import Code, Fence, Layout
from argguard._pipeline.extract.lines import has_words, is_in_inline_code, line_before
from argguard._pipeline.extract.markers import marker_of, markers_in, without_markers

# What opens a quotation, right before the value: `"`, `«`, `「`, `<code>`, `<!--`.
_OPENS_QUOTATION = re.compile(r"""(?:(?<![\w"'])["']|[“„«‘「『] ?|(?:<code>|<pre>|<!--)\s*+)\Z""")
# These set text off in some language, and which of them open and which close differs by language.
_QUOTING_MARK = r"""["'´｀“”„‘’‚«»‹›|]|(?<!`)``?(?!`)|~~(?!~)|\*\*|\$\$"""
# What may open a quotation, a comment, a cell of a table or a style, on any earlier line.
_OPENS_ENCLOSURE = re.compile(rf"(?:{_QUOTING_MARK}|[(（「『《〈]|/\*)\s*+\Z|[*_]\Z")
# What may close one: `"`, `*/`. A single `*` or `_` does so only where it touches the text.
_CLOSES_ENCLOSURE = re.compile(rf"\s*+(?:{_QUOTING_MARK}|[)）」』》〉]|\*/|-->|\]\]>)|[*_]")
_QUOTING_ELEMENTS = frozenset(
    {"code", "pre", "samp", "kbd", "tt", "textarea", "blockquote", "q", "quote", "example"}
)
# An assignment or a call: `x = `, `print(`.
_STATEMENT = re.compile(r"[\w\]] [-+:]?= |\w\(")
# An import, a `return` or the head of a block: `import os`, `for x in y:`, `if (a) {`.
_PROGRAM_LINE = re.compile(
    r"""^[ \t]*+(?:import \w|from [\w.]++ import|return\b"""
    r"""|(?:def|class|if|elif|else|for|while|with|try|async|function)\b[^\n]*[:{][ \t\r]*+$)""",
    re.M,
)
# `# why` or `// why`, up to the end of the line.
_COMMENT = re.compile(r"(?:#|//)[^\n]*+")
# A keyword that is all that stands before the value on its line: `    return `, `def `.
_KEYWORD_BEFORE = re.compile(r"[ \t]++return |[ \t]*+(?:await|(?P<def>(?:async )?def)) ")
# The `result` of `result = `, if that is all that stands before the value on its line.
_ASSIGNED_TO = re.compile(r"[ \t]*+(?:(?:const|let|var) )?([\w.]++) ?\+?= ?\Z")
# What follows a value in a sentence that goes on: ` but`, "`, но", `，但`.
_SENTENCE_GOES_ON = re.compile(
    r"""[`*"'”»」』)]{0,3}+[ ]?(?P<pause>[,;:，、；—–-]?)[ (]{0,2}+(?:\d++ )?(?P<letter>[^\W\d_])"""
)
SENTENCE_ENDS = (".", "!", "?", "。", "！", "？", "।", "؟")
_COLONS = (":", "：")
_INDENTS = ("    ", "\t")
_NEARBY = 100  # Characters.


class Framing(NamedTuple):
    """Words are prose. Reasoning, markup and other values are not."""

    words_before: bool  # Anywhere earlier in the reply.
    words_after: bool  # Anywhere later in the reply.
    code: Code
    sentence_before: bool  # It continues a sentence that began on its line.
    sentence_after: bool  # That sentence goes on after it.
    is_example: bool  # The words right before it say so.
    may_be_example: bool  # They say so, or their sentence offers one.

    @property
    def is_beside_words(self) -> bool:
        return self.words_before or self.words_after

    @property
    def is_in_program(self) -> bool:
        return self.code in (Code.STATEMENTS, Code.PROGRAM)


def framing_of(layout: Layout, start: int, end: int, fence: Fence | None) -> Framing:
    """The framing of what stands between these offsets, in `fence` if there is one.

    The layout's cursor must have passed the whole reply.
    """
    text = layout.text
    line = line_before(text, start)
    sentence = _open_sentence(line)
    opens_fence = fence is not None and not text[fence.body : start].strip()
    lead_end = fence.start if fence and opens_fence else start
    lead = text[max(lead_end - _NEARBY, 0) : lead_end]
    is_example = cues.introduces_example(lead)
    return Framing(
        words_before=layout.has_words_before(start),
        words_after=layout.has_words_after(end),
        code=_code_around(layout, start, end, fence, line),
        sentence_before=bool(sentence) and not sentence.endswith(_COLONS),
        sentence_after=bool(sentence) and _goes_on(text, end, sentence),
        is_example=is_example,
        may_be_example=is_example or cues.presents_example(lead),
    )


def _open_sentence(line: str) -> str:
    """The words of this line, unless their last sentence is finished."""
    if not line or not has_words(line):
        return ""
    words = without_markers(line).rstrip(" \t`*\"'“„«「『(")
    if not has_words(words) or words.endswith(SENTENCE_ENDS):
        return ""
    return words


def _goes_on(text: str, end: int, sentence: str) -> bool:
    """After `Result: {…} Ask me more`, a new sentence starts though no full stop shows it."""
    more = _SENTENCE_GOES_ON.match(text, end)
    if more is None:
        return False
    if more["pause"] or more["letter"].islower():
        return True
    return not sentence.endswith(_COLONS)


def _code_around(layout: Layout, start: int, end: int, fence: Fence | None, line: str) -> Code:
    text = layout.text
    if fence is not None:
        return _code_in(text, fence)
    if layout.ends_in_stray_fence_after(end):
        return Code.FENCE
    if line.startswith(_INDENTS) and line.isspace():
        above = line_before(text, max(start - len(line) - 1, 0))
        is_in_block = above.startswith(_INDENTS) or _PROGRAM_LINE.search(above)
        return Code.PROGRAM if is_in_block else Code.INLINE
    if keyword := _KEYWORD_BEFORE.fullmatch(line):
        return Code.PROGRAM if keyword["def"] else Code.STATEMENTS
    if (assigned := _ASSIGNED_TO.match(line)) and text.find(assigned[1], end) >= 0:
        return Code.STATEMENTS  # The variable is used again.
    if is_in_inline_code(line) or _OPENS_QUOTATION.search(text, max(start - 10, 0), start):
        return Code.INLINE
    if _is_enclosed(layout, start, end):
        return Code.INLINE
    return Code.NONE


def _is_enclosed(layout: Layout, start: int, end: int) -> bool:
    """Whether a quotation, or the like, closes right after `end`."""
    text = layout.text
    rest = text[end : end + _NEARBY]
    for mark in markers_in(rest, 0):
        if has_words(without_markers(rest[: mark.start()])):
            break
        _, closes, element = marker_of(mark[0])
        if closes and element in _QUOTING_ELEMENTS:
            return True
    if not _CLOSES_ENCLOSURE.match(without_markers(rest)):
        return False
    if not layout.has_words_after(end):
        return True  # It may have been opened anywhere.
    # Before words the mark may open their own quotation, unless it has a partner.
    return _OPENS_ENCLOSURE.search(text, max(start - _NEARBY, 0), start) is not None


def _code_in(text: str, fence: Fence) -> Code:
    """What a fence holds besides the values or calls that were read in it."""
    if not fence.words or fence.language == "json":
        return Code.FENCE
    if fence.code is None:
        pieces = (_COMMENT.sub("", text[start:end]) for start, end in fence.words)
        other_text = "".join(pieces)
        fence.code = Code.FENCE
        if _PROGRAM_LINE.search(other_text):
            fence.code = Code.PROGRAM
        elif _STATEMENT.search(other_text):
            fence.code = Code.STATEMENTS
    return fence.code
