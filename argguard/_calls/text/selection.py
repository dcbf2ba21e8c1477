"""Which of the calls that a reply holds were meant to run, judged by what stands around them."""

import re
from dataclasses import replace
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.text.enclosures import Enclosures, are_within
from argguard._calls.text.source import Source
from argguard._pipeline.extract import cues
from argguard._pipeline.extract.layout import Fence, Layout
from argguard._pipeline.repair import Refusal

# What stands before a call. Each is searched in the last hundred characters.
# `> `, `+` or `# `: a block quotation, a line that a patch adds, or a comment.
_QUOTING_LINE = re.compile(r"(?:\A|\n)[ \t]*+(?:>|\+(?! )|(?P<comment>#|//))[ \t]*+\Z")
# "I write `", or the same with a quotation mark.
_INLINE_CODE = re.compile(r'\w[ ][`"]\Z')
# The start of a line or of a list item, a colon, or a tag.
_STARTS_LINE = re.compile(r"(?:\A|\n|[:>])[ \t]*+(?:[-*]|\d+[.)])?[ \t`]*+\Z")
# `if late:⏎    ` or `steps = [⏎    `: a line of code that the call's line belongs to.
_BLOCK_OPENS = re.compile(
    r"(?:(?:\A|\n)[ \t]*+(?:if|elif|else|for|while|with|try|except|def|async)\b[^\n]*[:{]"
    r"|=[ ]*+[\[({])[ \t\r]*+\n[ \t]++\Z"
)
# `content:` or `**content**:`, alone on the call's line or the one above.
_LABEL_BEFORE = re.compile(r"\n[-* ]*+(\w++)\**+[:=][*|\s]*+\Z")
# `steps = `
_ASSIGNED = re.compile(r"(?:\A|\n)[ \t]*+[\w.]++ \+?= \Z")
# A line of indented code above, and the same indentation or more.
_INDENTED_CODE_ABOVE = re.compile(r"\n(?: {4}|\t)[ \t]*+[a-z_][^\n]*+\n(?: {4}|\t)[ \t]*+\Z")

# What stands after a call.
# "`, but": the rest of inline code, and more of the sentence.
_SENTENCE_GOES_ON = re.compile(r'\n?[^`"\n]{0,20}+[`"],?[ ]\w')
# `⏎and then read the result`: the next line goes on in lower case, and is no call or choice.
_NEXT_LINE_GOES_ON = re.compile(r"[ \t\r]*+\n[a-z]++,? [^\n(=]{3,200}+(?<![:(=])(?:\n|\Z)")
# `.json()`, `[0]`, ` + 1`, ` if x`: the call is part of an expression.
_EXPRESSION_GOES_ON = re.compile(r"\.\w|\[|\(|[ ]*+(?:[-+*/] |if |for |->|:[ \t]*+\n[ \t])")

# A word that is no part of a tag.
_HAS_WORD = re.compile(r"(?<![<|/`\w])[^\W\d]{2,}+(?![|>])")
# `, ` or ` and ` between two calls.
_SEPARATOR = re.compile(r"[\s,;]*+(?:and\s++)?")
# What a fence may hold besides calls without being a program: punctuation and comments.
_NOT_CODE = re.compile(r"(?:[\s,;\[\]]++|(?:#|//)[^\n]*+)*+")


class Form(Enum):
    MARKED = auto()  # After a marker that only calls have.
    DATA = auto()  # JSON without one.
    LIST = auto()  # [name(...)]
    NAMED = auto()  # A declared name, and JSON on the next line.
    BARE = auto()  # name(key=...)
    MENTION = auto()  # name() or name(word), which is also how prose speaks of a tool.


class _Place(Enum):
    ALONE = auto()  # It may run.
    DOUBTFUL = auto()  # The model may have meant it, so it is refused.
    SHOWN = auto()  # It is an example or a program, and gets no answer.


class CallGroup(NamedTuple):
    """The calls that were read at one place."""

    calls: list[Call]
    start: int
    end: int
    form: Form
    fence: Fence | None
    follows_words: bool


def select(
    source: Source, layout: Layout, enclosures: Enclosures, groups: list[CallGroup]
) -> list[CallGroup]:
    drafts = _possible_drafts(layout, enclosures, groups)
    groups = _without_restatements(source, _judged_by_place(source, layout, groups, drafts))
    if groups and cues.retracts(source.text, groups[-1].end):
        groups = [_refused(source, group, "retracted") for group in groups]
    for first, second in pairwise(groups):
        is_loose = Form.MARKED not in (first.form, second.form)
        between = source.text[first.end : second.start]
        if cues.corrects(between) or (is_loose and cues.offers_alternative(between)):
            groups = [_refused(source, group, "alternative_calls") for group in groups]
            break
    calls = iter(_with_unique_ids(source, [call for group in groups for call in group.calls]))
    return [group._replace(calls=[next(calls) for _ in group.calls]) for group in groups]


def _possible_drafts(layout: Layout, enclosures: Enclosures, groups: list[CallGroup]) -> list[bool]:
    """A marked call has its own frame, so another one, with words after it, may set it aside."""
    starts = [group.start for group in groups]
    set_aside = [(start, end) for start, end in enclosures.frames if layout.last_words >= end]
    return [
        in_record or (in_frame and group.form is Form.MARKED) or layout.may_be_draft(group.start)
        for group, in_record, in_frame in zip(
            groups,
            are_within(starts, enclosures.records),
            are_within(starts, set_aside),
            strict=True,
        )
    ]


def _judged_by_place(
    source: Source, layout: Layout, groups: list[CallGroup], drafts: list[bool]
) -> list[CallGroup]:
    places = _places(source, layout, groups)
    judged = list(zip(groups, places, drafts, strict=True))
    made = [group for group, place, is_draft in judged if place is _Place.ALONE and not is_draft]
    if len(made) == len(groups):
        return groups
    identities = {source.identity(call) for group in made for call in group.calls}
    # In "First: ```a``` Then: ```b```" the first only looks like an example, so neither runs.
    fenced = {place for group, place, _ in judged if group.fence and group.form is Form.MARKED}
    is_series = {_Place.ALONE, _Place.SHOWN} <= fenced
    kept = []
    for group, place, is_draft in judged:
        if is_series and group.fence:
            kept.append(_refused(source, group, "call_in_passing"))
        elif place is _Place.ALONE and not is_draft:
            kept.append(group)
        elif place is not _Place.SHOWN and not identities.issuperset(
            map(source.identity, group.calls)
        ):
            kept.append(
                _refused(source, group, "possible_draft" if is_draft else "call_in_passing")
            )
    return kept


def _places(source: Source, layout: Layout, groups: list[CallGroup]) -> list[_Place]:
    text = source.text
    programs = _programs(text, groups)
    has_marked = any(group.form is Form.MARKED for group in groups)
    places: list[_Place] = []
    for index, group in enumerate(groups):
        before = text[max(group.start - 100, 0) : group.start]
        follows_call = index > 0 and _SEPARATOR.fullmatch(text, groups[index - 1].end, group.start)
        is_set_apart = bool(follows_call or _STARTS_LINE.search(before))
        if group.form is Form.MARKED:
            place = _place_of_marked(text, layout, group, before)
            if place is _Place.ALONE and _follows_a_tools_key(source, before):
                place = _Place.DOUBTFUL
        elif follows_call and places[-1] is _Place.SHOWN and groups[index - 1].calls[0].arguments:
            place = _Place.SHOWN
        elif group.form in (Form.BARE, Form.MENTION, Form.LIST):
            in_program = group.fence is not None and group.fence.start in programs
            place = _place_of_python(text, group, before, is_set_apart, in_program)
        else:
            place = _Place.ALONE
        # In a reply that marks its calls, an unmarked one in a sentence is an example.
        is_beside_marked = has_marked and group.form is not Form.MARKED and not is_set_apart
        if place is _Place.ALONE and (is_beside_marked or _is_quoted(text, group, before)):
            place = _Place.DOUBTFUL
        if group.form is Form.MENTION and (
            place is not _Place.ALONE or _line_goes_on(text, group.end)
        ):
            place = _Place.SHOWN
        places.append(place)
    return places


def _place_of_marked(text: str, layout: Layout, group: CallGroup, before: str) -> _Place:
    fence = group.fence
    if fence is None or not group.follows_words or fence.language.startswith("tool"):
        return _Place.ALONE
    if fence.end is not None:
        if layout.last_words >= fence.end:
            return _Place.SHOWN
        # With words beside it, the fence holds a file or a program that quotes the call.
        return _Place.DOUBTFUL if layout.last_words >= fence.body else _Place.ALONE
    # The search stopped in this fence, at what may be a mere sketch of a call.
    rest = text[group.start :].partition("\n" + fence.marks)[2]
    is_sketch = (
        group.end == len(text) and _HAS_WORD.search(rest) and not any(c in rest for c in "<({[")
    )
    return _Place.SHOWN if is_sketch else _Place.ALONE


def _follows_a_tools_key(source: Source, before: str) -> bool:
    """Then the call may be that key's value, in a format that no dialect knows."""
    label = _LABEL_BEFORE.search(before)
    return label is not None and any(label[1] in source.shape(n).keys for n in source.declarations)


def _place_of_python(
    text: str, group: CallGroup, before: str, is_set_apart: bool, in_program: bool
) -> _Place:
    """A Python call must stand by itself: not in a sentence, nor in a program."""
    if _BLOCK_OPENS.search(before):
        return _Place.SHOWN
    if (
        group.fence is None
        and _INDENTED_CODE_ABOVE.search(before)
        and not before.rstrip().endswith((")", ","))
    ):
        return _Place.SHOWN
    if group.follows_words and group.fence is None and _NEXT_LINE_GOES_ON.match(text, group.end):
        return _Place.SHOWN
    if group.form is Form.LIST:
        names_no_tool = all(c.error and c.error.code == "unknown_tool" for c in group.calls)
        if _ASSIGNED.search(before) or (in_program and names_no_tool):
            return _Place.SHOWN
        return _Place.DOUBTFUL if text.startswith("(", group.end) else _Place.ALONE  # A link.
    if in_program or not is_set_apart or _EXPRESSION_GOES_ON.match(text, group.end):
        return _Place.DOUBTFUL
    return _Place.ALONE


def _is_quoted(text: str, group: CallGroup, before: str) -> bool:
    """In a block quotation, a comment, a sentence's code, or a report of what was done."""
    if quoting := _QUOTING_LINE.search(before):
        return not quoting["comment"] or group.fence is not None
    if cues.introduces_example(before):
        return True
    in_sentence = _INLINE_CODE.search(before) and _SENTENCE_GOES_ON.match(text, group.end)
    if group.form is Form.MARKED:
        return bool(in_sentence)
    has_no_arguments = not any(call.arguments for call in group.calls)
    if has_no_arguments and group.form is Form.MENTION and before.endswith(("- ", "* ")):
        return True
    return bool(in_sentence and has_no_arguments) or cues.reports_past_call(before)


def _line_goes_on(text: str, offset: int) -> bool:
    rest = text[offset : offset + 40].partition("\n")[0]
    return not rest.startswith((",", ";")) and _HAS_WORD.search(rest) is not None


def _programs(text: str, groups: list[CallGroup]) -> set[int]:
    """The starts of the fences that hold other code than calls."""
    programs = set()
    ends: dict[int, tuple[int, int]] = {}
    for group in groups:
        if (fence := group.fence) is not None:
            start = ends[fence.start][0] if fence.start in ends else fence.body
            if not _NOT_CODE.fullmatch(text, start, group.start):
                programs.add(fence.start)
            ends[fence.start] = (group.end, fence.close or len(text))
    return programs | {
        fence for fence, rest in ends.items() if not _NOT_CODE.fullmatch(text, *rest)
    }


def _without_restatements(source: Source, groups: list[CallGroup]) -> list[CallGroup]:
    """Prose often shows a call again to explain it. Only marked or adjacent repeats are meant."""
    if len(groups) < 2 or all(group.form is Form.MARKED for group in groups):
        return groups
    text, identity = source.text, source.identity
    marked = {identity(c) for g in groups if g.form is Form.MARKED for c in g.calls}
    earlier: set[str] = set()  # Calls that words have since set apart.
    recent: set[str] = set()
    kept: list[CallGroup] = []
    end = 0
    for group in groups:
        if _HAS_WORD.search(text, end, group.start):
            earlier |= recent
            recent = set()
        end = group.end
        calls = group.calls
        if group.form is not Form.MARKED:
            calls = [c for c in calls if identity(c) not in earlier and identity(c) not in marked]
        recent |= {identity(call) for call in calls}
        if calls:
            kept.append(group._replace(calls=calls))
    return kept


def _refused(source: Source, group: CallGroup, rule: str) -> CallGroup:
    refusal = Refusal(rule, group.start)
    calls = [c if c.error else replace(c, error=source.error(refusal)) for c in group.calls]
    return group._replace(calls=calls)


def _with_unique_ids(source: Source, calls: list[Call]) -> list[Call]:
    """A repeat of the very same call keeps its id, so that it is known for a duplicate."""
    if len({call.id for call in calls}) == len(calls):
        return calls
    owners: dict[str, str] = {}
    return [
        call
        if owners.setdefault(call.id, source.identity(call)) == source.identity(call)
        else replace(call, id=new_call_id())
        for call in calls
    ]
