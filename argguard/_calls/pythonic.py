"""Calls written as Python: `[name(key='value'), ...]`. Nothing is ever evaluated.

`ast` checks the structure of a copy whose strings and names are blanked out. The values are then
read from the original text by the scanner, which sees what `ast` would hide: a repeated key,
`1e-999`, or the backslash of `'\\alpha'`.
"""

import ast
import re

from argguard._calls.call import Call
from argguard._calls.source import TOKEN, Read, Source
from argguard._pipeline.syntax.found import scan_at
from argguard._pipeline.syntax.refusals import Refusal
from argguard._pipeline.syntax.scan import skip_blank

NAME = r"[^\W\d](?:[\w.-]|\\_){0,200}+"
_HEAD = re.compile(rf"(?:\s*+#[^\n]*+)*+\s*+({NAME})\(")
_SEPARATOR = re.compile(r"(?:\s*+#[^\n]*+)*+\s*+(,?)(?:\s*+#[^\n]*+)*+\s*+(\]?)")
_KEYWORD = re.compile(rf"(?<![\w.\\-]){NAME}(?=\s*+=(?!=))")
_NOT_PLAIN = re.compile(r"[^ -~]")
_WORD_AFTER_NUMBER = re.compile(r"(?<![\w.])\.?\d[\d_.]*+(?:[eE][-+]?\d++)?+[A-Za-z]")
_ADJACENT_STRINGS = re.compile(r'(?:[^"]++|" *+"(?! *+"))*+"')
_CONSTANTS = ("true", "false", "null")
_OWN_SPELLING = ("single_quotes", "python_literal", "trailing_comma", "comment")
_MAX_LENGTH = 1 << 18  # A syntax tree takes hundreds of times the memory of its text.


def read_list(source: Source, start: int) -> Read:
    """The calls in the brackets that open at `start`."""
    text = source.text
    calls: list[Call] = []
    offset = start + 1
    while head := _HEAD.match(text, offset):
        read = read_call(source, head.start(1), head.end() - 1)
        calls += read.calls
        if read.end is None:
            return read._replace(calls=calls)
        separator = _SEPARATOR.match(text, read.end)
        assert separator is not None  # It matches the empty string.
        offset = separator.end()
        if separator[2]:
            return Read(calls, offset)
    if text.startswith(("```", "<|"), offset):  # Only the bracket is missing.
        return Read(calls, offset)
    refusal = Refusal("cut_off" if "]" not in text[offset:] else "not_a_call", offset)
    if refusal.rule == "cut_off":
        return Read([*calls, source.refused("", refusal)], None, refusal)
    # As in `[f(x=1) for _ in range(3)]`: what follows changes what the calls mean.
    return Read([source.refused(call.name, refusal) for call in calls], None, refusal)


def read_call(source: Source, start: int, parenthesis: int) -> Read:
    name = source.text[start:parenthesis].replace("\\_", "_").removesuffix(".call")
    end = source.balanced_end(parenthesis)
    if end is None:
        looks_closed = source.text.rstrip(" \r\n`]").endswith(")")
        refusal = Refusal("unclear_quote" if looks_closed else "cut_off", parenthesis)
        return Read([source.refused(name, refusal)], None, refusal)
    try:
        arguments = _as_object(source.text, parenthesis, end)
        found = scan_at(arguments, 0, source.shape(name), source.options(name))
        if skip_blank(arguments, found.end) < len(arguments):
            raise Refusal("not_a_literal", 0)
    except Refusal as refusal:
        refusal.offset = parenthesis
        # If its quotes went wrong, the bracket that seemed to end it may be inside a string.
        is_lost = refusal.rule == "unclear_quote"
        return Read([source.refused(name, refusal)], None if is_lost else end, refusal)
    repairs = {kind: start for kind in found.repairs if kind not in _OWN_SPELLING}
    return Read([source.call(name, found.encoded, repairs)], end)


def _as_object(text: str, start: int, end: int) -> str:
    """The arguments between these parentheses, as the source of one Python dict."""
    written = text[start:end]
    call = _parse("f" + _blanked(written))

    def source_of(node: ast.expr | ast.keyword) -> str:
        return written[node.col_offset - 1 : (node.end_col_offset or 0) - 1]

    if len(call.args) == 1 and isinstance(call.args[0], ast.Dict) and not call.keywords:
        values, whole = call.args, source_of(call.args[0])
    elif call.args or any(keyword.arg is None for keyword in call.keywords):
        raise Refusal("unnamed_argument", start)
    else:
        values = [keyword.value for keyword in call.keywords]
        keys = [source_of(k).partition("=")[0].strip().replace("\\_", "_") for k in call.keywords]
        members = [f"'{key}': {source_of(v)}" for key, v in zip(keys, values, strict=True)]
        whole = "{" + ", ".join(members) + "}"
    if not all(map(_is_literal, values)):
        raise Refusal("not_a_literal", start)
    return whole


def _blanked(written: str) -> str:
    """One ASCII line of the same length, so that the tree's columns are offsets."""

    def blank(token: re.Match[str]) -> str:
        size = len(token[0])
        if size == 1:
            return token[0]
        return '"' + " " * (size - 2) + '"' if token[0][0] in "\"'" else " " * size

    skeleton = _KEYWORD.sub(lambda name: "k" * len(name[0]), TOKEN.sub(blank, written))
    return _NOT_PLAIN.sub(lambda char: " " if char[0].isspace() else "?", skeleton)


def _parse(code: str) -> ast.Call:
    if len(code) - code.count(" ") > _MAX_LENGTH:
        raise Refusal("long_call", 0)
    try:
        if _WORD_AFTER_NUMBER.search(code):  # `ast` would print a warning.
            raise Refusal("number_suffix", 0)
        if _ADJACENT_STRINGS.match(code):  # One string to Python, but maybe a lost comma.
            raise Refusal("expression", 0)
        call = ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        quotes_touch_words = re.search(r'"\w|\w\w\w"', code)
        raise Refusal("unclear_quote" if quotes_touch_words else "not_a_literal", 0) from None
    if not isinstance(call, ast.Call):
        raise Refusal("not_a_literal", 0)
    return call


def _is_literal(node: ast.expr | None) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(ast.USub() | ast.UAdd(), ast.Constant()):
            return True
        case ast.Name(name):
            return name in _CONSTANTS
        case ast.List(items) | ast.Tuple(items):
            return all(map(_is_literal, items))
        case ast.Dict(keys, values):
            return all(map(_is_literal, [*keys, *values]))
    return False
