"""The last check of a string whose inner quotes were repaired: it must not hold its neighbours.

A string that ran on past its real end holds that quote, a gap of punctuation, and then the next
item or key. Where the text has that form, it has two readings.
"""

import re

from argguard._pipeline.syntax.scan import INVISIBLE, Scan

_SPACE = rf"[\s{INVISIBLE}]|\\[nrt]"
_COMMENT = r"(?://|#)[^\n]{0,200}+\n|/\*(?:[^*]|\*(?!/)){0,200}+\*/"
_PUNCTUATION = rf"{_SPACE}|[,，{{}}\[\]]"
_SCALAR = r"(?:true|false|null|True|False|None|[-+.\d][\d_.eE+-]{0,40}+)(?![\w\"'])"
_TOKENS = rf"(?:{_PUNCTUATION}|{_SCALAR})*+"
# A comment may hold quotes, each the start of another search, so only a few are crossed.
_GAP = rf"(?={_PUNCTUATION}|{_COMMENT}){_TOKENS}(?:(?:{_COMMENT}){_TOKENS}){{0,3}}+"
_QUOTED_KEY = r"""(?:"(?:[^"\\\n]|\\.){0,100}+"|'(?:[^'\\\n]|\\.){0,100}+'|“[^”\n]{0,100}+”)"""
_BARE_KEY = r"[^\W\d]\w{0,99}+"
_NEXT_OBJECT = re.compile(rf"\}}\s*+,\s*+\{{\s*+{_QUOTED_KEY}\s*+:")


def swallowed_neighbour(scan: Scan, start: int, first: int, end: int) -> int | None:
    """Where the string from `start` to `end`, with its `first` inner quote, may have ended."""
    if scan.frames[-1].closer != "}":
        neighbour = "[\"'“‘]"
    else:  # Only spellings that the object has used: href="a" id="b" is markup, not two members.
        key = f"(?:{_QUOTED_KEY}|{_BARE_KEY})" if "bare_key" in scan.repairs else _QUOTED_KEY
        colon = "[:：=]" if "equals_sign" in scan.repairs else "[:：]"
        neighbour = f"{key}(?:{_SPACE})*+{colon}"
    found = re.compile(rf"{scan.text[end]}{_GAP}{neighbour}").search(scan.text, first, end)
    if found is None and len(scan.frames) > 1 and scan.frames[-2].closer == "]":
        found = _NEXT_OBJECT.search(scan.text, start, end)
    return found.start() if found else None
