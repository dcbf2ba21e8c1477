"""Timing and tables for the benchmarks."""

import time
import tracemalloc
from itertools import chain


def best_times(functions, rounds=7, seconds=0.02):
    """CPU seconds a call for each named function: the best of several interleaved rounds."""
    calls = {name: max(1, int(seconds / _time(f, 2))) for name, f in functions.items()}
    best = dict.fromkeys(functions, float("inf"))
    for _ in range(rounds):
        for name, function in functions.items():
            best[name] = min(best[name], _time(function, calls[name]))
    return best


def _time(function, calls):
    started = time.process_time()
    for _ in range(calls):
        function()
    return max(time.process_time() - started, 1e-7) / calls


def peak_memory(function):
    """The most bytes that Python held at once during a call, beyond what it held before."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for cells in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
