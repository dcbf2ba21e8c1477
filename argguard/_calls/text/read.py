"""Finding the calls in a reply: one pass from left to right, so no value is searched for calls."""

import re
from dataclasses import replace
from typing import Unpack

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations, Tools, declarations_of
from argguard._calls.text import dialects, json_calls, openers, python_calls
from argguard._calls.text.dialects import DIALECTS, Headed, Nested, Tagged
from argguard._calls.text.enclosures import Enclosures
from argguard._calls.text.marked_calls import NAME_THEN_BRACKET, is_named, read_marked
from argguard._calls.text.selection import CallGroup, Form, select
from argguard._calls.text.source import CallSpan, Source
from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.errors import GuardError
from argguard._pipeline.extract import brackets, markers
from argguard._pipeline.extract.layout import Landmark, Layout
from argguard._pipeline.extract.markers import Role, marker_at, marker_of
from argguard._pipeline.options import Limits, Options, ParseOptions
from argguard._pipeline.recovery import as_text
from argguard._pipeline.repair import Refusal, skip_blank
from argguard._pipeline.strict.parsing import too_large

_MAX_STEPS = 50_000  # Calls, markers and brackets in one reply.
_COST_OF_UNKNOWN_END = 2_000  # Looking for the end may have crossed all the rest of the text.
# After `name(`: `key=`, a dict or the text's end; or `)`.
_KEYWORD_OR_END = re.compile(
    rf"\s*+(?:(?P<keyword>{python_calls.NAME}\s*+=|\{{|\Z)|(?P<empty>\)))?"
)
# After a name: JSON on the next line, perhaps in a fence.
_JSON_ON_NEXT_LINE = re.compile(r"[ \t\r]*+\n\s*+(?=(?:```[a-z]*+\s*+)?\{)")
# `Observation:`, after which a ReAct model has made up its tool's result.
_OBSERVATION = re.compile(r"\n(?:\*\*)?(?:Observation(?: \d++)?|Final answer)(?:\*\*)?:")
# `dry_run=` or `"dry_run":`, after a call.
_KEY_AND_SIGN = re.compile(r"""[\s,]{0,20}+["']?([\w-]{1,100}+)["']? ?[=:]""")
# What may stand between a call and an object that would be its real arguments.
_BEFORE_MORE_ARGUMENTS = re.compile(r"[\s,]*+(?:(?:<arguments>|<parameters>|Action Input:)\s*+)?")


def read_calls(text: str | bytes, tools: Tools, **options: Unpack[ParseOptions]) -> list[Call]:
    """The calls that a model wrote in `text`, in any dialect. Never raises on model input.

    `tools` is a Toolbox or a list of declarations. `options` are the pipeline's, and take the
    place of a Toolbox's own. A call is safe to run only where its `error` is None. Raises
    TypeError or ValueError for tools or options that cannot be used.
    """
    declarations = declarations_of(tools, **options)
    if options and hasattr(tools, "_declarations"):
        declarations = _with_options(declarations, options)
    if not isinstance(text, str | bytes):
        raise TypeError(f"text must be str or bytes, got {type(text).__name__}")
    try:
        return [call for group in groups_in(text, declarations) for call in group.calls]
    except GuardError as error:
        return [Call(new_call_id(), "", {}, (), error)]


def groups_in(text: str | bytes, declarations: Declarations) -> list[CallGroup]:
    """The calls in `text`, with where they stand. Raises GuardError past a limit."""
    limits = [declared.pipeline.options.limits for declared in declarations.values()] or [Limits()]
    max_bytes = max(limit.max_bytes for limit in limits)
    if len(text) > max_bytes:
        raise too_large(max_bytes)
    return _CallCollector(Source(as_text(text), declarations)).groups()


def _with_options(declarations: Declarations, options: ParseOptions) -> Declarations:
    Options(**options)  # A wrong option is an error even where there is no tool.
    changed = {}
    for name, declared in declarations.items():
        own = {key: getattr(declared.pipeline.options, key) for key in Options.__slots__}
        merged = own | options | {"extra": options.get("extra") or own["extra"]}
        changed[name] = replace(declared, pipeline=pipeline_for(declared.pipeline.target, merged))
    return changed


class _CallCollector:
    """Moves the layout's cursor through a reply, and collects what each landmark starts."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = source.text
        self._signs = openers.signs(tuple(source.declarations))
        self._steps = 0
        self._layout = Layout(self._text, 0, self._signs)
        self._start_at(0)

    def _start_at(self, offset: int) -> None:
        """Forget the calls so far and go on at `offset`, because all before it was reasoning."""
        if offset:
            self._layout = self._layout.restarted(offset)
        self._groups: list[CallGroup] = []
        self._opened: set[str] = set()  # Elements outside any call, whose closers are no orphans.
        self._last_tagged = 0  # The index of the latest group that had a tag for each argument.
        self._after_action = False
        self._enclosures = Enclosures()

    def groups(self) -> list[CallGroup]:
        while self._step():
            pass
        if (reasoning := self._layout.unclosed_reasoning) is not None:
            self._refuse_call_in_reasoning(reasoning)
        return select(self._source, self._layout, self._enclosures, self._groups)

    def _step(self) -> bool:
        """Take the next landmark. False if the rest of the text is not to be searched."""
        layout = self._layout
        passed = layout.offset
        kind, mark = layout.next()
        if mark is None or (
            self._after_action and _OBSERVATION.search(self._text, passed, mark.start())
        ):
            return False
        self._spend(1)
        start = mark.start()
        if kind is Landmark.SIGN:
            return mark.lastgroup != "no_more_calls" and self._at_sign(mark)
        if kind is Landmark.MARKER:
            return self._at_marker(mark)
        if kind is Landmark.OPENER and brackets.starts_value(self._text, start):
            return self._at_json(start)
        if kind in (Landmark.OPENER, Landmark.CLOSER, Landmark.MATHS):
            layout.note_prose(start)
        else:
            layout.enter(kind, mark)
        return True

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise GuardError("limit", "The reply holds too many calls or brackets. Send fewer.")

    def _take(self, start: int, call_span: CallSpan, form: Form = Form.MARKED) -> bool:
        """Keep the calls that were read at `start`, and go on after them if that is possible."""
        layout, end = self._layout, call_span.end
        self._spend(len(call_span.calls) + (end is None) * _COST_OF_UNKNOWN_END)
        if end is None:
            if (after := self._end_of_draft(start)) is not None:
                self._start_at(after)
                return True
            call_span = self._past_unknown_end(start, call_span, form)
        call_span = self._unless_a_key_follows(call_span)
        self._after_action |= call_span.dialect is DIALECTS["react"]
        if isinstance(call_span.dialect, Tagged | Nested):
            self._last_tagged = len(self._groups)
        if call_span.calls:
            has_words_before = layout.last_words >= 0
            group_end = len(self._text) if call_span.end is None else call_span.end
            group = CallGroup(
                call_span.calls, start, group_end, form, layout.fence, has_words_before
            )
            self._groups.append(group)
        layout.note_value(start, call_span.end or len(self._text))
        return call_span.end is not None

    def _unless_a_key_follows(self, call_span: CallSpan) -> CallSpan:
        """In `{"path": "a"} dry_run=true`, the call would run without its last argument."""
        source = self._source
        if (
            call_span.calls
            and call_span.end
            and (late := _KEY_AND_SIGN.match(self._text, call_span.end))
        ):
            *others, last = call_span.calls
            if late[1] in source.shape(last.name).keys and late[1] not in last.arguments:
                refused = source.refused(last.name, Refusal("stray_key", late.start(1)), last.id)
                return call_span._replace(calls=[*others, last if last.error else refused])
        return call_span

    def _end_of_draft(self, start: int) -> int | None:
        """Where reasoning ends, if a broken call amid prose turns out to have stood in it."""
        has_prose = "prose" in self._layout.wrappers
        return markers.closer_after_fault(self._text, start, True) if has_prose else None

    def _past_unknown_end(self, start: int, call_span: CallSpan, form: Form) -> CallSpan:
        """What follows a broken call may be the inside of its strings, so it is not searched."""
        refusal = call_span.refusal
        if form is Form.MENTION:
            return CallSpan([], self._layout.offset)
        if call_span.calls or refusal is None:
            return call_span
        if not refusal.is_in_string:  # A bracket of the prose, as in [-1, 1[.
            return CallSpan([], max(refusal.offset, start + 1))
        hides_call = any(self._text.find(name, start) >= 0 for name in self._source.declarations)
        return CallSpan([self._source.refused("", refusal)] * hides_call, None)

    def _at_sign(self, sign: re.Match[str]) -> bool:
        start, source = sign.start(), self._source
        match sign.lastgroup:
            case "name":
                return self._at_name(sign)
            case "call_list":
                return self._at_call_list(sign)
            case "other_call":
                end = source.balanced_end(start + sign[0].index("("))
                self._layout.note_words(start)
                return self._take(start, CallSpan([], end, Refusal("open_string", start)))
            case "unfinished" if self._is_in_sentence(start):
                return True
        return self._take(start, read_marked(source, start, ""))

    def _at_marker(self, mark: re.Match[str]) -> bool:
        start, marker = mark.start(), marker_of(mark[0])
        if marker.role is not Role.REASONING and not markers.is_spoken_of(mark):
            if self._is_orphan(mark) if marker.closes else self._is_late_argument(mark):
                return self._at_orphan(mark)
            if call_span := self._opened_by(mark):
                return self._take(start, call_span, self._form_after(mark, call_span))
            if marker.element:
                self._opened.add(marker.element)
                self._enclosures.note(mark)
        if not self._layout.enter(Landmark.MARKER, mark):
            self._start_at(self._layout.offset)
        return True

    def _form_after(self, mark: re.Match[str], call_span: CallSpan) -> Form:
        """A call whose element is opened again before it closes may have been started over."""
        is_element = marker_of(mark[0]).element and not call_span.dialect and call_span.end
        after = skip_blank(self._text, call_span.end or 0)
        return Form.NAMED if is_element and self._text.startswith(mark[0], after) else Form.MARKED

    def _opened_by(self, mark: re.Match[str]) -> CallSpan | None:
        """The call that this marker opens, read or refused; None if it opens none."""
        text, start, marker = self._text, mark.start(), marker_of(mark[0])
        if dialects.header_at(text, start):
            return read_marked(self._source, start, "")
        if marker.closes or openers.styles_text(mark[0]):
            return None
        name = openers.name_in(self._source, start, mark.end())
        beside = self._signs.match(text, skip_blank(text, mark.end()))
        if beside and beside["written"] and marker.role is not Role.ANSWER:
            # `<x>name(…)` and `<x>name⏎{…}` are read as they would be without a frame.
            is_readable = NAME_THEN_BRACKET.match(text, beside.start("written"))
            name = name or ("" if is_readable else beside["written"])
        if not name and not openers.announces_calls(mark[0]):
            return None
        call_span = read_marked(self._source, start, name)
        is_unread = call_span.refusal is not None and call_span.refusal.offset == start
        is_repeated = skip_blank(text, mark.end()) == len(text) and bool(self._groups)
        if is_unread and not name and (is_repeated or self._is_in_sentence(start)):
            return None
        return call_span

    def _is_in_sentence(self, start: int) -> bool:
        return self._text.endswith((" ", "`"), 0, start) and self._layout.prose_on_line

    def _is_orphan(self, mark: re.Match[str]) -> bool:
        """A call's closing tag with no opener. Right after a call, it is merely one too many."""
        start, end = mark.span()
        if marker_of(mark[0]).element in self._opened:
            return False
        if openers.closes_argument(mark[0]):
            return bool(self._groups) or not self._is_in_sentence(start)
        follows_call = self._groups and self._layout.last_words < self._groups[-1].end
        is_spoken_of = self._is_in_sentence(start) and not self._text.startswith(("\n", "<"), end)
        if follows_call or is_spoken_of or not openers.closes_call(mark[0]):
            return False
        element = marker_of(mark[0]).element
        if element and self._text.find(f"<{element}", 0, start) >= 0:
            self._opened.add(element)
        return element not in self._opened

    def _is_late_argument(self, mark: re.Match[str]) -> bool:
        """An argument's tag right after a call, which was then closed too early."""
        follows_call = bool(self._groups) and self._layout.last_words < self._groups[-1].end
        return follows_call and openers.closes_argument(f"</{marker_of(mark[0]).element}>")

    def _at_orphan(self, mark: re.Match[str]) -> bool:
        """A value held its own closing tag, or a call lost its start. Either may hold calls."""
        source, refusal = self._source, Refusal("unclear_tag", mark.start())
        for group in self._groups[self._last_tagged :]:
            group.calls[:] = [source.refused(call.name, refusal) for call in group.calls]
        if self._groups:
            return False
        name = openers.name_in(self._source, -1, mark.start())
        return self._take(mark.start(), source.lost(name, refusal))

    def _at_json(self, start: int) -> bool:
        source, text = self._source, self._text
        if text[start] == "[" and text[start + 1 : start + 2].isdigit():
            return True  # A citation or an interval, which holds no call.
        call_span = json_calls.read_envelope(source, start, False, self._layout.ending())
        if not call_span.calls and self._groups and text[start] == "{":
            group = self._groups[-1]
            last = group.calls[-1]
            is_open = group.form in (Form.MARKED, Form.NAMED) or not last.arguments
            follows = _BEFORE_MORE_ARGUMENTS.fullmatch(text, group.end, start)
            if is_open and follows and not text.endswith(">", 0, group.end) and not last.error:
                # It is no call, so it may be the last one's real arguments.
                refusal = Refusal("competing_values", start)
                group.calls[-1] = source.refused(last.name, refusal, last.id)
        return self._take(start, call_span, Form.DATA)

    def _at_call_list(self, sign: re.Match[str]) -> bool:
        name = sign[0][1:-1].split()[-1].replace("\\_", "_")
        inside = _KEYWORD_OR_END.match(self._text, sign.end())
        if not self._source.declared(name) and not (inside and inside.lastgroup):
            self._layout.offset = sign.start() + 1  # Mathematics, as in [f(x), g(x)].
            return True
        call_span = python_calls.read_list(self._source, sign.start())
        return self._take(sign.start(), call_span, Form.LIST)

    def _at_name(self, sign: re.Match[str]) -> bool:
        source, text = self._source, self._text
        start, end = sign.span()
        name = sign["written"].replace("\\_", "_")
        if text.startswith(("(", ".call("), end):
            return self._at_python_call(sign, text.index("(", end))
        line = _JSON_ON_NEXT_LINE.match(text, end)
        brace = line.end() if line else openers.brace_after(text, end)
        in_markup = openers.stands_in_markup(text, start)
        if brace is not None and text[brace] == "{":  # The name may only introduce a whole call.
            call_span = json_calls.read_envelope(source, brace, False, None)
            if not call_span.refusal and is_named(source, call_span, name):
                self._layout.note_words(start)
                return self._take(brace, call_span, Form.DATA)
        if line and not in_markup:
            call_span = json_calls.read_arguments(source, name, line.end(), Headed(""))
            return self._take(start, call_span, Form.NAMED)
        if (
            brace is not None
            or in_markup
            or self._precedes_markup(start, end)
            or openers.is_labelled_as_tool(text, start, end)
            or openers.own_key_follows(text, end, source.shape(name))
        ):
            return self._take(start, read_marked(source, start, name))
        self._layout.note_words(start)
        return True

    def _precedes_markup(self, start: int, end: int) -> bool:
        text = self._text
        if text.startswith(("[ARGS]", "[CALL_ID]"), end):
            return True
        offset = openers.marker_after(text, start, end)
        if offset is None or dialects.header_at(text, offset):
            return False
        mark = marker_at(text, offset)
        is_harmless = mark and marker_of(mark[0]).role in (Role.REASONING, Role.ANSWER)
        return not is_harmless and not (mark and openers.styles_text(mark[0]))

    def _at_python_call(self, sign: re.Match[str], parenthesis: int) -> bool:
        text = self._text
        call_span = python_calls.read_call(self._source, sign.start("written"), parenthesis)
        if sign["print"] and call_span.end is not None:  # Gemini's `print(default_api.name(…))`.
            closer = skip_blank(text, call_span.end)
            call_span = call_span._replace(
                end=closer + 1 if text.startswith(")", closer) else closer
            )
        inside = _KEYWORD_OR_END.match(text, parenthesis + 1)
        has_keywords = bool(inside and inside["keyword"] is not None)
        return self._take(sign.start(), call_span, Form.BARE if has_keywords else Form.MENTION)

    def _refuse_call_in_reasoning(self, start: int) -> None:
        """Servers let a call end reasoning that never closed, so the model may have meant it."""
        for mark in markers.markers_in(self._text, start + 1):
            self._spend(1)
            found = dialects.header_at(self._text, mark.start())
            if found or (openers.announces_calls(mark[0]) and not markers.is_spoken_of(mark)):
                name = (
                    found[1]["name"]
                    if found
                    else openers.name_in(self._source, mark.start(), mark.end() + 300)
                )
                if name or (not found and len(self._text) - mark.end() < 300):
                    call = self._source.refused(name, Refusal("call_in_reasoning", mark.start()))
                    end = len(self._text)
                    self._groups.append(
                        CallGroup([call], mark.start(), end, Form.MARKED, None, False)
                    )
                    return
