"""What the architecture page and the API reference say of the source."""

import inspect
import re
from graphlib import TopologicalSorter
from importlib import import_module

import grimp
import pytest

import argguard
import argguard.testing
from tests.support.case_files import ROOT

PUBLIC = {
    name: getattr(module, name)
    for module in (argguard, argguard.testing, argguard.adapters)
    for name in module.__all__
}


def documented_names():
    """Each name that the first column of a table in the API reference starts a code span with."""
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    tables = page[page.index("## argguard\n") : page.index("## Commands")]
    cells = re.findall(r"^\| (.*?) \|", tables, re.M)
    names = (name for cell in cells for name in re.findall(r"(?:^|, )`([\w.]+)[`(]", cell))
    return {name.removeprefix("adapters.") for name in names}


def test_a_documented_name_exists():
    for name in documented_names() - PUBLIC.keys():
        module, _, attribute = name.rpartition(".")
        assert attribute in import_module(f"argguard.adapters.{module}".rstrip(".")).__all__


def test_no_modules_import_each_other():
    graph = grimp.build_graph("argguard", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name):
    members = vars(PUBLIC[name]).items() if inspect.isclass(PUBLIC[name]) else ()
    methods = {n: m for n, m in members if inspect.isfunction(m) or isinstance(m, property)}

    assert name in documented_names()
    assert [n for n, method in methods.items() if n[0] != "_" and not method.__doc__] == []


@pytest.mark.parametrize(
    "adapter", ["anthropic", "http", "langchain", "mcp", "openai_agents", "pydantic_ai"]
)
def test_an_adapters_public_names_have_docstrings(adapter):
    module = import_module(f"argguard.adapters.{adapter}")
    for public in (getattr(module, name) for name in module.__all__):
        own = {n: m for n, m in vars(public).items() if n[0] != "_"}
        methods = [m for m in own.values() if inspect.isfunction(m) or isinstance(m, property)]
        assert [each for each in (public, *methods) if not each.__doc__] == []
