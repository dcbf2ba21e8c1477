"""The speed of `parse` beside validators and other repairers, and of `import argguard`."""

import json
import subprocess
import sys
from statistics import geometric_mean

import fast_json_repair
import json_repair
import jsonschema
import repairjson
from pydantic import BaseModel, ConfigDict, Field

import argguard
from tests.benchmarks.corpus import sources
from tests.benchmarks.measure import best_times, peak_memory, print_table


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")
    id: int = Field(ge=0)
    sku: str = Field(min_length=4)
    name: str
    price: float
    in_stock: bool
    note: str | None


class Records(BaseModel):
    model_config = ConfigDict(extra="forbid")
    records: list[Record]


class Text(BaseModel):
    model_config = ConfigDict(extra="forbid")
    path: str
    content: str


def records(size):
    rows = [
        {
            "id": number,
            "sku": f"SKU-{number:04}",
            "name": f"Item {number}",
            "price": number * 0.25 + 1.25,  # One in four is whole, which costs a second look.
            "in_stock": number % 3 == 0,
            "note": None if number % 2 else "fragile",
        }
        for number in range(size // 100)
    ]
    return Records, {"records": rows}


def text(size):
    source = "".join(source for source in sources()[:40] if "\f" not in source)
    return Text, {"path": "a.py", "content": source[5000 : 5000 + (size - 30) * 97 // 100]}


def inputs():
    sizes = {"100 B": 100, "2 kB": 2000, "100 kB": 100_000}
    return {
        f"{label} {make.__name__}": make(size)
        for make in (records, text)
        for label, size in sizes.items()
    }


def fenced_literal(value):
    return f"```python\n{value!r:.{len(repr(value)) - 1}},}}\n```"


def clean_times(model, value):
    raw = json.dumps(value)
    guard, schema = argguard.Guard(model), model.model_json_schema()
    by_schema, peer = argguard.Guard(schema), jsonschema.Draft202012Validator(schema)
    assert guard.parse(raw) == model(**value) and by_schema.parse(raw) == value
    return best_times(
        {
            "pydantic": lambda: model.model_validate_json(raw, strict=True),
            "guard": lambda: guard.parse(raw),
            "parse": lambda: argguard.parse(raw, model),
            "schema": lambda: by_schema.parse(raw),
            "jsonschema": lambda: peer.validate(json.loads(raw)),
        }
    )


def leniently(validate, repaired):
    """A peer that gets the value wrong is timed all the same."""
    try:
        return validate(repaired)
    except ValueError:
        return None


def repair_times(model, value):
    """Every repairer is followed by pydantic, as argguard's own result is."""
    raw, guard = fenced_literal(value), argguard.Guard(model)
    assert guard.parse(raw) == model(**value)
    repairers = {
        "json_repair": lambda: leniently(model.model_validate, json_repair.loads(raw)),
        "repairjson": lambda: leniently(model.model_validate_json, repairjson.repair(raw)),
        # It cannot see past a fence, so it is given the literal alone.
        "fast-json-repair": lambda: leniently(
            model.model_validate, fast_json_repair.loads(raw[10:-4])
        ),
    }
    return best_times({"guard": lambda: guard.parse(raw), **repairers})


def memory_ratios(model, value):
    guard, clean = argguard.Guard(model.model_json_schema()), json.dumps(value)
    baseline = peak_memory(lambda: json.loads(clean))
    texts = (clean, fenced_literal(value), "{/* scanned */" + clean[1:])
    assert all(guard.parse(raw) == value for raw in texts)
    return [f"{peak_memory(lambda raw=raw: guard.parse(raw)) / baseline:.1f}" for raw in texts]


def ratio_row(label, times, slower, faster):
    ratios = [each[slower] / each[faster] for each in times]
    return [label, *(f"{ratio:.3g}" for ratio in [*ratios, geometric_mean(ratios)])]


def start_up(code):
    timed = f"import time; t = time.process_time()\n{code}\nprint(time.process_time() - t)"
    runs = [subprocess.check_output([sys.executable, "-c", timed]) for _ in range(7)]
    return f"{min(map(float, runs)) * 1000:.1f}"


def main():
    cases = inputs()
    header = ["", *cases, "geometric mean"]
    clean = [clean_times(*case) for case in cases.values()]
    rows = [
        ["`Guard(Model).parse`, µs", *(f"{times['guard'] * 1e6:.1f}" for times in clean), ""],
        ratio_row("cost, over strict `model_validate_json`", clean, "guard", "pydantic"),
        ratio_row("cost of `parse(raw, Model)`, over a `Guard`", clean, "parse", "guard"),
        ratio_row("speed-up over `json.loads` + jsonschema", clean, "jsonschema", "schema"),
    ]
    print_table("Clean input", header, rows)
    damaged = [repair_times(*case) for case in cases.values()]
    rows = [["`Guard(Model).parse`, µs", *(f"{times['guard'] * 1e6:.1f}" for times in damaged), ""]]
    peers = ("json_repair", "repairjson", "fast-json-repair")
    rows += [ratio_row(f"speed-up over {peer}", damaged, peer, "guard") for peer in peers]
    print_table("A fenced Python literal with a trailing comma", header, rows)
    rows = [[f"1 MB {make.__name__}", *memory_ratios(*make(10**6))] for make in (records, text)]
    print_table("Peak memory over `json.loads`", ["", "clean", "fenced literal", "comment"], rows)
    model = "import pydantic\nclass M(pydantic.BaseModel): a: int\n"
    programs = {
        "`import argguard`": "import argguard",
        "and a first `parse` with a JSON Schema": "import argguard; argguard.parse('1', True)",
        "import pydantic and define a model": model,
        "and a first `parse` with that model": model
        + "import argguard; argguard.parse({'a':1}, M)",
    }
    print_table("Start-up", ["", "ms"], [[name, start_up(code)] for name, code in programs.items()])


if __name__ == "__main__":
    main()
