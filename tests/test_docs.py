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


# The page on other frameworks has a test of its own, which installs them.
PROGRAMS = [page for page in PAGES if blocks(page, "python") and page.stem != "other-frameworks"]


@pytest.mark.parametrize("page", PROGRAMS, ids=name)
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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose)

    assert [link for link in links if not leads_somewhere(link)] == []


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


def test_the_files_that_the_architecture_page_names_exist():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    sources = [str(path) for top in ("argguard", "tests") for path in (ROOT / top).rglob("*.py")]
    named = re.findall(r"`([\w/]+\.py)`", page)

    assert named
    assert [file for file in named if not any(path.endswith(f"/{file}") for path in sources)] == []
