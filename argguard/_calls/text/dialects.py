"""The table of dialects: each way to write a call is a row over one of four grammars.

A row's patterns are regular expressions. `header` is tried wherever markup starts, and has the
group `name`. In a row's other patterns, `§` stands for the header's group `prefix` and `¤` for its
group `suffix`, so one row serves every model that puts its own namespace on the same tags.

A marker before JSON or Python that holds the name itself needs no row: `signs.py` knows those
by their family.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Headed:
    """Markers give the name, and an object follows. The header may have the group `id`."""

    header: str
    closer: str | None = None  # It shows that the model finished the call.
    own_spelling: tuple[str, ...] = ()  # Kinds of repair that are the dialect's normal form.


@dataclass(frozen=True)
class Tagged:
    """One tag for each argument, whose value is raw text.

    `parameter` has the group `key`, and `type` if the dialect says which values are text.
    """

    header: str
    parameter: str
    parameter_closer: str
    closer: str
    on_own_lines: bool = False  # A line break after the opening tag, and then the last, is layout.
    is_xml: bool = False  # Values use CDATA and entities.
    ends_at_stop_token: bool = False  # Servers remove the closer, as the token that ends a turn.


@dataclass(frozen=True)
class Nested:
    """One element for each key and each item, to any depth. Every tag starts with `prefix`."""

    header: str
    prefix: str
    closer: str


Dialect = Headed | Tagged | Nested

MINIMAX_PREFIX = r"\]<\]minimax\[>\["
NAME = r"(?P<name>[^\s<>\[\]{}()\"'`]{1,200}+)"
# Between quotes, a name may end in leaked control tokens: `"read<|message|>"`.
_NAME_WITH_TOKENS = NAME.replace("+)", r"+(?:<\|\w++\|>\w*+){0,3}+)")
_KEY = r"(?P<key>[^<>\"'\n]{1,200}+)"
_QUOTE = "[\"']?"


def _label(words: str) -> str:
    """One of ReAct's labels, which models also number and set in bold."""
    return rf"(?:\*\*)?{words}(?: \d++)?(?::\*\*|\*\*:|:)"


def _plamo(*names: str) -> str:
    return r"\s*+".join(rf"<\|plamo:{name}:plamo\|>" for name in names)


_DEEPSEEK_BEGIN, _DEEPSEEK_END = "<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>"
_HARMONY_CHANNEL = r"(?:\s*+(?:<\|(?:channel|constrain)\|> *+\w*+|json|code))*+\s*+<\|message\|>"
# What is left of harmony's header once a server has dropped its tokens: `assistant commentary `.
_HARMONY_WORDS = r"(?:(?<![^\n])(?:assistant ?)?(?:commentary ?)?|(?<![^\s>]))"
_DSML = r"[｜|‖]{1,2}+[DG][SC]ML[｜|‖]{1,2}+ ?"
_GEMMA_SPELLING = ("bare_key", "special_token")
_QWEN_TAGS = (rf"<parameter={_KEY}>", "</parameter>", "</function>")

DIALECTS: dict[str, Dialect] = {
    "llama3_function": Headed(rf"<function={NAME}(?:>(?=\s*+[{{`])| ?(?=\{{))", "</function>"),
    "mistral": Headed(rf"\[TOOL_CALLS\]\s*+{NAME}(?:\[CALL_ID\](?P<id>\w++))?(?:\[ARGS\]|(?=\{{))"),
    "mistral_stripped": Headed(rf"{NAME}(?:\[CALL_ID\](?P<id>\w++))?\[ARGS\]"),
    "deepseek_v3": Headed(rf"{_DEEPSEEK_BEGIN}function<｜tool▁sep｜>{NAME}", _DEEPSEEK_END),
    "deepseek_v31": Headed(rf"{_DEEPSEEK_BEGIN}{NAME}<｜tool▁sep｜>", _DEEPSEEK_END),
    "kimi_k2": Headed(
        r"<\|tool_call_begin\|>\s*+(?P<id>(?:functions\.)?(?P<name>[^\s<>]{1,200}):\d++)\s*+"
        r"<\|tool_call_argument_begin\|>",
        r"<\|tool_call_end\|>",
    ),
    "harmony": Headed(
        rf"to=(?:functions\.)?{NAME}{_HARMONY_CHANNEL}(?!\s*+<(?!\|call))(?<!xml<\|message\|>)",
        r"<\|call\|>",
    ),
    "harmony_stripped": Headed(
        rf"{_HARMONY_WORDS}to=functions\.{NAME}(?: ++(?:commentary|json|code))*+\s*+(?=\{{)"
    ),
    "function_element": Headed(rf"<function>\s*+{NAME}\s*+</function>(?=\s*+\{{)", "</tool_call>"),
    "solar": Headed(
        rf"<\|tool_call:begin\|>(?P<id>[^\s<>]++)<\|tool_call:name\|>{NAME}<\|tool_call:args\|>",
        r"<\|tool_call:end\|>",
    ),
    "plamo3": Headed(
        rf"{_plamo('begin_tool_name')}\s*+{NAME}\s*+"
        rf"{_plamo('end_tool_name', 'begin_tool_arguments')}"
        r"(?:\s*+<\|plamo:constrain\|>\s*+json)?(?:\s*+<\|plamo:msg\|>)?",
        _plamo("end_tool_arguments"),
    ),
    "gemma4": Headed(
        rf"<\|tool_call>\s*+(?:call)?:{NAME}\s*+(?=\{{)", r"<tool_call\|>", _GEMMA_SPELLING
    ),
    "functiongemma": Headed(
        rf"<start_function_call>\s*+call:{NAME}\s*+(?=\{{)", "<end_function_call>", _GEMMA_SPELLING
    ),
    "gemini": Headed(rf"(?:call:)?default_api:{NAME}(?=\{{)", None, _GEMMA_SPELLING),
    "react": Headed(
        rf"{_label('Action')}[ ]*+[`\[]?{NAME}[`\]]?\s++{_label('Action(?: [0-9]++)? Input')}"
    ),
    "seed_oss": Tagged(rf"<seed:tool_call>\s*+<function={NAME}>(?!\s*+\{{)", *_QWEN_TAGS),
    "qwen3_coder": Tagged(
        rf"<function={NAME}(?:>|(?=\n<parameter=))", *_QWEN_TAGS, on_own_lines=True
    ),
    "glm": Tagged(
        rf"<(?P<prefix>\w++\||)(?:iquest_)?tool_call(?P<suffix>:\w++|)>\s*+{NAME}\s*+"
        r"(?:<tool_sep(?P=suffix)>|(?=<(?P=prefix)(?:arg|param)_key|</(?P=prefix)\w*tool_call))",
        r"<§(?:arg|param)_key¤>(?P<key>[^<>]{1,200}+)</§(?:arg|param)_key¤>\s*+"
        r"(?:<§arg_type¤>(?P<type>[^<>]{1,200}+)</§arg_type¤>\s*+)?<§(?:arg|param)_value¤>",
        "</§(?:arg|param)_value¤>",
        "</§(?:iquest_)?tool_call¤>",
    ),
    "laguna": Tagged(
        rf"<user>{NAME}\s*+(?=<arg_key>)",
        rf"<arg_key>{_KEY}</arg_key>\s*+<arg_value>",
        "</arg_value>",
        "</user>",
    ),
    "minimax_m3": Nested(
        rf"{MINIMAX_PREFIX}<invoke name={_QUOTE}{NAME}{_QUOTE}>", MINIMAX_PREFIX, "invoke"
    ),
    "invoke_param": Tagged(
        rf"<(?P<prefix>\w++:|)invoke\s++name={_QUOTE}{NAME}{_QUOTE}\s*+>(?=\s*+<(?P=prefix)param\s)",
        rf"<§param\s++name={_QUOTE}{_KEY}{_QUOTE}\s*+>",
        "</§param>",
        "</§invoke>",
    ),
    "invoke": Tagged(
        rf"<(?P<prefix>\w++:|)invoke\s++name={_QUOTE}{_NAME_WITH_TOKENS}{_QUOTE}\s*+>",
        rf"<§parameter\s++name={_QUOTE}{_KEY}{_QUOTE}\s*+>",
        "</§parameter>",
        "</§invoke>",
    ),
    "dsml": Tagged(
        rf'<{_DSML}invoke name="{NAME}"\s*+>',
        rf'<{_DSML}parameter name="{_KEY}"(?: string="(?P<type>true|false)")?\s*+>',
        f"</{_DSML}parameter>",
        f"</{_DSML}invoke>",
    ),
    "kimi_k3": Tagged(
        rf'<\|open\|>(?:tools)?call tool="{NAME}"(?: index="\d++")?<\|sep\|>',
        rf'<\|open\|>argument key="{_KEY}"(?: type="(?P<type>\w++)")?<\|sep\|>',
        r"<\|close\|>argument<\|sep\|>",
        r"<\|close\|>call<\|sep\|>",
    ),
    "minicpm5": Tagged(
        rf"<function[\sĠ]*+name={_QUOTE}{NAME}{_QUOTE}\s*+>",
        rf"<param[\sĠ]*+name={_QUOTE}{_KEY}{_QUOTE}\s*+>",
        "</param>",
        "</function>",
        is_xml=True,
    ),
    "beam": Tagged(
        rf"to={NAME}{_HARMONY_CHANNEL}(?<=xml<\|message\|>)",
        rf'<rfl:parameter name="{_KEY}">',
        "</rfl:parameter>",
        r"(?=<\|(?:end|call)\|>)",
        on_own_lines=True,
        ends_at_stop_token=True,
    ),
}

# Cline's tags are named after the tool and its keys: `<read_file><path>a</path></read_file>`. Any
# element has this form, so the row is tried only at a declared name, and has no header or closers.
ELEMENTS = Tagged("", r"<(?P<key>[^\W\d][\w.-]{0,99}+)>", "", "", on_own_lines=True)

# Where a header starts that is no tag or token, and so no landmark of the layout: `to=`, `Action:`.
OTHER_STARTS = (
    r"(?<![^\s>])to=(?!(?:self|user|commentary)\b)(?=[^\s<>]{1,200}+(?: json| code)? *+<\|)"
    rf"|{_HARMONY_WORDS}to=functions\.(?=[^\n<{{]{{1,250}}+\s*+\{{)"
    rf"|{MINIMAX_PREFIX}(?=<invoke)|(?:call:)?default_api:"
    rf"|(?<![^\n]){_label('Action')}(?=[^\n]{{1,200}}+\s++\**+Action)"
)
_HEADERS = [(row, re.compile(row.header)) for row in DIALECTS.values()]


class Header(NamedTuple):
    row: Dialect
    match: re.Match[str]


def header_at(text: str, start: int) -> Header | None:
    """The first row whose header matches here."""
    for row, pattern in _HEADERS:
        if header := pattern.match(text, start):
            return Header(row, header)
    return None
