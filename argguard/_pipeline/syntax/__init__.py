"""One value's text to strict JSON. It knows nothing of the reply around the value.

These names are the package's one door: nothing outside imports its modules.
"""

from argguard._pipeline.syntax.refusals import RULES, Refusal
from argguard._pipeline.syntax.state import BLANK, INVISIBLE, Place, skip_blank
from argguard._pipeline.syntax.value import Found, end_of, read_value

__all__ = [
    "BLANK",
    "INVISIBLE",
    "RULES",
    "Found",
    "Place",
    "Refusal",
    "end_of",
    "read_value",
    "skip_blank",
]
