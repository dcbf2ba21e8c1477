"""Strings for an ECMA-262 pattern. Lookaround and anchors are left to the caller's check."""

import re
import string
from collections.abc import Callable
from functools import lru_cache
from itertools import islice

from argguard._pipeline.schema.patterns import compile_pattern
from argguard.testing._values.choices import Choose, pick

# It takes the choices, how far a repeat may stretch, and what each group has matched.
Part = Callable[[Choose, int, dict[str, str]], str]

_TOKEN = re.compile(
    r"\(\?(?:<?[=!]|P?<\w+>|[a-z-]*[:)])|\[(?:\[:\w+:\]|\\.|[^\]\\])*\]"
    r"|\\(?:[upP]\{[^}]*\}|[pP]\w|u\w{4}|x\w\w|k<\w+>|c[A-Za-z]|.)|(?:\{\d+,?\d*\}|[*+?])\??|.",
    re.S,
)
_REPEAT = re.compile(r"(?:([*+?])|\{(\d+)(,?)(\d*)\})\??")
_SIGNS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ANCHORS = ("^", "$", r"\b", r"\B", r"\A", r"\z", r"\Z")
_ALPHABET = string.ascii_letters + string.digits + " " + string.punctuation + "\n\téÉßЖ中😀"


@lru_cache(maxsize=256)
def writer_for(pattern: str) -> Part:
    return _PatternParser(pattern).alternatives()


class _PatternParser:
    def __init__(self, pattern: str) -> None:
        self._tokens: list[str] = _TOKEN.findall(pattern)[::-1]
        self._groups = 0

    def alternatives(self) -> Part:
        branches: list[list[Part]] = [[]]
        while self._tokens and (token := self._tokens.pop()) != ")":
            if token == "|":
                branches.append([])
            elif (repeat := _REPEAT.fullmatch(token)) and branches[-1]:
                branches[-1].append(_repeated(branches[-1].pop(), repeat))
            else:
                branches[-1].append(self._atom(token))
        return lambda choose, stretch, groups: "".join(
            [part(choose, stretch, groups) for part in pick(choose, branches)]
        )

    def _atom(self, token: str) -> Part:
        if token in _ANCHORS or (token[0] == "(" and token[-1] == ")"):
            return lambda *_: ""
        if token[0] == "(":
            return self._group(token)
        if reference := re.fullmatch(r"\\([1-9])|\\k<(\w+)>", token):
            return lambda _, __, groups: groups.get(reference[1] or reference[2], "")
        members = _members(token) if token[0] in "[\\." else token
        return lambda choose, *_: pick(choose, members)

    def _group(self, opener: str) -> Part:
        names = []
        if opener[-1] in "(>":
            self._groups += 1
            names = [str(self._groups), opener.partition("<")[2][:-1]]
        inner = self.alternatives()

        def write(choose: Choose, stretch: int, groups: dict[str, str]) -> str:
            text = "" if opener[-1] in "=!" else inner(choose, stretch, groups)
            groups.update(dict.fromkeys(names, text))
            return text

        return write


def _repeated(part: Part, repeat: re.Match[str]) -> Part:
    sign, first, comma, last = repeat.groups()
    most: int | None
    if sign:
        least, most = _SIGNS[sign]
    elif not comma:  # As in `{3}`.
        least = most = int(first)
    else:  # As in `{3,5}` or `{3,}`.
        least, most = int(first), int(last) if last else None

    def write(choose: Choose, stretch: int, groups: dict[str, str]) -> str:
        room = stretch if most is None else min(most - least, stretch)
        count = least + (choose(room + 1) if room else 0)
        return "".join([part(choose, min(stretch, 4), groups) for _ in range(count)])

    return write


@lru_cache(maxsize=1024)
def _members(atom: str) -> str:
    """Some of the characters that a class or an escape stands for."""
    matches = compile_pattern(f"^(?:{atom})$")
    everything = (chr(code) for code in range(0x20000) if not 0xD800 <= code < 0xE000)
    return "".join(filter(matches, _ALPHABET)) or "".join(islice(filter(matches, everything), 30))
