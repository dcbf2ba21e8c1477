"""What the dialect readers share: the reply, the allow-list, and ways to make a Call."""

import re
from typing import NamedTuple

from argguard._calls.call import Call, new_call_id
from argguard._calls.declarations import Declarations, checked_call, meaning_of, unknown_tool
from argguard._pipeline.errors import GuardError
from argguard._pipeline.options import Options
from argguard._pipeline.schema.shape import ANY, Shape
from argguard._pipeline.syntax.reader import as_repairs
from argguard._pipeline.syntax.refusals import Refusal

_DEFAULT_OPTIONS = Options()
_MAX_DEPTH = 256  # Deeper than any limit allows.
# A string of either language, a comment, a bracket, or a quote that is never closed.
TOKEN = re.compile(
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"""|"(?:[^"\\]++|\\.)*+"|'''
    r"""'''(?:[^'\\]++|\\.|'(?!''))*+'''|'(?:[^'\\]++|\\.)*+'|(?:\#|//)\ [^\n]*+|[][(){}"']""",
    re.S,
)


class Read(NamedTuple):
    """The calls at one place, and where the text goes on; None where that cannot be known."""

    calls: list[Call]
    end: int | None
    refusal: Refusal | None = None  # Why it cannot.


class Source:
    def __init__(self, text: str, declarations: Declarations) -> None:
        self.text = text
        self.declarations = declarations
        self._line = (0, 1)  # An offset and its line, so that errors count each line once.

    def shape(self, name: str) -> Shape:
        return self.declarations[name].pipeline.shape if name in self.declarations else ANY

    def options(self, name: str) -> Options:
        declared = self.declarations.get(name)
        return declared.pipeline.options if declared else _DEFAULT_OPTIONS

    def identity(self, call: Call) -> str:
        """The same for two sound calls that ask for the same."""
        return call.id if call.error else repr(meaning_of(call, self.declarations))

    def call(
        self, name: str, arguments: str | bytes, repairs: dict[str, int], id: str | None = None
    ) -> Call:
        """`arguments` is JSON text that `repairs` have been made to."""
        if repairs and self.options(name).repair == "off":
            return self.refused(name, Refusal("not_strict", min(repairs.values())), id)
        return checked_call(name, arguments, self.declarations, id=id, repairs=as_repairs(repairs))

    def refused(self, name: str, why: Refusal | GuardError, id: str | None = None) -> Call:
        is_cut_off = isinstance(why, Refusal) and why.rule in ("cut_off", "open_string")
        if name and name not in self.declarations and not is_cut_off:
            why = unknown_tool(name, self.declarations)
        error = self._error(why) if isinstance(why, Refusal) else why
        return Call(id or new_call_id(), name, {}, (), error)

    def _error(self, refusal: Refusal) -> GuardError:
        known = self._line if self._line[0] <= refusal.offset else (0, 1)
        line = known[1] + self.text.count("\n", known[0], refusal.offset)
        self._line = (refusal.offset, line)
        return refusal.to_error(self.text, line)

    def broken(self, name: str, refusal: Refusal, start: int, id: str | None = None) -> Read:
        """A call whose brackets open at `start` and whose syntax is refused."""
        is_lost = refusal.rule in ("unclear_quote", "open_string", "broken_outer")
        end = None if is_lost else self.balanced_end(start)
        return Read([self.refused(name, refusal, id)], end, refusal)

    def balanced_end(self, start: int) -> int | None:
        """The offset after the bracket that closes the one at `start`, minding strings."""
        depth = 0
        for token in TOKEN.finditer(self.text, start):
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
