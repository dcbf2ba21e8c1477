"""Real text to paste into strings: the source of the standard library."""

import re
import sysconfig
from functools import cache
from pathlib import Path

WRITE_FILE = {
    "type": "object",
    "properties": {
        "path": {"type": "string"},
        "content": {"type": "string"},
        "append": {"type": "boolean"},
    },
    "required": ["path", "content"],
}


@cache
def sources():
    files = sorted(Path(sysconfig.get_paths()["stdlib"]).glob("*.py"))
    return [file.read_text(encoding="utf-8") for file in files if not file.name.startswith("_sys")]


@cache
def quoted_lines():
    """Each distinct line with an even number of double quotes and no backslash."""
    lines = (line for source in sources() for line in source.splitlines())
    paired = (line for line in lines if '"' in line and line.count('"') % 2 == 0)
    return list(dict.fromkeys(line for line in paired if not re.search(r"[\\\f]", line)))


def pasted(line, last):
    """The raw text with `line` unescaped in it, as its last member or its first, and its value."""
    if last:
        return f'{{"path": "a.py", "content": "{line}"}}', {"path": "a.py", "content": line}
    return f'{{\n  "content": "{line}",\n  "path": "a.py"\n}}', {"content": line, "path": "a.py"}
