"""Writing a model's text to a terminal, where it must stay text."""

import re
import sys

# Controls that JSON lets stand inside a string, and that a terminal would obey.
_TERMINAL_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def print_json(text: str) -> None:
    safe = _TERMINAL_CONTROLS.sub(lambda char: f"\\u{ord(char[0]):04x}", text)
    sys.stdout.buffer.write(safe.encode() + b"\n")
    sys.stdout.buffer.flush()
