"""A short, seeded pass of each campaign in fuzz/."""

import os
import subprocess
import sys

import pytest

from tests.support.case_files import ROOT


@pytest.mark.parametrize("campaign", ["scanner", "dialects", "accumulator", "proxy"])
def test_campaign(campaign, tmp_path):
    pytest.importorskip("atheris")
    run = subprocess.run(
        [sys.executable, "-m", "fuzz", campaign, "-seed=1", "-runs=3000"],
        cwd=ROOT,
        env={**os.environ, "TMPDIR": str(tmp_path), "PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
        errors="replace",
    )

    assert "Done 3000 runs" in run.stderr, run.stdout[-3000:] + run.stderr[-3000:]
