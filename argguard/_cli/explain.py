"""`--explain`: pointing at repairs and problems in the raw text, as a compiler does."""

from argguard._pipeline.errors import notes_on
from argguard._pipeline.errors.explanation import Note, pointed_at
from argguard._pipeline.result import Reading


def explain(raw: str, reading: Reading, name: str, line: int = 1) -> str:
    """Each repair and problem, with a caret under its place. `raw` starts on `line` of the file."""
    notes = []
    for repair in reading.repairs:
        label = "lossy repair" if repair.lossy else "repaired"
        notes.append(Note(repair.offset, f"{label}: {repair.kind}"))
    if reading.error is not None:
        notes += notes_on(reading.error)
    return pointed_at(raw, notes, name, line)
