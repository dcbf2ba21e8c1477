"""Dialects in which markers give the tool's name, and a JSON object follows."""

import re
from dataclasses import dataclass

from argguard._calls.declarations import checked_call
from argguard._calls.source import Read, Source
from argguard._pipeline.syntax.found import end_of, scan_at
from argguard._pipeline.syntax.refusals import Refusal

NAME = r"(?P<name>[^\s<>\[\]{}()\"'`]{1,200}+)"
_FENCE = re.compile(r"\s*+(```[a-z]*+\s*+)?")
_OPENERS = ("{", "[", '"')


@dataclass(frozen=True)
class Headed:
    marker: str  # What announces such a call. `header` is matched where it begins.
    header: str  # With the groups `name` and, if the dialect has one, `id`.
    closer: str | None = None  # Shows that the model finished the call.

    def read(self, source: Source, start: int) -> Read | None:
        header = re.compile(self.header).match(source.text, start)
        if header is None:
            return None
        return read_arguments(
            source, header["name"], header.end(), self.closer, header.groupdict().get("id")
        )


def _label(words: str) -> str:
    """One of ReAct's labels, which models also number and set in bold."""
    return rf"(?:\*\*)?{words}(?: \d++)?(?::\*\*|\*\*:|:)"


_DEEPSEEK_BEGIN, _DEEPSEEK_END = "<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>"
_HARMONY_HEADER = r"(?:\s*+(?:<\|channel\|>\w++|<\|constrain\|>\w*+|json|code))*+\s*+<\|message\|>"

DIALECTS = {
    "llama3_function": Headed("<function=", rf"<function={NAME}>(?=\s*+[{{`])", "</function>"),
    "mistral": Headed(
        r"\[TOOL_CALLS\]",
        rf"\[TOOL_CALLS\]\s*+{NAME}(?:\[CALL_ID\](?P<id>\w++))?(?:\[ARGS\]|(?=\{{))",
    ),
    "deepseek_v3": Headed(
        _DEEPSEEK_BEGIN, rf"{_DEEPSEEK_BEGIN}function<｜tool▁sep｜>{NAME}", _DEEPSEEK_END
    ),
    "deepseek_v31": Headed(
        _DEEPSEEK_BEGIN, rf"{_DEEPSEEK_BEGIN}{NAME}<｜tool▁sep｜>", _DEEPSEEK_END
    ),
    "kimi_k2": Headed(
        r"<\|tool_call_begin\|>",
        r"<\|tool_call_begin\|>\s*+(?P<id>(?:functions\.)?(?P<name>[^\s<>]{1,200}):\d++)\s*+"
        r"<\|tool_call_argument_begin\|>",
        r"<\|tool_call_end\|>",
    ),
    "harmony": Headed(
        r"(?:(?<=assistant )|(?<=commentary )|(?<=analysis ))to=",
        rf"to=(?:functions\.)?{NAME}{_HARMONY_HEADER}",
        r"<\|call\|>",
    ),
    "solar": Headed(
        r"<\|tool_call:begin\|>",
        rf"<\|tool_call:begin\|>(?P<id>[^\s<>]++)<\|tool_call:name\|>{NAME}<\|tool_call:args\|>",
        r"<\|tool_call:end\|>",
    ),
    "react": Headed(
        rf"(?<![^\n]){_label('Action')}(?=[^\n]{{1,200}}+\s++\**+Action)",
        rf"{_label('Action')}[ ]*+[`\[]?{NAME}[`\]]?\s++{_label('Action(?: [0-9]++)? Input')}",
    ),
}


def read_arguments(
    source: Source, name: str, offset: int, closer: str | None = None, id: str | None = None
) -> Read:
    text = source.text
    fence = _FENCE.match(text, offset)
    assert fence is not None  # It matches the empty string.
    start = fence.end()
    endings = [ending for ending in (closer, fence[1] and r"```(?!\w)") if ending]
    ending = re.compile("|".join(endings)) if endings else None
    if ending and ending.match(text, start):
        return Read([source.call(name, "{}", {}, id)], start)
    if not text.startswith(_OPENERS, start):
        refusal = Refusal("cut_off" if start == len(text) else "no_json", start)
        return Read([source.refused(name, refusal, id)], None, refusal)
    options = source.options(name)
    try:
        found = scan_at(text, start, source.shape(name), options, ending)
        end = end_of(found, text)
    except Refusal as refusal:
        read = source.broken(name, refusal, start, id)
        if options.repair != "salvage":
            return read
        guess = checked_call(name, text[start : read.end], source.declarations, id=id)
        is_guess = any(repair.lossy for repair in guess.repairs)
        return read._replace(calls=[guess]) if is_guess else read
    return Read([source.call(name, found.encoded, found.repairs, id)], end)
