"""What ten times the input costs, for hostile shapes, under a 2 GB cap on memory."""

import resource

import argguard
from tests.benchmarks.measure import best_times, peak_memory, print_table

OBJECT = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "integer"}}}
INTEGERS = {"type": "array", "items": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}

# The text before the run, what is repeated, the text after it, and the target.
SHAPES = {
    "quotes": ('{"a": "x ', '"', "}", OBJECT),
    "inner quote pairs": ('{"a": "', 'say "hi" ', '"}', OBJECT),
    "quotes in comments": ('{"a": "x "y" ', '#"z \n', '"}', OBJECT),
    "apostrophes": ("{'a': '", "it's ", "'}", OBJECT),
    "open braces": ("", "{", "", OBJECT),
    "open brackets": ("", "[", "", None),
    "closers": ('{"b": 1}', "}", "", OBJECT),
    "prose brackets": ("", "[see ", "", OBJECT),
    "citations": ("", "as in [1] ", "", None),
    "fences": ("", "```json\n", "", OBJECT),
    "fences in a string": ('```\n{"a": "', "```\n", '"}\n```', OBJECT),
    "equal candidates": ("", '{"b": 1}\n', "", OBJECT),
    "corrections": ('{"b": 1}', "Wait: [x] ", "", OBJECT),
    "broken drafts": ("", 'So {"b": ?}</think>', '{"b": 1}', OBJECT),
    "think blocks": ("", "<think>x</think>", '{"b": 1}', OBJECT),
    "comments": ("{", "/* c */ // d\n", '"b": 1}', OBJECT),
    "digits": ('{"b": 0.', "7", ",}", None),
    "backslashes": ('{"a": "', "\\d", '"}', OBJECT),
    "spaces": ('{"a": "x "', " ", "y", OBJECT),
    "repeated keys": ("{", '"b": 1, ', "}", OBJECT),
    "bad items": ("[", '"x", ', "1]", INTEGERS),
    "one bad item at the end": ("[", "1, ", '"x"]', INTEGERS),
    "cut-off items": ("[", '{"b": 1}, ', "", None),
}


def main():
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, hard))
    rows = []
    for name, (before, unit, after, target) in SHAPES.items():
        guard = argguard.Guard(target)
        texts = {size: before + unit * (size // len(unit)) + after for size in (10**5, 10**6)}
        checks = {size: lambda raw=raw, g=guard: g.check(raw) for size, raw in texts.items()}
        small, large = best_times(checks, rounds=2).values()
        low, high = map(peak_memory, checks.values())
        error = checks[10**6]().error
        growth = [f"{large / small:.1f}", f"{high / low:.1f}"]
        rows.append([name, error.code if error else "value", f"{large * 1000:.0f}", *growth])
    header = ["Run of", "Result", "ms for 1 MB", "time, 1 MB / 100 kB", "memory, 1 MB / 100 kB"]
    print_table("Growth", header, rows)
    huge = "[" + "1," * 10**7
    seconds = best_times({"huge": lambda: argguard.check(huge)})["huge"]
    print(f"\n20 MB, past the limit, is refused in {seconds * 1e6:.0f} µs.")


if __name__ == "__main__":
    main()
