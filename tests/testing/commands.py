import json

from click.testing import CliRunner

from argguard._cli.main import main
from tests.support.case_files import ROOT

WAREHOUSE = "docs.examples.warehouse:box"
STOCK = ROOT / "docs" / "examples" / "stock.json"
LOG = ROOT / "docs" / "examples" / "calls.jsonl"


def argguard(*arguments, input=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)


def write_log(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path
