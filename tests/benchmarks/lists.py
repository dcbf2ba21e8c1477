"""Lists that are cut off or hold a bad item, beside the peers, and how their cost grows."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from pydantic import BaseModel

import argguard
from tests.benchmarks.peer_environment import rows_from
from tests.support.measure import best_times, print_table


class Person(BaseModel):
    name: str
    age: int


def list_of(count):
    return json.dumps([{"name": f"Person{n}", "age": n % 90} for n in range(count)])


def whole(text, count):
    assert len(argguard.check_items(text, Person).values) == count


def streamed(text, count):
    """A plain function stands for the client, so that no SDK's time is counted."""

    def client(**request):
        for start in range(0, len(text), 4):
            yield {"choices": [{"index": 0, "delta": {"content": text[start : start + 4]}}]}
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}

    people = argguard.extract_items(client, Person, "Who?", model="m", mode="prompt")
    assert len(list(people)) == count


def print_growth():
    rows = []
    for name, read in {"`check_items`": whole, "`extract_items`, streamed": streamed}.items():
        runs = {count: partial(read, list_of(count), count) for count in (500, 5000)}
        short, long = best_times(runs, rounds=3).values()
        rows.append([name, f"{short * 1000:.0f}", f"{long * 1000:.0f}", f"{long / short:.1f}"])
    print_table("Time for a list", ["", "ms, 500 items", "ms, 5,000 items", "ratio"], rows)


def batch_line(number):
    message = {"role": "assistant", "content": json.dumps({"name": "Jo", "age": number})}
    choice = {"message": message, "finish_reason": "stop" if number % 10 else "length"}
    return json.dumps({"custom_id": str(number), "response": {"body": {"choices": [choice]}}})


def batch_row(folder, count):
    with open(batch := folder / "batch.jsonl", "w") as file:
        file.writelines(f"{batch_line(number)}\n" for number in range(count))
    (schema := folder / "schema.json").write_text(json.dumps(Person.model_json_schema()))
    command = [sys.executable, "-m", "argguard", "parse", "--responses", batch, "--schema", schema]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        printed = sum(1 for _ in process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - started
    return [f"{printed:,}", f"{usage.ru_maxrss / 1024:.1f}", f"{count / seconds:,.0f}"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = [batch_row(Path(folder), count) for count in (10_000, 100_000)]
    print_table("`argguard parse --responses`", ["lines", "peak MiB", "lines a second"], rows)
    print_growth()
    header = ["", "", "right", "lost", "wrong", "requests", "output tokens"]
    print_table("20 lists of 50 items", header, rows_from("list_peers"))


if __name__ == "__main__":
    main()
