"""What ten times the input costs, for hostile shapes, under a 2 GB cap on memory."""

import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import argguard
from tests.support.hostile import BAD_ARRAYS, HOSTILE, LISTS, TOOLS, Hostile
from tests.support.measure import best_times, peak_memory, print_table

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

# As above, for `read_calls`.
CALL_SHAPES = {
    "spaces": ("Hello", " ", ""),
    "tabs": ("Hello", "\t", ""),
    "line breaks": ("Hello", "\n", ""),
    "spaces after a name": ("note", " ", "x"),
    "spaces in a call": ("<tool_call>", " ", "x"),
    "a tool's name": ("", "note ", ""),
    "open calls": ("", "note(", ""),
    "open tags": ("", "<tool_call>", ""),
    "closing tags": ("", "</tool_call>", ""),
    "unknown elements": ("", "<p>note</p>", ""),
    "control tokens": ("", "<|x|>", ""),
    "call markers": ("", "[TOOL_CALLS]", ""),
    "ends of reasoning": ("", "</think>", ""),
    "empty objects": ("", "{} ", ""),
    "angle brackets": ("", "<", ""),
    "fences": ("", "```\n", ""),
    "think blocks": ("", "<think>x</think>", "note(text='a')"),
    "tagged calls": ("", '<tool_call>{"name": "note", "arguments": {"text": "a"}}</tool_call>', ""),
    "calls in prose": ("", 'Use {"name": "note", "arguments": {"text": "a"}} or so. ', ""),
    "Python calls": ("", "note(text='a')\n", ""),
    "parameters": ("<function=note>", "<parameter=text>a</parameter>", "</function>"),
    "a long value": ("<function=note><parameter=text>", "a < b ", "</parameter></function>"),
}


def main():
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, hard))
    header = ["Run of", "Result", "ms for 1 MB", "time, 1 MB / 100 kB", "memory, 1 MB / 100 kB"]
    checks = {name: (*shape[:3], argguard.Guard(shape[3]).check) for name, shape in SHAPES.items()}
    print_table("Growth", header, [run_row(name, *shape) for name, shape in checks.items()])
    rows = [run_row(name, *shape, first_call) for name, shape in CALL_SHAPES.items()]
    print_table("Growth of read_calls", header, rows)
    header = ["Input", "Sizes", "Result", "ms, smaller", "ms, larger"]
    rows = [schema_row(*row) for row in HOSTILE.items()]
    print_table("Growth by schema", header, [*rows, small_stack_row()])
    print_table("Rotating through schemas", ["Schemas", "µs a check"], rotation_rows())
    huge = "[" + "1," * 10**7
    seconds = best_times({"huge": lambda: argguard.check(huge)})["huge"]
    print(f"\n20 MB, past the limit, is refused in {seconds * 1e6:.0f} µs.")


def first_call(raw):
    return next(iter(argguard.read_calls(raw, TOOLS)), None)


def result_of(read):
    if read is None:
        return "no call"
    return read.error.code if read.error else "value"


def run_row(name, before, unit, after, read):
    texts = {size: before + unit * (size // len(unit)) + after for size in (10**5, 10**6)}
    reads = {size: partial(read, raw) for size, raw in texts.items()}
    small, large = best_times(reads, rounds=2).values()
    low, high = map(peak_memory, reads.values())
    growth = [f"{large / small:.1f}", f"{high / low:.1f}"]
    return [name, result_of(reads[10**6]()), f"{large * 1000:.0f}", *growth]


def schema_row(name, case):
    guard = argguard.Guard(case.target, **case.options)
    checks = {size: partial(guard.check, case.text(size)) for size in case.sizes}
    times = best_times(checks, rounds=1).values()
    sizes = f"{case.sizes[0]:,} and {case.sizes[1]:,} {case.unit}"
    return [name, sizes, result_of(checks[case.sizes[1]]()), *(f"{t * 1000:.1f}" for t in times)]


def small_stack_row():
    case = Hostile(LISTS, BAD_ARRAYS, (40, 99), "levels", "invalid")
    usual = threading.stack_size(256 * 1024)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(schema_row, "refusal on a 256 kB stack", case).result()
    finally:
        threading.stack_size(usual)


def rotation_rows():
    def rotate(schemas):
        return [argguard.check("1", schema) for schema in schemas]

    for count in (1_000, 1_100, 2_200, 11_000):
        schemas = [{"type": "integer", "maximum": count + n} for n in range(count)]
        seconds = best_times({count: partial(rotate, schemas)}, rounds=2)[count]
        yield [f"{count:,}", f"{seconds / count * 1e6:.0f}"]


if __name__ == "__main__":
    main()
