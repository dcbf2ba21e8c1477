"""Finding the calls in a reply: one pass from left to right, so no value is searched for calls."""

import re
from functools import lru_cache
from typing import NamedTuple, Unpack

from argguard._calls import envelopes, headed, pythonic, tagged
from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Tools, declarations_of
from argguard._calls.selection import Group, Standing, select
from argguard._calls.source import Read, Source
from argguard._pipeline.errors import GuardError
from argguard._pipeline.options import Limits, OptionArguments
from argguard._pipeline.schema.shape import ANY
from argguard._pipeline.strict import too_large
from argguard._pipeline.syntax import reasoning
from argguard._pipeline.syntax.candidates import Look, look_at
from argguard._pipeline.syntax.reader import as_text
from argguard._pipeline.syntax.refusals import Refusal
from argguard._pipeline.syntax.scan import skip_blank

_DIALECTS: list[headed.Headed | tagged.Tagged] = [
    *headed.DIALECTS.values(),
    *tagged.DIALECTS.values(),
]
# Markers after which JSON or Python names the tool, each with the closer that it has.
_ANNOUNCERS = {
    "<tool_call>": "</tool_call>",
    "<tool_calls>": "</tool_calls>",
    "<function_call>": "</function_call>",
    "<functioncall>": "</functioncall>",
    "<|python_tag|>": r"<\|eo[mt]_id\|>",
    "<|python_start|>": r"<\|python_end\|>",
    "[TOOL_CALLS]": None,
}
# What opens a group of calls, where the text stops before the first of them has begun.
_EMPTY_SECTION = (
    r"(?:<\|tool_calls(?:_section_begin)?\|>|<｜tool▁calls▁begin｜>|<｜DSML｜ ?\w*calls>"
    r"|<function_calls>|<minimax:tool_call>)(?=\s*+(?:<[^<>]{0,40})?\Z)"
)
_MARKERS = "|".join(
    dict.fromkeys([*(d.marker for d in _DIALECTS), *map(re.escape, _ANNOUNCERS), _EMPTY_SECTION])
)
_VALUE_CLOSERS = "|".join(dict.fromkeys(d.parameter_closer for d in tagged.DIALECTS.values()))
_CALL_LIST = rf"\[(?:\s*+#[^\n]{{0,200}}+\n){{0,9}}+\s*+{pythonic.NAME}\("
_KEYWORD_OR_END = re.compile(rf"\s*+(?:(?P<keyword>{pythonic.NAME}\s*+=|\{{|\Z)|(?P<empty>\)))?")
_BARE_CALL = re.compile(rf"{pythonic.NAME}\(")
_ENDS_OR_CALLS = re.compile(r"[\s,;]*+(?:<|```|\Z|\w++\((?:\)|\w++=))")
_NAME_AND_JSON = re.compile(rf"({pythonic.NAME})\s*+(?=\{{)")
_FENCE = re.compile(r"```[a-z]*+")
# A result that the model made up, or ReAct's answer to the user.
_NO_MORE_CALLS = (
    r"(?<!`)(?:<(?:tool_response|tool_result|function_results)>|\[TOOL_RESULTS\]"
    r"|<(?:\|im_start\||\|start_header_id\||start_of_turn)>(?:user|tool|ipython)"
    r"|<[|｜](?:[uU]ser|observation|tool▁outputs▁begin)[|｜]>)"
    r"|(?<![^\n])(?:\*\*)?Final Answer(?:\*\*)?:"
)
_OBSERVATION = re.compile(r"\n(?:\*\*)?(?:Observation(?: \d++)?|Final answer)(?:\*\*)?:")
_OTHER_CALL = rf"(?<![^\n])[ \t]*+{pythonic.NAME}\(\s*+{pythonic.NAME}\s*+="
_BEFORE_MORE_ARGUMENTS = re.compile(r"[\s,]*+(?:(?:<arguments>|<parameters>|Action Input:)\s*+)?")
_MAX_STEPS = 50_000  # Calls, markers and brackets in one reply.
_COST_OF_UNKNOWN_END = 2_000  # Looking for the end may have crossed all the rest of the text.


def read_calls(text: str | bytes, tools: Tools, **options: Unpack[OptionArguments]) -> list[Call]:
    """The calls that a model wrote in `text`, in any dialect. Never raises on model input.

    `tools` is a Toolbox, which has its own options, or a list of declarations. A call is safe to
    run only where its `error` is None.
    """
    declarations = declarations_of(tools, **options)
    if not isinstance(text, str | bytes):
        raise TypeError(f"text must be str or bytes, got {type(text).__name__}")
    limits = [declared.pipeline.options.limits for declared in declarations.values()] or [Limits()]
    max_bytes = max(limit.max_bytes for limit in limits)
    try:
        if len(text) > max_bytes:
            raise too_large(max_bytes)
        source = Source(as_text(text), declarations)
        return select(source, _Walk(source).groups())
    except GuardError as error:
        return [Call(new_call_id(), "", {}, (), error)]


@lru_cache(maxsize=128)
def _landmarks(names: tuple[str, ...]) -> re.Pattern[str]:
    spellings = [re.escape(name).replace("_", r"\\?_") for name in sorted(names, key=len)[::-1]]
    declared = rf"(?<![\w-])(?P<name>{'|'.join(spellings) or '(?!)'})"
    return re.compile(
        rf"(?P<reasoning>{reasoning.OPENER})|(?P<lone_closer>{reasoning.CLOSER})"
        rf"|(?P<marker>{_MARKERS})|(?P<value_closer>{_VALUE_CLOSERS})|(?P<fence>```)"
        rf"|(?P<no_more_calls>{_NO_MORE_CALLS})"
        rf"|(?P<call_list>{_CALL_LIST})|(?P<json>\{{|\[(?!\d))"
        rf"|(?P<call>{declared}(?:\(|(?P<line>[ \t\r]*+\n\s*+(?=(?:```[a-z]*+\s*+)?\{{))))"
        rf"|(?P<other_call>(?![ \t]*+(?:{'|'.join(spellings) or '(?!)'})\(){_OTHER_CALL})"
    )


class _Step(NamedTuple):
    read: Read
    standing: Standing = Standing.MARKED


class _Walk:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = source.text
        self._groups: list[Group] = []
        self._landmarks = _landmarks(tuple(source.declarations))
        self._steps = 0
        self._fence: int | None = None  # Where the body of the open fence starts.
        self._after_action = False

    def groups(self) -> list[Group]:
        text = self._text
        offset: int | None = 0
        while offset is not None and (mark := self._landmarks.search(text, offset)):
            if self._after_action and _OBSERVATION.search(text, offset, mark.start()):
                break  # The model made up the result, and whatever it did next.
            read, standing = self._at(mark)
            self._spend(1 + len(read.calls) + (read.end is None) * _COST_OF_UNKNOWN_END)
            if read.end is None:
                read = self._past_unknown_end(mark, read, standing)
            if read.calls:
                end = len(text) if read.end is None else read.end
                self._groups.append(Group(read.calls, mark.start(), end, standing, self._fence))
            offset = read.end
        return self._groups

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise GuardError("limit", "The reply holds too many calls or brackets. Send fewer.")

    def _past_unknown_end(self, mark: re.Match[str], read: Read, standing: Standing) -> Read:
        """What follows a broken call may be the inside of its strings, so it is not searched."""
        text, start, refusal = self._text, mark.start(), read.refusal
        has_prose = bool(text[max(start - 200, 0) : start].strip(" \r\n`"))
        if has_prose and (after := reasoning.lone_closer(text, start, True)) is not None:
            self._forget()  # It was a draft.
            return Read([], after)
        if standing is Standing.MENTION:
            return Read([], mark.end())
        if read.calls or refusal is None:
            return read
        if not refusal.is_in_string:  # A bracket of the prose, as in [-1, 1[.
            return Read([], max(refusal.offset, mark.end()))
        hides_call = any(name in text[start:] for name in self._source.declarations)
        return Read([self._source.refused("", refusal)] * hides_call, None)

    def _forget(self) -> None:
        self._groups.clear()
        self._fence, self._after_action = None, False

    def _at(self, mark: re.Match[str]) -> _Step:
        source, start = self._source, mark.start()
        match mark.lastgroup:
            case "reasoning":
                return _Step(Read([], reasoning.end_of_block(self._text, mark)))
            case "marker":
                return _Step(self._at_marker(mark))
            case "call_list":
                return self._at_call_list(mark)
            case "call":
                return self._at_name(mark)
            case "json" if look_at(self._text, start, ANY, True)[0] is Look.VALUE:
                return _Step(self._at_json(start), Standing.DATA)
            case "other_call":  # No tool of ours, but its strings are text.
                end = source.balanced_end(start + mark[0].index("("))
                return _Step(Read([], end, Refusal("open_string", start)))
            case "no_more_calls":
                return _Step(Read([], None))
            case "lone_closer":
                self._forget()
            case "fence":
                self._fence = mark.end() if self._fence is None else None
            case "value_closer" if self._groups:  # A value held its own closing tag.
                last = self._groups[-1].calls
                last[-1] = source.refused(last[-1].name, Refusal("unclear_tag", start))
                return _Step(Read([], len(self._text)))
        return _Step(Read([], mark.end()))

    def _at_json(self, start: int) -> Read:
        source, text = self._source, self._text
        closer = None if self._fence is None else r"```(?!\w)"
        read = envelopes.read_json(source, start, False, closer)
        if read.calls or not self._groups or text[start] != "{":
            return read
        group = self._groups[-1]
        last = group.calls[-1]
        is_open = group.standing in (Standing.MARKED, Standing.NAMED) or not last.arguments
        follows = _BEFORE_MORE_ARGUMENTS.fullmatch(text, group.end, start)
        if is_open and follows and not text.endswith(">", 0, group.end) and not last.error:
            # It is no call, so it may be the last one's real arguments.
            group.calls[-1] = source.refused(last.name, Refusal("competing_values", start), last.id)
        return read

    def _at_marker(self, mark: re.Match[str]) -> Read:
        source, text = self._source, self._text
        for dialect in _DIALECTS:
            if (read := dialect.read(source, mark.start())) is not None:
                self._after_action |= dialect is headed.DIALECTS["react"]
                return read
        start = skip_blank(text, mark.end())
        if mark[0] in _ANNOUNCERS and (read := self._announced(start, _ANNOUNCERS[mark[0]])):
            return read
        is_repeated = start == len(text) and bool(self._groups) and mark[0] == "<tool_call>"
        is_mention = text[mark.start() - 1 : mark.start()] in ("`", " ") and mark[0] in _ANNOUNCERS
        if (
            is_repeated
            or is_mention
            or (mark[0] in _ANNOUNCERS and re.match(_MARKERS, text[start : start + 40]))
        ):
            return Read([], mark.end())
        is_cut_off = len(text) - start < 250 and not re.search(r"\n|</", text[start:].strip())
        refusal = Refusal("cut_off" if is_cut_off else "not_a_call", mark.start())
        return Read([source.refused("", refusal)], None, refusal)

    def _announced(self, start: int, closer: str | None) -> Read | None:
        source, text = self._source, self._text
        if fence := _FENCE.match(text, start):
            self._fence = fence.end()
            start, closer = skip_blank(text, fence.end()), r"```(?!\w)"
        if re.compile(_CALL_LIST).match(text, start):
            return pythonic.read_list(source, start)
        if text.startswith(("{", "["), start):
            return envelopes.read_json(source, start, True, closer)
        if call := _BARE_CALL.match(text, start):
            read = pythonic.read_call(source, start, call.end() - 1)
            if read.end is None or _ENDS_OR_CALLS.match(text, read.end):
                return read
            return Read(
                [source.refused(read.calls[0].name, Refusal("call_in_passing", start))], None
            )
        if named := _NAME_AND_JSON.match(text, start):
            return headed.read_arguments(source, named[1], named.end(), closer)
        if closer and (closed := re.compile(closer).match(text, start)):
            return Read([], closed.end())
        return None

    def _at_call_list(self, mark: re.Match[str]) -> _Step:
        name = mark[0][1:-1].split()[-1].replace("\\_", "_")
        inside = _KEYWORD_OR_END.match(self._text, mark.end())
        if name not in self._source.declarations and not (inside and inside.lastgroup):
            return _Step(Read([], mark.start() + 1))  # Mathematics, as in [f(x), g(x)].
        return _Step(pythonic.read_list(self._source, mark.start()), Standing.LIST)

    def _at_name(self, mark: re.Match[str]) -> _Step:
        if mark["line"]:
            name = mark["name"].replace("\\_", "_")
            read = envelopes.read_json(self._source, mark.end(), False, None)
            if not read.calls or read.refusal:
                read = headed.read_arguments(self._source, name, mark.end())
            return _Step(read, Standing.NAMED)
        read = pythonic.read_call(self._source, mark.start(), mark.end() - 1)
        inside = _KEYWORD_OR_END.match(self._text, mark.end())
        has_keywords = bool(inside and inside["keyword"] is not None)
        return _Step(read, Standing.BARE if has_keywords else Standing.MENTION)
