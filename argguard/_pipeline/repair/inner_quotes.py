"""Where a string ends, when the quotes inside it may not be escaped.

The first quote ends the string if what follows could be JSON's own punctuation. Otherwise the
string runs to a quote that is outside any inner pair and is followed by a declared key or by the
right closer. The danger is swallowing structure when a token is merely missing, so whatever could
be structure, or an expression, is refused.
"""

import re
from functools import cache

from argguard._pipeline.repair.state import BLANK, CLOSERS, INVISIBLE, Container, Scan

_SPACE = rf"[ \t{INVISIBLE}]*+"
_KEY = rf"""(?:["'“”‘]([^"'“”‘’\n]{{1,100}})["'“”’]|([^\W\d]\w{{0,99}})){_SPACE}[:：]"""
_COMMENT = r"(?://|/\*|#)"
_PLAIN_COMMENT = rf"""(?<=\s){_COMMENT}[^\n"'“”]{{0,200}}+\n\s*+"""

# What may follow a quote. The examples start at that quote.
# `",` or `"⏎`
_PUNCTUATION_FOLLOWS = re.compile(rf"{_SPACE}(?:[,，:：;\r\n]|\\[nrt]{BLANK}[\"'}}\],]|\Z)")
# `", // note`
_COMMENT_FOLLOWS = re.compile(rf"({_SPACE}[,，]?{_SPACE}){_COMMENT}")
# `", "body":`, also without the comma or the key's quotes
_KEY_FOLLOWS = re.compile(rf"{BLANK}([,，])?{BLANK}(?:{_PLAIN_COMMENT})?{_KEY}")
# `"}` or `",]`
_CLOSER_FOLLOWS = re.compile(rf"{BLANK}(?:[,，]{BLANK})?([}}\])｝］])")
# `", "next`
_ITEM_FOLLOWS = re.compile(rf"""{BLANK}[,，]{BLANK}["'“‘]""")
# `" "next`, an item whose comma is missing
_TIGHT_ITEM_FOLLOWS = re.compile(r"""[ \t]++["'“‘][\w/]""")
# `": `
_COLON_FOLLOWS = re.compile(r"\s*+[:：]")
# `" + name` or `".format(`
_EXPRESSION_FOLLOWS = re.compile(r"\s*+\+|\.\w++\(|\s++(?:if|for)\b|\s++[*%]\s")
# `"⏎`
_LINE_ENDS = re.compile(r"[ \t]*+[\r\n]")

# After a closer that may be inside the string: more JSON, as in `"}, {"a"`, shows that it is not.
_STRUCTURE_CONTINUES = re.compile(rf"""{BLANK}(?:[}}\]]|[,，]{BLANK}["'“‘{{\[]|\Z)""")
# And the string's real end on the same line, as in `f({"a"}) done"`, shows that it may be.
_QUOTE_LATER_ON_LINE = re.compile(r"""[^"'“”\n]{0,200}+["“”]|'""")
# A comment's own words, up to the end of the line or `*/`.
_REMARK = re.compile(r"/\*(?:[^*\n]++|\*(?!/))*+|[^\n]*+")
# `, 7, ` or `: `, which is what lies between two strings.
_ONLY_JSON_TOKENS = re.compile(
    r"(?:[\s,:\[\]{}]++|true|false|null|True|False|None|-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?)*+"
)
# `x = ` or `return `, after which code has a string literal.
_CODE_BEFORE = re.compile(
    r"(?:[(\[{=,:+]\s*|\b(?:return|else|or|and|in|is|not|if|yield) |\b[bfruBFRU]{1,2}|^\s+)\Z"
)
# The `f` of `f"a"`.
_STRING_PREFIX = re.compile(r"(?<![^\s(\[{,=:+])(?:[bfruBFRU]|[bfBF][rR]|[rR][bfBF])\Z")
# The `", "` of `["a = ", ".join(b)"]`, which may be a literal in the code and not two items.
_QUOTED_COMMA = re.compile(r"""[\s(=\[{,+]["'], ?["']\Z""")
# The `”, ` of `"Harvest”, "body":`.
_CURLY_END = re.compile(rf"[”“]{BLANK}[,，]{BLANK}\Z")
# `„frühe` or `“船来了。`: a curly quotation that is still open.
_OPEN_CURLY = re.compile(r'(?:„|(?<![A-Za-z0-9.,!?])“)[^\s„“”"][^„“”"]{0,400}+\Z')
# The quote of `user's`, in a comment.
_APOSTROPHE = re.compile(r"(?<=[^\W\d])'(?=(?:s|t|d|m|re|ve|ll)\b)")
# `'90s`
_DECADE = re.compile(r"['’]\d0s(?![\w'’])")
# The `5` of `a 5" nail` or the `4` of `2x4"`, but not the `1` of `bed1"`.
_MEASURE = re.compile(r"(?:(?<!\w)|(?<=\d[x×]))\d++\Z")
# `\n` or `\\` inside an inner pair of quotes.
_ESCAPED_SPACE = re.compile(r"\\[nrt\\]")


def find_end(scan: Scan, start: int, until_quote: re.Pattern[str]) -> int:
    """The offset of the quote that ends the string whose body begins at `start`."""
    text = scan.text
    first = _next_quote(text, start, until_quote)
    if first is None:
        return _curly_before_closer(scan, start)
    if not scan.containers:
        return first
    if _ends_string(scan, start, first) and not _closes_curly_in_sentence(scan, start, first):
        return first
    if (curly := _curly_before_key(scan, start, first)) is not None:
        return curly
    if _EXPRESSION_FOLLOWS.match(text, first + 1):
        raise scan.refuse("expression", first + 1)
    if scan.containers[-1].closer != "}" and _QUOTED_COMMA.search(text[max(start - 8, 0) : start]):
        raise scan.refuse("unclear_quote", first)  # The last item may have ended too soon.
    end = _end_after_inner_quotes(scan, start, first, until_quote)
    if "\\" + text[start - 1] in text[start:end]:  # Some escaped, some not: or is it a backslash?
        raise scan.refuse("unclear_quote", first)
    if (earlier_end := _swallowed_neighbour(scan, start, first, end)) is not None:
        raise scan.refuse("unclear_quote", earlier_end)
    scan.note("inner_quote", first)
    return end


def _next_quote(text: str, offset: int, until_quote: re.Pattern[str]) -> int | None:
    found = until_quote.match(text, offset)
    return found.end() - 1 if found else None


def _ends_string(scan: Scan, start: int, quote: int) -> bool:
    """Whether the first unescaped quote is followed by punctuation, or by a missing comma."""
    text, container = scan.text, scan.containers[-1]
    after = quote + 1
    could_open = _could_open(text, start, quote)
    if comment := _COMMENT_FOLLOWS.match(text, after):
        return _comment_follows(scan, quote, comment, could_open)
    if _PUNCTUATION_FOLLOWS.match(text, after) or _closer_after(scan, after) or scan.ends_at(after):
        return True
    if container.closer == "}":
        key = _KEY_FOLLOWS.match(text, after)
        if key and key[2]:
            return key[2] in container.shape.keys or not could_open or key[2].isidentifier()
        return bool(key and key[3] in container.shape.keys and not could_open)
    return not could_open and _TIGHT_ITEM_FOLLOWS.match(text, after) is not None


def _closes_curly(text: str, start: int, quote: int) -> bool:
    """Whether this straight quote ends a curly quotation, as in `die „frühe" Sorte`."""
    if text[start - 1] != '"':
        return False
    return _OPEN_CURLY.search(text, max(start, quote - 400), quote) is not None


def _closes_curly_in_sentence(scan: Scan, start: int, quote: int) -> bool:
    """In `„ja", sagte er` the comma is the sentence's: a plain word follows it, and no key."""
    text = scan.text
    return (
        text[quote + 1 : quote + 4].lstrip(",， ")[:1].isalpha()
        and scan.containers[-1].closer == "}"
        and _closes_curly(text, start, quote)
        and not _KEY_FOLLOWS.match(text, quote + 1)
    )


def _comment_follows(scan: Scan, quote: int, comment: re.Match[str], could_open: bool) -> bool:
    """Whether that is a comment, and not the inside of a quotation such as `href="#top"`."""
    text = scan.text
    remark = _REMARK.match(text, comment.end(1))
    words = _APOSTROPHE.sub("", remark[0]) if remark and comment[1] else remark and remark[0]
    before, found, after = (words or "").partition(text[quote])
    if not found:
        return True
    if not comment[1]:
        return False
    opens = before.endswith((" ", "(")) and after[:1].isalnum() and after.count(text[quote]) % 2
    if could_open and not opens:
        raise scan.refuse("unclear_quote", quote)
    return True


def _closer_after(scan: Scan, offset: int) -> re.Match[str] | None:
    closer = _CLOSER_FOLLOWS.match(scan.text, offset)
    return closer if closer and closer[1] in CLOSERS[scan.containers[-1].closer] else None


def _could_open(text: str, start: int, quote: int) -> bool:
    """Whether a quotation could begin here: after a space, an operator or a string prefix."""
    if quote == start or not (text[quote - 1].isalnum() or text[quote - 1] in ".!?)]}%"):
        return True
    return _STRING_PREFIX.search(text[max(start, quote - 3) : quote]) is not None


def _end_after_inner_quotes(
    scan: Scan, start: int, first: int, until_quote: re.Pattern[str]
) -> int:
    text = scan.text
    opened: int | None = None  # The quote that began the inner pair we are in.
    quote: int | None = first
    in_triple = False
    while quote is not None:
        after = quote + 1
        if quote > first and _structure_follows(
            scan, start, quote, opened is not None or in_triple
        ):
            return quote
        if opened is None and text.startswith(text[quote] * 3, quote):
            # In `x = """` + `}`, the three are an empty pair and the string's end.
            if in_triple or not _structure_follows(scan, start, quote + 2, False):
                in_triple, after = not in_triple, quote + 3
            else:
                return _after_empty_pair(scan, start, quote, first)
        elif opened is not None:
            if not _is_within_word(text, quote):
                _check_pair(scan, start, opened, quote, opened == first)
                opened = None
        elif _opens_pair(scan, start, quote, quote == first):
            opened = quote
        quote = _next_quote(text, after, until_quote)
    raise scan.refuse("open_string", start - 1)


def _after_empty_pair(scan: Scan, start: int, quote: int, first: int) -> int:
    _check_pair(scan, start, quote, quote + 1, quote == first)
    return quote + 2


def _structure_follows(scan: Scan, start: int, quote: int, in_pair: bool) -> bool:
    """Whether the container goes on after this quote. Inside a pair, that is a second reading."""
    text, container = scan.text, scan.containers[-1]
    if closer := _closer_after(scan, quote + 1):
        follows = bool(_STRUCTURE_CONTINUES.match(text, closer.end())) or not (
            _QUOTE_LATER_ON_LINE.match(text, closer.end())
        )
        is_clear = True
    elif container.closer == "}":
        follows, is_clear = _key_follows(text, quote + 1, container)
    else:
        follows = _ITEM_FOLLOWS.match(text, quote + 1) is not None
        is_clear = text[quote - 1] == text[quote] or not _could_open(text, start, quote)
    if not follows and not in_pair and scan.ends_at(quote + 1):
        return True
    if follows and (in_pair or not is_clear):
        raise scan.refuse("unclear_quote", quote)
    return follows


def _key_follows(text: str, offset: int, container: Container) -> tuple[bool, bool]:
    """Whether a key follows, and whether it is one that this object still lacks."""
    key = _KEY_FOLLOWS.match(text, offset)
    if key is None:
        return False, True
    name = key[2] or key[3]
    declared = name in container.shape.keys
    follows = bool(key[1] and key[2]) or (declared and bool(key[1] or key[2]))
    return follows, declared and name not in container.members and name != container.step


def _is_within_word(text: str, quote: int) -> bool:
    return (
        text[quote] in "'’" and text[quote - 1].isalnum() and text[quote + 1 : quote + 2].isalpha()
    )


def _opens_pair(scan: Scan, start: int, quote: int, is_first: bool) -> bool:
    """False for a quote that has no partner. One that is neither kind is refused."""
    text = scan.text
    if _LINE_ENDS.match(text, quote + 1) and not is_first and text[quote] != "“":
        raise scan.refuse("unclear_quote", quote)
    if _DECADE.match(text, quote):
        return False
    # In `["dogs" cats", "b"]` a lone quote before a space may be an item's end.
    may_end_item = scan.containers[-1].closer != "}" and text.startswith(" ", quote + 1)
    if text[quote - 1] != " " and not may_end_item and _closes_curly(text, start, quote):
        return False
    if _could_open(text, start, quote) or text[quote] in "“‘":
        return True
    if _is_within_word(text, quote):
        return False
    if text[quote - 1].isdigit() or _is_possessive(text, quote):
        # 5" nail, the dogs' bowls: these open no quotation. But in ["5" 7, "b"] only JSON
        # stands before the next quote, so the string may have ended here.
        following = text[quote + 1 : quote + 200].partition(text[quote])[0]
        is_lone = _is_inch_mark(text, start, quote, following) or not may_end_item
        if is_lone and not (following and _ONLY_JSON_TOKENS.fullmatch(following)):
            return False
    elif text[quote + 1 : quote + 2].isalnum() or not is_first:
        return True
    raise scan.refuse("unclear_quote", quote)


def _is_possessive(text: str, quote: int) -> bool:
    return text[quote - 1] == "s" and text[quote] in "'’"


def _is_inch_mark(text: str, start: int, quote: int, following: str) -> bool:
    """`5" nail` has one, but `room 1" room 2` is as likely two items that both end in a number."""
    is_measure = _MEASURE.search(text, max(start, quote - 12), quote) is not None
    return is_measure and (not following[-1:].isdigit() or following.startswith((" x ", " × ")))


def _check_pair(scan: Scan, start: int, opened: int, closed: int, is_first: bool) -> None:
    """Refuse an inner pair that reads as well as a key, or as what lies between two strings."""
    text = scan.text
    inside = text[opened + 1 : closed]
    if _COLON_FOLLOWS.match(text, closed + 1) and any(f.may_have(inside) for f in scan.containers):
        raise scan.refuse("unclear_quote", opened)
    if _ESCAPED_SPACE.search(inside):  # The \n of pasted code is a backslash and a letter.
        raise scan.refuse("unclear_backslash", opened)
    if not is_first:
        return
    if _ONLY_JSON_TOKENS.fullmatch(inside):
        in_code = _CODE_BEFORE.search(text[max(start, opened - 12) : opened]) is not None
        is_word = inside.isalnum() and _could_open(text, start, opened)
        is_set_off = not text[closed + 1 : closed + 2].isalnum()
        if not is_set_off or not (is_word or (in_code and scan.containers[-1].closer == "}")):
            raise scan.refuse("unclear_quote", opened)
    elif inside[0].isspace() and inside[-1].isspace():
        raise scan.refuse("expression", opened + 1)


def _curly_before_key(scan: Scan, start: int, first: int) -> int | None:
    """In `"Harvest”, "body":` the curly quote is the end, and the straight one opens a key."""
    text = scan.text
    curly = _CURLY_END.search(text, max(start, first - 100), first)
    if curly is None or scan.containers[-1].closer != "}" or "“" in text[start : curly.start()]:
        return None
    if _key_follows(text, curly.start() + 1, scan.containers[-1]) != (True, True):
        return None
    scan.note("curly_quotes", curly.start())
    return curly.start()


def _curly_before_closer(scan: Scan, start: int) -> int:
    """A string with no straight end may have a curly one, if the text was surely not cut off."""
    text = scan.text
    curly = text.find("”", start)
    closer = _closer_after(scan, curly + 1) if curly >= 0 and scan.containers else None
    if (
        closer
        and "“" not in text[start:curly]
        and ("\n" in closer[0] or scan.ends_at(closer.end()))
    ):
        scan.note("curly_quotes", curly)
        return curly
    raise scan.refuse("open_string", start - 1)


# The last check: a string that ran on past its real end holds that quote, a gap of punctuation,
# and then the next item or key. Where the text has that form, it has two readings.

_ANY_SPACE = rf"[\s{INVISIBLE}]|\\[nrt]"
_WHOLE_COMMENT = r"(?://|#)[^\n]{0,200}+\n|/\*(?:[^*]|\*(?!/)){0,200}+\*/"
_PUNCTUATION = rf"{_ANY_SPACE}|[,，{{}}\[\]]"
_SCALAR = r"(?:true|false|null|True|False|None|[-+.\d][\d_.eE+-]{0,40}+)(?![\w\"'])"
_TOKENS = rf"(?:{_PUNCTUATION}|{_SCALAR})*+"
# A comment may hold quotes, each the start of another search, so only a few are crossed.
_BETWEEN_STRINGS = (
    rf"(?={_PUNCTUATION}|{_WHOLE_COMMENT}){_TOKENS}(?:(?:{_WHOLE_COMMENT}){_TOKENS}){{0,3}}+"
)
_QUOTED_KEY = r"""(?:"(?:[^"\\\n]|\\.){0,100}+"|'(?:[^'\\\n]|\\.){0,100}+'|“[^”\n]{0,100}+”)"""
_BARE_KEY = r"[^\W\d]\w{0,99}+"
# `}, {"a":`, the start of the next record in a list.
_NEXT_OBJECT = re.compile(rf"\}}\s*+,\s*+\{{\s*+{_QUOTED_KEY}\s*+:")


def _swallowed_neighbour(scan: Scan, start: int, first: int, end: int) -> int | None:
    """Where the string from `start` to `end`, with its `first` inner quote, may have ended."""
    in_object = scan.containers[-1].closer == "}"
    # Only spellings that the object has used count: href="a" id="b" is markup, not two members.
    spellings = ("bare_key" in scan.repairs, "equals_sign" in scan.repairs)
    found = _end_and_neighbour(scan.text[end], in_object, *spellings).search(scan.text, first, end)
    if found is None and len(scan.containers) > 1 and scan.containers[-2].closer == "]":
        found = _NEXT_OBJECT.search(scan.text, start, end)
    return found.start() if found else None


@cache
def _end_and_neighbour(quote: str, in_object: bool, bare: bool, equals: bool) -> re.Pattern[str]:
    key = f"(?:{_QUOTED_KEY}|{_BARE_KEY})" if bare else _QUOTED_KEY
    member = f"{key}(?:{_ANY_SPACE})*+{'[:：=]' if equals else '[:：]'}"
    return re.compile(quote + _BETWEEN_STRINGS + (member if in_object else "[\"'“‘]"))
