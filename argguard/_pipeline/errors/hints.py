"""Which declared name a model meant by one that is not declared. A hint is right or absent.

Names are compared word by word. Letters alone mislead: `set_weather` is one letter from
`get_weather`, and a model follows the hint.
"""

import re
from collections.abc import Callable, Iterable

Words = tuple[str, ...]

# The words of `getHTTPStatus2` or `get-http_status.2`, in any script.
_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")
# Words that a model adds or drops without meaning another thing: `weather_tool` for `weather`.
_FILLERS = frozenset({"tool", "tools", "function", "functions", "api", "the"})
# With one of these, the order of two words is no part of the meaning, as it is in `usd_eur`.
_VERBS = frozenset(
    {"read", "write", "list", "create", "delete", "update", "search", "send", "add", "remove"}
    | {"set", "run", "edit", "open", "close", "find", "fetch"}
)
# `tags` is not what `exclude_tags` or `max_tags` meant.
_QUALIFIERS = frozenset(
    {"not", "no", "non", "exclude", "excluded", "without", "skip", "ignore", "min", "max", "old"}
    | {"new", "parent", "child", "start", "end", "first", "last", "previous", "next", "reply"}
)
# Last words that leave a key what it was. Any other may be a unit or another thing: `amount_cents`.
_LABELS = frozenset({"name", "value", "text", "string"})
# Other beginnings of a word may be words of their own: `count` is not `country`.
_SHORT_FOR = {
    "addr": "address",
    "desc": "description",
    "dest": "destination",
    "dir": "directory",
    "expr": "expression",
    "lang": "language",
    "lat": "latitude",
    "lon": "longitude",
    "num": "number",
    "org": "organization",
    "repo": "repository",
}
_LONGEST_NAME = 200
_SHORTEST_TYPO = 4  # In a shorter word, one letter is another word: "get" and "set".
_SHORTEST_SUBSTITUTION = 6  # "list" and "last", "write" and "white".


def meant_name(name: str, declared: Iterable[str]) -> str | None:
    """The one declared name that `name` spells in another way, or with one typo."""
    return _only_match(name, declared, (_is_respelled, _has_one_typo))


def meant_required_key(key: str, missing: Iterable[str]) -> str | None:
    """As `meant_name`. Since these keys must be sent, `city_name` or `desc` is close enough."""
    return _only_match(key, missing, (_is_respelled, _has_one_typo, _is_longer_or_shorter))


def meant_choice_key(key: str, missing: Iterable[str]) -> str | None:
    """For keys that have the sent value among their choices, any added word is close enough."""
    return _only_match(key, missing, (_adds_words,))


def is_one_typo_apart(one: str, other: str) -> bool:
    """Whether two folded keys differ by one letter, as `dryrn` and `dryrun` do.

    This is too loose for a hint, but enough to doubt that a key may be dropped. `line1` and
    `line2` differ by a digit, which is no typo.
    """
    has_same_digits = [*filter(str.isdigit, one)] == [*filter(str.isdigit, other)]
    short, long = sorted((one, other), key=len)
    if not has_same_digits or len(long) < _SHORTEST_TYPO or len(long) > _LONGEST_NAME:
        return False
    return _differ_by_one_edit(short, long, may_replace=True)


def _only_match(
    name: str, declared: Iterable[str], rules: Iterable[Callable[[Words, Words], bool]]
) -> str | None:
    if len(name) > _LONGEST_NAME or not (sent := _words(name)):
        return None
    candidates = {other: _words(other) for other in declared}
    for rule in rules:
        if matches := [other for other, words in candidates.items() if words and rule(sent, words)]:
            return matches[0] if len(matches) == 1 else None
    return None


def _words(name: str) -> Words:
    return tuple(word.casefold() for word in _WORD.findall(name))


def _is_respelled(sent: Words, declared: Words) -> bool:
    """`dryRun` for `dry_run`, `weather` for `get_weather`, `file_read` for `read_file`."""
    # A model may leave "get" out. Where it adds one, it means to read: `get_refund` is no `refund`.
    fillers = _FILLERS | {"get"} if "get" in declared else _FILLERS
    ours, theirs = ([w for w in words if w not in fillers] or words for words in (sent, declared))
    is_swapped = len(ours) == 2 and sorted(ours) == sorted(theirs) and not _VERBS.isdisjoint(ours)
    return is_swapped or _joined(sent) == _joined(declared) or _joined(ours) == _joined(theirs)


def _joined(words: Iterable[str]) -> str:
    """The words as one, with numbers kept apart: `v1_1` is not `v11`."""
    return "".join(f"{word}." if word.isdigit() else word for word in words)


def _has_one_typo(sent: Words, declared: Words) -> bool:
    if len(sent) != len(declared):
        return False
    different = [pair for pair in zip(sent, declared, strict=True) if pair[0] != pair[1]]
    return len(different) == 1 and _is_typo(*different[0])


def _is_typo(one: str, other: str) -> bool:
    """A plural, or one letter added, dropped, swapped or replaced, but never the first."""
    short, long = sorted((one, other), key=len)
    if len(short) > 1 and long in (f"{short}s", f"{short[:-1]}ies"):  # "ms" is no plural.
        return True
    if len(long) < _SHORTEST_TYPO or short[0] != long[0] or long.isdigit():
        return False
    return _differ_by_one_edit(short, long, may_replace=len(long) >= _SHORTEST_SUBSTITUTION)


def _differ_by_one_edit(short: str, long: str, *, may_replace: bool) -> bool:
    at = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    if len(long) > len(short):
        return short[at:] == long[at + 1 :]
    is_swap = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    is_replacement = short[at + 1 :] == long[at + 1 :]
    return is_swap or (may_replace and is_replacement)


def _is_longer_or_shorter(sent: Words, declared: Words) -> bool:
    """`desc` and `description`, `city` and `city_name`, or `path` and `file_path`."""
    short, long = sorted((_joined(sent), _joined(declared)), key=len)
    if _SHORT_FOR.get(short) == long or any(short + label == long for label in _LABELS):
        return True
    return sent[-1] == declared[-1] and _adds_words(sent, declared)


def _adds_words(sent: Words, declared: Words) -> bool:
    fewer, more = sorted((set(sent), set(declared)), key=len)
    return fewer < more and _QUALIFIERS.isdisjoint(more - fewer)
