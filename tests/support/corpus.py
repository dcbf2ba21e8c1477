"""Real text to paste into strings: the standard library, and the installed packages."""

import random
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


def installed_files():
    """The text files under 200 kB of the standard library and this environment, by kind."""
    kinds = {
        "Python": (".py", ".pyi"),
        "C, JavaScript, shell": (".c", ".h", ".cpp", ".js", ".ts", ".sh"),
        "prose, markup, configuration": (".md", ".rst", ".txt", ".html", ".xml", ".yaml", ".toml"),
    }
    folders = {sysconfig.get_paths()[name] for name in ("stdlib", "purelib")}
    files = {file for folder in folders for file in Path(folder).rglob("*.*") if file.is_file()}
    small = [file for file in sorted(files) if 0 < file.stat().st_size < 200_000]
    return {
        kind: [f.read_bytes().decode(errors="replace") for f in small if f.suffix in suffixes]
        for kind, suffixes in kinds.items()
    }


def shuffled(text):
    """Its lines in another order and without their indents, so that each word may start a line."""
    lines = [line.lstrip(" ") for line in text.split("\n")]
    random.Random(len(text)).shuffle(lines)
    return "\n".join(lines)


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
