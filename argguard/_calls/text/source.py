"""What the grammars share: the reply, the declared tools, and ways to make a Call."""

import re
from functools import cached_property
from typing import NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations, checked_call, meaning_of, unknown_tool
from argguard._calls.names import bare_name, declared_name
from argguard._calls.text.dialects import Dialect
from argguard._pipeline.errors import GuardError
from argguard._pipeline.options import Options
from argguard._pipeline.repair import Refusal, without_markdown
from argguard._pipeline.result import as_repairs
from argguard._pipeline.schema.shape import ANY, Shape

_DEFAULT_OPTIONS = Options()
_MAX_DEPTH = 256  # This is deeper than any limit allows.
# A string of JSON, Python or Gemma, a comment, a bracket, or a quote that is never closed.
_TOKEN = re.compile(
    r"""<\|"\|>.*?(?:<\|"\|>|\Z)|<escape>.*?(?:<escape>|\Z)|"""
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"""|"(?:[^"\\]++|\\.)*+"|'''
    r"""'''(?:[^'\\]++|\\.|'(?!''))*+'''|'(?:[^'\\]++|\\.)*+'|(?:\#|//)\ [^\n]*+|[][(){}"']""",
    re.S,
)
# After one of these faults, the bracket that seems to end a call may be inside a string.
_HIDES_THE_END = ("unclear_quote", "open_string", "curly_end", "broken_outer")
_EMPTY_VALUES: tuple[object, ...] = ([], {}, "", None)


class CallSpan(NamedTuple):
    """The calls at one place, and where the text goes on; None where that cannot be known."""

    calls: list[Call]
    end: int | None
    refusal: Refusal | None = None  # Why the end is unknown, or the syntax was refused.
    dialect: Dialect | None = None  # The row that read it, if one did.


class Span(NamedTuple):
    start: int
    end: int


class Source:
    """One reply. Its methods take a tool's name as the model wrote it."""

    def __init__(self, text: str, declarations: Declarations, fenced_calls: bool = False) -> None:
        self.text = text
        self.declarations = declarations
        self.fenced_calls = fenced_calls
        # The place of the last error, so that each line is counted only once.
        self._counted_up_to = 0
        self._line = 1
        self._identities: dict[int, tuple[Call, str]] = {}

    def declared(self, name: str) -> str | None:
        """The declared name that a call's name stands for, if any."""
        name = declared_name(name, self.declarations)
        return name if name in self.declarations else None

    def is_tool(self, word: str) -> bool:
        """Whether a word is a sign of a call. In another letter case it is only a word."""
        return bare_name(word, self.declarations) in self.declarations

    def shape(self, name: str) -> Shape:
        declared = self.declared(name)
        return self.declarations[declared].pipeline.shape if declared else ANY

    def options(self, name: str) -> Options:
        declared = self.declared(name)
        return self.declarations[declared].pipeline.options if declared else _DEFAULT_OPTIONS

    @cached_property
    def tools_named(self) -> list[str]:
        """The tools whose name occurs in the reply. No other one's schema is ever compiled."""
        text = without_markdown(self.text)
        return [name for name in self.declarations if name in text]

    @cached_property
    def is_markdown(self) -> bool:
        """Whether the model escapes the underscores of a tool's name, and so of its values too."""
        if "\\_" not in self.text:
            return False
        names = (name for name in self.tools_named if "_" in name)
        return any(name.replace("_", "\\_") in self.text for name in names)

    def identity(self, call: Call) -> str:
        """A text that is equal for two valid calls with the same tool and equivalent arguments."""
        if call.error:
            return call.id
        if id(call) not in self._identities:
            meaning = meaning_of(call, self.declarations)
            # The call is kept too, so that no other object can take its id.
            self._identities[id(call)] = (call, repr((meaning, self._cleared_keys(call))))
        return self._identities[id(call)][1]

    def _cleared_keys(self, call: Call) -> list[str]:
        """`update(id=1)` leaves the tags as they are, and `update(id=1, tags=[])` clears them."""
        properties = self.declarations[call.name].parameters.get("properties", {})
        cleared = []
        for key, value in sorted(call.arguments.items()):
            schema = properties.get(key)
            has_default = isinstance(schema, dict) and "default" in schema
            is_default = has_default and schema["default"] == value
            if value in _EMPTY_VALUES and not is_default:
                cleared.append(key)
        return cleared

    def call(
        self,
        name: str,
        start: int,
        arguments: str | bytes,
        repairs: dict[str, int],
        id: str | None = None,
    ) -> Call:
        """The call at `start`. `arguments` is JSON text that `repairs` have been made to."""
        declared = self.declared(name) or name
        if declared != name:
            repairs = repairs | {"tool_name": start}
        if repairs and self.options(name).repair == "off":
            return self.refused(name, Refusal("not_strict", min(repairs.values())), id)
        reported = as_repairs(repairs)
        return checked_call(declared, arguments, self.declarations, id=id, repairs=reported)

    def refused(self, name: str, why: Refusal, id: str | None = None) -> Call:
        name = self.declared(name) or name
        may_be_part_of_name = why.code == "truncated"
        if name and name not in self.declarations and not may_be_part_of_name:
            error = unknown_tool(name, self.declarations)
        else:
            error = self.error(why)
        return Call(id or new_call_id(), name, {}, (), error)

    def error(self, refusal: Refusal) -> GuardError:
        if refusal.offset < self._counted_up_to:
            self._counted_up_to, self._line = 0, 1
        self._line += self.text.count("\n", self._counted_up_to, refusal.offset)
        self._counted_up_to = refusal.offset
        if refusal.path and self._may_hold_secrets:  # The path may lead into one.
            refusal = Refusal(refusal.rule, refusal.offset)
        return refusal.to_error(self.text, self._line)

    @cached_property
    def _may_hold_secrets(self) -> bool:
        """A reply that names no tool may be meant for any."""
        if not self.tools_named:
            return True
        return any(self.declarations[name].pipeline.has_secrets for name in self.tools_named)

    def lost(self, name: str, refusal: Refusal, id: str | None = None) -> CallSpan:
        """A refused call whose end cannot be found."""
        return CallSpan([self.refused(name, refusal, id)], None, refusal)

    def broken(self, name: str, refusal: Refusal, start: int, id: str | None = None) -> CallSpan:
        """A call whose brackets open at `start` and whose syntax is refused."""
        end = None if refusal.rule in _HIDES_THE_END else self.balanced_end(start)
        return CallSpan([self.refused(name, refusal, id)], end, refusal)

    def balanced_end(self, start: int) -> int | None:
        """The offset after the bracket that closes the one at `start`, minding strings."""
        depth = 0
        for token in _TOKEN.finditer(self.text, start):
            if token[0] in ("(", "[", "{"):
                depth += 1
                if depth > _MAX_DEPTH:
                    return None
            elif token[0] in (")", "]", "}"):
                depth -= 1
                if depth <= 0:
                    return token.end()
            elif token[0] in ('"', "'"):
                return None
        return None

    def closing_tag(self, element: str, start: int) -> Span | None:
        """The first closing tag of an element at or after `start`."""
        tag = f"</{element}>"
        offset = self.text.find(tag, start)
        return Span(offset, offset + len(tag)) if offset >= 0 else None
