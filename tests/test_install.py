"""The package works outside the checkout, with nothing but its own dependencies."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.case_files import ROOT
from tests.test_docs import blocks

UV = [sys.executable, "-m", "uv", "--quiet"]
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


def test_the_oldest_supported_dependencies(source, tmp_path):
    declared = (ROOT / "pyproject.toml").read_text().partition("dependencies = [")[2]
    oldest = [f"{n}=={v}" for n, v in re.findall(r'"(.+)>=(.+)"', declared.partition("]")[0])]
    scripts = install(tmp_path, source, *oldest, "pytest", "hypothesis")
    files = ["python_targets", "schemas", "repairs", "refusals"]
    tests = [f"tests/pipeline/test_{file}.py" for file in files]

    assert " passed" in output(scripts / "pytest", "-q", "-pno:cacheprovider", *tests, cwd=ROOT)
