"""python -m tests.benchmarks [NAME...] runs the named benchmarks, or all of them."""

import subprocess
import sys

NAMES = (
    "accuracy",
    "speed",
    "growth",
    "tools",
    "loop",
    "adapters",
    "answers",
    "lists",
    "gateway",
    "gateway_load",
    "fuzz_kit",
)


def main():
    names = sys.argv[1:] or NAMES
    if unknown := set(names) - set(NAMES):
        sys.exit(f"no benchmark is named {min(unknown)}; choose from {', '.join(NAMES)}")
    for name in names:
        print(f"\n## {name}", flush=True)
        # A process each, so that one's imports and memory cap do not weigh on the next.
        subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"], check=True)


if __name__ == "__main__":
    main()
