import os
import shlex
import subprocess
import sys

import pytest

ARGGUARD = f"{shlex.quote(sys.executable)} -m argguard"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("parse >/dev/full", "No space left"),
        ("parse --lines >/dev/full", "No space left"),
        ("repair >/dev/full", "No space left"),
        ("--help >/dev/full", "No space left"),
        ("parse <&-", "standard input"),
        ("repair <&-", "standard input"),
        ("parse >&-", "standard output"),
    ],
)
def test_a_broken_stream_is_one_line_and_exit_code_2(arguments, cause):
    command = ["sh", "-c", f"{ARGGUARD} {arguments}"]
    result = subprocess.run(command, input="{a: 1}", capture_output=True, text=True, timeout=60)

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr
