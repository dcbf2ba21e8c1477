"""Calls that give each argument its own tag. They only resemble XML: nothing is escaped."""

import re
from dataclasses import replace
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple
from xml.sax.saxutils import unescape

from argguard._calls.call import Call
from argguard._calls.text.dialects import ELEMENTS, Nested, Tagged
from argguard._calls.text.source import CallSpan, Source, Span
from argguard._pipeline.extract.markers import marker_of
from argguard._pipeline.options import Options
from argguard._pipeline.repair import Refusal, ScannedValue, quoted, read_value, skip_blank, spell
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.values import TYPE_NAMES, Path


class _Said(Enum):
    """What a dialect says about a value's type."""

    TEXT = auto()
    JSON = auto()
    NOTHING = auto()  # Only the schema can tell.


# The words for a type. DSML writes `string="true"` or `string="false"`.
_TYPE_WORDS = {
    **dict.fromkeys(("true", "string"), _Said.TEXT),
    **dict.fromkeys(
        ("false", "number", "integer", "boolean", "null", "object", "array"), _Said.JSON
    ),
}
_ENTITIES = {"&quot;": '"', "&apos;": "'"}
_XML_ESCAPES = ("&lt;", "&gt;", "&amp;", *_ENTITIES)
_CDATA_OPENER, _CDATA_CLOSER = "<![CDATA[", "]]>"
# `<![CDATA[a]]>`, or several such sections in a row where the text itself holds `]]>`.
_CDATA = re.compile(r"\s*+((?:<!\[CDATA\[(?:[^\]]++|\](?!\]>))*+\]\]>)++)\s*+")
# The name of an opening tag, and the `>` of one that has no attribute: `<arg_key>`, `<parameter`.
_TAG_NAME = re.compile(r"<(\w[\w:|]*+)(>?)")
# `</tool_call>` and its kin, which show that the model finished the call inside.
_WRAPPER_CLOSER = re.compile(r"</[^<>]{0,20}?(?:tool|function)_calls?>")
_KEY_TAG = re.compile(ELEMENTS.parameter)


class _Tags(NamedTuple):
    parameter: re.Pattern[str]
    parameter_closer: re.Pattern[str]
    closer: re.Pattern[str]


class _Argument(NamedTuple):
    """An argument as it is written."""

    key: str
    raw: str
    start: int
    said: _Said = _Said.NOTHING


# One tag for each argument: `<parameter=path>a</parameter>`


def read_tagged(source: Source, row: Tagged, header: re.Match[str]) -> CallSpan:
    name, groups = header["name"], header.groupdict("")
    tags = _tags(row, groups.get("prefix", ""), groups.get("suffix", ""))
    reader = _TaggedArguments(source.text, row, tags, source.options(name))
    try:
        end = reader.read(header.end())
    except Refusal as refusal:
        return source.lost(name, refusal)
    return CallSpan([_call(source, name, header.start(), reader.arguments, reader.repairs)], end)


def _call(
    source: Source, name: str, start: int, arguments: list[_Argument], repairs: dict[str, int]
) -> Call:
    shape, options = source.shape(name), source.options(name)
    members = []
    for argument in arguments:
        key = argument.key
        try:
            members.append((key, _as_json(argument, shape.child(key), (key,), options, repairs)))
        except Refusal as refusal:
            return source.refused(name, refusal)
    return source.call(name, start, _as_object(members), repairs)


@lru_cache(maxsize=128)
def _tags(row: Tagged, prefix: str, suffix: str) -> _Tags:
    """A row's patterns, for the namespace that its header had."""

    def compiled(pattern: str) -> re.Pattern[str]:
        return re.compile(pattern.replace("§", re.escape(prefix)).replace("¤", re.escape(suffix)))

    return _Tags(compiled(row.parameter), compiled(row.parameter_closer), compiled(row.closer))


class _TaggedArguments:
    """Reads the arguments of one call. The parameter `tag` is the opening tag of one of them."""

    def __init__(self, text: str, row: Tagged, tags: _Tags, options: Options) -> None:
        self.arguments: list[_Argument] = []
        self.repairs: dict[str, int] = {}
        self._text = text
        self._row = row
        self._tags = tags
        self._may_end_with_text = row.ends_at_stop_token and options.finished

    def read(self, offset: int) -> int:
        """Read from `offset` on, and give the end of the call. Raises Refusal."""
        text = self._text
        while True:
            offset = skip_blank(text, offset)
            if closer := self._tags.closer.match(text, offset):
                return closer.end()
            if offset == len(text) and self._may_end_with_text:
                return offset
            if self.arguments and _WRAPPER_CLOSER.match(text, offset):
                self.repairs.setdefault("missing_closer", offset)
                return offset
            tag = self._tags.parameter.match(text, offset)
            if tag is None:
                raise _no_tag_at(text, offset)
            offset = self._read_argument(tag)

    def _read_argument(self, tag: re.Match[str]) -> int:
        text = self._text
        section = _CDATA.match(text, tag.end()) if self._row.is_xml else None
        if section:
            closer = self._tags.parameter_closer.match(text, section.end())
            if closer is None:
                raise Refusal("unclear_tag", section.end(), (tag["key"],))
            raw = section[1].removeprefix(_CDATA_OPENER).removesuffix(_CDATA_CLOSER)
            raw, end = raw.replace(_CDATA_CLOSER + _CDATA_OPENER, ""), closer.end()
        else:
            closing_tag = self._closing_tag(tag)
            raw, end = self._value(text[tag.end() : closing_tag.start], tag), closing_tag.end
        said = _TYPE_WORDS.get(tag.groupdict().get("type") or "", _Said.NOTHING)
        self.arguments.append(_Argument(tag["key"], raw, tag.end(), said))
        return end

    def _closing_tag(self, tag: re.Match[str]) -> Span:
        """The argument's closing tag, or the empty span at which it was lost."""
        text, tags, start = self._text, self._tags, tag.end()
        closer = tags.parameter_closer.search(text, start)
        next_tag = tags.parameter.search(text, start, closer.start() if closer else len(text))
        if closer and not next_tag:
            return Span(*closer.span())
        call_end = tags.closer.search(text, start, next_tag.start() if next_tag else len(text))
        if call_end and self._ends_last_value(start, call_end):
            self.repairs.setdefault("missing_closer", call_end.start())
            return Span(call_end.start(), call_end.start())
        if next_tag or call_end:
            raise _unclear(tag)
        raise Refusal("open_string", start, (tag["key"],))

    def _ends_last_value(self, start: int, call_end: re.Match[str]) -> bool:
        """Whether the call's closer shows where a value ends that has lost its own."""
        text = self._text
        starts_line = bool(call_end[0]) and text[call_end.start() - 1] == "\n"
        if not self._row.on_own_lines or not starts_line:
            return False
        # The value must not quote a call, nor end in a misspelled closer.
        if re.compile(rf"{self._row.header}|</[^<>]++>\s*+\Z").search(
            text, start, call_end.start()
        ):
            return False
        after = skip_blank(text, call_end.end())
        return after == len(text) or _WRAPPER_CLOSER.match(text, after) is not None

    def _value(self, raw: str, tag: re.Match[str]) -> str:
        """The value without what the dialect puts around it."""
        if _holds_piece_of_a_tag(raw, tag[0]):
            raise _unclear(tag)
        if self._row.is_xml:
            if _CDATA_OPENER in raw:
                raise _unclear(tag)
            return unescape(raw, _ENTITIES)
        return _without_own_lines(raw, tag) if self._row.on_own_lines else raw


def _unclear(tag: re.Match[str]) -> Refusal:
    return Refusal("unclear_tag", tag.end(), (tag["key"],))


def _no_tag_at(text: str, offset: int) -> Refusal:
    """Why neither an argument nor the call's end stands at `offset`."""
    has_closing_tag = any(text.find(mark, offset) >= 0 for mark in ("</", "<|close|>", "<|call|>"))
    if has_closing_tag and text.find(">", offset) >= 0:
        return Refusal("unclear_tag", offset)
    return Refusal("cut_off", offset)


def _holds_piece_of_a_tag(value: str, opener: str) -> bool:
    """Whether a tag like the argument's own is in its value: a damaged argument was swallowed."""
    for name, closing_bracket in _TAG_NAME.findall(opener):
        openers = [f"<{name}>"] if closing_bracket else [f"<{name} name=", f"<{name}="]
        if any(piece in value for piece in (f"</{name}", *openers)):
            return True
    return False


def _without_own_lines(raw: str, tag: re.Match[str]) -> str:
    """A line break after the opening tag is layout, and then the one before the closer is too."""
    newline = "\r\n" if raw.startswith("\r\n") else "\n"
    if not raw.startswith(newline):
        return raw
    indent = raw.rpartition("\n")[2]
    if indent.isspace() and tag.string.endswith(f"\n{indent}", 0, tag.start()):
        # Both tags are indented as in XML, so the blanks of the value may be layout too.
        raise _unclear(tag)
    return raw.removeprefix(newline).removesuffix(newline)


# Cline's elements: `<read_file><path>a</path></read_file>`


def read_elements(source: Source, opener: re.Match[str]) -> CallSpan | None:
    """The call of an element that is named after a tool; None unless a key of that tool follows."""
    text, name = source.text, marker_of(opener[0]).element or ""
    if name not in source.declarations or opener[0] != f"<{name}>":
        return None
    keys, closer = source.shape(name).keys, f"</{name}>"
    offset = skip_blank(text, opener.end())
    first = _KEY_TAG.match(text, offset)
    has_own_key = first is not None and first["key"] in keys
    is_whole_without_arguments = not keys and text.startswith(closer, offset)
    if not has_own_key and not is_whole_without_arguments:
        return None
    arguments = []
    try:
        while not text.startswith(closer, offset):
            argument, offset = _read_element(source, name, offset)
            arguments.append(argument)
    except Refusal as refusal:
        return source.lost(name, refusal)
    call = _call(source, name, opener.start(), arguments, {})
    return CallSpan([call], offset + len(closer), dialect=ELEMENTS)


def _read_element(source: Source, name: str, offset: int) -> tuple[_Argument, int]:
    """The argument at `offset`, and the offset of the next tag."""
    text = source.text
    tag = _KEY_TAG.match(text, offset)
    if tag is None:
        raise _no_tag_at(text, offset)
    closing_tag = source.closing_tag(tag["key"], tag.end())
    if closing_tag is None:
        is_cut_off = source.closing_tag(name, tag.end()) is None
        raise Refusal("open_string", tag.end(), (tag["key"],)) if is_cut_off else _unclear(tag)
    raw = text[tag.end() : closing_tag.start]
    own_tags = (name, tag["key"], *source.shape(name).keys)
    if any(f"<{own}>" in raw or f"</{own}>" in raw for own in own_tags):
        raise _unclear(tag)
    # Some models escape these values as XML. Only a raw `<` shows that this one has not.
    may_be_escaped = "<" not in raw and any(escape in raw for escape in _XML_ESCAPES)
    if may_be_escaped or raw.lstrip().startswith(_CDATA_OPENER):
        raise _unclear(tag)
    argument = _Argument(tag["key"], _without_own_lines(raw, tag), tag.end())
    return argument, skip_blank(text, closing_tag.end)


# Nested elements: `<tags><item>a</item></tags>`


def read_nested(source: Source, row: Nested, header: re.Match[str]) -> CallSpan:
    name = header["name"]
    elements = _NestedElements(source.text, row, source.options(name))
    try:
        arguments, end = elements.read(row.closer, header.end(), source.shape(name), ())
    except Refusal as refusal:
        return source.lost(name, refusal)
    return CallSpan([source.call(name, header.start(), arguments, elements.repairs)], end)


class _NestedElements:
    """An object is child elements, a list is `<item>` children, and anything else is raw text."""

    def __init__(self, text: str, row: Nested, options: Options) -> None:
        self._text = text
        self._tag = re.compile(rf"{row.prefix}<(?P<closes>/?)(?P<name>[^<>\n]{{1,200}}+)>")
        self._options = options
        self.repairs: dict[str, int] = {}

    def read(self, name: str, start: int, shape: Shape, path: Path) -> tuple[str, int]:
        """The element whose body begins at `start`, as JSON text, and the offset after it."""
        if len(path) > self._options.limits.max_depth:
            raise Refusal("deep_nesting", start)
        children: list[tuple[str, str]] = []
        is_call_itself = not path
        is_list = "array" in shape.types and not is_call_itself
        offset = start
        while tag := self._tag.search(self._text, offset):
            between = self._text[offset : tag.start()]
            is_own_closer = tag["closes"] and tag["name"] == name
            if is_own_closer and not children and not is_call_itself:
                return self._leaf(between, start, shape, path), tag.end()
            if between.strip() or (tag["closes"] and not is_own_closer):
                raise Refusal("unclear_tag", offset, path)
            if is_own_closer and is_list:
                return "[" + ", ".join(child for _, child in children) + "]", tag.end()
            if is_own_closer:
                return _as_object(children), tag.end()
            if tag["name"] != "item" or "item" in shape.keys:
                is_list = False
            step = len(children) if is_list else tag["name"]
            child, offset = self.read(tag["name"], tag.end(), shape.child(step), (*path, step))
            children.append((tag["name"], child))
        raise Refusal("cut_off", len(self._text), path)

    def _leaf(self, raw: str, start: int, shape: Shape, path: Path) -> str:
        """An element without children. If it is blank, the target's type says what it is."""
        blank_values = {"array": "[]", "object": "{}", "string": quoted(raw)}
        fitting = [value for kind, value in blank_values.items() if kind in shape.types]
        if raw.strip() or not fitting:
            return _as_json(_Argument("", raw, start), shape, path, self._options, self.repairs)
        if len(fitting) > 1:
            raise Refusal("unclear_type", start, path)
        return fitting[0]


# Raw text as JSON


def _as_json(
    argument: _Argument, shape: Shape, path: Path, options: Options, repairs: dict[str, int]
) -> str:
    """Raw text is a string, unless the dialect or the schema says that it is JSON."""
    _, raw, start, said = argument
    only_text_fits = shape.types == {"string"}
    if said is _Said.TEXT or (said is _Said.NOTHING and only_text_fits):
        return spell(raw)
    found = _whole_value(raw, shape, options)
    if said is _Said.NOTHING and shape.takes_text(raw):
        other_types = shape.types - {"string"}
        if found and TYPE_NAMES[type(found.data)] in other_types:
            raise Refusal("unclear_type", start, path)
        return spell(raw)
    if found is None:
        # Text that is said to be JSON, but is none, has one reading where only a string fits.
        has_one_reading = only_text_fits and not raw.lstrip().startswith('"')
        if said is _Said.JSON and not has_one_reading:
            raise Refusal("expected_value", start, path)
        return spell(raw)  # If no string fits, validation says what does.
    for kind, offset in found.repairs.items():
        if kind != "python_literal":  # Templates write `True` and `None`.
            repairs.setdefault(kind, start + offset)
    return found.encoded.decode()


def _whole_value(raw: str, shape: Shape, options: Options) -> ScannedValue | None:
    """The JSON value that is all of `raw`, if there is one."""
    if options.finished:
        options = replace(options, finished=False)
    try:
        found = read_value(raw, skip_blank(raw, 0), shape, options)
    except Refusal:
        return None
    return found if skip_blank(raw, found.end) == len(raw) else None


def _as_object(members: list[tuple[str, str]]) -> str:
    """The JSON text of an object, from its keys and the JSON text of their values."""
    return "{" + ", ".join(f"{quoted(key)}: {value}" for key, value in members) + "}"
