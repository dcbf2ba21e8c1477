"""Tags and control tokens: what each one is, judged by its name, and where reasoning ends."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from argguard._pipeline.extract import lines

_BAR = "|｜‖"
# The word after a token that names a role or a channel, and so is no prose: `<|start|>assistant`.
_LABEL = (
    r"[ ]{0,2}+(?:analysis\s*+<\|message\|>|(?:assistant(?: to=(?:self|user))?|commentary|analysis"
    r"|final|json|response|message|tools|think\w*+|thought|reasoning)(?=\s*+<[|｜]| to=|\r?\n|\Z))"
)
_FAMILY = "think|thought|reasoning|scratchpad|思考"
FAMILY_OF_REASONING = re.compile(_FAMILY, re.I)
_WORD = r"[A-Za-z][\w:.-]{1,60}+"
# Each alternative starts with a literal, which lets the engine skip all other text in C.
MARKER = (
    rf"<[{_BAR}][^<>\n]{{1,100}}>(?:{_LABEL})?",  # <|end|>, <|channel|>final
    # <a b="c">, <思考>
    rf"</?[A-Za-z一-龥{_BAR}][\w:.{_BAR}-]{{0,60}}+(?:[ =/][^<>{{}}\[\]\n]{{0,200}})?>",
    r"\[(?!TRUE|FALSE|NULL)[A-Z][A-Z_ ]{2,40}+\]",  # [INST]
    rf"\[/{_WORD}\]",  # [/plan]
    *(rf"{pair[0]}/?{_WORD}{pair[1]}" for pair in ("◁▷", "⟦⟧", "⟨⟩", "〈〉", "【】", "«»", "‹›")),
    # Prose has these brackets too, so they need the name of reasoning: `(think)`, `{{/think}}`.
    *(
        rf"\{opener}\{opener}?/?(?=[\w:.-]{{0,30}}?(?i:{_FAMILY}))"
        rf"{_WORD}\{closer}\{closer}?"
        for opener, closer in ("[]", "()", "{}")
    ),
)
_ANY_MARKER = re.compile("|".join(MARKER))

# Reasoning is known by the family of its name, as in `<seed:think>`. The few markers whose names
# show no family are listed: gpt-oss's `analysis` channel, Muse's, Apertus's, Gemma's and Apriel's.
_REASONING = re.compile(
    rf"{_FAMILY}|reflection"
    r"|analysis\s*+<\|message|to=self|inner_(?:prefix|suffix)"
    r"|\A(?:ctrl[12]|channel\||begin final response)\Z"
)
# The name of a token that closes something: `/think`, `end_think`, `inner_suffix`, `channel|`
_CLOSING = re.compile(
    r"\A[|｜‖]*+/|\A[^|]++\|\Z|(?<![a-z])(?:end|close|stop|suffix|eo[mst]\b)"
    r"|\A(?:ctrl2|begin final response)\Z"
)
# A tag that has no closing tag, because another of its kind follows: `<end_of_turn>`, `<ctrl7>`.
_UNPAIRED = re.compile(r"(?<![a-z])(?:begin|start|end)(?![a-z])|\A[a-z]{3,}+_?\d++\Z|\|\Z")
# Markup around calls: `<tool_calls>`, `<|START_ACTION|>`, `[ARGS]`, but not `<tool_response>`.
_AROUND_CALLS = re.compile(
    r"(?!.*(?:res[pu]|output)).*(?:tool|call|function|invoke|action|python|args)"
)
# Markup that holds the answer, or ends the turn: `<final_answer>`, `<|im_end|>`.
_AROUND_ANSWER = re.compile(
    r"/?\|?(?:(?:begin|start|end)_(?:of_)?|content_)?(?:final[_ ]?)?"
    r"(?:answer|response|output|solution|json|code|pre|text|content|turn|box|inst|s"
    r"|im_end|eot(?:_id)?|endoftext|return)\|?"
)
# The `a` of `/a` or of `a b="c"`.
_TAG_NAME = re.compile(r"/?([^ =/>]++)")

# What ends a message, and with it reasoning that a control token opened: `<|end|>`.
_END_OF_MESSAGE = re.compile(r"<\|(?:end|eom|end_message|im_end)\|>")
# The change to the user's channel, which ends reasoning whose opener was in the prompt:
# `<|end|><|start|>assistant<|channel|>final`.
_TO_THE_USER = re.compile(
    r"<\|end\|><\|start\|> ?assistant<\|channel\|> ?final"
    r"|<\|end\|><\|begin\|>assistant<\|content\|>"
    r"|<\|end_message\|><\|message_model\|><\|content_text\|>|<\|eom\|><\|start\|>assistant to=user"
)
# Reasoning that words open at the very start of a reply, each with what closes it.
_IN_WORDS = {
    r"analysis(?=[A-Z])": "assistant(?:final|commentary)",  # gpt-oss, once its tokens are dropped
    r"Thinking\.\.\.(?=(?s:.*?)\n\.\.\.done thinking\.)": r"\n\.\.\.done thinking\.",  # Ollama
    r"Here is my thought process:": "Here is my response:",  # Granite 3.2
    r"Here are my reasoning steps:": r"\[BEGIN FINAL RESPONSE\]",  # Apriel
    r"to=self<\|message\|>": r"<\|eom\|>|(?=<\|start\|>)",  # Muse
}
OPENING_WORDS = re.compile(r"\s*+(?:" + "|".join(f"({opener})" for opener in _IN_WORDS) + ")")
# What follows an opener that is meant, even in the middle of a line: `⏎`, `Let me`, ` {`.
_STARTS_REASONING = re.compile(r"[A-Za-z]|[ ]*+(?:[\r\n{\[]|[A-Z]|\Z)")
# The end of text that may still be inside a string: `, "title": "a`.
_OPEN_STRING = re.compile(r"""[:,\[{]\s*+(?:'[^']*+|"[^"]*+|“[^”]*+)\Z""")


class Role(Enum):
    REASONING = auto()
    CALLS = auto()  # It stands around calls.
    ANSWER = auto()  # It stands around the answer, or after it.
    UNKNOWN = auto()


class Marker(NamedTuple):
    role: Role
    closes: bool
    element: str | None  # The name of a tag that has a closing tag. A control token has none.


@lru_cache(maxsize=1024)
def marker_of(written: str) -> Marker:
    """What a text that matches `MARKER` is."""
    inside = written.lstrip("<[({◁⟦⟨〈【«‹").rstrip(">])}▷⟧⟩〉】»›")
    is_tag = written[0] == "<" and inside[0] not in _BAR
    tag = _TAG_NAME.match(inside) if is_tag else None
    name = (tag[0] if tag else inside).lower()  # A tag's attributes are no part of its name.
    # An empty element such as `<think/>` holds no draft.
    role = Role.ANSWER if written.endswith("/>") else _role_of(name)
    if tag and not _UNPAIRED.search(tag[1].lower()):
        return Marker(role, closes=name.startswith("/"), element=tag[1])
    return Marker(role, closes=_CLOSING.search(name) is not None, element=None)


def _role_of(name: str) -> Role:
    if _REASONING.search(name):
        return Role.REASONING
    if _AROUND_CALLS.match(name):
        return Role.CALLS
    if _AROUND_ANSWER.fullmatch(name):
        return Role.ANSWER
    return Role.UNKNOWN


def marker_at(text: str, offset: int) -> re.Match[str] | None:
    return _ANY_MARKER.match(text, offset)


def markers_in(text: str, start: int) -> Iterator[re.Match[str]]:
    return _ANY_MARKER.finditer(text, start)


def without_markers(text: str) -> str:
    return _ANY_MARKER.sub("", text)


def without_markers_of_reasoning(text: str) -> str:
    """`text` with blanks in place of each marker of reasoning, so that every offset holds."""

    def blanked(marker: re.Match[str]) -> str:
        is_reasoning = marker_of(marker[0]).role is Role.REASONING
        return "\n".rjust(len(marker[0])) if is_reasoning else marker[0]

    if opening_words := OPENING_WORDS.match(text):
        text = "\n".rjust(opening_words.end()) + text[opening_words.end() :]
    return _ANY_MARKER.sub(blanked, text)


def is_in_backticks(marker: re.Match[str]) -> bool:
    """Whether the marker is all that a piece of inline code holds."""
    text, (start, end) = marker.string, marker.span()
    follows_backtick = text.endswith("`", 0, start) and not text.endswith("```", 0, start)
    return follows_backtick and text.startswith("`", end)


def is_mentioned(marker: re.Match[str]) -> bool:
    """A marker in inline code or a quotation is a word. So is `(reasoning)` within a line."""
    text, written, start = marker.string, marker[0], marker.start()
    if start == 0 or text[start - 1] == "\n":
        return False
    if lines.is_quoted(text, start, marker.end()):
        return True
    has_brackets_of_prose = written[0] in "([{" and not written.isupper() and "/" not in written
    return has_brackets_of_prose and not marker_of(written).closes


def is_in_mid_sentence(marker: re.Match[str]) -> bool:
    """Whether a sentence goes on around it, as in `a stray <think> tag` or `List<Thought>.`"""
    text, (start, end) = marker.string, marker.span()
    before = text[max(start - 2, 0) : start].rstrip(" ")[-1:]
    follows_word = before.isalpha() or before in (",", "(", "，")
    return follows_word and not _STARTS_REASONING.match(text, end)


def end_of_reasoning(text: str, opener: Marker, start: int) -> int | None:
    """The offset after the block whose body begins at `start`; None if it never closes."""
    if opener.element:
        closers = _closing_tag(opener.element).finditer(text, start)
        return next((closer.end() for closer in closers if not is_mentioned(closer)), None)
    for found in _ANY_MARKER.finditer(text, start):
        role, closes, _ = marker_of(found[0])
        closes_reasoning = role is Role.REASONING and closes and not is_mentioned(found)
        if closes_reasoning or _END_OF_MESSAGE.match(found[0]):
            return found.end()
        if found[0].startswith("<|start|>"):  # The next message starts here.
            return found.start()
    return None


@lru_cache(maxsize=64)
def _closing_tag(name: str) -> re.Pattern[str]:
    return re.compile(rf"</(?i:{re.escape(name)}) ?>")


def end_of_opening_words(opener: re.Match[str]) -> int | None:
    """As `end_of_reasoning`, for reasoning that a match of `OPENING_WORDS` opened."""
    closer = list(_IN_WORDS.values())[(opener.lastindex or 1) - 1]
    found = re.compile(closer).search(opener.string, opener.end())
    return found.end() if found else None


def ends_reasoning_from_prompt(marker: re.Match[str]) -> bool:
    """Whether this is a closer whose opener was in the prompt: all before it was reasoning."""
    role, closes, _ = marker_of(marker[0])
    if role is Role.REASONING:
        return closes
    text, start = marker.string, marker.start()
    if not closes or not _TO_THE_USER.match(text, start):
        return False
    # If a token came earlier, then that one opened the message, and not the prompt.
    return text.find("<|") == start


def closer_after_fault(text: str, fault: int, inside_string: bool) -> int | None:
    """The offset after such a closer, if one shows that a broken value was only a draft.

    After a string that went wrong the marker may be part of that string, so there it counts
    only at the edge of a line. Nor does it count inside a later string of the broken value.
    """
    closer = _next_lone_closer(text, fault)
    if closer is None:
        return None
    start, end = closer.span()
    if inside_string:
        at_line_edge = text.endswith("\n", 0, start) or text.startswith(("\n", "\r"), end)
        return end if at_line_edge else None
    has_open_quote = text.count('"', fault, start) % 2 == 1
    if has_open_quote or _OPEN_STRING.search(text, max(fault, start - 200), start):
        return None
    return end


def _next_lone_closer(text: str, start: int) -> re.Match[str] | None:
    """The next closer of reasoning, unless an opener comes before it."""
    for marker in _ANY_MARKER.finditer(text, start):
        if is_mentioned(marker):
            continue
        if ends_reasoning_from_prompt(marker):
            return marker
        if marker_of(marker[0]).role is Role.REASONING:
            return None
    return None


def _ends_reasoning(marker: re.Match[str]) -> bool:
    return ends_reasoning_from_prompt(marker) and not is_mentioned(marker)


def without_reasoning(text: str, before: int) -> str:
    """`text` from the end of the last reasoning that closes before the offset `before`."""
    markers = _ANY_MARKER.finditer(text, 0, before)
    ends = [marker.end() for marker in markers if _ends_reasoning(marker)]
    return text[ends[-1] :] if ends else text
