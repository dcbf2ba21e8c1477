import json

import pytest
from click.testing import CliRunner

from argguard._cli.main import main


def tools(*arguments):
    return CliRunner().invoke(main, ["tools", *map(str, arguments)])


def test_a_tight_toolbox_passes():
    result = tools("docs.examples.warehouse:box")
    assert result.exit_code == 0
    assert "side effect, alone, after stock" in result.stdout


def test_loose_declarations_are_findings(tmp_path):
    schema = {"type": "object", "properties": {"q": {"type": "string"}, "o": {"type": "object"}}}
    path = tmp_path / "tools.json"
    path.write_text(json.dumps([{"name": "a", "description": "\x1b[2J", "input_schema": schema}]))
    result = tools(path, "--json")
    found = [(f["code"], f["path"]) for f in json.loads(result.stdout)[0]["findings"]]
    assert found == [("unbounded_string", "/properties/q"), ("open_object", "/properties/o")]
    assert result.exit_code == 1
    allowed = tools(path, "--allow", "open_object", "--allow", "unbounded_string")
    assert (allowed.exit_code, "\\u001b" in allowed.stdout) == (0, True)


@pytest.mark.parametrize("text", ["{", "5", "[{}]", '[{"name": "a", "parameters": {"type": 1}}]'])
def test_a_broken_file_is_one_line(tmp_path, text):
    (tmp_path / "tools.json").write_text(text)
    result = tools(tmp_path / "tools.json")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
