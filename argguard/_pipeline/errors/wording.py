"""Small pieces of the messages that go back to a model."""

import json
from collections.abc import Iterable


def clip(text: str, size: int = 60) -> str:
    return text if len(text) <= size else text[: size - 3] + "..."


def show(value: object, size: int = 60) -> str:
    """A short, printable JSON spelling of `value`. Containers are named, never echoed."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return "an array"
    if isinstance(value, str):
        return printable(json.dumps(clip(value, size), ensure_ascii=False))
    return clip(json.dumps(value, default=str), size)


def printable(text: str) -> str:
    """Spell out control and invisible characters, which a terminal would obey or hide."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def listing(values: Iterable[object], size: int = 300) -> str:
    return clip(", ".join(json.dumps(value, ensure_ascii=False) for value in values), size)


def pointer(steps: Iterable[object]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def unescaped(step: str) -> str:
    """A part of a JSON Pointer as the model wrote it."""
    return step.replace("~1", "/").replace("~0", "~")


def folded(name: str) -> str:
    """`name` without case or separators: `dry_run` and `dryRun` fold alike."""
    return "".join(filter(str.isalnum, name)).casefold()


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_folded = {folded(choice): choice for choice in choices}
    close = get_close_matches(folded(word[:100]), by_folded, n=1, cutoff=cutoff)
    return by_folded[close[0]] if close else None


def fit(text: str, size: int) -> str:
    """Shorten `text` until its longest JSON spelling takes at most `size` bytes."""
    text = clip(text, size).encode(errors="backslashreplace").decode()
    while len(json.dumps(text)) > size:
        text = clip(text, len(text) * 3 // 4)
    return text
