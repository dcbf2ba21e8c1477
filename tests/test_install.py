"""The package works outside the checkout, with nothing but its own dependencies."""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from argguard.adapters._extras import FLOORS
from tests.support.case_files import ROOT
from tests.support.manual import blocks

UV = [sys.executable, "-m", "uv", "--quiet"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXAMPLE = ["parse", ROOT / "docs/examples/reply.txt", "--schema", ROOT / "docs/examples/stock.json"]
VALUE = '{"item_sku": "O\'Neil-1", "warehouse_id": 2}'


@pytest.fixture
def source(tmp_path):
    """A copy of what a clone holds."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "tests", "node_modules")
    return shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)


def output(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def install(tmp_path, *requirements):
    output(*UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    output(*UV, "pip", "install", "--python", "env", *requirements, cwd=tmp_path)
    return tmp_path / "env" / "bin"


def test_from_a_wheel(source, tmp_path):
    output(*UV, "build", "--wheel", "--out-dir", tmp_path, source, cwd=tmp_path)
    scripts = install(tmp_path, *tmp_path.glob("*.whl"))

    assert output(scripts / "argguard", *EXAMPLE, cwd=tmp_path).strip() == VALUE
    assert list(tmp_path.glob("env/lib/*/site-packages/argguard/py.typed"))
    assert "audit" in output(scripts / "argguard", "--help", cwd=tmp_path)


def test_from_a_git_url(source, tmp_path):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        output(*git, *step, cwd=source)
    scripts = install(tmp_path, f"git+{source.as_uri()}")

    assert output(scripts / "argguard", *EXAMPLE, cwd=tmp_path).strip() == VALUE


def test_the_readmes_first_command(source):
    command = blocks(ROOT / "README.md", "sh")[0].replace("python3", sys.executable)

    assert output("sh", "-c", command, cwd=source).splitlines()[-1] == VALUE


@pytest.mark.parametrize("extra", FLOORS)
def test_an_adapter_refuses_what_is_older_than_its_extra_asks(extra, tmp_path):
    package, floor = FLOORS[extra]
    [declared] = PROJECT["optional-dependencies"][extra]
    # The first metadata on the path says which version is installed.
    (folder := tmp_path / f"{package.replace('-', '_')}-0.17.7.dist-info").mkdir()
    (folder / "METADATA").write_text(f"Name: {package}\nVersion: 0.17.7\n")
    command = [sys.executable, "-c", f"import argguard.adapters.{extra.replace('-', '_')}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert re.match(rf"{package}>={floor}(,<|$)", declared)
    assert f"cannot guard {package} 0.17.7, only {floor} or later" in result.stderr
