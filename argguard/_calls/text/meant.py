"""Which calls of a reply are meant, and which are only shown. One table, by place, decides.

A model that calls a tool opens or ends its reply with the call. `_place_of` is the table, and it
is the same for every form of call and every way in.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.text import signs
from argguard._calls.text.source import Source
from argguard._pipeline.extract import cues
from argguard._pipeline.extract.framing import SENTENCE_ENDS, Framing, framing_of
from argguard._pipeline.extract.layout import Code, Fence, Layout
from argguard._pipeline.extract.lines import has_words, line_after, line_before
from argguard._pipeline.extract.markers import marker_at, without_markers
from argguard._pipeline.repair import Refusal, skip_blank

# ReAct's label, as the last words before a call in code: `Action:⏎`.
_ACTION_LABEL = re.compile(r"(?:\A|\n)[*# ]*+Action(?: Input)?(?: \d++)?\**+:[*\s`]*+\Z")
# A block quotation, a changed line of a patch, a shell's prompt or a comment: `> - `, `+`, `$ `.
_QUOTING_LINE = re.compile(
    r"[ \t]*+(?:(?:[-*] )?[>＞][>\d.* -]*+|[-+]|\$ |(?://|--|(?P<hash>#))[ \t]*+)"
)
# A key alone on the call's line, or on the line above: `content:`, `**content**:⏎`.
_KEY_BEFORE = re.compile(r"\n[-* ]*+(\w++)\**+[:=][*|\s]*+\Z")
# What makes a Python call part of an expression or a link: `.json()`, `[0]`, ` + 1`, `(https:`.
_EXPRESSION_GOES_ON = re.compile(r"\.\w|\[[\d\"'-]|\(|[ ]*+(?:[-+*/] |if |for |->|:[ \t]*+\n[ \t])")
# An argument that is left for the reader to fill in: `<your_pattern>`, `<file name>`.
_PLACEHOLDER = re.compile(r"<[^\W_]++(?:[_ ][^\W_]++)++>")
# The next line starts with a word in lower case: `⏎and then`.
_NEXT_LINE_GOES_ON = re.compile(r"[ \t\r]*+\n[a-z]++,? [^\n(=]{3,200}+(?<![:(=])(?:\n|\Z)")
_KEY_PROBLEMS = ("required", "unknown_key")
_QUESTION_MARKS = ("?", "？", "؟")
_BETWEEN_CALLS = " \t\r\n,;"
_NEARBY = 100  # Characters.


class Form(Enum):
    """How a call is written. The later a form is listed, the more ordinary text resembles it."""

    MARKED = auto()  # After a marker that only calls have.
    DATA = auto()  # JSON, or an element that is named after the tool.
    LIST = auto()  # `[name(key=…)]`
    NAMED = auto()  # A tool's name, and JSON on the next line.
    BARE = auto()  # `name(key=…)`
    MENTION = auto()  # `name()` or `name(word)`, which is also how prose speaks of a tool.
    UNKNOWN = auto()  # A tool's name with a second sign, in a format that no dialect knows.


class Place(Enum):
    MEANT = auto()  # It runs, if it is valid.
    IN_PASSING = auto()  # It has words on both sides, or is quoted.
    IN_CODE = auto()  # It is in a fence or in inline code, beside words.
    IN_REASONING = auto()  # The reply ends with the reasoning that holds it.


class CallGroup(NamedTuple):
    """The calls that were read at one place: one call, or a list of them."""

    calls: list[Call]
    start: int
    end: int
    form: Form
    fence: Fence | None
    place: Place = Place.MEANT


class _Framed(NamedTuple):
    group: CallGroup
    framing: Framing


def judge(source: Source, layout: Layout, groups: list[CallGroup]) -> list[CallGroup]:
    """The groups that get an answer. Any call that must not run has an error."""
    framed = _framed(source, layout, groups)
    last_running = next((group for group, _ in reversed(framed) if _runs(group)), None)
    answered = [one.group for one in framed if _gets_answer(source, one, last_running)]
    answered = _without_restatements(source, answered)
    answered = [_refused_by_place(source, layout, group) for group in answered]
    if rule := _why_taken_back(source.text, answered):
        answered = [_refused(source, group, rule) for group in answered]
    return _with_unique_ids(source, answered)


# The table


def _place_of(source: Source, group: CallGroup, framing: Framing) -> Place:
    in_code = framing.code is not Code.NONE and framing.is_beside_words
    if in_code and not _is_asked_for_in_code(source, group, framing):
        return Place.IN_CODE
    if framing.words_before and framing.words_after:
        return Place.IN_PASSING
    if framing.may_be_example or (framing.words_before and _has_placeholder(group)):
        return Place.IN_PASSING
    return Place.MEANT


def _has_placeholder(group: CallGroup) -> bool:
    values = (value for call in group.calls for value in call.arguments.values())
    return any(isinstance(value, str) and _PLACEHOLDER.fullmatch(value) for value in values)


def _is_asked_for_in_code(source: Source, group: CallGroup, framing: Framing) -> bool:
    """Whether a dialect's label, or the caller's prompt, says that calls stand in code."""
    fence = group.fence
    if fence is not None and signs.announces_calls(fence.language):
        # A call that no dialect can read looks like a program, and must still get its error.
        return group.form is Form.UNKNOWN or not framing.is_in_program
    if framing.is_in_program:
        return False
    if fence is not None and source.fenced_calls and not framing.words_after:
        return True
    return follows_action_label(source.text, fence.start if fence else group.start)


def follows_action_label(text: str, offset: int) -> bool:
    return _ACTION_LABEL.search(text, max(offset - _NEARBY, 0), offset) is not None


def _runs(group: CallGroup) -> bool:
    return group.place is Place.MEANT and any(call.error is None for call in group.calls)


def _gets_answer(source: Source, framed: _Framed, last_running: CallGroup | None) -> bool:
    """Whether the model hears of this call. Text that is plainly no attempt gets no error."""
    group, framing = framed
    if group.form is Form.MENTION and not _is_alone_on_line(source.text, group, framing):
        return False
    names_a_tool = any(call.name in source.declarations for call in group.calls)
    if group.form is Form.LIST and framing.sentence_before and not names_a_tool:
        return False  # It is mathematics or code, as in `E[X(t=0)]`.
    if group.place is Place.MEANT:
        return True
    if group.place is Place.IN_PASSING:
        return _may_be_meant_in_passing(source, framed)
    if not all(map(_is_whole, group.calls)):
        return False
    if last_running is None:
        return not _is_plainly_an_example(framed)
    # If calls in fences run, this one may be the first of a series, and must not be lost.
    return last_running.fence is not None and not framing.is_example


def _may_be_meant_in_passing(source: Source, framed: _Framed) -> bool:
    group, framing = framed
    if group.form is Form.MARKED:
        return True
    if group.form is Form.BARE and _NEXT_LINE_GOES_ON.match(source.text, group.end):
        return False  # A sentence speaks of it, and only gives it a line of its own.
    if all(map(_is_whole, group.calls)):
        return True
    if group.form in (Form.MENTION, Form.UNKNOWN) or framing.sentence_after:
        return False
    return any(call.name in source.declarations for call in group.calls)


def _is_whole(call: Call) -> bool:
    """Whether it is valid, or at least has its tool's keys. Code that shares a name has not."""
    if call.error is None:
        return True
    has_other_keys = any(problem.code in _KEY_PROBLEMS for problem in call.error.problems)
    return call.error.code == "invalid" and not has_other_keys


def _is_plainly_an_example(framed: _Framed) -> bool:
    group, framing = framed
    if framing.code is Code.PROGRAM or framing.is_example:
        return True
    if framing.code is Code.STATEMENTS:
        # Some models do write `result = name(…)` for a call, but not other forms in a listing.
        return group.fence is not None and group.form not in (Form.BARE, Form.DATA)
    # A model that marks its calls has no need of a fence, except to show one.
    is_marked_and_fenced = group.form is Form.MARKED and framing.code is Code.FENCE
    return is_marked_and_fenced and framing.words_before and framing.words_after


def _is_alone_on_line(text: str, group: CallGroup, framing: Framing) -> bool:
    """`- get_time()` lists a tool, and `read(path)` amid words is its signature."""
    before = line_before(text, group.start).rstrip(" \t`")
    if before.endswith(("-", "*")) or framing.sentence_before:
        return False
    after = line_after(text, group.end)
    if not after.startswith((",", ";")) and has_words(without_markers(after)):
        return False
    first_argument = text[group.start : group.end].partition("(")[2].lstrip()
    return not (framing.is_beside_words and first_argument[:1].isalpha())


# Framing


def _framed(source: Source, layout: Layout, groups: list[CallGroup]) -> list[_Framed]:
    """Each group with its place. Calls in a row stand in one place, and share one framing."""
    framed = []
    for row in _rows_of(source.text, groups):
        end = _after_closing_tag(source.text, row[-1].end)
        framing = framing_of(layout, row[0].start, end, row[0].fence)
        is_quoted = _is_quoted(source, row, end, framing)
        for group in row:
            place = _place_of(source, group, framing)
            if is_quoted and place is Place.MEANT:
                place = Place.IN_PASSING
            framed.append(_Framed(group._replace(place=place), framing))
    return framed


def _rows_of(text: str, groups: list[CallGroup]) -> list[list[CallGroup]]:
    """The groups in rows, within which nothing but markers and commas stands between them."""
    rows: list[list[CallGroup]] = []
    for group in groups:
        if rows and not without_markers(text[rows[-1][-1].end : group.start]).strip(_BETWEEN_CALLS):
            rows[-1].append(group)
        else:
            rows.append([group])
    return rows


def _after_closing_tag(text: str, end: int) -> int:
    """Where a call ends for its sentence: after its `</tool_call>`, even on a later line."""
    while (mark := marker_at(text, skip_blank(text, end))) and signs.closes_call(mark[0]):
        end = mark.end()
    return end


def _is_quoted(source: Source, row: list[CallGroup], end: int, framing: Framing) -> bool:
    """Whether calls that open or end the reply are a part of something else all the same."""
    text, first, last = source.text, row[0], row[-1]
    if quoting := _QUOTING_LINE.fullmatch(line_before(text, first.start)):
        return first.fence is not None or not quoting["hash"]  # Outside code, `#` is a heading.
    is_python = last.form in (Form.LIST, Form.BARE, Form.MENTION)
    if is_python and _EXPRESSION_GOES_ON.match(text, last.end):
        return True
    after = without_markers(line_after(text, end)).lstrip()
    if not framing.words_before:
        return last.form is Form.BARE and _is_rest_of_sentence(after)
    if after.startswith(_QUESTION_MARKS):
        return True
    if framing.sentence_before and _is_part_of_sentence(text, first, after):
        return True
    before = text[max(first.start - _NEARBY, 0) : first.start]
    if key := _KEY_BEFORE.search(before):  # The call may be that key's value.
        return any(key[1] in source.shape(name).keys for name in source.tools_named)
    return first.form is not Form.MARKED and cues.reports_past_call(before)


def _is_rest_of_sentence(after: str) -> bool:
    """Whether these words go on from a call: `delete(id=1) would be rash`."""
    if after.startswith(("and ", ", and ")) and "(" in after:
        return False  # That word only joins it to a later call.
    first = after.lstrip(",:，、 ")[:1]
    return first.isalpha() and not first.isupper()


def _is_part_of_sentence(text: str, first: CallGroup, after: str) -> bool:
    """Whether calls that follow an unfinished sentence belong to it: `It says {…}.`

    `after` is the rest of their line.
    """
    if text.endswith((") and ", "), and "), 0, first.start):
        return False  # That word only joins them to an earlier call.
    if first.form in (Form.NAMED, Form.BARE, Form.MENTION) or text.endswith("= ", 0, first.start):
        return True
    return after.startswith((*SENTENCE_ENDS, "…"))


# Several calls


def _without_restatements(source: Source, groups: list[CallGroup]) -> list[CallGroup]:
    """Prose often shows a call again to explain it. Only marked or adjacent repeats are meant."""
    rows = _rows_of(source.text, groups)
    is_one_kind_in_one_row = len(rows) <= 1 and len({group.form for group in groups}) <= 1
    if is_one_kind_in_one_row or all(map(_is_marked_and_meant, groups)):
        return groups
    marked = _identities(source, filter(_is_marked_and_meant, groups))
    meant = _identities(source, (group for group in groups if group.place is Place.MEANT))
    in_earlier_rows: set[str] = set()
    kept = []
    for row in rows:
        kept_of_row = []
        for group in row:
            if _is_marked_and_meant(group):
                kept_of_row.append(group)
                continue
            made_elsewhere = marked if group.place is Place.MEANT else meant
            calls = _except(source, _except(source, group.calls, made_elsewhere), in_earlier_rows)
            if calls:
                kept_of_row.append(group._replace(calls=calls))
        in_earlier_rows |= _identities(source, kept_of_row)
        kept += kept_of_row
    return kept


def _identities(source: Source, groups: Iterable[CallGroup]) -> set[str]:
    return {source.identity(call) for group in groups for call in group.calls}


def _except(source: Source, calls: list[Call], identities: set[str]) -> list[Call]:
    return [call for call in calls if source.identity(call) not in identities]


def _is_marked_and_meant(group: CallGroup) -> bool:
    return group.form is Form.MARKED and group.place is Place.MEANT


def _refused_by_place(source: Source, layout: Layout, group: CallGroup) -> CallGroup:
    if _may_be_draft(layout, group):
        return _refused(source, group, "possible_draft")
    if group.place is Place.MEANT:
        return group
    # A call's own error would tell the model to mend and send it, though it may be only shown.
    refusal = Refusal("call_in_passing", group.start)
    return group._replace(calls=[replace(c, error=source.error(refusal)) for c in group.calls])


def _may_be_draft(layout: Layout, group: CallGroup) -> bool:
    """Whether markup that argguard does not know may set the call aside, or quote it."""
    markup = layout.unknown_markup
    if layout.may_be_draft(group.start) or markup.records.end_of_span_at(group.start):
        return True
    # A marked call has its own frame, so another one, with words after it, may be reasoning.
    element_end = markup.elements.end_of_span_at(group.start)
    if element_end is None or group.form is not Form.MARKED:
        return False
    return layout.has_words_after(element_end)


def _why_taken_back(text: str, groups: list[CallGroup]) -> str | None:
    """The rule by which the words after or between the calls refuse them all, if any."""
    if groups and cues.retracts(text, groups[-1].end):
        return "retracted"
    for first, second in pairwise(groups):
        between = without_markers(text[first.end : second.start])
        if cues.corrects(between) or cues.announces_another(between):
            return "alternative_calls"
        are_unmarked = Form.MARKED not in (first.form, second.form)
        if are_unmarked and cues.offers_alternative(between):
            return "alternative_calls"
    return None


def _refused(source: Source, group: CallGroup, rule: str) -> CallGroup:
    """The group with each of its valid calls refused by `rule`."""
    calls = []
    for call in group.calls:
        error = call.error or source.error(Refusal(rule, group.start))
        calls.append(replace(call, error=error))
    return group._replace(calls=calls)


def _with_unique_ids(source: Source, groups: list[CallGroup]) -> list[CallGroup]:
    """A repeat of the very same call keeps its id, so that it is known for a duplicate."""
    first_with_id: dict[str, Call] = {}
    for group in groups:
        for index, call in enumerate(group.calls):
            first = first_with_id.setdefault(call.id, call)
            if first is not call and source.identity(first) != source.identity(call):
                group.calls[index] = replace(call, id=new_call_id())
    return groups
