"""Where a string ends, when the quotes inside it may not be escaped.

1. The first quote ends the string if what follows it could be JSON's own punctuation.
2. Otherwise the quotes inside are paired up, until one that is outside any pair is followed by a
   declared key or by the right closer.
3. The string that this gives is checked for a neighbour that it may have swallowed.

The danger is to swallow structure where a token is merely missing. So whatever could be structure,
or an expression, is refused.
"""

import re
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from argguard._pipeline.repair.refusals import Refusal
from argguard._pipeline.repair.state import BLANK, CLOSERS, INVISIBLE, Scan

_SPACE = rf"[ \t{INVISIBLE}]*+"
_COMMENT_START = r"(?://|/\*|#)"
_COMMENT_WITHOUT_QUOTES = rf"""(?<=\s){_COMMENT_START}[^\n"'“”]{{0,200}}+\n\s*+"""

# These patterns match what follows a quote. Each example starts at that quote.
# `",` or `"⏎`
_PUNCTUATION_FOLLOWS = re.compile(rf"{_SPACE}(?:[,，:：;\r\n]|\\[nrt]{BLANK}[\"'}}\],]|\Z)")
# `", // note`
_COMMENT_FOLLOWS = re.compile(rf"(?P<gap>{_SPACE}[,，]?{_SPACE}){_COMMENT_START}")
# `", "body":`, also without the comma or without the key's quotes
_KEY_FOLLOWS = re.compile(
    rf"{BLANK}(?P<comma>[,，])?{BLANK}(?:{_COMMENT_WITHOUT_QUOTES})?"
    r"""(?:["'“”‘](?P<quoted>[^"'“”‘’\n]{1,100})["'“”’]|(?P<bare>[^\W\d]\w{0,99}))"""
    rf"{_SPACE}[:：]"
)
# `"}` or `",]`
_CLOSER_FOLLOWS = re.compile(rf"{BLANK}(?:[,，]{BLANK})?(?P<closer>[}}\])｝］])")
# `", "next`
_ITEM_FOLLOWS = re.compile(rf"""{BLANK}[,，]{BLANK}["'“‘]""")
# `" "next`
_ITEM_WITHOUT_COMMA_FOLLOWS = re.compile(r"""[ \t]++["'“‘][\w/]""")
# `" + name` or `".format(`
_EXPRESSION_FOLLOWS = re.compile(r"\s*+\+|\.\w++\(|\s++(?:if|for)\b|\s++[*%]\s")
# `"⏎`
_LINE_ENDS = re.compile(r"[ \t]*+[\r\n]")

# These two match what follows a closer that may be inside the string.
# More JSON, as in `"}, {"a"` or `"), ("a"`, shows that the closer is real.
_STRUCTURE_CONTINUES = re.compile(rf"""{BLANK}(?:[}}\]]|[,，]{BLANK}["'“‘{{\[(]|\Z)""")
# Another quote on the same line, as in `f({"a"}) done"`, may be the string's real end.
_QUOTE_LATER_ON_LINE = re.compile(r"""[^"'“”\n]{0,200}+["“”]|'""")

# A comment up to the end of its line, or up to `*/`: `// the "x" axis`.
_COMMENT_TEXT = re.compile(r"/\*(?:[^*\n]++|\*(?!/))*+|[^\n]*+")
# What lies between two strings of JSON: `, 7, ` or `: `.
_ONLY_JSON_TOKENS = re.compile(
    r"(?:[\s,:\[\]{}]++|true|false|null|True|False|None|-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?)*+"
)
# What stands before a string literal in code: `x = ` or `return `.
_CODE_BEFORE = re.compile(
    r"(?:[(\[{=,:+]\s*|\b(?:return|else|or|and|in|is|not|if|yield) |\b[bfruBFRU]{1,2}|^\s+)\Z"
)
# The `f` of `f"a"`.
_STRING_PREFIX = re.compile(r"(?<![^\s(\[{,=:+])(?:[bfruBFRU]|[bfBF][rR]|[rR][bfBF])\Z")
# The `", "` of `["a = ", ".join(b)"]`, which may be a literal in the code and not two items.
_QUOTED_COMMA = re.compile(r"""[\s(=\[{,+]["'], ?["']\Z""")
# What stands before a list's next item: `, ` or `, [`.
_BEFORE_ITEM = re.compile(r"[,，][\s\[(]*+\Z")
# The `”, ` of `"Harvest”, "body":`.
_CURLY_END = re.compile(rf"[”“]{BLANK}[,，]{BLANK}\Z")
# A curly quotation that is still open: `„frühe` or `“船来了。`.
_OPEN_CURLY = re.compile(r'(?:„|(?<![A-Za-z0-9.,!?])“)[^\s„“”"][^„“”"]{0,400}+\Z')
# The quote of `user's`.
_APOSTROPHE = re.compile(r"(?<=[^\W\d])'(?=(?:s|t|d|m|re|ve|ll)\b)")
# `'90s`
_DECADE = re.compile(r"['’]\d0s(?![\w'’])")
# The `5` of `a 5" nail` or the `4` of `2x4"`, but not the `1` of `bed1"`.
_MEASURE = re.compile(r"(?:(?<!\w)|(?<=\d[x×]))\d++\Z")
# An open parenthesis that ends in a measure: `(180 lbs at 5'9`.
_OPEN_MEASURE = re.compile(r"\((?:[^()]*[^\w()]|[^()]*\d[x×])?\d++\Z")
# What closes that parenthesis, up to the next quote on the line: `, 155 lbs) is usual`.
_REST_OF_PARENTHESIS = re.compile(r'[^()"\n]{0,100}+\)[^"\n]{0,2000}+(?=")')
# `\n` or `\\`
_ESCAPED_SPACE_OR_BACKSLASH = re.compile(r"\\[nrt\\]")

# A string that ran past its real end holds that quote, some punctuation, and then the next item or
# key: `", 7, "` or `"}, // note⏎"b":`. These are the parts of the pattern that finds it.
_ANY_SPACE = rf"[\s{INVISIBLE}]|\\[nrt]"
_WHOLE_COMMENT = r"(?://|#)[^\n]{0,200}+\n|/\*(?:[^*]|\*(?!/)){0,200}+\*/"
_PUNCTUATION = rf"{_ANY_SPACE}|[,，{{}}\[\]()]"
_SCALAR = r"(?:true|false|null|True|False|None|[-+.\d][\d_.eE+-]{0,40}+)(?![\w\"'])"
_TOKENS = rf"(?:{_PUNCTUATION}|{_SCALAR})*+"
# Each quote inside a comment starts another search, so the pattern crosses only three comments.
_BETWEEN_STRINGS = (
    rf"(?={_PUNCTUATION}|{_WHOLE_COMMENT}){_TOKENS}(?:(?:{_WHOLE_COMMENT}){_TOKENS}){{0,3}}+"
)
_QUOTED_KEY = r"""(?:"(?:[^"\\\n]|\\.){0,100}+"|'(?:[^'\\\n]|\\.){0,100}+'|“[^”\n]{0,100}+”)"""
_BARE_KEY = r"[^\W\d]\w{0,99}+"
# `"body":`
_KEY_AND_COLON = re.compile(rf"(?P<quoted>{_QUOTED_KEY})\s*+[:：]")
# The start of the next record in a list: `}, {"a":`.
_NEXT_OBJECT = re.compile(rf"\}}\s*+,\s*+\{{\s*+{_QUOTED_KEY}\s*+:")


class _Follows(Enum):
    """What comes after a quote."""

    TEXT = auto()  # More of the string.
    STRUCTURE = auto()  # The container's closer, its next item, or a key that it still lacks.
    EITHER = auto()  # Something that reads as well as text as it does as structure.


class StringEnd(NamedTuple):
    quote: int  # The offset of the quote that ends the string.
    has_inner_quotes: bool = False


def find_end(scan: Scan, start: int, until_quote: re.Pattern[str]) -> StringEnd:
    """The end of the string whose body begins at `start`.

    `until_quote` matches up to and including the next unescaped quote that could end it.
    """
    first = until_quote.match(scan.text, start)
    if not scan.containers:
        # Outside any container, nothing can show that a quote is an inner one.
        if first is None:
            raise scan.refuse("open_string", start - 1)
        return StringEnd(first.end() - 1)
    string = _OpenString(scan, start, until_quote)
    if first is None:
        return StringEnd(string.curly_end_before_closer())
    end = string.end(first.end() - 1)
    return StringEnd(end, has_inner_quotes=end >= first.end())


class _OpenString:
    """A string inside a container, whose end is not known yet.

    The parameters `quote`, `first`, `opened` and `closed` are offsets of quotes in the text.
    """

    def __init__(self, scan: Scan, start: int, until_quote: re.Pattern[str]) -> None:
        self._scan = scan
        self._text = scan.text
        self._start = start
        self._until_quote = until_quote
        self._container = scan.containers[-1]
        self._in_object = self._container.is_object

    def end(self, first: int) -> int:
        """The quote that ends the string, given its first unescaped one."""
        scan, text, start = self._scan, self._text, self._start
        if self._ends_at_first_quote(first) and not self._is_part_of_sentence(first):
            return first
        if (curly := self._curly_end_before_key(first)) is not None:
            return curly
        if _EXPRESSION_FOLLOWS.match(text, first + 1):
            raise scan.refuse("expression", first + 1)
        if not self._in_object and _QUOTED_COMMA.search(text[max(start - 8, 0) : start]):
            # The item before this one may have ended too soon.
            raise scan.refuse("unclear_quote", first)
        end = self._end_after_empty_pair(first) or self._end_after_inner_quotes(first)
        escaped_quote = "\\" + text[start - 1]
        if escaped_quote in text[start:end]:
            # Other quotes here are not escaped, so this backslash may be part of the text.
            raise scan.refuse("unclear_quote", first)
        if (earlier_end := self._swallowed_neighbour(first, end)) is not None:
            raise scan.refuse("unclear_quote", earlier_end)
        scan.note("inner_quote", first)
        return end

    # Step 1: does the first quote end the string?

    def _ends_at_first_quote(self, quote: int) -> bool:
        """Whether punctuation follows it, or the next member with only its comma missing."""
        text, after = self._text, quote + 1
        if comment := _COMMENT_FOLLOWS.match(text, after):
            return self._is_real_comment(quote, comment)
        if _PUNCTUATION_FOLLOWS.match(text, after):
            return True
        if self._own_closer_at(after) or self._scan.ends_at(after):
            return True
        could_open = self._could_open_quotation(quote)
        if not self._in_object:
            return not could_open and _ITEM_WITHOUT_COMMA_FOLLOWS.match(text, after) is not None
        key = _KEY_FOLLOWS.match(text, after)
        if key is None:
            return False
        declared = self._container.shape.keys
        if key["bare"]:
            return key["bare"] in declared and not could_open
        is_likely_key = key["quoted"] in declared or key["quoted"].isidentifier()
        return is_likely_key or not could_open

    def _is_real_comment(self, quote: int, comment: re.Match[str]) -> bool:
        """Whether a comment follows, and not the inside of a quotation such as `href="#top"`."""
        mark = self._text[quote]
        remark = _COMMENT_TEXT.match(self._text, comment.end("gap"))
        assert remark is not None  # The pattern matches the empty string too.
        if not comment["gap"]:
            return mark not in remark[0]
        before, found, after = _APOSTROPHE.sub("", remark[0]).partition(mark)
        if not found:
            return True
        # In `"a", // the "x" axis` the comment has a whole quotation of its own.
        starts_quotation = before.endswith((" ", "(")) and after[:1].isalnum()
        has_own_quotation = starts_quotation and after.count(mark) % 2 == 1
        if self._could_open_quotation(quote) and not has_own_quotation:
            raise self._scan.refuse("unclear_quote", quote)
        return True

    def _is_part_of_sentence(self, quote: int) -> bool:
        """Whether the punctuation after this quote is the text's own."""
        return self._closes_curly_in_sentence(quote) or self._is_inch_in_parentheses(quote)

    def _is_inch_in_parentheses(self, quote: int) -> bool:
        """In `(6'0", 155 lbs)` the string has a parenthesis open, and closes it after the quote."""
        text = self._text
        if text[quote] != '"' or not text[quote - 1].isdigit():
            return False
        rest = _REST_OF_PARENTHESIS.match(text, quote + 1)
        if rest is None or not _OPEN_MEASURE.search(text, max(self._start, quote - 100), quote):
            return False
        # In `("size (5"), ("b"` the parenthesis is a tuple's, and the quote is the string's end.
        is_structure = _ONLY_JSON_TOKENS.fullmatch(rest[0].replace("(", "").replace(")", ""))
        return rest[0] == ")" or not is_structure

    def _closes_curly_in_sentence(self, quote: int) -> bool:
        """In `„ja", sagte er` the comma is the sentence's: a plain word follows it, and no key."""
        word_follows = self._text[quote + 1 : quote + 4].lstrip(",， ")[:1].isalpha()
        if not word_follows or not self._in_object:
            return False
        return self._closes_curly(quote) and not _KEY_FOLLOWS.match(self._text, quote + 1)

    def _curly_end_before_key(self, first: int) -> int | None:
        """In `"Harvest”, "body":` the curly quote is the end, and the straight one opens a key."""
        text, start = self._text, self._start
        curly = _CURLY_END.search(text, max(start, first - 100), first)
        if curly is None or not self._in_object:
            return None
        has_curly_partner = "“" in text[start : curly.start()]
        if has_curly_partner or self._key_after(curly.start()) is not _Follows.STRUCTURE:
            return None
        self._scan.note("curly_quotes", curly.start())
        return curly.start()

    def curly_end_before_closer(self) -> int:
        """A string with no straight end may have a curly one, if the text was not cut off."""
        scan, text, start = self._scan, self._text, self._start
        curly = text.find("”", start)
        if curly < 0 or "“" in text[start:curly]:
            raise scan.refuse("open_string", start - 1)
        closer = self._own_closer_at(curly + 1)
        if closer is None:
            raise scan.refuse("open_string", start - 1)
        closer_has_own_line = "\n" in closer[0]
        if not closer_has_own_line and not scan.ends_at(closer.end()):
            raise scan.refuse("curly_end", curly)
        scan.note("curly_quotes", curly)
        return curly

    # Step 2: pair up the inner quotes.

    def _end_after_empty_pair(self, first: int) -> int | None:
        """The end of a member's value whose only inner quotes are one `""` amid its text."""
        text = self._text
        is_empty_pair = text.startswith('""', first) and first > self._start
        # After a digit it may be an inch mark that was doubled, as CSV escapes it.
        if not self._in_object or not is_empty_pair or text[first - 1].isdigit():
            return None
        rest = self._until_quote.match(text, first + 2)
        if rest is None or _ONLY_JSON_TOKENS.fullmatch(rest[0][:-1]):
            return None
        end = rest.end() - 1
        may_be_a_key = self._container.may_have(rest[0][:-1])
        if may_be_a_key or self._what_follows(end) is not _Follows.STRUCTURE:
            return None
        return end

    def _end_after_inner_quotes(self, first: int) -> int:
        text = self._text
        opened: int | None = None  # The quote that began the pair that is open.
        in_triple_quotes = False
        offset = first
        while found := self._until_quote.match(text, offset):
            quote, offset = found.end() - 1, found.end()
            in_pair = opened is not None or in_triple_quotes
            if not in_pair and self._is_inch_in_parentheses(quote):
                continue
            if quote > first and self._ends_at_later_quote(quote, in_pair):
                return quote
            if self._may_open_key(quote):
                raise self._scan.refuse("unclear_quote", quote)
            if opened is not None:
                if not _is_within_word(text, quote):
                    self._check_pair(opened, quote, is_first=opened == first)
                    opened = None
            elif text.startswith(text[quote] * 3, quote):
                # In `"x = """}` the three quotes are an empty pair and the string's end.
                if not in_triple_quotes and self._ends_at_later_quote(quote + 2, in_pair=False):
                    self._check_pair(quote, quote + 1, is_first=quote == first)
                    return quote + 2
                in_triple_quotes = not in_triple_quotes
                offset = quote + 3
            elif self._opens_pair(quote, is_first=quote == first):
                opened = quote
        raise self._why_no_end(first)

    def _may_open_key(self, quote: int) -> bool:
        """Whether a key of the value starts here. One stray quote makes it seem to close a pair."""
        key = _KEY_AND_COLON.match(self._text, quote)
        if key is None:
            return False
        return any(container.may_have(key["quoted"][1:-1]) for container in self._scan.containers)

    def _why_no_end(self, first: int) -> Refusal:
        """In `{"a": ["b"}` the string is whole and the closer is wrong, so nothing is cut off."""
        closer = _CLOSER_FOLLOWS.match(self._text, first + 1)
        is_last_quote = self._until_quote.match(self._text, first + 1) is None
        if is_last_quote and closer and closer["closer"] != ")":
            return self._scan.refuse("expected_comma", closer.start("closer"))
        return self._scan.refuse("open_string", self._start - 1)

    def _ends_at_later_quote(self, quote: int, in_pair: bool) -> bool:
        """Whether the container goes on after it. Inside a pair, that is a second reading."""
        follows = self._what_follows(quote)
        if follows is _Follows.TEXT:
            return not in_pair and self._scan.ends_at(quote + 1)
        if in_pair or follows is _Follows.EITHER:
            raise self._scan.refuse("unclear_quote", quote)
        return True

    def _what_follows(self, quote: int) -> _Follows:
        text = self._text
        if closer := self._own_closer_at(quote + 1):
            if _STRUCTURE_CONTINUES.match(text, closer.end()):
                return _Follows.STRUCTURE
            if _QUOTE_LATER_ON_LINE.match(text, closer.end()):
                return _Follows.TEXT
            return _Follows.STRUCTURE
        if self._in_object:
            return self._key_after(quote)
        if not _ITEM_FOLLOWS.match(text, quote + 1):
            return _Follows.TEXT
        follows_closed_pair = text[quote - 1] == text[quote]
        if follows_closed_pair or not self._could_open_quotation(quote):
            return _Follows.STRUCTURE
        return _Follows.EITHER

    def _key_after(self, quote: int) -> _Follows:
        """A declared key may have lost its comma or its quotes. Any other key needs both."""
        key = _KEY_FOLLOWS.match(self._text, quote + 1)
        if key is None:
            return _Follows.TEXT
        container, name = self._container, key["quoted"] or key["bare"]
        if name not in container.shape.keys:
            return _Follows.EITHER if key["comma"] and key["quoted"] else _Follows.TEXT
        if not key["comma"] and not key["quoted"]:
            return _Follows.TEXT
        return _Follows.STRUCTURE if container.lacks(name) else _Follows.EITHER

    def _opens_pair(self, quote: int, is_first: bool) -> bool:
        """Whether an inner quote, outside any pair, opens one. If not, it needs no partner.

        Raises Refusal where it may as well be the string's end. `is_first` says that it is the
        string's first inner quote.
        """
        text, mark = self._text, self._text[quote]
        ends_line = _LINE_ENDS.match(text, quote + 1) is not None
        if ends_line and not is_first and mark != "“":
            # The string may end with the line, and the comma after it may be lost.
            raise self._scan.refuse("unclear_quote", quote)
        if _DECADE.match(text, quote):
            return False
        touches_word_before = text[quote - 1] != " " and not self._may_end_item(quote)
        if touches_word_before and self._closes_curly(quote):  # `„frühe" Sorte`
            return False
        if self._could_open_quotation(quote) or mark in "“‘":  # `say "hi`
            return True
        if _is_within_word(text, quote):  # `it's`
            return False
        is_possessive = text[quote - 1] == "s" and mark in "'’"
        if text[quote - 1].isdigit() or is_possessive:  # `5" nail`, `dogs' bowls`
            self._check_lone_quote(quote)
            return False
        word_follows = text[quote + 1 : quote + 2].isalnum()
        if is_first and not word_follows:  # `a" b` looks like an end, with a token lost after it.
            raise self._scan.refuse("unclear_quote", quote)
        return True  # `他说"好`, in a script without spaces.

    def _may_end_item(self, quote: int) -> bool:
        """In `["dogs" cats", "b"]` the quote before the space may be the first item's end."""
        return not self._in_object and self._text.startswith(" ", quote + 1)

    def _check_lone_quote(self, quote: int) -> None:
        """Accept the quote of `5" nail` or `the dogs' bowls`, unless the string may end there."""
        text = self._text
        up_to_next_quote = text[quote + 1 : quote + 200].partition(text[quote])[0]
        if self._may_end_item(quote) and not self._is_inch_mark(quote, up_to_next_quote):
            raise self._scan.refuse("unclear_quote", quote)
        # In `["5" 7, "b"]` nothing but JSON stands before the next quote.
        if up_to_next_quote and _ONLY_JSON_TOKENS.fullmatch(up_to_next_quote):
            raise self._scan.refuse("unclear_quote", quote)

    def _is_inch_mark(self, quote: int, up_to_next_quote: str) -> bool:
        """`5" nail` has one, but `room 1" room 2` is as likely two items that end in a number."""
        if not _MEASURE.search(self._text, max(self._start, quote - 12), quote):
            return False
        is_dimensions = up_to_next_quote.startswith((" x ", " × "))
        return is_dimensions or not up_to_next_quote[-1:].isdigit()

    def _check_pair(self, opened: int, closed: int, is_first: bool) -> None:
        """Refuse an inner pair that reads as well as what lies between two strings."""
        scan, text = self._scan, self._text
        inside = text[opened + 1 : closed]
        if _ESCAPED_SPACE_OR_BACKSLASH.search(inside):
            # In pasted code, `\n` is a backslash and a letter.
            raise scan.refuse("unclear_backslash", opened)
        if not self._in_object and self._may_open_item(opened) and self._may_open_item(closed):
            # In `["a, "b, "c"]` two items may have lost their closing quotes.
            raise scan.refuse("unclear_quote", opened)
        if not is_first:
            return
        if _ONLY_JSON_TOKENS.fullmatch(inside):
            if not self._is_plainly_quoted(opened, closed):
                raise scan.refuse("unclear_quote", opened)
        elif inside[0].isspace() and inside[-1].isspace():
            # As in `"a" join "b"`, the words stand between two strings.
            raise scan.refuse("expression", opened + 1)

    def _may_open_item(self, quote: int) -> bool:
        """Whether this quote stands where an item would start, with text right after it."""
        if self._text[quote + 1 : quote + 2].isspace():
            return False
        return _BEFORE_ITEM.search(self._text, max(self._start, quote - 100), quote) is not None

    def _is_plainly_quoted(self, opened: int, closed: int) -> bool:
        """Whether JSON tokens are a quotation: the `"5"` of `say "5" now`, or `sep = ", "`."""
        text = self._text
        if text[closed + 1 : closed + 2].isalnum():
            return False
        is_one_word = text[opened + 1 : closed].isalnum()
        if is_one_word and self._could_open_quotation(opened):
            return True
        before = text[max(self._start, opened - 12) : opened]
        return self._in_object and _CODE_BEFORE.search(before) is not None

    # Step 3: has the string swallowed its neighbour?

    def _swallowed_neighbour(self, first: int, end: int) -> int | None:
        """An earlier place at which the string may have ended, or None."""
        scan, text = self._scan, self._text
        # Only spellings that the value has used count: `href="a" id="b"` is markup, not members.
        pattern = _end_and_neighbour(
            text[end], self._in_object, "bare_key" in scan.repairs, "equals_sign" in scan.repairs
        )
        found = pattern.search(text, first, end)
        container_is_an_item = len(scan.containers) > 1 and scan.containers[-2].closer == "]"
        if found is None and container_is_an_item:
            found = _NEXT_OBJECT.search(text, self._start, end)
        return found.start() if found else None

    # What several steps ask

    def _own_closer_at(self, offset: int) -> re.Match[str] | None:
        """The closer of the string's container, if only blanks and a comma stand before it."""
        found = _CLOSER_FOLLOWS.match(self._text, offset)
        if found and found["closer"] in CLOSERS[self._container.closer]:
            return found
        return None

    def _could_open_quotation(self, quote: int) -> bool:
        """Whether a quotation could begin here: after a space, an operator or a string prefix."""
        before = self._text[quote - 1]
        follows_word = before.isalnum() or before in ".!?)]}%"
        if quote == self._start or not follows_word:
            return True
        return _STRING_PREFIX.search(self._text[max(self._start, quote - 3) : quote]) is not None

    def _closes_curly(self, quote: int) -> bool:
        """Whether this straight quote ends a curly quotation, as in `die „frühe" Sorte`."""
        if self._text[self._start - 1] != '"':
            return False
        return _OPEN_CURLY.search(self._text, max(self._start, quote - 400), quote) is not None


def _is_within_word(text: str, quote: int) -> bool:
    """Whether this is the apostrophe of a word such as `it's`."""
    if text[quote] not in "'’":
        return False
    return text[quote - 1].isalnum() and text[quote + 1 : quote + 2].isalpha()


@cache
def _end_and_neighbour(
    quote: str, in_object: bool, has_bare_keys: bool, has_equals_signs: bool
) -> re.Pattern[str]:
    """A pattern for a string's closing quote and the start of the next member or item."""
    if not in_object:
        return re.compile(quote + _BETWEEN_STRINGS + "[\"'“‘]")
    key = f"(?:{_QUOTED_KEY}|{_BARE_KEY})" if has_bare_keys else _QUOTED_KEY
    colon = "[:：=]" if has_equals_signs else "[:：]"
    return re.compile(f"{quote}{_BETWEEN_STRINGS}{key}(?:{_ANY_SPACE})*+{colon}")
