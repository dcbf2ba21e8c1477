"""Making native calls of those that a server's parser missed and left in a turn's text."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from argguard._calls.call import Call
from argguard._calls.declarations import Declaration, Declarations, InContext
from argguard._calls.text.leaks import LeakedSpans, leak_in
from argguard._pipeline.errors.wording import show
from argguard._pipeline.extract.markers import Role, marker_of, markers_in
from argguard._providers.codec import Codec
from argguard._providers.json_data import strict_object
from argguard._providers.tool_rules import storable_name
from argguard._providers.turn import CallPart, Turn

_log = logging.getLogger("argguard")


def tools_for_leaks(
    codec: Codec, parameters: Mapping[str, Any], tools: Declarations
) -> Declarations:
    """The tools that a leaked call may name. With none, the text is left as it is."""
    # A server that keeps the conversation would refuse the result of a call that it knows only
    # as text.
    if codec.is_stored(parameters) or codec.has_several_choices(parameters):
        return {}
    chosen = codec.tools_for_leaks(parameters)
    if chosen is None:
        return tools
    # A tool in a namespace is declared as `namespace.name`, and chosen by either.
    names = set(map(str, chosen))
    allowed = [name for name in tools if not names.isdisjoint((name, *name.split(".")))]
    context = tools.context if isinstance(tools, InContext) else None
    return InContext(_Chosen(tools, allowed), context)


class _Chosen(Mapping[str, Declaration]):
    """Some of the tools. None is looked up before it is needed, since that compiles its schema."""

    def __init__(self, tools: Declarations, names: list[str]) -> None:
        self._tools = tools
        self._names = dict.fromkeys(names)

    @property
    def _declarations(self) -> Declarations:
        return self

    def __getitem__(self, name: str) -> Declaration:
        if name not in self._names:
            raise KeyError(name)
        return self._tools[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def promote_leaked_calls(
    codec: Codec, turn: Turn, tools: Declarations, *, expects_json: bool, released: int = 0
) -> str:
    """Move the calls in the turn's text to its calls. Returns the text that held them, or "".

    `released` is how many characters of the text have gone on already.
    """
    text = "".join(piece for part in turn.text_parts for piece in part.pieces)
    if turn.calls or turn.has_other_calls:
        if len(text) > released:
            _cut(turn, _markup_beside_native_calls(turn, text, tools, released))
        return ""
    leak = leak_in(text, "".join(turn.reasoning), tools, expects_json=expects_json)
    for call in leak.shown:
        tool = show(call.name) if call.name in tools else "an unknown tool"
        _log.info("left a call to %s in the text, since words stand on both sides of it", tool)
    if not leak.calls:
        return ""
    _cut(turn, leak)
    for call, written in leak.calls:
        id = codec.leaked_call_id(call.id)
        # Only a refused call can have a name that a provider would not take in a history.
        name = storable_name(call.name) if call.error else call.name
        reading = replace(call, id=id)
        # None counts as followed: in a reply that was cut off, each may be a draft.
        turn.add(
            CallPart(id=id, name=name, data=call.arguments, reading=reading, leaked_text=written)
        )
    if leak.cuts:
        return text
    return f"<think>{leak.calls[0].written}"  # A call in reasoning is in no text.


def _markup_beside_native_calls(
    turn: Turn, text: str, tools: Declarations, released: int
) -> LeakedSpans:
    """What a parser left behind of the calls that it did read: an echo of them, or stray tags."""
    leak = leak_in(text, "", tools)
    if leak.cuts and all(_is_echo(leaked.call, turn) for leaked in leak.calls):
        return leak
    start = _start_of_trailing_markup(text)
    if released <= start < len(text) and not leak.calls:
        return LeakedSpans(text, cuts=[(start, len(text))])
    return LeakedSpans(text)


def _is_echo(leaked: Call, turn: Turn) -> bool:
    if leaked.error is not None and not leaked.arguments:  # It is only a fragment of one.
        return leaked.name in ("", *(call.name for call in turn.calls))
    return any(
        call.name == leaked.name and strict_object(call.text) == leaked.arguments
        for call in turn.calls
    )


def _start_of_trailing_markup(text: str) -> int:
    """Where the text ends in nothing but tags such as `</tool_call>`. Otherwise its length."""
    start = len(text)
    for marker in reversed(list(markers_in(text, 0))):
        if text[marker.end() : start].strip() or marker_of(marker[0]).role is not Role.CALLS:
            break
        start = marker.start()
    return start


def _cut(turn: Turn, leak: LeakedSpans) -> None:
    start = 0
    for part in turn.text_parts if leak.cuts else ():
        end = start + sum(map(len, part.pieces))
        part.edit(leak.prose(start, end))
        start = end
