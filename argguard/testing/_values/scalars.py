"""Strings and numbers within a schema's bounds, with a liking for edges."""

import math
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from argguard._pipeline.schema.nodes import Node
from argguard._pipeline.schema.patterns import compile_pattern
from argguard.testing._values.choices import Choose, DeadEnd, pick, retrying
from argguard.testing._values.patterns import writer_for

# Content that a careless parser takes for syntax, after some that is harmless.
_PIECES = (
    *("a", "b", "Oslo", " ", "0", "007", "-1", "é", "中文", "😀", "two words", "x_y"),
    *('say "hi"', 'the "big" one', '5" nail', "it's", "'x'", '"', "“a”", "’", "\n", "\t", "\r\n"),
    *("\\d+", "C:\\Users\\new", "\\", "\\n", "\\frac", "/", "../", "//", "/* x */", "#", "%s"),
    *("{", "}", "[", "]", ",", ", ", ":", "，", "：", "=", "...", "{}", '{"a": 1}', ",}", "```"),
    *("True", "None", "null", "NaN", "<b>", "</think>", "<think>", "</tool_call>", "\x00", "\xa0"),
    *("\u200b", "\u2028", "https://example.com/a?b=c", '„so" gut'),
    *("Let \\(a \\neq b\\).\nDone.", "so $2 \\times \\sqrt{3}$", 'print("a\\n")\npass'),
)
_DATE = r"(20[0-3]\d|19[7-9]\d)-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|2024-02-29|1999-12-31"
_TIME = r"([01]\d|2[0-3]):[03]0:(00|59)(\.\d{3})?"
_ZONE = r"(Z|\+00:00|\+05:30|-08:00)"
_HOST = r"([a-z]{1,4}\.)?example\.(com|org)"  # Reserved names and addresses, as tools may run.
_IPV4 = r"192\.0\.2\.(\d|[1-9]\d|25[0-5])"
_IPV6 = r"2001:db8::[1-9a-f][0-9a-f]{0,3}"
URL_TAIL = rf"://{_HOST}/([a-z]{{1,4}}(\?q=\d)?)?"
FORMATS = {
    "date": _DATE,
    "time": _TIME + _ZONE,
    "date-time": f"({_DATE})T{_TIME}{_ZONE}",
    "naive-date-time": f"({_DATE})T{_TIME}",
    "duration": r"P[1-9]\d?D|PT\d{1,2}[HMS]|P[1-9]DT[1-9]H",
    **{
        f"uuid{version}": rf"(0{{6}}|123e45|f{{6}})[0-9a-f]{{2}}-e89b-{version or 4}2d3-[89ab]456-"
        r"4266141740[0-9a-f]{2}"
        for version in ("", *"1345678")
    },
    **dict.fromkeys(("email", "idn-email"), rf"[a-z]{{1,5}}(\+tag)?@{_HOST}"),
    "name-email": rf"Ada <[a-z]{{1,5}}@{_HOST}>",
    **dict.fromkeys(("hostname", "idn-hostname"), _HOST),
    **dict.fromkeys(("uri", "iri", "uri-reference", "iri-reference"), "https?" + URL_TAIL),
    "ipv4": _IPV4,
    "ipv6": _IPV6,
    "ipvanyaddress": f"{_IPV4}|{_IPV6}",
    **dict.fromkeys(("ipv4interface", "ipvanyinterface"), _IPV4 + "/24"),
    **dict.fromkeys(("ipv4network", "ipvanynetwork"), r"192\.0\.2\.0/(24|28|32)"),
    "ipv6interface": _IPV6 + "/64",
    "ipv6network": "2001:db8::/(32|64)",
    "path": r"(\./)?[a-z]{1,4}(/[a-z ]{1,4})?(\.txt)?",
    "json-pointer": "(/[a-z]{1,3}){0,3}",
    "regex": r"[a-z]{1,3}[+*]?",
    "base64": "(YWJj|MTIz){0,3}",
    "base64url": "(YWJj|MTIz){0,3}",
    "fraction": r"-?[1-9]/[1-9]",
    "zoneinfo": "UTC|Europe/Oslo|Asia/Kolkata",
}
_EDGES = (0, 1, -1, 2, 100, 255, 1000, 65536, 3400000, 2**31, -(2**31) - 1, 2**53 + 1, 10**20)
_FRACTIONS = (0.5, -0.25, 0.1, 1234.5, 1e-7, 1.5e300, 0.30000000000000004)
_LONGEST_EDGE = 2000


class _Bound(NamedTuple):
    value: Fraction
    is_open: bool


def text(choose: Choose, node: Node) -> str:
    least, most = int(node.get("minLength", 0)), int(node.get("maxLength", 1 << 30))
    if least > most:
        raise DeadEnd
    if "pattern" in node or node.get("format") in FORMATS:
        return retrying(choose, partial(_matching, node, least, most), 8)
    pieces = [pick(choose, _PIECES) for _ in range(choose(4))]
    if most <= _LONGEST_EDGE and choose(10) == 9:
        least = most
    return "".join(pieces).ljust(least, "a")[:most]


def _matching(node: Node, least: int, most: int, choose: Choose) -> str:
    recipes = [
        r for r in (FORMATS.get(node.get("format", "")), node.get("pattern")) if r is not None
    ]
    made = writer_for(pick(choose, recipes))(choose, max(5, 2 * least), {})
    matches = compile_pattern(node.get("pattern", ""))
    may_go_on = "format" not in node and not node["pattern"].endswith("$")
    if may_go_on and choose(2):
        longer = made + pick(choose, _PIECES)
        made = longer if matches(longer) else made
    for fitted in (made.ljust(least, made[-1:] or "a")[:most], made.rjust(least, "a")[:most]):
        if matches(fitted):
            return fitted
    raise DeadEnd


def integer(choose: Choose, node: Node) -> int:
    step = _exact(node.get("multipleOf", 1)).numerator
    return _multiple(choose, node, Fraction(step)) * step


def number(choose: Choose, node: Node) -> int | float:
    if "multipleOf" in node:
        return _spelled(_multiple(choose, node, step := _exact(node["multipleOf"])) * step)
    return retrying(choose, partial(_any_number, node), 6)


def _any_number(node: Node, choose: Choose) -> int | float:
    lows, highs = _bounds(node, "minimum"), _bounds(node, "maximum")
    kind = choose(4)
    if kind < 3:
        step = Fraction(1, (1, 4, 100)[kind])
        return _spelled(_multiple(choose, node, step) * step)
    inside = [float(lows[0].value + highs[0].value) / 2] if lows and highs else []
    for value in _FRACTIONS:
        if all(value > low for low, _ in lows) and all(value < high for high, _ in highs):
            inside.append(value)
    return pick(choose, inside)


def _multiple(choose: Choose, node: Node, step: Fraction) -> int:
    """How many steps make a number within the bounds."""
    lows = [_fewest_steps(bound, step) for bound in _bounds(node, "minimum")]
    highs = [_most_steps(bound, step) for bound in _bounds(node, "maximum")]
    low, high = max(lows, default=-math.inf), min(highs, default=math.inf)
    if low > high:
        raise DeadEnd
    if choose(3) == 2:
        edges = [n for n in (*lows, *highs, *_EDGES) if low <= n <= high]
        exact = node.get("type") in ("integer", ["integer"])
        return pick(choose, [n for n in edges if exact or abs(n * step) < 10**15] or edges)
    start = min(max(0, low), high)
    if start == high:
        return int(start - choose(int(min(high - low, 99)) + 1))
    return int(start + choose(int(min(high - start, 99)) + 1))


def _fewest_steps(low: _Bound, step: Fraction) -> int:
    return math.floor(low.value / step) + 1 if low.is_open else math.ceil(low.value / step)


def _most_steps(high: _Bound, step: Fraction) -> int:
    return math.ceil(high.value / step) - 1 if high.is_open else math.floor(high.value / step)


def _bounds(node: Node, keyword: str) -> list[_Bound]:
    """The bounds on one side. Draft 4 says with a boolean that one is open."""
    closed, exclusive = node.get(keyword), node.get("exclusive" + keyword.title())
    given = [(closed, exclusive is True), (exclusive, True)]
    return [_Bound(_exact(bound), open) for bound, open in given if type(bound) in (int, float)]


def _exact(value: Any) -> Fraction:
    return Fraction(value if isinstance(value, int) else repr(value))


def _spelled(value: Fraction) -> int | float:
    return value.numerator if value.denominator == 1 else float(value)
