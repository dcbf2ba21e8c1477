"""Stage 5, report: `GuardError`, its problems, and their JSON and text."""

from argguard._pipeline.errors.guard_error import (
    GuardError,
    Problem,
    about_answer,
    error_listing,
    note_tool,
    text_of,
)

__all__ = ["GuardError", "Problem", "about_answer", "error_listing", "note_tool", "text_of"]
