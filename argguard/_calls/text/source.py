"""What the grammars share: the reply, the declared tools, and ways to make a Call."""

import re
from typing import NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import (
    Declarations,
    checked_call,
    may_hold_secrets,
    meaning_of,
    unknown_tool,
)
from argguard._calls.names import declared_name
from argguard._calls.text.dialects import Dialect
from argguard._pipeline.errors import GuardError
from argguard._pipeline.options import Options
from argguard._pipeline.repair import Refusal
from argguard._pipeline.result import as_repairs
from argguard._pipeline.schema.shape import ANY, Shape

_DEFAULT_OPTIONS = Options()
_MAX_DEPTH = 256  # Deeper than any limit allows.
# A string of JSON, Python or Gemma, a comment, a bracket, or a quote that is never closed.
_TOKEN = re.compile(
    r"""<\|"\|>.*?(?:<\|"\|>|\Z)|<escape>.*?(?:<escape>|\Z)|"""
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"""|"(?:[^"\\]++|\\.)*+"|'''
    r"""'''(?:[^'\\]++|\\.|'(?!''))*+'''|'(?:[^'\\]++|\\.)*+'|(?:\#|//)\ [^\n]*+|[][(){}"']""",
    re.S,
)


class CallSpan(NamedTuple):
    """The calls at one place, and where the text goes on; None where that cannot be known."""

    calls: list[Call]
    end: int | None
    refusal: Refusal | None = None  # Why the end is unknown, or the syntax was refused.
    dialect: Dialect | None = None  # The row that read it, if one did.


class Source:
    """One reply. Its methods take a tool's name as the model wrote it."""

    def __init__(self, text: str, declarations: Declarations) -> None:
        self.text = text
        self.declarations = declarations
        self._line = (0, 1)  # An offset and its line, so that errors count each line once.

    def declared(self, name: str) -> str | None:
        """The declared name that this one stands for, if any."""
        name = declared_name(name, self.declarations)
        return name if name in self.declarations else None

    def shape(self, name: str) -> Shape:
        declared = self.declared(name)
        return self.declarations[declared].pipeline.shape if declared else ANY

    def options(self, name: str) -> Options:
        declared = self.declared(name)
        return self.declarations[declared].pipeline.options if declared else _DEFAULT_OPTIONS

    def identity(self, call: Call) -> str:
        """A text that is equal for two valid calls with the same tool and equivalent arguments."""
        if call.error:
            return call.id
        # `update(id=1)` leaves the tags as they are, and `update(id=1, tags=[])` clears them.
        described = self.declarations[call.name].parameters.get("properties", {})
        cleared = [
            key
            for key, value in sorted(call.arguments.items())
            if value in ([], {}, "", None)
            and not (isinstance(one := described.get(key), dict) and one.get("default", 0) == value)
        ]
        return repr((meaning_of(call, self.declarations), cleared))

    def call(
        self,
        name: str,
        start: int,
        arguments: str | bytes,
        repairs: dict[str, int],
        id: str | None = None,
    ) -> Call:
        """The call at `start`. `arguments` is JSON text that `repairs` have been made to."""
        if (declared := self.declared(name) or name) != name:
            repairs = repairs | {"tool_name": start}
        if repairs and self.options(name).repair == "off":
            return self.refused(name, Refusal("not_strict", min(repairs.values())), id)
        reported = as_repairs(repairs)
        return checked_call(declared, arguments, self.declarations, id=id, repairs=reported)

    def refused(self, name: str, why: Refusal, id: str | None = None) -> Call:
        name = self.declared(name) or name
        is_unknown = name and name not in self.declarations and why.code != "truncated"
        error = unknown_tool(name, self.declarations) if is_unknown else self.error(why)
        return Call(id or new_call_id(), name, {}, (), error)

    def error(self, refusal: Refusal) -> GuardError:
        known = self._line if self._line[0] <= refusal.offset else (0, 1)
        line = known[1] + self.text.count("\n", known[0], refusal.offset)
        self._line = (refusal.offset, line)
        if may_hold_secrets(None, self.declarations):  # The path may lead into one.
            refusal = Refusal(refusal.rule, refusal.offset)
        return refusal.to_error(self.text, line)

    def lost(self, name: str, refusal: Refusal, id: str | None = None) -> CallSpan:
        """A refused call whose end cannot be found."""
        return CallSpan([self.refused(name, refusal, id)], None, refusal)

    def broken(self, name: str, refusal: Refusal, start: int, id: str | None = None) -> CallSpan:
        """A call whose brackets open at `start` and whose syntax is refused."""
        # If its quotes went wrong, the bracket that seems to end it may be inside a string.
        is_lost = refusal.rule in ("unclear_quote", "open_string", "curly_end", "broken_outer")
        end = None if is_lost else self.balanced_end(start)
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
            elif len(token[0]) == 1:
                return None
        return None
