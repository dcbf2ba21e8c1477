"""Which of the calls that a reply holds were meant to run, judged by what stands around them."""

import re
from dataclasses import replace
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.source import Source
from argguard._pipeline.syntax.refusals import Refusal

_ALTERNATIVE = re.compile(
    r"(?:^|[\n.`])[\s,*`#]*+(?:or|alternatively|otherwise|option [2b])\b|\binstead", re.I
)
_RETRACTION = re.compile(
    r"\b(?:I meant|correction:|oops\b|that should be|(?:wait|sorry),[^.\n]{0,30}\bwrong\b)", re.I
)
_QUOTING_LINE = re.compile(r"(?:\A|\n)[ \t]*+(?:>|(?P<comment>#|//))[ \t]*+\Z")
_INLINE_CODE = re.compile(r"\w[ ]`\Z")
_SENTENCE_GOES_ON = re.compile(r"[^`\n]{0,20}+`,?[ ]\w")
_REPORTED = re.compile(
    r"\bI(?: have|'ve)? (?:just |already )?(?:ran|called|executed)\b[^.\n]{0,40}+\s*+"
    r"(?:```[a-z]*+\s*+)?\Z"
)
_HAS_WORD = re.compile(r"(?<![<|/`\w])[^\W\d]{2,}+(?![|>])")
_STARTS_LINE = re.compile(r"(?:\A|\n|[:>])[ \t]*+(?:[-*]|\d+[.)])?[ \t`]*+\Z")
_SEPARATOR = re.compile(r"[\s,;]*+(?:and\s++)?")
_NOT_CODE = re.compile(r"[a-z_]*+(?:[\s,;\[\]]++|(?:#|//)[^\n]*+)*+(?:```|\Z)")
_GOES_ON = re.compile(r"\.\w|\[|\(|[ ]*+(?:[-+*/] |if |for |->|:[ \t]*+\n[ \t])")


class Standing(Enum):
    MARKED = auto()  # After a marker that only calls have.
    DATA = auto()  # JSON without one.
    LIST = auto()  # [name(...)]
    NAMED = auto()  # A declared name, and JSON on the next line.
    BARE = auto()  # name(key=...)
    MENTION = auto()  # name() or name(word), which is also how prose speaks of a tool.
    IN_PASSING = auto()  # Any unmarked call, once found to be part of something else.


class Group(NamedTuple):
    """The calls that were read at one place. `fence` is where the body of its fence starts."""

    calls: list[Call]
    start: int
    end: int
    standing: Standing
    fence: int | None


def select(source: Source, groups: list[Group]) -> list[Call]:
    groups = _without_restatements(source, _judged_by_place(source, groups))
    for first, second in pairwise(groups):
        is_loose = Standing.MARKED not in (first.standing, second.standing)
        between = source.text[first.end : second.start]
        if _RETRACTION.search(between) or (is_loose and _ALTERNATIVE.search(between)):
            groups = [_refused(source, group, "alternative_calls") for group in groups]
            break
    return _with_unique_ids(source, [call for group in groups for call in group.calls])


def _judged_by_place(source: Source, groups: list[Group]) -> list[Group]:
    """A bare Python call must stand by itself: not in a sentence, nor in a program.

    So must any unmarked call, in a reply that marks its other calls.
    """
    text = source.text
    programs = _programs(text, groups)
    has_marked = any(group.standing is Standing.MARKED for group in groups)
    kept: list[Group] = []
    for group in groups:
        is_python = group.standing in (Standing.BARE, Standing.MENTION)
        follows_call = bool(kept and _SEPARATOR.fullmatch(text, kept[-1].end, group.start))
        starts_line = _STARTS_LINE.search(text[max(group.start - 100, 0) : group.start])
        in_passing = is_python and (
            group.fence in programs
            or not (starts_line or follows_call)
            or _GOES_ON.match(text, group.end)
        )
        if has_marked and group.standing is not Standing.MARKED:
            in_passing = in_passing or not (starts_line or follows_call)
        in_passing = in_passing or _is_only_shown(text, group)
        if group.standing is Standing.MENTION and (in_passing or _line_goes_on(text, group.end)):
            continue
        kept.append(group._replace(standing=Standing.IN_PASSING) if in_passing else group)
    if all(group.standing is not Standing.IN_PASSING for group in kept):
        return kept
    made = {
        source.identity(c) for g in kept if g.standing is not Standing.IN_PASSING for c in g.calls
    }
    return [
        _refused(source, group, "call_in_passing")
        if group.standing is Standing.IN_PASSING
        else group
        for group in kept
        if group.standing is not Standing.IN_PASSING
        or not made.issuperset(map(source.identity, group.calls))
    ]


def _is_only_shown(text: str, group: Group) -> bool:
    """In a block quotation, a comment, a link, a sentence's code, or a report of what was done."""
    before = text[max(group.start - 100, 0) : group.start]
    if quoting := _QUOTING_LINE.search(before):
        return not quoting["comment"] or group.fence is not None
    in_sentence = _INLINE_CODE.search(before) and _SENTENCE_GOES_ON.match(text, group.end)
    if group.standing is Standing.MARKED:
        return bool(in_sentence)
    if group.standing is Standing.LIST and text.startswith("(", group.end):
        return True
    has_no_arguments = not any(call.arguments for call in group.calls)
    if has_no_arguments and group.standing is Standing.MENTION and before.endswith(("- ", "* ")):
        return True
    return bool((in_sentence and has_no_arguments) or _REPORTED.search(before))


def _line_goes_on(text: str, offset: int) -> bool:
    rest = text[offset : offset + 40].partition("\n")[0]
    return not rest.startswith((",", ";")) and _HAS_WORD.search(rest) is not None


def _programs(text: str, groups: list[Group]) -> set[int]:
    """The fences that hold other code than calls."""
    programs = set()
    ends: dict[int, int] = {}
    for group in groups:
        if group.fence is not None:
            if not _NOT_CODE.fullmatch(text, ends.get(group.fence, group.fence), group.start):
                programs.add(group.fence)
            ends[group.fence] = group.end
    return programs | {fence for fence, end in ends.items() if not _NOT_CODE.match(text, end)}


def _without_restatements(source: Source, groups: list[Group]) -> list[Group]:
    """Prose often shows a call again to explain it. Only marked or adjacent repeats are meant."""
    if len(groups) < 2:
        return groups
    text, identity = source.text, source.identity
    marked = {identity(c) for g in groups if g.standing is Standing.MARKED for c in g.calls}
    earlier: set[str] = set()  # Calls that words have since set apart.
    recent: set[str] = set()
    kept: list[Group] = []
    end = 0
    for group in groups:
        if _HAS_WORD.search(text, end, group.start):
            earlier |= recent
            recent = set()
        end = group.end
        calls = group.calls
        if group.standing is not Standing.MARKED:
            calls = [c for c in calls if identity(c) not in earlier and identity(c) not in marked]
        recent |= {identity(call) for call in calls}
        if calls:
            kept.append(group._replace(calls=calls))
    return kept


def _refused(source: Source, group: Group, rule: str) -> Group:
    error = source.refused("", Refusal(rule, group.start)).error
    return group._replace(calls=[c if c.error else replace(c, error=error) for c in group.calls])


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
