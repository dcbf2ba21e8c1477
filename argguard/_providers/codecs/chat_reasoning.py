"""The reasoning and signatures that an OpenAI-compatible server needs back in the history.

Servers refuse some of their own keys there, such as Groq's `channel`, so all else is left out.
"""

import re
from typing import Any

from argguard._providers.json_data import Json, add_piece, joined

# As in `reasoning_content`, `thinking_blocks` and `thought_signature`. Gemini keeps its signatures
# under `extra_content`, and LiteLLM under `provider_specific_fields`.
_NAMES_REASONING = re.compile(
    "reasoning|thinking|thought|signature|encrypted|extra_content|provider_specific_fields"
)
_BODIES = ("text", "summary", "thinking")  # Where a block of reasoning has its words.


def is_reasoning(name: object) -> bool:
    """Whether a message's key, or a content part's type, stands for reasoning or a signature."""
    return isinstance(name, str) and _NAMES_REASONING.search(name) is not None


def words_of(block: Json) -> list[Any]:
    """The text of a block of reasoning in a message's content. Mistral nests it in parts."""
    body = block.get("thinking") or block.get("text")
    if isinstance(body, list):
        return [part.get("text") for part in body]
    return [body]


def add_delta(key: str, values: list[Any], value: Any) -> None:
    """Keep what one delta says under a key. Signatures stay apart, since some are repeated."""
    continues_text = bool(values) and isinstance(values[-1], str) and isinstance(value, str)
    if continues_text and "signature" not in key:
        add_piece(values, value)
    else:
        values.append(value)


def merged(key: str, values: list[Any]) -> Any:
    """What the deltas of a stream said under one key, as a whole reply would say it."""
    if len(values) == 1 and not isinstance(values[0], str):
        return values[0]
    if all(isinstance(value, str) for value in values):
        is_repeated = "signature" in key and len(set(values)) == 1
        return values[0] if is_repeated else joined(values, "replace")
    if all(isinstance(value, list) for value in values):
        return _whole_blocks([block for value in values for block in value])
    return values[-1]


def _whole_blocks(fragments: list[Any]) -> list[Any]:
    """A signature covers a block's whole text, so the provider refuses the block in pieces."""
    runs: list[list[Any]] = []
    for fragment in fragments:
        if runs and _continues(runs[-1][-1], fragment):
            runs[-1].append(fragment)
        else:
            runs.append([fragment])
    return [_joined_block(run) if len(run) > 1 else run[0] for run in runs]


def _continues(earlier: Any, later: Any) -> bool:
    """A block ends with its signature or where the type changes. Servers misnumber `index`."""
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return False
    if earlier.get("type") != later.get("type"):
        return False
    if earlier.get("signature") and earlier["signature"] != later.get("signature"):
        return False
    if earlier.get("id") and later.get("id") and earlier["id"] != later["id"]:
        return False
    return any(key in earlier for key in _BODIES)


def _joined_block(run: list[Json]) -> Json:
    block: Json = {}
    for fragment in run:
        block |= {key: value for key, value in fragment.items() if block.get(key) in (None, "")}
    for key in _BODIES:
        if pieces := [fragment[key] for fragment in run if fragment.get(key) is not None]:
            block[key] = merged(key, pieces)
    return block
