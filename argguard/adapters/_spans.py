"""Finding a value's own text inside a JSON document. Decoding it would hide repeated keys."""

import json
import re
from collections.abc import Iterator

_GAP = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


def members(text: str, start: int = 0) -> Iterator[tuple[str | None, slice]]:
    """The key and place of each member of the valid object or array at `start`."""
    start = _skip(text, start)
    at = _skip(text, start + 1)
    while text[at] not in "]}":
        key = None
        if text[start] == "{":
            key, at = _decode(text, at)
            at = _skip(text, at)
        end = _decode(text, at)[1]
        yield key, slice(at, end)
        at = _skip(text, end)


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    assert gap is not None
    return gap.end()
