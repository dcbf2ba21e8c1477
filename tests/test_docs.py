"""Every example in the README and the docs is run."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import json_repair
import pytest

import argguard
from tests.support.case_files import ROOT
from tests.support.manual import BLOCK, blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = sorted((ROOT / "docs" / "examples").glob("*.py"))
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def name(path):
    return str(path.relative_to(ROOT))


def run(*command):
    return subprocess.run(
        command,
        cwd=ROOT,
        env={**os.environ, "PATH": PATH},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_python_blocks(page, tmp_path):
    (script := tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    result = run(sys.executable, script)

    assert result.returncode == 0, result.stdout


SESSIONS = [
    pytest.param(command, expected, id=f"{name(page)}: {command[:50]}")
    for page in PAGES
    for block in blocks(page, "console")
    for command, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M)
]


@pytest.mark.parametrize(("command", "expected"), SESSIONS)
def test_console_blocks(command, expected):
    output = run("bash", "-c", command).stdout.strip()
    pattern = ".*".join(re.escape(part.strip()) for part in expected.split("..."))

    assert re.fullmatch(pattern, output, re.S), output


@pytest.mark.parametrize("example", EXAMPLES, ids=name)
def test_examples(example):
    result = run(sys.executable, example)

    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readmes_comparison_is_what_each_parser_gives():
    def cell(parser, raw):
        try:
            return f"`{json.dumps(parser(raw))}`"
        except argguard.GuardError as error:
            return f"refused: `{error.code}`"
        except ValueError:
            return "raises"

    rows = re.findall(r"^\| `(\{.*?)` \| (.*) \|$", PAGES[0].read_text("utf-8"), re.M)
    parsers = (json.loads, json_repair.loads, argguard.parse)

    assert rows
    assert rows == [(raw, " | ".join(cell(parser, raw) for parser in parsers)) for raw, _ in rows]


def test_the_index_lists_every_page():
    index = (ROOT / "docs" / "README.md").read_text("utf-8")
    pages = {page.name for page in (ROOT / "docs").glob("*.md")} - {"README.md"}

    assert [page for page in pages if f"]({page})" not in index] == []
