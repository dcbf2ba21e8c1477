"""The markers that models put around their reasoning, whose drafts are never the answer."""

import re

_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning|reflection|scratchpad)"
_UNQUOTED = r"<(?!(?<=`<)/?\w++>`)"  # In backticks, a tag is only spoken of.
OPENER = (
    rf"{_UNQUOTED}(?i:{_TAG}(?: [^<>\n]{{0,80}})?>)|\[THINK\]|◁think▷|```{_TAG}(?=\r?\n)"
    r"|<\|(?:think|begin_of_thought|START_THINKING)\|>"
    r"|<\|channel\|>analysis<\|message\|>|<\|channel>thought"
    r"|\Aanalysis(?=[A-Z])"  # What is left of gpt-oss's channel once a server drops the tokens.
    r"|\AThinking\.\.\.(?=(?s:.*?)\n\.\.\.done thinking\.)"  # Ollama's terminal output.
)
CLOSER = (
    rf"{_UNQUOTED}(?i:/{_TAG}>)|\[/THINK\]|◁/think▷"
    r"|<\|(?:end_of_thought|END_THINKING)\|>|<channel\|>"
)

_CLOSER_OR_END_TOKEN = re.compile(rf"{CLOSER}|<\|end\|>")
_MARKER = re.compile(rf"(?P<opener>{OPENER})|{CLOSER}")
_OWN_CLOSERS = {  # By the opener's first character.
    "`": re.compile(r"```(?!\w)"),
    "a": re.compile("assistant(?:final|commentary)"),
    "T": re.compile(r"\n\.\.\.done thinking\."),
}
_OPEN_STRING = re.compile(r"""[:,\[{]\s*+(?:'[^']*+|"[^"]*+|“[^”]*+)\Z""")
_TAG_NAME = re.compile(r"<([\w:]+)")


def end_of_block(text: str, opener: re.Match[str]) -> int:
    """The offset after the block. All that follows an unclosed one is reasoning."""
    tag = _TAG_NAME.match(opener[0])
    closer = re.compile(f"</{tag[1]}>", re.I) if tag else _CLOSER_OR_END_TOKEN
    found = _OWN_CLOSERS.get(opener[0][0], closer).search(text, opener.end())
    return found.end() if found else len(text)


def lone_closer(text: str, offset: int, inside_string: bool) -> int | None:
    """The offset after a closer whose opener was in the prompt: all before it was reasoning.

    After a string that went wrong the marker may be part of that string, so there it counts
    only at the edge of a line. Nor does it count inside a later string of the broken value.
    """
    marker = _MARKER.search(text, offset)
    if marker is None or marker["opener"]:
        return None
    start, end = marker.span()
    at_line_edge = text[start - 1 : start] == "\n" or text[end : end + 1] in ("\n", "\r")
    if inside_string:
        return end if at_line_edge else None
    in_later_string = text.count('"', offset, start) % 2 or _OPEN_STRING.search(
        text, max(offset, start - 200), start
    )
    return None if in_later_string else end


def without_reasoning(text: str, before: int) -> str:
    """`text` from the last block of reasoning that ends before the offset `before`."""
    ends = [marker.end() for marker in _MARKER.finditer(text, 0, before) if not marker["opener"]]
    return text[ends[-1] :] if ends else text
