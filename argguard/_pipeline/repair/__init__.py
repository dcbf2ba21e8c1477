"""Stage 2, repair: one value's text to strict JSON. It knows nothing of the reply around it.

These names are the package's one door: what reads replies imports none of its modules.
"""

from argguard._pipeline.repair.backslashes import spell, without_markdown
from argguard._pipeline.repair.refusals import RULES, Refusal
from argguard._pipeline.repair.state import (
    BLANK,
    INVISIBLE,
    MemberOffsets,
    ScannedValue,
    quoted,
    skip_blank,
)
from argguard._pipeline.repair.value import end_of, read_value

__all__ = [
    "BLANK",
    "INVISIBLE",
    "RULES",
    "MemberOffsets",
    "Refusal",
    "ScannedValue",
    "end_of",
    "quoted",
    "read_value",
    "skip_blank",
    "spell",
    "without_markdown",
]
