"""Keys and strings that swallowed the rest of a call, because a server missed where they end."""

import re
from collections.abc import Iterator
from typing import Any

from argguard._pipeline.strict.string_search import StringSearch
from argguard._pipeline.values import Path, descendants

# A tag of the dialects that give each argument its own: `<parameter name=`, `</invoke>`.
_CALL_TAG = (
    r"</?(?:[^\s<>/]*[:|｜] ?)?(?:parameter|invoke|function(?:_calls?)?|tool_calls?"
    r"|(?:arg|param)_(?:key|value))(?:[^\w]|$)"
)
_CALL_TAG_IN_KEY = re.compile(_CALL_TAG)
_LAST_CALL_TAG = re.compile(rf"(?s:.*)(?P<tag>{_CALL_TAG})")
# A closing tag with call markup right after it: `</content>⏎<parameter name=`.
_CLOSER_BEFORE_CALL_TAG = re.compile(rf"</(?P<name>[^\s<>]{{1,100}})>(?=\s*+{_CALL_TAG})")
# For a `StringSearch`: every such string or key has one of these, and nearly no other has.
SIGN_IN_STRING = rf"</[^\s<>]+>\s*{_CALL_TAG}"
SIGN_IN_KEY = _CALL_TAG
_CANDIDATES = StringSearch(SIGN_IN_STRING, key_pattern=SIGN_IN_KEY)
# The end of a call: `</tool_call>⏎<|im_end|>`.
_ONLY_MARKUP = re.compile(r"(?:\s++|<[^<>\n]{0,100}+>?|```)*+")
_CLOSES_ANY_ARGUMENT = ("parameter", "arg_value", "arg_key", "param_value")


def is_in(data: Any) -> bool:
    return next(places_in(data), None) is not None


def places_in(data: Any) -> Iterator[Path]:
    if not _CANDIDATES.finds_in(data):
        return
    for path, value in descendants(data):
        key = next((step for step in reversed(path) if isinstance(step, str)), "")
        is_in_key = path[-1:] == (key,) and _CALL_TAG_IN_KEY.search(key)
        if is_in_key or (isinstance(value, str) and _has_swallowed_a_call(value, key)):
            yield path


def _has_swallowed_a_call(text: str, key: str) -> bool:
    return _ends_as_a_call(text) and _runs_past_closer(text, key)


def _ends_as_a_call(text: str) -> bool:
    """A swallowed call ends in its markup or in an argument. A file that shows tags goes on."""
    last = _LAST_CALL_TAG.match(text)
    if last is None:
        return False
    is_in_argument = not last["tag"].startswith("</")
    return is_in_argument or _ONLY_MARKUP.fullmatch(text, last.start("tag")) is not None


def _runs_past_closer(text: str, key: str) -> bool:
    """Whether the value of `key` holds the tag that should have ended it, and then call markup.

    A closer that has an opener before it is content, such as a file that shows a call.
    """
    opened = set()
    for closer in _CLOSER_BEFORE_CALL_TAG.finditer(text):
        name = closer["name"]
        could_end_value = name == key or name.endswith(_CLOSES_ANY_ARGUMENT)
        if could_end_value and name not in opened:
            if text.find(f"<{name}", 0, closer.start()) < 0:
                return True
            opened.add(name)
    return False
