"""Signs that a call starts, whether or not any dialect can read it.

These make the reader fail closed: in a format that no row knows, a call is still seen, and
refused, and what follows it is not searched, because it may be the inside of its strings.
"""

import re
from functools import cached_property, lru_cache
from typing import Any

from argguard._calls.text import dialects, python_calls
from argguard._calls.text.source import Source
from argguard._pipeline.extract import markers
from argguard._pipeline.schema.shape import Shape

# A marker that announces calls, by its family: `<tool_call>`, `[TOOL_CALLS]`, `<|START_ACTION|>`.
_ANNOUNCES = re.compile(
    r"tool.?(?:call|request|use|code)|function.?call|tools_prefix|python_(?:tag|start)"
    r"|start_action|invoke|\|\W*+calls\b(?!\|)|｜ calls|open\|> ?tools|\Afunction(?: ?name)?=",
    re.I,
)
# The closing tag of one argument or of a call: `</parameter>`, `</arg_value>`, `</invoke>`.
_CLOSES_ARGUMENT = re.compile(r"</.*(?:param(?:eter)?|(?:arg|param)_(?:value|key))(?::\w++)?>")
_CLOSES_CALL = re.compile(r"(?:</|\[/).*(?:invoke|function|tool.?call)|<tool_call\|>", re.I)
# Tags that only style a word: `<b>get_tide</b>`.
_STYLES_TEXT = re.compile(r"</?(?:[abipu]|em|strong|code|tt|kbd|span|li|t[dh]|h\d|d[td]|br)\b")
# A result that the model made up, its user's next turn, or ReAct's answer to the user.
_NO_MORE_CALLS = (
    r"(?<!`)(?:<(?:tool_response|tool_result|function_results)>|\[TOOL_RESULTS\]"
    r"|<(?:\|im_start\||\|start_header_id\||start_of_turn)>(?:user|tool|ipython)"
    r"|<[|｜](?:[uU]ser|observation|tool▁outputs▁begin)[|｜]>)"
    r"|(?<![^\n])(?:\*\*)?Final Answer(?:\*\*)?:"
)
# `[name(`, also after lines of comment.
CALL_LIST = rf"\[(?:\s*+#[^\n]{{0,200}}+\n){{0,9}}+\s*+{python_calls.NAME}\("
# `save(text=` at the start of a line: no declared tool, but its strings are text.
_OTHER_CALL = rf"(?<![^\n])[ \t]{{0,40}}+(?!§\(){python_calls.NAME}\(\s*+{python_calls.NAME}\s*+="
# A call's tag that is cut off, or has lost its `>`: `<function=get_ti`, `<|tool_call_be`.
_UNFINISHED_TAG = (
    r"<[|｜]?(?:\w{1,20}+:|\w{4}｜ ?)?(?:function[= ]|invoke |tool[_▁]call)(?![^<>\n]{0,200}+>)"
)

# What stands before a name in a tag or in other markup: `<call tool="`, `@@`, `[[`, `⟦call `.
_MARKUP_BEFORE = re.compile(
    r"""(?:<(?:[^\s<>][^<>\n]{0,80}[=:]["']?)?|[⟦⟨〈【◁][^⟧⟩〉】▷\n]{0,20}+|(?:```|~~~)"""
    r"""|\[(?:\[|[A-Za-z_]{1,20}+(?:[:=] ?|(?<=[A-Z]) ))"""
    r"|(?<![^\n])(?:[@%$!^§=]{1,4}+|\[\w++[:_][\w:]++\]) ?|<<[^<>\n]{1,60}+>>\s?)\Z"
)
# A label that is all that stands before a name on its line, or the line above it: `Tool: `,
# `**Action:** `, `[Calling tool: `, `[[ ## next_tool_name ## ]]⏎`.
_TOOL_LABEL_BEFORE = re.compile(
    r"(?:\A|\n)[*#\[ ]*+(?:[a-z]++[ _])??(?:tool|action|function)(?:[ _](?:name|call))?"
    r"(?:\**+:[* ]*+| ## \]\]\r?\n)\Z",
    re.I,
)
# After a labelled name: `[Oslo]`, ` with`, or the line's end. A description shows a mere listing.
_ENDS_LABELLED_NAME = re.compile(r"\[| with\b|[* \r]*+(?:\Z|\n(?![\s*-]*+(?i:desc|purpose)))")
# What stands after it: `NAME{`, `NAME: {`, `NAME>{`.
_BRACE_AFTER = re.compile(r"""[ >:=|"'\]]{0,4}+(?=\{)""")
# A marker right after a name that starts its line: `NAME<|args|>`.
_MARKER_AFTER = re.compile(r"[ \t]{0,4}+\n?(?=<<?[^\s<>]|\[[A-Z_]{3}|\[\w++[:_]|[⟦⟨〈【◁])")
_LINE_START = re.compile(r"(?:\A|[\n>:.=\]])[ \t]{0,8}+\Z")

# Markup that is no tag or token: what a dialect puts before every tag, and Phi's `functools[`.
_PREFIXES = [row.prefix for row in dialects.DIALECTS.values() if isinstance(row, dialects.Nested)]
_PREFIXES.append(r"(?<![^\s>])functools(?=\[)")
# Markup that may stand around a call.
_WRAPPER = (
    rf"(?P<marker>{'|'.join(markers.MARKER)})|(?P<fence>(?:```++|~~~++)[\w+-]{{0,30}}+)"
    rf"|(?P<prefix>{'|'.join(_PREFIXES)})"
)
WRAPPER = re.compile(_WRAPPER)
_NAMESPACE = r"(?:(?:functions|default_api)\.)?"


def _any_of(names: tuple[str, ...]) -> str:
    spellings = [re.escape(name).replace("_", r"\\?_") for name in sorted(names, key=len)[::-1]]
    return f"{_NAMESPACE}(?:{'|'.join(spellings) or '(?!)'})"


@lru_cache(maxsize=128)
def signs(names: tuple[str, ...]) -> re.Pattern[str]:
    """The landmarks that only calls have, for the layout's cursor."""
    declared = _any_of(names)
    return re.compile(
        rf"(?P<no_more_calls>{_NO_MORE_CALLS})|(?P<header>{dialects.OTHER_STARTS})"
        rf"|(?P<unfinished>{_UNFINISHED_TAG})|(?P<call_list>{CALL_LIST})"
        rf"|(?P<other_call>{_OTHER_CALL.replace('§', declared)})"
        rf"|(?P<name>(?<![\w-])(?P<print>print\((?=default_api\.))?"
        rf"(?P<written>{declared})(?![\w-]|\\_|\.(?!call\()\w))"
    )


class Starts:
    """Where a call may start, in a text that may still grow.

    `markup` finds wrappers and the signs of marked calls. `bare` matches what a reply starts with
    if it is nothing but calls: JSON, a list of calls, or a tool's name that opens no sentence.
    """

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names
        name = rf"{_any_of(names)}(?![\w-])"
        in_markup = _MARKUP_BEFORE.pattern.removesuffix(r"\Z")
        self.markup = re.compile(
            rf"{_UNFINISHED_TAG}|{dialects.OTHER_STARTS}|{in_markup}{name}|{_WRAPPER}"
            rf"|(?<![\w-]){name}(?:{_BRACE_AFTER.pattern}|{_MARKER_AFTER.pattern}(?!</))"
        )
        self.bare = re.compile(
            rf"(?:\[\s*+)?\{{|{CALL_LIST}|(?:print\()?{name}(?![,:]? [^\W\d]++[ ,.])"
        )

    def opens_call(self, found: re.Match[str]) -> bool:
        """Whether a match of `markup` is more than a wrapper."""
        written = found[0]
        if not found["marker"]:
            return announces_calls(written) if found["fence"] else not found["prefix"]
        if markers.marker_of(written).role is markers.Role.REASONING:
            return False
        is_named = not styles_text(written) and any(name in written for name in self._names)
        is_of_call = announces_calls(written) or closes_call(written) or closes_argument(written)
        return (is_named or is_of_call) and not markers.is_spoken_of(found)

    def first_unfinished(self, text: str, offset: int) -> int:
        """The first place from `offset` on where more text could change what `markup` finds."""
        found = self._unfinished[0].search(text, offset, partial=True)
        return found.start() if found else len(text)

    def may_become_bare(self, text: str, offset: int) -> bool:
        return self._unfinished[1].match(text, offset, partial=True) is not None

    @cached_property
    def _unfinished(self) -> list[Any]:
        """Patterns that never match whole, so a partial match shows that the text ran out."""
        import regex  # Only here: a whole reply does not need it, and it is slow to import.

        return [regex.compile(rf"(?:{p.pattern})[\s\S](?!)") for p in (self.markup, self.bare)]


starts = lru_cache(maxsize=128)(Starts)


def name_in(source: Source, start: int, end: int) -> str:
    """A declared name that is a whole word of the markup at `start`, and no part of a path."""
    pattern, offset = signs(tuple(source.declarations)), start + 1
    while sign := pattern.search(source.text, offset, end):
        if sign["written"] and not source.text.endswith(("/", "#", "."), 0, sign.start()):
            return sign["written"].replace("\\_", "_")
        offset = sign.start() + 1
    return ""


def announces_calls(marker: str) -> bool:
    return _ANNOUNCES.search(marker.lstrip("<[")) is not None


def closes_argument(marker: str) -> bool:
    return _CLOSES_ARGUMENT.match(marker) is not None


def closes_call(marker: str) -> bool:
    return _CLOSES_CALL.match(marker) is not None


def styles_text(marker: str) -> bool:
    return _STYLES_TEXT.match(marker) is not None


def brace_after(text: str, name_end: int) -> int | None:
    """The offset of a brace that stands right after a name."""
    gap = _BRACE_AFTER.match(text, name_end)
    return gap.end() if gap else None


def stands_in_markup(text: str, start: int) -> bool:
    return _MARKUP_BEFORE.search(text[max(start - 100, 0) : start]) is not None


def is_labelled_as_tool(text: str, start: int, end: int) -> bool:
    """Whether the name between these offsets is the value of a label such as `Tool:`."""
    label = _TOOL_LABEL_BEFORE.search(text, max(start - 60, 0), start)
    return label is not None and _ENDS_LABELLED_NAME.match(text, end) is not None


def marker_after(text: str, start: int, end: int) -> int | None:
    """Where a tag or token follows the name between these offsets, unless that ends a sentence."""
    gap = _MARKER_AFTER.match(text, end)
    return gap.end() if gap and _LINE_START.search(text[max(start - 10, 0) : start]) else None


def own_key_follows(text: str, name_end: int, shape: Shape) -> bool:
    """`write_file path=a`, or YAML's `write_file⏎args:⏎  path: a`: arguments in any notation."""
    pattern = _own_key(shape)
    return pattern is not None and pattern.match(text, name_end) is not None


@lru_cache(maxsize=256)
def _own_key(shape: Shape) -> re.Pattern[str] | None:
    if not (keys := "|".join(map(re.escape, filter(None, shape.keys)))):
        return None
    # Between the two may stand punctuation and one label, but no sentence and no bullet.
    gap = r"[^\w`*.(-]{1,40}+"
    return re.compile(
        rf"{gap}(?:\w{{1,20}}+(?=[^\w ]){gap})??(?:--(?:{keys})\b|(?:{keys})[\"']? ?[=:>])"
    )
