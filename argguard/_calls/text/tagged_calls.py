"""Calls that give each argument its own tag. They only resemble XML: nothing is escaped."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from xml.sax.saxutils import unescape

from argguard._calls.text.dialects import Nested, Tagged
from argguard._calls.text.source import CallSpan, Source
from argguard._pipeline.options import Options
from argguard._pipeline.repair import Refusal, ScannedValue, read_value, skip_blank
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.strict.suspect_escapes import spell
from argguard._pipeline.values import TYPE_NAMES, Path

# What a dialect's own word for a value's type says: text, or JSON. Any other leaves it open.
_IS_TEXT = {"true": True, "string": True} | dict.fromkeys(
    ("false", "number", "integer", "boolean", "null", "object", "array"), False
)
_ENTITIES = {"&quot;": '"', "&apos;": "'"}
# One section, or several in a row where the text itself holds `]]>`.
_CDATA = re.compile(r"\s*+((?:<!\[CDATA\[(?:[^\]]++|\](?!\]>))*+\]\]>)++)\s*+")
# The name of an opening tag, and the `>` of one that has no attribute: `<arg_key>`, `<parameter`.
_TAG_NAME = re.compile(r"<(\w[\w:|]*+)(>?)")
# `</tool_call>` and its kin, which show that the model finished the call inside.
_WRAPPER_CLOSER = re.compile(r"</[^<>]{0,20}?(?:tool|function)_calls?>")


class _Tags(NamedTuple):
    parameter: re.Pattern[str]
    parameter_closer: re.Pattern[str]
    closer: re.Pattern[str]


class _Argument(NamedTuple):
    key: str
    raw: str
    start: int
    is_text: bool | None  # None where only the schema can say.


def read_tagged(source: Source, row: Tagged, header: re.Match[str]) -> CallSpan:
    name, groups = header["name"], header.groupdict("")
    tags = _tags(row, groups.get("prefix", ""), groups.get("suffix", ""))
    options = source.options(name)
    repairs: dict[str, int] = {}
    try:
        arguments, end = _arguments(source.text, header.end(), row, tags, options, repairs)
    except Refusal as refusal:
        return source.lost(name, refusal)
    shape = source.shape(name)
    try:
        members = [
            f"{spell(one.key)}: {_as_json(one, shape.child(one.key), (one.key,), options, repairs)}"
            for one in arguments
        ]
    except Refusal as refusal:
        return CallSpan([source.refused(name, refusal)], end)
    return CallSpan(
        [source.call(name, header.start(), "{" + ", ".join(members) + "}", repairs)], end
    )


@lru_cache(maxsize=128)
def _tags(row: Tagged, prefix: str, suffix: str) -> _Tags:
    patterns = (row.parameter, row.parameter_closer, row.closer)
    return _Tags(
        *(
            re.compile(pattern.replace("§", re.escape(prefix)).replace("¤", re.escape(suffix)))
            for pattern in patterns
        )
    )


def _arguments(
    text: str, offset: int, row: Tagged, tags: _Tags, options: Options, repairs: dict[str, int]
) -> tuple[list[_Argument], int]:
    """Each argument as it is written, and the end of the call."""
    arguments: list[_Argument] = []
    while not (closed := tags.closer.match(text, offset := skip_blank(text, offset))):
        if offset == len(text) and row.ends_at_stop_token and options.finished:
            return arguments, offset
        if arguments and _WRAPPER_CLOSER.match(text, offset):
            repairs.setdefault("missing_closer", offset)
            return arguments, offset
        if (tag := tags.parameter.match(text, offset)) is None:
            is_cut = text.find(">", offset) < 0 or not _has_closing_tag(text, offset)
            raise Refusal("cut_off" if is_cut else "unclear_tag", offset)
        is_text = _IS_TEXT.get(tag.groupdict().get("type") or "")
        if row.is_xml and (section := _CDATA.match(text, tag.end())):
            if (closer := tags.parameter_closer.match(text, section.end())) is None:
                raise Refusal("unclear_tag", section.end(), (tag["key"],))
            raw, offset = section[1][9:-3].replace("]]><![CDATA[", ""), closer.end()
        else:
            value_end, offset = _end_of_value(text, tag, row, tags, repairs)
            if _holds_piece_of_a_tag(text[tag.end() : value_end], tag[0]):
                raise Refusal("unclear_tag", tag.end(), (tag["key"],))
            raw = _without_layout(text[tag.end() : value_end], row, tag)
        arguments.append(_Argument(tag["key"], raw, tag.end(), is_text))
    return arguments, closed.end()


def _holds_piece_of_a_tag(value: str, opener: str) -> bool:
    """Whether a tag like the argument's own is in its value: a damaged argument was swallowed."""
    return "<" in value and any(
        f"</{name}" in value or any(f"<{name}{sign}" in value for sign in (bare or (" name=", "=")))
        for name, bare in _TAG_NAME.findall(opener)
    )


def _has_closing_tag(text: str, offset: int) -> bool:
    return any(text.find(mark, offset) >= 0 for mark in ("</", "<|close|>", "<|call|>"))


def _end_of_value(
    text: str, tag: re.Match[str], row: Tagged, tags: _Tags, repairs: dict[str, int]
) -> tuple[int, int]:
    """Where the value ends, and where its closing tag does."""
    start = tag.end()
    closer = tags.parameter_closer.search(text, start)
    next_tag = tags.parameter.search(text, start, closer.start() if closer else len(text))
    if closer and not next_tag:
        return closer.span()
    limit = next_tag.start() if next_tag else len(text)
    call_end = tags.closer.search(text, start, limit)
    # The last value may have lost its closer. Only where values stand on lines of their own does
    # the call's closer show where it ended, and not if the value could be quoting a call
    # or ends in a misspelled closer.
    if call_end and call_end[0] and row.on_own_lines and text[call_end.start() - 1] == "\n":
        after = skip_blank(text, call_end.end())
        has_tags = re.compile(rf"{row.header}|</[^<>]++>\s*+\Z").search(
            text, start, call_end.start()
        )
        if not has_tags and (after == len(text) or _WRAPPER_CLOSER.match(text, after)):
            repairs.setdefault("missing_closer", call_end.start())
            return call_end.start(), call_end.start()
    raise Refusal("unclear_tag" if next_tag or call_end else "open_string", start, (tag["key"],))


def _without_layout(raw: str, row: Tagged, tag: re.Match[str]) -> str:
    if row.is_xml:
        if "<![CDATA[" in raw:
            raise Refusal("unclear_tag", tag.end(), (tag["key"],))
        return unescape(raw, _ENTITIES)
    newline = "\r\n" if raw.startswith("\r\n") else "\n"
    if row.on_own_lines and raw.startswith(newline):
        if _is_indented_as_xml(raw, tag):
            raise Refusal("unclear_tag", tag.end(), (tag["key"],))
        return raw.removeprefix(newline).removesuffix(newline)
    return raw


def _is_indented_as_xml(raw: str, tag: re.Match[str]) -> bool:
    """Whether both tags have one indentation. The blanks of the value may then be layout too."""
    indent = raw.rpartition("\n")[2]
    return indent.isspace() and tag.string.endswith(f"\n{indent}", 0, tag.start())


def _as_json(
    argument: _Argument, shape: Shape, path: Path, options: Options, repairs: dict[str, int]
) -> str:
    """Raw text is a string, unless the dialect or the schema says that it is JSON."""
    _, raw, start, is_text = argument
    if is_text or (is_text is None and shape.types == {"string"}):
        return spell(raw)
    found = _whole_value(raw, shape, options)
    if is_text is None and shape.takes_text(raw):
        if found and TYPE_NAMES[type(found.data)] in shape.types - {"string"}:
            raise Refusal("unclear_type", start, path)
        return spell(raw)
    if found is None:
        # Text that is said to be JSON, but is none, has one reading where only a string fits.
        if is_text is False and (shape.types != {"string"} or raw.lstrip().startswith('"')):
            raise Refusal("expected_value", start, path)
        return spell(raw)  # If no string fits, validation says what does.
    for kind, offset in found.repairs.items():
        if kind != "python_literal":  # Templates write `True` and `None`.
            repairs.setdefault(kind, start + offset)
    return found.encoded.decode()


def _whole_value(raw: str, shape: Shape, options: Options) -> ScannedValue | None:
    if options.finished:
        options = replace(options, finished=False)
    try:
        found = read_value(raw, skip_blank(raw, 0), shape, options)
    except Refusal:
        return None
    return found if skip_blank(raw, found.end) == len(raw) else None


def read_nested(source: Source, row: Nested, header: re.Match[str]) -> CallSpan:
    name = header["name"]
    elements = _Elements(source.text, row, source.options(name))
    try:
        arguments, end = elements.read(row.closer, header.end(), source.shape(name), ())
    except Refusal as refusal:
        return source.lost(name, refusal)
    return CallSpan([source.call(name, header.start(), arguments, elements.repairs)], end)


class _Elements:
    """An object is child elements, a list is `<item>` children, and anything else is raw text."""

    def __init__(self, text: str, row: Nested, options: Options) -> None:
        self._text = text
        self._tag = re.compile(rf"{row.prefix}<(/?)([^<>\n]{{1,200}}+)>")
        self._options = options
        self.repairs: dict[str, int] = {}

    def read(self, name: str, start: int, shape: Shape, path: Path) -> tuple[str, int]:
        """The element whose body begins at `start`, as JSON text, and the offset after it."""
        if len(path) > self._options.limits.max_depth:
            raise Refusal("deep_nesting", start)
        children: list[tuple[str, str]] = []
        is_list = "array" in shape.types and bool(path)
        offset = start
        while (tag := self._tag.search(self._text, offset)) is not None:
            between = self._text[offset : tag.start()]
            if tag[1] and tag[2] == name and not children and path:
                return self._leaf(between, start, shape, path), tag.end()
            if between.strip() or (tag[1] and tag[2] != name):
                raise Refusal("unclear_tag", offset, path)
            if tag[1]:
                return _container(children, is_list), tag.end()
            is_list = is_list and tag[2] == "item" and "item" not in shape.keys
            step = len(children) if is_list else tag[2]
            child, offset = self.read(tag[2], tag.end(), shape.child(step), (*path, step))
            children.append((tag[2], child))
        raise Refusal("cut_off", len(self._text), path)

    def _leaf(self, raw: str, start: int, shape: Shape, path: Path) -> str:
        empty = {"array": "[]", "object": "{}", "string": spell(raw)}
        if not raw.strip() and (kinds := shape.types & empty.keys()):
            if len(kinds) > 1:
                raise Refusal("unclear_type", start, path)
            return empty[min(kinds)]
        return _as_json(_Argument("", raw, start, None), shape, path, self._options, self.repairs)


def _container(children: list[tuple[str, str]], is_list: bool) -> str:
    if is_list:
        return "[" + ", ".join(child for _, child in children) + "]"
    return "{" + ", ".join(f"{spell(key)}: {child}" for key, child in children) + "}"
