"""Stage 5, report: `GuardError`, its problems, and their JSON and text."""

from argguard._pipeline.errors.guard_error import (
    GuardError,
    about_answer,
    error_listing,
    note_origin,
    note_tool,
    notes_on,
    text_of,
    unreadable,
)
from argguard._pipeline.errors.problem import Problem

__all__ = [
    "GuardError",
    "Problem",
    "about_answer",
    "error_listing",
    "note_origin",
    "note_tool",
    "notes_on",
    "text_of",
    "unreadable",
]
