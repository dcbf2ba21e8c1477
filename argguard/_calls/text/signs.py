"""Signs that a call starts, whether or not any dialect can read it.

A marker of calls, such as `<tool_call>`, is a sign by itself. A tool's name is not, since answers
use such words too: it needs a second sign. No pattern here holds a tool's name, so new tools cost
nothing. Each word is looked up instead.
"""

import re
from collections.abc import Container
from typing import NamedTuple

from argguard._calls.declarations import ARGUMENT_KEYS
from argguard._calls.text import dialects, python_calls
from argguard._calls.text.source import Source
from argguard._pipeline.extract import markers
from argguard._pipeline.extract.layout import Fence
from argguard._pipeline.extract.lines import has_words, is_in_inline_code, line_before
from argguard._pipeline.extract.markers import marker_of, without_markers
from argguard._pipeline.repair import without_markdown

# A marker that announces calls, by its family: `<tool_call>`, `[TOOL_CALLS]`, `<|START_ACTION|>`.
_ANNOUNCES = re.compile(
    r"(?<!no_)(?:tool.?(?:call|request|use|code)|function.?call)|tools_prefix|python_(?:tag|start)"
    r"|start_action|invoke|\|\W*+calls\b(?!\|)|｜ calls|open\|> ?tools|\Afunction(?: ?name)?=",
    re.I,
)
# The closing tag of one argument: `</parameter>`, `</arg_value>`.
_CLOSES_ARGUMENT = re.compile(r"</.*(?:param(?:eter)?|(?:arg|param)_(?:value|key))(?::\w++)?>")
# The closing tag of a call: `</invoke>`, `[/TOOL_CALLS]`.
_CLOSES_CALL = re.compile(r"(?:</|\[/).*(?:invoke|function|tool.?call)|<tool_call\|>", re.I)
# Tags that only style a word: `<b>get_tide</b>`.
_STYLES_TEXT = re.compile(r"</?(?:[abipu]|em|strong|code|tt|kbd|span|li|t[dh]|h\d|d[td]|br)\b")

# Chinese, Japanese and Korean put no space before a name, so their letters end a word.
_CJK = r"\u3040-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W{_CJK}]"
# A word that may be a tool's name: `get_tide`, `get\_tide`, `shop.add-item`, `查询`.
WORD = rf"(?<!{_LETTER})(?<!-){_LETTER}(?:{_LETTER}++|-|\\_|\.(?={_LETTER}))*+|[{_CJK}]++"
_WORD = re.compile(WORD)
# `[name(`, also after lines of comment. LaTeX's `\[f(x)` is none.
CALL_LIST = rf"(?<![\\])\[(?:\s*+#[^\n]{{0,200}}+\n){{0,9}}+\s*+{python_calls.NAME}\("
# The landmarks that only calls have, by the name of their group.
SIGNS = {
    # A result that the model made up, or its user's next turn.
    "invented_turn": (
        r"(?<!`)(?:<(?:tool_response|tool_result|function_results)>|\[TOOL_RESULTS\]"
        r"|<(?:\|im_start\||\|start_header_id\||start_of_turn)>(?:user|tool|ipython)"
        r"|<[|｜](?:[uU]ser|observation|tool▁outputs▁begin)[|｜]>)"
    ),
    # ReAct's labels for a result and for the answer.
    "observation": r"(?<![^\n])(?:\*\*)?Observation(?: \d++)?(?:\*\*)?:",
    "final_answer": r"(?<![^\n])(?:\*\*)?Final [Aa]nswer(?:\*\*)?:",
    "header": dialects.OTHER_STARTS,
    # Markup that is no tag: what MiniMax puts before every tag, Phi's `functools[`, `<?xml …>`.
    "prefix": rf"{dialects.MINIMAX_PREFIX}|(?<![^\s>])functools(?=\[)|<\?xml [^<>\n]{{1,99}}+>",
    # A call's tag that is cut off, or has lost its `>`: `<function=get_ti`, `<|tool_call_be`.
    "unfinished_tag": (
        r"<[|｜]?(?:\w{1,20}+:|\w{4}｜ ?)?(?:function[= ]|invoke |tool[_▁]call)(?![^<>\n]{0,200}+>)"
    ),
    # A tag that was escaped for HTML or for JSON: `&lt;tool_call&gt;`.
    "escaped_tag": r"(?:&lt;|\\u003[cC])(?P<tag>[\w:|]{1,60}+)",
    "call_list": CALL_LIST,
    # Gemini writes `print(default_api.name(…))`.
    "name": rf"(?P<print>print\((?=default_api\.))?(?P<word>{WORD})",
}
_SIGN = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in SIGNS.items()))
# How the arguments of a Python call start: `(text=`, `({`, `()`, or a `(` that ends the text.
ARGUMENTS_START = re.compile(
    rf"\(\s*+(?:(?P<keyword>{python_calls.NAME}\s*+=)|\{{|\Z|(?P<empty>\)))"
)

# Markup that is still open before a name: `<call tool="`, `⟦call `, `[[`, `@@`, "```".
_OPEN_MARKUP = re.compile(
    r"""(?:<(?:[^\s<>][^<>\n]{0,80}[=:]["']?)?|[⟦⟨〈【◁][^⟧⟩〉】▷\n]{0,20}+|```|~~~"""
    r"""|\[(?:\[|[A-Za-z_]{1,20}+(?:[:=] ?|(?<=[A-Z]) ))"""
    r"|(?<![^\n])[@%$!^§=]{1,4}+ ?)\Z"
)
# Markup that is closed before a name: `<x>`, `<<x>>⏎`, `[ns:x] `.
_CLOSED_MARKUP = re.compile(
    r"(?:<[^<>\n]{1,80}+>>?|[\[⟦⟨〈【◁][\w:/ ]{1,40}+[\]⟧⟩〉】▷])\s{0,4}+\Z"
)
# Markup right after a name: `<|args|>`, `[ARGS]`, `[ns:x]`. A closing tag is none.
_MARKUP_AFTER = re.compile(
    r"[ \t]{0,4}+\n?(?P<markup><<?[^\s<>/][^<>\n]{0,40}|\[[A-Z_]{3}\w*+|\[\w++[:_]\w*+|[⟦⟨〈【◁])"
)
# What shows that markup is a call's: a word such as `tool`, or the brackets of a control token.
_OF_A_CALL = re.compile(
    r"(?<![a-z])(?:tool|call|function|invoke|args)s?(?![a-z])|<[|｜]|[⟦◁]", re.I
)
# A label that is all that stands before a name on its line, or on the line above it: `Tool: `,
# `**Action:** `, `[Calling tool: `, `[[ ## next_tool_name ## ]]⏎`.
_TOOL_LABEL = re.compile(
    r"(?:\A|(?<=\n))[*#\[ ]*+(?:[a-z]++[ _])??(?:tool|action|function)(?:[ _](?:name|call|use))?"
    r"(?:\**+:[*` ]*+| ## \]\]\r?\n)\Z",
    re.I,
)
# After a labelled name: `[Oslo]`, ` with`, or the line's end. A description shows a mere listing.
_ENDS_LABELLED_NAME = re.compile(r"[\[(]| with\b|[*` \r]*+(?:\Z|\n(?![\s*-]*+(?i:desc|purpose)))")
# After a labelled name, a line of plain words is no argument: `TOOL: read⏎and then its path`.
_SENTENCE_GOES_ON = re.compile(r"[ \t\r]*+\n(?:[a-z]++,? ){4}")
# A word that is used as a key, with the punctuation before it: ` path=`, `{"path":`, `<path>`,
# ` --path`, `<arg `. A sentence, a bullet, a URL and a new paragraph do not have this form.
_NEXT_KEY = re.compile(
    r"""(?!\s*?\n\s*?\n)[^\w`*.(?&-]{1,40}+(?:--(?P<flag>\w[\w-]*+)|(?<=<)(?P<tag>arg|param)\w*+ """
    r"""|(?P<key>\w[\w-]{0,99}+)(?=["']? ?[=:]|>)|\w{1,20}+(?=[^\w ]))"""
)
# What stands between a name and its brace: `NAME{`, `NAME: {`, `NAME>{`, `"NAME"]{`.
BRACE_AFTER_NAME = re.compile(r"""[ >:=|"'\]]{0,4}+(?=\{)""")
# A line that starts with one label, whatever it says: `cmd: `, `- name: `.
_ANY_LABEL = re.compile(r"[\W_]*+\w++: ?")
# A blank line before words that are not indented.
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*+\n(?=[^\W\d_])")
# Arguments on one line: ` path="a b" force=true`.
_ASSIGNMENTS = re.compile(r"""(?:,? [\w-]++=(?:"[^"\n]*+"|'[^'\n]*+'|\S*+))++""")
_MAX_LABELS = 2  # So many other words may stand between a name and its first key.
_NEARBY = 100  # Characters.


def next_sign(source: Source, start: int) -> re.Match[str] | None:
    """The next of `SIGNS`. A word is one if it names a tool, or starts a line as `save(text=`."""
    text = source.text
    for sign in _SIGN.finditer(text, start):
        word = sign["word"]
        if word is None or tool_named(word, source.declarations):
            return sign
        if "." in word and _ends_in_name(source, sign):
            return _SIGN.match(text, sign.start() + word.rindex(".") + 1)
        arguments = ARGUMENTS_START.match(text, sign.end())
        if arguments and arguments["keyword"] and starts_line(text, sign.start()):
            return sign
    return None


def _ends_in_name(source: Source, sign: re.Match[str]) -> bool:
    """Whether a call's name follows a full stop with no space: `Let me see.note⏎{`."""
    is_name = sign["word"].rpartition(".")[2] in source.declarations
    return is_name and source.text.startswith("\n{", sign.end())


def tool_named(word: str, names: Container[str]) -> str | None:
    r"""The tool that a word names: `note`, `get\_tide`, `functions.note`, Llama's `note.call`."""
    if word in names:
        return word
    if "." not in word and "\\" not in word:
        return None
    word = without_markdown(word).removesuffix(".call")
    word = word.removeprefix("functions.").removeprefix("default_api.")
    return word if word in names else None


def name_between(text: str, start: int, end: int, names: Container[str]) -> re.Match[str] | None:
    """The first word between these offsets that names a tool, and is no part of a path."""
    for word in _WORD.finditer(text, start, end):
        is_in_path = text.endswith(("/", "#", "."), 0, word.start())
        if tool_named(word[0], names) and not is_in_path and not _is_name_of_marker(word):
            return word
    return None


def _is_name_of_marker(word: re.Match[str]) -> bool:
    """`<tool_call>` is markup even where a tool is named `tool_call`, as one of Qwen Code's is."""
    opens_marker = word.string.endswith(("<", "[", "|", ":"), 0, word.start())
    return opens_marker and _ANNOUNCES.fullmatch(word[0].removesuffix("s")) is not None


def tool_between(source: Source, start: int, end: int) -> str:
    """The name of the first tool that is named between these offsets, or ""."""
    word = name_between(source.text, start, end, source.declarations)
    if word is None:
        return ""
    return tool_named(word[0], source.declarations) or ""


def starts_line(text: str, offset: int) -> bool:
    """Whether nothing but indentation stands before `offset` on its line."""
    before = text[max(offset - _NEARBY, 0) : offset].rstrip(" \t")
    return not before or before.endswith("\n")


def announces_calls(marker: str) -> bool:
    return _ANNOUNCES.search(marker.lstrip("<[")) is not None


def closes_argument(marker: str) -> bool:
    return _CLOSES_ARGUMENT.match(marker) is not None


def closes_call(marker: str) -> bool:
    return _CLOSES_CALL.match(marker) is not None


def styles_text(marker: str) -> bool:
    return _STYLES_TEXT.match(marker) is not None


def _is_markup_of_call(markup: str) -> bool:
    return _OF_A_CALL.search(markup) is not None


def markup_before(text: str, name_start: int) -> re.Match[str] | None:
    """The markup that a name stands in or right after, if it could open a call."""
    earliest = max(name_start - _NEARBY, 0)
    found = _OPEN_MARKUP.search(text, earliest, name_start)
    found = found or _CLOSED_MARKUP.search(text, earliest, name_start)
    return found if found and _could_open_call(text, found.start()) else None


def _markup_after(text: str, name_end: int) -> str:
    """The start of the markup that follows a name, if it could belong to that name's call."""
    found = _MARKUP_AFTER.match(text, name_end)
    if found is None or dialects.header_at(text, found.start("markup")):
        return ""
    is_other_call = announces_calls(found["markup"]) and "argument" not in found["markup"]
    if is_other_call or not _could_open_call(text, found.start("markup")):
        return ""
    return found["markup"]


def _could_open_call(text: str, offset: int) -> bool:
    mark = markers.marker_at(text, offset)
    if mark is None:
        return True
    role, closes, _ = marker_of(mark[0])
    is_about_answer = role in (markers.Role.REASONING, markers.Role.ANSWER)
    return not closes and not is_about_answer and not styles_text(mark[0])


def key_after(source: Source, name: str, offset: int) -> re.Match[str] | None:
    """One of the tool's keys, or a key such as `arguments`, that is used as a key after `offset`.

    It finds arguments in any notation: `write_file path=a`, `write_file⏎args:⏎  path: a`.
    """
    for _ in range(_MAX_LABELS + 1):
        found = _NEXT_KEY.match(source.text, offset)
        if found is None:
            return None
        key = found["key"] or found["flag"]
        if found["tag"] or key in ARGUMENT_KEYS:
            return found
        # In the usage line `search <query>`, no tag is ever closed.
        is_usage = source.text.startswith(">", found.end()) and found[0].startswith(" <")
        if key and not is_usage and key in source.shape(name).keys:
            return found
        offset = found.end()
    return None


# Formats that no dialect knows


class Attempt(NamedTuple):
    """A tool's name that may open a call in a format that no dialect knows.

    It is refused in two cases:
    - It has a second sign, and stands where a call could run. It must not pass in silence.
    - It may quote a call that follows, as `<use it="note">Send <tool_call>…` does. That call must
      not run in its place.
    """

    name: str
    start: int
    end: int  # What follows this offset shows whether it stands where a call could run.
    has_second_sign: bool
    fence: Fence | None
    is_end_guessed: bool = False  # No bracket or tag closes it, so it may go on past `end`.

    def may_quote(self, offset: int) -> bool:
        """Whether what starts at this later offset may be a part of its arguments."""
        return self.is_end_guessed or offset < self.end


class LooseObject(NamedTuple):
    """A JSON object of the reply that is no call by itself."""

    start: int
    end: int
    fence: Fence | None


class _WrittenName(NamedTuple):
    """A tool's name at one place in the reply."""

    name: str
    start: int
    end: int
    has_key: bool  # One of the tool's keys follows it, used as a key.
    opens_line: bool


def attempt_in_marker(
    source: Source, mark: re.Match[str], word: re.Match[str], fence: Fence | None
) -> Attempt:
    """The attempt of a tag or token that holds a tool's name: `<note>`, `<use it="note">`."""
    text, (start, end) = source.text, mark.span()
    name = tool_named(word[0], source.declarations) or ""
    element = marker_of(mark[0]).element
    has_second_sign = _is_markup_of_call(text[start : word.start()])
    has_second_sign |= key_after(source, name, word.end()) is not None
    if mark[0].endswith("/>"):
        return Attempt(name, start, end, has_second_sign, fence)
    closing_tag = source.closing_tag(element, end) if element else None
    if closing_tag is not None:
        if element == word[0] and closing_tag.start > end:
            # Unlike HTML's `<search><form>…`, `<bash>ls</bash>` and `<read_file>…` are call markup.
            holds_only_text = text.find("<", end) == closing_tag.start
            # In a listing, `<view id="a">Hi</view>` is an element of the listing's own language.
            is_listed = fence is not None and "=" in mark[0]
            has_second_sign |= (holds_only_text and not is_listed) or "_" in name
        return Attempt(name, start, closing_tag.end, has_second_sign, fence)
    is_word_of_sentence = _follows_words(text, start) and text.startswith((" ", ".", ",", "`"), end)
    if is_word_of_sentence:
        return Attempt(name, start, end, has_second_sign, fence)
    guessed_end = _end_of_paragraph(text, end) if element else len(text)
    return Attempt(name, start, guessed_end, has_second_sign, fence, is_end_guessed=True)


def attempt_at_name(source: Source, sign: re.Match[str], fence: Fence | None) -> Attempt | None:
    """The attempt of a name that stands in no tag; None if it is a word like any other."""
    text, (start, end) = source.text, sign.span()
    name = tool_named(sign["word"], source.declarations) or ""
    written = _WrittenName(
        name,
        start,
        end,
        has_key=key_after(source, name, end) is not None,
        opens_line=_opens_line(text, start),
    )
    return (
        _attempt_in_markup(text, written, fence)
        or _attempt_after_label(text, written, fence)
        or _attempt_before_arguments(source, written, fence)
    )


def _opens_line(text: str, offset: int) -> bool:
    """Whether no words but one label, such as `cmd: `, stand before `offset` on its line."""
    is_after_label = _ANY_LABEL.fullmatch(line_before(text, offset)) is not None
    return is_after_label or not _follows_words(text, offset)


def _attempt_in_markup(text: str, written: _WrittenName, fence: Fence | None) -> Attempt | None:
    """`⟦call note⟧` or `note<|args|>`"""
    name, start, end, has_key, opens_line = written
    before, after = markup_before(text, start), _markup_after(text, end)
    goes_on_in_words = text.startswith(" ", end) and text[end + 1 : end + 2].isalpha()
    is_in_markup = (before and not goes_on_in_words) or (after and opens_line)
    if not is_in_markup or is_in_inline_code(line_before(text, start)):
        return None
    opening = before.start() if before else start
    if _is_markup_of_call(text[opening:start] + after):
        return Attempt(name, opening, len(text), True, fence)
    if has_key or not _follows_words(text, opening):
        return Attempt(
            name, opening, _end_of_paragraph(text, end), has_key, fence, is_end_guessed=True
        )
    return None


def _attempt_after_label(text: str, written: _WrittenName, fence: Fence | None) -> Attempt | None:
    """`Tool: note`"""
    name, start, end, has_key, _ = written
    label = _TOOL_LABEL.search(text, max(start - _NEARBY, 0), start)
    if label is None or not _ENDS_LABELLED_NAME.match(text, end):
        return None
    is_in_sentence = not has_key and _SENTENCE_GOES_ON.match(text, end) is not None
    guessed_end = end if is_in_sentence else _end_of_paragraph(text, end)
    return Attempt(name, label.start(), guessed_end, True, fence, is_end_guessed=True)


def _attempt_before_arguments(
    source: Source, written: _WrittenName, fence: Fence | None
) -> Attempt | None:
    """`note{text: a}` or `note text=a`. After words on its line, the name needs one of its keys."""
    text, (name, start, end, has_key, opens_line) = source.text, written
    brace = BRACE_AFTER_NAME.match(text, end)
    if opens_line and (has_key or brace):
        closer = source.balanced_end(brace.end()) if brace else None
        guessed_end = closer or _end_of_paragraph(text, end)
        line_start = start - len(line_before(text, start))
        return Attempt(name, line_start, guessed_end, has_key, fence, is_end_guessed=True)
    if not has_key:
        return None
    if brace:
        closer = source.balanced_end(brace.end()) or len(text)
        return Attempt(name, start, closer, True, fence)
    if assignments := _ASSIGNMENTS.match(text, end):
        return Attempt(name, start, assignments.end(), True, fence)
    return None


def attempt_at_object(source: Source, found: LooseObject) -> Attempt | None:
    """`I use note with {"text": "a"}`: an object that fits a tool which was named just before."""
    text, (start, end, fence) = source.text, found
    words = _WORD.findall(text, max(start - _NEARBY, 0), start)
    for name in dict.fromkeys(tool_named(word, source.declarations) for word in reversed(words)):
        if name is None or not key_after(source, name, start):
            continue
        if source.call(name, start, text[start:end], {}).error is None:
            return Attempt(name, start, end, True, fence)
    return None


def attempt_in_fence(source: Source, fence: Fence) -> Attempt | None:
    """The attempt of a fence such as `tool_code`, in which no call could be read."""
    text = source.text
    end = len(text) if fence.close is None else fence.close
    first_word = _WORD.search(text, fence.body, end)
    if first_word is None:
        return None
    name = tool_between(source, fence.body, end)
    if not name and text.startswith("(", first_word.end()) and first_word[0] != "print":
        name = first_word[0]
    return Attempt(name, fence.body, end, True, fence)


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
        return Attempt(tag, sign.start(), end, has_key, fence, is_end_guessed=True)
    if announces_calls(tag) or tag == "function":
        name = tool_between(source, sign.end(), end)
        return Attempt(name, sign.start(), end, bool(name), fence, is_end_guessed=True)
    return None


def _follows_words(text: str, offset: int) -> bool:
    """Whether words stand before `offset` on its line."""
    return has_words(without_markers(line_before(text, offset)))


def _end_of_paragraph(text: str, offset: int) -> int:
    found = _PARAGRAPH_END.search(text, offset)
    return found.start() if found else len(text)
