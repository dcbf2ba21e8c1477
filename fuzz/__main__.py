"""python -m fuzz scanner|dialects|accumulator|proxy [libFuzzer flags, as -max_total_time=600]"""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

import atheris

CAMPAIGNS = ("scanner", "dialects", "accumulator", "proxy")


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in CAMPAIGNS:
        sys.exit(__doc__)
    with atheris.instrument_imports(include=["argguard", "fuzz"]):
        campaign = import_module(f"fuzz.{sys.argv[1]}")
        seeds = list(campaign.seeds())
        for seed in seeds:  # Also imports, with coverage, what argguard loads on first use.
            campaign.check(seed)
    corpus = Path(tempfile.mkdtemp(prefix=f"argguard-{sys.argv[1]}-"))
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    flags = ["-max_len=600", "-timeout=10", f"-artifact_prefix={corpus}/", *sys.argv[2:]]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], campaign.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
