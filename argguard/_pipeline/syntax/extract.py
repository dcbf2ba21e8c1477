"""One pass over a reply, left to right, to find its one answer among fences, tags and prose."""

import re
from functools import lru_cache

from argguard._pipeline.options import Options
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.syntax import reasoning
from argguard._pipeline.syntax.candidates import Look, follows_a_key, look_at
from argguard._pipeline.syntax.choice import Choice
from argguard._pipeline.syntax.found import Found, end_of, scan_at, shortcut_at
from argguard._pipeline.syntax.refusals import Refusal
from argguard._pipeline.syntax.scan import BLANK, INVISIBLE, Place, skip_blank
from argguard._pipeline.values import Path

_FENCE = r"```++|~~~++"
_TOKEN = r"<[|｜][^<>\n]{1,60}>|\[(?:TOOL_CALLS|ARGS|/?INST)\]|\x1b\[[\d;]{0,30}m"
_TAG = r"</?[A-Za-z][\w:-]{0,40}+(?:[ =][^<>{}\[\]\n]{0,200})?>"
_LANDMARK = re.compile(
    r"(?=[<\[\]{}`~◁｛［\x1b]|\A)(?:"
    rf"(?P<reasoning>{reasoning.OPENER})|(?P<lone_closer>{reasoning.CLOSER})"
    rf"|(?P<fence>(?P<marks>{_FENCE})(?:[ ]?[A-Za-z][\w+-]{{0,30}}+(?=[\s{{\[\\]|\Z))?)"
    rf"|(?P<token>{_TOKEN})|(?P<tag>{_TAG})|(?P<opener>[{{\[｛［])|(?P<closer>[}}\]]))"
)
_ONLY_WRAPPERS = re.compile(rf"(?:{BLANK}(?:{_FENCE}|{_TOKEN}|{_TAG}))*+{BLANK}\Z")
_SCALAR_START = re.compile(r"""["'“‘(]|[-+.]?\d|-?(?:true|false|null|none|nan|infinity)\b""", re.I)
_ONE_TOKEN = re.compile(rf"""[^\s"']++{BLANK}\Z""")
_MAX_RESTARTS = 32
_MAX_VALUES = 1000
_INVISIBLE = re.compile(f"[{INVISIBLE}]")


def extract(
    text: str, shape: Shape, options: Options, places: dict[Path, Place] | None = None
) -> Found:
    """The answer, with every repair that it took. Raises Refusal."""
    start = 0
    for _ in range(_MAX_RESTARTS):
        search = _Search(text, shape, options, places, start)
        try:
            if (found := search.run()) is not None:
                return found
            start = search.offset
        except Refusal as refusal:
            in_string = refusal.is_in_string
            after = reasoning.lone_closer(text, refusal.offset, in_string)
            if after is None or refusal.rule == "no_json" or (in_string and not search.has_prose):
                raise
            start = after
    raise Refusal("too_many_values", start)


@lru_cache(maxsize=64)
def _ending(fence: str | None, tag: str | None) -> re.Pattern[str] | None:
    endings = [rf"{fence[:3]}{fence[0]}*+(?!\w)"] if fence else []
    endings += [f"</{tag}>"] if tag else []
    return re.compile("|".join(endings)) if endings else None


class _Search:
    """The search from one offset, all before which was reasoning."""

    def __init__(
        self,
        text: str,
        shape: Shape,
        options: Options,
        places: dict[Path, Place] | None,
        start: int,
    ) -> None:
        self.offset = start
        self.has_prose = False
        self._text = text
        self._shape = shape
        self._options = options
        self._places = places
        self._choice = Choice(shape)
        self._repairs: dict[str, int] = {"reasoning": 0} if start else {}
        self._follows_reasoning = start > 0
        self._fence: str | None = None
        self._tag: str | None = None
        self._brackets: list[str] = []  # Those of the prose that are still open.
        self._values = 0
        self._prose_on_line = False
        self._just_opened = False  # Nothing has come since an opening fence or tag.
        self._may_shortcut = places is None and not start  # It reads to the end, so only once.
        self._may_be_scalar = True
        self._leading_bracket: int | None = None

    def run(self) -> Found | None:
        """None after a lone closer of reasoning: the search must start again at `offset`."""
        text = self._text
        while True:
            if self._may_be_scalar:
                self._try_scalar()
            mark = _LANDMARK.search(text, self.offset)
            self._pass_over(mark.start() if mark else len(text))
            if mark is None:
                return self._result()
            self.offset = mark.end()
            match mark.lastgroup:
                case "lone_closer":
                    return None
                case "opener":
                    self._at_opener(mark.start())
                case "closer":
                    self._at_closer(mark.start())
                case "reasoning":
                    self._repairs.setdefault("reasoning", mark.start())
                    self.offset = reasoning.end_of_block(text, mark)
                case _:
                    self._at_wrapper(mark)

    def _pass_over(self, end: int) -> None:
        text, start = self._text, self.offset
        if start == end:
            return
        blank_end = min(skip_blank(text, start), end)
        if invisible := _INVISIBLE.search(text, start, blank_end):
            self._repairs.setdefault("invisible_character", invisible.start())
        if (escape := text.find("\\", start, blank_end)) >= 0:
            self._repairs.setdefault("escaped_whitespace", escape)
        line_start = text.rfind("\n", start, end) + 1
        if blank_end < end:
            self._note_prose(blank_end)
            self._choice.note_words(text[blank_end:end], blank_end)
        if line_start:
            self._prose_on_line = skip_blank(text, line_start) < end

    def _note_prose(self, offset: int) -> None:
        self._repairs.setdefault("prose", offset)
        self.has_prose = self._prose_on_line = True
        self._just_opened = self._may_be_scalar = False

    def _at_wrapper(self, mark: re.Match[str]) -> None:
        if mark["fence"]:
            self._repairs.setdefault("fence", mark.start())
            opens = self._fence is None or mark["fence"] != mark["marks"]
            self._fence = mark["marks"] if opens else None
            if opens:
                self._choice.note_opener(mark.start())
            # After prose, a fenced scalar is the answer only if a container could not be.
            self._may_be_scalar |= opens and not self._shape.types & {"object", "array"}
        else:
            self._repairs.setdefault("special_token", mark.start())
            opens = bool(mark["tag"]) and mark[0][1] != "/"
            if mark["tag"]:
                self._tag = re.split("[ =>]", mark[0][1:])[0] if opens else None
        self._just_opened = opens
        self._prose_on_line = False

    def _at_closer(self, offset: int) -> None:
        if self._brackets:
            self._brackets.pop()
        elif self._choice.has_any or self._follows_reasoning:
            # What was read ended early, or it or the closer of reasoning was inside something.
            raise Refusal("broken_outer", offset)
        self._note_prose(offset)

    def _at_opener(self, start: int) -> None:
        text = self._text
        self._choice.note_opener(start)
        look, self.offset = look_at(text, start, self._shape, not self._prose_on_line)
        if look is Look.VALUE:
            self._take(self._read(start))
            return
        if not self.has_prose:
            self._leading_bracket = start
        if look is Look.PROSE:
            self._brackets.append(text[start])
            if len(self._brackets) > self._options.limits.max_depth:
                raise Refusal("deep_nesting", start)
        elif look is Look.RIVAL:
            self._choice.note_rival(text[start : self.offset], start)
        self._note_prose(start)

    def _read(self, start: int) -> Found:
        text = self._text
        self._values += 1
        if self._values > _MAX_VALUES:
            raise Refusal("too_many_values", start)
        before = text[max(start - 110, 0) : start] if self.has_prose or self._tag else ""
        after_comma = before.rstrip().endswith((",", "，"))
        in_brackets = self._brackets and (self._brackets[-1] != "[" or after_comma)
        if in_brackets or (before and follows_a_key(before, self._shape)):
            raise Refusal("broken_outer", start)
        found = shortcut_at(text, start) if self._may_shortcut else None
        self._may_shortcut = False
        try:
            ending = _ending(self._fence, self._tag)
            return found or scan_at(text, start, self._shape, self._options, ending, self._places)
        except Refusal as refusal:
            if self._choice.has_answer and (
                refusal.rule == "open_string" or not refusal.is_in_string
            ):
                raise Refusal("competing_values", start) from None
            raise

    def _take(self, found: Found) -> None:
        text = self._text
        # After a lone closer of reasoning, surplus brackets may close what it stood in.
        may_be_inside = self._brackets or (self._follows_reasoning and self.has_prose)
        end = end_of(found, text, not may_be_inside)
        ending = _ending(self._fence, self._tag) if self._just_opened else None
        self._choice.offer(found, bool(ending and ending.match(text, skip_blank(text, end))))
        self.offset = end
        self._just_opened = self._may_be_scalar = False

    def _try_scalar(self) -> None:
        """A string, number, constant or tuple is the answer only with no prose beside it."""
        text = self._text
        start = skip_blank(text, self.offset)
        if not (_SCALAR_START.match(text, start) or self._shape.words):
            return
        self._may_be_scalar = False
        ending = _ending(self._fence, self._tag)
        try:
            found = scan_at(text, start, self._shape, self._options, ending, self._places)
        except Refusal as refusal:
            cut_off_string = refusal.rule == "open_string" and text[start] == '"'
            if cut_off_string or refusal.rule == "lone_surrogate" or _ONE_TOKEN.match(text, start):
                raise
            return
        closed = ending and ending.match(text, skip_blank(text, found.end))
        if ending and not closed and not isinstance(found.data, str | list):
            return  # Its last digits may be missing.
        if closed or _ONLY_WRAPPERS.match(text, found.end):
            self._pass_over(start)
            self._choice.offer(found, True)
            self.offset = found.end

    def _result(self) -> Found:
        found = self._choice.winner(self.has_prose)
        if found is None:
            if self._leading_bracket is not None and self._text[self._leading_bracket] == "{":
                scan_at(self._text, self._leading_bracket, self._shape, self._options)  # Says why.
            raise Refusal("no_json", 0)
        return found._replace(repairs=self._choice.repairs | self._repairs | found.repairs)
