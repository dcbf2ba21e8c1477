"""Finding the calls in a reply: one pass from left to right, so no value is searched for calls.

The collector reads what each landmark starts. `meant.py` then says which of those calls may run.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Unpack

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import (
    Tools,
    declarations_of,
    largest_reply,
    takes_fenced_calls,
    with_options,
)
from argguard._calls.text import dialects, json_calls, python_calls, signs, tagged_calls
from argguard._calls.text.dialects import Headed, Nested, Tagged
from argguard._calls.text.marked_calls import is_named, read_marked
from argguard._calls.text.meant import CallGroup, Form, Place, judge
from argguard._calls.text.source import CallSpan, Source
from argguard._pipeline.errors import GuardError
from argguard._pipeline.errors.hints import meant_name
from argguard._pipeline.extract import brackets, lines, markers
from argguard._pipeline.extract.layout import Fence, Landmark, Layout
from argguard._pipeline.extract.markers import Role, marker_of
from argguard._pipeline.options import ParseOptions
from argguard._pipeline.recovery import as_text
from argguard._pipeline.repair import Refusal, skip_blank, without_markdown
from argguard._pipeline.strict.parsing import too_large

_MAX_STEPS = 50_000  # Calls, markers and brackets in one reply.
_CHARACTERS_IN_A_STEP = 2_000  # A search that may cross the rest of the text costs steps too.
_COST_OF_SEARCH = 20
_COST_OF_UNKNOWN_END = 2_000
# After a name: JSON on the next line, perhaps in a fence.
_JSON_ON_NEXT_LINE = re.compile(r"[ \t\r]*+\n\s*+(?=(?P<fence>```[a-z]*+\s*+)?\{)")
# After a call: `dry_run=` or `"dry_run":`.
_KEY_AND_SIGN = re.compile(r"""[\s,]{0,20}+["']?(?P<key>[\w-]{1,100}+)["']? ?[=:]""")
# What may stand between a call and an object that would be its real arguments: `, `, `<arguments>`.
_BEFORE_MORE_ARGUMENTS = re.compile(r"[\s,]*+(?:(?:<arguments>|<parameters>|Action Input:)\s*+)?")


def read_calls(
    text: str | bytes,
    tools: Tools,
    *,
    fenced_calls: bool | None = None,
    **options: Unpack[ParseOptions],
) -> list[Call]:
    """The calls that a model wrote in `text`, in any dialect. Never raises on model input.

    `tools` is a Toolbox or a list of declarations. With `fenced_calls`, a call in a fence that
    ends the reply runs even after words. `options` are the pipeline's. Both take the place of a
    Toolbox's own. A call is safe to run only where its `error` is None. Raises TypeError or
    ValueError for tools or options that cannot be used.
    """
    declarations = declarations_of(tools, **options)
    if options and hasattr(tools, "_declarations"):
        declarations = with_options(declarations, options)
    if fenced_calls is None:
        fenced_calls = takes_fenced_calls(tools)
    if not isinstance(text, str | bytes):
        raise TypeError(f"text must be str or bytes, got {type(text).__name__}")
    try:
        if len(text) > (max_bytes := largest_reply(declarations)):
            raise too_large(max_bytes)
        groups = groups_in(Source(as_text(text), declarations, fenced_calls))
    except GuardError as error:
        return [Call(new_call_id(), "", {}, (), error)]
    return [call for group in groups for call in group.calls]


def groups_in(source: Source) -> list[CallGroup]:
    """The calls of a reply that get an answer, and their places. Raises GuardError past a limit."""
    collector = _Collector(source)
    collected = collector.collect()
    layout = collector.layout
    groups = judge(source, layout, collected)
    reasoning = layout.last_reasoning
    if reasoning is None:
        return groups
    is_all_there_is = not groups and not layout.has_content_after(reasoning.end)
    if is_all_there_is or not reasoning.is_closed:
        groups += call_in_reasoning(source, reasoning.start, reasoning.end)
    return groups


def call_in_reasoning(source: Source, start: int, end: int) -> list[CallGroup]:
    """The last call in reasoning that nothing follows. It may be a draft, so it is refused."""
    reasoning = markers.without_markers_of_reasoning(source.text[start:end])
    # The blanks keep each offset where it is in the reply.
    inside = Source(" " * start + reasoning, source.declarations)
    for group in reversed(_Collector(inside).collect()):
        first = group.calls[0]
        is_last = not lines.has_words(markers.without_markers(inside.text[group.end :]))
        is_cut_off = first.error is not None and first.error.code == "truncated"
        if group.form is Form.MARKED:
            is_attempt = first.name in source.declarations or is_cut_off
        else:
            is_attempt = is_last and first.error is None
        if is_attempt:
            error = source.error(Refusal("call_in_reasoning", group.start))
            refused = replace(first, repairs=(), error=error)
            return [group._replace(calls=[refused], place=Place.IN_REASONING)]
    return []


class _Collector:
    """Moves the layout's cursor through a reply, and collects the calls that it comes to."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = source.text
        self._steps = 0
        self._is_done = False
        self.layout = Layout(self._text, 0, partial(signs.next_sign, source))
        self._forget_calls()

    def _forget_calls(self) -> None:
        self._groups: list[CallGroup] = []
        self._attempts: list[signs.Attempt] = []  # Those that have a second sign.
        self._outer_attempt: signs.Attempt | None = None  # The latest that is inside no other.
        self._opened: set[str] = set()  # Elements outside any call, whose closers are no orphans.
        self._last_tagged = 0  # The index of the latest group that had a tag for each argument.
        self._follows_action = False
        self._fences_of_calls: list[Fence] = []  # Their language says so, as `tool_code` does.
        self._last_object: signs.LooseObject | None = None

    def _restart_at(self, offset: int) -> None:
        """Go on at `offset` as if the reply began there, because all before it was reasoning."""
        self.layout = self.layout.restarted(offset)
        self._forget_calls()

    def collect(self) -> list[CallGroup]:
        while not self._is_done:
            kind, mark = self.layout.next()
            if mark is None:
                break
            self._spend(1)
            self._at_landmark(kind, mark)
        unreadable = [self._group_of(attempt) for attempt in self._attempts]
        groups = self._groups + unreadable
        groups += self._unread_fences(groups)
        if not groups:  # Beside a call, an object of arguments only explains that call.
            return self._unread_object()
        return sorted(groups, key=lambda group: group.start)

    def _at_landmark(self, kind: Landmark, mark: re.Match[str]) -> None:
        start = mark.start()
        if kind is Landmark.SIGN:
            self._at_sign(mark)
        elif kind is Landmark.MARKER:
            self._at_marker(mark)
        elif kind is Landmark.OPENER and brackets.starts_value(self._text, start):
            self._at_json(start)
        elif kind in (Landmark.OPENER, Landmark.CLOSER, Landmark.MATHS):
            self.layout.note_prose(start)
        else:
            self.layout.enter(kind, mark)
            fence = self.layout.fence
            if fence and fence.start == start and signs.announces_calls(fence.language):
                self._fences_of_calls.append(fence)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise GuardError("limit", "The reply holds too many calls or brackets. Send fewer.")

    # Keeping what was read

    def _take(self, start: int, span: CallSpan, form: Form = Form.MARKED) -> None:
        """Keep the calls that were read at `start`, and go on after them if that is possible."""
        self._spend(len(span.calls))
        is_attempt = bool(span.calls) and form is not Form.MENTION
        is_valid = any(call.error is None for call in span.calls)
        if (is_attempt or is_valid) and (outer := self._attempt_that_may_quote(start)):
            self._refuse_rest_as(outer)
        elif span.end is None:
            self._take_without_end(start, span, form)
        else:
            self._keep(start, span.end, self._unless_a_key_follows(span, span.end), form)

    def _keep(self, start: int, end: int, span: CallSpan, form: Form) -> None:
        self._follows_action |= span.dialect is dialects.DIALECTS["react"]
        if isinstance(span.dialect, Tagged | Nested):
            self._last_tagged = len(self._groups)
        if span.calls:
            self._groups.append(CallGroup(span.calls, start, end, form, self.layout.fence))
        self.layout.note_value(start, end)

    def _take_without_end(self, start: int, span: CallSpan, form: Form) -> None:
        """Take something that was begun at `start` and is broken, so that its end is unknown.

        What follows it may be the inside of its strings, so no call there runs. The exceptions
        come first: it is only a name in a sentence, a draft, or a bracket of the prose.
        """
        layout, refusal = self.layout, span.refusal
        if form is Form.MENTION:
            self._spend_on_search(start)
            layout.note_words(start, layout.offset)
            return
        self._spend(_COST_OF_UNKNOWN_END)
        if layout.has_prose and (end_of_draft := self._end_of_reasoning_after(start)):
            self._restart_at(end_of_draft)
        elif not span.calls and refusal is not None and not refusal.is_in_string:
            # It is a bracket of the prose, as in `[-1, 1[`.
            layout.note_value(start, max(refusal.offset, start + 1))
        elif (end_of_fence := self._end_of_fence(start)) is not None:
            self._take_rest_of_fence(start, end_of_fence, span, form)
        else:
            self._take_rest_of_reply(start, span, form)

    def _take_rest_of_fence(self, start: int, end: int, span: CallSpan, form: Form) -> None:
        """Go on after the fence, whose closing marks are only a guess at a broken call's end.

        They may stand inside one of its strings, so a later call may be quoted there.
        """
        self._keep(start, end, span, form)
        if span.calls:
            self._outer_attempt = signs.Attempt(
                span.calls[-1].name, start, end, False, fence=None, is_end_guessed=True
            )

    def _take_rest_of_reply(self, start: int, span: CallSpan, form: Form) -> None:
        """Stop reading. All from `start` on is one broken call, or else words."""
        if not span.calls and span.refusal is not None and self._may_hide_call(start):
            span = self._source.lost("", span.refusal)
        if span.calls:
            self._keep(start, len(self._text), span, form)
        else:
            self.layout.note_words(start, len(self._text))
        self._is_done = True

    def _end_of_reasoning_after(self, start: int) -> int | None:
        """The offset after a lone `</think>`, which shows that `start` was still in reasoning."""
        return markers.closer_after_fault(self._text, start, inside_string=True)

    def _end_of_fence(self, start: int) -> int | None:
        if self.layout.fence is None:
            return None
        line_break = self._text.find("\n" + self.layout.fence.marks, start)
        return line_break if line_break >= 0 else None

    def _may_hide_call(self, start: int) -> bool:
        """Whether a tool is named in a string that is never closed."""
        return bool(signs.tool_between(self._source, start, len(self._text)))

    def _spend_on_search(self, start: int) -> None:
        self._spend(_COST_OF_SEARCH + (len(self._text) - start) // _CHARACTERS_IN_A_STEP)

    def _unless_a_key_follows(self, span: CallSpan, end: int) -> CallSpan:
        """In `{"path": "a"} dry_run=true`, the call would run without its last argument."""
        late = _KEY_AND_SIGN.match(self._text, end)
        if late is None or not span.calls:
            return span
        *others, last = span.calls
        is_absent = late["key"] not in last.arguments
        if last.error or not is_absent or late["key"] not in self._source.shape(last.name).keys:
            return span
        refused = self._source.refused(last.name, Refusal("stray_key", late.start("key")), last.id)
        return span._replace(calls=[*others, refused])

    # Formats that no dialect knows

    def _note_attempt(self, attempt: signs.Attempt) -> None:
        """Remember it for each of the two cases in which an `Attempt` is refused."""
        self._spend_on_search(attempt.start)
        is_inside_another = bool(self._attempts) and attempt.start < self._attempts[-1].end
        if attempt.has_second_sign and not is_inside_another:
            self._attempts.append(attempt)
        if attempt.fence is not None:
            return  # A call that follows in the same fence stands in code, beside this name.
        if self._attempt_that_may_quote(attempt.start) is None:
            self._outer_attempt = attempt

    def _attempt_that_may_quote(self, offset: int) -> signs.Attempt | None:
        """The earlier attempt whose arguments may hold what starts at `offset`."""
        attempt = self._outer_attempt
        return attempt if attempt is not None and attempt.may_quote(offset) else None

    def _end_of_draft(self, attempt: signs.Attempt) -> int | None:
        """Where the answer starts, if the attempt stood amid the words of reasoning."""
        if not self.layout.has_words_before(attempt.start):
            return None
        return self._end_of_reasoning_after(attempt.start)

    def _refuse_rest_as(self, attempt: signs.Attempt) -> None:
        """Make one refused call of all from the attempt on, since it may quote what follows it.

        What was read after its start is dropped. A draft is not refused, but passed over.
        """
        if (end_of_draft := self._end_of_draft(attempt)) is not None:
            self._spend(_COST_OF_UNKNOWN_END)
            self._restart_at(end_of_draft)
            return
        self._attempts = [other for other in self._attempts if other.start < attempt.start]
        self._groups = [group for group in self._groups if group.start < attempt.start]
        whole_rest = attempt._replace(end=len(self._text), fence=None)
        # As a marked call outside any fence, it is not passed over for a mere mention.
        self._groups.append(self._group_of(whole_rest)._replace(form=Form.MARKED))
        self._is_done = True

    def _unread_fences(self, groups: list[CallGroup]) -> Iterator[CallGroup]:
        """A refused call for each fence that announces calls, and gave none of `groups`."""
        answered = {group.fence.start for group in groups if group.fence}
        for fence in self._fences_of_calls:
            was_left_unfinished = self._is_done and fence.close is None
            if fence.start in answered or was_left_unfinished:
                continue
            self._spend_on_search(fence.start)
            if attempt := signs.attempt_in_fence(self._source, fence):
                yield self._group_of(attempt)

    def _unread_object(self) -> list[CallGroup]:
        """A refused call if the last object holds the arguments of a tool that the words name."""
        if self._last_object is None:
            return []
        attempt = signs.attempt_at_object(self._source, self._last_object)
        return [self._group_of(attempt)] if attempt else []

    def _group_of(self, attempt: signs.Attempt) -> CallGroup:
        call = self._source.refused(attempt.name, Refusal("not_a_call", attempt.start))
        return CallGroup([call], attempt.start, attempt.end, Form.UNKNOWN, attempt.fence)

    # Signs

    def _at_sign(self, sign: re.Match[str]) -> None:
        layout, (start, end) = self.layout, sign.span()
        match sign.lastgroup:
            case "name":
                self._at_name(sign)
            case "call_list":
                self._at_call_list(sign)
            case "prefix":
                pass  # It is markup, and so no word.
            case "escaped_tag":
                if attempt := signs.attempt_in_escaped_tag(self._source, sign, layout.fence):
                    self._note_attempt(attempt)
                layout.note_words(start, end)
            case "invented_turn" | "observation" | "final_answer":
                self._at_end_of_turn(sign)
            case _:
                self._at_header(sign)

    def _at_end_of_turn(self, sign: re.Match[str]) -> None:
        """Stop at `Observation:`, `Final Answer:` or another speaker's turn. No call follows those.

        What a model makes up after its call does not count as words.
        """
        is_in_code = self.layout.fence is not None
        observes_no_call = sign["observation"] and not self._groups
        if is_in_code or observes_no_call:  # Here the label is a word like any other.
            self.layout.note_words(*sign.span())
            return
        is_real_answer = sign["final_answer"] and not self._follows_action
        if is_real_answer:
            self.layout.note_words(*sign.span())
        self._is_done = True

    def _at_header(self, sign: re.Match[str]) -> None:
        start = sign.start()
        span = read_marked(self._source, start, "")
        is_quoted = lines.is_quoted(self._text, start, sign.end())
        is_loose_tag = sign["unfinished_tag"] and self._is_in_sentence(sign)
        if span.end is None and (is_quoted or is_loose_tag):
            self._spend_on_search(start)
            self.layout.note_words(start, sign.end())
        else:
            self._take(start, span)

    def _at_call_list(self, sign: re.Match[str]) -> None:
        name = without_markdown(sign[0][1:-1].split()[-1])
        if self._source.is_tool(name) or signs.ARGUMENTS_START.match(self._text, sign.end() - 1):
            self._take(sign.start(), python_calls.read_list(self._source, sign.start()), Form.LIST)
        else:
            self.layout.offset = sign.start() + 1  # It is mathematics, as in `[f(x), g(x)]`.

    def _at_name(self, sign: re.Match[str]) -> None:
        source, text, (start, end) = self._source, self._text, sign.span()
        name = signs.tool_named(sign["word"], source.declarations)
        if name is None:
            self._at_undeclared_call(sign)
        elif text.startswith("(", end):
            self._at_python_call(sign)
        elif self._is_part_of_header(start, end):
            self._take(start, read_marked(source, start, name))
        elif not self._read_json_after_name(sign, name):
            if attempt := signs.attempt_at_name(source, sign, self.layout.fence):
                self._note_attempt(attempt)
            self.layout.note_words(start, end)

    def _is_part_of_header(self, start: int, end: int) -> bool:
        """Whether a marker of calls follows a name: `note[ARGS]`, `<|x|>note<|invoke|>`."""
        text = self._text
        if text.startswith(("[ARGS]", "[CALL_ID]"), end):
            return True
        mark = markers.marker_at(text, end)
        follows_token = text.endswith("|>", 0, start)
        return follows_token and mark is not None and signs.announces_calls(mark[0])

    def _read_json_after_name(self, sign: re.Match[str], name: str) -> bool:
        """Take the call in `note⏎{arguments}` or `note: {whole call}`. False if it is neither."""
        source, text, (start, end) = self._source, self._text, sign.span()
        next_line = _JSON_ON_NEXT_LINE.match(text, end)
        gap = next_line or signs.BRACE_AFTER_NAME.match(text, end)
        if gap is None:
            return False
        self._spend_on_search(start)
        if text.startswith("{", gap.end()):
            span = json_calls.read_envelope(source, gap.end(), is_marked=False, ending=None)
            if not span.refusal and is_named(source, span, name):
                self.layout.note_words(start, end)
                self._take(gap.end(), span, Form.DATA)
                return True
        if next_line is None:
            return False
        span = json_calls.read_arguments(source, name, next_line.end(), Headed(""))
        brace = text.index("{", end)
        if span.calls[0].error and not signs.key_after(source, name, brace):
            return False
        self._take(start, span, Form.NAMED)
        if next_line["fence"] and self._groups and self._groups[-1].start == start:
            fence = Fence("```", "", start, start, None)  # The arguments stand in code.
            self._groups[-1] = self._groups[-1]._replace(fence=fence)
        return True

    def _at_python_call(self, sign: re.Match[str]) -> None:
        text, parenthesis = self._text, sign.end()
        span = python_calls.read_call(self._source, sign.start("word"), parenthesis)
        if sign["print"] and span.end is not None:
            closer = skip_blank(text, span.end)
            span = span._replace(end=closer + 1 if text.startswith(")", closer) else closer)
        inside = signs.ARGUMENTS_START.match(text, parenthesis)
        has_keywords = inside is not None and not inside["empty"]
        has_arguments = span.calls[0].error is None and span.calls[0].arguments
        self._take(sign.start(), span, Form.BARE if has_keywords or has_arguments else Form.MENTION)

    def _at_undeclared_call(self, sign: re.Match[str]) -> None:
        """`save(text=…)` names no tool, but it may misspell one. Its strings are text."""
        source, start = self._source, sign.start()
        is_in_namespace_of_tools = sign["word"].startswith("default_api.")
        if is_in_namespace_of_tools or meant_name(sign["word"], source.declarations):
            self._at_python_call(sign)
            return
        self.layout.note_words(start, sign.end() + 1)
        self._take(
            start, CallSpan([], source.balanced_end(sign.end()), Refusal("open_string", start))
        )

    def _at_json(self, start: int) -> None:
        text = self._text
        if text[start] == "[" and text[start + 1 : start + 2].isdigit():
            return  # A citation or an interval holds no call.
        ending = self.layout.ending()
        span = json_calls.read_envelope(self._source, start, is_marked=False, ending=ending)
        if not span.calls and text[start] == "{":
            self._refuse_if_these_are_its_arguments(start)
            if span.end is not None:
                self._last_object = signs.LooseObject(start, span.end, self.layout.fence)
        self._take(start, span, Form.DATA)

    def _refuse_if_these_are_its_arguments(self, start: int) -> None:
        """An object that is no call, right after a call, may be that call's real arguments."""
        if not self._groups:
            return
        group = self._groups[-1]
        last = group.calls[-1]
        takes_more = group.form in (Form.MARKED, Form.NAMED) or not last.arguments
        is_closed_by_tag = self._text.endswith(">", 0, group.end)
        if last.error or is_closed_by_tag or not takes_more:
            return
        if _BEFORE_MORE_ARGUMENTS.fullmatch(self._text, group.end, start):
            refusal = Refusal("competing_values", start)
            group.calls[-1] = self._source.refused(last.name, refusal, last.id)

    # Markers

    def _at_marker(self, mark: re.Match[str]) -> None:
        marker = marker_of(mark[0])
        if marker.role is not Role.REASONING and not markers.is_in_backticks(mark):
            if self._is_orphan(mark):
                self._at_orphan(mark)
                return
            if self._read_call_at_marker(mark):
                return
            if marker.element:
                self._opened.add(marker.element)
        if self.layout.enter(Landmark.MARKER, mark):
            return
        # This marker ends reasoning that nothing opened, unless an attempt only quotes it.
        outer = self._attempt_that_may_quote(mark.start())
        if outer is not None and self._end_of_draft(outer) is None:
            self._refuse_rest_as(outer)
        else:
            self._restart_at(self.layout.offset)

    def _read_call_at_marker(self, mark: re.Match[str]) -> bool:
        """Take the call that this marker opens, read or refused. False if it opens none."""
        source, text, (start, end) = self._source, self._text, mark.span()
        has_header = dialects.header_at(text, start) is not None
        if not has_header and (marker_of(mark[0]).closes or signs.styles_text(mark[0])):
            return False
        if has_header or signs.announces_calls(mark[0]):
            name = "" if has_header else signs.tool_between(source, start, end)
            span = read_marked(source, start, name)
            if span.end is None and self._is_only_a_word(mark, span):
                self._spend_on_search(start)
                return False
            self._take(start, span, self._form_after(mark, span))
            return True
        word = signs.name_between(text, start, end, source.declarations)
        if word is None:
            return False
        if elements := tagged_calls.read_elements(source, mark):
            self._take(start, elements, Form.DATA)
            return True
        self._note_attempt(signs.attempt_in_marker(source, mark, word, self.layout.fence))
        return False

    def _is_only_a_word(self, mark: re.Match[str], span: CallSpan) -> bool:
        """Whether a marker that opens no whole call is only mentioned, or merely one too many."""
        text, (start, end) = self._text, mark.span()
        if lines.is_quoted(text, start, end):
            return True
        is_last = skip_blank(text, end) == len(text)
        if is_last and self._groups and not span.calls[0].name:
            return True
        if not self._is_in_sentence(mark):
            return False
        is_unread = span.refusal is not None and span.refusal.offset == start
        sentence_goes_on = text.startswith((" ", ",", "."), end) and not is_last
        sentence_goes_on |= lines.is_amid_unspaced_words(text, start, end)
        if dialects.header_at(text, start):
            return sentence_goes_on and "<" not in lines.line_after(text, end)
        return is_unread and not signs.tool_between(self._source, start, end + len(mark[0]) + 1)

    def _form_after(self, mark: re.Match[str], span: CallSpan) -> Form:
        """A call whose element is opened again before it closes may have been started over."""
        if span.end is None or span.dialect or not marker_of(mark[0]).element:
            return Form.MARKED
        is_opened_again = self._text.startswith(mark[0], skip_blank(self._text, span.end))
        return Form.NAMED if is_opened_again else Form.MARKED

    def _is_in_sentence(self, mark: re.Match[str]) -> bool:
        if lines.is_amid_unspaced_words(self._text, *mark.span()):
            return True
        return self.layout.prose_on_line and self._text.endswith((" ", "`"), 0, mark.start())

    def _is_orphan(self, mark: re.Match[str]) -> bool:
        """A call's closing tag with no opener, or an argument's opening tag right after a call."""
        text, (start, end), marker = self._text, mark.span(), marker_of(mark[0])
        follows_call = bool(self._groups) and not self.layout.has_words_after(self._groups[-1].end)
        if not marker.closes:
            return follows_call and signs.closes_argument(f"</{marker.element}>")
        if marker.element in self._opened:
            return False
        if signs.closes_argument(mark[0]):
            is_word = self._is_in_sentence(mark) or lines.is_quoted(text, start, end)
            return bool(self._groups) or not is_word
        if follows_call or not signs.closes_call(mark[0]):
            return False  # Right after a call, a closing tag is merely one too many.
        is_word = self._is_in_sentence(mark) and not text.startswith(("\n", "<"), end)
        if is_word or lines.is_quoted(text, start, end):
            return False
        if marker.element and text.find(f"<{marker.element}", 0, start) >= 0:
            self._opened.add(marker.element)
            return False
        return True

    def _at_orphan(self, mark: re.Match[str]) -> None:
        """A value held its own closing tag, or a call lost its start. Either may hold calls."""
        source, start = self._source, mark.start()
        refusal = Refusal("unclear_tag", start)
        if not self._groups:
            self._take(start, source.lost(signs.tool_between(source, 0, start), refusal))
            return
        for group in self._groups[self._last_tagged :]:
            group.calls[:] = [source.refused(call.name, refusal) for call in group.calls]
        # The words since the last call may be part of its value, so they do not frame it.
        self._groups[-1] = self._groups[-1]._replace(end=len(self._text))
        self._is_done = True
