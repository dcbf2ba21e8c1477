"""The markers that models put around their reasoning, whose drafts are never the answer."""

import re

_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning|reflection|scratchpad)"
OPENER = (
    rf"(?i:<{_TAG}(?: [^<>\n]{{0,80}})?>)|\[THINK\]|◁think▷|<\|(?:think|begin_of_thought)\|>"
    r"|<\|channel\|>analysis<\|message\|>|<\|channel>thought"
)
CLOSER = rf"(?i:</{_TAG}>)|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<channel\|>"

_CLOSER_OR_END_TOKEN = re.compile(rf"{CLOSER}|<\|end\|>")
_MARKER = re.compile(rf"(?P<opener>{OPENER})|{CLOSER}")
_TAG_NAME = re.compile(r"<([\w:]+)")


def end_of_block(text: str, opener: re.Match[str]) -> int:
    """The offset after the block. All that follows an unclosed one is reasoning."""
    tag = _TAG_NAME.match(opener[0])
    closer = re.compile(f"</{tag[1]}>", re.I) if tag else _CLOSER_OR_END_TOKEN
    found = closer.search(text, opener.end())
    return found.end() if found else len(text)


def lone_closer(text: str, offset: int, inside_string: bool) -> int | None:
    """The offset after a closer whose opener was in the prompt: all before it was reasoning.

    After a string that went wrong the marker may be part of that string, so there it counts
    only at the edge of a line.
    """
    marker = _MARKER.search(text, offset)
    if marker is None or marker["opener"]:
        return None
    start, end = marker.span()
    at_line_edge = text[start - 1 : start] == "\n" or text[end : end + 1] in ("\n", "\r")
    return end if at_line_edge or not inside_string else None


def without_reasoning(text: str, before: int) -> str:
    """`text` from the last block of reasoning that ends before the offset `before`."""
    ends = [marker.end() for marker in _MARKER.finditer(text, 0, before) if not marker["opener"]]
    return text[ends[-1] :] if ends else text
